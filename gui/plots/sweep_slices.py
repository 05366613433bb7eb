"""A sweep's arrays, turned so that the axes on show come last. Nothing here loops over cells."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product

import numpy as np
from PySide6.QtCore import QRectF

from normlab.engine.base.values import Number
from normlab.engine.experiments.experiment import MAX_RUNS
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import View
from normlab.engine.model.buffers import Array
from normlab.engine.settings.table import SETTINGS
from normlab.engine.studies.layout import DEPTH, LR, RUN, SEED, Index, Layout
from normlab.engine.studies.result import Edge, SweepResult
from normlab.engine.training.verdicts import Verdict, count_failed
from normlab.engine.wording.names import plain_phrase, plain_value, setting_name
from normlab.engine.wording.plain_numbers import decimal
from normlab.engine.wording.verdict_sentences import format_loss
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import PlotData, tags
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.chart import Chart, Target
from normlab.gui.plots.scales import log10

MOST_SERIES = 24
PLOT_TITLES = {  # by the view's `plot`
    "score": "stability score, 1/(1 + loss)",
    "loss": "final loss, in nats",
    "validation": "validation loss, in nats",
}
_MOST_EDGES = 24  # along one series
_DASHES = ((), (3, 1.5), (1, 1), (5, 1, 1, 1))


def plotted_axes(layout: Layout, view: View) -> tuple[int, int]:
    """Return the places in a cell of the horizontal axis, and of the map's vertical one."""
    places = [LR, DEPTH, *range(SEED + 1, len(layout.keys))]
    places.sort(key=lambda place: layout.shape[place] == 1)
    x = next((place for place in places if layout.keys[place] == view.x), None)
    y = next((place for place in places if layout.keys[place] == view.y and place != x), None)
    if x is None:
        x = next(place for place in places if place != y)
    if y is None:
        y = next(place for place in places if place != x)
    return x, y


def axes_on_show(layout: Layout, view: View, show: str) -> tuple[int, ...]:
    """Return the axes that vary within a series. The first goes across."""
    x, y = plotted_axes(layout, view)
    if show == "map":
        return x, y
    if view.plot == "edge":
        return y if x == LR else x, LR
    return (x,)


def has_overlay(view: View) -> bool:
    """The textbook model has no validation loss, and its edge is put in by hand."""
    return view.textbook and view.plot in ("score", "loss")


def value_names(layout: Layout, place: int) -> Callable[[int], str]:
    key, values = layout.keys[place], layout.values[0][place]
    if any(own[place] != values for own in layout.values):
        return lambda index: "each run's own"
    return lambda index: (
        decimal(values[index], 3) if key == "lr" else plain_value(key, values[index])
    )


def log_axis(key: str, values: Sequence[float], margin: float) -> Axis:
    low, high = math.log10(min(values)), math.log10(max(values))
    named = [(math.log10(v), decimal(v, 3)) for v in sorted(values)] if len(values) < 12 else None
    margin *= max(1, high - low) if key == "lr" else max(0.5, high - low)
    return Axis(setting_name(key), low - margin, high + margin, True, ticks=named)


class Slices:
    """A series is a run with one value on each axis that is not on show."""

    def __init__(self, data: PlotData, sweep: SweepResult, shown: tuple[int, ...]) -> None:
        self.sweep, self.layout, self.shown = sweep, sweep.layout, shown
        self._rest = [p for p in range(len(self.layout.keys)) if p not in (*shown, SEED)]
        runs = [
            run for run in range(self.layout.shape[RUN]) if run not in data.hidden(sweep.experiment)
        ]
        sizes = [self.layout.shape[place] for place in self._rest[1:]]
        self.total = len(runs) * math.prod(sizes)
        # Too many to draw are thinned evenly, so that both ends stay.
        count = min(math.prod(sizes), max(1, MOST_SERIES // len(runs)))
        chosen = np.linspace(0, math.prod(sizes) - 1, count).round().astype(int)
        self.series = [
            (run, *map(int, np.unravel_index(flat, sizes))) for run in runs for flat in chosen
        ]

    def of(self, array: Array) -> Array:
        """Rearrange one of the sweep's arrays to (series, the axes on show, seeds)."""
        turned = array.transpose(*self._rest, *self.shown, SEED)
        return np.array([turned[series] for series in self.series])

    def index(self, series: int, *along: int) -> Index:
        places = dict(zip((*self._rest, *self.shown), (*self.series[series], *along), strict=True))
        return tuple(places.get(place, 0) for place in range(len(self.layout.keys)))

    @property
    def runs(self) -> list[int]:
        return sorted({series[RUN] for series in self.series})

    @cached_property
    def tags(self) -> list[str]:
        return tags(self.layout.named)

    def rewired_plans(self) -> list[RunPlan]:
        """If the series are one run with a few equations, give each a plan, to take a style by."""
        varied = [self.layout.keys[place] for place in self._rest if self.layout.shape[place] > 1]
        if varied != ["equation"] or len(self.series) > MAX_RUNS:
            return []
        points = (self.index(series, *[0] * len(self.shown)) for series in range(len(self.series)))
        return [self.layout.plan(self.layout.cell(point)) for point in points]

    def values(self, series: int) -> str:
        """Say what tells a series from the others of its run, such as "width 128"."""
        layout = self.layout
        keys = [layout.keys[place] for place in self._rest[1:] if layout.shape[place] > 1]
        cell = layout.cell(self.index(series, *[0] * len(self.shown)))
        return ", ".join(plain_phrase(key, cell[layout.keys.index(key)]) for key in keys)

    def name(self, series: int) -> str:
        tag, values = self.tags[self.series[series][RUN]], self.values(series)
        alone = values and len(self.sweep.experiment.plans) == 1
        return values if alone else ", ".join(filter(None, [tag, values]))

    def position(self, series: int, along: int) -> str:
        """Name a place on the first axis on show, such as "depth 4"."""
        place = self.shown[0]
        value = self.layout.values[self.series[series][RUN]][place][along]
        return plain_phrase(self.layout.keys[place], value)

    def edges(self) -> dict[tuple[int, int], Edge]:
        """Return the edges by series and place on the other axis, once all rates are tried."""
        others = [place for place in self.shown if place != LR]
        count, found = math.prod(self.layout.shape[place] for place in others), {}
        chosen = np.unique(np.linspace(0, count - 1, min(count, _MOST_EDGES)).round().astype(int))
        for series, along in product(range(len(self.series)), chosen.tolist()):
            index = self.index(series, *(0 if place == LR else along for place in self.shown))
            if self.sweep.has_tried_all(index) and (edge := self.sweep.edge(index)):
                found[series, along] = edge
        return found

    def narrowed_edges(self) -> dict[tuple[int, int], Edge]:
        """Return the edges to mark on an axis of rates."""
        if not (self.layout.grid.edge and LR in self.shown):
            return {}
        return {point: edge for point, edge in self.edges().items() if edge.narrowed}

    def describe(self, point: Index) -> list[str]:
        cell, counts = self.sweep.typical_cell(point), self.sweep.counts(point)
        if not (result := self.sweep.cells.get(cell)):
            return ["not trained yet"]
        keys = [
            key
            for key, n in zip(self.layout.keys, self.layout.shape, strict=True)
            if n > 1 and key not in ("run", "seed")
        ]
        where = [self.tags[cell.run], self.layout.describe(cell, keys)]
        tally = ", ".join(f"{n} {verdict}" for verdict, n in counts.items())
        return [
            ", ".join(filter(None, where)),
            tally if counts.total() > 1 else result.verdict,
            f"click to replay seed {cell.seed} (loss {format_loss(result.final_loss)})",
        ]

    def target(self, box: QRectF, point: Index) -> Target | None:
        return Target(box, self.sweep.typical_cell(point)) if self.sweep.counts(point) else None


def horizontal_axis(slices: Slices, margin: float) -> tuple[Array, Axis]:
    """Return places (series, points) on the first axis, and the axis, logarithmic if possible."""
    layout, place = slices.layout, slices.shown[0]
    key = layout.keys[place]
    values = np.array([layout.values[series[RUN]][place] for series in slices.series], object)
    if isinstance(SETTINGS[key].kind, Number) and values.min() > 0:
        numbers = values.astype(float)
        return log10(numbers), log_axis(key, np.unique(numbers).tolist(), margin)
    count, name = layout.shape[place], value_names(layout, place)
    ticks = [(float(i), name(i)) for i in range(0, count, math.ceil(count / 40))]
    axis = Axis(setting_name(key), -0.3, count - 0.7, ticks=ticks)
    return np.tile(np.arange(count), (len(slices.series), 1)), axis


def series_styles(slices: Slices, chart: Chart, apart: bool = False) -> list[Style]:
    """A run's series go from light to dark. Runs that stand `apart` can do with darker shades."""
    styles, theme = chart.styles(slices.sweep.experiment), chart.theme
    if (each := len(slices.series) // len(slices.runs)) == 1:
        return [styles[run] for run in slices.runs]
    if plans := slices.rewired_plans():
        return theme.styles(plans)
    palest, shaded = 0.6 if apart else 0.45, []
    for run, number in product(slices.runs, range(each)):
        darkest = theme.legible(styles[run].colour) if apart else styles[run].colour
        shade = theme.faded(darkest, palest + (1 - palest) * number / (each - 1))
        dashes = _DASHES[each - 1 - number] if each <= len(_DASHES) else ()
        shaded.append(Style(shade, dashes, styles[run].weight))
    return shaded


def mean_over_seeds(values: Array) -> Array:
    known = np.isfinite(values)
    counts = known.sum(axis=-1)
    means: Array = np.where(known, values, 0).sum(axis=-1) / np.where(counts, counts, np.nan)
    return means


def failures(counts: Counter[Verdict]) -> str:
    """Count the failed seeds in words, but only where the seeds disagree."""
    failed = count_failed(counts)
    return f"{failed}/{counts.total()} failed" if 0 < failed < counts.total() else ""
