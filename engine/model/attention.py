"""Causal self-attention.

Each array is `.flat` for the projections and the softmax, and `.heads` for the products within a
head. The two are the same memory; see attention_arrays.py.
"""

import numpy as np

from normlab.engine.model.attention_arrays import attention_arrays
from normlab.engine.model.buffers import Array
from normlab.engine.model.design import Scope
from normlab.engine.model.linear import linear
from normlab.engine.model.queries_and_keys import QkNormAndRope
from normlab.engine.model.rounding import Rounder
from normlab.engine.model.softmax import CausalSoftmax


class Attention:
    def __init__(self, scope: Scope) -> None:
        design, d = scope.design, scope.design.width
        self.project = linear(scope, "q k v", d, d, design.bias)
        self.output = linear(scope, "o", d, d, design.bias)
        self.qk_norm_and_rope = QkNormAndRope(scope)
        self.softmax = CausalSoftmax(scope)
        self.scale = scope.buffers.constant(design.score_scale)  # 1/√e, except under μP
        self.values, self.grads = attention_arrays(scope, self.project, self.softmax, self.output)

    # y = o( v·p ),  p = softmax( kᵀ·q/√e )        (d, M) -> (d, M)
    def forward(self, x: Array) -> Array:
        qkv, q, _, _, _, _, mixed = self.values
        self.project.forward(x)  # fills qkv, which is q, k and v
        self.qk_norm_and_rope.forward(qkv)
        q.flat *= self.scale
        self._attend()  # fills mixed
        return self.output.forward(mixed.flat)

    def _attend(self) -> None:
        _, q, k, v, scores, p, mixed = self.values
        np.matmul(k.heads.mT, q.heads, out=scores.heads)
        self.softmax.forward(scores.flat)  # fills p
        np.matmul(v.heads, p.heads, out=mixed.heads)

    def backward(self, dy: Array) -> Array:
        _, q, k, v, _, p, _ = self.values
        d_qkv, dq, dk, dv, d_scores, dp, d_mixed = self.grads
        self.output.backward(dy)  # fills d_mixed
        np.matmul(d_mixed.heads, p.heads.mT, out=dv.heads)
        np.matmul(v.heads.mT, d_mixed.heads, out=dp.heads)
        self.softmax.backward(dp.flat)  # fills d_scores
        np.matmul(q.heads, d_scores.heads.mT, out=dk.heads)
        np.matmul(k.heads, d_scores.heads, out=dq.heads)
        dq.flat *= self.scale
        self.qk_norm_and_rope.backward(d_qkv)
        return self.project.backward(d_qkv)


class RoundedAttention(Attention):
    """In sixteen bits. The backward pass multiplies by the rounded q, k, v and p."""

    def __init__(self, scope: Scope, rounder: Rounder) -> None:
        super().__init__(scope)
        self.rounder, self.sites = rounder, (scope.site("scores"), scope.site("mix"))

    def _attend(self) -> None:
        qkv, q, k, v, scores, p, mixed = self.values
        rounded, (scoring, mixing) = self.rounder.round, self.sites
        qk = qkv[: 2 * len(q.flat)]
        rounded(scoring, qk, qk)
        rounded(mixing, v.flat, v.flat)
        np.matmul(k.heads.mT, q.heads, out=scores.heads)
        scores.flat *= self.softmax.visible  # A masked score must not overflow: ∞ − ∞ is NaN.
        exact = self.softmax.forward(rounded(scoring, scores.flat, scores.flat))
        rounded(mixing, exact, p.flat)
        np.matmul(v.heads, p.heads, out=mixed.heads)
        rounded(mixing, mixed.flat, mixed.flat)
