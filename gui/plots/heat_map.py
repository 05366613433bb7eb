"""One diagnostic over depth and time: a band for each run, with its first block at the bottom."""

from functools import cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtWidgets import QWidget

from normlab.engine.base.values import format_number
from normlab.engine.model.buffers import Array
from normlab.gui.look.canvas import Canvas
from normlab.gui.look.theme import Style, Theme
from normlab.gui.plot_data import PlotData
from normlab.gui.plots.axes_chart import EndLabel
from normlab.gui.plots.axis import Axis, ThemedAxis
from normlab.gui.plots.items import ChartRule, Image, Pixels
from normlab.gui.plots.metric_scale import metric_axis, placed
from normlab.gui.plots.time_chart import TimeChart

_COLUMNS = 600
_BAND = 0.92  # of each run's row; the rest is the gap
_OVERFLOW = (150, 150, 150)


@cache
def _viridis() -> Array:
    """Return 255 shades, then grey for NaN."""
    shades = pg.colormap.get("viridis").getLookupTable(nPts=255, alpha=False)
    return np.vstack([shades, _OVERFLOW]).astype(np.uint8)


class HeatMapChart(TimeChart):
    title = "Heat map over depth and time"

    def __init__(self, data: PlotData, theme: Theme, parent: QWidget) -> None:
        super().__init__(data, theme, parent)
        self.colour_bar, self.colour_axis = Pixels(), ThemedAxis("right", theme)
        self.addItem(self.colour_bar)
        self.addItem(self.colour_axis)

    def stacked_items(self) -> list[Any]:
        return [*super().stacked_items(), self.colour_bar, self.colour_axis]

    def prepare(self) -> None:
        super().prepare()
        frame, em = self.frame, self.em
        bar = QRectF(round(self.width() - 4.1 * em), frame.top(), round(0.6 * em), frame.height())
        self.colour_bar.show_image(Image(_viridis()[254::-1, None], bar))  # Pixels count downwards.
        self.colour_axis.setWidth(3 * em)
        self.colour_axis.setGeometry(bar.right() - 1, bar.top(), 3 * em, bar.height())
        self.colour_axis.setRange(*self._scale.ends)
        self.colour_axis.show_axis(self._scale, bar.height())

    def plot(self) -> None:
        self._runs, self._scale = self.data.runs(), metric_axis(self.data)
        self.set_time_axis()
        self.right = max(self.right, 4.5 * self.em) + 2 * self.em
        ticks = [
            (row + _BAND * (block - 0.5) / run.history.plan.settings.depth, str(block))
            for row, run in enumerate(reversed(self._runs))
            for block in {1, run.history.plan.settings.depth}
        ]
        about = "Each run has a band, with block 1 at the bottom."
        self.y_axis = Axis("block", 0, len(self._runs), ticks=ticks, about=about)

    def images(self) -> list[Image]:
        images, columns = [], min(_COLUMNS, int(self.frame.width()))  # none under a pixel wide
        scale, (start, end) = self._scale, self.data.time_range
        for row, run in enumerate(reversed(self._runs)):
            history, stop = run.history, min(end, len(run.history))
            if len(history.measured_steps) and stop > start:
                # Each column holds its stretch's largest measurement.
                count = max(1, columns * (stop - start) // (end - start))
                starts = np.linspace(start, stop, min(count, stop - start), False)
                latest = np.searchsorted(history.measured_steps, starts, "right") - 1
                values = history.until(stop).metric(self.data.view.metric)
                largest = placed(scale, np.fmax.reduceat(values, latest).T)
                shares = (largest - scale.low) / (scale.high - scale.low)
                shades = np.nan_to_num(254 * shares, nan=255).astype(np.uint8)
                images.append(Image(_viridis()[shades], QRectF(start, row, stop - start, _BAND)))
        return images

    def rules(self) -> list[ChartRule]:
        return [*self.cursor_rules(Style(self.theme.paper, weight=1.5)), *self.cursor_rules()]

    def annotate(self, canvas: Canvas) -> None:
        frame, styles = self.frame, self.styles(self.data.race.experiment)
        ends = [
            EndLabel(
                frame.right() - 0.4 * self.em,
                self.up(row + _BAND / 2),
                run.tag,
                styles[run.number],
                run.history.plan.name,
            )
            for row, run in enumerate(reversed(self._runs))
        ]
        self.label_ends(canvas, ends)
        self._label_colour_bar(canvas)
        if not self.data.step:
            self.paint_hint(canvas, self.data.idle_hint)

    def _label_colour_bar(self, canvas: Canvas) -> None:
        em, (_, low, high, log, *_) = self.em, self._scale
        bar = self.colour_bar.sceneBoundingRect()
        self.colour_axis.write_labels(canvas)
        canvas.place(self._scale.label, [(canvas.width, canvas.height, (1, 1))])
        lowest, highest = (format_number(10**end if log else end) for end in (low, high))
        shades = (
            f"Purple is {lowest}, yellow is {highest}, and grey has overflowed or has no value."
        )
        self.add_tooltip(bar.adjusted(0, 0, 3.3 * em, 0), [*self._scale.words(), shades])

    def reading_at(self, pointer: QPointF) -> list[str]:
        step, place = self.step_at(pointer), len(self._runs) - self.y_at(pointer)
        run = self._runs[min(max(int(place), 0), len(self._runs) - 1)]
        profile = run.history.profile(self.data.view.metric, step)
        if profile is None or step >= len(run.history) or not self.frame.contains(pointer):
            return []
        block = min(int((1 - place % 1) / _BAND * len(profile)), len(profile) - 1)
        return [
            f"{run.tag}, block {block + 1}, step {step:,}",
            f"{self._scale.title} {format_number(profile[block])}",
        ]
