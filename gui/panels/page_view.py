"""The page of a deck that is on show, fitted whole and drawn at the screen's own pixels."""

from PySide6.QtCore import QPointF, QRect, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from normlab.engine.formats.decks import DeckPage
from normlab.gui.look.guarded import Guarded
from normlab.gui.state.playlist import Playlist

_AHEAD = (2, -1, 1)  # places from the one on show; the last to be ordered is drawn first


class PageView(Guarded, QWidget):
    def __init__(self, playlist: Playlist, parent: QWidget) -> None:
        super().__init__(parent)
        self._playlist, self._images = playlist, playlist.images
        self.page: DeckPage | None = None
        self.image: QImage | None = None  # of that page, and never of another
        self._surround = QColor("black")
        self._rim: QColor | None = None
        self._prepared: tuple[list[DeckPage], QSize] | None = None
        self._has_shown = False
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.hide()
        self._images.ready.connect(self._fetch)
        self._images.deck_changed.connect(self._forget_neighbours)

    @property
    def pixels(self) -> QSize:
        ratio = self.devicePixelRatioF()
        return QSize(int(self.width() * ratio), int(self.height() * ratio))

    def set_colours(self, surround: QColor, rim: QColor | None) -> None:
        if (surround, rim) != (self._surround, self._rim):
            self._surround, self._rim = surround, rim
            self.update()

    def refresh(self, room: QRect) -> None:
        """Show the lecture's page, or during a lesson hide, and get the next pages ready."""
        page = self._playlist.page
        if page or not self._has_shown:  # At the desk, a page has more room than a lesson.
            self.setGeometry(room)
        if page != self.page:
            self.page, self.image = page, None
            self.setAccessibleName(f"{page.deck.name}, page {page.number}" if page else "")
            self.update()
        self._has_shown |= page is not None
        self.setVisible(page is not None)
        self._prepare_neighbours()
        self._fetch()

    def _forget_neighbours(self) -> None:
        self._prepared = None

    def _prepare_neighbours(self) -> None:
        items, position = self._playlist.items, self._playlist.position
        near = [items[position + step] for step in _AHEAD if 0 <= position + step < len(items)]
        pages = [item for item in near if isinstance(item, DeckPage)]
        if (pages, self.pixels) != self._prepared:
            self._prepared = pages, self.pixels
            for page in pages:
                self._images.image(page, self.pixels)

    def _fetch(self) -> None:
        if page := self.page:
            image = self._images.image(page, self.pixels) or self._images.largest(page)
            if image and image is not self.image:
                self.image = image
                self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self._surround)
            if not (image := self.image):
                return
            room, size = self.pixels, image.size()
            if min(room.width() - size.width(), room.height() - size.height()):  # a stand-in
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                size = size.scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
            spare, ratio = room - size, self.devicePixelRatioF()
            corner = QPointF(spare.width() // 2, spare.height() // 2)
            box = QRectF(corner / ratio, QSizeF(size) / ratio)
            painter.drawImage(box, image)
            if self._rim:
                painter.setPen(QPen(self._rim, 0))  # one of the screen's pixels wide
                painter.drawRect(box.adjusted(0, 0, -1 / ratio, -1 / ratio))
