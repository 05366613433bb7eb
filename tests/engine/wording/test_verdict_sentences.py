"""Made-up curves on both sides of each sentence's threshold. The baseline is 2."""

import math

import numpy as np
import pytest

from normlab.engine import StepRecord, Verdict
from normlab.engine.experiments.view import METRICS
from normlab.engine.training.history import History
from normlab.engine.wording.verdict_sentences import explain, format_loss, is_memorising, judged
from tests.helpers import made_up_history, set_metrics, tiny


def curve(*stretches):
    return [loss for steps, loss in stretches for _ in range(steps)]


def said(means, verdict, **options):
    return explain(made_up_history(means, verdict, **options), 2.0)


def learned_then_collapsed(means):
    """Step 0 is its best, and has a validation loss. The collapse dates from step 7."""
    records = [StepRecord("pre", 0, 1, 0.0123, 1, Verdict.LEARNING, None, 0.5, None)]
    records[0].val_loss = 1.83
    records += [
        StepRecord("pre", step, mean, 0.0123, mean, Verdict.COLLAPSED, 7, 0, None)
        for step, mean in enumerate(means[1:], start=1)
    ]
    return History(tiny().plans[0], records)


def test_a_validation_from_before_a_collapse_is_left_out():
    history = learned_then_collapsed([1.1] * 20)
    assert "alidation loss 1.83" in explain(history, 2.0, 0)
    assert "alidation" not in explain(history, 2.0)
    assert not is_memorising(history, 2.0)


def test_a_loss_has_two_decimals_or_three_digits():
    losses = -0.001, 2.345678, 99.5, 100, 12345, 1e6, math.nan
    assert " ".join(map(format_loss, losses)) == "0.00 2.35 99.50 100 12,300 1e6 NaN"


def test_several_seeds_are_counted():
    repeats = [made_up_history([1], verdict) for verdict in ("learning", "collapsed", "collapsed")]
    assert [judged(repeats[:n]) for n in (1, 2, 3)] == [
        "learning",
        "collapsed on 1 of 2",
        "collapsed on 2 of 3",
    ]


@pytest.mark.parametrize(
    ("loss", "place"),
    [
        (3.01, "far above"),
        (3.0, "above"),
        (2.11, "above"),
        (2.09, "near"),
        (1.91, "near"),
        (1.89, "below"),
    ],
)
def test_where_a_loss_stands(loss, place):
    expected = f"Loss {loss:.2f}, {place} the baseline of 2.00. Not learning yet."
    assert said([loss], "slow") == expected


@pytest.mark.parametrize(
    ("stretches", "news"),
    [
        ([(30, 1.0), (20, 1.16)], "Rising, from 1.00."),
        ([(1, 1.0), (1, 1.16)], "Rising, from 1.00."),
        ([(30, 1.0), (20, 1.14)], ""),
        ([(30, 1.0), (21, 1.24)], ""),
        ([(30, 1.0), (21, 1.26)], "Past its best, 1.00."),
        ([(19, 1.0), (30, 1.3)], ""),  # the mean of fewer than 20 steps is no one's best
        ([(20, 1.0), (30, 1.3)], "Past its best, 1.00."),
        ([(30, 1), (9, 1.34), (20, 1.16)], "Recovering: down from 1.34; its best was 1.00."),
        ([(30, 1), (9, 1.34), (21, 1.16)], "Now down from 1.34; its best was 1.00."),
        ([(30, 1), (9, 1.33), (30, 1.16)], ""),
        ([(30, 1), (9, 1.4), (30, 1.14)], ""),
        ([(30, 0.5), (9, 0.8), (30, 0.58)], "Now down from 0.80; its best was 0.50."),
        ([(30, 0.5), (21, 0.67)], ""),
        ([(30, 0.5), (21, 0.68)], "Past its best, 0.50."),
        ([(30, 0.5), (20, 0.58)], "Rising, from 0.50."),
        ([(21, 0.5), (1, 0.63), (30, 0.5)], "Recovered from a spike to 0.63 at step 21."),
        ([(1, 3.01), (30, 1.0)], "Down from 3.01."),
        ([(1, 3.0), (30, 1.0)], ""),
        ([(101, 1.75)], "Barely learning."),
        ([(100, 1.75)], ""),
        ([(101, 1.73)], ""),
        ([(41, 1.84), (60, 1.8)], ""),
        ([(41, 1.83), (60, 1.8)], "Barely learning."),
        ([(40, 1.84), (61, 1.8)], "Barely learning."),
        ([(21, 1), (1, 1.26), (30, 1)], "Recovered from a spike to 1.26 at step 21."),
        ([(21, 1), (1, 1.25), (30, 0.9)], ""),
        ([(20, 1), (1, 1.26), (30, 1)], ""),
        ([(21, 0.01), (1, 0.12), (30, 0.01)], ""),
    ],
)
def test_the_course_of_a_learning_run(stretches, news):
    standing = f"Loss {stretches[-1][1]:.2f}, below the baseline of 2.00."
    assert said(curve(*stretches), "learning") == f"{standing} {news}".strip()


def test_a_run_may_learn_on_hard_batches_with_a_loss_near_the_baseline():
    assert said([1.91], "learning").startswith("Loss 1.91, below what letter frequencies give")


def test_a_sentence_knows_nothing_of_later_steps():
    history = made_up_history(curve((30, 1.0), (30, 9.0)), val_loss=5)
    assert explain(history, 2.0, step=29) == "Loss 1.00, below the baseline of 2.00."
    assert explain(History(history.plan), 2.0) == "Not started."


@pytest.mark.parametrize(
    ("stretches", "stuck"),
    [
        ([(70, 2.09)], True),
        ([(70, 2.11)], False),
        ([(70, 1.89)], False),
        ([(30, 3.0), (40, 2.0)], False),
        ([(30, 2.9), (40, 2.0)], True),
        ([(30, 3.0), (41, 2.0)], True),
        ([(7, 3.0), (9, 2.0)], True),
    ],
)
def test_a_collapsed_run_is_stuck_only_if_it_has_lately_stayed_at_the_baseline(stretches, stuck):
    words = "Stuck at the baseline" if stuck else "Has all but ignored its input"
    sentence = said(curve(*stretches), "collapsed", failed_at=7)
    assert sentence.startswith(f"Never learned. {words}.")
    history = learned_then_collapsed(curve(*stretches))
    assert explain(history, 2.0).startswith(f"{words} since step 7 (rate 0.012).")


@pytest.mark.parametrize(
    ("share", "ending"),
    [(0.1, ""), (4.2e-4, " The signal that tells tokens apart is down to 0.04%.")],
)
def test_a_stuck_run_says_how_little_signal_is_left(share, ending):
    record = StepRecord("pre", 0, 2, 1, 2, Verdict.COLLAPSED, 0, 0, None)
    set_metrics(record, np.ones((len(METRICS), 2)), np.ones((4, 4)))
    record.metrics["signal"][-1] = share
    sentence = explain(History(tiny().plans[0], [record]), 2.0)
    assert sentence == f"Never learned. Stuck at the baseline.{ending}"


def damaged_at_30(*stretches):
    return said(curve((30, 1.0), *stretches), "damaged", failed_at=30)


def test_a_damaged_run_says_when_it_fell_and_from_where():
    assert damaged_at_30((30, 1.8)) == (
        "Fell back at step 30 (rate 0.012), from a best loss of 1.00. "
        "Loss 1.80, below the baseline of 2.00."
    )
    blown = said([4, 30, 50], "damaged", failed_at=1)
    assert blown.startswith("Blew up at step 1 (rate 0.012), from a first loss of 4.00. Loss 50.00")
    assert "Fell back" not in said([7e7, 7e7], "damaged", failed_at=0)


@pytest.mark.parametrize(
    ("stretches", "recovering"),
    [
        ([(20, 1.8), (10, 1.6)], True),
        ([(20, 1.8), (30, 1.6)], False),  # it has stopped falling
        ([(20, 4.0), (10, 2.0)], False),  # it is settling at the baseline
        ([(20, 4.0), (10, 1.86)], False),
        ([(10, 1.6), (10, 1.8)], False),
    ],
)
@pytest.mark.parametrize("verdict", ["damaged", "slow", "collapsed"])
def test_only_a_loss_that_is_falling_below_the_baseline_is_recovering(
    stretches, recovering, verdict
):
    if recovering:
        stretches = [(5, 3.0), *stretches]
    sentence = said(curve((30, 1.0), *stretches), verdict, failed_at=30)
    assert ("Recovering" in sentence) is recovering


def test_diverged_and_scripted_runs():
    assert said([4, 30, 50], "diverged", failed_at=1, val_loss=math.nan) == (
        "From step 1 (rate 0.012) the loss stayed far above its first value, 4.00. "
        "Stopped at 50.00."
    )
    assert "the loss shot far above" in said([4, 7e7], "diverged", failed_at=1)
    assert said([4, 16], "diverged", failed_at=1, model="textbook") == (
        "Scripted, not trained: the loss passed 15 at step 1 (rate 0.012)."
    )
    assert explain(made_up_history([4, 3]), None).endswith("has gone from 4 to 3.00.")


@pytest.mark.parametrize(
    ("loss", "val_loss", "verdict", "memorising"),
    [
        (1.0, 1.51, "learning", True),
        (1.0, 1.5, "learning", False),
        (0.1, 0.41, "learning", True),
        (0.1, 0.39, "learning", False),
        (1.0, 9, "slow", False),
        (1.0, None, "learning", False),
    ],
)
def test_memorising_is_validation_above_training_by_half_and_by_a_margin(
    loss, val_loss, verdict, memorising
):
    history = made_up_history([loss], verdict, val_loss=val_loss, batch=512, context=512)
    assert is_memorising(history, 2.0) is memorising
    assert ("Memorising the text: validation loss" in explain(history, 2.0)) is memorising


@pytest.mark.parametrize(("steps", "memorising"), [(14, False), (15, True)])
def test_only_a_text_that_the_model_has_been_through_is_memorised(steps, memorising):
    """The built-in text has 234,000 characters for training."""
    history = made_up_history([1.0] * steps, val_loss=3, steps=20, batch=128, context=128)
    assert is_memorising(history, 2.0) is memorising


def test_an_earlier_validation_is_given_with_its_step():
    history = made_up_history([1, 1], val_loss=1.2)
    assert explain(history, 2.0).endswith("2.00. Validation loss 1.20.")
    history.add(StepRecord("pre", 2, 1, 1, 1, Verdict.LEARNING, None, 0, None))
    assert explain(history, 2.0).endswith("2.00. Validation loss 1.20 at step 1.")
