"""What the controls do to an experiment. Each function gives a new one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import FIXABLE, Grid, check_size
from normlab.engine.experiments.plan import Change, RunPlan, with_changes
from normlab.engine.model.architectures import PLAIN
from normlab.engine.model.placements import toggle_socket
from normlab.engine.optimizing.schedules import next_rate
from normlab.engine.settings.table import Settings


def with_setting(experiment: Experiment, key: str, value: Any, run_id: int | None) -> Experiment:
    run = experiment.index_of(run_id)
    if key == "architecture" and value:  # Choosing one sets all its parts.
        experiment = experiment.with_settings(dict.fromkeys(PLAIN), run)
    return experiment.with_settings({key: value}, run)


def with_next_rates(experiment: Experiment, direction: int) -> Experiment:
    """Move every rate that is set to the next round one."""
    for index, run in enumerate(experiment.runs):
        if "lr" in run.overrides:
            rate = next_rate(run.overrides["lr"], direction)
            experiment = experiment.with_settings({"lr": rate}, index)
    if any("lr" not in run.overrides for run in experiment.runs):
        rate = next_rate(experiment.shared.get("lr", Settings.lr), direction)
        experiment = experiment.with_settings({"lr": rate})
    return experiment


def with_steady_rate(experiment: Experiment, rate: float, run_id: int | None) -> Experiment:
    """Replace the schedule, and the changes of rate, by this one rate. The warm-up stays."""
    run = experiment.index_of(run_id)
    kept = [
        tuple(change for change in plan.changes if change.key != "lr" or run not in (None, index))
        for index, plan in enumerate(experiment.plans)
    ]
    steady = {"lr": rate, "schedule": "constant", "lr_end": None, "schedule_steps": None}
    return experiment.with_settings(steady, run).with_changes(kept)


def with_length(experiment: Experiment, steps: int) -> Experiment:
    """Give the runs more steps, and keep their schedule as it is."""
    scheduled = [plan.settings for plan in experiment.plans if not plan.settings.lacks("lr_end")]
    schedule = {"schedule_steps": scheduled[0].schedule_length} if scheduled else {}
    return experiment.with_settings({"steps": steps, **schedule})


def with_change(
    experiment: Experiment, runs: Iterable[int], change_of: Callable[[RunPlan], Change]
) -> Experiment:
    for run in runs:
        plan = experiment.plans[run]
        experiment = experiment.with_run(run, changes=with_changes(plan.changes, [change_of(plan)]))
    return experiment


def with_axis(experiment: Experiment, grid: Grid, key: str, values: Sequence[Any]) -> Experiment:
    """Give the experiment this grid, with these values on one of its axes."""
    grid = grid.with_axis(key, values)
    if key in FIXABLE and len(values) == 1:
        grid = replace(grid.with_axis(key, ()), fixed={**grid.fixed, key: values[0]})
    check_size(len(experiment.runs), *grid.axes.values())
    return replace(experiment, grid=grid)


def with_socket_toggled(
    experiment: Experiment, run: int, socket: str, saved: Experiment
) -> Experiment:
    """Clicking back to the sockets that the saved experiment gives a run restores it whole."""
    wiring = toggle_socket(experiment.plans[run].settings.wirings[-1], socket)
    edited = experiment.with_settings(wiring, run)
    before = saved.index_of(experiment.runs[run].id)
    sockets = edited.plans[run].settings.wirings[-1].sockets
    if before is None or saved.plans[before].settings.wirings[-1].sockets != sockets:
        return edited
    return edited.with_settings({key: saved.runs[before].overrides.get(key) for key in wiring}, run)
