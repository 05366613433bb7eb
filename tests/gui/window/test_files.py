import json
import os
import shutil
from dataclasses import replace

import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QPlainTextEdit

from normlab.engine.formats.png_text import read_recipe
from normlab.engine.formats.sources import built_in_lessons, lesson_id, load_experiment
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training.transformer_run import TransformerRun
from normlab.gui.desktop.log import start_log
from normlab.gui.figures.figure import Figure
from normlab.gui.state.preferences import settings_path
from tests.helpers import FIXTURES, TINY_TOML, losses, tiny

RELEASE_1 = FIXTURES / "release-1"
RELEASE_2 = FIXTURES / "release-2"
RELEASE_3 = FIXTURES / "release-3"


def test_a_figure_reruns_to_identical_losses_with_its_changes_and_ghosts(app, tmp_path):
    app.step_to(12)
    app.press("[", "[", "W", "Up")
    app.step_to(20)
    app.press("L")
    app.export(tmp_path / "figure")
    exported, ghosts = (
        app.losses,
        [history.loss.tobytes() for history in app.data.race.ghosts.values()],
    )
    assert QImage(str(tmp_path / "figure.png")).size() == QSize(1920, 1080)
    app.press("Ctrl+N")
    app.drop(tmp_path / "figure.png")
    app.until(
        lambda: (
            not app.playback.playing and all(len(h) == 12 for h in app.data.race.ghosts.values())
        )
    )
    assert app.losses == exported
    assert [history.loss.tobytes() for history in app.data.race.ghosts.values()] == ghosts != []
    assert (app.data.view.log, app.data.race.experiment.plans[0].changes) == (
        True,
        ((9, "lr", 1.5e-3),),
    )


def test_a_figure_names_a_users_text_but_holds_neither_it_nor_its_path(app, tmp_path):
    (folder := tmp_path / "private").mkdir()
    (folder / "diary.txt").write_text("very secret words " * 20)
    app.drop(folder / "diary.txt")
    app.run()
    app.export(figure := tmp_path / "figure.png")
    recipe, trained = read_recipe(figure.read_bytes()), app.losses
    assert ('text = "diary.txt"' in recipe, "secret" in recipe, "private" in recipe) == (
        True,
        False,
        False,
    )
    (folder / "diary.txt").write_text("quite other words " * 30)
    app.drop(figure)
    assert '"diary.txt" has changed' in app.message
    (folder / "diary.txt").unlink()
    app.drop(figure)
    assert ('"diary.txt" is missing' in app.message, app.losses) == (True, trained)


@pytest.mark.rehearsal
def test_refused_files_leave_the_work_untouched(app, tmp_path):
    app.run()
    QImage(8, 8, QImage.Format.Format_Mono).save(str(tmp_path / "photo.png"))
    (tmp_path / "cut.png").write_bytes((RELEASE_1 / "figure.png").read_bytes()[:100])
    (tmp_path / "paper.pdf").write_bytes(b"%PDF-1.4")
    (tmp_path / "huge.toml").write_text("depth = 128\nwidth = 1024")
    (tmp_path / "summary.json").write_text("{}")
    (tmp_path / "empty").mkdir()
    causes = {
        "photo.png": "holds no NormLab experiment",
        "cut.png": "damaged",
        "paper.pdf": "paper.pdf is damaged",
        "figure.svg": "only a PNG does",
        "huge.toml": "GB of memory",
        "summary.json": "not the results of a NormLab sweep",
        "empty": "holds no lessons",
        "gone.toml": "cannot read",
    }
    for name, cause in causes.items():
        app.drop(tmp_path / name)
        assert cause in app.message
        assert (app.document.experiment, app.losses) == (tiny(), losses(tiny()))


def test_save_as_and_open(app, answer, tmp_path):
    answer(tmp_path / "copy")
    app.press("6")
    app.menu("Edit", "Open in This View")
    app.press("Ctrl+Shift+S", "Ctrl+N")
    answer(tmp_path / "copy.toml")
    app.press("Ctrl+O")
    assert (app.data.view.show, app.document.experiment.plans) == ("flow", tiny().plans)
    assert app.window.preferences.recent[0] == str(tmp_path / "copy.toml")


DAMAGED = {
    "zoom": "huge",
    "recent": 5,
    "geometry": "é",
    "layout": "AAAA",
    "pace": "?",
    "experiment": "lr = -1",
    "lecture": "\0",
}


@pytest.mark.parametrize(
    "damage", [b"\xff\x00{", b"[1]", json.dumps(DAMAGED).encode()], ids=range(3)
)
def test_damaged_settings_never_block_a_launch(launch, damage):
    settings_path().parent.mkdir()
    settings_path().write_bytes(damage)
    assert launch().workspace.in_lab


def test_release_1_settings_and_results_open(launch):
    settings_path().parent.mkdir()
    shutil.copy(RELEASE_1 / "settings.json", settings_path())
    for _ in range(2):  # as migrated, and as then saved
        app = launch()
        kept = app.window.preferences
        assert (kept.scheme, kept.zoom, kept.screen, kept.pace) == ("dark", 1.2, "HDMI-1", "Brisk")
        assert (kept.export.width, kept.recent, app.document.experiment.shared) == (
            1280,
            ("week 3.toml",),
            {"depth": 3},
        )
    app.drop(RELEASE_1 / "sweep")
    assert (app.state, app.data.sweep.complete, len(app.data.sweep.cells)) == ("", True, 16)
    app.drop(RELEASE_1 / "figure.png")
    app.until(lambda: app.data.step == 30)


def test_a_fault_is_shown_logged_and_survived(app, monkeypatch):
    start_log()
    with monkeypatch.context() as patch:
        patch.setattr(TransformerRun, "advance", lambda *_: 1 / 0)
        app.press("Space")
        app.until(lambda: "ZeroDivisionError" in app.state)
    app.run()
    assert app.losses == losses(tiny())
    app.menu("Help", "Log")
    assert "Traceback" in app.window.findChild(QDialog).findChild(QPlainTextEdit).toPlainText()


def test_a_fault_in_an_event_handler_is_no_crash(app, qtbot, monkeypatch):
    monkeypatch.setattr(Figure, "lay_out", lambda _: [][0])
    with qtbot.captureExceptions() as faults:
        QTest.keyClick(app.window, Qt.Key.Key_Right)
        monkeypatch.undo()
    assert faults[0][0] is IndexError


def test_release_2_settings_draft_and_results_open(launch):
    shutil.copytree(RELEASE_2 / "config", settings_path().parent)
    for _ in range(2):  # as stored, and as then saved
        app = launch()
        kept, experiment = app.window.preferences, app.document.experiment
        assert (kept.scheme, kept.zoom, kept.pace) == ("dark", 1.2, "Brisk")
        assert (kept.export.width, kept.recent) == (960, ("week 4.toml",))
        assert (experiment.title, experiment.shared) == ("One kick", {"lr": 2e-3, "depth": 3})
        assert (app.document.modified, app.opener.drafts.recoverable()) == (True, [])
    app.drop(RELEASE_2 / "sweep")
    assert (app.state, app.data.sweep.complete, len(app.data.sweep.cells)) == ("", True, 16)
    app.drop(RELEASE_2 / "figure.png")
    app.until(lambda: app.data.step == 30)


def leave_release_1_settings(**values):
    stored = json.loads((RELEASE_1 / "settings-on-a-lesson.json").read_text())
    settings_path().parent.mkdir()
    settings_path().write_text(json.dumps(stored | values))
    return stored


def test_an_edited_lesson_of_release_1_keeps_its_edit_though_it_has_been_renumbered(launch):
    lesson = built_in_lessons()[1]
    text = json.loads((RELEASE_1 / "settings-on-a-lesson.json").read_text())["experiment"]
    leave_release_1_settings(experiment=f"depth = 3\n{text}", lesson=f"99-{lesson_id(lesson)}.toml")
    document = launch().document
    assert (document.path, document.experiment.shared["depth"]) == (lesson, 3)


@pytest.mark.parametrize(
    ("left", "age", "modified", "conflict"),
    [("", 60, False, False), ("seed = 7", 60, True, False), ("seed = 7", -60, True, True)],
)
def test_ones_own_file_after_release_1(launch, tmp_path, left, age, modified, conflict):
    (path := tmp_path / "mine.toml").write_text(TINY_TOML)
    leave_release_1_settings(experiment=TINY_TOML + left, lesson="", path=str(path))
    os.utime(path, (written := settings_path().stat().st_mtime - age, written))
    app = launch()
    assert (app.document.path, app.document.modified) == (path, modified)
    assert ("has changed on disk" in app.state) == conflict


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.json", '{"model_type": "gpt2", "n_layer": 3}'),
        ("settings.yaml", "n_layer: 3\nseed: 1\n"),
        ("train_small.py", "n_layer = 3\ncompile = False\n"),
    ],
)
def test_a_dropped_config_is_refused_and_never_becomes_the_text(app, tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    before = app.window.workspace.experiment
    app.drop(path)
    assert "does not read JSON, YAML or Python configs" in app.message
    assert app.window.workspace.experiment == before


@pytest.mark.parametrize("name", ["stories.jsonl", "stories.json"])
def test_dropped_json_lines_become_the_text(app, tmp_path, name):
    (path := tmp_path / name).write_text('{"text": "The cat sat."}\n' * 30)
    app.drop(path)
    settings = app.window.workspace.experiment.plans[0].settings
    assert settings.text == str(path) and "{" not in load_corpus(settings).alphabet


def leave_an_edited_lesson_of_release_1():
    text = json.loads((RELEASE_1 / "settings-on-a-lesson.json").read_text())["experiment"]
    leave_release_1_settings(experiment=f"depth = 3\n{text}")


def leave_an_untouched_lesson_of_release_1():
    leave_release_1_settings()


def leave_an_edited_lesson_of_release_2():
    shutil.copytree(RELEASE_2 / "config", settings_path().parent)


def test_release_3_settings_and_draft_open_and_put_back_gives_todays_lesson(launch):
    shutil.copytree(RELEASE_3 / "config", settings_path().parent)
    app = launch()
    kept, today = app.window.preferences, load_experiment("lost-input")
    assert (kept.scheme, kept.recent) == ("dark", ("week 5.toml",))
    assert (app.document.experiment.shared["depth"], app.document.modified) == (3, True)
    assert len(app.document.experiment.lesson.beats) == 11
    app.window.refresh()
    app.click(app.sidebar.reset)
    assert (app.document.experiment, app.lecture.on_script) == (today, True)
    assert (app.document.modified, "Recover Unsaved Work" in app.message) == (False, True)


@pytest.mark.parametrize(
    "leave",
    [
        leave_an_untouched_lesson_of_release_1,
        leave_an_edited_lesson_of_release_1,
        leave_an_edited_lesson_of_release_2,
    ],
)
def test_put_back_gives_todays_lesson_whole_and_loses_nothing(launch, leave):
    leave()
    app = launch()
    old, today = app.document.experiment, load_experiment(app.document.path)
    assert old.lesson != today.lesson
    app.window.refresh()
    app.click(app.sidebar.reset)
    assert (app.document.experiment, app.lecture.on_script) == (today, True)
    app = launch()
    assert (app.document.experiment, app.document.modified, app.message) == (today, False, "")
    app.menu("File", "Recover", old.title)
    assert app.document.experiment == old


def test_old_words_on_todays_runs_can_be_put_back_too(launch):
    app = launch(built_in_lessons()[1])
    today = app.document.experiment
    app.document.edit(lambda now: replace(now, lesson=replace(now.lesson, notes="Old.")), "Words")
    app.window.refresh()
    app.click(app.sidebar.reset)
    assert app.document.experiment == today
