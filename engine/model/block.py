"""An attention sublayer, then an MLP sublayer."""

from collections.abc import Callable, Sequence
from functools import cached_property

from normlab.engine.model.attention import Attention, RoundedAttention
from normlab.engine.model.buffers import Array
from normlab.engine.model.design import Scope
from normlab.engine.model.gradients import rescaled_backward
from normlab.engine.model.mlp import Mlp
from normlab.engine.model.sublayer import PassObserver, Sublayer
from normlab.engine.model.wiring import Wiring


class Block:
    def __init__(self, scope: Scope, wirings: Sequence[Wiring]) -> None:
        self._scope = scope
        # Parameters lie in memory in the order declared, which decides how sums over them round.
        self.attention_sublayer = Sublayer(scope.child("attn"), wirings[0])
        self.mlp_sublayer = Sublayer(scope.child("mlp"), wirings[1])
        attn, rounder = scope.child("attn"), scope.rounder
        self.attention = RoundedAttention(attn, rounder) if rounder else Attention(attn)
        self.mlp = Mlp(scope.child("mlp"))
        gated = any(wiring.rezero for wiring in wirings)
        self.rezero_gate = scope.declare("gate") if gated else None

        self.attention_sublayer.function = self.attention
        self.mlp_sublayer.function = self.mlp
        self.sublayers = (self.attention_sublayer, self.mlp_sublayer)
        for sublayer, wiring in zip(self.sublayers, wirings, strict=True):
            sublayer.rezero_gate = self.rezero_gate if wiring.rezero else None

    @cached_property
    def spans(self) -> tuple[slice, slice]:
        """Where its matrices, and its other parameters, lie in the weights."""
        weights, prefix = self._scope.weights, ".".join(self._scope.path) + "."
        return weights.span(prefix), weights.span(prefix, matrices=False)

    def forward(self, x: Array, observer: PassObserver | None) -> Array:
        x = self.attention_sublayer.forward(x, observer)
        return self.mlp_sublayer.forward(x, observer)

    def backward(
        self, dx: Array, report: Callable[[Array], None], gradient_factor: float | None
    ) -> Array:
        """`report` is given the gradient at each sublayer's input."""
        if self.rezero_gate:  # Both sublayers may add to its gradient.
            self.rezero_gate.grad[...] = 0
        for sublayer in reversed(self.sublayers):
            if gradient_factor:
                dx = rescaled_backward(sublayer, dx, gradient_factor)
            else:
                dx = sublayer.backward(dx)
            report(dx)
        return dx

    def scale_grads(self, factor: float) -> None:
        for span in self.spans:
            self._scope.weights.grads[span] *= factor
