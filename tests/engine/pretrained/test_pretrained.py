import json
import os
import re
import subprocess
import sys
import tracemalloc
from itertools import islice

import numpy as np
import pytest

from normlab import engine
from normlab.engine import (
    InputError,
    build_experiment,
    drop_costs,
    load_experiment,
    predict,
    probe,
    save_experiment,
    sweep,
    train,
)
from normlab.engine.base.pool import Pool
from normlab.engine.formats.experiment_file import parse_experiment, portable_toml
from normlab.engine.pretrained import tokenizer
from normlab.engine.text.corpus import load_corpus
from normlab.engine.text.stories import write_stories
from normlab.engine.training import costs, model_cache
from normlab.engine.training.model_cache import make_run
from normlab.engine.training.race import Race, finish
from normlab.engine.training.verdicts import PretrainedTracker
from normlab.engine.wording.verdict_sentences import explain
from tests.checkpoints import tensors_of, write_checkpoint
from tests.reference.pretrained import FILE, PROMPT, STEPS, kept

KINDS = ["gpt1", "gpt2"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    return {kind: write_checkpoint(root / f"tiny-{kind}", kind) for kind in KINDS}


def test_a_pretrained_model_trains_in_sixteen_bits(folders):
    plain, rounded = (
        make_run(build_experiment(pretrained=str(folders["gpt2"]), precision=each).plans[0])
        for each in ("float32", "bfloat16")
    )
    for _ in range(2):
        assert 0 < abs(rounded.advance().loss - plain.advance().loss) < 0.05


def assert_matches_hugging_face(source, name, tolerance):
    theirs = json.loads(FILE.read_text())[name]
    run = make_run(build_experiment(pretrained=source).plans[0])
    assert run.corpus.read(PROMPT) == theirs["tokens"]
    logits = kept(run.examine("next_logits", theirs["tokens"]))
    assert np.abs(logits - theirs["logits"]).max() < tolerance * np.abs(theirs["logits"]).max()
    losses = [run.advance().loss for _ in range(STEPS)]
    assert losses == pytest.approx(theirs["losses"], rel=tolerance)


@pytest.mark.parametrize("prefix", ["", "transformer."])
@pytest.mark.parametrize("kind", KINDS)
def test_a_tiny_checkpoint_matches_hugging_face(kind, prefix, tmp_path):
    assert_matches_hugging_face(write_checkpoint(tmp_path, kind, prefix), f"tiny {kind}", 1e-5)


@pytest.mark.released_models
@pytest.mark.parametrize("name", KINDS)
def test_a_released_model_matches_hugging_face(name):
    assert_matches_hugging_face(name, name, 1e-3)


@pytest.mark.parametrize("typed", ["gpt1", "GPT-1", "openai-gpt", "openai-community/openai-gpt"])
def test_a_release_brings_its_block_size_and_defaults_without_being_downloaded(typed):
    (plan,) = build_experiment(pretrained=typed).plans
    s = plan.settings
    assert (plan.name, s.placement, s.activation, s.tie) == ("gpt1", "post", "gelu", True)
    assert (s.depth, s.width, s.heads, s.mlp_size) == (12, 768, 12, 3072)
    assert (s.batch, s.context, s.steps, s.lr) == (4, 16, 30, 1e-4)
    assert s.non_defaults() == {"pretrained": "gpt1"}


@pytest.mark.parametrize(
    "values",
    [
        {"depth": 6},
        {"width": 32},
        {"hidden": 64},
        {"placement": "post"},
        {"architecture": "llama"},
        {"tie": False},
        {"model": "textbook"},
    ],
    ids=str,
)
def test_a_contradiction_is_refused_by_name(values):
    with pytest.raises(InputError, match=f"{next(iter(values))} .* contradicts pretrained gpt2"):
        build_experiment(pretrained="gpt2", **values)


def test_settings_that_agree_are_no_contradiction():
    experiment = build_experiment(pretrained="gpt2", depth=12, hidden=3072, placement="pre", lr=1)
    assert experiment.plans[0].settings.lr == 1


def test_choosing_a_model_for_one_run_leaves_the_other_as_it_was():
    before = build_experiment(depth=3, lr=0.01, seed=4)
    after = before.with_pretrained("gpt1", run=1)
    assert after.plans[0] == before.plans[0]
    assert after.plans[1].settings.non_defaults() == {"seed": 4, "pretrained": "gpt1"}
    assert before.with_pretrained("gpt2") == build_experiment(pretrained="gpt2", seed=4)
    assert build_experiment().overridden({"pretrained": "gpt2"}).plans[0].name == "gpt2"


def without(name):
    return {key: array for key, array in tensors_of("gpt2").items() if key != name}


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"model_type": "bert"}, 'its model_type is "bert"'),
        ({"activation_function": "gelu"}, 'its activation_function is "gelu"'),
        ({"tie_word_embeddings": False}, "has no weight lm_head.weight"),
        ({"n_embd": 32}, "does not fit its config.json: embed"),
        ({"n_layer": 3}, "has no weight h.2"),
        ({"vocab_size": 9}, "tokens, but its config.json only 9"),
        ({"n_positions": 4}, "context 8 contradicts"),
        ({"tensors": without("ln_f.bias")}, "has no weight ln_f.bias"),
        ({"tensors": {"wte.weight": np.zeros(3, np.int8)}}, "holds I8 numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_model_is_refused_by_name(changed, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        folder = write_checkpoint(tmp_path, "gpt2", **changed)
        next(train(build_experiment(pretrained=folder, context=8)))


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("fate", ["cut short", "missing"])
def test_a_damaged_or_missing_file_is_named(file, fate, tmp_path):
    path = write_checkpoint(tmp_path, "gpt2") / file
    path.write_bytes(path.read_bytes()[:-9]) if fate == "cut short" else path.unlink()
    (tmp_path / "pytorch_model.bin").write_text("never read")
    with pytest.raises(InputError, match=f"{file}.* damaged" if path.exists() else f"no {file}"):
        next(train(build_experiment(pretrained=tmp_path)))


def test_a_checkpoint_with_a_narrower_mlp_gives_the_loss_of_one_padded_with_zeros(tmp_path):
    narrow, padded = tensors_of("gpt2"), tensors_of("gpt2")
    for name, array in narrow.items():
        if ".mlp.c_fc." in name:
            narrow[name] = array[..., :24].copy()
        elif name.endswith(".mlp.c_proj.weight"):
            narrow[name] = array[:24]
            padded[name][24:] = 0
    write_checkpoint(tmp_path / "narrow", "gpt2", tensors=narrow, n_inner=24)
    write_checkpoint(tmp_path / "padded", "gpt2", tensors=padded, n_inner=None)
    first, second = (build_experiment(pretrained=tmp_path / name) for name in ("narrow", "padded"))
    assert [each.plans[0].settings.mlp_size for each in (first, second)] == [24, 64]
    assert next(train(first)).loss == pytest.approx(next(train(second)).loss, rel=1e-5)


def test_an_unknown_name_is_refused():
    with pytest.raises(InputError, match=r'gpt1, gpt2 or a model.s folder, not "gpt3"'):
        build_experiment(pretrained="gpt3")


def test_a_folder_is_saved_relative_to_the_file_and_exported_by_name(tmp_path):
    folder = write_checkpoint(tmp_path / "gpt2", "gpt2")  # named like a release, but none
    experiment = build_experiment(pretrained=folder)
    save_experiment(experiment, tmp_path / "mine.toml")
    assert 'pretrained = "./gpt2"' in (tmp_path / "mine.toml").read_text()
    assert load_experiment(tmp_path / "mine.toml") == experiment
    elsewhere = parse_experiment(portable_toml(experiment), [tmp_path / "elsewhere"])
    with pytest.raises(InputError, match='there is no folder "gpt2" in'):
        train(elsewhere)


@pytest.mark.parametrize("kind", KINDS)
def test_a_text_is_cut_the_same_in_pieces_and_has_its_own_baseline(
    kind, folders, tmp_path, monkeypatch
):
    (path := tmp_path / "mine.txt").write_text(
        text := write_stories()[:9000].replace(". ", ".\n\n ")
    )
    whole = tokenizer.tokenizer_of(str(folders[kind])).encode(text)
    monkeypatch.setattr(tokenizer, "_PIECE", 50)
    corpus = load_corpus(build_experiment(pretrained=folders[kind], text=path).plans[0].settings)
    assert corpus.tokens().tolist() == whole.tolist()
    shares = np.unique(corpus.training, return_counts=True)[1] / len(corpus.training)
    assert corpus.baseline == pytest.approx(-shares @ np.log(shares))
    spelled = "".join(corpus.alphabet[token] for token in corpus.read("the old cat"))
    assert spelled.strip() == "the old cat"


def test_predictions_drop_costs_and_sweeps_work_and_other_depths_are_refused(folders):
    runs = [{"pretrained": folders[kind]} for kind in KINDS]
    experiment = build_experiment(run=runs, steps=3, sweep={"lr": [1e-9, 1e-2]})
    rows = predict(experiment, "Any Words!")
    assert sum(row.probability for row in rows if row.run == "tiny-gpt1") == pytest.approx(1)
    assert [row.block for row in drop_costs(experiment)] == [1, 2, 1, 2]
    cells = sweep(experiment, jobs=1).cells
    assert cells[0, 2, 1e-2, 0].val_loss < cells[0, 2, 1e-9, 0].val_loss
    with pytest.raises(InputError, match="its depth cannot be varied"):
        next(probe(build_experiment(run=runs)))


def test_a_folder_saved_again_is_read_again(tmp_path):
    def first_loss():
        return next(train(build_experiment(pretrained=tmp_path))).loss

    write_checkpoint(tmp_path, "gpt1")
    before = first_loss()
    for path in write_checkpoint(tmp_path, "gpt2").iterdir():
        os.utime(path, (1, 1))
    assert (
        before
        != first_loss()
        == pytest.approx(json.loads(FILE.read_text())["tiny gpt2"]["losses"][0])
    )


@pytest.mark.parametrize(
    ("dependences", "verdict", "failed_at"),
    [
        ([0.7] * 6 + [1e-4] * 8, "collapsed", 6),
        ([0.7] * 6 + [1e-4] * 7, "slow", None),
        ([0.7] + [0.05] * 20, "slow", None),
        ([1e-4] * 20, "slow", None),  # it never read its input, like any new model
    ],
)
def test_a_pretrained_model_is_called_collapsed_soon_after_it_goes_blind(
    dependences, verdict, failed_at
):
    tracker = PretrainedTracker(baseline=3.8, tokens=64)
    for step, dependence in enumerate(dependences):
        tracker.observe(step, 4.2, 3.8, dependence)
    assert (tracker.verdict, tracker.failed_at) == (verdict, failed_at)


def test_harmful_tuning_is_damage_whoever_watches(folders):
    values = {"pretrained": str(folders["gpt2"]), "steps": 3}
    experiment = build_experiment(**values, lr=2)
    initial = make_run(experiment.plans[0]).val_loss()
    (history,) = engine.run(experiment).histories
    final = history.validation().loss
    assert f"rose from {initial:.2f} to {final:.2f}." in explain(history, 3.0)
    *_, last = train(experiment)
    (cell,) = sweep(build_experiment(**values, sweep={"lr": [2]})).cells.values()
    assert history.verdict() == last.verdict == cell.verdict == "damaged"


def test_a_large_run_answers_for_any_step_from_its_one_model(monkeypatch):
    experiment = build_experiment(placement="pre", depth=2, width=64, batch=1, context=4, steps=6)
    losses = [record.loss for record in train(experiment)]
    expected = {step: [p.probability for p in predict(experiment, "th", step)] for step in (2, 4)}
    monkeypatch.setattr(costs, "LARGE_BYTES", 0)
    monkeypatch.setattr(model_cache, "_cached", {})  # Other tests leave races open.
    with Race(experiment.trial_plans) as race:
        seen = [record.loss for _, record in race.by_trial(until=4)]
        tracemalloc.start()
        now = finish(race.reader(0))
        assert now.predict("th").tolist() == expected[4]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < costs.state_bytes(experiment.plans[0].settings) / 3 / 2
        assert finish(race.reader(0, 2)).predict("th").tolist() == expected[2]
        assert len(model_cache._cached) == 1
        seen += [record.loss for record in islice(race, 2)]
        assert now.predict("th").tolist() == expected[4]
    assert (seen, model_cache._cached) == (losses, {})


def test_a_lone_large_run_trains_in_a_worker_only_if_processes_were_asked_for(monkeypatch):
    monkeypatch.setattr(costs, "LARGE_BYTES", 0)
    plans = build_experiment(placement="pre", steps=1).trial_plans
    for size in (1, 2):
        with Pool(size) as pool, Race(plans, pool=pool) as race:
            assert race.parallel == (size == 2)


def test_the_libraries_for_pretrained_models_load_only_when_needed():
    code = (
        "import sys; from normlab import engine; engine.build_experiment(pretrained='gpt2');"
        "next(engine.train(engine.build_experiment()));"
        "print({'huggingface_hub', 'safetensors', 'tokenizers', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
