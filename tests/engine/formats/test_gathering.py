import errno
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from normlab.engine import load_experiment, save_experiment
from normlab.engine.experiments.plan import Ghost
from normlab.engine.formats.gathering import files_used, gather_texts
from tests.helpers import tiny


def text_at(path, words):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"{words} " * 400)
    return str(path)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "lecture").mkdir()
    return folder


def test_every_text_goes_with_the_folder_and_none_is_overwritten(tmp_path, folder):
    kinds = ("shared", "run", "axis", "ghost")
    shared, run, axis, ghost = (text_at(tmp_path / kind / "a.txt", kind) for kind in kinds)
    text_at(folder / "a.txt", "theirs")
    experiment = tiny(text=shared, run=[{}, {"text": run}], sweep={"text": [axis, run]}).pinned()
    experiment = replace(experiment, ghosts=(Ghost(tiny(text=ghost).plans[0], 0, 5),))
    gathered = gather_texts(experiment, folder)
    assert gather_texts(experiment, folder) == gathered  # The copies are found again.
    save_experiment(gathered.experiment, folder / "lesson.toml")
    for kind in kinds:
        shutil.rmtree(tmp_path / kind)
    moved = folder.rename(tmp_path / "moved")
    opened = load_experiment(moved / "lesson.toml")
    paths = [*(each.text for each in opened.all_settings), *opened.grid.axes["text"]]
    words = [Path(path).read_text().split()[0] for path in (*paths, moved / "a.txt")]
    assert words == ["shared", "run", "ghost", "axis", "run", "theirs"]
    assert len(list(moved.iterdir())) == 6
    assert opened.plans[0].settings.text_sha256 == experiment.plans[0].settings.text_sha256 != ""


def test_a_full_disk_leaves_the_experiment_and_the_folder_alone(tmp_path, folder, monkeypatch):
    def fill(source, copy):
        copy.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", fill)
    gathered = gather_texts(experiment := tiny(text=text_at(tmp_path / "a.txt", "a")), folder)
    assert (gathered.experiment, list(folder.iterdir())) == (experiment, [])
    assert "No space left" in gathered.left_out[0]


def test_a_models_folder_stays_where_it_is_and_that_is_said(tmp_path, folder):
    model = str(tmp_path / "model")
    gathered = gather_texts(experiment := tiny(sweep={"pretrained": [model]}), folder)
    assert (gathered.experiment, list(folder.iterdir())) == (experiment, [])
    assert f"{model} is too large, so it was not copied" in gathered.left_out[0]


def test_a_text_is_not_taken_for_a_lesson(tmp_path, folder):
    experiment = tiny(text=text_at(tmp_path / "code.toml", "a"))
    assert files_used(gather_texts(experiment, folder).experiment) == [folder / "code-toml"]
