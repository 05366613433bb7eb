"""One request for a released model's file. Only this file uses the network.

`hf_hub_download` cannot be stopped part-way through a block, and throws an unfinished file away.
`http_stream_backoff` sleeps for as long as a server asks, and cannot be woken. So the bytes come
through the library's bare client, with its proxies, mirror and offline switch.
"""

import os
import queue
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlsplit

from normlab.engine.base.errors import InputError
from normlab.engine.pretrained.releases import HUB, RELEASES

PATIENCE = 0.05  # seconds between chances to cancel, however silent the network is
_PASSING_TROUBLE = (408, 429)  # besides the statuses from 500 up
_OFFLINE_SWITCHES = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")  # The library obeys both.


class DownloadFailed(InputError):
    """The message says why, and what to do about it."""


class Interrupted(DownloadFailed):
    """Asking again may help."""

    retry_after = 0.0  # the seconds for which the server has asked to be left alone


class _WrongFile(Exception):
    """Something else has answered in the hub's place."""


def host() -> str:
    """The hub, or the mirror that stands in for it."""
    return urlsplit(os.environ.get("HF_ENDPOINT", "")).netloc.rpartition("@")[2] or HUB


def rest_of(name: str, file: str, kept: Path) -> Generator[bytes | None, None, None]:
    """The bytes that follow those in `kept`, and None while waiting for them."""
    return _unblocked(_blocks(name, file, kept, kept.stat().st_size))


def _check_online(label: str) -> None:
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        true = constants.ENV_VARS_TRUE_VALUES
        on = [each for each in _OFFLINE_SWITCHES if os.environ.get(each, "").upper() in true]
        verb, them = ("are", "them") if len(on) > 1 else ("is", "it")
        raise DownloadFailed(
            f"{label} cannot be downloaded while {' and '.join(on) or 'offline mode'} {verb} set; "
            f"unset {them}, and start NormLab again"
        )


def _blocks(name: str, file: str, kept: Path, start: int) -> Generator[bytes, None, None]:
    """No account is needed, so no token is sent."""
    from huggingface_hub import constants, get_session, hf_hub_url

    release = RELEASES[name]
    _check_online(release.label)
    mirror = os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    url = hf_hub_url(release.repository, file, revision=release.revision, endpoint=mirror)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    try:
        with get_session().stream("GET", url, headers=headers, timeout=timeout) as response:
            if (status := response.status_code) in (200, 206):
                repeated = start if status == 200 else 0  # This server does not resume.
                due = release.files[file].size - start + repeated
                vouched = _has_length(response.headers, due)
                yield from _after(response.iter_bytes(), repeated, None if vouched else kept)
                return
    except _WrongFile:
        raise DownloadFailed(
            f"{host()} answered with something other than {release.label}'s {file}; if this "
            "network has a sign-in page, sign in, and then try again. What has arrived is kept"
        ) from None
    except Exception as error:  # its kinds depend on the version of the library
        raise cut_off(name, str(error) or "no answer") from error
    if status == 511:
        raise DownloadFailed("this network has a sign-in page (HTTP 511); sign in, and try again")
    if status >= 500 or status in _PASSING_TROUBLE:
        seconds = _retry_after(response.headers)
        when = f"in {seconds / 60:,.0f} minutes" if seconds >= 90 else "later"
        busy = Interrupted(f"{host()} is busy or out of order (HTTP {status}); try again {when}")
        busy.retry_after = seconds
        raise busy
    raise DownloadFailed(
        f"{host()} refused to give {release.label}'s {file} (HTTP {status}); try another network"
    )


def cut_off(name: str, reason: str) -> Interrupted:
    return Interrupted(
        f"cannot reach {host()} to download {RELEASES[name].label} ({reason}); "
        "check the network, and try again. What has arrived is kept"
    )


def _has_length(headers: Mapping[str, str], due: int) -> bool:
    """Whether an answer states the length that is due. A wrong length or a web page is refused."""
    length = None if "Content-Encoding" in headers else headers.get("Content-Length")
    is_page = "html" in headers.get("Content-Type", "").lower()
    if (length and int(length) != due) or (not length and is_page):
        raise _WrongFile
    return bool(length)


def _after(blocks: Iterator[bytes], repeated: int, original: Path | None) -> Iterator[bytes]:
    """Leaves out the bytes that are `repeated`, which must match the `original` if it is given."""
    done = 0
    for block in blocks:
        old = block[: max(0, repeated - done)]
        if old and original:
            with original.open("rb") as stream:
                stream.seek(done)
                if stream.read(len(old)) != old:
                    raise _WrongFile
        done += len(block)
        yield block[len(old) :]


def _retry_after(headers: Mapping[str, str]) -> float:
    """The header holds either seconds or a date."""
    value = headers.get("Retry-After", "")
    try:
        if value.isdigit():
            return float(int(value))
        return parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


def _unblocked(blocks: Generator[bytes, None, None]) -> Generator[bytes | None, None, None]:
    """The same blocks, and None while waiting for one. Nothing ever waits for their thread."""
    arrived: queue.Queue[bytes | Exception] = queue.Queue(64)
    abandoned = threading.Event()

    def hand_over(item: bytes | Exception) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                arrived.put(item, timeout=PATIENCE)
                return True
        return False

    def read() -> None:
        try:
            with closing(blocks):
                while hand_over(next(blocks)):
                    pass
        except Exception as error:  # StopIteration too
            hand_over(error)

    threading.Thread(target=read, name="download", daemon=True).start()
    try:
        while True:
            try:
                item = arrived.get(timeout=PATIENCE)
            except queue.Empty:
                yield None
                continue
            if isinstance(item, StopIteration):
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        abandoned.set()
