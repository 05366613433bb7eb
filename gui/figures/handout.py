"""A page of a handout: a slide, and under it the paragraph that explains it."""

import math

from PySide6.QtCore import QRectF

from normlab.gui.figures.slide import Slide
from normlab.gui.figures.slide_words import SLIDE_MARGIN
from normlab.gui.look.canvas import Canvas, Painted, Type
from normlab.gui.look.prose import Prose

_TYPE = Type(1.1)
_HEIGHT_PER_WIDTH = 210 / 297  # A4 paper, on its side


class HandoutPage(Painted):
    """It takes the slide as its child, and grows taller if the paragraph needs more room."""

    def __init__(self, slide: Slide) -> None:
        super().__init__(slide.theme)
        self._margin, self._top = self.theme.px(SLIDE_MARGIN), slide.height()
        width = slide.width()
        self._prose = Prose(slide.script.paragraph, self.theme, width - 2 * self._margin, _TYPE)
        needed = self._top + self._prose.height + 2 * self._margin
        self.resize(width, math.ceil(max(needed, width * _HEIGHT_PER_WIDTH)))
        slide.setParent(self)
        slide.move(0, 0)
        slide.show()

    def paint(self, canvas: Canvas) -> None:
        if self._prose.height:
            rule = QRectF(self._margin, self._top, self.width() - 2 * self._margin, 1)
            canvas.painter.fillRect(rule, self.theme.ink)
            self._prose.paint(canvas, self._margin, self._top + self._margin, self.theme.ink)
