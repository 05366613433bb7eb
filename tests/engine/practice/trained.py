"""Training the runs of the tasks, and reading them as a student is told to."""

from dataclasses import replace
from functools import cache

import numpy as np

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.practice.cases import with_values
from normlab.engine.practice.outcomes import highest_jump, validation_gap
from normlab.engine.training.history import History
from normlab.engine.training.transformer_run import TransformerRun

_MEASURE_EVERY = 8  # steps: a part of those that the window measures


def on_another_computer(plan):
    """Float64 stands for other rounding. A 16-bit run has its rate nudged instead."""
    if plan.settings.precision == "float32":
        return with_values(plan, {"precision": "float64"})
    return with_values(plan, {"lr": plan.settings.lr * 1.001})


def trained(plan, measured=False):
    return _trained(replace(plan, name="run"), measured)


@cache
def _trained(plan, measured):
    run, history = TransformerRun(plan), History(plan)
    with one_blas_thread():
        while not run.finished:
            record = run.advance(measured and run.step % _MEASURE_EVERY == 0)
            if run.finished:
                record.val_loss = run.val_loss()
            history.add(record)
    return history


def giveaways_in(history):
    """The faults whose giveaway is true of a run. Each line is that giveaway, in numbers."""
    loss, mean, rate, steps = history.loss, history.mean_loss, history.lr, history.measured_steps
    moves, unmoved = (history.metric(name).mean(axis=1) for name in ("update_size", "unmoved"))
    signal = history.profile("signal")
    creeps = mean[-1] > 2.6 and mean[50] > mean[len(mean) // 2] > mean[-1] + 0.05
    best = 20 + mean[20:].argmin()
    drifts_back = mean[-1] > mean[best] + 0.15 and highest_jump(history) < 1
    jumps = steps[(steps > 100) & (moves > 0.75)]
    leap = 1 + np.diff(loss).argmax()
    shown = {
        "high-rate": drifts_back and rate[best] < 0.1 < rate[-1],
        "low-rate": creeps and rate.max() <= 2e-5 and unmoved.max() < 0.1,
        "no-warm-up": rate[0] == rate.max() and history.profile("signal", 20).mean() < 0.2,
        "too-deep": len(signal) > 12 and signal[-1] < signal[0] / 10 and rate[0] < rate[-1] < 0.01,
        "no-skip": not history.metric("skip_gain").any(),
        "junk": loss[leap] > loss[0] > loss[leap - 1] + 1 and moves[steps > 100].max() < 0.5,
        "restart": len(jumps) > 0
        and loss[jumps[0]] + 0.6 < loss[jumps[0] :][:5].max()
        and mean[-1] < mean[jumps[0]] + 0.1,
        "16-bit": creeps and unmoved[1:].min() > 0.5,
        "little-text": mean[-1] < 0.7 and validation_gap(history) > 2,
    }
    return [name for name, holds in shown.items() if holds]
