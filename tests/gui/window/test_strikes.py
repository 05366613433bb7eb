"""Incidents, struck from the keyboard while the runs train."""

import pytest

from normlab import engine
from normlab.engine.experiments.incident import Incident
from normlab.engine.formats.sources import LAB_FILE, lesson_id
from normlab.gui.state import steering
from tests.gui.driver import layout_faults, words_of
from tests.helpers import tiny


def incidents(app):
    return [plan.incidents for plan in app.workspace.experiment.plans]


def losses_of(source):
    result = engine.run(engine.load_experiment(source))
    return [history.loss.tobytes() for history in result.histories]


@pytest.mark.parametrize(
    ("key", "kind", "mark"),
    [
        ("J", "junk", "5 junk batches"),
        ("Shift+J", "repeated", "5 batches of repeats"),
        ("O", "lost-optimizer", "an optimiser restart"),
    ],
)
def test_a_key_strikes_the_next_step_and_trains_nothing_again(app, key, kind, mark):
    app.step_to(4)
    generation = app.playback.generation
    app.press(key)
    assert incidents(app) == [(Incident(4, kind),)] * 2
    assert (app.playback.generation, app.data.step, app.playback.playing) == (generation, 4, False)
    assert mark in words_of(app.slide)
    app.data.tells_incidents = False
    app.workspace.changed.emit()
    assert mark not in words_of(app.slide)
    app.press("Ctrl+Z")
    assert incidents(app) == [(), ()]


@pytest.mark.rehearsal
def test_replay_save_and_a_png_repeat_a_strike(app, tmp_path):
    spared = losses_of(app.document.path)
    app.step_to(4)
    app.press("J")
    app.run()
    struck = app.losses
    assert struck != spared
    app.press("R")
    app.finish()
    assert app.losses == struck
    app.press("Ctrl+S")
    app.export(tmp_path / "struck.png")
    assert losses_of(app.document.path) == losses_of(tmp_path / "struck.png") == struck


def test_strikes_in_a_row_add_up_or_wait_their_turn(app):
    app.step_to(2)
    app.press("J", "J", "Shift+J", "O")
    assert incidents(app)[0] == (
        Incident(2, "junk", 10),
        Incident(2, "lost-optimizer"),
        Incident(12, "repeated"),
    )
    assert not layout_faults(app.slide)
    app.menu("Run", "Forget")
    assert incidents(app) == [(), ()]


def test_a_strike_that_has_no_room_to_add_up_waits_too(app):
    app.step_to(2)
    app.press("J", "Shift+J", "J")
    assert incidents(app)[0] == (Incident(2, "junk"), Incident(7, "repeated"), Incident(12, "junk"))


def test_before_training_a_strike_says_what_to_do(app):
    app.press("J")
    assert incidents(app) == [(), ()]
    assert "Press Play" in app.message


def test_finished_runs_go_on_to_meet_it_and_one_undo_takes_it_all_back(launch):
    app = launch()
    app.window.startup.open(LAB_FILE, {"depth": 1, "width": 8, "batch": 2, "steps": 10})
    app.playback.set_pace("Flat out")
    app.run()
    before = app.workspace.experiment
    app.click(app.sidebar.strikes.kinds["junk"])
    app.until(lambda: app.data.step > 15)
    assert incidents(app) == [(Incident(10, "junk"),)] * 2
    app.press("Ctrl+Z")
    assert app.workspace.experiment == before


def test_rewind_and_skip_gives_the_spared_run_over_the_ruined_one(app):
    spared = losses_of(app.document.path)
    app.step_to(4)
    app.press("J")
    app.window.refresh()
    assert not app.sidebar.strikes.skip.isVisible()
    app.run()
    struck = app.losses
    app.click(app.sidebar.strikes.skip)
    app.finish()
    assert app.losses == spared
    ghosts = app.data.race.ghosts
    assert [ghost.start for ghost in ghosts] == [4, 4]
    assert [history.loss.tobytes() for history in ghosts.values()] == struck
    assert "earlier: 5 junk batches" in words_of(app.slide)
    app.press("Ctrl+Z")
    app.rest()
    assert (app.losses, app.data.race.ghosts) == (struck, {})


def test_a_mark_names_the_run_that_it_struck_and_leaves_with_it(app):
    app.open(app.workspace.experiment.with_incidents([[], [Incident(3, "junk", 1)]]))
    assert "1 junk batch (post-norm)" in words_of(app.slide)
    app.workspace.look(hide=("post",))
    assert not app.chart.incident_bands()


def test_in_a_presented_lesson_it_is_a_what_if(app):
    app.open(tiny(beat=[{"says": "Before.", "step": 0}, {"says": "So far, so good.", "step": 6}]))
    app.press("F5")
    app.activate(app.window.presenter.projector)
    app.advance()
    rehearsed = app.losses
    app.press("J")
    app.finish()
    app.until(lambda: "(before: " in app.slide.script.page.text, 20)
    assert "What if: 5 junk batches at step 6" in words_of(app.slide)
    assert not app.document.experiment.runs[0].incidents
    app.press("Backspace")
    assert (incidents(app), app.losses) == ([(), ()], rehearsed)


@pytest.mark.rehearsal
def test_junk_at_a_safe_rate_ruins_the_labs_post_norm_and_why_leads_to_its_lesson(launch):
    def train_to(step):
        app.playback.play(hurry=True, until=step)
        app.rest()

    app = launch()
    train_to(250)
    steering.set_setting(app.workspace, "lr", 5e-3)
    train_to(330)
    app.press("J", "J")
    train_to(440)
    assert "After 10 junk batches, post-norm has collapsed" in words_of(app.slide)
    assert not layout_faults(app.slide)
    app.click(app.window.stage.why)
    assert lesson_id(app.document.path) == "bad-batches"
    app.press("Backspace")
    assert incidents(launch()) == [(Incident(330, "junk", 10),)] * 2
