"""Striking the runs in training with an incident, and going back to skip it."""

from dataclasses import replace

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.view import Work
from normlab.gui.state import edits, ghosts, steering
from normlab.gui.state.workspace import Workspace


def strike(workspace: Workspace, kind: str) -> None:
    """Strike at the first step that is not yet under way. Runs that have ended go on."""
    if all(plan.settings.scripted for plan in workspace.running.plans):
        workspace.notice.emit("A scripted run has no batches and no optimiser to strike.")
        return
    if workspace.data.view.work is not Work.RACE or not steering.present_step(workspace):
        workspace.notice.emit("Nothing is training yet. Press Play, and strike once it learns.")
        return

    def struck(running: Experiment, runs: list[int], step: int) -> Experiment:
        return edits.with_incident(running, runs, Incident(step, kind))

    with workspace.refusals_told():
        if not steering.edit_mid_run(workspace, struck, "Incident", goes_on=True):
            workspace.notice.emit("No run on show can go on from here, so there is none to strike.")


def latest_incident(workspace: Workspace) -> Incident | None:
    """Return the last incident that has struck a run on show."""
    data = workspace.data
    if data.view.work is not Work.RACE:
        return None
    race, hidden = data.race, data.hidden(data.race.experiment)
    struck = (
        incident
        for run, plan in enumerate(race.experiment.plans)
        for incident in plan.incidents
        if run not in hidden and incident.step < data.step and race.goes_on(run, incident.step)
    )
    return max(struck, default=None)


def rewind_and_skip(workspace: Workspace) -> None:
    """Train on from just before the latest incident, without it. The old curves stay as ghosts."""
    if not (incident := latest_incident(workspace)):
        return
    playback = workspace.playback
    curves = playback.curves_as_ghosts(incident.step)
    ruined = [ghost for ghost in curves if incident in ghost.plan.incidents]

    def skipped(running: Experiment) -> Experiment:
        running = edits.without_incident(running, incident)
        return replace(running, ghosts=ghosts.newest([*running.ghosts, *ruined]))

    if workspace.edit(skipped, "Rewind and Skip", of_cell=True):
        playback.rewind(incident.step)
        workspace.play()
