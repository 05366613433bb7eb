"""The check that the runs end as they do now: writing it, and reading it back as words."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import format_value
from normlab.engine.claims.beat_checks import Results, visible_measures
from normlab.engine.claims.expressions import parse_check
from normlab.engine.claims.measures import Measures
from normlab.engine.claims.writing import call, conditions, literal
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import AXES
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import Work
from normlab.engine.studies.layout import LR, RUN, Layout
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording.comparisons import VERDICT_STATES
from normlab.engine.wording.names import plain_name, setting_name
from normlab.engine.wording.plain_numbers import decimal

MOST_SERIES = 64  # of a sweep, which keeps its check short enough to store


class Ending(NamedTuple):
    """How one run ends, or one series of a sweep."""

    measure: str
    run: str
    axes: Mapping[str, Any]  # its place in the sweep
    value: str | float  # a verdict, or the largest working rate

    def condition(self) -> str:
        return f"{call(self.measure, self.run, **self.axes)} == {literal(self.value)}"

    def in_words(self, experiment: Experiment) -> str:
        name = {plan.name: plain_name(plan) for plan in experiment.plans}.get(self.run, self.run)
        place = [f"{setting_name(key)} {format_value(value)}" for key, value in self.axes.items()]
        if isinstance(self.value, str):
            state = VERDICT_STATES[Verdict(self.value)]
        elif self.value:
            state = f"works up to a rate of {decimal(self.value)}"
        else:
            state = "works at none of the rates"
        return f"{name} {state}" + (f" ({', '.join(place)})" if place else "")


def shows_endings(beat: Beat) -> bool:
    return beat.stop != 0 and beat.view.work in (Work.RACE, Work.SWEEP)


def present_endings(experiment: Experiment, beat: Beat, results: Results) -> list[Ending]:
    """How the runs in the beat's picture end. Its work must be done."""
    measures, names = visible_measures(beat, results), [plan.name for plan in experiment.plans]
    shown = [name for name in names if name not in beat.view.hide] or names
    if beat.view.work is Work.SWEEP and measures.sweep:
        return list(_swept(measures, measures.sweep.layout, shown))
    return [Ending("verdict", run, {}, measures.verdict(run)) for run in shown]


def _swept(measures: Measures, layout: Layout, shown: list[str]) -> Iterator[Ending]:
    """Give each series' edge, or its outcome if the sweep has only one rate."""
    plans = layout.experiment.plans
    series = [index for index in layout.series() if plans[index[RUN]].name in shown]
    if len(series) > MOST_SERIES:
        raise InputError(f"this sweep has {len(series)} results, and the box holds {MOST_SERIES}")
    measure = "largest_working_lr" if layout.shape[LR] > 1 else "outcome"
    for index in series:
        run = plans[index[RUN]].name
        axes = {
            key: value.as_posix() if isinstance(value, Path) else value
            for key, value, size in zip(layout.keys, layout.cell(index), layout.shape, strict=True)
            if size > 1 and key not in ("run", "lr", "seed")
        }
        yield Ending(measure, run, axes, getattr(measures, measure)(run, **axes))


def check_of(endings: list[Ending]) -> str:
    return " and ".join(ending.condition() for ending in endings)


def endings_in(check: str) -> list[Ending]:
    """Read back what `check_of` wrote. A check that says anything else gives no endings."""
    try:
        return [_ending(parse_check(condition)) for condition in conditions(check)]
    except (InputError, ValueError, TypeError):
        return []


def _ending(condition: ast.expr) -> Ending:
    match condition:
        case ast.Compare(
            left=ast.Call(ast.Name(measure), [ast.Constant(str(run))], keywords),
            ops=[ast.Eq()],
            comparators=[ast.Constant(value)],
        ):
            axes = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            if axes.keys() - AXES.keys():
                raise ValueError("no sweep has that axis")
            if measure in ("verdict", "outcome") and isinstance(value, str):
                return Ending(measure, run, axes, Verdict(value))
            if measure == "largest_working_lr" and isinstance(value, float):
                return Ending(measure, run, axes, value)
    raise ValueError("it is no ending")
