"""Files that the third release wrote. They must always open, so never regenerate them."""

import json

import pytest
from safetensors import safe_open

from normlab import engine
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import VIEWS, View
from normlab.engine.formats.lectures import lecture_title, lesson_paths
from normlab.engine.formats.sources import lesson_id
from normlab.engine.formats.sweep_results import read_sweep
from tests.helpers import FIXTURES, read_csv

RELEASE_3 = FIXTURES / "release-3"


def losses_in(rows):
    return {(row["run"], int(row["seed"]), int(row["step"])): float(row["loss"]) for row in rows}


@pytest.mark.parametrize(
    ("source", "results"),
    [("experiment.toml", "run"), ("figure.png", "run"), ("custom/experiment.toml", "custom")],
)
def test_an_experiment_gives_its_stored_losses(source, results):
    trained = engine.run(engine.load_experiment(RELEASE_3 / source)).rows()
    stored = read_csv(RELEASE_3 / results / "steps.csv")
    assert losses_in(trained) == pytest.approx(losses_in(stored), rel=1e-5)


def test_a_figure_holds_its_experiments_ghost():
    typed, figure = (
        engine.load_experiment(RELEASE_3 / name) for name in ("experiment.toml", "figure.png")
    )
    assert [(g.plan.name, g.start, g.stop) for g in typed.ghosts] == [("before", 2, 10)]
    assert (figure.ghosts, figure.view.step, figure.export.width) == (typed.ghosts, 12, 640)


def test_saved_weights_hold_the_settings_that_train_them_again():
    with safe_open(RELEASE_3 / "run/weights-0.safetensors", "numpy") as file:
        about, names = file.metadata(), file.keys()
        stored = {name: file.get_tensor(name) for name in names}
    typed = engine.load_experiment(RELEASE_3 / "experiment.toml")
    listed = engine.build_experiment(**json.loads(about["settings"]))
    assert listed.plans[0].settings == typed.plans[0].settings
    trained = engine.run(typed).weights(about["run"])
    assert trained.keys() == stored.keys()
    for name, array in stored.items():
        assert trained[name] == pytest.approx(array, abs=1e-3)


@pytest.mark.filterwarnings("ignore:Mid-run changes")
def test_a_sweeps_results_are_those_that_its_experiment_gives():
    result = read_sweep(RELEASE_3 / "sweep")
    assert (result.complete, len(result.cells)) == (True, 8)
    again = engine.sweep(result.experiment, jobs=1).rows()
    stored = [float(row["final_loss"]) for row in read_csv(RELEASE_3 / "sweep/sweep.csv")]
    assert [row["final_loss"] for row in again] == pytest.approx(stored, rel=1e-5)


def test_a_lecture_that_lists_lessons_by_number():
    lecture = RELEASE_3 / "lecture.toml"
    listed = [lesson_id(path) for path in lesson_paths(lecture)]
    assert listed == ["inside", "lesson", "warm-up", "wider-post-norm"]
    assert lecture_title(lecture) == "Term 1"


def test_a_lesson_opens_whole_in_todays_terms():
    experiment = engine.load_experiment(RELEASE_3 / "lesson.toml")
    cover, points, *views, norm, last = experiment.lesson.beats
    assert (cover.cover, points.points, points.paragraph) == (True, ("One", "Two"), "Read *this*.")
    assert {beat.view.show for beat in views} == VIEWS.keys() - {"lab"}
    assert (experiment.lesson.sliders, experiment.view.piece) == (("lr", "depth"), "all")
    assert norm.view == View("sublayer", step=5)
    assert last == Beat(
        "Both learn.",
        View("sublayer"),
        "Take a vote.\nChecked: pre-norm's loss is finite",
        'loss("pre") < 10 and (loss("post") < 10 or loss("post") > 20)',
        answer=True,
    )


@pytest.mark.parametrize(("name", "figure"), [("figure.png", "train"), ("probe.png", "depth")])
def test_a_figure_goes_by_its_views_name(name, figure):
    assert engine.load_experiment(RELEASE_3 / name).export.figure == figure
