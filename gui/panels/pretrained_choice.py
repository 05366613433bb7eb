"""The form's choice of a pretrained model, and the edits that must make way for one."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QFileDialog

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import MAX_RUNS, Experiment
from normlab.engine.pretrained.releases import RELEASES
from normlab.engine.settings.table import PRETRAINED_DEFAULTS, SETTINGS, SHAPE_KEYS
from normlab.engine.wording.names import plain_value
from normlab.gui.panels.fields import Choices

_BROUGHT = (*SHAPE_KEYS, *PRETRAINED_DEFAULTS, "model")  # A model replaces these settings.
_FOLDER, _MIXED = "a folder…", "differs by run"


def _held_by_runs(experiment: Experiment) -> Experiment:
    """Move a shared model into each run, so that another run can do without it."""
    for run, plan in enumerate(experiment.plans if "pretrained" in experiment.shared else ()):
        experiment = experiment.with_settings({"pretrained": plan.settings.pretrained}, run)
    return experiment.with_settings({"pretrained": None})


def _uses_a_model(experiment: Experiment) -> bool:
    return any(plan.settings.pretrained for plan in experiment.plans)


def _with_brought(values: Mapping[str, Any], source: Mapping[str, Any]) -> dict[str, Any]:
    """Take from `source` the settings that a model brings, and the rest from `values`."""
    merged = {key: (source if key in _BROUGHT else values).get(key) for key in SETTINGS}
    return {key: value for key, value in merged.items() if value is not None}


def _as_before(now: Experiment, freed: Collection[int], before: Experiment) -> Experiment:
    """Bring back the runs and settings that made way for a model. `freed` are its runs' ids."""
    shared = _with_brought(now.shared, before.shared)
    earlier = {run.id: run for run in before.runs}
    if not any(run.id in earlier for run in now.runs):  # Its one run had replaced them all.
        return replace(now, shared=shared, runs=(*before.runs, *now.runs[1:])[:MAX_RUNS])
    runs = []
    for run in now.runs:
        own = run.overrides
        if run.id in freed and run.id in earlier:
            own = _with_brought(own, earlier[run.id].overrides)
        elif run.id in earlier:  # It was given its own copy of what had been shared.
            copies = {key for key in _BROUGHT if own.get(key) == shared.get(key)}
            copies -= earlier[run.id].overrides.keys()
            own = {key: value for key, value in own.items() if key not in copies}
        runs.append(replace(run, overrides=own))
    return replace(now, shared=shared, runs=tuple(runs))


def without_model(
    experiment: Experiment, run: int | None, versions: Iterable[Experiment]
) -> Experiment:
    """Start one run or all from random weights. `versions` are earlier ones, the newest first."""
    chosen = range(len(experiment.runs)) if run is None else [run]
    freed = {
        experiment.runs[each].id for each in chosen if experiment.plans[each].settings.pretrained
    }
    experiment = _held_by_runs(experiment)
    for each in chosen:
        experiment = experiment.with_settings({"pretrained": None}, each)
    before = next((each for each in versions if not _uses_a_model(each)), None)
    if before and not _uses_a_model(experiment):
        return _as_before(experiment, freed, before)
    return experiment


def with_run_added(experiment: Experiment, key: str, value: str) -> Experiment:
    """A second pretrained run shares the first one's settings, so that their race is fair."""
    experiment = _held_by_runs(experiment)
    if key != "pretrained":
        return experiment.with_new_run(**{key: value})
    if _uses_a_model(experiment):
        with suppress(InputError):
            return experiment.with_new_run(pretrained=value)
    return experiment.with_new_run().with_pretrained(value, len(experiment.runs))


class PretrainedChoice(Choices):
    def __init__(self, name: str, tip: str, choose: Callable[[str | None], object]) -> None:
        super().__init__(name, tip)
        self._choose = choose
        self._in_use: list[str | None] = [None]
        self._sources: list[str | None] = []  # of the first entries
        self.activated.connect(self._chosen)

    def show_sources(self, in_use: list[str | None]) -> None:
        """Show the models of the runs that the form is editing."""
        self._in_use = in_use
        self._sources = list(dict.fromkeys([None, *RELEASES, *in_use]))
        names = [plain_value("pretrained", each) if each else "none" for each in self._sources]
        mixed = len(set(in_use)) > 1
        self.set_options([*names, _FOLDER, *([_MIXED] if mixed else [])])
        self.setCurrentIndex(self.count() - 1 if mixed else self._sources.index(in_use[0]))

    def _chosen(self, index: int) -> None:
        if index < len(self._sources):
            if set(self._in_use) != {self._sources[index]}:
                self._choose(self._sources[index])
        elif index == len(self._sources):
            folder = QFileDialog.getExistingDirectory(self, "Choose a model's folder")
            if folder:
                self._choose(folder)
        self.show_sources(self._in_use)  # A refused choice has left them as they were.
