"""A decoder-only transformer."""

from collections.abc import Iterator
from contextlib import contextmanager

from normlab.engine.model.batch_norms import NormOverBatch
from normlab.engine.model.block import Block
from normlab.engine.model.buffers import Array, Buffers
from normlab.engine.model.denormals import backward_avoiding_denormals
from normlab.engine.model.design import Design, Scope
from normlab.engine.model.ends import CrossEntropy, Embedding
from normlab.engine.model.linear import linear
from normlab.engine.model.overflows import Site, fatal_overflow
from normlab.engine.model.rounding import Rounder
from normlab.engine.model.sublayer import PassObserver, norm_or_identity
from normlab.engine.model.weights import Weights
from normlab.engine.model.wiring import NormSpec, has_final_norm


class Transformer:
    """Works on batches of one size. Models for other sizes can share the same weights."""

    def __init__(self, design: Design, weights: Weights, buffers: Buffers) -> None:
        self.design, self.weights, self.buffers = design, weights, buffers
        self._rounder = Rounder(design.rounding, buffers) if design.rounding else None
        scope = Scope(design, weights, buffers, self._rounder)
        # Weights are drawn in the order declared. Stored experiments depend on it.
        self.embedding = Embedding(scope)
        self.head = linear(
            scope, "embed" if design.tie else "head", design.width, design.alphabet, bias=False
        )
        self.blocks = [
            Block(
                scope.child("blocks").child(str(index)), design.wirings[2 * index : 2 * index + 2]
            )
            for index in range(design.depth)
        ]
        self.sublayers = [sublayer for block in self.blocks for sublayer in block.sublayers]
        self.final_norm = norm_or_identity(
            scope.child("final_norm"), NormSpec() if has_final_norm(design.wirings) else None
        )
        sockets = (each for sublayer in self.sublayers for each in sublayer.sockets)
        self.norms_over_batch = [each for each in sockets if isinstance(each, NormOverBatch)]
        self.cross_entropy = CrossEntropy(design.alphabet, buffers)

    # logits = head( Norm( sublayers( embedding(tokens) ) ) )        (B, T) -> (V, M)
    def logits(
        self, tokens: Array, observer: PassObserver | None = None, without: int | None = None
    ) -> Array:
        """`without` is the number of a block to leave out, counted from 0."""
        x = self.embedding.forward(tokens)
        for index, block in enumerate(self.blocks):
            if index != without:
                x = block.forward(x, observer)
        return self.head.forward(self.final_norm.forward(x))

    # Each token predicts the next.        (B, T + 1) -> nats
    def loss(
        self, windows: Array, observer: PassObserver | None = None, without: int | None = None
    ) -> float:
        logits = self.logits(windows[:, :-1], observer, without)
        return self.cross_entropy.forward(logits, windows[:, 1:])

    def overflow(self, windows: Array) -> Site | None:
        """Repeat a pass whose loss was not finite, to find whether and where float16 overflowed."""
        if not self._rounder or self.design.precision != "float16":
            return None
        sizes: list[tuple[Site, float]] = []
        self._rounder.sizes = sizes
        self.loss(windows)
        self._rounder.sizes = None
        return fatal_overflow(sizes)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Meanwhile, BatchNorm and Center use their running statistics in place of the batch's."""
        for norm in self.norms_over_batch:
            norm.training = False
        try:
            yield
        finally:
            for norm in self.norms_over_batch:
                norm.training = True

    def update_running_statistics(self) -> None:
        """Take in the last forward pass. No pass does so by itself, so that looking is harmless."""
        for norm in self.norms_over_batch:
            norm.update_running_statistics()

    def backward(
        self,
        z_loss: float = 0,
        observer: PassObserver | None = None,
        gradient_factor: float | None = None,
    ) -> None:
        """Fill `weights.grads` with the gradient of the last loss."""
        dx = self.cross_entropy.backward(z_loss)
        dx = self.head.backward(dx)
        dx = self.final_norm.backward(dx)
        dx = backward_avoiding_denormals(self.blocks, dx, observer, gradient_factor)
        self.embedding.backward(dx)


def build_model(design: Design, batch: int) -> Transformer:
    """A model with weights of its own. Its matrices are 0 until they are drawn or loaded."""
    model = Transformer(design, Weights(), Buffers(batch, design.context, design.dtype))
    model.weights.allocate(design.dtype)
    return model
