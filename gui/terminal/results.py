"""The commands that write results. Each returns its exit status; only drawing loads Qt."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.pool import Pool
from normlab.engine.claims.beat_checks import lesson_faults
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import MEASURED_VIEWS, Export, View, Work, file_stem
from normlab.engine.formats import outputs
from normlab.engine.formats.out_folder import results_folder
from normlab.engine.formats.png_text import PNG_SIGNATURE
from normlab.engine.formats.sweep_results import write_sweep
from normlab.engine.scripting.models import Prediction, check_prompt, predictions, trained_weights
from normlab.engine.scripting.runs import (
    check_trainable,
    record_race,
    sample_of,
    start_race,
    train_ghosts,
)
from normlab.engine.studies.layout import grid_of
from normlab.engine.studies.probe import check_probeable, probe, probe_plans
from normlab.engine.studies.result import Lost, SweepResult
from normlab.engine.studies.store import CellStore
from normlab.engine.studies.sweep import fill
from normlab.engine.training import textbook
from normlab.engine.training.questions import answer, question_of
from normlab.engine.training.race import Race, finish
from normlab.engine.wording import labels
from normlab.engine.wording.remarks import experiment_note, later_tokens_note, remarks
from normlab.engine.wording.verdict_sentences import explain, judged
from normlab.gui.desktop.system import start_qt
from normlab.gui.plot_data import PlotData, ProbeResult, RaceResult
from normlab.gui.terminal.download import fetch
from normlab.gui.terminal.progress import note, on_terminal, terminal_bar

UNFINISHED = 3


class Output(NamedTuple):
    folder: Path
    source: Path  # which earlier output counts as this command's own
    formats: tuple[str, ...]
    jobs: int


def _draw(
    figures: Mapping[str, tuple[str, PlotData]], folder: Path, formats: Sequence[str], pool: Pool
) -> None:
    """`figures` maps a file's stem to a figure's name and its data."""
    start_qt(window=False)
    from normlab.gui.figures.exports import run_here, write_figure
    from normlab.gui.look.coverage import font_notes

    texts = []
    for (stem, (name, data)), form in product(figures.items(), formats):
        chosen = data.experiment.export or Export()  # An exported figure keeps its choices.
        export = chosen if chosen.figure in ("", name) else replace(chosen, title=None)
        texts += run_here(write_figure(name, data, export, folder / f"{stem}.{form}", pool))
    for remark in font_notes(texts):
        note(remark)


def _figures_of_run(experiment: Experiment, diagnostics: bool, prompt: str | None) -> list[str]:
    names = ["train", "signal", "inside", "flow"] if diagnostics else ["train"]
    if prompt is not None:
        names.append("tokens")
    if experiment.view.work in (Work.RACE, Work.NONE):
        names.append(experiment.view.show)
    exported = experiment.export.figure if experiment.export else ""
    if exported in ("profile", "heat-map"):
        names.append(exported)
    return list(dict.fromkeys(names))


def _is_exported_png(source: Path) -> bool:
    if not source.is_file():  # A pipe cannot be read again.
        return False
    with suppress(OSError), source.open("rb") as file:
        return file.read(len(PNG_SIGNATURE)) == PNG_SIGNATURE
    return False


def _named_view(experiment: Experiment) -> View:
    """A lesson names its steps in its beats. They count if all that show its view agree."""
    view = experiment.view
    if view.step is not None or view.cursor is not None or not experiment.lesson:
        return view
    shown = [beat.view for beat in experiment.lesson.beats if beat.view.show == view.show]
    return shown[0] if len({(each.step, each.cursor) for each in shown}) == 1 else view


def _at_named_step(data: PlotData) -> PlotData:
    """Look at the step and the cursor of the file's view, as far as the runs have gone."""
    view = _named_view(data.experiment)
    data = data.looking(step=view.step or None)
    return data if view.cursor is None else data.looking(cursor=min(view.cursor, data.step - 1))


def _ask_models(race: Race, data: PlotData, prompt: str | None, folder: Path) -> list[str]:
    """Answer the figures' questions and write the predictions. Return each trial's sample."""
    experiment, samples, rows = data.race.experiment, [], []
    for trial in range(len(race.trials)):
        reader = finish(race.reader(trial))
        samples.append(sample_of(reader))
        if reader and prompt is not None:
            rows += predictions(reader, prompt)
    if prompt is not None:
        outputs.write_csv(folder / "predictions.csv", Prediction._fields, rows)
    shows = {data.view.show} if prompt is None else {data.view.show, "tokens"}
    for show in shows - {"train"}:
        if asked := question_of(replace(data.view, show=show, step=data.step)):
            runs = range(len(experiment.plans))
            data.race.answers[asked] = {
                run: finish(answer(race, run * experiment.repeats, asked)) for run in runs
            }
    return samples


def run(
    experiment: Experiment,
    out: Output,
    *,
    save_state: bool,
    save_weights: bool,
    diagnostics: bool,
    prompt: str | None,
) -> int:
    fetch(experiment.releases_used(with_grid=False))
    check_trainable(experiment)
    for plan in experiment.plans if save_state else ():
        outputs.check_state(plan)
    if save_weights and any(plan.settings.scripted for plan in experiment.plans):
        raise InputError(f"--save-weights: the {textbook.LABEL} has no weights")
    data = PlotData.of(experiment)
    diagnostics = diagnostics or experiment.view.show in MEASURED_VIEWS
    if prompt is not None:
        check_prompt(experiment, prompt)
        data = data.looking(
            prompt=prompt[-1000:], panel=data.view.panel if data.view.show == "tokens" else "next"
        )
    for remark in (*lesson_faults(experiment), *remarks(experiment)):
        note(remark)
    pinned, from_png = data.race.experiment, _is_exported_png(out.source)
    with (
        results_folder(out.folder, "run", out.source, experiment, note) as folder,
        Pool(out.jobs) as pool,
    ):
        for index, plan in enumerate(pinned.trial_plans if save_state else ()):
            outputs.write_state(folder / f"state-{index}.npz", plan)
        with start_race(pinned, diagnostics, pool) as race:
            histories = data.race.histories = record_race(race, on_terminal())
            for trial, history in enumerate(histories if save_weights else ()):
                path = folder / f"weights-{trial}.safetensors"
                outputs.write_weights(path, history, trained_weights(race, trial))
            samples = _ask_models(race, data, prompt, folder)
        data.race.ghosts = train_ghosts(experiment, on_terminal())
        outputs.write_steps(folder / "steps.csv", histories)
        outputs.write_run_summary(folder / "summary.json", histories, samples)
        if data.race.ghosts:
            outputs.write_steps(folder / "ghosts.csv", data.race.ghosts.values())
        if diagnostics:
            outputs.write_diagnostics(folder / "diagnostics.csv", histories)
        names = _figures_of_run(experiment, diagnostics, prompt)
        figures = {file_stem(name): (name, data) for name in names}
        own = experiment.view.show
        # These two go to the end, as steps.csv and predictions.csv beside them do.
        whole = own == "train" or (own == "tokens" and prompt is not None)
        if own in names and not whole and not from_png:
            figures[file_stem(own)] = own, _at_named_step(data)
        _draw(figures, folder, out.formats, pool)
    for shown_run in data.looking(hide=()).runs():
        seed = f"Seed {shown_run.history.plan.settings.seed}: " if experiment.repeats > 1 else ""
        sentence = explain(shown_run.history, shown_run.baseline)
        print(
            f"{labels.run_label(experiment, shown_run.number)}: {judged(shown_run.repeats)}. "
            f"{seed}{sentence}"
        )
    return 0


def sweep(experiment: Experiment, out: Output, recompute: bool) -> int:
    fetch(replace(experiment, ghosts=()).releases_used())
    result = SweepResult(experiment.pinned())
    result.layout.check()  # refuses what is too large before anything is made
    for remark in remarks(experiment, result.layout.grid):
        note(remark)
    with (
        results_folder(out.folder, "sweep", out.source, experiment, note) as folder,
        Pool(out.jobs) as pool,
    ):
        store = CellStore(out.folder / "cells")
        with (
            terminal_bar("cells", result.size) as bar,
            closing(fill(result, pool, store, bar, recompute)) as troubles,
        ):
            for trouble in troubles:
                note(
                    result.describe_lost_cell(trouble.cell)
                    if isinstance(trouble, Lost)
                    else f"going on without storing cells: {trouble.reason}"
                )
        write_sweep(result, folder)
        data = PlotData(experiment, RaceResult.empty(experiment), experiment.view, sweep=result)
        _draw({"sweep": ("sweep", data), "map": ("map", data)}, folder, out.formats, pool)
        if result.layout.grid.edge:
            if experiment.export and experiment.view.plot != "edge":  # The title is another plot's.
                data.experiment = replace(experiment, export=replace(experiment.export, title=None))
            _draw({"edge": ("sweep", data.looking(plot="edge"))}, folder, out.formats, pool)
    if label := experiment_note(experiment.plans, grid_of(experiment)):
        print(label)
    if label := later_tokens_note(experiment, grid_of(experiment)):
        print(label)
    for series, row in zip(result.layout.series(), result.summary(), strict=True):
        best, largest, sensitivity = row.figures(missing="none")
        edge = f", edge {row.edge}" if row.edge else ""
        print(
            f"{row.label}: {result.tally(series) or 'no cells'}; best rate {best}, "
            f"largest working rate {largest}, LR sensitivity {sensitivity}{edge}"
        )
    trained = len(result.cells) + len(result.edge_cells) - len(result.stored)
    print(f"{trained:,} cells trained, {len(result.stored):,} stored from before")
    return UNFINISHED if result.lost else 0


def probe_depths(experiment: Experiment, out: Output) -> int:
    check_probeable(experiment)
    fetch(replace(experiment, ghosts=()).releases_used(with_grid=False))
    result = ProbeResult(experiment.pinned(), len(probe_plans(experiment)))
    for remark in remarks(experiment):
        note(remark)
    with results_folder(out.folder, "probe", out.source, experiment, note) as folder:
        result.rows += terminal_bar("models", result.size).over(probe(experiment))
        outputs.write_probe(folder / "probe.csv", result.rows, experiment)
        data = PlotData(experiment, RaceResult.empty(experiment, False), experiment.view, result)
        single = experiment.export and experiment.export.figure == "depth"
        _draw({"probe": ("depth" if single else "probe-all", data)}, folder, out.formats, Pool(1))
    if label := later_tokens_note(experiment):
        print(label)
    print(f"{result.size:,} models measured at initialisation")
    return 0
