"""The real window: its responsiveness, its launch and its memory. The console needs two screens."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from statistics import median

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from normlab.engine.experiments.view import VIEWS, Work
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.training.questions import question_of
from normlab.gui.app import share_the_interpreter
from normlab.gui.desktop.memory import manage_memory
from normlab.gui.desktop.system import start_qt
from normlab.gui.state.messages import Stepped
from tests.benchmarks.timing import report
from tests.gui.driver import Driver, spin
from tests.helpers import ROOT, tiny

# It prints once the first frame that holds a `Watched` widget has been painted.
_FIRST_FRAME = """
import os, signal
from PySide6.QtCore import QTimer
signal.alarm(60)
paint, finish = Watched.paintEvent, lambda: (print(flush=True), os._exit(0))
Watched.paintEvent = lambda *args: (paint(*args), QTimer.singleShot(0, finish))[0]
"""
_EMPTY = f"""
import PySide6, pyqtgraph
Watched = pyqtgraph.GraphicsView
{_FIRST_FRAME}
app, window = pyqtgraph.mkQApp(), pyqtgraph.PlotWidget()
window.resize(1280, 720)
window.show()
app.exec()
"""
_OURS = f"""
from normlab.gui.look.canvas import Painted as Watched
{_FIRST_FRAME}
from normlab import main
main.main([])
"""
_OPENING_SCENE = """
import json, psutil
from normlab.gui.desktop.system import start_qt
from normlab.gui.desktop.memory import manage_memory
manage_memory(start_qt(window=True))
from normlab.engine.formats.sources import resolve_source
from tests.gui.driver import Driver
app = Driver(resolve_source("breaking-point"))
for _ in app.lecture.slides[1:]:
    app.advance()
us = psutil.Process()
print(json.dumps([each.memory_info().rss / 1e6 for each in (us, *us.children())]), flush=True)
app.close()
"""


def fresh(code):
    with tempfile.TemporaryDirectory() as home:
        start, environment = time.perf_counter(), os.environ | {"NORMLAB_HOME": home}
        with subprocess.Popen(
            [sys.executable, "-c", code], cwd=ROOT, env=environment, stdout=subprocess.PIPE
        ) as process:
            line = process.stdout.readline()
            assert line
            return time.perf_counter() - start, line


def launch(turns=15):
    for package in ("engine", "gui"):  # as installing does, and as pyqtgraph has had done
        compileall.compile_dir(ROOT / package, quiet=1)
    times = [(fresh(_EMPTY)[0], fresh(_OURS)[0]) for _ in range(turns)]
    ours, ratio = median(b for _, b in times), median(b / a for a, b in times)
    report(
        "Launch to first frame", f"{ours:.2f} s, {ratio:.2f}× an empty window", "1.5×", ratio <= 1.5
    )


def memory():
    window, *workers = json.loads(fresh(_OPENING_SCENE)[1])
    report(
        "Resident memory after the first race",
        f"{window:.0f} MB, and {max(workers):.0f} MB a worker",
        "250 MB, 80 MB",
        window < 250 and max(workers) < 80,
    )


def gaps(app, name, keys=(), seconds=6, target=25, view=None):
    """Time between a 4 ms timer's ticks, while keys are pressed or else while the work plays."""
    if view:  # Its first frame builds the figure, which is no part of playing.
        app.workspace.look(show=view)
        if question_of(app.data.view):
            app.until(lambda: all(run.answer for run in app.data.runs()))
        spin(100)
    work, play = app.workspace.work, app.workspace.play
    if app.data.view.work is Work.NONE:
        work, play = app.playback, app.playback.play
    ticks, timer = [], QTimer(timerType=Qt.TimerType.PreciseTimer, interval=4)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
    timer.start()
    for key in keys:
        app.press(key)
        spin(150)
    if not keys:
        play()
        spin(round(1000 * seconds))
        assert work.playing, name
        work.pause()
    timer.stop()
    (usual, busy), (worst, _) = 1e3 * np.percentile(np.diff(ticks, axis=0), [99, 100], axis=0)
    report(
        f"Event gap, {name}",
        f"99th percentile {usual:.0f} ms ({busy:.0f} ms in CPU time), worst {worst:.0f} ms",
        f"{target} ms",
        usual < target,
    )


def every_view(app, count, mode, seconds):
    """The runs train behind a view that has no work of its own."""
    placements = list(PLACEMENTS)[:count]
    runs, target = [{"placement": name} for name in placements], 25 if count == 2 else 35

    def measure(view):
        name = f"{count} runs, {VIEWS[view].label}, {mode}"
        gaps(app, name, seconds=seconds, target=target, view=view)

    app.open(build_experiment(lr=1e-2, warmup=100, steps=20_000, run=runs))
    app.playback.play(until=300)  # so that there are curves to draw
    app.until(lambda: not app.playback.playing, seconds=120)
    for view in VIEWS:
        if VIEWS[view].work in (Work.RACE, Work.NONE):
            measure(view)
    grids = {
        Work.SWEEP: {
            "lr": np.geomspace(1e-4, 1, 12).tolist(),
            "depth": [2, 4, 6],
            "seed": range(20),  # so many that stored cells never complete it
        },
        Work.PROBE: {"depth": [2, 4, 6, 8, 12, 16, 24, 48], "seed": range(100)},
    }
    for work, grid in grids.items():
        views = [view for view in VIEWS if VIEWS[view].work is work]
        app.open(build_experiment(steps=20, run=runs, sweep=grid, view={"show": views[0]}))
        for view in views:
            measure(view)


def large_sweep(app):
    grid = {"lr": np.geomspace(1e-5, 1, 100).tolist(), "depth": range(1, 11), "seed": range(5)}
    app.open(tiny(model="textbook", steps=20, sweep=grid, view={"show": "map"}))
    gaps(app, "sweeping 10,000 cells", seconds=4)
    app.workspace.play()
    app.until(lambda: app.workspace.sweep.finished, 600)
    sweep, grid, loss = (VIEWS[view].key for view in ("sweep", "map", "train"))
    keys = [sweep, "Y", "Right", grid, "Right", "T", loss, grid]
    gaps(app, "keys on 10,000 finished cells", keys * 4)


def reaction(app):
    """From the key press until the worker reports the last step, or the last at the old rate."""
    app.open(build_experiment(steps=100_000, repeats=2))
    app.step_to(1)  # so that the processes have started
    heard, delays = [], {"A new rate": [], "A pause": []}

    def hear(sent):
        steps = [news.record.step + 1 for news in sent.news if isinstance(news, Stepped)]
        heard.append((time.perf_counter(), max(steps, default=0)))

    app.playback.worker.reported.connect(hear, Qt.ConnectionType.DirectConnection)
    for turn in range(20):
        app.press("Space")
        for key, name in (("Down" if turn % 2 else "Up", "A new rate"), ("Space", "A pause")):
            spin(300 + 7 * turn)
            start = time.perf_counter()
            app.press(key)
            spin(200)
            step = (
                app.data.race.step
                if key == "Space"
                else app.document.experiment.plans[0].changes[-1].step
            )
            delays[name].append(next(at for at, reached in heard if reached >= step) - start)
    app.playback.worker.reported.disconnect(hear)
    for name, times in delays.items():
        report(
            f"{name} taking effect, four runs flat out",
            f"median {1e3 * median(times):.0f} ms, worst {1e3 * max(times):.0f} ms",
            "50 ms",
            max(times) <= 0.05,
        )


def long_run(app):
    app.open(build_experiment(placement="pre", depth=1, width=8, context=4, batch=4, steps=300_000))
    app.press("Space")
    app.until(lambda: app.data.step > 100_000, 300)
    gaps(app, "past step 100,000", seconds=4)
    zoom(app)


def zoom(app):
    """From a notch of the wheel until its frame is painted, from all the steps to 100 and back."""
    times, spans = [], []
    for notch in [120] * 32 + [-120] * 32:
        chart = app.chart
        at = QPointF(chart.across(50_000), chart.frame.center().y())
        keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        wheel = QWheelEvent(
            at, at, QPoint(), QPoint(0, notch), *keys, Qt.ScrollPhase.NoScrollPhase, False
        )
        start = time.perf_counter(), time.thread_time()
        QApplication.sendEvent(chart.viewport(), wheel)
        for each in app.slide.figure.charts:
            each.viewport().repaint()
        times.append(np.subtract((time.perf_counter(), time.thread_time()), start))
        spans.append(np.ptp(chart.x_axis.ends))
        spin(30)
    assert min(spans) < 200 and max(spans) > 100_000
    (usual, busy), (worst, _) = 1e3 * np.percentile(times, [50, 100], axis=0)
    report(
        "A frame while zooming 100,000 steps",
        f"median {usual:.0f} ms ({busy:.0f} ms in CPU time), worst {worst:.0f} ms",
        "33 ms",
        worst < 33,
    )


@contextmanager
def new_window():
    manage_memory(start_qt(window=True))
    share_the_interpreter()
    with tempfile.TemporaryDirectory() as home:
        os.environ["NORMLAB_HOME"] = home
        app = Driver()
        try:
            yield app
        finally:
            app.close()


def real_pair():
    runs = [{"pretrained": name} for name in ("gpt1", "gpt2")]
    with new_window() as app:
        app.open(build_experiment(lr=1e-3, steps=200, run=runs))
        app.playback.play(until=1)
        app.until(lambda: app.data.race.step == 1, seconds=300)  # so that both have loaded
        for view in ("train", "signal", "tokens"):
            app.workspace.look(show=view)
            gaps(app, f"GPT-1 and GPT-2 training, {view} view", seconds=12)
        assert app.data.race.step > 1


def views(seconds):
    with new_window() as app:
        app.window.resize(1366, 768)
        for count in (2, 8):
            every_view(app, count, "at the desk", seconds)
        app.press("F5")
        spin(1000)
        assert app.window.presenter.has_console, "The console needs a second screen."
        for count in (2, 8):
            every_view(app, count, "presenting with the console", seconds)


def brief():
    launch(turns=7)
    views(seconds=2)


def main():
    launch()
    memory()
    views(seconds=6)
    with new_window() as app:
        reaction(app)
        large_sweep(app)
        long_run(app)
