"""The main window. It only wires the parts together."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, QTimer
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QIcon,
    QKeyEvent,
)
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDockWidget,
    QLayout,
    QMainWindow,
    QPushButton,
    QTabWidget,
    QToolButton,
    QWidget,
)

from normlab.engine.base.files import RESOURCES
from normlab.gui.look.controls import style_sheet
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme
from normlab.gui.panels.lesson_editor import LessonEditor
from normlab.gui.panels.sidebar import Sidebar
from normlab.gui.panels.widgets import ActionButton
from normlab.gui.state import narration, threads
from normlab.gui.state.drafts import Draft
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preferences import Preferences
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.commands import Actions
from normlab.gui.window.detour import Detour
from normlab.gui.window.docks import DocksAside
from normlab.gui.window.exporter import Exporter
from normlab.gui.window.frames import FrameClock
from normlab.gui.window.lab import Lab
from normlab.gui.window.menus import OwnCommands, Parts, all_menus
from normlab.gui.window.notices import (
    deck_notice,
    download_notice,
    remarks_on,
    state_notice,
    what_if_notice,
)
from normlab.gui.window.opener import Opener
from normlab.gui.window.page_commands import off_on_pages
from normlab.gui.window.practising import Practising
from normlab.gui.window.presenter import Presenter
from normlab.gui.window.saver import Saver
from normlab.gui.window.sorting import Sorting
from normlab.gui.window.stage import Stage
from normlab.gui.window.startup import Startup
from normlab.gui.window.toolbar import Toolbar
from normlab.gui.window.typing_guard import TypingGuard

_STOP_SECONDS = 0.5
_WAITING = "NormLab will quit when the export is done. Quit again to cut it short."
_UNSAFE = "These edits could not be kept. Save them, or quit again to lose them."
_DESK_SIZE = QSize(1280, 720)
_PAGE_TURNS: dict[int, str] = {
    Qt.Key.Key_Left: "back",
    Qt.Key.Key_Up: "back",
    Qt.Key.Key_Right: "forward",
    Qt.Key.Key_Down: "forward",
}


def _as_text(state: QByteArray) -> str:
    return bytes(state.toBase64().data()).decode()


class MainWindow(Guarded, QMainWindow):
    """The window at the desk. Have `startup` open something before showing it."""

    def __init__(self) -> None:
        QApplication.setFont(Theme().font())  # A window that exists already would keep the old one.
        super().__init__()
        self.setWindowIcon(QIcon(str(RESOURCES / "icon.svg")))
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # It gets the keys that no field wants.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.preferences = preferences = Preferences.load()
        self.workspace = workspace = Workspace(self)
        self.lecture = Lecture(workspace, self)
        self.typing = TypingGuard(workspace, self)
        self.opener = Opener(self.lecture, self.typing, preferences, self)
        self.saver = Saver(self.lecture, self.typing, preferences, self)
        self.sorting = Sorting(self.lecture, self.saver, self.typing, preferences, self)
        self.practising = Practising(
            workspace, self.opener, self.sorting, self.typing, preferences, self
        )
        self.detour = Detour(self.lecture, self.opener, self.typing, self)
        self.lab = Lab(self.lecture, self.opener, self.detour, self)
        self.startup = Startup(self.lecture, self.opener, self.practising, preferences)
        self.exporter = Exporter(workspace, self.lecture, preferences, self)
        self.presenter = Presenter(self, workspace, self.lecture.playlist, preferences)
        self.frames = FrameClock(self._frame, lambda: workspace.playback.saturated, self)
        self.commands = Actions()
        self.theme = Theme(font_px=0)  # No real theme equals this, so the first frame applies one.
        own = OwnCommands(
            toggle_form=self._toggle_form,
            write_lesson=self._write_lesson,
            escape=self._escape,
            is_dark=lambda: self.theme.dark,
        )
        parts = Parts(
            self,
            workspace,
            self.lecture,
            self.typing,
            self.opener,
            self.saver,
            self.sorting,
            self.practising,
            self.lab,
            self.detour,
            self.exporter,
            self.presenter,
            preferences,
            own,
        )
        menus = off_on_pages(all_menus(parts), self.lecture.playlist)
        self.commands.build(self, self.practising.guarding(menus), self._changed)
        self.stage = Stage(self.lecture, self.detour, self.commands)
        self.stage.mirror.pointed.connect(self.presenter.point_at)
        self.sorting.stand_behind(self.stage, self.commands)
        self.setCentralWidget(self.practising.stack)
        self.sidebar = Sidebar(workspace, self.commands, preferences.all_settings)
        self.dock = self._dock("Settings", self.sidebar)
        self._aside = DocksAside()
        self.editor: LessonEditor | None = None
        self.toolbar = Toolbar(workspace, self.lecture, self.sorting, self.exporter, self.commands)
        self.addToolBar(self.toolbar)
        self._remarked: list[str] = []
        self._started = False
        self._warned: tuple[str, list[str]] | None = None  # on quitting, with what was typed
        self._autosave = QTimer(self, singleShot=True, interval=1000)
        self._connect()
        self._restore_layout()

    def _dock(self, title: str, widget: QWidget) -> QDockWidget:
        dock = QDockWidget(title, self)
        dock.setObjectName(title.lower())
        dock.setTitleBarWidget(QWidget())
        dock.setWidget(widget)
        self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, dock)
        return dock

    def _connect(self) -> None:
        workspace, document = self.workspace, self.workspace.document
        scheme = QGuiApplication.styleHints().colorSchemeChanged
        for changed in (
            workspace.changed,
            self.lecture.changed,
            self.presenter.changed,
            self.sorting.changed,
            self.practising.changed,
            self.stage.resized,
            scheme,
        ):
            changed.connect(self._changed)
        workspace.advanced.connect(self.frames.soon)
        self.lecture.playlist.images.failed.connect(self.frames.soon)
        workspace.downloads.changed.connect(self.frames.soon)
        document.closing.connect(self._remarked.clear)
        for edit in (document.opened, workspace.edited, workspace.playback.text_read):
            edit.connect(self._remark)
        for notice in (workspace.notice, self.exporter.notice):
            notice.connect(self.tell)
        saved = self.saver.done, self.sorting.saver.done
        for done in (*saved, self.exporter.done, workspace.downloads.ready):
            done.connect(self.toolbar.show_status)
            done.connect(self._changed)
        for done in saved:
            done.connect(self.stage.message.clear)
        self.opener.draft_found.connect(self._offer_draft)
        self.exporter.progressed.connect(self._quit_if_waiting)
        sidebar = self.sidebar
        sidebar.form.text_wanted.connect(lambda: self.opener.choose_text(sidebar.runs.run_id))
        sidebar.unfolded.connect(partial(setattr, self.preferences, "all_settings"))
        self._autosave.timeout.connect(self.save_preferences)

    def _restore_layout(self) -> None:
        preferences = self.preferences
        room = self.screen().availableSize()
        self.resize(room.boundedTo(_DESK_SIZE))
        self.resizeDocks([self.dock], [self.sidebar.minimumWidth()], Qt.Orientation.Horizontal)
        geometry = QByteArray.fromBase64(preferences.geometry.encode(errors="ignore"))
        if not self.restoreGeometry(geometry) and 600 <= room.height() < 780:
            self.setWindowState(Qt.WindowState.WindowMaximized)  # The title bar would not fit.
        self.restoreState(QByteArray.fromBase64(preferences.layout.encode(errors="ignore")))
        if layout := self.layout():  # The screen decides the size, never the contents.
            layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setMinimumSize(800, 560)
        self.workspace.playback.pace = preferences.pace
        self.setFocus()

    def save_preferences(self) -> None:
        preferences = self.preferences
        if not self.presenter.has_console:  # The console's layout is not the desk's.
            preferences.geometry = _as_text(self.saveGeometry())
        if not self._aside:
            preferences.layout = _as_text(self.saveState())
        preferences.pace = self.workspace.playback.pace
        self.startup.note_place()
        preferences.save()

    # Frames

    def _changed(self) -> None:
        document = self.workspace.document
        self.commands.refresh(self.presenter.active)  # A key may come before the next frame.
        self.setProperty("presenting", self.presenter.active)
        self._make_room()
        name = document.experiment.title or ("Lab" if self.workspace.in_lab else "Untitled")
        if document.own_file:
            name = document.own_file.name
        elif page := self.lecture.playlist.page:
            name = page.deck.name
        if self.practising.shown:
            name = "Practice"
        self.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] – NormLab")
        modified = document.modified and not self.practising.shown
        if modified != self.isWindowModified():
            self.setWindowModified(modified)
        self._autosave.start()
        self.frames.now()

    def _make_room(self) -> None:
        covered = self.sorting.shown or self.practising.shown
        no_runs_in_view = self.lecture.playlist.page is not None or covered
        self._aside.set_aside(self.dock, no_runs_in_view or self.presenter.has_console)
        if self.editor:
            self._aside.set_aside(self._editor_dock, no_runs_in_view)

    def refresh(self) -> None:
        for _ in self._frame():
            pass

    def _frame(self) -> Iterator[None]:
        """Draw one frame, and yield between its parts so that keys can be heard."""
        workspace, playlist = self.workspace, self.lecture.playlist
        projector = self.presenter.projector
        focused = self.focusWidget()
        self._follow_scheme()
        self.commands.refresh(self.presenter.active)
        if self.practising.shown:
            self.toolbar.show_only_tabs()
            self.practising.refresh(self.theme)
            return
        script = narration.script(self.lecture)
        state, offers = state_notice(workspace, self.opener)
        if projector:
            said = self.stage.message.text or state or deck_notice(playlist, to_the_class=True)
            projector.message.say("" if self.presenter.has_console else said)
            yield from projector.frame(script, self.preferences.zoom)
            if not self.presenter.has_console:
                return
            yield
        download, choices = download_notice(workspace.downloads)
        self.stage.download.say(download, *choices)
        if download and workspace.lacking and not workspace.document.conflict:
            state, offers = "", []  # The download's notice says the same.
        if self.presenter.blanked:
            state = "The slide is blank. Press B."
            offers = []
        elif not state:
            state, offers = what_if_notice(workspace, self.lecture)
        self.stage.state.say(state, *offers)
        self.stage.deck_problem.say(deck_notice(playlist))
        self.toolbar.refresh(self.theme)
        self.sidebar.on_cover = script.cover
        if not self.dock.isHidden():
            self.sidebar.refresh()
        parts = self.stage.frame(script, self.theme, projector.slide if projector else None)
        next(parts)
        if focused and not focused.isVisible():  # Qt would hand the keys to some field.
            self.setFocus()
        yield
        yield from parts

    def _follow_scheme(self) -> None:
        system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        dark = {"system": system_is_dark, "light": False, "dark": True}[self.preferences.scheme]
        theme = Theme(dark, pixel_ratio=self.devicePixelRatioF())
        if theme != self.theme:
            self.theme = theme
            QApplication.setPalette(theme.palette())
            for part in (self.toolbar, self.sidebar, self.stage):
                part.apply_theme(theme)
            if self.sorting.sorter:
                self.sorting.sorter.apply_theme(theme)
            if self.editor:
                self.editor.setStyleSheet(style_sheet(theme))
            for each in self.findChildren(ActionButton):
                each.show_icon(theme)

    # Messages

    def tell(self, message: str) -> None:
        self.stage.message.tell(message)
        self.frames.now()

    def tell_of_fault(self, message: str) -> None:
        """Say it on whichever tab is on show."""
        (self.practising.page if self.practising.shown else self.stage).message.tell(message)

    def _remark(self) -> None:
        """Show the remarks that are new, in place of the last refusal."""
        remarks = remarks_on(self.workspace)
        new = [remark for remark in remarks if remark not in self._remarked]
        self._remarked[:] = remarks
        self.stage.message.tell(" ".join(new))

    def _offer_draft(self, draft: Draft) -> None:
        self.stage.message.tell(
            "There is unsaved work on this file.",
            ("Recover it", partial(self.opener.recover, draft)),
        )

    # The window's own commands

    def _escape(self) -> None:
        self.stage.message.clear()
        self.presenter.leave()

    def _toggle_form(self) -> None:
        if (projector := self.presenter.projector) and not self.presenter.has_console:
            projector.toggle_form()
        else:
            self.setFocus()
            in_view = self.dock.isVisible() and self.rect().intersects(self.dock.geometry())
            self.dock.setVisible(not in_view)
            # It may lie behind the editor's tab, which is there only once the docks are laid out.
            QTimer.singleShot(0, self.dock, self.dock.raise_)

    def _write_lesson(self) -> None:
        if not self.editor:
            self.editor = LessonEditor(
                self.workspace, self.lecture, self.saver.save, self.sorting.add_lesson
            )
            self.editor.setStyleSheet(style_sheet(self.theme))
            self._editor_dock = self._dock("Lesson", self.editor)
            self.setTabPosition(Qt.DockWidgetArea.LeftDockWidgetArea, QTabWidget.TabPosition.North)
            self.tabifyDockWidget(self.dock, self._editor_dock)
        self._editor_dock.show()
        self._editor_dock.raise_()

    # Events

    def event(self, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.DevicePixelRatioChange and self.isVisible():
            self.frames.now()
        elif kind == QEvent.Type.WindowActivate:
            self.workspace.document.check_disk()  # Some drives do not report changes.
            if self.practising.shown:
                self.practising.session.reload()
        elif kind == QEvent.Type.Paint and not self._started:
            self._started = True
            QTimer.singleShot(0, self, self.workspace.playback.start_worker)
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Space belongs to the run, so Enter works the focused control, or the picture."""
        if self.practising.shown:
            self.practising.page.press(event)
            return
        projector = self.presenter.projector
        figure = ((projector and projector.slide) or self.stage.slide).figure
        figure.lay_out()
        focused = self.focusWidget()
        chart = figure.charts[0]
        if self.lecture.playlist.page and event.key() in _PAGE_TURNS:
            self.commands[_PAGE_TURNS[event.key()]].trigger()
        elif event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self.setFocus()
            chooser = self.stage.vote if self.stage.vote.isVisible() else chart
            chooser.choose(1 if event.key() == Qt.Key.Key_Right else -1)
            self.frames.now()
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif isinstance(focused, QComboBox):
            focused.showPopup()
        elif isinstance(focused, QToolButton | QPushButton) and focused.menu():
            focused.showMenu()
        elif isinstance(focused, QAbstractButton):
            focused.click()
        elif not self.lecture.playlist.page:
            chart.pick()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        event.acceptProposedAction()
        self.practising.hide()
        if len(paths) == 1:
            self.opener.open(paths[0])
        else:
            self.tell("Drop one file at a time, or a folder of lessons.")

    def _quit_if_waiting(self) -> None:
        if self.stage.message.text == _WAITING and not self.exporter.busy:
            self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Quit, unless work would be lost and this very warning is not on show already."""
        on_show = self.stage.message.text
        refused = self.typing.refused_texts()
        safe = all([self.opener.drafts.keep(), self.sorting.arrangement.keep(), not refused])
        warning = _WAITING if safe else _UNSAFE
        heeded = on_show == warning and self._warned == (warning, refused)
        if (self.exporter.busy or not safe) and not heeded:
            self._warned = warning, refused
            self.practising.hide()
            self.tell(warning)
            event.ignore()
        else:
            self._shut_down()
            event.accept()

    def quit_unasked(self) -> None:
        """Keep what can be kept, and quit: the system is ending the process."""
        self.typing.commit()
        self._shut_down()
        QApplication.exit()

    def _shut_down(self) -> None:
        self.exporter.cancel()
        self.workspace.downloads.cancel()
        self.presenter.leave()
        self.save_preferences()
        self.opener.drafts.release()
        self.workspace.blockSignals(True)
        self._autosave.stop()
        self.frames.stop()
        self.practising.frames.stop()
        threads.stop_all(0)
        self.workspace.pool.close()
        threads.stop_all(_STOP_SECONDS)
