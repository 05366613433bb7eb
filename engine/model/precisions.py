"""Floating-point types. Sixteen bits are emulated: float32 numbers, rounded as a cast would.

A rounding takes x, writes `out`, which may be x, and overwrites `work`. All are float32, of one
shape.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from normlab.engine.model.buffers import Array

Rounding = Callable[[Array, Array, Array], None]
FLOAT16_OVERFLOW = 65_520  # the smallest number that rounds to infinity
_EXPONENT = np.uint32(0x7F80_0000)
_HIGH_HALF = np.uint32(0xFFFF_0000)


def round_to_float16(x: Array, out: Array, work: Array) -> None:
    """numpy's own cast gives the same bits, and takes several times as long."""
    np.bitwise_and(x.view(np.uint32), _EXPONENT, out=work.view(np.uint32))  # 2^⌊log₂|x|⌋
    if work.max() >= 2.0**15:  # It may overflow, or be infinite or NaN.
        out[...] = x.astype(np.float16)
        return
    # Ten bits follow the leading one. Below 2⁻¹⁴ the numbers are subnormal, and evenly spaced.
    spacing = work.clip(2.0**-14, 2.0**14, out=work)
    spacing *= 2.0**-10
    np.rint(np.divide(x, spacing, out=out), out=out)
    out *= spacing


def round_to_bfloat16(x: Array, out: Array, work: Array) -> None:
    """A bfloat16 is the high half of a float32."""
    bits, rounded = x.view(np.uint32), work.view(np.uint32)
    np.right_shift(bits, 16, out=rounded)
    rounded &= 1  # A tie goes up only from an odd number.
    rounded += 0x7FFF
    rounded += bits
    if np.isnan(x.max()):  # The carry could turn a NaN into a number.
        work[np.isnan(x)] = np.nan
    np.bitwise_and(rounded, _HIGH_HALF, out=out.view(np.uint32))


class Precision(NamedTuple):
    dtype: str  # of the arrays
    rounding: Rounding | None = None


PRECISIONS = {
    "float32": Precision("float32"),
    "float64": Precision("float64"),
    "float16": Precision("float32", round_to_float16),
    "bfloat16": Precision("float32", round_to_bfloat16),
}
EMULATED = tuple(name for name, row in PRECISIONS.items() if row.rounding)
