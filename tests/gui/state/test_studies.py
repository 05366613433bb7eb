import pytest
from PySide6.QtWidgets import QMenu

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.grid import parse_axis
from tests.gui.driver import words_of
from tests.helpers import losses, tiny

SWEEP = {"sweep": {"lr": [1e-3, 3e-2, 1e9], "seed": [0, 1]}, "view": {"show": "sweep"}}


def grid_form(app):
    app.window.refresh()
    return app.window.sidebar.grid_forms[app.workspace.study]


def test_too_large_a_grid_is_refused(app):
    app.press("8")
    app.type(grid_form(app).fields["seed"], "0 to 99999")
    assert ("1,200,000 cells" in app.message, app.document.modified) == (True, False)


@pytest.mark.rehearsal
def test_a_sweep_fills_in_replays_a_tile_and_comes_back_stored(app, answer, tmp_path):
    app.open(tiny(**SWEEP))
    app.run()
    cells = dict(app.data.sweep.cells)
    assert (len(cells), app.window.stage.under.table.model().rowCount()) == (12, 2)
    app.press("9")
    tile = app.chart.choice(4)
    app.click(app.chart, tile.box.center())
    app.finish()
    assert (app.data.view.show, tile.request[:3]) == ("train", (1, 2, 3e-2))
    assert app.data.race.histories[0].mean_loss[-1] == cells[tile.request].final_loss
    app.press("8")
    answer(tmp_path)
    app.menu("File", "Sweep Results")
    app.exported()
    app.open(tiny(**SWEEP))
    app.run()
    assert "All stored" in words_of(app.slide)
    app.press("R")
    app.finish()
    assert "stored" not in words_of(app.slide)
    app.press("Ctrl+N")
    app.drop(tmp_path / "summary.json")
    assert (app.data.view.show, repr(sorted(app.data.sweep.cells.items()))) == (
        "sweep",
        repr(sorted(cells.items())),
    )


@pytest.mark.rehearsal
def test_any_setting_is_swept_and_put_on_either_axis(app):
    app.open(tiny(placement="post", sweep={"lr": [1e-3, 1e-2]}, view={"show": "map"}))
    form = grid_form(app)
    others = form.add.menu().findChild(QMenu)
    next(action for action in others.actions() if action.text() == "Norm").trigger()
    app.press("Return")
    app.run()
    assert (app.chart.x_axis.title, app.chart.y_axis.title, len(app.data.sweep.cells)) == (
        "learning rate",
        "norm",
        6,
    )
    app.choose(form.axes["x"], "→ Norm")
    assert (app.chart.x_axis.title, app.chart.y_axis.title) == ("norm", "learning rate")
    app.press("8")
    assert "LayerNorm RMSNorm DyT" in words_of(app.slide)
    app.press("Right", "Right", "Right", "Return")
    app.finish()
    assert app.losses == losses(tiny(placement="post", norm="dyt"))


def test_the_map_shades_tiles_by_loss(app):
    app.open(
        tiny(placement="pre", steps=250, batch=16, sweep={"lr": [3e-3, 2e-2]}, view={"show": "map"})
    )
    app.run()
    assert {cell.verdict for cell in app.data.sweep.cells.values()} == {"learning"}
    worse, better = app.chart.colours[0, 0].astype(int).sum(axis=1)
    assert worse > better


def test_cancel_keeps_what_has_finished(app):
    app.open(tiny(run=[{}, {"steps": 1_000_000}], sweep={}, view={"show": "sweep"}))
    app.press("Space")
    app.until(lambda: app.data.sweep and app.data.sweep.cells and app.data.sweep.training)
    app.press("Space")
    assert "Stopped at 1 of 2" in words_of(app.slide)


def test_find_the_edge_and_pick_a_point_by_keyboard(app):
    app.open(tiny(model="textbook", sweep={"lr": [3e-3, 1e-2]}, view={"show": "sweep"}))
    app.press("E", "T", "Y")
    app.finish()
    table = app.window.stage.under.table.model()
    assert [table.index(1, column).data() for column in (3, 4)] == ["3e-3", "4.71e-3"]
    app.press("Right", "Left", "Return")
    app.finish()
    assert app.data.race.histories[0].verdict() == "diverged"


def test_a_full_cache_does_not_stop_a_sweep(app, private_home):
    (private_home / "cache").write_text("in the way")
    app.open(tiny(steps=2, **SWEEP))
    app.run()
    assert "goes on without storing" in app.message


@pytest.mark.parametrize(
    ("key", "typed", "values"),
    [
        ("lr", "1e-4 to 0,01 x 3", (1e-4, 1e-3, 1e-2)),
        ("lr", "0,001; 0,01", (1e-3, 1e-2)),
        ("lr", "1e-3,1e-2 0.1", (1e-3, 1e-2, 0.1)),
        ("depth", "2,6", (2, 6)),
        ("seed", "0..2", (0, 1, 2)),
        ("warmup", "0 to 100 x 3", (0, 50, 100)),
        ("norm", "LayerNorm, dyt", ("layernorm", "dyt")),
        ("seed", " ", ()),
    ],
)
def test_axes_as_typed(key, typed, values):
    assert parse_axis(key, typed) == values


@pytest.mark.parametrize("typed", ["0 to 1", "1e-3 to 1 x 1e9", "fast"])
def test_bad_rates(typed):
    with pytest.raises(InputError):
        parse_axis("lr", typed)
