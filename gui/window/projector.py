"""The window that the class sees: a full screen, or an ordinary window for a call."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QColor, QMouseEvent, QPalette, QScreen
from PySide6.QtWidgets import QWidget

from normlab.engine.wording.script import Script
from normlab.gui.figures.slide import Slide
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme
from normlab.gui.panels.banner import Banner
from normlab.gui.panels.page_view import PageView
from normlab.gui.panels.sidebar import Sidebar
from normlab.gui.state.playlist import Playlist
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.digit_keys import DigitKeys
from normlab.gui.window.pointer import Pointer

_WINDOW_SIZE, _SMALLEST_WINDOW = QSize(1280, 720), QSize(480, 270)


class Projector(Guarded, QWidget):
    lost = Signal()  # It was closed, or the system has ended its full screen.
    resized = Signal()

    def __init__(
        self, workspace: Workspace, playlist: Playlist, actions: Iterable[QAction], windowed: bool
    ) -> None:
        super().__init__()
        self._workspace, self.windowed = workspace, windowed
        self.setWindowTitle("NormLab slides")
        self.setProperty("presenting", True)
        self.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.addActions(list(actions))  # The keys work whichever window has the focus.
        DigitKeys(self)
        self.slide: Slide | None = None
        self._playlist, self.page_view = playlist, PageView(playlist, self)
        self.sidebar: Sidebar | None = None  # over the slide, when there is no console
        self.message = Banner("Message", "#FFE2A8")
        self.message.setParent(self)
        self.pointer = Pointer(self)
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Window, QColor("black"))
        self.cover = QWidget(self, autoFillBackground=True, visible=False)
        self.cover.setPalette(palette)
        self.cover.setCursor(Qt.CursorShape.BlankCursor)
        # A window manager passes through other states on the way to full screen.
        self._settled = QTimer(self, singleShot=True, interval=400)
        self._settled.timeout.connect(self._check_state)

    def fill(self, screen: QScreen) -> None:
        self.create()
        self.windowHandle().setScreen(screen)
        self.setGeometry(screen.geometry())
        self.showFullScreen()

    def open_on(self, screen: QScreen) -> None:
        """Open as a window that leaves part of the screen free for reaching the console."""
        room = screen.availableGeometry()
        largest = _WINDOW_SIZE.boundedTo(room.size() * 0.7)
        self.setMinimumSize(_SMALLEST_WINDOW)
        self.setScreen(screen)
        self.resize(_WINDOW_SIZE.scaled(largest, Qt.AspectRatioMode.KeepAspectRatio))
        self.show()
        self.activateWindow()

    def frame(self, script: Script, zoom: float) -> Iterator[None]:
        theme = replace(Theme.for_slide(self.size(), zoom), pixel_ratio=self.devicePixelRatioF())
        if not self.slide or self.slide.theme != theme:
            if self.slide:
                self.slide.deleteLater()
            self.slide = Slide(self._workspace.data, theme, self)
            self.slide.requested.connect(self._workspace.request)
            self.message.label.setFont(theme.font())
            self.pointer.apply_theme(theme)
            self.slide.stackUnder(self.message)
        if self.sidebar and self._playlist.page:
            self.sidebar.hide()
        left = 0
        if self.sidebar and self.sidebar.isVisible():
            left = self.sidebar.minimumWidth()
            self.sidebar.setGeometry(0, 0, left, self.height())
            self.sidebar.on_cover = script.cover
            self.sidebar.refresh()
        height = self.message.heightForWidth(self.width() - left) if self.message.text else 0
        self.message.setGeometry(left, self.height() - height, self.width() - left, height)
        self.slide.setGeometry(self.rect().adjusted(left, 0, 0, -height))
        self.cover.setGeometry(self.rect())
        self.cover.raise_()
        self.page_view.refresh(self.slide.geometry())
        self.slide.setVisible(not self._playlist.page)
        if not self._playlist.page:
            yield from self.slide.frame(script)

    def point_at(self, spot: QPoint | None) -> None:
        """Show the pointer at this spot of the slide, or with None put it away."""
        slide = self.slide
        if spot is not None and slide and slide.rect().contains(spot) and self.cover.isHidden():
            self.pointer.point_at(slide.mapToParent(spot))
        else:
            self.pointer.put_away()

    def toggle_form(self) -> None:
        if not self.sidebar:
            actions = {action.objectName(): action for action in self.actions()}
            self.sidebar = Sidebar(self._workspace, actions)
            self.sidebar.setParent(self)
            self.sidebar.form.text_wanted.connect(actions["text"].trigger)
            self.sidebar.setAutoFillBackground(True)
            self.sidebar.apply_theme(Theme.of(self.palette()))
        self.setFocus()
        self.sidebar.setVisible(not self.sidebar.isVisible())

    def _check_state(self) -> None:
        if not (self.windowed or self.isFullScreen()):
            self.lost.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Its native window hears of the mouse whichever chart lies under that."""
        if event.type() == QEvent.Type.MouseMove and isinstance(event, QMouseEvent) and self.slide:
            self.point_at(self.slide.mapFromParent(event.position().toPoint()))
        elif event.type() == QEvent.Type.Leave:
            self.point_at(None)
        return False

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self.windowHandle().installEventFilter(self)
        elif event.type() == QEvent.Type.WindowStateChange:
            self._settled.start()
        elif event.type() in (QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange):
            self.resized.emit()
        elif event.type() == QEvent.Type.Close and event.spontaneous():
            self.lost.emit()
        return super().event(event)
