"""Measurements where a wiring leaves something out. Each is right or NaN, and none warns."""

import numpy as np
import pytest

from normlab.engine.studies.probe import measure
from normlab.engine.training.reader import Reader
from normlab.engine.training.transformer_run import TransformerRun
from tests.helpers import tiny

pytestmark = pytest.mark.filterwarnings("error")


def flow_of(equation):
    return TransformerRun(tiny(equation=equation).plans[0]).advance(True).sublayer_metrics


def test_with_no_skip_path_it_carries_nothing_and_has_no_ratio_or_divisor():
    flow = flow_of("Norm(F(x)) if block == 1 and mlp else Norm(x + F(x))")
    assert (flow["skip_gain"] == 0).tolist() == [True, True, False, False]
    assert np.isnan([flow["branch_ratio"], flow["divisor"]]).tolist() == [[0, 1, 0, 0]] * 2
    assert (flow["stream_grad"] > 0).all()


def test_with_a_zero_branch_the_skip_path_carries_everything():
    flow = flow_of("2*Norm(x) + 0*F(x)")
    assert not flow["branch_ratio"].any()
    assert flow["skip_gain"] == pytest.approx(flow["stream_grad"], rel=1e-4)


@pytest.mark.parametrize(
    "equation",
    [
        "F(x)",
        "DyT(F(0*x))",
        "BatchNorm(gate*F(x))",
        "Center(x) + 0*F(x)",
        "0*Norm(x) + F(x)",
        "BatchNorm(x + F(x), gain=False)",
    ],
)
def test_nothing_is_infinite_or_warns(equation):
    plan = tiny(equation=equation, gradient_factor=0.5).plans[0]
    run = TransformerRun(plan)
    record, seen = run.advance(True), Reader(plan, 1, run.examine).close_up(1)
    assert np.isfinite([record.loss, run.val_loss(), *run.copy_weights()]).all()
    numbers = [*record.metrics.values(), *record.sublayer_metrics.values(), measure(plan)[3:]]
    numbers += [*seen.stack, seen.stack.total_divisor, seen[1:5]]
    assert not np.isinf(np.hstack(numbers)).any()
    assert np.isfinite([token[1:] for token in seen.tokens]).all()
