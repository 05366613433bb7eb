"""Buttons that strike the runs with an incident, and one that takes the latest back."""

from collections.abc import Mapping

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QBoxLayout, QWidget

from normlab.engine.experiments.incident import JUNK, LOST_OPTIMIZER, REPEATED
from normlab.gui.panels.widgets import ActionButton, keep_room, link_button

JUNK_ALONE = {JUNK: "Strike with junk"}  # The Run menu has the others.
EVERY_KIND = JUNK_ALONE | {REPEATED: "Repeats", LOST_OPTIMIZER: "Lost state"}


class StrikeButtons(QWidget):
    def __init__(
        self,
        actions: Mapping[str, QAction],
        labels: Mapping[str, str],
        direction: QBoxLayout.Direction,
    ) -> None:
        super().__init__()
        self._skip_action = actions["skip_incident"]
        self.kinds = {kind: ActionButton(actions[kind], text=labels[kind]) for kind in labels}
        self.skip = link_button(self._skip_action, "Rewind and skip")
        layout = QBoxLayout(direction, self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for button in (*self.kinds.values(), self.skip):
            keep_room(button)
            layout.addWidget(button)
        layout.addStretch(1)

    def refresh(self, shown: bool, may_strike: bool) -> None:
        self.setVisible(shown)
        for button in self.kinds.values():
            button.setVisible(may_strike)
        self.skip.setVisible(self._skip_action.isEnabled())
