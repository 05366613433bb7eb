from dataclasses import replace

import pytest

from normlab.engine.experiments.plan import Ghost
from normlab.engine.wording.labels import ghost_label, plain_run_label
from normlab.engine.wording.names import plain_name, slider_owner
from tests.helpers import tiny


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        ([{"lr": 0.003}, {"lr": 0.01}], ["Llama, rate 0.003", "Llama, rate 0.01"]),
        ([{}, {"warmup": 5}], ["Llama, no warm-up", "Llama, warm-up 5"]),
        ([{"lr": 0.1}, {"lr": 0.1}, {"lr": 0.2}], ["Llama", "Llama 2", "Llama, rate 0.2"]),
        ([{"lr": 0.1, "name": "mine"}, {"lr": 0.2}], ["mine", "Llama"]),
        (
            [{}, {"position": "none"}, {"activation": "silu"}, {"lr": 0.5}],
            ["Llama", "Llama, no positions", "Llama, SiLU", "Llama, rate 0.5"],
        ),
    ],
)
def test_unnamed_runs_are_shown_by_what_differs(runs, shown):
    assert [plain_name(plan) for plan in tiny(architecture="llama", run=runs).plans] == shown


def test_the_released_names_stay_and_labels_say_the_difference_once():
    experiment = tiny(architecture="llama", run=[{"lr": 0.003}, {"lr": 0.01}])
    assert [plan.name for plan in experiment.plans] == ["llama", "llama 2"]
    assert plain_run_label(experiment, 1) == "Llama, rate 0.01"
    stored = replace(experiment.with_settings({"lr": 0.02}, 1).plans[1], known_by=())
    assert ghost_label(Ghost(stored, 0, 5), experiment.plans) == "Llama, rate 0.02, earlier"


def test_a_run_is_not_known_by_a_setting_that_a_grid_replaces():
    experiment = tiny(run=[{"lr": 0.003}, {"lr": 0.01}], sweep={"lr": [0.1, 0.2]})
    assert [plain_name(plan) for plan in experiment.plans] == ["pre-norm", "pre-norm 2"]


def test_a_slider_leaves_out_a_name_that_repeats_its_own():
    (plan,) = tiny(run=[{"name": "warm-up"}]).plans
    assert (slider_owner("warmup", plan), slider_owner("lr", plan)) == ("", "warm-up")


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("batch 8", "batch 8 · pre-norm, 200 steps"),
        ("Batch 8, 200 steps", "Batch 8, 200 steps · pre-norm"),
        ("batch 80", "batch 80 · pre-norm, 200 steps, batch 8"),
    ],
)
def test_a_legend_leaves_out_what_a_given_name_says(name, label):
    experiment = tiny(placement="pre", run=[{"name": name, "batch": 8, "steps": 200}, {"batch": 3}])
    assert plain_run_label(experiment, 0) == label
