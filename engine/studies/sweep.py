"""Running a sweep on worker processes or any executor, and storing each cell as it finishes."""

import logging
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any

from normlab.engine.base.machine import available_cores
from normlab.engine.base.pool import WORKER_BYTES, Pool, Worker, WorkerDied
from normlab.engine.base.progress import ProgressBar
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.settings.table import Settings
from normlab.engine.studies.cell import abandon, take_turn, train_cell
from normlab.engine.studies.layout import Cell, Layout
from normlab.engine.studies.result import (
    Finished,
    Lost,
    SweepEvent,
    SweepResult,
    Training,
    Unstored,
)
from normlab.engine.studies.store import CellStore
from normlab.engine.training.costs import memory_limit, run_bytes, step_cost
from normlab.engine.training.model_cache import make_run, new_cache_key

_HEARTBEAT_SECONDS = 0.1
_MOST_SUBMITTED = 2000  # enough to fill a cluster, without a future for every cell
_MOST_DEATHS = 3  # a cell that kills this many workers is given up
_LOG = logging.getLogger(__name__)

Tasks = Iterator[tuple[Cell, RunPlan]]


def jobs_for(layout: Layout, wanted: int, beside: int = 0) -> int:
    """Return how many of the wanted processes fit in memory, `beside` these bytes."""
    each = run_bytes(layout.check()) + WORKER_BYTES
    return max(1, min(wanted, (memory_limit() - beside) // each))


def sweep_events(
    experiment: Experiment,
    workers: Pool | Executor,
    store: CellStore | None = None,
    recompute: bool = False,
    beside: int = 0,
) -> Generator[SweepEvent, None, None]:
    """Yield an event at least ten times a second. Closing the generator cancels the sweep."""
    result = SweepResult(experiment.pinned())  # every worker must see the same text
    layout = result.layout
    if isinstance(workers, Pool):
        slots = jobs_for(layout, workers.size, beside)
    else:
        layout.check()
        slots = _MOST_SUBMITTED
    cells: Iterable[Cell] = layout.coarse_first()
    try:
        while cells:
            missing = []
            for cell in cells:
                if store and not recompute and (stored := store.get(layout.plan(cell))):
                    found = Finished(cell, stored, stored=True)
                    result.add(found)
                    yield found
                else:
                    missing.append(cell)
                    if len(missing) % 10 == 0:
                        yield Training({})
            tasks = ((cell, layout.plan(cell)) for cell in missing)
            with closing(_train(tasks, workers, slots)) as batches:
                for events in batches:
                    # All are stored first, because the caller may stop at any yield.
                    failures = _record(events, result, store)
                    yield from [*events, *failures]
            cells = result.next_edge_cells() if layout.grid.edge else []
    finally:
        if store:
            store.prune()


def _record(
    events: list[SweepEvent], result: SweepResult, store: CellStore | None
) -> list[Unstored]:
    failures = []
    for event in events:
        result.add(event)
        if store and isinstance(event, Finished):
            reasons = store.put(result.layout.plan(event.cell), event.result)
            failures += [Unstored(reason) for reason in reasons]
    return failures


@dataclass
class _ActiveCell:
    cell: Cell
    plan: RunPlan
    slot: int  # In a pool, this is the worker's number.
    worker: Worker = field(default_factory=Worker)
    cache_key: int = field(default_factory=new_cache_key)
    curve: tuple[float, ...] = ()
    deaths: int = 0

    def submit(self, workers: Pool | Executor) -> Future[Any]:
        """A pool's worker keeps the model, and trains one turn. An executor trains it whole."""
        if isinstance(workers, Pool):
            self.worker = workers.worker(self.slot)
            return self.worker.submit(take_turn, self.cache_key, self.plan)
        try:
            return workers.submit(train_cell, self.plan)
        except RuntimeError as error:  # A standard pool breaks for good when a worker dies.
            refused: Future[Any] = Future()
            refused.set_exception(error)
            return refused

    def collect(self, future: Future[Any]) -> Finished | Lost | None:
        """Return how the cell ended, or None if it must be submitted again."""
        try:
            reply = future.result()
        except Exception as error:
            if isinstance(error, WorkerDied):
                self.deaths += 1
                if self.deaths < _MOST_DEATHS:
                    return None
            _LOG.info("Lost the cell %s", self.cell, exc_info=error)
            return Lost(self.cell, str(error) or type(error).__name__)
        if isinstance(reply, list):
            self.curve = tuple(reply)
            return None
        return Finished(self.cell, reply, stored=False)


def _train(
    tasks: Tasks, workers: Pool | Executor, slots: int
) -> Generator[list[SweepEvent], None, None]:
    """Keep a cell in each slot until no task is left."""
    running: dict[Future[Any], _ActiveCell] = {}

    def start_next(slot: int) -> None:
        if task := next(tasks, None):
            active = _ActiveCell(*task, slot)
            running[active.submit(workers)] = active

    try:
        for slot in range(slots):
            start_next(slot)
        while running:
            events: list[SweepEvent] = []
            for future in wait(running, _HEARTBEAT_SECONDS, FIRST_COMPLETED).done:
                active = running.pop(future)
                if ending := active.collect(future):
                    events.append(ending)
                    start_next(active.slot)
                else:
                    running[active.submit(workers)] = active
            curves = {active.cell: active.curve for active in running.values() if active.curve}
            yield [*events, Training(curves)]
    finally:
        for future, active in running.items():
            future.cancel()
            active.worker.submit(abandon, active.cache_key)


def fill(
    result: SweepResult,
    workers: Pool | Executor,
    store: CellStore | None,
    bar: ProgressBar,
    recompute: bool = False,
) -> Generator[Lost | Unstored, None, None]:
    """Train an empty result's cells, and give only what goes wrong. Close it to cancel."""
    with closing(sweep_events(result.experiment, workers, store, recompute)) as events:
        for event in events:
            result.add(event)
            bar.show(len(result.cells) + len(result.edge_cells))
            if isinstance(event, Lost | Unstored):
                bar.clear()
                yield event


@cache
def _seconds_per_cost() -> float:
    settings = Settings(depth=2)
    run = make_run(RunPlan("", settings))
    times = []
    for _ in range(4):
        run.advance()
        times.append(time.perf_counter())
    return min(b - a for a, b in pairwise(times)) / step_cost(settings)


def estimate_seconds(layout: Layout) -> float:
    """Estimate the grid's time on this machine from a few timed steps of a small model."""
    jobs = min(jobs_for(layout, available_cores()), layout.size)
    return layout.cost() * _seconds_per_cost() / jobs
