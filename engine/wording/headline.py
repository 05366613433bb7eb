"""The Lab's headline: what the rate and the runs have done so far, from their records alone."""

from collections.abc import Mapping, Sequence
from enum import Enum

import numpy as np

from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.suited_rates import is_starved
from normlab.engine.model.buffers import Array
from normlab.engine.training.history import History
from normlab.engine.training.verdicts import MEAN_STEPS, Verdict
from normlab.engine.wording.incidents import incident_before, incident_name
from normlab.engine.wording.names import PLAIN_NAMES, plain_value

_SETTLING_STEPS = MEAN_STEPS  # the wait before it says that a run learns, or does not come back
_OPENING_STEPS = 200  # So early, it is no news that one run starts to learn before another.
_TURNED_DOWN = 0.7  # × the highest rate so far
_RUN_WITH, _NUMBERED = "the run with", "run #"
_MOST_NAMED = 2  # More runs in one state are counted.


class Standing(Enum):
    """How a run stands, from the worst to the best, as it is said of one run and of several."""

    DIVERGED = "has diverged", "have diverged"
    STILL_BROKEN = "has not come back", "have not come back"
    COLLAPSED = "has collapsed", "have collapsed"
    NEVER_LEARNED = "only guesses", "only guess"
    DAMAGED = "is damaged", "are damaged"
    STARTING = "has yet to learn", "have yet to learn"
    RECOVERED = "has come back", "have come back"
    LEARNING = "is learning", "are learning"


_OPENINGS = {Standing.STARTING}, {Standing.STARTING, Standing.LEARNING}
_HARMED = Standing.DIVERGED, Standing.STILL_BROKEN, Standing.COLLAPSED, Standing.DAMAGED
_PLAIN_CONTRASTS = [Standing.COLLAPSED, Standing.LEARNING], [Standing.DIVERGED, Standing.LEARNING]


def _at_rest(runs: Mapping[str, History]) -> str:
    plans = [history.plan for history in runs.values()]
    rises = all(plan.settings.schedule == "ramp" and _rises_after(plan, 0) for plan in plans)
    subject = _listed(list(runs)) if len(runs) <= _MOST_NAMED else f"{len(runs)} runs"
    return _sentence(f"{subject} will train{' on a rising rate' if rises else ''}", plans)


def headline(
    runs: Mapping[str, History], step: int | None = None, tells_incidents: bool = True
) -> str:
    """Say what these runs, by name, had done by `step`, or by now if that is None."""
    histories = list(runs.values())
    if not any(map(len, histories)):
        return _at_rest(runs)
    step = max(history.clamp(step) for history in histories)
    standings = {name: standing(history, step) for name, history in runs.items()}
    going = [each for each in histories if len(each) and not _has_ended(each, step)]
    if going and step < _OPENING_STEPS and set(standings.values()) in _OPENINGS:
        outcome = "Training has begun."
    else:
        outcome = _sentence(_outcome(standings), [history.plan for history in histories])
        if len(set(standings.values())) == 1 < len(standings):  # It names no run.
            outcome = outcome.capitalize()
        if tells_incidents and any(preludes := incidents_behind(histories, step)):
            if (incident := preludes.pop()) and not preludes:
                return f"After {incident_name(incident)}, {_outcome(standings)}."
            return outcome  # No one thing came before it all.
    # While any run goes on, those that have ended have no say in what the rate does.
    reached = min((each.clamp(step) for each in going), default=step)
    rates = {_rate_sentence(each, each.clamp(reached)) for each in going or histories}
    for name, history in runs.items():
        if standings[name] is not Standing.LEARNING and is_starved(history.plan):
            optimizer = plain_value("optimizer", history.plan.settings.optimizer)
            rates = {f"The rate is low for {optimizer}."}
    return f"{rates.pop() if len(rates) == 1 else ''} {outcome}".strip()


def incidents_behind(histories: Sequence[History], step: int | None) -> set[Incident | None]:
    """Collect the incident that came just before each run's harm, or None where none did.

    If no run has come to harm, collect those that the runs have lately come through.
    """
    if not any(history.plan.incidents for history in histories):
        return set()
    if harmed := [each for each in histories if standing(each, step) in _HARMED]:
        return {_incident_before_harm(each, step) for each in harmed}
    return {_incident_in_the_news(each, each.clamp(step)) for each in histories} - {None}


def _incident_before_harm(history: History, step: int | None) -> Incident | None:
    """Return the incident that shortly preceded the run's latest breakdown, if one did."""
    past = history.until(history.clamp(step) + 1)
    broken = past.judged(Verdict.DAMAGED) | past.judged(Verdict.COLLAPSED)
    broken |= past.judged(Verdict.DIVERGED)
    broken[: _last(_steadily_learning(past)) + 1] = False
    if not broken.any():
        return None
    return incident_before(past.plan, past.failed_at(int(broken.argmax())) or 0)


def _incident_in_the_news(history: History, step: int) -> Incident | None:
    """Return the last one to have struck. A rising rate soon becomes the news again."""
    plan = history.plan
    if plan.settings.schedule == "ramp" and _rises_after(plan, max(0, step - 1)):
        return incident_before(plan, step)
    return max((each for each in plan.incidents if each.step <= step), default=None)


def _has_ended(history: History, step: int) -> bool:
    return history.finished and step >= len(history) - 1


def standing(history: History, step: int | None = None) -> Standing:
    past = history.until(history.clamp(step) + 1)
    if past.verdict() is Verdict.DIVERGED:
        return Standing.DIVERGED
    # Bad news is told at once, as the curve shows it. Good news must last, so nothing flickers.
    damaged, collapsed = past.judged(Verdict.DAMAGED), past.judged(Verdict.COLLAPSED)
    learning = _steadily_learning(past)
    learned_at, broken = _last(learning), damaged | collapsed
    if not broken.any():
        return Standing.LEARNING if learning.any() else Standing.STARTING
    if learned_at > _last(broken):
        had_learned = learning[: _last(broken)].any() or damaged.any()
        return Standing.RECOVERED if had_learned else Standing.LEARNING
    if not (past.judged(Verdict.LEARNING).any() or damaged.any()):
        return Standing.NEVER_LEARNED
    broke_at = learned_at + 1 + int(broken[learned_at + 1 :].argmax())
    if _has_had_a_lower_rate(past, broke_at):
        return Standing.STILL_BROKEN
    return Standing.COLLAPSED if _last(collapsed) > _last(damaged) else Standing.DAMAGED


def _steadily_learning(history: History) -> Array:
    """Mark the steps at which it had been learning for a while, or ended so."""
    judged = history.judged(Verdict.LEARNING)
    wait = min(_SETTLING_STEPS, 1 + history.plan.settings.steps // 10)
    steps = np.arange(len(judged))
    last_other = np.maximum.accumulate(np.where(judged, -1, steps))
    settled: Array = steps - last_other >= wait
    if history.finished:
        settled[-1] = judged[-1]
    return settled


def _last(marks: Array) -> int:
    """Return the last marked step, or -1."""
    return int(np.flatnonzero(marks).max(initial=-1))


def _has_had_a_lower_rate(history: History, broke_at: int) -> bool:
    """Whether the rate has been, for a while, well below its peak since the run broke."""
    recent = history.lr[-_SETTLING_STEPS:]
    since = history.lr[max(0, broke_at - _SETTLING_STEPS) :]
    waited = len(history) - broke_at > _SETTLING_STEPS
    return waited and bool(recent.max() < _TURNED_DOWN * since.max())


def _rises_after(plan: RunPlan, step: int) -> bool:
    """Whether the schedule raises the next rate. A rate that is set by hand stays where it is."""
    cut = plan.schedule_cut_at
    scheduled = step + 1 < (plan.settings.steps if cut is None else cut)
    if step + 1 == plan.settings.warmup:  # The schedule starts at the warm-up's last rate.
        step += 1
    return scheduled and plan.rate_at(step + 1) > plan.rate_at(step)


def _rate_sentence(history: History, step: int) -> str:
    plan, rates = history.plan, history.lr[: step + 1]
    ended = _has_ended(history, step)
    cut, upcoming = plan.schedule_cut_at, step if ended else step + 1
    if cut is not None and cut <= upcoming:
        if plan.rate_at(upcoming) < _TURNED_DOWN * rates.max():
            return "The rate is turned down."
        return "The rate is held."
    if ended:
        has_risen = plan.settings.schedule == "ramp" and rates[-1] > rates[0]
        return "The rate has risen." if has_risen else ""
    if plan.settings.schedule == "ramp" and _rises_after(plan, step):
        return "The rate keeps rising."
    return "The rate is warming up." if step + 1 < plan.settings.warmup else ""


def _outcome(standings: Mapping[str, Standing]) -> str:
    present = [each for each in Standing if each in standings.values()]
    if len(present) == 1 and len(standings) > 1:
        subject = "both" if len(standings) == 2 else f"all {len(standings)} runs"
        return f"{subject} {present[0].value[1]}"
    clauses = []
    for each in present:
        names = [name for name in standings if standings[name] is each]
        # With many groups, only a lone run is named, so that the sentence stays short.
        named = len(names) <= (_MOST_NAMED if len(present) <= 2 else 1)
        subject = _listed(names) if named else f"{len(names)} runs"
        one, several = each.value
        if each is Standing.LEARNING and present in _PLAIN_CONTRASTS:
            one, several = "has not", "have not"
        clauses.append(f"{subject} {one if len(names) == 1 else several}")
    return "; ".join(clauses)


def _listed(names: Sequence[str]) -> str:
    return " and ".join(map(_as_subject, names))


def _as_subject(name: str) -> str:
    """Said bare, "no norm has diverged" would mean the opposite."""
    if name.startswith("no "):
        return f"{_RUN_WITH} {name}"
    return f"{_NUMBERED}{name[1:]}" if name.startswith("#") else name


def _sentence(text: str, plans: Sequence[RunPlan]) -> str:
    """A placement's name takes a capital. A name that the user gave stays as it was typed."""
    placements = (plan.settings.placement for plan in plans)
    if text.startswith(
        (_RUN_WITH, _NUMBERED, *(PLAIN_NAMES.get(each, each) for each in placements))
    ):
        text = text[0].upper() + text[1:]
    return f"{text}."
