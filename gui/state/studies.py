"""Work over a grid, off the GUI thread: the depth probe and the sweep."""

import time
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import MEGABYTE
from normlab.engine.base.pool import Pool
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.pretrained.folder import fingerprint
from normlab.engine.pretrained.releases import RELEASES
from normlab.engine.studies.layout import Layout, as_swept, grid_of
from normlab.engine.studies.probe import ProbeRow, as_probed, probe, probe_plans
from normlab.engine.studies.result import Lost, SweepEvent, SweepResult, Unstored
from normlab.engine.studies.store import CellStore
from normlab.engine.studies.sweep import estimate_seconds, sweep_events
from normlab.engine.text.corpus import slow_to_load
from normlab.engine.training.costs import run_bytes, step_cost
from normlab.gui.desktop.folders import cache_folder
from normlab.gui.desktop.log import describe
from normlab.gui.plot_data import ProbeResult
from normlab.gui.state.playback import COST_A_SECOND
from normlab.gui.state.threads import Job, Yielded

CACHE_BYTES = 100 * MEGABYTE
_STEPS_A_PROBE = 6  # what building and measuring a model costs


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.0f} h"


def cell_store() -> CellStore:
    return CellStore(cache_folder() / "cells", CACHE_BYTES)


Result = TypeVar("Result")


@dataclass(frozen=True)
class Attempt(Generic[Result]):
    """A study's result, with the inputs that it was made from."""

    made_from: object
    result: Result | None = None  # None until its work has begun


class Study(QObject, Generic[Result]):
    """Runs a job that yields an empty result, and then the items that fill it."""

    changed = Signal()
    advanced = Signal()
    notice = Signal(str)

    def __init__(self, source: Callable[[], Experiment], pool: Pool, parent: QObject) -> None:
        """`source` gives the experiment as the form shows it."""
        super().__init__(parent)
        self._source, self._pool = source, pool
        self._job: Job | None = None
        self.attempt: Attempt[Result] | None = None

    @property
    def result(self) -> Result | None:
        return self.attempt.result if self.attempt else None

    @property
    def playing(self) -> bool:
        return self._job is not None

    @property
    def started(self) -> bool:
        return self.attempt is not None

    @property
    def outdated(self) -> bool:
        """Whether the runs or the grid have been edited since the results were made."""
        return self.attempt is not None and self.attempt.made_from != self._inputs()

    @property
    def finished(self) -> bool:
        return self._complete() and not self.playing and not self.outdated

    def _inputs(self) -> object:
        """Return all that the results depend on. Mid-run changes do not reach a grid's cells."""
        experiment = self.experiment()
        runs = [(plan.name, plan.settings, plan.incidents) for plan in experiment.plans]
        grid = experiment.grid and replace(experiment.grid, edge=False)
        folders = experiment.pretrained_used() - RELEASES.keys()  # A model may be saved again.
        return runs, experiment.repeats, grid, {each: fingerprint(Path(each)) for each in folders}

    def start(self, experiment: Experiment | None = None, again: bool = False) -> None:
        self._stop()
        self.attempt = Attempt(self._inputs())
        self._job = Job(self._work(experiment or self.experiment(), again), self._receive)
        self.changed.emit()

    def _stop(self) -> None:
        if self._job:
            self._job.stop()
        self._job = None

    def pause(self) -> None:
        if self._job:
            self._stop()
            self.changed.emit()

    def restore(self, attempt: Attempt[Result] | None) -> None:
        """Show an earlier attempt. Work that is already filling this very attempt goes on."""
        if attempt is not self.attempt:
            self._stop()
            self.attempt = attempt

    def show_saved(self, result: Result) -> None:
        self.attempt = Attempt(self._inputs(), result)
        self.changed.emit()

    def _receive(self, report: Yielded) -> None:
        if report.job is self._job and self.attempt:
            for item in report.items:
                if self.attempt.result is None:
                    self.attempt = replace(self.attempt, result=item)
                    self.changed.emit()
                else:
                    self._add(self.attempt.result, item)
            if report.error:
                self.notice.emit(describe(report.error))
            if report.ended:
                self.pause()
            self.advanced.emit()

    def seconds(self) -> float:
        """Estimate how long the work takes. It is 0 if the work will be refused."""
        if any(map(slow_to_load, self.experiment().all_settings)):
            return 0
        with suppress(InputError):
            return self._seconds()
        return 0

    def experiment(self) -> Experiment:
        raise NotImplementedError

    def status(self) -> str:
        return ""

    def _seconds(self) -> float:
        raise NotImplementedError

    def _complete(self) -> bool:
        raise NotImplementedError

    def _work(self, experiment: Experiment, again: bool) -> Generator[Any, None, None]:
        raise NotImplementedError

    def _add(self, result: Result, item: Any) -> None:
        raise NotImplementedError


class ProbeStudy(Study[ProbeResult]):
    def experiment(self) -> Experiment:
        return replace(as_probed(self._source()), ghosts=())

    def _seconds(self) -> float:
        costs = (step_cost(plan.settings) for plan in probe_plans(self.experiment()))
        return _STEPS_A_PROBE * sum(costs) / COST_A_SECOND

    def _complete(self) -> bool:
        return self.result is not None and len(self.result.rows) == self.result.size

    def _work(self, experiment: Experiment, again: bool) -> Generator[Any, None, None]:
        yield ProbeResult(experiment.pinned(), len(probe_plans(experiment)))
        yield from probe(experiment)

    def _add(self, result: ProbeResult, item: ProbeRow) -> None:
        result.rows.append(item)


class SweepStudy(Study[SweepResult]):
    _began = 0.0

    def experiment(self) -> Experiment:
        return as_swept(self._source())

    def _seconds(self) -> float:
        return estimate_seconds(Layout(self.experiment()))

    def _stop(self) -> None:
        if self.result:
            self.result.training = {}
        super()._stop()

    def find_edge(self) -> None:
        experiment = self.experiment()
        self.start(replace(experiment, grid=replace(grid_of(experiment), edge=True)))

    def _complete(self) -> bool:
        return self.result is not None and self.result.complete

    def _work(self, experiment: Experiment, again: bool) -> Generator[Any, None, None]:
        result = SweepResult(experiment.pinned())
        result.layout.check()
        _ = result.layout.points  # Made here, they do not hold up the first frame.
        self._began = time.monotonic()
        yield result
        try:
            store = cell_store()
        except InputError as error:
            store = None
            yield Unstored(str(error))
        race_bytes = 0
        with suppress(InputError):  # Runs that are not valid take no memory.
            race_bytes = sum(run_bytes(plan.settings) for plan in experiment.trial_plans)
        yield from sweep_events(experiment, self._pool, store, again, race_bytes)

    def _add(self, result: SweepResult, item: SweepEvent) -> None:
        result.add(item)
        if isinstance(item, Lost):
            self.notice.emit(f"The sweep {result.describe_lost_cell(item.cell)}.")
        elif isinstance(item, Unstored):
            self.notice.emit(f"The sweep goes on without storing its cells: {item.reason}")

    def status(self) -> str:
        if not (sweep := self.result):
            return ""
        status = f"{len(sweep.cells):,} of {sweep.size:,} cells"
        stored = len(sweep.stored)
        if not self.playing:
            status = f"{status}." if sweep.complete else f"Stopped at {status}."
        elif sweep.complete:
            status = f"Narrowing the edge: {len(sweep.edge_cells):,} more cells so far."
        elif (trained := len(sweep.cells) - stored) > 3:
            left = (time.monotonic() - self._began) * (sweep.size - len(sweep.cells)) / trained
            status += f", about {format_duration(left)} left."
        if stored:
            share = "All" if stored == len(sweep.cells) + len(sweep.edge_cells) else f"{stored:,}"
            status = f"{status.rstrip('.')}. {share} stored from earlier."
        return status


AnyStudy = ProbeStudy | SweepStudy
