"""Spare cores for a large model's arithmetic.

Work is cut into the same chunks however many threads there are, and no chunk reads what another
writes. So the results are the same, bit for bit, on any number of cores.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

MOST_THREADS = 4  # a product is cut into this many bands
Item = TypeVar("Item")
_threads = ContextVar("threads", default=1)
_executor = ThreadPoolExecutor(MOST_THREADS - 1, "arithmetic")  # they start when first needed


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Let the calling thread's `for_each` use this many, itself included."""
    token = _threads.set(min(count, MOST_THREADS))
    try:
        yield
    finally:
        _threads.reset(token)


def for_each(work: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Each thread takes the next item when it is free, so a busy core holds nobody up."""
    waiting = list(reversed(items))

    def work_until_done() -> None:
        while True:
            try:
                item = waiting.pop()
            except IndexError:
                return
            work(item)

    # The context carries numpy's error state to the other threads.
    spare = min(_threads.get(), len(items)) - 1
    futures = [_executor.submit(copy_context().run, work_until_done) for _ in range(spare)]
    try:
        work_until_done()
    finally:
        waiting.clear()
        started = [future for future in futures if not future.cancel()]
        if started:
            wait(started)
    for future in started:
        future.result()  # This raises any error that the thread met.
