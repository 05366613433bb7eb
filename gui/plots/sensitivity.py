"""Stability score, final loss or validation loss against one of a sweep's axes."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from normlab.engine.base.values import format_number
from normlab.engine.experiments.grid import DEFAULT_RATES
from normlab.engine.experiments.view import View
from normlab.engine.model.buffers import Array
from normlab.engine.studies.layout import LR, RUN, SEED
from normlab.engine.studies.result import VERDICTS, Edge, SweepResult
from normlab.engine.training.textbook import simulate_lr_sensitivity
from normlab.engine.training.verdicts import Verdict, overall
from normlab.gui.look.canvas import BOLD, LINE, Canvas, Point, text_width
from normlab.gui.look.theme import Style
from normlab.gui.plots.axes_chart import AxesChart, EndLabel
from normlab.gui.plots.axis import Axis, every_nth
from normlab.gui.plots.chart import Target
from normlab.gui.plots.hover import around
from normlab.gui.plots.sweep_marks import RIGHT, paint_edge, ring
from normlab.gui.plots.sweep_slices import (
    PLOT_TITLES,
    Slices,
    failures,
    has_overlay,
    horizontal_axis,
    log_axis,
    mean_over_seeds,
    plotted_axes,
    series_styles,
)

_MOST_MARKS = 200
_MOST_BINS = 50  # of a curve that is downsampled
_MOST_OVERLAY_RATES = 16
_MOST_OPENED = 8  # points, and seeds at each, that are drawn one by one
_MOST_PANELS = 3
_NARROWEST_PANEL = 8  # in ems, where each panel has its own labels


class _End(NamedTuple):
    height: float
    text: str
    style: Style
    run: str = ""
    rim: float | None = None  # of its panel


def marks_best_rates(sweep: SweepResult, view: View) -> bool:
    across = plotted_axes(sweep.layout, view)[0]
    return view.plot == "validation" and across == LR and sweep.layout.shape[LR] > 1


def shows_each_seed(slices: Slices) -> bool:
    """There is room for that on a lone curve at one rate, with few points and few seeds."""
    shape = slices.layout.shape
    few = shape[slices.shown[0]] <= _MOST_OPENED and 1 < shape[SEED] <= _MOST_OPENED
    return few and len(slices.series) == shape[LR] == 1


def validation_range(sweep: SweepResult) -> tuple[float, float] | None:
    """It fits hidden runs too, so that showing one moves nothing. What diverged lies above it."""
    sound = sweep.val_losses[sweep.verdicts != VERDICTS.index(Verdict.DIVERGED)]
    working = mean_over_seeds(np.moveaxis(sweep.val_losses, SEED, -1))[
        sweep.outcomes.squeeze(SEED) == VERDICTS.index(Verdict.LEARNING)
    ]
    losses = np.concatenate([sound, working])
    losses = losses[np.isfinite(losses)]
    if not len(losses):
        return None
    low, high = float(losses.min()), float(losses.max())
    span = max(high - low, 0.02)
    return low, low + span * (1.15 if (sweep.val_losses > high).any() else 1.001)


@lru_cache(maxsize=8)
def textbook_scores(placement: str, rates: tuple[float, ...]) -> Array:
    return np.array(simulate_lr_sensitivity(placement, rates))


class SensitivityChart(AxesChart):
    """By validation loss, runs with several curves each stand side by side on one scale."""

    title = "Sensitivity plot"
    _slices: Slices | None = None

    def plot(self) -> None:
        data, self._slices = self.data, None
        self._ends: list[_End] = []
        self._edges: dict[tuple[int, int], Edge] = {}
        self._styles: list[Style] = []
        self._headings: list[tuple[float, int]] = []  # of panels: the middle, and the run
        self._low, self._top = 0.0, 0.7
        if data.view.plot != "score":
            cells = data.sweep.cells.values() if data.sweep else ()
            start = next((cell.initial_val_loss for cell in cells), 4)
            self._top = math.ceil(start + 0.2) if start < 10 else 5
        rates = (data.experiment.grid and data.experiment.grid.lr) or DEFAULT_RATES
        self.x_axis, key = log_axis("lr", rates, 0.04), "lr"
        if sweep := data.sweep:
            key = self._plot_series(sweep)
            rates = tuple({rate for own in sweep.layout.values for rate in own[LR]})
        if has_overlay(data.view) and key == "lr":
            self._plot_textbook(
                tuple(sorted(rates)[:: math.ceil(len(rates) / _MOST_OVERLAY_RATES)]),
                data.view.plot == "score",
            )
        self.y_axis = self._vertical_axis()
        self.make_room_for(end.text for end in self._ends)

    def _vertical_axis(self) -> Axis:
        """The edges have a strip of their own under the curves."""
        span, below, above = self._top - self._low, 0.05, 0.04
        room = max(self.height() - 6 * self.em, 3 * self.em)
        if self.data.view.plot == "validation":  # Rings and headings need room.
            below, above = 1.1 * self.em / room, 2.0 * self.em / room
        title, top = PLOT_TITLES.get(self.data.view.plot, ""), self._top + above * span
        self._floor = self._low - below * span
        if not self._edges:
            return Axis(title, self._floor, top)
        share = min((len(self._styles) + 0.5) * LINE * self.em / room, 0.35)
        strip = (top - self._floor) * share / (1 - share)
        return Axis(title, self._floor - strip, top, ticks_from=self._floor)

    def _plot_series(self, sweep: SweepResult) -> str:
        place, _ = plotted_axes(sweep.layout, self.data.view)
        self._slices = slices = Slices(self.data, sweep, (place,))
        self._edges = slices.narrowed_edges()
        margin = 0.09 if self.data.view.plot == "validation" or self._edges else 0.04
        self._x, self.x_axis = horizontal_axis(slices, 0.2 if shows_each_seed(slices) else margin)
        self._measure(slices)
        self._points = np.argwhere(np.isfinite(self._y))
        rims = self._stand_apart(slices) if self._in_panels(slices) else None
        self._styles = series_styles(slices, self, apart=bool(rims))
        for number, ((run, *_), style) in enumerate(zip(slices.series, self._styles, strict=True)):
            if len(known := np.flatnonzero(np.isfinite(self._y[number]))):
                few = len(self._points) <= _MOST_MARKS
                self.curve(
                    self.x_axis.values_at(self._x[number, known]),
                    self._y[number, known],
                    style if few else Style(style.colour, weight=0),
                    few and sweep.complete,  # Passing frames go without antialiasing.
                    stride=len(known) // _MOST_BINS,
                )
                height, name = self._y[number, known[-1]], sweep.experiment.plans[run].name
                if rims is None:
                    self._ends.append(_End(height, slices.name(number), style, name))
                elif run in rims:
                    self._ends.append(_End(height, slices.values(number), style, name, rims[run]))
        return sweep.layout.keys[place]

    def _measure(self, slices: Slices) -> None:
        """Set each seed's height, (series, points, seeds), their means, and the scale."""
        sweep, plot = slices.sweep, self.data.view.plot
        if plot == "validation":
            self._low, self._top = validation_range(sweep) or (self._low, self._top)
            losses = slices.of(sweep.val_losses)
            self._seeds = np.minimum(losses, self._top)
            self._y = np.minimum(mean_over_seeds(losses), self._top)
            self._off_scale: Array = np.count_nonzero(losses > self._top, axis=-1)
            return
        if plot == "score":
            self._seeds = slices.of(sweep.scores)
            self._top = max(0.5, math.ceil(10 * np.nanmax(self._seeds, initial=0)) / 10)
        else:
            codes, losses = slices.of(sweep.verdicts), slices.of(sweep.losses)
            on_scale = (codes != VERDICTS.index(Verdict.DIVERGED)) & (losses < self._top)
            self._seeds = np.where(codes < 0, np.nan, np.where(on_scale, losses, self._top))
        self._y = mean_over_seeds(self._seeds)
        off_scale = (self._seeds >= self._top) & (plot == "loss")
        self._off_scale = np.count_nonzero(off_scale, axis=-1)

    def _in_panels(self, slices: Slices) -> bool:
        several = len(slices.series) > len(slices.runs)
        return self.data.view.plot == "validation" and several and len(slices.runs) <= _MOST_PANELS

    def _stand_apart(self, slices: Slices) -> dict[int, float]:
        """Move each run into a panel. Return the right rim of those with room for labels."""
        axis, runs = self.x_axis, slices.runs
        self.make_room_for(map(slices.values, range(len(slices.series))))
        room, gap = self.width() - self.left - self.right, self.right + 0.6 * self.em
        labelled = room - gap * (len(runs) - 1) >= _NARROWEST_PANEL * self.em * len(runs)
        gap = gap if labelled else 2 * self.em
        panel = max(self.em, (room - gap * (len(runs) - 1)) / len(runs))
        span = axis.high - axis.low
        shifts = {run: number * span * (1 + gap / panel) for number, run in enumerate(runs)}
        self._x = self._x + np.array([[shifts[series[RUN]]] for series in slices.series])
        ticks = self.bottom_axis.ticks_for(axis, panel)
        widest = max((text_width(self.theme, text) for _, text in ticks), default=1)
        ticks = every_nth(ticks, 1 + int(panel / (widest + 0.8 * self.em)))
        self.x_axis = axis._replace(
            high=axis.high + shifts[runs[-1]],
            ticks=[(x + shift, text) for shift in shifts.values() for x, text in ticks],
        )
        self._headings = [(axis.low + span / 2 + shift, run) for run, shift in shifts.items()]
        return {run: axis.high + shifts[run] for run in (runs if labelled else runs[-1:])}

    def _plot_textbook(self, rates: tuple[float, ...], by_score: bool) -> None:
        for placement, dashes in (("pre", (1, 2)), ("post", (4, 3))):
            heights = scores = textbook_scores(placement, rates)
            if by_score:
                self._top = max(self._top, scores.max())
            else:
                heights = np.minimum(1 / np.maximum(scores, 1e-9) - 1, self._top)
            style = Style(self.theme.faded(self.theme.colour(placement), 0.85), dashes, 0.7)
            self.curve(rates, heights, style)
            self._ends.append(_End(heights[-1], f"scripted {placement}", style))

    def annotate(self, canvas: Canvas) -> None:
        slices = self._slices
        self._label_curves(canvas)
        if not slices:
            self.paint_hint(canvas, self.data.idle_hint)
            return
        self._head_panels(canvas, slices)
        for (series, _), edge in self._edges.items():
            self._paint_edge(canvas, slices, series, edge)
        if shows_each_seed(slices):
            self._paint_seeds(canvas, slices)
        elif len(self._points) <= _MOST_MARKS:
            self._paint_means(canvas, slices)
        if marks_best_rates(slices.sweep, self.data.view):
            self._ring_best_rates(canvas, slices)

    def _paint_seeds(self, canvas: Canvas, slices: Slices) -> None:
        """They stand side by side about their point, under the number that learn."""
        codes, style, em = slices.of(slices.sweep.verdicts)[0], self._styles[0], self.em
        points, seeds = codes.shape
        room = min(np.diff(self.across(self._x[0])), default=self.frame.width())
        pitch = min(0.7 * em, 0.6 * room / seeds)
        wordy = text_width(self.theme, f"{seeds}/{seeds} learn") + 0.3 * em < room
        for along in range(points):
            x, heights = self.across(self._x[0, along]), self.up(self._seeds[0, along])
            for seed in np.flatnonzero(codes[along] >= 0):
                aside = pitch * (seed - (seeds - 1) / 2)
                canvas.verdict(x + aside, heights[seed], VERDICTS[codes[along, seed]], style.colour)
            if counts := slices.sweep.counts(slices.index(0, along)):
                text = f"{counts[Verdict.LEARNING]}/{counts.total()}" + (" learn" if wordy else "")
                y = np.nanmin(heights) - 0.6 * em
                canvas.place(text, [(x, y, (0.5, 1))], self.theme.label_colour(style), backed=True)

    def _paint_means(self, canvas: Canvas, slices: Slices) -> None:
        lows, highs = np.fmin.reduce(self._seeds, axis=-1), np.fmax.reduce(self._seeds, axis=-1)
        across, up = self.across(self._x), self.up(self._y)
        for point in map(tuple, self._points.tolist()):
            counts, style = slices.sweep.counts(slices.index(*point)), self._styles[point[0]]
            x, y = across[point], up[point]
            if lows[point] < highs[point]:
                self.range_bar(canvas, self._x[point], lows[point], highs[point], style.colour)
            canvas.verdict(x, y, overall(counts), style.colour)
            if text := failures(counts):
                places = [(x, y + rows * LINE * self.em, (0.5, 0.5)) for rows in (1, -1, 2, -2)]
                canvas.place(text, places, self.theme.label_colour(style), backed=True)

    def _label_curves(self, canvas: Canvas) -> None:
        columns: dict[float, list[EndLabel]] = {self.x_axis.high: []}
        for end in self._ends:
            rim = self.x_axis.high if end.rim is None else end.rim
            label = EndLabel(self.across(rim), self.up(end.height), end.text, end.style, end.run)
            columns.setdefault(rim, []).append(label)
        if self._slices:
            columns[self.x_axis.high] += self.hidden_labels(self._slices.sweep.experiment)
        for labels in columns.values():
            self.label_ends(canvas, labels)

    def _head_panels(self, canvas: Canvas, slices: Slices) -> None:
        experiment = slices.sweep.experiment
        if len(experiment.plans) == 1:
            return
        for middle, run in self._headings:
            tag = slices.tags[run]
            colour = self.theme.label_colour(self.styles(experiment)[run])
            if box := canvas.place(tag, [(self.across(middle), 0, (0.5, 0))], colour, BOLD):
                self.offer_run(box, experiment.plans[run].name, tag)

    def _paint_edge(self, canvas: Canvas, slices: Slices, series: int, edge: Edge) -> None:
        """Paint the edge in its row of the strip, with a thin line up to its curve."""
        style, x, em = self._styles[series], self._x[series], self.em
        top, rows = self.up(self._floor), len(self._styles)
        pitch = (self.frame.bottom() - top) / (rows + 0.5)
        y = top + pitch * (series + 0.5)
        lowest = slices.layout.values[slices.series[series][RUN]][LR][0]

        def at(rate: float) -> Point:
            return self.across(x[0] + math.log10(rate) - math.log10(lowest)), y

        if edge.mean is not None:
            across = at(edge.mean)[0]
            height = np.interp(across, self.across(x), self.up(self._y[series]))
            canvas.line(style._replace(weight=0.35), (across, y), (across, height))
        paint_edge(canvas, edge, at, RIGHT, style.colour)
        left, right = at(edge.low)[0] - em, at(edge.high)[0] + em
        # Curves that collapse end together, so here they are easier to tell apart.
        if rows > 1 and pitch >= 1.15 * em:
            name = slices.values(series) if self._headings else slices.name(series)
            past_arrow = right + 0.3 * em if edge.above else right
            places = [(left, y, (1.0, 0.5)), (past_arrow, y, (0.0, 0.5))]
            clear = (
                places if left - text_width(self.theme, name) > self.frame.left() else places[1:]
            )
            canvas.place(name, clear, self.theme.label_colour(style), backed=True)
        self.add_tooltip(
            QRectF(left, y - em / 2, right - left, em), [slices.name(series), f"edge {edge}"]
        )

    def _ring_best_rates(self, canvas: Canvas, slices: Slices) -> None:
        for series in range(len(slices.series)):
            if (best := slices.sweep.best(slices.index(series, 0))) is not None:
                x, y = self.across(self._x[series, best]), self.up(self._y[series, best])
                ring(canvas, x, y, self.theme.ink, 0.68)

    def choice(self, number: int) -> Target | None:
        if not (self._slices and len(self._points)):
            return None
        series, along = self._points[number % len(self._points)].tolist()
        x, y = self.across(self._x[series, along]), self.up(self._y[series, along])
        return self._slices.target(around(x, y, 0.8 * self.em), self._slices.index(series, along))

    def _closest(self, pointer: QPointF) -> int:
        """Return the number of the choice that is closest to the pointer."""
        distances = np.hypot(self.across(self._x) - pointer.x(), self.up(self._y) - pointer.y())
        return (
            int(distances[tuple(self._points.T)].argmin()) if self.chosen is None else self.chosen
        )

    def _nearest(self, pointer: QPointF) -> Target | None:
        if not (self._slices and len(self._points)):
            return None
        target = self.choice(self._closest(pointer))
        return target if target and target.box.contains(pointer) else None

    def target_at(self, pointer: QPointF) -> Target | None:
        return self._nearest(pointer) or super().target_at(pointer)

    def reading_at(self, pointer: QPointF) -> list[str]:
        if not (slices := self._slices) or not len(self._points):
            return []
        series, along = self._points[self._closest(pointer) % len(self._points)].tolist()
        lines = slices.describe(slices.index(series, along))
        height = f"{self.y_axis.title}: {format_number(self._y[series, along], 3)}"
        if self._off_scale[series, along]:
            height = "A loss that is off the scale is drawn at the top."
        return [*lines[:2], height, *(lines[2:] if self._nearest(pointer) else [])]
