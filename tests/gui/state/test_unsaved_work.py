"""Edits stay with their lesson, and whatever is typed is kept or spoken of."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from PySide6.QtTest import QTest

from normlab.engine.formats.experiment_file import parse_experiment
from normlab.engine.formats.sources import load_experiment
from normlab.gui.desktop.folders import config_folder
from normlab.gui.state import document
from normlab.gui.state.drafts import recoverable
from normlab.gui.state.preferences import Preferences, settings_path
from normlab.gui.window import exporter
from tests.helpers import TINY_TOML, tiny


def draft_files():
    return sorted(config_folder().glob("drafts/*.json"))


def drafted():
    return [parse_experiment(json.loads(path.read_text())["experiment"]) for path in draft_files()]


def start_typing(app, key, text):
    (field := app.field(key)).setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)
    return field


def writing(app, key):
    app.press("Ctrl+Shift+L")
    app.window.editor.reveal(box := app.window.editor.lesson.boxes[key])
    box.setFocus()
    return box


@pytest.fixture
def lessons(tmp_path):
    (folder := tmp_path / "lecture").mkdir()
    for number in (1, 2, 3):
        (folder / f"{number}.toml").write_text(TINY_TOML)
    return folder


def test_edits_and_their_history_stay_with_their_lesson(launch, lessons):
    app = launch(lessons)
    app.type("depth", "3")
    app.type("seed", "7")
    for _ in range(2):
        app.lecture.playlist.go_to(1)
        app.type("seed", "8")
        app.lecture.playlist.go_to(2)
        assert (app.document.experiment, app.document.edits.canUndo()) == (tiny(), False)
        app.lecture.playlist.go_to(0)
        assert app.document.experiment == tiny(depth=3, seed=7)
    assert sorted(each.shared["seed"] for each in drafted()) == [7, 8]
    app.press("Ctrl+Z")
    assert app.document.experiment == tiny(depth=3)
    app.press("Ctrl+Z", "Ctrl+N", "Ctrl+N")
    assert drafted() == [tiny(seed=8)]
    app.drop(lessons / "1.toml")
    app.press("Ctrl+Shift+Z")
    assert app.document.experiment == tiny(depth=3)


def test_after_a_relaunch_every_lesson_and_the_pdf_have_their_edits(
    launch, lessons, answer, monkeypatch, tmp_path
):
    app = launch(lessons)
    for position in (0, 1):
        app.lecture.playlist.go_to(position)
        app.type("seed", str(7 + position))
    app.lecture.playlist.go_to(2)
    app = launch()
    app.type("seed", "9")
    app.lecture.playlist.go_to(1)
    assert app.document.experiment == tiny(seed=8)
    printed = []
    monkeypatch.setattr(exporter, "write_lecture", lambda given, *_: printed.extend(given) or ())
    answer(tmp_path / "lecture.pdf")
    app.window.exporter.lecture_pdf()
    app.exported()
    assert printed == [tiny(seed=7), tiny(seed=8), tiny(seed=9)]
    assert len(draft_files()) == 3
    app.press("Ctrl+Z")
    assert (app.document.experiment, app.document.modified) == (tiny(), False)


@pytest.mark.parametrize("edited", [False, True])
def test_a_lesson_that_changed_on_disk_while_set_aside(launch, lessons, edited):
    app = launch(lessons)
    app.type("seed", "7")
    if not edited:
        app.press("Ctrl+S")
    app.lecture.playlist.go_to(1)
    (lessons / "1.toml").write_text(f"seed = 5\n{TINY_TOML}")
    app.lecture.playlist.go_to(0)
    assert app.document.experiment == tiny(seed=7 if edited else 5)
    assert ("has changed on disk" in app.state) == edited


def test_saving_and_leaving_take_in_the_field_being_typed(app, answer, tmp_path):
    path = app.document.path
    start_typing(app, "depth", "3")
    app.press("Ctrl+S")
    assert load_experiment(path) == tiny(depth=3)
    start_typing(app, "depth", "4")
    answer(tmp_path / "other.toml")
    app.press("Ctrl+Shift+S")
    assert load_experiment(tmp_path / "other.toml") == tiny(depth=4)
    start_typing(app, "depth", "5")
    app.drop(path)
    assert (app.document.experiment, drafted()) == (tiny(depth=3), [tiny(depth=5)])


@pytest.mark.parametrize("kind", ["field", "box"])
def test_a_refused_entry_is_neither_called_saved_nor_dropped_unasked(app, kind):
    said, path = [], app.document.path
    app.saver.done.connect(said.append)
    if kind == "field":
        box, cause = start_typing(app, "depth", "999"), "from 1 to 128"
    else:
        (box := writing(app, "question")).insertPlainText("9" * 1001)
        cause = "at most 1,000 characters"
    app.press("Ctrl+S")
    assert (said, cause in app.message, "Nothing was saved" in app.message) == ([], True, True)
    assert not app.window.typing.commit()
    for more in ("", "9"):  # What is typed after a warning gets a warning of its own.
        QTest.keyClicks(box, more)
        app.press("Ctrl+N")
        assert (app.document.path, box.typed[:3], "ask again" in app.message) == (path, "999", True)
    app.press("Ctrl+N")
    assert (app.document.path, "999" in box.typed, app.window.typing.commit()) == (
        None,
        False,
        True,
    )


def test_a_refused_text_stays_with_its_beat(app):
    app.open(tiny(beat=[{"says": "One.", "step": 0}, {"says": "Two.", "step": 0}]))
    writing(app, "title")
    editor, box = app.window.editor, app.window.editor.beat.boxes["says"]
    editor.beat.beats.setCurrentRow(0)
    box.setPlainText(long := "word " * 5000)
    app.click(
        editor.beat.beats,
        editor.beat.beats.visualItemRect(editor.beat.beats.item(1)).center().toPointF(),
    )
    assert (editor.beat.beats.currentRow(), box.toPlainText(), "at most" in app.message) == (
        0,
        long,
        True,
    )
    box.setPlainText("Short.")
    app.click(
        editor.beat.beats,
        editor.beat.beats.visualItemRect(editor.beat.beats.item(1)).center().toPointF(),
    )
    assert [beat.says for beat in app.document.experiment.lesson.beats] == ["Short.", "Two."]
    assert box.toPlainText() == "Two."


def test_steady_typing_is_drafted_while_it_goes_on(app):
    box = writing(app, "notes")

    def typed_and_drafted():
        box.setPlainText("ab" if box.toPlainText() == "a" else "a")
        return draft_files()

    app.until(typed_and_drafted, seconds=20)
    assert drafted()[0].lesson.notes in ("a", "ab")


@pytest.mark.rehearsal
def test_on_a_full_disk_edits_are_held_offered_and_written_when_there_is_room(app, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    drafts, told = app.opener.drafts, []
    app.document.file_changed.connect(lambda: told.append(drafts.problem))
    app.press("Ctrl+N")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        app.type("depth", "3")
        app.until(lambda: drafts.problem)
        assert "No space left" in told[-1]
        app.type("seed", "7")
        app.press("Ctrl+N", "Ctrl+N", "Ctrl+N")
        assert (drafts.keep(), "No space left" in drafts.problem, drafted()) == (False, True, [])
        (held,) = drafts.recoverable()
        app.opener.recover(held)
        assert (work := app.document.experiment).shared == {"depth": 3, "seed": 7}
        app.press("Ctrl+N")
        drafts.keep()
    app.until(lambda: not drafts.problem, seconds=20)
    assert (drafted(), told[-1]) == ([work], "")


@pytest.mark.parametrize("damage", ['{"experiment": "dep', "[]", "inside"])
def test_a_damaged_draft_is_named_and_kept(launch, lessons, damage):
    launch(lessons).type("seed", "7")
    launch(lessons / "2.toml")
    (path,) = draft_files()
    damaged = path.read_text().replace("seed = 7", "seed = = 7") if damage == "inside" else damage
    path.write_text(damaged)
    app = launch(lessons)
    assert (path.name in app.message, app.document.experiment) == (True, tiny())
    app.close()
    assert path.read_text() == damaged


@pytest.mark.parametrize(
    "lock", ["1\nnormlab\nlecture-hall\nanother-machine\nboot\n", "1\nnormlab\nhall\n", ""]
)
def test_a_draft_locked_by_another_computer_is_recovered(app, launch, lock):
    app.type("seed", "7")
    app.close()
    (path,) = draft_files()
    (path.parent / f"{json.loads(path.read_text())['owner']}.lock").write_text(lock)
    app = launch()
    assert (app.document.experiment, drafted()) == (tiny(seed=7), [tiny(seed=7)])
    assert draft_files() != [path]  # The other computer may yet write to that one.


def test_a_file_broken_and_then_mended_reloads(app):
    (path := app.document.path).write_text("depth = = 4")
    app.until(lambda: "syntax error" in app.message)
    path.write_text(f"seed = 5\n{TINY_TOML}")
    app.until(lambda: app.document.experiment == tiny(seed=5), seconds=20)
    assert (app.state, app.document.modified) == ("", False)


def test_a_file_removed_and_then_put_back_reloads(app):
    (path := app.document.path).unlink()
    app.until(lambda: app.document.modified)
    path.write_text(f"seed = 5\n{TINY_TOML}")
    app.until(lambda: app.document.experiment == tiny(seed=5), seconds=20)
    assert (app.state, app.document.modified) == ("", False)


def test_save_as_keeps_ones_own_comments_and_never_the_replaced_files(app, answer, tmp_path):
    for keys, comments in (((), ["week 3"]), (("Ctrl+N",), [])):
        answer(path := tmp_path / "theirs.toml").write_text("# theirs\ndepth = 5\n")
        app.press(*keys, "Ctrl+Shift+S")
        assert re.findall("# (.*)", path.read_text()) == comments


@pytest.mark.rehearsal
@pytest.mark.parametrize(
    ("keys", "choices", "answer"),
    [
        (["Down", "End", "s"], ("red", "greens", "blue"), "B"),
        (["x", "Return"], ("x", "red", "green", "blue"), "C"),
        (["End", "Return", "x"], ("red", "x", "green", "blue"), "C"),
        (["Down", "Return", "Up", "x"], ("red", "x", "green", "blue"), "C"),
        (["Down", "End", "Return", "x"], ("red", "green", "x", "blue"), "B"),
        (["Shift+Down", "Del"], ("green", "blue"), "A"),
        (["Down", "End", *["Backspace"] * 5, "x"], ("red", "x", "blue"), "B"),
        (["Down", "Shift+End", "x"], ("red", "x", "blue"), "B"),
        (
            ["Down", "Shift+Down", "Ctrl+X", "Up", "Ctrl+V", "Up", "x"],
            ("xgreen", "red", "blue"),
            "A",
        ),
        (["Down", "Shift+Down", "Del"], ("red", "blue"), ""),
        (["Down", "Shift+Down", "Del", "Return", "Up", *"greens"], ("red", "greens", "blue"), ""),
    ],
    ids=range(11),
)
def test_the_right_answer_stays_on_its_choice(app, keys, choices, answer):
    app.open(
        tiny(lesson={"question": "Which?", "choices": ["red", "green", "blue"], "answer": "B"})
    )
    box = writing(app, "choices")
    for key in keys:
        QTest.keyClicks(box, key) if len(key) == 1 else app.press(key)
    lesson = app.document.experiment.lesson
    assert (lesson.choices, lesson.answer) == (choices, answer)
    assert app.window.editor.lesson.answer_gone.isVisible() == (not answer)


def test_only_a_burst_of_one_kind_of_edit_is_undone_as_one(app, monkeypatch):
    for seconds, text, title in ((0, "A", "1"), (1, "A", "2"), (2, "B", "3"), (9, "B", "4")):
        monkeypatch.setattr(document, "time", SimpleNamespace(monotonic=lambda now=seconds: now))
        app.document.edit(lambda each, title=title: replace(each, title=title), text, merging=True)
    for title in ("3", "2", ""):
        app.press("Ctrl+Z")
        assert app.document.experiment.title == title


def test_work_that_other_work_has_replaced_is_offered_but_does_not_come_back(
    launch, lessons, answer
):
    app = launch(lessons)
    app.type("seed", "7")
    app.lecture.playlist.go_to(1)
    app.type("seed", "8")
    answer(lessons / "1.toml")
    app.press("Ctrl+Shift+S")
    for relaunch in (False, True):
        app = launch() if relaunch else app
        app.lecture.playlist.go_to(2)
        app.lecture.playlist.go_to(0)
        assert (app.document.experiment, app.document.modified) == (tiny(seed=8), False)
        (draft,) = app.opener.drafts.recoverable()
        assert parse_experiment(draft.experiment) == tiny(seed=7)


def test_work_that_was_declined_does_not_come_back_at_launch(app, launch):
    path = app.document.path
    app.type("seed", "7")
    assert launch(path).message == "There is unsaved work on this file."
    assert (launch().document.experiment, drafted()) == (tiny(), [tiny(seed=7)])


def test_a_comment_added_on_disk_is_no_conflict_and_is_kept(app):
    app.type("seed", "7")
    (path := app.document.path).write_text(f"# week 4\n{TINY_TOML}")
    app.press("Ctrl+S")
    assert (load_experiment(path), path.read_text()[:8]) == (tiny(seed=7), "# week 4")


def test_runs_are_the_same_runs_after_a_reload(app):
    ids = [run.id for run in app.document.experiment.runs]
    app.document.path.write_text(f'{TINY_TOML}[[run]]\nplacement = "post"\n')
    app.document.check_disk()
    assert [run.id for run in app.document.experiment.runs] == ids[1:]


def test_drafts_are_offered_newest_first_and_written_again_if_they_vanish(app):
    for seed in "123":
        app.type("seed", seed)
        app.press("Ctrl+N")
    offered = [parse_experiment(draft.experiment) for draft in app.opener.drafts.recoverable()]
    assert [each.shared["seed"] for each in offered] == [3, 2, 1]
    draft_files()[0].unlink()
    assert (app.opener.drafts.keep(), len(draft_files())) == (True, 3)


def test_a_damaged_preference_falls_back_alone():
    settings_path().parent.mkdir()
    settings_path().write_text(json.dumps({"scheme": "plaid", "zoom": 1.2}))
    assert (Preferences.load().scheme, Preferences.load().zoom) == ("system", 1.2)


def test_the_ten_most_recent_files_are_remembered_once_each(tmp_path):
    preferences = Preferences()
    for number in (*range(12), 5):
        preferences.remember(tmp_path / str(number))
    numbers = [int(os.path.basename(name)) for name in preferences.recent]
    assert numbers == [5, 11, 10, 9, 8, 7, 6, 4, 3, 2]


def test_every_refused_entry_gets_its_own_warning_on_quitting(app):
    for refused in ("999", "998"):
        start_typing(app, "depth", refused)
        assert (app.window.close(), "quit again" in app.message) == (False, True)
        app.type("depth", "3")
    field = start_typing(app, "depth", "999")
    assert not app.window.close()
    QTest.keyClicks(field, "9")
    assert not app.window.close()
    assert app.window.close()


def test_a_window_holds_one_lock_however_much_is_unsaved(app):
    for seed in "123":
        app.type("seed", seed)
        app.press("Ctrl+N")
    app.opener.drafts.keep()
    assert (len(draft_files()), len(list(config_folder().glob("drafts/*.lock")))) == (3, 1)
    assert recoverable() == []
    app.close()
    assert (len(recoverable()), list(config_folder().glob("drafts/*.lock"))) == (3, [])


EDIT_AND_SIGNAL = """
import os, signal, sys
from PySide6.QtCore import QTimer
from normlab import main
from normlab.gui.state import steering
from normlab.gui.window.main_window import MainWindow

def edit_and_signal(window):
    steering.set_setting(window.workspace, "seed", 7)
    os.kill(os.getpid(), getattr(signal, sys.argv[2]))

show = MainWindow.show
MainWindow.show = lambda self: (show(self), QTimer.singleShot(0, lambda: edit_and_signal(self)))
main.main([sys.argv[1]])
"""


@pytest.mark.rehearsal
@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signal")
def test_closing_the_terminal_keeps_the_last_edit(lessons):
    command = [sys.executable, "-c", EDIT_AND_SIGNAL, lessons / "1.toml", "SIGHUP"]
    assert subprocess.run(command, timeout=60).returncode == 0
    assert drafted() == [tiny(seed=7)]
