"""The sorter: the lecture as thumbnails, beside what can be added to it."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from normlab.gui.look.controls import style_sheet
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import WARNING_COLOUR, Theme
from normlab.gui.panels.banner import Banner
from normlab.gui.panels.sorter_library import LessonLibrary
from normlab.gui.panels.sorter_tiles import TileGrid
from normlab.gui.panels.widgets import (
    ActionButton,
    button,
    flat_button,
    plain_label,
    quiet_label,
    row_of,
)
from normlab.gui.state.arrangement import Arrangement
from normlab.gui.state.lecture import Lecture

_SIDE_WIDTH = 22  # in ems
_Key = Qt.Key
_MOVING = {_Key.Key_Left, _Key.Key_Right, _Key.Key_Up, _Key.Key_Down, _Key.Key_Home, _Key.Key_End}
_ENTERING, _DELETING = {_Key.Key_Return, _Key.Key_Enter}, {_Key.Key_Delete, _Key.Key_Backspace}
_PAGING = {_Key.Key_PageUp, _Key.Key_PageDown}
_CONTROL = Qt.KeyboardModifier.ControlModifier


class Sorter(Guarded, QWidget):
    chosen = Signal(int)  # the row to go to
    file_wanted = Signal()
    view_wanted = Signal()

    def __init__(
        self, lecture: Lecture, arrangement: Arrangement, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._workspace, self._playlist = lecture.workspace, lecture.playlist
        self._arrangement = arrangement
        self.message = Banner("Message", WARNING_COLOUR)
        self.grid = TileGrid(lecture, arrangement)
        self.library = LessonLibrary()
        self.title, self.unsaved = plain_label(bold=True), quiet_label("Not saved")
        self.title.setMinimumWidth(1)
        self.put_back = flat_button(
            "Put back", "Go back to the saved order.", partial(self._edit, arrangement.put_back)
        )
        self.put_back.setObjectName("link")
        self.delete = button("Delete", "Take the selection out of the lecture.", self._delete)
        self.add = button("Add", "Put this lesson after the selection.", self._add)
        self.add_view = button("", "", self.view_wanted.emit)
        self.add_file = button(
            "Add a PDF or lesson…", "Put a file after the selection.", self.file_wanted.emit
        )
        self.save = ActionButton(actions["save"])
        self._lay_out(actions)
        self.grid.moved.connect(partial(self._edit, arrangement.move))
        self.grid.dropped.connect(partial(self._edit, arrangement.insert))
        self.grid.doubleClicked.connect(lambda index: self.chosen.emit(index.row()))
        self.library.doubleClicked.connect(self._add)
        for each in (self.grid, self.library):
            each.itemSelectionChanged.connect(self._enable_buttons)
            each.installEventFilter(self)
        self.setFocusProxy(self.grid)

    def _lay_out(self, actions: Mapping[str, QAction]) -> None:
        side = QWidget()
        side.setFixedWidth(Theme().px(_SIDE_WIDTH))
        column = QVBoxLayout(side)
        column.setContentsMargins(14, 10, 10, 8)
        heading = plain_label("Live lessons", bold=True)
        column.addWidget(row_of(heading, self.add, stretch={heading: 1}))
        column.addWidget(self.library, 1)
        for each in (self.add_view, self.add_file):
            each.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            column.addWidget(each)
        name = row_of(self.title, self.unsaved, self.put_back)
        self.title.setContentsMargins(0, 0, 8, 0)
        undo = ActionButton(actions["undo"])
        header = row_of(name, self.delete, undo, self.save, stretch={name: 1})
        header.setContentsMargins(0, 10, 8, 6)
        hint = quiet_label(
            "Drag to reorder or to add. Double-click a slide to go there.", wrap=True
        )
        hint.setContentsMargins(0, 4, 8, 6)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.message, 0, 0, 1, 2)
        layout.addWidget(side, 1, 0, 3, 1)
        for row, widget in enumerate((header, self.grid, hint), start=1):
            layout.addWidget(widget, row, 1)
        layout.setRowStretch(2, 1)

    def apply_theme(self, theme: Theme) -> None:
        self.setStyleSheet(style_sheet(theme))
        self.grid.apply_theme(theme)

    def refresh(self) -> None:
        self.grid.refresh()
        self.title.setText(self._playlist.outline.title)
        for each in (self.unsaved, self.put_back):
            each.setVisible(self._arrangement.modified)
        text = "Add this view" if self._workspace.in_lab else "Set up a view in the Lab"
        self.add_view.setText(text)
        self.add_view.setAccessibleName(text)
        self.add_view.setToolTip("The Lab's scene goes after the selection, and trains live.")
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        self.delete.setEnabled(bool(self._arrangement.selection))
        self.add.setEnabled(bool(self.library.chosen))

    def _edit(self, change: Callable[..., None], *arguments: object) -> None:
        self.message.clear()
        with self._workspace.refusals_told():
            change(*arguments)

    def _add(self) -> None:
        self._edit(self._arrangement.insert, self.library.chosen)

    def _delete(self) -> None:
        self._edit(self._arrangement.delete)

    # Keys

    def _claims(self, event: QKeyEvent) -> bool:
        """Whether a key is the sorter's. The clicker's stay the lecture's while it is presented."""
        key = event.key()
        if key in _MOVING | _DELETING or event.matches(QKeySequence.StandardKey.SelectAll):
            return True
        if event.modifiers() & (_CONTROL | Qt.KeyboardModifier.AltModifier):
            return False
        typed = event.text().isprintable() and event.text() not in ("", "?")
        return key in _ENTERING or ((typed or key in _PAGING) and not self._workspace.presenting)

    def _press(self, watched: QObject, event: QKeyEvent) -> bool:
        key, columns = _Key(event.key()), self.grid.columns
        shifts = {
            _Key.Key_Left: -1,
            _Key.Key_Right: 1,
            _Key.Key_Up: -columns,
            _Key.Key_Down: columns,
        }
        if watched is self.library:
            if key not in _ENTERING:
                return False
            self._add()
        elif key in _ENTERING:
            self.chosen.emit(self.grid.currentRow())
        elif key in _DELETING:
            self._delete()
        elif key in shifts and event.modifiers() & _CONTROL:
            self._edit(self._arrangement.shift, shifts[key])
        else:
            return False
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return self._press(watched, event)
        return False

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and self._claims(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The window would take an unused arrow or Enter for the slide, which is out of sight."""
        if event.key() in _ENTERING and isinstance(focused := self.focusWidget(), QToolButton):
            focused.click()
