"""Measurements of a model's last forward and backward pass. They never change a run."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from normlab.engine.experiments.view import METRICS
from normlab.engine.model.attention import Attention
from normlab.engine.model.buffers import Array, spread
from normlab.engine.model.chunks import by_rows, cached_rows
from normlab.engine.model.gradients import length
from normlab.engine.model.transformer import Transformer
from normlab.engine.optimizing.optimizers import Chunk, Observer
from normlab.engine.training.flow import FlowObserver, root_mean_square
from normlab.engine.training.record import Measurements

_SAFE_SQUARE = 1e-6  # above it, the quick form of the signal keeps nine digits


def is_measured(step: int) -> bool:
    """Each of the first 64 steps, every fourth up to 1024, then 128 in each doubling."""
    if step < 64:
        return True
    doublings = (step // 1024).bit_length()
    return step % (4 << doublings) == 0


def signal(x: Array) -> float:
    """How far the tokens' directions lie from their mean: 0 if all point the same way.  (d, M)"""
    x = x.astype(np.float64)  # The directions may differ by only a millionth.
    tokens = x.shape[1]
    inverse_lengths = 1 / np.sqrt(np.einsum("dm,dm->m", x, x))  # (M,)
    mean = x.dot(inverse_lengths) / tokens  # of the directions, (d,)
    square = 1 - float(mean.dot(mean))
    if square > _SAFE_SQUARE:
        return math.sqrt(square)
    x *= inverse_lengths
    x -= mean[:, None]
    return math.sqrt(np.vdot(x, x) / tokens)


class _UpdateMeter:
    """Measures each block's gradient and movement, as the chunks of an update go by."""

    def __init__(self, spans: list[tuple[slice, slice]]) -> None:
        self._matrices, self._others = zip(*spans, strict=True)
        self._gradients: list[list[float]] = [[] for _ in spans]  # the lengths of each one's parts
        self._moves: list[list[float]] = [[] for _ in spans]
        self._moved_counts: list[list[int]] = [[] for _ in spans]
        self._sizes = [span.stop - span.start for span in self._matrices]

    @contextmanager
    def observe(self, chunk: Chunk) -> Iterator[None]:
        matrices = _parts_in(chunk, self._matrices)
        for block, part in matrices + _parts_in(chunk, self._others):
            self._gradients[block].append(length(chunk.grads[part]))
        earlier = [chunk.values[part].copy() for _, part in matrices]
        yield
        for (block, part), moved in zip(matrices, earlier, strict=True):
            moved -= chunk.values[part]
            self._moves[block].append(length(moved) * chunk.widening)
            self._moved_counts[block].append(int(np.count_nonzero(moved != 0)))

    def gradient_norms(self) -> Array:
        return _combined(self._gradients)

    def typical_moves(self) -> Array:
        """The root mean square over each block's matrices, without μP's division of the rate."""
        return np.asarray(_combined(self._moves) / np.sqrt(self._sizes))

    def unmoved_shares(self) -> Array:
        return np.asarray(1 - np.divide([*map(sum, self._moved_counts)], self._sizes))


def _parts_in(chunk: Chunk, spans: Sequence[slice]) -> list[tuple[int, slice]]:
    """The number of each span that reaches into the chunk, and where in the chunk it lies."""
    start, stop = chunk.start, chunk.start + len(chunk.values)
    return [
        (index, slice(max(0, span.start - start), span.stop - start))
        for index, span in enumerate(spans)
        if start < span.stop and span.start < stop
    ]


def _combined(lengths: list[list[float]]) -> Array:
    """Each whole's length from its parts'. Sorting undoes the order in which threads finished."""
    return np.array([math.sqrt(sum(part * part for part in sorted(parts))) for parts in lengths])


class Instruments:
    """Takes the diagnostics from the arrays that a training step leaves in the model."""

    def __init__(self, model: Transformer) -> None:
        self._model = model
        self._ones = model.buffers.constant(1, model.buffers.context)

    def input_dependence(self) -> float:
        """The share of probability by which a prediction differs from the batch's mean one."""
        p, buffers = self._model.cross_entropy.probabilities, self._model.buffers  # (V, M)
        if buffers.tokens == 1:
            return math.nan  # a single prediction has nothing to differ from
        average = buffers.constant(1 / buffers.tokens, buffers.tokens)
        work = buffers.shared("work", cached_rows(*p.shape), buffers.tokens)
        total = 0.0
        for (rows,) in by_rows(p):
            difference = spread(rows.dot(average)[:, None], work[: len(rows)])
            difference -= rows
            total += float(np.abs(difference, out=difference).sum())
        return total / (2 * buffers.tokens)

    def read_around(
        self, update: Callable[[Observer], None], lr: float, observer: FlowObserver
    ) -> Measurements:
        """Measure the pass just made, let the optimiser `update`, and measure that too."""
        blocks = self._model.blocks
        meter = _UpdateMeter([block.spans for block in blocks])
        flow = observer.flow()
        outputs = [block.mlp_sublayer.y for block in blocks]
        measured: dict[str, ArrayLike] = {
            "residual_rms": [root_mean_square(x) for x in outputs],
            "similarity": self._similarities(outputs),
            "attention_logit": [self._largest_logit(block.attention) for block in blocks],
            "attention_entropy": [self._entropy(block.attention) for block in blocks],
            "stream_grad": flow.stream_grad[::2],
            "skip_gain": flow.skip_gain[::2],
            "branch_ratio": (flow.branch_ratio[::2] + flow.branch_ratio[1::2]) / 2,
            "signal": [signal(x) for x in outputs],
            "push": np.add(observer.pushes[::2], observer.pushes[1::2]) / 2,
        }
        update(meter.observe)
        measured["grad_norm"] = meter.gradient_norms()
        measured["update_size"] = meter.typical_moves() / (lr or math.nan)
        measured["unmoved"] = meter.unmoved_shares()
        metrics = {name: np.asarray(measured[name], np.float64) for name in METRICS}
        return Measurements(metrics, flow._asdict(), signal(self._model.embedding.x))

    def _similarities(self, outputs: list[Array]) -> Array:  # N of (d, M) -> (N,)
        """The share of a sequence's squared size that lies in its tokens' mean, on average."""
        context = len(self._ones)
        shape = (len(outputs), len(outputs[0]), -1)  # (N, d, B)
        sums = np.array([x.reshape(-1, context).dot(self._ones) for x in outputs]).reshape(shape)
        squares = np.array([np.einsum("dm,dm->m", x, x) for x in outputs])  # (N, M)
        totals = squares.reshape(-1, context).dot(self._ones).reshape(len(outputs), -1)  # (N, B)
        ratios = np.einsum("ndb,ndb->nb", sums, sums) / totals
        return np.asarray(ratios.sum(axis=1) / squares.shape[1])

    def _largest_logit(self, attention: Attention) -> float:
        _, q, k, _, scores, _, _ = attention.values
        np.matmul(k.heads.mT, q.heads, out=scores.heads)  # The softmax has overwritten them.
        scores.flat *= attention.softmax.visible
        return float(np.abs(scores.flat, out=scores.flat).max())

    def _entropy(self, attention: Attention) -> float:
        p = attention.softmax.probabilities  # (key, H·B·query)
        logs = np.add(p, self._model.buffers.tiny, out=attention.softmax.work)
        np.log(logs, out=logs)
        queries: int = p.shape[1]
        return abs(float(np.vdot(p, logs))) / queries
