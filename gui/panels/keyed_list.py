"""A list that can be worked from the keyboard, although the window has shortcuts on those keys."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QListWidget

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_ARROWS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Home, Qt.Key.Key_End)


class KeyedList(QListWidget):
    """A list that takes the arrows and Enter while it has the focus. Space still plays."""

    def __init__(self, name: str, lines: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedHeight(lines * (self.fontMetrics().lineSpacing() + 2) + 8)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and not self.window().property("presenting"):
            if event.type() == QEvent.Type.ShortcutOverride and event.key() in _ARROWS + _ENTER:
                event.accept()
                return True
            if event.type() == QEvent.Type.KeyPress and event.key() in _ENTER:
                if item := self.currentItem():
                    self.itemDoubleClicked.emit(item)
                return True
        return super().event(event)
