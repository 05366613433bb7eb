"""An equation set as mathematics, with the part marked in which it differs from others."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from normlab.engine.model.equation_syntax import tidy

LATER_TOKENS = "sees later tokens"  # the label of a run with BatchNorm or Center
_SYMBOLS = {"*": "·", "**": "^", "-": "−", "<=": "≤", ">=": "≥", "!=": "≠", "sqrt": "√"}
_PART = re.compile(r"[\d.]+(?:e[+-]\d+)?|\w+|\*\*|//|[<>=!]=|.")


class Piece(NamedTuple):
    text: str
    differs: bool = False


def as_mathematics(text: str) -> str:
    """The right-hand side alone, such as `Norm(x + 0.3·F(x))`. It can be typed back in."""
    return "".join(_parts(text))


def mathematics(text: str) -> list[Piece]:
    return marked([text])[0]


def marked(texts: Sequence[str]) -> list[list[Piece]]:
    """Each equation in pieces. Those that the most alike of the others lacks are marked."""
    rows = [_parts(text) for text in texts]
    found = []
    for parts in rows:
        differing = _lacking(_nearest(parts, rows), parts)
        runs = groupby(enumerate(parts), key=lambda entry: entry[0] in differing)
        pieces = [Piece("".join(part for _, part in run), differs) for differs, run in runs]
        if pieces[0].differs:
            found.append([Piece("x ← "), *pieces])
        else:
            found.append([Piece(f"x ← {pieces[0].text}"), *pieces[1:]])
    return found


def _parts(text: str) -> tuple[str, ...]:
    return tuple(_SYMBOLS.get(part, part) for part in _PART.findall(tidy(text)))


def _nearest(parts: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Against all the others at once, nearly all of an equation would be marked."""
    return min(
        (other for other in rows if other != parts),
        key=lambda other: len(_lacking(other, parts)) + len(_lacking(parts, other)),
        default=parts,
    )


@lru_cache(maxsize=256)
def _lacking(other: tuple[str, ...], parts: tuple[str, ...]) -> frozenset[int]:
    """The places of the parts that the other lacks. A closing bracket goes with its opening one."""

    def words(row: tuple[str, ...]) -> list[int]:
        return [place for place, part in enumerate(row) if part not in "() "]

    own, theirs = words(parts), [other[place] for place in words(other)]
    matcher = SequenceMatcher(None, [parts[place] for place in own], theirs, autojunk=False)
    lacking = set(own)
    for start, _, size in matcher.get_matching_blocks():
        lacking -= set(own[start : start + size])
    opened = []
    for place, part in enumerate(parts):
        if part == "(":
            opened.append(place)
        elif part == ")":
            start = opened.pop()
            is_call = start > 0 and (parts[start - 1].isalpha() or parts[start - 1] == "√")
            if (start - 1 if is_call else start + 1) in lacking and (
                is_call or place - 1 in lacking
            ):
                lacking |= {start, place}
    spaces = [place for place, part in enumerate(parts) if part == " "]
    return frozenset(lacking | {place for place in spaces if {place - 1, place + 1} <= lacking})
