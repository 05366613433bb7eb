"""The runs' sublayers as equations that can be edited, each under its run's name."""

import math

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from normlab.engine.wording.names import plain_name
from normlab.gui.look.theme import Theme
from normlab.gui.panels.code_dialog import show_code
from normlab.gui.panels.equation_field import EquationField
from normlab.gui.panels.widgets import plain_label, quiet_label
from normlab.gui.state import steering
from normlab.gui.state.workspace import Workspace

_TIP = (
    "<qt>What each sublayer does to the stream x. F is attention or the MLP. Edit it and press "
    "Enter, or right-click to see it as code.</qt>"
)
_FIXED_TIP = "A pretrained model's weights fix its block."


class RunEquation(QWidget):
    """One run's name, its equation, and what is wrong with what was typed."""

    def __init__(self, workspace: Workspace, grows_up: bool = False) -> None:
        """At the foot of a window it `grows_up`, so that a mistake does not move the field."""
        super().__init__()
        self._workspace = workspace
        self._run_id: int | None = None
        self._shown: object = None
        self.name = plain_label(wrap=True, bold=True)
        self._arrow = quiet_label("x ←")
        self.field = EquationField(self._take)
        self.field.judged.connect(self._show_mistake)
        self.field.code_wanted.connect(self._show_code)
        self.mistake = plain_label(wrap=True)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(2)
        layout.addWidget(self.name, 2, 0, 1, 2)
        layout.addWidget(self._arrow, 3, 0)
        layout.addWidget(self.field, 3, 1)
        layout.addWidget(self.mistake, 1 if grows_up else 4, 0, 1, 2)
        layout.setRowStretch(0 if grows_up else 5, 1)
        self.mistake.hide()

    def _take(self, typed: str, entered: bool) -> bool:
        self._shown = None
        return steering.set_equation(self._workspace, self._run_id, typed, train=entered)

    def _show_mistake(self, message: str) -> None:
        self.mistake.setText(message)
        self.mistake.setVisible(bool(message))
        self.field.setAccessibleDescription(message)

    def _show_code(self) -> None:
        experiment = self._workspace.experiment
        show_code(self.window(), experiment.plans, experiment.index_of(self._run_id))

    def put_away(self) -> None:
        """Hide it, and give up a refused text, which nobody could correct."""
        if not self.isHidden():
            self.field.revert()
            self.hide()

    def refresh(self, run: int, theme: Theme) -> None:
        experiment = self._workspace.experiment
        plan, run_id = experiment.plans[run], experiment.runs[run].id
        if plan.settings.scripted:  # The textbook model computes no sublayer.
            self.put_away()
            return
        self.show()
        if (shown := (experiment.plans, run_id, theme)) == self._shown:
            return
        self._shown = shown
        if run_id != self._run_id:
            self._run_id = run_id
            self.field.revert()
        self.name.setText(plain_name(plan))
        _colour(self.name, theme.label_colour(theme.styles(experiment.plans)[run]))
        _colour(self.mistake, theme.fault)
        self._arrow.setFont(theme.font(mono=True))
        field, editable = self.field, not plan.settings.pretrained
        field.apply_theme(theme)
        field.set_editable(editable)
        field.setToolTip(_TIP if editable else _FIXED_TIP)
        field.setAccessibleName(f"Equation of {plain_name(plan)}")
        field.show_value(plan.settings.equation_text)


def _colour(label: QWidget, colour: QColor) -> None:
    label.setStyleSheet(f"QLabel {{ color: {colour.name()} }}")


class Equations(QWidget):
    """Every run's equation, in as few rows as `most_columns` allows."""

    def __init__(self, workspace: Workspace, most_columns: int = 1, grows_up: bool = False) -> None:
        super().__init__()
        self._workspace, self._most_columns = workspace, most_columns
        self._grows_up = grows_up
        self.rows: list[RunEquation] = []
        self._count = 0  # of the runs that are laid out
        self._layout = QGridLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setHorizontalSpacing(16)
        self._layout.setVerticalSpacing(6)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def _arrange(self, count: int) -> None:
        self._count = count
        while len(self.rows) < count:
            self.rows.append(RunEquation(self._workspace, self._grows_up))
        edge = Qt.AlignmentFlag.AlignBottom if self._grows_up else Qt.AlignmentFlag.AlignTop
        columns = math.ceil(count / math.ceil(count / self._most_columns))
        for index, row in enumerate(self.rows):
            self._layout.removeWidget(row)
            self._layout.addWidget(row, *divmod(index, columns), edge)
        for column in range(self._most_columns):
            self._layout.setColumnStretch(column, int(column < columns))

    def refresh(self, theme: Theme, shown: bool) -> None:
        count = len(self._workspace.experiment.runs) if shown else 0
        if count and count != self._count:
            self._arrange(count)
        for run, row in enumerate(self.rows):
            if run < count:
                row.refresh(run, theme)
            else:
                row.put_away()
        self.setVisible(shown)
