"""The window's export commands. One runs at a time, with its progress in the toolbar."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import make_folder, unused_path, write_atomically
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats import outputs
from normlab.engine.formats.decks import DeckPage, check_not_a_deck
from normlab.engine.formats.lectures import expand, lessons_as_taught
from normlab.engine.formats.sources import lesson_id
from normlab.engine.formats.sweep_results import write_sweep
from normlab.engine.pretrained.releases import labels
from normlab.gui.desktop.log import describe
from normlab.gui.figures.exports import (
    Elsewhere,
    Exporting,
    ExportProgress,
    write_everything,
    write_figure,
    write_lecture,
)
from normlab.gui.figures.rendering import as_image, laid_out, painted_texts
from normlab.gui.look.coverage import font_notes
from normlab.gui.panels.export_dialog import ExportDialog, ExportOrder
from normlab.gui.state.drafts import as_edited
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preferences import Preferences
from normlab.gui.state.studies import cell_store
from normlab.gui.state.threads import Job, Yielded
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.dialogs import ask_for_folder, ask_for_path, dialog_parent


class Exporter(QObject):
    notice = Signal(str)
    done = Signal(str)
    progressed = Signal()

    def __init__(
        self, workspace: Workspace, lecture: Lecture, preferences: Preferences, window: QWidget
    ) -> None:
        super().__init__(window)
        self._workspace, self._data, self._lecture = workspace, workspace.data, lecture
        self._preferences, self._window = preferences, window
        self._queue: deque[tuple[Exporting, str]] = deque()  # each with its name
        self._job: Job | None = None
        self.progress = ExportProgress(0, 0)
        self._timer = QTimer(self, singleShot=True, interval=1)  # Keys are heard in between.
        self._timer.timeout.connect(self._resume)

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    # Running them

    def _start(self, export: Exporting, name: str) -> None:
        self._queue.append((export, name))
        if len(self._queue) == 1:
            self._timer.start()
            self.progressed.emit()

    def _start_call(self, name: str, function: Callable[..., object], *args: object) -> None:
        def call() -> Exporting:
            yield Elsewhere.call(function, *args)
            return []

        self._start(call(), name)

    def _resume(self, reply: object = None, error: Exception | None = None) -> None:
        export, name = self._queue[0]
        try:
            request = export.throw(error) if error else export.send(reply)
        except StopIteration as end:
            self.done.emit(f"Exported {name}")
            self._warn_of_boxes(end.value or [])
            self._next()
        except Exception as failure:
            self.notice.emit(f"The export of {name} is unfinished: {describe(failure)}")
            self._next()
        else:
            if isinstance(request, Elsewhere):
                self._job = Job(request.task, self._returned)
            else:
                self.progress = request
                self.progressed.emit()
                self._timer.start()

    def _warn_of_boxes(self, texts: list[str]) -> None:
        for note in font_notes(texts):
            self.notice.emit(note)

    def _returned(self, report: Yielded) -> None:
        if report.job is self._job and report.ended:
            self._job = None
            self._resume(report.result, report.error)

    def _next(self) -> None:
        self._queue.popleft()
        self.progress = ExportProgress(0, 0)
        if self._queue:
            self._timer.start()
        self.progressed.emit()

    def cancel(self) -> None:
        if self._job:
            self._job.stop()
        self._job = None
        self._timer.stop()
        while self._queue:
            export, name = self._queue.popleft()
            export.close()
            self.notice.emit(f"The export of {name} was cancelled.")
        self.progress = ExportProgress(0, 0)
        self.progressed.emit()

    # The commands

    def figure(self) -> None:
        dialog = ExportDialog(self._data.frozen(), self._preferences, dialog_parent(self._window))
        dialog.ordered.connect(self._write_figure)
        dialog.open()

    def _write_figure(self, order: ExportOrder) -> None:
        if self._spares_the_decks(order.path):
            self._preferences.remember_export(order.export, order.path)
            self._start(write_figure(*order, self._workspace.pool), order.path.name)

    def copy(self) -> None:
        with laid_out(
            self._data.view.show,
            replace(self._data, status=""),
            self._preferences.export,
        ) as figure:
            QGuiApplication.clipboard().setImage(as_image(figure))
            texts = painted_texts(figure)
        self.done.emit("Copied the figure")
        self._warn_of_boxes(texts)

    def diagnostics(self) -> None:
        histories = [history.copy() for history in self._data.race.histories]
        if not any(len(history.measured_steps) for history in histories):
            self.notice.emit("There are no diagnostics yet. Train a transformer first.")
        elif path := ask_for_path(
            self._window, self._preferences, "Export the diagnostics", "diagnostics.csv"
        ):
            self._start_call(path.name, outputs.write_diagnostics, path, histories)

    def sweep(self) -> None:
        if not (result := self._data.sweep):
            self.notice.emit("There are no sweep results yet. Press Space in the Sweep view first.")
        elif folder := self._ask_for_folder("Save the sweep's results", "normlab-sweep"):
            self._start_call(f"the sweep into {folder.name}", write_sweep, result.copy(), folder)

    def lessons(self) -> None:
        def copy_into(folder: Path) -> None:
            make_folder(folder)
            for number, path in enumerate(lessons_as_taught(), start=1):
                write_atomically(folder / f"{number:02}-{lesson_id(path)}.toml", path.read_bytes())

        if folder := self._ask_for_folder("Copy the built-in lessons", "normlab-lessons"):
            self._start_call(f"the lessons into {folder.name}", copy_into, folder)

    def lecture_pdf(self, handout: bool = False, from_sorter: bool = False) -> None:
        """Export every page, and every lesson as it stands, with its unsaved edits."""
        document, playlist = self._workspace.document, self._lecture.playlist

        def export(path: Path, parts: Sequence[Experiment | DeckPage]) -> Exporting:
            store = None
            with suppress(InputError):
                store = cell_store()
            return (yield from write_lecture(parts, path, self._workspace.pool, store, handout))

        kind = "handout" if handout else "lecture"
        taken = {deck.name.casefold() for deck in playlist.outline.decks}
        name = f"{kind}-with-lessons.pdf" if f"{kind}.pdf" in taken else f"{kind}.pdf"
        path = ask_for_path(self._window, self._preferences, f"Export the {kind}", name)
        if not path or not self._spares_the_decks(path):
            return
        whole = playlist.in_lecture or from_sorter
        try:
            parts = self._lecture_parts() if whole else [document.experiment]
        except InputError as error:
            self.notice.emit(f"The export of {path.name} is unfinished: {error}")
        else:
            self._start(export(path, parts), path.name)

    def _spares_the_decks(self, path: Path) -> bool:
        try:
            check_not_a_deck(path, self._lecture.playlist.outline.decks)
        except InputError as error:
            self.notice.emit(str(error))
            return False
        return True

    def _lecture_parts(self) -> list[Experiment | DeckPage]:
        """All that can be exported. The lecturer is told of the rest."""
        items, problems = expand(self._lecture.playlist.outline)
        if not items:
            raise InputError("; ".join(problems))
        kept: list[Experiment | DeckPage] = []
        lacking: list[str] = []
        for item in items:
            if isinstance(item, DeckPage):
                kept.append(item)
                continue
            lesson = as_edited(self._workspace.document, item)
            names = self._workspace.downloads.lacking(lesson.releases_used())
            lacking += names
            if not names:
                kept.append(lesson)
        if not kept:
            raise InputError(
                f"its lessons need {labels(lacking)}, which the Lecture menu downloads"
            )
        left_out = [f"The PDF leaves out pages: {problem}." for problem in problems]
        if lacking:
            left_out.append(
                f"The PDF leaves out the lessons that need {labels(lacking)}, "
                "which the Lecture menu downloads."
            )
        if left_out:
            self.notice.emit(" ".join(left_out))
        return kept

    def everything(self) -> None:
        data = self._data.frozen()
        preferences = self._preferences
        if folder := self._ask_for_folder("Export everything", "normlab-export"):
            file_format = "png" if preferences.export_format == "gif" else preferences.export_format
            self._start(
                write_everything(
                    data, preferences.export, folder, file_format, self._workspace.pool
                ),
                f"everything into {folder.name}",
            )

    def _ask_for_folder(self, title: str, inner: str) -> Path | None:
        """A folder with files in it gets a new one inside, so that nothing is overwritten."""
        if not (folder := ask_for_folder(self._window, self._preferences, title)):
            return None
        return unused_path(folder / inner) if any(folder.glob("*")) else folder
