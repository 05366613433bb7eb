"""Fetching released models into Hugging Face's usual cache.

A finished file stands in its snapshot, as in any cache without links.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from normlab.engine.base.files import MEGABYTE
from normlab.engine.pretrained.releases import (
    RELEASES,
    cache_root,
    has_full_size,
    is_intact,
    model_folder,
    place_of,
    protect_from_pruning,
)
from normlab.engine.pretrained.transfer import (
    PATIENCE,
    DownloadFailed,
    Interrupted,
    cut_off,
    host,
    rest_of,
)

RETRY_WAITS = (0.5, 1.0, 2.0, 4.0)  # seconds before each new attempt, while none gets any further
_LONGEST_WAIT = 60  # seconds; a server that asks for more is not waited for


class Progress(NamedTuple):
    done: int  # bytes, with those from earlier attempts
    total: int


def megabytes(size: int) -> str:
    return f"{-(-size // MEGABYTE):,} MB"


def files_to_fetch(names: Iterable[str]) -> list[tuple[str, str]]:
    """Each missing or damaged file, after its release's name. This reads those that are there."""
    protect_from_pruning()
    return [(n, file) for n in names for file in RELEASES[n].files if not is_intact(n, file)]


def bytes_to_fetch(files: Iterable[tuple[str, str]]) -> int:
    return sum(RELEASES[name].files[file].size - _kept(name, file) for name, file in files)


def absent_files(names: Iterable[str]) -> list[tuple[str, str]]:
    """As `files_to_fetch`, but quick, and so blind to damage that keeps a file's size."""
    return [(n, file) for n in names for file in RELEASES[n].files if not has_full_size(n, file)]


def download(files: Sequence[tuple[str, str]]) -> Generator[Progress, None, None]:
    """It yields many times a second. Closing it cancels, and the next call resumes."""
    sizes = [RELEASES[name].files[file].size for name, file in files]
    have = [_kept(name, file) for name, file in files]
    if not files:
        return
    yield Progress(sum(have), sum(sizes))
    with _writing():
        cache_root().mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(cache_root()).free) < (needed := bytes_to_fetch(files)):
            raise DownloadFailed(
                f"the download needs {megabytes(needed)}, but the disk of {cache_root()} has only "
                f"{free // MEGABYTE:,} MB free; make room, or set HF_HOME to a folder elsewhere"
            )
        for index, (name, file) in enumerate(files):
            with closing(_fetch(name, file)) as counts:
                for count in counts:
                    have[index] = count
                    yield Progress(sum(have), sum(sizes))


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DownloadFailed(
            f"cannot write into {cache_root()}: {error.strerror or error}; put that right, or set "
            "HF_HOME to a folder elsewhere. What has arrived is kept"
        ) from error


def _unfinished(name: str, file: str) -> Path:
    return model_folder(name) / "blobs" / f"{RELEASES[name].files[file].sha256}.normlab.incomplete"


def _kept(name: str, file: str) -> int:
    """How many bytes an earlier attempt left."""
    try:
        return min(_unfinished(name, file).stat().st_size, RELEASES[name].files[file].size)
    except OSError:
        return 0


def _fetch(name: str, file: str) -> Generator[int, None, None]:
    """Yields how many of its bytes are here. Another NormLab may be fetching the same file."""
    from filelock import FileLock, Timeout

    unfinished, place = _unfinished(name, file), place_of(name, file)
    locks = cache_root() / ".locks" / model_folder(name).name
    for folder in (unfinished.parent, place.parent, locks):
        folder.mkdir(parents=True, exist_ok=True)
    protect_from_pruning()
    lock = FileLock(locks / f"{unfinished.stem}.lock", thread_local=False)
    while not lock.is_locked:
        with suppress(Timeout):
            lock.acquire(timeout=PATIENCE)
        if not lock.is_locked:
            yield _kept(name, file)
    try:
        if not is_intact(name, file):
            yield from _complete(name, file)
            os.replace(unfinished, place)
    finally:
        lock.release()
    yield RELEASES[name].files[file].size


def _complete(name: str, file: str) -> Generator[int, None, None]:
    """Until the unfinished file is whole, and has the pinned hash."""
    release, unfinished = RELEASES[name], _unfinished(name, file)
    size, sha256 = release.files[file]
    resumed = _kept(name, file) > 0
    yield from _append_all(name, file)
    digest = hashlib.sha256()
    with unfinished.open("rb") as stream:
        while block := stream.read(8 * MEGABYTE):
            digest.update(block)
            yield size
    if digest.hexdigest() == sha256:
        return
    unfinished.unlink()
    if not resumed:
        raise DownloadFailed(
            f"{release.label}'s {file} arrived damaged from {host()}, and was thrown away; if this "
            "network has a sign-in page, sign in, and then try again"
        )
    yield from _complete(name, file)  # the damage may have been in the part that was kept


def _append_all(name: str, file: str) -> Generator[int, None, None]:
    """Asks again after passing trouble, and yields while it waits."""
    waits = iter(RETRY_WAITS)
    while (before := _kept(name, file)) < RELEASES[name].files[file].size:
        try:
            yield from _append(name, file)
        except Interrupted as trouble:
            if (kept := _kept(name, file)) > before:
                waits = iter(RETRY_WAITS)
            if (wait := next(waits, None)) is None or trouble.retry_after > _LONGEST_WAIT:
                raise
            until = time.monotonic() + max(wait, trouble.retry_after)
            while time.monotonic() < until:
                time.sleep(PATIENCE)
                yield kept


def _append(name: str, file: str) -> Generator[int, None, None]:
    size, unfinished = RELEASES[name].files[file].size, _unfinished(name, file)
    with unfinished.open("ab") as stream, closing(rest_of(name, file, unfinished)) as arrivals:
        for block in arrivals:
            stream.write(block or b"")
            if stream.tell() > size:
                return  # it is not the file that was pinned, as its hash will show
            yield stream.tell()
        stream.flush()
        os.fsync(stream.fileno())
        if stream.tell() < size:
            raise cut_off(name, "the connection was closed early")
