"""What a model is made of, and the scope in which each layer is built."""

from dataclasses import dataclass, replace
from typing import Protocol

from normlab.engine.model.buffers import Array, Buffers
from normlab.engine.model.overflows import Site
from normlab.engine.model.parametrizations import BASE_WIDTH, PARAMETRIZATIONS
from normlab.engine.model.precisions import PRECISIONS, Rounding
from normlab.engine.model.rounding import Rounder
from normlab.engine.model.weights import Parameter, Statistic, Weights
from normlab.engine.model.wiring import Wiring


@dataclass(frozen=True)
class Design:
    """The settings that shape a transformer."""

    alphabet: int
    wirings: tuple[Wiring, ...]  # one for each sublayer
    width: int
    heads: int
    hidden: int
    base_hidden: int  # what `hidden` defaults to at μP's base width
    context: int
    norm: str
    activation: str
    position: str
    qk_norm: bool
    qk_norm_over: str
    bias: bool
    tie: bool
    scale_embedding: bool
    precision: str
    master_weights: bool
    parametrization: str

    @property
    def depth(self) -> int:
        return len(self.wirings) // 2

    @property
    def dtype(self) -> str:
        return PRECISIONS[self.precision].dtype

    @property
    def rounding(self) -> Rounding | None:
        return PRECISIONS[self.precision].rounding

    @property
    def score_scale(self) -> float:
        return PARAMETRIZATIONS[self.parametrization].score_scale(self.width // self.heads)

    @property
    def widening(self) -> float:
        return PARAMETRIZATIONS[self.parametrization].widening(self.width, BASE_WIDTH)

    def widening_of(self, matrix: str) -> float:
        """What divides the rate of the matrix with this name. It follows the number of inputs."""
        if matrix in ("embed", "position"):
            return 1
        if matrix.endswith(".down"):
            return PARAMETRIZATIONS[self.parametrization].widening(self.hidden, self.base_hidden)
        return self.widening


@dataclass(frozen=True)
class Scope:
    """Where a layer is built: the prefix of its parameters' names, and the model's resources."""

    design: Design
    weights: Weights
    buffers: Buffers
    rounder: Rounder | None  # in sixteen bits
    path: tuple[str, ...] = ()

    def child(self, name: str) -> "Scope":
        """The scope one level down, whose parameters have `name` added to their prefix."""
        return replace(self, path=(*self.path, name))

    def site(self, product: str) -> Site:
        if not self.path:
            return Site(None, "head")
        _, index, sublayer = self.path
        return Site(int(index) + 1, f"{sublayer}.{product}")

    def declare(self, names: str, *shape: int, start: float = 0) -> Parameter:
        """Add a parameter. A matrix is drawn later, and anything else begins at `start`.

        Several names, such as "q k v", are several parameters of this shape stacked as one.
        """
        paths = tuple(".".join((*self.path, name)) for name in names.split())
        return self.weights.declare(paths, shape, start)

    def declare_statistic(self, name: str, size: int, start: float) -> Statistic:
        return self.weights.declare_statistic(".".join((*self.path, name)), size, start)


class Layer(Protocol):
    def forward(self, x: Array, /) -> Array: ...

    def backward(self, dy: Array, /) -> Array: ...
