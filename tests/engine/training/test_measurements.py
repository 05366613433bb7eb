"""Each measurement is worked out again from its definition, starting at the model's logits.

The logits themselves are held to PyTorch's in test_against_pytorch.py.
"""

import math
import re
from collections import Counter
from dataclasses import astuple

import numpy as np
import pytest

from normlab.engine import drop_costs, predict, probe, train
from normlab.engine.model.transformer import build_model
from normlab.engine.settings.table import Settings
from normlab.engine.text.stories import write_stories
from normlab.engine.training.diagnostics import is_measured
from normlab.engine.training.flow import length
from normlab.engine.training.model_cache import make_run
from normlab.engine.training.questions import suggested_prompts
from normlab.engine.training.reader import Reader
from normlab.engine.training.transformer_run import TransformerRun
from normlab.engine.training.validation import validation_interval
from tests.helpers import tiny

STORIES = write_stories()
ALPHABET = sorted(set(STORIES))
TOKENS = np.array([ALPHABET.index(symbol) for symbol in STORIES])
SPLIT = int(0.9 * len(STORIES))
VALIDATION_STREAM, PROBE_STREAM = 2, 4


def experiment(**values):
    return tiny(**{"placement": "pre", "precision": "float64", "lr": 0.02, "seed": 5} | values)


def trained(updates, **values):
    run = TransformerRun(experiment(**values).plans[0])
    for _ in range(updates):
        run.advance()
    return run


def windows_of(tokens, count, entropy):
    starts = np.random.default_rng(entropy).integers(0, len(tokens) - 4, count)
    return np.array([tokens[start : start + 5] for start in starts])


def twin(run, batch):
    model = build_model(run.model.design, batch)
    model.weights.values[:] = run.weights.values
    return model


def probabilities(run, inputs):  # (B·T, V)
    odds = np.exp(twin(run, len(inputs)).logits(inputs).T)
    return odds / odds.sum(axis=1, keepdims=True)


def loss_on(run, windows):
    targets = windows[:, 1:].ravel()
    return -np.log(probabilities(run, windows[:, :-1])[np.arange(len(targets)), targets]).mean()


HELD_OUT = windows_of(TOKENS[SPLIT:], 256, [VALIDATION_STREAM, 0, 0])


@pytest.mark.parametrize("batch", [4, 7])
def test_validation_is_the_loss_on_256_fixed_windows_of_the_last_tenth(batch):
    run = trained(10, batch=batch)
    assert run.val_loss() == pytest.approx(loss_on(run, HELD_OUT), rel=1e-10)


def test_validation_never_sees_the_training_text(tmp_path):
    (text := tmp_path / "text.txt").write_text("ab" * 450 + "cd" * 50)
    outcome = trained(40, text=text, held_out="end").outcome()
    assert outcome.final_loss < 0.1
    assert outcome.val_loss > math.log(4)


def test_validation_is_taken_at_its_interval_250th_updates_among_them_and_after_the_last():
    records = train(experiment(depth=1, steps=260), diagnostics=True)
    taken = {record.step: record.val_loss for record in records if record.val_loss is not None}
    assert list(taken) == [124, 249, 259]
    assert taken[249] == pytest.approx(loss_on(trained(250, depth=1), HELD_OUT), rel=1e-10)


@pytest.mark.parametrize(
    ("values", "interval"),
    [
        ({"steps": 100}, 25),
        ({"steps": 100, "batch": 32}, 10),
        ({"steps": 600}, 50),
        ({"steps": 600, "batch": 1}, 250),
        ({"steps": 100, "batch": 32, "pretrained": "gpt2"}, 50),
    ],
)
def test_validation_is_as_frequent_as_a_curve_needs_and_its_cost_allows(values, interval):
    settings = Settings(**values)
    assert validation_interval(settings) == interval
    assert validation_interval(settings, for_a_curve=False) == 250


def test_a_long_run_is_validated_twenty_times():
    records = train(experiment(model="textbook", steps=6000), diagnostics=True)
    assert [each.step for each in records if each.val_loss] == list(range(299, 6000, 300))


def test_diagnostics_are_taken_only_on_request_and_always_at_the_last_step():
    def measured(**options):
        records = train(experiment(depth=1, steps=67), **options)
        return [each.step for each in records if each.metrics or each.val_loss]

    assert (measured(), measured(diagnostics=True)) == ([], [*range(65), 66])


def test_a_steps_loss_and_input_dependence_come_before_its_update():
    run = trained(10, z_loss=0.1)
    windows = run.batches[10]
    loss, p = loss_on(run, windows), probabilities(run, windows[:, :-1])
    dependence = np.mean([np.abs(each - p.mean(axis=0)).sum() / 2 for each in p])
    record = run.advance()
    assert (record.step, record.lr, record.seed) == (10, 0.02, 5)
    assert (record.loss, record.dependence) == pytest.approx((loss, dependence), rel=1e-10)


def test_one_token_has_no_input_dependence():
    assert math.isnan(trained(0, batch=1, context=1).advance().dependence)


def test_the_tracker_gets_the_baseline_on_the_steps_own_targets(monkeypatch):
    run, seen, counts = trained(3), [], Counter(TOKENS[:SPLIT].tolist())
    monkeypatch.setattr(run.tracker, "observe", lambda *values: seen.extend(values))
    baseline = np.mean([-math.log(counts[t] / SPLIT) for t in run.batches[3][:, 1:].flat])
    record = run.advance()
    assert seen == pytest.approx([3, record.loss, baseline, record.dependence, record.loss])


def test_an_outcome_sums_up_the_last_twenty_losses():
    run = trained(0, steps=30)
    mean = np.mean([run.advance().loss for _ in range(30)][-20:])
    assert run.finished
    assert run.outcome()[2:] == pytest.approx((mean, loss_on(run, HELD_OUT), 1 / (1 + mean)))


@pytest.mark.parametrize("model", ["transformer", "textbook"])
def test_a_snapshot_is_untouched_by_later_steps(model):
    run = make_run(experiment(model=model).plans[0])
    run.advance()
    snapshot, first = run.snapshot(), [astuple(run.advance())[:7] for _ in range(3)]
    for _ in range(2):
        run.restore(snapshot)
        assert [astuple(run.advance())[:7] for _ in range(3)] == first


def test_diagnostics_thin_out_as_documented():
    expected = [*range(64), *range(64, 1024, 4), *range(1024, 2048, 8), *range(2048, 4096, 16)]
    assert [step for step in range(4096) if is_measured(step)] == expected


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_a_length_survives_squares_that_leave_float32(scale):
    parts = np.float32([3 * scale]), np.float32([4 * scale, 12 * scale])
    assert length(*parts) / scale == pytest.approx(13)


def test_the_divisor_of_a_dyt_is_how_much_it_shortens_a_token():
    run = trained(0, placement="post", norm="dyt")
    divisor = run.advance(diagnose=True).sublayer_metrics["divisor"][0]
    tokens = run.model.sublayers[0].norm_out.x.T  # (M, d), and α was 1
    shortenings = [math.hypot(*token) / math.hypot(*np.tanh(token)) for token in tokens]
    assert divisor == pytest.approx(np.mean(shortenings))


def test_a_drop_cost_is_the_rise_in_validation_loss():
    model = twin(trained(6), 256)
    rises = [model.loss(HELD_OUT, without=block) - model.loss(HELD_OUT) for block in (0, 1)]
    assert drop_costs(experiment(), step=6) == [
        ("pre", block, pytest.approx(rise), 5) for block, rise in zip((1, 2), rises, strict=True)
    ]


@pytest.mark.parametrize(("step", "updates"), [(0, 0), (6, 6), (None, 40)])
def test_a_prediction_is_the_softmax_after_the_prompt(step, updates):
    prompt = np.array([[ALPHABET.index(symbol) for symbol in "the "]])
    expected = dict(zip(ALPHABET, probabilities(trained(updates), prompt)[-1], strict=True))
    rows = predict(experiment(), "at the ", step)
    assert {row.symbol: row.probability for row in rows} == pytest.approx(expected)


def test_samples_are_drawn_at_temperature_one_half():
    run = trained(0, depth=1)
    reader, drawn = Reader.of_copy(run.plan, 0, run.copy_weights()), Counter()
    chances = reader.predict("the ") ** 2
    chances /= chances.sum()
    for step in range(1500):
        reader.step = step  # each step has a random stream of its own
        drawn.update(reader.write(1, "the "))
    assert [drawn[symbol] / 1500 for symbol in ALPHABET] == pytest.approx(chances, abs=0.035)


def test_a_model_that_overflowed_writes_nothing():
    run = trained(0)
    assert list(Reader.of_copy(run.plan, 0, run.copy_weights() * math.nan).write(5)) == []


def test_real_words_leaves_out_the_two_that_may_be_cut(monkeypatch):
    run = trained(0)
    reader = Reader.of_copy(run.plan, 0, run.copy_weights())
    monkeypatch.setattr(reader, "write", lambda length: "zz the qq the the zz")
    assert reader.real_words() == 0.75


def test_suggested_prompts_stop_one_letter_short_of_a_held_out_word():
    prompts, held_out = suggested_prompts(trained(0).corpus), STORIES[SPLIT:]
    assert len(set(prompts)) == 6
    for prompt in prompts:
        assert re.search(rf" {prompt}\w\b", held_out), prompt


def test_a_probe_measures_the_last_block_and_one_update_at_the_full_rate():
    windows = windows_of(TOKENS[:SPLIT], 4, [PROBE_STREAM, 5, 0])
    model = twin(trained(0), 4)
    before = model.logits(windows[:, :-1]).copy()
    model.loss(windows)
    model.backward()
    x = model.blocks[1].mlp_sublayer.y.T.reshape(4, 4, 8).copy()  # (B, T, d)
    last_grad = np.linalg.norm(model.weights["blocks.1.mlp.down"].grad)
    model.weights.values -= 0.02 * model.weights.grads  # SGD
    change = np.sqrt(np.mean((model.logits(windows[:, :-1]) - before) ** 2))
    similarity = np.mean((x.mean(1) ** 2).sum(-1) / (x**2).sum(-1).mean(1))

    (row,) = probe(experiment(optimizer="sgd", warmup=10, sweep={}))
    assert row[:3] == ("pre", 2, 5)
    assert row[3:] == pytest.approx((last_grad, np.sqrt(np.mean(x**2)), similarity, change))
