import math
import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from normlab.engine import drop_costs, predict
from normlab.engine.experiments.view import METRICS, View
from normlab.engine.text.stories import write_stories
from normlab.engine.wording.plain_numbers import brief_amount
from normlab.gui.plots.flow_segments import group_size, segments
from tests.gui.driver import layout_faults, point_at, words_of
from tests.helpers import ROOT, TINY_TOML, histories, losses, tiny


def label(app, start):
    chart = app.chart
    return next(text.box.center() for text in chart.written if text.text.startswith(start))


def test_the_flow_view_shows_the_measured_divisors_at_the_cursor(app):
    app.open(tiny(lr=1e-2, run=[{"placement": "post"}, {"placement": "deepnorm"}, {}]))
    app.run()
    app.press("6")
    for cursor in (None, 3):
        app.workspace.look(cursor=cursor)
        flow, words = app.data.race.histories[0].flow(cursor), words_of(app.slide)
        assert " ".join(f"÷{brief_amount(divisor)}" for divisor in flow.divisor) in words
        assert f"×{brief_amount(flow.stream_grad[0])} arrives" in words
    assert (words.count("×1.4") >= 4, words.count("No norm stands on the skip path.")) == (True, 1)


def test_grouped_gates_multiply():
    history = histories(tiny(placement="post", depth=48, steps=1), True)["post"]
    grouped = segments(history.plan.settings.wirings, history.flow(), group_size(96, width=50))
    assert len(grouped) <= 12
    assert math.prod(each.divisor for each in grouped) == pytest.approx(
        history.flow().divisor.prod()
    )


@pytest.mark.rehearsal
def test_single_steps_are_each_measured(app):
    app.open(tiny(placement="pre", steps=100))
    app.step_to(71)
    assert app.data.race.histories[0].last_measured() == 70


@pytest.mark.rehearsal
def test_the_tokens_view_gives_the_numbers_of_the_python_call(app):
    app.run()
    app.press("2")
    field = app.window.stage.options.fields["prompt"]
    app.type(field, "the ca")
    for cursor, step in ((None, None), (9, 10)):
        app.workspace.look(cursor=cursor)
        app.answered()
        shown_odds = np.concatenate([run.answer.value[0] for run in app.data.runs()]).tolist()
        assert shown_odds == [row.probability for row in predict(tiny(), "the ca", step)]
    app.press("M")
    app.answered()
    assert np.sum(app.data.runs()[0].answer.value, axis=1) == pytest.approx([1] * 4)
    app.type(field, "the Cat")
    app.answered()
    assert "'C' (latin capital letter c)" in words_of(app.slide)
    app.press("M", "M")
    assert write_stories()[:30] in words_of(app.slide)
    assert app.losses == losses(tiny())


def test_drop_costs_stand_beside_the_verdict(app):
    app.show("drop")
    app.run()
    app.answered()
    assert [cost for run in app.data.runs() for cost in run.answer.value] == [
        row.cost for row in drop_costs(tiny())
    ]
    assert "pre-norm slow, loss" in words_of(app.slide)


def test_the_cursor_takes_cards_and_profiles_back_in_time(app):
    app.run()
    app.workspace.look(cursor=7)
    history = app.data.race.histories[0]
    app.window.refresh()
    assert f"{history.mean_loss[7]:.2f}" in app.window.stage.under.evidence.cards[0].sentence
    app.press("7", "M", "M")
    assert f"pre-norm: {history.metric('similarity')[7, 1]:.3g}" in app.chart.hover_lines(
        QPointF(app.chart.across(2), 9)
    )


@pytest.mark.rehearsal
def test_a_spike_is_marked_and_does_not_flatten_the_chart(app):
    app.open(tiny(run=[{}, {"placement": "pre", "lr": 1e3}, {"placement": "post", "lr": 1e30}]))
    app.run()
    assert (app.chart.y_axis.high <= 6, "off the scale" in words_of(app.slide)) == (True, True)
    point_at(app.chart, app.chart.frame.center().toPoint())
    for key in ("L", "7", "8", "9", "2", *"M" * len(METRICS), "H", *"M" * len(METRICS)):
        app.press(key)
        app.window.grab()  # a painter's fault would fail the test
        assert layout_faults(app.slide) == []


def test_a_constant_rate_needs_no_panel(app):
    assert len(app.slide.figure.charts) == 1
    app.type("warmup", "5")
    assert len(app.slide.figure.charts) == 2


def test_zoom_pan_highlight_hide_and_reset(app):
    app.run()
    app.press("Z", "Shift+Right")
    assert app.chart.x_axis[1:3] == (14, 34)
    at, chart = QPointF(app.chart.across(14), 50), app.chart
    wheel = QWheelEvent(
        at,
        at,
        QPoint(),
        QPoint(0, 240),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(chart.viewport(), wheel)
    assert app.data.view.steps == (14, 27)
    app.click(chart, label(app, "post-norm "))
    app.click(chart, label(app, "pre-norm "), Qt.MouseButton.RightButton)
    assert (app.data.view.highlight, [line.run.tag for line in app.chart.lines]) == (
        ("post",),
        ["post-norm"],
    )
    app.press("A")
    assert (app.data.view, app.document.modified) == (View(), False)


INK_SHARE = """
import sys
from pathlib import Path
import numpy as np
from normlab.gui.desktop.system import start_qt
start_qt(window=False)
from tests.gui.driver import Driver
app = Driver(Path(sys.argv[1]))
app.playback.set_pace("Flat out")
app.run()
image = app.chart.grab().toImage()
blue, _, red, _ = np.frombuffer(image.constBits(), np.uint8).reshape(-1, 4).mean(axis=0)
print(red - blue)  # post-norm's orange, with antialiased pixels counted in part
app.close()
"""


@pytest.mark.rehearsal
@pytest.mark.skipif(sys.platform != "linux", reason="needs the offscreen platform's scaling")
def test_curves_are_as_thick_at_200_per_cent_scaling(tmp_path):
    (path := tmp_path / "post.toml").write_text(f'{TINY_TOML}placement = "post"')
    plain, scaled = (
        float(
            subprocess.check_output(
                [sys.executable, "-c", INK_SHARE, path],
                cwd=ROOT,
                env=os.environ | {"QT_SCALE_FACTOR": scale},
            )
        )
        for scale in "12"
    )
    assert 0 < scaled == pytest.approx(plain, rel=0.1)
