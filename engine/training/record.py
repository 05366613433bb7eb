"""What a run reports: of each step, and at its end."""

from dataclasses import dataclass
from typing import NamedTuple

from normlab.engine.model.buffers import Array
from normlab.engine.model.overflows import Site
from normlab.engine.training.verdicts import Verdict


class Flow(NamedTuple):
    """Each array has a value for each of the 2N sublayers, from the input on."""

    stream_grad: Array  # the gradient at its input, as a share of that at the last one's output
    skip_gain: Array  # the same along the skip paths alone
    branch_ratio: Array  # NaN where the skip path carries nothing
    divisor: Array  # of the norms on its skip path together; NaN where none divides


class Measurements(NamedTuple):
    """The diagnostics of one step, as a StepRecord holds them."""

    metrics: dict[str, Array]
    sublayer_metrics: dict[str, Array]
    input_signal: float


@dataclass(slots=True)
class StepRecord:
    """One step of one run. The metrics are None on a step that did not measure them."""

    run: str
    step: int
    loss: float  # measured before this step's update
    lr: float
    mean_loss: float  # of the last 20 steps
    verdict: Verdict
    failed_at: int | None
    dependence: float  # how far predictions depend on the input, from 0 to 1
    metrics: dict[str, Array] | None = None  # each of METRICS, (depth,)
    sublayer_metrics: dict[str, Array] | None = None  # each field of Flow, (2·depth,)
    input_signal: float | None = None  # what tells the tokens apart before the first block
    seed: int = 0
    val_loss: float | None = None  # after this step's update, on the few steps that have it
    initial_val_loss: float | None = None  # before any update; on a pretrained run's step 0
    overflow: Site | None = None  # where float16 overflowed, if that ended the run


class Outcome(NamedTuple):
    verdict: Verdict
    failed_at: int | None
    final_loss: float
    val_loss: float  # NaN for a run that diverged
    score: float
