"""The layer that holds nearly all of the weights, and takes half of a step."""

from normlab.engine.model.buffers import Array
from normlab.engine.model.chunks import product
from normlab.engine.model.design import Scope
from normlab.engine.model.rounding import Rounder


class Linear:
    def __init__(self, scope: Scope, names: str, inputs: int, outputs: int, bias: bool) -> None:
        """Several `names` are several maps of the same input, done as one product."""
        self.weight = scope.declare(names, outputs, inputs)
        biases = " ".join(f"{name}_bias" for name in names.split())
        self.bias = scope.declare(biases, outputs) if bias else None
        buffers = scope.buffers
        self.y = buffers.own(self.weight.shape[0], buffers.tokens)
        self.dx = buffers.shared(f"dx of {names}", inputs, buffers.tokens)
        self.ones = buffers.constant(1, buffers.tokens)  # x.dot(ones) is each row's sum

    # y = W·x + b        (inputs, M) -> (outputs, M)
    def forward(self, x: Array) -> Array:
        y = self._product(x)
        if self.bias:
            y += self.bias.column
        return y

    def backward(self, dy: Array) -> Array:
        product(dy, self.x.T, out=self.weight.grad)
        if self.bias:
            dy.dot(self.ones, out=self.bias.grad)
        return product(self._matrix().T, dy, out=self.dx)

    def _matrix(self) -> Array:
        return self.weight.value

    def _product(self, x: Array) -> Array:
        self.x = x
        return product(self._matrix(), x, out=self.y)


class RoundedLinear(Linear):
    """In sixteen bits. W and x are rounded in copies, as x may be the stream, and W is the master.

    The backward pass multiplies by the rounded ones, and rounds nothing of its own.
    """

    def __init__(
        self, scope: Scope, names: str, inputs: int, outputs: int, bias: bool, rounder: Rounder
    ) -> None:
        super().__init__(scope, names, inputs, outputs, bias)
        self.rounder, self.site = rounder, scope.site(names.removeprefix("gate ").replace(" ", ""))
        self.rounded_x = scope.buffers.own(inputs, scope.buffers.tokens)
        # Each pass rounds W afresh, which saves a second copy of all the weights.
        self.rounded_matrix = scope.buffers.shared("rounded matrix", *self.weight.shape)

    def _matrix(self) -> Array:
        return self.rounder.round(self.site, self.weight.value, self.rounded_matrix)

    def _product(self, x: Array) -> Array:
        y = super()._product(self.rounder.round(self.site, x, self.rounded_x))
        return self.rounder.round(self.site, y, y)


def linear(scope: Scope, names: str, inputs: int, outputs: int, bias: bool) -> Linear:
    """The layer for the model's precision."""
    if scope.rounder:
        return RoundedLinear(scope, names, inputs, outputs, bias, scope.rounder)
    return Linear(scope, names, inputs, outputs, bias)
