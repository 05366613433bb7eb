"""What a control shows for a setting: the value behind the picture."""

from typing import Any

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.settings.table import LIVE_KEYS
from normlab.engine.studies.layout import grid_of
from normlab.gui.state import steering
from normlab.gui.state.workspace import Workspace


def standing_plan(workspace: Workspace, key: str, run_id: int | None) -> RunPlan:
    """Return the chosen run's plan, or with none chosen that of a run with the shared value."""
    experiment = workspace.experiment
    if (run := experiment.index_of(run_id)) is None:
        sharing = (index for index, each in enumerate(experiment.runs) if key not in each.overrides)
        run = next(sharing, 0)
    return experiment.plans[run]


def is_part_way(workspace: Workspace, run_id: int | None) -> bool:
    """Whether a change of the rate would act from the step on show."""
    step = steering.present_step(workspace)
    return bool(steering.runs_part_way(workspace, step, run_id) or (step and workspace.in_lab))


def value_in_use(workspace: Workspace, key: str, run_id: int | None) -> Any:
    """Part-way through a run, an optimiser's setting is the one at the step on show."""
    step = steering.present_step(workspace)
    if key in LIVE_KEYS and (runs := steering.runs_part_way(workspace, step, run_id)):
        plan = workspace.playback.race.experiment.plans[runs[0]]
        # The curves end at the step before, but a change just made here must show at once.
        ahead = workspace.data.view.cursor is not None or steering.has_own_changes(workspace)
        value = getattr(plan.tuning_at(step if ahead else step - 1), key)
        return float(f"{value:.3g}") if key == "lr" else value
    plan = standing_plan(workspace, key, run_id)
    if key == "lr" and step and workspace.in_lab:  # Its runs go on if the rate is changed.
        return float(f"{plan.rate_at(step - 1):.3g}")
    return getattr(plan.settings, key)


def keys_of_the_grid(workspace: Workspace) -> set[str]:
    """Return the settings that the study on show sets itself, whatever the runs say."""
    if not (study := workspace.study):
        return set()
    if study is workspace.probe:
        return {"depth", "seed"}
    grid = grid_of(study.experiment())
    is_constant = grid.fixed.get("schedule") == "constant"
    return {*grid.axes, *grid.fixed, *(["lr_end"] if is_constant else [])}
