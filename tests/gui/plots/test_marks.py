"""What stands beside the curves says what the data says: bands, ghosts, lines and shades."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from normlab.engine.experiments.plan import Ghost
from normlab.engine.experiments.view import PROBED
from normlab.engine.studies.probe import ProbeRow
from normlab.engine.training.history import History
from normlab.engine.training.record import StepRecord
from normlab.engine.training.verdicts import Verdict
from normlab.gui.look.theme import Theme
from normlab.gui.plot_data import PlotData, ProbeResult
from normlab.gui.plots.axis import Axis, ThemedAxis
from normlab.gui.plots.stability_map import BEST, WORST
from tests.gui.driver import words_of
from tests.gui.plots.test_placement import pictured
from tests.gui.plots.test_sweep_plots import RATES, swept
from tests.helpers import tiny

pytestmark = pytest.mark.usefixtures("qapp")


def filled(history, losses, collapse=None):
    for step, loss in enumerate(losses):
        failed = collapse is not None and step >= collapse + 10
        verdict, at = (Verdict.COLLAPSED, collapse) if failed else (Verdict.LEARNING, None)
        history.add(StepRecord("", step, loss, 0.1, loss, verdict, at, 1, None))
    return history


def test_a_band_covers_the_seeds_and_the_label_is_at_the_middle_one():
    data = PlotData.of(tiny(placement="pre", steps=50, repeats=4))
    for history, loss in zip(data.race.histories, (1.0, 2.2, 1.4, 1.8), strict=True):
        filled(history, [loss] * 50)
    with pictured("train", data) as picture:
        x = picture.place("x", 40)
        tinted = [picture.at(x, picture.place("y", y)).min() < 250 for y in (0.9, 1.1, 2.1, 2.3)]
        assert tinted == [False, True, True, False]
        assert picture.shows(picture.colour_of(0), x, picture.place("y", 1.4))
        assert "pre-norm 1.40" in words_of(picture.figure)


def test_a_ghost_is_drawn_from_where_it_was_abandoned():
    data = PlotData.of(tiny(placement="pre", steps=50))
    plan = filled(data.race.histories[0], [2.0] * 50).plan
    data.race.ghosts[Ghost(plan, start=20, stop=40)] = filled(History(plan), [1.0] * 40)
    with pictured("train", data) as picture:
        row = picture.pixels[round(picture.place("y", 1)), :]
        before, after = (round(picture.place("x", step)) for step in (10, 30))
        assert row[before : before + 20].min() == 255 > row[after : after + 20].min()


def test_a_failures_line_stands_at_the_step_where_it_began():
    data = PlotData.of(tiny(placement="post", steps=80))
    filled(data.race.histories[0], [1.0] * 40 + [2.5] * 40, collapse=40)
    with pictured("train", data) as picture:
        y = round(picture.place("y", 1.8))
        strip = picture.pixels[y - 5 : y + 5, round(picture.place("x", 42)) :]
        assert strip.min() == 255  # Nothing stands where it was confirmed, or later.
        x, y = round(picture.place("x", 40)), round(picture.place("y", 3.2))
        assert picture.pixels[y - 5 : y + 5, x - 2 : x + 3].min() < 200


def test_a_heat_map_with_more_steps_than_pixels_keeps_one_large_gradient(monkeypatch):
    data = PlotData.of(tiny(placement="pre", depth=1, steps=2000))
    filled(data.race.histories[0], [2.0] * 2000)
    values = np.where(np.arange(2000) == 1001, 100.0, 1.0)[:, None]
    monkeypatch.setattr(History, "metric", lambda *_: values)
    monkeypatch.setattr(History, "measured_steps", np.arange(2000))
    with pictured("heat-map", data) as picture:
        (_, y), yellow = picture.ticks("y")[0], "#FDE725"
        assert picture.shows(yellow, picture.place("x", 1001), y)
        assert not picture.shows(yellow, picture.place("x", 1100), y)


def test_a_tile_is_greener_the_lower_its_loss():
    grid = {"lr": RATES[:2], "depth": [2], "seed": [0]}
    data = swept(lambda _: ("learning", 2.0), placement="pre", sweep=grid)
    data.sweep.losses.flat[:] = 0.5, data.runs()[0].baseline
    with pictured("map", data.looking(show="map")) as picture:
        (_, y), *_ = picture.ticks("y")
        colours = [tuple(picture.at(x + 60, y)) for _, x in picture.ticks("x")]
        assert colours == [BEST, WORST]


def test_theorys_guide_falls_as_the_root_of_the_depth():
    data = PlotData.of(experiment := tiny(placement="pre"))
    rows = [ProbeRow("pre", n, 0, **dict.fromkeys(PROBED, 1.0)) for n in (2, 8, 32)]
    data.probe = ProbeResult(experiment, 3, rows)
    with pictured("depth", data.looking(probed="last_grad")) as picture:
        x, y = picture.place("x", 8, log=True), picture.place("y", 0.5, log=True)
        assert picture.shows(picture.figure.theme.muted, x, y, reach=5)


def test_millions_of_tokens_are_counted_in_millions():
    ticks = ThemedAxis("left", Theme()).ticks_for(Axis("", 0, 3000, tokens=1000), 125)
    assert ticks == [(0, "0"), (1000, "1M"), (2000, "2M"), (3000, "3M")]


def test_the_curves_follow_the_scale_to_logarithmic_and_back(app):
    app.run()
    last = app.data.race.histories[-1].mean_loss[-1]
    for height in (np.log10(last), last):
        app.press("L")
        assert app.chart.curves[-1].points()[1][-1] == pytest.approx(height)


def test_dragging_with_the_right_button_carries_the_curve_along(app):
    app.run()
    app.workspace.look(steps=(10, 30))
    chart, button = app.chart, Qt.MouseButton.RightButton
    start, end = (QPointF(chart.across(step), 40).toPoint() for step in (20, 25))
    QTest.mousePress(chart.viewport(), button, pos=start)
    QTest.mouseMove(chart.viewport(), end)
    QTest.mouseRelease(chart.viewport(), button, pos=end)
    assert app.data.view.steps == (5, 25)
