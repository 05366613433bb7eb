"""How much a TOML file may hold. It is counted first, since parsing can cost far more."""

import re
from itertools import accumulate
from typing import NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import MEGABYTE

MAX_EXPERIMENT_BYTES = 2 * MEGABYTE
MAX_NESTING = 16

# Strings come first, so that a # inside one is not taken for a comment. An unclosed string matches
# too, or it would be searched again from each quote in it.
STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]++|\\.?|"(?!""))*+"{0,5}|'
    r"'''.*?(?:'{3,5}|\Z)|"
    r'"(?:[^"\\\n]++|\\.?)*+"?|'
    r"'[^'\n]*'?|"
    r"(#[^\n]*)",
    re.S,
)
_DEEP_KEY = re.compile(rf"\.(?:[ \t]*+[\w-]++[ \t]*+\.){{{MAX_NESTING - 1}}}")
_LONG_WORD = re.compile(r"(?<!\w)\w{1000}")
_DECIMAL_POINT = re.compile(r"\.\d[\deE_+-]*+[ \t]*+[,\]}\n]")


class Extent(NamedTuple):
    lines: int
    values: int
    tables: int  # A list, and each dot in a key, counts as one.


MOST = Extent(lines=100_000, values=110_000, tables=12_000)  # room for the largest grid's values
_MOST_KEYS = 40_000
_MOST_MARKS = 300_000
_TOO_DEEP = f"a value is too deeply nested to read; the limit is {MAX_NESTING} levels"


def _check(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"a file has at most {most:,} {what}, and this has {count:,}")


def checked_extent(text: str) -> Extent:
    """Count what the text holds, and refuse it if that is past a limit."""
    if len(text) > MAX_EXPERIMENT_BYTES:
        raise InputError(f"an experiment file has at most {MAX_EXPERIMENT_BYTES // MEGABYTE} MB")
    _check(lines := text.count("\n"), MOST.lines, "lines")
    _check(sum(map(text.count, "\"'\\")), _MOST_MARKS, "quotes and backslashes")
    bare = STRING_OR_COMMENT.sub(lambda match: "" if match[1] else "s", text)
    if _LONG_WORD.search(bare):
        raise InputError("a key or a value is too long to read")
    _check(keys := bare.count("="), _MOST_KEYS, "keys")
    _check(values := keys + bare.count(","), MOST.values, "values")
    brackets = re.findall(r"[][{}]", bare)
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
    if any(depth > MAX_NESTING for depth in depths) or _DEEP_KEY.search(bare):
        raise InputError(_TOO_DEEP)
    in_ghosts = bare.count("[[ghost.change]]") + bare.count("[[ghost.incident]]")
    dots = bare.count(".") - len(_DECIMAL_POINT.findall(bare)) - in_ghosts
    tables = bare.replace("[[", "[").count("[") + bare.count("{") + dots
    _check(tables, MOST.tables, "tables and lists")
    return Extent(lines, values, tables)
