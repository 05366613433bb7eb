"""A placement gives each sublayer a wiring."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from normlab.engine.model.wiring import SOCKETS, NormSpec, Wiring


def wired(sockets: tuple[str, ...] = (), **factors: Any) -> Wiring:
    return Wiring(tuple((socket, NormSpec()) for socket in sockets), **factors)


class Place(NamedTuple):
    """Where in the stack a sublayer stands."""

    depth: int
    block: int  # from 1
    attention: bool
    custom: Wiring  # the user's own


def _admin(at: Place) -> Wiring:
    return wired(("out",), skip=math.sqrt((2 * at.depth + 1) / math.log(2 * at.depth + 1) - 1))


def _keel(at: Place) -> Wiring:
    if at.block == 1:
        return wired(("in",) if at.attention else ("in", "out"))
    return wired(("in", "out"), skip=2 * at.depth)


PLACEMENTS: dict[str, Callable[[Place], Wiring]] = {
    "pre": lambda at: wired(("in",)),
    "post": lambda at: wired(("out",)),
    "deepnorm": lambda at: wired(
        ("out",), skip=(2 * at.depth) ** 0.25, init_scale=(8 * at.depth) ** -0.25
    ),
    "admin": _admin,
    "sandwich": lambda at: wired(("in", "branch")),
    "olmo2": lambda at: wired(("branch",)),
    "mixln": lambda at: wired(("out",) if at.block <= at.depth // 4 else ("in",)),
    "lnscale": lambda at: wired(("in",), scale=1 / math.sqrt(at.block)),
    "rezero": lambda at: wired(rezero=True),
    "keel": _keel,
    "none": lambda at: wired(),
    "custom": lambda at: at.custom,
}


@lru_cache(maxsize=256)
def stack_wirings(placement: str, depth: int, custom: Wiring) -> tuple[Wiring, ...]:
    """A wiring for each of the 2N sublayers, from the input on."""
    return tuple(
        PLACEMENTS[placement](Place(depth, block, attention, custom))
        for block in range(1, depth + 1)
        for attention in (True, False)
    )


def toggle_socket(wiring: Wiring, socket: str) -> dict[str, object]:
    """Settings for this wiring with one norm put in or taken out.

    The result goes by its published name if it has one; None removes a setting.
    """
    filled = set(wiring.sockets) ^ {socket}
    sockets = tuple(name for name in SOCKETS if name in filled)
    for name in ("pre", "post", "sandwich", "olmo2", "none"):
        if stack_wirings(name, 1, wired())[0] == wired(sockets, skip=wiring.skip):
            return {"placement": name, "norms": None, "skip": None}
    return {"placement": "custom", "norms": sockets, "skip": float(f"{wiring.skip:.4g}")}
