"""Pages of decks as images. One thread draws them, and notices when a deck is exported again."""

import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtGui import QImage

from normlab.engine.formats.decks import DeckPage, render_page
from normlab.gui.desktop.log import describe
from normlab.gui.state.threads import Thread

MOST_BYTES = 160_000_000  # enough for four pages on each of two 4K screens' slides
_MOST_WAITING = 128  # Older orders are of pages that have been turned or scrolled past.
_LOOK_SECONDS = 0.25

Stamp = tuple[int, ...] | None  # It changes with the file. None is a file that cannot be read.


class _Order(NamedTuple):
    page: DeckPage
    width: int
    height: int


class _Drawn(NamedTuple):
    order: _Order
    stamp: Stamp  # of the deck, as last announced before the drawing began
    image: QImage | None
    problem: str = ""


def _stamp_of(deck: Path, known: Stamp = None) -> Stamp:
    """Only a file that has changed is opened, since on Windows that can hinder its export."""
    try:
        status = os.stat(deck)
        stamp = (status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode)
        if stamp != known:
            deck.open("rb").close()
    except OSError:
        return None
    return stamp


class _Painter(Thread):
    """It looks at the decks in turn. A watcher would miss a network drive or a USB stick."""

    drawn = Signal(object)
    deck_changed = Signal(object, object)  # its Path, and its new Stamp

    def __init__(self) -> None:
        super().__init__()
        self._turn = threading.Condition()  # It guards the two below.
        self._waiting: dict[_Order, Stamp] = {}  # the newest last
        self._stamps: dict[Path, Stamp] = {}
        self._unsettled: dict[Path, Stamp] = {}
        self._in_hand: tuple[_Order, Stamp] | None = None

    def stop(self) -> None:
        super().stop()
        with self._turn:
            self._turn.notify()

    def watch(self, stamps: dict[Path, Stamp]) -> None:
        with self._turn:
            self._stamps = {deck: self._stamps.get(deck, stamp) for deck, stamp in stamps.items()}

    def order(self, order: _Order, stamp: Stamp) -> None:
        with self._turn:
            if (order, stamp) != self._in_hand:
                self._waiting.pop(order, None)
                self._waiting[order] = stamp
            if len(self._waiting) > _MOST_WAITING:
                del self._waiting[next(iter(self._waiting))]
            self._turn.notify()

    def cancel(self, order: _Order) -> None:
        with self._turn:
            self._waiting.pop(order, None)

    def run(self) -> None:
        looked_at = time.monotonic()
        while not self.stopping.is_set():
            with self._turn:
                self._in_hand = None
                self._turn.wait_for(lambda: self._waiting or self.stopping.is_set(), _LOOK_SECONDS)
                self._in_hand = self._waiting.popitem() if self._waiting else None
            if self._in_hand:
                self.drawn.emit(_draw(*self._in_hand))
            if time.monotonic() - looked_at >= _LOOK_SECONDS:
                self._look_at_decks()
                looked_at = time.monotonic()

    def _look_at_decks(self) -> None:
        """A change counts once two looks agree, since an export takes several steps."""
        with self._turn:
            known = dict(self._stamps)
        before, self._unsettled = self._unsettled, {}
        for deck, old in known.items():
            if (stamp := _stamp_of(deck, old)) == old:
                continue
            if deck in before and before[deck] == stamp:
                with self._turn:
                    self._stamps[deck] = stamp
                self.deck_changed.emit(deck, stamp)
            else:
                self._unsettled[deck] = stamp


def _draw(order: _Order, stamp: Stamp) -> _Drawn:
    try:
        pixels = render_page(*order)
    except Exception as error:
        return _Drawn(order, stamp, None, describe(error))
    rows, columns, _ = pixels.shape
    image = QImage(pixels.data, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
    return _Drawn(order, stamp, image.copy())


class PageImages(QObject):
    ready = Signal()
    failed = Signal()  # A page could not be drawn, or can be again. `problem` says which.
    deck_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._stamps: dict[Path, Stamp] = {}
        self._cache: dict[_Order, _Drawn] = {}  # the latest to be used last
        self._painter: _Painter | None = None  # A lecture without a deck needs none.

    def watch(self, decks: Iterable[Path]) -> None:
        """Follow these decks from now on, and forget all others."""
        known = self._stamps
        self._stamps = {deck: known[deck] if deck in known else _stamp_of(deck) for deck in decks}
        self._cache = {
            order: drawn for order, drawn in self._cache.items() if order.page.deck in self._stamps
        }
        if self._stamps and not self._painter:
            self._painter = _Painter()
            self._painter.drawn.connect(self._take)
            self._painter.deck_changed.connect(self._note_change)
            self._painter.launch()
        if self._painter:
            self._painter.watch(self._stamps)

    def image(self, page: DeckPage, size: QSize) -> QImage | None:
        """Return the page fitted within this many pixels, or order it and return None.

        After an export, the old image stands in until the new one is drawn.
        """
        if size.isEmpty():
            return None
        if page.deck not in self._stamps:
            self.watch([*self._stamps, page.deck])
        order, stamp = _Order(page, size.width(), size.height()), self._stamps[page.deck]
        if drawn := self._cache.pop(order, None):
            self._cache[order] = drawn
        if self._painter and not (drawn and drawn.stamp == stamp):
            self._painter.order(order, stamp)
        return drawn.image if drawn else None

    def largest(self, page: DeckPage) -> QImage | None:
        """Return the page in the largest size at hand, to stand in until the right one is drawn."""
        at_hand = [each for each in self._cache.values() if each.order.page == page and each.image]
        stamp = self._stamps.get(page.deck)
        best = max(at_hand, key=lambda each: (each.stamp == stamp, each.order.width), default=None)
        return best.image if best else None

    def problem(self, page: DeckPage) -> str:
        """Say why the page could not be drawn from its deck as that now is, if it could not."""
        stamp = self._stamps.get(page.deck)
        tries = [d for d in self._cache.values() if d.order.page == page and d.stamp == stamp]
        return tries[-1].problem if tries else ""

    @property
    def bytes_held(self) -> int:
        return sum(each.image.sizeInBytes() for each in self._cache.values() if each.image)

    def _take(self, drawn: _Drawn) -> None:
        order = drawn.order
        old = self._cache.pop(order, None)
        self._cache[order] = drawn._replace(image=drawn.image or (old.image if old else None))
        if self._painter and drawn.stamp == self._stamps.get(order.page.deck):
            self._painter.cancel(order)  # It may have been asked for again on its way here.
        excess = self.bytes_held - MOST_BYTES
        while excess > 0 and len(self._cache) > 1:
            oldest = self._cache.pop(next(iter(self._cache)))
            excess -= oldest.image.sizeInBytes() if oldest.image else 0
        self.ready.emit()
        if drawn.problem or (old and old.problem):
            self.failed.emit()

    def _note_change(self, deck: Path, stamp: Stamp) -> None:
        if deck in self._stamps:
            self._stamps[deck] = stamp
            self.deck_changed.emit()
