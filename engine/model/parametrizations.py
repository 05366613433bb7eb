"""How a model's scales follow its width. μP is from Yang et al. 2022, arXiv 2203.03466."""

import math
from collections.abc import Callable
from typing import NamedTuple

BASE_WIDTH, _BASE_HEAD_SIZE = 32, 16  # At the default size, μP is the standard parametrisation.


class Parametrization(NamedTuple):
    score_scale: Callable[[int], float]  # the factor on attention's scores, from a head's size
    widening: Callable[[int, int], float]  # from a size, and what it is at the base width


PARAMETRIZATIONS = {
    "standard": Parametrization(lambda size: 1 / math.sqrt(size), lambda size, base: 1),
    "mup": Parametrization(
        lambda size: math.sqrt(_BASE_HEAD_SIZE) / size, lambda size, base: size / base
    ),
}
