"""The layer that holds nearly all of the weights, and takes half of a step."""

from normlab.engine.model.buffers import Array
from normlab.engine.model.chunks import product
from normlab.engine.model.design import Scope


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
        self.x = x
        y = product(self.weight.value, x, out=self.y)
        if self.bias:
            y += self.bias.column
        return y

    def backward(self, dy: Array) -> Array:
        product(dy, self.x.T, out=self.weight.grad)
        if self.bias:
            dy.dot(self.ones, out=self.bias.grad)
        return product(self.weight.value.T, dy, out=self.dx)
