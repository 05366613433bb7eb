"""AdamW, SGD and Muon as PyTorch defines them, on stretches of the flat array of weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from normlab.engine.base.threads import for_each
from normlab.engine.model.buffers import Array, aligned_zeros
from normlab.engine.model.chunks import CACHED, slices
from normlab.engine.model.design import Design
from normlab.engine.model.weights import Weights

_FLUSH_EVERY = 64


class Tuning(NamedTuple):
    """The settings of one update. Any of them may change mid-run."""

    lr: float
    clip: float
    weight_decay: float
    beta1: float
    beta2: float
    eps: float
    momentum: float
    z_loss: float
    gradient_factor: float | None = None


class Chunk(NamedTuple):
    """A stretch of the weights that stays in the cache through all the passes of an update."""

    start: int  # in the flat array
    values: Array
    grads: Array
    moments: list[Array]
    matrices: slice  # only these decay
    widening: float  # μP divides its rate by this


# An observer is entered around each chunk's update, to measure the chunk while it is in the cache.
# Any thread may enter it.
Observer = Callable[[Chunk], AbstractContextManager[object]]


class Rule(ABC):
    """Updates one span of the weights, a chunk at a time, and may overwrite its gradients."""

    def __init__(
        self,
        weights: Weights,
        span: slice,
        moments: int,
        chunk_size: int = CACHED,
        widening: float = 1,
    ) -> None:
        self.widening = widening
        values, grads = weights.values[span], weights.grads[span]
        end_of_matrices = weights.span().stop
        self.state = [aligned_zeros(values.shape, values.dtype) for _ in range(moments)]
        self.chunks: list[Chunk] = []
        for part in slices(len(values), chunk_size):
            start = span.start + part.start
            own_moments = [moment[part] for moment in self.state]
            matrices = slice(0, max(0, end_of_matrices - start))
            chunk = Chunk(start, values[part], grads[part], own_moments, matrices, widening)
            self.chunks.append(chunk)

    def begin(self, step: int, tuning: Tuning) -> None:  # noqa: B027
        """Work out what all the chunks of this update have in common."""

    @abstractmethod
    def change(self, chunk: Chunk, tuning: Tuning) -> Array:
        """What to subtract from the chunk's weights."""


class Adam(Rule):
    def __init__(self, weights: Weights, span: slice, widening: float = 1) -> None:
        super().__init__(weights, span, moments=2, widening=widening)
        self.betas = np.zeros(2)  # of the last update
        self.state.append(self.betas)

    # The moments are kept as decaying sums, m/(1 − β₁) and v/(1 − β₂). The factors that turn them
    # into bias-corrected means are scalars, so they fold into lr and ε and save passes.
    def begin(self, step: int, tuning: Tuning) -> None:
        old1, old2 = self.betas.tolist()
        self.betas[:] = tuning.beta1, tuning.beta2
        self.keep_first = tuning.beta1 * ((1 - old1) / (1 - tuning.beta1))
        self.keep_second = tuning.beta2 * ((1 - old2) / (1 - tuning.beta2))
        to_mean = (1 - tuning.beta1) / (1 - tuning.beta1 ** (step + 1))
        to_root_mean = math.sqrt((1 - tuning.beta2) / (1 - tuning.beta2 ** (step + 1)))
        self.lr, self.eps = tuning.lr * to_mean / to_root_mean, tuning.eps / to_root_mean

    # w ← (1 − lr·decay)·w − lr·m̂/(√v̂ + ε)
    def change(self, chunk: Chunk, tuning: Tuning) -> Array:
        grads = chunk.grads
        first, second = chunk.moments
        if tuning.weight_decay:
            chunk.values[chunk.matrices] *= 1 - tuning.lr * tuning.weight_decay
        first *= self.keep_first
        first += grads
        second *= self.keep_second
        second += np.square(grads, out=grads)

        change = np.sqrt(second, out=grads)
        change += self.eps
        np.divide(first, change, out=change)
        change *= self.lr
        return change


class Sgd(Rule):
    def __init__(self, weights: Weights, span: slice) -> None:
        super().__init__(weights, span, moments=1)

    # velocity ← momentum·velocity + g + decay·w;  w ← w − lr·velocity
    def change(self, chunk: Chunk, tuning: Tuning) -> Array:
        grads, velocity = chunk.grads, chunk.moments[0]
        if tuning.weight_decay:
            grads[chunk.matrices] += tuning.weight_decay * chunk.values[chunk.matrices]
        if not tuning.momentum:  # The velocity is kept, in case momentum comes back.
            return np.multiply(grads, tuning.lr, out=grads)
        velocity *= tuning.momentum
        velocity += grads
        change: Array = np.multiply(velocity, tuning.lr, out=grads)
        return change


class Muon(Rule):
    """Updates the blocks' matrices by their momentum, with every singular value set near 1."""

    MOMENTUM = 0.95

    def __init__(self, weights: Weights, span: slice) -> None:
        first_block = weights.span("blocks.0.")
        self.block_size = first_block.stop - first_block.start
        blocks_per_chunk = max(1, CACHED // self.block_size)
        super().__init__(weights, span, moments=1, chunk_size=blocks_per_chunk * self.block_size)
        self.shapes = [
            parameter.shape
            for name, parameter in weights.named.items()
            if name.startswith("blocks.0.") and parameter.is_matrix
        ]

    # w ← (1 − lr·decay)·w − lr·0.2·√max(rows, columns)·orthogonalised(Nesterov momentum)
    def change(self, chunk: Chunk, tuning: Tuning) -> Array:
        values, grads, mean = chunk.values, chunk.grads, chunk.moments[0]
        if tuning.weight_decay:
            values *= 1 - tuning.lr * tuning.weight_decay
        grads *= 1 - self.MOMENTUM
        mean *= self.MOMENTUM
        mean += grads
        grads += self.MOMENTUM * mean
        for stack in self._stacks(grads):
            stack[...] = tuning.lr * 0.2 * math.sqrt(stack.shape[2]) * _orthogonalised(stack)
        return grads

    def _stacks(self, grads: Array) -> Iterator[Array]:
        """Each matrix's gradient in all these blocks, as (blocks, shorter side, longer side)."""
        by_block = grads.reshape(-1, self.block_size)
        start = 0
        for rows, columns in self.shapes:
            stop = start + rows * columns
            stack = by_block[:, start:stop].reshape(-1, rows, columns)
            yield stack.mT if rows > columns else stack
            start = stop


def _orthogonalised(x: Array) -> Array:
    """Five Newton–Schulz steps on each matrix."""
    x = x / np.maximum(np.linalg.norm(x, axis=(1, 2), keepdims=True), 1e-7)
    for _ in range(5):
        gram = x @ np.ascontiguousarray(x.mT)
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * (gram @ gram)) @ x
    return np.asarray(x)


def _muon_and_adam(weights: Weights) -> list[Rule]:
    blocks = weights.span("blocks.")
    before, after = slice(0, blocks.start), slice(blocks.stop, None)
    return [Adam(weights, before), Muon(weights, blocks), Adam(weights, after)]


def _adam_for_mup(weights: Weights, design: Design) -> list[Rule]:
    """One rule for each stretch of weights that share a rate."""

    def widening_of(name: str) -> float:
        return design.widening_of(name) if weights[name].is_matrix else 1

    rules: list[Rule] = []
    start = 0
    for widening, names in groupby(weights.named, widening_of):
        stop = start + sum(weights[name].value.size for name in names)
        rules.append(Adam(weights, slice(start, stop), widening))
        start = stop
    return rules


class Method(NamedTuple):
    rules: Callable[[Weights], list[Rule]]
    uses: tuple[str, ...]  # the settings that matter to it alone
    rate_scale: float = 1  # It learns like Adam at about this many times Adam's rate.
    limit: float = math.inf  # the highest rate that it bears, in Adam's terms


_ALL = slice(0, None)
_ADAM_SETTINGS = ("beta1", "beta2", "eps")
OPTIMIZERS = {
    "adam": Method(lambda weights: [Adam(weights, _ALL)], _ADAM_SETTINGS),
    "sgd": Method(lambda weights: [Sgd(weights, _ALL)], ("momentum",), rate_scale=100, limit=0.01),
    "muon": Method(_muon_and_adam, _ADAM_SETTINGS),
}


class Optimizer:
    def __init__(self, name: str, weights: Weights, design: Design) -> None:
        self._grads = weights.grads
        self._rounding = None if design.master_weights else design.rounding
        if design.parametrization == "mup":  # It is defined for Adam alone.
            self._rules = _adam_for_mup(weights, design)
        else:
            self._rules = OPTIMIZERS[name].rules(weights)
        self.state = [array for rule in self._rules for array in rule.state]

    def forget(self) -> None:
        """Lose the moments and the momentum. The next update is then number 0."""
        for array in self.state:
            array[...] = 0

    def update(self, step: int, tuning: Tuning, observe: Observer = nullcontext) -> None:
        """Apply update number `step`, counted from 0. It overwrites the gradients."""
        shrink = 1.0
        if tuning.clip:
            grad_norm = math.sqrt(self._grads.dot(self._grads))
            shrink = min(1.0, tuning.clip / (grad_norm + 1e-6))

        def update_chunk(rule: Rule, rule_tuning: Tuning, chunk: Chunk) -> None:
            values, grads = chunk.values, chunk.grads
            with observe(chunk):
                if shrink != 1:
                    grads *= shrink
                values -= rule.change(chunk, rule_tuning)
                if self._rounding:
                    self._rounding(values, values, grads)
            if step % _FLUSH_EVERY == _FLUSH_EVERY - 1:
                _flush_faint_moments(chunk)

        for rule in self._rules:
            rule_tuning = tuning
            if rule.widening != 1:  # The weights shrink by lr·decay at any width.
                rule_tuning = tuning._replace(
                    lr=tuning.lr / rule.widening, weight_decay=tuning.weight_decay * rule.widening
                )
            rule.begin(step, rule_tuning)
            for_each(partial(update_chunk, rule, rule_tuning), rule.chunks)


def _flush_faint_moments(chunk: Chunk) -> None:
    """A dead unit's moments decay into denormal numbers, which are slow, and stay there."""
    for moment in chunk.moments:
        faint = np.finfo(moment.dtype).tiny * 1e4
        worth_keeping = np.abs(moment, out=chunk.grads) > faint
        moment *= worth_keeping  # This zeroes the others.
