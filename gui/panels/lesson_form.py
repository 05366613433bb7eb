"""What a lesson has apart from its beats: its question, its notes and its sliders."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtWidgets import QVBoxLayout, QWidget

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Lesson
from normlab.engine.formats.schema import LESSON, TITLE
from normlab.engine.settings.stops import SLIDER_KEYS, USUAL_SLIDERS
from normlab.engine.wording.names import slider_label
from normlab.gui.panels.fields import Choices, TextBox
from normlab.gui.panels.fold import Fold
from normlab.gui.panels.right_answer import RightAnswer
from normlab.gui.panels.widgets import plain_label
from normlab.gui.state.workspace import Workspace

_LESSON_FIELDS = {  # label, and lines
    "title": ("Title", 1),
    "question": ("Question", 3),
    "choices": ("Choices, one a line", 3),
    "notes": ("Your notes", 2),
}
_ANSWER_GONE = "The choice that was the right answer is gone. Put it back, or choose another."


class LessonForm(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._document = workspace, workspace.document
        self.boxes = {
            key: TextBox(*row, partial(self._write, key)) for key, row in _LESSON_FIELDS.items()
        }
        self._right = RightAnswer([], None, "")
        self._followed: tuple[tuple[str, ...], str] | None = None  # its choices and answer
        self.answer = Choices("Answer", "The right choice.")
        self.answer.activated.connect(self._choose_answer)
        self.answer_gone = plain_label(_ANSWER_GONE, wrap=True, bold=True)
        self.sliders = [
            Choices(f"Slider {number}", "A setting that is worth trying in this lesson.")
            for number in range(1, len(USUAL_SLIDERS) + 1)
        ]
        for choice in self.sliders:
            choice.addItems(["No slider", *map(slider_label, SLIDER_KEYS)])
            choice.activated.connect(self._choose_sliders)
        for choice in (*self.sliders, self.answer):
            choice.setMinimumWidth(100)  # A long option must not widen the panel.
        boxes = self.boxes
        self.question = Fold(
            "Title and question",
            "What the class is asked, and the right answer.",
            *(boxes["title"], boxes["question"], boxes["choices"], self.answer, self.answer_gone),
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for fold in (
            self.question,
            Fold("Notes", "For you, on the whole lesson.", boxes["notes"]),
            Fold("Sliders", "The settings that the lesson offers to try.", *self.sliders),
        ):
            layout.addWidget(fold)
        self._document.edited.connect(self.refresh)
        self._document.opened.connect(self._start_afresh)
        self.refresh()

    @property
    def _lesson(self) -> Lesson:
        return self._document.experiment.lesson or Lesson()

    def _write(self, key: str, typed: str) -> bool:
        if key == "choices":
            return self._write_choices(typed)

        def written(experiment: Experiment) -> Experiment:
            if key == "title":
                return replace(experiment, title=TITLE.parse(key, typed))
            values: dict[str, Any] = {key: LESSON[key].parse(key, typed) if typed else ""}
            return replace(experiment, lesson=replace(self._lesson, **values))

        return self._document.edit(written, f"Writing the {key.title()}", merging=True)

    def _write_choices(self, typed: str) -> bool:
        """Write the choices, and keep the right answer on its choice."""
        right = self._right.retyped(typed)
        had_answer = bool(self._lesson.answer)

        def written(experiment: Experiment) -> Experiment:
            choices = LESSON["choices"].parse("choices", [line for line in right.lines if line])
            lesson = replace(self._lesson, choices=choices, answer=right.letter)
            self._right = right
            self._followed = (choices, right.letter)
            return replace(experiment, lesson=lesson)

        accepted = self._document.edit(written, "Writing the Choices", merging=True)
        if had_answer and not self._lesson.answer:
            self._workspace.notice.emit(_ANSWER_GONE)
        return accepted

    def _choose_answer(self, index: int) -> None:
        self._write("answer", self.answer.itemText(index) if index else "")
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._followed = None
        self.refresh()

    def _show_answer(self, lesson: Lesson) -> None:
        if self._followed != (lesson.choices, lesson.answer):  # They were changed elsewhere.
            box = self.boxes["choices"]
            typed = "\n".join(lesson.choices) if box.refused else box.toPlainText()
            self._right = RightAnswer.of(lesson, typed)
            self._followed = lesson.choices, lesson.answer
        self.answer.set_options(["No right answer", *lesson.lettered_choices])
        self.answer.setCurrentIndex(max(0, self.answer.findText(lesson.answer)))
        self.answer_gone.setVisible(bool(self._right.text) and not lesson.answer)

    def _choose_sliders(self) -> None:
        """Write the chosen sliders. Any further ones that the file names stay."""
        places = [choice.currentIndex() for choice in self.sliders]
        chosen = [SLIDER_KEYS[place - 1] for place in places if place]
        keys = tuple(dict.fromkeys([*chosen, *self._lesson.sliders[len(places) :]]))
        lesson = replace(self._lesson, sliders=keys)
        self._document.edit(
            lambda experiment: replace(experiment, lesson=lesson), "Choosing the Sliders"
        )
        self.refresh()

    def refresh(self) -> None:
        lesson = self._lesson
        texts = {
            **vars(lesson),
            "title": self._document.experiment.title,
            "choices": "\n".join(lesson.choices),
        }
        for key, box in self.boxes.items():
            box.show_value(texts[key])
        self._show_answer(lesson)
        places = [SLIDER_KEYS.index(key) + 1 for key in lesson.sliders or USUAL_SLIDERS]
        for number, choice in enumerate(self.sliders):
            choice.setCurrentIndex(places[number] if number < len(places) else 0)
