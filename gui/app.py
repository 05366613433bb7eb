"""Starting and ending the desktop application."""

import os
import signal
import sys
import threading
from collections.abc import Mapping
from types import TracebackType

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from normlab.engine.formats.sources import resolve_source
from normlab.gui.desktop.log import describe, start_log
from normlab.gui.desktop.memory import manage_memory
from normlab.gui.state import threads
from normlab.gui.window.main_window import MainWindow


def share_the_interpreter() -> None:
    """Many of Qt's calls give up Python's lock, and each then waits this long to get it back."""
    sys.setswitchinterval(0.0002)


def launch(
    application: QApplication,
    source: str | None,
    overrides: Mapping[str, object],
    practice: bool = False,
) -> int:
    application.setDesktopFileName("normlab")
    start_log()
    manage_memory(application)
    share_the_interpreter()
    window = MainWindow()

    def show_fault(
        _kind: type[BaseException], error: BaseException, _trace: TracebackType | None
    ) -> None:
        window.tell_of_fault(describe(error))

    try:
        if source:
            window.startup.open(resolve_source(source), overrides)
        else:
            window.startup.restore(overrides)
        if practice:
            window.practising.show()
        sys.excepthook = show_fault
        threading.excepthook = lambda fault: describe(fault.exc_value or RuntimeError())
        signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
        for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):  # Each system has two of these.
            if number := getattr(signal, name, None):
                signal.signal(number, lambda *_: QTimer.singleShot(0, window.quit_unasked))
        window.show()
        window.refresh()
        return application.exec()
    finally:
        threads.stop_all(0)
        window.workspace.pool.close()
        if not threads.stop_all(0.2):
            # One step of a very large model can take many seconds. Everything is saved by now.
            sys.stdout.flush()
            os._exit(0)
