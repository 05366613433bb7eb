"""Sweeping an experiment's grid, and its results as tables."""

import os
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from normlab.engine.base.errors import InputError
from normlab.engine.base.pool import Pool, parse_jobs
from normlab.engine.base.progress import ProgressBar
from normlab.engine.base.values import counted
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.scripting.display import html_table
from normlab.engine.scripting.experiments import check_is_experiment
from normlab.engine.scripting.notes import warn
from normlab.engine.studies.result import SweepResult, Unstored
from normlab.engine.studies.store import CellStore
from normlab.engine.studies.sweep import fill
from normlab.engine.wording.remarks import experiment_note, remarks


class NotebookSweep(SweepResult):
    """A SweepResult that Jupyter shows as a table."""

    def _repr_html_(self) -> str:
        rows = []
        for series, row in zip(self.layout.series(), self.summary(), strict=True):
            place = {"name": row.name, "depth": row.depth}
            rows.append(place | row.columns() | {"cells": self.tally(series)})
            if row.best_lr is None or not row.lr_sensitivity:  # near 0, it would read as robust
                rows[-1]["lr_sensitivity"] = None
        note = experiment_note(self.experiment.plans, self.layout.grid)
        return html_table(self.describe_size(), rows, note)


_interrupted: list[SweepResult] = []  # only the last one


def interrupted_sweep() -> SweepResult:
    """The cells that had finished when a sweep was last interrupted."""
    if not _interrupted:
        raise InputError("no sweep has been interrupted")
    return _interrupted[0]


def _check_executor(executor: object) -> None:
    if executor is None or isinstance(executor, Executor):
        return
    if hasattr(executor, "get_executor"):
        raise InputError("this is a Dask client, not an executor; pass client.get_executor()")
    if not hasattr(executor, "submit"):
        raise InputError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}; "
            "a number of processes goes in jobs="
        )


def sweep(
    experiment: Experiment,
    executor: Executor | None = None,
    *,
    jobs: int | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> SweepResult:
    """Train every cell of the experiment's grid, as `normlab sweep` does.

    Without an executor it uses `jobs` processes, by default one a core. With `store`, a folder,
    finished cells are kept there and never trained twice. Cells that failed to run are in `.lost`.
    `progress` shows a bar. After an interruption, `interrupted_sweep()` gives the finished cells.
    """
    check_is_experiment(experiment)
    _check_executor(executor)
    pool = Pool(parse_jobs(jobs))
    result = NotebookSweep(experiment.pinned())
    result.layout.check()
    warn(remarks(replace(experiment, ghosts=()), result.layout.grid))
    cell_store = None if store is None else CellStore(Path(store))
    try:
        with (
            pool,
            ProgressBar("cells", result.size, progress) as bar,
            closing(fill(result, executor or pool, cell_store, bar)) as troubles,
        ):
            for trouble in troubles:
                if isinstance(trouble, Unstored):
                    warn([f"the sweep goes on without storing: {trouble.reason}"])
    except KeyboardInterrupt as interruption:
        _interrupted[:] = [result]
        finished = counted(len(result.cells), "finished cell")
        interruption.add_note(f"engine.interrupted_sweep() gives this sweep's {finished}.")
        raise
    if result.lost:
        lost, first = counted(len(result.lost), "cell"), result.describe_lost_cell(min(result.lost))
        warn([f"{lost} could not be trained (see .lost): {first}."])
    return result
