"""Made-up losses on both sides of every threshold of the verdicts.

The baseline is 3, so the margin is 0.15, and the first loss is 4 unless a test says otherwise.
"""

import math
from collections import Counter

import numpy as np
import pytest

from normlab.engine.training.textbook import TextbookTracker
from normlab.engine.training.verdicts import (
    PretrainedTracker,
    TransformerTracker,
    Verdict,
    overall,
    stability_score,
)

START = (1, 4.0, 0.5)
LEARNED = (START, (49, 1.0, 0.7))
COLLAPSED = (START, (60, 3.0, 0.0))


def tracker_of(*stretches, tokens=256, batch_baseline=3.0):
    """Each stretch is (steps, loss, input dependence)."""
    tracker = TransformerTracker(3.0, tokens)
    steps = [(loss, dependence) for count, loss, dependence in stretches for _ in range(count)]
    for step, (loss, dependence) in enumerate(steps):
        tracker.observe(step, loss, batch_baseline, dependence)
    return tracker


def ending(*stretches, **options):
    tracker = tracker_of(*stretches, **options)
    return tracker.verdict, tracker.failed_at


def test_the_final_loss_is_the_mean_of_the_last_twenty():
    assert tracker_of(START, (1, 2.0, 0.5)).mean_loss == 3
    assert tracker_of(START, (19, 2.0, 0.5)).mean_loss == pytest.approx(2.1)
    assert tracker_of(START, (20, 2.0, 0.5)).mean_loss == 2


def test_learning_is_twenty_steps_below_the_baseline_by_five_per_cent():
    assert ending(START, (20, 2.849, 0.5)) == ("learning", None)
    assert ending(START, (19, 2.849, 0.5)) == ("slow", None)
    assert ending(START, (20, 2.851, 0.5)) == ("slow", None)


def test_each_loss_is_compared_with_its_own_batchs_baseline():
    assert ending(START, (20, 3.0, 0.5), batch_baseline=3.2) == ("learning", None)
    assert ending(START, (20, 2.5, 0.5), batch_baseline=2.6) == ("slow", None)


def test_a_fresh_run_may_rest_for_59_steps_in_a_row():
    assert ending(START, (59, 3.0, 0.0)) == ("slow", None)
    assert ending(*COLLAPSED) == ending(*COLLAPSED, (30, 3.0, 0.0)) == ("collapsed", 1)
    assert ending(START, (59, 3.0, 0.0), (1, 3.0, 0.5), (59, 3.0, 0.0)) == ("slow", None)
    assert ending((59, 3.0, 0.0)) == ("slow", None)
    assert ending((60, 3.0, 0.0)) == ("collapsed", 0)


@pytest.mark.parametrize(
    ("loss", "dependence", "verdict"),
    [
        (3.0, 0.0099, "collapsed"),
        (3.0, 0.01, "slow"),
        (3.149, 0.0, "collapsed"),
        (3.151, 0.0, "slow"),
        (2.851, 0.0, "collapsed"),
        (2.849, 0.0, "learning"),
    ],
)
def test_a_fresh_run_is_stuck_only_at_the_baseline_and_blind(loss, dependence, verdict):
    assert ending(START, (60, loss, dependence))[0] == verdict


def test_a_run_that_had_learned_relapses_after_50_steps():
    assert ending(*LEARNED, (49, 3.0, 0.1)) == ("damaged", 50)
    assert ending(*LEARNED, (50, 3.0, 0.1)) == ("collapsed", 50)


@pytest.mark.parametrize(
    ("loss", "dependence", "verdict"),
    [
        (3.0, 0.199, "collapsed"),
        (3.0, 0.2, "damaged"),
        (4.5, 0.1, "collapsed"),
        (2.851, 0.1, "collapsed"),
        (2.849, 0.1, "damaged"),
    ],
)
def test_a_relapse_is_no_clear_gain_and_little_dependence(loss, dependence, verdict):
    assert ending(*LEARNED, (50, loss, dependence))[0] == verdict


def test_damage_is_giving_back_over_half_of_the_best_gain():
    assert ending(*LEARNED, (99, 1.99, 0.7)) == ("learning", None)
    assert ending(*LEARNED, (99, 2.01, 0.7)) == ("damaged", 50)
    assert ending(*LEARNED, (9, 3.1, 0.7)) == ("learning", None)
    assert ending(*LEARNED, (10, 3.1, 0.7)) == ("damaged", 50)


def test_damage_ends_when_half_of_the_gain_is_back():
    assert ending(*LEARNED, (30, 2.9, 0.7), (30, 2.1, 0.7)) == ("damaged", 50)
    assert ending(*LEARNED, (30, 2.9, 0.7), (30, 1.9, 0.7)) == ("learning", None)


def test_a_run_that_had_learned_leaves_a_collapse_as_damaged():
    assert ending(*LEARNED, (50, 3.0, 0.1), (20, 3.0, 0.5)) == ("damaged", 50)


def test_a_fall_within_the_margin_is_no_damage():
    barely = START, (40, 2.8, 0.5)
    assert ending(*barely, (40, 2.94, 0.5)) == ("slow", None)
    assert ending(*barely, (40, 2.96, 0.5)) == ("damaged", 41)
    assert ending(*barely, (40, 2.96, 0.5), tokens=16) == ("slow", None)


@pytest.mark.parametrize("kind", [TransformerTracker, PretrainedTracker])
@pytest.mark.parametrize(("tokens", "noise"), [(8, 0.45), (64, 0.2), (256, 0.1), (256, 0.4)])
@pytest.mark.parametrize("level", [2.85, 2.6])
def test_noise_about_a_small_gain_is_no_damage(kind, tokens, noise, level):
    tracker = kind(3.0, tokens)
    for step, loss in enumerate(np.random.default_rng(0).normal(level, noise, 2000).tolist()):
        tracker.observe(step, loss, 3.0, 0.7)
        assert tracker.verdict != "damaged"


def test_a_huge_loss_is_never_slow_however_short_the_run():
    assert ending(START, (1, 7e7, 0.5)) == ending(START, (4, 7e7, 0.5)) == ("damaged", 1)
    assert ending(START, (5, 39_000.0, 0.5)) == ("damaged", 1)
    assert ending(START, (5, 41_000.0, 0.5)) == ("diverged", 1)
    assert ending((1, 7e7, 0.5)) == ending((1, 301.0, 0.5)) == ("damaged", 0)
    assert ending((1, 299.0, 0.5)) == ("slow", None)


def test_a_pretrained_model_is_damaged_while_its_validation_is_three_per_cent_above_its_first():
    tracker, seen = PretrainedTracker(3.0, 64), []
    tracker.initial_val_loss = 2.0
    for step, val_loss in enumerate([2.05, 2.07, None, 2.5, 2.05]):
        tracker.observe(step, 1.0, 3.0, 0.7)
        if val_loss:
            tracker.observe_validation(step, val_loss)
        seen.append((tracker.verdict, tracker.failed_at))
    assert seen == [("learning", None), *[("damaged", 1)] * 3, ("learning", None)]


def test_one_lucky_batch_does_not_put_off_a_relapse():
    assert ending(*LEARNED, (30, 3.0, 0.1), (1, 2.5, 0.1), (19, 3.0, 0.1)) == ("collapsed", 50)


def test_a_spike_is_above_a_quarter_more_than_the_first_loss():
    assert ending(START, (1, 5.0, 0.5), (60, 3.0, 0.1)) == ("slow", None)
    assert ending(START, (1, 5.01, 0.5), (59, 3.0, 0.1)) == ("slow", None)
    assert ending(START, (1, 5.01, 0.5), (60, 3.0, 0.1)) == ("collapsed", 2)


def test_a_collapse_ends_after_twenty_steps_unstuck_or_on_learning():
    assert ending(*COLLAPSED, (19, 3.0, 0.5)) == ("collapsed", 1)
    assert ending(*COLLAPSED, (20, 3.0, 0.5)) == ("slow", None)
    assert ending(*COLLAPSED, (40, 3.0, 0.19)) == ("collapsed", 1)
    assert ending(*COLLAPSED, (10, 3.0, 0.5), (70, 3.0, 0.0)) == ("collapsed", 1)
    assert ending(*COLLAPSED, (1, 1.0, 0.5)) == ("collapsed", 1)
    assert ending(*COLLAPSED, (2, 1.0, 0.5)) == ("learning", None)


def test_diverging_is_a_mean_above_twice_the_first_loss_for_40_steps():
    assert ending(START, (39, 100.0, 0.5)) == ("damaged", 1)
    assert ending(START, (40, 100.0, 0.5)) == ("diverged", 1)
    assert ending(START, (200, 8.0, 0.5)) == ("slow", None)
    assert ending(START, (59, 8.01, 0.5)) == ("diverged", 20)  # once the 4 has left the mean
    spike = (1, 1e3, 0.5), (25, 3.5, 0.5)
    assert ending(START, *spike, *spike, *spike) == ("slow", None)


@pytest.mark.parametrize("loss", [math.inf, math.nan])
def test_a_loss_that_is_not_finite_diverges_at_once(loss):
    assert ending(*LEARNED, (1, loss, 0.5)) == ("diverged", 50)


@pytest.mark.parametrize(("tokens", "allowed"), [(16, 0.6), (64, 0.3), (256, 0.15), (4096, 0.15)])
def test_a_single_loss_of_a_small_batch_is_allowed_more_luck(tokens, allowed):
    def with_one_loss_of(loss):
        return ending(START, (30, 3.0, 0.0), (1, loss, 0.0), (29, 3.0, 0.0), tokens=tokens)[0]

    assert with_one_loss_of(3 + allowed - 0.0002) == "collapsed"
    assert with_one_loss_of(3 + allowed + 0.0002) == "slow"


def test_the_mean_of_a_small_batch_is_allowed_no_more_luck():
    assert ending(START, (60, 3.14, 0.0), tokens=16)[0] == "collapsed"
    assert ending(START, (60, 3.16, 0.0), tokens=16)[0] == "slow"


def test_a_small_batchs_first_loss_may_have_been_lucky():
    """At 64 tokens the luck is 0.15, so the first loss counts as 4.3."""
    assert ending(START, (80, 8.59, 0.5), tokens=64)[0] == "slow"
    assert ending(START, (80, 8.61, 0.5), tokens=64)[0] == "diverged"


@pytest.mark.parametrize(
    ("seeds", "verdict"),
    [
        ("learning", "learning"),
        ("learning learning diverged", "learning"),
        ("learning collapsed", "collapsed"),
        ("learning slow", "slow"),
        ("slow diverged", "diverged"),
        ("learning damaged", "damaged"),
        ("slow damaged", "damaged"),
        ("damaged damaged collapsed", "damaged"),
        ("damaged collapsed", "collapsed"),
        ("slow slow collapsed", "slow"),
        ("slow slow collapsed diverged", "collapsed"),
        ("collapsed diverged diverged", "diverged"),
    ],
)
def test_several_seeds_learn_only_if_more_than_half_do(seeds, verdict):
    assert overall(Counter(map(Verdict, seeds.split()))) == verdict


def test_the_stability_score_and_which_verdicts_are_failures():
    assert {verdict: (stability_score(verdict, 3), verdict.failed) for verdict in Verdict} == {
        "learning": (0.25, False),
        "slow": (0.25, False),
        "damaged": (0.25, True),
        "collapsed": (0.25, True),
        "diverged": (0, True),
    }


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (3.79, ("learning", None)),
        (3.81, ("slow", None)),
        (15.0, ("slow", None)),
        (15.01, ("diverged", 7)),
    ],
)
def test_the_textbook_model_learns_below_its_start_and_diverges_above_15(loss, expected):
    (tracker := TextbookTracker()).observe(7, loss)
    assert (tracker.verdict, tracker.failed_at) == expected
