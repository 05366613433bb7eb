"""Which matrix product took a float16 forward pass out of range."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from normlab.engine.model.precisions import FLOAT16_OVERFLOW


class Site(NamedTuple):
    """One matrix product of the forward pass."""

    block: int | None  # from 1; None for the head
    product: str  # attn.qkv, attn.scores, attn.mix, attn.o, mlp.up, mlp.down or head


def fatal_overflow(sizes: Iterable[tuple[Site, float]]) -> Site | None:
    """`sizes` has the largest magnitude in each array that a pass rounded, in order.

    An overflow can be harmless: a softmax or a ReLU turns −∞ into 0. The fatal one is the last
    before infinities or NaN arrive from upstream.
    """
    found = None
    for site, size in sizes:
        if math.isnan(size) or (found and math.isinf(size)):
            break
        if size >= FLOAT16_OVERFLOW:
            found = site
    return found
