import numpy as np
import pytest

from normlab.engine import InputError
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.training.transformer_run import TransformerRun
from tests.helpers import losses


def test_at_the_default_size_it_changes_nothing():
    standard, mup = (build_experiment(steps=5, depth=2, parametrization=p) for p in ("sp", "µP"))
    assert (mup.plans[0].settings.parametrization, losses(mup)) == ("mup", losses(standard))


def test_only_the_head_starts_differently():
    standard, mup = (
        TransformerRun(build_experiment(depth=1, width=256, parametrization=p).plans[0]).weights
        for p in ("standard", "mup")
    )
    differing = [name for name in mup.named if (mup[name].value != standard[name].value).any()]
    alphabet = len(mup["head"].value)
    assert differing == ["head"]
    assert mup["head"].value.std() == pytest.approx((2 / (alphabet + 32)) ** 0.5 / 8, rel=0.03)


@pytest.mark.parametrize("width", [16, 32, 128])
def test_weights_decay_alike_at_any_width(width):
    run = TransformerRun(
        build_experiment(depth=1, width=width, parametrization="mup", lr=0.1, wd=0.5).plans[0]
    )
    before = run.copy_weights()[run.weights.span()]
    run.optimizer.update(0, run.plan.tuning_at(0))  # The gradients are still 0.
    np.testing.assert_allclose(run.weights.values[run.weights.span()], 0.95 * before, rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "up", "down"),
    [
        ({"width": 64}, 2, 2),
        ({"width": 64, "hidden": 128}, 2, 1),
        ({"hidden": 512}, 1, 4),
        ({"hidden": 44, "activation": "swiglu"}, 1, 0.5),
    ],
)
def test_a_matrixs_rate_follows_its_inputs(values, up, down):
    run = TransformerRun(build_experiment(depth=2, parametrization="mup", **values).plans[0])
    run.weights.values[:], run.weights.grads[:] = 0, -1
    run.optimizer.update(0, run.plan.tuning_at(0))  # Adam's first step is as long as its rate.
    names = "embed", "blocks.1.mlp.up", "blocks.1.mlp.down", "final_norm.gain"
    moves = [run.weights[name].value.mean() for name in names]
    assert moves == pytest.approx([1e-3, 1e-3 / up, 1e-3 / down, 1e-3], rel=1e-5)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"optimizer": "muon"}, "optimizer muon"),
        ({"init": "gpt2"}, "init gpt2"),
        ({"architecture": "gemma3"}, "tie true"),
        ({"pretrained": "gpt2"}, "pretrained gpt2"),
    ],
)
def test_what_it_is_not_defined_for_is_refused_by_name(values, named):
    with pytest.raises(InputError, match=f"mup contradicts {named}"):
        build_experiment(parametrization="mup", **values)
