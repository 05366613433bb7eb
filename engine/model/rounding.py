"""Rounding the operands and results of a model's matrix products to sixteen bits."""

import numpy as np

from normlab.engine.model.buffers import Array, Buffers
from normlab.engine.model.chunks import by_rows
from normlab.engine.model.overflows import Site
from normlab.engine.model.precisions import Rounding


class Rounder:
    """One serves all the layers of a model."""

    def __init__(self, rounding: Rounding, buffers: Buffers) -> None:
        self._rounding, self._buffers = rounding, buffers
        self.sizes: list[tuple[Site, float]] | None = None  # filled only while it is a list

    def round(self, site: Site, x: Array, out: Array) -> Array:
        """`out` may be x."""
        if self.sizes is not None:
            self.sizes.append((site, float(np.abs(x).max())))
        for rows, out_rows in by_rows(x, out):
            self._rounding(rows, out_rows, self._buffers.shared("work", *rows.shape))
        return out
