"""A sweep over seeds alone: a row for each run, and in it a mark for each seed."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from normlab.engine.base.values import format_number
from normlab.engine.experiments.view import View
from normlab.engine.studies.layout import LR, RUN, SEED, Layout
from normlab.engine.studies.result import VERDICTS, at
from normlab.engine.training.verdicts import Verdict
from normlab.gui.look.canvas import Canvas
from normlab.gui.look.theme import Style
from normlab.gui.plots.axes_chart import AxesChart, EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.chart import Target
from normlab.gui.plots.sweep_slices import PLOT_TITLES, Slices, has_overlay

MOST_SEEDS = 100  # drawn for each run; its count takes in all


def by_seed(layout: Layout, view: View) -> bool:
    """Tell whether there is nothing to plot against, but more than one cell to compare."""
    alone = layout.size == layout.shape[RUN] * layout.shape[SEED] > 1
    return alone and view.plot != "edge" and not has_overlay(view)


class SeedsChart(AxesChart):
    title = "Each seed"
    _slices: Slices | None = None

    def plot(self) -> None:
        self._slices, plot = None, self.data.view.plot
        if not (sweep := self.data.sweep) or plot not in PLOT_TITLES:
            return
        self._slices = slices = Slices(self.data, sweep, (LR,))
        measured = {"score": sweep.scores, "loss": sweep.losses, "validation": sweep.val_losses}
        values = slices.of(measured[plot])[:, 0, :MOST_SEEDS]  # (runs, seeds)
        self._codes = slices.of(sweep.verdicts)[:, 0, :MOST_SEEDS]
        self._on_scale = np.isfinite(values)
        if plot != "score":
            self._on_scale &= self._codes != VERDICTS.index(Verdict.DIVERGED)
        known = values[self._on_scale]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        span = max(high - low, 0.02)
        self._x = np.where(self._on_scale, values, high + 0.2 * span)
        self._marks = np.argwhere(self._codes >= 0).tolist()
        last = self._x[self._codes >= 0].max(initial=high)
        self.x_axis = Axis(PLOT_TITLES[plot], low - 0.08 * span, last + 0.08 * span)
        rows = len(slices.series)
        names = [(rows - row - 0.5, slices.name(row)) for row in range(rows)]
        self.y_axis = Axis("", 0, rows, ticks=names)
        self.make_room_for(self._count(slices, row) for row in range(rows))

    def _count(self, slices: Slices, row: int) -> str:
        counts = slices.sweep.counts(slices.index(row, 0))
        return f"{counts[Verdict.LEARNING]:,} of {counts.total():,} learn" if counts else ""

    def _place(self, row: int, seed: int) -> tuple[float, float]:
        """The seeds go down their row in order, so that equal results stay apart."""
        rows, seeds = self._codes.shape
        room = max(0, self.frame.height() / rows - 1.1 * self.em)
        pitch = min(room / max(seeds - 1, 1), 0.9 * self.em)
        y = self.up(rows - row - 0.5) + (seed - (seeds - 1) / 2) * pitch
        return self.across(self._x[row, seed]), y

    def annotate(self, canvas: Canvas) -> None:
        if not (slices := self._slices):
            return
        experiment, frame, ends = slices.sweep.experiment, self.frame, []
        styles = [self.styles(experiment)[series[RUN]] for series in slices.series]
        rule = Style(self.theme.faded(self.theme.muted, 0.4), weight=0.25)
        for row, style in enumerate(styles):
            top, middle = self.up(len(styles) - row), self.up(len(styles) - row - 0.5)
            canvas.line(rule, (frame.left(), top), (frame.right(), top))
            run = experiment.plans[slices.series[row][RUN]].name
            ends.append(EndLabel(frame.right(), middle, self._count(slices, row), style, run))
        for row, seed in self._marks:
            verdict = VERDICTS[self._codes[row, seed]]
            canvas.verdict(*self._place(row, seed), verdict, styles[row].colour)
        self.label_ends(canvas, ends + self.hidden_labels(experiment))

    def choice(self, number: int) -> Target | None:
        if not (self._slices and self._marks):
            return None
        row, seed = self._marks[number % len(self._marks)]
        (x, y), reach = self._place(row, seed), 0.6 * self.em
        cell = self._slices.layout.cell(at(self._slices.index(row, 0), SEED, seed))
        return Target(QRectF(x - reach, y - reach, 2 * reach, 2 * reach), cell)

    def _under(self, pointer: QPointF) -> int | None:
        """Return the number of the choice under the pointer."""
        if not (self._slices and self._marks):
            return None
        if self.chosen is not None:
            return self.chosen % len(self._marks)
        away = [math.dist(self._place(*mark), (pointer.x(), pointer.y())) for mark in self._marks]
        return away.index(min(away)) if min(away) < 0.8 * self.em else None

    def target_at(self, pointer: QPointF) -> Target | None:
        number = self._under(pointer)
        return super().target_at(pointer) if number is None else self.choice(number)

    def reading_at(self, pointer: QPointF) -> list[str]:
        if not (slices := self._slices) or (number := self._under(pointer)) is None:
            return []
        row, seed = self._marks[number]
        cell = slices.layout.cell(at(slices.index(row, 0), SEED, seed))
        return [
            f"{slices.name(row)}, seed {cell.seed}: {VERDICTS[self._codes[row, seed]]}",
            f"{self.x_axis.title}: {format_number(self._x[row, seed])}"
            if self._on_scale[row, seed]
            else "A loss that is off the scale is drawn at the right.",
            "click to replay it",
        ]
