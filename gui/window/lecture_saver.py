"""Saving the lecture as one file, with its added lessons and their texts beside it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import stem_for, unused_path
from normlab.engine.formats.decks import DeckRange, is_deck
from normlab.engine.formats.experiment_file import read_experiment, save_experiment
from normlab.engine.formats.gathering import files_used, gather_texts
from normlab.engine.formats.lectures import Outline, write_outline
from normlab.engine.formats.sources import is_built_in, is_lecture, lesson_id
from normlab.gui.state.arrangement import Arrangement, with_lessons_moved
from normlab.gui.state.drafts import as_edited, recoverable
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.lecture_drafts import is_loose
from normlab.gui.state.preferences import Preferences
from normlab.gui.window.dialogs import ask_for_path


def _files_needed(outline: Outline) -> Iterator[Path]:
    for entry in dict.fromkeys(outline.entries):
        if isinstance(entry, DeckRange):
            yield entry.deck
        elif not is_built_in(entry):
            yield entry
            with suppress(InputError):
                yield from files_used(read_experiment(entry))


def _needs_elsewhere(outline: Outline, folder: Path) -> list[str]:
    """Say what would be missing if the folder were carried to another laptop."""
    outside = [str(each) for each in _files_needed(outline) if folder not in each.parents]
    listed = ", ".join(dict.fromkeys(outside))
    return [f"It also needs what is outside its folder: {listed}"] if outside else []


class _Written(NamedTuple):
    outline: Outline
    moved: dict[Path, Path]  # each loose lesson's copy
    left_out: list[str]  # a sentence for each text that could not be copied


class LectureSaver(QObject):
    done = Signal(str)
    conflict_found = Signal(str)

    def __init__(
        self, lecture: Lecture, arrangement: Arrangement, preferences: Preferences, window: QWidget
    ) -> None:
        super().__init__(window)
        self._workspace, self._document = lecture.workspace, lecture.workspace.document
        self._playlist, self._arrangement = lecture.playlist, arrangement
        self._preferences, self._window = preferences, window

    def save(self) -> None:
        self._arrangement.check_disk()
        if (path := self._arrangement.own_file) and self._arrangement.conflict:
            self.conflict_found.emit(f"Nothing was saved, because {path.name} has changed on disk.")
        else:
            self.overwrite()

    def overwrite(self) -> None:
        if path := self._arrangement.own_file:
            self._save_to(path)
        else:
            self.save_as()

    def save_as(self) -> None:
        source = self._playlist.source
        folder = Path(self._preferences.folder or Path.home())
        if not is_built_in(source):
            folder = source if source.is_dir() else source.parent
        stem = source.stem if is_deck(source) else stem_for(self._playlist.outline.title)
        offered = unused_path(folder / f"{stem or 'lecture'}.toml")
        if path := ask_for_path(self._window, self._preferences, "Save the lecture", str(offered)):
            self._save_to(Path(os.path.abspath(path)))

    def _save_to(self, path: Path) -> None:
        with self._workspace.refusals_told():
            if is_built_in(path):
                raise InputError(f"{path.parent} is NormLab's own. Choose another folder.")
            if path != self._arrangement.own_file and path.exists() and not is_lecture(path):
                raise InputError(
                    f"{path.name} is not a lecture, so it was kept. Choose a new name."
                )
            outline, moved, left_out = self._write(path)
            for old, new in moved.items():
                self._document.follow_file(old, new)
            self._arrangement.saved_as(path, outline, moved)
            self._preferences.remember(path)
            self.done.emit(f"Saved {path.name}")
            edits = self._edits_left_out(outline)
            if remarks := [*edits, *left_out, *_needs_elsewhere(outline, path.parent)]:
                self._workspace.notice.emit(" ".join([f"Saved {path.name}.", *remarks]))

    def _edits_left_out(self, outline: Outline) -> list[str]:
        """The sorter shows a lesson as edited, but the lecture's file only names it."""
        waiting = {draft.file for draft in recoverable() if draft.attached}
        names = [
            lesson_id(entry) if is_built_in(entry) else entry.name
            for entry in dict.fromkeys(outline.entries)
            if isinstance(entry, Path)
            and (copy.modified if (copy := self._document.copy_of(entry)) else entry in waiting)
        ]
        return [f"It lacks the unsaved edits of {', '.join(names)}."] if names else []

    def _write(self, path: Path) -> _Written:
        """Write the lecture, and a copy of each loose lesson. A failure leaves no such copy."""
        outline = self._playlist.outline
        moved: dict[Path, Path] = {}
        left_out: list[str] = []
        try:
            for entry in dict.fromkeys(outline.entries):
                if isinstance(entry, Path) and is_loose(entry):
                    gathered = gather_texts(as_edited(self._document, entry), path.parent)
                    # Named after the lecture, it can never take the lecture's own name.
                    copy = unused_path(path.with_name(f"{path.stem}-{entry.name}"))
                    save_experiment(gathered.experiment, copy, typed=entry)
                    moved[entry] = copy
                    left_out += gathered.left_out
            title = path.stem if is_built_in(self._playlist.source) else outline.title
            outline = Outline(title, with_lessons_moved(outline.entries, moved))
            write_outline(outline, path)
        except InputError:
            for copy in moved.values():
                with suppress(OSError):
                    copy.unlink()
            raise
        return _Written(outline, moved, left_out)
