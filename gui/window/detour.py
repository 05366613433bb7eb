"""A detour to a built-in lesson, such as a what-if, and the way back to exactly where it began."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject

from normlab.gui.state.document import WorkingCopy
from normlab.gui.state.lecture import Lecture, Standing
from normlab.gui.state.scenes import Scene, same_work
from normlab.gui.state.workspace import WhatIf
from normlab.gui.window.opener import Opener
from normlab.gui.window.typing_guard import TypingGuard


class _Bookmark(NamedTuple):
    copy: WorkingCopy
    scene: Scene
    what_if: WhatIf | None
    standing: Standing
    name: str  # of the place, for the link that leads back


class Detour(QObject):
    def __init__(
        self, lecture: Lecture, opener: Opener, typing: TypingGuard, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._lecture, self._opener, self._typing = lecture, opener, typing
        self._workspace, self._document = lecture.workspace, lecture.workspace.document
        self._bookmark: _Bookmark | None = None
        self._document.opened.connect(self._forget_if_left)

    @property
    def origin(self) -> str:
        """Where the detour began, in words. It is empty unless one is under way."""
        return self._bookmark.name if self._bookmark else ""

    def _here(self) -> _Bookmark:
        workspace, name = self._workspace, "the experiment"
        if workspace.in_lab or self._lecture.start or self._lecture.playlist.page:
            name = "the lab" if workspace.in_lab else "the lecture"
        scene, standing = workspace.scene(), self._lecture.standing()
        return _Bookmark(self._document.current, scene, workspace.what_if, standing, name)

    def _keep(self, bookmark: _Bookmark | None, lesson: Path | None) -> None:
        self._bookmark = bookmark
        self._document.held = bookmark.copy if bookmark else None
        self._lecture.playlist.detour = lesson

    def _forget_if_left(self) -> None:
        if self._document.path != self._lecture.playlist.detour:
            self._keep(None, None)

    def go_to(self, lesson: Path) -> None:
        """Show a lesson's first beat at once. A further detour keeps the first one's way back."""
        if not self._typing.may_leave():
            return
        if self._document.path != lesson:
            before = self._bookmark, self._lecture.playlist.detour
            self._keep(self._bookmark or self._here(), lesson)
            self._opener.open_lesson(lesson)
            if self._document.path != lesson:
                self._keep(*before)
                return
        if self._lecture.start:
            self._lecture.show(0)

    def end(self) -> None:
        if not (bookmark := self._bookmark) or not self._typing.may_leave():
            return
        self._document.resume(bookmark.copy)
        self._keep(None, None)
        rehearsed = bookmark.what_if.rehearsed if bookmark.what_if else bookmark.scene
        if same_work(rehearsed.experiment, self._document.experiment):  # Its file may have changed.
            self._workspace.resume(bookmark.scene, bookmark.what_if)
            self._lecture.resume(bookmark.standing)

    # The clicker, which leaves a detour at either end of its lesson

    def forward(self) -> None:
        lecture = self._lecture
        if self._bookmark and lecture.findings() is not None and not lecture.following():
            self.end()
        else:
            lecture.forward()

    def back(self) -> None:
        place = self._lecture.place
        further_on = place and (place.index or place.page)
        if self._bookmark and not (further_on or self._workspace.what_if):
            self.end()
        else:
            self._lecture.back()

    def back_to_the_script(self) -> None:
        if self._bookmark:
            self.end()
        else:
            self._lecture.back_to_the_beat()
