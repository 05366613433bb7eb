"""An edit shows its effect with no second key, and Undo takes the picture back."""

import pytest

from normlab.engine import sweep
from normlab.engine.studies.probe import probe
from normlab.gui.state import edits, looking, narration, playback, scenes, steering, workspace
from tests.gui.driver import words_of
from tests.helpers import histories, losses, tiny


def first_steps(experiment, steps):
    return [history.loss[:steps].tobytes() for history in histories(experiment).values()]


def ghosts(app):
    return [
        (ghost.start, history.loss.tobytes()) for ghost, history in app.data.race.ghosts.items()
    ]


def test_an_edit_part_way_retrains_to_the_step_on_show_over_ghosts(app):
    app.step_to(7)
    app.type("depth", "1")
    app.rest()
    assert (app.losses, app.state) == (first_steps(tiny(depth=1), 7), "")
    assert ghosts(app) == [(0, each) for each in first_steps(tiny(), 7)]
    assert "pre-norm, earlier · 2 blocks" in words_of(app.slide)
    assert app.document.experiment == tiny(depth=1)  # the ghosts are no part of the work


def test_only_the_runs_that_an_edit_changes_leave_ghosts(app):
    app.run()
    app.choose_run("post-norm")
    app.type("seed", "4")
    app.finish()
    assert ghosts(app) == [(0, losses(tiny())[1])]
    app.press("Shift+K")
    assert ghosts(app) == []


@pytest.mark.rehearsal
def test_a_run_of_edits_keeps_the_ghosts_from_before_the_first(app):
    app.run()
    for depth in (1, 3, 4):
        steering.set_setting(app.workspace, "depth", depth)
    app.finish()
    assert (app.losses, ghosts(app)) == (losses(tiny(depth=4)), [(0, e) for e in losses(tiny())])


def test_an_edit_while_playing_plays_on(app):
    app.open(tiny(steps=100_000, placement="pre"), pace="Brisk")
    app.press("Space")
    app.until(lambda: app.data.step > 10)
    app.type("seed", "3")
    app.until(lambda: app.data.step > 30)
    assert app.playback.playing
    assert app.losses[0][:240] == first_steps(tiny(seed=3, placement="pre"), 30)[0]


def test_an_optimiser_setting_at_the_end_retrains_with_it(app):
    app.run()
    app.type("beta2", "0.9")
    app.finish()
    assert (app.losses, app.field("beta2").text()) == (losses(tiny(beta2=0.9)), "0.9")


def test_the_end_is_that_of_the_runs_on_show(app):
    runs = [{"name": "short"}, {"name": "long", "steps": 80}]
    app.open(tiny(run=runs, beat=[{"step": 40, "hide": ["long"]}]))
    app.advance()
    app.type("beta2", "0.9")
    app.rest()
    assert app.losses == first_steps(tiny(run=runs, beta2=0.9), 40)
    assert app.field("beta2").text() == "0.9"


def test_a_change_skips_the_runs_that_have_ended(app):
    app.open(tiny(run=[{"name": "short", "steps": 3}, {"name": "long"}]))
    app.step_to(3)
    app.type("clip", "0.5")
    assert [run.changes for run in app.document.experiment.runs] == [(), ((3, "clip", 0.5),)]
    app.window.refresh()
    assert app.field("clip").text() == "0.5"


def test_an_optimiser_setting_acts_from_the_cursor(app):
    app.run()
    app.workspace.look(cursor=12)
    app.type("lr", "0.02")
    app.finish()
    assert app.losses == losses(tiny(change=[{"step": 12, "lr": 0.02}]))
    assert ghosts(app) == [(12, each) for each in losses(tiny())]


def test_a_change_while_playing_acts_at_its_step_and_loses_no_step(app):
    app.open(tiny(steps=100_000))
    app.press("Space")
    app.until(lambda: app.data.step > 5)
    generation = app.playback.generation
    app.press("Up")
    (change,) = app.document.experiment.plans[0].changes
    app.until(lambda: app.data.step > change.step + 3)
    expected = tiny(steps=change.step + 3, change=[{"step": change.step, "lr": 1.5e-3}])
    assert app.losses[0].startswith(losses(expected)[0])
    assert (app.playback.generation, ghosts(app)) == (generation, [])


def test_a_run_that_a_beat_stopped_goes_on_with_a_change_and_undo_brings_the_beat_back(app):
    app.open(tiny(beat=[{"says": "Ten.", "step": 10}]))
    app.advance()
    app.press("+", "+")
    app.finish()
    assert app.losses == losses(tiny(change=[{"step": 10, "lr": 2e-3}]))
    app.press("Ctrl+Z")
    assert (app.losses, app.slide.script.page.text) == (first_steps(tiny(), 10), "Ten.")


@pytest.mark.rehearsal
def test_undo_and_redo_restore_the_picture_at_once_and_training_goes_on_from_it(app):
    app.step_to(9)
    app.type("seed", "5")
    app.rest()
    app.step_to(12)
    app.workspace.undo()
    assert (app.losses, ghosts(app), app.playback.playing) == (first_steps(tiny(), 9), [], False)
    app.workspace.redo()
    assert (app.losses, len(ghosts(app))) == (first_steps(tiny(seed=5), 12), 2)
    app.run()
    assert app.losses == losses(tiny(seed=5))


def test_undo_brings_back_what_a_rewind_abandoned(app):
    app.run()
    app.workspace.look(cursor=5)
    app.press("W", "Ctrl+Z")
    assert (app.losses, ghosts(app)) == (losses(tiny()), [])


@pytest.mark.rehearsal
def test_undo_trains_again_when_the_picture_has_been_forgotten(app, monkeypatch):
    monkeypatch.setattr(scenes, "_MOST_STEPS", 100)
    app.run()
    for key, value in (("seed", "1"), ("depth", "1")):
        app.type(key, value)
        app.finish()
    app.workspace.undo()
    assert app.losses == losses(tiny(seed=1))
    app.workspace.undo()
    assert app.data.step == 0
    app.finish()
    assert app.losses == losses(tiny())


@pytest.mark.parametrize(("button", "expected"), [(0, tiny(seed=2)), (1, tiny())])
def test_a_costly_edit_asks_first(app, monkeypatch, button, expected):
    app.run()
    monkeypatch.setattr(playback, "COST_A_SECOND", 0.1)
    app.type("seed", "2")
    assert "Training again to step 40 takes about" in app.state
    assert (app.data.step, app.playback.playing, len(ghosts(app))) == (0, False, 2)
    app.click(app.window.stage.state.buttons[button])
    app.finish()
    assert (app.losses, app.state) == (losses(expected), "")


def test_an_edit_made_in_another_view_is_trained_on_coming_back(app):
    app.run()
    looking.show(app.workspace, "blocks")
    app.type("depth", "1")
    assert (app.data.step, app.playback.playing) == (0, False)
    looking.show(app.workspace, "train")
    app.finish()
    assert app.losses == losses(tiny(depth=1))


def test_renaming_and_writing_train_nothing(app):
    app.run()
    app.answered()
    app.document.edit(lambda experiment: experiment.with_run(0, name="mine"), "Renaming")
    assert (app.losses, app.playback.playing) == (losses(tiny()), False)
    assert (app.data.race.histories[0].plan.name, bool(app.data.runs()[0].answer)) == ("mine", True)


def test_a_sweep_follows_an_edit_and_its_undo(app):
    grid = {"sweep": {"lr": [1e-3]}, "steps": 5}
    app.open(tiny(**grid, view={"show": "sweep"}))
    app.run()
    first = app.data.sweep
    app.type("depth", "1")
    app.finish()
    assert app.data.sweep.cells == sweep(tiny(**grid, depth=1), jobs=1).cells != first.cells
    app.workspace.undo()
    assert app.data.sweep is first


def test_a_costly_probe_waits_to_be_asked(app, monkeypatch):
    grid = {"sweep": {"depth": [1, 2]}, "view": {"show": "depth"}}
    app.open(tiny(**grid))
    app.run()
    monkeypatch.setattr(workspace, "COSTLY_SECONDS", 0)
    app.type("seed", "3")
    assert ("The new settings take about" in app.state, app.workspace.work.playing) == (True, False)
    app.click(app.window.stage.state.buttons[0])
    app.finish()
    assert app.data.probe.rows == list(probe(tiny(**grid, seed=3)))


def test_reading_the_slide_sends_no_command(app, monkeypatch):
    app.open(tiny(beat=[{"says": "So.", "step": 5, "check": 'probability("pre", "a", "b") > 0'}]))
    app.advance()
    sent = []
    monkeypatch.setattr(app.playback.worker, "send", sent.append)
    app.lecture._checks._findings.clear()
    (
        app.lecture.findings(),
        narration.script(app.lecture),
        narration.notes(app.lecture),
        app.window.refresh(),
    )
    monkeypatch.undo()
    assert sent == []


@pytest.mark.parametrize("typed", ["", "off"])
def test_the_form_ends_a_gradient_factor_part_way(app, typed):
    app.open(tiny(gradient_factor=0.4))
    app.step_to(3)
    app.type("gradient_factor", typed)
    app.run()
    ended = tiny(gradient_factor=0.4, change=[{"step": 3, "gradient_factor": "off"}])
    assert (app.document.experiment, app.losses) == (ended, losses(ended))
    assert losses(ended) != losses(tiny(gradient_factor=0.4))


def after_clicks(saved, *sockets):
    experiment = saved
    for socket in sockets:
        experiment = edits.with_socket_toggled(experiment, 0, socket, saved)
    return experiment


def test_two_clicks_turn_post_into_pre_and_a_third_writes_an_equation():
    saved, clicks = tiny(placement="post"), ("out", "in", "out")
    assert [after_clicks(saved, *clicks[:count]).runs[0].overrides for count in (1, 2, 3)] == [
        {"placement": "none"},
        {"placement": "pre"},
        {"equation": "Norm(x + F(Norm(x)))"},
    ]


@pytest.mark.parametrize("socket", ["in", "branch", "skip", "out"])
@pytest.mark.parametrize("block", ["deepnorm", "mixln", "keel", "DyT(x/N + F(Center(x)))"])
def test_a_second_click_brings_back_the_saved_block(block, socket):
    saved = tiny(depth=4, run=[{"equation": block}])
    assert after_clicks(saved, socket) != saved == after_clicks(saved, socket, socket)


def test_a_click_keeps_a_factor_that_was_typed_since_saving():
    saved = tiny(placement="post")
    edited = edits.with_equation(saved, 0, "2x + F(x)")
    clicked = edits.with_socket_toggled(edited, 0, "out", saved)
    assert clicked.plans[0].settings.equation == "Norm(2*x + F(x))"


def test_entering_deepnorms_own_equation_leaves_it_deepnorm():
    saved = tiny(placement="deepnorm")
    assert edits.with_equation(saved, 0, "x ← Norm((2N)^0.25·x + F(x))") == saved
