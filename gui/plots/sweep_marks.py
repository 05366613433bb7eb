"""The marks that a sweep's charts share with their legends."""

from collections.abc import Callable

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor

from normlab.engine.studies.result import Edge
from normlab.gui.look.canvas import Canvas, Point
from normlab.gui.look.theme import Style

RIGHT, UP = (1.0, 0.0), (0.0, -1.0)


def ring(canvas: Canvas, x: float, y: float, colour: QColor, ems: float = 0.45) -> None:
    """A ring marks a curve's best rate."""
    radius = ems * canvas.em
    canvas.paint_with(None, Style(colour, weight=0.9)).drawEllipse(QPointF(x, y), radius, radius)


def best_rate_key(canvas: Canvas, x: float, y: float, colour: QColor) -> None:
    ring(canvas, x, y, colour)
    canvas.dot(x, y, colour)


def diamond(canvas: Canvas, x: float, y: float, colour: QColor) -> None:
    """A diamond marks an edge. Its rim sets it off from a tile of any colour."""
    for ems, ink in ((0.52, canvas.theme.paper), (0.42, colour)):
        reach = ems * canvas.em
        canvas.fill(ink, (x - reach, y), (x, y - reach), (x + reach, y), (x, y + reach))


def arrow(canvas: Canvas, start: Point, direction: Point, colour: QColor) -> None:
    """The arrow is one em long, with a bar across its foot. `direction` has length 1."""
    (x, y), (dx, dy) = start, direction

    def at(along: float, aside: float) -> Point:
        return x + (along * dx + aside * dy) * canvas.em, y + (along * dy + aside * dx) * canvas.em

    for ink, weight in ((canvas.theme.paper, 1.6), (colour, 0.8)):
        style = Style(ink, weight=weight)
        canvas.line(style, at(0, -0.3), at(0, 0.3))
        canvas.line(style, start, at(1, 0))
        canvas.line(style, at(0.65, -0.3), at(1, 0), at(0.65, 0.3))


def beyond_key(canvas: Canvas, x: float, y: float, colour: QColor) -> None:
    arrow(canvas, (x - 0.5 * canvas.em, y), RIGHT, colour)


def paint_edge(
    canvas: Canvas, edge: Edge, at: Callable[[float], Point], rising: Point, colour: QColor
) -> None:
    """Paint a bar over the seeds, with a diamond at their mean or an arrow out of the range.

    `at` gives a rate's place, and `rising` the direction in which the rates grow.
    """
    for ink, weight in ((canvas.theme.paper, 1.6), (colour, 0.8)):
        canvas.line(Style(ink, weight=weight), at(edge.low), at(edge.high))
    if edge.above:
        arrow(canvas, at(edge.high), rising, colour)
    if edge.below:
        arrow(canvas, at(edge.low), (-rising[0], -rising[1]), colour)
    if edge.mean is not None:
        diamond(canvas, *at(edge.mean), colour)
        aside_x, aside_y = 0.3 * canvas.em * rising[1], 0.3 * canvas.em * rising[0]
        for x, y in map(at, (edge.low, edge.high) if edge.low < edge.high else ()):
            canvas.line(
                Style(colour, weight=0.5), (x - aside_x, y - aside_y), (x + aside_x, y + aside_y)
            )
