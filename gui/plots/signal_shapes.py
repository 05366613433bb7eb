"""The fans, arrows and numbers that the pictures of the forward pass share."""

import math
from collections.abc import Callable

from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor

from normlab.engine.wording.plain_numbers import percentage
from normlab.gui.look.canvas import BOLD, LINE, Canvas, Point, Type, text_width
from normlab.gui.look.theme import NORM_COLOUR, Style

_ORIGIN = 0.0, 0.0


def tip(base: Point, length: float, angle: float) -> Point:
    """The angle is clockwise from upright."""
    return base[0] + length * math.sin(angle), base[1] - length * math.cos(angle)


def half_angle(signal: float) -> float:
    return math.asin(min(signal, 1))


def paint_wedge(canvas: Canvas, base: Point, radius: float, signal: float, colour: QColor) -> None:
    _stamp_opening(canvas, _wedge, base, radius, signal, colour)


def paint_fan(canvas: Canvas, base: Point, radius: float, signal: float, colour: QColor) -> None:
    """Its rays stand for tokens, and open as far as a typical one lies from their mean."""
    _stamp_opening(canvas, _fan, base, radius, signal, colour)


def paint_plain_fan(
    canvas: Canvas, base: Point, radius: float, signal: float, colour: QColor
) -> None:
    """It has few rays and no dots at any size, so that fans can stand close together."""
    _stamp_opening(canvas, _plain_fan, base, radius, signal, colour)


def _stamp_opening(
    canvas: Canvas,
    shape: Callable[[Canvas, float, float, int], None],
    base: Point,
    radius: float,
    signal: float,
    colour: QColor,
) -> None:
    half, margin = half_angle(signal), 0.4 * canvas.em
    if canvas.hurried and math.isfinite(half) and radius > 0:
        # The tip moves to a whole pixel, so that the same shapes come again.
        half = round(half * radius) / radius
    reach = radius * math.sin(half) + margin
    bounds = QRectF(-reach, -radius - margin, 2 * reach, radius + 2 * margin)
    canvas.stamp(shape, *base, bounds, radius, half, colour.rgb())


def _wedge(canvas: Canvas, radius: float, half: float, rgb: int) -> None:
    rim = (tip(_ORIGIN, radius, half * step / 10) for step in range(-10, 11))
    canvas.fill(QColor.fromRgb(rgb), _ORIGIN, *rim)


def _fan(canvas: Canvas, radius: float, half: float, rgb: int) -> None:
    _rays(canvas, radius, half, QColor.fromRgb(rgb), large=radius > 2.2 * canvas.em)


def _plain_fan(canvas: Canvas, radius: float, half: float, rgb: int) -> None:
    _rays(canvas, radius, half, QColor.fromRgb(rgb), large=False)


def _rays(canvas: Canvas, radius: float, half: float, colour: QColor, large: bool) -> None:
    side = 3 if large else 2
    tips = [tip(_ORIGIN, radius, half * ray / side) for ray in range(-side, side + 1)]
    _wedge(canvas, radius, half, canvas.theme.faded(colour, 0.2).rgb())
    painter = canvas.paint_with(None, Style(colour, weight=0.7 if large else 0.45))
    painter.drawLines([QLineF(*_ORIGIN, *end) for end in tips])
    if large:
        for end in tips:
            canvas.dot(*end, colour)


def paint_arrow(canvas: Canvas, start: Point, end: Point, style: Style) -> None:
    length = math.dist(start, end)
    if not length > 0.5:
        return
    head = min(0.7 * canvas.em * math.sqrt(style.weight), 0.6 * length)
    along_x, along_y = (end[0] - start[0]) / length, (end[1] - start[1]) / length
    x, y = end[0] - head * along_x, end[1] - head * along_y
    across_x, across_y = 0.45 * head * along_y, -0.45 * head * along_x
    canvas.line(style, start, (x, y))
    canvas.fill(style.colour, end, (x + across_x, y + across_y), (x - across_x, y - across_y))


def paint_norm(canvas: Canvas, box: QRectF) -> None:
    canvas.rounded(box, QColor(NORM_COLOUR), Style(canvas.theme.ink, weight=0.25))


def paint_chip(canvas: Canvas, text: str, middle: Point, kind: Type = BOLD) -> None:
    """Paint a norm, with what it does written on it."""
    box = canvas.box(text, *middle, (0.5, 0.5), kind)
    if canvas.is_free(box):
        margin = 0.2 * canvas.em * kind.scale**2
        paint_norm(canvas, box.adjusted(-margin, -margin / 2, margin, margin / 2))
        canvas.write(text, *middle, (0.5, 0.5), QColor("black"), kind)


def paint_signal_left(canvas: Canvas, box: QRectF, signal: float, colour: QColor) -> None:
    paint_result(canvas, box, percentage(signal), "" if math.isnan(signal) else "is left", colour)


def paint_result(canvas: Canvas, box: QRectF, text: str, meaning: str, colour: QColor) -> None:
    """Write a row's one number, as large as its box allows, with its meaning if there is room."""
    em, (x, y) = canvas.em, (box.center().x(), box.center().y())
    if box.height() < 4.6 * em:
        fits = (
            box.height() > 1.6 * em
            and text_width(canvas.theme, text, Type(1.3, True)) < box.width()
        )
        canvas.write(text, x, y, (0.5, 0.5), colour, Type(1.3, True) if fits else BOLD)
        return
    qualifier, _, number = text.rpartition(" ")
    scale = min(2.2, 0.88 * box.width() / text_width(canvas.theme, number, BOLD))
    written = canvas.write(number, x, y, (0.5, 0.5), colour, Type(max(1, scale), True))
    canvas.write(qualifier, x, written.top() - LINE * em / 2, (0.5, 0.5), colour, BOLD)
    canvas.write(meaning, x, written.bottom(), (0.5, 0), canvas.theme.muted)


def signal_left_words(name: str, signal: float) -> list[str]:
    meaning = "This is how far the tokens still differ after the last block."
    return [f"{name}, at the output", f"signal {percentage(signal)}", meaning]
