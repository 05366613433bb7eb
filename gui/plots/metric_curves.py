"""A measurement against the step, as each run's mean over its blocks."""

import math

import numpy as np
from PySide6.QtCore import QPointF

from normlab.engine.experiments.view import CURVES
from normlab.engine.model.buffers import Array
from normlab.engine.training.history import History
from normlab.engine.wording.plain_numbers import decimal
from normlab.gui.look.canvas import Canvas, Type
from normlab.gui.plots.axes_chart import EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.items import ChartRule
from normlab.gui.plots.time_chart import TimeChart

_HEADING = Type(1.15, True)
_MOST_DOTS = 32  # steps on the axis


def over_steps(history: History, name: str) -> Array:
    """Return one of `CURVES` at each measured step."""
    if name != "move":
        return np.asarray(history.metric(name).mean(axis=1))
    rates = history.lr[history.measured_steps]
    return np.where(rates > 0, rates * over_steps(history, "update_size"), 0)


class CurveChart(TimeChart):
    """It draws the first of the view's `curves`."""

    title = "A measurement over the steps"
    column = 0
    headroom = 2.4

    def plot(self) -> None:
        self.set_time_axis()
        data, names = self.data, self.data.view.curves
        # Qt may repaint it as the view moves on.
        self._name = names[self.column] if self.column < len(names) else data.view.metric
        self._metric, styles = CURVES[self._name], self.styles(data.race.experiment)
        self._lines = []
        for run in data.runs():
            steps, values = run.history.measured_steps, over_steps(run.history, self._name)
            shown = (steps >= self.x_axis.low) & (steps <= self.x_axis.high) & np.isfinite(values)
            if shown.any():
                self._lines.append((run, steps[shown], values[shown], styles[run.number]))
        self.y_axis = self._fitted_axis()
        self.label_width = 7 * self.em
        hidden = [label.text for label in self.hidden_labels(data.race.experiment)]
        self.make_room_for([*(self.end_names[run.number] for run in data.runs()), *hidden])
        for _, steps, values, style in self._lines:
            self.curve(steps, np.maximum(values, 1e-300), style, not data.status)

    def _fitted_axis(self) -> Axis:
        values = np.concatenate([[], *(values for _, _, values, _ in self._lines)])
        values, about = values[values > 0], self._metric.hint
        if not len(values):
            return Axis("", 0, 1, about=about)
        least, most = float(values.min()), float(values.max())
        if not self.data.view.log:
            return Axis("", -0.04 * most, 1.08 * most, about=about)
        return Axis("", math.log10(least) - 0.15, math.log10(most) + 0.15, True, about=about)

    def rules(self) -> list[ChartRule]:
        return [*self.change_rules(), *self.cursor_rules()]

    def annotate(self, canvas: Canvas) -> None:
        canvas.place(self._metric.label, [(self.frame.left(), 0, (0, 0))], None, _HEADING)
        ends, axis = [], self.y_axis
        for run, steps, values, style in self._lines:
            heights = np.log10(np.maximum(values, 10**axis.low)) if axis.log else values
            points = list(zip(self.across(steps), self.up(heights), strict=True))
            if self.x_axis.high - self.x_axis.low <= _MOST_DOTS:
                for point in points:
                    canvas.dot(*point, style.colour)
            name = self.end_names[run.number]
            ends.append(EndLabel(*points[-1], name, style, run.history.plan.name))
        self.label_ends(canvas, ends + self.hidden_labels(self.data.race.experiment))
        if not self._lines:
            self.paint_hint(
                canvas, "Nothing was measured here" if self.data.step else self.data.idle_hint
            )

    def reading_at(self, pointer: QPointF) -> list[str]:
        step = self.step_at(pointer)
        lines = [
            f"{run.tag}: {decimal(values[np.abs(steps - step).argmin()])}"
            for run, steps, values, _ in self._lines
            if step <= steps[-1]
        ]
        return [f"{self._metric.label} {self.moment_at(pointer)}", *lines] if lines else []


class SecondCurveChart(CurveChart):
    column = 1
