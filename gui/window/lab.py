"""Moving between the lab, the lesson that explains it, and the lectures."""

from PySide6.QtCore import QObject

from normlab.engine.formats.sources import LAB_FILE, built_in_lessons, lesson_id
from normlab.engine.wording.headline import incidents_behind
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.scenes import Scene, same_work
from normlab.gui.window.detour import Detour
from normlab.gui.window.opener import Opener

_EXPLANATION, _BAD_BATCHES = "lost-input", "bad-batches"


class Lab(QObject):
    def __init__(self, lecture: Lecture, opener: Opener, detour: Detour, parent: QObject) -> None:
        super().__init__(parent)
        self._playlist, self._opener, self._detour = lecture.playlist, opener, detour
        self._workspace = lecture.workspace
        self._scene: Scene | None = None  # The lab was left like this.
        self._interrupted = False  # whether the lab has been opened from the lecture
        self._workspace.document.closing.connect(self._keep_scene)
        self._workspace.document.opened.connect(self._bring_back_scene)

    def _keep_scene(self) -> None:
        if self._workspace.in_lab:
            self._scene = self._workspace.scene()

    def _bring_back_scene(self) -> None:
        workspace, scene = self._workspace, self._scene
        if workspace.in_lab and scene and same_work(scene.experiment, workspace.experiment):
            workspace.resume(scene)

    def open(self) -> None:
        if not self._workspace.in_lab:
            self._interrupted = self._playlist.item is not None
            self._opener.open_lesson(LAB_FILE)
        if self._workspace.in_lab:
            self._workspace.leave_cell()
            self._workspace.look(show="lab")

    def explain(self) -> None:
        lessons = {lesson_id(path): path for path in built_in_lessons()}
        data = self._workspace.data
        behind = incidents_behind([run.history for run in data.runs()], data.view.cursor)
        spoiled = behind and all(each and each.spoils_batches for each in behind)
        self._detour.go_to(lessons[_BAD_BATCHES if spoiled else _EXPLANATION])

    def open_lectures(self) -> None:
        """Go to the lesson or page that was left last, or else to the first."""
        if not self._playlist.in_lecture:
            self._playlist.come_back()

    def back_to_the_script(self) -> None:
        """Do what Backspace does. In a lab that interrupted the lecture, that is to go back."""
        if self._workspace.in_lab and self._interrupted:
            self.open_lectures()
        else:
            self._detour.back_to_the_script()

    def forward(self) -> None:
        """Do what the clicker's Next does. Once the lab has run, that is to explain it."""
        if self._workspace.in_lab and self._workspace.work.finished:
            self.explain()
        else:
            self._detour.forward()
