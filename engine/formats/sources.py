"""Finding lessons and lectures by their paths and ids."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from normlab.engine.base.errors import InputError, unknown
from normlab.engine.base.files import RESOURCES, decode, read_bytes
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.decks import is_deck
from normlab.engine.formats.experiment_file import read_experiment
from normlab.engine.formats.limits import MAX_EXPERIMENT_BYTES
from normlab.engine.formats.migrations import IDS_BY_NUMBER
from normlab.engine.formats.schema import TITLE
from normlab.engine.formats.syntax import decode_toml, parse_toml

_LESSONS, _LECTURES = RESOURCES / "lessons", RESOURCES / "lectures"
_WHAT_IFS = RESOURCES / "what-ifs"
BUILT_IN_LECTURE = _LECTURES / "1-post-to-pre-norm.toml"
HOMEWORK = RESOURCES / "homework"  # a lecture of its own, with one file for each exercise
LAB = "lab"  # the source that the Lab opens
LAB_FILE = RESOURCES / f"{LAB}.toml"


def toml_files(folder: Path) -> list[Path]:
    def natural(path: Path) -> list[str | int]:  # 2 comes before 10
        parts = re.split(r"(\d+)", path.stem.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    try:
        paths = [p for p in folder.iterdir() if p.suffix.lower() == ".toml" and p.name[0] != "."]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    return sorted(paths, key=natural)


@cache
def what_ifs() -> list[Path]:
    """The lessons that each answer one question from the floor, which is their title."""
    return toml_files(_WHAT_IFS)


@cache
def built_in_lessons() -> list[Path]:
    return [*toml_files(_LESSONS), *what_ifs()]


def built_in_lectures() -> list[Path]:
    """Those that are taught, which the exercises are not."""
    return toml_files(_LECTURES)


@cache
def exercises() -> list[Path]:
    return toml_files(HOMEWORK)


def named_lectures() -> list[Path]:
    """All that open by name. Practice offers the exercises, and the menus offer the rest."""
    return [*built_in_lectures(), HOMEWORK]


def is_built_in(path: Path) -> bool:
    folders = (_LESSONS, _WHAT_IFS, _LECTURES, HOMEWORK)
    return path in (HOMEWORK, LAB_FILE) or path.parent in folders


def lesson_id(path: Path) -> str:
    """The file's name without its leading number."""
    return re.sub(r"^\d+[-_ .]+", "", path.stem) or path.stem


@cache
def built_in_by_id() -> dict[str, Path]:
    """Every built-in experiment, by its id."""
    return {lesson_id(path): path for path in (*built_in_lessons(), *exercises(), LAB_FILE)}


def table_in(path: Path) -> dict[str, Any]:
    data = read_bytes(path, MAX_EXPERIMENT_BYTES)
    decoded = (
        decode(data, path.name, "utf-8") if is_built_in(path) else decode_toml(data, path.name)
    )
    return parse_toml(decoded.text)


def is_lecture(path: Path) -> bool:
    if path.is_dir() or is_deck(path):
        return True
    if path.suffix.lower() == ".toml" and path.parent not in (_LESSONS, _WHAT_IFS):
        with suppress(InputError):  # reading it as an experiment will say what is wrong
            return any(key.casefold() == "lessons" for key in table_in(path))
    return False


def lesson_title(lesson: Path) -> str:
    """One that has no title, or cannot be read, goes by its file's name."""
    with suppress(InputError):
        if title := TITLE.parse("title", table_in(lesson).get("title", "")):
            return str(title)
    return lesson_id(lesson).replace("-", " ")


def resolve_source(source: str | os.PathLike[str]) -> Path:
    """The file that a path, `lab`, or a built-in lesson's or lecture's id stands for."""
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))
    if os.path.isfile(path):
        return path
    if lesson := built_in_by_id().get(name.casefold()):
        return lesson
    lectures = {lesson_id(each): each for each in named_lectures()}
    if name.casefold() in lectures and not path.is_dir():
        return lectures[name.casefold()]
    if path.suffix or os.sep in name or os.path.exists(path):
        return path  # reading it will say what is wrong
    if meant := IDS_BY_NUMBER.get(name.casefold()):
        raise InputError(f'a lesson is named by its id, not its number: write "{meant}"')
    raise unknown("file or lesson", name, [*built_in_by_id(), *lectures])


def load_experiment(
    source: str | os.PathLike[str], *, overrides: Mapping[str, object] | None = None
) -> Experiment:
    """From an experiment file, an exported PNG, `lab`, or the id of a built-in lesson.

    `overrides` are settings for every run, and win over the file.
    """
    if is_deck(path := resolve_source(source)):
        raise InputError(
            f"{path.name} is a PDF, which holds no experiment. To show its pages, open it in the "
            "window. Of NormLab's own figures, only a PNG holds its experiment"
        )
    if path.is_file() and is_lecture(path):
        raise InputError(f"{os.fspath(source)} is a lecture; name one of its lessons")
    return read_experiment(path).overridden(overrides or {})
