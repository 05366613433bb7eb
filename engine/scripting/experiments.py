"""Making experiments, with warnings of what was ignored."""

import inspect
import os
import textwrap
from collections.abc import Mapping
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import format_value
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats import experiment_file, sources
from normlab.engine.scripting.notes import with_remarks_told
from normlab.engine.settings.table import SETTINGS, Settings


def build_experiment(**table: Any) -> Experiment:
    """An experiment from the keys of an experiment file: `build_experiment(lr=1e-2, depth=12)`.

    run=[{"placement": "post", "name": "mine"}, ...]
        Each run's own settings. Left out: pre-norm and post-norm.
    sweep={"lr": [1e-3, 1e-2], "batch": [8, 32]}
        The grid for `sweep`. Any setting can be an axis.
    change=[{"step": 300, "lr": 3e-2}]
        Changes in mid-run.
    incident=[{"step": 300, "kind": "junk", "steps": 5}]
        Bad batches ("junk", "repeated") or a restart ("lost-optimizer").
    repeats=3
        Seeds for each run.

    The settings, with their defaults:
    """
    return with_remarks_told(experiment_file.build_experiment(**table))


def _settings_help() -> str:
    lines, defaults, indent = [], Settings(), " " * 4
    for key, setting in SETTINGS.items():
        default = format_value(getattr(defaults, key))
        lines.append(f"{key} = {default}" if default else key)
        text = f"{setting.help} Takes {setting.kind.describe()}."
        lines += textwrap.wrap(text, 84, initial_indent=indent, subsequent_indent=indent)
    return "\n".join(lines)


build_experiment.__doc__ = f"{inspect.getdoc(build_experiment)}\n\n{_settings_help()}"


def load_experiment(
    source: str | os.PathLike[str], *, overrides: Mapping[str, object] | None = None
) -> Experiment:
    """From an experiment file, an exported PNG, or the id of a built-in lesson.

    `overrides` are settings for every run, and win over the file.
    """
    return with_remarks_told(sources.load_experiment(source, overrides=overrides))


def check_is_experiment(experiment: object) -> None:
    if not isinstance(experiment, Experiment):
        raise InputError(
            f"this needs an Experiment, not a {type(experiment).__name__}; "
            "make one with build_experiment or load_experiment"
        )
