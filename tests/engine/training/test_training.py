import math

import pytest

from normlab.engine import InputError, Verdict, build_experiment
from normlab.engine.training.model_cache import make_run
from normlab.engine.training.race import Race
from normlab.engine.training.verdicts import TransformerTracker
from normlab.engine.wording.verdict_sentences import explain
from tests.helpers import histories, losses, tiny


def test_validation_is_the_same_for_every_batch_size():
    by_batch = [
        make_run(tiny(batch=b, precision="float64").plans[0]).val_loss() for b in (4, 7, 300)
    ]
    assert by_batch == pytest.approx([by_batch[0]] * 3, rel=1e-12)


@pytest.mark.parametrize(
    "wild",
    [{"lr": 1e308}, {"lr": 1e30, "optimizer": "sgd", "clip": 1}, {"lr": 1e39, "weight_decay": 1}],
)
def test_overflow_is_a_quiet_result_and_the_other_run_goes_on(wild):
    runs = histories(tiny(run=[{"name": "wild", **wild}, {"name": "calm"}]), diagnostics=True)
    assert runs["wild"].verdict() is Verdict.DIVERGED
    assert runs["wild"].failed_at() == len(runs["wild"]) - 1 < 10
    assert "overflowed" in explain(runs["wild"], 2.87)
    assert runs["calm"].loss.tobytes() == losses(tiny(placement="pre"))[0]


def judged(*stretches):
    """Verdicts for stretches of (steps, loss, input dependence), with a baseline of 3."""
    tracker, verdicts = TransformerTracker(3.0, tokens=256), []
    for steps, loss, dependence in ((1, 4.0, 0.3), *stretches):
        for _ in range(steps):
            tracker.observe(len(verdicts), loss, 3.0, dependence)
            verdicts.append(tracker.verdict)
    return [*dict.fromkeys(verdicts)], tracker.verdict, tracker.failed_at


@pytest.mark.parametrize("batch", [1, 2, 4])
def test_a_verdict_does_not_depend_on_the_batch_size(batch):
    runs = [{"placement": "post", "lr": 1e-2}, {"lr": 1e-5}, {"placement": "post", "lr": 1e-5}]
    collapsing, *slow = histories(build_experiment(batch=batch, steps=90, run=runs)).values()
    assert (collapsing.verdict(), collapsing.failed_at() < 20) == ("collapsed", True)
    assert {history.verdict(step) for history in slow for step in range(90)} == {"slow"}


def test_verdict_rules():
    slow, learning, collapsed = Verdict.SLOW, Verdict.LEARNING, Verdict.COLLAPSED
    assert judged((45, 3.0, 0.001), (40, 2.0, 0.5)) == ([slow, learning], learning, None)  # a rest
    assert judged((300, 3.3, 0.001)) == ([slow], slow, None)  # tiny weights at a tiny rate
    assert judged((70, 3.0, 0.001)) == ([slow, collapsed], collapsed, 1)
    assert judged((70, 3.0, 0.001), (30, 2.0, 0.5))[1:] == (learning, None)  # it may recover
    assert judged((50, 1.0, 0.7), (1, 1e9, 0.1), (60, 1.0, 0.7)) == (
        [slow, learning, Verdict.DAMAGED],  # only while the spike is in the mean
        learning,
        None,
    )
    assert judged((50, 1.0, 0.7), (60, 3.0, 0.1))[1:] == (collapsed, 51)
    assert judged((45, 100.0, 0.0))[1:] == (Verdict.DIVERGED, 1)
    assert judged((3, math.inf, 0.5))[1] is Verdict.DIVERGED


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"depth": 128, "width": 1024}, "GB of memory"),
        ({"context": 512, "batch": 512, "heads": 32}, "GB of memory"),
    ],
)
def test_too_large_a_model_is_refused_before_it_is_built(values, cause):
    with pytest.raises(InputError, match=cause):
        Race(build_experiment(**values).plans)
