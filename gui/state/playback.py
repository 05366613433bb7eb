"""The one owner of the running experiment and its curves. It never edits an experiment.

Whenever the runs change, `race` becomes a new result and the old one stays as it was. So whoever
holds an earlier result can have it shown again, at once.
"""

import math
from collections.abc import Generator, Mapping
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.base.pool import Pool
from normlab.engine.experiments.experiment import MAX_GHOSTS, Experiment
from normlab.engine.experiments.plan import Ghost, steps_in_common
from normlab.engine.pretrained.releases import is_downloaded, not_downloaded
from normlab.engine.text.corpus import load_corpus, slow_to_load
from normlab.engine.training.costs import check_experiment, step_cost
from normlab.engine.training.history import History
from normlab.engine.training.questions import Question
from normlab.gui.desktop.log import describe
from normlab.gui.plot_data import RaceResult
from normlab.gui.state.messages import (
    Amend,
    Answered,
    Ask,
    AskAhead,
    CatchingUp,
    Checked,
    Failed,
    GhostStep,
    Load,
    News,
    Play,
    Report,
    SingleStep,
    Stepped,
    TrainGhosts,
)
from normlab.gui.state.threads import Job, Yielded
from normlab.gui.state.worker import TrainingWorker

PACES = {
    "Slow motion": 3.0,
    "Slow": 15.0,
    "Lecture pace": 40.0,
    "Brisk": 100.0,
    "Flat out": math.inf,
}
DEFAULT_PACE = "Lecture pace"
COSTLY_SECONDS = 20  # work that would take longer waits to be asked
COST_A_SECOND = 900  # about what a modest core trains, in `step_cost` units
_SHORT_GHOST = 10 * COST_A_SECOND
_MOST_QUESTIONS = 16  # whose answers are kept


def _read_texts(experiment: Experiment) -> Generator[None, None, None]:
    for settings in experiment.all_settings:
        if not settings.scripted:
            load_corpus(settings)
            yield


def _pretrained_models(race: RaceResult) -> set[str]:
    return {plan.settings.pretrained for plan in race.experiment.plans if plan.settings.pretrained}


def _continuing(old: RaceResult, new: RaceResult, steps: int) -> RaceResult:
    """Give the new runs copies of the old ones' first steps, and the answers about those."""
    if not steps:
        return new
    histories = [history.until(steps).copy() for history in old.histories]
    for history, plan in zip(histories, new.experiment.trial_plans, strict=True):
        history.plan = plan
    answers = {
        question: {run: found for run, found in by_run.items() if found.step <= steps}
        for question, by_run in old.answers.items()
    }
    return replace(new, histories=histories, answers=answers)


def _standing(race: RaceResult, steps: int) -> tuple[History, ...]:
    return tuple(race.standing(run, steps) for run in range(len(race.experiment.runs)))


class Playback(QObject):
    changed = Signal()  # anything but new steps
    advanced = Signal()
    checked = Signal(object)  # a Checked
    text_read = Signal()
    failed = Signal()  # on another thread, while reading or training

    def __init__(self, pool: Pool, parent: QObject) -> None:
        super().__init__(parent)
        self.race = RaceResult.empty(Experiment(), with_texts=False)
        self.pace = DEFAULT_PACE
        self._cores = pool.size
        self.playing = self.catching_up = self.hurrying = False
        self.pending_until = (
            0  # the steps on show before an edit, until they have been trained again
        )
        self.problem = ""  # why it cannot go on
        self.generation = 0
        self._until: int | None = None
        self._blocked_play: tuple[bool, int | None] | None = None  # its `hurry` and `until`
        self._question: Question | None = None
        self._reading: Job | None = None
        self._curves: dict[Ghost, History] = {}  # also of ghosts that an Undo could bring back
        self._ordered_ghosts: tuple[Ghost, ...] = ()
        self.worker = TrainingWorker(pool)
        self.worker.reported.connect(self._receive)

    def start_worker(self) -> None:
        """Start the training thread. Commands wait until then, so the first frame comes first."""
        self.worker.launch()

    @property
    def started(self) -> bool:
        return self.playing or self.race.step > 0

    @property
    def finished(self) -> bool:
        return self.race.finished

    @property
    def reading(self) -> bool:
        return self._reading is not None

    @property
    def _seconds_a_step(self) -> float:
        costs = [step_cost(plan.settings) for plan in self.race.experiment.trial_plans]
        return max(*costs, sum(costs) / self._cores) / COST_A_SECOND

    @property
    def saturated(self) -> bool:
        """Whether training wants more than the cores can give."""
        return self.playing and (self.hurrying or self._seconds_a_step * PACES[self.pace] > 1)

    @property
    def seconds_pending(self) -> float:
        return max(0, self.pending_until - self.race.step) * self._seconds_a_step

    def has_reached(self, step: int | None) -> bool:
        return self.finished or (step is not None and self.race.step >= step)

    # Choosing what to train

    def restart(self, experiment: Experiment, earlier: tuple[Ghost, ...] = ()) -> None:
        self._begin_generation(replace(self._untrained(experiment), earlier=earlier))
        self.changed.emit()

    def try_again(self) -> None:
        """Start again once the problem is cured, and play if that had been asked for."""
        blocked_play = self._blocked_play
        self.restart(replace(self.race.experiment, ghosts=self._own_ghosts), self.race.earlier)
        if blocked_play:
            self.play(*blocked_play)

    def resume(self, race: RaceResult, experiment: Experiment) -> None:
        """Show an earlier result of this experiment. The models catch up unseen."""
        fresh = self._untrained(experiment)
        # Its text may have changed.
        if fresh.experiment.trial_plans == race.experiment.trial_plans:
            fresh = replace(race, experiment=fresh.experiment)
        self._begin_generation(fresh)
        self.changed.emit()

    def follow(self, experiment: Experiment, shown: int) -> None:
        """Take up an edit. Steps that it changes, up to `shown`, become pending."""
        old = self.race
        was_loaded = not (self.problem or self._reading)
        new = self._untrained(experiment)
        common = steps_in_common(old.experiment.trial_plans, new.experiment.trial_plans)
        with self.worker.held() as frontier:
            if was_loaded and not (self.problem or self._reading) and common >= max(frontier, 1):
                same = new.experiment.trial_plans == old.experiment.trial_plans
                kept = old if same else _continuing(old, new, old.step)
                self._show(replace(kept, experiment=new.experiment, earlier=old.earlier))
                self.worker.send(Amend(self.race.experiment))
            else:
                self._go_back(_continuing(old, new, min(common, old.step)), shown)
        self.changed.emit()

    def _go_back(self, new: RaceResult, shown: int) -> None:
        """Begin again from the steps that `new` holds, with the old curves as ghosts."""
        old, hurry, until, was_playing = self.race, self.hurrying, self._until, self.playing
        # In a run of edits, such as a drag, the ghosts stay those from before the first.
        earlier = (
            old.earlier if self.pending_until else self._as_ghosts(old, new, min(shown, old.step))
        )
        known = old.ahead if self.pending_until else _standing(old, shown)
        ahead = tuple(history for history in known if history.plan in new.experiment.trial_plans)
        self._begin_generation(replace(new, earlier=earlier, ahead=ahead))
        if _pretrained_models(new) != _pretrained_models(old):
            return  # Another model is another experiment, and waits for Play.
        shown = min(shown, new.experiment.steps)
        self.pending_until = shown if shown > new.step else 0
        if was_playing and self.seconds_pending <= COSTLY_SECONDS:
            self.play(hurry, until)

    def rewind(self, step: int) -> None:
        experiment = replace(self.race.experiment, ghosts=self._own_ghosts)
        self._begin_generation(_continuing(self.race, self._untrained(experiment), step))
        self.changed.emit()

    def _untrained(self, experiment: Experiment) -> RaceResult:
        """Return an empty result, and set `problem` if the experiment cannot train.

        A large text is read first, on another thread.
        """
        if self._reading:
            self._reading.stop()
        self.problem = ""
        self._reading = None
        used = experiment.releases_used(with_grid=False)
        if absent := [name for name in used if not is_downloaded(name)]:
            self.problem = str(not_downloaded(absent))
        elif any(map(slow_to_load, experiment.all_settings)):
            self._reading = Job(_read_texts(experiment), self._texts_read)
        else:
            try:
                check_experiment(experiment)
                return RaceResult.empty(experiment)
            except InputError as error:
                self.problem = str(error)
        return RaceResult.empty(experiment, with_texts=False)

    def _texts_read(self, report: Yielded) -> None:
        if report.job is not self._reading:
            return
        self._reading = None
        if report.error:
            self._fail(describe(report.error))
        else:
            was_playing, hurry, pending_until = self.playing, self.hurrying, self.pending_until
            self.restart(replace(self.race.experiment, ghosts=self._own_ghosts), self.race.earlier)
            self.pending_until = pending_until
            if was_playing:
                self.play(hurry, self._until)
        self.text_read.emit()
        self.changed.emit()

    def _fail(self, problem: str) -> None:
        blocked_play = (self.hurrying, self._until) if self.playing else None
        self.problem = problem
        self.catching_up = False
        self._ordered_ghosts = ()
        self.pause()
        self._blocked_play = blocked_play
        self.failed.emit()

    def _begin_generation(self, race: RaceResult) -> None:
        self.generation = self.generation + 1
        self.pending_until = 0
        self._blocked_play = None
        self.playing = self.catching_up = self.hurrying = False
        trainable = not (self.problem or self._reading)
        self.worker.send(Load(self.generation, race.experiment if trainable else None, race.step))
        self._show(race)
        self._send_question()

    # Ghosts

    @property
    def _own_ghosts(self) -> tuple[Ghost, ...]:
        """The ghosts that the experiment itself keeps."""
        return tuple(ghost for ghost in self.race.ghosts if ghost not in self.race.earlier)

    def _show(self, race: RaceResult) -> None:
        """Make `race` the result on show, with the runs before an edit among its ghosts."""
        own = race.experiment.ghosts
        room = MAX_GHOSTS - len(own)
        earlier = tuple(ghost for ghost in race.earlier if ghost not in own)[:room]
        known = self._curves | race.ghosts
        ghosts = {ghost: known.get(ghost, History(ghost.plan)) for ghost in (*own, *earlier)}
        spare = [item for item in known.items() if item[0] not in ghosts][-MAX_GHOSTS:]
        self._curves = dict(spare) | ghosts
        experiment = replace(race.experiment, ghosts=tuple(ghosts))
        self.race = replace(race, experiment=experiment, ghosts=ghosts, earlier=earlier)
        self._order_ghosts(_SHORT_GHOST)

    def _as_ghosts(self, old: RaceResult, new: RaceResult, stop: int) -> tuple[Ghost, ...]:
        """Make ghosts of the old runs, from where each differs from its new run up to `stop`."""
        curves = {}
        for index, run in enumerate(old.experiment.runs):
            if (now := new.experiment.index_of(run.id)) is not None:
                start = steps_in_common([old.experiment.plans[index]], [new.experiment.plans[now]])
                history = old.standing(index, stop)
                end = min(stop, len(history) if history.finished else history.plan.settings.steps)
                if start < end:
                    curves[Ghost(history.plan, start, end)] = history
        return self._remember(curves)

    def _remember(self, curves: Mapping[Ghost, History]) -> tuple[Ghost, ...]:
        for ghost, history in curves.items():
            if len(history) > len(self._curves.get(ghost, ())):
                self._curves[ghost] = history.copy()
        return tuple(curves)

    def curves_as_ghosts(self, start: int) -> tuple[Ghost, ...]:
        """Make a ghost of each run's typical repeat, from step `start` on."""
        standing = map(self.race.standing, range(len(self.race.experiment.runs)))
        return self._remember({Ghost(h.plan, start, len(h)): h for h in standing if len(h) > start})

    def compare_with(self, other: RaceResult | None, stop: int = 0) -> None:
        """Show `other` up to `stop` in place of the runs before the last edit. None clears them."""
        earlier = self._as_ghosts(other, self.race, stop) if other else ()
        own = self._own_ghosts
        experiment = replace(self.race.experiment, ghosts=own)
        self._show(replace(self.race, experiment=experiment, earlier=earlier))
        self.changed.emit()

    @property
    def waiting_ghosts(self) -> list[Ghost]:
        return [ghost for ghost in self._untrained_ghosts() if ghost not in self._ordered_ghosts]

    def _untrained_ghosts(self) -> list[Ghost]:
        return [
            ghost
            for ghost, history in self.race.ghosts.items()
            if len(history) < ghost.stop and not history.finished
        ]

    def train_ghosts(self) -> None:
        self._order_ghosts(math.inf)
        self.changed.emit()

    def _order_ghosts(self, most_cost: float) -> None:
        def is_wanted(ghost: Ghost) -> bool:
            cost = min(ghost.stop, ghost.plan.settings.steps) * step_cost(ghost.plan.settings)
            return ghost in self._ordered_ghosts or cost <= most_cost

        trainable = not (self.problem or self._reading)
        wanted = tuple(filter(is_wanted, self._untrained_ghosts())) if trainable else ()
        if wanted != self._ordered_ghosts:
            self._ordered_ghosts = wanted
            self.worker.send(TrainGhosts(wanted))

    # Playing

    def play(self, hurry: bool = False, until: int | None = None, seconds: float = 0) -> None:
        """Train up to `until`. Unless it is flat out, it slows down to last at least `seconds`."""
        if self.problem:
            self._blocked_play = hurry, until
        elif not self.has_reached(until):
            pace = math.inf if hurry else PACES[self.pace]
            if seconds and pace < math.inf:
                steps = (until or self.race.experiment.steps) - self.race.step
                pace = min(pace, max(steps / seconds, min(PACES.values())))
            self.playing = True
            self.hurrying = hurry
            self._until = until
            self.worker.send(Play(pace, until, self.pending_until))
        self.changed.emit()

    def retrain(self) -> None:
        self.play(hurry=True, until=self.pending_until)

    def pause(self) -> None:
        self.playing = False
        self.hurrying = False
        self.pending_until = 0
        self._blocked_play = None
        self.worker.send(Play(0))
        self.changed.emit()

    def single_step(self) -> None:
        if self.playing or self.pending_until:
            self.pause()
        self.worker.send(SingleStep())

    def set_pace(self, pace: str) -> None:
        self.pace = pace
        if self.playing:
            self.play(until=self._until)
        self.changed.emit()

    def ask(self, question: Question | None) -> None:
        """Keep a question answered.

        While only its step changes, the last answers stay up until the new ones come.
        """
        answers, before = self.race.answers, self._question
        if question == before:
            return
        if question and before and question._replace(step=0) == before._replace(step=0):
            answers[question] = answers.get(before, {}) | answers.get(question, {})
        for stale in [each for each in answers if each != question][:-_MOST_QUESTIONS]:
            del answers[stale]
        self._question = question
        self._send_question()

    def ask_ahead(self, question: Question) -> None:
        self.worker.send(AskAhead(question))

    def _send_question(self) -> None:
        known = self.race.answers.get(self._question, {}) if self._question else {}
        self.worker.send(Ask(self._question, {run: found.step for run, found in known.items()}))

    # Reports from the worker

    def _receive(self, report: Report) -> None:
        for news in report.news:
            if isinstance(
                news, GhostStep
            ):  # A ghost is its own recipe, so it outlives a generation.
                history = self.race.ghosts.get(news.ghost)
                if history is not None and len(history) == news.record.step:
                    history.add(news.record)
            elif isinstance(news, Checked):
                self.checked.emit(news)
            elif report.generation == self.generation:
                self._take(news)
        if self.has_reached(self.pending_until):
            self.pending_until = 0
        if self.playing and self.has_reached(self._until):
            self.playing = self.hurrying = False
            self.changed.emit()
        self.advanced.emit()

    def _take(self, news: News) -> None:
        match news:
            case Stepped(trial_number, record):
                self.race.histories[trial_number].add(record)
            case Answered(question, run, found):
                self.race.answers.setdefault(question, {})[run] = found
            case CatchingUp(under_way):
                self.catching_up = under_way
            case Failed(message):
                self._fail(message)
