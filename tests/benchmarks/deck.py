"""A long deck in the real window: opening it, turning its pages, and memory. Use two screens."""

import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QObject, QRect, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPageSize, QPainter, QPdfWriter

from normlab.gui.desktop.system import start_qt
from normlab.gui.panels.page_view import PageView
from tests.benchmarks.timing import report
from tests.benchmarks.window import new_window
from tests.gui.driver import spin

PAGES = 300


def write_long_deck(path):
    """Every page has text, and every third a photograph of its own, of 1600 × 1200 pixels."""
    start_qt(window=False)
    writer, rng = QPdfWriter(str(path)), np.random.default_rng(0)
    writer.setResolution(72)
    writer.setPageSize(QPageSize(QSizeF(960, 540), QPageSize.Unit.Point))
    with QPainter(writer) as painter:
        painter.setFont(QFont(painter.font().family(), 20))
        for index in range(PAGES):
            if index:
                writer.newPage()
            painter.fillRect(QRect(0, 0, 940, 60), QColor("navy"))
            for line in range(10):
                painter.drawText(20, 110 + 40 * line, f"Page {index + 1} makes point {line + 1}")
            if index % 3 == 0:
                noise = rng.integers(256, size=(150, 200, 3), dtype=np.uint8)
                photo = QImage(noise.data, 200, 150, QImage.Format.Format_RGB888)
                photo = photo.scaledToWidth(1600, Qt.TransformationMode.SmoothTransformation)
                painter.drawImage(QRect(400, 90, 520, 390), photo)


class SharpPaints(QObject):
    """Knows the page that a window last painted at the screen's own resolution."""

    def __init__(self, window):
        super().__init__(window)
        self.number, self.view = 0, window.findChild(PageView)
        self.view.installEventFilter(self)

    def eventFilter(self, view, event):
        if event.type() == QEvent.Type.Paint and view.image:
            spare = view.pixels - view.image.size()
            if min(spare.width(), spare.height()) == 0:
                self.number = view.page.number
        return False

    def seconds_until(self, number, action, *args):
        """On the clock, and on the processor with all threads together."""
        start = time.perf_counter(), time.process_time()
        action(*args)
        while self.number != number:
            assert time.perf_counter() < start[0] + 30, f"page {number} never showed"
            spin(1)
        return np.subtract((time.perf_counter(), time.process_time()), start)


def resident_megabytes():
    return psutil.Process().memory_info().rss / 1e6


def present(app, deck):
    before = resident_megabytes()
    opening, busy = SharpPaints(app.window).seconds_until(1, app.drop, deck)
    name = f"Opening {PAGES} pages, {deck.stat().st_size / 1e6:.0f} MB"
    report(name, f"{opening:.2f} s ({busy:.2f} s in CPU time)", "2 s", opening < 2)
    app.press("F5")
    spin(1000)
    assert app.window.presenter.has_console, "The console needs a second screen."
    paints, memory = SharpPaints(app.window.presenter.projector), []
    for pace, numbers, pause in (
        ("four a second", range(2, 61), 250),
        ("with no pause", range(61, PAGES + 1), 0),
    ):
        times = []
        for number in numbers:
            spin(pause)
            times.append(paints.seconds_until(number, app.press, "PgDown"))
            memory.append(resident_megabytes())
        (usual, busy), (worst, busiest) = 1e3 * np.percentile(times, [50, 100], axis=0)
        report(
            f"A page turn at {paints.view.pixels.width()} pixels wide, {pace}",
            f"median {usual:.0f} ms, worst {worst:.0f} ms ({busy:.0f}, {busiest:.0f} in CPU time)",
            "100 ms",
            worst < 100,
        )
    early, late = max(memory[:100]), max(memory)
    report(
        f"Resident memory before the deck, by page 100 and by page {PAGES}",
        f"{before:.0f}, {early:.0f} and {late:.0f} MB",
        "levels off",
        late < 1.1 * early,
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        deck = Path(folder) / "long.pdf"
        with multiprocessing.get_context("spawn").Pool(1) as apart:  # so its memory is not counted
            apart.apply(write_long_deck, [deck])
        with new_window() as app:
            present(app, deck)
