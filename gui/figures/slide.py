"""A slide: a headline, and the view's figure. The desk, the projector and the PDF
each have one.
"""

from collections.abc import Iterator

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtWidgets import QWidget

from normlab.engine.wording.script import Script
from normlab.gui.figures.ballot import Ballot
from normlab.gui.figures.cards import RunCards
from normlab.gui.figures.catalogue import FIGURES
from normlab.gui.figures.figure import Figure
from normlab.gui.figures.slide_words import SLIDE_MARGIN, SlideWords
from normlab.gui.look.canvas import Canvas, Painted
from normlab.gui.look.theme import Theme
from normlab.gui.plot_data import PlotData


class Slide(Painted):
    requested = Signal(object)

    def __init__(self, data: PlotData, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(theme, parent)
        self._data, self.script = data, Script()
        self._figures: dict[str, Figure] = {}  # each is built when first shown
        self._words: SlideWords | None = None
        self._laid_out: object = None
        self.ballot = Ballot(data, theme, self)
        self.ballot.hide()
        self.evidence = RunCards(data, theme, self)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    @property
    def figure(self) -> Figure:
        if (name := self._data.view.show) not in self._figures:
            self._figures[name] = FIGURES[name](self._data, self.theme, self)
            self._figures[name].requested.connect(self.requested)
        return self._figures[name]

    def choice_boxes(self) -> dict[str, QRectF]:
        """Return each choice's card or pill on this slide, by its letter."""
        if self.ballot.isHidden():
            return self._words.pills if self._words else {}
        return {key: box.translated(self.ballot.pos()) for key, box in self.ballot.cards.items()}

    def show_script(self, script: Script) -> None:
        for _ in self.frame(script):
            pass

    def frame(self, script: Script) -> Iterator[None]:
        """Bring everything up to date, yielding before each chart."""
        figure, margin = self.figure, self.theme.px(SLIDE_MARGIN)
        width, self.script = self.width() - 2 * margin, script
        pictured = script.pictured
        voting = pictured and script.asking and self._data.nothing_to_draw
        if not self._words or self._laid_out != (script, self.size(), voting):
            self._laid_out = script, self.size(), voting
            self._words = SlideWords(script, self.theme, self.size(), pills=not voting)
            said = [script.title, script.overline, script.page.text, *script.page.choices]
            self.setAccessibleName(" ".join(filter(None, [*said, script.detail, *script.points])))
            self.update()
        top, bottom = round(self._words.bottom), self.height() - margin // 2
        self.ballot.setVisible(voting)
        if voting:
            self.ballot.choices = script.page.choices
            self.ballot.setGeometry(margin, top, width, max(1, bottom - top))
            self.ballot.update()
        charted = pictured and not voting
        if script.evidence:
            height = self.evidence.height_within(width, 0.42 * self.height() - top + margin)
            bottom -= height
            self.evidence.setGeometry(margin, bottom, width, height)
        self.evidence.setVisible(script.evidence and charted)
        figure.under_headline = script.teaching
        figure.setGeometry(margin, top, width, max(1, bottom - top))
        figure.lay_out()
        for each in self._figures.values():
            each.setVisible(each is figure and charted)
        for chart in figure.charts:
            yield
            chart.refresh()

    def paint(self, canvas: Canvas) -> None:
        if self._words:
            self._words.paint(canvas)
