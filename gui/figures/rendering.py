"""Figures and slides as pixels or as vectors. Each is laid out at its own size, never scaled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import shiboken6
from PySide6.QtCore import QBuffer, QMarginsF, QPoint, QSize, QSizeF
from PySide6.QtGui import QImage, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from normlab.engine.base.version import VERSION
from normlab.engine.experiments.view import Export
from normlab.gui.figures.catalogue import FIGURES
from normlab.gui.figures.figure import Figure
from normlab.gui.figures.svg_text import with_css_families, with_directions
from normlab.gui.look.canvas import Painted
from normlab.gui.look.theme import Medium, Theme
from normlab.gui.plot_data import PlotData
from normlab.gui.plots.chart import Chart

_SLIDE_DPI, _PAPER_POINTS = 144, 8  # a figure for paper has type of this size


def export_theme(export: Export) -> Theme:
    font_px = export.type or Theme.for_slide(QSize(export.width, export.height)).font_px
    return Theme(False, font_px, Medium.FILE, export.hints, export.cursor)


def dots_an_inch(export: Export) -> int:
    return round(72 * export.type / _PAPER_POINTS) or _SLIDE_DPI


@contextmanager
def laid_out(name: str, data: PlotData, export: Export) -> Iterator[Figure]:
    figure = FIGURES[name](data, export_theme(export), export=replace(export, figure=name))
    try:
        figure.resize(export.width, export.height)
        figure.lay_out()
        yield figure
    finally:
        shiboken6.delete(figure)


def painted_parts(
    widget: Painted | Chart, origin: QPoint | None = None
) -> Iterator[tuple[Painted | Chart, QPoint]]:
    """Yield the widget and all that shows inside it, each with its place."""
    origin = origin or QPoint()
    yield widget, origin
    for child in widget.children():
        if isinstance(child, Painted | Chart) and not child.isHidden():
            yield from painted_parts(child, origin + child.pos())


def paint_part(part: Painted | Chart, origin: QPoint, painter: QPainter) -> None:
    painter.save()
    painter.translate(origin)
    part.paint_onto(painter)
    painter.restore()


def paint_whole(widget: Painted, painter: QPainter) -> None:
    for part, origin in painted_parts(widget):
        paint_part(part, origin, painter)


def painted_texts(widget: Painted) -> list[str]:
    """List what the widget and its parts wrote when they were last painted."""
    return [each.text for part, _ in painted_parts(widget) for each in part.written]


def as_image(widget: Painted) -> QImage:
    image = QImage(widget.size(), QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        paint_whole(widget, painter)
    return image


@contextmanager
def pdf_pages(buffer: QBuffer, export: Export, title: str) -> Iterator[Callable[[Painted], None]]:
    """Return a function that adds a page, of the size of the widget that it paints there."""
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer, dpi, painter = QPdfWriter(buffer), dots_an_inch(export), QPainter()
    writer.setResolution(dpi)
    writer.setTitle(title)
    writer.setCreator(f"NormLab {VERSION}")  # by which --pdf knows what it may replace

    def add_page(widget: Painted) -> None:
        size = QSizeF(widget.size()) * 72 / dpi
        writer.setPageSize(
            QPageSize(size, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch)
        )
        writer.setPageMargins(QMarginsF())
        if painter.isActive():
            writer.newPage()
        else:
            painter.begin(writer)
        paint_whole(widget, painter)

    try:
        yield add_page
        if not painter.isActive():  # With nothing added, it is still a PDF, of one blank page.
            painter.begin(writer)
    finally:
        if painter.isActive():
            painter.end()


def pdf_bytes(figure: Figure, export: Export) -> bytes:
    with pdf_pages(buffer := QBuffer(), export, figure.subject) as add_page:
        add_page(figure)
    return bytes(buffer.data().data())


def svg_bytes(figure: Figure, export: Export) -> bytes:
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # which can clip
    generator.setOutputDevice(buffer := QBuffer())
    generator.setResolution(dots_an_inch(export))
    generator.setSize(figure.size())
    generator.setViewBox(figure.rect())
    generator.setTitle(figure.subject)
    with QPainter(generator) as painter:
        paint_whole(figure, painter)
    svg = with_css_families(bytes(buffer.data().data()).decode())
    return with_directions(svg, generator, partial(paint_whole, figure)).encode()
