import os

import pytest

from normlab.engine.formats.out_folder import RECORD, results_folder
from tests.helpers import tiny

RUN = ("steps.csv", "summary.json", "loss.png")


def write(out, mark, *names, command="run", source="a.toml", **settings):
    with results_folder(out, command, out / source, tiny(**settings), print) as scratch:
        for name in names:
            (scratch / name).write_text(mark)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(
    "extra", ["weights-0.safetensors", "state-1.npz", "loss.pdf", "ghosts.csv"]
)
def test_what_is_not_written_again_is_moved_aside_each_time(tmp_path, extra):
    for mark in "12":
        write(tmp_path, mark, *RUN, extra)
        write(tmp_path, "new", *RUN)
    assert contents(tmp_path) == dict.fromkeys(RUN, "new")
    assert contents(tmp_path / "earlier") == {extra: "1"}
    assert contents(tmp_path / "earlier-2") == {extra: "2"}


def test_the_users_files_stay_whatever_their_names(tmp_path):
    mine = dict.fromkeys(["notes.txt", "map.png", "loss.pdf", "weights-7.safetensors"], "mine")
    for name in mine:
        (tmp_path / name).write_text("mine")
    write(tmp_path, "1", "summary.json", "sweep.csv", command="sweep")
    write(tmp_path, "2", *RUN)
    assert contents(tmp_path) == mine | dict.fromkeys(RUN, "2")
    assert contents(tmp_path / "earlier") == {"summary.json": "1", "sweep.csv": "1"}


def test_results_that_lost_their_record_do_not_pass_for_new_ones(tmp_path):
    write(tmp_path, '{\n "baseline": 3,\n "runs": []}', *RUN, "weights-0.safetensors")
    (tmp_path / RECORD).unlink()
    write(tmp_path, "new", *RUN)
    assert contents(tmp_path) == dict.fromkeys(RUN, "new")
    assert len(contents(tmp_path / "earlier")) == 4


def test_an_input_is_never_replaced(tmp_path):
    write(tmp_path, "1", *RUN, source="loss.png")
    write(tmp_path, "2", *RUN, source="loss.png", text=str(tmp_path / "steps.csv"))
    assert contents(tmp_path / "earlier") == {"loss.png": "1", "steps.csv": "1"}


def test_the_scratch_folder_is_made_as_any_other(tmp_path):
    """Python makes a folder of mode 700 private on Windows, and its files stay so when moved."""
    (tmp_path / "usual").mkdir()
    with results_folder(tmp_path, "run", tmp_path / "a.toml", tiny(), print) as scratch:
        assert os.stat(scratch).st_mode == os.stat(tmp_path / "usual").st_mode
