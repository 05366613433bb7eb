"""Showing Practice in place of the Lab or the lecture, which wait behind it, untouched."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from normlab.engine.base.errors import InputError
from normlab.engine.formats.sources import built_in_lectures, lesson_id
from normlab.engine.practice.answers import sheet_file_name
from normlab.gui.look.theme import Theme
from normlab.gui.practice.page import PracticePage
from normlab.gui.practice.runs import Runs
from normlab.gui.practice.session import Session
from normlab.gui.state.preferences import Preferences
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.commands import Command, MenuEntry, Submenu
from normlab.gui.window.dialogs import ask_for_path
from normlab.gui.window.frames import FrameClock
from normlab.gui.window.opener import Opener
from normlab.gui.window.sorting import Sorting
from normlab.gui.window.typing_guard import TypingGuard

# While Practice is on show, any command that is not named here is turned off.
_STILL_ON = {"open_practice", "quit", "dark", "manual", "glossary", "keys", "open_log", "about"}
_LEADING_OUT = {"open_lab", "open_lectures", "new", "open", "previous", "lecture"}
_SUBMENUS_THAT_STAY = {"&Colours", "Present &On"}


class Practising(QObject):
    changed = Signal()

    def __init__(
        self,
        workspace: Workspace,
        opener: Opener,
        sorting: Sorting,
        typing: TypingGuard,
        preferences: Preferences,
        window: QWidget,
    ) -> None:
        super().__init__(window)
        self._workspace = workspace
        self._opener, self._sorting, self._typing = opener, sorting, typing
        self._preferences, self._window = preferences, window
        self._theme = Theme()
        self.stack = QStackedWidget()  # the Lab or the lecture, and then Practice
        self.stack.addWidget(sorting.stack)
        self.frames = FrameClock(self._frame, self._is_flat_out, self)
        self._parts: tuple[Session, PracticePage] | None = None  # They are built on first use.
        self._workspace.changed.connect(self._hold_the_work)

    @property
    def shown(self) -> bool:
        return self.stack.currentIndex() > 0

    @property
    def session(self) -> Session:
        return self._built()[0]

    @property
    def page(self) -> PracticePage:
        return self._built()[1]

    def _built(self) -> tuple[Session, PracticePage]:
        if not self._parts:
            session = Session(Runs(self._workspace.pool, self), self)
            page = PracticePage(session, self.save, self._open_exercise)
            self._parts = session, page
            self.stack.addWidget(page)
            session.runs.advanced.connect(self.frames.soon)
            page.changed.connect(self.frames.now)
            if student := self._preferences.student:
                page.welcome.name.setText(student)
                page.welcome.sign_in()
            session.changed.connect(self._note_student)
        return self._parts

    def _note_student(self) -> None:
        if self._preferences.student != self.session.sheet.student:
            self._preferences.student = self.session.sheet.student
            self.changed.emit()

    # Coming and going

    def show(self) -> None:
        if self.shown or not self._typing.may_leave():
            return
        self._sorting.hide()
        self.stack.setCurrentWidget(self.page)
        self._hold_the_work()
        self.session.set_active(True)
        self.session.reload()
        self.page.take_focus()
        self.changed.emit()

    def hide(self) -> None:
        if self.shown:
            self.stack.setCurrentIndex(0)
            self.session.set_active(False)
            self._window.setFocus()
            self.changed.emit()

    def _hold_the_work(self) -> None:
        workspace = self._workspace
        for work in (workspace.playback, workspace.probe, workspace.sweep):
            if self.shown and work.playing:
                work.pause()

    def _open_exercise(self, path: Path) -> None:
        self.hide()
        self._opener.open_lesson(path)

    # Frames

    def _is_flat_out(self) -> bool:
        return self.shown and self.session.runs.playback.saturated

    def _frame(self) -> Iterator[None]:
        self.refresh(self._theme)
        yield

    def refresh(self, theme: Theme) -> None:
        self._theme = theme
        if self.shown:
            self.page.refresh(theme)

    # Commands

    def save(self) -> None:
        session, message = self.session, self.page.message
        if not session.tasks:
            message.tell("There is nothing to save until you have given your name and started.")
            return
        try:
            name = sheet_file_name(session.sheet_to_hand_in())
            title = "Save the file to hand in"
            if path := ask_for_path(self._window, self._preferences, title, name):
                answered = sum(bool(each.choice) for each in session.hand_in(path).answers)
                count = f"{answered} of {len(session.tasks)} tasks answered"
                message.tell(f"Saved, with {count}. Hand in this file: {path}")
        except InputError as error:
            message.tell(f"The file was not saved: {error}.")

    def guarding(self, menus: Mapping[str, list[MenuEntry]]) -> dict[str, list[MenuEntry]]:
        """Keep the menus from acting on what is hidden."""
        return {title: [*map(self._guarded, entries)] for title, entries in menus.items()}

    def _guarded(self, entry: MenuEntry) -> MenuEntry:
        if isinstance(entry, Submenu) and entry.text not in _SUBMENUS_THAT_STAY:
            listed = entry.commands
            return entry._replace(commands=lambda: [*map(self._leading_out, listed())])
        if not isinstance(entry, Command) or entry.name in _STILL_ON:
            return entry
        if entry.name in ("save", "save_as"):
            run = entry.run
            return entry._replace(run=lambda: self.save() if self.shown else run())
        if entry.name in (*_LEADING_OUT, *map(lesson_id, built_in_lectures())):
            return self._leading_out(entry)
        return entry._replace(enabled=partial(self._outside, entry.enabled or (lambda: True)))

    def _outside(self, condition: Callable[[], bool]) -> bool:
        return not self.shown and condition()

    def _leading_out(self, command: Command) -> Command:
        def run() -> None:
            # These two lead back to what is waiting, just as it was left.
            only_back = self.shown and (
                command.name == "previous"
                or (command.name == "open_lab" and self._workspace.in_lab)
            )
            self.hide()
            if not only_back:
                command.run()

        checked = command.checked and partial(self._outside, command.checked)
        return command._replace(run=run, checked=checked)
