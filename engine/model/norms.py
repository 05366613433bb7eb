"""Norms that act on every column of an array: on one token, over its features."""

from abc import ABC, abstractmethod

import numpy as np

from normlab.engine.model.buffers import Array, spread
from normlab.engine.model.design import Scope
from normlab.engine.model.weights import Parameter

EPS = 1e-5


class Norm(ABC):
    divides = True
    bias: Parameter | None = None

    def __init__(self, scope: Scope, d: int, columns: int, gain: bool = True) -> None:
        """Without `gain` it has no bias either."""
        buffers = scope.buffers
        self.gain = scope.declare("gain", d, start=1) if gain else None
        self.ones = buffers.constant(1, columns)  # x.dot(ones) is each row's sum
        self.unit, self.y = buffers.own(d, columns), buffers.own(d, columns)
        self.dx = buffers.shared(f"dx of {scope.path[-1]}", d, columns)
        self.work = buffers.shared("work", d, columns)

    @abstractmethod
    def forward(self, x: Array) -> Array: ...

    @abstractmethod
    def backward(self, dy: Array) -> Array: ...

    @abstractmethod
    def divisors(self) -> Array:
        """What each token of the last input was divided by, (M,), or else each feature, (d,)."""

    def times_gain(self, x: Array, out: Array) -> Array:
        """It fills `out` even with no gain, because the caller may overwrite what it gets."""
        if not self.gain:
            return spread(x, out)
        return np.multiply(x, spread(self.gain.column, self.work), out=out)

    def with_gain_and_bias(self, unit: Array) -> Array:
        y = self.times_gain(unit, out=self.y)
        if self.bias:
            y += spread(self.bias.column, self.work)
        return y

    def write_gradients(self, dy: Array, along_unit: Array) -> None:
        """Those of the gain and the bias. `along_unit` is dy·unit."""
        if self.gain:
            along_unit.dot(self.ones, out=self.gain.grad)
        if self.bias:
            dy.dot(self.ones, out=self.bias.grad)


class LayerNorm(Norm):
    centred = True

    def __init__(self, scope: Scope, d: int, columns: int, gain: bool = True) -> None:
        super().__init__(scope, d, columns, gain)
        self.bias = scope.declare("bias", d) if gain and self.centred else None
        self.average = scope.buffers.constant(1 / d, d)  # average.dot(x) is each column's mean
        self.eps = scope.buffers.constant(EPS, columns)

    # y = gain·unit + bias,  unit = (x − mean(x)) / size,  size = √(variance + ε)        (d, M)
    def forward(self, x: Array) -> Array:
        work = self.work
        if self.centred:
            x = np.subtract(x, spread(self.average.dot(x), work), out=self.unit)
        variance = self.average.dot(np.square(x, out=work))  # (M,)
        self.inverse_size: Array = np.reciprocal(np.sqrt(variance + self.eps))
        unit = np.multiply(x, spread(self.inverse_size, work), out=self.unit)
        return self.with_gain_and_bias(unit)

    # dx = (g − mean(g) − unit·mean(g·unit)) / size,  where g = gain·dy
    def backward(self, dy: Array) -> Array:
        work = self.work
        # gained_average.dot(x) is mean(gain·x)
        gained_average = self.gain.value * self.average if self.gain else self.average
        along_unit = np.multiply(dy, self.unit, out=work)
        self.write_gradients(dy, along_unit)
        mean_along_unit = gained_average.dot(along_unit)
        dx = self.times_gain(dy, out=self.dx)
        dx -= np.multiply(self.unit, spread(mean_along_unit, work), out=work)
        if self.centred:
            dx -= spread(gained_average.dot(dy), work)
        dx *= spread(self.inverse_size, work)  # the gradient is divided by the size too
        return dx

    def divisors(self) -> Array:
        return 1 / self.inverse_size


class RmsNorm(LayerNorm):
    """LayerNorm that leaves the mean in, and has no bias."""

    centred = False


class DynamicTanh(Norm):
    """Stands in a norm's place, but takes no statistics."""

    def __init__(self, scope: Scope, d: int, columns: int, gain: bool = True) -> None:
        super().__init__(scope, d, columns, gain)
        self.alpha = scope.declare("alpha", start=1)
        self.x = scope.buffers.own(d, columns)  # a copy: QK-norm overwrites its input

    # y = gain·tanh(alpha·x)        (d, M)
    def forward(self, x: Array) -> Array:
        self.x[...] = x
        unit = np.tanh(np.multiply(x, self.alpha.value, out=self.unit), out=self.unit)
        return self.with_gain_and_bias(unit)

    # dx = alpha·(1 − tanh²(alpha·x))·gain·dy
    def backward(self, dy: Array) -> Array:
        work = self.work
        self.write_gradients(dy, np.multiply(dy, self.unit, out=work))
        dx = self.times_gain(dy, out=self.dx)
        dx *= np.subtract(1, np.square(self.unit, out=work), out=work)
        self.alpha.grad[...] = np.vdot(dx, self.x)
        dx *= self.alpha.value
        return dx

    def divisors(self) -> Array:
        """It divides by nothing, so this is how much it shrank each column."""
        shrinking: Array = np.linalg.norm(self.x, axis=0) / np.linalg.norm(self.unit, axis=0)
        return shrinking


NORMS: dict[str, type[Norm]] = {"layernorm": LayerNorm, "rmsnorm": RmsNorm, "dyt": DynamicTanh}


class Identity:
    """Stands in a socket that holds no norm."""

    def forward(self, x: Array) -> Array:
        return x

    def backward(self, dy: Array) -> Array:
        return dy
