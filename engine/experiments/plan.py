"""All that is needed to repeat one run exactly."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from normlab.engine.experiments.incident import Incident, check_incidents
from normlab.engine.optimizing.optimizers import Tuning
from normlab.engine.optimizing.schedules import scheduled_rate
from normlab.engine.settings.table import LIVE_KEYS, MAX_STEPS, Settings


class Change(NamedTuple):
    """From `step` on, an optimiser setting has this value, whatever the schedule says."""

    step: int
    key: str
    value: float


def with_changes(changes: Iterable[Change], new: Iterable[Change]) -> tuple[Change, ...]:
    """Add changes. Each replaces the changes of its setting that were to come later."""
    for change in new:
        changes = [*(c for c in changes if c.key != change.key or c.step < change.step), change]
    return tuple(sorted(changes))


@dataclass(frozen=True)
class RunPlan:
    name: str
    settings: Settings
    changes: tuple[Change, ...] = ()  # in order of step
    incidents: tuple[Incident, ...] = ()  # in order of step
    # The settings that people know it by, among unnamed runs of its kind. They are never stored.
    known_by: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        check_incidents(self.incidents)

    @cached_property
    def _timeline(self) -> tuple[list[int], list[dict[str, float]]]:
        """The changes' steps, and all that has changed before the first and after each."""
        changed: list[dict[str, float]] = [{}]
        for change in self.changes:
            changed.append(changed[-1] | {change.key: change.value})
        return [change.step for change in self.changes], changed

    def _changed_by(self, step: int) -> dict[str, float]:
        steps, changed = self._timeline
        return changed[bisect_right(steps, step)]

    def rate_at(self, step: int) -> float:
        s = self.settings
        return self._changed_by(step).get("lr") or scheduled_rate(
            s.schedule, s.full_rate, s.final_rate, s.warmup, s.schedule_length, step
        )

    @property
    def schedule_cut_at(self) -> int | None:
        """The step at which a change of rate takes the schedule's place."""
        changed = (change.step for change in self.changes if change.key == "lr")
        return next((step for step in changed if step < self.settings.steps), None)

    def tuning_at(self, step: int) -> Tuning:
        values = {key: getattr(self.settings, key) for key in LIVE_KEYS}
        values |= self._changed_by(step) | {"lr": self.rate_at(step)}
        values["gradient_factor"] = values["gradient_factor"] or None  # A change to 0 ends it.
        return Tuning(**values)

    def bad_batch_at(self, step: int) -> str | None:
        """The kind of incident that spoils this step's batch, if one does."""
        spoiling = (each for each in self.incidents if each.spoils_batches)
        return next((each.kind for each in spoiling if each.step <= step < each.stop), None)

    def optimizer_age_at(self, step: int) -> int:
        """The updates that the optimiser remembers before this step's."""
        restarts = (each.step for each in self.incidents if not each.spoils_batches)
        return step - max((at for at in restarts if at <= step), default=0)

    def reseeded(self, shift: int) -> "RunPlan":
        return replace(
            self, settings=replace(self.settings, seed=moved_seed(self.settings.seed, shift))
        )


def steps_in_common(old: Sequence[RunPlan], new: Sequence[RunPlan]) -> int:
    """Count the steps for which two lists of runs train alike, whatever their names."""
    if len(old) != len(new):
        return 0
    ends = []
    for a, b in zip(old, new, strict=True):
        if not a.settings.trains_like(b.settings):
            return 0
        if a.settings.steps != b.settings.steps:
            # A run's last step is measured in full, so a shortened run takes it again.
            ends.append(min(a.settings.steps, b.settings.steps - 1))
        ends += [change.step for change in set(a.changes) ^ set(b.changes)]
        ends += [incident.step for incident in set(a.incidents) ^ set(b.incidents)]
    return min(ends, default=MAX_STEPS)


def moved_seed(seed: int, shift: int) -> int:
    return (seed + shift) % 2**32


@dataclass(frozen=True)
class Ghost:
    """An earlier curve, kept as the recipe that repeats it. Steps start ≤ t < stop are shown."""

    plan: RunPlan
    start: int
    stop: int
