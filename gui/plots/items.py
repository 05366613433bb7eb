"""pyqtgraph's curves, lines and images in a theme's pens, for the screen and for files.

pyqtgraph paints in the data's coordinates. SVG readers would stretch such a pen and blur such an
image, so for vectors each item is painted in the page's coordinates.
"""

from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPaintEngine, QPainter, QPainterPath, QPen, QTransform

from normlab.engine.model.buffers import Array
from normlab.engine.training.verdicts import MEAN_STEPS
from normlab.gui.look.theme import Style, Theme

_LONGEST_PATH = 500  # points
_MOST_TURNS = 30  # from rising to falling or back, in one path


def draws_vectors(painter: QPainter) -> bool:
    return painter.paintEngine().type() != QPaintEngine.Type.Raster


def _stroke_on_the_page(painter: QPainter, path: QPainterPath, pen: QPen) -> None:
    path, pen = painter.transform().map(path), QPen(pen)
    pen.setCosmetic(False)
    painter.save()
    painter.setTransform(QTransform())
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.strokePath(path, pen)
    painter.restore()


def _turns(y: Array) -> int:
    rising = y[1:] > y[:-1]
    return int(np.count_nonzero(rising[1:] != rising[:-1]))


class Series(NamedTuple):
    x: Array
    y: Array  # NaN leaves a gap
    style: Style
    antialiased: bool
    stride: int  # this many points are downsampled to their extremes
    averaged: bool  # it is a running mean


class _Stroke(pg.PlotCurveItem):
    def boundingRect(self) -> QRectF:
        """The whole chart is painted at every frame, so measuring the curve would gain nothing."""
        return self.viewRect() or QRectF()

    def viewTransformChanged(self) -> None:
        """pyqtgraph's curve would keep its first `viewRect`, and vanish once the axes left it."""
        super().viewTransformChanged()
        pg.GraphicsItem.viewTransformChanged(self)

    def paint(self, painter: QPainter, *rest: Any) -> None:
        if draws_vectors(painter):
            _stroke_on_the_page(painter, self.getPath(), self.opts["pen"])
        else:
            super().paint(painter, *rest)


class Curve(pg.PlotDataItem):
    curve: pg.PlotCurveItem

    def __init__(self, theme: Theme) -> None:
        super().__init__(connect="finite", dynamicRangeLimit=None)
        self.curve.setParentItem(None)
        self.curve = _Stroke()
        self.curve.setParentItem(self)
        self._theme = theme
        self._shown: object = None

    def viewRangeChanged(self, *_: Any) -> None:
        """The chart gives new data after every change of range."""

    def show_series(self, series: Series, limits: Array, clip: bool) -> None:
        """Huge and infinite values stop at `limits`, where drawing is still exact."""
        x, y, style, stride = series.x, np.clip(series.y, *limits), series.style, series.stride
        # A frame of a sweep changes few of its curves. A clipped curve depends on the range too.
        wanted = None if clip else (x.tobytes(), y.tobytes(), series[2:])
        if wanted and wanted == self._shown:
            return
        self._shown = wanted
        # Extremes would make stairs of a slope. A spike lifts a running mean for MEAN_STEPS steps,
        # so samples that far apart still show it.
        if sampled := series.averaged and stride <= 2 * MEAN_STEPS:
            stride = min(stride, MEAN_STEPS)
        if stride > (1 if sampled else 2) and len(x) > 2 * stride:
            # pyqtgraph loses a bin that holds a NaN, and a last bin that is not full.
            known = ~np.isnan(y)
            x, y = (x, y) if known.all() else (x[known], y[known])
            x, y = (np.append(each, each[-1:].repeat(2 * stride)) for each in (x, y))
        else:
            stride = 1
        antialiased = series.antialiased or self._theme.exporting
        pen = self._theme.pen(style, cosmetic=True)
        # Qt fills a thick path in a time that grows with the square of its crossings.
        crowded = len(x) > _LONGEST_PATH if stride == 1 else not sampled
        crowded = crowded or (not series.averaged and _turns(y) > _MOST_TURNS)
        in_segments = pen.widthF() > 1 and not style.dashes and (crowded or not antialiased)
        if in_segments and antialiased:
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)  # two of them make a round join
        self.curve.setSegmentedLineMode("on" if in_segments else "off")
        self.opts.update(  # Each of their setters would redraw the old data.
            pen=pen,
            antialias=antialiased,
            clipToView=clip,
            downsample=stride,
            downsampleMethod="subsample" if sampled else "peak",
        )
        self.setData(x, y)

    def points(self) -> tuple[Array, Array]:
        """Return what is drawn, as places on the axes."""
        x, y = self.getData()
        return (np.empty(0), np.empty(0)) if x is None else (x, y)


class ChartRule(NamedTuple):
    """A straight line through the whole chart."""

    place: float
    style: Style
    upright: bool = True


class RuleLine(pg.InfiniteLine):
    def __init__(self, rule: ChartRule, theme: Theme) -> None:
        super().__init__(rule.place, 90 if rule.upright else 0, theme.pen(rule.style, True))

    def paint(self, painter: QPainter, *rest: Any) -> None:
        if draws_vectors(painter):
            path = QPainterPath(QPointF(self.viewRect().left(), 0))
            path.lineTo(self.viewRect().right(), 0)
            _stroke_on_the_page(painter, path, self.pen)
        else:
            self.boundingRect()  # This works out the line's ends, and only a screen asks for it.
            super().paint(painter, *rest)


class Image(NamedTuple):
    colours: Array  # (rows, columns, 3), with the lowest row first
    box: QRectF  # on the axes
    tiled: bool = False  # in a vector file, each pixel is a shape


class Pixels(pg.ImageItem):
    def __init__(self) -> None:
        super().__init__(axisOrder="row-major")
        self._tiled = False

    def show_image(self, image: Image) -> None:
        self.setImage(np.ascontiguousarray(image.colours, np.uint8), autoLevels=False)
        self.setRect(image.box)
        self._tiled = image.tiled

    def paint(self, painter: QPainter, *rest: Any) -> None:
        if not draws_vectors(painter):
            super().paint(painter, *rest)
            return
        self.render()
        to_page, image = painter.transform(), self.qimage
        painter.save()
        painter.setTransform(QTransform())
        if self._tiled:
            for column, row in np.ndindex(image.width(), image.height()):
                tile = to_page.mapRect(QRectF(column, row, 1, 1))
                painter.fillRect(tile, image.pixelColor(column, row))
        else:
            box = to_page.mapRect(self.boundingRect()).toRect()
            upright = image.flipped() if to_page.m22() < 0 else image
            painter.drawImage(box.topLeft(), upright.scaled(box.size()))
        painter.restore()
