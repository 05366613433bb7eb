"""The published placements. Each is an equation with a name."""

import math
from dataclasses import replace
from functools import lru_cache

from normlab.engine.model.equation import equation_wirings
from normlab.engine.model.wiring import Wiring

PLACEMENTS = {
    "pre": "x + F(Norm(x))",
    "post": "Norm(x + F(x))",
    "deepnorm": "Norm((2*N)**0.25*x + F(x))",
    "admin": "Norm(sqrt((2*N + 1)/log(2*N + 1) - 1)*x + F(x))",
    "sandwich": "x + Norm(F(Norm(x)))",
    "olmo2": "x + Norm(F(x))",
    "mixln": "Norm(x + F(x)) if block <= N // 4 else x + F(Norm(x))",
    "lnscale": "x + F(Norm(x)/sqrt(block))",
    "rezero": "x + gate*F(x)",
    "keel": (
        "x + F(Norm(x)) if block == 1 and attention "
        "else Norm((1 if block == 1 else 2*N)*x + F(Norm(x)))"
    ),
    "none": "x + F(x)",
}
# These also scale the initial weights, by a factor for each depth. No equation says that.
_INIT_SCALES = {"deepnorm": lambda depth: (8 * depth) ** -0.25}
UNPUBLISHED = "equation"  # stands for the placement of an equation that matches none


@lru_cache(maxsize=1024)
def placement_wirings(placement: str, depth: int) -> tuple[Wiring, ...]:
    """A wiring for each of the 2N sublayers, from the input on."""
    wirings = equation_wirings(PLACEMENTS[placement], depth)
    if scale := _INIT_SCALES.get(placement):
        return tuple(replace(wiring, init_scale=scale(depth)) for wiring in wirings)
    return wirings


@lru_cache(maxsize=1024)
def placement_of(equation: str, depth: int, norm: str) -> str:
    """The placement that an equation matches in every sublayer, or else UNPUBLISHED.

    `norm` is the kind that Norm stands for. In a shallow stack several may match.
    """
    wirings = [wiring.with_norm_as(norm) for wiring in equation_wirings(equation, depth)]
    for name in sorted(PLACEMENTS, key=lambda name: PLACEMENTS[name] != equation):
        published = (wiring.with_norm_as(norm) for wiring in placement_wirings(name, depth))
        if all(map(_alike, wirings, published)):
            return name
    return UNPUBLISHED


def _alike(first: Wiring, second: Wiring) -> bool:
    """Two ways to write one factor may round differently."""
    return (first.norms, first.rezero) == (second.norms, second.rezero) and all(
        math.isclose(getattr(first, factor), getattr(second, factor), rel_tol=1e-14)
        for factor in ("skip", "branch", "scale", "init_scale")
    )
