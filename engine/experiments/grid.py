"""The grid of a sweep or a probe, and the values that its axes take."""

import math
import re
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import Number, Several, Text
from normlab.engine.settings.equation_kinds import EquationPerRun
from normlab.engine.settings.table import SETTINGS, check_one_wiring

MAX_CELLS = 100_000
DEFAULT_RATES = (1e-5, 1e-4, 1e-3, 5e-3, 1e-2, 5e-2)
AXES = {
    key: Several(EquationPerRun() if key == "equation" else setting.kind, at_least_one=True)
    for key, setting in SETTINGS.items()
    if key != "text_sha256"
}
FIXABLE = ("steps", "schedule")  # One value of these is no axis.
_RANGE = re.compile(r"([\d.,e+-]+?)\s*(?:to|\.\.+|…)\s*([\d.,e+-]+?)(?:\s*[x×]\s*(\S+))?")


@dataclass(frozen=True)
class Grid:
    """Values for any settings. A setting without an axis keeps each run's own value."""

    axes: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)  # in place of the runs' own values
    edge: bool = False  # also find, by bisection, where between two rates learning ends

    def __post_init__(self) -> None:
        check_one_wiring(self.axes)

    @property
    def lr(self) -> tuple[float, ...]:
        return self.axes.get("lr", ())

    @property
    def depth(self) -> tuple[int, ...]:
        return self.axes.get("depth", ())

    @property
    def seed(self) -> tuple[int, ...]:
        return self.axes.get("seed", ())

    def with_axis(self, key: str, values: Sequence[Any]) -> "Grid":
        """Set an axis, or remove it if there are no values. A fixed value of that key goes."""
        axes = {name: axis for name, axis in {**self.axes, key: tuple(values)}.items() if axis}
        fixed = {name: value for name, value in self.fixed.items() if name != key}
        return replace(self, axes=axes, fixed=fixed)


def check_size(runs: int, *axes: Sized) -> int:
    size = runs * math.prod(len(axis) or 1 for axis in axes)
    if size > MAX_CELLS:
        raise InputError(f"this grid has {size:,} cells, and the limit is {MAX_CELLS:,}")
    return size


def parse_axis(key: str, typed: str) -> tuple[Any, ...]:
    """Read a list, a range such as `2 to 8` or `1e-5 to 0.1 x 9`, or nothing."""
    kind = SETTINGS[key].kind
    span = _RANGE.fullmatch(typed.strip().lower())
    if isinstance(kind, Text):
        return tuple(AXES[key].item.parse(key, part) for part in typed.split(";") if part.strip())
    if not (span and isinstance(kind, Number)):
        return AXES[key].parse(key, typed) if typed.strip() else ()
    low, high = sorted(kind.parse(key, end) for end in span.group(1, 2))
    if kind.whole and (low % 1 or high % 1):
        raise InputError(f"a range of {key} counts steps; list shares one by one, as 0.1, 0.2")
    usual = high - low + 1 if kind.whole else 7
    count = Number(2, 1e9, whole=True).parse("the number of values", span[3]) if span[3] else usual
    check_size(1, range(count))
    shares = [index / max(1, count - 1) for index in range(count)]
    if kind.open_low:  # a rate or an ε, which spans decades
        return tuple(dict.fromkeys(float(f"{low ** (1 - u) * high**u:.3g}") for u in shares))
    values = (low + (high - low) * u for u in shares)
    return tuple(dict.fromkeys(round(v) if kind.whole else float(f"{v:.6g}") for v in values))
