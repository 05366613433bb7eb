"""The guards against slow denormal numbers, and the edges that ordinary training never meets."""

import math

import numpy as np
import pytest

from normlab.engine.model.buffers import Buffers, aligned_zeros
from normlab.engine.model.ends import CrossEntropy
from normlab.engine.settings.table import Settings
from normlab.engine.training.transformer_run import TransformerRun
from tests.helpers import tiny


def run_of(**values):
    return TransformerRun(tiny(placement="pre", **values).plans[0])


@pytest.mark.parametrize(("dtype", "floor"), [("float32", -29), ("float64", -236)])
def test_a_softmaxs_exponents_stop_at_a_floor_and_the_loss_does_not(dtype, floor):
    loss = CrossEntropy(2, Buffers(1, 1, dtype))
    assert loss.forward(np.array([[1000], [0]], dtype), np.array([[1]])) == 1000
    assert round(math.log(loss.probabilities[1, 0])) == floor


def test_every_64_steps_the_faintest_moments_become_zero():
    run, smallest = run_of(optimizer="sgd"), np.finfo("float32").tiny
    (velocity,), flushed = run.optimizer.state, []  # with no momentum it stays as it is
    for step in range(130):
        velocity[:2] = 9_900 * smallest, -10_100 * smallest
        run.weights.grads[:] = 0
        run.optimizer.update(step, run.plan.tuning_at(step))
        assert velocity[1] < 0
        if velocity[0] == 0:
            flushed.append(step)
    assert flushed == [63, 127]


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "muon"])
def test_no_gradient_moves_no_weight_even_when_clipped(optimizer):
    before = (run := run_of(optimizer=optimizer, clip=1)).copy_weights()
    run.optimizer.update(0, run.plan.tuning_at(0))
    assert (run.weights.values == before).all()


def test_buffers_start_on_a_cache_line():
    arrays = [aligned_zeros((size,), "float32") for size in range(1, 20)]
    assert {array.ctypes.data % 64 for array in arrays} == {0}


def test_mixln_puts_post_norm_in_the_first_quarter_of_its_blocks():
    for depth, post in [(3, 0), (4, 1), (7, 1), (8, 2)]:
        rows = Settings(placement="mixln", depth=depth).wirings[::2]
        assert [row.sockets for row in rows] == [("out",)] * post + [("in",)] * (depth - post)
