"""Doing a whole lesson's work away from the window, to check its claims or to print it."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from normlab.engine.base.errors import InputError
from normlab.engine.base.pool import Pool, WorkerDied
from normlab.engine.claims.beat_checks import Results, check_beat, needs, slides_of, wanted_steps
from normlab.engine.claims.expressions import Finding, Findings
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import Work
from normlab.engine.studies.layout import as_swept
from normlab.engine.studies.probe import ProbeRow, as_probed, probe
from normlab.engine.studies.result import SweepResult
from normlab.engine.studies.store import CellStore
from normlab.engine.studies.sweep import sweep_events
from normlab.engine.training.history import History
from normlab.engine.training.model_cache import Watch
from normlab.engine.training.questions import Answer, Question, answer, question_of
from normlab.engine.training.race import Race, finish

REQUIRED_SHARE = 0.9  # of the seeds


@dataclass
class Rerun:
    histories: list[History]  # one for each trial
    probe_rows: list[ProbeRow] = field(default_factory=list)
    sweep: SweepResult | None = None
    answers: dict[Question, dict[int, Answer]] = field(default_factory=dict)  # then by run
    findings: list[Findings] = field(default_factory=list)  # one for each slide


def claimed_slides(experiment: Experiment) -> list[Beat]:
    return [beat for beat in slides_of(experiment) if beat.check]


def rerun(
    experiment: Experiment,
    slides: Sequence[Beat],
    pool: Pool,
    store: CellStore | None = None,
    to_draw: bool = False,
) -> Generator[None, None, Rerun]:
    """Do the work that these slides need, and check each. It yields wherever it may be cancelled.

    `to_draw` adds what only their pictures show: validation losses, and the models' answers.
    """
    experiment = experiment.pinned()
    done = Rerun([History(plan) for plan in experiment.trial_plans])
    yield from _run_studies(experiment, slides, pool, store, done)
    watch = Watch(
        diagnostics=True,
        validation=to_draw,
        steps=wanted_steps(experiment),
        rare_validation=experiment.validates_rarely,
    )
    stops = [_steps_needed(experiment, slide) for slide in slides]
    views = [replace(beat.view, step=beat.stop) for beat in slides]
    questions = [question_of(view) if to_draw else None for view in views]
    findings: dict[int, Findings] = {}
    plans = experiment.trial_plans if any(stops) or any(questions) else ()
    with Race(plans, watch, pool, rewindable=True) as race:
        # In the order of their steps, so that no model has to be trained a second time.
        for index in sorted(range(len(slides)), key=lambda index: stops[index]):
            for trial_number, record in race.by_trial(until=stops[index]):
                done.histories[trial_number].add(record)
                yield
            question = questions[index]
            if question and question not in done.answers:
                done.answers[question] = {}
                for run in range(len(experiment.plans)):
                    answered = yield from answer(race, run * experiment.repeats, question)
                    done.answers[question][run] = answered
            results = Results(done.histories, done.probe_rows, done.sweep, race)
            findings[index] = yield from check_beat(slides[index], results)
            yield
    done.findings = [findings[index] for index in range(len(slides))]
    return done


def _steps_needed(experiment: Experiment, beat: Beat) -> int:
    if Work.RACE not in needs(beat):
        return 0
    return experiment.steps if beat.stop is None else beat.stop


def _run_studies(
    experiment: Experiment,
    slides: Sequence[Beat],
    pool: Pool,
    store: CellStore | None,
    done: Rerun,
) -> Generator[None, None, None]:
    studies = {
        Work.PROBE: _probe(as_probed(experiment), done),
        Work.SWEEP: _sweep(as_swept(experiment), pool, store, done),
    }
    for work, study in studies.items():
        try:
            if any(work in needs(beat) for beat in slides):
                yield from study
        except InputError:
            # If only a check asked for work that cannot be done, only its slide is lost.
            if any(beat.view.work is work and beat.stop != 0 for beat in slides):
                raise


def _probe(experiment: Experiment, done: Rerun) -> Generator[None, None, None]:
    for row in probe(experiment):
        done.probe_rows.append(row)
        yield


def _sweep(
    experiment: Experiment, pool: Pool, store: CellStore | None, done: Rerun
) -> Generator[None, None, None]:
    result = SweepResult(experiment)
    with closing(sweep_events(experiment, pool, store)) as events:
        for event in events:
            result.add(event)
            yield
    done.sweep = result


def check_lesson(experiment: Experiment, seed: int, pool: Pool) -> list[Finding]:
    """Every claim's finding, with the lesson's seeds moved on by `seed`."""
    done: Rerun = finish(rerun(experiment.reseeded(seed), claimed_slides(experiment), pool))
    if done.sweep and done.sweep.lost:
        raise WorkerDied(done.sweep.describe_lost_cell(min(done.sweep.lost)))
    every: list[Finding] = []
    for findings in done.findings:
        if isinstance(findings, str):
            raise InputError(findings)
        every += findings
    return every
