"""The large arrow that shows the class where the lecturer's mouse is."""

from PySide6.QtCore import QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme

# Its outline from the tip, in shares of its height.
_ARROW = ((0, 0), (0, 0.86), (0.21, 0.67), (0.35, 1), (0.5, 0.93), (0.36, 0.62), (0.63, 0.62))
_HEIGHT, _RIM = 2.8, 0.15  # in ems
_STILL_MS = 3000
_FRAME_MS = 30  # Each move repaints the chart beneath, and a mouse reports far more often.
_FADE_FRAMES = 10


class Pointer(Guarded, QWidget):
    """It lies over the slide and is no part of it, so no export has it."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = Theme()
        self._wanted = QPoint()
        self._frames_left = 0  # until it has faded
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()
        self._moving = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._moving.timeout.connect(self._follow)
        self.still = QTimer(self, singleShot=True)
        self.still.timeout.connect(self._fade)

    @property
    def _tip(self) -> QPoint:
        return QPoint(1, 1) * (self._theme.px(_RIM) + 1)

    @property
    def spot(self) -> QPoint:
        """Where it points, in its parent's pixels."""
        return self.pos() + self._tip

    def apply_theme(self, theme: Theme) -> None:
        self._theme = theme
        side = theme.px(_HEIGHT) + 2 * self._tip.x()
        self.resize(side, side)

    def point_at(self, spot: QPoint) -> None:
        self._wanted = spot
        if not self._moving.isActive():
            self._moving.start()

    def put_away(self) -> None:
        self._moving.stop()
        self.still.stop()
        self.hide()

    def _follow(self) -> None:
        self._frames_left = _FADE_FRAMES
        self.move(self._wanted - self._tip)
        self.show()
        self.update()
        self.still.start(_STILL_MS)

    def _fade(self) -> None:
        self._frames_left -= 1
        if self._frames_left:
            self.update()
            self.still.start(_FRAME_MS)
        else:
            self.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, height = self._theme, self._theme.px(_HEIGHT)
        rim = QPen(theme.paper, theme.px(_RIM))  # which parts it from a dark page
        rim.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(self._frames_left / _FADE_FRAMES)
            painter.translate(self._tip)
            painter.setPen(rim)
            painter.setBrush(theme.ink)
            painter.drawPolygon([QPointF(x, y) * height for x, y in _ARROW])
