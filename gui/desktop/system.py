"""What Qt needs from the system, checked first so that a lack gives advice, not an abort."""

import ctypes
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from normlab.engine.base.errors import InputError

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

# Library: its package on Debian and Ubuntu, and on Fedora.
_FOR_DRAWING = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
}
_FOR_X11 = {
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
}
_NO_DISPLAY = (
    "Start it from a desktop session, or with `ssh -X`, or install xvfb and use `xvfb-run`. "
    "The commands run, sweep, probe and lessons need no display"
)


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def check_linux(window: bool) -> None:
    if not sys.platform.startswith("linux"):
        return
    needed, platform = dict(_FOR_DRAWING), os.environ.get("QT_QPA_PLATFORM", "")
    if window and (platform == "xcb" or not (platform or os.environ.get("WAYLAND_DISPLAY"))):
        if not os.environ.get("DISPLAY"):
            raise InputError(f"there is no display for the window. {_NO_DISPLAY}")
        needed |= _FOR_X11
    if missing := [packages for library, packages in needed.items() if not _loads(library)]:
        debian, fedora = (" ".join(names) for names in zip(*missing, strict=True))
        raise InputError(
            "Qt needs system libraries that are missing. Install them with\n"
            f"  sudo apt install {debian}    (Debian, Ubuntu)\n"
            f"  sudo dnf install {fedora}    (Fedora)"
        )


def start_qt(window: bool) -> "QApplication":
    """The application object; without `window`, one that needs no display."""
    check_linux(window)
    arguments = ["NormLab"]
    if sys.platform.startswith("linux") and not window:
        arguments += ["-platform", "offscreen"]
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtGui import QFontDatabase
    from PySide6.QtWidgets import QApplication

    if isinstance(running := QApplication.instance(), QApplication):
        return running

    def instead_of_aborting(kind: QtMsgType, _context: object, _message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            print(
                f"normlab: Qt cannot open the display. {_NO_DISPLAY}", file=sys.stderr, flush=True
            )
            os._exit(2)

    qInstallMessageHandler(instead_of_aborting)
    application = QApplication(arguments)
    qInstallMessageHandler(None)
    application.setStyle("Fusion")  # the one style that follows a palette on every system
    if not QFontDatabase.families():
        raise InputError(
            "there are no fonts to draw text with; install fonts-dejavu-core or any other"
        )
    return application


@contextmanager
def borrowed_qt(tidy: Callable[[], None]) -> Iterator[None]:
    """Draw in someone else's program, and leave it free to open windows of its own.

    A process has one application at a time, and an offscreen one would swallow those windows.
    `tidy` is called before such an application ends.
    """
    if threading.current_thread() is not threading.main_thread():
        raise InputError("Qt draws on one thread only: make every figure on the main thread")
    from PySide6.QtCore import QCoreApplication
    from PySide6.QtWidgets import QApplication

    running = QCoreApplication.instance()
    if running and not isinstance(running, QApplication):
        raise InputError(f"a figure needs a QApplication, not a {type(running).__name__}")
    application = start_qt(window=False)
    try:
        yield
    finally:
        if not running and sys.platform.startswith("linux"):
            tidy()
            gc.collect()  # Qt's objects must go before their application.
            application.shutdown()
