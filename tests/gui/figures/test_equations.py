"""What the class sees of runs with typed equations."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PySide6.QtCore import QPointF, QSize

from normlab.engine import sweep
from normlab.engine.base.pool import Pool
from normlab.engine.experiments.plan import Ghost
from normlab.engine.experiments.view import View
from normlab.engine.studies.layout import LR
from normlab.engine.training.race import finish
from normlab.engine.wording.headline import headline
from normlab.engine.wording.parts import parts_of
from normlab.engine.wording.script import Page, Script
from normlab.gui.figures.rendering import as_image
from normlab.gui.figures.reruns import rerun_race
from normlab.gui.figures.slide import Slide
from normlab.gui.look.theme import Theme
from normlab.gui.plot_data import PlotData, SocketClick
from normlab.gui.plots.equations import equations_of
from normlab.gui.plots.sweep_slices import Slices, series_styles
from normlab.gui.state.edits import with_equation
from tests.gui.driver import layout_faults, texts_of, words_of
from tests.helpers import made_up_history, tiny

PRE, POST, NO_SKIP = "x + F(Norm(x))", "Norm(x + F(x))", "Norm(F(x))"
MIXED = f"{POST} if attention else {PRE}"
EIGHT = (
    "Norm(x + F(x), gain=False)",
    MIXED,
    f"{POST} if block <= 1 else {PRE}",
    "Norm(x + Center(F(x)))",
    "BatchNorm(x + F(x))",
    "F(x)",
    "x + 0*F(x)",
    "Norm(x) - Norm(F(Norm(x)))",
)
LESSON = Script("A title", Page("The lesson's own headline."), teaching=True)
WIDE, NARROW = QSize(1280, 720), QSize(1024, 768)


def race(*equations, **values):
    return tiny(steps=4, run=[{"equation": each} for each in equations], **values)


@cache
def trained(*equations):
    data = PlotData.of(experiment := race(*equations, lesson={"question": "Why?"}))
    views = [View(show="lab"), View(show="sublayer")]
    data.race, _ = finish(rerun_race(experiment, views, Pool(1)))
    return data


@pytest.fixture
def slide(qtbot):
    def show(data, size=WIDE, script=LESSON, theme=None, **view):
        qtbot.addWidget(slide := Slide(data.looking(**view), theme or Theme.for_slide(size)))
        slide.resize(size)
        slide.show_script(script)
        return slide

    return show


def tooltips(slide):
    as_image(slide)
    chart = slide.figure.charts[0]
    places = [tip.box.center() for tip in chart.tooltips]
    places += [QPointF(x, y) for x in range(0, chart.width(), 20) for y in (60, 120, 180)]
    return " ".join(line for place in places for line in chart.hover_lines(place))


def spans(*equations):
    first = equations_of([plan.settings for plan in race(*equations).plans])[0]
    return [span for line in first.set_in(Theme(), 2000).lines for span in line]


@pytest.mark.usefixtures("qapp")
def test_variables_are_italic_powers_are_raised_and_the_difference_is_marked():
    set_ = spans("Norm((2*N)**(1/4)*x + F(x))", POST)
    assert [span.text for span in set_ if span.italic] == ["x", "N", "x", "F", "x"]
    assert "".join(span.text for span in set_ if span.raised) == "1/4"
    assert "".join(span.text for span in spans("Norm(x + 0.3*F(x))", POST) if span.marked) == "0.3·"


@pytest.mark.usefixtures("qapp")
@pytest.mark.parametrize(
    ("test", "said"),
    [
        ("attention", "in attention"),
        ("block == 1 and mlp", "if block = 1 and in the MLP"),
        ("block <= N // 3", "if block ≤ ⌊N/3⌋"),
        ("block > 2*N // 3", "if block > 2·N // 3"),
    ],
)
@pytest.mark.parametrize("beside", [POST, f"{POST} if block > 1 else {PRE}"])
def test_conditions_are_in_words_whatever_is_marked(test, said, beside):
    text = "".join(span.text for span in spans(f"{POST} if {test} else {PRE}", beside))
    assert text == f"x ← {POST} {said}, otherwise {PRE}"


def test_the_lab_has_equations_on_a_slide_and_one_headline_under_a_lesson(slide):
    data = trained(PRE, POST)
    own = headline({run.tag: run.history for run in data.runs()})
    alone, taught = (words_of(slide(data, script=s, show="lab")) for s in (Script(), LESSON))
    assert (own in alone, own in taught) == (True, False)
    assert all(f"x ← {each}" in words for each in (PRE, POST) for words in (alone, taught))


def test_at_the_desk_only_a_lesson_repeats_the_sidebars_equations(slide):
    lab, lesson = PlotData.of(race(PRE, POST)), trained(PRE, POST)
    shown = [slide(data, script=Script(), theme=Theme(), show="lab") for data in (lab, lesson)]
    assert ["←" in words_of(each) for each in shown] == [False, True]


def test_each_equation_stands_over_its_own_fans_in_their_colour(slide):
    shown = slide(trained(*EIGHT), show="lab")
    fans = shown.figure.charts[2]
    image = as_image(shown).copy(fans.geometry().translated(shown.figure.pos()))
    pixels = np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), -1)
    starts = [each.box for each in fans.written if "←" in each.text]
    for row, box in zip(fans.rows, starts, strict=True):
        assert box.bottom() <= row.floor - row.radius
        ink = fans.theme.label_colour(row.style).rgb()
        assert ink in pixels[int(box.top()) : int(box.bottom())]


@pytest.mark.parametrize("size", [WIDE, NARROW], ids=["16:9", "4:3"])
@pytest.mark.parametrize("show", ["lab", "train", "signal", "sublayer", "flow", "inside", "blocks"])
def test_eight_equations_are_all_there_and_legible(show, size, slide):
    shown = slide(trained(*EIGHT), size, show=show)
    assert layout_faults(shown) == []
    words = words_of(shown)
    assert (words.count("x ←"), words.count("sees later tokens")) == (8, 2)
    assert min(each.pixels for each in texts_of(shown)) >= 16


def test_equations_that_cannot_fit_say_so(slide):
    long = [f"x + {' * '.join([f'1.{n}01'] * 20)} * F(x)" for n in range(8)]
    for show in ("lab", "train", "blocks"):
        shown = slide(PlotData.of(race(*long)), NARROW, show=show)
        assert (layout_faults(shown), "too long to show" in words_of(shown)) == ([], True)


def test_placements_show_their_equations_only_once_one_was_changed(slide):
    data = PlotData.of(tiny(run=[{"placement": "pre"}, {"placement": "sandwich"}]))
    assert "←" not in words_of(slide(data))
    data.race = replace(data.race, earlier=(Ghost(tiny(placement="post").plans[0], 0, 4),))
    assert "x ← x + Norm(F(Norm(x)))" in words_of(slide(data))


def test_a_what_if_that_types_a_placements_equation_shows_it_before_any_training(app):
    app.open(tiny(lesson={"question": "Why?"}, view={"show": "depth"}))
    app.workspace.presenting = True
    app.workspace.edit(lambda each: with_equation(each, 1, "x + Norm(F(x))"), "Typing")
    app.window.refresh()
    assert "x ← x + Norm(F(x))" in words_of(app.slide)
    app.workspace.drop_what_if()
    app.window.refresh()
    assert "←" not in words_of(app.slide)


def test_the_labs_loss_fills_its_plot_on_a_narrow_projector(slide):
    data = PlotData.of(tiny(lesson={"question": "Why?"}))
    baseline = data.race.corpora[0].baseline
    falling = made_up_history([4.5, 4, 3.5, *np.linspace(baseline, 1, 37)])
    data.race.histories = [falling, falling]
    as_image(shown := slide(data, NARROW, show="lab"))
    loss = shown.figure.charts[0]
    assert (baseline < loss.y_axis.high < 1.25 * baseline, loss.peaks) == (True, [])
    assert loss.frame.width() > 0.34 * NARROW.width()
    data.race.histories = [falling, made_up_history([4.2] * 40)]
    assert slide(data, NARROW, show="lab").figure.charts[0].y_axis.high > 4.2


def test_no_view_tells_of_a_skip_path_that_is_not_there(slide):
    data = trained(NO_SKIP)
    for view in (
        {"show": "flow"},
        {"show": "blocks"},
        {"show": "sublayer"},
        {"show": "sublayer", "piece": "stack"},
        {"show": "inside", "metric": "branch_ratio"},
    ):
        assert "no skip path" in words_of(slide(data, **view))
    for show in ("flow", "blocks", "signal", "sublayer"):
        shown = slide(data, show=show)
        said = f"{words_of(shown)} {tooltips(shown)}"
        assert not any(
            false in said for false in ("the skip path", "paths carry", "nan", "the sum")
        )


@pytest.mark.parametrize("kind", ["BatchNorm", "Center"])
@pytest.mark.parametrize("show", ["blocks", "signal", "sublayer"])
def test_a_norm_over_the_batch_is_not_said_to_divide_each_token(kind, show, slide):
    def said(norm):
        shown = slide(trained(f"{norm}(x + F(x))"), show=show)
        return f"{words_of(shown)} {tooltips(shown)}"

    claims = "each token by", "each token to length 1", "the norm divides"
    assert any(claim in said("RMSNorm") for claim in claims)
    assert not any(claim in said(kind) for claim in claims)


def test_the_diagram_has_each_norms_kind_and_every_factor(slide):
    equation = "2*RMSNorm(x) - 0.3*Center(F(DyT(x, gain=False)/block))"
    shown = slide(PlotData.of(race(equation)), show="blocks")
    written = {each.text for each in texts_of(shown)}
    assert {"RMSNorm", "Center", "DyT", "no gain", "× −0.3", "input × 0.5"} <= written
    assert {"block 1: skip path × 2", "block 2: skip path × 2"} <= written


def test_a_click_does_what_its_own_diagram_offers(app):
    app.open(race(MIXED))
    app.press("3")
    as_image(app.slide)
    on_attention = SocketClick(0, "out", -2)
    app.click(
        app.chart, next(t.box.center() for t in app.chart.targets if t.request == on_attention)
    )
    wirings = app.workspace.experiment.plans[0].settings.wirings
    assert [wiring.sockets for wiring in wirings[:2]] == [(), ("in",)]


def test_a_sweep_over_equations_gives_each_its_colour_and_room_for_its_name(slide):
    equations = [PRE, POST, f"{POST} if block <= 1 else x + F(BatchNorm(x, gain=False))"]
    data = PlotData.of(tiny(steps=2, run=[{}], sweep={"lr": [0.01, 0.1], "equation": equations}))
    data.sweep = sweep(data.experiment, jobs=1)
    shown = slide(data, show="sweep")
    chart = shown.figure.charts[0]
    colours = [style.colour for style in series_styles(Slices(data, data.sweep, (LR,)), chart)]
    assert colours[:2] == [Theme().colour("pre"), Theme().colour("post")]
    names = [each for each in texts_of(shown) if "Norm" in each.text]
    assert names
    assert all(each.box.left() > chart.frame.right() for each in names)


def test_the_parts_follow_the_equation():
    mixed, bare, skipped = (
        parts_of(plan.settings)
        for plan in race(MIXED, NO_SKIP, "BatchNorm(x, gain=False) + 0.3*F(x)").plans
    )
    where = "Where the norm stands"
    assert mixed[where] == "attention: after the sum; the MLP: before the branch"
    assert (bare[where], bare["Skip path"]) == ("at the end", "none")
    assert (skipped[where], skipped["Branch"]) == ("on the skip path", "× 0.3")
    assert skipped["Kind of norm"] == "BatchNorm with no gain"


def test_a_ballot_draws_each_runs_own_wiring(slide):
    data = PlotData.of(race("BatchNorm(x + 0.3*F(x))", NO_SKIP, MIXED))
    shown = slide(data, script=LESSON._replace(asking=True))
    written = [each.text for each in texts_of(shown)]
    assert layout_faults(shown) == []
    assert {"× 0.3", "attention", "the MLP"} <= {*written}
    assert (
        written.count("+") == 3
    )  # one sum for the first run, none for the second, two for the last
