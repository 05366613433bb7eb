import os
import shutil
from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from normlab.engine import load_experiment
from normlab.gui.panels.fold import Fold
from tests.gui.driver import spin
from tests.helpers import losses, tiny

RUNS = [
    {"name": 'the "good" one', "placement": "pre"},
    {"name": "it's \\ hot", "placement": "post", "lr": 0.3},
]


def editor_of(app, experiment):
    app.open(experiment)
    app.press("Ctrl+Shift+L")
    if os.name == "nt":  # Under Wine, any Qt window loses the focus when it first paints a list.
        spin(300)
        app.activate()
    return app.window.editor


def beats_of(app):
    return app.window.workspace.document.experiment.lesson.beats


def tick(app, check):
    check.box.setFocus()
    app.press("Return")


@pytest.mark.parametrize("show", ["signal", "map"])
def test_the_box_waits_for_the_runs_and_then_writes_a_check_that_holds(app, show):
    beat = {"says": "So.", "show": show, "step": 30}
    grid = {"lr": [1e-2, 100], "depth": [1, 2]}
    check = editor_of(app, tiny(run=RUNS, beat=[beat], sweep=grid)).beat.check
    assert (check.box.isEnabled(), check.words.text()[:4]) == (False, "Play")
    (lecture := app.window.lecture).show(0)
    app.until(check.box.isEnabled)
    tick(app, check)
    app.until(lecture.findings)
    assert [finding.holds for finding in lecture.findings()] == [True]
    assert check.box.isChecked()
    assert all(f"• {run['name']} " in check.words.text() for run in RUNS)
    tick(app, check)
    assert beats_of(app)[0].check == ""


def test_a_check_that_the_runs_have_left_behind_is_marked_and_renewed(app):
    old = 'verdict("pre") == "diverged"'
    form = editor_of(
        app, tiny(beat=[{"says": "So.", "check": old}, {"says": "Too.", "check": old}])
    ).beat
    assert (form.check.box.isChecked(), form.check.warning.isVisible()) == (True, False)
    app.window.lecture.show(0)
    app.until(form.check.renew.isVisible)
    assert "pre-norm has diverged" in form.check.words.text()
    assert ["⚠" in form.beats.item(row).text() for row in (0, 1)] == [True, True]
    app.click(form.check.renew)
    assert ["⚠" in form.beats.item(row).text() for row in (0, 1)] == [False, True]
    assert (form.check.box.isChecked(), form.check.warning.isVisible()) == (True, False)
    app.window.setFocus()
    app.press("Ctrl+Z")
    assert beats_of(app)[0].check == old


def test_editing_the_runs_makes_a_ticked_check_stale(app):
    check = editor_of(app, tiny(beat=[{"says": "So."}])).beat.check
    app.window.lecture.show(0)
    app.until(check.box.isEnabled)
    tick(app, check)
    assert not check.renew.isVisible()
    app.document.edit(lambda experiment: replace(experiment, runs=experiment.runs[:1]), "Removing")
    assert check.renew.isVisible()
    app.window.lecture.show(0)
    app.until(check.renew.isEnabled)
    app.click(check.renew)
    assert ("post" in beats_of(app)[0].check, check.box.isChecked()) == (False, True)


def test_a_typed_check_is_shown_and_goes_only_when_it_is_removed(app):
    typed = 'verdict("pre") == "learning" and loss("post") > 0'
    check = editor_of(app, tiny(beat=[{"says": "So.", "check": typed}])).beat.check
    app.window.lecture.show(0)
    app.until(app.window.lecture.findings)
    assert (typed in check.words.text(), check.box.isEnabled()) == (True, False)
    app.click(check.remove)
    assert (beats_of(app)[0].check, check.box.isEnabled()) == ("", True)
    app.window.setFocus()
    app.press("Ctrl+Z")
    assert beats_of(app)[0].check == typed


def test_a_slide_with_no_trained_runs_has_nothing_to_hold(app):
    check = editor_of(app, tiny(beat=[{"says": "So.", "show": "blocks"}])).beat.check
    assert (check.box.isEnabled(), "no trained runs" in check.words.text()) == (False, True)


def test_one_beat_asks_and_another_reveals_the_answer(app):
    beats = [{"says": "One.", "answer": True}, {"says": "Two."}, {"says": "Three."}]
    form = editor_of(app, tiny(lesson={"question": "Which?"}, beat=beats)).beat
    for downs, role in ((2, "answer"), (1, "ask")):
        form.beats.setFocus()
        app.press("Home", *["Down"] * downs)
        form.roles[role].setFocus()
        app.press("Return")
        assert app.window.lecture.beat is beats_of(app)[downs]
    assert [(b.ask, b.answer) for b in beats_of(app)] == [(0, 0), (1, 0), (0, 1)]
    app.window.setFocus()
    app.advance()
    assert form.boxes["says"].toPlainText() == "Three."


def test_the_paragraph_and_the_sliders_are_edited(app):
    editor = editor_of(app, tiny(beat=[{"says": "So."}]))
    for widget in (editor.lesson.sliders[0], box := editor.beat.boxes["paragraph"]):
        editor.reveal(widget)
    QTest.keyClicks(box, "At home.")
    app.choose(editor.lesson.sliders[1], "No slider")
    lesson = app.window.workspace.document.experiment.lesson
    assert (lesson.beats[0].paragraph, lesson.sliders) == ("At home.", ("lr", "warmup"))


def test_save_stays_in_view_and_tab_reaches_it_through_named_controls(app):
    app.window.resize(1366, 700)
    editor = editor_of(app, tiny(beat=[{"says": "So."}]))
    for fold in editor.findChildren(Fold):
        fold.heading.setChecked(True)
    spin(30)
    last = editor.add_to_lecture
    corner = last.mapTo(app.window, QPoint(last.width(), last.height()))
    assert corner.y() <= app.window.height() == 700
    assert last.visibleRegion().boundingRect() == last.rect()
    editor.beat.add_beat.setFocus()
    visited = []
    while (focused := app.window.focusWidget()) is not last:
        assert editor.isAncestorOf(focused)
        assert focused.accessibleName()
        assert focused not in visited
        visited.append(focused)
        app.press("Tab")
    assert {*editor.beat.boxes.values(), *editor.lesson.boxes.values()} <= set(visited)


@pytest.fixture
def text(tmp_path):
    (path := tmp_path / "mine.txt").write_text("the quick brown fox jumps over a dog. " * 99)
    (tmp_path / "lecture").mkdir()
    return path


def test_a_lecture_folder_can_be_handed_on(app, answer, tmp_path, text):
    editor = editor_of(app, experiment := tiny(text=text, steps=3))
    expected = losses(experiment)
    folder = answer(tmp_path / "lecture" / "week.toml").parent
    app.click(editor.add_to_lecture)
    app.press("Ctrl+S", "Ctrl+S")
    copy, lesson, _ = sorted(folder.iterdir())
    assert copy.name == "mine.txt"
    moved = shutil.copytree(folder, tmp_path / "far" / "away")
    for gone in (text, copy):
        gone.unlink()
    assert losses(load_experiment(moved / lesson.name)) == expected


def test_a_text_that_cannot_be_copied_is_named_and_the_lesson_saved(app, answer, tmp_path, text):
    editor = editor_of(app, tiny(text=text))
    text.unlink()
    folder = answer(tmp_path / "lecture" / "week.toml").parent
    app.click(editor.add_to_lecture)
    app.press("Ctrl+S")
    assert "mine.txt was not copied" in app.message
    lesson, _ = sorted(folder.iterdir())
    assert 'text = "../mine.txt"' in lesson.read_text()
