"""What a run has done so far, as arrays ready to plot."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy, deepcopy
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import METRICS
from normlab.engine.model.buffers import Array
from normlab.engine.model.overflows import Site
from normlab.engine.training.record import Flow, StepRecord
from normlab.engine.training.verdicts import Verdict, overall

_VERDICTS = list(Verdict)


class _Growing:
    """An array that grows along its first axis, in amortised constant time."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> None:
        self._data = np.empty((64, *shape), dtype)
        self.length = 0

    def append(self, row: object) -> None:
        if self.length == len(self._data):
            self._data = np.concatenate([self._data, np.empty_like(self._data)])
        self._data[self.length] = row
        self.length += 1

    @property
    def rows(self) -> Array:
        return self._data[: self.length]


class Validation(NamedTuple):
    step: int
    loss: float


class History:
    """Index any of the per-step arrays by step."""

    def __init__(self, plan: RunPlan, records: Iterable[StepRecord] = ()) -> None:
        self.plan = plan
        self._numbers = _Growing((4,))
        self._verdicts = _Growing((2,), np.int32)
        self._measured_steps = _Growing((), np.int64)
        self._measured = _Growing((len(METRICS), plan.settings.depth))
        self._flows = _Growing((len(Flow._fields), 2 * plan.settings.depth))
        self._input_signals = _Growing(())
        self._validations: list[Validation] = []
        self.initial_val_loss: float | None = None  # of a pretrained run
        self._overflows: dict[int, Site] = {}  # by step
        for record in records:
            self.add(record)

    def __len__(self) -> int:
        return self._numbers.length

    def add(self, record: StepRecord) -> None:
        if record.step != len(self):
            raise ValueError(f"{record.run}: step {record.step} came in place of {len(self)}")
        self._numbers.append((record.loss, record.mean_loss, record.lr, record.dependence))
        failed_at = -1 if record.failed_at is None else record.failed_at
        self._verdicts.append((_VERDICTS.index(record.verdict), failed_at))
        if record.metrics and record.sublayer_metrics:
            self._measured_steps.append(record.step)
            self._measured.append([record.metrics[name] for name in METRICS])
            self._flows.append(Flow(**record.sublayer_metrics))
            self._input_signals.append(record.input_signal)
        if record.overflow:
            self._overflows[record.step] = record.overflow
        if record.step == 0:
            self.initial_val_loss = record.initial_val_loss
        if record.val_loss is not None:
            self._validations.append(Validation(record.step, record.val_loss))

    def truncate(self, steps: int) -> None:
        self._numbers.length = self._verdicts.length = min(steps, len(self))
        kept = int(np.searchsorted(self.measured_steps, steps))
        for rows in (self._measured_steps, self._measured, self._flows, self._input_signals):
            rows.length = kept
        self._validations = [each for each in self._validations if each.step < steps]
        self._overflows = {step: site for step, site in self._overflows.items() if step < steps}

    def copy(self) -> "History":
        return deepcopy(self)

    def until(self, steps: int | None) -> "History":
        """Its first steps, to read and not to keep: the arrays are shared."""
        if steps is None or steps >= len(self):
            return self
        early = History.__new__(History)
        vars(early).update({name: copy(part) for name, part in vars(self).items()})
        early.truncate(steps)
        return early

    @property
    def validations(self) -> Sequence[Validation]:
        return self._validations

    def validation(self, step: int | None = None) -> Validation | None:
        """The last one at or before `step`."""
        last = self.clamp(step)
        return next((each for each in reversed(self._validations) if each.step <= last), None)

    def flow(self, step: int | None = None) -> Flow | None:
        count = self._measurements_until(step)
        return Flow(*self._flows.rows[count - 1]) if count else None

    @property
    def loss(self) -> Array:
        return self._numbers.rows[:, 0]

    @property
    def mean_loss(self) -> Array:
        return self._numbers.rows[:, 1]

    @property
    def lr(self) -> Array:
        return self._numbers.rows[:, 2]

    @property
    def dependence(self) -> Array:
        return self._numbers.rows[:, 3]

    @property
    def measured_steps(self) -> Array:
        return self._measured_steps.rows

    @property
    def finished(self) -> bool:
        return len(self) >= self.plan.settings.steps or self.verdict() is Verdict.DIVERGED

    def clamp(self, step: int | None) -> int:
        """The last recorded step at or before `step`; None means the newest."""
        return len(self) - 1 if step is None else min(step, len(self) - 1)

    def verdict(self, step: int | None = None) -> Verdict:
        if not len(self):
            return Verdict.SLOW
        return _VERDICTS[int(self._verdicts.rows[self.clamp(step), 0])]

    def judged(self, verdict: Verdict) -> Array:
        """Whether each step had this verdict."""
        return np.equal(self._verdicts.rows[:, 0], _VERDICTS.index(verdict))

    def failed_at(self, step: int | None = None) -> int | None:
        failed_at = int(self._verdicts.rows[self.clamp(step), 1]) if len(self) else -1
        return None if failed_at < 0 else failed_at

    def overflow(self, step: int | None = None) -> Site | None:
        """Where float16 overflowed, if that had ended the run by `step`."""
        return self._overflows.get(self.clamp(step))

    def metric(self, name: str) -> Array:
        """One diagnostic so far, as (measured steps, depth)."""
        return self._measured.rows[:, list(METRICS).index(name)]

    def last_measured(self, step: int | None = None) -> int | None:
        """The last step with diagnostics at or before `step`."""
        count = self._measurements_until(step)
        return int(self.measured_steps[count - 1]) if count else None

    def profile(self, name: str, step: int | None = None) -> Array | None:
        """One diagnostic of each block, as last measured at or before `step`."""
        count = self._measurements_until(step)
        return self.metric(name)[count - 1] if count else None

    def signals(self, step: int | None = None) -> Array | None:
        """The signal at the input, and then after each block.  (1 + depth,)"""
        profile = self.profile("signal", step)
        if profile is None:
            return None
        return np.append(self._input_signals.rows[self._measurements_until(step) - 1], profile)

    def _measurements_until(self, step: int | None) -> int:
        return int(np.searchsorted(self.measured_steps, self.clamp(step), "right"))


def typical(repeats: Sequence[History], step: int | None = None) -> History:
    """The repeat that stands for all: of those with the overall verdict, the one with the median
    loss.
    """
    verdict = overall(Counter(history.verdict(step) for history in repeats))
    alike = [history for history in repeats if len(history) and history.verdict(step) is verdict]
    alike.sort(
        key=lambda history: np.nan_to_num(history.mean_loss[history.clamp(step)], nan=np.inf)
    )
    return alike[(len(alike) - 1) // 2] if alike else repeats[0]
