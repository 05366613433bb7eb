"""Beside the slide: what is worth trying, the runs, and all settings, folded away."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QBoxLayout,
    QMainWindow,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from normlab.gui.look.controls import style_sheet
from normlab.gui.look.theme import Theme
from normlab.gui.panels.equations import Equations
from normlab.gui.panels.grid_form import GridForm
from normlab.gui.panels.run_list import RunList
from normlab.gui.panels.settings_form import SettingsForm
from normlab.gui.panels.sliders import Sliders
from normlab.gui.panels.strike_buttons import JUNK_ALONE, StrikeButtons
from normlab.gui.panels.widgets import (
    Disclosure,
    follow_in_tab_order,
    keep_room,
    link_button,
    plain_label,
    row_of,
    what_if_button,
)
from normlab.gui.state.studies import AnyStudy
from normlab.gui.state.workspace import Workspace

_WIDTH = 19.5  # in ems
_GAP = 12  # between its sections, in pixels


class Sidebar(QScrollArea):
    unfolded = Signal(bool)  # The user opened or closed All settings in a lesson.

    def __init__(
        self, workspace: Workspace, actions: Mapping[str, QAction], open_in_lessons: bool = False
    ) -> None:
        super().__init__()
        self._workspace, self._actions = workspace, actions
        self._open = {True: open_in_lessons, False: True}  # by whether this is a lesson
        self._theme: Theme | None = None
        self._widgets_in_tab_order = 0
        self.on_cover = False  # whether a title slide is on show
        self.grid_forms: dict[AnyStudy, GridForm] = {}  # Each is built on first use.
        self.sliders = Sliders(workspace, QBoxLayout.Direction.TopToBottom)
        self.reset = link_button(actions["reset"], "Put back")
        self.reset.setToolTip("Go back to the settings that this came with.")
        keep_room(self.reset)
        title = plain_label("Try it", bold=True)
        self._try_it = row_of(title, self.reset, stretch={title: 1})
        self.strikes = StrikeButtons(actions, JUNK_ALONE, QBoxLayout.Direction.TopToBottom)
        self.equations = Equations(workspace)
        self.what_if = what_if_button(actions["what_if"])
        self.what_if.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._runs_heading = plain_label("Runs", bold=True)
        self.runs = RunList(workspace)
        self.form = SettingsForm(workspace, self.runs)
        self.all_settings = Disclosure("All settings", "Show or hide every setting.")
        self.all_settings.clicked.connect(self._unfold)
        content = QWidget()
        self.setWidget(content)
        self._layout = QVBoxLayout(content)
        self._layout.setContentsMargins(14, 10, 10, 6)
        self._layout.setSpacing(4)
        for section in (
            (self._try_it, self.sliders, self.strikes),
            (self.equations, self.what_if),
            (self._runs_heading, self.runs),
            (self.all_settings, self.form),
        ):
            for widget in section:
                self._layout.addWidget(widget)
        self.sliders.setContentsMargins(0, 0, 0, _GAP)
        self.strikes.setContentsMargins(0, 0, 0, _GAP)
        self.equations.setContentsMargins(0, 0, 0, _GAP)
        self.runs.setContentsMargins(0, 0, 0, _GAP)
        self._layout.addStretch(1)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(Theme().px(_WIDTH))
        self.runs.scope_changed.connect(self.refresh)
        workspace.document.opened.connect(self._open_for_new_file)

    @property
    def _in_lesson(self) -> bool:
        """The lab counts as one: it too has sliders, and its form folded away."""
        return self._workspace.experiment.lesson is not None or self._workspace.in_lab

    def _open_for_new_file(self) -> None:
        self._open[False] = True

    def _unfold(self, shown: bool) -> None:
        self._open[self._in_lesson] = shown
        if self._in_lesson:
            self.unfolded.emit(shown)
        self.refresh()

    def apply_theme(self, theme: Theme) -> None:
        if theme != self._theme:
            self._theme = theme
            self.setStyleSheet(style_sheet(theme))

    def refresh(self) -> None:
        # On a single screen, this panel stands in for the console.
        stands_in = self._workspace.presenting and not isinstance(self.window(), QMainWindow)
        on_console = self._workspace.presenting and not stands_in
        unfolded = on_console or self._open[self._in_lesson]  # There, All settings has opened it.
        self.all_settings.setVisible(not on_console)
        listed = unfolded or not self._workspace.in_lab  # The lab names its runs at their curves.
        if not listed:
            self.runs.run_id = None
        theme = self._theme or Theme()
        self.runs.refresh(theme)
        for each in (self._runs_heading, self.runs):
            each.setVisible(listed)
        self._show_grid_form(self._workspace.study)
        self.sliders.refresh(self.runs.run_id, self.on_cover)
        for part in (self._try_it, self.sliders):
            part.setVisible(self._in_lesson and bool(self.sliders.keys))
        has_incidents = any(run.incidents for run in self._workspace.running.runs)
        offered = stands_in or self._workspace.in_lab or has_incidents
        offered &= not (on_console or self.on_cover or self._workspace.study)
        # The lab stays calm: Why? replaces the strike, and Rewind and skip replaces Put back.
        in_lab, data = self._workspace.in_lab, self._workspace.data
        self.strikes.refresh(offered, data.step > 0 and not (in_lab and data.harmed))
        may_skip = in_lab and offered and self._actions["skip_incident"].isEnabled()
        self.equations.refresh(theme, stands_in or (self._workspace.in_lab and not on_console))
        self.what_if.setVisible(self._workspace.in_lab or self._workspace.presenting)
        self.reset.setVisible(self._actions["reset"].isEnabled() and not may_skip)
        self.all_settings.setChecked(unfolded)
        self.form.setVisible(unfolded)
        if unfolded:
            self.form.refresh()
        count = len(self.findChildren(QWidget))
        if count != self._widgets_in_tab_order:
            self._widgets_in_tab_order = count
            follow_in_tab_order(self._layout)

    def _show_grid_form(self, study: AnyStudy | None) -> None:
        if study and study not in self.grid_forms:
            self.grid_forms[study] = GridForm(self._workspace, study, self._actions)
            self.grid_forms[study].setContentsMargins(0, 0, 0, _GAP)
            self._layout.insertWidget(0, self.grid_forms[study])
        for each, form in self.grid_forms.items():
            form.setVisible(each is study)
        if study:
            self.grid_forms[study].refresh()
