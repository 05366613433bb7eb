"""The user's work: the experiment on show, its file and its history. Nothing else owns it.

Work that is left for another file is set aside whole, and comes back with that file.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QSignalBlocker, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoGroup, QUndoStack

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import read_bytes
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.formats.experiment_file import (
    read_experiment,
    save_experiment,
)
from normlab.engine.formats.limits import MAX_EXPERIMENT_BYTES
from normlab.engine.formats.sources import is_built_in
from normlab.engine.text.corpus import slow_to_load
from normlab.engine.training.costs import check_experiment

_MERGE_SECONDS = 1.5


def digest_of(path: Path | None) -> str:
    """Return the hash of a file, or an empty string if it cannot be read."""
    with suppress(InputError):
        return hashlib.sha256(read_bytes(path, MAX_EXPERIMENT_BYTES)).hexdigest() if path else ""
    return ""


def check_if_quick(experiment: Experiment) -> None:
    """Check an experiment, unless its text is large. That is checked later, off this thread."""
    if not any(map(slow_to_load, experiment.all_settings)):
        check_experiment(experiment)


def _is_valid(experiment: Experiment) -> bool:
    try:
        check_if_quick(experiment)
    except InputError:
        return False
    return True


def new_name() -> str:
    return secrets.token_hex(8)


@dataclass(eq=False)
class WorkingCopy:
    """An experiment as edited in this window, and how it stands with its file."""

    experiment: Experiment
    saved: Experiment | None  # what its file held when last read or written, if that is known
    path: Path | None
    digest: str  # of the file that the edits began from
    history: QUndoStack
    name: str = field(default_factory=new_name)  # of its draft
    conflict: bool = False  # The file has changed too, and the user has yet to choose.
    missing: bool = False  # The file has gone.
    attached: bool = True  # It comes back with its file, as no other work has taken its place.

    @property
    def modified(self) -> bool:
        return self.missing or self.experiment != self.saved


class _Edit(QUndoCommand):
    def __init__(self, document: "Document", after: Experiment, text: str, merging: bool) -> None:
        super().__init__(text)
        self._document = document
        self.before = document.experiment
        self.after = after
        self._merging = merging
        self._at = time.monotonic()

    def id(self) -> int:
        return 1 if self._merging else -1

    def mergeWith(self, other: QUndoCommand) -> bool:
        """One drag, or one burst of typing, is one edit."""
        if not (
            isinstance(other, _Edit)
            and other.text() == self.text()
            and other._at - self._at < _MERGE_SECONDS
        ):
            return False
        self.after, self._at = other.after, other._at
        return True

    def redo(self) -> None:
        self._document.become(self.after)

    def undo(self) -> None:
        self._document.become(self.before)


class Document(QObject):
    opened = Signal()
    closing = Signal()  # it is about to be replaced
    edited = Signal()
    file_changed = Signal()  # its name, or how it stands with its file
    notice = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.edits = QUndoGroup(self)  # its active history is that of the work on show
        self.current = self._new_copy(Experiment(), None)
        self.previous: WorkingCopy | None = None
        self.held: WorkingCopy | None = None  # A detour will come back to it.
        self.copies = [self.current]  # with those set aside
        self.edits.setActiveStack(self.current.history)
        self._tried = ""  # the digest of the last change on disk, so that each is looked at once
        self._watcher = QFileSystemWatcher(self)
        self._settled = QTimer(self, singleShot=True, interval=200)  # Editors save in steps.
        self._watcher.fileChanged.connect(lambda: self._settled.start())
        self._watcher.directoryChanged.connect(lambda: self._settled.start())
        self._settled.timeout.connect(self.check_disk)

    @property
    def experiment(self) -> Experiment:
        return self.current.experiment

    @property
    def saved(self) -> Experiment | None:
        """The experiment that its file holds."""
        return None if self.current.missing else self.current.saved

    @property
    def path(self) -> Path | None:
        return self.current.path

    @property
    def conflict(self) -> bool:
        return self.current.conflict

    @property
    def modified(self) -> bool:
        return self.current.modified

    @property
    def own_file(self) -> Path | None:
        """The file that Save writes to. A built-in lesson has none."""
        return None if not self.path or is_built_in(self.path) else self.path

    # Moving between experiments

    def _new_copy(self, saved: Experiment | None, path: Path | None) -> WorkingCopy:
        history = QUndoStack(self.edits, undoLimit=500)
        self.edits.addStack(history)
        path = Path(os.path.abspath(path)) if path else None
        return WorkingCopy(saved or Experiment(), saved, path, digest_of(path), history)

    def copy_of(self, path: Path) -> WorkingCopy | None:
        """Find the work that this window has done on a file."""
        path = Path(os.path.abspath(path))
        return next((copy for copy in self.copies if copy.attached and copy.path == path), None)

    def open(
        self,
        saved: Experiment | None,
        path: Path | None,
        edited: Experiment | None = None,
        base: str | None = None,
        name: str = "",
    ) -> None:
        """Open the experiment `saved`, which was read from `path`.

        `edited` is unsaved work on it. That work began from a file whose digest was `base`, and is
        kept in the draft called `name`.
        """
        self.closing.emit()
        copy = self._new_copy(saved, path)
        copy.name = name or copy.name
        self._switch_to(copy)
        if edited and not saved:
            copy.experiment = edited
        elif edited and edited != saved:
            with QSignalBlocker(self):  # Undo then leads back to the file.
                copy.history.push(_Edit(self, edited, "Unsaved Edits", merging=False))
        if self.own_file and copy.modified and copy.digest and base not in (None, copy.digest):
            self._tried = copy.digest
            copy.digest = base or ""
            copy.conflict = True
        self.opened.emit()

    def resume(self, copy: WorkingCopy) -> None:
        """Go back to work that was set aside. Its file may have changed meanwhile."""
        self.closing.emit()
        self._switch_to(copy)
        with QSignalBlocker(self):  # so that it opens once, as the file now is
            self.check_disk()
        self.opened.emit()

    def _switch_to(self, copy: WorkingCopy) -> None:
        if copy is not self.current:
            self.previous = self.current
            self.current = copy
        if copy not in self.copies:
            self.copies.append(copy)
        self.edits.setActiveStack(copy.history)
        self._claim_file()
        for other in list(self.copies):
            reachable = other.attached and other.path and other.history.count()
            if not (other.modified or reachable or other in (copy, self.previous, self.held)):
                self.copies.remove(other)
                other.history.deleteLater()

    def _claim_file(self) -> None:
        for copy in self.copies:
            if self.path and copy.path == self.path:
                copy.attached = copy is self.current
        self._tried = ""
        self._watch()

    def keep_aside(self) -> None:
        """Keep the unsaved work as it now is among the recoverable, before an edit replaces it."""
        kept = (copy.experiment for copy in self.copies if copy is not self.current)
        if self.modified and self.experiment not in kept:
            copy = self._new_copy(self.current.saved, self.path)
            copy.experiment, copy.digest = self.experiment, self.current.digest
            copy.attached = False
            self.copies.append(copy)

    # Editing

    def versions(self) -> Iterator[Experiment]:
        """The experiment, and then all that Undo would lead to."""
        yield self.experiment
        history = self.current.history
        for index in reversed(range(history.index())):
            if isinstance(edit := history.command(index), _Edit):
                yield edit.before

    def edit(
        self, change: Callable[[Experiment], Experiment], text: str, merging: bool = False
    ) -> bool:
        """Apply an edit, or say why it is not valid and return False.

        `text` follows "Undo" in the menu. With `merging`, a quick repeat joins the last edit.
        """
        try:
            after = change(self.experiment)
            try:
                check_if_quick(after)
            except InputError:
                if _is_valid(self.experiment):  # One that was broken already is mended in steps.
                    raise
        except InputError as error:
            self.notice.emit(str(error))
            return False
        if after != self.experiment:
            self.current.history.push(_Edit(self, after, text, merging))
        return True

    def become(self, experiment: Experiment) -> None:
        """Replace the experiment. Only the undo stack calls this."""
        self.current.experiment = experiment
        self.edited.emit()

    # The file

    def save(self, path: Path) -> None:
        save_experiment(self.experiment, path, typed=self.path, keep_comments=bool(self.path))
        self.current.path = Path(os.path.abspath(path))
        self._agree_on(self.experiment, digest_of(path))
        self._claim_file()
        self.file_changed.emit()

    def follow_file(self, old: Path, new: Path) -> None:
        """The work on one file has been saved as another, and goes on there."""
        if copy := self.copy_of(old):
            copy.path, copy.digest, copy.saved = new, digest_of(new), copy.experiment
            with suppress(InputError):  # The new file names copies of its texts.
                if (saved := read_experiment(new)) != copy.experiment:
                    copy.saved = copy.experiment = saved
            if copy is self.current:
                self._claim_file()
                self.become(copy.experiment)

    def _agree_on(self, saved: Experiment | None, digest: str) -> None:
        copy = self.current
        copy.saved = saved
        copy.digest = digest
        copy.conflict = False
        copy.missing = False
        self._tried = ""

    def _watch(self) -> None:
        if watched := self._watcher.files() + self._watcher.directories():
            self._watcher.removePaths(watched)
        if path := self.own_file:  # its folder too, since editors replace a file
            self._watcher.addPaths([str(path), str(path.parent)])

    def check_disk(self) -> None:
        """Take up a changed file if there are no edits here, and otherwise ask."""
        if not (path := self.own_file):
            return
        self._watch()
        copy = self.current
        digest = digest_of(path)
        copy.missing = not os.path.exists(path)
        if copy.missing or digest == copy.digest:
            copy.conflict = False
            self._tried = ""
        elif digest != self._tried or not copy.conflict:
            copy.conflict = True
            self._tried = digest
            if not copy.modified:
                self.take_file()
            else:
                self._settle_if_harmless(path, digest)
        self.file_changed.emit()

    def _settle_if_harmless(self, path: Path, digest: str) -> None:
        """There is nothing to ask if only comments have changed, or both made the same edit."""
        with suppress(InputError):
            theirs = read_experiment(path)
            for known in (self.experiment, self.saved):
                if theirs == known:
                    self._agree_on(known, digest)

    def take_file(self) -> None:
        """Load the file as an edit like any other, so that Undo brings back what was here."""
        assert self.path
        try:
            digest = digest_of(self.path)
            theirs = read_experiment(self.path)
        except InputError as error:
            self.notice.emit(str(error))
            return
        ids = {
            plan.name: run.id
            for plan, run in zip(self.experiment.plans, self.experiment.runs, strict=True)
        }
        runs = [
            replace(run, id=ids.get(plan.name, run.id))
            for plan, run in zip(theirs.plans, theirs.runs, strict=True)
        ]
        saved = replace(theirs, runs=tuple(runs))
        self._agree_on(saved, digest)
        if self.modified:
            self.current.history.push(_Edit(self, saved, "Reload", merging=False))
        self.file_changed.emit()

    def keep_mine(self) -> None:
        self._agree_on(None, digest_of(self.path))
        self.file_changed.emit()
