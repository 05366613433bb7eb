"""One forward pass up close: what a sublayer does to the tokens, and what the stack divides by.

A vector's size is the root mean square of its numbers, so a normed token has size 1.
"""

import math
from typing import NamedTuple

import numpy as np

from normlab.engine.model.batch_norms import NormOverBatch
from normlab.engine.model.buffers import Array
from normlab.engine.model.norms import Identity, LayerNorm, Norm
from normlab.engine.model.sublayer import Sublayer
from normlab.engine.model.transformer import Transformer
from normlab.engine.text.corpus import Corpus
from normlab.engine.training.diagnostics import signal
from normlab.engine.training.flow import mean_divisor

_RANKS = (0.9, 0.5, 0.1)  # of the three tokens' angles, among those of all the tokens
_NUMBERS_KEPT = 3


class Arrow(NamedTuple):
    size: float
    angle: float  # in radians, from the direction that all the tokens share at that point


class Token(NamedTuple):
    symbol: str
    entering: Arrow
    skipped: Arrow  # at the end of the skip path, after its norm and its weight; size 0 with none
    summed: Arrow  # with what the branch adds
    leaving: Arrow  # after the norm of the sum, if there is one


class Rescaling(NamedTuple):
    """One token on its way through a norm, before the learned gain and bias."""

    before: Arrow
    after: Arrow
    numbers_before: list[float]  # its first few
    numbers_after: list[float]


class Stack(NamedTuple):
    """Each array has a mean over the tokens for each of the 2N sublayers."""

    skip_divisors: Array  # of the norm in the Skip socket; NaN where none divides
    entering: Array  # the size at the end of the skip path, after that norm and its weight
    summed: Array  # the size once the branch is added
    divisors: Array  # of the norm of the sum; NaN where none divides
    final_divisor: float  # NaN if there is no final norm
    signal: float  # after the last block
    own: Array  # the part of `entering` that is the input itself, come along the skip path
    own_share: float  # that part's share of the output's size

    @property
    def total_divisor(self) -> float:
        divisors = [*self.skip_divisors.tolist(), *self.divisors.tolist(), self.final_divisor]
        if math.isnan(self.signal):  # the numbers have overflowed
            return math.nan
        return math.prod((each for each in divisors if not math.isnan(each)), start=1.0)


class Pair(NamedTuple):
    """Two tokens, chosen by their place in the text, so that every run and step has the same."""

    symbols: list[str]
    angles: list[float]  # between them, in radians: at the input, and then after each block


class CloseUp(NamedTuple):
    tokens: list[Token]
    push: float  # the size of what the branch adds to every token alike
    shared_share: float  # that part's share of the branch's squared output
    divisor: float  # of the norm of the sum; 1 if none divides
    closer: float  # how far apart the tokens entered, over how far apart they leave
    rescaling: Rescaling | None  # of the second token; None if no norm rescales it by itself
    stack: Stack
    pair: Pair


def _norms_of_stream(sublayer: Sublayer) -> list[Norm]:
    """Those that are given the stream, from the one that matters most to it."""
    sockets = sublayer.norm_out, sublayer.norm_skip, sublayer.norm_in
    return [each for each in sockets if isinstance(each, Norm)]


def _as_seen_by(norms: list[Norm], x: Array) -> Array:
    """A copy as the first of them sees it: LayerNorm first takes off each token's mean.  (d, M)"""
    x = x.astype(np.float64)
    centred = any(isinstance(norm, LayerNorm) and norm.centred for norm in norms[:1])
    return x - x.mean(axis=0) if centred else x


class _Sums:
    """An observer that keeps every sum's size, and the two terms of one sublayer."""

    def __init__(self, sublayers: list[Sublayer], watched: int) -> None:
        self._sublayers, self._watched = sublayers, watched
        self.sizes: list[tuple[float, float]] = []

    def see_sum(self, skipped: Array, branch: Array) -> None:
        if len(self.sizes) == self._watched:
            self.skipped, self.branch = skipped.astype(np.float64), branch.astype(np.float64)
        norms = _norms_of_stream(self._sublayers[len(self.sizes)])
        before, after = (_sizes(_as_seen_by(norms, x)).mean() for x in (skipped, skipped + branch))
        self.sizes.append((before, after))

    def see_gradient(self, dx: Array, scale: float) -> None:
        """There is no backward pass."""


def _sizes(x: Array) -> Array:  # (d, M) -> (M,)
    sizes: Array = np.sqrt(np.square(x).mean(axis=0))
    return sizes


def _angles(x: Array) -> Array:  # (d, M) -> (M,)
    directions = x / np.linalg.norm(x, axis=0)
    shared = directions.mean(axis=1)
    angles: Array = np.arccos(np.clip(shared @ directions / np.linalg.norm(shared), -1, 1))
    return angles


def _arrows(x: Array, columns: list[int]) -> list[Arrow]:
    sizes = _sizes(x)
    angles = np.where(sizes == 0, 0, _angles(x))
    return [Arrow(float(sizes[column]), float(angles[column])) for column in columns]


def _distance_apart(x: Array) -> np.float64:
    return np.float64(np.sqrt(x.var(axis=1).mean()))


def _penalty(symbol: str, taken: set[str]) -> int:
    """A new letter is best and a repeated symbol worst. Ranks, all under 1, only break ties."""
    penalty = 0 if symbol.strip().isalpha() else 1
    return penalty + 2 if symbol in taken else penalty


def _representatives(symbols: list[str], before: Array, after: Array) -> list[int]:
    """A wide, a typical and a narrow token, both before and after. Different letters go first."""
    ranks = np.array([_angles(x).argsort().argsort() for x in (before, after)]) / len(symbols)
    chosen: list[int] = []
    for rank in _RANKS:
        taken = {symbols[column] for column in chosen}
        penalties = [_penalty(symbol, taken) for symbol in symbols]
        distances = np.abs(ranks - rank).mean(axis=0)
        chosen.append(int((distances + penalties).argmin()))
    return chosen


def _rescaling(sublayer: Sublayer, entering: Array, summed: Array, column: int) -> Rescaling | None:
    norms = [each for each in _norms_of_stream(sublayer) if not isinstance(each, NormOverBatch)]
    if not norms:
        return None
    before = _as_seen_by(norms, summed if norms[0] is sublayer.norm_out else entering)
    after = norms[0].unit.astype(np.float64)
    return Rescaling(
        _arrows(before, [column])[0],
        _arrows(after, [column])[0],
        before[:_NUMBERS_KEPT, column].tolist(),
        after[:_NUMBERS_KEPT, column].tolist(),
    )


def _pair(model: Transformer, symbols: list[str]) -> Pair:
    """The last letter of the first window and a different one of the second, if there are such."""
    columns: list[int] = []
    for windows in (1, 2):
        taken = {symbols[column] for column in columns}
        backwards = reversed(range(min(windows * model.buffers.context, len(symbols))))
        columns.append(min(backwards, key=lambda i: (i in columns, _penalty(symbols[i], taken))))
    angles = []
    for x in (model.embedding.x, *(block.mlp_sublayer.y for block in model.blocks)):
        first, second = (each / np.linalg.norm(each) for each in x[:, columns].T.astype(np.float64))
        # An arccosine would lose the smallest angles.
        angles.append(2 * math.atan2(math.dist(first, second), math.dist(first, -second)))
    return Pair([symbols[column] for column in columns], angles)


def _carried_through(norm: Norm | Identity, part: Array) -> Array:
    """What the norm made of one part of its last input, given what it divided the whole by."""
    if not isinstance(norm, Norm):
        return part
    if isinstance(norm, NormOverBatch):
        part = part - part.mean(axis=1, keepdims=True)
        part = part / norm.divisors()[:, None] if norm.divides else part
    else:
        part = _as_seen_by([norm], part) / norm.divisors()
    return part * norm.gain.column if norm.gain else part


def _own_parts(model: Transformer) -> tuple[Array, float]:
    """Follow the input along the skip paths alone, for `Stack.own` and `Stack.own_share`."""
    part, sizes = model.embedding.x.astype(np.float64), []
    for sublayer in model.sublayers:
        part = sublayer.skip * _carried_through(sublayer.norm_skip, part)
        sizes.append(_sizes(_as_seen_by(_norms_of_stream(sublayer), part)).mean())
        part = _carried_through(sublayer.norm_out, part)
    final = model.final_norm
    output = (final.y if isinstance(final, Norm) else model.sublayers[-1].y).astype(np.float64)
    share = _sizes(_carried_through(final, part)).mean() / _sizes(output).mean()
    return np.array(sizes), float(share)


@np.errstate(all="ignore")
def close_up(model: Transformer, corpus: Corpus, tokens: Array, block: int) -> CloseUp:
    """The MLP sublayer of a block, counted from 0, as the model reads `tokens` (B, T)."""
    attention, sublayer = model.blocks[block].attention_sublayer, model.blocks[block].mlp_sublayer
    sums = _Sums(model.sublayers, watched=2 * block + 1)
    model.logits(tokens, sums)

    norms, total = _norms_of_stream(sublayer), sums.skipped + sums.branch
    entering, skipped, summed = (_as_seen_by(norms, x) for x in (attention.y, sums.skipped, total))
    leaving, divisor = summed, 1.0
    if isinstance(sublayer.norm_out, Norm):
        leaving = sublayer.norm_out.unit.astype(np.float64)
        divisor = float(sublayer.norm_out.divisors().mean())
    symbols = [corpus.alphabet[token] for token in tokens.ravel()]
    columns = _representatives(symbols, entering, leaving)
    arrows = zip(*(_arrows(x, columns) for x in (entering, skipped, summed, leaving)), strict=True)
    shared_square = np.square(sums.branch.mean(axis=1)).mean()
    sizes = np.array(sums.sizes)
    return CloseUp(
        [Token(symbols[column], *own) for column, own in zip(columns, arrows, strict=True)],
        float(np.sqrt(shared_square)),
        float(shared_square / np.square(sums.branch).mean()),
        divisor,
        float(_distance_apart(entering) / _distance_apart(leaving)),
        _rescaling(sublayer, attention.y, total, columns[1]),
        Stack(
            np.array([mean_divisor(each.norm_skip) for each in model.sublayers]),
            sizes[:, 0],
            sizes[:, 1],
            np.array([mean_divisor(each.norm_out) for each in model.sublayers]),
            mean_divisor(model.final_norm),
            signal(model.sublayers[-1].y),
            *_own_parts(model),
        ),
        _pair(model, symbols),
    )
