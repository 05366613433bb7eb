"""The commands that move about in the results, and change none of them."""

from normlab.engine.experiments.view import VIEWS
from normlab.gui.state.workspace import Workspace

_CURSOR_STOPS = 60  # across the steps on show


def show(workspace: Workspace, name: str) -> None:
    """Switch to another view of the same step."""
    workspace.look(show=name, step=workspace.data.view.step or None)


def show_next_view(workspace: Workspace, direction: int) -> None:
    names = list(VIEWS)
    show(workspace, names[(names.index(workspace.data.view.show) + direction) % len(names)])


def zoom(workspace: Workspace, factor: float, shift: float = 0) -> None:
    """Zoom around the cursor if there is one. `shift` is in widths of the range."""
    data = workspace.data
    start, stop = data.time_range
    cursor = data.view.cursor
    around = (start + stop) / 2 if cursor is None else cursor * data.step_length
    moved = shift * (stop - start)
    workspace.look(steps=[around + moved + (end - around) * factor for end in (start, stop)])


def shift_cursor(workspace: Workspace, direction: int) -> None:
    data = workspace.data
    now = data.steps_to_cursor - 1
    start, stop = (round(end / data.step_length) for end in data.time_range)
    workspace.look(cursor=min(now, stop) + direction * max(1, (stop - start) // _CURSOR_STOPS))
