from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.model.initial import draw_weights
from normlab.engine.model.transformer import build_model
from normlab.engine.optimizing.optimizers import Optimizer
from normlab.engine.settings.table import SETTINGS
from normlab.engine.training.diagnostics import Instruments
from normlab.engine.training.flow import FlowObserver
from normlab.engine.training.reader import Reader
from tests.reference.cases import ALPHABET, CASES, FIXTURES, PROMPT, SMALL, plan_of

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
        np.testing.assert_allclose(inside.metrics[name], values, rtol=TOLERANCE)


@pytest.mark.parametrize("case", CASES)
def test_predictions_and_attention(case, tmp_path):
    plan, _, _, torch = loaded(case)
    (text := tmp_path / "text.txt").write_text("abcdefg" * 20)
    s = replace(plan.settings, text=str(text))
    reader, prompt = (
        Reader.of_copy(RunPlan("", s), 0, torch["initial"]),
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
    assert {getattr(plan_of(case).settings, key) for case in CASES} >= {*SETTINGS[key].kind.options}


def options(*keys):
    return {key: st.sampled_from(SETTINGS[key].kind.options) for key in keys}


@hypothesis_settings(max_examples=100)
@given(
    st.fixed_dictionaries(
        {
            **options("placement", "norm", "activation", "init", "position", "qk_norm_over"),
            **dict.fromkeys(["qk_norm", "bias", "tie", "scale_embedding"], st.booleans()),
            "norms": st.lists(st.sampled_from(("in", "branch", "out"))),
            "skip": st.floats(0.5, 2),
            "hidden": st.sampled_from([None, 4, 8, 12]),
            "z_loss": st.sampled_from([0, 0.1]),
            "depth": st.integers(1, 4),
            "heads": st.sampled_from([1, 2]),
            "context": st.integers(1, 8),
            "batch": st.integers(1, 3),
            "seed": st.integers(0, 1000),
        }
    ),
    st.sampled_from([7, 8, 24, 32]),  # also the sizes of other layers, whose buffers are shared
)
def test_gradients_agree_with_finite_differences(values, alphabet):
    settings = build_experiment(**SMALL | {"width": 8} | values).plans[0].settings
    random, model = (
        np.random.default_rng(settings.seed),
        build_model(settings.design(alphabet), settings.batch),
    )
    draw_weights(model.weights, model.design, settings.init, settings.seed)
    model.weights.values += 0.1 * random.standard_normal(model.weights.values.shape)
    windows = random.integers(0, alphabet, (settings.batch, settings.context + 1))

    def objective(observer=None):
        return model.loss(windows, observer) + settings.z_loss * np.mean(
            model.cross_entropy.log_z**2
        )

    objective(observer := FlowObserver(model))
    model.backward(settings.z_loss, observer)
    for name, each in model.weights.named.items():
        start, nudge = each.value.copy(), 1e-7 * random.standard_normal(each.shape)
        each.value[...] = start + nudge
        above = objective()
        each.value[...] = start - nudge
        below = objective()
        each.value[...] = start
        assert (above - below) / 2 == pytest.approx(
            np.vdot(each.grad, nudge), rel=1e-5, abs=2e-14 * max(1, above)
        ), name
