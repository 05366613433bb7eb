"""The `lessons` command: listing them, checking their claims, and writing them as a PDF."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from normlab.engine.base.errors import InputError, located
from normlab.engine.base.files import cannot_write, check_replaceable, make_folder
from normlab.engine.base.pool import InPlace, Pool
from normlab.engine.claims.beat_checks import lesson_faults
from normlab.engine.claims.expressions import Finding
from normlab.engine.claims.rerun import REQUIRED_SHARE, check_lesson, claimed_slides
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.decks import DeckPage, check_not_a_deck, creator_of
from normlab.engine.formats.lectures import Item, Outline
from normlab.engine.formats.sources import lesson_id, load_experiment
from normlab.engine.training.costs import check_experiment
from normlab.gui.desktop.system import start_qt
from normlab.gui.terminal.progress import note, terminal_bar

CLAIM_FAILED, BAD_DECK = 1, 2


def _named(items: Sequence[Item]) -> dict[Path, str]:
    """Name each lesson by its id, or by its file where ids are shared."""
    paths = [item for item in items if isinstance(item, Path)]
    ids = Counter(map(lesson_id, dict.fromkeys(paths)))
    return {path: lesson_id(path) if ids[lesson_id(path)] == 1 else path.stem for path in paths}


def _note_faults(name: str, experiment: Experiment) -> None:
    for fault in lesson_faults(experiment):
        note(f"{name}: {fault}")


def _stretches(items: Sequence[Item]) -> Iterator[tuple[Item, int]]:
    """Each lesson, and the first of each row of consecutive pages, with how many there are."""

    def key(place: int) -> object:
        item = items[place]
        return (item.deck, item.number - place) if isinstance(item, DeckPage) else item

    for _, group in groupby(range(len(items)), key):
        places = list(group)
        yield items[places[0]], len(places)


def list_lessons(items: Sequence[Item]) -> None:
    names = _named(items) | {i.deck: i.deck.name for i in items if isinstance(i, DeckPage)}
    width = max(map(len, names.values()))
    for item, length in _stretches(items):
        if isinstance(item, DeckPage):
            last = item.number + length - 1
            pages = f"pages {item.number}-{last}" if length > 1 else f"page {last}"
            print(f"{names[item.deck]:{width}}  {pages}")
        else:
            experiment = load_experiment(item)
            print(f"{names[item]:{width}}  {experiment.title}")
            _note_faults(names[item], experiment)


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
    items: Sequence[Item], seeds: Sequence[int], overrides: Mapping[str, object], jobs: int
) -> int:
    names = _named(items)
    loaded = {
        path: replace(load_experiment(path, overrides=overrides), ghosts=()) for path in names
    }
    lessons = {
        path: experiment for path, experiment in loaded.items() if claimed_slides(experiment)
    }
    if not lessons:
        raise InputError("there is no [[beat]] with a check")
    failed = False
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


def check_pdf_target(target: Path, outline: Outline) -> None:
    """In `--pdf lec/*.toml` or `--pdf deck.pdf`, an intended source is the file to write."""
    check_not_a_deck(target, outline.decks)
    if not os.path.isfile(target):
        return
    try:
        with target.open("rb") as file:
            start = file.read(5)
    except OSError as error:
        raise cannot_write(target, error) from error
    is_source = os.path.realpath(target) in [
        os.path.realpath(entry) for entry in outline.entries if isinstance(entry, Path)
    ]
    if is_source or target.suffix.lower() == ".toml" or start not in (b"%PDF-", b""):
        raise InputError(
            f"--pdf would overwrite {target}, which is not a PDF. "
            "Name the file to write first, as in --pdf lecture.pdf"
        )
    if start and not creator_of(target).startswith("NormLab"):
        raise InputError(
            f"--pdf would overwrite {target}, which NormLab did not write. "
            "Name another file to write, or delete that one first"
        )


def export_lessons(
    items: Sequence[Item], file: Path, overrides: Mapping[str, object], jobs: int, handout: bool
) -> None:
    names = _named(items)
    lessons = {path: load_experiment(path, overrides=overrides) for path in names}
    for path, experiment in lessons.items():
        _note_faults(names[path], experiment)
    parts = [item if isinstance(item, DeckPage) else lessons[item] for item in items]
    make_folder(file.parent)
    check_replaceable(file)
    start_qt(window=False)
    from normlab.gui.figures.exports import run_here, write_lecture
    from normlab.gui.look.coverage import font_notes

    total = sum(isinstance(item, Path) for item in items)
    with Pool(jobs) as pool, terminal_bar("lessons", total) as bar:
        texts = run_here(write_lecture(parts, file, pool, None, handout), bar.show)
    for remark in font_notes(texts):
        note(remark)
    print(f"Wrote {file}")
