"""Unsaved arrangements on disk, one for each lecture, and the lessons that have no folder yet."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import make_folder, stem_for, write_atomically
from normlab.engine.formats.cuts import marks_at_cuts, with_cuts_moved
from normlab.engine.formats.decks import DeckRange
from normlab.engine.formats.lectures import Entry, Outline, expand, read_outline
from normlab.engine.formats.sources import is_built_in, lesson_id
from normlab.gui.desktop.folders import config_folder
from normlab.gui.state.document import new_name
from normlab.gui.state.drafts import path_to_store, stored_path


class LectureDraft(NamedTuple):
    outline: Outline
    digest: str  # of the lecture's file as the edits began


def _folder() -> Path:
    return Path(os.path.abspath(config_folder() / "lectures"))


def draft_file(lecture: Path) -> Path:
    """A built-in lecture goes by its id, since an upgrade may move it."""
    if is_built_in(lecture):
        return _folder() / f"{lesson_id(lecture)}.json"
    place = os.fsencode(os.path.normcase(os.path.realpath(lecture)))
    return _folder() / f"{hashlib.sha256(place).hexdigest()[:16]}.json"


def _stored(entry: Entry) -> dict[str, object]:
    if isinstance(entry, DeckRange):
        return {"deck": str(entry.deck), "first": entry.first, "last": entry.last}
    path, lesson = path_to_store(entry)
    return {"path": path, "lesson": lesson}


def _entry(stored: dict[str, Any]) -> Entry:
    if "deck" not in stored:
        return stored_path(stored["path"], stored["lesson"]) or Path(stored["lesson"])
    first, last = max(int(stored["first"]), 1), stored["last"]
    return DeckRange(Path(stored["deck"]), first, None if last is None else max(int(last), first))


def write_lecture_draft(lecture: Path, draft: LectureDraft) -> None:
    stored = {
        "format": 1,
        "lecture": str(lecture),
        "digest": draft.digest,
        "title": draft.outline.title,
        "entries": [*map(_stored, draft.outline.entries)],
    }
    make_folder(_folder())
    write_atomically(draft_file(lecture), json.dumps(stored, indent=1).encode())


def read_lecture_draft(lecture: Path) -> LectureDraft | None:
    """Return None if there is none, or if it is damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        stored = json.loads(draft_file(lecture).read_bytes())
        if entries := tuple(map(_entry, stored["entries"])):
            return LectureDraft(Outline(str(stored["title"]), entries), str(stored["digest"]))
    return None


def delete_lecture_draft(lecture: Path) -> None:
    try:
        draft_file(lecture).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot delete {draft_file(lecture)}: {error.strerror}") from error


def outline_as_left(lecture: Path) -> Outline:
    """Return a lecture's outline with its unsaved arrangement."""
    draft = read_lecture_draft(lecture)
    return draft.outline if draft else read_outline(lecture)


def _marks_file(lecture: Path) -> Path:
    return draft_file(lecture).with_suffix(".marks")


def _read_marks(lecture: Path) -> dict[str, dict[int, str]]:
    with suppress(OSError, ValueError, AttributeError, LookupError, TypeError, RecursionError):
        stored = json.loads(_marks_file(lecture).read_bytes())
        return {deck: {int(cut): mark for cut, mark in stored[deck].items()} for deck in stored}
    return {}


def _lacks_pages(outline: Outline, deck: Path) -> bool:
    ranges = (each for each in outline.entries if isinstance(each, DeckRange) and each.deck == deck)
    return bool(expand(Outline("", tuple(ranges))).problems)


def note_marks(lecture: Path, outline: Outline) -> None:
    """Note which pages the lessons follow. A deck that lacks listed pages keeps its marks."""
    before = _read_marks(lecture)
    marks = dict(before)
    for deck in outline.decks:
        with suppress(InputError):
            now = marks_at_cuts(outline, deck)
            if now.keys() != marks.get(str(deck), {}).keys() or not _lacks_pages(outline, deck):
                marks[str(deck)] = now
    if (marks := {deck: each for deck, each in marks.items() if each}) != before:
        with suppress(InputError):  # The lessons then keep their page numbers.
            make_folder(_folder())
            write_atomically(_marks_file(lecture), json.dumps(marks).encode())


def following_marks(lecture: Path, outline: Outline) -> Outline:
    """Return the outline with its lessons after the noted pages, wherever those are now."""
    for deck, marks in _read_marks(lecture).items():
        with suppress(InputError):
            outline = with_cuts_moved(outline, Path(deck), marks)
    return outline


def new_loose_lesson(title: str) -> Path:
    """Make a place where an added lesson waits until Save puts it beside the lecture's file."""
    make_folder(folder := _folder() / new_name())
    return folder / f"{stem_for(title) or 'lesson'}.toml"


def is_loose(lesson: Path) -> bool:
    return lesson.parent.parent == _folder()
