"""Writing a table into an existing TOML text, keeping its comments, order and spelling."""

import re
from collections import Counter
from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit

from normlab.engine.base.errors import InputError
from normlab.engine.formats.limits import STRING_OR_COMMENT, checked_extent
from normlab.engine.formats.migrations import STORED_SCHEMA
from normlab.engine.formats.schema import LISTED, Schema, Table, clean_table
from normlab.engine.settings.spelling import proper_key, why_ignored

_TUCKED = "#\ue000"  # a private-use character
_HEADER = r"[ \t]*\[\[?[\w. ]+\]\]?[ \t]*(?:#.*)?\n"
_COMMENTS_AND_HEADER = re.compile(rf"(?<=\n)((?:[ \t]*#.*\n)+)({_HEADER})?")
_HEADER_AND_TUCKED = re.compile(rf"^({_HEADER})((?:{_TUCKED}.*\n)+)", re.M)


def is_quick_to_merge(text: str) -> bool:
    """tomlkit is slow, and pairing a list's entries takes the square of their number."""
    lines, values, tables = checked_extent(text)
    return len(text) <= 100_000 and lines <= 2000 and values <= 1500 and tables <= 300


def merge(typed_text: str, table: Table) -> str:
    # tomlkit gives the comments above a header to the table before. So that they stay with their
    # own table, they wait under its header, marked, until the editing is done.
    def tuck(match: re.Match[str]) -> str:
        comments, header = match.groups()
        return header + re.sub(r"(?m)^(?=.)", _TUCKED, comments) if header else comments

    document = tomlkit.parse(_COMMENTS_AND_HEADER.sub(tuck, typed_text))
    _merge(document, table, STORED_SCHEMA)
    return _HEADER_AND_TUCKED.sub(r"\2\1", tomlkit.dumps(document)).replace(_TUCKED, "")


def with_comments_of(old_text: str, new_text: str) -> str:
    """The new text, followed by any of the old one's comments that it has lost."""
    lost = Counter(_comments(old_text)) - Counter(_comments(new_text))
    if not lost:
        return new_text
    return new_text.rstrip("\n") + "\n\n" + "".join(f"{comment}\n" for comment in lost.elements())


def _comments(text: str) -> list[str]:
    return [comment.strip() for comment in STRING_OR_COMMENT.findall(text) if comment]


def _merge(typed: MutableMapping[str, Any], new: Table, schema: Schema) -> None:
    spelling = {}
    for typed_key in [key for key in typed if not why_ignored(key)]:
        try:
            spelling[proper_key(typed_key, schema)] = typed_key
        except InputError:  # such as `betas`, which is written again as the settings it stands for
            del typed[typed_key]
    for key in spelling.keys() - new.keys():
        del typed[spelling[key]]
    for key, value in new.items():
        kind = schema[key]
        if key not in spelling:
            typed[key] = value
        elif not isinstance(kind, Mapping):
            old = typed[spelling[key]]
            plain = old.unwrap() if hasattr(old, "unwrap") else old
            if kind.parse(key, plain) != kind.parse(key, value):
                typed[spelling[key]] = value
        elif key not in LISTED:
            _merge(typed[spelling[key]], value, kind)
        elif isinstance(typed[spelling[key]], list):
            _merge_list(typed[spelling[key]], value, kind)
        else:
            typed[spelling[key]] = value


def _merge_list(typed: list[Any], new: list[Table], schema: Schema) -> None:
    """Each new entry is written into the typed one that it came from, which has its comments."""
    entries = list(typed)
    origins = _origins(
        [clean_table(entry.unwrap(), schema) for entry in entries],
        [clean_table(entry, schema) for entry in new],
    )
    for index, origin in origins.items():
        _merge(entries[origin], new[index], schema)
    wanted = [
        entries[origins[index]] if index in origins else entry for index, entry in enumerate(new)
    ]
    for origin in reversed(range(len(entries))):
        if origin not in origins.values():
            del typed[origin]
    # Those that are already in place are left alone, with the space around them.
    in_place = 0
    while in_place < len(typed) and typed[in_place] is wanted[in_place]:
        in_place += 1
    while len(typed) > in_place:
        del typed[len(typed) - 1]
    for entry in wanted[in_place:]:
        typed.append(entry)


def _origins(old: list[Table], new: list[Table]) -> dict[int, int]:
    """For each new entry's index, that of the old entry which it was, if any."""
    origins: dict[int, int] = {}
    free = dict(enumerate(old))
    for index, entry in enumerate(new):
        if (same := next((origin for origin in free if free[origin] == entry), None)) is not None:
            origins[index] = same
            del free[same]
    edited = [index for index in range(len(new)) if index not in origins]
    pairs = [
        (_likeness(free[origin], new[index]), -abs(index - origin), index, origin)
        for index in edited
        for origin in free
    ]
    for likeness, _, index, origin in sorted(pairs, reverse=True):
        if index not in origins and origin in free and (likeness or index == origin):
            origins[index] = origin
            del free[origin]
    return origins


def _likeness(old: Table, new: Table) -> float:
    """The keys on which they agree. A sentence counts for up to two, by the words that it keeps."""
    score = 0.0
    for key in old.keys() & new.keys():
        if key == "says":
            before, after = set(old[key].split()), set(new[key].split())
            score += 2 * len(before & after) / max(len(before | after), 1)
        elif old[key] == new[key]:
            score += 1
    return score
