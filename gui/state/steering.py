"""What the sliders, the form and the rate keys do, and where in the run their edits act."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.plan import Change, RunPlan
from normlab.engine.experiments.suited_rates import RateChoice, with_suited_rates
from normlab.engine.experiments.view import Work
from normlab.engine.optimizing.schedules import next_rate
from normlab.engine.settings.table import LIVE_KEYS, MAX_STEPS, SETTINGS
from normlab.engine.studies.layout import grid_of
from normlab.engine.training.verdicts import Verdict
from normlab.gui.state import edits
from normlab.gui.state.workspace import Workspace

_LAB_ROOM = 400  # steps, in which a change shows its effect
_ROOM = 150  # the same outside the lab, at most


def present_step(workspace: Workspace, frontier: int = 0) -> int:
    """Return the step from which a change would act. Those before `frontier` are under way."""
    view = workspace.data.view
    step = max(workspace.steps_shown, frontier)
    if view.cursor is not None:
        return view.cursor
    return step if view.step is None else min(step, view.step)


def runs_part_way(workspace: Workspace, step: int, run_id: int | None = None) -> list[int]:
    """List the runs that go on after `step`, hidden ones last.

    The list is empty unless one of them is on show.
    """
    data, playback = workspace.data, workspace.playback
    race = playback.race
    if data.view.work is not Work.RACE or playback.problem or playback.reading or not step:
        return []
    runs = [
        index
        for index, run in enumerate(race.experiment.runs)
        if run_id in (None, run.id) and race.goes_on(index, step)
    ]
    hidden = data.hidden(race.experiment)
    if hidden.issuperset(runs):
        return []
    return sorted(runs, key=lambda run: run in hidden)


def _make_room(workspace: Workspace, step: int, text: str) -> None:
    """Lengthen the runs if they have ended or nearly so, as part of the edit to come."""
    histories, length = workspace.playback.race.histories, workspace.running.steps
    if not step or all(history.verdict() is Verdict.DIVERGED for history in histories):
        return
    if workspace.in_lab and length - step < _LAB_ROOM // 2:
        steps = round(step + _LAB_ROOM, -2)
    elif step == length:
        steps = step + min(length, _ROOM)
    else:
        return
    workspace.edit(
        lambda running: edits.with_length(running, min(steps, MAX_STEPS)),
        text,
        merging=True,
        of_cell=True,
    )


def edit_mid_run(
    workspace: Workspace,
    edit: Callable[[Experiment, list[int], int], Experiment],
    text: str,
    run_id: int | None = None,
    goes_on: bool = False,
) -> bool:
    """Give `edit` the runs that are part-way and the present step. Return False if there are none.

    Runs that have ended go on in the lab, and with `goes_on` anywhere.
    """
    had_ended = workspace.playback.finished
    goes_on |= workspace.in_lab and not (workspace.replay_of_cell or workspace.study)
    with workspace.playback.worker.held() as frontier:
        step = present_step(workspace, frontier)
        if goes_on:
            _make_room(workspace, step, text)
        if not (runs := runs_part_way(workspace, step, run_id)):
            return False
        workspace.edit(lambda running: edit(running, runs, step), text, merging=True, of_cell=True)
    if step == workspace.data.view.step:  # A beat holds the run here, so the effect is to come.
        workspace.play_soon()
    elif goes_on and had_ended:
        workspace.play()
    return True


def _change_mid_run(
    workspace: Workspace,
    key: str,
    value_of: Callable[[RunPlan, int], float],
    run_id: int | None = None,
) -> bool:
    """Record a change at the present step. Return False if no run on show is part-way."""
    replaced: list[int] = []

    def changed(running: Experiment, runs: list[int], step: int) -> Experiment:
        replaced.extend(
            change.step
            for run in runs
            for change in running.runs[run].changes
            if change.key == key and change.step > step
        )
        return edits.with_change(
            running, runs, lambda plan: Change(step, key, value_of(plan, step))
        )

    recorded = edit_mid_run(workspace, changed, f"Change of {SETTINGS[key].label}", run_id)
    if replaced:
        workspace.notice.emit(
            f"This replaces the change of {key} that was to come at step {min(replaced):,}."
        )
    return recorded


def set_setting(workspace: Workspace, key: str, value: Any, run_id: int | None = None) -> bool:
    """Set a value for one run or for all.

    Part-way through a run, an optimiser's setting acts from there on.
    """
    if key == "optimizer":
        return _set_optimizer(workspace, value, run_id)
    live = key in LIVE_KEYS and (value is not None or key == "gradient_factor")  # None is off.
    if live and _change_mid_run(workspace, key, lambda plan, step: value or 0.0, run_id):
        return True
    if live and key == "lr" and workspace.in_lab:  # The user has taken the rate from the ramp.
        return workspace.edit(
            lambda lab: edits.with_steady_rate(lab, value, run_id), "Change of Rate", merging=True
        )
    return workspace.edit(
        lambda experiment: edits.with_setting(experiment, key, value, run_id),
        f"Change of {SETTINGS[key].label}",
        merging=key == "lr",
    )


def _set_optimizer(workspace: Workspace, name: str | None, run_id: int | None) -> bool:
    """The rates follow the optimiser, since SGD learns nothing at Adam's."""
    before, what_if = workspace.experiment, workspace.what_if
    original = what_if.rehearsed.experiment if what_if else workspace.document.saved
    try:
        kept = suited = edits.with_setting(before, "optimizer", name, run_id)
        if not (original and original.plans == kept.plans):
            swept = workspace.study is workspace.sweep  # Then its usual rates must follow too.
            grid = grid_of(workspace.sweep.experiment()) if swept else kept.grid
            scaled = with_suited_rates(before, replace(kept, grid=grid), _rates_taken(workspace))
            suited = kept if scaled.plans == kept.plans else scaled
    except InputError as error:
        workspace.notice.emit(str(error))
        return False
    for old, plain, new in zip(before.plans, kept.plans, suited.plans, strict=True):
        if plain.settings.lr != new.settings.lr:
            workspace.rate_choice = RateChoice(kept, suited, old.settings, new.settings)
    return workspace.edit(lambda _: suited, "Change of Optimiser")


def _rates_taken(workspace: Workspace) -> RateChoice | None:
    """Return the last change of optimiser, if the runs still start at the rate that it gave."""
    choice = workspace.rate_choice
    starts = {(plan.settings.optimizer, plan.settings.lr) for plan in workspace.experiment.plans}
    return choice if choice and (choice.new.optimizer, choice.new.lr) in starts else None


def open_rate_choice(workspace: Workspace) -> RateChoice | None:
    """Return the choice that the last change of optimiser left, until another edit follows."""
    choice = workspace.rate_choice
    return choice if choice and workspace.experiment in (choice.kept, choice.suited) else None


def take_other_rates(workspace: Workspace) -> None:
    if choice := open_rate_choice(workspace):
        other = choice.kept if workspace.experiment == choice.suited else choice.suited
        workspace.edit(lambda _: other, "Change of Rate")


def set_equation(workspace: Workspace, run_id: int | None, typed: str, train: bool) -> bool:
    """Give a run this equation, or raise InputError. With `train`, it trains at once."""
    if (run := workspace.experiment.index_of(run_id)) is None:
        return False
    edited = edits.with_equation(workspace.experiment, run, typed)
    document = workspace.document
    is_built_in = document.path and not document.own_file
    if edited != workspace.experiment and (workspace.presenting or is_built_in):
        edited = edited.with_run(run, name="")  # A name such as "post-norm" would now mislead.
    if not workspace.edit(lambda _: edited, "Change of an Equation"):
        return False
    playback = workspace.playback
    if train and workspace.data.view.work is Work.RACE and not playback.playing:
        if playback.pending_until:  # It is costly, but it was asked for.
            playback.retrain()
        elif not workspace.data.step:
            workspace.play()
    return True


def nudge_rate(workspace: Workspace, direction: int) -> None:
    def next_at(plan: RunPlan, step: int) -> float:
        return next_rate(plan.rate_at(step), direction)

    if _change_mid_run(workspace, "lr", next_at):
        return
    if workspace.in_lab and not workspace.replay_of_cell:
        set_setting(
            workspace, "lr", next_rate(workspace.experiment.plans[0].settings.lr, direction)
        )
    else:
        workspace.edit(
            lambda running: edits.with_next_rates(running, direction),
            "Change of Rate",
            of_cell=True,
        )


def set_axis(workspace: Workspace, key: str, values: Sequence[Any]) -> bool:
    """Set one axis of the grid that the view shows. The experiment's other axes stay."""
    grid = grid_of(workspace.sweep.experiment())
    if workspace.study is workspace.probe:
        probed = grid_of(workspace.probe.experiment())
        grid = workspace.experiment.grid or Grid()
        grid = grid.with_axis("depth", probed.depth).with_axis("seed", probed.seed)
    return workspace.edit(
        lambda experiment: edits.with_axis(experiment, grid, key, values), "Change of the Grid"
    )


def _as_saved(workspace: Workspace) -> list[RunPlan]:
    """List each run as its file gives it, or with nothing mid-run if the file lacks it."""
    saved = workspace.document.saved
    plans = {plan.name: plan for plan in saved.plans} if saved else {}
    return [
        plans.get(plan.name) or RunPlan(plan.name, plan.settings)
        for plan in workspace.experiment.plans
    ]


def has_own_changes(workspace: Workspace) -> bool:
    """Whether any mid-run change or incident was made here, and is not the file's."""
    return any(
        {*plan.changes, *plan.incidents} - {*saved.changes, *saved.incidents}
        for plan, saved in zip(workspace.experiment.plans, _as_saved(workspace), strict=True)
    )


def forget_changes(workspace: Workspace) -> None:
    """Remove the changes and incidents made here, or the file's own if there are no others."""
    own, saved = has_own_changes(workspace), _as_saved(workspace)
    changes = [plan.changes if own else () for plan in saved]
    incidents = [plan.incidents if own else () for plan in saved]
    workspace.edit(
        lambda experiment: experiment.with_changes(changes).with_incidents(incidents),
        "Forgetting the Changes",
    )
