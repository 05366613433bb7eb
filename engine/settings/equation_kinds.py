"""What the setting `equation` accepts, in a run and on a sweep's axis."""

from contextlib import suppress
from dataclasses import dataclass

from normlab.engine.base.errors import InputError, located
from normlab.engine.base.values import Choice, Text
from normlab.engine.model.equation import EquationError, check_equation
from normlab.engine.model.equation_syntax import MAX_LENGTH, tidy
from normlab.engine.model.placements import PLACEMENTS

PLACEMENT = Choice(
    tuple(PLACEMENTS),
    {f"{side}{suffix}": side for side in ("pre", "post") for suffix in ("ln", "norm", "layernorm")}
    | {"deepnet": "deepnorm", "sandwichnorm": "sandwich", "periln": "sandwich", "nonorm": "none"},
)
OWN = "own"  # On an axis, it leaves a run as it is.
_TRIAL_DEPTHS = (6, 1, 2, 128)


@dataclass(frozen=True)
class Equation(Text):
    """An equation in its stored spelling, or a placement's name."""

    longest: int = MAX_LENGTH

    def parse(self, key: str, raw: object) -> str:
        if not isinstance(raw, str):
            raw = super().parse(key, raw)
        with suppress(InputError):
            return PLACEMENT.parse(key, raw)
        with located(key):
            _check_at_some_depth(raw)
        return tidy(raw)

    def describe(self) -> str:
        return f"an equation of at most {self.longest} characters"


def _check_at_some_depth(typed: str) -> None:
    """The depth is not known yet, but only here can a message quote the text as it was typed."""
    faults = []
    for depth in _TRIAL_DEPTHS:
        try:
            return check_equation(typed, depth)
        except EquationError as fault:
            faults.append(fault)
    raise faults[0]


class EquationPerRun(Equation):
    """One point of an axis: an equation for all the runs, or one for each, as `A | B`."""

    def parse(self, key: str, raw: object) -> str:
        if not isinstance(raw, str) or "|" not in raw:
            return super().parse(key, raw)
        parts = [part.strip() for part in raw.split("|", 99)]
        return joined([OWN if part == OWN else Equation().parse(key, part) for part in parts])


def joined(equations: list[str]) -> str:
    return (
        equations[0] if len(set(equations)) == 1 and OWN not in equations else " | ".join(equations)
    )


def part_for(point: str, run: int, runs: int) -> str:
    parts = point.split(" | ")
    if len(parts) not in (1, runs):
        raise InputError(f"the axis gives {len(parts)} equations at once, for {runs} runs")
    return parts[run % len(parts)]
