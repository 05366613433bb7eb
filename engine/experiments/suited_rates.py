"""Carrying an experiment's rates over to another optimiser."""

from dataclasses import replace
from typing import NamedTuple

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.optimizing.optimizers import OPTIMIZERS
from normlab.engine.settings.table import Settings

_USUAL_RATE = 1e-3  # Adam's
_ADAMS_RATES = 3e-5, 0.2  # A rate outside these, in Adam's terms, was not meant for its optimiser.


class RateChoice(NamedTuple):
    """An experiment after a change of optimiser, with its rates as they were and as they suit."""

    kept: Experiment
    suited: Experiment
    old: Settings  # of a run whose optimiser changed
    new: Settings


def _scale(settings: Settings) -> float:
    """Momentum adds up 1 / (1 − momentum) gradients, so it needs a smaller rate."""
    momentum = 0 if settings.lacks("momentum") else settings.momentum
    return OPTIMIZERS[settings.optimizer].rate_scale * (1 - momentum)


def rate_factor(old: Settings, new: Settings) -> float:
    """Return how many times the old rate the new optimiser needs, to learn about as fast."""
    if old.optimizer == new.optimizer or new.scripted:
        return 1
    return float(f"{_scale(new) / _scale(old):.6g}")


def is_starved(plan: RunPlan) -> bool:
    """Whether an optimiser that needs larger rates than Adam never gets one."""
    settings, scale = plan.settings, _scale(plan.settings)
    changed = (change.value for change in plan.changes if change.key == "lr")
    highest = max(settings.full_rate, settings.final_rate, *changed)
    return scale > 1 and highest < scale * _USUAL_RATE


def scaled(rate: float, factor: float) -> float:
    return rate if factor == 1 else float(f"{rate * factor:.12g}")


def with_scaled_rates(plan: RunPlan, factor: float) -> RunPlan:
    """Scale the whole schedule, so that a ramp or a warm-up keeps its shape."""
    settings = plan.settings
    end = settings.lr_end and scaled(settings.lr_end, factor)
    changes = tuple(
        change._replace(value=scaled(change.value, factor)) if change.key == "lr" else change
        for change in plan.changes
    )
    settings = replace(settings, lr=scaled(settings.lr, factor), lr_end=end)
    return replace(plan, settings=settings, changes=changes)


def with_suited_rates(before: Experiment, after: Experiment) -> Experiment:
    """Scale the rates of the runs whose optimiser has changed, unless they suit it already."""
    olds = [plan.settings for plan in before.plans]
    factors = [rate_factor(old, new.settings) for old, new in zip(olds, after.plans, strict=True)]
    low, high = _ADAMS_RATES
    changed = [old for old, factor in zip(olds, factors, strict=True) if factor != 1]
    if not any(low <= old.full_rate / _scale(old) <= high for old in changed):
        return after
    plans = [*map(with_scaled_rates, after.plans, factors)]
    for key in ("lr", "lr_end"):
        after = _with_values(after, key, [getattr(plan.settings, key) for plan in plans])
    if (grid := after.grid) and grid.lr and len(set(factors)) == 1:
        rates = [scaled(rate, factors[0]) for rate in grid.lr]
        after = replace(after, grid=grid.with_axis("lr", rates))
    return after.with_changes(plan.changes for plan in plans)


def _with_values(experiment: Experiment, key: str, values: list[float | None]) -> Experiment:
    """Give each run its value. Runs that shared one go on sharing, if they still can."""
    pairs = zip(experiment.runs, values, strict=True)
    sharing = {value for run, value in pairs if key not in run.overrides}
    if len(sharing) == 1:
        experiment = experiment.with_settings({key: sharing.pop()})
    for run, value in enumerate(values):
        if value != getattr(experiment.plans[run].settings, key):
            own = None if value == experiment.shared.get(key) else value
            experiment = experiment.with_settings({key: own}, run)
    return experiment
