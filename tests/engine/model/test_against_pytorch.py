from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.model.transformer import build_model
from normlab.engine.optimizing.optimizers import Optimizer
from normlab.engine.settings.table import SETTINGS
from normlab.engine.training.diagnostics import Instruments
from normlab.engine.training.flow import FlowObserver
from normlab.engine.training.reader import Reader
from tests.reference.cases import ALPHABET, CASES, FIXTURES, PROMPT, plan_of

TOLERANCE = 1e-8


def relative_error(ours, theirs):
    return np.abs(np.subtract(ours, theirs)).max() / np.abs(theirs).max()


def by_name(weights, flat):
    ends = np.cumsum([each.value.size for each in weights.named.values()])
    return dict(zip(weights.named, np.split(flat, ends[:-1]), strict=True))


def loaded(case):
    plan, torch = plan_of(case), np.load(FIXTURES / f"{case}.npz")
    model = build_model(plan.settings.design(ALPHABET), plan.settings.batch)
    assert list(model.weights.named) == list(torch["names"])
    model.weights.values[:] = torch["initial"]
    return (
        plan,
        model,
        Optimizer(plan.settings.optimizer, model.weights, model.design),
        torch,
    )


@pytest.mark.parametrize("case", sorted(CASES.keys() - {"muon"}))
def test_logits_gradients_and_twenty_steps(case):
    plan, model, optimizer, torch = loaded(case)
    assert relative_error(model.logits(torch["batches"][0, :, :-1]).T, torch["logits"]) < TOLERANCE
    for step, windows in enumerate(torch["batches"]):
        assert model.loss(windows) == pytest.approx(torch["losses"][step], rel=TOLERANCE)
        tuning = plan.tuning_at(step)
        model.backward(tuning.z_loss, gradient_factor=tuning.gradient_factor)
        for name, expected in by_name(model.weights, torch["grads"]).items() if step == 0 else ():
            # A key's bias may shift all of a query's scores alike, and then its gradient is 0.
            scale = max(np.abs(expected).max(), 1e-6)
            assert np.abs(model.weights[name].grad.ravel() - expected).max() < TOLERANCE * scale, (
                name
            )
        optimizer.update(step, plan.tuning_at(step))
    for name, expected in by_name(model.weights, torch["final"]).items():
        assert relative_error(model.weights[name].value.ravel(), expected) < TOLERANCE, name


@pytest.mark.parametrize("case", sorted(CASES.keys() - {"muon"}))
def test_the_flow_the_update_size_and_dropping_a_block(case):
    plan, model, optimizer, torch = loaded(case)
    windows, tuning = torch["batches"][0], plan.tuning_at(0)
    without = [model.loss(windows, without=block) for block in range(plan.settings.depth)]
    assert relative_error(without, torch["without"]) < TOLERANCE

    model.loss(windows, observer := FlowObserver(model))
    model.backward(tuning.z_loss, observer, tuning.gradient_factor)
    inside = Instruments(model).read_around(
        partial(optimizer.update, 0, tuning), tuning.lr, observer
    )
    np.testing.assert_allclose([*inside.sublayer_metrics.values()], torch["flow"], rtol=TOLERANCE)
    moved = by_name(model.weights, torch["after_one"] - torch["initial"])
    matrices = [name for name, each in model.weights.named.items() if each.value.ndim == 2]
    s = plan.settings
    for name in matrices if s.parametrization == "mup" else ():  # Each has a rate of its own.
        moved[name] *= s.mlp_size / 128 if name.endswith("down") else s.width / 32
    blocks = [
        np.concatenate([moved[name] for name in matrices if name.startswith(f"blocks.{i}.")])
        for i in range(plan.settings.depth)
    ]
    expected = {
        "stream_grad": torch["flow"][0, ::2],
        "skip_gain": torch["flow"][1, ::2],
        "branch_ratio": (torch["flow"][2, ::2] + torch["flow"][2, 1::2]) / 2,
        "update_size": [np.sqrt(np.mean(block**2)) / tuning.lr for block in blocks],
        "signal": torch["signals"][1:],
        "push": (torch["pushes"][::2] + torch["pushes"][1::2]) / 2,
    }
    assert inside.input_signal == pytest.approx(torch["signals"][0], rel=TOLERANCE)
    for name, values in expected.items():
        # After Center the push is 0, but for rounding.
        np.testing.assert_allclose(inside.metrics[name], values, rtol=TOLERANCE, atol=1e-15)


@pytest.mark.parametrize("case", CASES)
def test_predictions_and_attention(case, tmp_path):
    plan, model, _, torch = loaded(case)
    (text := tmp_path / "text.txt").write_text("abcdefg" * 20)
    s = replace(plan.settings, text=str(text))
    reader, prompt = (
        Reader.of_copy(RunPlan("", s), 0, model.weights.state),
        "".join("abcdefg"[i] for i in PROMPT),
    )
    assert relative_error(reader.predict(prompt), torch["prediction"]) < TOLERANCE
    assert (
        relative_error(reader.attention(prompt, s.depth - 1, s.heads - 1), torch["attention"])
        < TOLERANCE
    )
    assert (reader.predict("gg" + "abcde") == reader.predict("abcde")).all()  # the context is 5


def test_muon_agrees_to_the_precision_of_bfloat16_and_leaves_the_rest_to_adam():
    plan, model, optimizer, torch = loaded("muon")
    weights, blocks = model.weights, model.weights.span("blocks.")
    for step, gradients in enumerate(torch["gradients"]):
        weights.grads[:] = gradients
        optimizer.update(step, plan.tuning_at(step))
    moved, theirs = (
        each - torch["initial"][blocks] for each in (weights.values[blocks], torch["muon"])
    )
    assert np.linalg.norm(moved - theirs) < 0.05 * np.linalg.norm(theirs)
    assert relative_error(weights.values[blocks], torch["muon_unrounded"]) < TOLERANCE
    assert (
        relative_error(np.delete(weights.values, blocks), np.delete(torch["final"], blocks))
        < TOLERANCE
    )


@pytest.mark.parametrize(
    "key",
    [
        "placement",
        "architecture",
        "norm",
        "activation",
        "position",
        "optimizer",
        "schedule",
        "qk_norm_over",
        "parametrization",
    ],
)
@pytest.mark.tables
def test_every_option_has_a_fixture(key):
    covered = {getattr(plan_of(case).settings, key) for case in CASES}
    assert {*SETTINGS[key].kind.options} - covered == set(), "add it to tests/reference/cases.py"
