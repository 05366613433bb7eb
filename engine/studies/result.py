"""A sweep's results so far, and what follows from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import numpy as np

from normlab.engine.base.values import counted, finite_or_none, format_number
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.model.buffers import Array
from normlab.engine.settings.table import display_value
from normlab.engine.studies.cell import CellResult
from normlab.engine.studies.layout import LR, RUN, SEED, Cell, Index, Layout
from normlab.engine.training import textbook
from normlab.engine.training.textbook import model_label
from normlab.engine.training.verdicts import Verdict, overall

EDGE_PRECISION = 1.15  # bisection stops once working and failing rates are this close
VERDICTS = list(Verdict)  # a verdict's code is its place here; -1 is a cell still to come
OUTCOME_COLUMNS = ("verdict", "final_loss", "initial_val_loss", "val_loss", "score", "failed_at")


class Finished(NamedTuple):
    cell: Cell
    result: CellResult
    stored: bool  # read from disk, not trained now


class Lost(NamedTuple):
    cell: Cell
    reason: str


class Training(NamedTuple):
    curves: dict[Cell, tuple[float, ...]]  # of the cells being trained


class Unstored(NamedTuple):
    """The sweep goes on without keeping its cells."""

    reason: str


SweepEvent = Finished | Lost | Training | Unstored


class Edge(NamedTuple):
    """The edge is where a series stops learning. A seed beyond the rates tried is at their end."""

    low: float
    high: float  # Until it is narrowed, this is a rate that fails.
    mean: float | None  # geometric; unknown if a seed lies beyond the rates tried
    below: bool  # A seed fails even at the lowest rate.
    above: bool  # A seed learns even at the highest.
    narrowed: bool

    def __str__(self) -> str:
        low, high = format_number(self.low), format_number(self.high)
        if self.below:
            low = f"below {low}"
            if self.low == self.high and not self.above:
                return low
            return f"{low} to {high}{' or more' if self.above else ''}"
        if self.above:
            return f"{low} or more"
        return low if low == high else f"{low} to {high}"


@dataclass(frozen=True)
class Summary:
    """How one run did at one depth, over all the rates and seeds."""

    name: str
    depth: int
    best_lr: float | None
    largest_working_lr: float | None
    lr_sensitivity: float | None
    edge_low: float | None  # over the seeds, after bisection
    edge_high: float | None
    model: str
    settings: dict[str, Any] = field(default_factory=dict)  # on the grid's other axes
    edge: str = ""  # in words, once it has been narrowed

    @property
    def label(self) -> str:
        name = f"{self.name} ({textbook.LABEL})" if self.model == textbook.LABEL else self.name
        values = {"depth": self.depth, **self.settings}
        return ", ".join([name, *(f"{key} {display_value(key, v)}" for key, v in values.items())])

    def columns(self) -> dict[str, Any]:
        """Its entry in summary.json, where each other axis has a key of its own."""
        own = {key: value for key, value in vars(self).items() if key not in ("settings", "edge")}
        return self.settings | own

    def figures(self, missing: str) -> list[str]:
        """Format the best rate, the largest working rate and the LR sensitivity."""
        # With one rate, or none that works, a sensitivity near 0 would read as robust.
        telling = self.lr_sensitivity and self.best_lr is not None
        values = self.best_lr, self.largest_working_lr, self.lr_sensitivity if telling else None
        return [missing if value is None else format_number(value) for value in values]


class SweepResult:
    """A sweep's finished cells. pandas and polars take its tables as they are.

    Beside `cells` it keeps arrays in the layout's shape, so that nothing loops over cells.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.layout = experiment, Layout(experiment)
        self.size, shape = self.layout.size, self.layout.shape
        self.cells: dict[Cell, CellResult] = {}  # on the grid
        self.edge_cells: dict[Cell, CellResult] = {}  # between its rates
        self.stored: set[Cell] = set()
        self.lost: dict[Cell, str] = {}
        self.training: dict[Cell, tuple[float, ...]] = {}
        self.verdicts = np.full(shape, -1, np.int8)
        self.outcomes = np.full(at(shape, SEED, 1), -1, np.int8)  # over all seeds
        self.losses, self.scores, self.val_losses = (np.full(shape, np.nan) for _ in range(3))
        self._counts: dict[Index, Counter[Verdict]] = defaultdict(Counter)
        self._between: dict[Index, dict[float, Verdict]] = defaultdict(dict)

    def add(self, event: SweepEvent) -> None:
        match event:
            case Training(curves):
                self.training = curves
            case Lost(cell, reason):
                self.lost[cell] = reason
            case Finished(cell, result, stored):
                if stored:
                    self.stored.add(cell)
                self._place(cell, result)

    def _place(self, cell: Cell, result: CellResult) -> None:
        index = self.layout.index(cell)
        if index[LR] < 0:
            self.edge_cells[cell], self._between[index][cell.lr] = result, result.verdict
        elif cell not in self.cells:
            self.cells[cell], self.verdicts[index] = result, VERDICTS.index(result.verdict)
            self.losses[index], self.scores[index] = result.final_loss, result.score
            # The validation loss, but no worse than before training.
            self.val_losses[index] = min(result.initial_val_loss, result.val_loss)
            point = at(index, SEED, 0)
            counts = self._counts[point]
            counts[result.verdict] += 1
            self.outcomes[point] = VERDICTS.index(overall(counts))

    def copy(self) -> "SweepResult":
        twin = copy(self)
        vars(twin).update({name: copy(part) for name, part in vars(self).items()})
        if not self.complete:
            twin._counts = defaultdict(Counter, {at: n.copy() for at, n in self._counts.items()})
        twin._between = deepcopy(self._between)
        return twin

    @property
    def complete(self) -> bool:
        return len(self.cells) == self.size

    def __repr__(self) -> str:
        return f"<SweepResult of {self.describe_size()}>"

    def describe_size(self) -> str:
        layout, cells = self.layout, counted(self.size, "cell")
        sizes = zip(layout.keys[1:], layout.shape[1:], strict=True)
        axes = " × ".join(["run", *(key for key, size in sizes if size > 1)])
        done = "" if self.complete else f", {len(self.cells):,} finished"
        lost = f", {len(self.lost):,} lost" if self.lost else ""
        return f"{cells} ({axes}){done}{lost}"

    def rows(self) -> list[dict[str, Any]]:
        """A row for each finished cell of the grid, as in sweep.csv."""
        return list(self.rows_of(self.cells))

    def edge_rows(self) -> list[dict[str, Any]]:
        """The same for the cells of a bisection, as in edge.csv."""
        return list(self.rows_of(self.edge_cells))

    def rows_of(self, cells: Mapping[Cell, CellResult]) -> Iterator[dict[str, Any]]:
        layout = self.layout
        label_varies = not {"model", "precision"}.isdisjoint(layout.keys)
        for cell, outcome in sorted(cells.items()):
            plan = layout.named.plans[cell.run]
            settings = layout.settings(cell) if label_varies else plan.settings
            row = {"run": plan.name, "lr": cell.lr, "depth": cell.depth, "seed": cell.seed}
            row |= {key: finite_or_none(getattr(outcome, key)) for key in OUTCOME_COLUMNS}
            row |= {"verdict": outcome.verdict.value, "model": model_label(settings)}
            others = layout.other_values(cell)
            yield row | {key: value for key, value in others.items() if key != "model"}

    def describe_lost_cell(self, cell: Cell) -> str:
        name = self.layout.named.plans[cell.run].name
        where = self.layout.describe(cell, self.layout.keys[1:])
        return (
            f"lost the cell {name}, {where}: {self.lost[cell]}. Run the sweep again to fill it in"
        )

    def counts(self, point: Index) -> Counter[Verdict]:
        """Count the verdicts of a point's seeds."""
        return self._counts.get(at(point, SEED, 0), Counter())

    def typical_cell(self, point: Index) -> Cell:
        """Return a cell whose seed ended as the point's symbol says."""
        seeds = self.verdicts[at(point, SEED, slice(None))] == self.outcomes[at(point, SEED, 0)]
        return self.layout.cell(at(point, SEED, int(seeds.argmax())))

    def tally(self, series: Index) -> str:
        """Say how the cells ended, such as "3 learning, 2 collapsed"."""
        codes = self.verdicts[_whole(series)]
        counts = np.bincount(codes[codes >= 0], minlength=len(VERDICTS))
        return ", ".join(f"{n} {verdict}" for verdict, n in zip(VERDICTS, counts, strict=True) if n)

    def has_tried_all(self, series: Index) -> bool:
        return bool((self.verdicts[_whole(series)] >= 0).all())

    def reaches_its_rates(self, series: Index) -> bool:
        settings = self.layout.settings(self.layout.cell(series))
        return settings.warmup <= settings.steps

    def working(self, series: Index) -> Array:
        """Return the places of the rates at which most of the finished seeds learn."""
        places = np.flatnonzero(self.outcomes[at(series, LR, slice(None))] == 0)
        return places if len(places) and self.reaches_its_rates(series) else places[:0]

    def best(self, series: Index) -> int | None:
        """Return the place of the working rate whose mean validation loss is lowest."""
        if not len(working := self.working(series)):
            return None
        losses = self.val_losses[_whole(series)][working]  # (rates, seeds)
        means = np.nansum(losses, axis=1) / np.maximum(np.isfinite(losses).sum(axis=1), 1)
        return int(working[means.argmin()])

    def _brackets(self, series: Index) -> Iterator[tuple[Cell, float, float]]:
        """Yield each seed's largest working rate, if any, and the next rate tried above it."""
        rates = self.layout.values[series[RUN]][LR]
        if not self.reaches_its_rates(series):
            return
        for seed in range(self.layout.shape[SEED]):
            index = at(series, SEED, seed)
            codes = self.verdicts[at(index, LR, slice(None))].tolist()
            tried = {lr: VERDICTS[code] for lr, code in zip(rates, codes, strict=True) if code >= 0}
            tried |= self._between.get(at(index, LR, -1), {})
            if working := [lr for lr, verdict in tried.items() if verdict is Verdict.LEARNING]:
                low = max(working)
                high = min((lr for lr in tried if lr > low), default=math.inf)
                yield self.layout.cell(index), low, high

    def next_edge_cells(self) -> list[Cell]:
        """Plan one round of bisection: the middle of each bracket that is still wide."""
        cells = [
            Cell(at(cell, LR, float(f"{math.sqrt(low) * math.sqrt(high):.3g}")))
            for series in self.layout.series()
            for cell, low, high in self._brackets(series)
            if low * EDGE_PRECISION < high < math.inf
        ]
        return [cell for cell in cells if cell not in self.lost]

    def edge(self, series: Index) -> Edge | None:
        """Return the edge as far as it is known. Seeds that are only slow give none."""
        codes = self.verdicts[_whole(series)]  # (rates, seeds)
        if not self.reaches_its_rates(series):
            return None
        brackets = [bracket[1:] for bracket in self._brackets(series)]
        failed_at_once = np.array([verdict.failed for verdict in VERDICTS])[codes[0]]
        below = bool((failed_at_once & (codes > 0).all(axis=0)).any())
        above = any(high == math.inf for _, high in brackets)
        wide = [high for low, high in brackets if low * EDGE_PRECISION < high < math.inf]
        rates = [low for low, _ in brackets] + wide
        if below:
            rates.append(self.layout.values[series[RUN]][LR][0])
        if not rates:
            return None
        mean = None if below or above else geometric_mean(rates)
        return Edge(min(rates), max(rates), mean, below, above, narrowed=not wide)

    def narrowed_edge(self, series: Index) -> Edge | None:
        edge = self.edge(series) if self.layout.grid.edge else None
        return edge if edge and edge.narrowed else None

    def _edge_range(self, series: Index) -> tuple[float | None, float | None]:
        """Return the narrowed edge's range over seeds. It ends at ∞ if a seed never failed."""
        brackets = (
            [bracket[1:] for bracket in self._brackets(series)] if self.layout.grid.edge else []
        )
        if not brackets or any(low * EDGE_PRECISION < high < math.inf for low, high in brackets):
            return None, None
        lows = [low for low, _ in brackets]
        unbounded = any(high == math.inf for _, high in brackets)
        return min(lows), math.inf if unbounded else max(lows)

    def summary(self) -> list[Summary]:
        return [*map(self.summarise, self.layout.series())]

    def summarise(self, series: Index) -> Summary:
        cell, working = self.layout.cell(series), self.working(series)
        rates = self.layout.values[cell.run][LR]
        capped = self.val_losses[_whole(series)]  # (rates, seeds)
        best = largest = sensitivity = None
        if (place := self.best(series)) is not None:
            best, largest = rates[place], rates[working[-1]]
        if self.has_tried_all(series):  # Wortsman et al.'s measure
            sensitivity = fmean(fmean(losses) - min(losses) for losses in capped.T.tolist())
        return Summary(
            self.layout.named.plans[cell.run].name,
            cell.depth,
            best,
            largest,
            sensitivity,
            *self._edge_range(series),
            model=model_label(self.layout.settings(cell)),
            settings=self.layout.other_values(cell),
            edge=str(self.narrowed_edge(series) or ""),
        )


def at(index: Sequence[Any], place: int, value: Any) -> tuple[Any, ...]:
    """Return the index with one place changed."""
    return (*index[:place], value, *index[place + 1 :])


def _whole(series: Index) -> tuple[Any, ...]:
    return at(at(series, LR, slice(None)), SEED, slice(None))
