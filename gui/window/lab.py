"""Moving between the lab, the lesson that explains it, and the lectures."""

from pathlib import Path

from PySide6.QtCore import QObject

from normlab.engine.formats.sources import LAB_FILE, built_in_lessons, lesson_id
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.scenes import Scene, same_work
from normlab.gui.window.opener import Opener

_EXPLANATION = "lost-input"


def _explanation() -> Path:
    return next(path for path in built_in_lessons() if lesson_id(path) == _EXPLANATION)


class Lab(QObject):
    def __init__(self, lecture: Lecture, opener: Opener, parent: QObject) -> None:
        super().__init__(parent)
        self._lecture, self._playlist, self._opener = lecture, lecture.playlist, opener
        self._workspace, self._document = lecture.workspace, lecture.workspace.document
        self._scene: Scene | None = None  # The lab was left like this.
        self._interrupted: tuple[Path, int] | None = None  # the lecture and place before "Why?"
        self._document.closing.connect(self._keep_scene)
        self._document.opened.connect(self._opened)

    @property
    def explaining(self) -> bool:
        """Whether "Why?" led to the lesson on show."""
        return self._interrupted is not None

    def _keep_scene(self) -> None:
        if self._workspace.in_lab:
            self._scene = self._workspace.scene()

    def _opened(self) -> None:
        workspace, scene = self._workspace, self._scene
        if workspace.in_lab and scene and same_work(scene.experiment, workspace.experiment):
            workspace.restore(scene)
            workspace.set_view(scene.view)
        if workspace.in_lab and self._interrupted:
            source, position = self._interrupted
            with workspace.refusals_told():
                self._playlist.use(source)
                self._playlist.position = min(position, len(self._playlist.paths) - 1)
        self._interrupted = None

    def open(self) -> None:
        if not self._workspace.in_lab:
            self._opener.open_lesson(LAB_FILE)
        if self._workspace.in_lab:
            self._workspace.leave_cell()
            self._workspace.look(show="lab")

    def explain(self) -> None:
        interrupted = self._playlist.source, self._playlist.position
        self._opener.open_lesson(_explanation())
        if not self._workspace.in_lab:
            self._interrupted = interrupted

    def open_lectures(self) -> None:
        """Go to the lesson that was left last, or else to the first."""
        position = self._playlist.position
        if not self._playlist.in_lecture:
            self._playlist.go_to(max(position, 0), back=position >= 0)

    # The clicker

    def forward(self) -> None:
        if self._workspace.in_lab and self._workspace.work.finished:
            self.explain()
        else:
            self._lecture.forward()

    def back(self) -> None:
        place = self._lecture.place
        at_the_start = place and not (place.index or place.page or self._workspace.what_if)
        if self.explaining and at_the_start:
            self.open()
        else:
            self._lecture.back()
