import tracemalloc
from dataclasses import replace

import pytest

from normlab.engine import InputError, build_experiment
from normlab.engine.experiments.plan import Ghost, RunPlan
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training import costs, model_cache
from normlab.engine.training.checkpoints import Checkpoints
from normlab.engine.training.reader import Reader
from normlab.engine.training.transformer_run import TransformerRun

MB = 10**6


def test_a_checkpoint_is_the_weights_and_two_moments():
    block = 4 * 32 * 32 + 2 * 32 * 128 + 2 * 2 * 32
    weights = 26 * 32 + 16 * 32 + 6 * block + 2 * 32 + 26 * 32  # the stories have 26 symbols
    assert costs.state_bytes(Settings()) == 3 * 4 * weights
    assert costs.state_bytes(Settings(precision="float64")) == 3 * 8 * weights
    assert costs.state_bytes(Settings(model="textbook")) == 0


@pytest.mark.parametrize(
    "values",
    [
        {"batch": 64},
        {"width": 128, "batch": 1, "depth": 3},
        {"batch": 32, "equation": "BatchNorm(DyT(x) + gate*Center(F(Norm(x)/2))/2)"},
    ],
)
def test_the_memory_estimate_is_near_what_a_run_and_its_reader_take(values):
    load_corpus(settings := Settings.from_values(values))
    tracemalloc.start()
    try:
        (run := TransformerRun(RunPlan("", settings))).advance()
        Reader.of_copy(run.plan, 1, run.copy_weights()).predict("the")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert costs.run_bytes(settings) == pytest.approx(peak, rel=0.15)


def test_the_limit_is_four_gigabytes():
    costs.check_memory(4000 * MB, "it", "do less")
    with pytest.raises(InputError, match=r"^it .* 4\.0 GB of memory, .* is 4\.0 GB; do less$"):
        costs.check_memory(4000 * MB + 1, "it", "do less")


@pytest.mark.parametrize(
    ("runs", "each", "budget", "workers"),
    [(1, 1, 32, 63), (8, 1, 16, 63), (2, 1800, 32, 4), (2, 1980, 10, 0), (2, 2100, 0, 0)],
)
def test_checkpoints_and_workers_get_what_the_runs_leave(runs, each, budget, workers, monkeypatch):
    """In megabytes. Checkpoints may take 128, and a worker with the stories takes 61.2."""
    monkeypatch.setattr(costs, "run_bytes", lambda settings: each * MB)
    assert costs.checkpoint_budget([Settings()] * runs) == budget * MB
    assert costs.spare_workers([Settings()] * runs) == workers


def test_only_the_largest_ghost_counts_beside_the_runs(monkeypatch):
    def with_ghosts(*depths):
        ghosts = tuple(Ghost(RunPlan("", Settings(depth=depth)), 0, 1) for depth in depths)
        return replace(build_experiment(depth=10), ghosts=ghosts)

    monkeypatch.setattr(costs, "run_bytes", lambda settings: settings.depth * 100 * MB)
    costs.check_experiment(with_ghosts(20, 20))
    with pytest.raises(InputError, match=r"their ghosts would need about 4\.1 GB"):
        costs.check_experiment(with_ghosts(1, 21, 2))


@pytest.mark.parametrize(
    ("values", "low", "high"),
    [
        ({"depth": 12}, 1.8, 2),
        ({"batch": 160}, 7, 10),
        ({"width": 128}, 5, 16),
        ({"width": 768, "batch": 1, "context": 1}, 20, 60),
        ({"pretrained": "gpt2"}, 200, 300),
        ({"context": 128}, 8, 20),
        ({"hidden": 512}, 1.5, 3),
        ({"heads": 8}, 1.05, 1.5),
        ({"precision": "float64"}, 1.3, 2),
        ({"optimizer": "muon"}, 1.3, 2),
        ({"activation": "gelu"}, 1.05, 1.3),
        ({"qk_norm": True}, 1.05, 1.3),
        ({"placement": "sandwich"}, 1.05, 1.3),
        ({"model": "textbook"}, 0.001, 0.01),
    ],
)
def test_a_step_costs_about_one_unit_a_block_and_more_for_more_work(values, low, high):
    usual = costs.step_cost(Settings())
    assert usual == pytest.approx(6.4, rel=0.05)
    assert low < costs.step_cost(build_experiment(**values).plans[0].settings) / usual < high


def saved_steps(steps, state_bytes, budget):
    checkpoints = Checkpoints(state_bytes, budget)
    for step in range(1, steps + 1):
        checkpoints.offer(step, f"after {step}")
    return checkpoints, sorted({checkpoints.before(step)[0] for step in range(steps + 1)})


def test_checkpoints_thin_out_evenly_to_stay_within_their_budget():
    assert saved_steps(127, 10, 39)[1] == [0, 32, 64, 96]  # step 0 takes no room
    assert saved_steps(128, 10, 39)[1] == [0, 64, 128]
    assert saved_steps(100, 10, 10)[1] == [0, 64]
    assert saved_steps(100, 10, 9)[1] == [0]
    assert saved_steps(1023, 0, MB)[1] == list(range(0, 1024, 32))
    assert saved_steps(1024, 0, MB)[1] == list(range(0, 1025, 64))


def test_a_rewind_starts_from_the_last_checkpoint_and_forgets_the_future():
    checkpoints, _ = saved_steps(100, 1, MB)
    assert [checkpoints.before(step) for step in (31, 32)] == [(0, None), (32, "after 32")]
    checkpoints.forget_after(64)
    assert (checkpoints.before(100), len(checkpoints)) == ((64, "after 64"), 3)


def test_the_cache_lets_its_old_model_go_before_it_builds_the_next(monkeypatch):
    def make_run(plan, state):
        assert model_cache._cached == {}
        return TransformerRun(plan)

    monkeypatch.setattr(model_cache, "_cached", {})
    monkeypatch.setattr(model_cache, "make_run", make_run)
    order = model_cache.Order(0, RunPlan("", Settings(depth=1)), (0, None), stop=1, save_every=32)
    assert [
        len(each.records) for each in model_cache.carry_out([order, order], model_cache.Watch())
    ] == [1, 1]
