"""The strip under the slide at the desk: the beat's paragraph, or else the results in words."""

from collections.abc import Iterator

from PySide6.QtWidgets import QWidget

from normlab.engine.experiments.view import Work
from normlab.engine.wording.script import Script
from normlab.gui.figures.cards import RunCards
from normlab.gui.look.theme import Theme
from normlab.gui.panels.paragraph import Paragraph
from normlab.gui.panels.sweep_table import SweepTable
from normlab.gui.plots.cell_curves import CellCurvesChart
from normlab.gui.state import narration
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.workspace import Workspace

_SHARE = 0.2  # of the stage's height, at most
_WAITING = "The models are at work. The explanation follows when they are done."
_PARAGRAPH_HEIGHT = 7  # in ems


class UnderSlide(QWidget):
    def __init__(self, workspace: Workspace, lecture: Lecture) -> None:
        super().__init__()
        self._workspace, self._lecture = workspace, lecture
        self.paragraph = Paragraph(self)
        self.evidence = RunCards(workspace.data, Theme(), self)
        self.table: SweepTable | None = None  # This and the curves are built on first use.
        self._curves: CellCurvesChart | None = None

    def refresh(self, theme: Theme, script: Script, width: int, stage_height: int) -> None:
        data = self._workspace.data
        most = round(_SHARE * stage_height)
        lead = narration.guidance(self._lecture)
        prose = narration.paragraph(self._lecture)
        with_prose = bool(lead or prose)
        with_table = data.view.work is Work.SWEEP and data.sweep is not None and not with_prose
        with_cards = (
            data.view.show == "train" and script.pictured and not (script.evidence or with_prose)
        )
        if self._lecture.running and not (with_prose or with_cards or with_table):
            prose = _WAITING
            with_prose = self.height() > 0
        self._apply_theme(theme)
        # The strip holds its height through a lesson, so that the picture stays put.
        lesson = self._workspace.experiment.lesson
        explained = with_prose or (lesson and any(beat.paragraph for beat in lesson.beats))
        height = theme.px(_PARAGRAPH_HEIGHT) if explained else 0
        if with_cards:
            height = max(height, self.evidence.height_within(width, height or most))
        if with_table:
            height = height or most
            self._place_sweep(theme, width, height)
        self.setFixedHeight(height)
        self.paragraph.say(lead, prose, theme)
        for part, shown in ((self.paragraph, with_prose), (self.evidence, with_cards)):
            part.setGeometry(0, 0, width, height)
            part.setVisible(shown)
        if self.table:
            self.table.setVisible(with_table)
        if self._curves:
            self._curves.setVisible(with_table and self._workspace.sweep.playing)

    def _apply_theme(self, theme: Theme) -> None:
        if self.evidence.theme != theme:
            stale: list[QWidget | None] = [self.evidence, self._curves]
            for old in filter(None, stale):
                old.hide()
                old.deleteLater()
            self.evidence = RunCards(self._workspace.data, theme, self)
            self._curves = None

    def _place_sweep(self, theme: Theme, width: int, height: int) -> None:
        data = self._workspace.data
        if not self.table:
            self.table = SweepTable(data)
            self.table.setParent(self)
        self._curves = self._curves or CellCurvesChart(data, theme, self)
        split = width * 2 // 3 if self._workspace.sweep.playing else width
        self.table.setGeometry(0, 0, split, height)
        self._curves.setGeometry(split, 0, width // 3, height)

    def sweep_frame(self) -> Iterator[None]:
        """Bring a sweep's table and curves up to date, yielding before each."""
        for part in (self.table, self._curves):
            if part and not part.isHidden():
                yield
                part.refresh()
