"""The learning rate of each update."""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple


class Update(NamedTuple):
    """Where an update after the warm-up stands in its schedule."""

    lr: float
    end: float  # the final rate
    progress: float  # 0 after the warm-up, 1 at the last step
    age: float  # 1 after the warm-up, and 1 more with each timescale


class Schedule(NamedTuple):
    rate: Callable[[Update], float]
    usual_end: Callable[[float], float] | None = None  # from lr; None if it has no use for lr_end
    lr_is_factor: bool = False  # on 1/√(width × warm-up), which gives the full rate
    timescale: int = 1  # in steps. A warm-up takes its place


def _tenth(lr: float) -> float:
    return lr / 10


def _cosine(at: Update) -> float:
    remaining = (1 + math.cos(math.pi * at.progress)) / 2
    return at.end + (at.lr - at.end) * remaining


def _linear(at: Update) -> float:
    return at.lr * (1 - at.progress) + at.end * at.progress


def _inverse_sqrt(at: Update) -> float:
    return at.lr / math.sqrt(at.age)


def _ramp(at: Update) -> float:
    """This is lr·(end/lr)^progress, in a form that cannot overflow."""
    return float(at.lr ** (1 - at.progress) * at.end**at.progress)


SCHEDULES = {
    "constant": Schedule(lambda at: at.lr),
    "cosine": Schedule(_cosine, usual_end=_tenth),
    "linear": Schedule(_linear, usual_end=_tenth),
    "inverse_sqrt": Schedule(_inverse_sqrt),
    "gentle_inverse_sqrt": Schedule(_inverse_sqrt, timescale=10_000),
    "noam": Schedule(_inverse_sqrt, lr_is_factor=True),
    "ramp": Schedule(_ramp, usual_end=lambda lr: min(100 * lr, sys.float_info.max)),
}


def scheduled_rate(
    schedule: str, lr: float, end: float, warmup: int, steps: int, step: int
) -> float:
    if step < warmup:
        return lr * ((step + 1) / warmup)
    progress = min(1.0, (step - warmup) / max(1, steps - warmup - 1))
    timescale = SCHEDULES[schedule].timescale
    age = (step + 1) / warmup if warmup else (step + timescale) / timescale
    return SCHEDULES[schedule].rate(Update(lr, end, progress, age))


def end_that_gives(
    rate: float, schedule: str, lr: float, warmup: int, steps: int, step: int
) -> float:
    """The final rate with which the schedule has `rate` at `step`, which is past the warm-up."""
    if schedule == "ramp":
        # A ramp from 1 to e has the rate e^progress.
        progress = math.log(scheduled_rate(schedule, 1, math.e, warmup, steps, step))
        log_end = math.log(lr) + math.log(rate / lr) / progress
        return math.exp(min(log_end, 700))  # A larger exponent could overflow.
    # The others move a share of the way from lr to the end, which a run from 0 to 1 shows.
    share = scheduled_rate(schedule, 0, 1, warmup, steps, step)
    if share == 0:  # The schedule has yet to leave lr, so no end could change this step.
        return rate
    return lr + (rate - lr) / share


def next_rate(lr: float, direction: int) -> float:
    """The next round rate above (+1) or below (−1); six make a decade."""
    decade = math.floor(math.log10(max(lr, 1e-300)))
    rungs = [
        float(f"{mantissa}e{exponent}")
        for exponent in (decade - 1, decade, decade + 1)
        for mantissa in (1, 1.5, 2, 3, 5, 7)
    ]
    if direction > 0:
        return min((rung for rung in rungs if lr * 1.001 < rung < math.inf), default=lr)
    return max((rung for rung in rungs if rung < lr * 0.999), default=lr or rungs[0])
