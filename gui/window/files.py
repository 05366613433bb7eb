"""Opening and saving: experiments, figures, texts, lectures and sweep results."""

import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import stem_for, unused_path
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import Work
from normlab.engine.formats.experiment_file import read_experiment
from normlab.engine.formats.gathering import gather_texts
from normlab.engine.formats.sources import (
    BUILT_IN_LECTURE,
    is_built_in,
    is_lecture,
    lesson_id,
    lesson_paths,
)
from normlab.engine.formats.sweep_results import holds_sweep, read_sweep
from normlab.engine.settings.configs import head_of, language_of, what_to_write
from normlab.engine.studies.layout import grid_of
from normlab.engine.studies.result import SweepResult
from normlab.gui.desktop.log import describe
from normlab.gui.panels.fields import Field, TextBox, refused_entries
from normlab.gui.state import playing, steering
from normlab.gui.state.document import WorkingCopy, check_if_quick
from normlab.gui.state.drafts import (
    Draft,
    DraftKeeper,
    attached_draft,
    damaged_drafts,
    path_to_store,
    recoverable,
    stored_path,
)
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preferences import Preferences
from normlab.gui.state.threads import Job, Yielded
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.dialogs import ask_for_file, ask_for_folder, ask_for_path


def _reading_sweep(path: Path, folders: Sequence[Path]) -> Generator[None, None, SweepResult]:
    yield
    return read_sweep(path, folders)


class Files(QObject):
    done = Signal(str)
    draft_found = Signal(object)  # unsaved work on the file just opened

    def __init__(
        self, workspace: Workspace, lecture: Lecture, preferences: Preferences, window: QWidget
    ) -> None:
        super().__init__(window)
        self._workspace, self._document, self._lecture = workspace, workspace.document, lecture
        self._preferences, self._window = preferences, window
        self.drafts = DraftKeeper(self._document)
        self.reading: Job | None = None  # a sweep's results
        self._warned_of: dict[Field | TextBox, str] = {}  # refused entries that held up leaving
        self._document.closing.connect(self._closing)
        self._document.edited.connect(self._warned_of.clear)
        lecture.playlist.wanted.connect(self._open_lesson)

    @contextmanager
    def _refusals_told(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._workspace.notice.emit(str(error))

    # What is still being typed

    def commit_typing(self) -> bool:
        """Take in what is being typed in any window.

        If some is refused, say so and return False.
        """
        return not self._refused_typing("Correct it first.")

    def _refused_typing(self, advice: str) -> list[Field | TextBox]:
        causes: list[str] = []
        listening = self._workspace.notice.connect(lambda cause: causes.append(cause))
        refused = refused_entries()
        QObject.disconnect(listening)
        if refused:
            box = refused[-1]
            cause = f": {causes[-1].rstrip('.')}" if causes else ""
            self._workspace.notice.emit(
                f'What is typed in "{box.accessibleName()}" was not accepted{cause}. {advice}'
            )
            if box.isVisible():
                box.setFocus()
        return refused

    def _may_leave(self) -> bool:
        """Whether the document may be left. A refused entry holds it once, and is then given up."""
        refused = self._refused_typing("Correct it, or ask again to leave without it.")
        if any(self._warned_of.get(box) != box.typed for box in refused):
            self._warned_of.update({box: box.typed for box in refused})
            return False
        for box in refused:
            box.revert()
        self._warned_of.clear()
        return True

    def _may_save(self) -> bool:
        return not self._refused_typing("Nothing was saved; correct it first.")

    # Opening

    def open(self, path: Path) -> None:
        """Decide from the path what it is. A refusal leaves the present work as it was."""
        with self._refusals_told():
            if holds_sweep(path):
                self.reading = Job(_reading_sweep(path, self._text_folders()), self._sweep_read)
                self._workspace.changed.emit()
            elif is_lecture(path):
                self.start_lecture(path)
            elif path.name.lower().endswith((".toml", ".toml.txt", ".png")):
                self._open_experiment(path, self._text_folders())
            elif path.suffix.lower() in (".pdf", ".svg", ".gif"):
                raise InputError(
                    f"{path.name} holds no experiment; of the exported figures, only a PNG does"
                )
            elif language_of(path):
                self._open_experiment(path, self._text_folders())
            else:
                self.use_text(path)
            self._preferences.remember(path)

    def start_with(self, path: Path, overrides: Mapping[str, object]) -> None:
        """Open what the command line names. A refusal is raised, to become the exit status."""
        if holds_sweep(path):
            self._show_sweep(read_sweep(path, self._text_folders()))
        else:
            file = path
            if is_lecture(path):
                self._lecture.playlist.use(Path(os.path.abspath(path)))
                file = self._lecture.playlist.paths[0]
            if overrides:
                saved = read_experiment(file, self._text_folders())
                self.show(saved, file, saved.overridden(overrides))
            else:
                self._open_experiment(file, self._text_folders())
            if not is_built_in(path):
                self._preferences.remember(path)
        self._document.previous = None
        self._name_damaged_drafts()

    def _text_folders(self) -> list[Path]:
        """List the folders where texts have been, since a figure names its text without a path."""
        texts = [settings.text for settings in self._document.experiment.all_settings]
        return [
            Path(name).parent
            for name in (*texts, *self._preferences.recent)
            if Path(name).is_absolute()
        ]

    def _open_lesson(self, path: Path) -> None:
        if not self._may_leave():
            self._lecture.playlist.stay()
            return
        with self._refusals_told():
            self._open_experiment(path)

    def _open_experiment(self, path: Path, text_folders: Sequence[Path] = ()) -> None:
        """Open a file with the edits left with it, by this window or, for a lesson, by another."""
        if not self._may_leave():
            return
        path = Path(os.path.abspath(path))
        copy = self._document.copy_of(path)
        if copy and copy.modified:
            self._resume(copy)
            return
        damage = ""
        if self._is_lesson(path) and not copy and (draft := attached_draft(path)):
            try:
                self.drafts.recover(draft)
                return
            except InputError as error:
                damage = f"The unsaved work on this lesson is damaged: {error}"
        saved = read_experiment(path, text_folders)
        if copy and copy.history.count():
            self._resume(copy)
        else:
            self.show(saved, path)
        if damage:
            self._workspace.notice.emit(damage)

    def _is_lesson(self, path: Path) -> bool:
        return path in self._lecture.playlist.paths or is_built_in(path)

    def _resume(self, copy: WorkingCopy) -> None:
        self._document.resume(copy)
        self._repeat_figure(copy.experiment)

    def show(self, saved: Experiment, path: Path | None, edited: Experiment | None = None) -> None:
        check_if_quick(edited or saved)
        if not self._may_leave():
            return
        is_figure = path is not None and path.suffix.lower() == ".png"
        self._document.open(saved, None if is_figure else path, edited)  # Never save over a figure.
        self._repeat_figure(saved)
        own = self._document.own_file
        offered = recoverable() if own and own not in self._lecture.playlist.paths else []
        if draft := next((each for each in offered if each.file == own), None):
            self.draft_found.emit(draft)

    def _repeat_figure(self, experiment: Experiment) -> None:
        if experiment.view.step is not None:
            self._lecture.leave_script()
            playing.repeat_figure(self._workspace, experiment.view)

    def _sweep_read(self, report: Yielded) -> None:
        if report.job is self.reading:
            self.reading = None
            if report.error:
                self._workspace.notice.emit(describe(report.error))
            else:
                self._show_sweep(report.result)
            self._workspace.changed.emit()

    def _show_sweep(self, result: SweepResult) -> None:
        """Show a sweep's results, which are worth seeing even if their text is missing."""
        if not self._may_leave():
            return
        view = result.experiment.view
        view = replace(view, show=view.show if view.work is Work.SWEEP else "sweep", step=None)
        self._document.open(replace(result.experiment, grid=grid_of(result.experiment)), None)
        self._lecture.leave_script()
        self._workspace.set_view(view)
        self._workspace.sweep.show_saved(result)

    def new(self) -> None:
        if self._may_leave():
            self._document.open(Experiment(), None)

    def start_lecture(self, lecture: Path) -> None:
        self._lecture.playlist.use(Path(os.path.abspath(lecture)))
        self._lecture.playlist.go_to(0)

    def use_text(self, path: Path, run_id: int | None = None) -> None:
        if language := language_of(path):
            self._workspace.notice.emit(
                f"{path.name} is a {language} config, not a text to learn. "
                f"{what_to_write(head_of(path))}, and open that. To train on this file all the "
                "same, write its path as `text` there."
            )
            return
        steering.set_setting(self._workspace, "text", os.path.abspath(path), run_id)

    def choose_file(self) -> None:
        if path := ask_for_file(
            self._window, self._preferences, "Open", "NormLab files (*.toml *.png *.json *.txt)"
        ):
            self.open(path)

    def choose_lecture(self) -> None:
        if folder := ask_for_folder(self._window, self._preferences, "Open a folder of lessons"):
            self.open(folder)

    def choose_text(self, run_id: int | None = None) -> None:
        if path := ask_for_file(
            self._window, self._preferences, "Choose a text", "Text (*.txt *.md)"
        ):
            self._preferences.remember(path)
            self.use_text(path, run_id)

    # Saving

    def save(self) -> None:
        if not self._may_save():
            return
        self._document.check_disk()
        if self._document.conflict:
            self._workspace.notice.emit(
                "Nothing was saved, because the file has changed. First choose which version "
                "to keep."
            )
        elif path := self._document.own_file:
            self._save_to(path)
        else:
            self.save_as()

    def _stem(self) -> str:
        title = stem_for(self._document.experiment.title)
        return lesson_id(self._document.path) if self._document.path else title or "experiment"

    def save_as(self) -> None:
        if not self._may_save():
            return
        name = f"{self._stem()}.toml"
        if path := ask_for_path(self._window, self._preferences, "Save the experiment", name):
            self._save_to(path)

    def save_into_lecture(self) -> None:
        if not self._may_save():
            return
        folder = ask_for_folder(self._window, self._preferences, "Save into a lecture folder")
        if not folder:
            return
        gathered = gather_texts(self._document.experiment, folder)
        if not self._document.edit(lambda _: gathered.experiment, "Using the Copied Text"):
            return
        if (own := self._document.own_file) and own.parent == folder:
            self.save()
        else:
            numbers = [
                int(found[0])
                for each in folder.glob("*.toml")
                if (found := re.match(r"\d+", each.name))
            ]
            self._save_to(
                unused_path(folder / f"{max(numbers, default=0) + 1:02}-{self._stem()}.toml")
            )
        path = self._document.own_file
        if not path or path.parent != folder or self._document.modified:
            return  # The reason has been told.
        with self._refusals_told():
            self._lecture.playlist.use(folder)
        if gathered.left_out:
            self._workspace.notice.emit(" ".join([f"Saved {path.name}.", *gathered.left_out]))
        elif gathered.copies:
            self.done.emit(f"Saved {path.name}, with a copy of {', '.join(gathered.copies)}")

    def _save_to(self, path: Path) -> None:
        with self._refusals_told():
            self._document.save(path)
            self._lecture.playlist.find_place()
            self._preferences.remember(path)
            self.done.emit(f"Saved {path.name}")

    def open_in_this_view(self) -> None:
        view = replace(self._workspace.data.view, step=None, cursor=None)
        self._document.edit(
            lambda experiment: replace(experiment, view=view), "Change of Opening View"
        )

    # Unsaved work

    def _closing(self) -> None:
        self.reading = None

    def reopen_previous(self) -> None:
        if (previous := self._document.previous) and self._may_leave():
            self._resume(previous)

    def recover(self, draft: Draft) -> None:
        if self._may_leave():
            with self._refusals_told():
                self.drafts.recover(draft)

    def _name_damaged_drafts(self) -> None:
        if damaged := damaged_drafts():
            self._workspace.notice.emit(
                "Some unsaved work is damaged, and cannot be recovered here. It is kept, until "
                f"you mend or delete it, in {', '.join(map(str, damaged))}"
            )

    def note_in(self, preferences: Preferences) -> None:
        preferences.path, preferences.lesson = path_to_store(self._document.path)
        preferences.draft = self.drafts.name if self._document.modified else ""
        preferences.view = self._workspace.data.view.show
        preferences.lecture = (
            "" if is_built_in(self._lecture.playlist.source) else str(self._lecture.playlist.source)
        )

    def _open_last(self) -> None:
        preferences = self._preferences
        for unsaved in recoverable():
            if unsaved.name == preferences.draft:
                self.drafts.recover(unsaved)
                return
        path = stored_path(preferences.path, preferences.lesson) or lesson_paths()[0]
        if self._is_lesson(path) and (draft := attached_draft(path)):
            self.drafts.recover(draft)
        else:
            self._document.open(read_experiment(path), path)

    def restore(self, overrides: Mapping[str, object] | None = None) -> None:
        """Open the last experiment with its unsaved edits, or failing that the first lesson."""
        preferences, document = self._preferences, self._document
        with suppress(InputError):
            self._lecture.playlist.use(Path(preferences.lecture or BUILT_IN_LECTURE))
        try:
            self._open_last()
        except InputError as error:
            self.start_lecture(BUILT_IN_LECTURE)
            self._workspace.notice.emit(f"The last experiment could not be restored: {error}")
        if preferences.view and not document.experiment.lesson:
            self._workspace.look(show=preferences.view)
        if overrides:
            experiment = document.experiment.overridden(overrides)
            check_if_quick(experiment)
            document.edit(lambda _: experiment, "--set")
        document.previous = None
        self._name_damaged_drafts()
