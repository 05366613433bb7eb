from dataclasses import replace

import pytest

from normlab.engine.experiments.plan import Change
from normlab.engine.experiments.suited_rates import with_suited_rates
from normlab.engine.optimizing.schedules import end_that_gives
from normlab.engine.studies.layout import DEFAULT_SWEEP
from normlab.engine.wording.differences import differences
from tests.helpers import tiny

RAMP = {"schedule": "ramp", "lr": 1e-3, "lr_end": 0.1}


@pytest.mark.parametrize(
    ("before", "edit", "said"),
    [
        ({"warmup": 0.1}, {"steps": 80}, "steps 80, not 40"),
        ({}, {"architecture": "llama"}, "architecture Llama"),
        ({"norm": "dyt"}, {"architecture": "gpt2", "norm": None}, "architecture GPT-2"),
        ({}, {"architecture": "llama", "seed": 2}, "architecture Llama; seed 2, not 0"),
        ({"steps": None}, {"model": "textbook"}, "model textbook, not transformer"),
        ({"schedule": "ramp"}, {"lr": 0.002}, "learning rate 0.002, not 0.001"),
        ({"schedule": "ramp"}, {"lr_end": 0.3}, "final learning rate 0.3"),
        (RAMP, {"lr_end": None}, "the usual final learning rate"),
        ({"clip": 1}, {"clip": None}, "clipping 0, not 1"),
        ({}, {"optimizer": "sgd"}, "optimiser SGD, not Adam, at Adam’s learning rate"),
        ({}, {"optimizer": "muon"}, "optimiser Muon, not Adam"),
    ],
)
def test_only_what_was_entered_is_named(before, edit, said):
    old = tiny().with_settings(before)
    assert differences(old, old.with_settings(edit)) == said


def test_a_ramp_that_is_cut_short_is_told_by_the_rate_that_was_typed():
    old = tiny(**RAMP).with_changes([(Change(14, "lr", 1e-3),)] * 2)
    new = old.with_settings({"lr_end": end_that_gives(0.05, "ramp", 1e-3, 0, 40, 13)})
    assert new.plans[0].settings.lr_end > 100
    assert differences(old, new) == "learning rate 0.05 by step 14"


def test_rates_that_followed_the_optimiser_are_not_listed():
    old = tiny(**RAMP, sweep={"lr": [1e-3, 1e-2]}).with_changes([(Change(14, "lr", 1e-3),)] * 2)
    new = with_suited_rates(old, old.with_settings({"optimizer": "sgd"}))
    assert differences(old, new) == "optimiser SGD, not Adam, at a rate that suits it"
    steered = new.with_settings({"lr": 0.3})
    assert differences(old, steered) == "learning rate 0.3; optimiser SGD, not Adam"


def test_a_new_seed_or_axis_does_not_name_the_rest_of_the_grid():
    old = tiny(sweep={"lr": [1e-3], "seed": [0, 1]})
    assert differences(old, old.reseeded(1)) == "seed 1, not 0"
    plain = tiny()
    deeper = replace(plain, grid=DEFAULT_SWEEP.with_axis("depth", [1, 2]))
    assert differences(plain, deeper) == "other values of depth"


def test_an_equation_is_shown_as_typed():
    old = tiny()
    new = old.with_settings({"placement": None, "equation": "Norm(x + 0.3*F(x))"}, 1)
    assert differences(old, new) == "x ← Norm(x + 0.3*F(x)) in place of post-norm"
