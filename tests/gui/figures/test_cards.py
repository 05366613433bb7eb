"""A card speaks of the step on show, and gives the run's one loss."""

import pytest

from normlab.engine import StepRecord, Verdict
from normlab.gui.figures.cards import cards
from normlab.gui.look.theme import VERDICT_SIGNS, Theme
from normlab.gui.plot_data import PlotData
from tests.helpers import tiny

COURSE = [("slow", 3.5), ("learning", 1.0), ("damaged", 2.5), ("collapsed", 2.9), ("diverged", 90)]


@pytest.mark.parametrize("repeats", [1, 2])
@pytest.mark.parametrize("cursor", [*range(len(COURSE)), None])
def test_a_cards_sign_verdict_and_loss_follow_the_cursor(qapp, cursor, repeats):
    data = PlotData.of(tiny(placement="pre", repeats=repeats))
    for history in data.race.histories:
        for step, (name, mean) in enumerate(COURSE):
            failed_at = step if Verdict(name).failed else None
            history.add(
                StepRecord("pre", step, 7.77, 0.01, mean, Verdict(name), failed_at, 0.5, None)
            )
    (card,) = cards(data.looking(cursor=cursor), Theme())
    name, mean = COURSE[-1 if cursor is None else cursor]
    assert f": {VERDICT_SIGNS[Verdict(name)]} {name}" in card.heading
    if name != "collapsed":  # which is "stuck at the baseline", with no number
        assert f"{'Stopped at' if name == 'diverged' else 'Loss'} {mean:.2f}" in card.sentence
