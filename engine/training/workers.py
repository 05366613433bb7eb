"""Where a race's runs are trained: which worker has which run, and how long its steps take."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from normlab.engine.base.pool import Pool, Worker
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.training import model_cache
from normlab.engine.training.checkpoints import Checkpoints
from normlab.engine.training.costs import is_large, step_cost
from normlab.engine.training.model_cache import Order, Trained, Watch

_WORTH_MOVING = 0.8  # runs change workers if the busiest is left with less than this share
_MOST_DEATHS = 5  # with no step gained; then the race goes on in this process


@dataclass(eq=False)
class Trial:
    """What the race knows of one trial. The model itself is cached on one of the workers."""

    plan: RunPlan
    checkpoints: Checkpoints
    cache_key: int = field(default_factory=model_cache.new_cache_key)
    worker: int = 0
    ordered: int = 0  # the step that its cached model will have reached
    ended: int | None = None  # the steps that it trained, once it has finished
    start: tuple[int, Any] | None = (0, None)  # what its cached model must be built from
    sent: RunPlan | None = None  # the plan that its cached model has
    detour: int | None = None  # an earlier step at which its cached model stays, to be looked at

    def __post_init__(self) -> None:
        # Finding this reads the text, whose file may be gone by a later round.
        self.is_large = is_large(self.plan.settings)

    def order(self, stop: int) -> Order:
        """Return the order that trains it up to `stop`, which then counts as sent."""
        model_has_plan = not self.start and self.sent is self.plan
        plan = None if model_has_plan else self.plan
        order = Order(self.cache_key, plan, self.start, stop, self.checkpoints.spacing)
        self.start = None
        self.sent = self.plan
        self.ordered = stop
        return order

    def reached(self, step: int) -> int:
        """`step`, or the run's end if that comes first."""
        return min(step, self.ended) if self.ended else step

    def goal(self, step: int) -> int:
        """Where its cached model should be while the race is at `step`."""
        return self.reached(step if self.detour is None else self.detour)

    def put_back(self, step: int) -> None:
        """Begin again from the last checkpoint at or before `step`."""
        self.start = self.checkpoints.before(self.reached(step))
        self.ordered = self.start[0]


Round = list[tuple[list[Trial], Future[list[Trained]]]]  # each worker's trials, and its answer


def shared_out(costs: Sequence[float], workers: int) -> tuple[list[int], float]:
    """Give each cost, largest first, to the least busy worker.

    Returns each cost's worker, and the busiest worker's load.
    """
    loads, chosen = [0.0] * workers, [0] * len(costs)
    for index in sorted(range(len(costs)), key=lambda index: -costs[index]):
        chosen[index] = loads.index(min(loads))
        loads[chosen[index]] += costs[index]
    return chosen, max(loads)


class Workers:
    """`jobs` of the pool's workers, or with no pool the caller's own thread."""

    def __init__(self, trials: Sequence[Trial], pool: Pool | None, jobs: int) -> None:
        self._trials, self.pool = trials, pool
        self._workers = [pool.worker(index) for index in range(jobs)] if pool else [Worker()]
        self.deaths = 0
        self._unit_seconds = 1e-3  # of a `step_cost` unit: a guess, until steps have been timed
        self.balance()

    @property
    def step_seconds(self) -> float:
        """How long the busiest worker has lately taken over a step."""
        return max(self._load, 0.01) * self._unit_seconds

    def warm_up(self) -> None:
        for worker in self._workers:
            worker.submit(model_cache.warm_up)

    def evict(self) -> None:
        for worker in self._workers:
            worker.submit(model_cache.evict, [trial.cache_key for trial in self._trials])

    def submit(self, stops: Mapping[Trial, int], watch: Watch) -> Round:
        threads = self._threads_for_large_runs(stops)
        round_: Round = []
        for index, worker in enumerate(self._workers):
            trials = [trial for trial in stops if trial.worker == index]
            if trials:
                orders = [trial.order(stops[trial]) for trial in trials]
                future = worker.submit(model_cache.carry_out, orders, watch, threads.get(index, 1))
                round_.append((trials, future))
        return round_

    def _threads_for_large_runs(self, trials: Collection[Trial]) -> dict[int, int]:
        """The workers that have a large run share the pool's cores that no worker is using."""
        large = sorted({trial.worker for trial in trials if trial.is_large})
        spare = self.pool.size - len({trial.worker for trial in trials}) if self.pool else 0
        return {worker: 1 + (spare + turn) // len(large) for turn, worker in enumerate(large)}

    def results(self, round_: Round) -> dict[Trial, Trained]:
        """Wait for a round, and learn from its timing."""
        results: dict[Trial, Trained] = {}
        for trials, future in round_:
            results.update(zip(trials, future.result(), strict=True))
        cost = sum(
            len(each.records) * step_cost(trial.plan.settings) for trial, each in results.items()
        )
        if cost:
            unit_seconds = sum(each.seconds for each in results.values()) / cost
            self._unit_seconds += (unit_seconds - self._unit_seconds) / 8
        return results

    def ask(self, trial: Trial, method: str, *args: Any) -> tuple[int, Any]:
        future = self._workers[trial.worker].submit(model_cache.ask, trial.cache_key, method, *args)
        answer: tuple[int, Any] = future.result()
        return answer

    def replace_dead(self) -> None:
        """The trials must all have been put back to their checkpoints."""
        self.deaths += 1
        if self.pool and self.deaths < _MOST_DEATHS:
            self._workers = [self.pool.worker(index) for index in range(len(self._workers))]
        else:
            self.pool, self._workers = None, [Worker()]
        for trial in self._trials:
            trial.worker = 0
        self.balance()

    def balance(self) -> None:
        """Share the unfinished runs out again, if that gains enough to pay for moving them."""
        running = [trial for trial in self._trials if not trial.ended]
        costs = [step_cost(trial.plan.settings) for trial in running]
        loads = [0.0] * len(self._workers)
        for trial, cost in zip(running, costs, strict=True):
            loads[trial.worker] += cost
        self._load = max(loads)
        workers, best = shared_out(costs, len(self._workers))
        moves = {
            trial: to for trial, to in zip(running, workers, strict=True) if to != trial.worker
        }
        # A run with no room for a checkpoint has none for the copy that would travel.
        movable = all(trial.start or trial.checkpoints.has_room for trial in moves)
        if movable and best < _WORTH_MOVING * self._load:
            self._load = best
            for trial, worker in moves.items():
                self._move(trial, worker)

    def _move(self, trial: Trial, worker: int) -> None:
        """The run takes its state along, after the rounds in flight, so no step is repeated."""
        if not trial.start:
            trial.start = self.ask(trial, "snapshot")
        self._workers[trial.worker].submit(model_cache.evict, [trial.cache_key])
        trial.worker = worker
