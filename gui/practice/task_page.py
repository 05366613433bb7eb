"""One task: the picture, and beside it first the question and then the answer."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from normlab.engine.practice.answers import Answer, is_right
from normlab.engine.practice.faults import TREATMENTS
from normlab.engine.practice.tasks import Task
from normlab.gui.look.theme import Theme
from normlab.gui.panels.widgets import (
    button,
    follow_in_tab_order,
    keep_room,
    menu_button,
    plain_label,
    quiet_label,
    row_of,
)
from normlab.gui.practice import feedback
from normlab.gui.practice.measurements import LOSS, MEASUREMENTS, Measurement, measurement_in
from normlab.gui.practice.parts import Choices, column_of, heading, main_button, scrolling
from normlab.gui.practice.runs import SICK, TREATED
from normlab.gui.practice.session import MOST_TRIES, Session, is_done
from normlab.gui.practice.viewer import Viewer

_SIDE_EMS, _CHOICE_EMS = 25, 21
_MOST_SECTIONS = 5
_ACROSS: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_DOWN: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}


def _giveaway(task: Task) -> Measurement:
    return LOSS if task.near_miss else measurement_in(task.fault.view)


class TaskPage(QWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._stage: tuple[Task, bool, bool] | None = None  # with: is it committed, and done?
        self.headline, self.situation = heading(scale=1.4), plain_label(wrap=True)
        self.viewer = Viewer(session.runs)
        self.viewer.changed.connect(self.changed)
        self._asking, self._telling = self._build_question(), self._build_answer()
        self.commit = main_button(
            "Commit to this answer", "You cannot change it afterwards. (Enter)", self._commit
        )
        self.next = main_button("Next", "Go on. (Enter)", session.go_on)
        keep_room(self.commit)  # A double click on it must not land on Next.
        self._side = scrolling(column_of(self._asking, self._telling))
        self._side.setFixedWidth(Theme().px(_SIDE_EMS))
        gap = QWidget()
        self._grid = grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(14)
        grid.addWidget(self.headline, 0, 0, 1, 2)
        grid.addWidget(self.situation, 1, 0, 1, 2)
        grid.addWidget(self.viewer, 2, 0, 2, 1)
        grid.addWidget(self._side, 2, 1)
        grid.addWidget(row_of(self.commit, gap, self.next, stretch={gap: 1}), 3, 1)
        grid.setColumnStretch(0, 1)
        grid.setRowStretch(2, 1)
        session.changed.connect(self._follow)

    def _build_question(self) -> QWidget:
        self.treat = menu_button("", "Train the sick run again, with one thing changed.")
        self.treat.setAutoRaise(False)
        self.treat.setAccessibleName("Try a treatment")
        self.treat.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        for name, treatment in TREATMENTS.items():
            self.treat.menu().addAction(treatment.label, partial(self._session.treat, name))
        self.tried = [
            button("", "Show this try again.", partial(self._show_try, index))
            for index in range(MOST_TRIES)
        ]
        for each in self.tried:
            each.setCheckable(True)
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.effect = quiet_label(wrap=True)
        self._treatments = column_of(self.treat, *self.tried, self.effect, spacing=3)
        self.question = heading(scale=1.1)
        self.choices = Choices(Theme().px(_CHOICE_EMS))
        self.choices.changed.connect(self._follow)
        # The treatments come last, so that the choices stay put as tries are added.
        return column_of(self.question, self.choices, self._treatments, spacing=8)

    def _build_answer(self) -> QWidget:
        self.verdict = heading(scale=1.4)
        self._sections = [(heading(), plain_label(wrap=True)) for _ in range(_MOST_SECTIONS)]
        self.evidence = button("", "Show the measurement that tells.", self._show_giveaway)
        self._section_boxes = [column_of(*pair, spacing=0) for pair in self._sections]
        return column_of(self.verdict, *self._section_boxes, row_of(self.evidence), spacing=10)

    def _commit(self) -> None:
        if self.choices.chosen:
            self._session.commit(self.choices.chosen)

    def _show_try(self, index: int) -> None:
        if task := self._session.task:
            self._session.treat(self._session.answer(task).treatments[index])

    def _show_giveaway(self) -> None:
        if task := self._session.task:
            self.viewer.look_at(_giveaway(task))

    def _follow(self) -> None:
        """Bring the controls up to date at once, since a key may come before the next frame."""
        if not (task := self._session.task):
            self._stage = None
            return
        answer = self._session.answer(task)
        committed, done = bool(answer.choice), is_done(task, answer)
        if (stage := (task, committed, done)) != self._stage:
            is_new = not self._stage or self._stage[0] != task
            self._stage = stage
            self._enter(task, committed, done, is_new)
        self._asking.setVisible(not committed)
        self._telling.setVisible(committed)
        self.commit.setVisible(not committed)
        self.commit.setEnabled(bool(self.choices.chosen))
        self.next.setVisible(committed)
        self.next.setEnabled(done)
        if committed:
            self._show_answer(task, answer)
        else:
            self._show_tries(task, answer)

    def _enter(self, task: Task, committed: bool, done: bool, is_new: bool) -> None:
        if self.isVisible():
            self.window().setFocus()  # Qt would hand the keys to some other button.
        headline, situation = feedback.situation(task, committed)
        self.headline.setText(headline)
        self.situation.setText(situation)
        if is_new:
            self.question.setText(task.question if task.kind == "predict" else "Name the cause")
            self.choices.offer(task.choices)
            follow_in_tab_order(self._grid)
        # What a changed run did is seen in its loss, so a prediction stays with that.
        if done and (task.kind == "diagnose" or _giveaway(task).view.show == "train"):
            self.viewer.start_with(_giveaway(task))
        elif is_new or not done:
            self.viewer.start_with(LOSS)
        self._side.verticalScrollBar().setValue(0)

    def _show_tries(self, task: Task, answer: Answer) -> None:
        self._treatments.setVisible(task.kind == "diagnose")
        tried = answer.treatments[:MOST_TRIES]
        left = MOST_TRIES - len(tried)
        self.treat.setText(
            f"Not sure? Try a treatment ({left} left)  ▾" if left else "No tries left"
        )
        self.treat.setEnabled(left > 0)
        for index, each in enumerate(self.tried):
            name = tried[index] if index < len(tried) else ""
            each.setVisible(name in TREATMENTS)
            if name in TREATMENTS:
                each.setText(f"Tried: {TREATMENTS[name].label}")
                each.setAccessibleName(each.text())
                each.setChecked(name == self._session.treatment)

    def _show_answer(self, task: Task, answer: Answer) -> None:
        done, right = is_done(task, answer), is_right(task, answer)
        self.verdict.setText(feedback.verdict(task, answer) if done else "Watch the changed run…")
        self.verdict.setObjectName(("right" if right else "wrong") if done else "")
        self.verdict.style().polish(self.verdict)
        sections = feedback.sections(task, answer)
        for index, box in enumerate(self._section_boxes):
            box.setVisible(index < len(sections))
            texts = sections[index] if index < len(sections) else ("", "")
            for label, text in zip(self._sections[index], texts, strict=True):
                label.setText(text)
        self.evidence.setText(f"See it in “{_giveaway(task).label}”")
        self.evidence.setAccessibleName(self.evidence.text())

    def _effect(self) -> str:
        if not self._session.treatment:
            return "Tries cost no marks."
        sick, treated = map(self._session.runs.history, (SICK, TREATED))
        if treated.finished and np.array_equal(sick.loss, treated.loss, equal_nan=True):
            return "That changed nothing: the two curves are one."
        return "The dashed curve is the treated run."

    def refresh(self, theme: Theme) -> None:
        if not self._stage:
            return
        task, committed, done = self._stage
        self.effect.setText("" if committed else self._effect())
        self.evidence.setVisible(done and self.viewer.measurement is not _giveaway(task))
        self._grid.activate()
        self.viewer.refresh(theme)

    def press(self, event: QKeyEvent) -> None:
        """Act on a key that no control has taken."""
        key = event.key()
        if key in _ACROSS:
            self.viewer.move_by(_ACROSS[key])
        elif key in _DOWN and self.choices.isVisible():
            self.choices.move_choice(_DOWN[key])
        elif 0 <= key - Qt.Key.Key_1 < len(MEASUREMENTS):
            self.viewer.look_at(MEASUREMENTS[key - Qt.Key.Key_1])

    def press_enter(self) -> None:
        (self.commit if self.commit.isVisible() else self.next).click()
