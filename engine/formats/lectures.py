"""A lecture: a file that lists lessons and pages of decks, a folder of lessons, or a bare deck."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from normlab.engine.base.errors import InputError, located, shown, unknown
from normlab.engine.base.files import read_bytes, write_atomically
from normlab.engine.base.values import Several, Text
from normlab.engine.formats.decks import DeckPage, DeckRange, is_deck, page_count, too_short
from normlab.engine.formats.limits import MAX_EXPERIMENT_BYTES
from normlab.engine.formats.migrations import IDS_BY_NUMBER
from normlab.engine.formats.schema import TITLE, check_format
from normlab.engine.formats.sources import (
    BUILT_IN_LECTURE,
    HOMEWORK,
    built_in_by_id,
    built_in_lectures,
    is_built_in,
    is_lecture,
    lesson_id,
    resolve_source,
    table_in,
    toml_files,
)
from normlab.engine.formats.syntax import check_path, decode_toml
from normlab.engine.settings.spelling import match_keys

MAX_LESSONS = 500
MAX_ITEMS = 3000  # lessons and pages together
_LISTED = Several(Text(4096, exact=True), at_least_one=True, keeps_repeats=True)
_DECK_AND_PAGES = re.compile(r"(.*\.pdf)(?:\s*#([^/\\]*))?", re.I | re.S)
_PAGES = re.compile(r"(?:page=)?(\d{1,9})(?:\s*([-\u2010-\u2015\u2212]+)\s*(\d{1,9})?)?", re.I)
_LISTED_LINE = re.compile(r"""["']([^"']*)["'][ \t,]*(#.*)?""")

Item = Path | DeckPage  # one stop of a lecture
Entry = Path | DeckRange  # one line of its list


@dataclass(frozen=True)
class Outline:
    title: str
    entries: tuple[Entry, ...]

    @property
    def decks(self) -> set[Path]:
        return {entry.deck for entry in self.entries if isinstance(entry, DeckRange)}


class Expanded(NamedTuple):
    items: list[Item]
    problems: list[str]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _beside(lecture: Path, name: str) -> Path:
    return _absolute(lecture.parent / name.replace("\\", "/"))


def _range_in(deck: Path, pages: str | None) -> DeckRange:
    if pages is None:
        return DeckRange(deck)
    if not (match := _PAGES.fullmatch(pages.strip())):
        raise InputError("after the # write one page or one range, as in #4, #1-3 or #5-")
    first, dash, end = int(match[1]), match[2], match[3]
    last = int(end) if end else None if dash else first
    if 0 in (first, last):
        raise InputError("pages count from 1")
    if last is not None and last < first:
        raise InputError(f"write the lower page first, as in #{last}-{first}")
    return DeckRange(deck, first, last)


def _entry(name: str, lecture: Path) -> Entry:
    """A listed lesson is a file beside the list, or else a built-in one."""
    beside = _beside(lecture, name)
    if os.path.isfile(beside) and not is_deck(beside):
        return beside
    if match := _DECK_AND_PAGES.fullmatch(name):
        check_path(name)
        with located(shown(name)):
            return _range_in(_beside(lecture, match[1]), match[2])
    if lesson := built_in_by_id().get(IDS_BY_NUMBER.get(name.casefold(), name).casefold()):
        return lesson
    raise unknown("file or lesson", name, built_in_by_id())


def _check_length(entries: Sequence[object]) -> None:
    if len(entries) > MAX_ITEMS:
        raise InputError(
            f"a lecture lists at most {MAX_LESSONS} lessons, and {MAX_ITEMS:,} lessons and pages "
            f"together, not {len(entries):,}"
        )
    if (lessons := sum(isinstance(entry, Path) for entry in entries)) > MAX_LESSONS:
        raise InputError(f"a lecture lists at most {MAX_LESSONS} lessons, not {lessons:,}")


def _list_in(lecture: Path) -> dict[str, object]:
    check_format(table := table_in(lecture))
    return match_keys(table, ("format", "title", "lessons"))


def lecture_title(lecture: Path) -> str:
    if lecture == HOMEWORK:
        return "Exercises"
    if lecture.is_dir():
        return lecture.name
    if is_deck(lecture):
        return lecture.stem
    with located(lecture.name):
        return TITLE.parse("title", _list_in(lecture).get("title", lecture.stem))


def read_outline(lecture: Path) -> Outline:
    """This opens no deck, so a bad one never stops it."""
    entries: tuple[Entry, ...]
    if is_deck(lecture):
        entries = (DeckRange(_absolute(lecture)),)
    elif lecture.is_dir() or not lecture.exists():
        if not (entries := tuple(path for path in toml_files(lecture) if not is_lecture(path))):
            raise InputError(f"{lecture} holds no lessons (.toml files)")
    else:
        with located(lecture.name):
            _check_length(names := _LISTED.parse("lessons", _list_in(lecture).get("lessons", [])))
            _check_length(entries := tuple(_entry(name.strip(), lecture) for name in names))
    return Outline(lecture_title(lecture), entries)


def expand(outline: Outline) -> Expanded:
    """Every stop, in order. Pages that cannot be had are left out, and their deck is named once."""
    items: list[Item] = []
    counts: dict[Path, int] = {}
    problems: dict[Path, str] = {}
    for entry in outline.entries:
        if isinstance(entry, Path):
            items.append(entry)
        else:
            if (deck := entry.deck) not in counts:
                try:
                    counts[deck] = page_count(deck)
                except InputError as error:
                    counts[deck], problems[deck] = 0, str(error)
            count = counts[deck]
            if (last := entry.last or max(count, entry.first)) > count:
                problems.setdefault(deck, too_short(deck, count, max(entry.first, count + 1)))
            items += [DeckPage(deck, number) for number in range(entry.first, min(last, count) + 1)]
        if len(items) > MAX_ITEMS:
            cut = f"a lecture has at most {MAX_ITEMS:,} lessons and pages, so the rest is left out"
            return Expanded(items[:MAX_ITEMS], [*problems.values(), cut])
    return Expanded(items, [*problems.values()])


def _path_from(lecture: Path, path: Path) -> str:
    name = _absolute(path).as_posix()
    with suppress(ValueError):  # No relative path leads to another of Windows's drives.
        name = Path(os.path.relpath(path, lecture.parent)).as_posix()
    name = f"./{name}" if name[0].isspace() else name
    check_path(name)
    if _beside(lecture, name.strip()) != _absolute(path):
        raise InputError(f"a lecture cannot list {path}. Give it a plainer name")
    return name


def _name_of(entry: Entry, lecture: Path) -> str:
    if isinstance(entry, Path):
        return lesson_id(entry) if is_built_in(entry) else _path_from(lecture, entry)
    deck = _path_from(lecture, entry.deck)
    if entry.first == entry.last:
        return f"{deck}#{entry.first}"
    return deck if entry == DeckRange(entry.deck) else f"{deck}#{entry.first}-{entry.last or ''}"


def _comments_by_name(text: str) -> dict[str, tuple[list[str], str]]:
    """For each entry that has a line to itself, the comments above it and the one beside it."""
    comments: dict[str, tuple[list[str], str]] = {}
    above: list[str] = []
    for line in map(str.strip, text.split("\n")):
        if line.startswith("#"):
            above.append(line)
        elif line:
            if match := _LISTED_LINE.fullmatch(line):
                comments.setdefault(match[1], (above, match[2] or ""))
            above = []
    return comments


def _retyped(old: str, title: str, names: Sequence[str]) -> str:
    """The old text with this title and list. An entry takes its comments along."""
    import tomlkit  # only saving needs it, so launching does not wait for it

    from normlab.engine.formats.toml_edit import with_comments_of

    document = tomlkit.parse(old)
    keys = {key.casefold(): key for key in document}
    document[keys.get("title", "title")] = title
    comments, lines = _comments_by_name(old), []
    for name in names:
        above, beside = comments.pop(name, ([], ""))
        lines += [*above, f"{tomlkit.item(name).as_string()},  {beside}".rstrip()]
    listed = "[\n" + "".join(f"  {line}\n" for line in lines) + "]"
    document[keys.get("lessons", "lessons")] = tomlkit.array(listed)
    return with_comments_of(old, tomlkit.dumps(document))


def write_outline(outline: Outline, path: Path) -> None:
    """Paths are relative to the file, whose comments are kept if it is a lecture already."""
    if is_deck(path):
        raise InputError(f"a lecture is saved as a .toml file, so it cannot be {path.name}")
    if any(_absolute(path) == _absolute(e) for e in outline.entries if isinstance(e, Path)):
        raise InputError(f"{path.name} is one of the lecture's lessons; choose another name")
    if not outline.entries:
        raise InputError("a lecture needs at least one lesson or page")
    _check_length(outline.entries)
    old = ""
    with suppress(InputError):  # What is no lecture has nothing to keep.
        if "lessons" in _list_in(path):
            old = decode_toml(read_bytes(path, MAX_EXPERIMENT_BYTES), path.name).text
    names = [_name_of(entry, path) for entry in outline.entries]
    write_atomically(path, _retyped(old, outline.title[: TITLE.longest], names).encode())


def lesson_paths(lecture: Path = BUILT_IN_LECTURE) -> list[Path]:
    return [entry for entry in read_outline(lecture).entries if isinstance(entry, Path)]


def lessons_as_taught() -> list[Path]:
    """Every built-in lesson once. The short lecture borrows lessons, so its own come last."""
    short, *others = built_in_lectures()
    return [*dict.fromkeys(path for lecture in (*others, short) for path in lesson_paths(lecture))]


def find_outline(sources: Sequence[str]) -> Outline:
    """These files, ids and lectures as one lecture; with none, the built-in ones."""
    entries: list[Entry] = []
    for path in [resolve_source(source) for source in sources] or lessons_as_taught():
        entries += read_outline(path).entries if is_lecture(path) else [path]
    return Outline("", tuple(entries))


def find_lessons(sources: Sequence[str]) -> list[Path]:
    return [entry for entry in find_outline(sources).entries if isinstance(entry, Path)]
