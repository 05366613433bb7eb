"""How a what-if's outcome differs from that of the rehearsed runs."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from normlab.engine.base.values import format_number
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import PROBED
from normlab.engine.studies.probe import ProbeRow
from normlab.engine.studies.result import Summary, SweepResult
from normlab.engine.training.history import History
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording.names import PLAIN_NAMES, plain_name
from normlab.engine.wording.verdict_sentences import format_loss, stated_loss

UNREHEARSED = "The earlier runs have not been trained this far."
_LONGEST_SENTENCE = 170  # characters
VERDICT_STATES = {
    Verdict.LEARNING: "is learning",
    Verdict.SLOW: "is slow",
    Verdict.DAMAGED: "is damaged",
    Verdict.COLLAPSED: "has collapsed",
    Verdict.DIVERGED: "has diverged",
}


def _fitting(parts: Sequence[str], room: int) -> list[str]:
    """Keep as many parts as fit in `room` characters, and always the first."""
    kept: list[str] = []
    for part in parts:
        if kept and len("; ".join([*kept, part])) > room:
            break
        kept.append(part)
    return kept


def listed(parts: Iterable[str], room: int) -> str:
    parts = list(parts)
    kept = _fitting(parts, room)
    left_out = len(parts) - len(kept)
    return "; ".join([*kept, f"and {left_out} more"] if left_out else kept)


def name_in_sentence(plan: RunPlan) -> str:
    """Quote a name such as "post-norm, high", whose comma would break the sentence."""
    name = plain_name(plan)
    return f"“{name}”" if "," in name else name


def of_races(pairs: Sequence[tuple[History | None, History]], steps: int) -> str:
    """Compare each run as rehearsed, if it was, with that run now. Changed verdicts come first."""

    def surprise(pair: tuple[History | None, History]) -> tuple[bool, float]:
        old, new = pair
        if old is None:
            return True, math.inf
        return old.verdict() != new.verdict(), abs(old.mean_loss[-1] - new.mean_loss[-1])

    def clause(old: History | None, new: History) -> str:
        loss = format_loss(stated_loss(new, -1))
        now = f"{name_in_sentence(new.plan)} {VERDICT_STATES[new.verdict()]}, with loss {loss}"
        if old is None:
            return now
        verdict = "" if old.verdict() == new.verdict() else f"{old.verdict()}, "
        return f"{now} (before: {verdict}{format_loss(stated_loss(old, -1))})"

    if not pairs:
        return ""
    pairs = sorted(pairs, key=surprise, reverse=True)
    told = _fitting([clause(*pair) for pair in pairs], _LONGEST_SENTENCE)
    sentence, untold = f"After {steps:,} steps, {'; '.join(told)}.", pairs[len(told) :]
    if not untold:
        return sentence
    changed = sum(verdict_differs for verdict_differs, _ in map(surprise, untold))
    if not changed:
        return f"{sentence} No other verdict changed."
    return f"{sentence} {changed} more {'verdict' if changed == 1 else 'verdicts'} changed."


def _beside(name: str, now: str, rehearsed: str | None) -> str:
    return f"{name}: {now}" if rehearsed is None else f"{name}: {now} (before: {rehearsed})"


def of_sweeps(old: SweepResult | None, new: SweepResult) -> str:
    def rates(sweep: SweepResult) -> dict[str, str]:
        rows: list[Summary] = [*map(sweep.summarise, sweep.layout.series()[:24])]
        one_each = len(rows) == len(sweep.experiment.plans)
        plain = {plan.name: plain_name(plan) for plan in sweep.layout.named.plans}
        largest_rates = {}
        for row in rows:
            name = plain[row.name]
            label = name if one_each else row.label.replace(row.name, name, 1)
            _, largest, _ = row.figures("none")
            largest_rates[label] = largest
        return largest_rates

    before = rates(old) if old and old.complete else {}
    now = rates(new)
    names = sorted(now, key=lambda name: now[name] == before.get(name))
    clauses = (_beside(name, now[name], before.get(name)) for name in names)
    return f"The largest rate that works, for {listed(clauses, _LONGEST_SENTENCE - 20)}."


def of_probes(old: Sequence[ProbeRow], new: Sequence[ProbeRow], measure: str) -> str:
    depth = max(row.depth for row in new)

    def mean(rows: Sequence[ProbeRow], run: str) -> str | None:
        values = [getattr(row, measure) for row in rows if (row.run, row.depth) == (run, depth)]
        return format_number(fmean(values), 2) if values else None

    runs = dict.fromkeys(row.run for row in new)
    clauses = (
        _beside(PLAIN_NAMES.get(run, run), mean(new, run) or "", mean(old, run)) for run in runs
    )
    return f"{PROBED[measure]} at depth {depth}, for {listed(clauses, _LONGEST_SENTENCE - 20)}."
