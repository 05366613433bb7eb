"""A run's verdict in a sentence or two. Every figure is read from its history."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import format_number
from normlab.engine.text.corpus import load_corpus, slow_to_load
from normlab.engine.training import textbook
from normlab.engine.training.history import History, Validation
from normlab.engine.training.verdicts import (
    FAR_ABOVE,
    HARM,
    HOPELESS,
    MARGIN,
    MEAN_STEPS,
    PRETRAINED_STEPS,
    SPIKE,
    Verdict,
    overall,
)
from normlab.engine.wording.incidents import incident_before, incident_name
from normlab.engine.wording.plain_numbers import decimal, percentage
from normlab.engine.wording.remarks import run_experiment_note
from normlab.engine.wording.sixteen_bits import emulation_note, site_in_words

CLEARLY = 1.15  # a loss that has moved by this factor has risen or fallen
FALLING = 0.97  # a recovering loss shrinks by at least this factor in MEAN_STEPS steps
FAR = 1.5  # × the baseline
MEMORISING = 0.15  # validation above training, as a share of the baseline, besides a factor of FAR
FAINT_SIGNAL = 0.1  # a healthy run's is about 0.8


def format_loss(value: float) -> str:
    if 100 <= abs(value) < 1e6:
        return f"{float(f'{value:.3g}'):,.0f}"
    return f"{value:z.2f}" if abs(value) < 100 else format_number(value)


def stated_loss(history: History, step: int) -> float:
    """Return the one number that is given as a run's loss at a step: its running mean."""
    return float(history.mean_loss[step])


def frequencies(history: History) -> str:
    """Name what the run's baseline guesses from."""
    return "word frequencies" if history.plan.settings.pretrained else "letter frequencies"


def judged(repeats: Sequence[History], step: int | None = None) -> str:
    """Give the verdict, or for several seeds a count such as "collapsed on 4 of 5"."""
    counts = Counter(history.verdict(step) for history in repeats)
    verdict = overall(counts)
    return f"{verdict} on {counts[verdict]} of {len(repeats)}" if len(repeats) > 1 else verdict


def explain(history: History, baseline: float | None, step: int | None = None) -> str:
    """Say what the run had done by `step`, or by now if that is None."""
    notes = [run_experiment_note(history.plan)]  # These lead, as a small card drops its ending.
    if not history.overflow(step):  # That account has the label in it.
        notes.append(emulation_note([history.plan]))
    return " ".join(filter(None, [*notes, _account(history, baseline, step)]))


def _account(history: History, baseline: float | None, step: int | None) -> str:
    if not len(history):
        return "Not started."
    step = history.clamp(step)
    if baseline is None or history.plan.settings.scripted:
        return _scripted(history, step)
    if harm := _harm(history, step):
        return f"{harm} {_pretrained_standing(history, baseline, step)}"
    describe = _SENTENCES[history.verdict(step)]
    if history.plan.settings.pretrained and describe not in (_damaged, _diverged):
        describe = _pretrained
    return " ".join(
        filter(None, [describe(history, baseline, step), _validation(history, baseline, step)])
    )


def _failure(history: History, step: int) -> str:
    failed_at = history.failed_at(step) or 0
    if incident := incident_before(history.plan, failed_at):
        return f"step {failed_at} (after {incident_name(incident)})"
    return f"step {failed_at} (rate {decimal(history.lr[failed_at])})"


def _scripted(history: History, step: int) -> str:
    if history.verdict(step) is Verdict.DIVERGED:
        return (
            f"Scripted, not trained: the loss passed {textbook.LIMIT:g} at "
            f"{_failure(history, step)}."
        )
    loss = format_loss(history.mean_loss[step])
    return f"Scripted, not trained: the loss has gone from {textbook.START:g} to {loss}."


def _against(loss: float, baseline: float) -> str:
    places = {"far above": FAR, "above": 1 + MARGIN, "near": 1 - MARGIN, "below": -math.inf}
    place = next(name for name, least in places.items() if loss > least * baseline)
    return f"{place} the baseline of {baseline:.2f}"


def _standing(loss: float, baseline: float) -> str:
    return f"Loss {format_loss(loss)}, {_against(loss, baseline)}."


def _best_step(history: History, step: int) -> int:
    """Find the lowest running mean so far. One of fewer than MEAN_STEPS steps is only luck."""
    first = min(step, MEAN_STEPS - 1)
    return first + int(history.mean_loss[first : step + 1].argmin())


def _is_falling(history: History, baseline: float, step: int) -> bool:
    """Whether the loss is still on its way down. Settling at the baseline does not count."""
    before = min(history.mean_loss[max(0, step - MEAN_STEPS)], (1 - MARGIN) * baseline)
    return bool(history.mean_loss[step] < FALLING * before)


def _course(history: History, baseline: float, step: int) -> str:
    """Say where the smoothed loss has come from, if that is news."""
    means, now = history.mean_loss[: step + 1], history.mean_loss[step]
    best = _best_step(history, step)
    peak = int(means[best:].argmax()) + best
    if now > CLEARLY * means[max(0, step - MEAN_STEPS)]:
        return f"Rising, from {format_loss(means[max(0, step - MEAN_STEPS)])}."
    if means[peak] > CLEARLY * now > CLEARLY**2 * means[best]:
        down = "Recovering: down" if _is_falling(history, baseline, step) else "Now down"
        return f"{down} from {format_loss(means[peak])}; its best was {format_loss(means[best])}."
    if now > CLEARLY * means[best] + MARGIN * baseline:
        return f"Past its best, {format_loss(means[best])}."
    if means.max() > FAR * max(now, baseline):
        return f"Down from {format_loss(means.max())}."
    return ""


def _learning(history: History, baseline: float, step: int) -> str:
    means, now = history.mean_loss[: step + 1], history.mean_loss[step]
    if any(map(history.plan.bad_batch_at, range(step - MEAN_STEPS + 1, step + 1))):
        return (
            f"Loss {format_loss(now)} with the bad batches. On the text it is below the baseline."
        )
    if now > (1 - MARGIN) * baseline:  # Each batch is judged against its own letters.
        return f"Loss {format_loss(now)}, below what letter frequencies give on these batches."
    if course := _course(history, baseline, step):
        return f"{_standing(now, baseline)} {course}"
    if (
        step >= 5 * MEAN_STEPS
        and now * CLEARLY > baseline
        and now > 0.98 * means[step - 3 * MEAN_STEPS]
    ):
        return f"{_standing(now, baseline)} Barely learning."
    rise = means / np.maximum(np.minimum.accumulate(means), 0.1)
    peak = int(rise.argmax())
    if rise[peak] > SPIKE and means[peak] > SPIKE * now and peak > MEAN_STEPS:
        top = peak - MEAN_STEPS + int(history.loss[peak - MEAN_STEPS : peak + 1].argmax())
        return (
            f"{_standing(now, baseline)} Recovered from a spike to "
            f"{format_loss(history.loss[top])} at step {top}."
        )
    return _standing(now, baseline)


def _slow(history: History, baseline: float, step: int) -> str:
    standing = _standing(history.mean_loss[step], baseline)
    return f"{standing} {_course(history, baseline, step) or 'Not learning yet.'}"


def _damaged(history: History, baseline: float, step: int) -> str:
    means, since = history.mean_loss[: step + 1], _failure(history, step)
    now, first = means[step], history.loss[0]
    best = means[_best_step(history, max(0, (history.failed_at(step) or 0) - 1))]
    if best < baseline or now < min(FAR_ABOVE * first, FAR * baseline):
        opening = f"Fell back at {since}, from a best loss of {format_loss(best)}."
    elif now > FAR_ABOVE * first:
        opening = f"Blew up at {since}, from a first loss of {format_loss(first)}."
    else:
        opening = f"Its loss has been out of all proportion since {since}."
    recovery = ""
    peak = means[history.failed_at(step) :].max()
    if _is_falling(history, baseline, step) and peak > now:
        recovery = f"Recovering: down from {format_loss(peak)}."
    parts = [opening, _standing(now, baseline), recovery, _signal_left(history, step)]
    return " ".join(filter(None, parts))


def _harm(history: History, step: int) -> str:
    """Give both validation losses of a pretrained run that is damaged by their difference."""
    initial, validation = history.initial_val_loss, history.validation(step)
    if history.verdict(step) is not Verdict.DAMAGED or initial is None or validation is None:
        return ""
    if validation.loss <= HARM * initial:
        return ""
    when = "" if validation.step == step else f" by step {validation.step}"
    return (
        f"Worse than it began: its validation loss rose from {format_loss(initial)} to "
        f"{format_loss(validation.loss)}{when}."
    )


def never_learned(history: History, step: int | None = None) -> bool:
    """Whether it is collapsed, and was not learning even at its lowest loss."""
    if history.verdict(step) is not Verdict.COLLAPSED or history.plan.settings.pretrained:
        return False
    best = int(history.mean_loss[: history.clamp(step) + 1].argmin())
    return history.verdict(best) is not Verdict.LEARNING


def _collapsed(history: History, baseline: float, step: int) -> str:
    now = history.mean_loss[step]
    signal = _signal_left(history, step)
    lately = history.mean_loss[max(history.failed_at(step) or 0, step - 2 * MEAN_STEPS) : step + 1]
    if abs(now - baseline) < MARGIN * baseline and lately.max() < FAR * baseline:
        state = "Stuck at the baseline"
        details = [signal]
    else:
        state = "Has all but ignored its input"
        details = [signal, _standing(now, baseline), _course(history, baseline, step)]
    if never_learned(history, step):
        opening = f"Never learned. {state}."
    else:
        opening = f"{state} since {_failure(history, step)}."
    return " ".join(filter(None, [opening, *details]))


def _pretrained_standing(history: History, baseline: float, step: int) -> str:
    """Its verdict rests on fewer steps than its mean loss does, so the two may part."""
    loss = stated_loss(history, step)
    below, verdict = loss <= (1 - MARGIN) * baseline, history.verdict(step)
    if verdict is Verdict.LEARNING and not below:
        lately = f"Its last {min(step + 1, PRETRAINED_STEPS)} steps beat" if step else "It beats"
        return f"Loss {format_loss(loss)}. {lately} {frequencies(history)}."
    if verdict is Verdict.SLOW and below:
        return f"Loss {format_loss(loss)}. Lately it does no better than {frequencies(history)}."
    return _standing(loss, baseline)


def _pretrained(history: History, baseline: float, step: int) -> str:
    verdict, standing = history.verdict(step), _pretrained_standing(history, baseline, step)
    if verdict is Verdict.COLLAPSED:
        parts = [f"Has all but ignored its input since {_failure(history, step)}.", standing]
    else:
        parts = [standing, f"It began at {format_loss(history.loss[0])}." if step else ""]
    if verdict is not Verdict.LEARNING:
        parts.append(_signal_left(history, step))
    return " ".join(filter(None, parts))


def _diverged(history: History, baseline: float, step: int) -> str:
    loss = format_loss(history.mean_loss[step])
    since = _failure(history, step)
    if site := history.overflow(step):
        return (
            f"Emulated float16 overflowed in {site_in_words(site)} at step {step} "
            f"(rate {decimal(history.lr[step])}): the loss is {loss}. Stopped."
        )
    if not math.isfinite(history.loss[step]):
        return f"The numbers overflowed at {since}: the loss is {loss}. Stopped."
    first = format_loss(history.loss[0])
    moved = "shot" if history.loss[step] > HOPELESS * history.loss[0] else "stayed"
    return f"From {since} the loss {moved} far above its first value, {first}. Stopped at {loss}."


_SENTENCES = {
    Verdict.LEARNING: _learning,
    Verdict.SLOW: _slow,
    Verdict.DAMAGED: _damaged,
    Verdict.COLLAPSED: _collapsed,
    Verdict.DIVERGED: _diverged,
}


def _signal_left(history: History, step: int) -> str:
    signal = history.profile("signal", step)
    if signal is None or not signal[-1] < FAINT_SIGNAL:
        return ""
    return f"The signal that tells tokens apart is down to {percentage(signal[-1])}."


def _current_validation(history: History, baseline: float, step: int | None) -> Validation | None:
    """Return the last validation, unless the run has since failed, recovered or worsened."""
    if not (validation := history.validation(step)):
        return None
    then = validation.step
    now = history.clamp(step)
    if history.failed_at(now) is None:
        outdated = history.verdict(then).failed
    else:
        outdated = then < (history.failed_at(now) or 0)
    worse = history.mean_loss[now] > CLEARLY * history.mean_loss[then] + MARGIN * baseline
    return None if outdated or worse else validation


def _has_been_through_its_text(history: History, step: int) -> bool:
    """Whether the run has trained on as many tokens as its training text has."""
    settings = history.plan.settings
    if slow_to_load(settings):  # The file has changed, and a sentence cannot wait for it.
        return False
    try:
        size = len(load_corpus(settings).training)
    except InputError:
        return False
    return (step + 1) * settings.batch * settings.context >= size


def is_memorising(history: History, baseline: float, step: int | None = None) -> bool:
    if not (validation := _current_validation(history, baseline, step)):
        return False
    training = max(history.mean_loss[validation.step], history.loss[validation.step])  # a spike too
    gap = validation.loss > max(FAR * training, training + MEMORISING * baseline)
    learning = history.verdict(validation.step) is Verdict.LEARNING
    return bool(gap) and learning and _has_been_through_its_text(history, validation.step)


def _validation(history: History, baseline: float, step: int) -> str:
    validation = _current_validation(history, baseline, step)
    if not validation or not math.isfinite(validation.loss):
        return ""
    when = "" if validation.step == step else f" at step {validation.step}"
    loss = format_loss(validation.loss)
    if is_memorising(history, baseline, step):
        return f"Memorising the text: validation loss {loss}{when}."
    if history.initial_val_loss is not None:
        return f"Validation loss {loss}{when}, from {format_loss(history.initial_val_loss)}."
    return f"Validation loss {loss}{when}."
