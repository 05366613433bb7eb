from dataclasses import replace

import numpy as np
import pypdf
import pytest
from PIL import Image
from PySide6.QtCore import QRect

from normlab import main
from normlab.engine.base.pool import Pool
from normlab.engine.experiments.view import Export, View
from normlab.engine.training.race import finish
from normlab.engine.wording.plain_numbers import percentage
from normlab.gui.figures.exports import run_here, write_figure
from normlab.gui.figures.lab_figure import LabFigure
from normlab.gui.figures.rendering import as_image, laid_out
from normlab.gui.figures.reruns import rerun_race
from normlab.gui.look.theme import Medium, Theme
from normlab.gui.plot_data import PlotData
from tests.gui.driver import layout_faults, words_of
from tests.helpers import TINY, tiny

RAMP = {"schedule": "ramp", "lr": 1e-2, "lr_end": 0.1, "view": {"show": "lab"}}
BLOWING_UP = {"placement": "post", "optimizer": "sgd", "schedule": "constant", "lr": 1e20}
PLACEMENTS = ("pre", "post", "deepnorm", "sandwich", "rezero", "keel", "none", "mixln")
DESK, PROJECTOR = (Theme(dark=True), 1000, 560), (Theme(False, 20, Medium.SLIDE), 1248, 690)


def trained(**values):
    data = PlotData.of(experiment := tiny(**RAMP | values))
    data.race, _ = finish(rerun_race(experiment, [View(show="lab")], Pool(1)))
    return data


@pytest.fixture(scope="module")
def data(qapp):
    return trained()


@pytest.fixture
def shown(qtbot):
    def show(data, theme=DESK[0], width=DESK[1], height=DESK[2]):
        qtbot.addWidget(figure := LabFigure(data, theme))
        figure.resize(width, height)
        figure.refresh()
        return figure

    return show


def test_at_rest_the_window_has_one_cue_and_a_file_has_none(shown):
    data = replace(PlotData.of(tiny(**RAMP)), idle_hint="Press Space to start")
    words = words_of(shown(data))
    assert ("Press Play." in words, words.count("Press"), "%" in words) == (True, 1, False)
    with laid_out("lab", data, Export()) as figure:
        assert "Press" not in words_of(figure)


def test_the_headline_and_the_fans_follow_the_cursor(data, shown):
    figure = shown(data := replace(data))
    assert "The rate has risen." in words_of(figure)
    boxes = [chart.geometry() for chart in figure.charts]
    data.view = replace(data.view, cursor=3)
    figure.refresh()
    assert "The rate keeps rising." in (words := words_of(figure))
    for history in data.race.histories:
        assert f"{percentage(history.signals(3)[-1])} left" in words
        assert percentage(history.signals(3)[-1]) != percentage(history.signals()[-1])
    assert [chart.geometry() for chart in figure.charts] == boxes


def test_the_loss_and_the_rate_share_one_step_axis(data, shown):
    loss, rate, _ = shown(data).charts
    assert (loss.lowest, rate.lowest) == (False, True)
    assert loss.across(30) == pytest.approx(rate.across(30))


def test_a_failed_run_is_named_only_at_its_curve_and_its_row_stands_on_top(shown):
    figure = shown(trained(run=[BLOWING_UP, {}]))
    loss, _, fans = figure.charts
    assert words_of(loss).count("post-norm") == 1
    assert [row.run.tag for row in fans.rows] == ["post-norm", "pre-norm"]
    assert ("diverged" in words_of(fans), words_of(fans).count("left")) == (True, 1)


def test_at_the_end_the_rows_stand_in_the_order_of_the_curves(shown):
    data = trained(steps=10, run=[{"lr": rate} for rate in (1e-2, 1e-5, 3e-2)], lr_end=None)
    losses = [row.run.history.mean_loss[-1] for row in shown(data).charts[2].rows]
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize(
    "values",
    [
        {"depth": 1, "run": [{}]},
        {"depth": 48},
        {"run": [{"placement": each} for each in PLACEMENTS]},
    ],
    ids=["least", "deep", "many"],
)
def test_it_fits_and_leaves_its_corner_free(values, shown):
    data = trained(steps=4, **values)
    for theme, width, height in (DESK, PROJECTOR):
        figure = shown(data, theme, width, height)
        assert layout_faults(figure) == []
        assert all(max(row.places) == values.get("depth", 2) for row in figure.charts[2].rows)
        corner = as_image(figure).copy(QRect(width - 110, height - 40, 110, 40))
        assert {*np.frombuffer(corner.constBits(), np.uint32)} == {theme.paper.rgb()}


@pytest.mark.rehearsal
def test_run_lab_writes_the_picture_and_the_picture_runs_again(qapp, tmp_path):
    small = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    first, second = tmp_path / "first", tmp_path / "second"
    assert main.main(["run", "lab", "--out", str(first), "--jobs", "1", *small]) == 0
    assert main.main(["run", str(first / "lab.png"), "--out", str(second), "--jobs", "1"]) == 0
    assert Image.open(first / "lab.png").tobytes() == Image.open(second / "lab.png").tobytes()


def test_an_export_has_the_headline_under_a_title_of_its_own(data, tmp_path):
    run_here(write_figure("lab", data, Export(title="Mine"), tmp_path / "a.pdf", Pool(1)))
    (page,) = pypdf.PdfReader(tmp_path / "a.pdf").pages
    assert " ".join(page.extract_text().split()).startswith("Mine The rate has risen.")
