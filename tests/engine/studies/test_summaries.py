"""Sweeps filled in by hand, so that every figure can be worked out on paper."""

import math
from dataclasses import astuple, replace

import pytest

from normlab.engine import InputError, Verdict, build_experiment, probe, train
from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.view import View
from normlab.engine.settings.table import Settings
from normlab.engine.studies.cell import CellResult, train_cell
from normlab.engine.studies.layout import Cell, Layout
from normlab.engine.studies.probe import as_probed, probe_plans
from normlab.engine.studies.result import Finished, Lost, Summary, SweepResult
from normlab.engine.studies.sweep import jobs_for
from normlab.engine.training.costs import run_bytes, step_cost
from normlab.engine.training.model_cache import make_run
from tests.helpers import tiny

SERIES = (0, 0, 0, 0)


def finished(lr, seed, verdict, val_loss=1.0):
    """The loss was 4 before training, and the training loss is unlike the validation loss."""
    result = CellResult(Verdict(verdict), None, 9 - val_loss, 4.0, val_loss, 0.25, ())
    return Finished(Cell((0, 6, lr, seed)), result, stored=False)


def filled(cells, rates=(1, 4, 16), seeds=(0, 1, 2), edge=False, **values):
    grid = {"lr": rates, "seed": seeds, "edge": edge}
    result = SweepResult(build_experiment(placement="pre", sweep=grid, **values))
    for cell in cells:
        result.add(finished(*cell))
    return result


TABLE = [
    *[(1, 0, "learning", 2.0), (1, 1, "learning", 1.0), (1, 2, "learning", 1.5)],
    *[(4, 0, "learning", 0.5), (4, 1, "collapsed", 7.0), (4, 2, "learning", 1.0)],
    *[(16, 0, "learning", 0.1), (16, 1, "diverged", math.nan), (16, 2, "slow", 0.1)],
]


def test_the_best_rate_the_largest_working_rate_and_the_sensitivity():
    (summary,) = filled(TABLE).summary()
    by_seed = (2 + 0.5 + 0.1) / 3 - 0.1, (1 + 4 + 4) / 3 - 1, (1.5 + 1 + 0.1) / 3 - 0.1
    # The rate 16 has the lowest mean loss, but it learns on one seed only.
    assert astuple(summary)[:4] == ("pre", 6, 1, 4)
    assert astuple(summary)[4:8] == (pytest.approx(sum(by_seed) / 3), None, None, "transformer")
    assert (summary.figures("-"), summary.edge) == (["1", "4", "1.18"], "")


def test_a_damaged_cell_has_failed_however_low_its_loss():
    result = filled([(1, 0, "learning", 2.0), (4, 0, "damaged", 0.5)], [1, 4], [0], edge=True)
    assert result.summary()[0].figures("-")[:2] == ["1", "1"]
    assert result.tally(SERIES) == "1 learning, 1 damaged"
    assert [cell.lr for cell in result.next_edge_cells()] == [2]
    assert str(filled([(1, 0, "damaged")], [1], [0]).edge(SERIES)) == "below 1"


def test_the_best_rate_goes_by_the_mean_of_the_seeds_so_far():
    cells = [(1, 0, "learning", 2.0), (4, 0, "learning", 1.5), (4, 1, "learning", 1.5)]
    assert filled(cells).summary()[0].figures("-") == ["4", "4", "-"]


def test_a_sensitivity_is_not_shown_with_one_rate_or_none_that_works():
    one = filled([(1, 0, "learning")], [1], [0])
    none = filled([(1, 0, "slow", 3.0), (4, 0, "slow", 2.0)], [1, 4], [0])
    assert [each.summary()[0].figures("-") for each in (one, none)] == [["1", "1", "-"], ["-"] * 3]
    assert none.summary()[0].lr_sensitivity == 0.5


@pytest.mark.parametrize(("warmup", "largest", "edge_cells"), [(600, 4, 2), (601, None, 0)])
def test_a_rate_works_only_if_the_warm_up_reaches_it(warmup, largest, edge_cells):
    result = filled(TABLE, warmup=warmup)
    assert result.summary()[0].largest_working_lr == largest
    assert len(result.next_edge_cells()) == edge_cells


def test_the_tally_counts_each_cell_once_and_a_copy_keeps_its_own():
    result = filled(TABLE[:-1] + TABLE[-3:-1])
    copy = result.copy()
    result.add(finished(*TABLE[-1]))
    result.add(finished(2, 0, "learning"))
    assert result.tally(SERIES) == "6 learning, 1 slow, 1 collapsed, 1 diverged"
    assert copy.tally(SERIES) == "6 learning, 1 collapsed, 1 diverged"
    assert (result.complete, copy.complete, copy.edge_cells) == (True, False, {})
    assert copy.counts((0, 0, 2, 1)) == {"learning": 1, "diverged": 1}
    assert result.typical_cell((0, 0, 2, 0)) == (0, 6, 16, 1)
    assert (result.losses[0, 0, 1, 0], result.scores[0, 0, 1, 0]) == (8.5, 0.25)


def test_bisection_halves_each_seeds_bracket_on_a_log_scale():
    result = filled(TABLE, edge=True)
    assert result.next_edge_cells() == [(0, 6, 2, 1), (0, 6, 8, 2)]  # seed 0 never failed
    copy = result.copy()
    result.add(finished(2, 1, "learning"))
    result.add(Lost(Cell((0, 6, 8, 2)), "it broke"))
    assert (result.next_edge_cells(), result.summary()[0].edge) == ([(0, 6, 2.83, 1)], "")
    assert len(copy.next_edge_cells()) == 2
    assert "cell pre, depth 6, lr 8, seed 2: it broke." in result.describe_lost_cell(
        Cell((0, 6, 8, 2))
    )


@pytest.mark.parametrize(
    ("second_seed", "edge"),
    [
        ([(1, 1, "learning"), (1.1, 1, "slow")], "1"),
        ([(2, 1, "learning"), (2.29, 1, "slow")], "1 to 2"),
        ([(2, 1, "learning"), (2.31, 1, "slow")], ""),
        ([(4, 1, "learning")], "1 or more"),
    ],
)
def test_the_edge_is_known_once_every_bracket_is_within_15_per_cent(second_seed, edge):
    result = filled([(1, 0, "learning"), (1.15, 0, "collapsed"), *second_seed], edge=True)
    assert (result.summary()[0].edge, bool(result.next_edge_cells())) == (edge, not edge)


def test_a_summary_is_labelled_with_its_other_axes_and_as_scripted():
    result = SweepResult(build_experiment(placement="pre", sweep={"warmup": [9, 0]}))
    assert [row.label for row in result.summary()] == [
        "pre, depth 6, warmup 0",
        "pre, depth 6, warmup 9",
    ]
    scripted = Summary("post", 2, *[None] * 5, "textbook model (scripted)")
    assert scripted.label == "post (textbook model (scripted)), depth 2"


def test_a_cell_holds_its_runs_curve_and_its_validation_before_and_after():
    (plan,) = (experiment := tiny(placement="pre", steps=101, lr=0.01)).plans
    records, cell = list(train(experiment, diagnostics=True)), train_cell(plan)
    assert cell.curve == tuple(float(f"{record.mean_loss:.4g}") for record in records[::3])
    last = records[-1]
    assert cell[:5] == (
        last.verdict,
        None,
        last.mean_loss,
        make_run(plan).val_loss(),
        last.val_loss,
    )


def test_without_an_axis_each_run_keeps_its_own_value():
    runs = [{"depth": 3, "lr": 0.5}, {"seed": 7}]
    layout = Layout(build_experiment(run=runs, repeats=2, sweep={"steps": 9}))
    cells = list(layout.coarse_first())
    assert cells == [(0, 3, 0.5, 0), (1, 6, 1e-3, 7), (0, 3, 0.5, 1), (1, 6, 1e-3, 8)]
    assert layout.settings(cells[3]) == Settings(seed=8, steps=9)


def test_rates_and_depths_are_sorted_and_seeds_are_not():
    layout = Layout(build_experiment(sweep={"lr": [2, 1], "depth": [4, 3], "seed": [9, 8]}))
    assert (layout.cell((1, 0, 0, 0)), layout.index(Cell((1, 4, 1.5, 8)))) == (
        (1, 3, 1, 9),
        (1, 1, -1, 1),
    )


def test_a_grid_is_checked_and_priced_over_all_its_cells():
    grid = {"depth": [2, 8], "precision": ["float64", "float32"], "lr": [1, 2, 3]}
    assert Layout(build_experiment(placement="pre", sweep=grid)).check() == Settings(
        depth=8, precision="float64", lr=3
    )
    layout = Layout(build_experiment(placement="pre", steps=88, sweep={"depth": [2, 8, 9]}))
    assert layout.cost() == pytest.approx(
        sum(100 * step_cost(Settings(depth=n)) for n in (2, 8, 9))
    )
    with pytest.raises(InputError, match=r"^at heads 3: .*must divide"):
        Layout(build_experiment(sweep={"heads": [3, 4]})).check()
    with pytest.raises(InputError, match="GB of memory"):
        Layout(build_experiment(width=1024, sweep={"depth": [1, 128]})).check()


def test_a_sweep_uses_no_more_processes_than_fit_in_memory():
    layout, each = Layout(build_experiment(placement="pre")), run_bytes(Settings()) + 60_000_000
    assert [jobs_for(layout, 4, 4 * 10**9 - fit * each) for fit in (0, 3, 9)] == [1, 3, 4]
    assert jobs_for(layout, 4, 4 * 10**9 - 3 * each + 1) == 2


def test_a_probe_goes_seed_by_seed_over_its_own_grid_or_the_usual_one():
    def order(**values):
        plans = probe_plans(build_experiment(placement="pre", **values))
        return [(plan.settings.seed, plan.settings.depth) for plan in plans]

    assert order(sweep={"depth": [4, 2], "seed": [1, 0]}) == [(0, 2), (0, 4), (1, 2), (1, 4)]
    assert order() == [(seed, depth) for seed in range(5) for depth in (2, 6, 12, 24, 48)]
    with pytest.raises(InputError, match="no weights to probe"):
        next(probe(build_experiment(model="textbook")))
    with pytest.raises(InputError, match="GB of memory"):
        order(width=1024, sweep={"depth": [128, 1, 2]})


def test_the_depth_view_does_not_borrow_the_seeds_of_a_sweep_over_rates():
    experiment = build_experiment(sweep={"lr": [1], "seed": [7]})
    assert as_probed(experiment).grid.seed == (0, 1, 2, 3, 4)
    assert as_probed(replace(experiment, view=View("depth"))).grid == Grid({"seed": (7,)})
    assert as_probed(build_experiment(sweep={"lr": [1], "depth": [3]})).grid == Grid(
        {"depth": (3,)}
    )


@pytest.mark.parametrize(
    ("first", "second", "words", "mean"),
    [
        ("learning collapsed collapsed", "learning learning slow", "1 to 1.1", 1.1**0.5),
        ("learning collapsed collapsed", "learning learning learning", "1 or more", None),
        ("collapsed collapsed diverged", "learning learning slow", "below 1 to 1.1", None),
        ("collapsed collapsed diverged", "diverged diverged diverged", "below 1", None),
        ("collapsed learning diverged", "slow learning diverged", "1.1", 1.1),
        ("slow slow slow", "slow slow collapsed", "", None),
    ],
)
def test_an_edge_beyond_the_rates_tried_is_told_as_such(first, second, words, mean):
    rates = (1, 1.1, 1.2)
    cells = [
        (rate, seed, verdict)
        for seed, verdicts in enumerate((first, second))
        for rate, verdict in zip(rates, verdicts.split(), strict=True)
    ]
    result = filled(cells, rates, (0, 1), edge=True)
    edge = result.edge(SERIES)
    assert (result.summary()[0].edge, edge and edge.mean) == (words, pytest.approx(mean))
