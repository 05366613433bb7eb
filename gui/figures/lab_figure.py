"""The Lab's picture: a headline over the loss and its rate, with the fans beside them."""

from PySide6.QtCore import QRectF

from normlab.engine.wording.headline import headline
from normlab.gui.figures.figure import ChartPlace, Entry
from normlab.gui.figures.race_figures import RaceFigure
from normlab.gui.plots.loss import LossChart
from normlab.gui.plots.rate import RateChart
from normlab.gui.plots.signal_rows import SignalRowsChart

_CUE = "Press Play."
_FANS_SHARE = 0.39  # of the width


class LabLossChart(LossChart):
    headlined = True


class LabFigure(RaceFigure):
    show_in, subject = "lab", "The loss beside the signal"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(LabLossChart), ChartPlace(RateChart, 7.5), ChartPlace(SignalRowsChart)]

    def chart_boxes(self, places: list[ChartPlace], room: QRectF) -> list[QRectF]:
        fans = room.adjusted((1 - _FANS_SHARE) * room.width(), 0, 0, 0)
        curves = room.adjusted(0, 0, -fans.width() - 0.5 * self.theme.font_px, 0)
        return [*super().chart_boxes(places[:-1], curves), fans]

    def headline(self) -> str:
        data = self.data
        words = headline({run.tag: run.history for run in data.runs()}, data.view.cursor)
        waiting = data.idle_hint and not (data.step or self.theme.exporting)
        return f"{words} {_CUE}" if waiting else words

    def usual_title(self) -> str:
        """The headline stands in place of a subject."""
        return self.source().title

    def entries(self) -> list[Entry]:
        """Runs are named at their curves. Only a name that is too long for that is listed."""
        return [each for each in super().entries() if not each.line or each.text.startswith("#")]

    def note(self) -> str:
        repeats = self.source().repeats
        if repeats == 1:
            return ""
        return f"Lines: the median of {repeats} seeds. The headline and the fans: a typical seed."
