"""Experiment files on disk, and the experiment inside an exported figure."""

import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from normlab.engine.base.errors import InputError, located, shown
from normlab.engine.base.files import MEGABYTE, RESOURCES, decode, read_bytes, write_atomically
from normlab.engine.base.version import VERSION
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.configs import REFUSAL, is_config
from normlab.engine.formats.limits import MAX_EXPERIMENT_BYTES
from normlab.engine.formats.png_text import PNG_SIGNATURE, read_recipe
from normlab.engine.formats.schema import Table
from normlab.engine.formats.syntax import check_path, decode_toml, parse_toml
from normlab.engine.formats.tables import from_table, full_path, to_table
from normlab.engine.settings.borrowed import needs_translating
from normlab.engine.settings.custom_placement import custom_key
from normlab.engine.settings.spelling import parse_settings, setting_named
from normlab.engine.settings.table import PATH_KEYS

_MAX_FIGURE_BYTES = 100 * MEGABYTE  # The largest export has 67 MB of pixels.


def find_text(name: str, folders: Sequence[Path]) -> Path:
    """The named file in the first folder that has it; failing that, where it should have been."""
    spellings = [os.path.expanduser(name), os.path.expanduser(name.replace("\\", "/"))]
    candidates = [
        os.path.abspath(folder / spelling) for folder in folders for spelling in spellings
    ]
    return Path(next(filter(os.path.exists, candidates), candidates[0]))


def build_experiment(**table: Any) -> Experiment:
    """An experiment from the keys of an experiment file: `build_experiment(lr=1e-2, depth=12)`."""
    if isinstance(table.get("text"), os.PathLike):
        table["text"] = os.fspath(table["text"])
    return from_table(table, lambda name: find_text(name, [Path()]))


def parse_experiment(text: str, folders: Sequence[Path] = (Path(),)) -> Experiment:
    """`folders` are where the texts that it names may be."""
    table = parse_toml(text)
    runs = table.get("run")
    for entry in (table, *(runs if isinstance(runs, list) else ())):
        for key in PATH_KEYS:
            if isinstance(entry, dict) and isinstance(name := entry.get(key), str):
                check_path(name.strip("\n"))
    return from_table(table, lambda name: find_text(name, folders))


def parse_typed(key: str, value: str) -> dict[str, Any]:
    """One setting from a form or a command line. A text's path counts from the current folder."""
    values = parse_settings({key.strip(): value.strip().strip("\"'")})
    for path_key in values.keys() & PATH_KEYS.keys():
        values[path_key] = full_path(
            path_key, values[path_key], lambda name: find_text(name, [Path()])
        )
    return values


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """Settings from KEY=VALUE words. A borrowed name stays as typed, for `overridden`."""
    values: dict[str, Any] = {}
    with located("--set"):
        for assignment in assignments:
            key, equals, value = assignment.partition("=")
            if not equals:
                raise InputError(f"write KEY=VALUE, not {shown(assignment)}")
            key, value = key.strip(), value.strip().strip("\"'")
            given: dict[str, Any] = {key: value}
            if key != "repeats" and not needs_translating(key) and not custom_key(key, value):
                parsed = parse_typed(key, value)  # A bad value is refused at once.
                as_typed = key not in parsed or key in ("schedule", "architecture")
                given = given if as_typed and not parsed.keys() & PATH_KEYS else parsed
            replaced = set(map(setting_named, given)) - {None}
            values = {old: values[old] for old in values if setting_named(old) not in replaced}
            values |= given
    return values


def read_experiment(path: Path, text_folders: Sequence[Path] = ()) -> Experiment:
    """From an experiment file or an exported PNG, whatever its name."""
    data = read_bytes(path, _MAX_FIGURE_BYTES)
    is_figure = data.startswith(PNG_SIGNATURE)
    if not is_figure and len(data) > MAX_EXPERIMENT_BYTES:
        raise InputError(
            f"{path.name}: an experiment file has at most {MAX_EXPERIMENT_BYTES // MEGABYTE} MB"
        )
    built_in = RESOURCES in path.parents
    text, encoding = (
        ("", "")
        if is_figure
        else decode(data, path.name, "utf-8")
        if built_in
        else decode_toml(data, path.name)
    )
    with located(path.name):
        if not is_figure and path.suffix.lower() == ".png":
            raise InputError("this is not a PNG image")
        try:
            experiment = parse_experiment(
                read_recipe(data) if is_figure else text, [path.parent, *text_folders]
            )
        except InputError as error:
            if isinstance(error.__cause__, tomllib.TOMLDecodeError) and is_config(path):
                raise InputError(REFUSAL) from error
            raise
    note = [f"{path.name} was read as {encoding}."] if encoding else []
    return replace(experiment, remarks=(*experiment.remarks, *note))


def to_toml(table: Table) -> str:
    import tomlkit  # only saving needs it, so launching does not wait for it

    return tomlkit.dumps(table)


def portable_toml(experiment: Experiment) -> str:
    """For files that get passed on: a user's text is given by its file name, never its path."""
    table = to_table(experiment, lambda text: text.name)
    return to_toml({"format": table["format"], "made_with": f"NormLab {VERSION}"} | table)


def save_experiment(
    experiment: Experiment,
    path: str | os.PathLike[str],
    *,
    typed: Path | None = None,
    keep_comments: bool = True,
) -> None:
    """Save atomically, keeping the comments and spelling of `typed`, the file that the experiment
    came from. Without one, those of the file at `path` are kept.
    """
    from tomlkit.exceptions import TOMLKitError

    from normlab.engine.formats.toml_edit import is_quick_to_merge, merge, with_comments_of

    path = Path(path)
    folder = Path(os.path.abspath(path)).parent

    def relative(text: Path) -> str:
        try:
            return Path(os.path.relpath(text, folder)).as_posix()
        except ValueError:  # on another drive
            return text.as_posix()

    table = to_table(experiment, relative)
    text, old_text, line_end = to_toml(table), "", "\n"
    if not keep_comments:
        write_atomically(path, text.encode())
        return
    with suppress(InputError, TOMLKitError):  # then there is nothing typed to merge into
        old = read_bytes(typed or path, MAX_EXPERIMENT_BYTES)
        old_text, line_end = decode_toml(old, path.name).text, "\r\n" if b"\r" in old else "\n"
        if is_quick_to_merge(old_text) and is_quick_to_merge(text):
            merged = merge(old_text, _as_explicit_as(old_text, experiment, table, folder))
            if parse_experiment(merged, [folder]) == parse_experiment(text, [folder]):
                text = merged
    write_atomically(path, with_comments_of(old_text, text).replace("\n", line_end).encode())


def _as_explicit_as(old_text: str, experiment: Experiment, table: Table, folder: Path) -> Table:
    """The table, with the implied runs written out if the typed file lists its runs."""
    parse_experiment(old_text, [folder])  # only a valid file is merged into
    if "run" in table or not any(key.lower() == "run" for key in tomllib.loads(old_text)):
        return table
    return table | {"run": [dict(run.overrides) for run in experiment.runs]}
