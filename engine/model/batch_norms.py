"""Norms that act on every row of an array: on one feature, over all the tokens of the batch.

In training they let a token see later ones. Outside training they use running statistics.
"""

import numpy as np

from normlab.engine.model.buffers import Array, spread
from normlab.engine.model.design import Scope
from normlab.engine.model.norms import EPS, Norm

MOMENTUM = 0.1


class NormOverBatch(Norm):
    """Its backward pass is that of training."""

    training = True

    def __init__(self, scope: Scope, d: int, columns: int, gain: bool) -> None:
        super().__init__(scope, d, columns, gain)
        self.average = scope.buffers.constant(1 / columns, columns)  # x.dot(average): rows' means
        self.running_mean = scope.declare_statistic("running_mean", d, start=0)

    def less_mean(self, x: Array) -> Array:
        self.mean: Array = x.dot(self.average) if self.training else self.running_mean.value  # (d,)
        return np.subtract(x, spread(self.mean[:, None], self.work), out=self.unit)

    def update_running_statistics(self) -> None:
        """Move them towards those of the last batch."""
        _move(self.running_mean.value, self.mean)


class BatchNorm(NormOverBatch):
    """`torch.nn.BatchNorm1d` with its defaults."""

    def __init__(self, scope: Scope, d: int, columns: int, gain: bool = True) -> None:
        super().__init__(scope, d, columns, gain)
        self.bias = scope.declare("bias", d) if gain else None
        self.running_var = scope.declare_statistic("running_var", d, start=1)

    # y = gain·unit + bias,  unit = (x − mean(x)) / size,  size = √(variance + ε)        (d, M)
    def forward(self, x: Array) -> Array:
        unit = self.less_mean(x)
        if self.training:
            self.variance: Array = np.square(unit, out=self.work).dot(self.average)  # (d,)
        else:
            self.variance = self.running_var.value
        self.inverse_size: Array = np.reciprocal(np.sqrt(self.variance + EPS))
        unit *= spread(self.inverse_size[:, None], self.work)
        return self.with_gain_and_bias(unit)

    # dx = gain·(dy − mean(dy) − unit·mean(dy·unit)) / size
    def backward(self, dy: Array) -> Array:
        work = self.work
        along_unit = np.multiply(dy, self.unit, out=work)
        self.write_gradients(dy, along_unit)
        mean_along_unit = along_unit.dot(self.average)
        dx = np.subtract(dy, spread(dy.dot(self.average)[:, None], work), out=self.dx)
        dx -= np.multiply(self.unit, spread(mean_along_unit[:, None], work), out=work)
        factor = self.gain.value * self.inverse_size if self.gain else self.inverse_size
        dx *= spread(factor[:, None], work)
        return dx

    def update_running_statistics(self) -> None:
        super().update_running_statistics()
        tokens = len(self.average)
        _move(self.running_var.value, self.variance * (tokens / (tokens - 1)))  # unbiased

    def divisors(self) -> Array:
        return 1 / self.inverse_size


class Center(NormOverBatch):
    """Takes away what all the tokens have in common. It has no parameters."""

    divides = False

    def __init__(self, scope: Scope, d: int, columns: int, gain: bool = False) -> None:
        super().__init__(scope, d, columns, gain=False)

    # y = x − mean(x)        (d, M)
    def forward(self, x: Array) -> Array:
        return self.with_gain_and_bias(self.less_mean(x))

    # dx = dy − mean(dy)
    def backward(self, dy: Array) -> Array:
        return np.subtract(dy, spread(dy.dot(self.average)[:, None], self.work), out=self.dx)

    def divisors(self) -> Array:
        return np.ones_like(self.mean)


def _move(running: Array, latest: Array) -> None:
    running *= 1 - MOMENTUM
    running += MOMENTUM * latest


NORMS_OVER_BATCH: dict[str, type[Norm]] = {"batchnorm": BatchNorm, "center": Center}
