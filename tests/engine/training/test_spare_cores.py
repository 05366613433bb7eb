import threading

import numpy as np
import pytest

from normlab.engine import build_experiment
from normlab.engine.base.pool import InPlace
from normlab.engine.base.threads import for_each, using_threads
from normlab.engine.model import chunks
from normlab.engine.training import model_cache, workers
from normlab.engine.training.checkpoints import Checkpoints


def test_two_threads_work_at_once_and_each_chunk_is_done_once():
    meeting, done = threading.Barrier(2, timeout=30), []

    def work(chunk):
        if chunk < 2:
            meeting.wait()
        done.append(chunk)

    with using_threads(2):
        for_each(work, range(50))
    assert sorted(done) == list(range(50))


def test_an_error_in_another_thread_reaches_the_caller():
    meeting, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def work(chunk):
        meeting.wait()
        if threading.current_thread() is not caller:
            raise MemoryError

    with using_threads(2), pytest.raises(MemoryError):
        for_each(work, range(2))


@pytest.mark.parametrize("rows", [7, 300, 1027])
def test_a_product_fills_all_of_its_rows(rows):
    random = np.random.default_rng(rows)
    a, b = random.normal(size=(rows, 600)), random.normal(size=(600, 100))
    with using_threads(3):
        found = chunks.product(a, b, out=np.full((rows, 100), np.nan))
    np.testing.assert_allclose(found, a @ b, atol=1e-10)


def test_training_gives_the_same_bits_on_any_number_of_threads():
    """The model is wide enough for its products to be cut into panels."""
    plan = build_experiment(placement="pre", width=384, depth=1, batch=4, clip=1.0).plans[0]
    results = set()
    for threads in (1, 2, 3):
        order = model_cache.Order(
            model_cache.new_cache_key(), plan, (0, None), stop=2, save_every=2
        )
        (trained,) = model_cache.carry_out([order], model_cache.Watch(diagnostics=True), threads)
        model_cache.evict([order.cache_key])
        arrays = [
            *trained.states[2][2],
            *(np.array([*record.metrics.values()]) for record in trained.records),
        ]
        results.add(b"".join(array.tobytes() for array in arrays))
    assert len(results) == 1


@pytest.mark.parametrize(
    ("cores", "depths", "threads"),
    [(2, [9], [2]), (2, [9, 9], [1, 1]), (5, [9, 9], [2, 3]), (4, [9, 8], [3, 1]), (4, [1], [1])],
)
def test_large_runs_share_the_cores_that_no_run_uses(cores, depths, threads, monkeypatch):
    given = []
    monkeypatch.setattr(workers, "is_large", lambda settings: settings.depth == 9)
    monkeypatch.setattr(model_cache, "carry_out", lambda orders, watch, count: given.append(count))
    plans = [build_experiment(depth=depth).plans[0] for depth in depths]
    trials = [workers.Trial(plan, Checkpoints(0, 0)) for plan in plans]
    workers.Workers(trials, InPlace(cores), len(trials)).submit(
        dict.fromkeys(trials, 1), model_cache.Watch()
    )
    assert given == threads
