"""The first page, which asks who the student is."""

from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from normlab.engine.base.errors import InputError
from normlab.gui.look.theme import Theme
from normlab.gui.panels.widgets import plain_label, quiet_label, row_of
from normlab.gui.practice.parts import column_of, heading, main_button
from normlab.gui.practice.session import Session

_WIDTH_EMS = 50
_LONGEST_NAME = 100
_WHAT_HAPPENS = (
    "You get ten tasks, each with a real transformer that trains in front of you.\n"
    "In some you predict what one change will do. In the others you find a hidden fault.\n"
    "Your first answer to each task is the one that counts. At the end, you save a file to hand in."
)
_ABOUT_THE_NAME = (
    "Type it as your course asks. It decides which tasks you get. Your progress is saved as you "
    "go, so you can stop and come back."
)


class WelcomePage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.name = QLineEdit(maxLength=_LONGEST_NAME)
        self.name.setAccessibleName("Your name or student number")
        self.name.setFont(Theme().font(1.2))
        self.start = main_button("Start", "Begin, or go on where you left off.", self.sign_in)
        self.problem = plain_label(wrap=True)
        self.problem.setObjectName("wrong")
        self.name.textEdited.connect(self.problem.clear)
        what_happens = plain_label(_WHAT_HAPPENS, wrap=True)
        what_happens.setFont(Theme().font(1.1))
        column = column_of(
            heading("Learn to tell why a training run fails", 1.8),
            what_happens,
            plain_label(),
            heading(self.name.accessibleName()),
            row_of(self.name, self.start, stretch={self.name: 1}),
            quiet_label(_ABOUT_THE_NAME, wrap=True),
            self.problem,
            spacing=8,
        )
        column.setFixedWidth(Theme().px(_WIDTH_EMS))
        grid = QGridLayout(self)
        grid.addWidget(column, 1, 0)
        grid.setRowStretch(0, 2)
        grid.setRowStretch(2, 3)

    def sign_in(self) -> None:
        try:
            self._session.sign_in(self.name.text().strip())
        except InputError as error:
            self.problem.setText(f"Practice cannot start: {error}.")
        else:
            self.name.clear()
            self.problem.clear()
