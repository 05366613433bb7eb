"""The What if… list, and the way back to exactly where the lecturer was."""

import pytest
from PySide6.QtWidgets import QApplication

from normlab.engine.formats.sources import lesson_title, what_ifs
from normlab.gui.state import steering
from tests.gui.driver import spin
from tests.helpers import TINY_TOML

BEATS = "[[beat]]\nsays = 'One.'\nstep = 0\n[[beat]]\nsays = 'Two.'\nstep = 6\n"


@pytest.fixture
def lecturer(launch, tmp_path):
    """Presenting the second beat of the second lesson of their own lecture."""
    for name in ("1-first", "2-second", "3-third"):
        (tmp_path / f"{name}.toml").write_text(f"{TINY_TOML}\n{BEATS}")
    app = launch(tmp_path)
    app.playback.set_pace("Flat out")
    app.menu("Lecture", "Present in a Window")
    app.activate()
    app.press("Ctrl+PgDown")
    app.advance()
    return app


def ask(app, number):
    app.window.refresh()
    app.click(app.window.stage.what_if)
    menu = QApplication.activePopupWidget()
    assert [each.text() for each in menu.actions()] == list(map(lesson_title, what_ifs()))
    app.click(menu, menu.actionGeometry(menu.actions()[number]).center().toPointF())
    app.activate()
    assert (app.document.path, app.playback.playing) == (what_ifs()[number], True)


def standing(app):
    playlist, script = app.lecture.playlist, app.slide.script
    timer = app.window.stage.notes.began
    return playlist.source, playlist.position, script, app.data.view, app.losses, timer


@pytest.mark.rehearsal
@pytest.mark.parametrize("key", ["Backspace", "PgUp"])
def test_one_key_returns_to_the_lecture_its_slide_and_its_timer(lecturer, key):
    before = standing(lecturer)
    for number in (0, 1, 0):  # Further questions keep the first one's way back.
        ask(lecturer, number)
    assert lecturer.window.stage.notes.next.text() != "Next · The end."
    lecturer.press(key)
    assert standing(lecturer) == before
    lecturer.press("Ctrl+Z", "PgDown")
    assert lecturer.document.path.name == "3-third.toml"


@pytest.mark.rehearsal
def test_a_what_if_of_the_lecturers_own_outlasts_a_detour(lecturer):
    steering.set_setting(lecturer.workspace, "depth", 1)
    lecturer.rest()
    before = standing(lecturer)
    ask(lecturer, 0)
    lecturer.press("Backspace")
    assert standing(lecturer) == before
    assert (lecturer.workspace.experiment.shared["depth"], lecturer.document.modified) == (1, False)
    lecturer.press("Backspace")
    assert lecturer.slide.script.page.text == "Two."


def test_a_relaunch_during_a_detour_returns_to_the_lecture(lecturer, launch):
    path = lecturer.document.path
    ask(lecturer, 0)
    app = launch()
    assert (app.document.path, app.lecture.playlist.position) == (path, 1)


@pytest.mark.rehearsal
def test_choosing_another_lesson_ends_the_detour(lecturer):
    ask(lecturer, 0)
    lecturer.lecture.playlist.go_to(2)
    lecturer.press("Backspace")
    assert (lecturer.document.path.name, lecturer.window.detour.origin) == ("3-third.toml", "")


def test_all_settings_comes_out_from_behind_the_editor(lecturer):
    for _ in range(2):
        lecturer.press("Ctrl+Shift+L")
        lecturer.click(lecturer.window.stage.all_settings)
        lecturer.window.refresh()
        spin(20)
        dock = lecturer.window.dock  # Qt moves a dock that is behind a tab out of the window.
        assert dock.isVisible() and dock.x() >= 0
        assert lecturer.form.isVisible()
