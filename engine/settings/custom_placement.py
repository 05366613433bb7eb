"""The placement `custom`, with its `norms` and `skip`, which stored files and calls may still give.

They become an equation as they are read.
"""

from collections.abc import Mapping
from typing import Any

from normlab.engine.base.values import Choice, Kind, Number, Several, squeeze
from normlab.engine.model.equation import equation_wirings
from normlab.engine.settings.equation_kinds import PLACEMENT
from normlab.engine.settings.spelling import setting_named
from normlab.engine.settings.table import Settings

CUSTOM = "custom"
DEFAULTS = {"norms": ("in",), "skip": 1.0}
_SOCKETS = ("in", "branch", "out")
KINDS: dict[str, Kind] = {
    "placement": Choice(PLACEMENT.options, {**PLACEMENT.aliases, CUSTOM: CUSTOM}),
    "norms": Several(Choice(_SOCKETS), order=_SOCKETS),
    "skip": Number(-1e6, 1e6),
}


def as_equation(values: Mapping[str, Any]) -> str:
    """The equation for these checked values of `norms` and `skip`."""
    given: dict[str, Any] = {**DEFAULTS, **values}

    def normed(socket: str, term: str) -> str:
        return f"Norm({term})" if socket in given["norms"] else term

    skip = "x" if given["skip"] == 1 else f"{repr(given['skip']).removesuffix('.0')}*x"
    branch = normed("branch", f"F({normed('in', 'x')})")
    return normed("out", f"{skip} + {branch}")


def custom_key(typed: str, value: object) -> str | None:
    """The key's proper spelling, if this is one of the three."""
    if setting_named(typed) == "placement":
        return "placement" if squeeze(str(value)) == CUSTOM else None
    return squeeze(typed) if squeeze(typed) in DEFAULTS else None


def overriding_equation(settings: Settings, values: Mapping[str, Any]) -> str | None:
    """What these checked values make of a run. Only one that `custom` could describe takes them."""
    own: dict[str, Any] = {}
    if settings.equation:
        wiring = equation_wirings(settings.equation, settings.depth)[-1]
        own = {"norms": wiring.sockets, "skip": wiring.skip}
        if as_equation(own) != settings.equation:
            own = {}
    return as_equation({**own, **values}) if own or "placement" in values else None


def idle_note(key: str) -> str:
    return f"{key} has no effect: write the block as an equation, such as Norm(2*x + F(x))."
