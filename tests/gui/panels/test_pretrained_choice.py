"""Choosing a pretrained model, and choosing none again."""

import pytest

from tests.checkpoints import write_checkpoint
from tests.helpers import tiny


@pytest.fixture
def choose_model(app, answer, tmp_path):
    def choose():
        answer(write_checkpoint(tmp_path / "model", "gpt2"))
        app.choose("pretrained", "a folder…")
        app.until(lambda: not app.playback.reading)
        app.window.refresh()

    return choose


@pytest.mark.parametrize("run", [None, "post-norm"])
def test_none_brings_back_the_runs_and_settings_that_made_way(app, choose_model, run):
    app.type("depth", "3")
    if run:
        app.choose_run(run)
    choose_model()
    assert app.document.experiment.plans[-1].settings.pretrained
    app.sidebar.runs.select(None)
    app.type("seed", "7")
    app.choose("pretrained", "none")
    assert app.document.experiment == tiny(depth=3, seed=7)


def test_the_runs_that_made_way_outlast_a_relaunch(app, choose_model, launch):
    app.type("depth", "3")
    choose_model()
    app = launch()
    app.menu("File", "Recover", "mine.toml")
    assert app.document.experiment == tiny(depth=3)


def test_a_new_model_waits_for_play(app, choose_model):
    app.run()
    choose_model()
    assert (app.playback.started, app.state) == (False, "")


def test_no_more_steps_are_trained_again_than_the_runs_have(app):
    app.run()
    app.workspace.edit(lambda now: now.with_settings({"steps": 3, "seed": 1}), "Change")
    assert app.playback.pending_until == 3
