import pytest

from normlab.engine.wording.comparisons import of_races
from tests.helpers import histories, made_up_history, tiny


def test_a_changed_verdict_is_told_before_a_larger_change_of_loss():
    moved = made_up_history([1]), made_up_history([2])
    turned = made_up_history([3]), made_up_history([3.1], "collapsed")
    first, second = of_races([moved, turned], 1).split("; ")
    assert first.endswith("has collapsed, with loss 3.10 (before: learning, 3.00)")
    assert second.endswith("is learning, with loss 2.00 (before: 1.00).")


@pytest.mark.parametrize(
    ("collapsed", "ending"),
    [
        (2, "No other verdict changed."),
        (3, "1 more verdict changed."),
        (4, "2 more verdicts changed."),
    ],
)
def test_runs_that_do_not_fit_the_sentence_are_summed_up_by_their_verdicts(collapsed, ending):
    verdicts = ["collapsed"] * collapsed + ["learning"] * (4 - collapsed)
    pairs = [(made_up_history([1]), made_up_history([3], verdict)) for verdict in verdicts]
    assert of_races(pairs, 1).endswith(f"(before: learning, 1.00). {ending}")


def test_a_name_with_a_comma_is_quoted():
    (history,) = histories(tiny(run=[{"name": "post-norm, high"}], steps=2)).values()
    assert of_races([(None, history)], 2).startswith("After 2 steps, “post-norm, high” is")
