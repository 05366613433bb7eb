"""The formula, the two tokens, the input's share and the curves against the step."""

import pytest

from normlab.engine import InputError, build_experiment
from normlab.engine.experiments.view import Export
from normlab.engine.training.questions import answer_at_once, question_of
from normlab.engine.training.reader import Reader
from normlab.engine.training.transformer_run import TransformerRun
from normlab.engine.wording.plain_numbers import degrees, percentage
from normlab.gui.figures.catalogue import FIGURES
from normlab.gui.figures.rendering import as_image, laid_out, svg_bytes
from normlab.gui.plot_data import PlotData
from tests.gui.driver import layout_faults, words_of
from tests.helpers import tiny

pytestmark = pytest.mark.usefixtures("qapp")
SLIDE = Export(width=1280, height=720, caption=False)
ARROWS = {"show": "signal", "piece": "arrows"}
STACK, MOVES = ({"show": "sublayer", "piece": piece} for piece in ("stack", "moves"))
CURVES = {"show": "inside", "curves": ("move", "push")}


@pytest.fixture(scope="module")
def four_runs():
    runs = [
        {"placement": "pre"},
        {"placement": "post"},
        {"name": "warmed", "placement": "post", "warmup": 4},
        {"name": "wild", "placement": "none", "lr": 1e30},
    ]
    data = PlotData.of(tiny(lr=0.01, steps=4, run=runs))
    for number, history in enumerate(data.race.histories):
        run = TransformerRun(history.plan)
        while not run.finished:
            history.add(run.advance(True))
        reader = Reader(history.plan, run.step, run.examine)
        for view in (STACK, MOVES):
            asked = question_of(data.looking(**view).view)
            data.race.answers.setdefault(asked, {})[number] = answer_at_once(reader, asked, [])
    return data


def words(data, **view):
    with laid_out(view["show"], data.looking(**view), SLIDE) as figure:
        as_image(figure)
        assert not layout_faults(figure)
        return words_of(figure)


@pytest.mark.parametrize("view", [ARROWS, STACK, MOVES, CURVES])
@pytest.mark.parametrize("shown", [1, 2, 4])
def test_nothing_overlaps_under_a_formula(four_runs, view, shown):
    hide = tuple(plan.name for plan in four_runs.experiment.plans[shown:])
    assert "x2 < F(x)" in words(four_runs, **view, hide=hide, formula="x^2^ < F(x)")


def test_every_figure_makes_room_for_its_formula(four_runs):
    for name in ("train", "blocks", "map"):
        data = four_runs.looking(show=FIGURES[name].show_in, formula="<b>it's</b> x~new~")
        with laid_out(name, data, SLIDE) as figure:
            svg = svg_bytes(figure, SLIDE).decode()
            line = next(each for each in figure.written if each.text == "<b>it's</b> xnew")
            assert line.box.bottom() < min(chart.y() for chart in figure.charts)
            assert ">new<" in svg and 'font-style="italic"' in svg


def test_the_arrows_and_the_bars_give_their_measured_numbers(four_runs):
    data = four_runs.looking(hide=("warmed", "wild"), **STACK)
    arrows, bars = words(data, **ARROWS), words(data, **STACK)
    for run in data.runs():
        seen = run.answer.value[0]
        assert f"{degrees(seen.pair.angles[-1])} apart" in arrows
        assert degrees(seen.pair.angles[0]) in arrows
        assert f"{percentage(seen.stack.own_share)} is the input" in bars
    alone = words(data, **STACK, hide=("pre", "warmed", "wild"))
    assert f"signal {percentage(data.runs()[1].history.signals()[-1])}" in alone


def test_a_move_is_the_update_size_times_that_steps_rate(four_runs):
    with laid_out("inside", four_runs.looking(hide=("pre", "wild"), **CURVES), SLIDE) as figure:
        moves, pushes = ([curve.points()[1] for curve in each.curves] for each in figure.charts)
    assert [each[0] for each in moves] == pytest.approx([0.01, 0.0025], rel=0.1)
    assert pushes[0] == pytest.approx(four_runs.race.histories[1].metric("push").mean(axis=1))


def test_a_third_curve_is_refused():
    with pytest.raises(InputError, match="one or two"):
        build_experiment(view={"curves": ["move", "push", "signal"]})


def test_a_low_strip_keeps_its_title_and_still_says_that_it_is_logarithmic(four_runs):
    said = words(four_runs, show="train", plain=True, hide=("wild",))
    assert "learning rate" in said and "log scale" in said
    assert "log scale" not in words(four_runs, show="train", hide=("wild", "warmed"))


@pytest.mark.parametrize("view", [{"show": "train"}, CURVES])
def test_a_logarithmic_axis_says_so(four_runs, view):
    data = four_runs.looking(hide=("wild",), **view)
    for log in (False, True):
        with laid_out(view["show"], data.looking(log=log), SLIDE) as figure:
            as_image(figure)
            assert any("log scale" in each.text for each in figure.charts[0].written) == log
