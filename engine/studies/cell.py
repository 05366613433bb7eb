"""Training one cell, and its result as JSON."""

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.pool import call_is_waiting
from normlab.engine.base.values import finite_or_none
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.training.model_cache import make_run
from normlab.engine.training.verdicts import Verdict

CURVE_POINTS = 50
_TURN_SECONDS = 0.1


class CellResult(NamedTuple):
    verdict: Verdict
    failed_at: int | None
    final_loss: float
    initial_val_loss: float
    val_loss: float
    score: float
    curve: tuple[float, ...]  # the smoothed loss at every `curve_spacing` steps

    def to_json(self) -> dict[str, Any]:
        values = {key: finite_or_none(value) for key, value in self._asdict().items()}
        return values | {"curve": [finite_or_none(loss) for loss in self.curve]}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "CellResult":
        def number(value: Any) -> float:
            return math.nan if value is None else float(value)

        failed_at = None if data["failed_at"] is None else int(data["failed_at"])
        return cls(
            Verdict(data["verdict"]),
            failed_at,
            number(data["final_loss"]),
            number(data["initial_val_loss"]),
            number(data["val_loss"]),
            float(data["score"]),
            tuple(map(number if None in data["curve"] else float, data["curve"])),
        )


def curve_spacing(steps: int) -> int:
    return math.ceil(steps / CURVE_POINTS)


class _CellInTraining:
    def __init__(self, plan: RunPlan) -> None:
        self.run = make_run(plan)
        self.initial, self.curve = self.run.val_loss(), list[float]()

    def advance(self) -> CellResult | None:
        record = self.run.advance()
        if record.step % curve_spacing(self.run.plan.settings.steps) == 0:
            self.curve.append(float(f"{record.mean_loss:.4g}"))
        if not self.run.finished:
            return None
        verdict, failed_at, final_loss, val_loss, score = self.run.outcome()
        result = CellResult(
            verdict, failed_at, final_loss, self.initial, val_loss, score, tuple(self.curve)
        )
        return CellResult.from_json(result.to_json())  # so a stored cell is the same as a fresh one


def train_cell(plan: RunPlan) -> CellResult:
    """Train a cell to its end in one call, which suits any executor."""
    with one_blas_thread():
        cell = _CellInTraining(plan)
        while not (result := cell.advance()):
            pass
    return result


_in_training: dict[int, _CellInTraining] = {}


def take_turn(cache_key: int, plan: RunPlan) -> CellResult | list[float]:
    """Train briefly, so that a race can share the worker. Return the curve until the end."""
    with one_blas_thread():
        cell, end = (
            _in_training.pop(cache_key, None) or _CellInTraining(plan),
            time.monotonic() + _TURN_SECONDS,
        )
        while not (result := cell.advance()):
            if time.monotonic() > end or call_is_waiting():
                _in_training[cache_key] = cell
                return list(cell.curve)
    return result


def abandon(cache_key: int) -> None:
    _in_training.pop(cache_key, None)
