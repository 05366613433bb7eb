"""One measurement at initialisation against depth, with its range over seeds."""

import math
from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF

from normlab.engine.base.values import format_number
from normlab.engine.experiments.view import PROBED, PROBED_HELP
from normlab.engine.model.buffers import Array
from normlab.gui.look.canvas import Canvas
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import tags
from normlab.gui.plots.axes_chart import AxesChart, EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.scales import log10

_GUIDES = {"last_grad": ("1/√N", -0.5), "residual_rms": ("√N", 0.5)}  # theory's slopes for pre-norm
_GUIDE = "The slope that theory expects of pre-norm, for a depth of N blocks."


class _Series(NamedTuple):
    run: int
    depths: Array
    values: Array  # (3, depths): mean, lowest, highest


class DepthChart(AxesChart):
    title = "A measurement at initialisation against depth"
    fixed_measure = ""  # in place of the view's

    def _heights(self, values: Array) -> Array:
        return log10(np.where(values > 0, values, np.nan)) if self._log else values

    def _collect(self, measure: str) -> list[_Series]:
        measured: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for row in self.data.probe.rows if self.data.probe else ():
            if math.isfinite(value := getattr(row, measure)):
                measured[row.run][row.depth].append(value)
        series = []
        for run, plan in enumerate(self._experiment.plans):
            by_depth = sorted(measured[plan.name].items())
            if by_depth and run not in self.data.hidden(self._experiment):
                values = np.array([(fmean(seeds), min(seeds), max(seeds)) for _, seeds in by_depth])
                series.append(_Series(run, np.array([depth for depth, _ in by_depth]), values.T))
        return series

    def plot(self) -> None:
        measure = self.fixed_measure or self.data.view.probed
        self._experiment = experiment = self.data.probed_experiment
        self._log, self._styles = measure != "similarity", self.styles(experiment)
        self._series = self._collect(measure)
        self._guide: list[tuple[float, float, str]] = []
        planned = experiment.grid.depth if experiment.grid else ()
        measured = (int(depth) for each in self._series for depth in each.depths)
        depths = sorted({*planned, *measured}) or [2, 48]
        for run, own, values in self._series:
            heights = self._heights(values[0])
            pre = experiment.plans[run].settings.placement == "pre"
            if (
                measure in _GUIDES
                and pre
                and len(own) > 1
                and not self._guide
                and np.isfinite(heights[0])
            ):
                name, slope = _GUIDES[measure]
                guide = heights[0] + slope * log10(own / own[0])
                self.curve(own, 10**guide, Style(self.theme.muted, (3, 3), 0.4))
                self._guide = [(math.log10(own[-1]), guide[-1], name)]
            self.curve(own, values[0], self._styles[run])
        heights = np.concatenate(
            [
                [y for _, y, _ in self._guide],
                *(self._heights(s.values).ravel() for s in self._series),
            ]
        )
        heights = heights[np.isfinite(heights)]
        low, high = (heights.min(), heights.max()) if self._log and len(heights) else (0, 1)
        margin, ticks = max(0.06 * (high - low), 0.05), [(math.log10(d), str(d)) for d in depths]
        about = "The number of blocks in the model."
        self.x_axis = Axis(
            "depth N", ticks[0][0] - 0.06, ticks[-1][0] + 0.04, True, ticks=ticks, about=about
        )
        self.y_axis = Axis(
            PROBED[measure].lower(),
            low - margin,
            high + margin,
            self._log,
            ticks=None if self._series else [],
            about=PROBED_HELP[measure],
        )
        self.make_room_for([*(f"({tag})" for tag in tags(experiment)), "1/√N"])

    def annotate(self, canvas: Canvas) -> None:
        ends, experiment = [], self._experiment
        for run, depths, values in self._series:
            heights, style = self._heights(values), self._styles[run]
            points = [
                point
                for point in zip(log10(depths), *heights, strict=True)
                if np.isfinite(point).all()
            ]
            for x, mean, lowest, highest in points:
                self.range_bar(canvas, x, lowest, highest, style.colour)
                canvas.dot(self.across(x), self.up(mean), style.colour)
            if points:
                ends.append(
                    EndLabel(
                        self.across(x),
                        self.up(mean),
                        tags(experiment)[run],
                        style,
                        experiment.plans[run].name,
                    )
                )
        guide = Style(self.theme.muted, weight=0.4)
        ends += [
            EndLabel(self.across(x), self.up(y), name, guide, about=_GUIDE)
            for x, y, name in self._guide
        ]
        self.label_ends(canvas, ends + self.hidden_labels(experiment))
        if not self.data.probe:
            self.paint_hint(canvas, self.data.idle_hint)

    def reading_at(self, pointer: QPointF) -> list[str]:
        lines = []
        for run, depths, values in self._series:
            nearest = int(np.abs(log10(depths) - self.x_at(pointer)).argmin())
            mean, lowest, highest = map(format_number, values[:, nearest])
            lines.append(
                f"{tags(self._experiment)[run]}, depth {depths[nearest]}: {mean} ({lowest} to "
                f"{highest} over seeds)"
            )
        return [f"{self.y_axis.title}, before training", *lines] if lines else []
