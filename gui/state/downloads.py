"""Getting the released models: what the user is being asked, and the download under way."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.formats.experiment_file import read_experiment
from normlab.engine.pretrained.download import (
    Progress,
    absent_files,
    bytes_to_fetch,
    download,
    files_to_fetch,
)
from normlab.engine.pretrained.releases import RELEASES, is_downloaded, labels
from normlab.gui.desktop.log import describe
from normlab.gui.state.threads import Job, Yielded

FOR_RUNS, FOR_LECTURE, ON_REQUEST = "runs", "lecture", "request"  # why the user is asked


@lru_cache(maxsize=256)
def _releases_in(path: Path, modified: int) -> list[str]:
    return read_experiment(path).releases_used()


def releases_of_lesson(path: Path) -> list[str]:
    with suppress(InputError, OSError):  # Opening it will say what is wrong.
        return _releases_in(path, path.stat().st_mtime_ns)
    return []


def _survey(lessons: Sequence[Path]) -> Generator[None, None, list[str]]:
    names = []
    for path in lessons:
        yield
        names += releases_of_lesson(path)
    return names


def _verify(names: Sequence[str]) -> Generator[None, None, list[tuple[str, str]]]:
    files = []
    for name in names:
        yield
        files += files_to_fetch([name])
    return files


def _get(names: Sequence[str]) -> Generator[Progress | None, None, None]:
    yield from download((yield from _verify(names)))


class Downloads(QObject):
    """Whatever reads a whole file, or uses the network, runs on another thread."""

    changed = Signal()
    arrived = Signal(object)  # the names of the models that can now be used
    ready = Signal(str)  # the same, as news

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.names: list[str] = []  # those on offer, or on their way
        self.reason = ""
        self.progress: Progress | None = None  # None until the user has agreed
        self.failure = ""
        self._declined: set[tuple[str, str]] = set()  # each name, with why it was offered
        self._damaged: set[tuple[str, str]] = set()
        self._job: Job | None = None
        self._on_result: dict[Job, Callable[[Yielded], None]] = {}

    @property
    def running(self) -> bool:
        return self._job is not None

    @property
    def size(self) -> int:
        """The bytes still to come, as far as that is known without reading a file."""
        damaged = (each for each in self._damaged if each[0] in self.names)
        return bytes_to_fetch({*absent_files(self.names), *damaged})

    @property
    def mending(self) -> bool:
        return any(name in self.names for name, _ in self._damaged)

    def lacking(self, names: Iterable[str]) -> list[str]:
        """List the models that are missing, or that `verify` has found damaged. It is quick."""
        damaged = {name for name, _ in self._damaged}
        return [name for name in dict.fromkeys(names) if name in damaged or not is_downloaded(name)]

    # Asking

    def offer(self, names: Iterable[str], reason: str) -> None:
        """Offer the models that are lacking, unless they were declined for the same reason.

        A download that has begun keeps its place.
        """
        lacking = self.lacking(names)
        unasked = any((name, reason) not in self._declined for name in lacking)
        held = self.progress is not None or (self.reason == ON_REQUEST and reason != ON_REQUEST)
        if unasked and not held and (lacking, reason) != (self.names, self.reason):
            self.names = lacking
            self.reason = reason
            self.changed.emit()

    def follow_runs(self, names: Sequence[str]) -> None:
        """Make the offer come and go with the runs that need these models."""
        if self.reason == FOR_RUNS and self.progress is None and self.lacking(names) != self.names:
            self._clear()
        self.offer(names, FOR_RUNS)

    def offer_for_lecture(self, lessons: Sequence[Path]) -> None:
        def surveyed(report: Yielded) -> None:
            if not self.names:
                self.offer(report.result, FOR_LECTURE)

        self._on_result[Job(_survey(list(lessons)), self._inspected)] = surveyed

    def verify(self, names: Sequence[str], reason: str) -> None:
        """Read these models' files through, and offer to get those that are missing or damaged."""

        def verified(report: Yielded) -> None:
            others = {each for each in self._damaged if each[0] not in names}
            damaged = set(report.result) - set(absent_files(names))
            self._damaged = others | damaged
            if reason == ON_REQUEST and not report.result:
                self._announce(list(names))
            elif damaged or reason != ON_REQUEST:  # A request has had its offer already.
                self.offer(names, reason)
            self.changed.emit()

        self._on_result[Job(_verify(names), self._inspected)] = verified

    def request(self, names: Sequence[str] = ()) -> None:
        """Offer these models, or all, because the user has asked."""
        if not self.running:
            self._clear()
            names = names or list(RELEASES)
            self.offer(names, ON_REQUEST)
            self.verify(names, ON_REQUEST)

    def _inspected(self, report: Yielded) -> None:
        if report.ended and (take := self._on_result.pop(report.job, None)):
            if report.error:
                describe(report.error)  # This logs it.
            elif report.result is not None:
                take(report)

    def dismiss(self) -> None:
        if self.reason != ON_REQUEST:
            self._declined.update((name, self.reason) for name in self.names)
        self._clear()

    def _clear(self) -> None:
        self.names = []
        self.reason = ""
        self.progress = None
        self.failure = ""
        self.changed.emit()

    # Downloading

    def start(self) -> None:
        if self.names and not self.running:
            self.progress = self.progress or Progress(0, self.size)
            self.failure = ""
            self._job = Job(_get(self.names), self._receive)
            self.changed.emit()

    def cancel(self) -> None:
        if self._job:
            self._job.stop()
            self._job = None
            self.changed.emit()

    def _receive(self, report: Yielded) -> None:
        if report.job is not self._job:
            return
        if report.items:
            self.progress = report.items[-1]
        if report.ended:
            self._job = None
            if report.error:
                self.failure = describe(report.error)
            elif not report.job.stopping.is_set():
                self._damaged = {each for each in self._damaged if each[0] not in self.names}
                self._announce(self.names)
        self.changed.emit()

    def _announce(self, names: list[str]) -> None:
        if not self.running:
            self._clear()
        self.arrived.emit(names)
        self.ready.emit(f"{labels(names)} can now be used, with no network")
