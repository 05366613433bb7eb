"""The commands that start, stop and repeat the work on show."""

from normlab.engine.experiments.view import View
from normlab.engine.studies.probe import DEFAULT_GRID
from normlab.gui.state.playback import PACES
from normlab.gui.state.steering import set_axis
from normlab.gui.state.workspace import Workspace


def toggle_play(workspace: Workspace) -> None:
    if workspace.work.playing:
        workspace.work.pause()
    else:
        workspace.play()


def single_step(workspace: Workspace) -> None:
    workspace.look(step=None, cursor=None)
    workspace.playback.single_step()


def replay(workspace: Workspace) -> None:
    if study := workspace.study:
        workspace.look(step=None)
        study.start(again=True)
    else:
        workspace.restart()
        workspace.play()


def shift_pace(workspace: Workspace, direction: int) -> None:
    paces = list(PACES)
    index = paces.index(workspace.playback.pace) + direction
    workspace.playback.set_pace(paces[min(max(index, 0), len(paces) - 1)])


def new_seed(workspace: Workspace) -> None:
    """Move to new seeds, and play unless the work is costly or a question is on show."""
    probe = workspace.probe
    if workspace.study is probe and probe.experiment().grid == DEFAULT_GRID:
        set_axis(workspace, "seed", DEFAULT_GRID.seed)
    workspace.edit(lambda running: running.reseeded(1), "New Seed", of_cell=True)
    asking_first = workspace.study.outdated if workspace.study else workspace.playback.pending_until
    if not (workspace.work.playing or asking_first or workspace.data.view.step == 0):
        workspace.play()


def repeat_figure(workspace: Workspace, view: View) -> None:
    """Do the work of an exported figure, up to where it was exported."""
    workspace.set_view(view)
    if workspace.study:
        workspace.play()
    elif view.step:
        workspace.playback.play(hurry=True, until=view.step)
