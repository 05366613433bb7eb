"""The MLP and its activations, whose backward passes work in place."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from normlab.engine.model.buffers import Array, Buffers
from normlab.engine.model.chunks import by_rows, cached_rows
from normlab.engine.model.design import Layer, Scope
from normlab.engine.model.linear import linear


class Relu:
    def __init__(self, features: int, buffers: Buffers) -> None:
        # numpy's maximum is three times faster against an array than against a scalar.
        self.zeros = buffers.constant(0, features, buffers.tokens)

    # y = max(x, 0)        (h, M)
    def forward(self, x: Array) -> Array:
        self.y = np.maximum(x, self.zeros, out=x)
        return self.y

    def backward(self, dy: Array) -> Array:
        dy *= self.y > 0
        return dy


class Silu:
    def __init__(self, features: int, buffers: Buffers) -> None:
        self.sigmoid = buffers.own(features, buffers.tokens)
        self.y = buffers.own(features, buffers.tokens)
        self.work = buffers.shared("work", cached_rows(*self.y.shape), buffers.tokens)

    # y = x·sigmoid,  sigmoid = (1 + tanh(x/2))/2        (h, M)
    def forward(self, inputs: Array) -> Array:
        for x, sigmoid, y in by_rows(inputs, self.sigmoid, self.y):
            np.tanh(np.multiply(x, 0.5, out=sigmoid), out=sigmoid)
            sigmoid += 1
            sigmoid *= 0.5
            np.multiply(x, sigmoid, out=y)
        return self.y

    # slope = sigmoid + y·(1 − sigmoid)
    def backward(self, gradient: Array) -> Array:
        for dy, sigmoid, y in by_rows(gradient, self.sigmoid, self.y):
            slope = np.subtract(1, sigmoid, out=self.work[: len(y)])
            slope *= y
            slope += sigmoid
            dy *= slope
        return gradient


class Gelu:
    """x times the normal distribution's CDF at x, which a tanh approximates."""

    A = math.sqrt(2 / math.pi)
    B = 0.044715 * A

    def __init__(self, features: int, buffers: Buffers) -> None:
        self.cdf = buffers.own(features, buffers.tokens)
        self.y = buffers.own(features, buffers.tokens)
        self.work = buffers.shared("work", cached_rows(*self.y.shape), buffers.tokens)

    # y = x·cdf,  cdf = (1 + tanh(A·x + B·x³))/2        (h, M)
    def forward(self, inputs: Array) -> Array:
        self.x = inputs
        for x, cdf, y in by_rows(inputs, self.cdf, self.y):
            np.square(x, out=cdf)
            cdf *= self.B
            cdf += self.A
            cdf *= x
            np.tanh(cdf, out=cdf)
            cdf += 1
            cdf *= 0.5
            np.multiply(x, cdf, out=y)
        return self.y

    # slope = cdf + 2·y·(1 − cdf)·(A + 3B·x²)
    def backward(self, gradient: Array) -> Array:
        for dy, x, cdf, y in by_rows(gradient, self.x, self.cdf, self.y):
            slope = np.square(x, out=self.work[: len(y)])
            slope *= 6 * self.B
            slope += 2 * self.A
            slope *= y
            slope *= np.subtract(1, cdf, out=x)  # x is not needed again, so it holds this
            slope += cdf
            dy *= slope
        return gradient


class Gated:
    """A gated linear unit. The first half of its input's rows is `gate`, and the second is `up`."""

    def __init__(self, activation: Layer, features: int, buffers: Buffers) -> None:
        self.activation, self.y = activation, buffers.own(features, buffers.tokens)
        self.dx = buffers.shared("dx of gated", 2 * features, buffers.tokens)

    # y = act(gate)·up        (2h, M) -> (h, M)
    def forward(self, x: Array) -> Array:
        h = len(self.y)
        self.activated, self.up = self.activation.forward(x[:h]), x[h:]
        return np.multiply(self.activated, self.up, out=self.y)

    def backward(self, dy: Array) -> Array:
        h = len(self.y)
        np.multiply(dy, self.activated, out=self.dx[h:])
        self.activation.backward(np.multiply(dy, self.up, out=self.dx[:h]))
        return self.dx


class Activation(NamedTuple):
    function: Callable[[int, Buffers], Layer]
    gated: bool = False


ACTIVATIONS = {
    "relu": Activation(Relu),
    "gelu": Activation(Gelu),
    "silu": Activation(Silu),
    "swiglu": Activation(Silu, gated=True),
    "geglu": Activation(Gelu, gated=True),
}


class Mlp:
    def __init__(self, scope: Scope) -> None:
        d, h, bias = scope.design.width, scope.design.hidden, scope.design.bias
        function, gated = ACTIVATIONS[scope.design.activation]
        activation = function(h, scope.buffers)
        self.up = linear(scope, "gate up" if gated else "up", d, h, bias)
        self.activation = Gated(activation, h, scope.buffers) if gated else activation
        self.down = linear(scope, "down", h, d, bias)

    # y = down(act(up x))        (d, M) -> (h, M) -> (d, M)
    def forward(self, x: Array) -> Array:
        return self.down.forward(self.activation.forward(self.up.forward(x)))

    def backward(self, dy: Array) -> Array:
        return self.up.backward(self.activation.backward(self.down.backward(dy)))
