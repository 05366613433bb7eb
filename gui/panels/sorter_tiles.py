"""The sorter's grid of thumbnails. Only those in view are drawn."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import (
    QItemSelection,
    QItemSelectionModel,
    QMimeData,
    QPoint,
    QRect,
    QSignalBlocker,
    QSize,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import (
    QDrag,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QImage,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from normlab.engine.base.errors import InputError
from normlab.engine.formats.decks import DeckPage, DeckRange
from normlab.engine.formats.sources import lesson_title
from normlab.engine.formats.tiles import Tile
from normlab.gui.figures.thumbnails import lesson_thumbnail
from normlab.gui.look.canvas import printable
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme
from normlab.gui.state.arrangement import Arrangement
from normlab.gui.state.drafts import as_edited
from normlab.gui.state.lecture import Lecture

OWN_TILES = "application/x-normlab-tiles"  # what a drag within the grid carries
_PICTURE = QSize(208, 117)
_MARGIN, _CAPTION = 10, 40  # pixels
_EDGE = 48  # A drag within this many pixels of the top or bottom scrolls.
_WRAPPED = Qt.TextFlag.TextWordWrap


def files_in(mime: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()]


def _pages(missing: DeckRange) -> str:
    if missing.first == missing.last:
        return f"page {missing.first}"
    if missing.last:
        return f"pages {missing.first}–{missing.last}"
    return "all pages" if missing.first == 1 else f"from page {missing.first}"


class TileGrid(Guarded, QListWidget):
    """Its rows are blank and only take the selection. The pictures are painted over them."""

    moved = Signal(int)  # the selection, to before this row
    dropped = Signal(object, int)  # paths, before this row

    def __init__(self, lecture: Lecture, arrangement: Arrangement) -> None:
        super().__init__()
        self._arrangement, self._document = arrangement, lecture.workspace.document
        self._images = lecture.playlist.images
        self._theme = Theme()
        self._tiles: Sequence[Tile] = ()
        self._titles: dict[Path, str] = {}
        self._lessons: dict[Path, QImage | str] = {}  # each one's picture, or why it has none
        self._dragged_to: QPoint | None = None
        self._scrolling = QTimer(self, interval=20)
        self._scrolling.timeout.connect(self._scroll_under_drag)
        self._next_lesson = QTimer(self, singleShot=True, interval=1)  # Keys are heard in between.
        self._next_lesson.timeout.connect(self._draw_a_lesson)
        self.setAccessibleName("Pages and lessons")
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setWrapping(True)
        self.setUniformItemSizes(True)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QListWidget.DragDropMode.DragDrop)
        self.setDropIndicatorShown(False)
        self.setFrameShape(QListWidget.Shape.NoFrame)
        self.itemSelectionChanged.connect(self._note_selection)
        self._images.ready.connect(self._repaint)

    @property
    def columns(self) -> int:
        return max(1, self.viewport().width() // (_PICTURE.width() + 2 * _MARGIN))

    def apply_theme(self, theme: Theme) -> None:
        self._theme = theme
        chosen = theme.faded(theme.accent, 0.3).name()
        self.setStyleSheet(
            f"QListWidget {{ background: {theme.panel.name()}; outline: none }}"
            f"QListWidget::item:selected {{ background: {chosen}; border-radius: 6px }}"
        )
        self.forget_lessons()

    def forget_lessons(self) -> None:
        """They may have been edited since they were drawn."""
        self._titles.clear()
        self._lessons.clear()
        self._repaint()

    def _repaint(self) -> None:
        self.viewport().update()

    # Rows

    def refresh(self) -> None:
        self._tiles = tiles = self._arrangement.tiles
        size = _PICTURE + QSize(2 * _MARGIN, 2 * _MARGIN + _CAPTION)
        rows = [row for row in self._arrangement.selection if row < len(tiles)]
        with QSignalBlocker(self):
            while self.count() > len(tiles):
                self.takeItem(self.count() - 1)
            while self.count() < len(tiles):
                QListWidgetItem(self).setSizeHint(size)
            for row, tile in enumerate(tiles):
                self.item(row).setData(Qt.ItemDataRole.AccessibleTextRole, self._caption(tile))
            selection = QItemSelection()
            for row in rows:
                selection.select(self.model().index(row, 0), self.model().index(row, 0))
            if rows and rows != self._selected_rows():
                self.setCurrentRow(rows[-1])
                self.scrollToItem(self.item(rows[-1]))
            self.selectionModel().select(
                selection, QItemSelectionModel.SelectionFlag.ClearAndSelect
            )
        self._note_selection()
        self._repaint()

    def show_selection(self) -> None:
        """Scroll there once the window has laid the grid out."""
        QTimer.singleShot(0, self, lambda: self.scrollTo(self.currentIndex()))

    def _selected_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectedIndexes())

    def _note_selection(self) -> None:
        self._arrangement.selection = self._selected_rows()

    def _caption(self, tile: Tile) -> str:
        if isinstance(tile, DeckPage):
            return f"Page {tile.number} of {tile.deck.name}"
        if isinstance(tile, DeckRange):
            return f"{tile.deck.name}, {_pages(tile)}"
        if tile not in self._titles:
            copy = self._document.copy_of(tile)
            self._titles[tile] = (copy and copy.experiment.title) or lesson_title(tile)
        return self._titles[tile]

    def _rows_in_view(self) -> list[int]:
        view = self.viewport().rect()
        return [row for row in range(self.count()) if view.intersects(self._box(row))]

    def _box(self, row: int) -> QRect:
        return self.visualItemRect(self.item(row))

    # Pictures

    def _picture(self, tile: Tile) -> QImage | str:
        """Return a tile's picture, or the words that stand in for it."""
        if isinstance(tile, DeckRange):
            return "Not available just now, but kept in the lecture. Double-click to see why."
        if isinstance(tile, DeckPage):
            return self._images.image(tile, _PICTURE * self.devicePixelRatioF()) or ""
        if tile not in self._lessons:
            self._next_lesson.start()
        return self._lessons.get(tile, "")

    def _draw_a_lesson(self) -> None:
        for tile in (self._tiles[row] for row in self._rows_in_view()):
            if isinstance(tile, Path) and tile not in self._lessons:
                self._lessons[tile] = ""  # so that a fault is not met at every repaint
                try:
                    experiment = as_edited(self._document, tile)
                    size = _PICTURE * self.devicePixelRatioF()
                    self._lessons[tile] = lesson_thumbnail(experiment, self._theme, size)
                except InputError as error:
                    self._lessons[tile] = str(error)
                self._repaint()
                return

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setFont(self._theme.font())
            for row in reversed(self._rows_in_view()):  # The page asked for last is drawn first.
                self._paint_tile(painter, row)
            if self._dragged_to is not None:
                row, after = self._gap_at(self._dragged_to)
                box = self._box(row)
                left = box.right() - 3 if after else box.left()
                painter.fillRect(left, box.top(), 4, box.height(), self._theme.accent)

    def _paint_tile(self, painter: QPainter, row: int) -> None:
        theme, tile = self._theme, self._tiles[row]
        frame = QRect(self._box(row).topLeft() + QPoint(_MARGIN, _MARGIN), _PICTURE)
        painter.fillRect(frame, theme.paper)
        if isinstance(picture := self._picture(tile), QImage):
            size = picture.size().scaled(_PICTURE, Qt.AspectRatioMode.KeepAspectRatio)
            fitted = QRect(QPoint(), size)
            fitted.moveCenter(frame.center())
            painter.drawImage(fitted, picture)
        else:
            painter.setPen(theme.fault)
            centred = Qt.AlignmentFlag.AlignCenter | _WRAPPED
            painter.drawText(frame.adjusted(6, 4, -6, -4), centred, printable(picture))
        live = isinstance(tile, Path)
        painter.setPen(QPen(theme.accent, 2) if live else QPen(theme.rule))
        painter.drawRect(frame)
        painter.setPen(theme.ink if live else theme.muted)
        under = QRect(frame.left(), frame.bottom() + 5, frame.width(), _CAPTION)
        caption = printable(self._caption(tile))
        room = round(1.7 * under.width())  # Two lines, less what their breaks waste.
        short = painter.fontMetrics().elidedText(caption, Qt.TextElideMode.ElideRight, room)
        painter.drawText(under, _WRAPPED, short)

    # Dragging

    def startDrag(self, _actions: Qt.DropAction) -> None:
        mime = QMimeData()
        mime.setData(OWN_TILES, b"")
        drag = QDrag(self)
        drag.setMimeData(mime)
        picture = self.viewport().grab(self._box(self.currentRow()))
        drag.setPixmap(picture.scaledToWidth(picture.width() // 2))
        drag.exec(Qt.DropAction.MoveAction)

    def _gap_at(self, point: QPoint) -> tuple[int, bool]:
        """Return the tile that a drop here would go beside, and whether it would go after it."""
        for row in self._rows_in_view():
            box = self._box(row)
            ends_line = row + 1 == self.count() or self._box(row + 1).top() > box.top()
            if point.y() <= box.bottom() and (point.x() <= box.right() or ends_line):
                return row, point.x() > box.center().x()
        return self.count() - 1, True

    def _accept(self, event: QDropEvent) -> None:
        """A file is only ever copied: told of a move, a file manager would delete it."""
        own = event.mimeData().hasFormat(OWN_TILES)
        event.setDropAction(Qt.DropAction.MoveAction if own else Qt.DropAction.CopyAction)
        event.setAccepted(own or bool(files_in(event.mimeData())))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self._accept(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        self._accept(event)
        self._dragged_to = event.position().toPoint()
        if not self._scrolling.isActive():
            self._scrolling.start()
        self._repaint()

    def _scroll_under_drag(self) -> None:
        """The nearer the edge, the faster."""
        if self._dragged_to is not None:
            y, bar = self._dragged_to.y(), self.verticalScrollBar()
            depth = min(y - _EDGE, 0) + max(y + _EDGE - self.viewport().height(), 0)
            bar.setValue(bar.value() + depth)

    def dragLeaveEvent(self, _event: QDragLeaveEvent) -> None:
        self._dragged_to = None
        self._scrolling.stop()
        self._repaint()

    def dropEvent(self, event: QDropEvent) -> None:
        self.dragLeaveEvent(QDragLeaveEvent())
        self._accept(event)
        row, after = self._gap_at(event.position().toPoint())
        if event.mimeData().hasFormat(OWN_TILES):
            self.moved.emit(row + after)
        else:
            self.dropped.emit(files_in(event.mimeData()), row + after)
        self.setFocus()
