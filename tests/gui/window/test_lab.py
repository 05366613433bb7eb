"""The first screen, used as a newcomer would."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractSlider, QComboBox, QLineEdit

from normlab import engine
from normlab.engine.formats.sources import LAB_FILE, lesson_id
from normlab.engine.training.verdicts import Verdict
from normlab.gui.panels.equation_field import EquationField
from tests.gui.driver import layout_faults, spin, words_of
from tests.helpers import TINY_TOML

# The lab's own ramp, on a model that trains in a moment.
SMALL = {"depth": 1, "width": 8, "batch": 2, "context": 4, "steps": 40}


@pytest.fixture
def lab(launch):
    app = launch()
    app.window.startup.open(LAB_FILE, SMALL)
    app.playback.set_pace("Flat out")
    app.window.refresh()
    return app


def controls_of(window):
    kinds = QAbstractButton, QAbstractSlider, QComboBox, QLineEdit, EquationField
    widgets = [each for kind in kinds for each in window.findChildren(kind) if each.isVisible()]
    return [each.accessibleName() for each in widgets] + window.menuBar().actions()


def rate_slider(app):
    app.window.refresh()
    return app.sidebar.sliders.rows["lr"]


def handle_of(slider):
    share = slider.value() / slider.maximum()
    return QPoint(round(8 + share * (slider.width() - 16)), slider.height() // 2)


def rates(app):
    return app.data.race.histories[0].lr


def test_it_has_at_most_22_controls_with_its_menus_even_after_a_strike(lab):
    for key in ("Space", "-", "J"):
        lab.press(key)
        lab.finish()
        lab.window.refresh()
        assert len(controls_of(lab.window)) <= 22
    assert lab.sidebar.strikes.skip.isVisible()
    assert lab.sidebar.widget().width() <= lab.sidebar.viewport().width()


def test_coming_from_the_sorter_offers_to_add_the_view_and_keeps_to_22_controls(lab):
    toolbar = lab.window.toolbar
    for key in ("Space", "J"):
        lab.press(key)
        lab.finish()
    lab.press("Ctrl+4", "Ctrl+1")
    lab.window.refresh()
    assert toolbar.add_view.isVisible()
    assert lab.sidebar.strikes.skip.isVisible()
    assert len(controls_of(lab.window)) <= 22

    lab.press("Ctrl+2", "Ctrl+1")
    lab.window.refresh()
    assert (toolbar.add_view.isVisible(), toolbar.export.isVisible()) == (False, True)


def test_a_first_launch_shows_the_lab_at_rest(launch):
    app = launch()
    assert "Press Play" in words_of(app.slide)
    assert (app.workspace.in_lab, app.playback.started) == (True, False)
    assert app.sidebar.sliders.keys == ["lr", "depth", "warmup"]
    assert not app.window.stage.why.isVisible()


@pytest.mark.rehearsal
def test_one_press_collapses_post_norm_and_turning_the_rate_down_does_not_bring_it_back(launch):
    app = launch()
    app.playback.set_pace("Flat out")
    app.run()
    pre, post = app.data.race.histories
    assert (pre.verdict(), post.verdict().failed) == (Verdict.LEARNING, True)
    assert not layout_faults(app.slide)
    assert app.window.stage.why.isVisible()

    collapsed_at = len(post)
    app.press(*["-"] * 9)
    app.until(lambda: app.data.step > collapsed_at + 150)
    app.press("Space")
    app.window.refresh()
    pre, post = app.data.race.histories
    assert post.lr[-1] < 0.005
    assert pre.mean_loss[-1] + 1 < post.mean_loss[-1]
    assert len(controls_of(app.window)) <= 22


@pytest.mark.rehearsal
def test_the_rate_slider_follows_the_ramp_until_it_is_held(lab):
    first = rate_slider(lab).slider.value()
    lab.step_to(20)
    row = rate_slider(lab)
    assert row.slider.value() > first
    assert float(row.value.text()) == pytest.approx(rates(lab)[-1], rel=0.01)

    lab.playback.set_pace("Slow")
    lab.press("Space")
    QTest.mousePress(row.slider, Qt.MouseButton.LeftButton, pos=handle_of(row.slider))
    (held,) = lab.workspace.experiment.plans[0].changes
    lab.playback.set_pace("Flat out")
    lab.until(lambda: lab.data.step > held.step + 5)
    assert set(rates(lab)[held.step :]) == {held.value}
    QTest.mouseRelease(row.slider, Qt.MouseButton.LeftButton)


def test_a_drag_steers_the_run_before_the_hand_rests(lab):
    lab.step_to(5)
    slider = rate_slider(lab).slider
    lab.playback.set_pace("Slow")
    lab.press("Space")
    QTest.mousePress(slider, Qt.MouseButton.LeftButton, pos=handle_of(slider))
    (held,) = lab.workspace.experiment.plans[0].changes
    for wobble in (0, 12) * 6:
        QTest.mouseMove(slider, QPoint(slider.width() - 40 + wobble, 10))
        spin(25)
    assert lab.workspace.experiment.plans[0].changes[-1].value > 10 * held.value
    QTest.mouseRelease(slider, Qt.MouseButton.LeftButton)


def test_a_rate_set_at_rest_is_steady(lab):
    rate_slider(lab).slider.setFocus()
    lab.press("Right", "Right")
    spin()
    chosen = float(rate_slider(lab).value.text())
    lab.run()
    assert set(rates(lab)) == {chosen}


@pytest.mark.rehearsal
def test_a_rate_set_after_the_end_goes_on_and_its_figure_reruns(lab, tmp_path):
    lab.run()
    before, generation = rates(lab).copy(), lab.playback.generation
    lab.press("-")
    lab.finish()
    assert lab.playback.generation == generation  # Nothing was trained again.
    assert np.array_equal(rates(lab)[:40], before)
    assert len(rates(lab)) > 200 and rates(lab)[-1] < before[-1]

    lab.export(tmp_path / "lab.png")
    exported = engine.load_experiment(tmp_path / "lab.png")
    assert exported.view.show == "lab"
    records = list(engine.train(exported))
    for shown in lab.data.race.histories:
        again = [r for r in records if r.run == shown.plan.name]
        assert [record.loss for record in again] == list(shown.loss)
        assert again[-1].verdict is shown.verdict()

    lab.press("Ctrl+Z")
    assert (lab.workspace.experiment.steps, lab.workspace.experiment.plans[0].changes) == (40, ())


@pytest.mark.rehearsal
def test_a_change_near_the_end_lengthens_runs_that_are_still_playing(lab):
    lab.step_to(39)
    lab.press("Space", "-")
    lab.finish()
    assert lab.data.step == lab.workspace.experiment.steps > 200


@pytest.mark.parametrize("way_back", ["link", "clicker"])
def test_why_opens_the_explanation_and_back_finds_the_lab_as_it_was(lab, way_back):
    lab.run()
    losses = lab.losses
    lab.menu("Lecture", "Why?")
    lab.window.refresh()
    assert lesson_id(lab.document.path) == "lost-input"
    lab.click(lab.window.stage.way_back) if way_back == "link" else lab.press("PgUp")
    assert (lab.workspace.in_lab, lab.data.view.show, lab.losses) == (True, "lab", losses)
    lab.click(lab.window.toolbar.lectures)
    lab.window.refresh()
    assert (lab.lecture.playlist.position, lab.window.stage.way_back.isVisible()) == (0, False)


def test_a_visit_to_the_lab_keeps_the_place_in_a_lecture_of_your_own(lab, tmp_path):
    for name in ("1-first", "2-second"):
        beats = "[[beat]]\nsays = 'One.'\nstep = 0\n[[beat]]\nsays = 'Two.'\nstep = 0\n"
        (tmp_path / f"{name}.toml").write_text(f"{TINY_TOML}\n{beats}")
    lab.drop(tmp_path)
    lab.press("PgDown", "PgDown", "PgDown", "Ctrl+1")
    lab.menu("Lecture", "Why?")
    lab.press("PgUp", "Ctrl+2")
    assert (lab.document.path.name, lab.lecture.index) == ("2-second.toml", 1)


@pytest.mark.rehearsal
def test_a_relaunch_returns_to_the_lab_or_the_lesson(lab, launch):
    edited = lab.workspace.experiment
    lab.press("Ctrl+2")
    app = launch()
    assert lesson_id(app.document.path) == "why-care"
    app.press("Ctrl+1")
    app = launch()
    assert (app.workspace.in_lab, app.data.view.show) == (True, "lab")
    assert app.workspace.experiment == edited
    app.window.refresh()
    app.click(app.sidebar.reset)
    assert app.workspace.experiment == engine.load_experiment("lab")


def test_presenting_shows_the_lab_to_the_class_and_its_sliders_to_the_lecturer(lab):
    lab.menu("Lecture", "Present in a Window")
    lab.activate(lab.window.presenter.projector)
    lab.run()
    sliders = lab.window.stage.sliders
    assert (sliders.isVisible(), sliders.keys) == (True, ["lr", "depth", "warmup"])
    lab.click(sliders.rows["depth"].slider)
    lab.rest()
    assert lab.workspace.experiment.plans[0].settings.depth == 2
    assert lab.workspace.what_if is None and "tokens apart" in words_of(lab.slide)


def test_the_class_is_told_what_the_form_has_changed_in_the_lab(launch):
    app = launch()
    app.menu("Lecture", "Present in a Window")
    assert "What if" not in words_of(app.slide)
    app.choose("optimizer", "SGD")
    assert "SGD" in words_of(app.slide) and not layout_faults(app.slide)
