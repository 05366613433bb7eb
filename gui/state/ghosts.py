"""Keeping earlier curves as ghosts, and rewinding, which leaves the old future as one."""

from collections.abc import Iterable
from dataclasses import replace

from normlab.engine.experiments.experiment import MAX_GHOSTS
from normlab.engine.experiments.plan import Ghost
from normlab.gui.state.workspace import Workspace


def newest(ghosts: Iterable[Ghost]) -> tuple[Ghost, ...]:
    """As many as an experiment can keep."""
    return tuple(dict.fromkeys(ghosts))[-MAX_GHOSTS:]


def _set(workspace: Workspace, ghosts: Iterable[Ghost]) -> None:
    kept = newest(ghosts)
    workspace.edit(lambda running: replace(running, ghosts=kept), "Change of Ghosts", of_cell=True)


def clear(workspace: Workspace) -> None:
    _set(workspace, ())
    if not workspace.what_if:  # A what-if still needs the rehearsed runs to compare with.
        workspace.playback.compare_with(None)


def keep(workspace: Workspace, start: int = 0) -> None:
    """Keep the curves on show as ghosts, from step `start` on."""
    _set(workspace, [*workspace.running.ghosts, *workspace.playback.curves_as_ghosts(start)])


def rewind(workspace: Workspace) -> None:
    """Go back to the cursor. What came after it stays as ghosts."""
    step = workspace.data.view.cursor
    if step is None or step >= workspace.data.race.step or workspace.playback.problem:
        workspace.notice.emit("To rewind, first drag the time cursor back on a plot, or press [.")
        return
    keep(workspace, start=step)
    workspace.playback.rewind(step)
    workspace.look(cursor=None)
