"""What every picture shares: painting in layers, things to click, and tooltips."""

from typing import NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from normlab.engine.experiments.experiment import Experiment
from normlab.gui.look.canvas import BOLD, LINE, Canvas, Written, wrapped
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Style, Theme
from normlab.gui.plot_data import Look, PlotData, Request
from normlab.gui.plots.hover import Tooltip, Words, paint_tooltip, words_at


class Target(NamedTuple):
    box: QRectF
    request: Request
    other: Request | None = None  # for the right button


def toggled(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(each for each in names if each != name) if name in names else (*names, name)


class Chart(Guarded, pg.GraphicsView):
    """`prepare` works things out from the data; `underlay` and `annotate` paint, in pixels.

    The scene's items lie between those two layers.
    """

    requested = Signal(object)  # a Request
    title = ""  # for screen readers
    lowest = True  # of stacked charts, only the lowest labels the steps

    def __init__(self, data: PlotData, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent, background=theme.paper)
        self.data, self.theme, self.em = data, theme, theme.font_px
        self.setViewportUpdateMode(self.ViewportUpdateMode.NoViewportUpdate)  # `refresh` repaints
        self.setCacheMode(self.CacheModeFlag.CacheNone)  # `underlay` changes with the data
        self.scene().setItemIndexMethod(self.scene().ItemIndexMethod.NoIndex)
        self.setAccessibleName(self.title)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)  # dropped files are the window's
        self.setMinimumSize(1, 1)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.written: list[Written] = []
        self.targets: list[Target] = []
        self.tooltips: list[Tooltip] = []  # what the pointer can ask about
        self.hovering: list[Written] = []  # the tooltip on show
        self.chosen: int | None = None  # among its choices, by keyboard
        self._pointer: QPointF | None = None
        self._revision = -1

    def prepare(self) -> None:
        pass

    def underlay(self, canvas: Canvas) -> None:
        pass

    def annotate(self, canvas: Canvas) -> None:
        pass

    def add_tooltip(self, box: QRectF, words: Words) -> None:
        """Say, while painting, what a part of the picture says under the pointer."""
        self.tooltips.append(Tooltip(box, words))

    def reading_at(self, pointer: QPointF) -> list[str]:
        """Return the tooltip for a place where none has been added."""
        return []

    def hover_lines(self, pointer: QPointF) -> list[str]:
        return words_at(self.tooltips, pointer) or self.reading_at(pointer)

    def choice(self, number: int) -> Target | None:
        """Return one of the targets that Left and Right step through. The number wraps around."""
        return None

    def target_at(self, pointer: QPointF) -> Target | None:
        return next((target for target in self.targets if target.box.contains(pointer)), None)

    def refresh(self) -> None:
        self.prepare()
        self._revision = self.data.revision
        self.viewport().update()

    def choose(self, direction: int) -> None:
        self.chosen = 0 if self.chosen is None else self.chosen + direction
        self.viewport().update()

    def _chosen_target(self) -> Target | None:
        return None if self.chosen is None else self.choice(self.chosen)

    def pick(self) -> None:
        if target := self._chosen_target():
            self.requested.emit(target.request)

    def styles(self, experiment: Experiment) -> list[Style]:
        return self.theme.styles(experiment.plans, self.data.view.highlight)

    def offer_run(self, box: QRectF, name: str, *facts: str) -> None:
        """A click on a run's label highlights it, and a right click hides it."""
        view = self.data.view
        hide = Look({"hide": toggled(view.hide, name)})
        highlight = Look({"highlight": toggled(view.highlight, name)})
        self.targets.append(Target(box, hide if name in view.hide else highlight, hide))
        action = "end the highlight" if name in view.highlight else "highlight this run"
        clicks = f"Click to {action}, or right-click to hide it."
        self.add_tooltip(box, [*facts, "Click to show this run." if name in view.hide else clicks])

    def paint_hint(self, canvas: Canvas, text: str) -> None:
        if not self.theme.exporting:
            lines = wrapped(self.theme, text, 0.7 * canvas.width, BOLD)
            for row, line in enumerate(lines):
                y = 0.62 * canvas.height + row * LINE * self.em
                canvas.place(
                    line, [(canvas.width / 2, y, (0.5, 0.5))], self.theme.muted, BOLD, True
                )

    # Painting

    def paint_onto(self, painter: QPainter) -> None:
        """Paint the whole chart onto a file."""
        canvas = Canvas(painter, self.theme, self.size())
        painter.save()  # A band leaves no pen, and without one an axis cannot measure its numbers.
        self._paint_background(canvas)
        painter.restore()
        self.paint_items(painter)
        self.paint_foreground(canvas)

    def paint_items(self, painter: QPainter) -> None:
        pass

    def paint_foreground(self, canvas: Canvas) -> None:
        self.annotate(canvas)

    def _paint_background(self, canvas: Canvas) -> None:
        canvas.painter.fillRect(self.rect(), self.theme.paper)
        self.written, self.targets, self.tooltips = canvas.written, [], []
        self.underlay(canvas)

    def drawBackground(self, painter: QPainter, _exposed: QRectF | QRect) -> None:
        painter.save()
        self._paint_background(Canvas(painter, self.theme, self.size()))
        painter.restore()

    def drawForeground(self, painter: QPainter, _exposed: QRectF | QRect) -> None:
        painter.save()
        canvas = Canvas(painter, self.theme, self.size())
        canvas.written = self.written
        canvas.hurried = bool(self.data.status) and not self.theme.exporting
        self.paint_foreground(canvas)
        pointer = self._pointer
        if target := self._chosen_target():
            canvas.rounded(target.box, None, Style(self.theme.ink, weight=0.8))
            pointer = target.box.center()
        canvas = Canvas(painter, self.theme, self.size())
        if pointer is not None and (lines := self.hover_lines(pointer)):
            paint_tooltip(canvas, pointer, lines)
        self.hovering = canvas.written
        painter.restore()

    # Events

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._revision != self.data.revision:  # Qt may repaint before the next frame is due
            self.refresh()
        super().paintEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.window().setFocus()  # out of any field, so that single keys work
        if target := self.target_at(event.position()):
            right = event.button() == Qt.MouseButton.RightButton
            self.requested.emit(target.other if right and target.other else target.request)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer, self.chosen = event.position(), None
        shapes = Qt.CursorShape
        clickable = self.target_at(event.position())
        self.viewport().setCursor(shapes.PointingHandCursor if clickable else shapes.ArrowCursor)
        self.viewport().update()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.viewport().update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
