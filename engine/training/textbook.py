"""The textbook model: an illustration that trains nothing. Its outcome is built into its rule."""

import math
from collections.abc import Iterable
from copy import deepcopy

import numpy as np

from normlab.engine.base.values import Number
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.optimizing.optimizers import Tuning
from normlab.engine.settings.spelling import parse_settings
from normlab.engine.settings.table import MAX_STEPS, TEXTBOOK_STEPS, Settings
from normlab.engine.training.run import Run
from normlab.engine.training.verdicts import MARGIN, Verdict, VerdictTracker

LABEL = "textbook model (scripted)"
START = 4.0
THRESHOLD = 5e-3  # above this rate post-norm is scripted to blow up
LIMIT = 15.0


def model_label(settings: Settings) -> str:
    if settings.emulated:
        return f"transformer (emulated {settings.precision})"
    return LABEL if settings.scripted else "transformer"


class TextbookTracker(VerdictTracker):
    """There is no text, and so no baseline: learning means clearly below the start."""

    def observe(self, step: int, loss: float) -> None:
        self._average(loss)
        if not loss <= LIMIT:
            self.verdict, self.failed_at = Verdict.DIVERGED, step
        else:
            learning = self.mean_loss < (1 - MARGIN) * START
            self.verdict = Verdict.LEARNING if learning else Verdict.SLOW


Snapshot = tuple[int, TextbookTracker, float, np.random.Generator]


class TextbookRun(Run):
    tracker: TextbookTracker

    def __init__(self, plan: RunPlan) -> None:
        super().__init__(plan, TextbookTracker())
        self._loss = START
        self._random = np.random.default_rng(42 + plan.settings.seed)

    def _train(self, tuning: Tuning, diagnose: bool) -> tuple[float, float, None]:
        lr = tuning.lr
        noise = float(self._random.standard_normal())
        if self.plan.settings.placement == "post" and lr > THRESHOLD:
            self._loss += 0.3 * abs(noise * lr * 500 * (lr / THRESHOLD))
        else:
            decay = min(max(1 - 5 * lr, 0.990), 0.999)
            self._loss = max(0.3, self._loss * decay + 0.02 * noise)
        self.tracker.observe(self.step, self._loss)
        return self._loss, math.nan, None

    def val_loss(self) -> float:
        """Nothing is held out, so the scripted loss stands in."""
        return self.tracker.mean_loss if self.step else START

    def snapshot(self) -> Snapshot:
        return deepcopy((self.step, self.tracker, self._loss, self._random))

    def restore(self, snapshot: Snapshot) -> None:
        self.step, self.tracker, self._loss, self._random = deepcopy(snapshot)


def simulate_lr_sensitivity(
    norm_type: str, learning_rates: Iterable[float], n_steps: int = TEXTBOOK_STEPS
) -> list[float]:
    """The textbook model's (scripted) stability score at each rate, for "pre" or "post"."""
    steps = Number(0, MAX_STEPS, whole=True).parse("n_steps", n_steps)
    values = {"model": "textbook", "placement": norm_type, "steps": max(steps, 1)}
    values = parse_settings(values)
    Settings.from_values(values)  # refuse a bad placement even when there are no rates
    scores = []
    for lr in learning_rates:
        run = TextbookRun(RunPlan(LABEL, Settings.from_values(values | parse_settings({"lr": lr}))))
        while not run.finished:
            run.advance()
        scores.append(run.outcome().score if steps else 0.0)
    return scores
