"""The end of a set: the score, and how to tell the faults apart."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QVBoxLayout, QWidget

from normlab.engine.practice.answers import is_right
from normlab.engine.practice.faults import FAULTS, TREATMENTS
from normlab.engine.practice.marks import MARKED_SET
from normlab.gui.panels.widgets import button, plain_label, quiet_label, row_of
from normlab.gui.practice.measurements import measurement_in
from normlab.gui.practice.parts import column_of, heading, main_button, scrolling
from normlab.gui.practice.session import Session

_COLUMNS = {"Fault": 22, "Look at": 12, "How to tell it from the others": 62, "Cure": 22}  # shares


def _table_of_faults() -> QFrame:
    table = QFrame()
    table.setObjectName("card")
    grid = QGridLayout(table)
    grid.setHorizontalSpacing(16)
    grid.setVerticalSpacing(8)
    for column, (title, share) in enumerate(_COLUMNS.items()):
        grid.addWidget(quiet_label(title, wrap=True), 0, column)
        grid.setColumnStretch(column, share)
    for row, fault in enumerate(FAULTS.values(), start=1):
        words = measurement_in(fault.view).label, fault.giveaway, TREATMENTS[fault.cure].label
        cells = heading(fault.label), *(plain_label(each, wrap=True) for each in words)
        for column, cell in enumerate(cells):
            cell.setAlignment(Qt.AlignmentFlag.AlignTop)
            grid.addWidget(cell, row, column)
    return table


class ScorePage(QWidget):
    def __init__(self, session: Session, save: Callable[[], None]) -> None:
        super().__init__()
        self._session = session
        self.score, self.advice = heading(scale=1.4), plain_label(wrap=True)
        self.save = main_button("Save the file to hand in…", "It holds your answers.", save)
        self.another = button(
            "Another set, for more practice", "Ten new tasks.", session.begin_another_set
        )
        self.table = scrolling(column_of(_table_of_faults()))
        self.table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.table.setAccessibleName("How to tell the faults apart")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(row_of(self.score, self.another, self.save, stretch={self.score: 1}))
        layout.addWidget(self.advice)
        layout.addWidget(self.table, 1)

    def refresh(self) -> None:
        session = self._session
        right = sum(is_right(task, session.answer(task)) for task in session.tasks)
        self.score.setText(f"You got {right} of {len(session.tasks)} right")
        advice = "Save the file, and hand it in as your course asks."
        if session.sheet.set_number != MARKED_SET:
            advice = f"This set was only for practice. The file to hand in is of set {MARKED_SET}."
        self.advice.setText(f"{advice} To see a task again, click its number above.")
