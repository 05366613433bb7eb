from itertools import groupby

import pytest

from normlab.engine import StepRecord, Verdict
from normlab.engine.training.history import History
from normlab.engine.wording.headline import headline
from normlab.engine.wording.verdict_sentences import explain
from tests.helpers import tiny

RAMP = {"schedule": "ramp", "lr": 1e-3, "lr_end": 0.1, "steps": 600}
RISING = "The rate keeps rising. "
WELL = ("slow", 20), ("learning", 480)
HURT = ("slow", 40), ("learning", 360), ("damaged", 100)
LOST = ("slow", 40), ("learning", 260), ("damaged", 60), ("collapsed", 140)
BLOWN = ("slow", 40), ("learning", 200), ("diverged", 1)


def made_up(*spells, **values):
    """A run on a ramp that had each verdict for so many steps."""
    plan = tiny(**RAMP | values).plans[0]
    verdicts = [Verdict(verdict) for verdict, steps in spells for _ in range(steps)]
    began = next((step for step, verdict in enumerate(verdicts) if verdict.failed), None)
    failures = [began if verdict.failed else None for verdict in verdicts]
    return History(
        plan,
        (
            StepRecord("pre", step, 2.0, plan.rate_at(step), 2.0, verdict, since, 0.5, None)
            for step, (verdict, since) in enumerate(zip(verdicts, failures, strict=True))
        ),
    )


def pair(pre, post, **values):
    return {
        "pre-norm": made_up(*pre, **values),
        "post-norm": made_up(*post, placement="post", **values),
    }


def told(runs):
    """Each headline in turn, with the number of steps for which it stood."""
    steps = range(max(map(len, runs.values())))
    return [(words, len([*same])) for words, same in groupby(headline(runs, s) for s in steps)]


def test_at_rest_it_promises_no_outcome():
    assert headline(pair((), ())) == "Pre-norm and post-norm will train on a rising rate."
    assert headline(pair((), (), lr_end=1e-4)) == "Pre-norm and post-norm will train."


@pytest.mark.parametrize(
    ("pre", "post", "words"),
    [
        (WELL, WELL, "Both are learning."),
        (WELL, HURT, "Post-norm is damaged; pre-norm is learning."),
        (WELL, LOST, "Post-norm has collapsed; pre-norm has not."),
        (LOST, WELL, "Pre-norm has collapsed; post-norm has not."),
        (HURT, LOST, "Post-norm has collapsed; pre-norm is damaged."),
        (LOST, LOST, "Both have collapsed."),
        (WELL, BLOWN, "Post-norm has diverged; pre-norm has not."),
        (WELL, [("slow", 500)], "Post-norm has yet to learn; pre-norm is learning."),
        (WELL, [("slow", 60), ("collapsed", 440)], "Post-norm only guesses; pre-norm is learning."),
        (WELL, [("slow", 60), ("collapsed", 40), ("learning", 400)], "Both are learning."),
    ],
)
def test_it_follows_the_verdicts(pre, post, words):
    assert headline(pair(pre, post)) == RISING + words


def test_the_cursor_sees_nothing_of_what_came_later():
    assert [words for words, _ in told(pair(WELL, LOST))] == [
        RISING + "Training has begun.",
        RISING + "Both are learning.",
        RISING + "Post-norm is damaged; pre-norm is learning.",
        RISING + "Post-norm has collapsed; pre-norm has not.",
    ]


def test_a_wavering_verdict_does_not_make_it_flicker():
    wavering = [("slow", 40), ("learning", 260), *[("damaged", 7), ("learning", 3)] * 20]
    assert told(pair(WELL, wavering))[-1] == (
        RISING + "Post-norm is damaged; pre-norm is learning.",
        200,
    )


def test_a_run_that_diverges_changes_it_once():
    assert min(steps for _, steps in told(pair(WELL, BLOWN))) >= 20


def test_the_last_word_is_the_final_verdict_and_the_rate_rises_no_more():
    runs = pair([("learning", 600)], [("learning", 500), ("damaged", 97), ("learning", 3)])
    assert headline(runs) == "The rate has risen. Post-norm has come back; pre-norm is learning."


@pytest.mark.parametrize(
    ("values", "step", "words"),
    [
        ({"change": [{"step": 200, "lr": 5e-3}]}, 198, RISING),
        ({"change": [{"step": 200, "lr": 5e-3}]}, 199, "The rate is held. "),
        ({"change": [{"step": 200, "lr": 1e-3}]}, 250, "The rate is turned down. "),
        ({"change": [{"step": 200, "clip": 1}]}, 250, RISING),
        ({"warmup": 200}, 199, RISING),
        ({"lr_end": 1e-4}, 250, ""),
        ({"schedule": "constant", "lr_end": None, "warmup": 200}, 150, "The rate is warming up. "),
        ({"schedule": "constant", "lr_end": None, "warmup": 200}, 250, ""),
    ],
)
def test_it_says_that_the_rate_rises_only_while_it_does(values, step, words):
    assert headline(pair(WELL, WELL, **values), step) == words + "Both are learning."


def test_it_says_nothing_of_rates_that_differ():
    runs = {"a": made_up(*WELL), "b": made_up(*WELL, lr_end=1e-4)}
    assert headline(runs) == "Both are learning."


def test_a_broken_run_is_given_time_to_come_back():
    down = {"change": [{"step": 400, "lr": 1e-3}]}
    stays = pair(WELL, LOST, **down)
    assert headline(stays, 405).endswith("down. Post-norm has collapsed; pre-norm has not.")
    assert headline(stays).endswith("down. Post-norm has not come back; pre-norm is learning.")
    returns = pair(WELL, [*LOST[:3], ("collapsed", 80), ("learning", 60)], **down)
    assert headline(returns).endswith("down. Post-norm has come back; pre-norm is learning.")


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        ({"nGPT <b>": LOST}, "nGPT <b> has collapsed."),
        ({"no norm": LOST}, "The run with no norm has collapsed."),
        ({"a": LOST, "b": WELL, "c": LOST}, "a and c have collapsed; b has not."),
        (dict.fromkeys("abcdefgh", WELL), "All 8 runs are learning."),
        (dict.fromkeys("abcdefg", WELL) | {"h": LOST}, "h has collapsed; 7 runs have not."),
    ],
)
def test_names_stay_as_typed_and_many_runs_are_counted(runs, words):
    assert headline({name: made_up(*spells) for name, spells in runs.items()}) == RISING + words


def struck(pre, post, step):
    return pair(pre, post, incident=[{"step": step, "kind": "junk"}])


@pytest.mark.parametrize(
    ("pre", "post", "step", "words"),
    [
        (WELL, LOST, 295, "After 5 junk batches, post-norm has collapsed; pre-norm has not."),
        (WELL, LOST, 100, RISING + "Post-norm has collapsed; pre-norm has not."),
        (WELL, LOST, 480, RISING + "Post-norm has collapsed; pre-norm has not."),
        (HURT, LOST, 398, "Post-norm has collapsed; pre-norm is damaged."),
        (WELL, WELL, 480, "After 5 junk batches, both are learning."),
        (WELL, WELL, 100, RISING + "Both are learning."),
    ],
)
def test_harm_is_put_down_to_an_incident_only_if_it_followed_one(pre, post, step, words):
    runs = struck(pre, post, step)
    assert headline(runs) == words
    assert headline(runs, tells_incidents=False).startswith(RISING)


def test_a_card_names_the_incident_in_place_of_the_rate():
    assert "step 400 (after 5 junk batches)" in explain(struck(WELL, HURT, 395)["post-norm"], 2.9)
    assert "step 400 (rate" in explain(struck(WELL, HURT, 100)["post-norm"], 2.9)
