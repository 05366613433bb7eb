"""Finding the sheets among all that a course site exports: folders, zips and stray files."""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import MEGABYTE
from normlab.engine.formats.out_folder import is_marking_output
from normlab.engine.practice.answers import MAX_SHEET_BYTES, OtherTasks, Sheet, parse_sheet

MAX_ZIP_DEPTH = 3  # a student's zip, in the site's, in the lecturer's
MAX_INNER_ZIP_BYTES = 50 * MEGABYTE  # such a zip is unpacked in memory
MAX_INNER_ZIP_FILES = 2000
_ZIP_SIGNATURE = b"PK\x03\x04"
_IN_OFFICE_DOCUMENTS = {"[Content_Types].xml", "mimetype"}
_SYSTEM_FILES = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini"}
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError)


class HandedIn(NamedTuple):
    file: str
    sheet: Sheet


class Unread(NamedTuple):
    file: str
    cause: str
    student: str = ""  # if the file got as far as naming one


Found = HandedIn | Unread


def find_sheets(sources: Sequence[Path]) -> Iterator[Found]:
    """Every file once. A lone folder's files go by their paths within it."""
    if missing := [source for source in sources if not os.path.exists(source)]:
        raise InputError(f"there is no file or folder {missing[0]}")
    seen: set[str] = set()
    for source in sources:
        within = source if len(sources) == 1 and source.is_dir() else None
        yield from _on_disk(source, within, seen)


def _is_clutter(name: str) -> bool:
    """What a system or NormLab itself leaves in a folder."""
    return name.casefold() in _SYSTEM_FILES or name.startswith(("._", ".normlab-"))


def _on_disk(path: Path, within: Path | None, seen: set[str]) -> Iterator[Found]:
    if (real := os.path.realpath(path)) in seen:  # A link may lead round in a circle.
        return
    seen.add(real)
    name = (path.relative_to(within) if within else path).as_posix()
    name = name.encode(errors="replace").decode()  # A file's name need not be valid text.
    try:
        if path.is_dir():
            for inner in sorted(path.iterdir()):
                if not _is_clutter(inner.name):
                    yield from _on_disk(inner, within, seen)
        elif path.is_file():
            yield from _in_file(name, path.stat().st_size, lambda: path.open("rb"), 0)
        else:
            yield Unread(name, "it is not an ordinary file")
    except OSError as error:
        yield Unread(name, f"it cannot be read: {error.strerror}")


def _in_file(name: str, size: int, opened: Callable[[], IO[bytes]], depth: int) -> Iterator[Found]:
    """`depth` counts the zips around the file. Its name says nothing about what it is."""
    try:
        with opened() as file:
            start = file.read(200)
            if start.startswith(_ZIP_SIGNATURE):
                if depth == MAX_ZIP_DEPTH or (depth and size > MAX_INNER_ZIP_BYTES):
                    raise InputError("it is a zip too large or too deep in others. Unpack it")
                whole = io.BytesIO(start + file.read(size)) if depth else file
                yield from _in_zip(name, whole, depth + 1)
            elif size > MAX_SHEET_BYTES:
                raise InputError(f"at {size / MEGABYTE:,.1f} MB, it is too large to be answers")
            elif not is_marking_output(start):
                yield HandedIn(name, parse_sheet(start + file.read(size)))
    except OtherTasks as error:
        yield Unread(name, str(error), error.student)
    except InputError as error:
        yield Unread(name, str(error))
    except _DAMAGED_ZIP:
        yield Unread(name, "the zip is damaged or cut short")
    except RuntimeError:  # as zipfile reports both
        yield Unread(name, "the zip has a password or an unusual compression. Unpack it")
    except OSError as error:
        yield Unread(name, f"it cannot be read: {error.strerror or error}")


def _in_zip(name: str, file: IO[bytes], depth: int) -> Iterator[Found]:
    with zipfile.ZipFile(file) as archive:
        if _IN_OFFICE_DOCUMENTS.intersection(archive.namelist()):
            raise InputError("it is an office document, not the file that NormLab saved")
        if depth > 1 and len(archive.infolist()) > MAX_INNER_ZIP_FILES:
            raise InputError(f"it is a zip of over {MAX_INNER_ZIP_FILES:,} files. Unpack it")
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            inner = member.filename.replace("\\", "/")
            if not inner.endswith("/") and not any(map(_is_clutter, PurePosixPath(inner).parts)):
                opened = partial(archive.open, member)
                yield from _in_file(f"{name}/{inner}", member.file_size, opened, depth)
