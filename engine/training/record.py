"""What a run reports: of each step, and at its end."""

import math
from typing import Any, NamedTuple, Self

from normlab.engine.experiments.view import METRICS
from normlab.engine.model.buffers import Array
from normlab.engine.training.verdicts import Verdict

# The rows of the public `StepRecord.diagnostics`. They are picked by name, so METRICS may grow in
# any order, but this list must never change.
RELEASED_METRICS = (
    "grad_norm",
    "residual_rms",
    "similarity",
    "attention_logit",
    "attention_entropy",
)


class Flow(NamedTuple):
    """Each array has a value for each of the 2N sublayers, from the input on."""

    stream_grad: Array  # the gradient at its input, as a share of that at the last one's output
    skip_gain: Array  # the same along the skip paths alone
    branch_ratio: Array
    divisor: Array  # of the norm on its skip path; NaN where there is none


class Inside(NamedTuple):
    blocks: Array  # (metrics, N), in the order of METRICS
    sublayers: Array  # (4, 2N), in the order of Flow
    input_signal: float = math.nan  # what tells the tokens apart before the first block

    def rows(self, names: tuple[str, ...]) -> Array:
        order = list(METRICS)
        return self.blocks[[order.index(name) for name in names]]


class _Values(NamedTuple):
    run: str
    step: int
    loss: float  # measured before this step's update
    lr: float
    mean_loss: float  # of the last 20 steps
    verdict: Verdict
    failed_at: int | None
    dependence: float  # how far predictions depend on the input, from 0 to 1
    diagnostics: Array | None  # (5, depth), on measured steps


class StepRecord(_Values):
    """It unpacks into nine values. The rest are attributes."""

    seed = 0
    val_loss: float | None = None  # after this step's update, on the few steps that have it
    initial_val_loss: float | None = None  # before any update; on a pretrained run's step 0
    inside: Inside | None = None

    def _replace(self, **changes: Any) -> Self:
        """Copy the attributes too, which a named tuple's own `_replace` would leave behind."""
        record = super()._replace(**changes)
        vars(record).update(vars(self))
        return record

    __replace__ = _replace  # for `copy.replace`

    @property
    def metrics(self) -> dict[str, Array] | None:
        """Every diagnostic by name, each of shape (depth,)."""
        return dict(zip(METRICS, self.inside.blocks, strict=True)) if self.inside else None

    @property
    def flow(self) -> Flow | None:
        return Flow(*self.inside.sublayers) if self.inside else None


class Outcome(NamedTuple):
    verdict: Verdict
    failed_at: int | None
    final_loss: float
    val_loss: float  # NaN for a run that diverged
    score: float
