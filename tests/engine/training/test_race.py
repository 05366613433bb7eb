import multiprocessing
import tracemalloc
from contextlib import closing
from dataclasses import asdict, astuple, replace
from itertools import count
from pickle import dumps, loads
from types import SimpleNamespace

import numpy as np
import pytest
import threadpoolctl

from normlab.engine import drop_costs, predict, sweep, train
from normlab.engine.base.errors import InputError
from normlab.engine.base.pool import InPlace, Pool
from normlab.engine.experiments.plan import Ghost
from normlab.engine.experiments.view import METRICS
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.training.costs import check_experiment, run_bytes
from normlab.engine.training.diagnostics import is_measured
from normlab.engine.training.model_cache import Watch
from normlab.engine.training.questions import Question, answer
from normlab.engine.training.race import Race, finish
from normlab.engine.training.run import Run
from tests.helpers import kill_workers, losses, tiny


def bits(records):
    return repr(list(records))


@pytest.mark.spawns
def test_any_number_of_processes_gives_the_same_records(monkeypatch):
    monkeypatch.setattr("normlab.engine.training.race._TINY_JOB", 0)
    runs = [
        {"depth": 5},
        {"placement": "post", "steps": 70},
        {"architecture": "llama"},
        {"lr": 1e30},
    ]
    experiment = tiny(steps=150, run=runs, change=[{"step": 9, "clip": 0.1}])
    alone = bits(train(experiment, diagnostics=True))
    assert not multiprocessing.active_children()
    records = train(experiment, diagnostics=True, jobs=3)
    first = next(records)
    assert len(multiprocessing.active_children()) == 3
    assert bits([first, *records]) == alone
    assert not multiprocessing.active_children()


def test_a_dead_worker_costs_nothing():
    experiment, records = tiny(steps=600), []
    for record in train(experiment, jobs=2):
        records.append(record)
        if len(records) in (1, 450):
            assert multiprocessing.active_children()
            kill_workers()
    assert bits(records) == bits(train(experiment))


def test_a_tiny_job_or_a_single_run_starts_no_process():
    for experiment in (tiny(steps=5), tiny(placement="pre", steps=5000)):
        with closing(train(experiment, jobs=2)) as records:
            assert (next(records).step, multiprocessing.active_children()) == (0, [])


@pytest.mark.parametrize("jobs", [-2, 1.5, "many", 10**6])
def test_nonsense_for_jobs_is_refused(jobs):
    for call in (train, sweep):
        with pytest.raises(InputError, match="jobs must be"):
            call(tiny(), jobs=jobs)


def test_a_repeat_is_the_same_run_alone():
    records = list(train(tiny(repeats=3, seed=5)))
    assert bits(r for r in records if r.seed == 7) == bits(train(tiny(seed=7)))


def test_records_hold_their_metrics_by_name_and_make_a_table():
    records = list(train(tiny(placement="post", seed=7, steps=3), diagnostics=True))
    rows = [asdict(record) for record in loads(dumps(records))]  # as pandas reads them
    assert [(row["step"], row["seed"]) for row in rows] == [(0, 7), (1, 7), (2, 7)]
    blocks, sublayers = rows[2]["metrics"], rows[2]["sublayer_metrics"]
    assert {name: each.shape for name, each in blocks.items()} == dict.fromkeys(METRICS, (2,))
    assert blocks["skip_gain"].tolist() == sublayers["skip_gain"][::2].tolist()


def test_interleaved_races_leave_blas_as_it_was():
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        assert len(list(zip(train(tiny(steps=3)), train(tiny(steps=9)), strict=False))) == 6
        assert threadpoolctl.threadpool_info() == before


def test_looking_at_a_run_never_changes_it():
    race, watched = Race(tiny().plans, Watch(True, True, True), rewindable=True), [[], []]
    for trial, record in race.by_trial():
        watched[trial].append(record.loss)
        if record.step % 10 == 5:
            assert len(finish(answer(race, 0, Question("sample"))).value) == 60
            assert len(finish(answer(race, 1, Question("drop", step=3))).value) == 2
    assert [np.array(each).tobytes() for each in watched] == losses(tiny())


def test_an_earlier_step_predicts_what_it_did_then():
    list(race := Race(tiny(steps=70).plans, rewindable=True))
    earlier = finish(race.reader(0, step=45)).predict("the").tolist()
    assert earlier == [
        row.probability for row in predict(tiny(placement="pre", steps=70), "the", step=45)
    ]
    assert sum(earlier) == pytest.approx(1)
    with pytest.raises(InputError, match=r"'Z' \(latin capital letter z\)"):
        predict(tiny(), "the Z")


def test_a_block_that_does_nothing_costs_nothing_to_drop():
    assert [row.cost for row in drop_costs(tiny(placement="rezero"), step=0)] == [0, 0]
    assert all(row.cost for row in drop_costs(tiny(placement="rezero")))


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"optimizer": "sgd", "momentum": 0.9},
        {"optimizer": "muon"},
        {"model": "textbook", "lr": 6e-3},
    ],
)
@pytest.mark.parametrize("step", [0, 5, 64, 77])
def test_a_rewind_that_changes_nothing_repeats_every_bit(values, step):
    race = Race(
        tiny(steps=90, change=[{"step": 70, "beta1": 0.5}], **values).plans, rewindable=True
    )
    first = [astuple(record)[:7] for record in race if record.step >= step]
    race.go_to(step)
    assert [astuple(record)[:7] for record in race] == first != []


def test_checkpoints_and_diagnostics_stay_few_in_a_long_run():
    race = Race(
        build_experiment(model="textbook", placement="pre", steps=9000).plans, rewindable=True
    )
    assert 16 <= max(len(race.trials[0].checkpoints) for _ in race) <= 32
    assert sum(map(is_measured, range(100_000))) < 1500


def test_the_memory_limit_counts_ghosts_and_repeats():
    large = build_experiment(placement="pre", depth=18, width=1024)
    ghost = Ghost(build_experiment(placement="pre", depth=1, width=1024).plans[0], 0, 5)
    check_experiment(large)
    for more in ({"ghosts": (ghost,)}, {"repeats": 2}):
        with pytest.raises(InputError, match="GB of memory"):
            check_experiment(replace(large, **more))


def test_rounds_shorten_on_a_slower_computer(monkeypatch):
    def steps_in_a_round(seconds_a_step):
        clock = SimpleNamespace(perf_counter=count(step=seconds_a_step).__next__)
        monkeypatch.setattr("normlab.engine.training.model_cache.time", clock)
        with Race(tiny(placement="pre", steps=100).plans) as race:
            for _ in range(60):
                race.order(1)
                race.collect()
            return race.steps_lasting(0.013)

    assert [steps_in_a_round(each) for each in (0.002, 0.004, 0.1)] == [6, 3, 1]


def basics(records):
    return repr([astuple(record)[:8] for record in records])


def caught_up(race):
    while race.behind:
        race.catch_up()
    return race


@pytest.fixture
def steps_trained(monkeypatch):
    """Every step that is trained in this process."""
    steps, advance = [], Run.advance

    def counted(run, *args, **options):
        steps.append(run.step)
        return advance(run, *args, **options)

    monkeypatch.setattr(Run, "advance", counted)
    return steps


def test_going_forward_arrives_where_playing_does():
    experiment = tiny(steps=90, run=[{}, {"steps": 50}, {"lr": 1e30}])
    played = list(train(experiment))
    race = Race(experiment.plans, rewindable=True)
    race.go_to(70)
    diverged_after = sum(record.run == experiment.plans[2].name for record in played)
    assert [trial.ended for trial in caught_up(race).trials] == [None, 50, diverged_after]
    assert [finish(race.reader(trial)).step for trial in range(3)] == [70, 50, diverged_after]
    assert race.trials[0].checkpoints.before(70)[0] == 64
    assert basics(race) == basics(record for record in played if record.step >= 70)
    race.go_to(3)
    race.go_to(500)
    assert (caught_up(race).finished, race.step) == (True, 90)


def test_going_on_or_staying_trains_no_step_twice(steps_trained):
    race = Race(tiny(placement="pre").plans, rewindable=True)
    for step in (10, 10, 25, 40, 40):
        race.go_to(step)
        caught_up(race)
    assert steps_trained == list(range(40))


def test_going_to_a_step_hands_over_the_earlier_records_in_flight():
    race = Race(tiny(placement="pre").plans, rewindable=True)
    race.order(4)
    race.order(4)
    records = [record for _, record in race.go_to(6)]
    assert basics([*records, *race]) == basics(train(tiny(placement="pre")))


def test_new_plans_act_from_the_next_step_with_no_retraining(steps_trained):
    changed = tiny(run=[{"name": "other"}], change=[{"step": 20, "lr": 0.05}])
    expected = [record for record in train(changed) if record.step >= 20]
    steps_trained.clear()
    race = Race(tiny(run=[{"name": "first"}]).plans)
    race.go_to(20)
    caught_up(race).replan(changed.plans)
    assert (basics(race), steps_trained) == (basics(expected), list(range(40)))
    with pytest.raises(ValueError, match="new race"):
        race.replan(tiny(placement="pre", depth=3).plans)


def test_going_back_forgets_the_checkpoints_of_the_old_future():
    list(race := Race(tiny(steps=90, change=[{"step": 20, "lr": 1e-4}]).plans, rewindable=True))
    changed = tiny(steps=90, change=[{"step": 20, "lr": 0.05}])
    race.go_to(10)
    race.replan(changed.plans)
    expected = next(record for record in train(changed) if record.step == 70)
    assert finish(race.measure(0, 70)).loss == expected.loss


def test_a_chosen_step_is_measured_then_or_afterwards():
    plans = tiny(placement="pre", steps=90).plans
    expected = list(Race(plans, Watch(True, every_step=True)))[73]
    race = Race(plans, Watch(True), rewindable=True)
    race.watch = race.watch._replace(steps=frozenset({73}))
    records = list(race)
    assert records[71].metrics is None
    assert bits([records[73]]) == bits([finish(race.measure(0, 73))]) == bits([expected])
    assert finish(race.measure(0, 90)) is None


@pytest.mark.rehearsal
@pytest.mark.parametrize(("budget", "workers_at_the_end"), [(10**6, 2), (0, 1)])
def test_rebalancing_repeats_no_step_and_drops_no_round(
    steps_trained, monkeypatch, budget, workers_at_the_end
):
    monkeypatch.setattr("normlab.engine.training.race.checkpoint_budget", lambda runs: budget)
    experiment = tiny(steps=600, run=[{}, {"steps": 20}, {"seed": 1}, {"seed": 1, "steps": 20}])
    expected = list(train(experiment))
    steps_trained.clear()
    race = Race(experiment.plans, pool=InPlace(2))
    assert [trial.worker for trial in race.trials] == [0, 1, 0, 1]
    for _ in range(3):
        race.order(25)
    records = [record for _ in range(3) for _, record in race.collect()]
    assert basics([*records, *race]) == basics(expected)
    assert len(steps_trained) == len(expected)
    assert len({trial.worker for trial in race.trials[::2]}) == workers_at_the_end


@pytest.mark.parametrize("in_flight", [0, 2])
def test_a_text_that_a_worker_cannot_find_is_named_however_often_one_asks(tmp_path, in_flight):
    (text := tmp_path / "gone.txt").write_text("the cat sat on the mat. " * 500)
    with Pool(2) as pool, Race(tiny(steps=600, text=str(text)).plans, pool=pool) as race:
        text.unlink()
        for _ in range(in_flight):
            race.order(1)
        for _ in range(2):
            with pytest.raises(InputError, match=r"gone\.txt"):
                race.ask(0, "copy_weights")


def test_a_run_under_way_outlives_its_texts_file(tmp_path):
    (text := tmp_path / "gone.txt").write_text("the cat sat on the mat. " * 500)
    with Race(tiny(steps=6, text=str(text)).plans[:1]) as race:
        early = [record.step for _, record in race.by_trial(until=2)]
        text.unlink()
        assert early + [record.step for record in race] == list(range(6))


def test_drop_cost_keeps_to_a_runs_memory_estimate(monkeypatch):
    experiment = tiny(placement="pre", width=32, context=32, batch=64)
    estimate = run_bytes(experiment.plans[0].settings)
    whole_batches = [row.cost for row in drop_costs(experiment, step=1)]
    monkeypatch.setattr("normlab.engine.training.examiner._VALIDATION_BYTES", estimate // 16)
    tracemalloc.start()
    try:
        costs = [row.cost for row in drop_costs(experiment, step=1)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.8 * estimate < peak < 1.15 * estimate
    assert costs == pytest.approx(whole_batches, abs=1e-5)
