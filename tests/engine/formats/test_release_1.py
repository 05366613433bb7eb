"""Files that the first release wrote. They must always open, so never regenerate them."""

import json

import pytest

from normlab.engine.formats.sources import load_experiment
from normlab.engine.formats.sweep_results import read_sweep
from tests.helpers import FIXTURES, histories, read_csv

RELEASE_1 = FIXTURES / "release-1"


def test_an_experiment_and_its_figure():
    typed, figure = (
        load_experiment(RELEASE_1 / name) for name in ("experiment.toml", "figure.png")
    )
    assert [(p.name, p.settings.clip, p.changes) for p in typed.plans] == [
        ("pre", 0, ((10, "lr", 0.03), (20, "lr", 0.001))),
        ("post, clipped", 1, ((10, "lr", 0.03),)),
    ]
    assert (typed.grid.depth, typed.view.metric, len(typed.ghosts)) == ((1, 2), "similarity", 1)
    assert typed.lesson.choices == ("yes", "no")
    assert (figure.plans, figure.ghosts, figure.view.step) == (typed.plans, typed.ghosts, 30)
    stored = [
        float(row["loss"]) for row in read_csv(RELEASE_1 / "steps.csv") if row["run"] == "pre"
    ]
    assert histories(figure)["pre"].loss == pytest.approx(stored, rel=1e-7)


def test_a_sweeps_results():
    result = read_sweep(RELEASE_1 / "sweep")
    assert (result.complete, len(result.cells)) == (True, 16)
    written = json.loads((RELEASE_1 / "sweep/summary.json").read_text())["runs"]
    assert [row.columns() for row in result.summary()] == written
