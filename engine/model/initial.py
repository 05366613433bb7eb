"""Initial weights. Only matrices are drawn, in the same order for every placement."""

import math
from collections.abc import Iterator

from normlab.engine.base.streams import Stream
from normlab.engine.model.buffers import Array
from normlab.engine.model.design import Design
from normlab.engine.model.weights import Weights


def _xavier(design: Design, role: str, shape: tuple[int, ...]) -> float:
    if role == "head":  # Under μP it is that of the base width, shrunk as the model widens.
        return math.sqrt(2 / (design.alphabet + design.width / design.widening)) / design.widening
    if role not in ("embed", "position"):
        return math.sqrt(2 / sum(shape))
    if design.tie:  # The embedding is the head too.
        return math.sqrt(2 / (design.alphabet + design.width))
    return math.sqrt(0.5)


def _gpt2(design: Design, role: str, shape: tuple[int, ...]) -> float:
    return 0.02 / math.sqrt(2 * design.depth) if role in ("o", "down") else 0.02


INITS = {"xavier": _xavier, "gpt2": _gpt2}  # each gives a matrix's standard deviation


def initial_matrices(
    weights: Weights, design: Design, init: str, seed: int
) -> Iterator[tuple[str, Array]]:
    """Draw each matrix in turn, and give it with its name. The weights are left as they are."""
    random = Stream.WEIGHTS.generator(seed)
    for name, parameter in weights.named.items():
        if not parameter.is_matrix:
            continue
        role = name.rpartition(".")[2]
        scale = design.wirings[0].init_scale if role in ("v", "o", "gate", "up", "down") else 1
        deviation = INITS[init](design, role, parameter.shape)
        yield name, scale * deviation * random.standard_normal(parameter.shape)


def draw_weights(weights: Weights, design: Design, init: str, seed: int) -> None:
    for name, matrix in initial_matrices(weights, design, init, seed):
        weights[name].value[...] = matrix
