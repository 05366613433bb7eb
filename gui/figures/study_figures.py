"""The figures of probes and sweeps."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from PySide6.QtGui import QColor

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.view import PROBED
from normlab.engine.settings.table import display_value
from normlab.engine.studies.layout import SEED, Layout, grid_of
from normlab.engine.studies.result import VERDICTS, Edge, SweepResult
from normlab.engine.studies.trained import trained_points
from normlab.engine.training import textbook
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording import labels
from normlab.engine.wording.names import plain_value
from normlab.engine.wording.remarks import alike_at, experiment_note
from normlab.gui.figures.figure import ChartPlace, Entry, Figure
from normlab.gui.look.theme import Medium, Style
from normlab.gui.plots.cell_curves import CellCurvesChart
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.depth import DepthChart
from normlab.gui.plots.edge import EdgeChart
from normlab.gui.plots.seeds import MOST_SEEDS, SeedsChart, by_seed
from normlab.gui.plots.sensitivity import SensitivityChart, marks_best_rates, shows_each_seed
from normlab.gui.plots.stability_map import BEST, OUTCOME_COLOURS, WORST, StabilityMapChart
from normlab.gui.plots.sweep_marks import best_rate_key, beyond_key, diamond
from normlab.gui.plots.sweep_slices import Slices, axes_on_show, has_overlay

_MOST_LISTED = 8
_SMALL_UPDATE = 2e-4  # above this rate, one update scrambles any deep model's logits


def _listed(key: str, values: tuple[Any, ...]) -> str:
    if len(values) > _MOST_LISTED:
        return (
            f"{len(values):,} values of {key} from {display_value(key, min(values))} to "
            f"{display_value(key, max(values))}"
        )
    return f"{key} {', '.join(display_value(key, value) for value in values)}"


def _grid_caption(
    experiment: Experiment, axes: Mapping[str, tuple[Any, ...]], ignore: Iterable[str]
) -> str:
    parts = [_listed(key, values) for key, values in axes.items() if values]
    given = [key for key, values in axes.items() if values]
    return " · ".join([*parts, labels.caption(experiment, (*given, *ignore))])


@lru_cache(maxsize=4)  # A sweep asks at every frame.
def _alike_note(layout: Layout) -> str:
    return alike_at(layout.experiment, layout.points)


class DepthFigure(Figure):
    show_in, subject, varied = "depth", "Depth, before the first step", ("depth", "seed", "changes")

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(DepthChart)]

    def entries(self) -> list[Entry]:
        note = experiment_note(self.source().plans, Grid())
        return [*super().entries(), Entry(note)] if note else super().entries()

    def source(self) -> Experiment:
        return self.data.probed_experiment

    def note(self) -> str:
        probe = self.data.probe
        if probe and len(probe.rows) < probe.size:
            return f"{len(probe.rows):,} of {probe.size:,} models measured."
        rates = tuple(sorted({plan.settings.lr for plan in self.source().plans}))
        if self.data.view.probed != "logit_change" and self.columns == 1:
            return ""
        advice = " Large updates saturate it: try 0.0001." if rates[-1] > _SMALL_UPDATE else ""
        listed = ", ".join(plain_value("lr", rate) for rate in rates)
        return f"Logit change is after one update at learning rate {listed}.{advice}"

    def hint(self) -> str:
        seeds = {row.seed for row in self.data.probe.rows} if self.data.probe else set()
        bars = "Bars are ranges over seeds. " if len(seeds) > 1 else ""
        return f"{bars}Dashed grey is the theory's slope for pre-norm."

    def caption(self) -> str:
        grid = self.source().grid or Grid()
        unused = "steps", "schedule", "schedule_steps", "lr_end", "warmup", "changes"
        return _grid_caption(self.source(), {"depth": grid.depth, "seed": grid.seed}, unused)


class WholeProbeFigure(DepthFigure):
    subject, columns = "Depth, all measurements", 2
    _PLACES = tuple(
        ChartPlace(type("DepthChart", (DepthChart,), {"fixed_measure": name})) for name in PROBED
    )

    def places(self) -> list[ChartPlace]:
        return list(self._PLACES)


class SweepFigure(Figure):
    show_in = "sweep"

    def source(self) -> Experiment:
        return self.data.sweep.experiment if self.data.sweep else self.data.experiment

    def named(self) -> Experiment:
        return self.data.sweep.layout.named if self.data.sweep else self.source()

    def label_runs(self, experiment: Experiment) -> list[str]:
        sweep, grid = self.data.sweep, grid_of(experiment)
        points = sweep.layout.points if sweep else trained_points(experiment, grid)
        return labels.swept_labels(points, grid)

    def slices(self, sweep: SweepResult) -> Slices:
        return Slices(self.data, sweep, axes_on_show(sweep.layout, self.data.view, self.show_in))

    def edges(self) -> list[Edge]:
        """List the edges that are drawn."""
        sweep = self.data.sweep
        return list(self.slices(sweep).narrowed_edges().values()) if sweep else []

    def edge_entries(self) -> list[Entry]:
        edges, entries = self.edges(), []
        if any(edge.mean for edge in edges):
            several = self.data.sweep and self.data.sweep.layout.shape[SEED] > 1
            ranged = several and all(edge.narrowed for edge in edges)
            entries.append(
                Entry("edge, and its range over seeds" if ranged else "edge", mark=diamond)
            )
        if any(edge.mean is None for edge in edges):
            entries.append(Entry("edge beyond the rates tried", mark=beyond_key))
        return entries

    def note(self) -> str:
        if not (sweep := self.data.sweep):
            return ""
        status = "" if self.theme.exporting else self.data.status
        if not sweep.complete:
            status = status or f"Unfinished: {len(sweep.cells):,} of {sweep.size:,} cells."
        elif self.theme.medium is Medium.SLIDE:
            status = ""
        slices = self.slices(sweep)
        shown = slices.shown
        notes = [experiment_note(sweep.experiment.plans, grid_of(sweep.experiment)), status]
        notes.append(_alike_note(sweep.layout))
        if len(slices.series) < slices.total:
            notes.append(f"{len(slices.series)} of {slices.total:,} combinations are drawn.")
        series = [slices.index(each, *[0] * len(shown)) for each in range(len(slices.series))]
        if not all(map(sweep.reaches_its_rates, series)):
            notes.append("Where warm-up outlasts the run, the rate is never reached.")
        return " ".join(filter(None, notes))

    def caption(self) -> str:
        experiment, grid = self.source(), grid_of(self.source())
        axes = [_listed(key, values) for key, values in grid.axes.items()]
        return " · ".join([*axes, labels.swept_caption(experiment, grid)])


class CellCurvesFigure(SweepFigure):
    subject = "Loss curves of a sweep's latest cells"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(CellCurvesChart)]

    def entries(self) -> list[Entry]:
        styles = self.theme.styles(self.source().plans)
        return [*map(Entry, self._run_labels(self.source()), styles)]


class SensitivityFigure(SweepFigure):
    """The Sweep view: the outcome against a setting, the edge against one, or each seed."""

    subject = "Sensitivity"

    def _chart(self) -> type[Chart]:
        sweep, view = self.data.sweep, self.data.view
        if view.plot == "edge":
            return EdgeChart
        return SeedsChart if sweep and by_seed(sweep.layout, view) else SensitivityChart

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(self._chart())]

    def topic(self) -> str:
        return {EdgeChart: "The edge", SeedsChart: "Each seed"}.get(self._chart(), self.subject)

    def edges(self) -> list[Edge]:
        if self.data.sweep and self._chart() is EdgeChart:
            return list(self.slices(self.data.sweep).edges().values())
        return super().edges() if self._chart() is SensitivityChart else []

    def entries(self) -> list[Entry]:
        sweep, view, entries = self.data.sweep, self.data.view, super().entries()
        verdicts = [] if view.plot == "edge" else list(Verdict)
        if sweep:
            slices, seeds = self.slices(sweep), self._chart() is SeedsChart
            if seeds or len(slices.series) > len(slices.runs):
                # Dashes tell a run's curves apart, so only the colour stands for the run.
                entries = [Entry(e.text, e.line and e.line._replace(dashes=())) for e in entries]
            if marks_best_rates(sweep, view):
                entries.append(Entry("best rate", mark=best_rate_key))
            if sweep.complete and (seeds or view.plot == "validation"):
                drawn = sweep.verdicts if seeds or shows_each_seed(slices) else sweep.outcomes
                verdicts = [verdict for verdict in verdicts if VERDICTS.index(verdict) in drawn]
            if self._chart() is SensitivityChart and shows_each_seed(slices):
                entries.append(Entry("Numbers count the seeds that learn."))
        entries += [Entry(verdict, verdict=verdict) for verdict in verdicts]
        if has_overlay(view):
            entries.append(Entry(textbook.LABEL, Style(self.theme.muted, (3, 2), 0.7)))
        return entries + self.edge_entries()

    def note(self) -> str:
        sweep, remark = self.data.sweep, ""
        if sweep and self._chart() is SeedsChart and sweep.layout.shape[SEED] > MOST_SEEDS:
            remark = f"The first {MOST_SEEDS} seeds are drawn, and all are counted."
        elif sweep and self._chart() is EdgeChart and sweep.complete:
            if not (edges := self.edges()):
                remark = "There is no edge to draw, as no rate tried works."
            elif not all(edge.narrowed for edge in edges):
                remark = "The edge is not narrowed: its bar reaches to the next rate tried."
                if self.theme.hints and not sweep.layout.grid.edge:
                    remark += " E narrows it."
        return f"{super().note()} {remark}".strip()

    def hint(self) -> str:
        if not (sweep := self.data.sweep) or sweep.layout.shape[SEED] == 1:
            return ""
        if self._chart() is EdgeChart:
            return ""
        if self._chart() is SeedsChart or shows_each_seed(self.slices(sweep)):
            return "Each mark is one seed."
        return "Bars are ranges over seeds."


class MapFigure(SweepFigure):
    show_in, subject = "map", "Stability map"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(StabilityMapChart)]

    def entries(self) -> list[Entry]:
        return [
            Entry("low loss", tile=QColor(*BEST)),
            Entry("barely learning", tile=QColor(*WORST)),
            *(Entry(v, verdict=v, tile=QColor(*OUTCOME_COLOURS[v])) for v in VERDICTS[1:]),
            *self.edge_entries(),
            *super().entries(),
        ]

    def hint(self) -> str:
        return "Numbers are final losses. The line follows the largest working rate."
