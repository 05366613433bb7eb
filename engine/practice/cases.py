"""A healthy run and one change to it, in a fixed number of variants."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.settings.table import Settings
from normlab.engine.wording.plain_numbers import decimal

VARIANTS = 6  # few enough that the tests train every one
SMALL_MODEL = {"depth": 3, "steps": 200}
OUTCOMES = {
    "same": "It learns about as well, or better",
    "spike": "Its loss jumps up, and then recovers",
    "slow": "Its loss keeps falling, but far more slowly",
    "fails": "It gets stuck at the level of guessing, at once or after learning a little",
    "memorises": "It does well on the training text, and badly on new text",
}


@dataclass(frozen=True)
class Case:
    healthy: RunPlan
    faulty: RunPlan
    change: str  # in words
    outcome: str  # a key of OUTCOMES
    also_fair: tuple[str, ...] = ()  # other outcomes that describe the same curve


@dataclass(frozen=True)
class Recipe:
    """How to make the variants of a case. Where a value is a tuple, they take turns through it."""

    healthy: Mapping[str, Any]  # settings
    changed: Mapping[str, Any]  # settings, or an incident's fields
    words: str  # for the change, with its values in braces
    outcome: str
    also_fair: tuple[str, ...] = ()

    def case(self, variant: int) -> Case:
        values = SMALL_MODEL | _variant_of(self.healthy, variant) | {"seed": variant}
        healthy = RunPlan("healthy", Settings.from_values(values))
        changed = _variant_of(self.changed, variant)
        if "kind" in changed:
            faulty = replace(healthy, name="faulty", incidents=(Incident(**changed),))
        else:
            faulty = with_values(replace(healthy, name="faulty"), changed)
        written = {
            key: decimal(value) if isinstance(value, float) else value
            for key, value in changed.items()
        }
        return Case(healthy, faulty, self.words.format(**written), self.outcome, self.also_fair)


def with_values(plan: RunPlan, values: Mapping[str, Any]) -> RunPlan:
    """The plan with other settings. A value of None puts back the default."""
    merged = plan.settings.non_defaults() | dict(values)
    given = {key: value for key, value in merged.items() if value is not None}
    return replace(plan, settings=Settings.from_values(given))


def _variant_of(values: Mapping[str, Any], variant: int) -> dict[str, Any]:
    return {
        key: value[variant % len(value)] if isinstance(value, tuple) else value
        for key, value in values.items()
    }
