"""The console, beside slides in a window. `.ci/two_screens.py` has it on a screen of its own."""

import pytest
from PySide6.QtCore import QRect
from PySide6.QtWidgets import QApplication

from normlab.engine.formats.sources import resolve_source
from normlab.gui.window.screens import mirror_each_other
from tests.gui.driver import spin
from tests.helpers import tiny


def share(app):
    app.menu("Lecture", "Present in a Window")
    app.activate(app.window.presenter.projector)
    app.window.refresh()
    return app.window.stage.notes


@pytest.mark.parametrize(
    ("sign", "expected"),
    [
        (">", "Say why <b>.\n\nChecked against these runs."),
        ("<", "Not seen: It is so.\n\nSay why <b>."),
    ],
)
def test_notes_have_no_code_or_markup(app, sign, expected):
    name = tiny().plans[0].name
    beat = {"says": "It is *so*.", "notes": "Say **why** <b>.", "check": f"loss({name!r}) {sign} 0"}
    app.open(tiny(beat=[beat]))
    console = share(app)
    app.advance()
    assert console.notes.toPlainText() == expected


def test_a_shared_window_can_be_resized_and_outlasts_a_clickers_f5(app):
    share(app)
    (slides := app.window.presenter.projector).resize(800, 450)
    app.press("F5", "Ctrl+Shift+Return")
    spin()
    assert app.window.presenter.projector is slides
    assert (slides.isFullScreen(), app.slide.size().toTuple()) == (False, (800, 450))
    app.press("Esc")
    assert not app.window.presenter.active


@pytest.mark.parametrize("key", ["Ctrl+E", "F1"])
@pytest.mark.parametrize("has_console", [True, False])
def test_dialogs_open_on_the_console_or_else_over_the_slide(app, key, has_console):
    share(app) if has_console else app.press("F5")
    app.activate(slides := app.window.presenter.projector)
    app.press(key)
    assert QApplication.activeModalWidget().parent() is (app.window if has_console else slides)


@pytest.mark.parametrize(
    ("projector", "mirrored"),
    [((0, 0, 1920, 1080), True), ((0, 0, 800, 600), True), ((1919, 0, 1280, 720), False)],
)
def test_which_screens_are_mirrored(projector, mirrored):
    assert mirror_each_other(QRect(0, 0, 1920, 1080), QRect(*projector)) == mirrored


def test_the_next_lesson_goes_by_its_title(launch):
    app = launch(resolve_source("no-norm"))
    app.lecture.show(len(app.lecture.slides) - 1, run=False)
    assert share(app).next.text() == "Next · Lesson: Does the best rate carry over?"


def test_the_clock_runs_through_a_lecture_and_starts_again_with_another(launch):
    console = share(app := launch(resolve_source("why-care")))
    console.began -= 3600
    app.press("Ctrl+PgDown")
    app.until(lambda: console.clock.text().startswith("60:"))
    app.window.startup.open(resolve_source("after-pre-norm"), {})
    app.until(lambda: console.clock.text().startswith("0:"), 5)
