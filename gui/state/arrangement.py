"""The lecture as the sorter edits it: its tiles, its history, and how it stands with its file."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.formats.decks import DeckRange, is_deck, page_count
from normlab.engine.formats.experiment_file import read_experiment
from normlab.engine.formats.lectures import (
    MAX_ITEMS,
    MAX_LESSONS,
    Entry,
    Outline,
    read_outline,
)
from normlab.engine.formats.sources import is_built_in, is_lecture
from normlab.engine.formats.tiles import Tile, entries_of, tiles_of
from normlab.gui.state.document import digest_of
from normlab.gui.state.lecture_drafts import (
    LectureDraft,
    delete_lecture_draft,
    draft_file,
    following_marks,
    note_marks,
    read_lecture_draft,
    write_lecture_draft,
)
from normlab.gui.state.playlist import Playlist

_MOVED = "The PDF's pages have moved, and the lessons have moved with them."
_REPLACED = "This replaces another unsaved order of this lecture. Undo, in the sorter, shows that."


class _Version(NamedTuple):
    outline: Outline
    selection: list[int]


def _entries_in(path: Path) -> Sequence[Entry]:
    """Return what a file adds to a lecture, or refuse it if it could not be taught."""
    if is_deck(path):
        page_count(path)
    if is_lecture(path):
        return read_outline(path).entries
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"{path.name} is neither a PDF nor a lesson (.toml). Export slides as a PDF first"
        )
    if not is_built_in(path):
        read_experiment(path)
    return [path]


def with_lessons_moved(entries: Sequence[Entry], moved: Mapping[Path, Path]) -> tuple[Entry, ...]:
    return tuple(moved.get(each, each) if isinstance(each, Path) else each for each in entries)


class Arrangement(QObject):
    """Every edit is taught at once, and kept as a draft. One that is refused raises InputError."""

    changed = Signal()
    notice = Signal(str)

    def __init__(self, playlist: Playlist, parent: QObject) -> None:
        super().__init__(parent)
        self._playlist = playlist
        self.selection: list[int] = []  # rows of `tiles`, in order
        self._tiles: list[Tile] | None = None
        self._saved: Outline | None = None  # what its source holds, if that can be read
        self._digest = ""  # of the file that the edits began from
        self._undone: list[_Version] = []
        self._earlier: list[_Version] = []
        self._kept: Outline | None = None  # the draft as this window last read or wrote it
        playlist.opened.connect(self._opened)
        playlist.wanted.connect(self._follow_place)
        playlist.images.deck_changed.connect(self._follow_pages)
        self._opened()

    @property
    def tiles(self) -> list[Tile]:
        if self._tiles is None:
            self._tiles = tiles_of(self._playlist.outline.entries)
        return self._tiles

    @property
    def modified(self) -> bool:
        return self._playlist.outline != self._saved

    @property
    def own_file(self) -> Path | None:
        """The file that Save writes to. A built-in lecture, a folder and a bare deck have none."""
        source = self._playlist.source
        return None if is_built_in(source) or is_deck(source) or source.is_dir() else source

    @property
    def conflict(self) -> bool:
        """Whether its file has changed since the edits began."""
        return digest_of(self.own_file) not in ("", self._digest)

    def refresh(self) -> None:
        """Cut the outline anew, since a deck may have grown, shrunk or gone."""
        self._tiles = None
        self.changed.emit()

    def _say_soon(self, message: str) -> None:
        """Opening or saving a lecture clears what has been said."""
        QTimer.singleShot(0, self, lambda: self.notice.emit(message))

    def _follow_pages(self) -> None:
        """Keep the lessons after their pages, as an edit that can be undone."""
        source, outline = self._playlist.source, self._playlist.outline
        if (followed := following_marks(source, outline)) != outline:
            self._take_step(_Version(followed, []))
            self._say_soon(_MOVED)
        else:
            note_marks(source, outline)
            self.refresh()

    # Between tiles and the playlist's stops

    def _taught_rows(self) -> list[int]:
        return [row for row, tile in enumerate(self.tiles) if not isinstance(tile, DeckRange)]

    @property
    def current_row(self) -> int | None:
        """The tile at which the lecture stands."""
        rows, position = self._taught_rows(), self._playlist.position
        return rows[position] if 0 <= position < len(rows) else None

    def _follow_place(self) -> None:
        self.selection = []  # With none, what is added goes after the lecture's place.
        self.refresh()

    def position_of(self, row: int) -> int | None:
        rows = self._taught_rows()
        return rows.index(row) if row in rows else None

    # Editing

    def insert(self, paths: Sequence[Path], row: int | None = None) -> None:
        """Put in lessons, decks or whole lectures at this row, or else after the selection."""
        added = tiles_of(e for path in paths for e in _entries_in(Path(os.path.abspath(path))))
        if row is None:
            last = self.selection[-1] if self.selection else self.current_row
            row = len(self.tiles) if last is None else min(last + 1, len(self.tiles))
        self._edit([*self.tiles[:row], *added, *self.tiles[row:]], range(row, row + len(added)))

    def move(self, row: int) -> None:
        """Move the selected tiles to just before the tile that is now at this row."""
        chosen = set(self.selection)
        moved = [tile for index, tile in enumerate(self.tiles) if index in chosen]
        rest = [tile for index, tile in enumerate(self.tiles) if index not in chosen]
        start = row - sum(index < row for index in chosen)
        self._edit([*rest[:start], *moved, *rest[start:]], range(start, start + len(moved)))

    def shift(self, by: int) -> None:
        """Move the selected tiles earlier or later."""
        if self.selection:
            row = self.selection[0] + by if by < 0 else self.selection[-1] + by + 1
            self.move(min(max(row, 0), len(self.tiles)))

    def delete(self) -> None:
        if chosen := set(self.selection):
            rest = [tile for index, tile in enumerate(self.tiles) if index not in chosen]
            self._edit(rest, [min(self.selection[0], len(rest) - 1)])

    def _edit(self, tiles: list[Tile], selection: Sequence[int]) -> None:
        if tiles == self.tiles:
            return
        if not tiles:
            raise InputError("A lecture needs at least one page or lesson. Add the new ones first.")
        if len(tiles) > MAX_ITEMS or sum(isinstance(tile, Path) for tile in tiles) > MAX_LESSONS:
            raise InputError(
                f"A lecture has at most {MAX_LESSONS} lessons, and {MAX_ITEMS:,} lessons and pages."
            )
        outline = replace(self._playlist.outline, entries=entries_of(tiles))
        if self._saved and tiles == tiles_of(self._saved.entries):
            outline = self._saved  # The file may spell the same tiles in another way.
        self._take_step(_Version(outline, list(selection)))

    def _take_step(self, version: _Version) -> None:
        self._earlier.append(self._version())
        self._undone.clear()
        self._become(version)

    def _version(self) -> _Version:
        return _Version(self._playlist.outline, self.selection)

    def _become(self, version: _Version) -> None:
        self._playlist.rearrange(version.outline)
        self.selection = version.selection
        note_marks(self._playlist.source, version.outline)
        self._keep_draft()
        self.refresh()

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def undo(self) -> None:
        if self._earlier:
            self._undone.append(self._version())
            self._become(self._earlier.pop())

    def redo(self) -> None:
        if self._undone:
            self._earlier.append(self._version())
            self._become(self._undone.pop())

    # The file and the draft

    def _opened(self) -> None:
        source = self._playlist.source
        self.selection = []
        self._earlier.clear()
        self._undone.clear()
        self._kept = self._playlist.outline
        self._saved, self._digest = self._playlist.outline, digest_of(self.own_file)
        if draft := read_lecture_draft(source):
            self._saved = None
            with suppress(InputError):
                self._saved = read_outline(source)
            if self.modified:
                self._digest = draft.digest
            else:
                self._keep_draft()
        elif draft_file(source).exists():
            self._say_soon(f"This lecture's unsaved order is damaged: {draft_file(source)}")
        self._follow_pages()
        if self.conflict:
            self._say_soon(
                f"{source.name} has changed on disk, but this is the order that was left unsaved. "
                "To see the file's, press Put back in the sorter."
            )

    def _keep_draft(self) -> None:
        source, outline = self._playlist.source, self._playlist.outline
        draft = read_lecture_draft(source)
        if draft and draft.outline not in (self._kept, outline):  # Another window wrote it.
            self._earlier.append(_Version(draft.outline, []))
            self._say_soon(_REPLACED)
        try:
            if self.modified:
                write_lecture_draft(source, LectureDraft(outline, self._digest))
            elif draft:
                delete_lecture_draft(source)
            self._kept = outline
        except InputError as error:
            self.notice.emit(f"Save the lecture, or this order will not be kept: {error}")

    def keep(self) -> bool:
        """Return whether this order will outlast the window. Another's draft is left alone."""
        if not self.modified:
            return True
        source = self._playlist.source
        if not (draft := read_lecture_draft(source)):
            self._keep_draft()
            draft = read_lecture_draft(source)
        return draft is not None and draft.outline == self._playlist.outline

    def put_back(self) -> None:
        """Take up the lecture as its file now is. Undo brings back what was here."""
        digest = digest_of(self.own_file)
        self._saved = read_outline(self._playlist.source)
        self._digest = digest
        if self.modified:
            self._take_step(_Version(self._saved, []))

    def check_disk(self) -> None:
        """Take up a changed file or folder, unless there are edits here."""
        if not self.modified:
            with suppress(InputError):  # Save will then find the conflict.
                self.put_back()
        self.refresh()

    def saved_as(self, path: Path, outline: Outline, moved: Mapping[Path, Path]) -> None:
        """Take note that `outline` was written, and that these lessons now lie beside it."""
        before = self._playlist.source
        for versions in (self._earlier, self._undone):
            for index, (old, selection) in enumerate(versions):
                entries = with_lessons_moved(old.entries, moved)
                versions[index] = _Version(Outline(outline.title, entries), selection)
        self._saved = outline
        self._digest = digest_of(path)
        self._playlist.rearrange(outline, path)
        note_marks(path, outline)
        self._keep_draft()
        self.refresh()
        delete_lecture_draft(before)
