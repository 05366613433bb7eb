"""The gradient's way back through the stack, measured as it passes."""

import math

import numpy as np

from normlab.engine.model.buffers import Array
from normlab.engine.model.gradients import length
from normlab.engine.model.norms import Identity, Norm
from normlab.engine.model.transformer import Transformer
from normlab.engine.training.record import Flow


def root_mean_square(x: Array) -> float:
    return length(x) / math.sqrt(x.size)


def mean_divisor(*sockets: Norm | Identity) -> float:
    """What these norms divided by, one after the other, or NaN if none of them divides.

    Each one's divisor is a mean over the tokens, or over the features for BatchNorm.
    """
    divisors = [each.divisors() for each in sockets if isinstance(each, Norm) and each.divides]
    if not divisors:
        return math.nan
    return math.prod(float(each.sum()) / len(each) for each in divisors)


class FlowObserver:
    """Observes a forward and a backward pass, for the Flow view."""

    def __init__(self, model: Transformer) -> None:
        self._sublayers = model.sublayers
        self._sums: list[tuple[float, float]] = []
        self.pushes: list[float] = []  # for each sublayer
        self._average = model.buffers.constant(1 / model.buffers.tokens, model.buffers.tokens)
        self._gradients: list[float] = []  # from the output back
        self._skip_factors: list[float] = []

    def see_sum(self, skipped: Array, branch: Array) -> None:
        self._sums.append((length(skipped), length(branch)))
        self.pushes.append(root_mean_square(branch.dot(self._average)))

    def see_gradient(self, dx: Array, scale: float) -> None:
        self._gradients.append(scale * length(dx))
        if len(self._gradients) == 1:
            self._follow_skip_paths(dx, self._gradients[0])

    def _follow_skip_paths(self, dx: Array, size: float) -> None:
        """Take dx back along the skip paths alone.

        This writes the norms' own gradients too, but the real pass then overwrites them.
        """
        for sublayer in reversed(self._sublayers):
            factor = abs(sublayer.skip)
            for norm in (sublayer.norm_out, sublayer.norm_skip):
                if isinstance(norm, Norm):
                    # Rescaled so that it never underflows, and copied, since norms share a buffer.
                    dx = norm.backward(dx / (size or 1))
                    size = length(dx)
                    factor *= size
            self._skip_factors.append(factor)

    def flow(self) -> Flow:
        skipped, branches = np.array(self._sums).T
        at_output, *at_inputs = self._gradients
        divisors = [
            mean_divisor(each.norm_skip, each.norm_out) if each.skip else math.nan
            for each in self._sublayers
        ]
        return Flow(
            np.array(at_inputs[::-1]) / (at_output or math.nan),
            np.cumprod(self._skip_factors)[::-1],
            branches / np.where(skipped, skipped, math.nan),
            np.array(divisors),
        )
