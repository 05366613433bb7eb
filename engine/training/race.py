"""Runs in step with each other. The window, the commands and notebooks all train here.

The race orders rounds of steps from its workers, and collects them in turn. The results are the
same on any number of processes, since a run's steps depend on nothing but its plan and its state.
"""

import logging
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.pool import Pool, WorkerDied
from normlab.engine.experiments.plan import Ghost, RunPlan
from normlab.engine.settings.table import MAX_STEPS, Settings
from normlab.engine.training import model_cache
from normlab.engine.training.checkpoints import Checkpoints
from normlab.engine.training.costs import (
    check_memory,
    check_runs,
    checkpoint_budget,
    is_large,
    run_bytes,
    spare_workers,
    state_bytes,
    step_cost,
)
from normlab.engine.training.model_cache import Trained, Watch, make_run
from normlab.engine.training.reader import Reader
from normlab.engine.training.record import StepRecord
from normlab.engine.training.run import Run
from normlab.engine.training.workers import Round, Trial, Workers

_TINY_JOB = 300  # in `step_cost` units: about a quarter of a second
_ROUND_SECONDS = 0.04  # when nobody is steering
_LOG = logging.getLogger(__name__)


class Race:
    """Iterate over it for every run's StepRecord, step by step. Close it to free its models."""

    def __init__(
        self,
        plans: Sequence[RunPlan],
        watch: Watch = Watch(),
        pool: Pool | None = None,
        rewindable: bool = False,
        beside: Sequence[Settings] = (),
    ) -> None:
        """`beside` is what else trains at the same time, for the memory limit."""
        runs = [plan.settings for plan in plans]
        check_runs(runs)
        jobs = min(pool.size if pool else 1, len(runs), spare_workers([*runs, *beside]))
        self.has_large_runs = any(map(is_large, runs))
        if jobs == 1:
            # Even alone, a large run would keep the caller's thread from answering.
            use_workers = self.has_large_runs and pool is not None and pool.size > 1
        else:
            use_workers = jobs > 1 and sum(step_cost(run) * run.steps for run in runs) > _TINY_JOB
        self.watch = watch  # read at each order
        budget = checkpoint_budget([*runs, *beside]) if rewindable or use_workers else 0
        self.trials = [
            Trial(plan, Checkpoints(state_bytes(plan.settings), budget)) for plan in plans
        ]
        self.step = 0  # the next step to be collected
        self.ordered = 0  # the next step to be ordered
        self.rounds: deque[Round] = deque()
        self._workers = Workers(self.trials, pool if use_workers else None, jobs)

    def __enter__(self) -> "Race":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workers.evict()

    def warm_up(self) -> None:
        self._workers.warm_up()

    @property
    def parallel(self) -> bool:
        return self._workers.pool is not None

    @property
    def finished(self) -> bool:
        return all(trial.ended for trial in self.trials)

    @property
    def behind(self) -> list[Trial]:
        """The runs that have yet to catch up with the race's step."""
        return [trial for trial in self.trials if trial.ordered < trial.goal(self.step)]

    @property
    def step_seconds(self) -> float:
        return self._workers.step_seconds

    def steps_lasting(self, seconds: float) -> int:
        return max(1, int(seconds / self.step_seconds))

    # Training

    def __iter__(self) -> Iterator[StepRecord]:
        return (record for _, record in self.by_trial())

    def by_trial(self, until: int = MAX_STEPS) -> Iterator[tuple[int, StepRecord]]:
        """The records, each with its trial's number. No step from `until` on is trained."""
        while not self.finished and self.step < until:
            most_rounds = 2 if self.parallel else 1  # A second keeps the workers busy meanwhile.
            while len(self.rounds) < most_rounds and self.ordered < until:
                self.order(min(self.steps_lasting(_ROUND_SECONDS), until - self.ordered))
            yield from self.collect()

    def order(self, steps: int, every_step: bool = False) -> None:
        """Start a round of this many steps. Runs that are behind catch up first."""
        self.end_detours()
        while self.behind:
            self.catch_up()
        stop = self.ordered + steps
        watch = self.watch._replace(every_step=True) if every_step else self.watch
        running = [trial for trial in self.trials if not trial.ended]
        self.rounds.append(self._workers.submit(dict.fromkeys(running, stop), watch))
        self.ordered = stop

    def collect(self) -> list[tuple[int, StepRecord]]:
        """The oldest round's records, each with its trial's number.

        If a worker died there are none, and `ordered` goes back to `step`.
        """
        records: list[tuple[int, StepRecord]] = []
        with self._recovering():
            results = self._receive(self.rounds.popleft())
            for trial_number, trial in enumerate(self.trials):
                if trial in results:
                    records += [(trial_number, record) for record in results[trial].records]
            if records:
                records.sort(key=lambda entry: (entry[1].step, entry[0]))
                _, newest = records[-1]
                self.step = newest.step + 1
                self._workers.deaths = 0
            self._notice_ends(results)
        return records

    def catch_up(self) -> None:
        """Train the runs that are behind for a short stretch, and keep no records of it."""
        steps = self.steps_lasting(_ROUND_SECONDS / 3)
        stops = {trial: min(trial.ordered + steps, trial.goal(self.step)) for trial in self.behind}
        with self._recovering():
            self._notice_ends(self._receive(self._workers.submit(stops, Watch())))

    def go_to(self, step: int) -> list[tuple[int, StepRecord]]:
        """Make `step` the next step, be it earlier or later. The runs may then be `behind`.

        Gives the records of earlier steps that were still in flight. If every run turns out to
        end sooner, the race's step becomes the last one's end.
        """
        if step < 0:
            raise ValueError("a race has no steps before 0")
        in_flight = []
        while self.rounds:
            in_flight += self.collect()
        self.step = self.ordered = step
        self.end_detours()
        for trial in self.trials:
            trial.checkpoints.forget_after(step)
            if trial.reached(trial.ordered) > step:
                trial.put_back(step)
            if trial.ended and trial.ended > step:
                trial.ended = None
        self._stop_at_the_end()
        with self._recovering():
            self._workers.balance()
        return [(trial_number, record) for trial_number, record in in_flight if record.step < step]

    def replan(self, plans: Sequence[RunPlan]) -> None:
        """Go on with other names, changes or lengths, which agree with the steps ordered.

        Before a run is made longer, collect the rounds in flight, which may bring its old end.
        """
        lengthened = False
        for trial, plan in zip(self.trials, plans, strict=True):
            if not plan.settings.trains_like(trial.plan.settings):
                raise ValueError("other settings need a new race")
            if trial.ended == trial.plan.settings.steps < plan.settings.steps:
                trial.ordered, trial.ended = trial.reached(trial.ordered), None
                lengthened = True
            trial.plan = plan
        if lengthened:
            with self._recovering():
                self._workers.balance()

    # Looking at a run

    def ask(self, trial_number: int, method: str, *args: Any) -> tuple[int, Any]:
        """A run's step, and what one of its methods gives there: after all that was ordered."""
        self.trials[trial_number].detour = None
        return self._ask_model(self.trials[trial_number], method, *args)

    def _ask_model(self, trial: Trial, method: str, *args: Any) -> tuple[int, Any]:
        while True:
            while self.behind:
                self.catch_up()
            with self._recovering():
                if trial.start:
                    self._receive(self._workers.submit({trial: trial.ordered}, Watch()))
                return self._workers.ask(trial, method, *args)

    def reader(
        self, trial_number: int, step: int | None = None
    ) -> Generator[None, None, Reader | None]:
        """The run after `step` updates, or as it is now. The textbook model has no reader."""
        trial = self.trials[trial_number]
        if trial.plan.settings.scripted:
            return None
        step = trial.reached(self.ordered if step is None else step)
        if trial.is_large:
            self._take_model_to(trial, step)
            while self.behind:
                self.catch_up()
                yield
            return Reader(trial.plan, trial.reached(step), partial(self._examine, trial, step))
        if step == trial.reached(self.ordered):
            return Reader.of_copy(trial.plan, *self.ask(trial_number, "copy_weights"))
        run = yield from self._retrained(trial, step)
        weights = run.copy_weights()
        return None if weights is None else Reader.of_copy(trial.plan, run.step, weights)

    def _take_model_to(self, trial: Trial, step: int) -> None:
        """A large run is never copied. To show an earlier step, the run itself goes back there."""
        trial.detour = step if step < trial.reached(self.ordered) else None
        if trial.reached(trial.ordered) > step:
            trial.put_back(step)

    def _examine(self, trial: Trial, step: int, method: str, *args: Any) -> Any:
        self._take_model_to(trial, step)  # the run may have trained on since the last call
        return self._ask_model(trial, "examine", method, *args)[1]

    def end_detours(self) -> None:
        """Call back the runs that went to an earlier step to be shown. They are then `behind`."""
        for trial in self.trials:
            trial.detour = None

    def measure(self, trial_number: int, step: int) -> Generator[None, None, StepRecord | None]:
        """That step's record with its diagnostics, or None if the run ends before it."""
        run = yield from self._retrained(self.trials[trial_number], step)
        with one_blas_thread():
            return None if run.finished else run.advance(diagnose=True)

    def _retrained(self, trial: Trial, step: int) -> Generator[None, None, Run]:
        """A second copy of the run, trained from a checkpoint with a yield after each step."""
        together = sum(run_bytes(each.plan.settings) for each in (trial, *self.trials))
        check_memory(together, "looking at an earlier step", "rewind to it instead")
        run = make_run(trial.plan, trial.checkpoints.before(step)[1])
        while run.step < step and not run.finished:
            with one_blas_thread():
                run.advance()
            yield
        return run

    # What comes back from the workers

    def _receive(self, round_: Round) -> dict[Trial, Trained]:
        results = self._workers.results(round_)
        for trial, trained in results.items():
            for step, state in trained.states.items():
                trial.checkpoints.offer(step, state)
        return results

    def _notice_ends(self, results: Mapping[Trial, Trained]) -> None:
        ends = {
            trial: each.ended for trial, each in results.items() if each.ended and not trial.ended
        }
        for trial, end in ends.items():
            trial.ended = end
        if ends:
            self._stop_at_the_end()
            self._workers.balance()

    def _stop_at_the_end(self) -> None:
        if self.finished:
            self.step = max((trial.reached(self.step) for trial in self.trials), default=0)

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        """A worker's death is survived. Any other error is raised, and would be again."""
        try:
            yield
        except WorkerDied as death:
            self._drop_models()
            self._workers.replace_dead()  # This raises if the pool was closed on purpose.
            _LOG.warning("The race goes on from its checkpoints: %s", death)
        except model_cache.NotCached as missing:
            # The round that failed to build the model has the real error.
            errors = [future.exception() for round_ in self.rounds for _, future in round_]
            self._drop_models()
            cause = next((error for error in errors if error), missing)
            raise cause from None
        except Exception:
            self._drop_models()
            raise

    def _drop_models(self) -> None:
        """Every run goes on from its checkpoint, and what was in flight must be ordered again."""
        self._workers.evict()
        self.rounds.clear()
        self.ordered = self.step
        for trial in self.trials:
            trial.put_back(trial.goal(self.step))


def finish(task: Generator[None, None, Any]) -> Any:
    """Run a generator to its end, and give what it returns."""
    try:
        while True:
            next(task)
    except StopIteration as done:
        return done.value


def ghost_records(ghost: Ghost) -> Iterator[StepRecord]:
    """Train a ghost's run again, up to the last step that it shows."""
    with Race([ghost.plan]) as race:
        yield from islice(race, ghost.stop)
