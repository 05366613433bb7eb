"""Shared by the engine's tests and the window's."""

import csv
import multiprocessing
import subprocess
import sys
import time
from pathlib import Path

from normlab.engine import StepRecord, Verdict, build_experiment, train
from normlab.engine.experiments.view import METRICS
from normlab.engine.training.history import History
from normlab.engine.training.record import Flow

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
TINY = {"depth": 2, "width": 8, "context": 4, "batch": 4, "steps": 40}
TINY_TOML = "".join(f"{key} = {value}\n" for key, value in TINY.items())


def tiny(**values):
    return build_experiment(**TINY | values)


def histories(experiment, diagnostics=False):
    by_name = {plan.name: History(plan) for plan in experiment.plans}
    for record in train(experiment, diagnostics):
        by_name[record.run].add(record)
    return by_name


def made_up_history(means, verdict="learning", failed_at=None, val_loss=None, **values):
    """A run whose loss and smoothed loss are both `means`, with one verdict throughout."""
    records = [
        StepRecord("pre", step, mean, 0.0123, mean, Verdict(verdict), failed_at, 0.5, None)
        for step, mean in enumerate(means)
    ]
    records[-1].val_loss = val_loss
    return History(tiny(**values).plans[0], records)


def losses(experiment):
    return [history.loss.tobytes() for history in histories(experiment).values()]


def set_metrics(record, blocks, sublayers):
    record.metrics = dict(zip(METRICS, blocks, strict=True))
    record.sublayer_metrics, record.input_signal = Flow(*sublayers)._asdict(), float("nan")


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def command_line(*words):
    return [sys.executable, str(ROOT / "main.py"), *map(str, words)]


def kill_workers():
    for worker in multiprocessing.active_children():
        worker.kill()


def normlab(*words, **options):
    return subprocess.run(
        command_line(*words),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        **options,
    )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
