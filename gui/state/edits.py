"""What the controls do to an experiment. Each function gives a new one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import FIXABLE, Grid, check_size
from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.plan import Change, RunPlan, with_changes
from normlab.engine.model.architectures import PLAIN
from normlab.engine.model.equation import check_equation
from normlab.engine.model.equation_edits import with_socket
from normlab.engine.model.equation_syntax import tidy
from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.optimizing.schedules import next_rate
from normlab.engine.settings.table import WIRING_KEYS, Settings


def with_setting(experiment: Experiment, key: str, value: Any, run_id: int | None) -> Experiment:
    run = experiment.index_of(run_id)
    if key == "architecture" and value:  # Choosing one sets all its parts.
        experiment = experiment.with_settings(dict.fromkeys([*PLAIN, *WIRING_KEYS]), run)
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


def _joined(own: Sequence[Incident], new: Incident) -> list[Incident]:
    """Bad batches add to those of their kind that start at their step, and wait for any others."""
    if new.spoils_batches:
        spoiling = [each for each in own if each.spoils_batches]
        for old in spoiling:
            longer = old._replace(steps=old.steps + new.steps)
            has_room = not any(old.step < each.step < longer.stop for each in spoiling)
            if (old.step, old.kind) == (new.step, new.kind) and has_room:
                return [*(each for each in own if each != old), longer]
            if old.step < new.stop and new.step < old.stop:
                return _joined(own, new._replace(step=old.stop))
    return [*own, new]


def with_incident(experiment: Experiment, runs: Collection[int], new: Incident) -> Experiment:
    return experiment.with_incidents(
        _joined(plan.incidents, new)
        if run in runs and not plan.settings.scripted
        else plan.incidents
        for run, plan in enumerate(experiment.plans)
    )


def without_incident(experiment: Experiment, incident: Incident) -> Experiment:
    return experiment.with_incidents(set(run.incidents) - {incident} for run in experiment.runs)


def with_axis(experiment: Experiment, grid: Grid, key: str, values: Sequence[Any]) -> Experiment:
    """Give the experiment this grid, with these values on one of its axes."""
    grid = grid.with_axis(key, values)
    if key in FIXABLE and len(values) == 1:
        grid = replace(grid.with_axis(key, ()), fixed={**grid.fixed, key: values[0]})
    check_size(len(experiment.runs), *grid.axes.values())
    return replace(experiment, grid=grid)


def with_equation(experiment: Experiment, run: int, typed: str) -> Experiment:
    """Give one run this equation. The one that it has changes nothing, so DeepNorm stays itself."""
    settings = experiment.plans[run].settings
    check_equation(typed, settings.depth)
    if tidy(typed) == settings.equation_text:
        return experiment
    edited = experiment.with_settings({"equation": typed}, run)
    placement = edited.plans[run].settings.placement
    if PLACEMENTS.get(placement) == tidy(typed):
        return experiment.with_settings({"placement": placement}, run)
    return edited


def with_socket_toggled(
    experiment: Experiment, run: int, socket: str, saved: Experiment, sublayer: int = -1
) -> Experiment:
    """Fill a socket that this sublayer has empty, or else empty it, in every sublayer.

    Clicking back to what the saved experiment gives a run restores it whole.
    """
    settings = experiment.plans[run].settings
    filled = socket not in settings.wirings[sublayer].sockets
    equation = with_socket(settings.equation_text, settings.depth, socket, filled)
    edited = with_equation(experiment, run, equation)
    before = saved.index_of(experiment.runs[run].id)
    if before is None:
        return edited
    # What two clicks make of the saved equation. They lose a norm's kind, and DeepNorm's weights.
    original, back = saved.plans[before].settings.equation_text, None
    with suppress(InputError):
        there = with_socket(original, settings.depth, socket, not filled)
        back = with_socket(there, settings.depth, socket, filled)
    was_so = filled == (socket in saved.plans[before].settings.wirings[-1].sockets)
    if settings.equation_text == original or not (was_so and equation in (original, back)):
        return edited
    own = saved.runs[before].overrides
    return edited.with_settings({key: own.get(key) for key in WIRING_KEYS}, run)
