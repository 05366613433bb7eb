import numpy as np
import pytest

from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.settings.table import Settings
from normlab.engine.training.transformer_run import TransformerRun
from tests.helpers import tiny


def run_of(**values):
    return TransformerRun(tiny(**{"placement": "pre"} | values).plans[0])


def matrices(**values):
    return {
        name: p.value for name, p in run_of(**values).weights.named.items() if p.value.ndim == 2
    }


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_every_placement_starts_from_the_same_matrices(placement):
    other = matrices(placement=placement, qk_norm=True, bias=True)
    for name, plain in matrices().items():
        rescaled = placement == "deepnorm" and name.split(".")[-1] in ("v", "o", "up", "down")
        np.testing.assert_allclose(other[name], plain * (16**-0.25 if rescaled else 1), rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "name", "deviation"),
    [
        ({}, "embed", 0.5**0.5),
        ({}, "blocks.0.attn.k", 128**-0.5),
        ({}, "blocks.1.mlp.up", (2 / 640) ** 0.5),
        ({"tie": True}, "embed", (2 / 154) ** 0.5),
        ({"activation": "geglu"}, "blocks.1.mlp.gate", (2 / 472) ** 0.5),
        ({"init": "gpt2", "context": 16}, "position", 0.02),
        ({"init": "gpt2"}, "blocks.0.mlp.down", 0.01),
        ({"init": "gpt2"}, "blocks.1.attn.o", 0.01),
    ],
)
def test_initial_deviations(values, name, deviation):
    assert matrices(width=128, **values)[name].std() == pytest.approx(deviation, rel=0.05)


@pytest.mark.parametrize(
    "values",
    [{"placement": "rezero", "activation": "gelu"}, {"architecture": "gemma3", "norm": "dyt"}],
)
def test_float32_stays_float32(values):
    (run := run_of(z_loss=0.1, optimizer="muon", **values)).advance()
    arrays = [run.model.head.y, run.weights.values, *(each.y for each in run.model.sublayers)]
    assert {array.dtype for array in arrays} == {np.dtype("float32")}


def test_diagnostics_follow_their_definitions():
    run = run_of(placement="sandwich", precision="float64")
    run.model.loss(run.batches[0])
    run.model.backward()
    before = {name: each.value.copy() for name, each in run.weights.named.items()}
    grads = {name: each.grad.flatten() for name, each in run.weights.named.items()}
    measured, causal = run.advance(diagnose=True).metrics, np.tril(np.ones((4, 4), bool))
    for index, block in enumerate(run.model.blocks):
        own = {n: p for n, p in run.weights.named.items() if n.startswith(f"blocks.{index}.")}
        moved = np.concatenate(
            [(p.value - before[n]).ravel() for n, p in own.items() if p.value.ndim == 2]
        )
        x = block.mlp_sublayer.y.T.reshape(4, 4, 8)  # (B, T, d)
        values = block.attention.values
        scores = np.einsum("hbeq,hbek->bhqk", values.q.heads, values.k.heads)
        p = np.exp(scores) * causal
        p /= p.sum(-1, keepdims=True)
        expected = {
            "residual_rms": np.sqrt(np.mean(x**2)),
            "similarity": np.mean((x.mean(1) ** 2).sum(-1) / (x**2).sum(-1).mean(1)),
            "attention_logit": np.abs(scores[:, :, causal]).max(),
            "attention_entropy": -(p * np.log(p + ~causal)).sum(-1).mean(),
            "update_size": np.sqrt(np.mean(moved**2)) / 1e-3,
            "grad_norm": np.linalg.norm(np.concatenate([grads[name] for name in own])),
        }
        assert {name: measured[name][index] for name in expected} == pytest.approx(expected)


def test_equations_come_from_the_rows():
    def equation(placement):
        return Settings(placement=placement, depth=8).wirings[-1].equation()

    assert equation("post") == "x ← Norm(x + F(x))"
    assert equation("sandwich") == "x ← x + Norm(F(Norm(x)))"
    assert equation("deepnorm") == "x ← Norm(2·x + F(x))"
    assert equation("rezero") == "x ← x + gate·F(x)"
    assert equation("keel") == "x ← Norm(16·x + F(Norm(x)))"


@pytest.mark.parametrize(
    "values",
    [{"placement": "post", "tie": True}, {"placement": "rezero"}, {"gradient_factor": 0.4}],
)
def test_magnifying_a_faint_gradient_changes_no_digit(values, monkeypatch):
    def measured(faint):
        monkeypatch.setattr("normlab.engine.model.denormals._FAINT", faint)
        run = run_of(depth=4, bias=True, **values)
        return [repr(run.advance(True)) for _ in range(3)], run.weights.values.tolist()

    assert measured(0.5) == measured(0)


def test_a_vanishing_gradient_stays_clear_of_denormal_numbers():
    run = run_of(placement="post", depth=12)
    for sublayer in run.model.sublayers:
        sublayer.norm_out.gain.value[...] = 1e-4
    run.model.loss(run.batches[0])
    run.model.backward()
    assert np.abs(run.weights["embed"].grad).max() < 1e-36  # the true gradient
    assert np.abs(run.model.sublayers[0].dx).max() > 1e-25
