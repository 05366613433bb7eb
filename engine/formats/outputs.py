"""Result files: CSV that opens safely in a spreadsheet, strict JSON, and arrays for PyTorch."""

import codecs
import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import replacing, write_atomically
from normlab.engine.base.values import finite_or_none
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import METRICS
from normlab.engine.model.buffers import Array
from normlab.engine.settings.table import display_value, is_path
from normlab.engine.studies.probe import ProbeRow
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training import textbook
from normlab.engine.training.costs import check_memory
from normlab.engine.training.history import History
from normlab.engine.training.textbook import model_label
from normlab.engine.training.transformer_run import TransformerRun
from normlab.engine.training.verdicts import stability_score

Row = dict[str, Any]  # one line of a table, by column

_STEP_COLUMNS = ("run", "step", "loss", "lr", "model", "seed", "val_loss", "tokens")
_DIAGNOSTIC_KEYS = ("run", "seed", "step", "block")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def safe(cell: object) -> object:  # an apostrophe stops a spreadsheet from running a name
        formula = isinstance(cell, str) and len(cell) > 1 and cell.startswith(_FORMULA_STARTS)
        return f"'{cell}" if formula else cell

    text = io.StringIO()
    csv.writer(text).writerows(chain([header], (map(safe, row) for row in rows)))
    data = text.getvalue().encode()
    # Excel needs the mark to read UTF-8, but it trips simple scripts, so ASCII goes without.
    write_atomically(path, data if data.isascii() else codecs.BOM_UTF8 + data)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    def strict(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: strict(item) for key, item in value.items()}
        return [*map(strict, value)] if isinstance(value, list) else finite_or_none(value)

    write_atomically(path, (json.dumps(strict(content), indent=1, allow_nan=False) + "\n").encode())


def _steps(histories: Iterable[History]) -> Iterator[Sequence[object]]:
    """`val_loss` and `tokens` are as they stand after the step's update."""
    for history in histories:
        name, settings = history.plan.name, history.plan.settings
        model, val_losses = model_label(settings), dict(history.validations)
        numbers = zip(history.loss.tolist(), history.lr.tolist(), strict=True)
        for step, (loss, lr) in enumerate(numbers):
            tokens = None if settings.scripted else (step + 1) * settings.batch * settings.context
            val_loss = finite_or_none(val_losses.get(step))
            yield name, step, loss, lr, model, settings.seed, val_loss, tokens


def step_rows(histories: Iterable[History]) -> list[Row]:
    return [dict(zip(_STEP_COLUMNS, row, strict=True)) for row in _steps(histories)]


def write_steps(path: Path, histories: Iterable[History]) -> None:
    write_csv(path, _STEP_COLUMNS, _steps(histories))


def _diagnostics(histories: Iterable[History]) -> Iterator[Sequence[object]]:
    for history in histories:
        values = np.stack([history.metric(name) for name in METRICS], axis=-1)  # (steps, N, metric)
        for step, blocks in zip(history.measured_steps.tolist(), values, strict=True):
            for block, numbers in enumerate(blocks.tolist(), start=1):
                yield history.plan.name, history.plan.settings.seed, step, block, *numbers


def diagnostic_rows(histories: Iterable[History]) -> list[Row]:
    columns = [*_DIAGNOSTIC_KEYS, *METRICS]
    return [dict(zip(columns, row, strict=True)) for row in _diagnostics(histories)]


def write_diagnostics(path: Path, histories: Iterable[History]) -> None:
    write_csv(path, [*_DIAGNOSTIC_KEYS, *METRICS], _diagnostics(histories))


def run_summary(history: History, sample: str) -> Row:
    settings, verdict, failed_at = history.plan.settings, history.verdict(), history.failed_at()
    final_loss, validation = float(history.mean_loss[-1]), history.validation()
    overflow = history.overflow()
    entry: Row = {
        "name": history.plan.name,
        "verdict": verdict.value,
        "failed_at": failed_at,
        "final_loss": final_loss,
        "val_loss": validation and validation.loss,
        "score": stability_score(verdict, final_loss),
        "failed_lr": None if failed_at is None else history.plan.rate_at(failed_at),
        "baseline": None if settings.scripted else load_corpus(settings).baseline,
        "model": model_label(settings),
        "seed": settings.seed,
        "sample": sample,
        "overflow_block": overflow and overflow.block,
        "overflow_product": overflow and overflow.product,
    }
    if incidents := history.plan.incidents:
        entry["incidents"] = [incident.as_entry() for incident in incidents]
    return {key: finite_or_none(value) for key, value in entry.items()}


def write_run_summary(path: Path, histories: Sequence[History], samples: Sequence[str]) -> None:
    entries = [run_summary(*pair) for pair in zip(histories, samples, strict=True)]
    write_json(path, {"runs": entries})


def write_probe(path: Path, rows: Iterable[ProbeRow], experiment: Experiment) -> None:
    names = [plan.name for plan in experiment.plans]
    ordered = sorted(rows, key=lambda row: (names.index(row.run), row.depth, row.seed))
    write_csv(path, ProbeRow._fields, ordered)


def write_weights(path: Path, history: History, weights: dict[str, Array]) -> None:
    """Trained weights. A text or a model's folder is given by its name, never its path."""
    from safetensors.numpy import save

    plan = history.plan
    settings = {
        key: display_value(key, value) if is_path(key, value) else value
        for key, value in plan.settings.as_values().items()
    }
    metadata = {
        "run": plan.name,
        "steps": str(len(history)),
        "alphabet": json.dumps(list(load_corpus(plan.settings).alphabet)),
        "settings": json.dumps(settings),
        "changes": json.dumps([change._asdict() for change in plan.changes]),
        "incidents": json.dumps([incident.as_entry() for incident in plan.incidents]),
    }
    write_atomically(path, save(weights, metadata))


def check_state(plan: RunPlan) -> None:
    s = plan.settings
    if s.scripted:
        raise InputError(f"--save-state: the {textbook.LABEL} has no weights or batches")
    check_memory(8 * s.steps * s.batch * (s.context + 1), "--save-state", "lower steps or batch")


def write_state(path: Path, plan: RunPlan) -> None:
    """The initial weights by name, and every batch that is trained on."""
    s, run = plan.settings, TransformerRun(plan)
    batches = np.empty((s.steps, s.batch, s.context + 1), np.int64)
    for step in range(s.steps):
        batches[step] = run.batch_at(step)
    arrays: dict[str, Any] = {name: each.value for name, each in run.weights.named.items()}
    with replacing(path) as file:
        np.savez_compressed(file, batches=batches, **arrays)
