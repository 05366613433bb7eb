"""A sweep's runs as they are trained: the grid's values replace their own."""

from contextlib import suppress
from dataclasses import replace

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import Experiment, free_name
from normlab.engine.experiments.grid import Grid

_ENDS = 6  # A long axis is sampled by this many values from each end.


def trained_points(experiment: Experiment, grid: Grid) -> list[Experiment]:
    """Return the runs at the grid's first point, and at points along each axis from there.

    Only what holds at all of them may be said of a run. One that is named after something that
    varies, such as its placement, goes by its number instead.
    """
    first = dict(grid.fixed) | {key: axis[0] for key, axis in grid.axes.items()}
    moves = [
        {key: value}
        for key, axis in grid.axes.items()
        for value in dict.fromkeys(axis[1:_ENDS] + axis[1:][-_ENDS:])
    ]
    points = []
    for move in ({}, *moves):
        with suppress(InputError):  # `Layout.check` refuses such a grid, and says where.
            points.append(experiment.at_point(first | move))
    points = points or [experiment]
    names, taken = {}, [run.name for run in experiment.runs]
    for run in range(len(experiment.runs)):
        if len({point.plans[run].name for point in points}) > 1:
            names[run] = free_name(f"run {run + 1}", taken)
    return [_renamed(point, names) for point in points] if names else points


def _renamed(point: Experiment, names: dict[int, str]) -> Experiment:
    runs = (replace(run, name=names.get(index, run.name)) for index, run in enumerate(point.runs))
    return replace(point, runs=tuple(runs))
