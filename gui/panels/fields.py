"""Input widgets that get on with the window's single-key shortcuts."""

import math
from collections.abc import Callable, Iterable

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QSlider,
)
from shiboken6 import isValid

from normlab.gui.look.guarded import Guarded
from normlab.gui.panels.equation_field import EquationField

_REFUSED_BORDER = "border: 2px dashed #CC3311"


class Field(Guarded, QLineEdit):
    """A line of plain text, as a spin box reads 1e-5 as 15. A refused entry stays to be mended."""

    def __init__(self, name: str, tip: str, commit: Callable[[str], bool]) -> None:
        super().__init__()
        self._commit = commit
        self._value_text = ""
        self.refused = False
        self.setAccessibleName(name)
        self.setToolTip(tip)
        self.setAcceptDrops(False)  # Dropped files are the window's.
        self.editingFinished.connect(self._finish)

    def show_value(self, text: str) -> None:
        changed = text != self._value_text
        self._value_text = text
        if not self.isModified() and (changed or not self.refused) and text != self.text():
            self.revert()

    def revert(self) -> None:
        self.setText(self._value_text)
        self._mark(refused=False)
        if not self.hasFocus():
            self.home(False)

    @property
    def typed(self) -> str:
        return self.text()

    def commit(self) -> bool:
        """Take in what is being typed, or a refused entry again. Return False if it is refused."""
        if self.isModified() or self.refused:
            self.setModified(False)
            self.refused = True  # This holds the typed text while the window updates.
            self._mark(refused=not self._commit(self.text()))
        return not self.refused

    def _finish(self) -> None:
        if self.isModified():
            self.commit()

    def _mark(self, refused: bool) -> None:
        self.refused = refused
        if bool(self.styleSheet()) != refused:
            self.setStyleSheet(f"QLineEdit {{ {_REFUSED_BORDER} }}" if refused else "")

    def event(self, event: QEvent) -> bool:
        # While presenting, Up and Down may be a clicker's.
        arrows = () if self.window().property("presenting") else (Qt.Key.Key_Up, Qt.Key.Key_Down)
        ours = (*arrows, Qt.Key.Key_Escape)
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.key() in ours
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.revert()
        super().keyPressEvent(event)
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape):
            event.accept()
            if not self.refused:
                self.window().setFocus()  # Hand the keys back, so that Space plays.


class TextBox(Guarded, QPlainTextEdit):
    """Commits every keystroke. A refused text stays, whatever else changes, to be corrected."""

    def __init__(self, name: str, lines: int, commit: Callable[[str], bool]) -> None:
        super().__init__()
        self._commit = commit
        self._value = ""
        self._showing = False
        self.refused = False
        self.setAccessibleName(name)
        self.setTabChangesFocus(True)
        self.setAcceptDrops(False)
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 12)
        self.textChanged.connect(self._take_in)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            if event.type() == QEvent.Type.KeyPress:
                self.window().setFocus()
            event.accept()
            return True
        return super().event(event)

    def _take_in(self) -> None:
        if not self._showing:
            self._showing = True  # What is being typed must not be tidied under the cursor.
            accepted = self._commit(self.toPlainText())
            self._mark(refused=not accepted)
            self._showing = False

    def _mark(self, refused: bool) -> None:
        if refused != self.refused:
            self.refused = refused
            self.setStyleSheet(f"QPlainTextEdit {{ {_REFUSED_BORDER} }}" if refused else "")

    @property
    def typed(self) -> str:
        return self.toPlainText()

    def commit(self) -> bool:
        """Try a refused text again. Return False if it is still refused."""
        if self.refused:
            self._take_in()
        return not self.refused

    def show_value(self, text: str) -> None:
        changed = text != self._value
        self._value = text
        if changed and not (self._showing or self.refused):
            self.revert()

    def revert(self) -> None:
        self._showing = True
        self.setPlainText(self._value)
        self._mark(refused=False)
        self._showing = False


Entry = Field | TextBox | EquationField


def refused_entries() -> list[Entry]:
    """Commit what is being typed in every window, and give the boxes that refuse it."""
    boxes = [each for each in QApplication.allWidgets() if isinstance(each, Entry)]
    return [box for box in boxes if isValid(box) and not box.commit()]


class Choices(Guarded, QComboBox):
    def __init__(self, name: str, tip: str, options: Iterable[str] = ()) -> None:
        super().__init__()
        self.addItems(list(options))
        self.setAccessibleName(name)
        self.setToolTip(tip)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMaxVisibleItems(16)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)

    def set_options(self, options: list[str]) -> None:
        if options != [self.itemText(index) for index in range(self.count())]:
            self.clear()
            self.addItems(options)

    def set_tips(self, tips: Iterable[str]) -> None:
        """Give each option a line of help."""
        for index, tip in enumerate(tips):
            self.setItemData(index, tip, Qt.ItemDataRole.ToolTipRole)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the form must not change a setting.

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.sizeHint().width())
        super().showPopup()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            event.ignore()  # These keys choose among a picture's parts.
        else:
            super().keyPressEvent(event)


class RateSlider(QSlider):
    moved_to = Signal(float)
    _A_DECADE = 20

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setRange(-6 * self._A_DECADE, 1 * self._A_DECADE)
        self.setPageStep(self._A_DECADE // 4)
        self.setAccessibleName("Rate slider")
        self.setToolTip("The learning rate on a log scale, from 1e-6 to 10. It works mid-run.")
        self.actionTriggered.connect(self._moved)  # Only a user's move triggers this.

    def _moved(self) -> None:
        self.moved_to.emit(float(f"{10 ** (self.sliderPosition() / self._A_DECADE):.1e}"))

    def show_rate(self, lr: float) -> None:
        if not self.isSliderDown():
            self.setValue(round(math.log10(max(lr, 1e-300)) * self._A_DECADE))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
