"""The cells of a sweep: their settings, their places in the grid, and the order to train them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import Number
from normlab.engine.experiments.experiment import Experiment, RunSpec
from normlab.engine.experiments.grid import DEFAULT_RATES, Grid, check_size
from normlab.engine.experiments.plan import RunPlan, moved_seed
from normlab.engine.settings.equation_kinds import OWN, part_for
from normlab.engine.settings.table import PATH_KEYS, SETTINGS, WIRING_KEYS, Settings, display_value
from normlab.engine.studies.trained import trained_points
from normlab.engine.training.costs import check_runs, run_bytes, step_cost

Index = tuple[int, ...]
CELL_KEYS = ("run", "depth", "lr", "seed")  # the first places in a cell, and in an index
RUN, DEPTH, LR, SEED = range(4)
DEFAULT_SWEEP = Grid({"lr": DEFAULT_RATES}, {"steps": 200, "schedule": "constant"})
PRETRAINED_SWEEP = Grid({"lr": (1e-4, 3e-4, 1e-3)}, {"schedule": "constant"})
_CONSTRAINED = {
    "pretrained",
    "depth",
    "model",
    "architecture",
    "placement",
    "equation",
    "norm",
    "batch",
    "context",
    "width",
    "heads",
    "position",
    "schedule",
    "lr_end",
    "parametrization",
    "optimizer",
    "init",
    "tie",
}
_SIZES = {"depth", "width", "hidden", "context", "batch"}


class Cell(tuple[Any, ...]):
    """A run's place among the experiment's runs, a depth, a rate, a seed, and any other axes."""

    __slots__ = ()

    @property
    def run(self) -> int:
        return int(self[RUN])

    @property
    def depth(self) -> int:
        return int(self[DEPTH])

    @property
    def lr(self) -> float:
        return float(self[LR])

    @property
    def seed(self) -> int:
        return int(self[SEED])


def grid_of(experiment: Experiment) -> Grid:
    return experiment.grid or Grid({"lr": DEFAULT_RATES})


def as_swept(experiment: Experiment) -> Experiment:
    """Give the experiment the grid of the Sweep and Map views: its own, or else a quick one."""
    if experiment.grid and not experiment.ghosts:
        return experiment  # Making a copy would work out every run's settings again.
    pretrained = any(plan.settings.pretrained for plan in experiment.plans)
    quick = PRETRAINED_SWEEP if pretrained else DEFAULT_SWEEP
    return replace(experiment, grid=experiment.grid or quick, ghosts=())


class Layout:
    """Every run has a part of one shape: without an axis, a setting has the run's own value."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.grid = experiment, grid_of(experiment)
        axes = {
            key: tuple(sorted(values))
            if key != "seed" and isinstance(SETTINGS[key].kind, Number)
            else values
            for key, values in self.grid.axes.items()
        }
        self.keys = tuple(dict.fromkeys([*CELL_KEYS, *axes]))
        self.values: list[list[tuple[Any, ...]]] = []  # by run, then by place in a cell
        for plan in experiment.plans:
            s = plan.settings
            seeds = tuple(moved_seed(s.seed, k) for k in range(experiment.repeats))
            own = {
                "run": tuple(range(len(experiment.plans))),
                "depth": (s.depth,),
                "lr": (s.lr,),
                "seed": seeds,
            }
            self.values.append([{**own, **axes}[key] for key in self.keys])
        self.size = check_size(1, *self.values[0])
        self.shape = tuple(map(len, self.values[0]))

    @cached_property
    def _places(self) -> list[list[dict[Any, int]]]:
        return [[{v: i for i, v in enumerate(axis)} for axis in own] for own in self.values]

    @cached_property
    def points(self) -> list[Experiment]:
        return trained_points(self.experiment, self.grid)

    @property
    def named(self) -> Experiment:
        """Its runs have the names that hold for all their cells. Results show these."""
        return self.points[0]

    @property
    def others(self) -> tuple[str, ...]:
        return self.keys[len(CELL_KEYS) :]

    def cell(self, index: Index) -> Cell:
        return Cell(axis[i] for axis, i in zip(self.values[index[RUN]], index, strict=True))

    def index(self, cell: Cell) -> Index:
        """A rate between the grid's has the place -1."""
        return tuple(map(dict.get, self._places[cell.run], cell, [-1] * len(cell)))

    def series(self) -> list[Index]:
        """A series is all the rates and seeds of one setup. List the first index of each."""
        return list(np.ndindex(*self.shape[:LR], 1, 1, *self.shape[SEED + 1 :]))

    def settings(self, cell: Cell) -> Settings:
        return _settings_at(self, cell)

    def plan(self, cell: Cell) -> RunPlan:
        """A cell has its run's incidents, and none of its mid-run changes."""
        return RunPlan("", self.settings(cell), incidents=self.experiment.runs[cell.run].incidents)

    def other_values(self, cell: Cell) -> dict[str, Any]:
        """Its values on the other axes, by setting. A text is given by its name, never its path."""
        pairs = zip(self.others, cell[SEED + 1 :], strict=True)
        values = {key: display_value(key, v) if key in PATH_KEYS else v for key, v in pairs}
        if "equation" in values:
            values["equation"] = self._equation(cell.run, values["equation"])
        return values

    def _equation(self, run: int, point: str) -> str:
        plans = self.experiment.plans
        part, own = part_for(point, run, len(plans)), plans[run].settings
        return own.equation or own.placement if part == OWN else part

    def describe(self, cell: Cell, keys: Iterable[str]) -> str:
        return ", ".join(f"{key} {display_value(key, cell[self.keys.index(key)])}" for key in keys)

    def alone(self, cell: Cell) -> Experiment:
        """Return the experiment whose one run is this cell."""
        settings, plan = self.settings(cell), self.experiment.plans[cell.run]
        run = RunSpec(plan.name, settings.wiring_setting, incidents=plan.incidents)
        shared = {
            key: value for key, value in settings.non_defaults().items() if key not in WIRING_KEYS
        }
        return Experiment(shared, (run,))

    def coarse_first(self) -> Iterator[Cell]:
        """Yield all cells, seed by seed: first the end rates, then ever finer middles."""
        rates = self.shape[LR]
        by_spacing: dict[int, list[int]] = defaultdict(list)
        for i in range(rates):
            is_end = i in (0, rates - 1)
            spacing = rates if is_end else i & -i  # This is the largest power of 2 that divides i.
            by_spacing[spacing].append(i)
        rest = list(np.ndindex(*self.shape[SEED + 1 :]))
        for seed, spacing in product(range(self.shape[SEED]), sorted(by_spacing, reverse=True)):
            for depth, others, lr, run in product(
                range(self.shape[DEPTH]), rest, by_spacing[spacing], range(self.shape[RUN])
            ):
                yield self.cell((run, depth, lr, seed, *others))

    def corners(self, keys: Collection[str]) -> Iterator[Settings]:
        """Yield every run with every value of these settings, and the others' last values."""
        places = [
            range(n) if key in (*keys, "run") else [n - 1]
            for key, n in zip(self.keys, self.shape, strict=True)
        ]
        for cell in map(self.cell, product(*places)):
            try:
                yield self.settings(cell)
            except InputError as error:
                raise InputError(f"at {self.describe(cell, self.others)}: {error}") from error

    def check(self) -> Settings:
        """Refuse a grid with a cell that cannot train, and give its largest cell."""
        for _ in self.corners(_CONSTRAINED):
            pass  # Making the settings is what checks them.
        choices = [key for key in self.others if not isinstance(SETTINGS[key].kind, Number)]
        largest = max(self.corners(choices), key=run_bytes)
        check_runs([largest])
        return largest

    def cost(self) -> float:
        """Estimate the cost of all cells, in `step_cost` units."""
        sized = [key for key in self.keys if key in (*_SIZES, "steps", "model")]
        few = math.prod(self.shape[self.keys.index(key)] for key in sized) <= 200
        middle = self.cell(tuple(n // 2 for n in self.shape))
        return self.size * fmean(
            map(cell_cost, self.corners(sized) if few else [self.settings(middle)])
        )


@lru_cache(maxsize=256)  # Each frame of a sweep asks about the same few cells.
def _settings_at(layout: Layout, cell: Cell) -> Settings:
    values = dict(zip(layout.keys[1:], cell[1:], strict=True))
    return layout.experiment.settings_of(cell.run, {**layout.grid.fixed, **values})


def cell_cost(settings: Settings) -> float:
    return (settings.steps + 12) * step_cost(settings)  # validation costs about a dozen steps
