"""Presenting: which screen has the slides, and following screens as they come and go."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QPoint, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QScreen
from PySide6.QtWidgets import QApplication, QMainWindow

from normlab.gui.desktop.wakefulness import stay_awake
from normlab.gui.state.playlist import Playlist
from normlab.gui.state.preferences import ZOOM, Preferences
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.dialogs import HOSTS_DIALOGS
from normlab.gui.window.projector import Projector
from normlab.gui.window.screens import ConsolePlace, distinct_screens, shows

_ZOOM_STEP = 0.1


class Presenter(QObject):
    changed = Signal()

    def __init__(
        self,
        window: QMainWindow,
        workspace: Workspace,
        playlist: Playlist,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window, self._workspace, self._preferences = window, workspace, preferences
        self._playlist = playlist
        self.projector: Projector | None = None
        self.has_console = False  # whether the main window is in view beside the slides
        self._console = ConsolePlace(window)
        # The console waits until the slides have their screen, or a compositor may swap the two.
        self._slides_placed = QTimer(self, singleShot=True, interval=200)
        self._slides_placed.timeout.connect(self._place_console)
        self._slides_screen_name = ""  # The screen itself can go at any time.
        self._let_sleep: Callable[[], None] | None = None
        self._screens_settled = QTimer(self, singleShot=True, interval=250)
        self._screens_settled.timeout.connect(self._follow_screens)
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.screenAdded.connect(self._watch)
        application.screenAdded.connect(self._screens_changed)
        application.screenRemoved.connect(self._screens_changed)
        for screen in application.screens():
            self._watch(screen)

    @property
    def active(self) -> bool:
        return self.projector is not None

    @property
    def windowed(self) -> bool:
        return self.projector is not None and self.projector.windowed

    @property
    def blanked(self) -> bool:
        return self.projector is not None and self.projector.cover.isVisible()

    def screen(self) -> QScreen:
        """Return the chosen screen if it is plugged in, or else one that the window is not on."""
        chosen = self._preferences.screen
        return max(
            distinct_screens(),
            key=lambda screen: (screen.name() == chosen, not shows(screen, self._window)),
        )

    def enter(self) -> None:
        # Clickers send F5 at odd moments.
        if not (self.projector and self.projector.isFullScreen()):
            self._place(self.screen())

    def enter_window(self) -> None:
        """The slides get an ordinary window, which a call can share."""
        self._slides_placed.stop()
        self._screens_settled.stop()
        projector = self._new_projector(windowed=True, has_console=True)
        self._console.restore()
        projector.open_on(self._window.screen())
        self.changed.emit()

    def leave(self) -> None:
        self._slides_placed.stop()
        self._screens_settled.stop()
        if self._let_sleep:
            self._let_sleep()
        self._let_sleep = None
        self.has_console = False
        self._workspace.set_presenting(False)
        if self.projector:
            self._discard()
            self._console.restore()
            self._window.activateWindow()
            self.changed.emit()

    def choose(self, screen: QScreen) -> None:
        self._preferences.screen = screen.name()
        if self.active and not self.windowed:
            self._place(screen)

    def swap(self) -> None:
        screens = distinct_screens()
        if len(screens) > 1:
            self.choose(screens[(screens.index(self._slides_screen()) + 1) % len(screens)])

    def blank(self, blanked: bool) -> None:
        if self.projector:
            self.projector.cover.setVisible(blanked)
            self.projector.pointer.put_away()
            self.changed.emit()

    def point_at(self, spot: QPoint | None) -> None:
        if self.projector:
            self.projector.point_at(spot)

    def zoom(self, direction: int) -> None:
        """Make the slides' type larger (1) or smaller (-1), or give it the usual size (0)."""
        wanted = self._preferences.zoom + direction * _ZOOM_STEP if direction else 1.0
        self._preferences.zoom = round(min(max(wanted, ZOOM.low), ZOOM.high), 2)
        self.changed.emit()

    def _discard(self) -> None:
        if projector := self.projector:
            self.projector = None
            projector.blockSignals(True)
            projector.hide()
            projector.deleteLater()

    def _slides_screen(self) -> QScreen:
        """Return the screen where the slides are, or else where they would go."""
        if self.projector and (screen := self.projector.screen()) in distinct_screens():
            return screen
        return self.screen()

    def _watch(self, screen: QScreen) -> None:
        """Turning mirroring on or off may only move a screen."""
        screen.geometryChanged.connect(self._screens_changed)

    def _screens_changed(self) -> None:
        if self.projector and not self.windowed:  # A call would lose a window that was replaced.
            self.projector.blockSignals(True)  # Losing its screen does not end the lecture.
            self._screens_settled.start()

    def _follow_screens(self) -> None:
        dialog = QApplication.activeModalWidget()
        if dialog and not self.has_console:  # It would go with the window that it lies on.
            self._screens_settled.start()
        else:
            self._place(self.screen())

    def _new_projector(self, windowed: bool, has_console: bool) -> Projector:
        blanked = self.blanked
        self._discard()
        self._let_sleep = self._let_sleep or stay_awake()
        projector = Projector(self._workspace, self._playlist, self._window.actions(), windowed)
        projector.setProperty(HOSTS_DIALOGS, not has_console)
        projector.cover.setVisible(blanked)
        self.projector, self.has_console = projector, has_console
        self._workspace.set_presenting(True)
        projector.lost.connect(self.leave)
        projector.resized.connect(self.changed)
        return projector

    def _place(self, screen: QScreen) -> None:
        """Fill a screen with the slides.

        The window is always a new one, since moving a full-screen window between scales leaves it
        the wrong size.
        """
        window = self._window
        self._slides_screen_name = screen.name()
        self._slides_placed.stop()
        projector = self._new_projector(windowed=False, has_console=len(distinct_screens()) > 1)
        if self.has_console:
            self._console.remember()
            if shows(screen, window) or window.isFullScreen():
                window.hide()
            self._slides_placed.start()
        else:
            window.show()
        projector.fill(screen)
        in_front = window if self.has_console else projector
        in_front.activateWindow()
        self.changed.emit()

    def _place_console(self) -> None:
        """Show the console on a screen that the slides leave free, its own if possible."""
        free = [each for each in distinct_screens() if each.name() != self._slides_screen_name]
        if not free:
            self._window.show()
        elif self._window.isHidden():
            self._console.show_on(max(free, key=lambda screen: shows(screen, self._window)))
            self._slides_placed.start()  # A window cannot be maximised until it has arrived.
        else:
            self._console.fill()
