"""The picture of a task, under the measurements to choose from."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QBoxLayout, QFrame, QSizePolicy, QVBoxLayout, QWidget

from normlab.gui.look.theme import Theme
from normlab.gui.panels.widgets import flat_button, plain_label, row_of
from normlab.gui.plot_data import Look, Request
from normlab.gui.practice.measurements import LOSS, MEASUREMENTS, Measurement
from normlab.gui.practice.picture import PartsTheme, TaskFigure
from normlab.gui.practice.runs import Runs

_EXPLANATION_EMS = 2.6  # Two lines are kept, so that the picture stays put.


class Viewer(QFrame):
    changed = Signal()

    def __init__(self, runs: Runs) -> None:
        super().__init__()
        self.setObjectName("card")
        self._runs, self.measurement = runs, LOSS
        self.figure: TaskFigure | None = None
        self.tabs = {}
        for number, each in enumerate(MEASUREMENTS, start=1):
            tab = flat_button(each.label, f"{each.label} ({number})", partial(self.look_at, each))
            tab.setObjectName("tab")
            tab.setCheckable(True)
            self.tabs[each] = tab
        tabs, half = [*self.tabs.values()], (len(self.tabs) + 1) // 2
        self._halves = row_of(*tabs[:half]), row_of(*tabs[half:])  # A narrow window stacks them.
        self._tab_row = QWidget()
        self._tab_row.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._tab_layout = QBoxLayout(QBoxLayout.Direction.LeftToRight, self._tab_row)
        self._tab_layout.setContentsMargins(0, 0, 0, 0)
        self._tab_layout.setSpacing(4)
        for stretch, row in enumerate(self._halves):
            self._tab_layout.addWidget(row, stretch)
        self.explanation = plain_label(wrap=True)
        self.explanation.setMinimumHeight(Theme().px(_EXPLANATION_EMS))
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(10, 4, 10, 4)
        self._layout.addWidget(self._tab_row)
        self._layout.addWidget(self.explanation)

    def start_with(self, measurement: Measurement) -> None:
        """Show it whole, whatever was zoomed or hidden."""
        self.measurement = measurement
        self._runs.look(replace(measurement.view, plain=True))

    def look_at(self, measurement: Measurement) -> None:
        cursor = self._runs.data.view.cursor
        self.start_with(measurement)
        self._request(Look({"cursor": cursor}))

    def move_by(self, direction: int) -> None:
        index = MEASUREMENTS.index(self.measurement) + direction
        self.look_at(MEASUREMENTS[index % len(MEASUREMENTS)])

    def _request(self, request: Request) -> None:
        if isinstance(request, Look):
            self._runs.look(self._runs.data.view_with(**request.values))
            self.changed.emit()

    def refresh(self, desk: Theme) -> None:
        for each, tab in self.tabs.items():
            tab.setChecked(each is self.measurement)
        fits = sum(row.sizeHint().width() for row in self._halves) < self._tab_row.width()
        directions = QBoxLayout.Direction
        self._tab_layout.setDirection(directions.LeftToRight if fits else directions.TopToBottom)
        self.explanation.setText(self.measurement.explanation)
        font_px = desk.enlarged_for(self.window().size()).font_px
        theme = PartsTheme(desk.dark, font_px, hints=False, pixel_ratio=desk.pixel_ratio)
        if not self.figure or self.figure.theme != theme:
            if self.figure:
                self._layout.removeWidget(self.figure)
                self.figure.hide()
                self.figure.deleteLater()
            self.figure = TaskFigure(self._runs.data, theme, self)
            self.figure.requested.connect(self._request)
            self._layout.addWidget(self.figure, 1)
            self.figure.show()
        self._layout.activate()
        self.figure.refresh()
