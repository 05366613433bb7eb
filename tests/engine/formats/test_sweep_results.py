"""A sweep's summary.json, with one cell altered."""

import json

import pytest

from normlab.engine import InputError
from normlab.engine.formats.sweep_results import read_sweep
from normlab.engine.studies.result import VERDICTS
from tests.helpers import FIXTURES


def read_with(folder, **changed):
    summary = json.loads((FIXTURES / "release-2" / "sweep" / "summary.json").read_bytes())
    summary["cells"][0] |= changed
    (folder / "summary.json").write_text(json.dumps(summary))
    return read_sweep(folder)


@pytest.mark.parametrize("changed", [{"depth": 77}, {"seed": 77}, {"run": 77}, {"lr": 0}], ids=str)
def test_a_cell_outside_the_grid_is_refused_and_never_takes_anothers_place(tmp_path, changed):
    with pytest.raises(InputError, match=r"summary\.json.* damaged"):
        read_with(tmp_path, **changed)


def test_a_cell_between_the_grids_rates_is_an_edge_cell(tmp_path):
    assert 0.00123 in [cell.lr for cell in read_with(tmp_path, lr=0.00123).edge_cells]


def test_a_sweep_from_a_release_with_four_verdicts_keeps_them():
    """Release 981e4ba wrote the file. Never regenerate it."""
    result = read_sweep(FIXTURES / "release-3" / "four-verdicts")
    coded = [VERDICTS[code] for code in result.verdicts.ravel()]
    assert coded == ["slow", "learning", "collapsed", "diverged"]
