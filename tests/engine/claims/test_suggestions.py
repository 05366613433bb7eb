import pytest

from normlab.engine.claims.beat_checks import Results
from normlab.engine.claims.expressions import evaluate
from normlab.engine.claims.faults import check_fault
from normlab.engine.claims.measures import Measures
from normlab.engine.claims.suggestions import true_of
from normlab.engine.claims.writing import call
from normlab.engine.experiments.lesson import Beat, Claim
from normlab.engine.experiments.view import View
from tests.helpers import histories, tiny


def trained(experiment):
    return list(histories(experiment, diagnostics=True).values())


def test_what_is_offered_also_holds_with_another_seed():
    experiment = tiny(run=[{"placement": "pre"}, {"placement": "post", "lr": 0.3}])
    seen, other = (trained(each) for each in (experiment, experiment.reseeded(1)))
    for show in ("train", "signal", "flow"):
        offers = true_of(experiment, Beat(view=View(show)), Results(seen), {})
        bounds = [each for each in offers if not each.check.startswith("verdict")]
        assert bounds
        assert [each for each in bounds if not evaluate(each, Measures(other)).holds] == []


def test_nothing_is_offered_of_a_hidden_run_or_an_open_question():
    results = Results(trained(experiment := tiny()))
    offers = true_of(experiment, Beat(view=View(hide=("post",))), results, {})
    assert offers
    assert all(each.says.startswith("pre-norm") and "post" not in each.check for each in offers)
    assert true_of(experiment, Beat(ask=True), results, {}) == []


@pytest.mark.parametrize("name", ['a "b"', "it's", "back\\slash\\", "é 🙂 and )"])
def test_any_name_can_be_checked(name):
    measures = Measures(trained(tiny(run=[{"name": name}], steps=2)))
    assert evaluate(Claim("", f"{call('loss', name)} > 0"), measures).holds


@pytest.mark.parametrize(
    ("check", "cause", "example"),
    [
        ("loss(“mine”) < 2", "straight quotes", "loss("),
        ('loss("mine) < 2', "quote is not closed", "loss("),
        ('loss("mine" < 2', "brackets", "loss("),
        ('loss("mine") <', "missing at its end", "loss("),
        ('loss("mine") < 2 && 1', "join conditions", "loss("),
        ("it collapses", "cannot read", "verdict("),
        ('last_block("mine") < 1', "missing a required", "last_block("),
        ('outcome("mine") == "slow"', "values of", "outcome("),
        ('probed("mine", "x", 2) > 1', "unknown measure", "probed("),
    ],
)
def test_a_bad_check_comes_with_a_sound_example(check, cause, example):
    experiment = tiny(run=[{"name": "mine"}])
    said, _, offered = check_fault(check, Beat(), experiment).partition(" For example: ")
    assert cause in said
    assert offered.startswith(f'{example}"mine"')
    assert check_fault(offered, Beat(), experiment) == ""
