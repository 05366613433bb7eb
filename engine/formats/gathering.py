"""Bringing an experiment's texts into a folder, so that the folder can be handed on."""

import filecmp
import os
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import replacing
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.settings.table import PATH_KEYS, is_path


class Gathered(NamedTuple):
    experiment: Experiment  # It names the copies.
    left_out: list[str]  # a sentence for each file that is still elsewhere


def gather_texts(experiment: Experiment, folder: Path) -> Gathered:
    """A text that cannot be copied keeps its old path, so the experiment still works here."""
    folder = Path(os.path.abspath(folder))
    places: dict[str, str] = {}
    left_out = []

    def place_of(key: str, name: str) -> str:
        path = Path(name)
        if name not in places:
            places[name] = name
            if folder in path.parents and folder.resolve() in path.resolve().parents:
                return name
            if key == "pretrained":
                left_out.append(
                    f"The model's folder {path} is too large, so it was not copied. "
                    "Hand it on separately."
                )
                return name
            try:
                places[name] = str(_copy_into(folder, path))
            except InputError as error:
                left_out.append(
                    f"{path.name} was not copied, so the lesson still needs {path}: {error}."
                )
        return places[name]

    return Gathered(_with_paths(experiment, place_of), left_out)


def files_used(experiment: Experiment) -> list[Path]:
    """The user's own texts and model folders that it names."""
    names = []

    def note(_key: str, name: str) -> str:
        names.append(name)
        return name

    _with_paths(experiment, note)
    return [Path(name) for name in dict.fromkeys(names)]


def _copy_into(folder: Path, text: Path) -> Path:
    """Under the first name that is free, or that the same bytes already have."""
    first = folder / re.sub(r"(?i)\.toml", "-toml", text.name)  # or it would count as a lesson
    numbered = (first.with_stem(f"{first.stem}-{number}") for number in count(2))
    target = first
    try:
        with text.open("rb") as source:
            while os.path.lexists(target):
                plain_file = target.is_file() and not target.is_symlink()
                if plain_file and filecmp.cmp(text, target, shallow=False):
                    return target
                target = next(numbered)
            with replacing(target) as copy:
                shutil.copyfileobj(source, copy)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or text}: {error.strerror}") from error
    return target


def _with_paths(experiment: Experiment, place_of: Callable[[str, str], str]) -> Experiment:
    """Every path of its runs, grid and ghosts, mapped. A text's hash stays, as its bytes do."""

    def placed(key: str, value: Any) -> Any:
        return place_of(key, value) if is_path(key, value) else value

    def all_placed(values: Mapping[str, Any]) -> dict[str, Any]:
        return {key: placed(key, value) for key, value in values.items()}

    ghosts = []
    for ghost in experiment.ghosts:
        paths = all_placed({key: getattr(ghost.plan.settings, key) for key in PATH_KEYS})
        plan = replace(ghost.plan, settings=replace(ghost.plan.settings, **paths))
        ghosts.append(replace(ghost, plan=plan))
    if grid := experiment.grid:
        axes = {  # Two identical texts may become one.
            key: tuple(dict.fromkeys(placed(key, value) for value in values))
            for key, values in grid.axes.items()
        }
        grid = replace(grid, axes=axes)
    return replace(
        experiment,
        shared=all_placed(experiment.shared),
        runs=tuple(replace(run, overrides=all_placed(run.overrides)) for run in experiment.runs),
        grid=grid,
        ghosts=tuple(ghosts),
    )
