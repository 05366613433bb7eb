import pytest

from normlab.engine.experiments.plan import Ghost
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.model.placements import PLACEMENTS, UNPUBLISHED
from normlab.gui.look.theme import PLACEMENT_COLOURS, Theme


@pytest.mark.tables
def test_runs_that_share_a_placement_differ_in_colour_and_dashes():
    styles = Theme().styles(build_experiment(run=[{}] * 8).plans)
    assert (
        len({style.colour.name() for style in styles})
        == len({style.dashes for style in styles})
        == 8
    )
    assert PLACEMENT_COLOURS.keys() == {*PLACEMENTS, UNPUBLISHED}


def test_a_ghost_is_a_pale_copy_of_its_own_run():
    runs = [{"name": "low", "placement": "pre"}, {"name": "high", "placement": "pre", "lr": 0.1}]
    plans, theme = build_experiment(run=runs).plans, Theme()
    for plan, style in zip(plans, theme.styles(plans), strict=True):
        pale = theme.ghost_style(Ghost(plan, 0, 10), plans)
        assert (pale.colour, pale.dashes) == (theme.faded(style.colour, 0.5), style.dashes)
