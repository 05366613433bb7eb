"""The model's two ends: tokens to vectors, and logits to a loss."""

import math
from typing import NamedTuple

import numpy as np

from normlab.engine.model.buffers import Array, Buffers, spread
from normlab.engine.model.chunks import by_rows, cached_rows
from normlab.engine.model.design import Scope


class Positions(NamedTuple):
    learned: bool = False  # a vector added to the input
    rotary: bool = False  # queries and keys turned in each block


POSITIONS = {
    "learned": Positions(learned=True),
    "rope": Positions(rotary=True),
    "none": Positions(),
}


class Embedding:
    def __init__(self, scope: Scope) -> None:
        design, buffers = scope.design, scope.buffers
        self.embed = scope.declare("embed", design.alphabet, design.width)
        learned = POSITIONS[design.position].learned
        self.position = scope.declare("position", design.context, design.width) if learned else None
        self.scale = math.sqrt(design.width) if design.scale_embedding else 1
        self.tied = design.tie
        self.x = buffers.own(design.width, buffers.tokens)
        self.one_hot = buffers.own(min(design.alphabet, buffers.tokens), buffers.tokens)
        self.columns = np.arange(buffers.tokens)
        self.ones = buffers.constant(1, buffers.batch)  # ones @ x sums over the sequences

    # x = scale·embed[token] + position[t]        (B, T) -> (d, M)
    def forward(self, tokens: Array) -> Array:
        self.tokens = tokens
        vectors = self.scale * self.embed.value.take(tokens, axis=0)  # (B, T, d)
        if self.position:
            vectors += self.position.value
        self.x[...] = vectors.reshape(tokens.size, -1).T
        return self.x

    def backward(self, dx: Array) -> None:
        symbols, rows = self._symbols_in_batch()
        self.one_hot.fill(0)
        self.one_hot[rows, self.columns] = self.scale
        if not self.tied:  # A tied head has written its part of this gradient already.
            self.embed.grad.fill(0)
        grad = self.embed.grad[symbols]
        self.embed.grad[symbols] = grad + self.one_hot[: len(grad)].dot(dx.T)
        if self.position:
            self.position.grad[...] = (self.ones @ dx.reshape(-1, *self.tokens.shape)).T

    def _symbols_in_batch(self) -> tuple[Array | slice, Array]:
        """The rows of `embed` that may have a gradient, and each token's place among them."""
        if len(self.embed.value) <= self.tokens.size:
            return slice(None), self.tokens.ravel()
        return np.unique(self.tokens.ravel(), return_inverse=True)


class CrossEntropy:
    def __init__(self, alphabet: int, buffers: Buffers) -> None:
        self.probabilities = buffers.own(alphabet, buffers.tokens)  # until the backward pass
        chunk = cached_rows(alphabet, buffers.tokens), buffers.tokens
        self.work = buffers.shared("work", *chunk)
        self.floor = buffers.constant(buffers.lowest_exponent, *chunk)
        self.ones = buffers.constant(1, alphabet)
        self.columns = np.arange(buffers.tokens)

    # loss = mean(log Z − logits[target]),  Z = Σ exp logits        (V, M), (B, T) -> nats
    def forward(self, logits: Array, targets: Array) -> float:
        self.correct = (targets.ravel(), self.columns)  # indexes each token's target
        largest = np.maximum.reduce(logits)
        shift = spread(largest, self.work)
        for x, p in by_rows(logits, self.probabilities):
            np.subtract(x, shift[: len(p)], out=p)
            np.exp(np.maximum(p, self.floor[: len(p)], out=p), out=p)
        total = self.ones.dot(self.probabilities)
        self.probabilities /= total
        self.log_z = np.log(total) + largest  # (M,)
        self.token_losses = self.log_z - logits[self.correct]
        return float(self.token_losses.astype(np.float64).sum()) / targets.size

    # This is the gradient of loss + z_loss·mean((log Z)²)
    def backward(self, z_loss: float) -> Array:
        d_logits = self.probabilities
        if z_loss:
            d_logits *= 1 + 2 * z_loss * self.log_z
        d_logits[self.correct] -= 1
        d_logits *= 1 / len(self.columns)
        return d_logits
