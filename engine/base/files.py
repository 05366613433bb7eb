"""Reading and writing users' files, with failures that say why."""

import codecs
import os
import re
import secrets
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count, filterfalse
from pathlib import Path
from typing import BinaryIO, NamedTuple

from normlab.engine.base.errors import InputError

RESOURCES = Path(__file__).resolve().parents[2] / "resources"
MEGABYTE = 1_000_000

_UNPACK, _SAVE = "Unpack it, and choose the text inside", "Save it as plain text (.txt)"
# What a file is and what to do with it, by a part of its media type. The first that fits counts.
_KINDS = {
    "pdf": ("a PDF", _SAVE),
    "epub": ("an e-book", _SAVE),
    "officedocument|opendocument": ("an office document", _SAVE),
    "/zip": ("a zip archive or a document such as .docx", "Unpack it, or save it as plain text"),
    "zip|zstd|xz|7z|rar|x-tar": ("a compressed file or an archive", _UNPACK),
    "parquet|arrow|sqlite": ("a table of data", "Save its text as plain text or as JSON Lines"),
}
_OTHER_ADVICE = (
    "Unpack an archive, and save a document as plain text. If it is text, name its `encoding`"
)


class Decoded(NamedTuple):
    text: str
    encoding: str  # empty for UTF-8


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder, not a file")
        if (size := path.stat().st_size) > limit:
            raise InputError(
                f"{path.name} is {size / MEGABYTE:,.1f} MB; the limit is {limit // MEGABYTE} MB"
            )
        with path.open("rb") as file:
            return file.read(size or limit)  # a pipe has no size
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _not_text(name: str, media_type: str) -> InputError:
    known = (entry for part, entry in _KINDS.items() if re.search(part, media_type))
    kind, advice = next(known, (f"a binary file ({media_type})", _OTHER_ADVICE))
    return InputError(f"{name} is {kind}, not plain text. {advice}")


def decode(
    data: bytes, name: str, encoding: str | None = None, among: Sequence[str] | None = None
) -> Decoded:
    """Text with every line ending as \\n. Without an encoding it is detected, `among` these.

    With an encoding, bytes that it cannot read become U+FFFD.
    """
    errors = "replace" if encoding else "strict"
    if encoding is None:
        import chardet  # launching on a built-in lesson does not wait for it

        found = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=among)
        if not (encoding := found["encoding"]):
            raise _not_text(name, found["mime_type"] or "")
    try:
        text = data.decode(encoding, errors).removeprefix("\ufeff")
    except UnicodeError as error:
        problem = f"{name} is damaged, or is not {encoding} text ({error})"
        if errors == "strict" and among is None:
            problem += f'. With `encoding = "{encoding}"`, the damaged bytes are replaced'
        raise InputError(problem) from error
    plain = codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig")
    return Decoded(text.replace("\r\n", "\n").replace("\r", "\n"), "" if plain else encoding)


def encoding_as_released(data: bytes) -> str | None:
    """What earlier releases took these bytes for. Their stored hashes are of that reading."""
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(data, encoding_era=era, max_bytes=len(data) or 1)["encoding"]


def count_damaged_bytes(data: bytes, encoding: str) -> int:
    """How many bytes the encoding cannot read. Spelled out, each takes four characters: \\xff."""
    spelled_out = len(data.decode(encoding, "backslashreplace"))
    return (spelled_out - len(data.decode(encoding, "ignore"))) // 4


def first_byte_outside_utf8(data: bytes) -> str:
    """Such as "byte 0xD1 on line 3", for a message. It is empty if there is none."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        return f"byte 0x{data[error.start]:02X} on line {line:,}"
    return ""


def cannot_write(path: Path, error: OSError) -> InputError:
    held = isinstance(error, PermissionError) and os.path.isfile(path)  # as Windows reports it
    advice = ". If another program, such as Excel, has it open, close it there" if held else ""
    return InputError(f"cannot write {path}: {error.strerror}{advice}")


def check_replaceable(path: Path) -> None:
    """Find out before the work, not after it."""
    try:
        if path.is_file():
            path.open("r+b").close()
    except OSError as error:
        raise cannot_write(path, error) from error


def _is_part_of_a_word(character: str) -> bool:
    """Hindi's vowel signs and Persian's half-space are, though they are no letters."""
    return unicodedata.category(character)[0] in "LMN" or character in "_\u200c\u200d"


def stem_for(title: str) -> str:
    """A title's words as a file's name, without an extension. It may be empty."""
    words = "".join(each if _is_part_of_a_word(each) else " " for each in title.lower()).split()
    return "-".join(word for word in words if any(map(str.isalnum, word)))[:40]


def unused_path(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(filterfalse(os.path.lexists, chain([path], numbered)))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    target = Path(os.path.realpath(path))  # write through a link, not over it
    temporary = target.parent / f".normlab-{secrets.token_hex(6)}.tmp"
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "a file has that name" if path.is_file() else error.strerror
        raise InputError(f"cannot make the folder {path}: {reason}") from error
    if not os.access(path, os.W_OK):
        raise InputError(f"cannot write into {path}: it is read-only")
