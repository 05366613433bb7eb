"""A model too large for one chunk, whose chunks end in the middle of its blocks."""

import tracemalloc

import numpy as np
import pytest

from normlab.engine import build_experiment
from normlab.engine.training.transformer_run import TransformerRun


def wide_run(**values):
    plan = build_experiment(placement="pre", width=128, batch=2, context=4, **values).plans[0]
    return TransformerRun(plan)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_the_chunks_add_up_to_each_blocks_gradient_and_movement(optimizer):
    run = wide_run(depth=3, optimizer=optimizer, clip=0.1)
    run.model.loss(run.batches[0])
    run.model.backward()
    grads, before = run.weights.grads.astype(float), run.weights.values.astype(float)
    record = run.advance(diagnose=True)
    moved = (run.weights.values - before) / record.lr
    found = record.metrics
    for block, (matrices, others) in enumerate(each.spans for each in run.model.blocks):
        gradient = np.linalg.norm(np.concatenate([grads[matrices], grads[others]]))
        assert found["grad_norm"][block] == pytest.approx(gradient, rel=1e-4)
        typical = np.sqrt(np.mean(moved[matrices] ** 2))
        assert found["update_size"][block] == pytest.approx(typical, rel=1e-4)
        assert found["unmoved"][block] == pytest.approx(np.mean(moved[matrices] == 0))


def test_diagnostics_make_no_copy_of_the_weights():
    run = wide_run(depth=8)
    tracemalloc.start()
    try:
        run.advance(diagnose=True)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < run.weights.values.nbytes / 8
