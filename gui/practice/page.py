"""The tab's frame: where the student is in the set, the page on show, and the ways out."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QToolButton, QVBoxLayout, QWidget

from normlab.engine.formats.sources import exercises, lesson_title
from normlab.engine.practice.answers import is_right
from normlab.engine.practice.marks import MARKED_SET
from normlab.gui.look.controls import style_sheet
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme
from normlab.gui.panels.banner import Banner
from normlab.gui.panels.widgets import (
    as_button_text,
    flat_button,
    menu_button,
    plain_label,
    quiet_label,
    row_of,
)
from normlab.gui.practice.parts import RIGHT, WRONG, page_style
from normlab.gui.practice.score_page import ScorePage
from normlab.gui.practice.session import Session, is_done
from normlab.gui.practice.task_page import TaskPage
from normlab.gui.practice.terms import terms_button
from normlab.gui.practice.welcome_page import WelcomePage

_PAGE_TURNS: dict[int, int] = {Qt.Key.Key_PageUp: -1, Qt.Key.Key_PageDown: 1}


class PracticePage(Guarded, QWidget):
    changed = Signal()

    def __init__(
        self, session: Session, save: Callable[[], None], open_exercise: Callable[[Path], None]
    ) -> None:
        super().__init__()
        self._session, self._open_exercise = session, open_exercise
        self._theme: Theme | None = None
        self.place = plain_label(bold=True)
        self.numbers: list[QToolButton] = []  # of the tasks, and then the score
        self._number_row = row_of()
        self._header = row_of(self.place, self._number_row, stretch={self.place: 1})
        self.welcome, self.task = WelcomePage(session), TaskPage(session)
        self.score = ScorePage(session, save)
        self._pages = QStackedWidget()
        for page in (self.welcome, self.task, self.score):
            self._pages.addWidget(page)
        self.message = Banner("Message", "#FFE2A8")
        self.trouble = Banner("State of the task", "#D6E8F7")
        self.student = quiet_label()
        self.student.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.student.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.sign_out = flat_button("Not you?", "Give another name or number.", session.sign_out)
        self.save = flat_button("", "It holds your answers so far.", save)
        self.exercises = menu_button("Open exercises  ▾", "Longer questions, with no one answer.")
        self.exercises.menu().aboutToShow.connect(self._list_exercises)
        self.terms = terms_button()
        for each in (self.sign_out, self.save, self.exercises, self.terms):
            each.setObjectName("link")
        links = self.terms, self.exercises, self.save, self.student, self.sign_out
        self._layout = layout = QVBoxLayout(self)
        layout.setContentsMargins(12, 2, 12, 4)
        layout.setSpacing(4)
        layout.addWidget(self._header)
        layout.addWidget(self._pages, 1)
        for part in (self.trouble, self.message, row_of(*links, stretch={self.student: 1})):
            layout.addWidget(part)
        self.task.changed.connect(self.changed)
        session.notice.connect(self.message.tell)
        session.changed.connect(self._follow)
        self._follow()

    def _list_exercises(self) -> None:
        menu = self.exercises.menu()
        menu.clear()
        for path in exercises():
            menu.addAction(as_button_text(lesson_title(path)), partial(self._open_exercise, path))

    def _go_to(self, index: int) -> None:
        """The score comes after the last task."""
        places = *self._session.tasks, None
        if 0 <= index < len(places):
            self._session.go_to(places[index])

    def _follow(self) -> None:
        session = self._session
        page = (self.task if session.task else self.score) if session.tasks else self.welcome
        if page is not self._pages.currentWidget():
            self._pages.setCurrentWidget(page)
            self.take_focus()
        for part in (self._header, self.sign_out):
            part.setVisible(page is not self.welcome)
        self.save.setVisible(page is self.task)
        extra = session.sheet.set_number != MARKED_SET
        whose = f"set {MARKED_SET}'s" if extra else "the"
        for each in (self.save, self.score.save):
            each.setText(f"Save {whose} file to hand in…")
            each.setAccessibleName(each.text())
        self.student.setText(session.sheet.student)
        place = "Finished"
        if task := session.task:
            place = f"Task {task.number} of {len(session.tasks)} · {task.kind.title()}"
        self.place.setText(f"Set {session.sheet.set_number} · {place}" if extra else place)
        if session.tasks:
            self._show_numbers()
            self.score.refresh()
        self.changed.emit()

    def _show_numbers(self) -> None:
        session, row = self._session, self._number_row.layout()
        assert row
        places = *session.tasks, None
        for index in range(len(self.numbers), len(places)):
            self.numbers.append(each := flat_button("", "", partial(self._go_to, index)))
            each.setObjectName("tab")
            each.setCheckable(True)
            row.addWidget(each)
        for task, each in zip(places, self.numbers, strict=True):
            text = name = "Score"
            if task:
                text, name = str(task.number), f"Task {task.number}"
                if is_done(task, answer := session.answer(task)):
                    mark, word = (RIGHT, "right") if is_right(task, answer) else (WRONG, "wrong")
                    text, name = f"{text} {mark}", f"{name}, {word}"
            each.setText(text)
            each.setAccessibleName(name)
            each.setToolTip(name)
            each.setChecked(task == session.task)
            each.setEnabled(session.may_see(task))

    def take_focus(self) -> None:
        if not self.isHidden():
            (self.window() if self._session.tasks else self.welcome.name).setFocus()

    def refresh(self, theme: Theme) -> None:
        session = self._session
        if theme != self._theme:
            self._theme = theme
            self.setStyleSheet(style_sheet(theme) + page_style(theme))
        trouble = ""
        if session.task and (problem := session.runs.playback.problem):
            trouble = f"The training has stopped: {problem}"
        elif session.outcome_unsaved:
            trouble = "The run has ended, but its outcome is not saved yet."
        self.trouble.say(trouble, ("Try again", session.try_again))
        self._layout.activate()
        self.task.refresh(theme)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.changed.emit()

    def press(self, event: QKeyEvent) -> None:
        """Act on a key that no control has taken."""
        session, focused = self._session, self.window().focusWidget()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if event.isAutoRepeat():  # A held key must not commit to anything.
                return
            if isinstance(focused, QToolButton):
                focused.showMenu() if focused.menu() else focused.click()
            elif not session.tasks:
                self.welcome.sign_in()
            elif session.task:
                self.task.press_enter()
        elif session.tasks and event.key() in _PAGE_TURNS:
            index = session.task.number - 1 if session.task else len(session.tasks)
            self._go_to(index + _PAGE_TURNS[event.key()])
        elif session.task:
            self.task.press(event)
