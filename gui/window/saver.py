"""Saving the experiment, to its own file or to another."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from normlab.engine.base.files import stem_for
from normlab.engine.formats.sources import (
    lesson_id,
)
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preferences import Preferences
from normlab.gui.window.dialogs import ask_for_path
from normlab.gui.window.typing_guard import TypingGuard


class Saver(QObject):
    done = Signal(str)

    def __init__(
        self, lecture: Lecture, typing: TypingGuard, preferences: Preferences, window: QWidget
    ) -> None:
        super().__init__(window)
        self._workspace, self._document = lecture.workspace, lecture.workspace.document
        self._playlist, self._typing = lecture.playlist, typing
        self._preferences, self._window = preferences, window

    def save(self) -> None:
        if not self._typing.may_save():
            return
        self._document.check_disk()
        if self._document.conflict:
            self._workspace.notice.emit(
                "Nothing was saved, because the file has changed. First choose which version "
                "to keep."
            )
        elif path := self._document.own_file:
            self._save_to(path)
        else:
            self.save_as()

    def _stem(self) -> str:
        title = stem_for(self._document.experiment.title)
        return lesson_id(self._document.path) if self._document.path else title or "experiment"

    def save_as(self) -> None:
        if not self._typing.may_save():
            return
        name = f"{self._stem()}.toml"
        if path := ask_for_path(self._window, self._preferences, "Save the experiment", name):
            self._save_to(path)

    def _save_to(self, path: Path) -> None:
        with self._workspace.refusals_told():
            self._document.save(path)
            self._playlist.find_place()
            self._preferences.remember(path)
            self.done.emit(f"Saved {path.name}")

    def open_in_this_view(self) -> None:
        view = replace(self._workspace.data.view, step=None, cursor=None)
        self._document.edit(
            lambda experiment: replace(experiment, view=view), "Change of Opening View"
        )
