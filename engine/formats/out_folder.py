"""A command's --out folder. Nothing in it is deleted but the command's own, written again."""

import codecs
import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from normlab.engine.base.files import cannot_write, check_replaceable, make_folder, unused_path
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.outputs import write_json
from normlab.engine.formats.sweep_results import SUMMARY
from normlab.engine.settings.table import PATH_KEYS, is_path

RECORD = ".normlab-output.json"  # which command wrote what, with hashes
_FIGURES = r"\.(png|pdf|svg|gif)"
_OUTPUTS = {
    "run": (
        rf"summary\.json|(steps|ghosts|diagnostics|predictions)\.csv|state-\d+\.npz|"
        rf"weights-\d+\.safetensors|(loss|lab|"
        rf"signal|sublayer|inside|flow|tokens|drop|blocks|textbook|profile|heat-map){_FIGURES}"
    ),
    "sweep": rf"summary\.json|(sweep|edge)\.csv|(sweep|map|edge){_FIGURES}",
    "probe": rf"probe\.csv|probe{_FIGURES}",
    "mark": r"(marks|unread)\.csv",
    "practice": r"key\.csv|case-\d+\.toml",
}
# Every set of results has one of these files, with these bytes near its start.
_SIGNS = {SUMMARY: b'\n "runs": [', "probe.csv": b"run,depth,seed,"}


def is_marking_output(start: bytes) -> bool:
    """Tell by a file's first bytes whether `mark` wrote it."""
    return start.removeprefix(codecs.BOM_UTF8).startswith((b"student,score,", b"file,cause"))


def _hash(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _named_as_output(folder: Path, *commands: str) -> list[Path]:
    pattern = "|".join(_OUTPUTS[command] for command in commands)
    return [path for path in folder.iterdir() if re.fullmatch(pattern, path.name)]


def _read_record(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return dict(json.loads((folder / RECORD).read_bytes()))
    return {}


def _shows_results(path: Path) -> bool:
    if path.name in _SIGNS and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return _SIGNS[path.name] in file.read(200)
    return False


def _earlier_output(folder: Path, command: str, record: Collection[str]) -> set[Path]:
    """The files that could pass for this command's. `run` and `sweep` share summary.json."""
    named = _named_as_output(
        folder, *(("run", "sweep") if command in ("run", "sweep") else (command,))
    )
    # Results that were copied here, or that the window exported, have no record.
    if any(path.name not in record and _shows_results(path) for path in named):
        return set(named)
    return {path for path in named if path.name in record}


def _inputs(source: Path, experiment: Experiment) -> set[str]:
    """The real paths of the source, the texts and the pretrained weights."""
    paths = [source]
    for key in PATH_KEYS:
        values = [getattr(settings, key) for settings in experiment.all_settings]
        values += experiment.grid.axes.get(key, ()) if experiment.grid else ()
        for path in {Path(value) for value in values if is_path(key, value)}:
            paths += [path, *path.glob("*.safetensors")]
    return {os.path.realpath(path) for path in paths}


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """On Windows, files made in one of tempfile's folders would stay readable by no one else."""
    scratch = folder / f".normlab-{secrets.token_hex(6)}"
    try:
        scratch.mkdir()
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def results_folder(
    folder: Path,
    command: str,
    source: Path,
    experiment: Experiment | None,
    tell: Callable[[str], None],
) -> Iterator[Path]:
    """A scratch folder to write into. Its files reach `folder` together, if the work ends well."""
    make_folder(folder)
    for path in _named_as_output(folder, command):
        check_replaceable(path)
    # Files in two folders may share a name. The hash keeps the user's folders out of the record.
    origin = hashlib.sha256(os.fsencode(os.path.realpath(source))).hexdigest()
    inputs = _inputs(source, experiment) if experiment else set()

    def stamp(path: Path) -> str:
        return f"{command} {origin} {_hash(path)}"

    try:
        with _scratch_in(folder) as scratch:
            yield scratch
            record = _read_record(folder)
            written = {path.name: stamp(path) for path in scratch.iterdir()}
            in_the_way = {folder / name for name in written if os.path.lexists(folder / name)}
            replaced = {
                path
                for path in in_the_way
                if record.get(path.name) == stamp(path) and os.path.realpath(path) not in inputs
            }
            moved = sorted((in_the_way | _earlier_output(folder, command, record)) - replaced)
            aside = unused_path(folder / "earlier")
            if moved:
                aside.mkdir()
            for path in moved:
                path.rename(aside / path.name)
            kept = {name: record[name] for name in record if os.path.lexists(folder / str(name))}
            for name in written:
                (scratch / name).replace(folder / name)
            write_json(folder / RECORD, kept | written)
            if moved:
                tell(f"Moved {', '.join(path.name for path in moved)} aside, into {aside}.")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(Path(error.filename or folder), error) from error
