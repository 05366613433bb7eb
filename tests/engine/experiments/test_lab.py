"""The Lab's promise: post-norm learns and then loses it all, while pre-norm does not."""

from dataclasses import replace
from itertools import groupby

import pytest

from normlab.engine import Verdict, load_experiment, run
from normlab.engine.experiments.plan import Change
from normlab.engine.formats.sources import LAB, is_built_in, resolve_source
from normlab.engine.text.corpus import load_corpus
from normlab.engine.wording.headline import headline

STEPS_IN_15_SECONDS = 600


def trained(**settings):
    return run(load_experiment(LAB, overrides=settings), diagnostics=True).histories


def keeps_its_promise(pre, post):
    baseline = load_corpus(pre.plan.settings).baseline
    return (
        post.mean_loss.min() < baseline - 1
        and post.mean_loss[-1] > 0.95 * baseline
        and pre.mean_loss[-1] < baseline - 0.8
        and (pre.verdict(), post.verdict()) == (Verdict.LEARNING, Verdict.COLLAPSED)
    )


@pytest.mark.rehearsal
def test_one_press_shows_the_collapse_and_the_headline_tells_it():
    pre, post = trained()
    assert len(post) <= STEPS_IN_15_SECONDS
    assert keeps_its_promise(pre, post)
    assert post.signals()[-1] < pre.signals()[-1]
    runs = {"pre-norm": pre, "post-norm": post}
    told = [words for words, _ in groupby(headline(runs, step) for step in range(len(post)))]
    assert "The rate keeps rising. Both are learning." in told
    assert told[-1] == "The rate has risen. Post-norm has collapsed; pre-norm has not."
    assert len(told) <= 8


@pytest.mark.rehearsal
def test_it_does_so_on_other_seeds():
    assert sum(keeps_its_promise(*trained(seed=seed)) for seed in range(1, 7)) >= 5


def test_it_is_built_in_and_opens_in_its_view():
    assert is_built_in(resolve_source("Lab"))
    assert load_experiment(LAB).view.show == "lab"


def test_after_a_warm_up_the_rate_rises_to_the_same_end():
    end = load_experiment(LAB).plans[0].settings.lr_end
    for warmup in (0, 3, 100, 500):
        plan = load_experiment(LAB, overrides={"warmup": warmup}).plans[0]
        rates = [plan.rate_at(step) for step in range(plan.settings.steps)]
        assert (rates == sorted(rates), rates[-1]) == (True, pytest.approx(end))


def test_a_change_of_rate_ends_the_ramp():
    ramp = load_experiment(LAB).plans[0]
    held = replace(ramp, changes=(Change(100, "lr", 5e-3),))
    assert held.rate_at(99) == ramp.rate_at(99)
    assert {held.rate_at(step) for step in range(100, ramp.settings.steps)} == {5e-3}
