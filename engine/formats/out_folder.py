"""A command's --out folder. Its own earlier output is replaced, and all else moved aside."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from normlab.engine.base.files import cannot_write, check_replaceable, make_folder, unused_path
from normlab.engine.formats.outputs import write_json
from normlab.engine.formats.sweep_results import SUMMARY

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
}


def _hash(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _in_the_way(folder: Path, *commands: str) -> list[Path]:
    pattern = "|".join(_OUTPUTS[command] for command in commands)
    return sorted(path for path in folder.iterdir() if re.fullmatch(pattern, path.name, re.I))


def _read_record(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / RECORD).read_bytes()))
    return {}


@contextmanager
def results_folder(
    folder: Path, command: str, source: Path, tell: Callable[[str], None]
) -> Iterator[Path]:
    """A scratch folder to write into. Its files reach `folder` together, if the work ends well."""
    make_folder(folder)
    for path in _in_the_way(folder, command):
        check_replaceable(path)
    # Files in two folders may share a name. The hash keeps the user's folders out of the record.
    origin = hashlib.sha256(os.fsencode(os.path.realpath(source))).hexdigest()

    def stamp(path: Path) -> str:
        return f"{command} {origin} {_hash(path)}"

    try:
        with tempfile.TemporaryDirectory(prefix=".normlab-", dir=folder) as scratch:
            yield Path(scratch)
            record, old = _read_record(folder), _in_the_way(folder, command)
            own = [path for path in old if record.get(path.name) == stamp(path)]
            if folder / SUMMARY in old and folder / SUMMARY not in own:  # its fellows go with it
                old = _in_the_way(folder, "run", "sweep")
            if others := [path for path in old if path not in own]:
                (aside := unused_path(folder / "earlier")).mkdir()
                for path in others:
                    path.rename(aside / path.name)
                tell(f"Moved {', '.join(path.name for path in others)} aside, into {aside}.")
            for path in own:
                path.unlink()
            for path in Path(scratch).iterdir():
                record[path.name] = stamp(path)
                path.replace(folder / path.name)
            write_json(folder / RECORD, record)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(Path(error.filename or folder), error) from error
