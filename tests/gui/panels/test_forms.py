from itertools import chain

import pytest
from PySide6.QtWidgets import QInputDialog

from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.settings.table import SETTINGS
from normlab.gui.panels.settings_form import GROUPS
from tests.gui.driver import words_of
from tests.helpers import losses, tiny


@pytest.mark.tables
def test_each_setting_is_in_one_group_of_the_form():
    assert sorted(chain(*GROUPS.values())) == sorted({*SETTINGS, "repeats"} - {"text_sha256"})


def test_the_form_shows_the_settings_that_apply(app):
    def visible():
        app.window.refresh()
        return {key for key in ("lr_end", "beta2", "momentum") if app.field(key).isVisible()}

    visible()
    assert visible() == {"beta2"}
    app.choose("schedule", "cosine")
    app.choose("optimizer", "sgd")
    assert visible() == {"lr_end", "momentum"}
    assert all(editor.toolTip() and editor.accessibleName() for editor in app.form.editors.values())


def test_an_architecture_is_one_choice_whose_parts_can_be_overridden(app):
    app.choose("norm", "dyt")
    app.choose("architecture", "llama")
    assert (app.field("norm").currentText(), app.field("position").currentText()) == (
        "RMSNorm",
        "rope",
    )
    app.choose("position", "none")
    app.run()
    assert app.losses == losses(
        tiny(architecture="llama", position="none", run=[{}, {"placement": "post"}])
    )


@pytest.mark.parametrize("typed", ["1e-5", "0,00001", " 1E-05 "])
def test_the_rate_field(app, typed):
    app.type("lr", typed)
    assert app.data.race.experiment.plans[0].settings.lr == 1e-5


def test_a_refused_entry_is_explained_kept_and_changes_nothing(app):
    app.type("depth", "500")
    app.window.refresh()
    assert "depth must be a whole number from 1 to 128" in app.message
    assert (app.document.modified, app.field("depth").text()) == (False, "500")
    app.type("depth", "3")
    assert (app.message, app.data.race.experiment.plans[0].settings.depth) == ("", 3)


def test_keys_work_wherever_the_focus_is_except_in_a_field(app):
    app.open(tiny(placement="pre", steps=100_000), pace="Slow motion")
    form = app.form
    form.editors["depth"].setFocus()
    app.press("Space", "Up", "R", "N", "7", "Esc")
    assert (app.document.modified, app.data.view.show, app.playback.playing) == (
        False,
        "train",
        False,
    )
    for widget in (form.editors["schedule"], form.slider, form.headings["Optimiser"]):
        widget.setFocus()
        for playing in (True, False):
            app.press("Space")
            assert app.playback.playing == playing
    app.press("Return")
    assert form.editors["clip"].isVisible()


def test_runs_are_duplicated_renamed_overridden_and_removed(app, monkeypatch):
    bar = app.sidebar.runs
    app.choose_run("post-norm")
    app.click(bar.duplicate)
    app.type("warmup", "20")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("lr<0.01 & <b>", True))
    app.click(bar.rename)
    app.choose_run("pre-norm")
    app.click(bar.remove)
    label = "lr<0.01 & <b> · post-norm, warm-up of 20 steps"
    assert f"{label} Same initial weights, same batches." in words_of(app.slide)
    for _ in range(7):
        bar.add.menu().actions()[2].trigger()
    assert (len(app.document.experiment.runs), "1 to 8 runs" in app.message) == (8, True)


@pytest.mark.rehearsal
def test_the_smallest_window_has_room_for_eight_runs_and_the_estimate(app):
    app.window.resize(800, 560)
    app.open(tiny(depth=4, run=[{"placement": name} for name in list(PLACEMENTS)[:8]]))
    app.run()
    assert app.chart.frame.height() > 200
    app.press("8")
    estimate = app.window.sidebar.grid_forms[app.workspace.sweep].estimate
    app.until(lambda: estimate.text().startswith("48 cells, about "))
    assert estimate.heightForWidth(estimate.width()) <= estimate.height()
    assert estimate.width() > estimate.fontMetrics().horizontalAdvance("48 cells,")


def test_headings_can_be_read_in_both_schemes(app):
    for _ in range(2):
        app.press("Ctrl+D")
        app.window.refresh()
        image = app.form.headings["Model"].grab().toImage()
        colours = {image.pixelColor(x, y).name() for x in range(image.width()) for y in range(20)}
        assert app.window.theme.ink.name() in colours


@pytest.mark.parametrize("view", ["train", "map", "depth"])
def test_the_sidebar_fits_beside_its_scroll_bar(app, view):
    app.open(tiny(sweep={"lr": [1e-3, 1], "weight_decay": [0, 1], "gradient_factor": [1, 2]}))
    app.show(view)
    sidebar = app.window.sidebar
    room = sidebar.minimumWidth() - sidebar.verticalScrollBar().sizeHint().width()
    assert sidebar.form.isVisible() and sidebar.widget().minimumSizeHint().width() <= room
