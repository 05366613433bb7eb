"""Verdicts from measurements alone. Nothing here sees a placement or a learning rate."""

import math
from collections import Counter, deque
from enum import StrEnum
from statistics import median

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
HOPELESS = 1e4  # × the first loss
HOPELESS_STEPS = 5  # the wait for such losses, which a short run can afford
BLOWN_UP = 100  # × the baseline: no such loss is merely slow, wherever it began
STANDARD_ERRORS = 10  # between the luckiest running mean of a long run and the unluckiest
NOISE_STEPS = 100  # over which the noise of the loss is measured
HARM = 1.03  # × a pretrained model's first validation loss
CHECK_STEPS = 50  # between the validations that a pretrained model is judged by
DOUBT_STEPS = 10  # the same while it is slow or damaged


class Verdict(StrEnum):
    LEARNING = "learning"
    SLOW = "slow"
    DAMAGED = "damaged"
    COLLAPSED = "collapsed"
    DIVERGED = "diverged"

    @property
    def failed(self) -> bool:
        return self in _FAILURES


_FAILURES = (Verdict.COLLAPSED, Verdict.DIVERGED, Verdict.DAMAGED)  # the first wins a tie


def count_failed(counts: Counter[Verdict]) -> int:
    return sum(counts[verdict] for verdict in _FAILURES)


def overall(counts: Counter[Verdict]) -> Verdict:
    """One verdict for several seeds. It is `learning` only if more than half of them learn."""
    if 2 * counts[Verdict.LEARNING] > counts.total():
        return Verdict.LEARNING
    if counts[Verdict.SLOW] > count_failed(counts):
        return Verdict.SLOW
    return max(_FAILURES, key=counts.__getitem__)


def stability_score(verdict: Verdict, final_loss: float) -> float:
    return 0.0 if verdict is Verdict.DIVERGED else 1 / (1 + final_loss)


class VerdictTracker:
    """Keeps the running mean of the loss, and the verdict so far."""

    def __init__(self) -> None:
        self.verdict = Verdict.SLOW
        self.failed_at: int | None = None  # where the failure began, not where it was confirmed
        self.mean_loss = math.nan
        self._losses: deque[float] = deque(maxlen=MEAN_STEPS)

    def _average(self, loss: float) -> None:
        self._losses.append(loss)
        self.mean_loss = sum(self._losses) / len(self._losses)


class BestGain:
    """The furthest that a run's mean loss has been below the baseline, and whether it holds."""

    def __init__(self, least_fall: float) -> None:
        self._least_fall = least_fall
        self._limit = math.inf  # the excess over the baseline beyond which it is lost
        self._best = 0.0
        self._jumps: deque[float] = deque(maxlen=NOISE_STEPS)

    def observe(self, excesses: deque[float], learning: bool) -> None:
        """Take the latest losses, each less its baseline."""
        count = len(excesses)
        gain = -sum(excesses) / count
        if count > 1:
            self._jumps.append(abs(excesses[-1] - excesses[-2]))
        if learning and count == excesses.maxlen and gain > self._best:
            self._best, measure = gain, True
        else:  # An early best came before the noise was known.
            measure = self._best > 0 and len(self._jumps) < NOISE_STEPS and -gain <= self._limit
        if measure:
            # The median jump is about the noise's standard deviation, whatever the trend.
            luck = max(
                STANDARD_ERRORS * median(self._jumps) / math.sqrt(count),
                self._least_fall * math.sqrt(MEAN_STEPS / count),
            )
            self._limit = max(self._best / 2, luck) - self._best

    def is_lost_at(self, excess: float) -> bool:
        return excess > self._limit


class TransformerTracker(VerdictTracker):
    def __init__(self, baseline: float, tokens: int) -> None:
        super().__init__()
        self._margin, self._blown_up = MARGIN * baseline, BLOWN_UP * max(baseline, 1)
        # A small batch's loss strays further by luck alone. A running mean hardly does.
        self._luck = self._margin * max(0, math.sqrt(STEADY_TOKENS / tokens) - 1)
        self._excesses: deque[float] = deque(maxlen=MEAN_STEPS)
        self._text_losses: deque[float] = deque(maxlen=MEAN_STEPS)
        self._gain = BestGain(least_fall=self._margin + self._luck)
        self._first_loss = math.nan
        self._has_learned = self._has_spiked = False
        self._stuck_steps = self._far_steps = self._last_stuck = 0
        self._bad_steps = self._hopeless_steps = 0

    def observe(
        self,
        step: int,
        loss: float,
        batch_baseline: float,
        dependence: float,
        training_loss: float | None = None,
    ) -> None:
        """Take the measurements on a batch of the text, and the loss on another if that trained.

        `batch_baseline` is the baseline on this very batch, which cancels the batch's luck.
        """
        training_loss = loss if training_loss is None else training_loss
        self._average(training_loss)
        if step == 0:
            self._first_loss = loss + 2 * self._luck
        if not (math.isfinite(loss) and math.isfinite(training_loss)):
            self.verdict, self.failed_at = Verdict.DIVERGED, step
        else:
            self._judge(step, loss, batch_baseline, dependence)

    def _judge(self, step: int, loss: float, batch_baseline: float, dependence: float) -> None:
        self._text_losses.append(loss)
        mean_loss = sum(self._text_losses) / len(self._text_losses)
        excess = loss - batch_baseline
        self._excesses.append(excess)
        mean_excess = sum(self._excesses) / len(self._excesses)
        learning = mean_excess < -self._margin
        self._has_learned |= learning
        self._has_spiked |= loss > SPIKE * self._first_loss
        self._gain.observe(self._excesses, learning)

        far = mean_loss > FAR_ABOVE * self._first_loss
        self._far_steps = self._far_steps + 1 if far else 0
        hopeless = loss > HOPELESS * max(self._first_loss, 1)
        self._hopeless_steps = self._hopeless_steps + 1 if hopeless else 0
        stuck = self._is_stuck(excess, learning, dependence)
        self._stuck_steps = self._stuck_steps + 1 if stuck else 0
        waited_enough = self._stuck_steps >= self._patience
        at_baseline = mean_excess < self._margin
        # A mean lags, so the damage dates from the first of the single losses that show it.
        bad = self._shows_damage(loss, excess)
        self._bad_steps = self._bad_steps + 1 if bad else 0
        # A collapse ends only when the run learns, or the input has mattered for MEAN_STEPS steps.
        still_collapsed = (
            self.verdict is Verdict.COLLAPSED
            and not learning
            and step - self._last_stuck < MEAN_STEPS
        )

        if self._far_steps >= FAR_STEPS or self._hopeless_steps >= HOPELESS_STEPS:
            self.verdict, self.failed_at = Verdict.DIVERGED, step + 1 - self._far_steps
        elif waited_enough and (self._has_fallen or at_baseline):
            if self.verdict is not Verdict.COLLAPSED:
                self.verdict, self.failed_at = Verdict.COLLAPSED, step + 1 - self._stuck_steps
        elif not still_collapsed:
            damaged = self._shows_damage(mean_loss, mean_excess)
            self._settle(learning, min(step, step + 1 - self._bad_steps) if damaged else None)
        if self._stuck_steps:
            self._last_stuck = step

    def _shows_damage(self, loss: float, excess: float) -> bool:
        too_high = loss > min(FAR_ABOVE * self._first_loss, self._blown_up)
        return too_high or self._gain.is_lost_at(excess)

    def _settle(self, learning: bool, damaged_at: int | None) -> None:
        """Give the verdict of a run that has neither collapsed nor diverged."""
        if damaged_at is None:
            self.verdict, self.failed_at = Verdict.LEARNING if learning else Verdict.SLOW, None
        else:
            began = damaged_at if self.failed_at is None else self.failed_at
            self.verdict, self.failed_at = Verdict.DAMAGED, began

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


class PretrainedTracker(TransformerTracker):
    """A model that arrives reading its input has no need to rest at the baseline. If it then
    ignores its input for a few steps on end, it has collapsed. It also has something to lose
    from the start, so it is held to its first validation loss.
    """

    def __init__(self, baseline: float, tokens: int) -> None:
        super().__init__(baseline, tokens)
        self._excesses = deque(maxlen=PRETRAINED_STEPS)  # its first losses are on a strange text
        self._could_see = False
        self.initial_val_loss = math.nan
        self._harmed_at: int | None = None  # the last validation's step, if that was too high
        self._by_training: tuple[bool, int | None] = False, None  # what `_settle` was last told

    def _judge(self, step: int, loss: float, batch_baseline: float, dependence: float) -> None:
        if step == 0:
            self._could_see = dependence >= NEARLY_BLIND
        super()._judge(step, loss, batch_baseline, dependence)

    def wants_validation(self, steps_done: int) -> bool:
        in_doubt = self.verdict in (Verdict.SLOW, Verdict.DAMAGED)
        return steps_done % (DOUBT_STEPS if in_doubt else CHECK_STEPS) == 0

    def observe_validation(self, step: int, val_loss: float) -> None:
        """Take the validation loss after the update of the step that was last observed."""
        self._harmed_at = None if val_loss <= HARM * self.initial_val_loss else step
        if self.verdict not in (Verdict.COLLAPSED, Verdict.DIVERGED):
            self._settle(*self._by_training)

    def _settle(self, learning: bool, damaged_at: int | None) -> None:
        self._by_training = learning, damaged_at
        super()._settle(learning, self._harmed_at if damaged_at is None else damaged_at)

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
