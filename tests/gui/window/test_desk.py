"""The desk, as a student uses it."""

import gc
import weakref

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QLineEdit,
    QScrollBar,
    QWidget,
)

from normlab.engine.experiments.view import VIEWS
from normlab.engine.formats.sources import resolve_source
from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.settings.stops import SLIDER_KEYS, stops
from normlab.engine.settings.table import SETTINGS, Settings
from normlab.engine.wording.option_help import OPTION_HELP
from normlab.gui.state import threads
from tests.helpers import TINY_TOML, losses, tiny

LESSON = """
[lesson]
question = "Which learns?"
choices = ["pre-norm", "post-norm", "neither"]
answer = "C"
sliders = ["depth", "lr"]

[[beat]]
ask = true
paragraph = "Look at the wiring."

[[beat]]
step = 5
answer = true
says = "Not yet."
check = 'loss("pre") > 0'
paragraph = "Five steps are too few."

[[beat]]
says = "A false one."
check = 'loss("pre") < 0'
paragraph = "This must not be shown."
"""


@pytest.fixture
def student(launch, tmp_path):
    (path := tmp_path / "lesson.toml").write_text(TINY_TOML + LESSON)
    (app := launch(path)).playback.set_pace("Flat out")
    app.window.refresh()
    return app


def controls(app):
    app.window.refresh()
    QApplication.processEvents()
    kinds = QAbstractButton | QAbstractSlider | QComboBox | QLineEdit
    return [
        each
        for each in app.window.findChildren(QWidget)
        if isinstance(each, kinds) and each.isVisible() and not isinstance(each, QScrollBar)
    ]


def places(app):
    return {each: each.mapTo(app.window, QPoint()) for each in controls(app)}


def explanation(app):
    app.window.refresh()
    paragraph = app.window.stage.under.paragraph
    return paragraph.toPlainText().strip() if paragraph.isVisible() else ""


@pytest.mark.parametrize("source", ["lab", "why-care"])
def test_the_first_screens_have_few_controls_and_tab_reaches_each(launch, source):
    app = launch(resolve_source(source))
    shown = controls(app)
    reached = set()
    for _ in range(40):
        app.press("Tab")
        reached.add(QApplication.focusWidget())
    assert 8 < len(shown) <= 22
    assert [each.accessibleName() for each in shown if each not in reached] == []


def test_every_control_of_every_view_has_a_name(app):
    for name in VIEWS:
        app.show(name)
        assert [each for each in controls(app) if not each.accessibleName()] == []


def test_no_control_moves_as_others_appear(student):
    before = places(student)
    student.advance()
    student.press("[", "+")
    student.window.tell("A message.")
    after = places(student)
    assert len(after) > len(before) + 2
    assert [
        each.accessibleName() for each in before if after.get(each, before[each]) != before[each]
    ] == []


def test_a_slider_retrains_and_the_lesson_can_be_put_back(student):
    student.advance()
    sliders = student.sidebar.sliders
    assert (sliders.keys, student.sidebar.reset.isVisible()) == (["depth", "lr"], False)
    depth = student.document.experiment.plans[0].settings.depth
    sliders.rows["depth"].slider.setFocus()
    student.press("Right")
    student.until(lambda: student.document.modified)
    student.rest()
    assert student.losses == losses(tiny(depth=depth + 1, steps=5))
    assert (sliders.rows["depth"].value.text(), explanation(student)) == (str(depth + 1), "")
    student.click(student.sidebar.reset)
    student.until(lambda: explanation(student) == "Five steps are too few.")


def test_a_student_answers_first_and_reads_only_what_holds(student):
    assert explanation(student).endswith("Left and Right keys. Look at the wiring.")
    student.window.grab()
    vote = student.window.stage.vote
    student.click(vote, vote.boxes()["A"].center())
    student.press("Right")
    assert explanation(student).startswith("You chose B. Press Next")
    student.advance()
    assert explanation(student) == "You chose B, but it is C. Five steps are too few."
    student.advance()
    assert explanation(student) == ""
    dots = student.window.stage.dots
    student.click(dots, dots.centres()[0])
    assert student.lecture.index == 0


def test_all_settings_is_remembered_and_is_open_for_a_plain_file(student, launch):
    assert not student.form.isVisible()
    student.press("Ctrl+N")
    student.window.refresh()
    assert student.form.isVisible()
    student.press("Ctrl+Shift+T")
    student.window.refresh()
    assert not student.form.isVisible()
    student.click(student.sidebar.all_settings)
    again = launch()
    again.window.refresh()
    assert (again.document.experiment.lesson is not None, again.form.isVisible()) == (True, True)


def test_play_skips_no_slide_and_the_list_shows_where_you_are(launch):
    app = launch()
    app.press("Ctrl+2", "Space")
    assert app.lecture.index == 1
    (menu := app.window.toolbar.lessons.menu()).aboutToShow.emit()
    menu.actions()[1].trigger()
    menu.aboutToShow.emit()
    assert [each.text() for each in menu.actions() if each.isChecked()] == [
        "2   The breaking point"
    ]


@pytest.mark.parametrize("schedule", ["ramp", "cosine", "linear"])
def test_a_schedule_cut_short_shows_the_rate_that_it_reaches(app, schedule):
    change = {"step": 10, "lr": 1e-4}
    app.open(tiny(schedule=schedule, lr=0.01, lr_end=0.17, steps=21, change=change))
    app.window.refresh()
    share = {"cosine": 0.4218, "linear": 0.45}.get(schedule)
    reached = 0.01 + 0.16 * share if share else 0.01 * 17**0.45
    assert float(app.field("lr_end").text()) == pytest.approx(reached, rel=2e-3)
    assert not app.window.stage.options.switches["forget"].isVisible()
    app.type("lr_end", "0.02")
    assert app.document.experiment.plans[0].rate_at(9) == pytest.approx(0.02)


def test_a_new_axis_takes_the_keys_and_the_place_of_its_field(app):
    app.show("sweep")
    width = app.field("width")
    app.window.refresh()
    assert (width.isVisible(), app.field("lr").isVisible()) == (True, False)
    menu = app.sidebar.grid_forms[app.workspace.sweep].add.menu()
    next(each for each in menu.actions() if each.text() == "Width").trigger()
    app.window.refresh()
    QTest.keyClicks(QApplication.focusWidget(), "32, 64\r")
    app.window.refresh()
    assert app.document.experiment.grid.axes["width"] == (32, 64)
    assert (app.data.view.show, width.isVisible()) == ("sweep", False)


@pytest.mark.tables
def test_every_stop_is_a_valid_value_and_every_option_has_help():
    for key in SLIDER_KEYS:
        for value in filter(None, stops(key, getattr(Settings(), key))):
            assert SETTINGS[key].kind.parse(key, value) == value
    assert OPTION_HELP["placement"].keys() == PLACEMENTS.keys()
    assert OPTION_HELP["architecture"].keys() == ARCHITECTURES.keys()


def test_a_student_who_strays_or_waits_is_told_what_to_do(student):
    student.playback.set_pace("Slow motion")
    student.press("PgDown")
    student.window.refresh()
    stage = student.window.stage
    assert (stage.next.text(), stage.vote.isVisible()) == ("Hurry", True)
    student.advance()
    student.show("blocks")
    assert (explanation(student), stage.next.text()) == ("", "Next")
    student.click(stage.options.switches["return"])
    assert explanation(student) == "Five steps are too few."


@pytest.mark.parametrize("view", ["train", "depth"])
def test_a_closed_window_frees_its_runs(launch, view):
    app = launch()
    app.show(view)
    app.window.refresh()
    race = weakref.ref(app.data.race)
    del app
    launch()
    assert threads.stop_all(5)
    gc.collect()
    assert race() is None
