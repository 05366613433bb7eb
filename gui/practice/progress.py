"""A student's answers on disk. Every change starts from the file, so two windows agree."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QLockFile

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import cannot_write, make_folder, unused_path
from normlab.engine.practice.answers import Answer, Sheet, read_sheet, write_sheet
from normlab.engine.practice.tasks import student_key
from normlab.gui.desktop.folders import config_folder

_LOCK_WAIT_MS = 1000
_SET_FILE = re.compile(r"set-([1-9]\d{0,5})(-spare)?\.json")


def answer_to(sheet: Sheet, task: int) -> Answer:
    """A task that has not been touched has an answer with no choice."""
    return next((each for each in sheet.answers if each.task == task), Answer(task, ""))


class Progress:
    """Each set is kept twice, so that one damaged file loses nothing."""

    def __init__(self, student: str, tell: Callable[[str], None]) -> None:
        self._student, self._tell = student, tell
        digest = hashlib.sha256(student_key(student).encode()).hexdigest()
        self.folder = config_folder() / "practice" / digest[:16]

    def _files(self, set_number: int) -> tuple[Path, Path]:
        return self.folder / f"set-{set_number}.json", self.folder / f"set-{set_number}-spare.json"

    def latest_set(self) -> int:
        found = (_SET_FILE.fullmatch(path.name) for path in self.folder.glob("set-*"))
        return max((int(each[1]) for each in found if each), default=1)

    def read(self, set_number: int) -> Sheet:
        with self._locked():
            return self._read(set_number)

    def begin(self, set_number: int) -> None:
        with self._locked():
            self._write(self._read(set_number))

    def update(self, set_number: int, task: int, change: Callable[[Answer], Answer]) -> Sheet:
        """Change the answer that is stored. If that cannot be written, nothing has changed."""
        with self._locked():
            sheet = self._read(set_number)
            before = answer_to(sheet, task)
            if (after := change(before)) != before:
                answers = [after, *(each for each in sheet.answers if each.task != task)]
                sheet = replace(sheet, answers=tuple(sorted(answers, key=lambda each: each.task)))
                self._write(sheet)
            return sheet

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if not os.path.isdir(self.folder):  # A read-only one still gives up its answers.
            make_folder(self.folder)
        lock = QLockFile(str(self.folder / "lock"))
        # A drive that has no locks can still hold answers.
        if not lock.tryLock(_LOCK_WAIT_MS) and lock.error() == QLockFile.LockError.LockFailedError:
            raise InputError("another NormLab window is busy with your answers")
        try:
            yield
        finally:
            lock.unlock()

    def _write(self, sheet: Sheet) -> None:
        main, spare = self._files(sheet.set_number)
        write_sheet(sheet, main)
        with suppress(InputError):  # The answer is stored, and the next one mends the spare.
            write_sheet(sheet, spare)

    def _read(self, set_number: int) -> Sheet:
        sheet, damaged = None, {}
        for path in filter(os.path.lexists, self._files(set_number)):
            try:
                sheet = self._own_sheet(path, set_number)
                break
            except InputError as error:
                damaged[path] = error
        for failure in damaged.values():
            if not sheet and isinstance(failure.__cause__, OSError):  # The file may be whole.
                raise failure
        if damaged:
            for path in damaged:
                _set_aside(path)
            outcome = "They were restored from a spare copy" if sheet else "This set starts again"
            self._tell(
                f"Your saved answers could not be read: {next(iter(damaged.values()))}. "
                f"{outcome}. The unreadable file is kept in {self.folder}"
            )
            if sheet:
                with suppress(InputError):  # The spare still holds them.
                    self._write(sheet)
        return sheet or Sheet(self._student, set_number, ())

    def _own_sheet(self, path: Path, set_number: int) -> Sheet:
        sheet = read_sheet(path)
        if (student_key(sheet.student), sheet.set_number) != (
            student_key(self._student),
            set_number,
        ):
            raise InputError(f"{path.name} is of another student or set")
        return sheet


def _set_aside(path: Path) -> None:
    kept = unused_path(path.with_suffix(".damaged"))
    try:
        path.rename(kept)
    except OSError as error:
        raise cannot_write(kept, error) from error
