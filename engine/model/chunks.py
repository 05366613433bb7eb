"""Large arrays, a chunk at a time. At the default size every array is a single chunk."""

import math

import numpy as np

from normlab.engine.base.threads import MOST_THREADS, for_each
from normlab.engine.model.buffers import Array

CACHED = 81_920  # entries; a few arrays of this size stay in a core's own cache
_LARGE_PRODUCT = 2**24  # multiplications
_TALL = 768  # rows; each band reads all of b again, which slows a shorter product by a fifth
_LARGE_MATRIX = 2**19  # entries


def slices(size: int, chunk: int) -> list[slice]:
    return [slice(start, start + chunk) for start in range(0, size, chunk)]


def cached_rows(rows: int, columns: int) -> int:
    """How many rows of such an array make a chunk."""
    return min(rows, max(1, CACHED // columns))


def by_rows(*arrays: Array) -> list[tuple[Array, ...]]:
    """The same few rows of each array in turn, so that several passes read memory only once."""
    if arrays[0].size <= CACHED:
        return [arrays]
    parts = slices(len(arrays[0]), cached_rows(*arrays[0].shape))
    return [tuple(array[part] for array in arrays) for part in parts]


def product(a: Array, b: Array, out: Array) -> Array:
    """out = a·b. A large one is done in bands of rows, which spare cores can share."""
    if a.size * b.shape[1] < _LARGE_PRODUCT:
        return a.dot(b, out=out)  # quicker to call than matmul, but it clears `out` first
    if len(a) < _TALL or max(a.size, out.size) < _LARGE_MATRIX:
        return np.matmul(a, b, out=out)
    bands = slices(len(a), math.ceil(len(a) / MOST_THREADS))
    for_each(lambda rows: np.matmul(a[rows], b, out=out[rows]), bands)
    return out
