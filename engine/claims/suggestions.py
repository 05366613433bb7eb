"""Plain sentences that are true of a beat's picture, each with the check that says so.

A bound is a round number well clear of what was measured, so that another seed is likely to
pass it too. What is only just true is not offered.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from normlab.engine.base.errors import InputError
from normlab.engine.claims.beat_checks import Results
from normlab.engine.claims.measures import Measures
from normlab.engine.claims.writing import call, literal
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import DEFAULT_RATES
from normlab.engine.experiments.lesson import Beat, Claim
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import METRICS, PROBED, View, Work
from normlab.engine.settings.table import display_value
from normlab.engine.studies.layout import LR, RUN
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training.questions import prompt_for
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording.names import plain_name
from normlab.engine.wording.plain_numbers import decimal, percentage

_SLACK = 2  # A bound is at least this many times beyond its measurement.
_TINY_SLACK = 10  # Vanishing numbers differ between seeds by orders of magnitude.
_TINY = 1e-3
_LOSS_SLACK = 1.1
_NEARLY_GONE = 0.05  # of the signal
_MOST_SERIES = 24  # of a sweep
_VERDICT_WORDS = {
    Verdict.LEARNING: "is learning",
    Verdict.SLOW: "is slow to learn",
    Verdict.DAMAGED: "is damaged",
    Verdict.COLLAPSED: "has collapsed",
    Verdict.DIVERGED: "has diverged",
}


class Quantity(NamedTuple):
    words: str
    call: str
    value: float


class Picture(NamedTuple):
    view: View
    plans: Sequence[RunPlan]  # of the runs on show
    measures: Measures
    answers: Mapping[str, Any]  # by run: its model's answer to the view's question
    experiment: Experiment

    def quantity(self, words: str, name: str, *values: object) -> Quantity:
        """One measurement. If it was not taken its value is NaN, and nothing is said of it."""
        value = math.nan
        with suppress(InputError):
            value = getattr(self.measures, name)(*values)
        return Quantity(words, call(name, *values), value)

    def of_each(self, what: str, name: str, *values: object) -> list[Quantity]:
        return [
            self.quantity(f"{plain_name(plan)}'s {what}", name, plan.name, *values)
            for plan in self.plans
        ]

    def answered(self) -> list[tuple[RunPlan, Any]]:
        return [(plan, self.answers[plan.name]) for plan in self.plans if plan.name in self.answers]


def true_of(
    experiment: Experiment, beat: Beat, results: Results, answers: Mapping[str, Any]
) -> list[Claim]:
    """The beat's work must be done. `answers` holds each run's `Answer.value` at its stop."""
    if beat.stop == 0 or beat.view.show not in _SENTENCES:
        return []
    histories = [history.until(beat.stop) for history in results.histories]
    measures = Measures(histories, results.probe_rows, results.sweep)
    plans = [plan for plan in experiment.plans if plan.name not in beat.view.hide]
    picture = Picture(beat.view, plans or experiment.plans, measures, answers, experiment)
    with np.errstate(all="ignore"):
        claims = list(_SENTENCES[beat.view.show](picture))
        if beat.view.work is Work.RACE:
            claims += _verdicts(picture)
    by_check = {claim.check: claim for claim in claims}  # Each check is offered once.
    return list(by_check.values())


# Bounds


def _round_numbers(near: float) -> list[float]:
    power = math.floor(math.log10(near))
    return [float(f"{digit}e{p}") for p in range(power - 1, power + 2) for digit in (1, 2, 5)]


def _round_down(value: float) -> float:
    return max(each for each in _round_numbers(value) if each <= value)


def _round_up(value: float) -> float:
    return min(each for each in _round_numbers(value) if each >= value)


def _under(quantity: Quantity, least: float = 1e-6, top: float = math.inf) -> Iterator[Claim]:
    """Claim an upper bound, unless it reaches the `top` of the scale and so could never fail."""
    value = quantity.value
    if math.isfinite(value):
        bound = _round_up(max(least, value * (_TINY_SLACK if value < _TINY else _SLACK)))
        if bound < top:
            words = f"{quantity.words} is under {decimal(bound)}"
            yield Claim(words, f"{quantity.call} < {bound:g}")


def _over(quantity: Quantity, least: float = _TINY) -> Iterator[Claim]:
    """Claim a lower bound, unless it is under `least` and so would say nothing."""
    if not 0 < quantity.value < math.inf:
        return
    bound = _round_down(quantity.value / _SLACK)
    if bound >= least:
        yield Claim(f"{quantity.words} is over {decimal(bound)}", f"{quantity.call} > {bound:g}")


def _contrasts(quantities: Sequence[Quantity]) -> Iterator[Claim]:
    """Compare the largest quantity with each one that is far smaller."""
    known = [each for each in quantities if 0 <= each.value < math.inf]
    for small in known:
        large = max(known, key=lambda each: each.value)
        if large.value > _SLACK * small.value:
            ratio = large.value / small.value if small.value else math.inf
            times = _round_down(min(100, math.sqrt(ratio)))
            words, factor = (f"over {times:g} times", f"{times:g} * ")
            if times == 1:
                words, factor = "above", ""
            yield Claim(
                f"{large.words} is {words} {small.words}", f"{large.call} > {factor}{small.call}"
            )


# The views


def _verdicts(picture: Picture) -> Iterator[Claim]:
    for plan in picture.plans:
        with suppress(InputError):
            verdict, asked = picture.measures.verdict(plan.name), call("verdict", plan.name)
            name = plain_name(plan)
            yield Claim(f"{name} {_VERDICT_WORDS[verdict]}", f"{asked} == {literal(verdict)}")
            if verdict is not Verdict.LEARNING:
                yield Claim(f"{name} is not learning", f'{asked} != "learning"')


def _losses(picture: Picture) -> Iterator[Claim]:
    yield from _verdicts(picture)
    losses = [each for each in picture.of_each("loss", "loss") if math.isfinite(each.value)]
    for low, high in combinations(sorted(losses, key=lambda each: each.value), 2):
        if high.value > _LOSS_SLACK * low.value + 0.1:
            yield Claim(f"{low.words} is below {high.words}", f"{low.call} < {high.call}")
    for loss in losses:
        if loss.value < 10:  # A larger one has blown up, to no repeatable height.
            bound = math.ceil(2 * (_LOSS_SLACK * loss.value + 0.1)) / 2
            yield Claim(f"{loss.words} is under {bound:g}", f"{loss.call} < {bound:g}")


def _signals(picture: Picture) -> Iterator[Claim]:
    signals = picture.of_each("signal after the last block", "last_block", "signal")
    for plan, signal in zip(picture.plans, signals, strict=True):
        if signal.value < _NEARLY_GONE / 3:
            words = f"{plain_name(plan)}'s signal is nearly gone (under {_NEARLY_GONE})"
            yield Claim(words, f"{signal.call} < {_NEARLY_GONE}")
        else:
            yield from _over(signal, _NEARLY_GONE)
    yield from _contrasts(picture.of_each("signal", "last_block", "signal"))


def _flow(picture: Picture) -> Iterator[Claim]:
    arriving = picture.of_each("arriving gradient at block 1", "first_block", "stream_grad")
    for share in arriving:
        if share.value < 0.05:
            yield from _under(share, _TINY)
        else:
            yield from _over(share)
    yield from _contrasts(arriving)
    for divisor in picture.of_each("typical divisor", "divisor"):
        yield from _over(divisor, 1)


def _profiles(picture: Picture) -> Iterator[Claim]:
    metric = picture.view.metric
    label, bounded = METRICS[metric].label.lower(), METRICS[metric].top
    firsts = picture.of_each(f"{label} in block 1", "first_block", metric)
    lasts = picture.of_each(f"{label} in the last block", "last_block", metric)
    for ends in zip(firsts, lasts, strict=True):
        yield from _contrasts(ends)
    yield from _contrasts(lasts)
    for plan, last in zip(picture.plans, lasts, strict=True):
        if metric == "similarity" and last.value > 0.98:
            yield Claim(f"{last.words} is over 0.9", f"{last.call} > 0.9")
        else:
            yield from _over(last)
        yield from _under(last, top=bounded(plan.settings.context) if bounded else math.inf)


def _predictions(picture: Picture) -> Iterator[Claim]:
    view = picture.view
    if view.panel != "next":
        return
    for plan, predictions in picture.answered():
        corpus, name, first = load_corpus(plan.settings), plain_name(plan), predictions[0]
        plans = picture.experiment.plans
        beside = [load_corpus(each.settings) for each in plans if each.settings.pretrained]
        prompt, token = prompt_for(corpus, view.prompt, beside), int(np.argmax(first))
        symbol, chance = corpus.spell([token]), float(first[token])
        with suppress(InputError):  # Some tokens cannot be typed alone.
            if chance > 0.3 and list(corpus.read(symbol)) == [token]:
                bound = _round_down(chance / 3)
                yield Claim(
                    f"{name} gives “{symbol}” over {percentage(bound)} after “{prompt}”",
                    f"{call('probability', plan.name, prompt, symbol)} > {bound:g}",
                )
        if view.second_prompt:
            moved = float(np.abs(first - predictions[1]).sum() / 2)
            asked = call("prompt_effect", plan.name, prompt, view.second_prompt)
            if moved < 0.01:
                yield Claim(f"{name} predicts the same after both prompts", f"{asked} < 0.05")
            elif moved > 0.3:
                yield Claim(f"{name}'s prediction depends on the prompt", f"{asked} > 0.1")


def _close_ups(picture: Picture) -> Iterator[Claim]:
    block, totals = picture.view.block, []
    for plan, (close_up,) in picture.answered():
        name, total = plain_name(plan), call("total_divisor", plan.name)
        if close_up.shared_share > 0.8:
            yield Claim(
                f"most of what {name}'s block {block} adds is the same for every token",
                f"{call('shared_share', plan.name, block)} > 0.5",
            )
        divisor = call("block_divisor", plan.name, block)
        yield from _over(
            Quantity(f"{name}'s divisor in block {block}", divisor, close_up.divisor), 1
        )
        totals.append(Quantity(f"{name}'s total divisor", total, close_up.stack.total_divisor))
    yield from _contrasts(totals)
    yield from _signals(picture)


def _drop_costs(picture: Picture) -> Iterator[Claim]:
    for plan, costs in picture.answered():
        name, later = plain_name(plan), len(costs) // 2 + 1
        first = call("drop_cost", plan.name, 1)
        yield from _over(Quantity(f"{name}'s drop cost of block 1", first, costs[0]), 0.05)
        words = f"{name}'s largest drop cost from block {later} on"
        asked = call("largest_drop_cost", plan.name, later)
        yield from _under(Quantity(words, asked, float(np.max(costs[later - 1 :]))), 0.1)


def _probed(picture: Picture) -> Iterator[Claim]:
    column = picture.view.probed
    depths = sorted({row.depth for row in picture.measures.probe_rows})
    if not depths:
        return
    shallow, deep = (
        picture.of_each(f"{PROBED[column].lower()} at depth {depth}", "probed", column, depth)
        for depth in (depths[0], depths[-1])
    )
    for ends in zip(shallow, deep, strict=True):
        yield from _contrasts(ends)
    yield from _contrasts(deep)
    for each in deep:
        yield from _over(each)
        yield from _under(each, top=1 if column == "similarity" else math.inf)


def _swept(picture: Picture) -> Iterator[Claim]:
    """Another seed may move an edge by one of the grid's rates, so a sentence allows for that."""
    sweep = picture.measures.sweep
    if not sweep:
        return
    layout, shown = sweep.layout, {plan.name: plain_name(plan) for plan in picture.plans}
    series = [i for i in layout.series() if layout.experiment.plans[i[RUN]].name in shown]
    edges: dict[str, list[tuple[int, str, str]]] = {}  # by the settings that the runs share
    stride = max(1, math.ceil(len(series) / _MOST_SERIES))
    for index in series[::stride]:
        run, rates = layout.experiment.plans[index[RUN]].name, layout.values[index[RUN]][LR]
        axes: dict[str, Any] = {
            key: value
            for key, value, size in zip(layout.keys, layout.cell(index), layout.shape, strict=True)
            if size > 1 and key not in ("run", "lr", "seed")
        }
        where = "".join(f", at {key} {display_value(key, value)}" for key, value in axes.items())
        with suppress(InputError):  # A cell may have been lost.
            largest = picture.measures.largest_working_lr(run, **axes)
            asked, words = call("largest_working_lr", run, **axes), "largest working rate"
            working = sum(rate <= largest for rate in rates)
            if working > 1:
                safe = rates[working - 2]
                says = f"{shown[run]}'s {words} is at least {decimal(safe)}{where}"
                yield Claim(says, f"{asked} >= {safe!r}")
            if working + 1 < len(rates):
                failing = rates[working + 1]
                says = f"{shown[run]}'s {words} is under {decimal(failing)}{where}"
                yield Claim(says, f"{asked} < {failing!r}")
            if len(rates) == 1:
                verdict = picture.measures.outcome(run, **axes)
                says = f"{shown[run]} {_VERDICT_WORDS[verdict]}{where}"
                yield Claim(says, f"{call('outcome', run, **axes)} == {literal(verdict)}")
            edges.setdefault(where, []).append((working, shown[run], asked))
    for where, runs in edges.items():
        most, best, best_call = max(runs)
        for working, name, asked in runs:
            if most - working > 1:
                says = f"{best} works at a higher rate than {name}{where}"
                yield Claim(says, f"{best_call} > {asked}")


def _textbook(picture: Picture) -> Iterator[Claim]:
    for placement in ("pre", "post"):
        for rate in DEFAULT_RATES[-3:]:
            words = f"the textbook score of {placement}-norm at {decimal(rate)}"
            score = picture.quantity(words, "textbook_score", placement, rate)
            if score.value == 0:
                yield Claim(f"{words} is 0", f"{score.call} == 0")
            yield from _over(score)


_SENTENCES: dict[str, Callable[[Picture], Iterator[Claim]]] = {
    "train": _losses,
    "tokens": _predictions,
    "lab": _losses,
    "signal": _signals,
    "sublayer": _close_ups,
    "flow": _flow,
    "inside": _profiles,
    "drop": _drop_costs,
    "sweep": _swept,
    "map": _swept,
    "depth": _probed,
    "textbook": _textbook,
}
