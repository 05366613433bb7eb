import pytest

from normlab import engine
from normlab.engine.base.errors import InputError
from normlab.engine.claims import endings as module
from normlab.engine.claims.beat_checks import Results, check_beat
from normlab.engine.claims.endings import check_of, endings_in, present_endings
from normlab.engine.claims.faults import check_fault
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import View
from normlab.engine.training.race import finish
from tests.helpers import histories, tiny


def held(experiment, view, results):
    """Write the check, see that it holds and reads back, and return its words."""
    endings = present_endings(experiment, Beat(view=view), results)
    beat = Beat(view=view, check=check_of(endings))
    assert check_fault(beat.check, beat, experiment) == ""
    assert [finding.holds for finding in finish(check_beat(beat, results))] == [True]
    assert endings_in(beat.check) == endings
    return [each.in_words(experiment) for each in endings_in(beat.check)]


def trained(experiment):
    return Results(list(histories(experiment).values()))


@pytest.mark.parametrize("name", ['a "b"', "it's", "back\\slash\\", "é 🙂 and )"])
def test_any_name_can_be_held(name):
    experiment = tiny(run=[{"name": name}], steps=2)
    assert held(experiment, View(), trained(experiment)) == [f"{name} is slow"]


def test_it_holds_the_runs_on_show_as_they_are_at_the_beats_step():
    results = trained(experiment := tiny(lr=1e-2, steps=150))
    assert held(experiment, View(hide=("post",), step=1), results) == ["pre-norm is slow"]
    assert held(experiment, View(hide=("post",)), results) == ["pre-norm is learning"]


@pytest.mark.parametrize(
    "axis",
    [
        {"depth": [1, 2]},
        {"qk_norm": [False, True]},
        {"equation": ["x + F(x)", "Norm(x + F(x))"]},
    ],
    ids=lambda axis: next(iter(axis)),
)
@pytest.mark.parametrize(("rates", "state"), [([1e-3], "is slow"), ([1e-3, 1e-2], "works at none")])
def test_a_sweep_is_held_along_any_axis(axis, rates, state):
    experiment = tiny(run=[{"name": "it"}], steps=2, repeats=2, sweep={"lr": rates, **axis})
    words = held(experiment, View("map"), Results(sweep=engine.sweep(experiment, jobs=1)))
    assert (len(set(words)), all(state in each for each in words)) == (2, True)


def test_a_sweep_of_texts_is_held_and_too_large_a_one_is_refused(tmp_path, monkeypatch):
    texts = [tmp_path / name for name in ("a.txt", "b.txt")]
    for text in texts:
        text.write_text("the quick brown fox jumps over a dog. " * 99)
    experiment = tiny(steps=2, sweep={"lr": [1e-3], "text": [*map(str, texts)]})
    results = Results(sweep=engine.sweep(experiment, jobs=1))
    assert len(held(experiment, View("sweep"), results)) == 4
    monkeypatch.setattr(module, "MOST_SERIES", 3)
    with pytest.raises(InputError, match="has 4 results"):
        held(experiment, View("sweep"), results)


@pytest.mark.parametrize(
    "check",
    [
        'verdict("pre") != "slow"',
        'verdict("pre") == "slow" or verdict("post") == "slow"',
        'verdict("pre") == "slow" and loss("pre") < 2',
        'verdict("pre") == verdict("post") == "slow"',
        'verdict("pre") == "asleep"',
        'outcome("pre", lr=best_lr("pre")) == "slow"',
        'outcome("pre", colour=3) == "slow"',
        "it collapses",
    ],
)
def test_a_check_that_says_anything_else_is_a_typed_one(check):
    assert endings_in(check) == []
