"""A task's picture. It has no legend, note or colour that follows from a run's settings."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QColor, QResizeEvent

from normlab.engine.experiments.plan import RunPlan
from normlab.gui.figures.figure import ChartPlace, Entry
from normlab.gui.figures.race_figures import RaceFigure
from normlab.gui.look.theme import Style, Theme
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.loss import LossChart
from normlab.gui.plots.metric_curves import CurveChart
from normlab.gui.plots.profile import ProfileChart
from normlab.gui.plots.rate import RateChart
from normlab.gui.practice.runs import CHANGED, CURED, HEALTHY, SICK, TREATED

# No placement has these colours. A treatment may change nothing, so its dashes let the sick run
# show through.
_STYLES = {
    HEALTHY: Style(QColor("#8A8F98")),
    SICK: Style(QColor("#C2186B")),
    CHANGED: Style(QColor("#C2186B")),
    TREATED: Style(QColor("#00A5B5"), (3, 2)),
    CURED: Style(QColor("#00A5B5")),
}


@dataclass(frozen=True)
class PartsTheme(Theme):
    """It colours a run by its part in the task."""

    def styles(self, plans: Sequence[RunPlan], highlight: Collection[str] = ()) -> list[Style]:
        any_highlighted = any(plan.name in highlight for plan in plans)
        styles = []
        for plan in plans:
            style = _STYLES[plan.name]
            if self.dark:
                style = style._replace(colour=self.legible(style.colour))
            if any_highlighted and plan.name not in highlight:
                style = Style(self.faded(style.colour, 0.35), style.dashes, 0.6)
            styles.append(style)
        return styles


class _LossChart(LossChart):
    thin_strength = 0.8  # A leap in one step is evidence.
    closes_in = False  # That would cut off the start, and the leaps that are compared with it.


class _CurveChart(CurveChart):
    def _fitted_axis(self) -> Axis:
        """A share keeps its whole scale. Fitted, one weight in 50,000 would look like a fault."""
        axis = super()._fitted_axis()
        return axis._replace(low=-0.04, high=1.08) if self._name == "unmoved" else axis


class _RateChart(RateChart):
    def rated_runs(self) -> list[ShownRun]:
        """Beside a sick run's rate, the healthy run's would be the answer."""
        runs = self.data.runs()
        if all(plan.name != SICK for plan in self.data.experiment.plans):
            return runs
        return [run for run in runs if run.tag != HEALTHY]


class TaskFigure(RaceFigure):
    def places(self) -> list[ChartPlace]:
        view = self.data.view
        if view.show == "inside" and not view.curves:
            return [ChartPlace(ProfileChart)]
        chart = ChartPlace(_CurveChart if view.curves else _LossChart)
        only_healthy = self.data.view.hide and {run.tag for run in self.data.runs()} == {HEALTHY}
        return [chart] if only_healthy else [chart, ChartPlace(_RateChart, 6.8)]

    def entries(self) -> list[Entry]:
        return []

    def shows_equations(self) -> bool:
        return False

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()
