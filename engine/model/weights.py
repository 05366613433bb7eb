"""A model's parameters: named views into one flat array, so an optimiser needs no loop."""

import math

from numpy.typing import DTypeLike

from normlab.engine.model.buffers import Array, aligned_zeros


class Parameter:
    """Its arrays exist once the weights are allocated."""

    value: Array
    grad: Array
    column: Array  # the value as (size, 1)

    def __init__(self, shape: tuple[int, ...], start: float) -> None:
        self.shape, self.start = shape, start

    @property
    def is_matrix(self) -> bool:
        return len(self.shape) == 2

    def bind(self, values: Array, grads: Array) -> None:
        self.value, self.grad = values.reshape(self.shape), grads.reshape(self.shape)
        self.column = values.reshape(-1, 1)


class Statistic:
    """A running statistic. It is kept and copied with the parameters, but never trained."""

    value: Array  # exists once the weights are allocated

    def __init__(self, size: int, start: float) -> None:
        self.size, self.start = size, start


class Weights:
    """Memory holds the matrices (outputs, inputs) first, then the other parameters, and then the
    running statistics, each as declared.
    """

    state: Array  # all of them
    values: Array  # its first part, the parameters
    grads: Array

    def __init__(self) -> None:
        self._declared: dict[tuple[str, ...], Parameter] = {}
        self.named: dict[str, Parameter] = {}  # in memory order
        self._spans: dict[str, slice] = {}
        self.statistics: dict[str, Statistic] = {}

    def __getitem__(self, name: str) -> Parameter:
        return self.named[name]

    def declare(self, names: tuple[str, ...], shape: tuple[int, ...], start: float) -> Parameter:
        """A second model built on the same weights gets the same parameters."""
        stacked = (len(names) * shape[0], *shape[1:]) if shape else ()
        return self._declared.setdefault(names, Parameter(stacked, start))

    def declare_statistic(self, name: str, size: int, start: float) -> Statistic:
        return self.statistics.setdefault(name, Statistic(size, start))

    @property
    def size(self) -> int:
        return sum(math.prod(parameter.shape) for parameter in self._declared.values())

    @property
    def state_size(self) -> int:
        return self.size + sum(statistic.size for statistic in self.statistics.values())

    def named_state(self) -> dict[str, Array]:
        """The parameters and the running statistics, in memory order."""
        parameters = {name: each.value for name, each in self.named.items()}
        return parameters | {name: each.value for name, each in self.statistics.items()}

    @property
    def matrix_shapes(self) -> dict[tuple[str, ...], tuple[int, ...]]:
        return {names: p.shape for names, p in self._declared.items() if p.is_matrix}

    def allocate(self, dtype: DTypeLike) -> None:
        self.state = aligned_zeros((self.state_size,), dtype)
        self.values = self.state[: self.size]
        self.grads = aligned_zeros((self.size,), dtype)
        matrices_first = sorted(self._declared, key=lambda key: not self._declared[key].is_matrix)
        end = 0
        for names in matrices_first:
            whole = self._declared[names]
            shape = (whole.shape[0] // len(names), *whole.shape[1:]) if whole.shape else ()
            begin = end
            for name in names:
                span = slice(end, end + math.prod(shape))
                self._spans[name] = span
                self.named[name] = Parameter(shape, whole.start)
                self.named[name].bind(self.values[span], self.grads[span])
                end = span.stop
            whole.bind(self.values[begin:end], self.grads[begin:end])
            if whole.start:  # Zeros that nobody has touched take no time and no memory.
                whole.value[...] = whole.start
        for statistic in self.statistics.values():
            statistic.value = self.state[end : end + statistic.size]
            statistic.value[...] = statistic.start
            end += statistic.size

    def span(self, prefix: str = "", matrices: bool = True) -> slice:
        """Where the matrices, or the other parameters, whose names start with `prefix` lie."""
        spans = [
            span
            for name, span in self._spans.items()
            if name.startswith(prefix) and self.named[name].is_matrix == matrices
        ]
        return slice(spans[0].start, spans[-1].stop) if spans else slice(0, 0)
