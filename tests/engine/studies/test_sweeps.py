import importlib
import math
import multiprocessing
import os
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from normlab.engine import InputError, Verdict, build_experiment, simulate_lr_sensitivity, sweep
from normlab.engine.base.pool import InPlace, Pool
from normlab.engine.experiments.grid import DEFAULT_RATES
from normlab.engine.formats.sweep_results import read_sweep, write_sweep
from normlab.engine.studies import cell as cell_module
from normlab.engine.studies import store as store_module
from normlab.engine.studies.cell import CellResult, abandon, take_turn, train_cell
from normlab.engine.studies.layout import Cell, Layout
from normlab.engine.studies.result import Finished, SweepResult, Training
from normlab.engine.studies.store import CellStore
from normlab.engine.studies.sweep import estimate_seconds, sweep_events
from normlab.engine.training.verdicts import overall
from tests.helpers import (
    TINY_TOML,
    command_line,
    histories,
    kill_workers,
    normlab,
    read_csv,
    tiny,
    wait_for,
)

GRID = {"lr": [1e-3, 1e-2, 1e9], "seed": [0, 1]}


def on_a_thread(experiment, **options):
    with ThreadPoolExecutor(1) as executor:
        return sweep(experiment, executor, **options)


def bits(result):
    return repr(sorted(result.cells.items()))


@pytest.mark.rehearsal
def test_results_are_the_same_on_any_executor_from_the_store_and_in_a_replay(tmp_path):
    experiment = tiny(sweep=GRID)
    first = sweep(experiment, jobs=1, store=tmp_path)
    stored = sweep(experiment, store=tmp_path)
    assert (len(first.stored), len(stored.stored)) == (0, 12)
    assert (
        bits(first)
        == bits(stored)
        == bits(sweep(experiment, jobs=-1))
        == bits(on_a_thread(experiment))
    )
    cell = Cell((1, 2, 1e-2, 1))
    assert histories(first.layout.alone(cell))["post"].mean_loss[-1] == first.cells[cell].final_loss


def test_the_textbook_sweep_gives_the_textbook_scores():
    result = on_a_thread(build_experiment(model="textbook"))
    for run, placement in enumerate(("pre", "post")):
        scores = [result.cells[run, 6, lr, 0].score for lr in DEFAULT_RATES]
        assert scores == simulate_lr_sensitivity(placement, DEFAULT_RATES)
    assert [row.largest_working_lr for row in result.summary()] == [5e-2, 5e-3]


def test_bisection_finds_the_scripted_edge():
    result = on_a_thread(
        build_experiment(model="textbook", sweep={"lr": [1e-3, 0.1], "seed": [0, 1], "edge": True})
    )
    pre, post = result.summary()
    assert 5e-3 / 1.15 <= post.edge_low <= post.edge_high <= 5e-3
    assert (pre.edge, post.largest_working_lr) == ("0.1 or more", 1e-3)


def test_the_summary_follows_its_definitions():
    result = SweepResult(build_experiment(placement="pre", sweep={"lr": [1, 2, 3], "seed": [0, 1]}))
    table = {
        (1, 0): ("learning", 2.0),
        (2, 0): ("learning", 1.0),
        (3, 0): ("diverged", math.nan),
        (1, 1): ("learning", 2.0),
        (2, 1): ("collapsed", 5.0),
        (3, 1): ("slow", 3.0),
    }
    for (lr, seed), (verdict, loss) in table.items():
        assert result.summary()[0].lr_sensitivity is None
        result.add(
            Finished(
                Cell((0, 6, lr, seed)),
                CellResult(Verdict(verdict), None, loss, 4.0, loss, 0, ()),
                False,
            )
        )
    (summary,) = result.summary()
    assert summary.lr_sensitivity == pytest.approx(((7 / 3 - 1) + (9 / 3 - 2)) / 2)
    assert summary.largest_working_lr == 1  # half the seeds is not more than half
    outcomes = [overall(result.counts((0, 0, lr, 0))) for lr in range(3)]
    assert outcomes == ["learning", "collapsed", "diverged"]


def test_a_half_filled_sweep_draws_its_edge_from_the_seeds_so_far():
    result = SweepResult(build_experiment(placement="pre", sweep={"lr": [1], "seed": [0, 1, 2]}))
    result.add(
        Finished(Cell((0, 6, 1, 0)), CellResult(Verdict.LEARNING, None, 1, 4, 1, 0.5, ()), False)
    )
    assert result.summary()[0].largest_working_lr == 1


def test_the_coarse_grid_comes_first():
    grid = {"lr": [1, 2, 3, 4, 5], "seed": [0, 1]}
    cells = list(Layout(build_experiment(placement="pre", sweep=grid)).coarse_first())
    assert [(cell.seed, cell.lr) for cell in cells[:6]] == [
        (0, 1),
        (0, 5),
        (0, 3),
        (0, 2),
        (0, 4),
        (1, 1),
    ]


def test_too_large_a_grid_is_refused_with_its_size():
    with pytest.raises(InputError, match="120,000 cells"):
        sweep(build_experiment(sweep={"lr": range(1, 601), "seed": range(100)}))


def test_a_cell_is_reused_only_if_intact_and_for_the_same_settings_text_and_engine(
    tmp_path, monkeypatch
):
    (text := tmp_path / "text.txt").write_text("some words " * 20)

    def reused(**values):
        return len(
            on_a_thread(
                tiny(placement="pre", steps=2, text=text, sweep={}, **values),
                store=tmp_path / "cells",
            ).stored
        )

    assert (reused(), reused()) == (0, 1)
    (path,) = (tmp_path / "cells").iterdir()
    for damaged in (path.read_text().replace('"slow"', '"learning"'), path.read_text()[:40], "[]"):
        path.write_text(damaged)
        assert (reused(), reused()) == (0, 1)
    assert reused(beta2=0.9) == 0
    text.write_text("other words " * 20)
    assert (reused(), reused()) == (0, 1)
    monkeypatch.setattr(store_module, "engine_version", lambda: "another")
    assert reused() == 0


def test_a_bounded_store_drops_its_oldest_cells(tmp_path):
    for index in range(5):
        (tmp_path / f"{index}.json").write_text("{}")
        os.utime(tmp_path / f"{index}.json", (index, index))
    CellStore(tmp_path, max_bytes=2 * 4096).prune()
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["3", "4"]


def test_a_cell_that_keeps_killing_its_worker_costs_only_itself():
    experiment = tiny(
        run=[{"name": "endless", "steps": 1_000_000}, {}, {"placement": "post"}], sweep={}
    )
    result, killed = SweepResult(experiment), set()
    with Pool(1) as pool:
        for event in sweep_events(experiment, pool):
            result.add(event)
            if isinstance(event, Training) and any(cell.run == 0 for cell in event.curves):
                killed |= set(multiprocessing.active_children())
                kill_workers()
    assert ([cell.run for cell in result.lost], len(killed)) == ([0], 3)
    assert "worker process died" in result.describe_lost_cell(*result.lost)
    assert sorted(cell.run for cell in result.cells) == [1, 2]


def test_closing_a_pool_whose_workers_are_still_starting_ends_them():
    with Pool(2) as pool, closing(sweep_events(tiny(steps=1_000_000), pool)) as events:
        wait_for(lambda: next(events) and len(multiprocessing.active_children()) == 2)
    assert not multiprocessing.active_children()


def test_any_setting_is_an_axis_and_each_cell_is_that_run_alone(tmp_path):
    grid = {"warmup": [0, 9], "architecture": ["gpt2", "llama"], "qk_norm": [False, True]}
    result = on_a_thread(tiny(placement="post", steps=12, sweep=grid), store=tmp_path / "cells")
    alone = tiny(steps=12, warmup=9, architecture="llama", qk_norm=True, placement="post")
    assert len({cell.final_loss for cell in result.cells.values()}) == 8
    assert (
        result.cells[0, 2, 1e-3, 0, 9, "llama", True].final_loss
        == histories(alone)["llama"].mean_loss[-1]
    )
    write_sweep(result, tmp_path)
    assert bits(read_sweep(tmp_path)) == bits(result)
    assert [read_csv(tmp_path / "sweep.csv")[-1][key] for key in grid] == ["9", "llama", "true"]


def test_a_rate_that_warm_up_never_reached_does_not_count_as_working():
    result = on_a_thread(tiny(placement="pre", warmup=400, steps=200, sweep={"lr": [0.05]}))
    assert [cell.verdict for cell in result.cells.values()] == ["learning"]
    assert result.summary()[0].largest_working_lr is None


def test_a_full_disk_does_not_stop_a_sweep(tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.warns(UserWarning, match="without storing.*No space left"):
        assert on_a_thread(tiny(steps=2), store=tmp_path).complete


@pytest.mark.rehearsal
def test_a_killed_sweep_loses_no_cell_repeats_none_and_leaves_no_process(tmp_path):
    (source := tmp_path / "a.toml").write_text(
        TINY_TOML.replace("40", "120") + "[sweep]\nlr = [1e-3, 1e-2]\nseed = [0, 1, 2, 3]"
    )
    words = "sweep", source, "--out", tmp_path, "--jobs", 2

    def cells():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cells/*.json")}

    with subprocess.Popen(command_line(*words)) as process:
        wait_for(lambda: len(cells()) >= 3)
        children = psutil.Process(process.pid).children()
        process.kill()

    def alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(children) >= 2
    wait_for(lambda: not any(map(alive, children)), seconds=10)
    before = cells()
    assert len(before) < 16
    assert f"{16 - len(before)} cells trained, {len(before)} stored" in normlab(*words).stdout
    assert before.items() <= cells().items()
    resumed = read_sweep(tmp_path)
    assert bits(resumed) == bits(sweep(resumed.experiment))


def test_saved_results_open_again(tmp_path):
    result = on_a_thread(tiny(run=[{"name": "=1+1"}], optimizer="sgd", sweep=GRID))
    write_sweep(result, tmp_path)
    assert bits(read_sweep(tmp_path / "sweep.csv")) == bits(result)
    rows = read_csv(tmp_path / "sweep.csv")
    assert (rows[-1]["run"], rows[-1]["verdict"], rows[-1]["val_loss"], rows[-1]["score"]) == (
        "'=1+1",
        "diverged",
        "",
        "0.0",
    )
    (tmp_path / "summary.json").write_text('{"runs": []}')
    with pytest.raises(InputError, match="not the results of a NormLab sweep"):
        read_sweep(tmp_path)


def test_a_cell_trained_in_turns_is_the_same_and_an_abandoned_one_starts_again(monkeypatch):
    monkeypatch.setattr(cell_module, "call_is_waiting", lambda: True)  # so a turn is one step
    whole = train_cell(plan := tiny(steps=3).plans[0])
    take_turn(-1, plan)
    abandon(-1)
    turns = [take_turn(-1, plan) for _ in range(3)]
    assert turns == [list(whole.curve[:1]), list(whole.curve[:2]), whole]


def test_a_broken_executor_loses_its_cells_with_the_reason():
    (failed := Future()).set_exception(MemoryError())
    (pool := ThreadPoolExecutor(1)).shutdown()
    experiment = tiny(placement="pre", sweep={})
    lost = sweep(experiment, SimpleNamespace(submit=lambda *_: failed)).lost
    assert lost == {(0, 2, 1e-3, 0): "MemoryError"}
    assert "after shutdown" in sweep(experiment, pool).lost[0, 2, 1e-3, 0]


def test_closing_a_sweep_cancels_the_cells_that_wait():
    waiting = Future()
    executor = SimpleNamespace(submit=lambda *_: waiting)
    with closing(sweep_events(tiny(placement="pre", sweep={}), executor)) as events:
        assert next(events) == Training({})
    assert waiting.cancelled()


def test_a_sweep_prunes_the_cells_that_were_used_least_lately_and_can_recompute(tmp_path):
    def was_stored(lr, **options):
        for path in tmp_path.iterdir():
            os.utime(path, (path.stat().st_mtime - 60,) * 2)
        experiment = tiny(placement="pre", steps=1, sweep={"lr": [lr]})
        with ThreadPoolExecutor(1) as executor:
            events = sweep_events(experiment, executor, CellStore(tmp_path, 2 * 4096), **options)
            (stored,) = [event.stored for event in events if isinstance(event, Finished)]
        return stored

    assert [*map(was_stored, (1, 2, 1, 3, 1, 2))] == [False, False, True, False, True, False]
    assert not was_stored(2, recompute=True)


def test_a_store_that_cannot_write_says_so_once(tmp_path):
    store, plan = CellStore(tmp_path / "cells"), tiny(steps=1).plans[0]
    store.folder.rmdir()
    assert [len(store.put(plan, train_cell(plan))) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(("cores", "at_once"), [(1, 1), (8, 2)])
def test_the_time_estimate_shares_the_cells_among_the_cores(cores, at_once, monkeypatch):
    module = importlib.import_module("normlab.engine.studies.sweep")
    monkeypatch.setattr(module, "available_cores", lambda: cores)
    monkeypatch.setattr(module, "_seconds_per_cost", lambda: 0.5)
    layout = Layout(tiny(sweep={}))
    assert estimate_seconds(layout) == pytest.approx(0.5 * layout.cost() / at_once)


def test_closing_a_sweep_frees_the_models_of_its_unfinished_cells(monkeypatch):
    monkeypatch.setattr(cell_module, "call_is_waiting", lambda: True)
    monkeypatch.setattr(cell_module, "_in_training", trials := {})
    with closing(sweep_events(tiny(), InPlace(2))) as events:
        curves = next(event.curves for event in events if event.curves)
        assert (len(curves), len(trials)) == (2, 2)
    assert trials == {}
