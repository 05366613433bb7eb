"""Long-lived worker processes, with what the standard pool lacks.

Calls go to a chosen worker, so it can keep a model between them. One worker's death fails only its
own calls, closing stops work at once, and workers end with their parent even when it is killed.
A worker that stops responding is killed, so that its callers can go on as after any death.
"""

import logging
import multiprocessing
import os
import pickle
import queue
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from normlab.engine.base.errors import InputError, shown
from normlab.engine.base.machine import available_cores
from normlab.engine.base.values import Number

WORKER_BYTES = 60_000_000  # an idle worker: Python and numpy
_HEARTBEAT_SECONDS = 0.5  # The heartbeat has its own thread, so a long call does not stop it.
_MOST_MISSED_HEARTBEATS = 16
_MOST_MISSED_AT_START = 60
_LOG = logging.getLogger(__name__)
_to_parent: Any = None  # set in worker processes only


class WorkerDied(RuntimeError):
    pass


def parse_jobs(raw: object, key: str = "jobs") -> int:
    if raw is None or str(raw).strip() == "-1":
        return available_cores()
    try:
        return int(Number(1, 1024, whole=True).parse(key, raw))
    except InputError:
        raise InputError(
            f"{key} must be a whole number from 1 to 1,024, or -1 for all cores, not {shown(raw)}"
        ) from None


def call_is_waiting() -> bool:
    """Whether another call awaits this worker, so that long work should stop and give way."""
    return _to_parent is not None and bool(_to_parent.poll())


def _serve(connection: Any, heartbeat: Any) -> None:
    global _to_parent
    _to_parent = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    threading.Thread(target=_send_heartbeats, args=(heartbeat,), daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # The window gets the processor first.
    with suppress(EOFError, OSError):
        while True:
            connection.send_bytes(_reply_to(connection.recv_bytes()))


def _reply_to(call: bytes) -> bytes:
    """A pickled result and error. What cannot be pickled or unpickled is that call's error."""
    try:
        function, args = pickle.loads(call)
        del call  # It may hold a large checkpoint.
        return pickle.dumps((function(*args), None))
    except Exception as error:
        trace = f"In a worker process:\n{traceback.format_exc()}"
        error.add_note(trace)
        try:
            reply = pickle.dumps((None, error))
            pickle.loads(reply)  # Some errors can be pickled, but not rebuilt.
        except Exception:
            stand_in = RuntimeError(f"{type(error).__name__}: {error}")
            stand_in.add_note(trace)
            return pickle.dumps((None, stand_in))
        return reply


def _send_heartbeats(heartbeat: Any) -> None:
    """Tell the parent that this process responds, and end the process when the parent ends."""
    parent = multiprocessing.parent_process()
    with suppress(OSError):
        while parent and parent.is_alive():
            heartbeat.send_bytes(b".")
            parent.join(_HEARTBEAT_SECONDS)
    os._exit(1)


def _start_with_ctrl_c_blocked(process: BaseProcess) -> None:
    """The process inherits this thread's blocked signal, which covers it while it loads."""
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # first, because starting it unblocks the signal
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    process.start()


class Worker:
    """Somewhere to run calls, in the order submitted. This one is the caller's own thread."""

    alive = True

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future


class ProcessWorker(Worker):
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # forking a Qt process is not safe
        self._connection, theirs = context.Pipe()
        self._heartbeat, their_heartbeat = context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(theirs, their_heartbeat), daemon=True)
        # Ctrl+C interrupts only the main thread, so another one never leaves a start half done.
        with theirs, their_heartbeat, ThreadPoolExecutor(1) as starter:
            starter.submit(_start_with_ctrl_c_blocked, self._process).result()
        self._calls: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._unanswered: deque[Future[Any]] = deque()
        self._lock = threading.Lock()
        self._cause_of_death = "its worker process died"
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        # A full pipe blocks its writer, on Windows even after the worker's death.
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._kill_if_silent, daemon=True).start()

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        try:
            call = pickle.dumps((function, args))
        except Exception as error:
            future.set_exception(error)
            return future
        with self._lock:
            if self.alive:
                self._unanswered.append(future)
                self._calls.put(call)
            else:
                future.set_exception(WorkerDied(self._cause_of_death))
        return future

    def kill(self) -> None:
        self._process.kill()
        self._reader.join()

    def _write(self) -> None:
        try:
            while call := self._calls.get():
                self._connection.send_bytes(call)
                del call  # It may hold a large checkpoint.
        except Exception:
            self._process.kill()  # The reader then fails the call.

    def _read(self) -> None:
        # On Windows a worker killed while it starts leaves its pipe open, so watch it as well.
        with suppress(Exception):
            while self._process.sentinel not in wait([self._connection, self._process.sentinel]):
                self._answer(self._connection.recv_bytes())
        self._process.kill()
        self._process.join()
        with self._lock:
            self.alive = False
            self._calls.put(None)
        while self._unanswered:
            self._unanswered.popleft().set_exception(WorkerDied(self._cause_of_death))

    def _answer(self, reply: bytes) -> None:
        future = self._unanswered.popleft()
        try:
            result, error = pickle.loads(reply)
        except Exception as unreadable:
            result, error = None, unreadable
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)

    def _kill_if_silent(self) -> None:
        """It counts waits and reads no clock, so a computer's sleep misses only one heartbeat."""
        missed, most = 0, _MOST_MISSED_AT_START
        with suppress(EOFError, OSError), self._heartbeat:
            while self.alive and missed < most:
                if self._heartbeat.poll(_HEARTBEAT_SECONDS):
                    self._heartbeat.recv_bytes()
                    missed, most = 0, _MOST_MISSED_HEARTBEATS
                elif self._unanswered:
                    missed += 1
        if missed >= most:
            self._cause_of_death = "its worker process stopped responding"
            _LOG.warning("A worker process stopped responding, and is being replaced")
            self._process.kill()


class Pool:
    """Any thread may use it. A worker starts when it is first asked for, and again if it dies."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._workers: dict[int, ProcessWorker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def worker(self, index: int) -> Worker:
        """If the system will give no more processes, the work stays in this one."""
        with self._lock:
            if self._closed:
                raise WorkerDied("the worker processes have been stopped")
            if index not in self._workers or not self._workers[index].alive:
                try:
                    self._workers[index] = ProcessWorker()
                except OSError:
                    return Worker()
            return self._workers[index]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers = list(self._workers.values())
            self._workers.clear()
        for worker in workers:
            worker.kill()


class InPlace(Pool):
    """A pool that starts no process."""

    def worker(self, index: int) -> Worker:
        return Worker()
