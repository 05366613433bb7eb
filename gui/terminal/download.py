"""The `download` command, and fetching what another command needs."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from normlab.engine.base.errors import InputError, unknown
from normlab.engine.base.files import MEGABYTE
from normlab.engine.formats.lectures import Item, find_lessons
from normlab.engine.formats.sources import lesson_id, load_experiment, resolve_source
from normlab.engine.pretrained.config import ModelSource
from normlab.engine.pretrained.download import bytes_to_fetch, download, files_to_fetch, megabytes
from normlab.engine.pretrained.releases import RELEASES, cache_root, labels, model_folder
from normlab.engine.pretrained.transfer import host
from normlab.gui.terminal.progress import note, terminal_bar


def fetch(names: Sequence[str]) -> None:
    """It says nothing, and touches no network, if they are all here and whole."""
    if not (files := files_to_fetch(names)):
        return
    note(
        f"downloading {labels(name for name, _ in files)} ({megabytes(bytes_to_fetch(files))}) "
        f"from {host()} into {cache_root()}. Ctrl+C stops, and the same command resumes"
    )
    total = sum(RELEASES[name].files[file].size for name, file in files)
    with terminal_bar("MB", math.ceil(total / MEGABYTE)) as bar, closing(download(files)) as steps:
        for progress in steps:
            bar.show(progress.done // MEGABYTE)


def download_models(typed: Sequence[str]) -> int:
    names = [ModelSource(4096).parse("NAME", each) for each in typed]
    for name in names:
        if name not in RELEASES:
            raise unknown("model", name, RELEASES)
    if not names:
        names = [
            name for path in find_lessons([]) for name in load_experiment(path).releases_used()
        ]
    names = list(dict.fromkeys(names))
    fetch(names)
    for name in names:
        print(f"{RELEASES[name].label} is ready, in {model_folder(name)}")
    return 0


def lessons_with_models(
    items: Sequence[Item], sources: Sequence[str], overrides: Mapping[str, object]
) -> list[Item]:
    """A lesson that is asked for by name gets its models. Any other that lacks them is left out."""
    named, kept = set(map(resolve_source, sources)), []
    for item in items:
        if isinstance(item, Path):
            names = load_experiment(item, overrides=overrides).releases_used()
            if item in named:
                fetch(names)
            elif lacking := list(dict.fromkeys(name for name, _ in files_to_fetch(names))):
                note(
                    f"skipping {lesson_id(item)}, which needs {labels(lacking)}; "
                    f"run `normlab download {' '.join(lacking)}` first to include it"
                )
                continue
        kept.append(item)
    if not kept:
        raise InputError("every one of these lessons needs a download first")
    return kept
