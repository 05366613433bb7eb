"""The ways in which work could be lost."""

import json
import shutil

import pytest
from PySide6.QtWidgets import QApplication, QLineEdit

from normlab.engine.formats.experiment_file import parse_experiment
from normlab.engine.formats.lectures import lesson_paths
from normlab.engine.formats.sources import load_experiment
from normlab.engine.studies.probe import probe
from normlab.gui.desktop.folders import config_folder
from normlab.gui.state import steering
from normlab.gui.state.drafts import recoverable
from normlab.gui.state.preferences import settings_path
from tests.helpers import TINY_TOML, losses, tiny

SWEPT = f'title = "Mine"\n{TINY_TOML}[sweep]\nlr = [1e-3, 3e-2]\n[lesson]\nquestion = "Well?"\n'


def depth(app):
    return app.document.experiment.plans[0].settings.depth


def edit_outside(path):
    path.write_text(path.read_text().replace("depth = 2", "depth = 4"))


def test_edits_are_undone_redone_saved_and_shown_in_the_title(app):
    path = app.document.path
    assert (app.window.windowTitle(), app.window.isWindowModified()) == (
        "mine.toml[*] – NormLab",
        False,
    )
    app.type("depth", "3")
    app.type("seed", "7")
    app.press("Ctrl+Z")
    assert (app.document.experiment, app.window.isWindowModified()) == (tiny(depth=3), True)
    app.press("Ctrl+Z")
    assert (app.data.race.experiment, app.window.isWindowModified()) == (tiny(), False)
    app.press("Ctrl+Shift+Z", "Ctrl+Shift+Z", "Ctrl+S")
    assert (load_experiment(path), app.window.isWindowModified()) == (tiny(depth=3, seed=7), False)
    assert path.read_text().startswith("# week 3\n")


def test_looking_replaying_a_cell_and_probing_never_edit(launch, tmp_path):
    (path := tmp_path / "swept.toml").write_text(SWEPT)
    app, written = launch(path), load_experiment(path)
    app.playback.set_pace("Slow motion")
    app.press("8")
    app.run()
    app.press("Right", "Return")
    app.until(lambda: app.data.step)
    app.press("Up", "K", "L", "Z")
    app.until(lambda: app.data.race.experiment.plans[0].changes)
    assert app.workspace.replay_of_cell
    app.press("Ctrl+S", "0", "M", "Ctrl+S")
    assert load_experiment(path) == written == app.document.experiment
    app.press("8", "Right", "Return")
    assert launch().document.experiment == written


def test_editing_the_probes_depths_keeps_the_sweeps_rates(app):
    app.open(tiny(sweep={"lr": [0.1, 0.2]}))
    app.press("0")
    app.type(app.window.sidebar.grid_forms[app.workspace.probe].fields["depth"], "1, 3")
    app.run()
    assert app.document.experiment.grid.lr == (0.1, 0.2)
    assert app.data.probe.rows == list(probe(tiny(sweep={"depth": [1, 3], "seed": range(5)})))


def test_a_file_edited_between_launches_is_read_again(app, launch):
    path = app.document.path
    app.close()
    edit_outside(path)
    app = launch()
    app.press("Ctrl+S")
    assert (depth(app), load_experiment(path)) == (4, tiny(depth=4))


def test_a_file_edited_while_open_is_reloaded(app):
    edit_outside(app.document.path)
    app.until(lambda: depth(app) == 4)
    assert (app.document.modified, app.state) == (False, "")


@pytest.mark.parametrize("relaunch", [False, True])
@pytest.mark.parametrize(("choice", "saved"), [(0, tiny(depth=4)), (1, tiny(seed=7))])
def test_edits_on_both_sides_are_asked_about(app, launch, relaunch, choice, saved):
    path = app.document.path
    app.type("seed", "7")
    if relaunch:
        app.close()
    edit_outside(path)
    app = launch() if relaunch else app
    app.press("Ctrl+S")
    assert "has changed on disk" in app.state
    assert (load_experiment(path), app.document.experiment) == (tiny(depth=4), tiny(seed=7))
    app.click(app.window.stage.state.buttons[choice])
    app.press("Ctrl+S")
    assert (load_experiment(path), app.state) == (saved, "")


def test_a_file_broken_outside_is_not_saved_over_unasked(app):
    app.document.path.write_text("depth = = 4")
    app.until(lambda: "syntax error" in app.message)
    app.press("Ctrl+S")
    assert app.document.path.read_text() == "depth = = 4"


def test_unsaved_work_outlasts_a_launch_without_its_text(app, launch, tmp_path):
    (text := tmp_path / "words.txt").write_text("some words " * 30)
    app.drop(text)
    app.type("seed", "7")
    work = app.document.experiment
    text.rename(tmp_path / "away")
    app = launch()
    assert '"words.txt" is missing' in app.state
    (tmp_path / "away").rename(text)
    app = launch()
    assert (app.document.experiment, app.state) == (work, "")


def test_unsaved_work_outlasts_opening_another_file_and_a_second_window(app, launch):
    path = app.document.path
    app.type("seed", "7")
    app.until(lambda: list(config_folder().glob("drafts/*.json")))
    second = launch(path, beside=True)
    second.type("seed", "8")
    assert recoverable() == []  # both are in use
    app = launch(lesson_paths()[2])
    assert {parse_experiment(draft.experiment).shared["seed"] for draft in recoverable()} == {7, 8}
    app.drop(path)
    app.click(app.window.stage.message.buttons[0])
    newest = app.document.experiment
    app.menu("File", "Recover", "mine.toml")
    assert sorted(each.shared["seed"] for each in (newest, app.document.experiment)) == [7, 8]


def test_back_to_the_previous_experiment(app):
    app.type("seed", "8")
    app.press("Ctrl+N", "Ctrl+Shift+T")
    assert (app.document.experiment, app.document.path.name) == (tiny(seed=8), "mine.toml")


def test_work_comes_back_without_a_clean_exit(app, launch, private_home, tmp_path):
    app.type("depth", "3")
    app.press("Ctrl+D", "F9")
    app.until(lambda: settings_path().exists() and json.loads(settings_path().read_text())["draft"])
    app.until(lambda: list(config_folder().glob("drafts/*.json")))
    shutil.copytree(private_home, tmp_path / "crash", ignore=shutil.ignore_patterns("*.lock"))
    app.press("Ctrl+Z")
    app.close()
    shutil.copytree(tmp_path / "crash", private_home, dirs_exist_ok=True)
    app = launch()
    assert (depth(app), app.window.theme.dark, app.window.dock.isVisible()) == (3, True, False)


def test_an_edit_while_a_large_text_loads_keeps_the_text(app, tmp_path):
    (text := tmp_path / "large.txt").write_text("many words " * 400_000)
    app.opener.open(text)
    assert app.playback.reading
    steering.set_setting(app.workspace, "seed", 7)
    app.run()
    assert app.losses == losses(tiny(seed=7, text=text))


def test_a_rate_reaches_the_chosen_run_after_others_come_and_go(app):
    app.step_to(5)
    bar = app.sidebar.runs
    app.choose_run("pre-norm")
    app.click(bar.remove)
    next(action for action in bar.add.menu().actions() if action.text() == "Admin").trigger()
    app.choose_run("post-norm")
    app.type("lr", "0.02")
    app.until(lambda: app.document.experiment.plans[0].changes)
    assert [plan.changes for plan in app.data.race.experiment.plans] == [((5, "lr", 0.02),), ()]
    assert [plan.changes for plan in app.document.experiment.plans] == [((5, "lr", 0.02),), ()]


@pytest.mark.rehearsal
def test_forgotten_changes_stay_forgotten_and_a_change_does_not_outdate_a_sweep(app):
    app.open(tiny(sweep={"lr": [1e-3]}, view={"show": "sweep"}))
    app.run()
    app.press("1")
    app.step_to(3)
    app.press("Up")
    app.step_to(6)
    assert not app.workspace.sweep.outdated
    app.window.refresh()
    app.click(app.window.stage.options.switches["forget"])
    app.rest()
    app.press("Up")
    app.until(lambda: app.document.experiment.plans[0].changes)
    assert app.document.experiment.plans[0].changes == ((6, "lr", 1.5e-3),)


def test_changing_the_view_never_moves_the_keys_into_a_field(app):
    for heading in app.form.headings.values():
        heading.setChecked(True)
    app.field("depth").setFocus()
    app.click(app.chart)
    app.press(*"7121")
    app.press("8")
    app.window.sidebar.grid_forms[app.workspace.sweep].add.setFocus()
    app.press(*"7130")
    assert (app.data.view.show, app.document.modified) == ("depth", False)
    assert not isinstance(QApplication.focusWidget(), QLineEdit)
