"""A lesson's beats, and the one that is being written."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.view import VIEWS
from normlab.engine.formats.schema import BEAT
from normlab.gui.look.canvas import printable
from normlab.gui.look.guarded import Guarded
from normlab.gui.panels.fields import TextBox
from normlab.gui.panels.fold import Fold, column_of
from normlab.gui.panels.headline_check import HeadlineCheck
from normlab.gui.panels.keyed_list import KeyedList
from normlab.gui.panels.widgets import button, flat_button, row_of
from normlab.gui.state.added_view import view_for_a_beat
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.workspace import Workspace

_BEAT_FIELDS = {  # label, and lines
    "says": ("Headline", 3),
    "detail": ("A smaller line beneath", 2),
    "paragraph": ("A paragraph for a student at home", 4),
    "points": ("Points in place of the picture, one a line", 2),
    "notes": ("Notes for this beat", 2),
}
_ROLES = {  # label, and help
    "ask": ("Asks the question", "If no beat asks, the question comes first."),
    "answer": ("Reveals the answer", "It names the right choice."),
}


def _listed(number: int, beat: Beat, stale: bool) -> str:
    if beat.ask:
        role = "Question"
    elif beat.answer:
        role = "Answer"
    else:
        role = VIEWS[beat.view.show].label
    return f"{number}. {'⚠ ' if stale else ''}" + ": ".join(
        filter(None, [role, printable(beat.says)])
    )


class BeatForm(Guarded, QWidget):
    def __init__(self, workspace: Workspace, lecture: Lecture) -> None:
        super().__init__()
        self._workspace, self._document, self._lecture = workspace, workspace.document, lecture
        self._row = -1  # of the beat in the boxes
        self._slide: int | None = None  # the lecture's, when it was last followed
        self.add_beat = button(
            "Add this view as a beat", "With its step, range and highlights.", self._add_beat
        )
        self.beats = KeyedList("Beats", 4)
        self.beats.currentRowChanged.connect(self._show_beat)
        for chosen_again in (self.beats.itemClicked, self.beats.itemDoubleClicked):
            chosen_again.connect(self._return_to_beat)
        moves = row_of(
            flat_button("Earlier", "Move this beat earlier.", partial(self._move, -1)),
            flat_button("Later", "Move this beat later.", partial(self._move, 1)),
            flat_button("Remove", "Remove this beat.", partial(self._move, 0)),
        )
        self.boxes = {
            key: TextBox(*row, partial(self._write_beat, key)) for key, row in _BEAT_FIELDS.items()
        }
        self.roles = {key: self._role_box(key) for key in _ROLES}
        self.check = HeadlineCheck(workspace, self._write_check)
        says, *others = self.boxes.values()
        self._form = column_of(
            moves,
            says,
            self.check,
            *self.roles.values(),
            Fold("More on this beat", "A smaller line, a paragraph, points and notes.", *others),
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for widget in (self.add_beat, self.beats, self._form):
            layout.addWidget(widget)
        self._document.edited.connect(self.refresh)
        self._document.opened.connect(self._start_afresh)
        lecture.changed.connect(self._follow_lecture)
        for news in (workspace.changed, workspace.advanced):
            news.connect(self._show_checks)
        self._start_afresh()

    def _role_box(self, key: str) -> QCheckBox:
        label, tip = _ROLES[key]
        box = QCheckBox(label)
        box.setAccessibleName(label)
        box.setToolTip(tip)
        box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        box.clicked.connect(lambda given: self._give_role(key, given))
        return box

    @property
    def _lesson(self) -> Lesson:
        return self._document.experiment.lesson or Lesson()

    def _beat_is_written(self) -> bool:
        """Commit the boxes, and return False if one holds refused text, which must not be lost."""
        return all(box.commit() for box in self.boxes.values())

    def _set_beats(
        self, beats: Callable[[list[Beat]], list[Beat]], text: str, merging: bool = False
    ) -> bool:
        def changed(experiment: Experiment) -> Experiment:
            return replace(
                experiment,
                lesson=replace(self._lesson, beats=tuple(beats(list(self._lesson.beats)))),
            )

        return self._document.edit(changed, text, merging)

    def _write_beat(self, key: str, typed: str) -> bool:
        def written(beats: list[Beat]) -> list[Beat]:
            lines = [line.strip() for line in typed.splitlines() if line.strip()]
            value = BEAT[key].parse(key, lines if key == "points" else typed)
            beats[row] = replace(beats[row], **{key: value})
            return beats

        if (row := self.beats.currentRow()) < 0:  # Its beat has gone, so it can only be emptied.
            return not typed
        return self._set_beats(written, "Writing a Beat", True)

    def _write_check(self, check: str, edit_name: str) -> None:
        def written(beats: list[Beat]) -> list[Beat]:
            beats[self._row] = replace(beats[self._row], check=BEAT["check"].parse("check", check))
            return beats

        if self._row >= 0:
            self._set_beats(written, edit_name)

    def _give_role(self, key: str, given: bool) -> None:
        """Give the beat a role, or take it away. One beat at most has each, and none has both."""
        row = self._row
        without: dict[str, Any] = {key: False}
        own: dict[str, Any] = {role: role == key for role in _ROLES} if given else without

        def cast(beats: list[Beat]) -> list[Beat]:
            chosen = replace(beats[row], **own)
            beats = [replace(beat, **without) if given else beat for beat in beats]
            beats[row] = chosen
            return beats

        if row >= 0 and self._beat_is_written():
            self._set_beats(cast, f"Choosing the Beat That {_ROLES[key][0].title()}")
            self._show_beat(row)
        self.refresh()

    def _add_beat(self) -> None:
        if not self._beat_is_written():
            return
        current = self.beats.currentRow()
        row = current + 1 if current >= 0 else self.beats.count()
        beat = Beat(view=view_for_a_beat(self._workspace.data))
        if self._set_beats(lambda beats: [*beats[:row], beat, *beats[row:]], "Adding a Beat"):
            self._show_beat(row)
            self.boxes["says"].setFocus()

    def _move(self, direction: int) -> None:
        """Move the beat earlier (-1) or later (1), or remove it (0)."""
        row = self.beats.currentRow()

        def moved(beats: list[Beat]) -> list[Beat]:
            beat = beats.pop(row)
            if direction:
                beats.insert(row + direction, beat)
            return beats

        if row >= 0 and 0 <= row + direction < self.beats.count() and self._beat_is_written():
            self._set_beats(moved, "Moving a Beat" if direction else "Removing a Beat")
            self._show_beat(min(row + direction, self.beats.count() - 1))

    def _select(self, row: int) -> None:
        with QSignalBlocker(self.beats):
            self.beats.setCurrentRow(row)

    def _show_beat(self, row: int) -> None:
        self._select(self._row)
        if not self._beat_is_written():
            QTimer.singleShot(0, self, self.refresh)  # A click goes on to highlight its row.
            return
        self._select(row)
        self.refresh()
        if row >= 0:
            beat = self._lesson.beats[row]
            self._lecture.show(
                next(i for i, each in enumerate(self._lecture.slides) if each is beat),
                run=False,
            )

    def _return_to_beat(self) -> None:
        beats, lecture = self._lesson.beats, self._lecture
        if self._row >= 0 and not (lecture.on_script and lecture.beat is beats[self._row]):
            self._show_beat(self._row)

    def _start_afresh(self) -> None:
        self._slide = None
        self.refresh()
        self._follow_lecture()

    def _follow_lecture(self) -> None:
        """The beat on show is the one to write, unless that would take away typed text."""
        if self._slide == self._lecture.index:
            return
        self._slide = self._lecture.index
        shown = self._lecture.beat
        rows = [row for row, beat in enumerate(self._lesson.beats) if beat is shown]
        typing = any(box.refused for box in self.boxes.values())
        if rows and not typing:
            self._select(rows[0])
            self.refresh()

    def refresh(self) -> None:
        beats = self._lesson.beats
        row = min(max(self.beats.currentRow(), 0), len(beats) - 1)
        with QSignalBlocker(self.beats):
            if len(beats) != self.beats.count():
                self.beats.clear()
                self.beats.addItems([""] * len(beats))
            self.beats.setCurrentRow(row)
        self._row = row
        beat = beats[row] if row >= 0 else Beat()
        for key, editor in self.boxes.items():
            editor.show_value("\n".join(beat.points) if key == "points" else getattr(beat, key))
        for key, box in self.roles.items():
            box.setChecked(getattr(beat, key))
        self._show_checks()
        self.beats.setVisible(row >= 0)
        self._form.setVisible(row >= 0 or any(box.refused for box in self.boxes.values()))

    def _show_checks(self) -> None:
        """List the beats, and mark those whose runs have changed. Unseen, nothing is measured."""
        beats, seen = self._lesson.beats, self.isVisible()
        if len(beats) != self.beats.count():
            return  # The workspace has heard of an edit first.
        for row, beat in enumerate(beats):
            self.beats.item(row).setText(_listed(row + 1, beat, seen and self.check.is_stale(beat)))
        if seen and self._row >= 0:
            self.check.show_beat(beats[self._row])

    def showEvent(self, event: QShowEvent) -> None:
        self._show_checks()
