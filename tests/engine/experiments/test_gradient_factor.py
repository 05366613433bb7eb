import pytest

from normlab.engine.formats.experiment_file import (
    build_experiment,
    parse_experiment,
    portable_toml,
    read_experiment,
    save_experiment,
)
from normlab.engine.settings.stops import stops
from normlab.engine.wording.labels import describe_changes
from normlab.engine.wording.remarks import run_experiment_note


@pytest.mark.parametrize("off", ["off", "None", False, 0, None])
def test_a_change_ends_it_and_is_saved_and_exported(off, tmp_path):
    experiment = build_experiment(gradient_factor=0.4, change={"step": 3, "gradient_factor": off})
    plan = experiment.plans[0]
    assert [plan.tuning_at(step).gradient_factor for step in (2, 3)] == [0.4, None]
    assert "factor 0.4, then off from step 3" in run_experiment_note(plan)
    assert describe_changes(plan.changes) == "gradient_factor off from step 3"
    save_experiment(experiment, tmp_path / "saved.toml")
    assert read_experiment(tmp_path / "saved.toml") == experiment
    assert parse_experiment(portable_toml(experiment)) == experiment


def test_a_run_that_turns_it_off_is_no_experiment():
    runs = [{"gradient_factor": "off"}]
    (plan,) = build_experiment(
        gradient_factor=1, run=runs, change={"step": 3, "gradient_factor": 0}
    ).plans
    assert (plan.settings.gradient_factor, run_experiment_note(plan)) == (None, "")


def test_its_slider_can_go_back_to_off():
    assert stops("gradient_factor", 0.45)[:2] == (None, 0.2)
