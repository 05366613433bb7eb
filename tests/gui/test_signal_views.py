"""The Signal and Up close views, in a real window."""

import math

import pytest
from PySide6.QtCore import QPointF

from normlab.engine.wording.plain_numbers import amount, percentage
from normlab.gui.plots.signal import SignalChart, blocks_shown
from tests.gui.driver import layout_faults, words_of


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0.57, "57%"),
        (0.047, "4.7%"),
        (0.0097, "1%"),
        (0.008, "0.8%"),
        (3e-7, "under 0.001%"),
        (math.nan, "overflow"),
    ],
)
def test_percentages_are_written_for_people(share, text):
    assert percentage(share) == text


def test_a_deep_stack_keeps_its_input_and_its_last_block():
    assert blocks_shown(48, 8) == [0, 6, 12, 18, 24, 30, 36, 42, 48]
    assert blocks_shown(7, 4) == [0, 2, 4, 6, 7]


def test_signal_follows_the_steps_and_the_cursor(app):
    app.press("4")
    app.step_to(6)
    for cursor, step in ((None, 5), (2, 2)):
        app.workspace.look(cursor=cursor)
        app.window.refresh()
        chart = app.window.findChild(SignalChart)
        assert f"step {step}" in words_of(chart)
        track, measured = chart.tracks[1], app.data.race.histories[1].metric("signal")[step]
        assert [fan.signal for fan in track.fans[1:]] == measured.tolist()
        pointer = QPointF(track.fans[1].x, track.floor - 5)
        assert f"signal {percentage(measured[0])}" in chart.hover_lines(pointer)
    app.press("M")
    app.window.refresh()
    push = app.data.race.histories[1].metric("push")[2].mean()
    assert amount(push) in words_of(chart).split()
    assert not layout_faults(chart.parent())


def test_m_builds_up_the_close_up(app):
    app.press("4")
    app.step_to(3)
    figure_holder = app.window.findChild(SignalChart).parent().parent()
    app.press("5")
    app.answered()
    seen = app.data.runs()[1].answer.value[0]
    assert math.isfinite(seen.divisor)
    for shown, held_back in (
        ("4 divisions multiply", "three tokens"),
        ("went the same way", "three tokens"),
        ("three tokens", "adds a push"),
        ("into the norm", "adds a push"),
        ("adds a push", "the norm divides"),
        (f"divides by {amount(seen.divisor)}", "into the norm"),
    ):
        app.press("M")
        app.answered()
        app.window.refresh()
        assert shown in words_of(figure_holder)
        assert held_back not in words_of(figure_holder)
        assert not layout_faults(figure_holder)
