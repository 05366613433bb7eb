"""Opening experiments, figures, texts, lectures, sweep results and unsaved work."""

import os
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import Work
from normlab.engine.formats.configs import is_config
from normlab.engine.formats.experiment_file import read_experiment
from normlab.engine.formats.lectures import Item
from normlab.engine.formats.sources import (
    is_built_in,
    is_lecture,
)
from normlab.engine.formats.sweep_results import holds_sweep, read_sweep
from normlab.engine.studies.layout import grid_of
from normlab.engine.studies.result import SweepResult
from normlab.gui.desktop.log import describe
from normlab.gui.state import playing, steering
from normlab.gui.state.document import WorkingCopy, check_if_quick
from normlab.gui.state.drafts import (
    Draft,
    DraftKeeper,
    attached_draft,
    recoverable,
)
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preferences import Preferences
from normlab.gui.state.threads import Job, Yielded
from normlab.gui.window.dialogs import ask_for_file, ask_for_folder
from normlab.gui.window.typing_guard import TypingGuard


def _reading_sweep(path: Path, folders: Sequence[Path]) -> Generator[None, None, SweepResult]:
    yield
    return read_sweep(path, folders)


class Opener(QObject):
    draft_found = Signal(object)  # unsaved work on the file just opened

    def __init__(
        self, lecture: Lecture, typing: TypingGuard, preferences: Preferences, window: QWidget
    ) -> None:
        super().__init__(window)
        self._workspace, self._document = lecture.workspace, lecture.workspace.document
        self._lecture, self._typing = lecture, typing
        self._preferences, self._window = preferences, window
        self.drafts = DraftKeeper(self._document)
        self.reading: Job | None = None  # a sweep's results
        self._document.closing.connect(self._closing)
        lecture.playlist.wanted.connect(self._open_item)

    def open(self, path: Path) -> None:
        """Decide from the path what it is. A refusal leaves the present work as it was."""
        with self._workspace.refusals_told():
            if holds_sweep(path):
                self.reading = Job(_reading_sweep(path, self.text_folders()), self._sweep_read)
                self._workspace.changed.emit()
            elif is_lecture(path):
                self.start_lecture(path)
            elif path.name.lower().endswith((".toml", ".toml.txt", ".png")):
                self.open_experiment(path, self.text_folders())
            elif path.suffix.lower() in (".svg", ".gif"):
                raise InputError(
                    f"{path.name} holds no experiment; of the exported figures, only a PNG does. "
                    "To train on a document, save it as plain text"
                )
            elif path.suffix.lower() in (".pptx", ".ppt", ".key", ".odp"):
                raise InputError(f"Export {path.name} as a PDF, and drop that on the window")
            elif is_config(path):
                self.open_experiment(path, self.text_folders())
            else:
                self.use_text(path)
            self._preferences.remember(path)

    def text_folders(self) -> list[Path]:
        """List the folders where texts have been, since a figure names its text without a path."""
        texts = [settings.text for settings in self._document.experiment.all_settings]
        return [
            Path(name).parent
            for name in (*texts, *self._preferences.recent)
            if Path(name).is_absolute()
        ]

    def _open_item(self, item: Item) -> None:
        if isinstance(item, Path):
            self.open_lesson(item)
        elif self._typing.may_leave():
            self._lecture.playlist.show_page(item)
        else:
            self._lecture.playlist.stay()

    def open_lesson(self, path: Path) -> None:
        if not self._typing.may_leave():
            self._lecture.playlist.stay()
            return
        with self._workspace.refusals_told():
            self.open_experiment(path)

    def open_experiment(self, path: Path, text_folders: Sequence[Path] = ()) -> None:
        """Open a file with the edits left with it, by this window or, for a lesson, by another."""
        if not self._typing.may_leave():
            return
        path = Path(os.path.abspath(path))
        copy = self._document.copy_of(path)
        if copy and copy.modified:
            self._resume(copy)
            return
        damage = ""
        if self.is_lesson(path) and not copy and (draft := attached_draft(path)):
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

    def is_lesson(self, path: Path) -> bool:
        return path in self._lecture.playlist.lessons or is_built_in(path)

    def _resume(self, copy: WorkingCopy) -> None:
        self._document.resume(copy)
        self._repeat_figure(copy.experiment)

    def show(self, saved: Experiment, path: Path | None, edited: Experiment | None = None) -> None:
        check_if_quick(edited or saved)
        if not self._typing.may_leave():
            return
        is_figure = path is not None and path.suffix.lower() == ".png"
        self._document.open(saved, None if is_figure else path, edited)  # Never save over a figure.
        self._repeat_figure(saved)
        own = self._document.own_file
        offered = recoverable() if own and own not in self._lecture.playlist.lessons else []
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
                self.show_sweep(report.result)
            self._workspace.changed.emit()

    def show_sweep(self, result: SweepResult) -> None:
        """Show a sweep's results, which are worth seeing even if their text is missing."""
        if not self._typing.may_leave():
            return
        view = result.experiment.view
        view = replace(view, show=view.show if view.work is Work.SWEEP else "sweep", step=None)
        self._document.open(replace(result.experiment, grid=grid_of(result.experiment)), None)
        self._lecture.leave_script()
        self._workspace.set_view(view)
        self._workspace.sweep.show_saved(result)

    def new(self) -> None:
        if self._typing.may_leave():
            self._document.open(Experiment(), None)

    def start_lecture(self, lecture: Path) -> None:
        self._lecture.playlist.use(Path(os.path.abspath(lecture)))
        self._lecture.playlist.go_to(0)

    def use_text(self, path: Path, run_id: int | None = None) -> None:
        steering.set_setting(self._workspace, "text", os.path.abspath(path), run_id)

    def choose_file(self) -> None:
        if path := ask_for_file(
            self._window,
            self._preferences,
            "Open",
            "NormLab files (*.toml *.pdf *.png *.json *.txt)",
        ):
            self.open(path)

    def choose_lecture(self) -> None:
        if folder := ask_for_folder(self._window, self._preferences, "Open a folder of lessons"):
            self.open(folder)

    def choose_text(self, run_id: int | None = None) -> None:
        if path := ask_for_file(
            self._window,
            self._preferences,
            "Choose a text",
            "Text (*.txt *.md *.jsonl *.ndjson *.json)",
        ):
            self._preferences.remember(path)
            self.use_text(path, run_id)

    # Unsaved work

    def _closing(self) -> None:
        self.reading = None

    def reopen_previous(self) -> None:
        if (previous := self._document.previous) and self._typing.may_leave():
            self._resume(previous)

    def recover(self, draft: Draft) -> None:
        if self._typing.may_leave():
            with self._workspace.refusals_told():
                self.drafts.recover(draft)
