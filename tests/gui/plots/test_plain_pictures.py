"""What a class reads on the loss and flow figures."""

import re
from dataclasses import replace

import pytest

from normlab.engine import build_experiment, train
from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.plan import Ghost
from normlab.engine.experiments.view import Export
from normlab.engine.wording.labels import contrast
from normlab.engine.wording.plain_numbers import decimal, percentage
from normlab.engine.wording.remarks import experiment_note
from normlab.gui.figures.cards import cards
from normlab.gui.figures.rendering import as_image, export_theme, laid_out, painted_parts
from normlab.gui.plot_data import PlotData
from normlab.gui.plots.flow_segments import arrival

pytestmark = pytest.mark.usefixtures("qapp")
SLIDE = Export(width=1280, height=720, caption=False)


def raced(**values):
    data = PlotData.of(build_experiment(**values))
    names = [plan.name for plan in data.experiment.plans]
    for record in train(data.experiment, diagnostics=True):
        data.race.histories[names.index(record.run)].add(record)
    return data


def words(name, data):
    with laid_out(name, data, SLIDE) as figure:
        as_image(figure)
        return " ".join(each.text for part, _ in painted_parts(figure) for each in part.written)


@pytest.fixture(scope="module")
def kicked():
    return raced(lr=3e-3, steps=30, change=[{"step": 27, "lr": 0.1}])


def test_numbers_as_people_say_them():
    assert [*map(decimal, (0.01, 0.0123, 3e-4, 1e-5, 2))] == [
        "0.01",
        "0.012",
        "0.0003",
        "1e-5",
        "2",
    ]
    assert [*map(percentage, (0.19, 0.047, 4.2e-4, 0))] == ["19%", "4.7%", "0.04%", "under 0.001%"]
    said = [f"{arrival(share)} arrives" for share in (6e-4, 1.3, 12.2)]
    assert said == ["0.06% arrives", "all of it arrives", "all of it arrives"]


@pytest.mark.parametrize("figure", ["train", "flow", "inside"])
def test_a_rescaled_gradient_is_labelled_even_in_a_run_named_by_hand(figure):
    data = raced(steps=2, depth=1, run=[{"name": "X", "gradient_factor": 1}, {"name": "Y"}])
    note = "Experiment: the gradient is rescaled on its way back (X: factor 1)."
    assert note in words(figure, data)
    assert "Experiment" not in words(figure, data.looking(hide=("X",)))
    x, y = cards(data, export_theme(SLIDE))
    assert x.heading.startswith("X (experiment)")
    assert x.sentence.startswith("Experiment")
    assert "xperiment" not in y.heading + y.sentence


def test_a_change_is_labelled_in_a_race_and_an_axis_in_a_sweep():
    plans = build_experiment(placement="pre", change=[{"step": 10, "gradient_factor": 0.4}]).plans
    assert experiment_note(plans).endswith(": factor 0.4 from step 10).")
    assert experiment_note(plans, Grid({"lr": (0.1,)})) == ""
    assert experiment_note(plans, Grid({"gradient_factor": (0.4, 1)})).startswith("Experiment")


def test_a_curve_that_has_just_jumped_ends_at_its_cards_number(kicked):
    with laid_out("train", kicked, SLIDE) as figure:
        as_image(figure)
        for _, name, _, history, *_ in kicked.runs():
            label = next(w.text for w in figure.charts[0].written if w.text.startswith(f"{name} "))
            assert label == f"{name} {history.mean_loss[-1]:.2f}"
        ends = [curve.points()[1][-1] for curve in figure.charts[0].curves[-len(kicked.runs()) :]]
        assert ends == [run.history.mean_loss[-1] for run in kicked.runs()]


def test_the_baseline_stops_at_a_label_and_a_run_that_never_learned_says_so():
    data = raced(placement="post", lr=1e-2, steps=90).looking(steps=(0, 200))
    with laid_out("train", data, SLIDE) as figure:
        image = as_image(figure).copy(figure.charts[0].geometry())
        written, y = figure.charts[0].written, figure.charts[0].up(data.runs()[0].baseline)
    box = next(each.box for each in written if each.text.startswith("post-norm 2."))
    assert box.top() < y < box.bottom()

    def has_grey(left, right):
        colours = (image.pixelColor(x, int(y)) for x in range(int(left), int(right)))
        return any(colour.red() == colour.blue() < 250 for colour in colours)

    assert has_grey(box.right(), box.right() + 40)
    assert not has_grey(box.left(), box.right())
    assert "post-norm never learned" in [each.text for each in written]


def test_an_overflow_is_named_on_the_plot_and_the_card():
    data = raced(placement="pre", precision="float16", lr=300, depth=1, steps=20)
    with laid_out("train", data, SLIDE) as figure:
        as_image(figure)
        written = [each.text for each in figure.charts[0].written]
        (card,) = cards(data, figure.theme)
    assert "overflow in block 1’s query, key and value matrices" in written
    assert card.heading.startswith("pre-norm (emulated): ")
    assert "overflowed in block 1’s query" in card.sentence


def test_plain_pictures_leave_out_letters_and_codes(kicked):
    loss = words("train", kicked.looking(plain=True))
    assert all(text in loss for text in ("loss (lower is better)", "learning rate", "0.003"))
    assert "A: attention, M: MLP" in words("flow", kicked)
    flow = words("flow", kicked.looking(plain=True))
    assert "% arrives" in flow
    assert not re.search(r"\b[AM]\b|[÷×]|skip paths", flow)


def test_a_hidden_runs_ghost_is_not_in_the_legend():
    experiment = build_experiment()
    ghosts = tuple(Ghost(plan, 0, 10) for plan in experiment.plans)
    data = PlotData.of(replace(experiment, ghosts=ghosts))
    said = words("train", data.looking(hide=("post",)))
    assert "pre-norm, earlier" in said and "post-norm, earlier" not in said


def test_flow_says_what_fades_a_gradient_that_meets_no_norm():
    for factor in (None, 0.4):
        said = words("flow", raced(run=[{"placement": "pre", "gradient_factor": factor}], steps=2))
        assert "No norm stands" in said
        assert ("The experiment rescales the gradient." in said) == (factor is not None)


def test_a_contender_keeps_what_sets_it_apart_even_if_it_is_named_for_it():
    named = {"name": "QK-norm", "placement": "pre", "qk_norm": True}
    three = build_experiment(run=[{"placement": "pre"}, named, {"placement": "sandwich"}])
    assert contrast(three, 1, [0, 1, 2]) == ["pre-norm", "QK-norm"]
    assert contrast(three, 1, [0, 1]) == []
