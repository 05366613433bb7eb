"""Verdicts from measurements alone. Nothing here sees a placement or a learning rate."""

import math
from collections import Counter, deque
from enum import StrEnum

MEAN_STEPS = 20  # steps in every running mean, the final loss included
MARGIN = 0.05  # "clearly below the baseline", as a share of the baseline
BLIND = 0.01  # input dependence under which predictions ignore the input
NEARLY_BLIND = 0.2  # the same once a run has learned, spiked or collapsed; healthy is about 0.7
STEADY_TOKENS = 256  # from this batch size on, one step's loss can be taken at its word
RESTING_STEPS = 60  # healthy runs rest at the baseline for a few dozen steps
RELAPSE_STEPS = 50  # the wait for a run that had learned
PRETRAINED_STEPS = 8  # the wait for a pretrained model, whose runs are short
SPIKE = 1.25  # × the first loss
FAR_ABOVE = 2.0  # × the first loss
FAR_STEPS = 2 * MEAN_STEPS  # one spike lifts the running mean for only MEAN_STEPS steps


class Verdict(StrEnum):
    LEARNING = "learning"
    SLOW = "slow"
    DAMAGED = "damaged"
    COLLAPSED = "collapsed"
    DIVERGED = "diverged"

    @property
    def failed(self) -> bool:
        return self in (Verdict.COLLAPSED, Verdict.DIVERGED)


def overall(counts: Counter[Verdict]) -> Verdict:
    """One verdict for several seeds. It is `learning` only if more than half of them learn."""
    if 2 * counts[Verdict.LEARNING] > counts.total():
        return Verdict.LEARNING
    if counts[Verdict.SLOW] > counts[Verdict.COLLAPSED] + counts[Verdict.DIVERGED]:
        return Verdict.SLOW
    if counts[Verdict.DIVERGED] > counts[Verdict.COLLAPSED]:
        return Verdict.DIVERGED
    return Verdict.COLLAPSED


def stability_score(verdict: Verdict, final_loss: float) -> float:
    return 0.0 if verdict is Verdict.DIVERGED else 1 / (1 + final_loss)


class Judge:
    """Keeps the running mean of the loss, and the verdict so far."""

    def __init__(self) -> None:
        self.verdict = Verdict.SLOW
        self.failed_at: int | None = None  # where the failure began, not where it was confirmed
        self.mean_loss = math.nan
        self._losses: deque[float] = deque(maxlen=MEAN_STEPS)

    def _average(self, loss: float) -> None:
        self._losses.append(loss)
        self.mean_loss = sum(self._losses) / len(self._losses)


class TransformerJudge(Judge):
    def __init__(self, baseline: float, tokens: int) -> None:
        super().__init__()
        self._margin = MARGIN * baseline
        # A small batch's loss strays further by luck alone. A running mean hardly does.
        self._luck = self._margin * max(0, math.sqrt(STEADY_TOKENS / tokens) - 1)
        self._excesses: deque[float] = deque(maxlen=MEAN_STEPS)
        self._first_loss = math.nan
        self._has_learned = self._has_spiked = False
        self._stuck_steps = self._far_steps = self._last_stuck = 0

    def observe(self, step: int, loss: float, batch_baseline: float, dependence: float) -> None:
        """`batch_baseline` is the baseline on this very batch, which cancels the batch's luck."""
        self._average(loss)
        if step == 0:
            self._first_loss = loss + 2 * self._luck
        if not math.isfinite(loss):
            self.verdict, self.failed_at = Verdict.DIVERGED, step
            return
        excess = loss - batch_baseline
        self._excesses.append(excess)
        mean_excess = sum(self._excesses) / len(self._excesses)
        learning = mean_excess < -self._margin
        self._has_learned |= learning
        self._has_spiked |= loss > SPIKE * self._first_loss

        far = self.mean_loss > FAR_ABOVE * self._first_loss
        self._far_steps = self._far_steps + 1 if far else 0
        stuck = self._is_stuck(excess, learning, dependence)
        self._stuck_steps = self._stuck_steps + 1 if stuck else 0
        waited_enough = self._stuck_steps >= self._patience
        at_baseline = mean_excess < self._margin

        if self._far_steps >= FAR_STEPS:
            self.verdict, self.failed_at = Verdict.DIVERGED, step + 1 - self._far_steps
        elif waited_enough and (self._has_fallen or at_baseline):
            if self.verdict is not Verdict.COLLAPSED:
                self.verdict, self.failed_at = Verdict.COLLAPSED, step + 1 - self._stuck_steps
        elif learning:
            self.verdict, self.failed_at = Verdict.LEARNING, None
        # A collapse ends only when the input has mattered again for MEAN_STEPS steps.
        elif self.verdict is not Verdict.COLLAPSED or step - self._last_stuck >= MEAN_STEPS:
            self.verdict, self.failed_at = Verdict.SLOW, None
        if self._stuck_steps:
            self._last_stuck = step

    @property
    def _patience(self) -> int:
        return RELAPSE_STEPS if self._has_learned else RESTING_STEPS

    @property
    def _has_fallen(self) -> bool:
        return self._has_learned or self._has_spiked or self.verdict is Verdict.COLLAPSED

    def _is_stuck(self, excess: float, learning: bool, dependence: float) -> bool:
        if self._has_fallen:
            return (excess > -self._margin or not learning) and dependence < NEARLY_BLIND
        # Tiny initial weights ignore the input too, but have yet to reach the baseline.
        return abs(excess) < self._margin + self._luck and dependence < BLIND


class PretrainedJudge(TransformerJudge):
    """A model that arrives reading its input has no need to rest at the baseline. If it then
    ignores its input for a few steps on end, it has collapsed.
    """

    def __init__(self, baseline: float, tokens: int) -> None:
        super().__init__(baseline, tokens)
        self._excesses = deque(maxlen=PRETRAINED_STEPS)  # its first losses are on a strange text
        self._could_see = False

    def observe(self, step: int, loss: float, batch_baseline: float, dependence: float) -> None:
        if step == 0:
            self._could_see = dependence >= NEARLY_BLIND
        super().observe(step, loss, batch_baseline, dependence)

    @property
    def _patience(self) -> int:
        return PRETRAINED_STEPS if self._could_see else super()._patience

    @property
    def _has_fallen(self) -> bool:
        return self._could_see or super()._has_fallen

    def _is_stuck(self, excess: float, learning: bool, dependence: float) -> bool:
        if self._could_see:
            return dependence < BLIND
        return super()._is_stuck(excess, learning, dependence)
