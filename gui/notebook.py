"""Figures for scripts and notebooks. Qt is loaded only when one is drawn."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.errors import InputError, shown, unknown
from normlab.engine.base.files import check_replaceable, make_folder
from normlab.engine.base.pool import Pool
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import FORMATS, MEASURED_VIEWS, Export, View, Work
from normlab.engine.formats.schema import EXPORT, VIEW
from normlab.engine.scripting.models import check_prompt
from normlab.engine.scripting.runs import RunResult, record_race, start_race
from normlab.engine.studies.probe import as_probed, probe
from normlab.engine.studies.result import SweepResult
from normlab.engine.training.questions import answer_at_once, question_of
from normlab.gui.desktop.system import borrowed_qt, check_linux
from normlab.gui.plot_data import PlotData, ProbeResult, RaceResult

Source = RunResult | SweepResult | Experiment
_VIEW_KEYS = {key: kind for key, kind in VIEW.items() if key != "show"}
_EXPORT_KEYS = {key: kind for key, kind in EXPORT.items() if key not in ("figure", *VIEW)}


class NotebookFigure:
    """Jupyter shows it as a picture."""

    def __init__(self, name: str, data: PlotData, export: Export) -> None:
        self._name, self._data, self._export = name, data, export
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "figure.png"))
            self._png = path.read_bytes()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as PNG, PDF, SVG or GIF, as the name's ending says."""
        from normlab.gui.figures.exports import run_here, write_figure
        from normlab.gui.look.canvas import forget_fonts

        path = Path(path).expanduser()
        if path.suffix[1:].lower() not in FORMATS:
            endings = ", ".join(f".{form}" for form in FORMATS)
            raise InputError(f"a figure's name must end in one of {endings}: {shown(path.name)}")
        make_folder(path.parent)
        check_replaceable(path)
        with borrowed_qt(forget_fonts), Pool(1) as pool:
            run_here(write_figure(self._name, self._data, self._export, path, pool))

    def _repr_png_(self) -> bytes:
        return self._png

    def __repr__(self) -> str:
        return f"<Figure {self._name!r}, {self._export.width} × {self._export.height}>"


def figure(result: Source, view: str | None = None, **keys: Any) -> NotebookFigure:
    """A view of a result, to show in a notebook or to save. It needs no display.

    `result` comes from `engine.run`, or for "sweep" and "map" from `engine.sweep`. For "blocks",
    "depth" and "textbook" an experiment will do. `keys` are those of a file's [view], such as
    step=10, and of its [export]: width, height, type, title, caption and hints.
    """
    if not isinstance(result, Source):
        raise InputError(
            "a figure needs the result of engine.run or engine.sweep, "
            f"not a {type(result).__name__}"
        )
    experiment = result if isinstance(result, Experiment) else result.experiment
    view = keys.pop("show", None) or view or _usual_view(result, experiment.view)
    check_linux(window=False)
    from normlab.gui.figures.catalogue import FIGURES

    if view not in FIGURES:
        raise unknown("view", view, FIGURES)
    for key in keys.keys() - {*_VIEW_KEYS, *_EXPORT_KEYS}:
        raise unknown("key of a figure", key, [*_VIEW_KEYS, *_EXPORT_KEYS])
    start = replace(experiment.view, show=FIGURES[view].show_in, step=None, cursor=None)
    _check_names(result, experiment, values := _parsed(keys, _VIEW_KEYS))
    looking = replace(start, **values)
    export = experiment.export or Export()
    if export.figure not in ("", view):
        export = replace(export, title=None)
    export = replace(export, cursor=looking.cursor is not None, **_parsed(keys, _EXPORT_KEYS))
    return NotebookFigure(view, _plot_data(result, experiment, looking), export)


def _usual_view(result: Source, own: View) -> str:
    if isinstance(result, SweepResult):
        return own.show if own.work is Work.SWEEP else "sweep"
    if isinstance(result, RunResult):
        return own.show if own.work is Work.RACE else "train"
    return "blocks"


def _parsed(keys: dict[str, Any], kinds: dict[str, Any]) -> dict[str, Any]:
    given = {key: raw for key, raw in keys.items() if key in kinds and raw is not None}
    return {key: kinds[key].parse(key, raw) for key, raw in given.items()}


def _check_names(result: Source, experiment: Experiment, values: dict[str, Any]) -> None:
    """The window would pass over a name that it lacks, which here would hide a slip."""
    if isinstance(result, SweepResult):
        axes = result.layout.keys[1:]
        for axis in {values.get("x"), values.get("y")} - {None, "", *result.layout.keys}:
            raise unknown("axis of this sweep", axis, axes)
    runs = [plan.name for plan in experiment.plans]
    for name in (*values.get("hide", ()), *values.get("highlight", ())):
        if name not in runs:
            raise unknown("run", name, runs)
    for key in ("prompt", "second_prompt"):
        if values.get(key):
            check_prompt(experiment, values[key])


def _plot_data(result: Source, experiment: Experiment, view: View) -> PlotData:
    data = PlotData(experiment, RaceResult.empty(experiment), view)
    if view.work is Work.RACE:
        if not isinstance(result, RunResult):
            raise InputError(f'the view "{view.show}" needs the result of engine.run')
        _add_race(data, result)
    elif view.work is Work.SWEEP:
        if not isinstance(result, SweepResult):
            raise InputError(f'the view "{view.show}" needs the result of engine.sweep')
        if not result.cells:
            raise InputError("this sweep has no finished cell to draw")
        data.sweep = result
    elif view.work is Work.PROBE:
        rows = list(probe(probed := as_probed(experiment)))
        data.probe = ProbeResult(probed.pinned(), len(rows), rows)
    return data


def _add_race(data: PlotData, result: RunResult) -> None:
    """Only missing diagnostics, or a model as it was before the end, need training again."""
    race, view = data.race, data.view
    race.histories, race.ghosts = result.histories, result.ghosts
    if view.step is not None and view.step > result.experiment.steps:
        raise InputError(f"step {view.step:,} is past the last, {result.experiment.steps:,}")
    if view.cursor is not None and view.cursor >= data.step:
        raise InputError(f"cursor must be below {data.step:,}, the number of steps on show")
    if view.show in MEASURED_VIEWS and not result.has_diagnostics:
        with Pool(1) as pool, start_race(result.experiment, True, pool) as again:
            race.histories = record_race(again, progress=False, until=max(1, data.step))
    question = question_of(replace(view, step=data.step))
    if question and view.show != "train" and question.step == max(map(len, result.histories)):
        trials = range(0, len(result.histories), result.experiment.repeats)
        with one_blas_thread():
            race.answers[question] = {
                run: answer_at_once(result.reader(trial), question, race.corpora)
                for run, trial in enumerate(trials)
            }
