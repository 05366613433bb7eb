"""The smaller promises of the workspace, the playback and the lecture."""

import pytest

from normlab.engine import predict
from normlab.engine.experiments.view import View
from normlab.engine.training.transformer_run import TransformerRun
from normlab.gui.state import ghosts, looking, narration, playing, steering
from normlab.gui.state import playback as playback_module
from normlab.gui.state.messages import CatchingUp
from tests.helpers import TINY_TOML, losses, tiny

SWEPT = {"sweep": {"lr": [1e-3]}, "view": {"show": "sweep"}}


@pytest.fixture
def news(app):
    heard = []
    app.playback.worker.reported.connect(lambda report: heard.extend(report.news))
    return heard


def test_space_on_the_blocks_goes_to_the_race_and_starts_it_from_the_first_step(app):
    app.run()
    looking.show(app.workspace, "blocks")
    steering.set_setting(app.workspace, "seed", 2)
    assert app.data.idle_hint == "Press Space to start"
    app.workspace.play()
    assert (app.data.view.show, app.data.status, app.data.idle_hint) == ("train", "Training", "")
    assert (app.playback.pending_until, app.playback.hurrying) == (0, False)
    app.finish()
    assert app.data.status == ""


def test_a_class_is_not_told_to_press_a_key(app):
    app.workspace.set_presenting(True)
    assert app.data.idle_hint == ""


def test_models_catch_up_after_an_undo_only_when_there_is_a_use_for_them(app, news):
    looking.show(app.workspace, "flow")
    app.run()
    app.type("seed", "1")
    app.finish()
    app.workspace.undo()
    app.workspace.look(show="flow", cursor=3)
    app.rest()
    assert [each for each in news if isinstance(each, CatchingUp)] == []
    app.workspace.look(show="tokens", prompt="the", cursor=None)
    app.answered()
    assert [each for each in news if isinstance(each, CatchingUp)] == [(True,), (False,)]
    expected = [row.probability for row in predict(tiny(placement="pre"), "the")]
    assert (app.data.runs()[0].answer.value[0].tolist(), app.playback.catching_up) == (
        expected,
        False,
    )


def test_answers_stay_up_while_the_cursor_moves_and_old_ones_are_let_go(app, monkeypatch):
    monkeypatch.setattr(playback_module, "_MOST_QUESTIONS", 2)
    app.run()
    app.answered()
    for cursor in range(5):
        app.workspace.look(cursor=cursor)
        assert app.data.runs()[0].answer.step == 40
    assert len(app.data.race.answers) == 3
    app.answered()
    assert app.data.runs()[0].answer.step == 5


def test_a_rewind_keeps_the_answers_up_to_its_step_and_no_later_one(app):
    app.run()
    for cursor in (28, 29, 30):  # a step's answer comes after its update
        app.workspace.look(cursor=cursor)
        app.answered()
    app.playback.rewind(30)
    kept = {found.step for by_run in app.data.race.answers.values() for found in by_run.values()}
    assert {step for step in kept if step >= 29} == {29, 30}


def test_the_cursor_and_the_zoom_stay_inside_the_run(app):
    app.run()
    for asked, cursor in ((-4, 0), (38, 38), (39, None)):
        app.workspace.look(cursor=asked)
        assert app.data.view.cursor == cursor
    for asked, steps in (((35, 37), (30, 40)), ((-5, 15), (0, 20)), ((0, 99), ())):
        app.workspace.look(steps=asked)
        assert app.data.view.steps == steps
    app.workspace.look(cursor=8)
    looking.zoom(app.workspace, 0.5)
    assert app.data.view.steps == (4, 24)
    looking.zoom(app.workspace, 1, 0.25)
    assert app.data.view.steps == (9, 29)


def test_a_step_or_a_replay_leaves_the_cursor_and_the_beats_stop(app):
    app.open(tiny(beat=[{"step": 6}]))
    app.advance()
    app.workspace.look(cursor=2)
    app.press("R")
    app.rest()
    assert (app.data.view, app.data.race.step) == (View(step=6), 6)
    app.workspace.look(cursor=2)
    app.step_to(7)
    assert app.data.view == View()


def test_a_step_stops_a_run_and_gives_up_what_an_edit_owes(app, monkeypatch):
    app.run()
    monkeypatch.setattr(playback_module, "COST_A_SECOND", 0.1)
    app.type("seed", "2")
    app.step_to(1)
    assert (app.playback.pending_until, app.state) == (0, "")
    app.playback.set_pace("Slow motion")
    app.press("Space", "S")
    assert not app.playback.playing


def test_a_rewind_needs_a_cursor_and_drops_it(app):
    app.run()
    app.press("W")
    assert ("first drag the time cursor" in app.message, app.data.step) == (True, 40)
    app.workspace.look(cursor=9)
    app.press("W")
    assert (app.data.view.cursor, app.data.step) == (None, 9)
    app.answered()


@pytest.mark.rehearsal
def test_the_keys_act_on_a_replayed_cell_and_the_own_race_comes_back(app):
    app.open(tiny(**SWEPT))
    looking.show(app.workspace, "train")
    app.step_to(4)
    own = app.losses
    looking.show(app.workspace, "sweep")
    app.run()
    app.workspace.request(min(app.data.sweep.cells))
    app.finish()
    assert "One cell of the sweep" in app.state
    app.press("N")
    app.finish()
    assert app.losses == losses(tiny(placement="pre", seed=1))
    app.press("Backspace")
    assert (app.data.view.show, app.losses, app.document.modified) == ("sweep", own, False)


def test_an_edit_in_the_form_leaves_a_replayed_cell(app):
    app.open(tiny(**SWEPT))
    app.run()
    app.workspace.request(min(app.data.sweep.cells))
    steering.set_setting(app.workspace, "depth", 1)
    assert app.data.race.experiment.plans == tiny(depth=1).plans


def test_a_new_seed_plays_when_nothing_is_on_show_and_moves_the_probes_seeds(app):
    app.press("N")
    app.finish()
    assert app.losses == losses(tiny(seed=1))
    looking.show(app.workspace, "depth")
    playing.new_seed(app.workspace)
    assert (app.workspace.probe.playing, app.document.experiment.grid.seed) == (
        True,
        (5, 6, 7, 8, 9),
    )


def test_the_rate_keys_move_each_runs_own_rate(app):
    app.open(tiny(run=[{"lr": 0.1}, {"placement": "post"}]))
    app.press("+")
    assert [plan.settings.lr for plan in app.data.race.experiment.plans] == [0.15, 1.5e-3]


def test_a_single_value_on_the_steps_axis_replaces_the_runs_own(app):
    looking.show(app.workspace, "sweep")
    steering.set_axis(app.workspace, "steps", [7])
    grid = app.document.experiment.grid
    assert (grid.fixed["steps"], "steps" in grid.axes, len(grid.lr)) == (7, False, 6)


def test_redo_and_a_reset_end_a_what_if(app):
    app.open(tiny(beat=[{"step": 0}]))
    steering.set_setting(app.workspace, "depth", 1)
    app.workspace.undo()
    app.workspace.set_presenting(True)
    for ending, depth in ((app.workspace.redo, 1), (app.lecture.reset, 2)):
        steering.set_setting(app.workspace, "seed", 3)
        assert app.up_next.in_words() == "Back to the beat as rehearsed."
        ending()
        assert app.data.race.experiment.plans == tiny(depth=depth).plans


@pytest.mark.rehearsal
def test_a_what_if_is_worded_by_what_was_done(app):
    app.run()
    app.workspace.set_presenting(True)

    def said(edit):
        app.workspace.edit(edit, "")
        verdict = narration.script(app.lecture).overline
        app.rest()
        outcome = narration.script(app.lecture).page.text
        app.workspace.drop_what_if()
        return verdict, outcome

    verdict, outcome = said(lambda experiment: experiment.with_new_run(placement="admin"))
    assert (verdict.lower(), "before" in outcome) == ("what if: with admin", False)
    assert outcome.lower().startswith("after 40 steps, admin is")
    assert said(lambda experiment: experiment.without_runs([0]))[0].startswith(
        "What if: without pre"
    )
    assert (
        said(lambda experiment: experiment.overridden({"repeats": 2}))[0]
        == "What if: 2 seeds, not 1"
    )
    app.workspace.look(cursor=9)
    ghosts.rewind(app.workspace)
    assert narration.script(app.lecture).overline == "What if: back to step 9"


def test_the_clicker_plays_a_file_with_no_lesson_and_then_moves_on(launch, tmp_path):
    for number in (1, 2):
        (tmp_path / f"{number}-part-{number}.toml").write_text(f"seed = {number}\n{TINY_TOML}")
    (app := launch(tmp_path)).playback.set_pace("Flat out")
    app.press("PgDown")
    app.finish()
    assert app.losses == losses(tiny(seed=1))
    app.press("PgDown")
    assert (app.up_next.in_words(), app.data.race.experiment.plans) == (
        "The end.",
        tiny(seed=2).plans,
    )


def test_space_goes_on_with_the_beat_on_show_and_no_further(app):
    app.open(tiny(beat=[{"step": 5}, {"step": 9}]))
    for index, step in ((0, 5), (1, 9)):
        app.press("Space")
        app.rest()
        assert (app.lecture.index, app.data.race.step) == (index, step)


def test_the_clicker_tries_again_after_a_fault(app, monkeypatch):
    app.open(tiny(beat=[{"says": "Done."}]))
    with monkeypatch.context() as patch:
        patch.setattr(TransformerRun, "advance", lambda *_: 1 / 0)
        app.press("PgDown")
        app.until(lambda: app.playback.problem)
    assert not app.playback.playing
    app.advance()
    assert (app.slide.script.page.text, app.losses) == ("Done.", losses(tiny()))
