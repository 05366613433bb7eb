"""Files that the second release wrote. They must always open, so never regenerate them."""

from dataclasses import replace

import pytest

from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.view import View
from normlab.engine.formats.sources import load_experiment
from normlab.engine.formats.sweep_results import read_sweep
from tests.helpers import FIXTURES, histories, read_csv

RELEASE_2 = FIXTURES / "release-2"


@pytest.mark.parametrize("name", ["lesson.toml", "figure.png"])
def test_a_lesson_and_its_figure_hold_the_runs_and_give_the_stored_losses(name):
    experiment = load_experiment(RELEASE_2 / name)
    assert [(p.name, p.settings.clip, p.changes) for p in experiment.plans] == [
        ("pre", 0, ((10, "lr", 0.03), (20, "lr", 0.001))),
        ("post, clipped", 1, ((10, "lr", 0.03),)),
    ]
    assert [(g.plan.name, g.start, g.stop, g.plan.changes) for g in experiment.ghosts] == [
        ("before", 5, 25, ((8, "lr", 0.01),))
    ]
    assert experiment.repeats == 2
    rows = read_csv(RELEASE_2 / "steps.csv")
    stored = [float(row["loss"]) for row in rows if (row["run"], row["seed"]) == ("pre", "0")]
    trained = histories(replace(experiment, repeats=1))["pre"].loss
    assert trained == pytest.approx(stored, rel=1e-7)


def test_a_lessons_words_and_a_figures_view():
    typed, figure = (load_experiment(RELEASE_2 / name) for name in ("lesson.toml", "figure.png"))
    assert typed.lesson == Lesson(
        question="Who recovers?",
        choices=("both", "only pre-norm"),
        answer="A",
        notes="Take a vote.",
        beats=(
            Beat(view=View("blocks"), ask=True),
            Beat("The rate jumps.", View(step=15), "Point at step 10.", 'loss("pre") > 0'),
            Beat("Inside.", View("flow"), answer=True, evidence=True),
            Beat(
                "Both go on learning.",
                View("flow"),
                "Take a vote.\nChecked: the loss is finite",
                'loss("pre") < 10',
                answer=True,
            ),
        ),
    )
    assert (typed.title, typed.view.log, typed.grid.axes["warmup"]) == ("Week 4", True, (0, 10))
    assert (figure.view.step, figure.export.width, figure.export.height) == (30, 960, 540)


def test_a_sweeps_results_with_an_extra_axis():
    result = read_sweep(RELEASE_2 / "sweep")
    assert (result.complete, len(result.cells)) == (True, 16)
    assert result.experiment.grid.axes["warmup"] == (0, 10)
    stored = [float(row["final_loss"]) for row in read_csv(RELEASE_2 / "sweep/sweep.csv")]
    assert sorted(cell.final_loss for cell in result.cells.values()) == sorted(stored)
