"""One forward pass up close: what a sublayer does to the tokens, and what the stack divides by.

A vector's size is the root mean square of its numbers, so a normed token has size 1.
"""

import math
from typing import NamedTuple

import numpy as np

from normlab.engine.model.buffers import Array
from normlab.engine.model.norms import Identity, LayerNorm, Norm
from normlab.engine.model.transformer import Transformer
from normlab.engine.text.corpus import Corpus
from normlab.engine.training.diagnostics import signal

_RANKS = (0.9, 0.5, 0.1)  # of the three tokens' angles, among those of all the tokens
_NUMBERS_KEPT = 3


class Arrow(NamedTuple):
    size: float
    angle: float  # in radians, from the direction that all the tokens share at that point


class Token(NamedTuple):
    symbol: str
    entering: Arrow
    summed: Arrow  # with what the branch adds
    leaving: Arrow  # after the norm on the skip path, if there is one


class Rescaling(NamedTuple):
    """One token on its way through a norm, before the learned gain and bias."""

    before: Arrow
    after: Arrow
    numbers_before: list[float]  # its first few
    numbers_after: list[float]


class Stack(NamedTuple):
    """Each array has a mean over the tokens for each of the 2N sublayers."""

    entering: Array  # the size on the skip path, with its weight
    summed: Array  # the size once the branch is added
    divisors: Array  # NaN where no norm stands on the skip path
    final_divisor: float  # NaN if there is no final norm
    signal: float  # after the last block

    @property
    def total_divisor(self) -> float:
        divisors = [*self.divisors.tolist(), self.final_divisor]
        if math.isnan(self.signal):  # the numbers have overflowed
            return math.nan
        return math.prod((each for each in divisors if not math.isnan(each)), start=1.0)


class CloseUp(NamedTuple):
    tokens: list[Token]
    push: float  # the size of what the branch adds to every token alike
    shared_share: float  # that part's share of the branch's squared output
    divisor: float  # 1 if no norm stands on the skip path
    closer: float  # how far apart the tokens entered, over how far apart they leave
    rescaling: Rescaling | None  # of the second token; None if no norm acts on the stream here
    stack: Stack


class _Sums:
    """An observer that keeps every sum's size, and the two terms of one sublayer."""

    def __init__(self, watched: int, centred: bool) -> None:
        self._watched, self._centred = watched, centred
        self.sizes: list[tuple[float, float]] = []

    def as_normed(self, x: Array) -> Array:
        """A copy as the norm sees it: LayerNorm first takes off each token's mean.  (d, M)"""
        x = x.astype(np.float64)
        return x - x.mean(axis=0) if self._centred else x

    def see_sum(self, skipped: Array, branch: Array) -> None:
        if len(self.sizes) == self._watched:
            self.skipped, self.branch = skipped.astype(np.float64), branch.astype(np.float64)
        before, after = (_sizes(self.as_normed(x)).mean() for x in (skipped, skipped + branch))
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
    sizes, angles = _sizes(x), _angles(x)
    return [Arrow(float(sizes[column]), float(angles[column])) for column in columns]


def _distance_apart(x: Array) -> np.float64:
    return np.float64(np.sqrt(x.var(axis=1).mean()))


def _mean_divisor(norm: Norm | Identity) -> float:
    return float(norm.divisors().mean()) if isinstance(norm, Norm) else math.nan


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


def _rescaling(before: Array, norm: Norm, column: int) -> Rescaling:
    after = norm.unit.astype(np.float64)
    return Rescaling(
        _arrows(before, [column])[0],
        _arrows(after, [column])[0],
        before[:_NUMBERS_KEPT, column].tolist(),
        after[:_NUMBERS_KEPT, column].tolist(),
    )


@np.errstate(all="ignore")
def close_up(model: Transformer, corpus: Corpus, tokens: Array, block: int) -> CloseUp:
    """The MLP sublayer of a block, counted from 0, as the model reads `tokens` (B, T)."""
    attention, sublayer = model.blocks[block].attention_sublayer, model.blocks[block].mlp_sublayer
    norms = [norm for norm in (sublayer.norm_out, sublayer.norm_in) if isinstance(norm, Norm)]
    centred = any(isinstance(norm, LayerNorm) and norm.centred for norm in norms)
    sums = _Sums(watched=2 * block + 1, centred=centred)
    model.logits(tokens, sums)

    entering, summed = sums.as_normed(attention.y), sums.as_normed(sums.skipped + sums.branch)
    if isinstance(sublayer.norm_out, Norm):
        leaving, normed = sublayer.norm_out.unit.astype(np.float64), summed
        divisor = _mean_divisor(sublayer.norm_out)
    else:
        leaving, normed, divisor = summed, entering, 1.0
    symbols = [corpus.alphabet[token] for token in tokens.ravel()]
    columns = _representatives(symbols, entering, leaving)
    arrows = zip(*(_arrows(x, columns) for x in (entering, summed, leaving)), strict=True)
    shared_square = np.square(sums.branch.mean(axis=1)).mean()
    sizes = np.array(sums.sizes)
    return CloseUp(
        [Token(symbols[column], *own) for column, own in zip(columns, arrows, strict=True)],
        float(np.sqrt(shared_square)),
        float(shared_square / np.square(sums.branch).mean()),
        divisor,
        float(_distance_apart(entering) / _distance_apart(leaving)),
        _rescaling(normed, norms[0], columns[1]) if norms else None,
        Stack(
            sizes[:, 0],
            sizes[:, 1],
            np.array([_mean_divisor(each.norm_out) for each in model.sublayers]),
            _mean_divisor(model.final_norm),
            signal(model.sublayers[-1].y),
        ),
    )
