"""The running statistics of BatchNorm and Center: what moves them, uses them and keeps them."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from normlab import engine
from normlab.engine.base.errors import InputError
from normlab.engine.formats.outputs import write_weights
from normlab.engine.training.reader import Reader
from normlab.engine.training.transformer_run import TransformerRun
from tests.helpers import tiny
from tests.reference.cases import CASES, FIXTURES, PROMPT, plan_of

OVER_THE_BATCH = [case for case in CASES if case.startswith(("eq-batchnorm", "eq-center"))]
BOTH = "BatchNorm(x + Center(F(x)))"


def agree(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-8 * np.abs(theirs).max())


@pytest.mark.parametrize("case", OVER_THE_BATCH)
def test_they_match_pytorch_through_a_rewind_and_every_kind_of_looking(case, tmp_path, monkeypatch):
    (text := tmp_path / "text.txt").write_text("abcdefg" * 20)
    plan, torch = plan_of(case), np.load(FIXTURES / f"{case}.npz")
    plan = replace(plan, settings=replace(plan.settings, text=str(text)))
    run, prompt = TransformerRun(plan), "".join("abcdefg"[token] for token in PROMPT)
    run.weights.values[:], run.batches = torch["initial"], torch["batches"]
    held_out = run.batches[0, :2]
    monkeypatch.setattr("normlab.engine.training.examiner.VALIDATION_WINDOWS", 2)
    monkeypatch.setattr(
        type(run.corpus),
        "validation_windows",
        lambda _, count, *rest: held_out.take(range(count), axis=0, mode="wrap"),
    )

    def train_to(step):
        while run.step < step:
            run.advance(diagnose=True)
            run.val_loss()
            own = Reader(plan, run.step, run.examine)
            own.predict(prompt), own.close_up(0), list(own.drop_costs())

    train_to(8)
    saved = run.snapshot()
    train_to(11)
    run.restore(saved)
    train_to(20)

    named = run.copy_named_weights()
    assert named.keys() - run.weights.named.keys() == {*torch["statistic_names"]}
    agree([named[name] for name in torch["statistic_names"]], torch["statistics"])
    whole, *without = torch["validations"]
    agree(run.val_loss(), whole)
    reader = Reader.of_copy(plan, run.step, run.copy_weights())
    agree(whole + np.array([*reader.drop_costs()]), without)
    agree(reader.predict(prompt), torch["final_prediction"])
    agree(reader.attention(prompt, plan.settings.depth - 1, 1), torch["final_attention"])


def test_a_new_run_goes_on_from_a_snapshot_bit_for_bit():
    first, second = (TransformerRun(tiny(equation=BOTH).plans[0]) for _ in range(2))
    for _ in range(5):
        first.advance()
    second.restore(first.snapshot())
    assert first.advance() == second.advance()
    assert first.val_loss() == second.val_loss()
    assert first.copy_weights().tobytes() == second.copy_weights().tobytes()


def test_a_result_predicts_with_them_and_saves_them(tmp_path):
    experiment = tiny(equation=BOTH, steps=5)
    result, run = engine.run(experiment), TransformerRun(experiment.plans[0])
    for _ in range(5):
        run.advance()
    expected = Reader(run.plan, 5, run.examine).predict("the")
    assert [row.probability for row in result.predict("the")] == expected.tolist()
    write_weights(tmp_path / "saved", result.histories[0], result.weights(run.plan.name))
    saved = load_file(tmp_path / "saved")
    np.testing.assert_equal(saved, run.weights.named_state())
    assert (saved["blocks.1.mlp.norm_out.running_var"] != 1).all()
    assert saved["blocks.0.attn.norm_branch.running_mean"].all()


@pytest.mark.parametrize("name", ["BatchNorm", "Center"])
def test_a_batch_of_one_token_is_refused(name):
    with pytest.raises(InputError, match="at least two tokens"):
        tiny(equation=f"x + F({name}(x))", batch=1, context=1)
    run = TransformerRun(tiny(equation=f"x + F({name}(x))", batch=1, context=2).plans[0])
    assert np.isfinite([run.advance().loss, run.val_loss()]).all()
