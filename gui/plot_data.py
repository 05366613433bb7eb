"""Everything that the plots show, and what they may ask for. It holds no Qt."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import Ghost, RunPlan
from normlab.engine.experiments.time_scale import TimeScale
from normlab.engine.experiments.view import View, Work
from normlab.engine.model.placements import UNPUBLISHED
from normlab.engine.studies.layout import Cell
from normlab.engine.studies.probe import ProbeRow
from normlab.engine.studies.result import SweepResult
from normlab.engine.text.corpus import Corpus, load_corpus
from normlab.engine.training.costs import is_large
from normlab.engine.training.history import History, typical
from normlab.engine.training.questions import Answer, Question, question_of
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording.equations import as_mathematics
from normlab.engine.wording.names import PLAIN_NAMES, named_keys, plain_name

FEW_RUNS = 4  # With more, pictures save room.
_WHOLE_AXIS_STEPS = 2000
_NARROWEST_ZOOM = 10  # steps
_LONGEST_NAME, _LONGEST_EQUATION = 20, 24  # characters beside a curve


class Look(NamedTuple):
    """A request to change the view."""

    values: Mapping[str, Any]


class SocketClick(NamedTuple):
    run: int
    socket: str
    sublayer: int = -1  # one that the clicked diagram stands for


Request = Look | SocketClick | Cell


def tags(experiment: Experiment) -> list[str]:
    """What labels each run on a plot: its plain name, or a number that the legend explains."""
    names = [plain_name(plan) for plan in experiment.plans]
    if len(set(names)) < len(names):  # Someone gave a run the plain name of another.
        names = [plan.name for plan in experiment.plans]

    def is_brief(name: str, plan: RunPlan) -> bool:
        if not is_its_equation(name, plan):
            return len(name) <= _LONGEST_NAME or bool(named_keys(plan))
        longest = _LONGEST_EQUATION if len(names) <= FEW_RUNS else _LONGEST_EQUATION // 2
        return len(name) <= longest and not name.startswith(PLAIN_NAMES[UNPUBLISHED])

    return [
        name if is_brief(name, plan) else f"#{n}"
        for n, (name, plan) in enumerate(zip(names, experiment.plans, strict=True), start=1)
    ]


def is_its_equation(tag: str, plan: RunPlan) -> bool:
    """Whether a name says no more than the run's equation does."""
    bare = tag.rstrip("0123456789 ") == PLAIN_NAMES[UNPUBLISHED]  # as in "own equation 2"
    return bare or tag == as_mathematics(plan.settings.equation_text)


@dataclass
class ProbeResult:
    experiment: Experiment
    size: int
    rows: list[ProbeRow] = field(default_factory=list)


@dataclass
class RaceResult:
    experiment: Experiment
    histories: list[History]  # one for each trial
    corpora: list[Corpus | None]  # one for each run
    ghosts: dict[Ghost, History] = field(default_factory=dict)
    answers: dict[Question, dict[int, Answer]] = field(default_factory=dict)  # then by run
    earlier: tuple[Ghost, ...] = ()  # those of its ghosts that show the runs before an edit
    ahead: tuple[History, ...] = ()  # curves that an edit left alone, while they are trained again
    has_large_runs: bool = False  # if so, no run answers a question while they train

    @classmethod
    def empty(cls, experiment: Experiment, with_texts: bool = True) -> "RaceResult":
        corpora = [
            load_corpus(plan.settings) if with_texts and not plan.settings.scripted else None
            for plan in experiment.plans
        ]
        experiment = experiment.pinned() if with_texts else experiment
        large = with_texts and any(is_large(plan.settings) for plan in experiment.plans)
        return cls(
            experiment, [*map(History, experiment.trial_plans)], corpora, has_large_runs=large
        )

    @property
    def step(self) -> int:
        """The number of steps trained."""
        return max(map(len, self.histories))

    @property
    def finished(self) -> bool:
        return all(history.finished for history in self.histories)

    def repeats_of(self, run: int) -> list[History]:
        count = self.experiment.repeats
        return self.histories[run * count : (run + 1) * count]

    def standing(self, run: int, steps: int | None = None) -> History:
        """The repeat that stands for a run, as it was after this many steps."""
        return typical([history.until(steps) for history in self.repeats_of(run)])

    def goes_on(self, run: int, step: int) -> bool:
        """Whether any of a run's repeats has `step` still to train, or has trained it."""
        return any(
            step < (len(history) if history.finished else history.plan.settings.steps)
            for history in self.repeats_of(run)
        )

    @property
    def time_span(self) -> int:
        """Where the time axis ends. On a long run it doubles as it fills."""
        ghost_steps = max(map(len, self.ghosts.values()), default=0)
        reached, span = max(self.step, ghost_steps), _WHOLE_AXIS_STEPS
        while span < reached:
            span *= 2
        if self.finished and reached < self.experiment.steps:  # every run diverged early
            span = max(10, round(1.25 * reached))
        return min(span, max(self.experiment.steps, ghost_steps))


class ShownRun(NamedTuple):
    number: int  # its place among the experiment's runs
    tag: str
    repeats: list[History]  # as far as the view goes
    history: History  # the repeat that stands for all
    corpus: Corpus | None
    answer: Answer | None  # of its first repeat

    @property
    def baseline(self) -> float | None:
        return self.corpus.baseline if self.corpus else None


@dataclass
class PlotData:
    """In the window, `Workspace` alone writes it."""

    experiment: Experiment  # as the form shows it
    race: RaceResult
    view: View = View()
    probe: ProbeResult | None = None
    sweep: SweepResult | None = None
    status: str = ""  # of the work that the view shows
    idle_hint: str = ""  # how to start that work
    revision: int = 0  # goes up with every change but new results
    rehearsed: Experiment | None = None  # what a what-if has changed
    tells_incidents: bool = True  # False keeps them from a student who is to find them

    @classmethod
    def of(cls, experiment: Experiment) -> "PlotData":
        view = replace(experiment.view, step=None, cursor=None)
        return cls(experiment, RaceResult.empty(experiment), view)

    def looking(self, **values: Any) -> "PlotData":
        return replace(self, view=replace(self.view, **values))

    def view_with(self, **values: Any) -> View:
        """Change some fields of the view, and keep its cursor and zoom within the run."""
        if (cursor := values.get("cursor")) is not None:
            values["cursor"] = max(cursor, 0) if cursor < self.step - 1 else None
        if steps := values.get("steps"):
            span = self.race.time_span
            width = min(max(round(steps[1] - steps[0]), _NARROWEST_ZOOM), span)
            start = min(max(round(steps[0]), 0), span - width)
            values["steps"] = () if width == span else (start, start + width)
        return replace(self.view, **values)

    def frozen(self) -> "PlotData":
        """A copy that stays as it is while the work goes on."""
        race = replace(
            self.race,
            histories=[history.copy() for history in self.race.histories],
            ghosts={ghost: history.copy() for ghost, history in self.race.ghosts.items()},
            answers={question: dict(each) for question, each in self.race.answers.items()},
        )
        probe = self.probe and replace(self.probe, rows=list(self.probe.rows))
        return replace(self, race=race, probe=probe, sweep=self.sweep and self.sweep.copy())

    @property
    def step(self) -> int:
        """The number of steps on show."""
        return self.race.step if self.view.step is None else min(self.race.step, self.view.step)

    @property
    def steps_to_cursor(self) -> int:
        """The number of steps up to and with the cursor's, or with no cursor all those on show."""
        return self.step if self.view.cursor is None else self.view.cursor + 1

    @property
    def probed_experiment(self) -> Experiment:
        return self.probe.experiment if self.probe else self.experiment

    @property
    def harmed(self) -> bool:
        """Whether a run on show has failed or fallen back, as of the cursor."""
        verdicts = [run.history.verdict(self.view.cursor) for run in self.runs()]
        return any(verdict.failed or verdict is Verdict.DAMAGED for verdict in verdicts)

    @property
    def nothing_to_draw(self) -> bool:
        """Whether the view's work has yet to give anything. An untrained model can be asked."""
        return {
            Work.NONE: False,
            Work.RACE: not self.step and self.view.show != "tokens",
            Work.PROBE: not (self.probe and self.probe.rows),
            Work.SWEEP: not (self.sweep and self.sweep.cells),
        }[self.view.work]

    @property
    def awaits_answers(self) -> bool:
        """Whether the picture is of the models' answers, and some of this step have yet to come."""
        pictured = self.view.draws_answers and question_of(self.view)
        return bool(pictured and self.step) and any(
            run.answer is None or self._is_outdated(run.answer, len(run.repeats[0]))
            for run in self.runs()
        )

    @property
    def time_range(self) -> tuple[int, ...]:
        return self.view.steps or (0, self.race.time_span)

    @property
    def step_length(self) -> float:
        """How much of `time_range` the cursor covers in one step."""
        by_tokens = self.view.by_tokens and self.view.show == "train"
        return TimeScale.in_tokens(self.race.experiment).lead if by_tokens else 1

    @property
    def waiting_words(self) -> str:
        """What stands in place of an answer that has yet to come."""
        if self.status and self.race.has_large_runs:
            return "A large model answers only while training is paused."
        return "Asking the model."

    def _answer(self, run: int, steps: int) -> Answer | None:
        """A small run's last answer is a moment old. A large run's may be from long before."""
        found = self.race.answers.get(question_of(self.view) or Question(""), {}).get(run)
        if found and self.race.has_large_runs and self._is_outdated(found, steps):
            return None
        return found

    def _is_outdated(self, answer: Answer, steps: int) -> bool:
        """Whether it is about another step than the one on show, of a run that has `steps`."""
        question = question_of(self.view) or Question("")
        asked = steps if question.step is None else min(question.step, steps)
        return not answer.problem and answer.step != asked

    def has_typed_equations(self, experiment: Experiment) -> bool:
        """Whether a run's equation is its own, or was changed by a what-if or the last edit."""
        now = {plan.settings.equation_text for plan in experiment.plans}
        earlier = self.rehearsed.plans if self.rehearsed else [g.plan for g in self.race.earlier]
        before = {plan.settings.equation_text for plan in earlier}
        return any(plan.settings.equation for plan in experiment.plans) or not before <= now

    def hidden(self, experiment: Experiment) -> set[int]:
        """Never all of them."""
        runs = {run for run, plan in enumerate(experiment.plans) if plan.name in self.view.hide}
        return runs if len(runs) < len(experiment.plans) else set()

    def runs(self) -> list[ShownRun]:
        race, view, shown = self.race, self.view, []
        hidden = self.hidden(race.experiment)
        for run, tag in enumerate(tags(race.experiment)):
            if run not in hidden:
                repeats = [h.until(view.step) for h in race.repeats_of(run)]
                history = typical(repeats, view.cursor) if len(repeats) > 1 else repeats[0]
                answer = self._answer(run, len(repeats[0]))
                shown.append(ShownRun(run, tag, repeats, history, race.corpora[run], answer))
        return shown
