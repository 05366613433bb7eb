"""The time cursor as a slider, with the controls that act at it."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QSlider, QWidget

from normlab.engine.experiments.view import Work
from normlab.gui.panels.fields import Choices
from normlab.gui.panels.widgets import ActionButton, keep_room, quiet_label
from normlab.gui.state.playback import PACES
from normlab.gui.state.workspace import Workspace

_ROOMY = 520  # Any narrower, in pixels, and the Run menu alone has the buttons.


class Timeline(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self.label = quiet_label()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Time cursor")
        self.slider.setToolTip("Drag here, or on a plot, to look at an earlier step.")
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.slider.actionTriggered.connect(self._moved)
        self.step, self.rewind, self.keep = (
            ActionButton(actions[name], name, "") for name in ("step", "rewind", "keep")
        )
        self.pace = Choices("Pace", "How fast training plays (F, Shift+F).", PACES)
        self.pace.textActivated.connect(workspace.playback.set_pace)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 12, 0)
        layout.addWidget(self.label)
        layout.addWidget(self.slider, 1)
        for part in (self.rewind, self.step, self.keep, self.pace):
            layout.addWidget(part)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        keep_room(self)

    def _moved(self) -> None:
        self._workspace.look(cursor=self.slider.sliderPosition())

    def refresh(self, pictured: bool, bare: bool) -> None:
        """`bare` leaves the buttons to the Run menu."""
        data, playback = self._workspace.data, self._workspace.playback
        self.setVisible(pictured and data.view.work is Work.RACE)
        last, cursor = data.race.experiment.steps, data.view.cursor
        self.slider.setMaximum(data.race.time_span)
        if not self.slider.isSliderDown():
            self.slider.setValue(max(data.step - 1, 0) if cursor is None else cursor)
        longest = self.fontMetrics().horizontalAdvance(f"{last:,} of {last:,} steps")
        self.label.setFixedWidth(longest + 4)
        self.label.setText(
            f"{data.step:,} of {last:,} steps" if cursor is None else f"at step {cursor:,}"
        )
        self.pace.setCurrentText(playback.pace)
        begun = data.step > 0
        roomy = self.width() >= _ROOMY and not bare
        keep_room(self.slider)
        self.slider.setVisible(begun or playback.playing)
        for part, applies in (
            (self.rewind, cursor is not None),
            (self.step, begun and not (playback.playing or playback.finished)),
            (self.keep, begun),
            (self.pace, not playback.finished),
        ):
            keep_room(part, roomy)
            part.setVisible(applies and roomy)
