"""Data stands where its axes say. These tests read the pixels, and the numbers beside the axes."""

import math
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pyqtgraph as pg
import pytest
import shiboken6
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QByteArray
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from normlab.engine.experiments.view import PROBED, Export
from normlab.engine.studies.probe import ProbeRow
from normlab.engine.training.history import History
from normlab.engine.training.record import StepRecord
from normlab.engine.training.verdicts import Verdict
from normlab.gui.figures.catalogue import FIGURES
from normlab.gui.figures.rendering import as_image, dots_an_inch, laid_out, pdf_bytes, svg_bytes
from normlab.gui.look.theme import Style, Theme
from normlab.gui.plot_data import PlotData, ProbeResult
from normlab.gui.plots.axis import Axis, ThemedAxis
from normlab.gui.plots.items import Curve, Series
from normlab.gui.plots.sensitivity import textbook_scores
from normlab.gui.plots.stability_map import OUTCOME_COLOURS
from tests.gui.driver import words_of
from tests.gui.plots.test_race_figures import drawn
from tests.gui.plots.test_sweep_plots import RATES, swept
from tests.helpers import tiny

pytestmark = pytest.mark.usefixtures("qapp")
SLIDE = Export(width=960, height=540, caption=False, cursor=True)
MEDIA = pytest.mark.parametrize("medium", ["screen", "png", "pdf", "svg"])


def rgb(colour):
    return np.array(QColor(colour).getRgb()[:3])


class Picture:
    def __init__(self, figure, pixels):
        self.figure, self.pixels = figure, pixels.astype(int)

    def ticks(self, side, chart=0):
        """List the numbers written beside an axis, each with its pixel along that axis."""
        chart, found = self.figure.charts[chart], []
        for text, box, _ in chart.written:
            if re.fullmatch(r"\d[\d.,e-]*", text):
                value, centre = float(text.replace(",", "")), box.center()
                if side == "y" and box.right() < chart.frame.left():
                    found.append((value, chart.y() + centre.y()))
                elif side == "x" and box.top() > chart.frame.bottom():
                    found.append((value, chart.x() + centre.x()))
                elif side == "bar" and box.left() > chart.width() - 4 * chart.em:
                    found.append((value, chart.y() + centre.y()))
        return found

    def place(self, side, value, chart=0, log=False):
        scale = np.log10 if log else np.asarray
        values, pixels = np.transpose(self.ticks(side, chart))
        return float(np.polyval(np.polyfit(scale(values), pixels, 1), scale(value)))

    def at(self, x, y):
        return self.pixels[round(y), round(x)]

    def shows(self, colour, x, y, reach=3):
        x, y = round(x), round(y)
        near = self.pixels[y - reach : y + reach + 1, x - reach : x + reach + 1]
        return abs(near - rgb(colour)).max(axis=-1).min() < 40

    def colour_of(self, run):
        return self.figure.theme.styles(self.figure.source().plans)[run].colour


def pixels_of(image):
    image = image.convertToFormat(QImage.Format.Format_RGBX8888)
    flat = np.frombuffer(image.constBits(), np.uint8)
    return flat.reshape(image.height(), image.width(), 4)[..., :3].copy()


@contextmanager
def pictured(name, data, medium="png"):
    if medium == "screen":
        figure = FIGURES[name](data, Theme())
        try:
            figure.resize(SLIDE.width, SLIDE.height)
            figure.refresh()
            yield Picture(figure, pixels_of(figure.grab().toImage()))
        finally:
            shiboken6.delete(figure)
        return
    with laid_out(name, data, SLIDE) as figure:
        image = as_image(figure)
        if medium == "svg":
            image.fill(QColor("white"))
            with QPainter(image) as painter:
                QSvgRenderer(QByteArray(svg_bytes(figure, SLIDE))).render(painter)
        if medium == "pdf":
            if not shutil.which("pdftoppm"):
                pytest.skip("needs Poppler's pdftoppm")
            command = ["pdftoppm", "-r", str(dots_an_inch(SLIDE)), "-"]
            image = QImage.fromData(
                subprocess.check_output(command, input=pdf_bytes(figure, SLIDE))
            )
        yield Picture(figure, pixels_of(image))


def gradient(run, block, step):
    return 10.0 ** (block - 4 + 2 * run - (step >= 10))


@pytest.fixture
def measured(monkeypatch):
    """Two runs whose gradients differ by run, by block and between the halves of their steps."""
    data = PlotData.of(tiny(depth=3, steps=20))
    names = [history.plan.name for history in data.race.histories]
    for history in data.race.histories:
        for step in range(20):
            history.add(StepRecord("", step, 2, 0.1, 2, Verdict.LEARNING, None, 1, None))

    def metric(history, _):
        run = names.index(history.plan.name)
        return np.array([[gradient(run, b, t) for b in (1, 2, 3)] for t in range(len(history))])

    monkeypatch.setattr(History, "metric", metric)
    monkeypatch.setattr(History, "measured_steps", property(lambda self: np.arange(len(self))))
    return data


@MEDIA
def test_a_heat_maps_cell_has_the_colour_that_the_bar_gives_its_value(measured, medium):
    with pictured("heat-map", measured, medium) as picture:
        chart = picture.figure.charts[0]
        bar = chart.x() + chart.colour_bar.sceneBoundingRect().center().x()
        top, bottom = chart.y() + chart.frame.top() + 2, chart.y() + chart.frame.bottom() - 2
        for run in measured.runs():
            label = next(w.box.center().y() for w in chart.written if w.text == run.tag) + chart.y()
            own = sorted(picture.ticks("y"), key=lambda tick: abs(tick[1] - label))[:2]
            assert dict(own)[3] < dict(own)[1]  # The first block is at the bottom.
            for block, y in own:
                for step in (8, 11):
                    value = gradient(run.number, block, step)
                    key = np.clip(picture.place("bar", value, log=True), top, bottom)
                    cell = picture.at(picture.place("x", step + 0.5), y)
                    assert abs(cell - picture.at(bar, key)).max() < 12, (run.tag, block, step)


def test_a_profile_passes_through_each_blocks_value_at_the_cursor(measured):
    with pictured("profile", measured.looking(cursor=4)) as picture:
        for run, block in np.ndindex(2, 3):
            y = picture.place("y", gradient(run, block + 1, 4), log=True)
            assert picture.shows(picture.colour_of(run), picture.place("x", block + 1), y)


@MEDIA
def test_a_maps_tile_has_the_colour_of_the_cell_that_its_ticks_name(medium):
    verdicts = {(1e-2, 2): "damaged", (3e-2, 4): "collapsed", (1e-3, 8): "diverged"}

    def rule(cell):
        return verdicts.get((cell.lr, cell.depth), "slow"), 2.0

    data = swept(rule, placement="post", sweep={"lr": RATES, "depth": [2, 4, 8], "seed": [0]})
    with pictured("map", data.looking(show="map"), medium) as picture:
        assert (len(picture.ticks("x")), len(picture.ticks("y"))) == (4, 3)
        for rate, x in picture.ticks("x"):
            for depth, y in picture.ticks("y"):
                colour = OUTCOME_COLOURS[Verdict(verdicts.get((rate, depth), "slow"))]
                assert abs(picture.at(x + 30, y) - colour).max() < 3
        assert "damaged" in words_of(picture.figure)


@MEDIA
@pytest.mark.parametrize("log", [False, True])
def test_a_loss_curve_and_its_baseline_stand_at_their_values(medium, log):
    data = drawn([np.linspace(4, 1, 100)]).looking(log=log, cursor=30)
    with pictured("train", data, medium) as picture:
        for step in (10, 50, 90):
            y = picture.place("y", data.race.histories[0].mean_loss[step], log=log)
            assert picture.shows(picture.colour_of(0), picture.place("x", step), y)
        x, y = round(picture.place("x", 80)), picture.place("y", data.runs()[0].baseline, log=log)
        assert picture.pixels[round(y) - 2 : round(y) + 3, x : x + 12].min() < 200
        cursor = picture.place("x", 30), picture.place("y", 1.5, log=log)
        assert picture.shows(picture.figure.theme.ink, *cursor)


@pytest.mark.parametrize("medium", ["screen", "png"])
def test_a_step_is_at_one_place_in_the_loss_and_in_the_rate_under_it(medium):
    data = PlotData.of(tiny(placement="pre", steps=100, lr=1e-3, warmup=80))
    for step in range(100):
        data.race.histories[0].add(StepRecord("", step, 2, 0, 2, Verdict.LEARNING, None, 1, None))
    with pictured("train", data.looking(cursor=20, steps=(0, 60)), medium) as picture:
        loss, rate = picture.figure.charts
        assert rate.view_box.linkedView(pg.ViewBox.XAxis) is loss.view_box
        x = picture.place("x", 20, chart=1)
        for chart in (loss, rate):
            assert picture.shows(chart.theme.ink, x, chart.y() + chart.frame.bottom() - 5, reach=2)
        y = picture.place("y", data.experiment.plans[0].rate_at(5), chart=1, log=True)
        assert picture.shows(picture.colour_of(0), picture.place("x", 5, chart=1), y)


def test_a_depth_curve_passes_through_its_measurements():
    data = PlotData.of(experiment := tiny(placement="post"))
    rows = [ProbeRow("post", n, 0, **dict.fromkeys(PROBED, n**2 / 10)) for n in (2, 8, 32)]
    data.probe = ProbeResult(experiment, 3, rows)
    with pictured("depth", data) as picture:
        for n in (2, 4, 8, 32):  # 4 is on the line, between two dots
            x, y = picture.place("x", n, log=True), picture.place("y", n**2 / 10, log=True)
            assert picture.shows(picture.colour_of(0), x, y)


def test_a_sweeps_curve_passes_through_its_losses():
    def rule(cell):
        return "learning", 5 + math.log10(cell.lr)

    data = swept(rule, placement="post", sweep={"lr": RATES, "seed": [0]})
    with pictured("sweep", data.looking(show="sweep", plot="validation")) as picture:
        for rate in (1e-3, 2e-3, 2e-2):
            x, y = picture.place("x", rate, log=True), picture.place("y", 5 + math.log10(rate))
            assert picture.shows(picture.colour_of(0), x, y)


def test_the_textbooks_curve_passes_through_its_scores():
    with pictured("textbook", PlotData.of(tiny())) as picture:
        score = textbook_scores("pre", (1e-2, 5e-2)).mean()
        x, y = picture.place("x", 2.2e-2, log=True), picture.place("y", score)
        assert picture.shows(picture.figure.theme.colour("pre"), x, y)


def test_the_label_gives_the_cards_number_at_the_cursor():
    data = drawn([np.linspace(4, 1, 100)]).looking(cursor=30)
    with pictured("train", data, "screen") as picture:
        assert f"Llama {data.race.histories[0].mean_loss[30]:.2f}" in words_of(picture.figure)


def test_damaged_seeds_are_counted_as_failed():
    def rule(cell):
        return "learning" if cell.seed else "damaged", 2.0

    data = swept(rule, placement="post", sweep={"lr": RATES, "seed": [0, 1, 2]})
    for name in ("sweep", "map"):
        with pictured(name, data.looking(show=name)) as picture:
            assert "1/3 failed" in words_of(picture.figure)


def test_a_runs_name_on_an_axis_is_not_read_as_html():
    runs = [{"name": "lr<0.01 <b>&amp;"}, {"name": "b"}]
    data = swept(lambda _: ("learning", 2.0), run=runs, sweep={"seed": [0, 1]})
    with laid_out("sweep", data.looking(show="sweep"), SLIDE) as figure:
        assert b">lr&lt;0.01 &lt;b&gt;&amp;amp;</text>" in svg_bytes(figure, SLIDE)


@settings(max_examples=40, derandomize=True)
@given(st.integers(3, 100_000), st.floats(0, 1), st.sampled_from([1.0, np.nan, np.inf]))
def test_downsampling_keeps_a_one_step_spike_and_the_last_step(length, where, last):
    x, y = np.arange(length, dtype=float), np.random.default_rng(length).random(length)
    spike, stride = int(where * (length - 2)), length // 100
    y[spike], y[-1] = 50, last
    curve, style = Curve(Theme()), Theme().styles(tiny().plans)[0]
    curve.show_series(Series(x, y, style, False, stride, False), np.array([-99, 99]), False)
    steps, kept = curve.points()
    assert len(steps) <= 310
    assert 50 in kept or (np.isinf(last) and spike >= length - stride)
    assert abs(steps[np.nanargmax(kept >= 50)] - spike) <= stride
    assert np.isnan(last) or (steps[-1], kept[-1]) == (length - 1, min(last, 99))


@pytest.mark.parametrize("stride", [7, 20, 39, 41, 300])
def test_downsampling_keeps_a_spike_in_a_running_mean(stride):
    curve, style, x = Curve(Theme()), Theme().styles(tiny().plans)[0], np.arange(3000.0)
    for spike in range(1000, 1040):
        y = 1.0 + ((x >= spike) & (x < spike + 20))
        curve.show_series(Series(x, y, style, False, stride, True), np.array([-9, 9]), False)
        assert curve.points()[1].max() == 2


def test_a_spike_in_a_long_run_is_on_the_screen():
    losses = np.where(np.arange(6000) == 4321, 3.5, 1.0)
    with pictured("train", drawn([losses], steps=6000), "screen") as picture:
        faint = picture.figure.theme.faded(picture.colour_of(0), 0.4)
        assert picture.shows(faint, picture.place("x", 4321), picture.place("y", 3.4), reach=4)


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        (Axis("", -4.2, -0.9, log=True), ["1e-4", "1e-3", "1e-2", "0.1"]),
        (Axis("", 0, 0.25, log=True), ["1", "1.2", "1.4", "1.6"]),
        (Axis("", 0, 2, whole=True), ["0", "1", "2"]),
        (Axis("", 0, 0.3), ["0", "0.1", "0.2", "0.3"]),
        (Axis("", 0, 30, tokens=100), ["0", "1k", "2k", "3k"]),
    ],
)
def test_ticks_are_round_numbers(axis, labels):
    assert [text for _, text in ThemedAxis("left", Theme()).ticks_for(axis, 125)] == labels


def test_no_plot_has_pyqtgraphs_menu_or_button():
    data = PlotData.of(tiny(warmup=5))
    with pictured("train", data, "screen") as picture:
        for chart in picture.figure.charts:
            assert not chart.view_box.menuEnabled() and chart.plot_item.buttonsHidden


def test_a_curve_is_still_painted_after_its_axis_has_moved_far_away(qtbot):
    qtbot.addWidget(plot := pg.PlotWidget(background="white"))
    plot.addItem(curve := Curve(Theme()))
    plot.resize(200, 200)
    plot.show()
    for height in (1.0, 50.0):
        plot.setRange(xRange=(0, 1), yRange=(height - 1, height + 1))
        flat = Series(np.arange(2.0), np.full(2, height), Style(QColor("red")), False, 1, False)
        curve.show_series(flat, np.array([0, 100]), clip=False)
        image = plot.grab().toImage()
        assert QColor("red") in [image.pixelColor(100, y) for y in range(image.height())]
