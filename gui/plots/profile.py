"""One diagnostic against the block's number, at the cursor's step."""

import numpy as np
from PySide6.QtCore import QPointF

from normlab.engine.base.values import format_number
from normlab.gui.look.canvas import Canvas
from normlab.gui.plot_data import tags
from normlab.gui.plots.axes_chart import AxesChart, EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.metric_scale import metric_axis, placed
from normlab.gui.plots.scales import log10

_MOST_DOTS = 24


class ProfileChart(AxesChart):
    title = "Profile over depth"

    def plot(self) -> None:
        data, view, runs = self.data, self.data.view, self.data.runs()
        self._scale = scale = metric_axis(data, newest_only=view.cursor is None and not data.status)
        depth = max(run.history.plan.settings.depth for run in runs)
        step = max(run.history.last_measured(view.cursor) or 0 for run in runs)
        margin, styles = 0.04 * (scale.high - scale.low), self.styles(data.race.experiment)
        about = "Block 1 is next to the input."
        self.x_axis = Axis(f"block, at step {step:,}", 0.6, depth + 0.2, whole=True, about=about)
        self.y_axis = scale._replace(low=scale.low - margin, high=scale.high + margin)
        self.make_room_for(f"({tag})" for tag in tags(data.race.experiment))
        self._profiles = [
            (run, profile, styles[run.number])
            for run in runs
            if (profile := run.history.profile(view.metric, view.cursor)) is not None
        ]
        for _, profile, style in self._profiles:
            self.curve(
                np.arange(len(profile)) + 1,
                scale.values_at(placed(scale, profile)),
                style,
                len(profile) <= _MOST_DOTS,
            )

    def annotate(self, canvas: Canvas) -> None:
        ends, scale = [], self._scale
        for run, profile, style in self._profiles:
            heights = placed(scale, profile)
            beyond = np.sign(log10(profile) - heights) if scale.log else np.zeros(len(profile))
            blocks = np.flatnonzero(np.isfinite(heights)).tolist()
            for block in blocks:
                x, y = self.across(block + 1), self.up(heights[block])
                if beyond[block]:
                    canvas.triangle(x, y, -0.45 * self.em * beyond[block], style.colour)
                elif len(profile) <= _MOST_DOTS:
                    canvas.dot(x, y, style.colour)
            if blocks:
                ends.append(EndLabel(x, y, run.tag, style, run.history.plan.name))
        self.label_ends(canvas, ends + self.hidden_labels(self.data.race.experiment))
        if not self._profiles:
            self.paint_hint(
                canvas, "A scripted model has no inside" if self.data.step else self.data.idle_hint
            )

    def reading_at(self, pointer: QPointF) -> list[str]:
        block = max(1, round(self.x_at(pointer)))
        lines = [
            f"{run.tag}: {format_number(profile[block - 1])}"
            for run, profile, _ in self._profiles
            if block <= len(profile)
        ]
        return [f"{self._scale.title} in block {block}", *lines] if lines else []
