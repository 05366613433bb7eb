"""A beat's evidence: the work that it needs, and what its checks find.

The window, `lessons --check` and the lecture's PDF all use `check_beat`, so they cannot disagree.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.claims.expressions import (
    Findings,
    arguments_of,
    calls_in,
    findings_or_reason,
    measurer,
)
from normlab.engine.claims.faults import lesson_faults
from normlab.engine.claims.measures import (
    OF_DIAGNOSTICS,
    OF_MODELS,
    WORK_BEHIND,
    Measures,
    has_diagnostics_at,
)
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat, Claim
from normlab.engine.experiments.view import Work
from normlab.engine.studies.probe import ProbeRow
from normlab.engine.studies.result import SweepResult
from normlab.engine.training.history import History
from normlab.engine.training.race import Race

__all__ = [
    "Findings",
    "Results",
    "check_beat",
    "lesson_faults",
    "needs",
    "needs_race",
    "slides_of",
    "wanted_steps",
]


class Results(NamedTuple):
    """The work done so far. It may have gone beyond the beat."""

    histories: Sequence[History] = ()  # one for each trial
    probe_rows: Sequence[ProbeRow] = ()  # of `as_probed`
    sweep: SweepResult | None = None  # of `as_swept`
    race: Race | None = None  # the one that made the histories; see `needs_race`


def slides_of(experiment: Experiment) -> list[Beat]:
    return experiment.lesson.slides(experiment.view) if experiment.lesson else []


def all_hold(findings: Findings | None) -> bool:
    """Whether the claims have been checked, and every one holds."""
    return isinstance(findings, tuple) and all(finding.holds for finding in findings)


def needs(beat: Beat) -> frozenset[Work]:
    """The work behind the beat's picture, and behind the measurements that its checks name."""
    picture = Work.NONE if beat.stop == 0 else beat.view.work
    measured = {WORK_BEHIND[name] for name, _ in calls_in(beat.claims)}
    return frozenset({picture, *measured} - {Work.NONE})


def wanted_steps(experiment: Experiment) -> frozenset[int]:
    """The steps whose diagnostics the lesson shows or checks, for `Watch.steps`."""
    steps = set()
    for beat in slides_of(experiment):
        if Work.RACE in needs(beat) and beat.stop != 0:
            last = min(beat.stop or experiment.steps, experiment.steps) - 1
            named = [given["step"] for given in _asked(beat.claims, OF_DIAGNOSTICS, Measures())]
            steps.add(last)
            steps.update(step for step in named if step is not None and 0 <= step < last)
    return frozenset(steps)


def needs_race(beat: Beat, histories: Sequence[History]) -> bool:
    """Whether `check_beat` must ask a model, or repeat a step. If not, it is quick."""
    measures = visible_measures(beat, Results(histories))
    return bool(_models_asked(beat.claims, measures) or _unmeasured(beat.claims, measures))


def check_beat(beat: Beat, results: Results) -> Generator[None, None, Findings]:
    """Check the claims against the work as it was at the beat's stop. It yields as it retrains."""
    claims, measures = beat.claims, visible_measures(beat, results)
    readers, remeasured = {}, {}
    race = results.race
    if race:
        try:
            for run, trial_number in _models_asked(claims, measures).items():
                reader = yield from race.reader(trial_number, len(measures.histories[trial_number]))
                if reader:
                    readers[run] = reader
            for trial_number, step in _unmeasured(claims, measures):
                record = yield from race.measure(trial_number, step)
                if record and record.metrics:
                    remeasured[trial_number, step] = record
        except InputError as error:  # there is no memory for a second model
            return str(error)
    return findings_or_reason(claims, replace(measures, readers=readers, remeasured=remeasured))


def visible_measures(beat: Beat, results: Results) -> Measures:
    needed = needs(beat)
    return Measures(
        [history.until(beat.stop) for history in results.histories] if Work.RACE in needed else (),
        results.probe_rows if Work.PROBE in needed else (),
        results.sweep if Work.SWEEP in needed else None,
    )


def _asked(
    claims: Sequence[Claim], names: set[str], measures: Measures
) -> Iterator[dict[str, Any]]:
    """The arguments of each call to these measurements. Bad calls are left for `evaluate`."""
    for name, call in calls_in(claims):
        if name in names:
            try:
                yield arguments_of(name, call, measurer(measures)).arguments
            except InputError:
                continue


def _real_trials(run: str, measures: Measures) -> list[int]:
    """That run's trials, or none for the textbook model, which has nothing inside to ask."""
    plans = [history.plan for history in measures.histories]
    return [i for i, plan in enumerate(plans) if plan.name == run and not plan.settings.scripted]


def _models_asked(claims: Sequence[Claim], measures: Measures) -> dict[str, int]:
    """The first trial of each run whose model a check asks."""
    first_trials = {}
    for given in _asked(claims, OF_MODELS, measures):
        trial_plans = _real_trials(given["run"], measures)
        if trial_plans:
            first_trials[given["run"]] = trial_plans[0]
    return first_trials


def _unmeasured(claims: Sequence[Claim], measures: Measures) -> list[tuple[int, int]]:
    """Each trial and step whose diagnostics a check names, and the histories lack."""
    lacking = set()
    for given in _asked(claims, OF_DIAGNOSTICS, measures):
        for trial_number in _real_trials(given["run"], measures):
            history = measures.histories[trial_number]
            step = history.clamp(given["step"])
            if step >= 0 and not has_diagnostics_at(history, step):
                lacking.add((trial_number, step))
    return sorted(lacking)
