"""The lessons of the lecture that is being given, and which of them comes next."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from normlab.engine.formats.lectures import lesson_paths
from normlab.engine.formats.sources import BUILT_IN_LECTURE, is_built_in, lectures_on_offer
from normlab.gui.state.downloads import FOR_LECTURE, releases_of_lesson
from normlab.gui.state.workspace import Workspace


class Playlist(QObject):
    wanted = Signal(object)  # a lesson's Path, for whoever opens files

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self._document = workspace, workspace.document
        self.source, self.paths = BUILT_IN_LECTURE, lesson_paths()  # a folder, or a list
        self.position = -1  # of the lesson last asked for
        self.awaited = False  # That lesson has not opened yet.
        self.going_back = False  # It is to open where it was left.
        self.detour: Path | None = None  # This lesson is shown without leaving the lecture's place.

    @property
    def in_lecture(self) -> bool:
        """Whether the experiment on show is one of these lessons."""
        return self._document.path in self.paths and not self.on_detour

    @property
    def on_detour(self) -> bool:
        return self.detour is not None and self._document.path == self.detour

    def use(self, lecture: Path) -> None:
        self.paths = lesson_paths(lecture)
        self.source = lecture
        self.position = -1
        self.find_place()

    def find_place(self) -> None:
        asked_for = self.paths[self.position] if self.position >= 0 else None  # It may come twice.
        if (path := self._document.path) and self.in_lecture and path != asked_for:
            self.position = self.paths.index(path)

    def follow_document(self) -> None:
        """Take note of what has opened. A built-in lesson brings its own lecture along."""
        path = self._document.path
        if path and is_built_in(path) and not (self.in_lecture or self.on_detour):
            for lecture in lectures_on_offer():
                if path in lesson_paths(lecture):
                    self.use(lecture)
                    break
        self.stay()

    def stay(self) -> None:
        """Cancel a move to another lesson, so that the next press does not skip that lesson."""
        self.awaited = False
        self.find_place()

    def go_to(self, position: int, back: bool = False) -> None:
        """Open a lesson at its start, or with `back` where it was left."""
        if position >= len(self.paths):
            self._workspace.notice.emit("That was the last lesson.")
        elif position >= 0:
            # Noted first, so that the clicker can step over a lesson that will not open.
            self.position = position
            self.detour = None
            self.awaited = True
            self.going_back = back
            self.wanted.emit(self.paths[position])

    def go_on(self, position: int, back: bool = False) -> None:
        """Go to a lesson as the clicker does, which steps past it if it lacks its models."""
        position, lacking = self.teachable(position, -1 if back else 1)
        self.go_to(position, back)
        self._workspace.downloads.offer(lacking, FOR_LECTURE)

    def skip(self) -> None:
        self.go_on(self.position + 1)

    def teachable(self, position: int, direction: int) -> tuple[int, list[str]]:
        """Find the next lesson that has its models, and list the models that skipped ones lack."""
        lacking: list[str] = []
        while 0 <= position < len(self.paths):
            names = self._lacking(self.paths[position])
            if not names:
                break
            lacking += names
            position += direction
        return position, lacking

    def _lacking(self, path: Path) -> list[str]:
        """List the models that a lesson needs, as it has been edited, and that are not here."""
        copy = self._document.copy_of(path)
        used = copy.experiment.releases_used() if copy else releases_of_lesson(path)
        return self._workspace.downloads.lacking(used)
