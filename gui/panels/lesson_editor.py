"""Writing a lesson. Every keystroke is an edit of the document, so it can be undone and is kept."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QScrollArea, QVBoxLayout, QWidget

from normlab.gui.panels.beat_form import BeatForm
from normlab.gui.panels.fields import Field, TextBox
from normlab.gui.panels.fold import Fold
from normlab.gui.panels.lesson_form import LessonForm
from normlab.gui.panels.widgets import button, follow_in_tab_order, row_of
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.workspace import Workspace


class LessonEditor(QWidget):
    """The forms scroll, and the buttons that save stay under them."""

    def __init__(
        self,
        workspace: Workspace,
        lecture: Lecture,
        save: Callable[[], None],
        add_to_lecture: Callable[[], None],
    ) -> None:
        super().__init__()
        self._document = workspace.document
        self.beat = BeatForm(workspace, lecture)
        self.lesson = LessonForm(workspace)
        self.save = button("Save", "Save the lesson in its own file.", save)
        self.add_to_lecture = button(
            "Add to the lecture",
            "Put this lesson after what is selected in the sorter.",
            add_to_lecture,
        )
        content = QWidget()
        forms = QVBoxLayout(content)
        forms.addWidget(self.beat)
        forms.addWidget(self.lesson)
        forms.addStretch()
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setWidget(content)
        self._scroller.setFrameShape(QScrollArea.Shape.NoFrame)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        footer = row_of(self.save, self.add_to_lecture)
        footer.setContentsMargins(9, 0, 9, 6)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._scroller, 1)
        layout.addWidget(footer)
        follow_in_tab_order(forms)
        QWidget.setTabOrder(self.lesson.sliders[-1], self.save)
        QWidget.setTabOrder(self.save, self.add_to_lecture)
        workspace.notice.connect(self._noticed)
        self._document.opened.connect(self._start_with_the_question)
        self._start_with_the_question()

    def _start_with_the_question(self) -> None:
        """With no beat yet, the question is the thing to write."""
        lesson = self._document.experiment.lesson
        if not (lesson and lesson.beats):
            self.lesson.question.heading.setChecked(True)

    def reveal(self, widget: QWidget) -> None:
        for fold in self.findChildren(Fold):
            if fold.isAncestorOf(widget):
                fold.heading.setChecked(True)
        QTimer.singleShot(0, self, lambda: self._scroller.ensureWidgetVisible(widget))

    def _noticed(self) -> None:
        """A message may be about a refused entry, which must then be in view."""
        boxes: list[Field | TextBox] = [*self.findChildren(Field), *self.findChildren(TextBox)]
        for box in boxes:
            if box.refused:
                self.reveal(box)
