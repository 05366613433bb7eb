"""Attention's memory, kept apart from its equations.

Each array is seen in two ways. Flat, it suits the projections and the softmax, which work on whole
rows at a time. By heads, it is one small matrix for each head and sequence, which suits `matmul`.
Writing through one view fills the other, so nothing is copied.

                flat              heads
    vectors     (d, M)            (H, B, e, T)
    scores      (key, H·B·query)  (H, B, key, query)
"""

from dataclasses import dataclass
from typing import NamedTuple

from normlab.engine.model.buffers import Array
from normlab.engine.model.design import Scope
from normlab.engine.model.linear import Linear
from normlab.engine.model.softmax import CausalSoftmax


@dataclass(slots=True)
class TwoViews:
    flat: Array
    heads: Array


class AttentionArrays(NamedTuple):
    """The values of a forward pass, or the gradients with respect to them."""

    qkv: Array  # (3d, M): the next three, stacked
    q: TwoViews
    k: TwoViews
    v: TwoViews
    scores: TwoViews
    probabilities: TwoViews
    mixed: TwoViews  # each query's weighted mean of v


def attention_arrays(
    scope: Scope, project: Linear, softmax: CausalSoftmax, output: Linear
) -> tuple[AttentionArrays, AttentionArrays]:
    """The values and the gradients, as views of the arrays that these three layers write."""
    buffers, d, H = scope.buffers, scope.design.width, scope.design.heads
    B, T, M = buffers.batch, buffers.context, buffers.tokens

    def as_vectors(flat: Array) -> TwoViews:
        return TwoViews(flat, flat.reshape(H, -1, B, T).transpose(0, 2, 1, 3))

    def as_scores(flat: Array) -> TwoViews:
        return TwoViews(flat, flat.reshape(T, H, B, T).transpose(1, 2, 0, 3))

    def views(qkv: Array, scores: Array, probabilities: Array, mixed: Array) -> AttentionArrays:
        q, k, v = (as_vectors(part) for part in qkv.reshape(3, d, M))
        return AttentionArrays(
            qkv, q, k, v, as_scores(scores), as_scores(probabilities), as_vectors(mixed)
        )

    # The scores are spent once the softmax has read them, and its backward pass works in place.
    # So one array holds the scores, then the probabilities' gradient, then the scores' gradient.
    scratch = buffers.shared("scores", T, H * M)
    # In sixteen bits p is a rounded copy, as the softmax's backward pass needs the exact one.
    p = buffers.own(T, H * M) if scope.rounder else softmax.probabilities
    values = views(project.y, scratch, p, buffers.own(d, M))
    grads = views(buffers.shared("d_qkv", 3 * d, M), scratch, scratch, output.dx)
    return values, grads
