"""The one sublayer. Every equation is a way to wire it."""

from typing import Protocol

import numpy as np

from normlab.engine.model.batch_norms import NORMS_OVER_BATCH
from normlab.engine.model.buffers import Array
from normlab.engine.model.design import Layer, Scope
from normlab.engine.model.norms import NORMS, Identity, Norm
from normlab.engine.model.weights import Parameter
from normlab.engine.model.wiring import SOCKETS, NormSpec, Wiring


class PassObserver(Protocol):
    """Observes a forward and a backward pass, for the diagnostics."""

    def see_sum(self, skipped: Array, branch: Array) -> None:
        """Receive the two terms that a sublayer is about to add."""

    def see_gradient(self, dx: Array, scale: float) -> None:
        """Receive the gradient, scale·dx, after the last sublayer and then before each one."""


def norm_or_identity(scope: Scope, spec: NormSpec | None) -> Norm | Identity:
    """What stands in a socket."""
    if spec is None:
        return Identity()
    kind = (NORMS | NORMS_OVER_BATCH)[scope.design.norm if spec.kind == "norm" else spec.kind]
    return kind(scope, scope.design.width, scope.buffers.tokens, spec.gain)


class Sublayer:
    function: Layer  # F: attention or the MLP
    rezero_gate: Parameter | None = None

    def __init__(self, scope: Scope, wiring: Wiring) -> None:
        self.skip, self.branch, self.scale = wiring.skip, wiring.branch, wiring.scale
        self.sockets = [
            norm_or_identity(scope.child(f"norm_{name}"), wiring.norm_at(name)) for name in SOCKETS
        ]
        self.norm_in, self.norm_branch, self.norm_skip, self.norm_out = self.sockets
        self.dx = scope.buffers.shared("dx of sublayer", scope.design.width, scope.buffers.tokens)

    # y = Out( skip·Skip(x) + branch·gate·Branch( F( scale·In(x) ) ) )        (d, M) -> (d, M)
    def forward(self, x: Array, observer: PassObserver | None) -> Array:
        branch = _times(self.scale, self.norm_in.forward(x))
        branch = _times(self.branch, self.norm_branch.forward(self.function.forward(branch)))
        if self.rezero_gate:
            self.before_gate = branch
            branch = self.rezero_gate.value * branch
        skipped = _times(self.skip, self.norm_skip.forward(x))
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
        d_branch = self.function.backward(self.norm_branch.backward(_times(self.branch, d_branch)))
        d_branch = self.norm_in.backward(_times(self.scale, d_branch))
        d_skipped = self.norm_skip.backward(_times(self.skip, d_sum))
        return np.add(d_skipped, d_branch, out=self.dx)


def _times(factor: float, x: Array) -> Array:
    return x if factor == 1 else factor * x
