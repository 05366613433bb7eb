"""The Lab's picture: a headline over the loss and its rate, with the fans beside them."""

import math

from PySide6.QtCore import QRectF

from normlab.engine.training.verdicts import MEAN_STEPS
from normlab.engine.wording.headline import headline
from normlab.gui.figures.equation_key import KeyedRun
from normlab.gui.figures.figure import ChartPlace, Entry
from normlab.gui.figures.race_figures import RaceFigure
from normlab.gui.plot_data import FEW_RUNS
from normlab.gui.plots.loss import LossChart
from normlab.gui.plots.loss_range import range_near_baseline
from normlab.gui.plots.rate import RateChart, rate_varies
from normlab.gui.plots.signal_rows import SignalRowsChart, has_equations

_CUE = "Press Play."
_FANS_SHARE, _NARROW_FANS_SHARE, _CROWDED_FANS_SHARE = 0.39, 0.36, 0.46  # of the width
_WIDE_PLOT, _WIDE_FIGURE = 32, 52  # ems


class LabLossChart(LossChart):
    headlined, least_left = True, 3.4

    def set_time_axis(self) -> None:
        """Where the names would squeeze the plot, they wrap."""
        crowded = len(self.data.race.experiment.plans) > FEW_RUNS
        narrow = self.width() < _WIDE_PLOT * self.em
        self.label_width = math.inf if crowded else (6.8 if narrow else 10) * self.em
        super().set_time_axis()

    def trimmed(self, steady: tuple[float, float], usual: float) -> tuple[float, float]:
        """The picture is about what happens at the baseline and below it."""
        opening = min(2 * MEAN_STEPS, self.data.race.experiment.steps // 10)
        curves = [line.run.history.mean_loss[opening:] for line in self.lines]
        near = range_near_baseline(curves, usual, steady)
        self._closed_in = near != steady
        return near


class LabRateChart(RateChart):
    least_left = LabLossChart.least_left


class LabFigure(RaceFigure):
    show_in, subject = "lab", "The loss beside the signal"

    def places(self) -> list[ChartPlace]:
        return [
            ChartPlace(LabLossChart),
            ChartPlace(LabRateChart, 7.5 if rate_varies(self.source()) else 6.4),
            ChartPlace(SignalRowsChart),
        ]

    def chart_boxes(self, places: list[ChartPlace], room: QRectF) -> list[QRectF]:
        share = _FANS_SHARE
        if self.shows_equations() and len(self.source().plans) > FEW_RUNS:
            share = _CROWDED_FANS_SHARE
        elif room.width() < _WIDE_FIGURE * self.theme.font_px:
            share = _NARROW_FANS_SHARE
        fans = room.adjusted((1 - share) * room.width(), 0, 0, 0)
        curves = room.adjusted(0, 0, -fans.width() - 0.5 * self.theme.font_px, 0)
        return [*super().chart_boxes(places[:-1], curves), fans]

    def headline(self) -> str:
        if self.under_headline:
            return ""
        data = self.data
        histories = {run.tag: run.history for run in data.runs()}
        words = headline(histories, data.view.cursor, data.tells_incidents)
        waiting = data.idle_hint and not (data.step or self.theme.exporting)
        return f"{words} {_CUE}" if waiting else words

    def usual_title(self) -> str:
        """The headline stands in place of a subject."""
        return self.source().title

    def entries(self) -> list[Entry]:
        """Runs are named at their curves. Only a name that is too long for that is listed."""
        return [each for each in super().entries() if not each.line or each.text.startswith("#")]

    def shows_equations(self) -> bool:
        return has_equations(self.data, self.theme)

    def keyed_runs(self) -> list[KeyedRun]:
        """Each equation stands with its fans."""
        return []

    def note(self) -> str:
        repeats = self.source().repeats
        if repeats == 1:
            return ""
        subject = "The fans" if self.under_headline else "The headline and the fans"
        return f"Lines: the median of {repeats} seeds. {subject}: a typical seed."
