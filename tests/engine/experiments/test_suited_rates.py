import pytest

from normlab.engine.experiments.plan import Change
from normlab.engine.experiments.suited_rates import with_suited_rates
from tests.helpers import tiny


def switched(experiment, optimizer, run=None):
    return with_suited_rates(experiment, experiment.with_settings({"optimizer": optimizer}, run))


def rates(experiment):
    return [[plan.rate_at(step) for step in range(40)] for plan in experiment.plans]


@pytest.mark.parametrize("run", [None, 1])
@pytest.mark.parametrize(
    "values",
    [
        {},
        {"schedule": "ramp", "lr": 7e-4, "lr_end": 0.01},
        {"schedule": "cosine", "lr": 0.01, "lr_end": 0, "warmup": 10},
        {"schedule": "noam", "lr": 0.05, "warmup": 10},
        {"run": [{"lr": 1e-3}, {"lr": 1e-2}, {"placement": "post"}]},
    ],
)
def test_every_steps_rate_follows_the_optimiser_and_comes_back(values, run):
    adam = tiny(**values)
    adam = adam.with_changes([(Change(30, "lr", 2e-3), Change(30, "clip", 1.0))] * len(adam.runs))
    sgd = switched(adam, "sgd", run)
    for index, (old, new) in enumerate(zip(rates(adam), rates(sgd), strict=True)):
        factor = 100 if run in (None, index) else 1
        assert new == pytest.approx([factor * rate for rate in old])
        assert sgd.plans[index].tuning_at(30).clip == 1
    assert switched(sgd, "adam", run).plans == adam.plans


@pytest.mark.parametrize(
    ("values", "optimizer", "rate"),
    [
        ({"lr": 0.01, "momentum": 0.9}, "sgd", 0.1),
        ({"lr": 0.03}, "sgd", 0.9),  # At 3, both placements diverge.
        ({"lr": 7e-4, "schedule": "ramp", "lr_end": 0.06}, "sgd", 0.0105),
        ({"lr": 0.01}, "muon", 0.01),
        ({"lr": 1, "optimizer": "sgd"}, "muon", 0.01),
        ({"lr": 1}, "sgd", 1),  # The rate was raised first, by hand.
        ({"lr": 1e-3, "optimizer": "sgd"}, "adam", 1e-3),
    ],
)
def test_the_rate_that_an_optimiser_gets(values, optimizer, rate):
    assert switched(tiny(**values), optimizer).shared["lr"] == rate
