"""A pyqtgraph plot with two axes, and labels at its curves' ends."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QTransform
from PySide6.QtWidgets import QStyleOptionGraphicsItem, QWidget

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.model.buffers import Array
from normlab.gui.look.canvas import BOLD, LINE, Canvas, text_width, wrapped
from normlab.gui.look.theme import Medium, Style, Theme
from normlab.gui.plot_data import PlotData, tags
from normlab.gui.plots.axis import Axis, ThemedAxis
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.items import ChartRule, Curve, Image, Pixels, RuleLine, Series
from normlab.gui.plots.scales import spaced_apart

_RULES_ON_TOP = 10_000
_WIDEST_MARGIN = 0.55  # of the chart, for the labels
_NAME_OVERHANG = 1.35  # × `label_width`; only a name wider than this is broken


class EndLabel(NamedTuple):
    x: float  # in pixels
    y: float
    text: str
    style: Style
    run: str = ""  # the name of the run that a click acts on
    about: str = ""  # for the pointer
    in_margin: bool = False  # with a dotted line to its curve, as it would cover others there


class AxesChart(Chart):
    """Subclasses fill `plot`: they set `x_axis`, `y_axis` and `right`, and call `curve`."""

    clips_to_view = False  # pyqtgraph can, if every curve runs from left to right
    headroom = 0.6  # ems above the plot
    label_width = math.inf  # A wider label has its number on a line of its own.

    def __init__(self, data: PlotData, theme: Theme, parent: QWidget) -> None:
        super().__init__(data, theme, parent)
        self.x_axis = self.y_axis = Axis("", 0, 1)
        self.left, self.right = 4.4 * self.em, 1.0 * self.em  # the margins
        self.frame = QRectF(0, 0, 1, 1)
        self.bottom_axis, self.left_axis = ThemedAxis("bottom", theme), ThemedAxis("left", theme)
        self.plot_item = pg.PlotItem(
            axisItems={"bottom": self.bottom_axis, "left": self.left_axis}, enableMenu=False
        )
        self.plot_item.hideButtons()
        self.view_box = self.plot_item.getViewBox()
        self.view_box.disableAutoRange()
        self.addItem(self.plot_item)
        self.curves: list[Curve] = []
        self.pixels: list[Pixels] = []
        self.rule_lines: dict[object, RuleLine] = {}
        self._series_to_show: list[Series] = []
        self._log_mode = False, False
        self._to_pixels = QTransform()

    def plot(self) -> None:
        raise NotImplementedError

    def rules(self) -> list[ChartRule]:
        """Like `images`, this is asked once the axes are laid out."""
        return []

    def images(self) -> list[Image]:
        return []

    def curve(
        self,
        x: ArrayLike,
        y: ArrayLike,
        style: Style,
        antialiased: bool = True,
        stride: int = 1,
        averaged: bool = False,
    ) -> None:
        """Add a curve of values, not of their logarithms. Antialiasing is slow on a long one."""
        x, y = np.asarray(x, float), np.asarray(y, float)
        self._series_to_show.append(Series(x, y, style, antialiased, stride, averaged))

    def label_lines(self, text: str) -> tuple[str, ...]:
        width = text_width(self.theme, text, BOLD)
        if width > _WIDEST_MARGIN * self.width() > 20 * self.em:  # such as a long equation
            return wrapped(self.theme, text, 20 * self.em, BOLD)
        if width <= self.label_width:
            return (text,)
        name, _, number = text.rpartition(" ")
        if not number[:1].isdigit():
            name, number = text, ""
        lines = wrapped(self.theme, name, _NAME_OVERHANG * self.label_width, BOLD)
        return (*lines, number) if number else lines

    def make_room_for(self, texts: Iterable[str]) -> None:
        lines = (line for text in texts for line in self.label_lines(text))
        widest = max((text_width(self.theme, line, BOLD) for line in lines), default=0)
        self.right = min(widest + 1.1 * self.em, _WIDEST_MARGIN * self.width())

    def prepare(self) -> None:
        self._series_to_show = []
        self.plot()
        self._set_log_mode()
        self._lay_out()
        self.set_ranges()
        self.follow_view_box()
        self._show_curves()
        self._show_images()
        self._show_rules()

    def _set_log_mode(self) -> None:
        if (wanted := (self.x_axis.log, self.y_axis.log)) != self._log_mode:
            self._log_mode = wanted
            self._keep(self.curves, 0)
            self.plot_item.setLogMode(*wanted)
            self.view_box.disableAutoRange()

    def left_margin(self) -> float:
        widest = max((text_width(self.theme, text) for _, text in self.left_axis.ticks), default=0)
        return max(self.left, widest + 1.9 * self.em)

    def _lay_out(self) -> None:
        em, x = self.em, self.x_axis
        ticks_height = 0 if x.ticks == [] else 1.0
        title_height = LINE if x.label else 0
        above, below = round(self.headroom * em), round(em * (0.6 + ticks_height + title_height))
        height = max(1, self.height() - below - above)
        self.left_axis.show_axis(self.y_axis, height)
        left = round(self.left_margin())
        frame = QRectF(left, above, max(1, round(self.width() - left - self.right)), height)
        self.bottom_axis.show_axis(x, frame.width())
        if frame != self.frame:
            self.frame = frame
            self.left_axis.setWidth(left)
            self.bottom_axis.setHeight(below)
            self.plot_item.layout.setContentsMargins(0, above, 0, 0)
            self.plot_item.setGeometry(0, 0, frame.right(), frame.bottom() + below)
            self.plot_item.layout.activate()

    def set_ranges(self) -> None:
        self.view_box.setRange(xRange=self.x_axis.ends, yRange=self.y_axis.ends, padding=0)

    def _keep(self, items: list[Any], count: int) -> None:
        while len(items) > count:
            self.plot_item.removeItem(items.pop())

    def _show_curves(self) -> None:
        self._keep(self.curves, len(self._series_to_show))
        while len(self.curves) < len(self._series_to_show):
            self.plot_item.addItem(curve := Curve(self.theme))
            curve.setZValue(len(self.curves))
            self.curves.append(curve)
        low, high = self.y_axis.ends
        limits = np.array([2 * low - high, 2 * high - low])
        limits = 10 ** limits.clip(-300, 300) if self.y_axis.log else limits
        for curve, series in zip(self.curves, self._series_to_show, strict=True):
            curve.show_series(series, limits, self.clips_to_view)

    def _show_images(self) -> None:
        images = self.images()
        self._keep(self.pixels, len(images))
        while len(self.pixels) < len(images):
            self.pixels.append(Pixels())
            self.plot_item.addItem(self.pixels[-1])
        for pixels, image in zip(self.pixels, images, strict=True):
            pixels.show_image(image)

    def _show_rules(self) -> None:
        rules = {
            (rule.place, rule.upright, rule.style.colour.rgba(), rule.style[1:]): rule
            for rule in self.rules()
        }
        for key in self.rule_lines.keys() - rules.keys():
            self.plot_item.removeItem(self.rule_lines.pop(key))
        for order, (key, rule) in enumerate(rules.items()):
            if key not in self.rule_lines:
                self.rule_lines[key] = RuleLine(rule, self.theme)
                self.plot_item.addItem(self.rule_lines[key], ignoreBounds=True)
            self.rule_lines[key].setZValue(_RULES_ON_TOP + order)

    # Between places on the axes and pixels, for whole arrays at once

    def follow_view_box(self) -> None:
        self.view_box.updateMatrix()
        self._to_pixels = self.view_box.childGroup.sceneTransform()

    def across(self, x: Any) -> Any:
        return self._to_pixels.m11() * x + self._to_pixels.dx()

    def up(self, y: Any) -> Any:
        return self._to_pixels.m22() * y + self._to_pixels.dy()

    def x_at(self, pointer: QPointF) -> float:
        return float(self.view_box.mapSceneToView(pointer).x())

    def y_at(self, pointer: QPointF) -> float:
        return float(self.view_box.mapSceneToView(pointer).y())

    # Painting

    def stacked_items(self) -> list[Any]:
        """From the bottom up. The scene lists them out of order once some have been removed."""
        rules = sorted(self.rule_lines.values(), key=RuleLine.zValue)
        strokes = [each.curve for each in self.curves]
        return [*self.pixels, *strokes, *rules, self.bottom_axis, self.left_axis]

    def paint_items(self, painter: QPainter) -> None:
        """The scene could render itself, but Qt's SVG would give each item the last one's clip."""
        for item in self.stacked_items():
            if item.isVisible():
                painter.save()
                if item.isClipped():
                    painter.setClipRect(self.frame)
                painter.setTransform(item.sceneTransform(), combine=True)
                item.paint(painter, QStyleOptionGraphicsItem(), None)
                painter.restore()

    def paint_foreground(self, canvas: Canvas) -> None:
        """The axes' titles are written here, as pyqtgraph would read them as HTML."""
        frame, em = self.frame, self.em
        left, bottom = frame.left(), frame.bottom()
        self.add_tooltip(QRectF(0, frame.top(), left - 1, frame.height()), self.y_axis.words)
        self.add_tooltip(QRectF(left, bottom + 1, frame.width(), 3 * em), self.x_axis.words)
        axis = self.y_axis
        name = axis.title.split(",")[0].split(" (")[0]
        texts = axis.label, axis.title, name, name.rpartition(" ")[2]
        if fitting := next((t for t in texts if text_width(self.theme, t) <= canvas.height), ""):
            canvas.write_upwards(fitting, frame.center().y())
        across = frame.center().x(), frame.center().x() + em  # the second clears a long y title
        places = [(x, canvas.height, (0.5, 1.0)) for x in across]
        if not canvas.place(self.x_axis.label, places):
            canvas.write(self.x_axis.title, *places[0])
        self.bottom_axis.write_labels(canvas)
        self.left_axis.write_labels(canvas)
        self.annotate(canvas)
        if fitting != axis.label:  # A low chart has the note in a corner of its plot.
            corners = [
                (frame.right() - 0.3 * em, bottom - 0.1 * em, (1.0, 1.0)),
                (frame.center().x(), bottom - 0.1 * em, (0.5, 1.0)),
                (left + 0.3 * em, frame.top(), (0.0, 0.0)),
                (frame.right() - 0.3 * em, frame.top(), (1.0, 0.0)),
            ]
            note, segments = axis.scale_note, self.segment_boxes(self.curves)
            clear = [at for at in corners if self.is_clear(canvas, canvas.box(note, *at), segments)]
            canvas.place(note, clear or corners, self.theme.muted, backed=not clear)

    def is_clear(self, canvas: Canvas, box: QRectF, segments: Array) -> bool:
        """Whether text here would be in the frame, and cover neither these nor other text."""
        (left, top, right, bottom), gap = segments, 0.35 * self.em
        x0, y0 = box.left() - gap, box.top() - gap / 2
        x1, y1 = box.right() + gap, box.bottom() + gap / 2
        crossed = ((left < x1) & (x0 < right) & (top < y1) & (y0 < bottom)).any()
        return self.frame.contains(box) and not crossed and canvas.is_free(box)

    def segment_boxes(self, curves: list[Curve]) -> Array:
        """Return the left, top, right and bottom pixel of each straight piece.  (4, n)"""
        boxes = [np.empty((4, 0))]
        for steps, heights in map(Curve.points, curves):
            x, y = self.across(steps), self.up(heights)
            boxes.append(
                np.array([x[:-1], np.minimum(y[:-1], y[1:]), x[1:], np.maximum(y[:-1], y[1:])])
            )
        return np.hstack(boxes)

    def label_ends(self, canvas: Canvas, ends: Sequence[EndLabel]) -> None:
        """Name curves beside their ends, moved apart where they would collide."""
        frame, em = self.frame, self.em
        extra = LINE * em * max((len(self.label_lines(end.text)) - 1 for end in ends), default=0)
        top, bottom = frame.top() + extra / 2, frame.bottom() - 0.3 * em - extra / 2
        ends = ends[: 1 + int(max(0, bottom - top) / (1.17 * em + extra))]
        heights = spaced_apart([end.y for end in ends], LINE * em + extra, top, bottom)
        for end, y in zip(ends, heights, strict=True):
            if end.in_margin and end.x < frame.right() - em:
                lead = Style(end.style.colour, (1, 3), 0.25)
                canvas.line(lead, (end.x, end.y), (frame.right(), end.y))
                end = end._replace(x=frame.right())
            x = end.x + 0.8 * em
            if abs(y - end.y) > 0.4 * em:
                canvas.line(Style(end.style.colour, weight=0.25), (end.x, end.y), (x - 2, y))
            box, lines = QRectF(), self.label_lines(end.text)
            for row, line in enumerate(lines):
                at = x, y + (row - (len(lines) - 1) / 2) * LINE * em
                colour = self.theme.label_colour(end.style)
                box = box.united(canvas.write(line, *at, (0, 0.5), colour, BOLD, True))
            if end.run:
                self.offer_run(box, end.run, end.text, end.about)
            elif end.about:
                self.add_tooltip(box, [end.text, end.about])

    def hidden_labels(self, experiment: Experiment) -> list[EndLabel]:
        """At the desk a hidden run keeps its label, to click on."""
        style, corner = Style(self.theme.paper, weight=0), (self.frame.right(), self.frame.bottom())
        sweep = self.data.sweep
        named = sweep.layout.named if sweep and sweep.experiment is experiment else experiment
        return [
            EndLabel(*corner, f"({tags(named)[run]})", style, experiment.plans[run].name)
            for run in sorted(self.data.hidden(experiment))
            if self.theme.medium is Medium.DESK
        ]

    def range_bar(self, canvas: Canvas, x: float, low: float, high: float, colour: QColor) -> None:
        x = self.across(x)
        canvas.line(Style(colour, weight=0.45), (x, self.up(low)), (x, self.up(high)))
