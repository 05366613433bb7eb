"""The arithmetic that the charts share."""

from collections.abc import Sequence

import numpy as np

from normlab.engine.model.buffers import Array


def log10(values: Array | float) -> Array:
    """Zero lands far below any axis, and NaN stays NaN, without a warning."""
    logarithms: Array = np.log10(np.maximum(values, 1e-308, dtype=np.float64))
    return logarithms


def spaced_apart(wanted: Sequence[float], gap: float, low: float, high: float) -> list[float]:
    """Return positions near the wanted ones, in order, `gap` apart, within low and high."""
    gap = min(gap, (high - low) / max(len(wanted) - 1, 1))
    order = sorted(range(len(wanted)), key=wanted.__getitem__)
    placed, edge = list(wanted), low
    for index in order:
        placed[index] = max(placed[index], edge)
        edge = placed[index] + gap
    edge = high
    for index in reversed(order):
        placed[index] = min(placed[index], edge)
        edge = placed[index] - gap
    return placed
