"""Outcomes over two of a sweep's axes: a band for each run, with its tiles shaded by loss."""

import math
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from normlab.engine.model.buffers import Array
from normlab.engine.studies.layout import LR, RUN
from normlab.engine.studies.result import VERDICTS
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording.names import setting_name
from normlab.engine.wording.verdict_sentences import format_loss
from normlab.gui.look.canvas import Canvas, Point, text_width
from normlab.gui.look.theme import Style, ink_on
from normlab.gui.plots.axes_chart import AxesChart, EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.chart import Target
from normlab.gui.plots.items import Image
from normlab.gui.plots.sweep_marks import RIGHT, UP, paint_edge
from normlab.gui.plots.sweep_slices import (
    Slices,
    failures,
    mean_over_seeds,
    plotted_axes,
    value_names,
)

# Unlike any placement's colour. A run that learns goes from the first to the second as its loss
# rises.
BEST, WORST = (46, 150, 86), (246, 240, 200)
OUTCOME_COLOURS = {
    Verdict.LEARNING: BEST,
    Verdict.SLOW: (228, 228, 228),
    Verdict.DAMAGED: (203, 178, 222),
    Verdict.COLLAPSED: (138, 95, 168),
    Verdict.DIVERGED: (51, 32, 46),
}
_GAP = 0.3  # between bands, in rows
_MOST_DETAILED = 400  # tiles; more have no gaps, numbers or signs


class StabilityMapChart(AxesChart):
    title = "Stability map"
    _slices: Slices | None = None

    def plot(self) -> None:
        self._slices = None
        if not (sweep := self.data.sweep):
            self.x_axis = Axis("learning rate", 0, 1, ticks=[])
            self.y_axis = Axis("", 0, 1, ticks=[])
            return
        layout, (x, y) = sweep.layout, plotted_axes(sweep.layout, self.data.view)
        self._slices = slices = Slices(self.data, sweep, (y, x))
        self._codes = slices.of(sweep.outcomes)[..., 0]  # (bands, rows, columns)
        self._losses = mean_over_seeds(slices.of(sweep.losses))
        self.colours, self._edges = self._shades(), slices.narrowed_edges()
        bands, rows, columns = self._codes.shape
        across, up = value_names(layout, x), value_names(layout, y)
        x_ticks = [(i + 0.5, across(i)) for i in range(0, columns, math.ceil(columns / 30))]
        y_ticks = [
            (self._bottom(band) + i + 0.5, up(i))
            for band in range(bands)
            for i in range(0, rows, math.ceil(rows * bands / 40))
        ]
        self.x_axis = Axis(setting_name(layout.keys[x]), 0, columns, ticks=x_ticks)
        self.y_axis = Axis(setting_name(layout.keys[y]), 0, self._bottom(0) + rows, ticks=y_ticks)
        self.make_room_for(map(slices.name, range(bands)))

    def _shades(self) -> Array:
        paper, learning = self.theme.panel, self._codes == VERDICTS.index(Verdict.LEARNING)
        table = [
            *map(OUTCOME_COLOURS.__getitem__, VERDICTS),
            (paper.red(), paper.green(), paper.blue()),
        ]
        colours = np.array(table, float)[self._codes]
        if len(losses := self._losses[learning]):
            # The baseline is as bad as learning can be. Without the text, take the worst seen.
            best = np.fmin.reduce(losses)
            baselines = [each.baseline for each in self.data.race.corpora if each]
            worst = max(baselines, default=max(np.fmax.reduce(losses), 0.1))
            best = min(best, worst / 3)
            shares = np.clip(np.nan_to_num((losses - best) / (worst - best), nan=1), 0, 1)
            colours[learning] = BEST + shares[:, None] * np.subtract(WORST, BEST)
        return colours.astype(np.uint8)

    def _bottom(self, band: int) -> float:
        bands, rows, _ = self._codes.shape
        return float((bands - 1 - band) * (rows + _GAP * math.ceil(rows / 6)))

    def _box(self, band: int, row: int, column: int, rows: int = 1, columns: int = 1) -> QRectF:
        bottom = self._bottom(band) + row
        return QRectF(
            QPointF(self.across(column), self.up(bottom + rows)),
            QPointF(self.across(column + columns), self.up(bottom)),
        )

    def images(self) -> list[Image]:
        if not self._slices:
            return []
        _, rows, columns = self._codes.shape
        detailed = self._codes.size <= _MOST_DETAILED
        return [
            Image(colours, QRectF(0, self._bottom(band), columns, rows), detailed)
            for band, colours in enumerate(self.colours)
        ]

    def annotate(self, canvas: Canvas) -> None:
        if not (slices := self._slices):
            self.paint_hint(canvas, self.data.idle_hint)
            return
        (bands, rows, columns), experiment, ends = self._codes.shape, slices.sweep.experiment, []
        styles = self.styles(experiment)
        for band in range(bands):
            box, run = self._box(band, 0, 0, rows, columns), slices.series[band][RUN]
            if self._codes.size <= _MOST_DETAILED:
                self._part_tiles(canvas, band)
                self._mark_tiles(canvas, slices, band)
                self._outline_working(canvas, slices, band)
            ends.append(
                EndLabel(
                    box.right(),
                    box.center().y(),
                    slices.name(band),
                    styles[run],
                    experiment.plans[run].name,
                )
            )
        for (band, along), edge in self._edges.items():
            at = partial(self._place_of_rate, slices, band, along)
            paint_edge(canvas, edge, at, RIGHT if slices.shown[1] == LR else UP, self.theme.ink)
        self.label_ends(canvas, ends + self.hidden_labels(experiment))

    def _part_tiles(self, canvas: Canvas, band: int) -> None:
        _, rows, columns = self._codes.shape
        box, paper = self._box(band, 0, 0, rows, columns), self.theme.paper
        for x in self.across(np.arange(1, columns)):
            canvas.painter.fillRect(QRectF(x - 1, box.top(), 2, box.height()), paper)
        for y in self.up(self._bottom(band) + np.arange(1, rows)):
            canvas.painter.fillRect(QRectF(box.left(), y - 1, box.width(), 2), paper)

    def _mark_tiles(self, canvas: Canvas, slices: Slices, band: int) -> None:
        """Mark those that have been trained, if there is room."""
        tile = self._box(band, 0, 0).adjusted(1, 1, -1, -1)
        if min(tile.width(), tile.height()) >= 1.15 * self.em:
            for row, column in np.argwhere(self._codes[band] >= 0).tolist():
                self._mark_tile(canvas, slices, (band, row, column))

    def _mark_tile(self, canvas: Canvas, slices: Slices, place: tuple[int, int, int]) -> None:
        tile, em = self._box(*place).adjusted(1, 1, -1, -1), self.em
        if self._edges and slices.shown[1] == LR and tile.height() > 2.2 * em:
            tile.adjust(0, 0, 0, -0.9 * em)  # The edge's mark stands there.
        verdict, (x, y) = VERDICTS[self._codes[place]], (tile.center().x(), tile.center().y())
        ink = ink_on(QColor(*self.colours[place].tolist()))
        note = failures(slices.sweep.counts(slices.index(*place)))
        if note and tile.height() > 2.5 * em:
            note = note if text_width(self.theme, note) < tile.width() else note.split()[0]
            canvas.place(note, [(x, y, (0.5, 0))], ink)
            y -= 0.6 * em
        loss = format_loss(self._losses[place])
        if verdict is Verdict.LEARNING and text_width(self.theme, loss) + 0.3 * em < tile.width():
            canvas.write(loss, x, y, (0.5, 0.5), ink)
        else:
            canvas.verdict(x, y, verdict, ink)

    def _outline_working(self, canvas: Canvas, slices: Slices, band: int) -> None:
        """Draw a line right of each row's largest working rate, once the next rate is known."""
        stretches: list[list[tuple[float, float]]] = [[]]
        for row, codes in enumerate(self._codes[band] if slices.shown[1] == LR else ()):
            working = slices.sweep.working(slices.index(band, row, 0))
            if len(working) and working[-1] + 1 < len(codes) and codes[working[-1] + 1] >= 0:
                box = self._box(band, row, working[-1])
                stretches[-1] += [(box.right(), box.bottom()), (box.right(), box.top())]
            else:
                stretches.append([])
        for style in (Style(self.theme.paper, weight=2), Style(self.theme.ink, weight=1.1)):
            for stretch in filter(None, stretches):
                canvas.line(style, *stretch)

    def _place_of_rate(self, slices: Slices, band: int, along: int, rate: float) -> Point:
        """A tile's own rate is at its middle. The place is to one side, clear of its number."""
        rates = slices.layout.values[slices.series[band][RUN]][LR]
        place = float(np.interp(math.log(rate), np.log(rates), np.arange(len(rates)) + 0.5))
        if slices.shown[1] == LR:
            row = self._box(band, along, 0)
            return self.across(place), max(row.bottom() - 0.55 * self.em, row.center().y())
        return self.across(along + 0.85), self.up(self._bottom(band) + place)

    def choice(self, number: int) -> Target | None:
        if not (self._slices and len(known := np.argwhere(self._codes >= 0))):
            return None
        place = known[number % len(known)].tolist()
        return self._slices.target(self._box(*place), self._slices.index(*place))

    def _tile_at(self, pointer: QPointF) -> tuple[int, int, int] | None:
        if self._slices and self.frame.contains(pointer):
            bands, rows, columns = self._codes.shape
            for band in range(bands):
                if 0 <= (row := self.y_at(pointer) - self._bottom(band)) < rows:
                    return band, int(row), min(int(self.x_at(pointer)), columns - 1)
        return None

    def target_at(self, pointer: QPointF) -> Target | None:
        if self._slices and (place := self._tile_at(pointer)):
            return self._slices.target(self._box(*place), self._slices.index(*place))
        return super().target_at(pointer)

    def reading_at(self, pointer: QPointF) -> list[str]:
        place = self._tile_at(pointer)
        return self._slices.describe(self._slices.index(*place)) if self._slices and place else []
