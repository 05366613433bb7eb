"""The figures of runs in training."""

from dataclasses import replace

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import METRICS
from normlab.engine.training.questions import word_corpus
from normlab.engine.training.verdicts import MEAN_STEPS
from normlab.engine.wording import labels
from normlab.engine.wording.remarks import experiment_note
from normlab.engine.wording.sublayers import missing_skip_paths
from normlab.gui.figures.figure import ChartPlace, Entry, Figure
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import FEW_RUNS, tags
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.drop_cost import DropCostChart
from normlab.gui.plots.flow import FlowChart
from normlab.gui.plots.heat_map import HeatMapChart
from normlab.gui.plots.likeliest import LikeliestChart
from normlab.gui.plots.loss import LossChart, LossStrip
from normlab.gui.plots.metric_curves import CurveChart, SecondCurveChart
from normlab.gui.plots.profile import ProfileChart
from normlab.gui.plots.rate import RateChart, rate_varies
from normlab.gui.plots.tokens import (
    AttentionChart,
    NextSymbolChart,
    TrainingTextChart,
    WritingChart,
)

_PANELS: dict[str, type[Chart]] = {
    "next": NextSymbolChart,
    "attention": AttentionChart,
    "writing": WritingChart,
    "text": TrainingTextChart,
}
_LOSS_STRIP = ChartPlace(LossStrip, 5.2)
_ROOM_FOR_A_STRIP = 30  # ems; a paper column is lower, and needs it all for the stacks
_MOST_GHOSTS_NAMED = 4
_OF_THE_SKIP_PATH = ("skip_gain", "branch_ratio")  # metrics


class RaceFigure(Figure):
    def source(self) -> Experiment:
        return self.data.race.experiment

    def loss_strip(self) -> list[ChartPlace]:
        """It gives way to the equations of many runs."""
        crowded = self.shows_equations() and len(self.source().plans) > FEW_RUNS
        return [] if crowded else [_LOSS_STRIP]

    def entries(self) -> list[Entry]:
        experiment = self.source()
        names, hidden = tags(experiment), self.data.hidden(experiment)
        plans = [
            *(
                replace(plan, name=names[run])
                for run, plan in enumerate(experiment.plans)
                if run not in hidden
            ),
            *(replace(ghost.plan, name="an earlier run") for ghost in experiment.ghosts),
        ]
        notes = [experiment_note(plans)]
        captioned = self.export and self.export.caption
        if self.has_pretrained_runs() and not (captioned or self.data.view.plain):
            notes.append(labels.fairness(experiment))  # or they would pass for the toy GPTs
        return [*super().entries(), *map(Entry, filter(None, notes))]

    def caption(self) -> str:
        data, experiment = self.data, self.source()
        cursor = data.view.cursor if self.theme.cursor or self.show_in != "train" else None
        step = data.step if cursor is None else cursor + 1
        done = data.race.finished and step == data.race.step
        progress = "" if done else f" · up to step {max(step - 1, 0):,}"
        return f"{super().caption()}{progress}. {labels.fairness(experiment)}"


class LossFigure(RaceFigure):
    show_in, subject = "train", "Training loss"
    overlaid = True

    def usual_title(self) -> str:
        view = self.data.view
        subject = "Validation loss" if view.validation else self.subject
        if view.by_tokens:
            subject += " by tokens seen"
        return subject.join(super().usual_title().rsplit(self.subject, 1))

    def places(self) -> list[ChartPlace]:
        if not rate_varies(self.source()):
            return [ChartPlace(LossChart)]
        return [ChartPlace(LossChart), ChartPlace(RateChart, 7 if self.data.view.plain else 6.4)]

    def entries(self) -> list[Entry]:
        plans, theme = self.source().plans, self.theme
        ghosts = [
            Entry(labels.ghost_label(ghost, plans), theme.ghost_style(ghost, plans))
            for ghost in self.source().ghosts
            if ghost.plan.name not in self.data.view.hide
        ]
        if len(ghosts) > _MOST_GHOSTS_NAMED:
            ghosts = [
                Entry(
                    f"{len(ghosts)} earlier runs",
                    Style(theme.faded(theme.ink, 0.4), weight=0.6),
                )
            ]
        return [*super().entries(), *ghosts]

    def note(self) -> str:
        repeats = self.source().repeats
        spread = "thin lines: each seed" if self.data.view.seeds else "bands: their range"
        notes = []
        if repeats > 1:
            notes.append(f"Lines: the median of {repeats} seeds; {spread}.")
        if self.data.view.validation:
            notes.append("Dots: validation. Pale lines: training.")
        return " ".join(notes)

    def hint(self) -> str:
        if not self.theme.exporting:
            return "" if self.has_pretrained_runs() else labels.fairness(self.source())
        if self.data.view.validation:
            return "Validation is the loss on text that training never saw."
        return f"Thick curves are the mean of the last {MEAN_STEPS} steps, and thin ones each step."


class FlowFigure(RaceFigure):
    show_in, subject = "flow", "The gradient's path"

    def places(self) -> list[ChartPlace]:
        small = self.theme.exporting and self.height() < _ROOM_FOR_A_STRIP * self.theme.font_px
        alone = self.data.view.plain or small
        return [ChartPlace(FlowChart)] if alone else [ChartPlace(FlowChart), *self.loss_strip()]


class TokensFigure(RaceFigure):
    show_in, subject = "tokens", "What the models predict"

    def places(self) -> list[ChartPlace]:
        view = self.data.view
        if view.panel == "next" and (view.second_prompt or word_corpus(self.data.race.corpora)):
            return [ChartPlace(LikeliestChart)]
        return [ChartPlace(_PANELS[view.panel])]


class DropFigure(RaceFigure):
    show_in, subject = "drop", "Drop cost"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(DropCostChart)]


class InsideFigure(RaceFigure):
    show_in, subject = "inside", "Inside the runs"
    overlaid = True

    def places(self) -> list[ChartPlace]:
        view = self.data.view
        self.columns = 1 if view.over_time else len(view.curves) or 1
        if view.over_time:
            return [ChartPlace(HeatMapChart)]
        if view.curves:
            return [ChartPlace(CurveChart), ChartPlace(SecondCurveChart)][: self.columns]
        return [ChartPlace(ProfileChart), *self.loss_strip()]

    def note(self) -> str:
        """Name the runs in which there is nothing to measure."""
        if self.data.view.metric not in _OF_THE_SKIP_PATH:
            return ""
        return " ".join(
            f"There is {missing} in the run “{run.tag}”."
            for run in self.data.runs()
            if (missing := missing_skip_paths(run.history.plan.settings.wirings))
        )

    def hint(self) -> str:
        if not self.data.step or self.data.view.curves:  # A class may be voting.
            return ""
        return METRICS[self.data.view.metric].hint


class ProfileFigure(InsideFigure):
    subject = "Profile over depth"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(ProfileChart)]


class HeatMapFigure(InsideFigure):
    subject = "Over depth and time"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(HeatMapChart)]
