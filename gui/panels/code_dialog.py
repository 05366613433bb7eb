"""A run's block as PyTorch, to read or copy."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QVBoxLayout, QWidget

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.wording.names import plain_name
from normlab.engine.wording.pytorch_code import as_pytorch
from normlab.gui.look.theme import Theme
from normlab.gui.panels.fields import Choices
from normlab.gui.panels.widgets import button, quiet_label, row_of

_SCRIPTED = "# The textbook model is a script. It has no block."
_COLUMNS, _LINES = 104, 36


class CodeDialog(QDialog):
    def __init__(self, parent: QWidget, plans: Sequence[RunPlan], run: int) -> None:
        super().__init__(parent)
        self._plans = plans
        self.setWindowTitle("The block as PyTorch")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.runs = Choices("Run", "The run whose block is shown.", map(plain_name, plans))
        self.runs.setCurrentIndex(run)
        self.runs.currentIndexChanged.connect(self._show)
        self.code = QPlainTextEdit(readOnly=True)
        self.code.setAccessibleName("Code")
        self.code.setFont(Theme().font(mono=True))
        self.code.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._copied = quiet_label()
        self.copy = button("Copy", "Copy the code to the clipboard.", self._copy)
        close = button("Close", "Close this window.", self.accept)
        layout = QVBoxLayout(self)
        layout.addWidget(
            row_of(self.runs, self._copied, self.copy, close, stretch={self._copied: 1})
        )
        layout.addWidget(self.code)
        type_size = self.code.fontMetrics()
        self.resize(_COLUMNS * type_size.horizontalAdvance("x"), _LINES * type_size.lineSpacing())
        self.resize(self.size().boundedTo(parent.size() * 0.9))
        self._show(run)

    def _show(self, run: int) -> None:
        settings = self._plans[run].settings
        self.code.setPlainText(_SCRIPTED if settings.scripted else as_pytorch(settings))
        self._copied.clear()

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.code.toPlainText())
        self._copied.setText(" Copied.")


def show_code(window: QWidget, plans: Sequence[RunPlan], run: int | None = None) -> None:
    """With no run chosen, start with one whose equation was typed."""
    if run is None:
        run = next((index for index, plan in enumerate(plans) if plan.settings.equation), 0)
    CodeDialog(window, plans, run).open()
