"""Threads that can always be stopped, and one that runs a generator."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple

from PySide6.QtCore import QThread, Signal

_TURN_SECONDS = 0.008  # A job delivers its items after each turn,
_LONGEST_WAIT_SECONDS = 0.1  # and then waits until the window has them.

# Qt aborts if a running thread is destroyed, so each is held here until it has ended.
_running: set["Thread"] = set()


class Thread(QThread):
    def __init__(self) -> None:
        super().__init__()
        self.stopping = threading.Event()

    def launch(self) -> None:
        _running.difference_update([thread for thread in _running if thread.isFinished()])
        _running.add(self)
        self.start()

    def stop(self) -> None:
        self.stopping.set()


def stop_all(seconds: float) -> bool:
    """Stop every thread. Return False if one is still inside a long step when time is up."""
    deadline = time.monotonic() + seconds
    for thread in _running:
        thread.stop()
    for thread in list(_running):
        if thread.wait(max(0, round(1000 * (deadline - time.monotonic())))):
            _running.discard(thread)
    return not _running


class Yielded(NamedTuple):
    job: "Job"
    items: tuple[Any, ...]
    ended: bool = False
    error: Exception | None = None
    result: Any = None  # what the generator returned


class Job(Thread):
    """Runs a generator, and looks for a request to stop between its yields.

    It takes turns with the window. Sharing Python's lock would make each frame thrice as long.
    """

    yielded = Signal(object)

    def __init__(
        self, work: Generator[Any, None, Any], receiver: Callable[[Yielded], None]
    ) -> None:
        """`receiver` must be a QObject's method, so that it is called on that object's thread."""
        super().__init__()
        self._work = work
        self._received = threading.Event()
        self.yielded.connect(receiver)
        self.yielded.connect(self._note_receipt)
        self.launch()

    def _note_receipt(self) -> None:
        self._received.set()

    def run(self) -> None:
        items: list[Any] = []
        sent_at = time.monotonic()
        failure = result = None
        try:
            with closing(self._work):
                while not self.stopping.is_set():
                    if (item := next(self._work)) is not None:
                        items.append(item)
                    if items and time.monotonic() - sent_at > _TURN_SECONDS:
                        self._received.clear()
                        self.yielded.emit(Yielded(self, tuple(items)))
                        self._received.wait(_LONGEST_WAIT_SECONDS)
                        items = []
                        sent_at = time.monotonic()
        except StopIteration as done:
            result = done.value
        except Exception as error:
            failure = None if self.stopping.is_set() else error  # Quitting stops its processes too.
        self.yielded.emit(Yielded(self, tuple(items), True, failure, result))
