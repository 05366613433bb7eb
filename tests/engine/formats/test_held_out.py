"""The fixtures were written by a release that held out the end of every text."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from safetensors import safe_open

from normlab.engine import build_experiment, sweep, train
from normlab.engine.experiments.plan import Ghost
from normlab.engine.formats.experiment_file import (
    parse_experiment,
    portable_toml,
    read_experiment,
    save_experiment,
)
from normlab.engine.formats.sweep_results import read_sweep
from tests.helpers import ROOT, read_csv, tiny

STORED = Path(ROOT, "tests", "fixtures", "release-3", "own-text")
TEXT = STORED / "mill.txt"


def stored_losses(name):
    return pytest.approx([float(row["loss"]) for row in read_csv(STORED / name)], rel=1e-5)


def rerun(experiment):
    return [record.loss for record in sorted(train(experiment), key=lambda record: record.run)]


def exported_again(experiment):
    return parse_experiment(portable_toml(experiment.pinned()), [STORED])


def splits(experiment):
    return {settings.held_out for settings in experiment.all_settings}


def test_an_earlier_figure_reruns_to_its_own_losses_however_often_it_is_passed_on(tmp_path):
    figure = read_experiment(STORED / "figure.png")
    save_experiment(figure, tmp_path / "saved.toml")
    for each in (figure, exported_again(figure), read_experiment(tmp_path / "saved.toml")):
        assert rerun(each) == stored_losses("steps.csv")
        ghost = build_experiment(**each.ghosts[0].plan.settings.non_defaults(), placement="pre")
        assert rerun(ghost) == stored_losses("ghosts.csv")


@pytest.mark.parametrize("name", ["sweep.json", "axis.json"])
def test_an_earlier_sweep_reruns_to_its_own_losses(name):
    stored = read_sweep(STORED / name)
    for experiment in (stored.experiment, exported_again(stored.experiment)):
        again = sweep(experiment, jobs=1).cells
        assert [again[cell].val_loss for cell in stored.cells] == pytest.approx(
            [cell.val_loss for cell in stored.cells.values()], rel=1e-5
        )


def test_the_settings_of_earlier_weights_rerun_to_their_own_losses():
    with safe_open(STORED / "weights-0.safetensors", "numpy") as file:
        settings = json.loads(file.metadata()["settings"])
    expected = [float(row["loss"]) for row in read_csv(STORED / "steps.csv")[:3]]
    assert rerun(build_experiment(**settings | {"text": TEXT})) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "values",
    [{"text": TEXT}, {"run": [{"text": str(TEXT)}, {}]}, {"sweep": {"text": [str(TEXT)]}}],
)
def test_new_files_are_told_from_earlier_ones(values, tmp_path):
    ghost = Ghost(tiny(text=TEXT).pinned().plans[0], 0, 2)
    new = replace(tiny(**values).pinned(), ghosts=(ghost,))
    save_experiment(new, tmp_path / "saved.toml")
    for each in (exported_again(exported_again(new)), read_experiment(tmp_path / "saved.toml")):
        assert each == new and splits(each) == {"spread"}


@pytest.mark.parametrize(
    "typed",
    [
        'text = "mill.txt"',
        'format = 1\ntext = "mill.txt"\n[[ghost]]\ntext = "mill.txt"',
        'text = "mill.txt"\ntext_sha256 = "abc"',
        'format = 1\nmade_with = "NormLab 2.0.0"\ntext = "mill.txt"',
        'format = 1\n[sweep]\ntext = ["mill.txt"]',
    ],
)
def test_a_text_that_is_named_by_hand_is_held_out_from_all_over(typed):
    assert splits(parse_experiment(typed, [STORED])) == {"spread"}


def test_an_earlier_split_follows_its_text_to_another_folder_but_not_to_another_text(tmp_path):
    earlier = read_sweep(STORED / "sweep.json").experiment
    assert splits(earlier.overridden({"text": str(tmp_path / "mill.txt")})) == {"end"}
    assert splits(earlier.overridden({"text": str(tmp_path / "book.txt")})) == {"spread"}
