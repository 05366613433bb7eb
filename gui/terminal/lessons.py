"""The `lessons` command: listing them, checking their claims, and writing them as a PDF."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from normlab.engine.base.errors import InputError, located
from normlab.engine.base.files import check_replaceable, make_folder
from normlab.engine.base.pool import InPlace, Pool
from normlab.engine.claims.beat_checks import lesson_faults
from normlab.engine.claims.expressions import Finding
from normlab.engine.claims.rerun import REQUIRED_SHARE, check_lesson, claimed_slides
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.sources import lesson_id, load_experiment
from normlab.engine.training.costs import check_experiment
from normlab.gui.desktop.system import start_qt
from normlab.gui.terminal.progress import note, terminal_bar

CLAIM_FAILED = 1


def _named(paths: Sequence[Path]) -> dict[Path, str]:
    """Name each lesson by its id, or by its file where ids are shared."""
    ids = Counter(map(lesson_id, dict.fromkeys(paths)))
    return {path: lesson_id(path) if ids[lesson_id(path)] == 1 else path.stem for path in paths}


def _note_faults(name: str, experiment: Experiment) -> None:
    for fault in lesson_faults(experiment):
        note(f"{name}: {fault}")


def list_lessons(paths: Sequence[Path]) -> int:
    names = _named(paths)
    for path, name in names.items():
        experiment = load_experiment(path)
        print(f"{name:{max(map(len, names.values()))}}  {experiment.title}")
        _note_faults(name, experiment)
    return 0


def _check_alone(experiment: Experiment, seed: int) -> list[Finding]:
    """This runs in a worker process, which may start none of its own."""
    return check_lesson(experiment, seed, InPlace(1))


def _findings(experiment: Experiment, seeds: Sequence[int], pool: Pool) -> Iterator[list[Finding]]:
    """Give each process a seed while there are enough. The last seeds each use the whole pool."""
    shared_out = len(seeds) - len(seeds) % pool.size if pool.size > 1 else 0
    tasks = [
        pool.worker(index % pool.size).submit(_check_alone, experiment, seed)
        for index, seed in enumerate(seeds[:shared_out])
    ]
    yield from (task.result() for task in tasks)
    yield from (check_lesson(experiment, seed, pool) for seed in seeds[shared_out:])


def check_lessons(
    paths: Sequence[Path], seeds: Sequence[int], overrides: Mapping[str, object], jobs: int
) -> int:
    loaded = {
        path: replace(load_experiment(path, overrides=overrides), ghosts=()) for path in paths
    }
    lessons = {
        path: experiment for path, experiment in loaded.items() if claimed_slides(experiment)
    }
    if not lessons:
        raise InputError("there is no [[beat]] with a check")
    failed, names = False, _named(paths)
    for path, experiment in lessons.items():
        check_experiment(experiment)
        _note_faults(names[path], experiment)
    with Pool(jobs) as pool:
        for path, experiment in lessons.items():
            with located(name := names[path]):
                results = list(
                    terminal_bar(f"seeds of {name}", len(seeds)).over(
                        _findings(experiment, seeds, pool)
                    )
                )
            for findings in zip(*results, strict=True):
                held = sum(finding.holds for finding in findings)
                passes = held >= REQUIRED_SHARE * len(seeds)
                says = " ".join((findings[0].claim.says or findings[0].claim.check).split())
                failed |= not passes
                print(
                    f"{name}  {'ok' if passes else 'FAILED'}  {held}/{len(seeds)}  {says}",
                    flush=True,
                )
                for seed, finding in zip(seeds, findings, strict=True):
                    if not finding.holds:
                        print(f"    seed {seed}: {'; '.join(finding.measured)}")
    return CLAIM_FAILED if failed else 0


def export_lessons(
    paths: Sequence[Path], file: Path, overrides: Mapping[str, object], jobs: int, handout: bool
) -> int:
    lessons = [load_experiment(path, overrides=overrides) for path in paths]
    names = _named(paths)
    for path, experiment in zip(paths, lessons, strict=True):
        _note_faults(names[path], experiment)
    make_folder(file.parent)
    check_replaceable(file)
    start_qt(window=False)
    from normlab.gui.figures.exports import run_here, write_lecture
    from normlab.gui.look.coverage import font_notes

    with Pool(jobs) as pool, terminal_bar("lessons", len(lessons)) as bar:
        texts = run_here(write_lecture(lessons, file, pool, None, handout), bar.show)
    for remark in font_notes(texts):
        note(remark)
    print(f"Wrote {file}")
    return 0
