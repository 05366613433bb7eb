from itertools import product

import pytest
from PySide6.QtCore import QPoint, QPointF, QRectF

from normlab.engine.base.values import format_number
from normlab.engine.experiments.grid import DEFAULT_RATES
from normlab.engine.experiments.view import VIEWS
from normlab.engine.wording.plain_numbers import amount, percentage
from normlab.engine.wording.verdict_sentences import format_loss
from normlab.gui.plots.sensitivity import textbook_scores
from tests.gui.driver import point_at, spin
from tests.helpers import tiny


def note_at(chart, x, y):
    """The words painted for a pointer there, which must all be inside the chart."""
    point_at(chart, QPoint(round(x), round(y)))
    spin(0)
    chart.viewport().repaint()
    assert all(QRectF(chart.rect()).contains(each.box) for each in chart.hovering)
    return " ".join(each.text for each in chart.hovering)


def post(app):
    return next(run for run in app.data.runs() if run.tag == "post-norm")


def part(chart, heading):
    """The middle of the last part whose note begins so."""
    middles = [each.box.center() for each in chart.tooltips]
    return [at for at in middles if chart.hover_lines(at)[0].startswith(heading)][-1].toTuple()


def loss(app, chart):
    history, baseline = post(app).history, post(app).baseline
    step = chart.across(7), chart.up(baseline)
    yield step, f"post-norm: {format_loss(history.loss[7])}"
    yield step, f"baseline {format_loss(baseline)}: guessing from letter frequencies"
    yield (5, chart.frame.center().y()), "Lower is better"


def rate(app, chart):
    yield (chart.across(7), chart.frame.center().y()), "learning rate at step 7 0.008"


def signal_rows(app, chart):
    history = post(app).history
    (row,) = (row for row in chart.rows if row.run.tag == "post-norm")
    yield (row.places[1], row.floor - 9), f"block 1 signal {percentage(history.signals()[1])}"
    yield part(chart, "post-norm, at the output"), percentage(history.signals()[-1])


def signal(app, chart):
    history, track = post(app).history, chart.tracks[1]
    yield (track.fans[1].x, track.floor - 9), f"block 1 signal {percentage(history.signals()[1])}"
    yield part(chart, "post-norm, a norm"), f"by {amount(history.flow().divisor[-1])}."
    yield part(chart, "post-norm, at the output"), percentage(history.signals()[-1])


def flow(app, chart):
    measured, track = post(app).history.flow(), chart._tracks[1][1]
    yield (track.along(1, 0.3), track.middle), f"here at ×{amount(measured.stream_grad[1])}"
    yield (track.along(1, 0.86), track.middle), f"gradient by {amount(measured.divisor[1])}."
    if not app.data.view.plain:
        arch = track.along(1, 0.4), track.middle - 1.3 * track.half - track.arch / 2
        yield arch, f"adds {format_number(measured.branch_ratio[1], 2)} times"


def close_up(app, chart):
    yield part(chart, "the norm divides"), f"by {amount(post(app).answer.value[0].divisor)}"


def stack(app, chart):
    divisor = post(app).answer.value[0].stack.divisors[1]
    yield part(chart, "post-norm, block 1's MLP"), f"divides by {amount(divisor)}."


def next_symbol(app, chart):
    odds, alphabet = post(app).answer.value[0], post(app).corpus.alphabet
    yield part(chart, "post-norm: “e”"), f"probability {percentage(odds[alphabet.index('e')])}"


def likeliest(app, chart):
    fifth = sorted(post(app).answer.value[1])[-5]
    yield part(chart, "post-norm: “"), f"probability {percentage(fifth)}"


def attention(app, chart):
    square, shares = chart._squares[1][0], post(app).answer.value
    yield (square.bottomLeft() + QPointF(3, -3)).toTuple(), f"gives {percentage(shares[-1][0])} of"
    yield (square.topRight() + QPointF(-3, 3)).toTuple(), "cannot look ahead"


def writing(app, chart):
    yield part(chart, "what post-norm writes"), f"{len(post(app).answer.value)} characters"


def training_text(app, chart):
    yield part(chart, "the start"), f"{len(post(app).corpus.training):,} characters are for"


def profile(app, chart):
    at, measured = (chart.across(2), 30), post(app).history.profile("grad_norm")
    yield at, "gradient norm in block 2"
    yield at, f"post-norm: {format_number(measured[1])}"


def heat_map(app, chart):
    measured = format_number(post(app).history.profile("grad_norm", 7)[0])
    yield (chart.across(7), chart.up(0.1)), f"post-norm, block 1, step 7 gradient norm {measured}"


def drop_cost(app, chart):
    cost = post(app).answer.value[1]
    yield part(chart, "post-norm without block 2"), f"by {format_loss(abs(cost))}."


def blocks(app, chart):
    yield chart.targets[0].box.center().toTuple(), "pre-norm, a norm before the branch"
    yield chart.targets[3].box.center().toTuple(), "pre-norm, no norm after the sum"
    yield part(chart, "post-norm, the skip path"), "past the branch."
    yield part(chart, "post-norm, the branch"), "Attention or an MLP"


def parts_table(app, chart):
    yield (
        chart.tooltips[-1].box.center().toTuple(),
        "post-norm Where the norm stands: after the sum",
    )


def depth(app, chart):
    rows = [row for row in app.data.probe.rows if row.depth == 2 and row.run == "post"]
    mean = sum(row.last_grad for row in rows) / len(rows)
    yield (chart.frame.right() - 40, 60), f"post-norm, depth 2: {format_number(mean)}"


def sweep(app, chart):
    target = chart.choice(0)
    final = format_loss(app.data.sweep.cells[target.request].final_loss)
    yield target.box.center().toTuple(), f"(loss {final})"


def textbook(app, chart):
    score = textbook_scores("post", DEFAULT_RATES)[1]
    yield (chart.across(chart.curves[1].points()[0][1]), 60), f"post-norm: {score:.2f}"


PICTURES = {  # by view: its options, the chart's place in the figure, and what it must say
    "train": [({}, 0, loss), ({}, 1, rate)],
    "tokens": [
        ({}, 0, next_symbol),
        ({"second_prompt": "a"}, 0, likeliest),
        ({"panel": "attention"}, 0, attention),
        ({"panel": "writing"}, 0, writing),
        ({"panel": "text"}, 0, training_text),
    ],
    "lab": [({}, 0, loss), ({}, 1, rate), ({}, 2, signal_rows)],
    "blocks": [({}, 0, blocks), ({"parts": True}, 0, parts_table)],
    "signal": [({}, 0, signal)],
    "sublayer": [({}, 0, close_up), ({"piece": "stack"}, 0, stack)],
    "flow": [({}, 0, flow)],
    "inside": [({}, 0, profile), ({"over_time": True}, 0, heat_map)],
    "drop": [({}, 0, drop_cost)],
    "sweep": [({}, 0, sweep)],
    "map": [({}, 0, sweep)],
    "depth": [({}, 0, depth)],
    "textbook": [({}, 0, textbook)],
}


@pytest.mark.rehearsal
@pytest.mark.parametrize("view", VIEWS)
def test_the_pointer_is_told_what_a_part_is_and_its_number(app, view):
    grids = {"sweep": {"sweep": {"lr": [1e-3, 1e-2]}}, "probe": {"sweep": {"depth": [1, 2]}}}
    app.open(tiny(lr=1e-2, warmup=10, view={"show": view}, **grids.get(VIEWS[view].work, {})))
    if VIEWS[view].work != "none":
        app.run()
    for options, place, expectations in PICTURES[view]:
        app.workspace.look(**options)
        if view in ("tokens", "sublayer", "drop") and options.get("panel") != "text":
            app.answered()
        for plain in (False, True):
            app.workspace.look(plain=plain)
            charts = app.slide.figure.charts
            spin()
            if plain and place >= len(charts):
                continue
            (chart := charts[place]).viewport().repaint()
            for at, words in expectations(app, chart):
                assert words in note_at(chart, *at)
        for across, down in product((0.02, 0.5, 0.98), (0.02, 0.98)):
            note_at(chart, across * chart.width(), down * chart.height())


def test_a_long_note_wraps_and_goes_on_in_columns(app):
    app.show("flow")
    app.run()
    strip, lines = app.slide.figure.charts[1], ["long words " * 15, *"abcdefg"]
    strip.reading_at = lambda pointer: lines
    assert note_at(strip, *strip.frame.center().toTuple()).split() == " ".join(lines).split()
