"""Unsaved work on disk. Each working copy has its own draft, which stays until it is saved."""

import json
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QLockFile, QObject, QSysInfo, Qt, QTimer

from normlab.engine.base.errors import InputError, located
from normlab.engine.base.files import make_folder, write_atomically
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.experiment_file import parse_experiment, read_experiment, to_toml
from normlab.engine.formats.sources import (
    built_in_by_id,
    is_built_in,
    lesson_id,
)
from normlab.engine.formats.tables import to_table
from normlab.gui.desktop.folders import config_folder
from normlab.gui.state.document import Document, WorkingCopy, new_name

_WRITE_MILLISECONDS = 700
_RETRY_MILLISECONDS = 3000


class Draft(NamedTuple):
    name: str
    experiment: str  # as TOML
    path: str  # of its file, if it has one
    lesson: str  # the file's name, if that is a built-in lesson
    digest: str  # of that file as the edits began
    title: str = ""
    time: float = 0
    attached: bool = False  # it comes back with its lesson, without being asked for
    owner: str = ""  # the name of the lock of the window that wrote it

    @property
    def file(self) -> Path | None:
        return stored_path(self.path, self.lesson)


def stored_path(path: str, lesson: str) -> Path | None:
    """A built-in lesson is stored by name, since an upgrade may move it or renumber it."""
    if built_in := built_in_by_id().get(lesson_id(Path(lesson))):
        return built_in
    return Path(path) if path else None


def path_to_store(path: Path | None) -> tuple[str, str]:
    """Return the `path` and `lesson` from which `stored_path` finds this file again."""
    if not path:
        return "", ""
    if is_built_in(path):
        return "", path.name
    return str(path), ""


def _file(name: str, suffix: str = ".json") -> Path:
    return config_folder() / "drafts" / f"{name}{suffix}"


def _lock(name: str) -> QLockFile:
    lock = QLockFile(str(_file(name, ".lock")))
    lock.setStaleLockTime(0)  # It is stale only if its owner has died.
    return lock


def _is_locked(name: str) -> bool:
    lock = _lock(name)
    if lock.tryLock(0):
        lock.unlock()
        return False
    return lock.error() == QLockFile.LockError.LockFailedError


def _is_open_here(name: str) -> bool:
    """Whether a window on this computer holds this lock.

    Nobody can tell whether a window on another computer still runs.
    """
    if not _is_locked(name):
        return False
    try:
        # A lock's lines are its process, program, host name, and on some systems machine id.
        _, _, host, machine, *_ = _file(name, ".lock").read_bytes().split(b"\n")
    except (OSError, ValueError):
        return False
    if machine and (ours := bytes(QSysInfo.machineUniqueId().data())):
        return machine == ours
    return host.decode(errors="replace").casefold() == QSysInfo.machineHostName().casefold()


def write_draft(draft: Draft) -> None:
    make_folder(_file(draft.name).parent)
    write_atomically(
        _file(draft.name), json.dumps({"format": 1, **draft._asdict()}, indent=1).encode()
    )


def _read_draft(path: Path) -> Draft | None:
    """Read a draft, or return None if it is damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        stored = json.loads(path.read_bytes())
        texts = [str(stored[key]) for key in ("experiment", "path", "lesson", "digest", "title")]
        written = float(stored["time"])
        time.localtime(written)  # The menu must be able to show it.
        owner = Path(str(stored.get("owner") or path.stem)).name
        return Draft._make((path.stem, *texts, written, stored.get("attached") is True, owner))
    return None


def _draft_files() -> list[Path]:
    return sorted(_file("").parent.glob("*.json"))


def _newest_first(drafts: list[Draft]) -> list[Draft]:
    return sorted(drafts, key=lambda draft: -draft.time)


def recoverable() -> list[Draft]:
    """The drafts on disk that no window has, the newest first."""
    drafts = filter(None, map(_read_draft, _draft_files()))
    is_open_here = cache(_is_open_here)
    return _newest_first([draft for draft in drafts if not is_open_here(draft.owner)])


def attached_draft(path: Path) -> Draft | None:
    """Find the newest work that an earlier window left with this file."""
    return next((draft for draft in recoverable() if draft.attached and draft.file == path), None)


def damaged_drafts() -> list[Path]:
    """List the drafts that cannot be read. They stay, since their text may still be of use."""
    return [path for path in _draft_files() if not _read_draft(path) and path.exists()]


def experiment_in(draft: Draft) -> Experiment:
    with located(str(_file(draft.name))):
        return parse_experiment(draft.experiment)


def as_edited(document: Document, path: Path) -> Experiment:
    """Return a lesson as it would come up in this window, with its unsaved edits."""
    copy = document.copy_of(path)
    if copy and (copy.modified or copy is document.current):
        return copy.experiment
    if not copy and (draft := attached_draft(path)):
        return experiment_in(draft)
    return read_experiment(path)


class DraftKeeper(QObject):
    """Keeps a draft, under this window's lock, of every working copy that differs from its file."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.problem = ""  # for as long as some unsaved work is not safely on disk
        self._drafts: dict[str, tuple[object, Draft]] = {}  # each with the state that it holds
        self._unwritten: set[str] = set()
        self._owner = f"window-{new_name()}"
        self._lock = _lock(self._owner)
        self._released = False
        self._soon = QTimer(self, singleShot=True, interval=_WRITE_MILLISECONDS)
        # On Windows, the usual kind of timer waits for as long as the window has other events.
        self._soon.setTimerType(Qt.TimerType.PreciseTimer)
        self._retry = QTimer(self, singleShot=True, interval=_RETRY_MILLISECONDS)
        for moment in (self._soon.timeout, self._retry.timeout, document.closing):
            moment.connect(self.keep)
        for change in (document.edited, document.file_changed, document.opened):
            change.connect(self._keep_soon)

    def _keep_soon(self) -> None:
        if not (self._soon.isActive() or self._released):  # More typing must not put it off.
            self._soon.start()

    def keep(self) -> bool:
        """Write and delete drafts as needed. Return whether all this window's work is safe."""
        unsaved = {copy.name: copy for copy in self._document.copies if copy.modified}
        problem = ""
        for copy in unsaved.values():
            try:
                self._write(copy)
            except InputError as error:
                problem = f"Unsaved edits will not outlast this window: {error}"
        for name in self._drafts.keys() - unsaved.keys():
            self._delete(name)
        if problem != self.problem:
            self.problem = problem
            self._document.file_changed.emit()
        self._soon.stop()
        if problem:
            self._retry.start()
        return not problem

    def _draft_of(self, copy: WorkingCopy) -> Draft:
        state = (copy.experiment, copy.path, copy.digest, copy.attached)
        if copy.name not in self._drafts or self._drafts[copy.name][0] != state:
            draft = Draft(
                copy.name,
                to_toml(to_table(copy.experiment, str)),
                *path_to_store(copy.path),
                copy.digest,
                copy.experiment.title,
                time.time(),
                copy.attached,
                self._owner,
            )
            self._drafts[copy.name] = state, draft
            self._unwritten.add(copy.name)
        return self._drafts[copy.name][1]

    def _write(self, copy: WorkingCopy) -> None:
        draft = self._draft_of(copy)
        make_folder(_file(draft.name).parent)
        if not (self._lock.isLocked() or self._released):
            self._lock.tryLock(0)  # A drive that has no locks can still hold drafts.
        if draft.name in self._unwritten or not _file(draft.name).is_file():
            write_draft(draft)
            self._unwritten.discard(draft.name)

    def _delete(self, name: str) -> None:
        with suppress(OSError):  # The next call of `keep` tries again.
            _file(name).unlink(missing_ok=True)
            self._drafts.pop(name, None)

    def release(self) -> None:
        """The window is closing, so leave its drafts for another."""
        self.keep()
        self._released = True
        self._retry.stop()
        self._lock.unlock()

    def recoverable(self) -> list[Draft]:
        """List the work that this window has set aside, and the drafts that no window has."""
        document = self._document
        ours = {copy.name for copy in document.copies}
        aside = [copy for copy in document.copies if copy.modified and copy is not document.current]
        others = [draft for draft in recoverable() if draft.name not in ours]
        return _newest_first([*map(self._draft_of, aside), *others])

    def recover(self, draft: Draft) -> None:
        """Open a draft, even if its text or its file is missing."""
        document = self._document
        if copy := next((each for each in document.copies if each.name == draft.name), None):
            document.resume(copy)
            return
        edited = experiment_in(draft)
        saved = None
        with suppress(InputError):
            saved = read_experiment(draft.file) if draft.file else Experiment()
        # Another computer may still be writing to a locked draft, so its name is not taken.
        name = new_name() if _is_locked(draft.owner) else draft.name
        document.open(saved, draft.file, edited, draft.digest, name)
        if self.keep() and (name != draft.name or not document.modified):
            self._delete(draft.name)
