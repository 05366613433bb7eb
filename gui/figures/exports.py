"""Writing figures, clips, lectures and whole folders.

Painting must happen on the GUI thread and the rest should not, so an export is a generator. It
yields an ExportProgress now and then, and an Elsewhere for work that any thread can do, whose
result it is sent back. Closing it cancels it, and leaves no half-written file. It returns the texts
that it painted, so that its caller can warn of those that no font covers.
"""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shiboken6
from PySide6.QtCore import QBuffer

from normlab.engine.base.errors import located
from normlab.engine.base.files import make_folder, write_atomically
from normlab.engine.base.pool import Pool
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import METRICS, VIEWS, Export, Work
from normlab.engine.formats import outputs
from normlab.engine.formats.decks import DeckPage, copy_pages, insert_pages
from normlab.engine.formats.experiment_file import portable_toml
from normlab.engine.formats.sweep_results import write_sweep
from normlab.engine.studies.result import Finished, SweepResult
from normlab.engine.studies.store import CellStore
from normlab.engine.training.questions import question_of
from normlab.engine.training.race import finish
from normlab.gui.figures.bitmaps import gif_bytes, gif_frame, png_bytes
from normlab.gui.figures.catalogue import FIGURES
from normlab.gui.figures.handout import HandoutPage
from normlab.gui.figures.rendering import (
    as_image,
    dots_an_inch,
    export_theme,
    laid_out,
    painted_texts,
    pdf_bytes,
    pdf_pages,
    svg_bytes,
)
from normlab.gui.figures.reruns import Task, rerun_lesson, rerun_race
from normlab.gui.figures.slide import Slide
from normlab.gui.look.theme import Medium
from normlab.gui.plot_data import PlotData

_FRAMES = 40
_SLIDE = Export(width=1280, height=720)


class ExportProgress(NamedTuple):
    done: int
    total: int


class Elsewhere(NamedTuple):
    task: Task

    @classmethod
    def call(cls, function: Callable[..., Any], *args: Any) -> "Elsewhere":
        def task() -> Task:
            yield
            return function(*args)

        return cls(task())


Exporting = Generator[ExportProgress | Elsewhere, Any, list[str]]


def run_here(export: Exporting, tell: Callable[[int], None] = lambda done: None) -> list[str]:
    """Do all of it on this thread, and give the texts that it painted."""
    reply = None
    with closing(export):
        while True:
            try:
                request, reply = export.send(reply), None
            except StopIteration as end:
                return list(end.value)
            if isinstance(request, Elsewhere):
                reply = finish(request.task)
            else:
                tell(request.done)


def _moments(name: str, data: PlotData) -> Iterator[PlotData]:
    """Yield a clip's frames. The last is the still figure."""
    work, view = VIEWS[FIGURES[name].show_in].work, data.view
    if work is Work.RACE and (last := data.steps_to_cursor):
        first, end = view.steps or (0, last)
        shares = np.linspace(0, 1, 12 if name == "drop" else _FRAMES, endpoint=False)
        if name not in ("train", "heat-map"):
            shares **= 2  # The first steps are the most eventful.
        steps = first + 1 + shares * (min(end, last) - first - 1)
        for step in np.unique(steps.astype(int)).tolist():
            yield replace(data.looking(step=max(1, step), cursor=None), status="Training")
    elif work is Work.PROBE and (rows := data.probe):
        for done in range(1, len(rows.rows), math.ceil(len(rows.rows) / _FRAMES) or 1):
            yield replace(data, probe=replace(rows, rows=rows.rows[:done]))
    elif work is Work.SWEEP and (sweep := data.sweep):
        growing, stride = SweepResult(sweep.experiment), math.ceil(len(sweep.cells) / _FRAMES) or 1
        for done, cell in enumerate(filter(sweep.cells.__contains__, sweep.layout.coarse_first())):
            growing.add(Finished(cell, sweep.cells[cell], stored=True))
            if done % stride == 0:
                yield replace(data, sweep=growing)
    yield data


def _answered(moments: Iterable[PlotData], pool: Pool) -> Generator[Elsewhere, Any, None]:
    """See that each moment has its models' answers for its very step."""
    missing = []
    for data in moments:
        step = data.steps_to_cursor
        fresh = all(
            run.answer and run.answer.step == min(step, len(run.repeats[0])) for run in data.runs()
        )
        if question_of(data.view) and not fresh:
            missing.append(data.view)
    if missing:
        result, _ = yield Elsewhere(rerun_race(data.race.experiment, missing, pool))
        data.race.answers.update(result.answers)


def write_figure(name: str, data: PlotData, export: Export, path: Path, pool: Pool) -> Exporting:
    """The path's extension decides the format. `data` must stay as it is meanwhile."""
    form, show = path.suffix[1:].lower(), FIGURES[name].show_in
    data = replace(data.looking(show=show, step=data.step), status="", idle_hint="")
    if data.view.draws_answers:
        yield from _answered(_moments(name, data) if form == "gif" else [data], pool)
    if form == "gif":
        frames, texts = [], []
        for moment in _moments(name, data):
            with laid_out(name, moment, export) as figure:
                image = as_image(figure)
                texts += painted_texts(figure)
            frames.append((yield Elsewhere.call(gif_frame, image)))
            yield ExportProgress(min(len(frames), _FRAMES), _FRAMES + 1)
        content = yield Elsewhere.call(gif_bytes, frames)
    else:
        with laid_out(name, data, export) as figure:
            if form == "png":
                image, recipe = as_image(figure), portable_toml(figure.recipe())
                content = yield Elsewhere.call(png_bytes, image, recipe, dots_an_inch(export))
            else:
                content = {"pdf": pdf_bytes, "svg": svg_bytes}[form](figure, export)
            texts = painted_texts(figure)
    yield Elsewhere.call(write_atomically, path, content)
    return texts


def write_lecture(
    parts: Sequence[Experiment | DeckPage],
    path: Path,
    pool: Pool,
    store: CellStore | None,
    handout: bool,
) -> Exporting:
    """Write a page for each beat, from real runs. A handout adds the beat's paragraph.

    A deck's pages are copied as they are, and first, since it may change while the lessons run.
    """
    pages = [part for part in parts if isinstance(part, DeckPage)]
    copied = (yield Elsewhere.call(copy_pages, pages)) if pages else None
    theme = replace(export_theme(_SLIDE), medium=Medium.SLIDE)
    texts, is_page = [], []
    numbered = 0  # slides so far: beats, and the decks' pages
    done, total = 0, len(parts) - len(pages)
    with pdf_pages(buffer := QBuffer(), _SLIDE, "NormLab") as add_page:
        for part in parts:
            if isinstance(part, DeckPage):
                is_page.append(True)
                numbered += 1
                continue
            yield ExportProgress(done, total)
            with located(part.title or f"lesson {done + 1}"):
                shown = yield Elsewhere(rerun_lesson(part, pool, store))
            for data, script in shown:
                is_page.append(False)
                slide = Slide(data, theme)
                slide.resize(_SLIDE.width, _SLIDE.height)
                slide.show_script(script._replace(number=numbered + script.number))
                page = HandoutPage(slide) if handout else slide
                add_page(page)
                texts += painted_texts(page)
                shiboken6.delete(page)
                yield ExportProgress(done, total)
            numbered += shown[-1][1].number
            done += 1
    content = bytes(buffer.data().data())
    if copied:
        content = yield Elsewhere.call(insert_pages, content, copied, is_page)
    yield Elsewhere.call(write_atomically, path, content)
    return texts


def write_everything(
    data: PlotData, export: Export, folder: Path, form: str, pool: Pool
) -> Exporting:
    """Write every plot that has results, the CSVs and the experiment."""
    make_folder(folder)
    race, data = data.race, data.looking(step=None)
    write_atomically(folder / "experiment.toml", portable_toml(race.experiment).encode())
    figures = {"blocks": ("blocks", data)}
    if data.step:
        yield Elsewhere.call(outputs.write_steps, folder / "steps.csv", race.histories)
        figures["loss"] = "train", data
    if any(len(history.measured_steps) for history in race.histories):
        yield Elsewhere.call(outputs.write_diagnostics, folder / "diagnostics.csv", race.histories)
        asking = [data.view.show] if data.view.draws_answers else []
        figures |= {name: (name, data) for name in ("signal", "inside", "flow", *asking)}
        for metric, kind in product(METRICS, ("profile", "heat-map")):
            figures[f"{kind}-{metric}"] = kind, data.looking(metric=metric)
    if race.ghosts:
        yield Elsewhere.call(outputs.write_steps, folder / "ghosts.csv", race.ghosts.values())
    if data.probe:
        outputs.write_probe(folder / "probe.csv", data.probe.rows, data.probe.experiment)
        figures["probe"] = "probe-all", data
    if data.sweep:
        yield Elsewhere.call(write_sweep, data.sweep, folder)
        figures |= {name: (name, data) for name in ("sweep", "map", "sweep-curves")}
        if data.sweep.layout.grid.edge:
            figures["edge"] = "sweep", data.looking(plot="edge")
    texts = []
    for done, (stem, (name, shown)) in enumerate(figures.items()):
        yield ExportProgress(done, len(figures))
        texts += yield from write_figure(
            name, shown, replace(export, title=None), folder / f"{stem}.{form}", pool
        )
    return texts
