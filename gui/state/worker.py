"""The training thread. Commands come in through one queue, and reports leave through one signal.

It trains what it is told to, and never changes an experiment.
"""

import math
import queue
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress

from PySide6.QtCore import Signal

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.pool import Pool
from normlab.engine.claims.beat_checks import check_beat, wanted_steps
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import Ghost, steps_in_common
from normlab.engine.training.costs import check_memory, largest_ghost, run_bytes
from normlab.engine.training.model_cache import Watch
from normlab.engine.training.questions import Question, answer
from normlab.engine.training.race import Race, ghost_records
from normlab.gui.desktop.log import describe
from normlab.gui.state.messages import (
    Amend,
    Answered,
    Ask,
    AskAhead,
    CatchingUp,
    CheckClaims,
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
    WorkerCommand,
)
from normlab.gui.state.threads import Thread

_ROUND_SECONDS = 0.012  # A key takes effect after the rounds already ordered.
_BATCH_SECONDS = 0.025  # every result is delivered, but in batches
_PROMPT_SECONDS = 0.08  # For this long after a command, steps are reported at once.
_MOST_LAG = 0.1  # seconds of steps made up in a burst after a delay
_CHORE_SECONDS = 0.005  # at a time
_CHORE_SHARE, _SAMPLE_SHARE_FLAT_OUT = 0.2, 0.02  # of this thread's time, while playing
_EVERY_STEP_PACE = 20  # Up to this pace, every step is measured.

# A chore is work other than the runs' steps. It yields often, so that commands are not held up.
Chore = Generator[None, None, None]


def _advanced(chore: Chore) -> Chore | None:
    """Do one piece of a chore. Return the chore, or None once it is done."""
    try:
        next(chore)
    except StopIteration:
        return None
    return chore


class TrainingWorker(Thread):
    reported = Signal(object)

    def __init__(self, pool: Pool) -> None:
        super().__init__()
        self._pool = pool
        self._commands: queue.SimpleQueue[WorkerCommand] = queue.SimpleQueue()
        self._ordering = threading.RLock()
        self._frontier = 0
        self._generation = 0
        self._news: list[News] = []
        self._reported_at = self._obeyed_at = self._step_due = self._chore_due = 0.0
        self._race = Race([])
        self._play = Play(0)
        self._steps = 0
        self._repeats = 1
        self._catching_up = False
        self._question: Question | None = None
        self._answered_at: dict[int, int] = {}  # run -> step
        self._asking: Chore | None = None
        self._asking_ahead: Chore | None = None
        self._checking: Chore | None = None
        self._ghosts: Chore | None = None

    # For the window's thread

    def send(self, command: WorkerCommand) -> None:
        with self._ordering:
            if isinstance(command, Load):
                self._frontier = command.step
            self._commands.put(command)

    @contextmanager
    def held(self) -> Iterator[int]:
        """Hold training, and give the frontier: the first step not yet ordered.

        A command that is sent meanwhile arrives before that step.
        """
        with self._ordering:
            yield self._frontier

    def stop(self) -> None:
        super().stop()
        self.send(Play(0))  # wakes the thread

    # The loop

    def run(self) -> None:
        with one_blas_thread():
            while not self.stopping.is_set():
                try:
                    self._turn()
                except Exception as error:
                    if not self.stopping.is_set():
                        self._news.append(Failed(describe(error)))
                    self._ghosts = None
                    self._load(Load(self._generation, None))
        self._race.close()

    def _turn(self) -> None:
        """Do one small piece of work, the most urgent first."""
        now = time.monotonic()
        race = self._race
        playing = self._steps_wanted() > 0
        if now - self._reported_at > _BATCH_SECONDS or now - self._obeyed_at < _PROMPT_SECONDS:
            self._report()
        may_answer = now >= self._chore_due if playing else not race.rounds
        if race.has_large_runs:
            playing, may_answer = self._take_turns(playing)
        if not self._commands.empty():
            self._obey(self._commands.get())
        elif self._must_catch_up():
            race.catch_up()
        elif playing and now >= self._step_due and len(race.rounds) < self._rounds_ahead():
            self._order(now)
        elif self._checking and not race.rounds:
            self._checking = _advanced(self._checking)
        elif may_answer and (self._asking or self._unanswered(playing)):
            self._answer_for_a_moment(now, playing)
        elif race.rounds:
            self._news += map(Stepped._make, race.collect())
        elif self._ghosts:
            self._ghosts = _advanced(self._ghosts)
        elif self._asking_ahead and not (playing or race.behind):
            self._asking_ahead = _advanced(self._asking_ahead)
        else:
            self._report()
            with suppress(queue.Empty):
                timeout = max(0, self._step_due - now) if playing else None
                self._obey(self._commands.get(timeout=timeout))

    def _take_turns(self, playing: bool) -> tuple[bool, bool]:
        """Decide whether to train, and whether to answer.

        A large run has no copy to be asked while it trains on, so a check holds training up, and
        training cuts an answer short.
        """
        if playing and not self._checking:
            self._race.end_detours()
            if self._asking:
                self._asking = None
                self._answered_at = {}
            return True, False
        return False, not self._race.rounds

    def _must_catch_up(self) -> bool:
        """Models that were put back are trained again only if there is a use for them."""
        must = bool(self._race.behind) and bool(
            self._race.step < self._steps
            or self._checking
            or self._asking
            or self._unanswered(playing=False)
        )
        if must != self._catching_up:
            self._catching_up = must
            self._news.append(CatchingUp(must))
        return must

    def _report(self) -> None:
        if self._news:
            self.reported.emit(Report(self._generation, tuple(self._news)))
            self._news = []
            self._reported_at = time.monotonic()

    # Ordering steps

    def _steps_wanted(self) -> int:
        pace, until, _ = self._play
        stop = self._steps if until is None else min(until, self._steps)
        return 0 if not pace or self._race.finished else stop - self._race.ordered

    def _rounds_ahead(self) -> int:
        """Return how many rounds to order ahead, so that the processes never wait."""
        if not self._race.parallel or self._race.has_large_runs:
            return 1
        return 2 if self._race.step_seconds > _ROUND_SECONDS else 3

    def _order(self, now: float) -> None:
        race = self._race
        self._step_due = max(self._step_due, now - _MOST_LAG)
        pace = math.inf if race.ordered < self._play.rush else self._play.pace
        due = 1 + (now - self._step_due) * pace if pace < math.inf else pace
        steps = int(min(due, self._steps_wanted(), race.steps_lasting(_ROUND_SECONDS)))
        with self._ordering:
            if not self._commands.empty():
                return
            self._frontier = max(self._frontier, race.ordered + steps)
        self._step_due += steps / pace
        # Where it stops, the views show that very step.
        last = steps == self._steps_wanted() and self._play.until is not None
        if last and steps > 1:
            race.order(steps - 1)
        race.order(1 if last else steps, every_step=last or pace <= _EVERY_STEP_PACE)

    # Commands

    def _obey(self, command: WorkerCommand) -> None:
        self._obeyed_at = time.monotonic()
        match command:
            case Load():
                self._load(command)
            case Amend(experiment) if self._race.trials:
                self._amend(experiment)
            case Play():
                self._play = command
                self._step_due = time.monotonic()
            case SingleStep():
                stepping = self._play.until if self._play.pace == math.inf else None
                until = max(self._race.ordered, stepping or 0) + 1
                self._play = Play(math.inf, until)
                self._step_due = 0
            case Ask(question, known):
                self._question = question
                self._answered_at = dict(known)
                self._asking = None
            case AskAhead(question) if not self._race.has_large_runs:
                self._asking_ahead = self._ask_ahead(question)
            case TrainGhosts(ghosts):
                self._ghosts = self._train_ghosts(ghosts)
            case CheckClaims() if self._race.trials:
                self._checking = self._check(command)

    def _load(self, command: Load) -> None:
        """Begin a generation. The race and its checkpoints stay as far as the new runs agree."""
        self._report()
        self._generation, experiment, step = command
        self._play = Play(0)
        self._answered_at = {}
        self._catching_up = False
        self._asking = self._asking_ahead = self._checking = None
        plans = experiment.trial_plans if experiment else ()
        if common := min(steps_in_common([trial.plan for trial in self._race.trials], plans), step):
            self._race.go_to(min(common, self._race.step))
        else:
            self._race.close()  # first, so that two races are never in memory together
            self._race = Race([])
            self._steps = 0
        if experiment:
            if not self._race.trials:
                self._race = Race(plans, Watch(), self._pool, True, largest_ghost(experiment))
                self._race.warm_up()
            self._amend(experiment)
            self._race.go_to(step)

    def _amend(self, experiment: Experiment) -> None:
        race = self._race
        lengths = [plan.settings.steps for plan in experiment.trial_plans]
        while race.rounds and lengths != [trial.plan.settings.steps for trial in race.trials]:
            self._news += map(Stepped._make, race.collect())
        race.replan(experiment.trial_plans)
        self._race.watch = Watch(
            diagnostics=True,
            validation=True,
            steps=wanted_steps(experiment),
            rare_validation=experiment.validates_rarely,
        )
        self._steps, self._repeats = experiment.steps, experiment.repeats

    # Chores

    def _step_asked(self, question: Question) -> int:
        ordered = self._race.ordered
        return ordered if question.step is None else min(question.step, ordered)

    def _unanswered(self, playing: bool) -> list[int]:
        """List the runs whose answers are out of date."""
        if not (question := self._question) or (playing and question.kind == "drop"):
            return []
        step = self._step_asked(question)
        return [
            run
            for run, trial in enumerate(self._race.trials[:: self._repeats])
            if self._answered_at.get(run) not in (step, min(step, trial.plan.settings.steps))
        ]

    def _ask(self, question: Question, run: int) -> Chore:
        self._answered_at[run] = self._step_asked(question)
        found = yield from answer(self._race, run * self._repeats, question)
        self._news.append(Answered(question, run, found))

    def _ask_ahead(self, question: Question) -> Chore:
        for run in range(len(self._race.trials) // self._repeats):
            found = yield from answer(self._race, run * self._repeats, question)
            self._news.append(Answered(question, run, found))

    def _answer_for_a_moment(self, began: float, playing: bool) -> None:
        assert self._question
        if not self._asking:
            stalest = min(self._unanswered(playing), key=lambda run: self._answered_at.get(run, -1))
            self._asking = self._ask(self._question, stalest)
        self._asking = _advanced(self._asking)
        while self._asking and time.monotonic() < began + _CHORE_SECONDS:
            self._asking = _advanced(self._asking)
        sampling = self._question.kind == "sample" and self._play.pace == math.inf
        share = _SAMPLE_SHARE_FLAT_OUT if sampling else _CHORE_SHARE
        self._chore_due = began + (time.monotonic() - began) / share

    def _check(self, command: CheckClaims) -> Chore:
        key, beat, results = command
        findings = yield from check_beat(beat, results._replace(race=self._race))
        self._news.append(Checked(key, findings))

    def _train_ghosts(self, ghosts: tuple[Ghost, ...]) -> Chore:
        for ghost in ghosts:
            runs = [trial.plan.settings for trial in self._race.trials]
            together = sum(map(run_bytes, [*runs, ghost.plan.settings]))
            check_memory(together, "training this ghost beside the runs", "remove the ghosts")
            for record in ghost_records(ghost):
                self._news.append(GhostStep(ghost, record))
                yield
