"""`custom`, `norms` and `skip` open as equations."""

import pytest

from normlab import engine
from normlab.engine.claims.expressions import evaluate
from normlab.engine.claims.measures import Measures
from normlab.engine.formats.experiment_file import (
    parse_experiment,
    parse_overrides,
    portable_toml,
    read_experiment,
)
from normlab.engine.formats.sweep_results import read_sweep
from normlab.engine.wording.remarks import remarks
from tests.helpers import FIXTURES, read_csv, tiny

STORED = FIXTURES / "release-3"


def runs_of(experiment):
    return {plan.name: plan.settings.equation_text for plan in experiment.plans}


def test_runs_keep_their_names_and_what_they_took_from_the_top():
    experiment = tiny(
        placement="custom",
        skip=0.1 + 0.2,
        run=[{}, {"norms": "out, branch"}, {"placement": "post"}, {"name": "a", "skip": -1}],
        change=[{"step": 1, "lr": 0.1, "run": "custom 2"}],
        ghost=[{"placement": "custom", "norms": [], "skip": 0}],
        lesson={"sliders": ["lr", "skip"]},
    )
    assert runs_of(experiment) == {
        "custom": "0.30000000000000004*x + F(Norm(x))",
        "custom 2": "Norm(0.30000000000000004*x + Norm(F(x)))",
        "post": "Norm(x + F(x))",
        "a": "-1*x + F(Norm(x))",
    }
    ghost = experiment.ghosts[0].plan
    assert (ghost.name, ghost.settings.equation) == ("custom", "0*x + F(x)")
    assert [bool(plan.changes) for plan in experiment.plans] == [False, True, False, False]
    assert experiment.lesson.sliders == ("lr", "placement")
    assert parse_experiment(portable_toml(experiment)) == experiment


def test_a_stored_file_earns_no_note_that_it_did_not_have():
    assert remarks(tiny(placement="custom", run=[{"norms": ["in"]}, {"norms": ["out"]}])) == []


def test_set_still_takes_the_three_keys():
    def after(experiment, *words):
        return runs_of(experiment.overridden(parse_overrides(words)))

    assert after(tiny(), "placement=custom", "norms=out,in", "skip=2") == dict.fromkeys(
        ["custom", "custom 2"], "Norm(2*x + F(Norm(x)))"
    )
    stored = read_experiment(STORED / "custom/experiment.toml").with_new_run(placement="post")
    assert after(stored, "skip=3") == {
        "custom": "Norm(3*x + F(Norm(x)))",
        "bare": "3*x + Norm(F(x))",
        "post": "Norm(x + F(x))",
    }
    assert "skip has no effect" in tiny().overridden({"skip": 2}).remarks[0]


def test_saving_over_a_stored_file_writes_equations_and_keeps_its_comments(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text('# mine\nplacement = "custom"\nnorms = ["out"]\nskip = 2\n')
    experiment = engine.load_experiment(path)
    engine.save_experiment(experiment, path)
    assert engine.load_experiment(path) == experiment
    assert [word in path.read_text() for word in ("# mine", "skip")] == [True, False]


@pytest.mark.parametrize("name", ["skips", "placements"])
def test_a_stored_sweep_opens_with_every_cell_and_trains_to_the_same_losses(name):
    folder = STORED / "custom-sweeps" / name
    stored = read_sweep(folder)
    written = {(row["run"], float(row["final_loss"])) for row in read_csv(folder / "sweep.csv")}
    assert len(stored.cells) == stored.layout.size
    assert sorted({loss for _, loss in written}) == pytest.approx(
        sorted({cell.final_loss for cell in stored.cells.values()})
    )
    again = engine.sweep(stored.experiment, jobs=1)
    for cell, result in stored.cells.items():
        assert again.cells[cell].final_loss == pytest.approx(result.final_loss, rel=1e-5)


def test_a_check_and_a_map_follow_the_axes():
    folder = STORED / "custom-sweeps/skips"
    (row,) = [
        row
        for row in read_csv(folder / "sweep.csv")
        if (row["run"], row["skip"], row["batch"]) == ("custom 2", "2.0", "4")
    ]
    stored = read_sweep(folder)
    (beat,) = stored.experiment.lesson.beats
    (measured,) = evaluate(beat.claims[0], Measures(sweep=stored)).measured
    assert measured.endswith(f"= {float(row['final_loss']):.3g}")
    assert beat.view.y == "equation"
