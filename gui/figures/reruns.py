"""Doing a figure's work again, away from the window: for clips, PDFs and commands."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

from normlab.engine.base.pool import Pool
from normlab.engine.claims.beat_checks import Findings
from normlab.engine.claims.rerun import Rerun, rerun
from normlab.engine.claims.walk import Place
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import View, Work
from normlab.engine.studies.probe import as_probed
from normlab.engine.studies.store import CellStore
from normlab.engine.training.history import History
from normlab.engine.training.race import ghost_records
from normlab.engine.wording.script import Script
from normlab.gui.plot_data import PlotData, ProbeResult, RaceResult

Task = Generator[None, None, Any]  # it yields wherever it may be cancelled


def _race_result(experiment: Experiment, done: Rerun) -> RaceResult:
    return replace(RaceResult.empty(experiment), histories=done.histories, answers=done.answers)


def rerun_race(
    experiment: Experiment, views: Sequence[View], pool: Pool
) -> Generator[None, None, tuple[RaceResult, list[Findings]]]:
    """Train as far as these views go, and answer their questions."""
    slides = [Beat(view=view) for view in views]
    done = yield from rerun(experiment, slides, pool, to_draw=True)
    return _race_result(experiment, done), done.findings


def rerun_lesson(
    experiment: Experiment, pool: Pool, store: CellStore | None
) -> Generator[None, None, list[tuple[PlotData, Script]]]:
    """Work out what each page of the lesson shows and says. Its beats are numbered from 1."""
    start = Place.start_of(experiment)
    slides = start.slides
    done = yield from rerun(experiment, slides, pool, store, to_draw=True)
    data = replace(PlotData.of(experiment), race=_race_result(experiment, done), sweep=done.sweep)
    if done.probe_rows:
        data.probe = ProbeResult(as_probed(experiment), len(done.probe_rows), done.probe_rows)
    if any(beat.view.work is Work.RACE for beat in slides):
        for ghost in experiment.ghosts:
            data.race.ghosts[ghost] = History(ghost.plan)
            for record in ghost_records(ghost):
                data.race.ghosts[ghost].add(record)
                yield
    shown = []
    place: Place | None = start
    while place:
        seen = replace(data, view=place.view)
        if place.beat.stop == 0:  # The class has yet to see any result.
            seen = replace(seen, probe=None, sweep=None)
        findings = done.findings[place.index]
        script = place.script(findings, done.histories)
        shown.append((seen, script._replace(number=place.index + 1)))
        place = place.following(findings, done.histories)
    return shown
