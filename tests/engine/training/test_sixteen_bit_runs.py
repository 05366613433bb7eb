from dataclasses import replace

import numpy as np
import pytest

from normlab.engine import build_experiment, run, sweep
from normlab.engine.experiments.grid import Grid
from normlab.engine.settings.table import Settings
from normlab.engine.training import costs
from normlab.engine.training.transformer_run import TransformerRun
from normlab.engine.wording import labels
from normlab.engine.wording.remarks import experiment_note, remarks
from normlab.engine.wording.verdict_sentences import explain


def small(**values):
    sizes = {"depth": 2, "width": 8, "context": 4, "batch": 4, "steps": 8}
    return build_experiment(**{"placement": "pre"} | sizes | values)


def test_an_overflow_is_named_from_the_step_at_which_it_ends_the_run():
    result = run(small(precision="float16", lr=300))
    (history,), (summary,) = result.histories, result.summary()
    assert (summary["verdict"], summary["failed_at"]) == ("diverged", 1)
    assert (summary["overflow_block"], summary["overflow_product"]) == (1, "attn.qkv")
    assert summary["model"] == "transformer (emulated float16)"
    place = "block 1’s query, key and value matrices"
    assert explain(history, 3).startswith(f"Emulated float16 overflowed in {place} at step 1")
    assert place in repr(result)
    assert explain(history, 3, step=0).startswith("Emulated float16. Loss")
    assert history.until(1).overflow() is None
    assert history.overflow() is not None


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_other_types_that_diverge_name_no_product(precision):
    (summary,) = run(small(precision=precision, lr=1e30)).summary()
    assert (summary["verdict"], summary["overflow_product"]) == ("diverged", None)


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
@pytest.mark.parametrize("master_weights", [True, False])
def test_only_master_weights_hold_more_than_sixteen_bits(master_weights, optimizer):
    experiment = small(precision="bfloat16", master_weights=master_weights, optimizer=optimizer)
    training = TransformerRun(experiment.plans[0])
    training.advance()
    training.val_loss()
    assert (training.weights.values.view(np.uint32) & 0xFFFF).any() == master_weights


def test_master_weights_say_that_they_have_no_effect_in_float32():
    without = small(master_weights=False)
    assert remarks(without) == [
        "master_weights has no effect: it needs precision = float16 or bfloat16."
    ]
    losses = [
        [training.advance().loss for _ in range(3)]
        for training in (TransformerRun(each.plans[0]) for each in (without, small()))
    ]
    assert losses[0] == losses[1]


def test_looking_at_a_run_rounds_too_and_changes_nothing():
    plan = small(precision="bfloat16").plans[0]
    watched, left = TransformerRun(plan), TransformerRun(plan)
    for _ in range(3):
        assert watched.advance(diagnose=True).loss == left.advance().loss
        logits = watched.examine("next_logits", [1, 2]).astype(np.float32)
        assert not (logits.view(np.uint32) & 0xFFFF).any()


def test_labels_say_emulated():
    pair = small(run=[{}, {"precision": "bf16"}])
    assert labels.plain_run_label(pair, 1) == "pre-norm, bfloat16 (emulated)"
    assert "precision bfloat16 (emulated)" in labels.run_label(pair, 1)
    assert "precision float16 (emulated)" in labels.caption(small(precision="float16"))
    assert experiment_note(pair.plans) == "Sixteen bits are emulated."
    assert experiment_note(pair.plans[:1]) == ""
    swept = small(sweep={"precision": ["float32", "float16"]})
    assert experiment_note(swept.plans, swept.grid) == "Sixteen bits are emulated."
    assert experiment_note(pair.plans[1:], Grid()) == "Emulated bfloat16."


def test_a_sweep_over_precision_labels_its_emulated_rows():
    grid = {"precision": ["float32", "float16"], "lr": [1e-3], "seed": [0]}
    models = {row["precision"]: row["model"] for row in sweep(small(sweep=grid), jobs=1).rows()}
    assert models == {"float32": "transformer", "float16": "transformer (emulated float16)"}


def test_the_memory_estimate_counts_the_rounded_copies_of_a_run_and_its_reader():
    plain = Settings(width=512, depth=1, context=1)
    emulated = replace(plain, precision="float16")
    matrices = 4 * 12 * 512**2
    assert costs.state_bytes(emulated) == costs.state_bytes(plain)
    assert 2 * matrices < costs.run_bytes(emulated) - costs.run_bytes(plain) < 2.2 * matrices
