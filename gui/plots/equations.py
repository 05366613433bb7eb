"""The runs' equations, as large as their room allows."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from normlab.engine.settings.table import Settings
from normlab.engine.wording.equations import LATER_TOKENS, Piece, marked
from normlab.gui.look.mathematics import Formula, typeset
from normlab.gui.look.theme import Theme

SMALLEST = 0.8  # × the theme's type: 16 pixels at 1280×720
_SAID = {  # what only a programmer would read
    r" else\b": ", otherwise",
    r"\battention\b": "in attention",
    r"\bmlp\b": "in the MLP",
    r"\bif (?=in )": "",
    r"(?<![·/^.)])(?<![/%] )\b(\w+) ?// ?(\d+)\b(?![.^])": r"⌊\1/\2⌋",
    r"==": "=",
    r" ?% ?": " mod ",
}
_TOO_LONG = (Piece("(too long to show here)", False),)


class RunEquation(NamedTuple):
    pieces: tuple[Piece, ...]
    note: str

    def headed(self, tag: str) -> "RunEquation":
        """Put first the name or number that stands for the run at its curve."""
        return self._replace(pieces=(Piece(f"{tag}  "), *self.pieces))

    def set_in(self, theme: Theme, width: float, scale: float = 1) -> Formula:
        return typeset(self.pieces, self.note, theme.px(scale), width)


def _in_words(pieces: Sequence[Piece]) -> tuple[Piece, ...]:
    """Words are marked if any of what they replace was."""
    text = "".join(piece.text for piece in pieces)
    marks = [piece.differs for piece in pieces for _ in piece.text]
    for python, said in _SAID.items():
        for match in reversed([*re.finditer(python, text)]):
            (start, stop), words = match.span(), match.expand(said)
            text = text[:start] + words + text[stop:]
            marks[start:stop] = [any(marks[start:stop])] * len(words)
    return tuple(
        Piece("".join(letter for letter, _ in run), differs)
        for differs, run in groupby(zip(text, marks, strict=True), key=lambda pair: pair[1])
    )


@lru_cache(maxsize=32)
def _marked(texts: tuple[str, ...]) -> list[tuple[Piece, ...]]:
    return [*map(_in_words, marked(texts))]


def equations_of(runs: Sequence[Settings]) -> list[RunEquation]:
    """Each is marked where it differs from the others."""
    return [
        RunEquation(pieces, LATER_TOKENS if settings.sees_later_tokens else "")
        for settings, pieces in zip(
            runs, _marked(tuple(each.equation_text for each in runs)), strict=True
        )
    ]


def fitted_column(
    equations: Sequence[RunEquation], theme: Theme, width: float, height: float, largest: float = 1
) -> list[Formula]:
    """Set equations that stand one above another, all in one size.

    Type above the theme's own is for those that need no wrapping. If even the smallest type
    overflows, the longest equations give way to a remark.
    """
    for scale in (each for each in (1.4, 1.25, 1.1, 1, 0.9, SMALLEST) if each <= largest):
        formulas = [each.set_in(theme, width, scale) for each in equations]
        wraps = any(
            len(each._replace(note="").set_in(theme, width, scale).lines) > 1 for each in equations
        )
        if sum(each.height for each in formulas) <= height and not (scale > 1 and wraps):
            return formulas
    for index in sorted(range(len(formulas)), key=lambda index: -formulas[index].height):
        remark = equations[index]._replace(pieces=_TOO_LONG).set_in(theme, width, SMALLEST)
        if (
            sum(each.height for each in formulas) > height
            and remark.height < formulas[index].height
        ):
            formulas[index] = remark
    return formulas
