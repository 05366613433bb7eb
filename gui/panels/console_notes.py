"""What only the lecturer sees beside the slide: the time, the notes and what comes next."""

import time

from PySide6.QtCore import QLocale, Qt, QTime, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QSizePolicy, QTextEdit, QVBoxLayout, QWidget

from normlab.gui.figures.slide import Slide
from normlab.gui.look.markup import prose_html
from normlab.gui.look.theme import Theme
from normlab.gui.panels.next_slide import NextSlide
from normlab.gui.panels.widgets import plain_label
from normlab.gui.state import narration
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preview import UpNext


class ConsoleNotes(QWidget):
    def __init__(self, lecture: Lecture) -> None:
        super().__init__()
        self._lecture = lecture
        self._up_next = UpNext(lecture, self)
        self.began = time.monotonic()
        self._timed = lecture.playlist.source  # Another lecture starts the clock again.
        self._theme: Theme | None = None
        self._prose = ""  # of the notes on show
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.clock = plain_label()
        self.time_of_day = plain_label()
        self.clock.setAccessibleName("Elapsed time")
        self.time_of_day.setAccessibleName("Time of day")
        self.notes = QTextEdit(readOnly=True, placeholderText="This slide has no notes.")
        self.notes.setAccessibleName("Notes")
        self.notes.setFrameShape(QFrame.Shape.NoFrame)
        self.notes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.notes.setAcceptDrops(False)
        self.notes.document().setDocumentMargin(10)
        self.next = plain_label(wrap=True)
        self.next_slide = NextSlide(lecture, self._up_next)
        clocks = QHBoxLayout()
        clocks.addWidget(self.clock, 1)
        clocks.addWidget(self.time_of_day)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 0, 0, 0)
        layout.addLayout(clocks)
        layout.addWidget(self.notes, 1)
        layout.addWidget(self.next)
        layout.addWidget(self.next_slide)
        self._timer = QTimer(self, interval=500)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        self._tick()

    def _tick(self) -> None:
        if self._lecture.playlist.source != self._timed:
            self._timed, self.began = self._lecture.playlist.source, time.monotonic()
        minutes, seconds = divmod(int(time.monotonic() - self.began), 60)
        self.clock.setText(f"{minutes}:{seconds:02}")
        short = QLocale.FormatType.ShortFormat
        self.time_of_day.setText(QLocale().toString(QTime.currentTime(), short))

    def refresh(self, theme: Theme, projected: Slide) -> None:
        if theme != self._theme:
            self._theme = theme
            self.clock.setFont(theme.font(2, bold=True))
            self.time_of_day.setFont(theme.font(1.2))
            self.notes.setFont(theme.font(1.2))
            self.next.setFont(theme.font(bold=True))
        if (prose := narration.notes(self._lecture)) != self._prose:
            self._prose = prose
            self.notes.setHtml(f"<span>{prose_html(prose)}</span>" if prose else "")
        self.next.setText(f"Next · {self._up_next.in_words()}")
        self.next_slide.refresh(projected.theme, projected.size())
