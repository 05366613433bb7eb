"""What every run has in common, real or scripted."""

import math
from abc import ABC, abstractmethod
from typing import Any

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.model.buffers import Array
from normlab.engine.model.overflows import Site
from normlab.engine.optimizing.optimizers import Tuning
from normlab.engine.training.record import Measurements, Outcome, StepRecord
from normlab.engine.training.verdicts import Verdict, VerdictTracker, stability_score


class Run(ABC):
    """One model in training. `step` is the number of the next step."""

    def __init__(self, plan: RunPlan, tracker: VerdictTracker) -> None:
        self.plan, self.tracker = plan, tracker
        self.step = 0
        self.overflow: Site | None = None  # in the last step

    @property
    def finished(self) -> bool:
        return self.step >= self.plan.settings.steps or self.tracker.verdict is Verdict.DIVERGED

    def advance(self, diagnose: bool = False) -> StepRecord:
        step, tracker = self.step, self.tracker
        tuning = self.plan.tuning_at(step)
        loss, dependence, measured = self._train(tuning, diagnose)
        self.step += 1
        record = StepRecord(
            self.plan.name,
            step,
            loss,
            tuning.lr,
            tracker.mean_loss,
            tracker.verdict,
            tracker.failed_at,
            dependence,
            seed=self.plan.settings.seed,
            overflow=self.overflow,
        )
        if measured:
            record.metrics, record.sublayer_metrics, record.input_signal = measured
        return record

    def outcome(self) -> Outcome:
        verdict, final_loss = self.tracker.verdict, self.tracker.mean_loss
        val_loss = math.nan if verdict is Verdict.DIVERGED else self.val_loss()
        score = stability_score(verdict, final_loss)
        return Outcome(verdict, self.tracker.failed_at, final_loss, val_loss, score)

    def copy_weights(self) -> Array | None:
        return None

    @abstractmethod
    def _train(self, tuning: Tuning, diagnose: bool) -> tuple[float, float, Measurements | None]:
        """Take a step and track its verdict. Gives the loss, input dependence and diagnostics."""

    @abstractmethod
    def val_loss(self) -> float: ...

    @abstractmethod
    def snapshot(self) -> Any:
        """A copy of the state, for `restore`."""

    @abstractmethod
    def restore(self, snapshot: Any) -> None: ...
