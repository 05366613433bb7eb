"""A painter that works in a theme's terms, and knows where it has written.

Text is always plain, and never shrunk or cut: it wraps, or finds another place.
"""

import re
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QFontMetricsF,
    QImage,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QPixmapCache,
    QStaticText,
    QTextLayout,
    QTextOption,
)
from PySide6.QtWidgets import QWidget

from normlab.engine.model.buffers import Array
from normlab.engine.training.verdicts import Verdict
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Style, Theme, font_of

Point = tuple[float, float]  # in pixels
Anchor = tuple[float, float]  # (0, 0) is a text's top left, and (1, 1) its bottom right
LINE = 1.2  # in ems
_UNPRINTABLE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_NO_PEN, _NO_BRUSH = QPen(Qt.PenStyle.NoPen), QBrush()


class Written(NamedTuple):
    text: str
    box: QRectF
    pixels: int


class Type(NamedTuple):
    scale: float = 1.0
    bold: bool = False
    mono: bool = False


PLAIN_TYPE, BOLD, MONO = Type(), Type(bold=True), Type(mono=True)


def printable(text: str) -> str:
    """Put text on one line, without control codes. Joiners and direction marks stay."""
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text.replace("\n", "¶"))


@lru_cache(maxsize=2048)
def _width(text: str, pixels: int, bold: bool, mono: bool) -> float:
    return QFontMetricsF(font_of(pixels, bold, mono)).horizontalAdvance(printable(text))


def text_width(theme: Theme, text: str, kind: Type = PLAIN_TYPE) -> float:
    return _width(text, theme.px(kind.scale), kind.bold, kind.mono)


@lru_cache(maxsize=256)
def wrapped(theme: Theme, text: str, width: float, kind: Type = PLAIN_TYPE) -> tuple[str, ...]:
    text = printable(text)
    layout, lines = QTextLayout(text, theme.font(*kind)), []
    option = QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    layout.setTextOption(option)
    layout.beginLayout()
    units = text.encode("utf-16-le")  # Qt counts in these
    while text and (line := layout.createLine()).isValid():
        line.setLineWidth(width)
        lines.append(units[2 * line.textStart() :][: 2 * line.textLength()].decode("utf-16-le"))
    layout.endLayout()
    return tuple(line.rstrip() for line in lines)


@lru_cache(maxsize=512)
def _pen(font_px: int, rgba: int, dashes: tuple[float, ...], weight: float) -> QPen:
    return Theme(font_px=font_px).pen(Style(QColor.fromRgba(rgba), dashes, weight))


@lru_cache(maxsize=256)
def _brush(rgba: int) -> QBrush:
    return QBrush(QColor.fromRgba(rgba))


@lru_cache(maxsize=2048)
def _shaped(text: str, pixels: int, bold: bool, mono: bool) -> tuple[QStaticText, float]:
    """Return a text that Qt need not lay out again, and its height above its baseline."""
    shaped = QStaticText(text)
    shaped.setTextFormat(Qt.TextFormat.PlainText)
    return shaped, QFontMetricsF(font_of(pixels, bold, mono)).ascent()


def forget_fonts() -> None:
    """They belong to the application, so they must go before it does."""
    for cached in (font_of, _width, wrapped, _shaped):
        cached.cache_clear()


class Canvas:
    def __init__(self, painter: QPainter, theme: Theme, size: QSize) -> None:
        self.painter, self.theme, self.em = painter, theme, theme.font_px
        self.width, self.height = size.width(), size.height()
        self.written: list[Written] = []
        self.hurried = False  # in a passing frame, shapes and words may be off by half a pixel
        self.level_lines: list[float] = []  # heights of lines that break for a backed text
        self._edges: list[Any] = []  # of those boxes, as plain numbers, which compare much faster
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def box(self, text: str, x: float, y: float, anchor: Anchor, kind: Type = PLAIN_TYPE) -> QRectF:
        """Return where a text would stand, kept inside the canvas."""
        pixels = self.theme.px(kind.scale)
        width, height = _width(text, pixels, kind.bold, kind.mono), 1.15 * pixels
        left = max(0, min(x - anchor[0] * width, self.width - width))
        return QRectF(
            left, max(0, min(y - anchor[1] * height, self.height - height)), width, height
        )

    def is_free(self, box: QRectF) -> bool:
        for each in self.written[len(self._edges) :]:
            self._edges.append(each.box.getCoords())
        left, top, right, bottom = box.left(), box.top(), box.right(), box.bottom()
        if right > self.width + 1:
            return False
        left, right = left - 0.2 * self.em, right + 0.2 * self.em
        for x0, y0, x1, y1 in reversed(self._edges):  # Neighbours were written last.
            if top < y1 and y0 < bottom and x0 < right and left < x1:
                return False
        return True

    def write(
        self,
        text: str,
        x: float,
        y: float,
        anchor: Anchor = (0, 0.5),
        colour: QColor | None = None,
        kind: Type = PLAIN_TYPE,
        backed: bool = False,
    ) -> QRectF:
        return self._write_in(self.box(text, x, y, anchor, kind), text, colour, kind, backed)

    def _write_in(
        self, box: QRectF, text: str, colour: QColor | None, kind: Type, backed: bool
    ) -> QRectF:
        painter, pixels = self.painter, self.theme.px(kind.scale)
        if backed:
            for y in self.level_lines:
                if box.top() <= y <= box.bottom():
                    gap = QRectF(box.left(), y, box.width(), 0)
                    reach = 0.1 * self.em
                    painter.fillRect(gap.adjusted(-2, -reach, 2, reach), self.theme.paper)
            backing = QColor(self.theme.paper)
            backing.setAlpha(215)
            painter.fillRect(box.adjusted(-2, 0, 2, 0), backing)
        if text:
            painter.setFont(font_of(pixels, kind.bold, kind.mono))
            painter.setPen(colour or self.theme.ink)
            baseline = box.top() + 0.79 * box.height()
            if self.hurried and max(text) <= "ÿ":  # Other signs may come from a taller font.
                shaped, ascent = _shaped(printable(text), pixels, kind.bold, kind.mono)
                painter.drawStaticText(QPointF(box.left(), baseline - ascent), shaped)
            else:
                painter.drawText(QPointF(box.left(), baseline), printable(text))
            self.written.append(Written(text, box, pixels))
        return box

    def place(
        self,
        text: str,
        places: Iterable[tuple[float, float, Anchor]],
        colour: QColor | None = None,
        kind: Type = PLAIN_TYPE,
        backed: bool = False,
    ) -> QRectF | None:
        """Write at the first place that covers no other text, if there is one."""
        for x, y, anchor in places:
            if self.is_free(box := self.box(text, x, y, anchor, kind)):
                return self._write_in(box, text, colour, kind, backed)
        return None

    def write_lines(
        self,
        lines: Iterable[str],
        x: float,
        y: float,
        colour: QColor | None = None,
        kind: Type = PLAIN_TYPE,
    ) -> float:
        """Write the lines from `y` down, and return their bottom."""
        for line in lines:
            self.write(line, x, y, (0, 0), colour, kind)
            y += LINE * self.theme.px(kind.scale)
        return y

    def write_upwards(self, text: str, y: float) -> None:
        """Write up the left edge, centred on `y`."""
        length = text_width(self.theme, text)
        start = min(max(y + length / 2, length), self.height)
        self.painter.save()
        self.painter.translate(0.9 * self.em, start)
        self.painter.rotate(-90)
        self.painter.setFont(self.theme.font())
        self.painter.setPen(self.theme.ink)
        self.painter.drawText(QPointF(), printable(text))
        self.painter.restore()
        self.written.append(
            Written(text, QRectF(0, start - length, 1.15 * self.em, length), self.em)
        )

    def stamp(
        self, shape: Callable[..., None], x: float, y: float, bounds: QRectF, *how: Hashable
    ) -> None:
        """`shape(canvas, *how)` paints within `bounds`, about an origin that goes to (x, y).

        It writes no text. In a hurry it is painted once, and then copied.
        """
        if not self.hurried:
            self.painter.save()
            self.painter.translate(x, y)
            shape(self, *how)
            self.painter.restore()
            return
        whole = bounds.toAlignedRect()
        key = f"stamp {hash((shape, self.theme, self._pixel_ratio, how))}"
        if not QPixmapCache.find(key, picture := QPixmap()):
            picture = QPixmap(whole.size() * self._pixel_ratio)
            picture.setDevicePixelRatio(self._pixel_ratio)
            picture.fill(Qt.GlobalColor.transparent)
            with QPainter(picture) as painter:
                painter.translate(-whole.topLeft())
                shape(Canvas(painter, self.theme, whole.size()), *how)
            QPixmapCache.insert(key, picture)
        self.painter.drawPixmap(round(x) + whole.left(), round(y) + whole.top(), picture)

    @cached_property
    def _pixel_ratio(self) -> float:
        return self.painter.device().devicePixelRatioF()

    def _pen(self, style: Style) -> QPen:
        return _pen(self.em, style.colour.rgba(), style.dashes, style.weight)

    def line(self, style: Style, *points: Point) -> None:
        self.painter.setPen(self._pen(style))
        self.painter.drawPolyline([QPointF(x, y) for x, y in points])

    def fill(self, colour: QColor, *points: Point) -> None:
        self.paint_with(colour)
        self.painter.drawPolygon([QPointF(x, y) for x, y in points])

    def paint_with(self, fill: QColor | None, outline: Style | None = None) -> QPainter:
        self.painter.setPen(self._pen(outline) if outline else _NO_PEN)
        self.painter.setBrush(_brush(fill.rgba()) if fill else _NO_BRUSH)
        return self.painter

    def rounded(self, box: QRectF, fill: QColor | None, outline: Style | None = None) -> None:
        radius = min(0.25 * self.em, box.width() / 3, box.height() / 3)
        self.paint_with(fill, outline).drawRoundedRect(box, radius, radius)

    def pixels(self, box: QRectF, colours: Array) -> None:
        """Paint colours of shape (rows, columns, 3), enlarged here so that no viewer blurs them."""
        pixels = np.ascontiguousarray(colours, np.uint8)
        height, width, _ = pixels.shape
        image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        whole = box.toRect()
        self.painter.drawImage(whole.topLeft(), image.scaled(whole.size()).copy())

    def dot(self, x: float, y: float, colour: QColor) -> None:
        self.paint_with(colour).drawEllipse(QPointF(x, y), 0.25 * self.em, 0.25 * self.em)

    def triangle(self, x: float, y: float, radius: float, colour: QColor) -> None:
        """The triangle points down, or up if the radius is negative."""
        self.fill(
            colour, (x - radius, y - 0.8 * radius), (x + radius, y - 0.8 * radius), (x, y + radius)
        )

    def verdict(self, x: float, y: float, verdict: Verdict, colour: QColor) -> None:
        """Paint a verdict's sign, whose shape carries what colour alone must not."""
        radius = 0.36 * self.em
        if verdict is Verdict.DIVERGED:
            for tilt in (radius, -radius):
                self.line(Style(colour, weight=0.9), (x - radius, y - tilt), (x + radius, y + tilt))
        elif verdict is Verdict.COLLAPSED:
            self.triangle(x, y, 1.3 * radius, colour)
        elif verdict is Verdict.DAMAGED:
            self.paint_with(colour).drawRect(QRectF(x - radius, y - radius, 2 * radius, 2 * radius))
        else:
            fill = self.theme.paper if verdict is Verdict.SLOW else colour
            self.paint_with(fill, Style(colour, weight=0.5)).drawEllipse(
                QPointF(x, y), radius, radius
            )


class Painted(Guarded, QWidget):
    """A widget that can paint itself onto a file as well as on the screen."""

    def __init__(self, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.theme = theme
        self.written: list[Written] = []

    def paint(self, canvas: Canvas) -> None:
        raise NotImplementedError

    def paint_onto(self, painter: QPainter) -> None:
        painter.fillRect(self.rect(), self.theme.paper)
        canvas = Canvas(painter, self.theme, self.size())
        self.paint(canvas)
        self.written = canvas.written

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.paint_onto(painter)
