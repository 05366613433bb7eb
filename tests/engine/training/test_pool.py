import os
import signal
import sys
import threading
import time

import pytest

from normlab.engine.base import pool as pool_module
from normlab.engine.base.pool import Pool, WorkerDied
from normlab.engine.studies.sweep import sweep_events
from normlab.engine.training.race import Race
from tests.helpers import tiny

pytestmark = pytest.mark.spawns
needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(pool_module, "_MOST_MISSED_HEARTBEATS", 3)
    with Pool(2) as pool:
        yield pool


def stop(worker):
    os.kill(worker.submit(os.getpid).result(), signal.SIGSTOP)


class Unreadable:
    def __reduce__(self):
        return int, ("not a number",)


def test_what_cannot_be_pickled_fails_its_own_call_and_says_why(pool):
    worker = pool.worker(0)
    process = worker.submit(os.getpid).result()
    awkward_error = "import threading; raise ValueError('the cause', threading.Lock())"
    unreadable = "type('A', (), {'__reduce__': lambda _: (int, ('not a number',))})()"
    for call, cause in [
        ((id, threading.Lock()), "cannot pickle"),
        ((threading.Event,), "cannot pickle"),
        ((id, Unreadable()), "not a number"),
        ((eval, unreadable), "not a number"),
        ((exec, awkward_error), "the cause"),
    ]:
        assert cause in str(worker.submit(*call).exception(60))
    assert worker.submit(os.getpid).result() == process


@needs_signals
def test_a_stopped_worker_is_replaced_and_a_slow_one_is_left_alone(pool):
    stopped, slow = pool.worker(0), pool.worker(1)
    slow.submit(int).result()
    stop(stopped)
    long_call = slow.submit(time.sleep, 2.5)
    with pytest.raises(WorkerDied, match="stopped responding"):
        stopped.submit(int).result(60)
    assert (long_call.result(), pool.worker(0).submit(int, "7").result()) == (None, 7)


@pytest.mark.rehearsal
@needs_signals
def test_a_race_and_a_sweep_outlive_stopped_workers(pool, monkeypatch):
    monkeypatch.setattr("normlab.engine.training.race._TINY_JOB", 0)
    experiment = tiny(sweep={"lr": [1e-3], "depth": [1]})
    race = Race(experiment.plans, pool=pool)
    assert race.parallel
    stop(pool.worker(0))
    assert [record.loss for record in race] == [record.loss for record in Race(experiment.plans)]
    stop(pool.worker(1))
    events = [type(event).__name__ for event in sweep_events(experiment, pool)]
    assert (events.count("Finished"), events.count("Lost")) == (2, 0)


def test_closing_the_pool_under_a_race_is_not_logged_as_a_death(pool, monkeypatch, caplog):
    monkeypatch.setattr("normlab.engine.training.race._TINY_JOB", 0)
    records = iter(Race(tiny(steps=9999).plans, pool=pool))
    next(records)
    pool.close()
    with pytest.raises(WorkerDied, match="have been stopped"):
        list(records)
    assert not caplog.records


@needs_signals
def test_a_worker_that_is_still_loading_ignores_ctrl_c(pool):
    worker = pool.worker(0)
    answer = worker.submit(int, "7")
    while not answer.done():
        os.kill(worker._process.pid, signal.SIGINT)
        time.sleep(0.01)
    assert answer.result() == 7
