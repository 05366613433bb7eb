"""The middle of the main window: the slide, with the controls and messages that belong to it.

While presenting it is the console, and shows a picture of the projector's slide.
"""

from collections.abc import Iterator, Mapping

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QVBoxLayout, QWidget

from normlab.engine.wording.script import Script
from normlab.gui.figures.slide import Slide
from normlab.gui.look.controls import style_sheet
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme
from normlab.gui.panels.banner import Banner
from normlab.gui.panels.beat_dots import BeatDots
from normlab.gui.panels.console_notes import ConsoleNotes
from normlab.gui.panels.equations import Equations
from normlab.gui.panels.page_view import PageView
from normlab.gui.panels.sliders import Sliders
from normlab.gui.panels.strike_buttons import EVERY_KIND, StrikeButtons
from normlab.gui.panels.timeline import Timeline
from normlab.gui.panels.view_options import ViewOptions
from normlab.gui.panels.view_tabs import ViewTabs
from normlab.gui.panels.vote import Vote
from normlab.gui.panels.widgets import ActionButton, keep_room, link_button, row_of, what_if_button
from normlab.gui.state import narration
from normlab.gui.state.lecture import Lecture
from normlab.gui.window.detour import Detour
from normlab.gui.window.mirror import Mirror
from normlab.gui.window.under_slide import UnderSlide

_CARD_MARGIN, _SIDE_MARGIN = 3, 10  # in pixels


class _Card(Guarded, QWidget):
    """The card that the slide lies on."""

    theme = Theme()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(self.theme.rule)
            painter.setBrush(self.theme.paper)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)


class Stage(Guarded, QWidget):
    resized = Signal()

    def __init__(self, lecture: Lecture, detour: Detour, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        workspace = lecture.workspace
        self._workspace, self._lecture, self._detour = workspace, lecture, detour
        self.way_back = link_button(actions["return"], "")
        self.tabs = ViewTabs(actions)
        self.options = ViewOptions(workspace, actions)
        self._header = QWidget()
        self._header_row = QBoxLayout(QBoxLayout.Direction.LeftToRight, self._header)
        self._header_row.setContentsMargins(0, 0, 0, 0)
        self._tab_row = row_of(self.way_back, self.tabs, stretch={self.tabs: 1})
        self._header_row.addWidget(self._tab_row, 1)
        self._header_row.addWidget(self.options)
        self._card = _Card()
        self._card.installEventFilter(self)
        self.why = link_button(actions["why"], "Why?  ›")
        self.why.setParent(self._card)
        self.page_view = PageView(lecture.playlist, self._card)
        self.mirror = Mirror(self._card)
        self._build_slide(Theme())
        self.under = UnderSlide(workspace, lecture)
        self.message = Banner("Message", "#FFE2A8")
        self.state = Banner("State of the work", "#D6E8F7")
        self.deck_problem = Banner("Problem with a PDF", "#FFE2A8")
        self.download = Banner("Download", "#DDF0D5")
        self.sliders = Sliders(workspace, QBoxLayout.Direction.LeftToRight)
        self.all_settings = ActionButton(actions["form"], text="All settings")
        self.what_if = what_if_button(actions["what_if"])
        left = row_of(self.sliders, stretch={self.sliders: 1})  # It holds their room on a page.
        self._console_row = row_of(left, self.what_if, self.all_settings, stretch={left: 1})
        self._console_row.hide()
        self.strikes = StrikeButtons(actions, EVERY_KIND, QBoxLayout.Direction.LeftToRight)
        self.strikes.hide()
        self.equations = Equations(workspace, most_columns=4, grows_up=True)
        self.equations.hide()
        self.notes: ConsoleNotes | None = None
        self.timeline = Timeline(workspace, actions)
        self.dots = BeatDots(lecture)
        self.back = ActionButton(actions["back"], "back", "")
        self.next = ActionButton(actions["forward"], "forward", "Next")
        self.next.setAutoRaise(False)
        self.next.setFixedWidth(Theme().px(6))
        self.next.setLayoutDirection(Qt.LayoutDirection.RightToLeft)  # The arrow follows the word.
        self._footer = row_of(
            self.timeline, self.back, self.dots, self.next, stretch={self.timeline: 1}
        )
        self._arrange()

    def _arrange(self) -> None:
        """Messages come and go above the lowest controls, which therefore never move."""
        column = QVBoxLayout()
        column.setSpacing(3)
        column.addWidget(self._header)
        column.addWidget(self._card, 1)
        for part in (self.under, self.state, self.deck_problem, self.download, self.message):
            column.addWidget(part)
        column.addWidget(self.equations)
        column.addWidget(self._console_row)
        column.addWidget(self.strikes)
        column.addWidget(self._footer)
        self._columns = QHBoxLayout(self)
        self._columns.setContentsMargins(_SIDE_MARGIN, 2, _SIDE_MARGIN, 4)
        self._columns.addLayout(column, 7)

    def apply_theme(self, theme: Theme) -> None:
        self._card.theme = theme
        self.page_view.set_colours(theme.paper, theme.rule)
        rows = self._header, self.equations, self._console_row, self.strikes, self._footer
        for part in (*rows, self.why):
            part.setStyleSheet(style_sheet(theme))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resized.emit()
        return False

    def _build_slide(self, theme: Theme) -> None:
        self.slide = Slide(self._workspace.data, theme, self._card)
        self.slide.requested.connect(self._workspace.request)
        self.vote = Vote(self._lecture, self.slide)
        self.why.raise_()

    def frame(self, script: Script, theme: Theme, mirrored: Slide | None) -> Iterator[None]:
        """Draw the stage, a part at a time. On a console, `mirrored` is the projector's slide."""
        self._show_controls(script, theme)
        theme = theme.enlarged_for(self.size())
        self._show_console(script, theme, mirrored)
        on_page = self._lecture.playlist.page is not None
        if not (mirrored or on_page):
            self.under.refresh(theme, script, self.width() - 2 * _SIDE_MARGIN, self.height())
        self._columns.activate()
        room = self._card.rect().adjusted(_CARD_MARGIN, _CARD_MARGIN, -_CARD_MARGIN, -_CARD_MARGIN)
        if mirrored:
            middle = room.center()
            room.setSize(mirrored.size().scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
            room.moveCenter(middle)
        elif theme != self.slide.theme:
            self.slide.hide()
            self.slide.deleteLater()
            self._build_slide(theme)
        self._show_why(theme, room)
        self.page_view.refresh(room)
        self.slide.setVisible(not (on_page or mirrored))
        if on_page or mirrored:
            yield
        else:
            self.slide.setGeometry(room)
            yield from self.slide.frame(script)
            self.vote.refresh(narration.may_vote(self._lecture) and not self._workspace.presenting)
            yield from self.under.sweep_frame()
        self.mirror.setGeometry(room)
        self.mirror.reflect(mirrored)

    @property
    def _shows_lab(self) -> bool:
        return self._workspace.in_lab and self._workspace.data.view.show == "lab"

    def _show_why(self, theme: Theme, room: QRect) -> None:
        """There is something to explain once a run has come to harm."""
        self.why.setVisible(self._shows_lab and self._workspace.data.harmed)
        if self.why.isVisible():
            self.why.setFont(theme.font(1.2, bold=True))
            self.why.adjustSize()
            margin = theme.px(0.5)
            self.why.move(
                room.bottomRight() - self.why.rect().bottomRight() - QPoint(margin, margin)
            )

    def _show_controls(self, script: Script, theme: Theme) -> None:
        on_page = self._lecture.playlist.page is not None
        self._header.setVisible(not (self._shows_lab or on_page))
        origin = self._detour.origin
        self.way_back.setText(f"‹ Back to {origin}")
        self.way_back.setVisible(bool(origin))
        self.options.refresh(script.pictured, self._lecture.astray and not origin)
        needed = self._tab_row.minimumSizeHint().width() + self.options.minimumSizeHint().width()
        directions = QBoxLayout.Direction
        fits = needed + 2 * _SIDE_MARGIN < self.width()
        self._header_row.setDirection(directions.LeftToRight if fits else directions.TopToBottom)
        self._header_row.activate()
        self.tabs.refresh(self._workspace.data.view.show, script.pictured)
        self.timeline.refresh(script.pictured and not on_page, bare=self._shows_lab)
        self.dots.refresh(theme)
        self.next.setText("Hurry" if self._lecture.running else "Next")
        for part in (self.back, self.dots, self.next):
            part.setVisible(bool(self._lecture.slides) or self._lecture.playlist.in_lecture)

    def _show_console(self, script: Script, theme: Theme, mirrored: Slide | None) -> None:
        shown, live = mirrored is not None, not self._lecture.playlist.page
        self.under.setVisible(live and not shown)
        self._console_row.setVisible(shown)
        for part in (self.sliders, self.all_settings):
            part.setVisible(live)
        keep_room(self.strikes, shown)
        racing = live and script.pictured and not self._workspace.study
        self.strikes.refresh(shown and racing, self._workspace.data.step > 0)
        self.equations.refresh(self._card.theme, shown and live and not script.cover)
        if shown and not self.notes:
            self.notes = ConsoleNotes(self._lecture)
            self._columns.addWidget(self.notes, 3)
        elif self.notes and not shown:
            self.notes.hide()
            self.notes.deleteLater()
            self.notes = None
        if self.notes:  # Its clock runs on while the lab hides it.
            self.notes.setVisible(not self._workspace.in_lab)
        if self.notes and mirrored and not self.notes.isHidden():
            self._columns.activate()
            self.notes.refresh(theme, mirrored)
        if shown and live:
            self.sliders.refresh(on_cover=script.cover)
