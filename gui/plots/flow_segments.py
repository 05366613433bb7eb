"""A stack's sublayers in as many groups as there is room for, with what was measured in each."""

import math
from typing import NamedTuple

import numpy as np

from normlab.engine.model.wiring import Wiring
from normlab.engine.training.record import Flow
from normlab.engine.wording.plain_numbers import percentage
from normlab.engine.wording.sublayers import stream_norms


def sublayer_name(index: int) -> str:
    return f"block {index // 2 + 1}'s {'MLP' if index % 2 else 'attention'}"


class Segment(NamedTuple):
    """A segment is one sublayer, or several that are drawn as one. Gradients are at its input."""

    first: int
    wirings: tuple[Wiring, ...]
    stream: float
    skip_gain: float
    branch: float  # the mean over its sublayers
    divisor: float  # the product over its gates; NaN if none of them divides
    normed: bool
    skip_weight: float  # the product over those of its sublayers that have a skip path

    @property
    def has_skip_path(self) -> bool:
        return all(wiring.skip for wiring in self.wirings)

    @property
    def name(self) -> str:
        first, last = self.first // 2 + 1, (self.first + len(self.wirings) + 1) // 2
        if len(self.wirings) == 1:
            return sublayer_name(self.first)
        return f"block {first}" if first == last else f"blocks {first}–{last}"


def segments(wirings: tuple[Wiring, ...], flow: Flow | None, size: int) -> list[Segment]:
    """Before the first step nothing is measured, and every number is NaN."""
    flow = flow or Flow(*np.full((len(Flow._fields), len(wirings)), np.nan))
    streams, skip_gains = flow.stream_grad.tolist(), flow.skip_gain.tolist()
    branches, divisors = flow.branch_ratio.tolist(), flow.divisor.tolist()
    found = []
    for first in range(0, len(wirings), size):
        own = wirings[first : first + size]
        gated = [each for each in own if each.skip and stream_norms(each)]
        gates = [
            divisors[index]
            for index, wiring in enumerate(own, first)
            if wiring in gated and any(spec.kind != "center" for spec in stream_norms(wiring))
        ]
        found.append(
            Segment(
                first,
                own,
                streams[first],
                skip_gains[first],
                sum(branches[first : first + size]) / len(own),
                math.prod(gates) if gates else math.nan,
                bool(gated),
                math.prod(abs(wiring.skip) or 1 for wiring in own),
            )
        )
    return found


def group_size(sublayers: int, width: float) -> int:
    """Count a segment's sublayers, for a ribbon this many ems wide. It splits no block."""
    if width / sublayers >= 2.7:
        return 1
    return 2 * math.ceil(sublayers / 2 / max(1, int(width / 4.2)))


def arrival(share: float) -> str:
    """Say how much of the gradient reaches the input."""
    if not math.isfinite(share):
        return "no number"
    return "all of it" if share >= 1 else percentage(share)
