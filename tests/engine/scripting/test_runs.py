import inspect
import math
import multiprocessing
import warnings

import numpy as np
import pytest

from normlab import engine
from normlab.engine.model.transformer import build_model
from normlab.engine.settings.table import SETTINGS
from normlab.engine.training.transformer_run import TransformerRun
from tests.helpers import tiny

WILD = {"name": "wild", "optimizer": "sgd", "lr": 1e20}


def test_rows_are_the_records_of_train_with_their_seeds_and_no_process_starts(monkeypatch):
    monkeypatch.setattr(multiprocessing, "get_context", pytest.fail)
    experiment = tiny(steps=5, repeats=2, seed=7)
    rows = engine.run(experiment).rows()
    expected = {(r.run, r.seed, r.step): r.loss for r in engine.train(experiment)}
    assert {(row["run"], row["seed"], row["step"]): row["loss"] for row in rows} == expected
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, type(None)}


@pytest.mark.parametrize("seed", [None, 4])
def test_weights_are_those_that_would_meet_the_next_batch(seed):
    values = {"placement": "rezero", "seed": 3, "repeats": 2, "lr": 0.01}
    result = engine.run(tiny(steps=5, **values))
    result.weights("rezero", seed)["embed"][...] = 0  # which spoils only that copy
    plan = tiny(steps=6, **values).trial_plans[seed == 4]
    model = build_model(plan.settings.design(len(result.alphabet)), plan.settings.batch)
    weights = result.weights("rezero", seed=seed)
    for name, weight in model.weights.named.items():
        weight.value[...] = weights[name]
    run = TransformerRun(plan)
    assert model.loss(run.batches[5]) == [run.advance().loss for _ in range(6)][-1]


def test_a_diverged_run_is_a_result():
    result = engine.run(tiny(steps=9, run=[{}, WILD]))
    calm, wild = result.summary()
    assert (wild["verdict"], wild["val_loss"]) == ("diverged", None)
    assert math.isfinite(calm["val_loss"])
    assert result.weights("wild").keys() == result.weights("pre").keys()
    assert repr(result) == "<RunResult of 2 runs, 9 steps: 'pre' slow, 'wild' diverged>"


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda result: result.weights("pree"), 'did you mean "pre"'),
        (lambda result: result.weights("pre", seed=1), "no seed 1; it has 0"),
        (lambda result: result.weights("script"), "has no weights"),
        (lambda result: result.alphabet_of("script"), "has no alphabet"),
        (lambda result: result.diagnostics(), "diagnostics=True"),
        (lambda result: engine.run("one-kick"), "load_experiment"),
    ],
)
def test_asking_for_what_is_not_there_names_the_cause(ask, cause):
    result = engine.run(tiny(steps=1, run=[{}, {"name": "script", "model": "textbook"}]))
    with pytest.raises(engine.InputError, match=cause):
        ask(result)


def test_runs_on_two_texts_have_no_one_alphabet(tmp_path):
    (text := tmp_path / "a.txt").write_text("abc" * 100)
    result = engine.run(tiny(steps=1, run=[{}, {"name": "mine", "text": str(text)}]))
    text.unlink()
    assert result.alphabet_of("mine") == ["a", "b", "c"]
    with pytest.raises(engine.InputError, match="alphabet_of"):
        _ = result.alphabet


def test_two_processes_give_the_same_result(warm_workers, monkeypatch):
    monkeypatch.setattr("normlab.engine.training.race._TINY_JOB", 0)
    one, two = (engine.run(tiny(steps=5), diagnostics=True, jobs=jobs) for jobs in (1, 2))
    assert (one.rows(), one.summary()) == (two.rows(), two.summary())
    np.testing.assert_equal(one.weights("post"), two.weights("post"))


def test_a_name_stays_text_in_a_table():
    table = engine.run(tiny(steps=1, run=[{"name": "<b>$x$ & y"}]))._repr_html_()
    assert "<td>&lt;b&gt;<span>$</span>x<span>$</span> &amp; y</td>" in table


def test_progress_is_shown_only_on_request(capsys):
    engine.run(tiny(steps=3))
    assert capsys.readouterr() == ("", "")
    engine.run(tiny(steps=3), progress=True)
    assert "0/6" in capsys.readouterr().err


def test_each_note_is_one_warning_at_the_users_line():
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        experiment = engine.build_experiment(steps=1, depth=1, dropout=0.1, momentum=0.9)
        assert ["no dropout" in str(each.message) for each in told] == [True]
        engine.run(experiment.overridden({"attn_pdrop": 0.1}))
    assert [str(each.message).split()[0] for each in told] == ["dropout", "attn_pdrop", "momentum"]
    assert {(each.filename, each.category) for each in told} == {(__file__, engine.NormLabWarning)}


def test_help_lists_every_setting():
    lines = inspect.getdoc(engine.build_experiment).splitlines()
    assert {line.split(" = ")[0] for line in lines} >= set(SETTINGS)
    assert "depth = 6" in lines


def test_a_result_predicts_and_drops_blocks_without_training_again(monkeypatch):
    experiment = tiny(steps=5, repeats=2)
    expected = engine.predict(experiment, "the"), engine.drop_costs(experiment)
    result = engine.run(experiment)
    monkeypatch.delattr("normlab.engine.training.run.Run.advance")
    assert (result.predict("the"), result.drop_costs()) == expected
    assert len({row.cost for row in expected[1]}) == 8  # two runs, seeds and blocks
