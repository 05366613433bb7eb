import math

import numpy as np
import pytest

from normlab.engine import StepRecord, Verdict
from normlab.engine.experiments.view import METRICS
from normlab.engine.training.history import History, typical
from tests.helpers import made_up_history, set_metrics, tiny

PLAN = tiny(steps=100).plans[0]


def record_at(step):
    """Measured at every tenth step from 5, validated at 49 and 99, and collapsed from 70 to 89."""
    verdict, failed_at = (Verdict.COLLAPSED, 0) if 70 <= step < 90 else (Verdict.LEARNING, None)
    record = StepRecord("pre", step, step, step + 0.1, step + 0.2, verdict, failed_at, -step, None)
    if step % 10 == 5:
        blocks = np.arange(2 * len(METRICS)).reshape(-1, 2)
        set_metrics(record, 100 * step + blocks, 100 * step + np.arange(16).reshape(4, 4))
    if step % 50 == 49:
        record.val_loss = step + 0.5
    return record


@pytest.fixture
def history():
    return History(PLAN, map(record_at, range(100)))


def test_each_number_is_kept_under_its_name_and_step(history):
    columns = history.loss, history.lr, history.mean_loss, history.dependence
    assert np.transpose(columns).tolist() == [[n, n + 0.1, n + 0.2, -n] for n in range(100)]
    assert [(history.verdict(n), history.failed_at(n)) for n in (69, 70, None, 999)] == [
        ("learning", None),
        ("collapsed", 0),
        ("learning", None),
        ("learning", None),
    ]


def test_a_step_shows_the_last_measurement_at_or_before_it(history):
    steps = 4, 5, 14, 15, None
    assert [history.last_measured(step) for step in steps] == [None, 5, 5, 15, 95]
    assert (history.profile("similarity", 4), history.flow(4)) == (None, None)
    assert history.profile("similarity", 24).tolist() == [1504, 1505]
    assert history.flow(24).skip_gain.tolist() == [1504, 1505, 1506, 1507]
    assert [history.validation(step) for step in (48, 49, 98, None)] == [
        None,
        (49, 49.5),
        (49, 49.5),
        (99, 99.5),
    ]


@pytest.mark.parametrize(
    ("steps", "measured", "validation"),
    [(45, 35, None), (46, 45, None), (49, 45, None), (50, 45, (49, 49.5)), (99, 95, (49, 49.5))],
)
def test_cutting_it_short_forgets_all_that_came_later(history, steps, measured, validation):
    early, copy = history.until(steps), history.copy()
    copy.truncate(steps)
    for cut in (early, copy):
        assert (len(cut), cut.measured_steps[-1], cut.validation()) == (steps, measured, validation)
        assert (len(cut.metric("grad_norm")), cut.finished) == (measured // 10 + 1, False)
    assert (len(history), history.last_measured(), history.finished) == (100, 95, True)


def test_a_new_future_replaces_the_old_one_but_not_in_a_copy(history):
    copy = history.copy()
    history.truncate(49)
    for step in range(49, 60):
        history.add(StepRecord("pre", step, 7, 1, 7, Verdict.SLOW, None, 0, None))
    history.truncate(500)
    assert (len(history), history.verdict(), history.last_measured()) == (60, "slow", 45)
    assert (history.validation(), history.loss[50], copy.loss[50]) == (None, 7, 50)


@pytest.mark.parametrize("step", [99, 101])
def test_a_step_out_of_turn_is_refused(history, step):
    with pytest.raises(ValueError, match=f"step {step} came in place of 100"):
        history.add(record_at(step))


def test_an_empty_history_is_slow_and_a_diverged_one_is_finished():
    empty = History(PLAN)
    assert (empty.verdict(), empty.failed_at(), empty.finished) == ("slow", None, False)
    assert made_up_history([4, math.inf], "diverged").finished


def test_the_typical_repeat_has_the_overall_verdict_and_the_median_loss():
    learning = [made_up_history([9 - loss, loss]) for loss in (3, 1, 4, 2)]
    failed = [made_up_history([4, loss], "diverged") for loss in (math.nan, 20, 30)]
    assert typical([failed[1], *learning]) is learning[3]  # the lower of the middle two
    assert typical(learning, step=0) is learning[0]
    assert typical(learning[:3]) is learning[0]
    assert typical([learning[0], *failed]) is failed[2]
    assert typical(unstarted := [History(PLAN), History(PLAN)]) is unstarted[0]
