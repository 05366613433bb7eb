"""The pictures, words and form of pretrained runs, on tiny checkpoints."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from normlab.engine import build_experiment, train
from normlab.engine.experiments.view import Export
from normlab.engine.training import costs
from normlab.engine.training.questions import Answer, question_of, suggested_prompts
from normlab.engine.wording import labels
from normlab.engine.wording.remarks import remarks
from normlab.engine.wording.verdict_sentences import explain
from normlab.gui.figures.rendering import laid_out
from normlab.gui.plot_data import PlotData, tags
from normlab.gui.plots.likeliest import ranked, token_name
from tests.checkpoints import write_checkpoint
from tests.gui.driver import layout_faults, texts_of, words_of
from tests.helpers import losses

pytestmark = pytest.mark.usefixtures("qapp")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("private")
    return [
        str(write_checkpoint(root / name, kind))
        for name, kind in (("old", "gpt1"), ("new", "gpt2"))
    ]


@pytest.fixture(scope="module")
def pair(folders):
    data = PlotData.of(
        build_experiment(lr=0.03, steps=12, run=[{"pretrained": f} for f in folders])
    )
    for record in train(data.experiment, diagnostics=True):
        data.race.histories[record.run == "new"].add(record)
    return data


def said(name, data):
    with laid_out(name, data, Export(width=1280, height=720)) as figure:
        assert layout_faults(figure) == []
        return words_of(figure)


def test_a_short_run_is_labelled_with_its_mean_loss_and_no_path(pair):
    words = said("train", pair)
    for run in pair.runs():
        assert f"{run.tag} {run.history.mean_loss[-1]:.2f}" in words
        assert f"Loss {run.history.mean_loss[-1]:.2f}" in explain(run.history, run.baseline)
    assert "The pretrained weights of old and new" in words
    assert not any(word in words for word in ("private", "letter", "initial weights"))


@pytest.mark.parametrize(
    ("second", "names"), [(3.82, ["baselines"]), (3, ["baseline of old", "baseline of new"])]
)
def test_baselines_share_a_line_only_where_they_would_collide(pair, second, names):
    corpora = [
        replace(c, baseline=b) for c, b in zip(pair.race.corpora, (3.8, second), strict=True)
    ]
    data = replace(pair, race=replace(pair.race, corpora=corpora)).looking(losses=(0, 9))
    with laid_out("train", data, Export(width=1280, height=720)) as figure:
        found = [each.text for each in texts_of(figure) if each.text.startswith("baseline")]
    assert found == [f"{name}: guessing from word frequencies" for name in names]


def test_released_models_are_told_from_the_toys_of_their_name():
    released = build_experiment(run=[{"pretrained": "gpt1"}, {"pretrained": "gpt2"}])
    assert (
        tags(released)
        == [labels.plain_run_label(released, run) for run in (0, 1)]
        == ["GPT-1", "GPT-2"]
    )
    assert labels.fairness(released).startswith(
        "The released weights of GPT-1 and GPT-2, which also"
    )
    mixed = build_experiment(run=[{"pretrained": "gpt1"}, {"architecture": "gpt1"}])
    assert labels.plain_run_label(mixed, 0) == "GPT-1 · released weights"
    assert labels.plain_run_label(mixed, 1).endswith("random initial weights")
    assert "depth" not in labels.caption(mixed)


def test_the_table_of_parts_says_what_else_differs(pair):
    words = said("blocks", pair.looking(parts=True))
    assert ("training data and tokenizers" in words, "Year" in words) == (True, False)


def test_two_models_of_one_shape_are_not_identical(folders, tmp_path):
    other = str(write_checkpoint(tmp_path / "other", "gpt2"))
    assert remarks(build_experiment(run=[{"pretrained": folders[1]}, {"pretrained": other}])) == []


def test_tokens_are_named_as_a_class_would_read_them(pair):
    old, new = pair.race.corpora

    def name(corpus, symbol, prompt="the"):
        return token_name(corpus, corpus.alphabet.index(symbol), prompt)

    assert [name(old, each) for each in ("a ", "a", ". ")] == ["a", "a-", "(full stop)"]
    assert [name(new, each) for each in (" a", "a", "\n", " ")] == [
        "a",
        "-a",
        "(new line)",
        "(space)",
    ]
    assert name(new, r"\xe0") == "(byte E0)"
    assert token_name(replace(new, alphabet=[r" \xe0\xa4"]), 0, "") == "(bytes 20 E0 A4)"
    assert name(new, "A", "the end.\n") == "A"
    odds = np.zeros(len(new.alphabet))
    odds[[new.alphabet.index(" a"), new.alphabet.index(",")]] = 0.3, 0.7
    assert ranked(new, odds, "the", 2) == [("(comma)", 0.7), ("a", 0.3)]
    held_out = new.spell(new.validation.tolist())
    assert all(f" {each} " in " ".join(held_out.split()) for each in suggested_prompts(new))


@pytest.mark.parametrize("show", ["tokens", "sublayer"])
def test_a_large_run_never_shows_an_old_answer(pair, monkeypatch, show):
    monkeypatch.setattr(costs, "LARGE_BYTES", 0)
    data = PlotData.of(pair.experiment).looking(show=show)
    data.race.histories, data.status = pair.race.histories, "Training"
    data.race.answers[question_of(data.view)] = {0: Answer(0, ["from step 0"])}
    assert said(show, data).count("answers only while training is paused") == 2


def test_a_pretrained_run_beside_a_toy_from_the_form_to_two_prompts(app, answer, folders):
    def until_loaded():
        app.until(lambda: not app.playback.reading)
        app.window.refresh()

    answer(folders[1])
    app.choose("pretrained", "a folder…")
    until_loaded()
    assert [plan.name for plan in app.data.experiment.plans] == ["new"]
    assert app.field("pretrained").currentText() == "new"
    assert (app.field("width").isEnabled(), app.field("batch").isEnabled()) == (False, True)
    assert "weights fix" in app.form.fixed_note.text()
    next(
        each for each in app.sidebar.runs.add.menu().actions() if each.text() == "post-norm"
    ).trigger()
    until_loaded()
    assert [plan.settings.pretrained for plan in app.data.experiment.plans] == [folders[1], None]
    assert app.field("width").isEnabled()

    app.workspace.look(show="tokens", second_prompt="the dog")
    app.answered()
    first = app.data.runs()[0].answer.value
    words = words_of(app.slide)
    assert words.count(f"“{suggested_prompts(app.data.race.corpora[0])[0]}”") == 2
    assert (words.count("“the dog”"), words.count("%"), "Before" in words) == (2, 20, False)
    assert not np.allclose(*first)
    app.step_to(1)
    app.answered()
    assert np.array_equal(app.data.runs()[0].answer.before, first)
    assert words_of(app.slide).count("Before training") == 2
    for panel in ("next", "attention", "writing"):
        app.workspace.look(panel=panel)
        app.answered()
        assert layout_faults(app.slide) == []
    app.workspace.look(panel="text")
    assert "tokens, as new reads it" in words_of(app.slide)

    app.sidebar.runs.select(None)
    assert app.field("pretrained").currentText() == "differs by run"
    app.choose("pretrained", "none")
    assert [plan.settings.pretrained for plan in app.data.experiment.plans] == [None] * 3


@pytest.fixture
def opened(app, folders):
    def opened(**settings):
        runs = [{"pretrained": folder} for folder in folders]
        app.open(build_experiment(steps=6, lr=1e-3, run=runs, **settings))
        app.until(lambda: not app.playback.reading)
        return app

    return opened


@pytest.mark.rehearsal
def test_large_runs_take_a_change_and_every_view_exports_it(opened, monkeypatch, tmp_path):
    monkeypatch.setattr(costs, "LARGE_BYTES", 0)
    (app := opened()).step_to(2)
    app.type("lr", "0.03")
    app.run()
    changed = app.document.experiment
    assert [plan.changes for plan in changed.plans] == [((2, "lr", 0.03),)] * 2
    assert app.losses == losses(changed)
    for show in ("train", "signal", "sublayer", "flow", "tokens", "inside", "drop", "blocks"):
        app.workspace.look(show=show)
        app.export(path := tmp_path / f"{show}.svg")
        words = " ".join(ElementTree.parse(path).getroot().itertext())
        assert re.search(r"\bold\b.*\bnew\b", words, re.DOTALL), show
        assert not re.search("private|character|letter|Asking|Measuring|paused", words), show
    assert app.losses == losses(changed)


@pytest.mark.rehearsal
def test_a_sweep_of_pretrained_runs_fills_in_and_replays_a_tile(opened):
    (app := opened(sweep={"lr": [1e-3, 3e-2], "seed": [0]}, view={"show": "sweep"})).run()
    cells = dict(app.data.sweep.cells)
    assert (len(cells), layout_faults(app.slide)) == (4, [])
    app.press("9")
    assert layout_faults(app.slide) == []
    tile = app.chart.choice(1)
    app.click(app.chart, tile.box.center())
    app.finish()
    assert app.data.race.histories[0].mean_loss[-1] == cells[tile.request].final_loss


def test_a_folder_named_like_a_release_is_swept_and_outdates_its_sweep(app, answer, tmp_path):
    folder = answer(write_checkpoint(tmp_path / "gpt2", "gpt2"))
    app.choose("pretrained", "a folder…")
    assert folder.samefile(app.document.experiment.plans[0].settings.pretrained)
    app.open(
        build_experiment(pretrained=folder, steps=1, sweep={"lr": [1e-3]}, view={"show": "sweep"})
    )
    app.run()
    assert app.workspace.sweep.finished
    write_checkpoint(folder, "gpt2", activation_function="gelu_fast")
    assert app.workspace.sweep.outdated
