import pytest

from normlab.engine.experiments.plan import Ghost
from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.model.placements import PLACEMENTS
from normlab.gui.look.colour_vision import look_alike
from normlab.gui.look.theme import PLACEMENT_COLOURS, Theme


@pytest.mark.tables
def test_runs_that_share_a_placement_differ_in_colour_and_dashes():
    styles = Theme().styles(build_experiment(run=[{}] * 8).plans)
    assert (
        len({style.colour.name() for style in styles})
        == len({style.dashes for style in styles})
        == 8
    )
    assert PLACEMENT_COLOURS.keys() == PLACEMENTS.keys()


def test_a_ghost_is_a_pale_copy_of_its_own_run():
    runs = [{"name": "low", "placement": "pre"}, {"name": "high", "placement": "pre", "lr": 0.1}]
    plans, theme = build_experiment(run=runs).plans, Theme()
    for plan, style in zip(plans, theme.styles(plans), strict=True):
        pale = theme.ghost_style(Ghost(plan, 0, 10), plans)
        assert (pale.colour, pale.dashes) == (theme.faded(style.colour, 0.5), style.dashes)


def colours(*equations):
    plans = build_experiment(run=[{"equation": each} for each in equations]).plans
    return [style.colour.name() for style in Theme().styles(plans)]


def test_unpublished_equations_have_colours_of_their_own():
    own = colours(*(f"x + 0.{n}*F(x)" for n in range(1, 9)))
    assert len(set(own)) == 8
    published = PLACEMENT_COLOURS["pre"], PLACEMENT_COLOURS["post"]
    assert not any(look_alike(colour, other) for colour in own for other in published)


def test_a_run_keeps_its_colour_while_it_and_others_are_edited():
    before = colours("x + F(Norm(x))", "Norm(x + F(x))", "Norm(F(x))")
    after = colours("x + 2*F(Norm(x))", "Norm(x + F(x))", "BatchNorm(F(x))")
    assert before[1:] == after[1:]


def test_an_equation_avoids_the_colour_of_a_placement_beside_it():
    for equation in PLACEMENTS.values():
        for runs in (["F(x)", equation], [equation, "F(x)"]):
            assert not look_alike(*colours(*runs))
