"""Every case that a student can draw is trained, so what holds here holds for any class."""

import pytest

from normlab.engine.practice.cases import VARIANTS
from normlab.engine.practice.faults import FAULTS, NEAR_MISSES, TREATMENTS
from normlab.engine.practice.outcomes import outcome_beside, outcome_of
from normlab.engine.practice.tasks import Task, tasks_for
from tests.engine.practice.trained import giveaways_in, on_another_computer, trained

GUESSING = 2.87  # the baseline of the built-in text

computers = pytest.mark.parametrize(
    "computer", [lambda plan: plan, on_another_computer], ids=["here", "elsewhere"]
)
variants = pytest.mark.parametrize("variant", range(VARIANTS))


def learns(history):
    return history.verdict() == "learning" and outcome_beside(history, history) == "same"


def test_a_real_run_gives_its_outcome_and_its_giveaway():
    fault = FAULTS["little-text"]
    task = Task(1, "predict", fault, fault.recipe.case(0), "")
    healthy, faulty = trained(task.healthy), trained(task.faulty, measured=True)
    assert outcome_of(task, faulty, healthy) == task.answer == "memorises"
    assert giveaways_in(faulty) == [fault.name]
    assert learns(trained(task.cured)) and not learns(faulty)


@pytest.mark.rehearsal
@computers
@variants
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_strikes_shows_only_its_own_giveaway_and_is_cured(fault, variant, computer):
    case = fault.recipe.case(variant)
    healthy, faulty = trained(computer(case.healthy)), trained(computer(case.faulty), measured=True)
    cured = trained(computer(TREATMENTS[fault.cure].apply(case.faulty)))
    assert outcome_beside(healthy, faulty) == case.outcome != "same"
    assert giveaways_in(faulty) == [fault.name]
    if case.outcome == "slow" and abs(faulty.mean_loss[-1] - GUESSING) < 0.1:
        assert "fails" in case.also_fair
    assert learns(healthy) and learns(cured) and outcome_beside(healthy, cured) == "same"


@pytest.mark.rehearsal
@computers
@variants
@pytest.mark.parametrize("near_miss", NEAR_MISSES, ids=lambda each: each.fault.name)
def test_a_near_miss_is_survived(near_miss, variant, computer):
    case = near_miss.recipe.case(variant)
    healthy, changed = trained(computer(case.healthy)), trained(computer(case.faulty))
    assert outcome_beside(healthy, changed) == case.outcome
    assert learns(healthy) and changed.verdict() == "learning"


@pytest.mark.rehearsal
@computers
def test_over_fifty_students_the_faulty_runs_fail_and_the_cured_ones_learn(computer):
    tasks = [task for number in range(50) for task in tasks_for(f"2027{number:03}")]
    tasks = [task for task in tasks if not task.near_miss]
    failed = cured = 0
    for task in tasks:
        healthy, faulty = trained(computer(task.healthy)), trained(computer(task.faulty), True)
        failed += outcome_beside(healthy, faulty) == task.fault.recipe.outcome
        cured += learns(trained(computer(task.cured)))
    assert min(failed, cured) >= 0.98 * len(tasks) > 0
