"""Sweeps filled in by a rule, so that the place of every mark is known."""

import math
from contextlib import contextmanager

import pytest

from normlab.engine import Verdict, build_experiment
from normlab.engine.experiments.view import Export
from normlab.engine.studies.cell import CellResult
from normlab.engine.studies.result import Finished, SweepResult
from normlab.gui.figures.rendering import as_image, laid_out
from normlab.gui.panels.export_dialog import SIZES
from normlab.gui.panels.sweep_table import SweepTable
from normlab.gui.plot_data import PlotData
from normlab.gui.plots import sensitivity, sweep_marks
from tests.gui.driver import layout_faults, texts_of

pytestmark = pytest.mark.usefixtures("qapp")
RATES = [1e-3, 3e-3, 1e-2, 3e-2]
SLIDE = Export(width=1280, height=720)
PAPER = Export("", *SIZES["Paper column"])


def swept(rule, **values):
    """`rule` gives a cell's verdict and validation loss."""
    data = PlotData.of(experiment := build_experiment(**values))
    data.sweep = result = SweepResult(experiment)
    cells = list(result.layout.coarse_first())
    while cells:
        for cell in cells:
            verdict, loss = rule(cell)
            outcome = CellResult(Verdict(verdict), None, 1.0, 4.0, loss, 0.5, ())
            result.add(Finished(cell, outcome, stored=True))
        cells = result.next_edge_cells() if result.layout.grid.edge else []
    return data


def widths():
    def rule(cell):
        best = 1e-2 if cell.run or cell[4] == 16 else 3e-3
        return "learning", 2 + cell.run - cell[4] / 500 + math.log10(cell.lr / best) ** 2 / 4

    runs = [{"name": "plain"}, {"name": "scaled", "parametrization": "mup"}]
    return swept(rule, run=runs, sweep={"lr": RATES, "width": [16, 128]})


def depths(edge=True):
    """The edge is 0.08 / depth², which at depth 1 and 16 lies beyond the rates."""

    def rule(cell):
        learns = cell.lr < 0.08 / cell.depth**2 * (1 + cell.seed / 4)
        return ("learning", 1.5) if learns else ("collapsed", 3.0)

    grid = {"lr": RATES, "depth": [1, 2, 4, 16], "seed": [0, 1], "edge": edge}
    return swept(rule, placement="post", sweep=grid)


def seeds():
    def rule(cell):
        return ("diverged", math.nan) if cell.run and cell.seed else ("learning", 2 + cell.seed)

    return swept(rule, run=[{"name": "a"}, {"name": "b"}], sweep={"seed": [0, 1, 2]})


@contextmanager
def drawn(data, name="sweep", export=SLIDE, **view):
    with laid_out(name, data.looking(show=name, **view), export) as figure:
        as_image(figure)
        yield figure


def words(figure):
    return {each.text for each in texts_of(figure)}


def watch(monkeypatch, module, name):
    """The arguments of each call after the canvas."""
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: (calls.append(args[1:]), real(*args)))
    return calls


def test_each_ring_is_at_the_lowest_point_of_its_curve_and_runs_stand_apart(monkeypatch):
    rings = watch(monkeypatch, sensitivity, "ring")
    with drawn(widths(), plot="validation") as figure:
        (chart,) = figure.charts
        curves = [curve.points() for curve in chart.curves]
        lowest = [(chart.across(x[y.argmin()]), chart.up(y.min())) for x, y in curves]
        assert [ring[:2] for ring in rings] == list(map(pytest.approx, lowest))
        assert [y.argmin() for _, y in curves] == [2, 1, 2, 2]
        assert curves[1][0].max() < curves[2][0].min()
        assert {"best rate", "plain", "scaled", "width 16", "width 128"} <= words(figure)


def test_hiding_a_run_leaves_the_fitted_scale_as_it_was():
    scales = []
    for hide in ((), ("scaled",)):
        with drawn(widths(), plot="validation", hide=hide) as figure:
            scales.append(figure.charts[0].y_axis[1:3])
            assert "width 128" in words(figure)
    assert scales[0] == scales[1]
    assert 1.5 < scales[0][0] < 1.744 and 3.218 < scales[0][1] < 3.5


def test_the_edge_plot_is_log_log_and_its_line_leaves_out_what_is_unknown(monkeypatch):
    arrows = watch(monkeypatch, sweep_marks, "arrow")
    with drawn(depths(), plot="edge") as figure:
        ((x, y),) = (curve.points() for curve in figure.charts[0].curves)
        assert 10**x == pytest.approx([1, 2, 4, 16])
        expected = [math.nan, 0.0224, 0.0056, math.nan]
        assert 10**y == pytest.approx(expected, rel=0.15, nan_ok=True)
        assert {"3e-2 or more", "below 1e-3", "edge beyond the rates tried"} <= words(figure)
    assert [direction for _, direction, _ in arrows[-2:]] == [(0, -1), (0, 1)]  # up, then down


@pytest.mark.parametrize("name", ["sweep", "map"])
def test_a_bisected_edge_is_marked_between_the_rates_that_it_lies_between(name, monkeypatch):
    diamonds = watch(monkeypatch, sweep_marks, "diamond")
    with drawn(depths(edge=False), name):
        assert not diamonds
    with drawn(depths(), name) as figure:
        (chart,) = figure.charts
        rates = [chart.across(x) for x, _ in chart.x_axis.ticks]
        shallow, deep = (x for x, *_ in diamonds)
        assert rates[1] < deep < rates[2] < shallow < rates[3]


def test_an_edge_that_is_not_narrowed_says_so():
    with drawn(depths(edge=False), plot="edge") as figure:
        assert "3e-3 to 1e-2" in words(figure) and "not narrowed" in figure.note()


def test_a_sweep_over_seeds_alone_shows_each_seed_and_a_click_replays_it():
    with drawn(seeds(), plot="validation") as figure:
        (chart,) = figure.charts
        assert {"a", "b", "3 of 3 learn", "1 of 3 learn", "diverged"} <= words(figure)
        points = [chart.choice(number).box.center() for number in range(6)]
        cells = [chart.target_at(point).request for point in points]
        assert [(cell.run, cell.seed) for cell in cells] == [(n // 3, n % 3) for n in range(6)]
        assert chart.x_at(points[1]) == pytest.approx(3)
        assert chart.hover_lines(points[4])[0] == "b, seed 1: diverged"


def test_a_lone_curve_counts_the_seeds_that_learn_and_a_slow_one_is_not_among_them():
    def rule(cell):
        return ("learning", "slow", "collapsed")[cell.seed * (cell[4] == 10)], 2.0

    data = swept(rule, placement="post", sweep={"warmup": [10, 30], "seed": [0, 1, 2]})
    with drawn(data, plot="validation") as figure:
        assert {"1/3 learn", "3/3 learn", "slow"} <= words(figure)


@pytest.mark.parametrize("export", [SLIDE, PAPER], ids=["slide", "paper"])
@pytest.mark.parametrize("data", [widths, depths, seeds])
def test_no_words_collide(data, export):
    shown = data()
    for plot in ("score", "loss", "validation", "edge"):
        with drawn(shown, export=export, plot=plot) as figure:
            assert not layout_faults(figure), plot


@pytest.mark.parametrize(
    ("data", "columns"),
    [
        (widths, ["run", "best rate", "largest working rate", "LR sensitivity"]),
        (depths, ["run", "best rate", "largest working rate", "edge", "LR sensitivity"]),
        (seeds, ["run", "outcomes"]),
    ],
)
def test_the_table_has_only_columns_that_say_something_and_cuts_no_text(data, columns, qtbot):
    qtbot.addWidget(table := SweepTable(data()))
    table.resize(900, 200)
    table.refresh()
    model, across = table.model(), table.horizontalHeader().orientation()
    shown = [column for column in range(model.columnCount()) if not table.isColumnHidden(column)]
    assert [model.headerData(column, across) for column in shown] == columns
    assert all(table.columnWidth(column) >= table.sizeHintForColumn(column) for column in shown)


def test_a_sweeps_count_is_rewritten_without_drawing_its_chart_again(monkeypatch):
    with drawn(widths()) as figure:
        figure.data.sweep.cells.popitem()
        figure.lay_out()
        redrawn, before = [], words(figure)
        monkeypatch.setattr(figure.charts[0], "refresh", lambda: redrawn.append(True))
        figure.data.sweep.cells.popitem()
        figure.lay_out()
        assert words(figure) != before and not redrawn
