"""The words on the slide during a what-if."""

from normlab.engine.experiments.view import Work
from normlab.engine.training.history import History
from normlab.engine.wording import comparisons
from normlab.engine.wording.differences import differences
from normlab.engine.wording.script import Page, as_plain_prose
from normlab.gui.state.workspace import Workspace


def what_if_script(workspace: Workspace) -> tuple[Page, str]:
    """Return the outcome, once there is one, and the line that says what was changed."""
    assert workspace.what_if
    rehearsed = workspace.what_if.rehearsed
    hidden = workspace.data.hidden(workspace.experiment)
    changed = differences(rehearsed.experiment, workspace.experiment, hidden)
    resting = not (workspace.work.playing or workspace.replay_of_cell)
    outcome = _outcome(workspace) if resting else ""
    return Page(as_plain_prose(outcome)), as_plain_prose(f"What if: {changed}")


def _outcome(workspace: Workspace) -> str:
    assert workspace.what_if
    data, rehearsed = workspace.data, workspace.what_if.rehearsed
    if data.view.work is Work.SWEEP and data.sweep and workspace.sweep.finished:
        return comparisons.of_sweeps(
            rehearsed.sweep.result if rehearsed.sweep else None, data.sweep
        )
    if data.view.work is Work.PROBE and data.probe and workspace.probe.finished:
        before = rehearsed.probe.result.rows if rehearsed.probe and rehearsed.probe.result else ()
        return comparisons.of_probes(before, data.probe.rows, data.view.probed)
    if data.view.work is not Work.RACE or not data.step or workspace.playback.pending_until:
        return ""
    old = rehearsed.race.experiment
    pairs: list[tuple[History | None, History]] = []
    ghosts = {
        ghost.plan.name: history
        for ghost, history in data.race.ghosts.items()
        if ghost in data.race.earlier or ghost.plan in old.trial_plans
    }
    for run in data.runs():
        index = old.index_of(data.race.experiment.runs[run.number].id)
        if index is None:
            pairs.append((None, run.history))
        elif (ghost := ghosts.get(old.plans[index].name)) is not None:
            if len(ghost) < data.step and not ghost.finished:
                return comparisons.UNREHEARSED if workspace.playback.waiting_ghosts else ""
            pairs.append((ghost.until(data.step), run.history))
        elif len(run.history) > old.plans[index].settings.steps:  # It went on from its old end.
            pairs.append((None, run.history))
    return comparisons.of_races(pairs, data.step)
