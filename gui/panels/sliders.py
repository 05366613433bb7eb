"""The two or three settings that a lesson or the lab offers to try, as sliders."""

from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QSizePolicy, QSlider, QWidget

from normlab.engine.settings.stops import USUAL_SLIDERS, stops
from normlab.engine.settings.table import LIVE_KEYS, SETTINGS
from normlab.engine.wording.names import slider_label, slider_owner, slider_value
from normlab.gui.look.guarded import Guarded
from normlab.gui.panels.rate_offer import RateOffer
from normlab.gui.panels.values_in_use import (
    is_part_way,
    keys_of_the_grid,
    standing_plan,
    value_in_use,
)
from normlab.gui.panels.widgets import plain_label, quiet_label
from normlab.gui.state import steering
from normlab.gui.state.workspace import Workspace

_DRAG_REST_MS = 150  # A drag acts once it rests this long, or this often if it steers a run.


class _Slider(Guarded, QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the panel must not change a setting.


class SettingSlider(QWidget):
    def __init__(self, workspace: Workspace, key: str) -> None:
        super().__init__()
        self._workspace, self._key = workspace, key
        self._run_id: int | None = None
        self._stops: tuple[Any, ...] = ()
        self.name = plain_label(wrap=True)
        self.value = quiet_label()
        self.slider = _Slider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(1)
        self.slider.setAccessibleName(slider_label(key))
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolTip(f"<qt>{SETTINGS[key].help}</qt>")
        self._resting = QTimer(self, singleShot=True, interval=_DRAG_REST_MS)
        self._resting.timeout.connect(self._commit)
        self.slider.actionTriggered.connect(self._moved)
        self.slider.sliderPressed.connect(self._taken_hold_of)
        self.slider.sliderReleased.connect(self._released)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(0)
        layout.addWidget(self.name, 0, 0)
        layout.addWidget(self.value, 0, 1)
        layout.addWidget(self.slider, 1, 0, 1, 2)
        self.rate_offer = RateOffer(workspace) if key == "optimizer" else None
        if self.rate_offer:
            layout.addWidget(self.rate_offer, 2, 0, 1, 2)
        layout.setColumnStretch(0, 1)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    @property
    def _chosen(self) -> Any:
        return self._stops[self.slider.sliderPosition()]

    @property
    def _steers(self) -> bool:
        """Whether it acts on runs in training, which need not start again."""
        return self._key in LIVE_KEYS and self._workspace.playback.playing

    def _taken_hold_of(self) -> None:
        if self._key == "lr" and self._steers and self._workspace.in_lab:
            self._commit()  # The ramp stops under the user's hand.

    def _moved(self) -> None:
        self.value.setText(slider_value(self._key, self._chosen))
        if not (self._steers and self._resting.isActive()):
            self._resting.start(_DRAG_REST_MS if self.slider.isSliderDown() else 0)

    def _released(self) -> None:
        if self._resting.isActive():
            self._commit()

    def _commit(self) -> None:
        self._resting.stop()
        steering.set_setting(self._workspace, self._key, self._chosen, self._run_id)

    def refresh(self, chosen_run: int | None) -> None:
        """With no run chosen, a setting that one run alone has is that run's."""
        if self.slider.isSliderDown() or self._resting.isActive():
            return
        workspace, key, experiment = self._workspace, self._key, self._workspace.experiment
        owners = [run.id for run in experiment.runs if key in run.overrides]
        sole_owner = owners[0] if len(owners) == 1 and key not in experiment.shared else None
        self._run_id = chosen_run or sole_owner
        plan = standing_plan(workspace, key, self._run_id)
        value = value_in_use(workspace, key, self._run_id)
        self._stops = stops(key, value)
        self.slider.setMaximum(len(self._stops) - 1)
        self.slider.setValue(self._stops.index(value))
        for_one = self._run_id is not None and len(experiment.runs) > 1
        owner = slider_owner(key, plan) if for_one else ""
        self.name.setText(slider_label(key) + (f" ({owner})" if owner else ""))
        text = slider_value(key, value)
        ramp = key == "lr" and plan.settings.schedule == "ramp"
        if ramp and not is_part_way(workspace, self._run_id):
            text = f"from {text}"
        each_its_own = self._run_id is None and len(owners) == len(experiment.runs)
        self.slider.setEnabled(not each_its_own)
        self.value.setText("choose a run" if each_its_own else text)
        self.slider.setAccessibleDescription(self.value.text())
        if self.rate_offer:
            self.rate_offer.setVisible(self.rate_offer.refresh())


class Sliders(QWidget):
    def __init__(self, workspace: Workspace, direction: QBoxLayout.Direction) -> None:
        super().__init__()
        self._workspace = workspace
        self.rows: dict[str, SettingSlider] = {}
        self.keys: list[str] = []  # of those on show
        self._layout = QBoxLayout(direction, self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(12 if direction is QBoxLayout.Direction.TopToBottom else 24)

    def _offered(self) -> list[str]:
        experiment = self._workspace.experiment
        swept = keys_of_the_grid(self._workspace)
        named = experiment.lesson.sliders if experiment.lesson else ()
        return [
            key
            for key in named or USUAL_SLIDERS
            if key not in swept and any(plan.settings.can_change(key) for plan in experiment.plans)
        ]

    def refresh(self, chosen_run: int | None = None, on_cover: bool = False) -> None:
        """A title slide has nothing to try."""
        if (keys := [] if on_cover else self._offered()) != self.keys:
            self.keys = keys
            for row in self.rows.values():
                self._layout.removeWidget(row)
                row.hide()
            for key in keys:
                if key not in self.rows:
                    self.rows[key] = SettingSlider(self._workspace, key)
                self._layout.addWidget(self.rows[key], 1)
                self.rows[key].show()
        for key in keys:
            self.rows[key].refresh(chosen_run)
