"""The weights' moves, held to a copy of the matrix from before training."""

import numpy as np
import pytest

from normlab.engine.training.reader import Reader
from normlab.engine.training.transformer_run import TransformerRun
from tests.helpers import tiny


@pytest.mark.parametrize("activation", ["relu", "swiglu"])
def test_the_moves_are_the_change_since_the_start(activation):
    plan = tiny(lr=0.01, seed=3, activation=activation).plans[0]
    run = TransformerRun(plan)
    matrix = run.model.blocks[1].mlp.down.weight.value
    start = matrix.copy()
    assert Reader(plan, 0, run.examine).moves(1).typical == 0
    run.advance()
    moves, moved = Reader(plan, 1, run.examine).moves(1), matrix - start
    assert np.array_equal(moves.corner, moved)
    assert moves.typical == pytest.approx(0.01, rel=0.1)  # Adam's first step is the whole rate.
    usual = np.sign(np.sign(moved).sum(axis=1, keepdims=True) + 0.5)
    assert moves.agreement == pytest.approx((np.sign(moved) == usual).sum() / (moved != 0).sum())
    if activation == "relu":  # Its outputs are positive, so moves that agree add up.
        assert moves.row_pushes @ moved.sum(axis=1) > 0
