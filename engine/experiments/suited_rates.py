"""Carrying an experiment's rates over to another optimiser."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.optimizing.optimizers import OPTIMIZERS
from normlab.engine.settings.table import Settings

_SHARES = 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1  # of the usual factor
_USUAL_RATE = 1e-3  # Adam's
_ADAMS_RATES = 3e-5, 0.2  # A rate outside these, in Adam's terms, was not meant for its optimiser.


class RateChoice(NamedTuple):
    """An experiment after a change of optimiser, with its rates as they were and as they suit."""

    kept: Experiment
    suited: Experiment
    old: Settings  # of a run whose optimiser changed
    new: Settings

    @property
    def factor(self) -> float:
        return self.new.lr / self.old.lr


def _scale(settings: Settings) -> float:
    """Momentum adds up 1 / (1 − momentum) gradients, so it needs a smaller rate."""
    momentum = 0 if settings.lacks("momentum") else settings.momentum
    return OPTIMIZERS[settings.optimizer].rate_scale * (1 - momentum)


def _highest_rate(plan: RunPlan) -> float:
    settings = plan.settings
    last = max(1, plan.schedule_cut_at or settings.steps) - 1
    changed = [change.value for change in plan.changes if change.key == "lr"]
    return max(plan.rate_at(min(settings.warmup, last)), plan.rate_at(last), *changed)


def is_starved(plan: RunPlan) -> bool:
    """Whether an optimiser that needs larger rates than Adam never gets one."""
    scale = _scale(plan.settings)
    return scale > 1 and _highest_rate(plan) < scale * _USUAL_RATE


def rate_factors(
    olds: Sequence[RunPlan], news: Sequence[Settings], last: RateChoice | None = None
) -> list[float]:
    """Return, for each run, how many times its old rates suit its new optimiser.

    Rates that the `last` change of optimiser scaled are first scaled back.
    """

    def old_scale(old: Settings) -> float:
        if last and (old.optimizer, old.momentum) == (last.new.optimizer, last.new.momentum):
            return last.factor * _scale(last.old)
        return _scale(old)

    pairs = list(zip(olds, news, strict=True))
    changed = [
        (old, new)
        for old, new in pairs
        if old.settings.optimizer != new.optimizer and not new.scripted
    ]
    low, high = _ADAMS_RATES
    if not any(
        low <= old.settings.full_rate / old_scale(old.settings) <= high for old, _ in changed
    ):
        return [1] * len(pairs)
    # SGD bears a narrower range of rates than Adam. One share for all keeps the runs comparable.
    room = min(
        OPTIMIZERS[new.optimizer].limit * old_scale(old.settings) / _highest_rate(old)
        for old, new in changed
    )
    share = max(each for each in _SHARES if each <= max(room * 1.001, _SHARES[0]))
    return [
        share * _scale(new) / old_scale(old.settings) if (old, new) in changed else 1
        for old, new in pairs
    ]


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


def with_suited_rates(
    before: Experiment, after: Experiment, last: RateChoice | None = None
) -> Experiment:
    """Scale the rates of the runs whose optimiser has changed, unless they suit it already."""
    factors = rate_factors(before.plans, [plan.settings for plan in after.plans], last)
    if set(factors) == {1}:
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
