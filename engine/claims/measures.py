"""The measurements that a lesson's claims can name. Each public method is one.

With repeats, a verdict is the one that stands for all the seeds, and a number is their median.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from normlab.engine.base.errors import InputError, shown, unknown
from normlab.engine.base.values import Number, format_value
from normlab.engine.experiments.grid import AXES
from normlab.engine.experiments.view import METRICS, PROBED, Work
from normlab.engine.model.buffers import Array
from normlab.engine.settings.spelling import parse_settings
from normlab.engine.studies.layout import SEED, Index, Layout
from normlab.engine.studies.probe import ProbeRow
from normlab.engine.studies.result import SweepResult, at
from normlab.engine.text.corpus import Corpus
from normlab.engine.training.close_up import CloseUp
from normlab.engine.training.history import History, typical
from normlab.engine.training.reader import Reader
from normlab.engine.training.record import Flow, StepRecord
from normlab.engine.training.textbook import simulate_lr_sensitivity
from normlab.engine.training.verdicts import Verdict, overall

OF_LOSSES = {"verdict", "learners", "failed_at", "loss", "best_loss", "peak_loss"}
OF_DIAGNOSTICS = {"first_block", "last_block", "largest", "average", "divisor"}
OF_MODELS = {
    *("real_words", "probability", "prompt_effect", "drop_cost", "largest_drop_cost"),
    *("shared_share", "block_divisor", "total_divisor", "row_agreement"),
}
WORK_BEHIND = {
    **dict.fromkeys(OF_LOSSES | OF_DIAGNOSTICS | OF_MODELS, Work.RACE),
    "probed": Work.PROBE,
    **dict.fromkeys(["best_lr", "largest_working_lr", "outcome", "swept_loss"], Work.SWEEP),
    "textbook_score": Work.NONE,
}


@dataclass(frozen=True)
class Measures:
    histories: Sequence[History] = ()  # one for each trial
    probe_rows: Sequence[ProbeRow] = ()
    sweep: SweepResult | None = None
    readers: Mapping[str, Reader] = field(default_factory=dict)  # by run, after its history
    # Diagnostics that the histories lack, by trial and step.
    remeasured: Mapping[tuple[int, int], StepRecord] = field(default_factory=dict)
    _costs: dict[str, list[float]] = field(default_factory=dict)

    # Training

    def verdict(self, run: str) -> Verdict:
        """The verdict at the last step."""
        return overall(Counter(history.verdict() for history in self._repeats(run)))

    def learners(self, run: str) -> float:
        """How many of the repeats are learning."""
        return sum(history.verdict() is Verdict.LEARNING for history in self._repeats(run))

    def failed_at(self, run: str) -> float:
        """The step at which the failure began; NaN if there is none."""
        step = typical(self._repeats(run)).failed_at()
        return math.nan if step is None else step

    def loss(self, run: str, step: int | None = None) -> float:
        """The mean loss of the 20 steps up to `step`; without it, the final loss."""
        return _median(h.mean_loss[h.clamp(step)] for h in self._repeats(run, step))

    def best_loss(self, run: str) -> float:
        """The lowest that this mean has been."""
        return _median(np.fmin.reduce(history.mean_loss) for history in self._repeats(run))

    def peak_loss(self, run: str, start: int, stop: int) -> float:
        """The highest single loss from `start` up to `stop`; NaN if the run had diverged before."""
        check_stretch(start, stop)
        stretches = (
            history.loss[start:stop] for history in self._repeats(run, start + 1, start, stop)
        )
        return _median(losses.max() if len(losses) else math.nan for losses in stretches)

    def first_block(self, run: str, metric: str, step: int | None = None) -> float:
        """A diagnostic of the first block, at `step` or at the end."""
        return _median(profile[0] for profile in self._profiles(run, metric, step))

    def last_block(self, run: str, metric: str, step: int | None = None) -> float:
        """A diagnostic of the last block, at `step` or at the end."""
        return _median(profile[-1] for profile in self._profiles(run, metric, step))

    def largest(self, run: str, metric: str, step: int | None = None) -> float:
        """Its largest value over the blocks."""
        return _median(profile.max() for profile in self._profiles(run, metric, step))

    def average(self, run: str, metric: str, step: int | None = None) -> float:
        """Its mean over the blocks."""
        return _median(profile.mean() for profile in self._profiles(run, metric, step))

    def divisor(self, run: str, step: int | None = None) -> float:
        """The geometric mean of what the norms on the skip path divide by; 1 if there are none."""
        means = []
        for history in self._repeats(run, step):
            flow = self._flow(history, step)
            if flow:
                divisors = flow.divisor[~np.isnan(flow.divisor)]
                means.append(np.exp(np.log(divisors).mean()) if len(divisors) else 1)
        return _median(means)

    # The trained model, of the first repeat

    def real_words(self, run: str) -> float:
        """The share of a sample's words that are in the training text."""
        return self._reader(run).real_words()

    def probability(self, run: str, prompt: str, symbol: str) -> float:
        """The probability of that token after the prompt."""
        reader = self._reader(run)
        return float(reader.predict(prompt)[one_token(reader.corpus, symbol)])

    def prompt_effect(self, run: str, first: str, second: str) -> float:
        """The share of probability that moves between two prompts' predictions."""
        reader = self._reader(run)
        return float(np.abs(reader.predict(first) - reader.predict(second)).sum() / 2)

    def drop_cost(self, run: str, block: int) -> float:
        """The rise in validation loss without that block, counted from 1."""
        return self._drop_costs(run, block)[0]

    def largest_drop_cost(self, run: str, from_block: int = 1) -> float:
        """The largest among the blocks from that one on."""
        return max(self._drop_costs(run, from_block))

    def shared_share(self, run: str, block: int) -> float:
        """The share of that block's squared MLP branch that is the same for every token."""
        return self._close_up(run, block).shared_share

    def block_divisor(self, run: str, block: int) -> float:
        """What the norm after that branch divides the sum by; 1 if there is none."""
        return self._close_up(run, block).divisor

    def total_divisor(self, run: str) -> float:
        """The product of the divisors along the skip path, with the final norm's."""
        return self._close_up(run, 1).stack.total_divisor

    def row_agreement(self, run: str, block: int) -> float:
        """In that block's last matrix, the share of moved weights that went their row's way."""
        reader = self._reader(run)
        check_block(block, reader.plan.settings.depth)
        return reader.moves(block - 1).agreement

    # The depth view

    def probed(self, run: str, measure: str, depth: int) -> float:
        """A column of probe.csv, averaged over the seeds."""
        rows = [row for row in self.probe_rows if (row.run, row.depth) == (run, depth)]
        if not rows:
            raise InputError(f'the depth view has not measured "{run}" at depth {depth}')
        if measure not in PROBED:
            raise unknown("measure", measure, PROBED)
        return fmean(getattr(row, measure) for row in rows)

    # Sweeps. Name the value on every axis that has several: outcome("post", 1e-2, warmup=100)

    def largest_working_lr(self, run: str, depth: int | None = None, **axes: object) -> float:
        """The largest rate that works; 0 if none does."""
        sweep, index = self._point(run, {"depth": depth, **axes}, free="lr")
        return sweep.summarise(index).largest_working_lr or 0.0

    def best_lr(self, run: str, depth: int | None = None, **axes: object) -> float:
        """Of the rates that work, the one with the lowest validation loss; 0 if none does."""
        sweep, index = self._point(run, {"depth": depth, **axes}, free="lr")
        return sweep.summarise(index).best_lr or 0.0

    def outcome(
        self, run: str, lr: float | None = None, depth: int | None = None, **axes: object
    ) -> Verdict:
        """The verdict shown at one point of the sweep."""
        sweep, index = self._point(run, {"lr": lr, "depth": depth, **axes})
        return overall(sweep.counts(index))

    def swept_loss(
        self, run: str, lr: float | None = None, depth: int | None = None, **axes: object
    ) -> float:
        """The mean final loss there."""
        sweep, index = self._point(run, {"lr": lr, "depth": depth, **axes})
        return float(sweep.losses[at(index, SEED, slice(None))].mean())

    def textbook_score(self, placement: str, lr: float) -> float:
        """The stability score of the textbook model (scripted)."""
        return simulate_lr_sensitivity(placement, [lr])[0]

    def _repeats(self, run: str, *steps: int | None) -> list[History]:
        repeats = [history for history in self._entered(run) if len(history)]
        last = max((h.plan.settings.steps if h.finished else len(h) for h in repeats), default=0)
        check_steps(run, last, steps)
        return repeats

    def _entered(self, run: str) -> list[History]:
        repeats = [history for history in self.histories if history.plan.name == run]
        if not repeats:
            raise unknown("run", run, dict.fromkeys(h.plan.name for h in self.histories))
        return repeats

    def _remeasured(self, history: History, step: int | None) -> StepRecord | None:
        return self.remeasured.get((self.histories.index(history), history.clamp(step)))

    def _flow(self, history: History, step: int | None) -> Flow | None:
        if (record := self._remeasured(history, step)) and record.sublayer_metrics:
            return Flow(**record.sublayer_metrics)
        return history.flow(step) if has_diagnostics_at(history, step) else None

    def _profiles(self, run: str, metric: str, step: int | None) -> list[Array]:
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
        return [self._profile(history, metric, step) for history in self._repeats(run, step)]

    def _profile(self, history: History, metric: str, step: int | None) -> Array:
        """A diagnostic of each block at that very step. An earlier step's never stands in."""
        profile = history.profile(metric, step) if has_diagnostics_at(history, step) else None
        if (record := self._remeasured(history, step)) and record.metrics:
            profile = record.metrics[metric]
        if profile is None:
            raise InputError(f'"{history.plan.name}" has no diagnostics')
        return profile

    def _reader(self, run: str) -> Reader:
        self._entered(run)
        if run not in self.readers:
            raise InputError(f'"{run}" has no weights to ask')
        return self.readers[run]

    def _close_up(self, run: str, block: int) -> CloseUp:
        reader = self._reader(run)
        check_block(block, reader.plan.settings.depth)
        return reader.close_up(block - 1)

    def _drop_costs(self, run: str, block: int) -> list[float]:
        reader = self._reader(run)
        check_block(block, reader.plan.settings.depth)
        if run not in self._costs:
            self._costs[run] = list(reader.drop_costs())
        return self._costs[run][block - 1 :]

    def _point(
        self, run: str, given: Mapping[str, object], free: str = ""
    ) -> tuple[SweepResult, Index]:
        if self.sweep is None:
            raise InputError("the sweep has not run")
        index = sweep_point(self.sweep.layout, run, given, free)
        if not free and not self.sweep.counts(index):
            raise InputError(f'the sweep has no result for "{run}" there')
        return self.sweep, index


def has_diagnostics_at(history: History, step: int | None) -> bool:
    """None, or a step after the history's end, means its last step."""
    return history.last_measured(step) == history.clamp(step)


def check_steps(run: str, trained: int, steps: Sequence[int | None]) -> None:
    """The step after the last may be named too, and means the last."""
    if not trained:
        raise InputError(f'"{run}" has run no steps at this beat')
    if any(step is not None and not 0 <= step <= trained for step in steps):
        raise InputError(f'"{run}" has run steps 0 to {trained - 1} only, not step {steps[-1]}')


def check_stretch(start: int, stop: int) -> None:
    if start >= stop:
        raise InputError(f"there are no steps from {start} up to {stop}")


def check_block(block: int, depth: int) -> None:
    Number(1, depth, whole=True).parse("the block", block)


def one_token(corpus: Corpus, symbol: str) -> int:
    tokens = corpus.read(symbol)
    if len(tokens) > 1:
        raise InputError(f"give one {corpus.unit}, not {shown(symbol)}")
    return tokens[0]


def sweep_point(layout: Layout, run: str, given: Mapping[str, object], free: str = "") -> Index:
    """Where these settings are in a sweep. The seed, and the `free` axis, take their first."""
    names = [plan.name for plan in layout.experiment.plans]
    if run not in names:
        raise unknown("run", run, names)
    values = parse_settings({key: raw for key, raw in given.items() if key != "equation"})
    if "equation" in given:
        values["equation"] = AXES["equation"].item.parse("equation", given["equation"])
    left_open = ("seed", free)
    unwanted = [key for key in values if key not in layout.keys or key in left_open]
    if unwanted:
        raise InputError(f"a point of this sweep is not chosen by {min(unwanted)}")
    index = [names.index(run)]
    for key, axis in zip(layout.keys[1:], layout.values[index[0]][1:], strict=True):
        default = axis[0] if len(axis) == 1 or key in left_open else None
        value = values.get(key, default)
        if value not in axis:
            listed = format_value(axis[:20]) + (", …" if len(axis) > 20 else "")
            raise InputError(f"give one of the sweep's values of {key}: {listed}")
        index.append(axis.index(value))
    return tuple(index)


def _median(values: Iterable[Any]) -> float:
    """The median, in which a run that overflowed to NaN counts as the highest."""
    numbers = np.sort(np.array(list(values), float))  # NaN sorts last
    middle = numbers[(len(numbers) - 1) // 2 : len(numbers) // 2 + 1]
    return float(middle.mean()) if len(middle) else math.nan
