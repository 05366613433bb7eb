"""The edge against one of a sweep's other axes, such as the depth."""

import math
from functools import partial

from PySide6.QtCore import QRectF

from normlab.engine.experiments.grid import DEFAULT_RATES
from normlab.engine.studies.layout import LR, RUN
from normlab.engine.studies.result import Edge
from normlab.gui.look.canvas import Canvas, Point
from normlab.gui.look.theme import Style
from normlab.gui.plots.axes_chart import AxesChart, EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.sweep_marks import UP, paint_edge
from normlab.gui.plots.sweep_slices import Slices, axes_on_show, horizontal_axis, series_styles

_MOST_LABELLED = 6  # points


class EdgeChart(AxesChart):
    title = "Edge plot"
    _slices: Slices | None = None

    def plot(self) -> None:
        self._slices, rates = None, list(DEFAULT_RATES)
        self._edges: dict[tuple[int, int], Edge] = {}
        self.x_axis = Axis("depth", 0, 1, ticks=[])
        if sweep := self.data.sweep:
            shown = axes_on_show(sweep.layout, self.data.view, "sweep")
            self._slices = slices = Slices(self.data, sweep, shown)
            self._x, self.x_axis = horizontal_axis(slices, margin=0.15)
            self._edges, self._styles = slices.edges(), series_styles(slices, self)
            self._plot_means(slices)
            ends = [rate for edge in self._edges.values() for rate in (edge.low, edge.high)]
            rates = ends or [rate for own in sweep.layout.values for rate in own[LR]]
        low, high = math.log10(min(rates)), math.log10(max(rates))
        # An arrow at either end needs room.
        margin = max(high - low, 0.5) * 1.5 * self.em / max(self.height() - 6 * self.em, self.em)
        margin += max(0, 0.5 - (high - low)) / 2
        self.y_axis = Axis("edge (learning rate)", low - margin, high + margin, log=True)

    def _plot_means(self, slices: Slices) -> None:
        """The line leaves out an edge beyond the rates tried, whose place nobody knows."""
        for series, style in enumerate(self._styles):
            known = {along: edge for (own, along), edge in self._edges.items() if own == series}
            means = [edge.mean or math.nan for edge in known.values()]
            self.curve(self.x_axis.values_at(self._x[series, list(known)]), means, style)
        self.make_room_for(map(slices.name, range(len(slices.series))))

    def _place(self, series: int, along: int, rate: float) -> Point:
        return self.across(self._x[series, along]), self.up(math.log10(rate))

    def annotate(self, canvas: Canvas) -> None:
        if not (slices := self._slices):
            self.paint_hint(canvas, self.data.idle_hint)
            return
        experiment, ends, em = slices.sweep.experiment, {}, self.em
        for (series, along), edge in self._edges.items():
            style, at = self._styles[series], partial(self._place, series, along)
            paint_edge(canvas, edge, at, UP, style.colour)
            (x, top), (_, bottom) = at(edge.high), at(edge.low)
            words = [
                slices.name(series),
                slices.position(series, along),
                f"edge {edge}",
            ]
            self.add_tooltip(QRectF(x - em, top - em, 2 * em, bottom - top + 2 * em), words)
            run = experiment.plans[slices.series[series][RUN]].name
            middle = (top + bottom) / 2
            ends[series] = EndLabel(x, middle, slices.name(series), style, run)
        self.label_ends(canvas, [*ends.values(), *self.hidden_labels(experiment)])
        if len(slices.series) == 1 and len(self._edges) <= _MOST_LABELLED:
            self._write_values(canvas, self._styles[0])

    def _write_values(self, canvas: Canvas, style: Style) -> None:
        """Each stands on the side of its mark that the line leaves free."""
        edges, em = list(self._edges.items()), self.em
        for number, (point, edge) in enumerate(edges):
            (x, top), (_, bottom) = self._place(*point, edge.high), self._place(*point, edge.low)
            first = number == 0
            neighbour = edges[min(1, len(edges) - 1) if first else number - 1][1]
            falling = (neighbour.low < edge.low) == first
            y, side = (top + bottom) / 2, 1 if falling else 0
            right, left = (x + 0.7 * em, y, (0, side)), (x - 0.7 * em, y, (1, 1 - side))
            places = [left, right] if number == len(edges) - 1 and not first else [right, left]
            canvas.place(str(edge), places, self.theme.label_colour(style), backed=True)
