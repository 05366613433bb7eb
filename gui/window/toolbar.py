"""Play, the tabs, the way to the lessons, and the progress of an export."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QToolBar

from normlab.engine.experiments.view import Work
from normlab.engine.formats.lectures import lecture_title
from normlab.engine.formats.sources import built_in_lectures, lesson_id
from normlab.gui.look.controls import style_sheet
from normlab.gui.look.theme import Theme
from normlab.gui.panels.widgets import (
    ActionButton,
    as_button_text,
    button,
    keep_room,
    menu_button,
    quiet_label,
    row_of,
)
from normlab.gui.state.contents import contents
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.exporter import Exporter
from normlab.gui.window.sorting import Sorting

_VERBS = {Work.PROBE: "Measure", Work.SWEEP: "Sweep"}
_PLAY_WIDTH, _LESSON_WIDTH = 8.5, 24  # in ems


class Toolbar(QToolBar):
    def __init__(
        self,
        workspace: Workspace,
        lecture: Lecture,
        sorting: Sorting,
        exporter: Exporter,
        actions: Mapping[str, QAction],
    ) -> None:
        super().__init__("Controls", movable=False)
        self.setObjectName("controls")
        self.setIconSize(QSize(18, 18))
        self._workspace, self._lecture, self._sorting = workspace, lecture, sorting
        self._exporter, self._actions = exporter, actions
        self.play = ActionButton(actions["play"], "play", "Play")
        self.play.setObjectName("play")
        self.play.setFixedWidth(Theme().px(_PLAY_WIDTH))
        self.replay = ActionButton(actions["replay"], "replay", "")
        keep_room(self.play)
        keep_room(self.replay)
        self.lab, self.lectures, self.practice = tabs = [
            ActionButton(actions[name]) for name in ("open_lab", "open_lectures", "open_practice")
        ]
        for tab in tabs:
            tab.setObjectName("tab")
        self.lessons = menu_button("", "Choose a lesson.")
        self.lessons.setAutoRaise(False)
        self.lessons.setAccessibleName("Lessons")
        self.lessons.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.lessons.setMaximumWidth(Theme().px(_LESSON_WIDTH))
        self.lessons.menu().aboutToShow.connect(self._list_lessons)
        self.sorter = ActionButton(actions["sorter"])
        self.add_view = ActionButton(actions["add_view"], text="Add this view")
        self.status = quiet_label()
        self.progress = QProgressBar(textVisible=False)
        self.progress.setAccessibleName("Progress of the export")
        self.progress.setMaximumWidth(110)
        self.cancel = button("Cancel", "Stop exporting.", exporter.cancel)
        self.export = ActionButton(actions["export"], "export", "Export")
        self.present = ActionButton(actions["present"], "present", "Present")
        keep_room(self.export)
        keep_room(self.present)
        before = row_of(self.replay)
        after = row_of(
            self.lessons,
            self.sorter,
            self.add_view,
            self.status,
            self.progress,
            self.cancel,
            stretch={self.lessons: 4, self.status: 1},
        )
        for side in (before, after):  # They share the spare room, so the tabs stay in place.
            side.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        before.setMinimumWidth(self.replay.sizeHint().width() + 8)
        parts = self.play, before, *tabs, after, self.export, self.present
        row = row_of(*parts, stretch={before: 1, after: 2})
        row.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(row)
        self._forget_status = QTimer(self, singleShot=True, interval=6000)
        self._forget_status.timeout.connect(self.status.clear)
        exporter.progressed.connect(self._show_progress)
        self._show_progress()

    def apply_theme(self, theme: Theme) -> None:
        self.setStyleSheet(style_sheet(theme))

    def show_status(self, text: str) -> None:
        self.status.setText(text)
        self._forget_status.start()

    def _show_progress(self) -> None:
        self.progress.setRange(0, self._exporter.progress.total)
        self.progress.setValue(self._exporter.progress.done)
        for part in (self.progress, self.cancel):
            part.setVisible(self._exporter.busy)

    def _list_lessons(self) -> None:
        lecture = self._lecture
        menu = self.lessons.menu()
        menu.clear()
        for row in contents(lecture.playlist):
            go_there = partial(lecture.playlist.go_to, row.position)
            action = menu.addAction(as_button_text(row.text), go_there)
            action.setCheckable(True)
            if row.on_show:
                action.setChecked(True)
                menu.setActiveAction(action)
        menu.addSeparator()
        for other in built_in_lectures():
            if other != lecture.playlist.source:
                menu.addAction(
                    f"Go to “{lecture_title(other)}”", self._actions[lesson_id(other)].trigger
                )

    def _place(self) -> str:
        playlist, path = self._lecture.playlist, self._workspace.document.path
        if page := playlist.page:
            return f"{page.deck.name}, page {page.number}"
        if not (path and playlist.in_lecture):
            return "Lessons"
        title = self._workspace.experiment.title or lesson_id(path)
        number = sum(isinstance(item, Path) for item in playlist.items[: playlist.position + 1])
        return f"Lesson {number} of {len(playlist.lessons)} · {title}"

    def show_only_tabs(self) -> None:
        of_the_work = self.play, self.replay, self.export, self.present
        for part in (*of_the_work, self.lessons, self.sorter, self.add_view):
            part.hide()

    def refresh(self, theme: Theme) -> None:
        self.present.show()
        workspace, lecture = self._workspace, self._lecture
        again = workspace.playback.finished and not lecture.has_more_to_run
        verb = _VERBS.get(workspace.data.view.work, "Again" if again else "Play")
        text = verb
        shape = "play"
        if workspace.work.playing:
            text, shape = ("Cancel", "stop") if workspace.study else ("Pause", "pause")
        self.play.setVisible(not lecture.playlist.page)
        self.play.setText(text)
        self.play.show_icon(theme, shape)
        started = workspace.study.started if workspace.study else workspace.data.step > 0
        self.replay.setVisible(started and not workspace.in_lab)
        self.lessons.setVisible(not workspace.in_lab)
        sorting = self._sorting
        # The lab has no control to spare, so Add this view comes in place of Export.
        self.add_view.setVisible(sorting.awaits_view)
        self.export.setVisible(not sorting.awaits_view)
        self.sorter.setVisible(sorting.shown or not workspace.in_lab)
        self.sorter.setText("Sorter (not saved)" if sorting.arrangement.modified else "Sorter")
        place = self._place()
        room = self.lessons.width() - theme.px(3)
        short = self.fontMetrics().elidedText(place, Qt.TextElideMode.ElideRight, room)
        self.lessons.setText(as_button_text(f"{short}  ▾"))
        self.lessons.setAccessibleDescription(place)
