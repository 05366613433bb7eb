import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from normlab import engine
from normlab.engine.base.progress import ProgressBar
from normlab.engine.formats.sweep_results import write_sweep
from tests.helpers import read_csv, tiny


def swept(experiment, **options):
    with ThreadPoolExecutor(1) as executor:
        return engine.sweep(experiment, executor, **options)


def test_rows_are_those_of_the_file_and_the_summary_has_the_axes(tmp_path):
    result = swept(tiny(steps=2, run=[{"name": "<i>"}], sweep={"lr": [0.01], "batch": [2, 4]}))
    write_sweep(result, tmp_path)
    assert read_csv(tmp_path / "sweep.csv") == [
        {key: "" if value is None else str(value) for key, value in row.items()}
        for row in result.rows()
    ]
    summary = pickle.loads(pickle.dumps(result.summary()))
    assert summary == result.summary()
    assert [row.settings["batch"] for row in summary] == [2, 4]
    assert pickle.loads(pickle.dumps(result.cells)).keys() == {
        (0, 2, 0.01, 0, 2),
        (0, 2, 0.01, 0, 4),
    }
    assert (summary[0].settings, summary[0].label) == ({"batch": 2}, "<i>, depth 2, batch 2")
    assert repr(result) == "<SweepResult of 2 cells (run × batch)>"
    assert "<td>&lt;i&gt;</td><td>2</td><td>4</td>" in result._repr_html_()
    assert "lr_sensitivity" not in result._repr_html_()  # with one rate it would read as robust


def test_a_summary_names_a_text_without_its_folder(tmp_path):
    (text := tmp_path / "mine.txt").write_text("the cat sat. " * 50)
    row, _ = swept(tiny(steps=1, sweep={"lr": [0.01], "text": [str(text)]})).summary()
    assert (row.settings, row.label) == ({"text": "mine.txt"}, "pre, depth 2, text mine.txt")


def test_no_processes_at_all_are_refused():
    with pytest.raises(engine.InputError, match="jobs must be"):
        engine.sweep(tiny(), jobs=0)


def test_an_interrupted_sweep_keeps_its_finished_cells(monkeypatch):
    def interrupt(bar, done):
        if done == 3:
            raise KeyboardInterrupt

    whole = swept(experiment := tiny(steps=1))
    monkeypatch.setattr(ProgressBar, "show", interrupt)
    with pytest.raises(KeyboardInterrupt, match="3 finished cells"):
        swept(experiment)
    part = engine.interrupted_sweep()
    assert [row in whole.rows() for row in part.rows()] == [True] * 3
    assert repr(part).endswith("12 cells (run × lr), 3 finished>")


def test_lost_cells_earn_a_warning(monkeypatch):
    monkeypatch.setattr("normlab.engine.studies.sweep.train_cell", lambda settings: 1 / 0)
    with pytest.warns(engine.NormLabWarning, match="12 cells could not be trained.*by zero"):
        assert swept(tiny()).rows() == []


def test_progress_counts_cells(capsys):
    swept(tiny(steps=1), progress=True)
    assert "0/12" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("executor", "advice"),
    [(SimpleNamespace(submit=None, get_executor=None), "client.get_executor"), (4, "jobs=")],
)
def test_what_is_no_executor_gets_advice(executor, advice):
    with pytest.raises(engine.InputError, match=advice):
        engine.sweep(tiny(), executor)
