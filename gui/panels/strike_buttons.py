"""A button for each kind of incident, and one that takes the latest back."""

from collections.abc import Mapping

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QBoxLayout, QWidget

from normlab.engine.experiments.incident import JUNK, LOST_OPTIMIZER, REPEATED
from normlab.gui.panels.widgets import ActionButton, keep_room, link_button, plain_label, row_of

_LABELS = {JUNK: "Junk", REPEATED: "Repeats", LOST_OPTIMIZER: "Lost state"}


class StrikeButtons(QWidget):
    def __init__(self, actions: Mapping[str, QAction], direction: QBoxLayout.Direction) -> None:
        super().__init__()
        self._skip_action = actions["skip_incident"]
        self.kinds = {kind: ActionButton(actions[kind], text=_LABELS[kind]) for kind in _LABELS}
        self.skip = link_button(self._skip_action, "Rewind and skip")
        keep_room(self.skip)
        stacked = direction is QBoxLayout.Direction.TopToBottom
        title, buttons = plain_label("Strike with", bold=stacked), list(self.kinds.values())
        layout = QBoxLayout(direction, self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        if stacked:
            layout.addWidget(row_of(title, self.skip, stretch={title: 1}))
            layout.addWidget(row_of(*buttons))
        else:
            layout.addWidget(row_of(title, *buttons, self.skip))

    def refresh(self, shown: bool, begun: bool) -> None:
        self.setVisible(shown)
        for button in self.kinds.values():
            button.setEnabled(begun)
        self.skip.setVisible(self._skip_action.isEnabled())
