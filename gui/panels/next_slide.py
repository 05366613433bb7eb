"""A small picture of the next slide: its own words, and a named space where its figure will be."""

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QPainter

from normlab.engine.wording.script import as_plain_prose
from normlab.gui.figures.ballot import tiles
from normlab.gui.figures.slide_words import SLIDE_MARGIN, SlideWords
from normlab.gui.look.canvas import Canvas, Painted, Type
from normlab.gui.look.prose import fitted
from normlab.gui.look.theme import Style, Theme
from normlab.gui.state.preview import Preview

_TALLEST = 0.75  # This is a share of its width, for a slide that stands upright.
_NAME_TYPES = (Type(2), Type(1.5), Type(1))


class NextSlide(Painted):
    """It is laid out at the projector's size and then scaled, so its lines break as they will."""

    def __init__(self) -> None:
        super().__init__(Theme())
        self.preview: Preview | None = None
        self._full_size = QSize(1280, 720)

    def show_preview(self, preview: Preview | None, theme: Theme, full_size: QSize) -> None:
        if (preview, theme, full_size) != (self.preview, self.theme, self._full_size):
            self.preview, self.theme, self._full_size = preview, theme, full_size
            self.update()
        shape = min(full_size.height() / max(1, full_size.width()), _TALLEST)
        self.setFixedHeight(round(shape * self.width()))
        self.setVisible(preview is not None)

    def paint_onto(self, painter: QPainter) -> None:
        size = self._full_size
        if size.isEmpty():
            return
        scale = min(self.width() / size.width(), self.height() / size.height())
        painter.scale(scale, scale)
        canvas = Canvas(painter, self.theme, size)
        self.paint(canvas)
        self.written = canvas.written

    def paint(self, canvas: Canvas) -> None:
        if not self.preview:
            return
        theme, size, script = self.theme, self._full_size, self.preview.script
        canvas.rounded(QRectF(0, 0, size.width(), size.height()), theme.paper, Style(theme.rule))
        words = SlideWords(script, theme, size, pills=not self.preview.voting)
        words.paint(canvas)
        margin = theme.px(SLIDE_MARGIN)
        width, height = size.width() - 2 * margin, size.height() - words.bottom - margin
        if not script.pictured or height <= 0:
            return
        picture = as_plain_prose(self.preview.picture)
        names = script.page.choices if self.preview.voting else (picture,)
        room = QRectF(margin, words.bottom, width, height)
        for name, box in zip(names, tiles(room, len(names), 4, margin), strict=True):
            canvas.rounded(box, theme.panel)
            prose = fitted(name, theme, box.width() - margin, box.height(), _NAME_TYPES)
            x, y = box.center().x() - prose.width / 2, box.center().y() - prose.height / 2
            prose.paint(canvas, x, y, theme.muted)
