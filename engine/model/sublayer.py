"""The one sublayer. Every placement is a way to wire it."""

from typing import Protocol

import numpy as np

from normlab.engine.model.buffers import Array
from normlab.engine.model.design import Layer, Scope
from normlab.engine.model.norms import norm_or_identity
from normlab.engine.model.weights import Parameter
from normlab.engine.model.wiring import Wiring


class PassObserver(Protocol):
    """Observes a forward and a backward pass, for the diagnostics."""

    def see_sum(self, skipped: Array, branch: Array) -> None:
        """Receive the two terms that a sublayer is about to add."""

    def see_gradient(self, dx: Array, scale: float) -> None:
        """Receive the gradient, scale·dx, after the last sublayer and then before each one."""


class Sublayer:
    function: Layer  # F: attention or the MLP
    rezero_gate: Parameter | None = None

    def __init__(self, scope: Scope, wiring: Wiring) -> None:
        self.skip, self.scale = wiring.skip, wiring.scale
        self.norm_in, self.norm_branch, self.norm_out = (
            norm_or_identity(scope.child(f"norm_{name}"), filled=name in wiring.sockets)
            for name in ("in", "branch", "out")
        )
        self.dx = scope.buffers.shared("dx of sublayer", scope.design.width, scope.buffers.tokens)

    # y = Out( skip·x + gate·Branch( F( scale·In(x) ) ) )        (d, M) -> (d, M)
    def forward(self, x: Array, observer: PassObserver | None) -> Array:
        branch = _times(self.scale, self.norm_in.forward(x))
        branch = self.norm_branch.forward(self.function.forward(branch))
        if self.rezero_gate:
            self.before_gate = branch
            branch = self.rezero_gate.value * branch
        skipped = _times(self.skip, x)
        if observer:
            observer.see_sum(skipped, branch)
        branch += skipped
        self.y = self.norm_out.forward(branch)
        return self.y

    def backward(self, dy: Array) -> Array:
        # In post-norm even the skip path's gradient must pass through a norm. In pre-norm
        # norm_out is empty, and dy reaches dx untouched.
        d_sum = d_branch = self.norm_out.backward(dy)
        if self.rezero_gate:  # a block's two sublayers share it, so their gradients add up
            self.rezero_gate.grad[...] += np.vdot(d_branch, self.before_gate)
            d_branch = self.rezero_gate.value * d_branch
        d_branch = self.function.backward(self.norm_branch.backward(d_branch))
        d_branch = self.norm_in.backward(_times(self.scale, d_branch))
        return np.add(_times(self.skip, d_sum), d_branch, out=self.dx)


def _times(factor: float, x: Array) -> Array:
    return x if factor == 1 else factor * x
