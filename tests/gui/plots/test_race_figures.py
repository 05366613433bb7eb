from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from normlab.engine.experiments.view import Export
from normlab.engine.training.record import StepRecord
from normlab.engine.training.verdicts import Verdict
from normlab.gui.figures.rendering import as_image, laid_out
from normlab.gui.plot_data import PlotData
from normlab.gui.plots.flow import FlowChart
from tests.gui.driver import layout_faults, words_of
from tests.helpers import tiny

PAPER = Export("train", 1400, 1120, 44)


def drawn(curves, steps=100):
    """Runs that differ in their rate, with these losses."""
    runs = [{"lr": (number + 1) / 1000} for number in range(len(curves))]
    data = PlotData.of(tiny(architecture="llama", steps=steps, run=runs))
    for history, losses in zip(data.race.histories, curves, strict=True):
        for step, loss in enumerate(losses):
            mean, failed = np.mean(losses[max(0, step - 19) : step + 1]), np.isnan(loss)
            verdict = Verdict.DIVERGED if failed else Verdict.LEARNING
            at = step if failed else None
            history.add(StepRecord(history.plan.name, step, loss, 0.1, mean, verdict, at, 1, None))
    return data


def falling_to(end):
    return end + 3 * np.exp(-np.arange(100) / 5)


def test_close_endings_are_parted_once_finished_and_each_is_named(qapp):
    ends = [2.36, 2.38, 2.41, 2.43, 2.46]
    data = drawn([falling_to(end) for end in ends])
    with laid_out("train", data, PAPER) as figure:
        as_image(figure)
        chart, words = figure.charts[0], words_of(figure)
        assert chart.y_axis.low < 2.36 < data.runs()[0].baseline < chart.y_axis.high
        assert chart.y_axis.high - chart.y_axis.low < 1
        assert all(f"rate 0.00{n}: {end}" in words for n, end in enumerate(ends, 1))
        assert "off the scale" not in words
        assert not layout_faults(figure)
    ranges = set()
    for step in (40, 70, 99):
        with laid_out("train", data.looking(step=step), PAPER) as figure:
            ranges.add(figure.charts[0].y_axis[1:3])
    assert ranges == {(2, 5.5)}


def test_the_number_at_a_curves_end_is_the_cards_at_every_size(qapp):
    data = drawn([np.linspace(2, 1.5, 100)])
    for height in (400, 1080, 3000):
        with laid_out("train", data, Export("train", 1200, height, 14)) as figure:
            as_image(figure)
            assert f"Llama {data.race.histories[0].mean_loss[-1]:.2f}" in words_of(figure)


@pytest.mark.parametrize("export", [PAPER, Export("train")])
def test_the_marks_of_diverged_runs_cover_no_label_and_no_other_mark(qapp, export):
    data = drawn([falling_to(2), *([4.0] * steps + [np.nan] for steps in (1, 1, 2))])
    with laid_out("train", data, export) as figure:
        as_image(figure)
        chart = figure.charts[0]
        labels = [each.box for each in chart.written if "rate" in each.text]
        assert (len(chart._marks), len(labels)) == (3, 7)
        assert not any(a.intersects(b) for a, b in combinations([*chart._marks, *labels], 2))


def test_flow_has_a_paper_column_to_itself(qapp):
    data = PlotData.of(tiny())
    with laid_out("flow", data, PAPER) as column, laid_out("flow", data, Export()) as slide:
        assert ([type(chart) for chart in column.charts], len(slide.charts)) == ([FlowChart], 2)


def test_the_validation_switch_comes_with_the_curve_and_draws_what_was_measured(app):
    app.open(tiny(placement="pre", steps=80, batch=16))
    switches = app.window.stage.options.switches
    assert switches["validation"].isHidden()
    app.run()
    assert switches["by_tokens"].isHidden()
    QTest.mouseClick(switches["validation"], Qt.MouseButton.LeftButton)
    words, measured = words_of(app.slide), app.data.race.histories[0].validations
    (line,) = app.chart.lines
    assert list(zip(line.times, line.losses, strict=True)) == measured
    assert [each.step for each in measured] == [24, 49, 74, 79]
    assert f"pre-norm {measured[-1].loss:.2f}" in words


@pytest.mark.parametrize("long_steps", [20, 40])
def test_by_tokens_each_run_is_read_and_marked_at_its_own_step(app, long_steps):
    runs = [{"batch": 2, "steps": long_steps}, {"batch": 8, "steps": 20}]
    experiment = tiny(placement="pre", context=8, warmup=4, run=runs)
    app.open(experiment)
    app.run()
    QTest.mouseClick(app.window.stage.options.switches["by_tokens"], Qt.MouseButton.LeftButton)
    assert "tokens seen" in words_of(app.slide)
    chart, (small, large) = app.chart, app.data.race.histories
    unit = 20 * 64 / long_steps
    assert [line.times[-1] * unit for line in chart.lines] == [(long_steps - 1) * 16, 19 * 64]
    assert (1000 / unit, "1k") in chart.parent().charts[1].bottom_axis.ticks

    pointer = QPointF(chart.across(192 / unit), chart.frame.center().y())
    assert chart.reading_at(pointer)[:3] == [
        "loss after about 192 tokens",
        f"pre-norm, {'40 steps, ' * (long_steps == 40)}batch 2: {small.loss[12]:.2f}, at step 12",
        f"pre-norm, {'20 steps, ' * (long_steps == 40)}batch 8: {large.loss[3]:.2f}, at step 3",
    ]
    rates = chart.parent().charts[1].reading_at(QPointF(chart.across(64 / unit), 30))
    assert [line.split(": ")[1] for line in rates[1:3]] == ["0.001", "0.0005"]
    QTest.mouseClick(chart.viewport(), Qt.MouseButton.LeftButton, pos=pointer.toPoint())
    assert app.data.view.cursor == 3
    assert "the cursor, at step 3" in chart.marks_at(QPointF(chart.across(48 / unit), 0))

    app.workspace.look(cursor=10)
    app.press("Z")
    assert sum(app.data.view.steps) / 2 * unit == 640
