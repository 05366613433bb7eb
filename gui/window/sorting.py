"""Showing the sorter in place of the slide, and the commands that depend on which is in view."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QStackedWidget, QWidget

from normlab.engine.formats.experiment_file import save_experiment
from normlab.engine.formats.lectures import expand
from normlab.gui.look.theme import Theme
from normlab.gui.panels.sorter import Sorter
from normlab.gui.state.added_view import view_as_lesson
from normlab.gui.state.arrangement import Arrangement
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.lecture_drafts import is_loose, new_loose_lesson
from normlab.gui.state.preferences import Preferences
from normlab.gui.window.dialogs import ask_for_file
from normlab.gui.window.lecture_saver import LectureSaver
from normlab.gui.window.saver import Saver
from normlab.gui.window.typing_guard import TypingGuard

# Any other command is about the slide, and so brings that back.
_STAYS_FOR = {
    *("sorter", "add_view", "undo", "redo", "save", "save_as", "open", "lecture", "quit", "dark"),
    *("blank", "lecture_pdf", "handout", "manual", "glossary", "keys", "open_log", "about"),
}


class Sorting(QObject):
    """The sorter is a part of the main window, so it can never be on the projector."""

    changed = Signal()

    def __init__(
        self,
        lecture: Lecture,
        saver: Saver,
        typing: TypingGuard,
        preferences: Preferences,
        window: QWidget,
    ) -> None:
        super().__init__(window)
        self._lecture, self._playlist = lecture, lecture.playlist
        self._workspace, self._document = lecture.workspace, lecture.workspace.document
        self._experiment_saver, self._typing = saver, typing
        self._preferences, self._window = preferences, window
        self._actions: Mapping[str, QAction] = {}
        self.arrangement = Arrangement(lecture.playlist, self)
        self.saver = LectureSaver(lecture, self.arrangement, preferences, window)
        self.stack = QStackedWidget()  # the stage, and then the sorter
        self.sorter: Sorter | None = None  # It is built on first use.
        self._left_for_lab = False
        self.arrangement.changed.connect(self._refresh)
        self.arrangement.notice.connect(self._workspace.notice)
        self._workspace.notice.connect(self._tell)
        self._document.opened.connect(self._give_way)
        self.saver.conflict_found.connect(self._ask_which_to_keep)

    def stand_behind(self, stage: QWidget, actions: Mapping[str, QAction]) -> None:
        self._actions = actions
        self.stack.addWidget(stage)
        for name in actions.keys() - _STAYS_FOR:
            actions[name].triggered.connect(self.hide)

    # Showing it

    @property
    def shown(self) -> bool:
        return self.stack.currentIndex() > 0

    @property
    def awaits_view(self) -> bool:
        """Whether the user has come from the sorter to the lab, to set up a view."""
        in_sight = self._workspace.in_lab and not (self.shown or self._workspace.presenting)
        return self._left_for_lab and in_sight

    def _built(self) -> Sorter:
        if not self.sorter:
            self.sorter = Sorter(self._lecture, self.arrangement, self._actions)
            self.sorter.apply_theme(Theme.of(self._window.palette()))
            self.sorter.chosen.connect(self._go_to)
            self.sorter.file_wanted.connect(self._choose_file)
            self.sorter.view_wanted.connect(self._view_wanted)
            self.saver.done.connect(self.sorter.message.clear)
            self.stack.addWidget(self.sorter)
        return self.sorter

    def show(self) -> None:
        self._typing.commit()
        sorter = self._built()
        sorter.message.clear()
        sorter.grid.forget_lessons()
        self.stack.setCurrentWidget(sorter)
        self.arrangement.check_disk()
        sorter.grid.show_selection()
        sorter.setFocus()

    def hide(self) -> None:
        if self.shown:
            self._left_for_lab = self._workspace.in_lab
            self.stack.setCurrentIndex(0)
            self._window.setFocus()
            self.changed.emit()

    def toggle(self) -> None:
        if self.shown:
            self.hide()
        else:
            self.show()

    def _give_way(self) -> None:
        """What has opened outside the lecture is to be seen."""
        if self._playlist.in_lecture:
            self._left_for_lab = False
        else:
            self.hide()

    def _refresh(self) -> None:
        if self.shown:
            if not self.arrangement.selection and (row := self.arrangement.current_row) is not None:
                self.arrangement.selection = [row]
            self._built().refresh()
        self.changed.emit()

    def _tell(self, message: str) -> None:
        if self.shown:
            self._built().message.tell(message)

    def _go_to(self, row: int) -> None:
        if (position := self.arrangement.position_of(row)) is not None:
            self.hide()
            self._playlist.go_to(position)
        elif row >= 0:
            self._tell(" ".join(expand(self._playlist.outline).problems))

    # Adding

    def _insert(self, path: Path) -> None:
        self.arrangement.insert([path])
        if not self._workspace.presenting:
            self.show()

    def _choose_file(self) -> None:
        kinds = "Slides and lessons (*.pdf *.toml)"
        if path := ask_for_file(self._window, self._preferences, "Add to the lecture", kinds):
            with self._workspace.refusals_told():
                self._insert(path)

    def _view_wanted(self) -> None:
        self._actions["add_view" if self._workspace.in_lab else "open_lab"].trigger()

    def add_view(self) -> None:
        if self._typing.commit():
            with self._workspace.refusals_told():
                lesson = view_as_lesson(self._workspace.data)
                save_experiment(lesson, path := new_loose_lesson(lesson.title))
                self._insert(path)
                self.saver.done.emit("Added to the lecture")

    def add_lesson(self) -> None:
        """Add the lesson that is being written. If it has no file, the lecture's Save makes one."""
        document = self._document
        if not self._typing.may_save():
            return
        with self._workspace.refusals_told():
            if document.own_file:
                self._experiment_saver.save()
            elif document.modified or not document.path:
                document.save(new_loose_lesson(document.experiment.title))
            if document.modified or not document.path:
                return  # The reason has been told.
            if document.path not in self._playlist.items:
                self.arrangement.insert([document.path])
                self._playlist.find_place()
            self.show()

    # Commands that act on the lecture while it is in view, and otherwise on the experiment

    @property
    def _about_lecture(self) -> bool:
        return self.shown or self._playlist.page is not None

    def save(self) -> None:
        path = self._document.path
        added = path is not None and is_loose(path) and self._playlist.in_lecture
        if not (self._about_lecture or added):
            self._experiment_saver.save()
        elif self._typing.may_save():
            self.saver.save()

    def save_as(self) -> None:
        (self.saver if self._about_lecture else self._experiment_saver).save_as()

    def _ask_which_to_keep(self, problem: str) -> None:
        self.show()
        self._built().message.say(
            problem, ("Overwrite it", self.saver.overwrite), ("Save as…", self.saver.save_as)
        )

    def undo(self) -> None:
        (self.arrangement if self.shown else self._workspace).undo()

    def redo(self) -> None:
        (self.arrangement if self.shown else self._workspace).redo()

    def can_undo(self) -> bool:
        if self.shown:
            return self.arrangement.can_undo
        return bool(self._workspace.what_if) or self._document.edits.canUndo()

    def can_redo(self) -> bool:
        return self.arrangement.can_redo if self.shown else self._document.edits.canRedo()
