"""How the weights of an MLP's last matrix have moved since the start, and what that adds up to."""

from typing import NamedTuple

import numpy as np

from normlab.engine.model.buffers import Array
from normlab.engine.model.linear import Linear
from normlab.engine.training.flow import root_mean_square

_MOST_ROWS, _MOST_COLUMNS = 32, 128  # that a picture can show


class Moves(NamedTuple):
    corner: Array  # the moves of the first rows and columns
    row_pushes: Array  # what each of those rows' moves add to the mean token, over all columns
    shape: tuple[int, ...]  # of the whole matrix, over which the rest is measured
    typical: float  # the root mean square move
    agreement: float  # of the weights that moved, the share that went their row's usual way
    push: float  # the length of what the moves add to the mean token


@np.errstate(all="ignore")
def moves_of(layer: Linear, start: Array) -> Moves:
    """`layer` has just read a batch, and `start` is the matrix with which it began."""
    moved = layer.weight.value - start.astype(layer.weight.value.dtype)  # (d, h)
    pushes = moved @ layer.x.mean(axis=1)  # (d,)
    up, down = (moved > 0).sum(axis=1), (moved < 0).sum(axis=1)
    return Moves(
        moved[:_MOST_ROWS, :_MOST_COLUMNS].copy(),
        pushes[:_MOST_ROWS],
        moved.shape,
        root_mean_square(moved),
        float(np.maximum(up, down).sum() / (up + down).sum()),
        root_mean_square(pushes),
    )
