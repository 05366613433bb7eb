"""Settings for every run, from `--set` or from a call, under any of their names."""

from collections.abc import Mapping
from dataclasses import replace

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.settings.borrowed import translate
from normlab.engine.settings.borrowed_training import ACCUMULATION
from normlab.engine.settings.spelling import ignored_keys, parse_settings
from normlab.engine.settings.typed_table import TypedTable


def with_overrides(experiment: Experiment, overrides: Mapping[str, object]) -> Experiment:
    shared = TypedTable(experiment.shared)
    runs = [TypedTable(run.overrides, shared) for run in experiment.runs]
    typed = TypedTable(overrides, shared, runs)
    table, notes = translate(typed)
    repeats = {"repeats": table.pop("repeats")} if "repeats" in table else {}
    values = parse_settings(table)
    if (key := typed.find(ACCUMULATION)) and not typed.key_for("batch"):
        notes.append(f"{key} multiplies the experiment's whole batch, to {values['batch']}.")
    remarks = (*experiment.remarks, *notes, *ignored_keys(table))
    return replace(experiment.overridden(values | repeats), remarks=remarks)
