"""A workaround for speed, which changes no result.

A gradient that fades into denormal numbers makes a step eight times slower on Intel processors. So
a faint one travels magnified by a power of two, which changes none of its digits.
"""

from collections.abc import Sequence

from normlab.engine.model.block import Block
from normlab.engine.model.buffers import Array
from normlab.engine.model.sublayer import PassObserver

_FAINT = 2.0**-40


def backward_avoiding_denormals(
    blocks: Sequence[Block], dx: Array, observer: PassObserver | None, gradient_factor: float | None
) -> Array:
    """Take dx back through each block in turn, from the last to the first."""
    scale = 1.0  # The true gradient is scale·dx.

    def report(gradient: Array) -> None:
        if observer:
            observer.see_gradient(gradient, scale)

    report(dx)
    for block in reversed(blocks):
        dx = block.backward(dx, report, gradient_factor)
        if scale != 1:
            block.scale_grads(scale)
        if _is_faint(dx):
            dx = dx / _FAINT
            scale *= _FAINT
    return dx if scale == 1 else scale * dx


def _is_faint(dx: Array) -> bool:
    # One entry usually settles it, which saves a pass over the array.
    return bool(abs(dx.item(0)) < _FAINT and 0 < abs(dx).max() < _FAINT)
