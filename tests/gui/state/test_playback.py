import multiprocessing
import time
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from normlab.engine.base.machine import available_cores
from normlab.engine.experiments.plan import Ghost
from normlab.engine.training import textbook
from normlab.gui.plot_data import SocketClick
from tests.gui.driver import words_of
from tests.helpers import kill_workers, losses, tiny


def cards_of(app):
    app.window.refresh()
    return app.window.stage.under.evidence.cards


def ghost_losses(app):
    return [history.loss.tobytes() for history in app.data.race.ghosts.values()]


def test_space_streams_every_step_and_replay_is_identical(app):
    app.run()
    assert app.losses == losses(tiny())
    app.answered()
    assert [len(card.sample) for card in cards_of(app)] == [60, 60]
    assert "Validation loss" in cards_of(app)[0].sentence
    app.press("R")
    app.finish()
    assert app.losses == losses(tiny())
    app.press("N")
    app.finish()
    assert app.losses == losses(tiny(seed=1))


@pytest.mark.rehearsal
def test_what_a_model_writes_changes_while_it_trains(app):
    app.open(tiny(steps=5000), pace="Brisk")
    app.press("Space")
    samples = set()

    def has_changed_twice():
        samples.add(cards_of(app)[0].sample)
        return len(samples - {""}) >= 3

    app.until(has_changed_twice)
    assert app.workspace.work.playing


@pytest.mark.rehearsal
def test_every_control_gives_the_same_bits_on_worker_processes_that_keep_dying(app):
    app.open(tiny(steps=700))
    app.step_to(5)
    assert (
        len(multiprocessing.active_children()) == min(2, available_cores())
        or available_cores() == 1
    )
    app.press("Up", "Space")
    app.until(lambda: app.data.step > 150)
    kill_workers()
    app.type("clip", "0.2")
    app.finish()
    app.workspace.look(cursor=100)
    app.press("2")
    app.answered()
    kill_workers()
    app.press("W")
    app.run()
    assert [change.key for change in app.document.experiment.plans[0].changes] == ["lr", "clip"]
    assert app.losses == ghost_losses(app) == losses(app.document.experiment)


def test_pause_and_single_step(app):
    app.open(tiny(placement="pre", steps=100_000), pace="Brisk")
    app.press("Space")
    app.until(lambda: app.data.step > 3)
    app.press("Space", "Up")  # the change is answered after every step that was under way
    app.until(lambda: app.document.modified)
    paused_at = app.document.experiment.plans[0].changes[0].step
    app.press("S", "S", "Down")
    app.until(lambda: app.data.step >= paused_at + 2)
    app.answered()
    assert app.data.step == paused_at + 2


@pytest.mark.rehearsal
def test_optimiser_settings_change_mid_run_and_are_marked_recorded_and_replayed(app):
    app.step_to(5)
    app.press("Up", "Up")
    app.step_to(9)
    app.type("lr", "0,03")
    app.type("beta2", "0.9")
    app.run()
    expected = tiny(change=[{"step": 5, "lr": 2e-3}, {"step": 9, "lr": 3e-2, "beta2": 0.9}])
    assert (app.document.experiment, app.state) == (expected, "")
    assert app.losses == losses(expected) != losses(tiny())
    assert "beta2 0.9" in words_of(app.slide)
    app.press("R")
    app.finish()
    assert app.losses == losses(expected)


def test_the_slider_changes_the_rate_mid_run(app):
    app.step_to(2)
    app.form.slider.setFocus()
    app.press("Right")
    app.until(lambda: app.document.modified)
    assert app.document.experiment.plans[0].changes == ((2, "lr", 1.1e-3),)


def test_repeats_are_judged_together_and_can_be_shown_apart(app):
    app.type("lr", "1e30")
    app.type("repeats", "3")
    app.run()
    assert [card.heading for card in cards_of(app)] == [
        f"{name}: × diverged on 3 of 3" for name in ("pre-norm", "post-norm")
    ]
    app.type("lr", "1e-2")
    app.finish()
    app.press("Shift+K")
    line, together = app.chart.lines[0], len(app.chart.curves)
    assert (line.seeds.shape[0], line.losses.tolist()) == (
        3,
        np.median(line.seeds, axis=0).tolist(),
    )
    app.press("I")
    assert (together, len(app.chart.curves)) == (2, 8)


def socket(app, name):
    return next(t.box.center() for t in app.chart.targets if t.request == SocketClick(0, name))


def test_two_clicks_turn_post_norm_into_pre_norm(app):
    app.open(tiny(placement="post"))
    app.run()
    app.press("3")
    for name in ("out", "in"):
        app.click(app.chart, socket(app, name))
    app.run()
    assert app.losses == losses(tiny(placement="pre"))


@pytest.mark.parametrize("placement", ["deepnorm", "rezero"])
def test_clicking_a_socket_twice_changes_nothing(app, placement):
    app.open(tiny(placement=placement))
    app.step_to(1)
    app.press("3")
    place = socket(app, "in")
    for modified in (True, False):
        app.click(app.chart, place)
        assert app.document.modified == modified


@pytest.mark.rehearsal
def test_rewind_keeps_the_abandoned_future_as_a_ghost(app):
    app.run()
    original = app.losses
    app.click(app.chart, QPointF(app.chart.across(35), app.chart.frame.bottom() - 3))
    assert app.data.view.cursor == 35
    app.press("W")
    assert app.data.step == 35
    app.run()
    assert app.losses == original
    app.press("Shift+K", *["["] * 9, "W", "Down")
    app.run()
    assert app.losses == losses(tiny(change=[{"step": 30, "lr": 7e-4}]))
    assert (ghost_losses(app), {ghost.start for ghost in app.data.race.ghosts}) == (original, {30})


def test_kept_curves_outlive_a_restart_and_are_not_called_the_same_race(app):
    app.run()
    app.press("K", "N")
    app.finish()
    assert ghost_losses(app) == losses(tiny())
    assert "pre-norm, earlier · seed 0" in words_of(app.slide)
    assert "Same initial weights" not in words_of(app.slide)


def test_a_long_ghost_waits_to_be_asked(app):
    plan = tiny(steps=1_000_000).plans[0]
    app.open(
        replace(tiny(), ghosts=(long := Ghost(plan, 0, 1_000_000), short := Ghost(plan, 0, 9)))
    )
    app.until(lambda: len(app.data.race.ghosts[short]) == 9)
    assert (len(app.data.race.ghosts[long]), "1,000,000 steps" in app.state) == (0, True)
    app.click(app.window.stage.state.buttons[0])
    app.until(lambda: len(app.data.race.ghosts[long]))


def test_the_textbook_model_is_labelled(app):
    app.opener.new()
    app.choose("model", textbook.LABEL)
    app.type("lr", "1e-2")
    app.run()
    assert [history.verdict() for history in app.data.race.histories] == ["learning", "diverged"]
    assert all("Scripted" in card.sentence for card in cards_of(app))
    for key in "17820":
        app.press(key)
        assert textbook.LABEL in words_of(app.slide)


def test_steps_of_an_abandoned_run_never_reach_the_next(app):
    for seed in range(8):
        app.open(tiny(seed=seed))
        app.workspace.play()
        time.sleep(0.03)  # the worker reports, but the window does not hear it yet
    app.finish()
    assert app.losses == losses(tiny(seed=7))


def test_ctrl_q_closes_mid_run(app):
    app.open(tiny(steps=1_000_000))
    app.press("Space")
    app.until(lambda: app.data.step)
    app.press("Ctrl+Q")
    assert not app.window.isVisible()


def test_a_new_rate_says_which_later_change_it_replaces(app):
    app.open(tiny(change=[{"step": 30, "lr": 0.1}]))
    app.step_to(2)
    app.press("-")
    app.until(lambda: "was to come at step 30" in app.message)
    assert app.document.experiment.plans[0].changes == ((2, "lr", 7e-4),)


def test_a_sample_with_no_spaces_still_shows_on_its_card(app):
    app.run()
    app.answered()
    (answers,) = app.data.race.answers.values()
    answers[0] = answers[0]._replace(value="x" * 200)
    app.window.refresh()
    (evidence := app.window.stage.under.evidence).grab()
    assert any(each.text.startswith("writes: xxx") for each in evidence.written)
