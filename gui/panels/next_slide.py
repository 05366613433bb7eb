"""A small picture of the next slide. It is drawn once for each change, a part at a time."""

from collections.abc import Generator

from PySide6.QtCore import QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QHideEvent, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from normlab.engine.formats.decks import DeckPage
from normlab.gui.figures.thumbnails import draw_thumbnail
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme
from normlab.gui.plot_data import PlotData
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preview import Preview, UpNext

_TALLEST = 0.75  # This is a share of its width, for a slide that stands upright.
_WAIT_MS = 100  # The class's own slide comes first.
_BETWEEN_PARTS_MS = 8


def _results_in(data: PlotData) -> object:
    """Return something that changes whenever the picture gains a result."""
    return (
        data.race.experiment,
        [(len(run.history), run.answer and run.answer.step) for run in data.runs()],
        [len(history) for history in data.race.ghosts.values()],
        data.probe and len(data.probe.rows),
        data.sweep and len(data.sweep.cells),
    )


class NextSlide(Guarded, QWidget):
    def __init__(self, lecture: Lecture, up_next: UpNext) -> None:
        super().__init__()
        self._workspace, self._up_next = lecture.workspace, up_next
        self._images = lecture.playlist.images
        self.picture = QImage()
        self._page: DeckPage | None = None
        self._pictured: object = None  # all that the picture depends on, but for results
        self._results: object = None
        self._drawing: Generator[None, None, None] | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._draw_a_part)
        self._images.ready.connect(self._show_page)

    @property
    def busy(self) -> bool:
        return self._drawing is not None

    @property
    def _pixels(self) -> QSize:
        return self.size() * self.devicePixelRatioF()

    def refresh(self, theme: Theme, full_size: QSize) -> None:
        """`theme` and `full_size` are those of the projector's slide."""
        shape = min(full_size.height() / max(1, full_size.width()), _TALLEST)
        self.setFixedHeight(round(shape * self.width()))
        slide = self._up_next.slide()
        self.setVisible(slide is not None)
        self._page = slide if isinstance(slide, DeckPage) else None
        if isinstance(slide, Preview):
            self.setAccessibleName(f"Next: {slide.script.page.text}")
            self._follow(slide, theme, full_size)
        else:
            self.setAccessibleName(f"Next: page {slide.number}" if slide else "")
            self._drawing = self._pictured = None
            self._show_page()

    def _show_page(self) -> None:
        if self._page:
            self.picture = self._images.image(self._page, self._pixels) or QImage()
            self.update()

    def _follow(self, preview: Preview, theme: Theme, full_size: QSize) -> None:
        """New results wait until the work rests, so that the preview never slows it."""
        pictured = preview.script, preview.data.view, theme, full_size, self._pixels
        results = self._results
        if not (self._workspace.playback.playing or self._workspace.work.playing):
            self._up_next.ask_ahead()
            results = _results_in(preview.data)
        if (pictured, results) != (self._pictured, self._results):
            self._pictured, self._results = pictured, results
            self._drawing = self._draw(preview, theme, full_size)
            self._timer.start(_WAIT_MS)

    def _draw(
        self, preview: Preview, theme: Theme, full_size: QSize
    ) -> Generator[None, None, None]:
        preview = preview._replace(data=preview.data.frozen())
        self.picture = yield from draw_thumbnail(preview, theme, full_size, self._pixels)
        self.update()

    def _draw_a_part(self) -> None:
        drawing, self._drawing = self._drawing, None
        for _ in drawing or ():
            self._drawing = drawing
            self._timer.start(_BETWEEN_PARTS_MS)
            return

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # A drawing under way holds a whole slide.
            self._drawing = self._pictured = None

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.picture.isNull():
            box = QRectF(self.rect())
            size = self.picture.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
            box.setSize(size)
            box.moveLeft((self.width() - size.width()) // 2)
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(box, self.picture)
                painter.setPen(Theme().rule)
                painter.drawRect(box.adjusted(0, 0, -1, -1))
