"""The console's picture of the projector's slide.

It is that very slide, scaled. A second one in smaller type would break its lines elsewhere, and the
pointer would then miss its word.
"""

import shiboken6
from PySide6.QtCore import QCoreApplication, QEvent, QPointF, QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap, QWheelEvent
from PySide6.QtWidgets import QWidget

from normlab.gui.look.canvas import Canvas, Written
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.hover import paint_tooltip


class Mirror(Guarded, QWidget):
    """Clicks, drags and the wheel go to the slide's charts. Tooltips stay here."""

    pointed = Signal(object)  # a QPoint on the slide, or None once the mouse has left

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._reflected: QWidget | None = None
        self._picture = QPixmap()
        self._mouse: QPointF | None = None
        self._held: Chart | None = None  # under the button that is down
        self.hovering: list[Written] = []  # the tooltip on show
        self.setMouseTracking(True)
        self.hide()

    @property
    def _slide(self) -> QWidget | None:
        """The projector may have replaced its slide since the last picture."""
        return self._reflected if shiboken6.isValid(self._reflected) else None

    def reflect(self, slide: QWidget | None) -> None:
        """Take a new picture of the slide. Over a deck's page it is clear, and only points."""
        if slide is not self._reflected:
            self._reflected, self._held = slide, None
        self.setVisible(slide is not None)
        self._picture = QPixmap()
        self.update()
        if slide and not slide.isHidden():
            ratio = self.devicePixelRatioF()
            self._picture = slide.grab().scaled(
                self.size() * ratio, mode=Qt.TransformationMode.SmoothTransformation
            )
            self._picture.setDevicePixelRatio(ratio)
            self.setAccessibleName(slide.accessibleName())

    def _on_slide(self, point: QPointF) -> QPointF:
        size = self._slide.size() if self._slide else QSize()
        return QPointF(
            point.x() * size.width() / self.width(), point.y() * size.height() / self.height()
        )

    def _on_chart(self, chart: Chart, point: QPointF) -> QPointF:
        assert self._slide
        return QPointF(chart.mapFrom(self._slide, self._on_slide(point)))

    def _chart_at(self, point: QPointF) -> Chart | None:
        if not self._slide or self._slide.isHidden():
            return None
        viewport = self._slide.childAt(self._on_slide(point).toPoint())
        chart = viewport and viewport.parent()
        return chart if isinstance(chart, Chart) else None

    def _hover_lines(self, point: QPointF) -> list[str]:
        chart = self._chart_at(point)
        return chart.hover_lines(self._on_chart(chart, point)) if chart else []

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            canvas, mouse = Canvas(painter, Theme(), self.size()), self._mouse
            if mouse is not None and (lines := self._hover_lines(mouse)):
                paint_tooltip(canvas, mouse, lines)
            self.hovering = canvas.written

    def _pass_on(self, event: QMouseEvent) -> None:
        if self._slide and (chart := self._held):
            at = self._on_chart(chart, event.position())
            buttons = event.button(), event.buttons(), event.modifiers()
            passed = QMouseEvent(event.type(), at, chart.mapToGlobal(at), *buttons)
            QCoreApplication.sendEvent(chart.viewport(), passed)
            chart.leaveEvent(QEvent(QEvent.Type.Leave))  # or the class would see its tooltip

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held = self._chart_at(event.position())
        self._pass_on(event)
        self.window().setFocus()  # out of any field, so that single keys work

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._held = None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._mouse = mouse = event.position()
        self._pass_on(event)
        chart, shapes = self._chart_at(mouse), Qt.CursorShape
        if chart and chart.chosen is not None:  # The mouse takes over from the keys.
            chart.chosen = None
            chart.viewport().update()
            self.reflect(self._slide)
        clickable = chart and chart.target_at(self._on_chart(chart, mouse))
        self.setCursor(shapes.PointingHandCursor if clickable else shapes.ArrowCursor)
        self.pointed.emit(self._on_slide(mouse).toPoint())
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._mouse = None
        self.pointed.emit(None)
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if chart := self._chart_at(event.position()):
            at = self._on_chart(chart, event.position())
            turn = event.pixelDelta(), event.angleDelta(), event.buttons(), event.modifiers()
            chart.wheelEvent(
                QWheelEvent(at, chart.mapToGlobal(at), *turn, event.phase(), event.inverted())
            )
