"""The draw, which trains nothing."""

import hashlib
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from normlab.engine.base.errors import InputError
from normlab.engine.practice.cases import OUTCOMES, VARIANTS
from normlab.engine.practice.faults import FAULTS, TREATMENTS
from normlab.engine.practice.tasks import SET_VERSION, Task, experiment_of, student_key, tasks_for


@pytest.fixture(scope="module")
def sets():
    return [tasks_for(f"2027{number:03}") for number in range(50)]


@pytest.mark.parametrize(
    "spellings",
    [
        ("Ann Lee", " ann\tLEE\r\n", "Ann\u00a0Lee", "\ufeffAnn\u200bLee", "ＡＮＮ\u3000ＬＥＥ"),
        ("Zoë Strauß", "ZOE\u0308 STRAUSS"),
        ("Işık İpek", "IŞIK İPEK", "ışık ipek"),
        ("O'Neil-Ray", "O’Neil–Ray"),
        ("s0123", "S 0 123", "ｓ０１２３", "s٠١٢٣"),
        ("Οδυσσέας", "ΟΔΥΣΣΈΑΣ", "ΟΔΥΣΣΕΑΣ"),
        ("Μάιρα", "ΜΑΪΡΑ"),
        ("山田 たが", "山田たか\u3099"),
    ],
)
def test_a_student_gets_the_same_tasks_however_the_name_is_typed(spellings):
    first, *others = spellings
    assert all(tasks_for(other) == tasks_for(first) for other in (*others, student_key(first)))


def test_different_students_stay_different():
    names = ("Lê", "Lé", "Le", "007", "7", "王伟", "王薇")
    assert len({*map(student_key, names)}) == len(names)


@pytest.mark.parametrize("typed", ["", " \t\u3000", "\u200b"])
def test_a_blank_name_is_refused(typed):
    with pytest.raises(InputError, match="name or number"):
        tasks_for(typed)


def test_a_set_is_balanced_and_no_prediction_gives_a_diagnosis_away(sets):
    for tasks in sets:
        assert [task.number for task in tasks] == list(range(1, 11))
        diagnosed = {task.answer for task in tasks if task.kind == "diagnose"}
        predictions = [task for task in tasks if task.kind == "predict"]
        assert len(diagnosed) == len(predictions) == 5 and tasks[0] in predictions
        assert not diagnosed & {task.fault.name for task in predictions if task.answer != "same"}
        assert all(task.answer in task.choices for task in tasks)


def test_no_one_answer_gets_a_class_far(sets):
    counts = Counter(task.answer for tasks in sets for task in tasks)
    assert counts.keys() == OUTCOMES.keys() | FAULTS.keys()
    assert max(counts.values()) < 0.4 * 5 * len(sets)


def test_neighbours_and_later_sets_share_few_tasks(sets):
    later = [tasks_for("Ann Lee", number) for number in range(1, 21)]
    for series in (sets, later):
        drawn = [{(task.kind, task.faulty) for task in tasks} for tasks in series]
        shared = [len(one & other) for one, other in pairwise(drawn)]
        assert max(shared) <= 4 and sum(shared) / len(shared) < 1.2


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_any_treatment_can_be_tried_and_the_cure_changes_the_run(fault):
    for variant in range(VARIANTS):
        task = Task(1, "diagnose", fault, fault.recipe.case(variant), "")
        plans = [task.faulty, *map(task.treated, TREATMENTS)]
        assert experiment_of(plans[:5]).plans + experiment_of(plans[5:]).plans == tuple(plans)
        changing = {plan.name for plan in plans if replace(plan, name="faulty") != task.faulty}
        assert fault.cure in changing
        assert changing - {fault.cure} <= {"lower-rate", "higher-rate", "warm-up", "fewer-blocks"}


def test_the_version_is_raised_when_the_tasks_change(sets):
    """Marks are worked out from the draw, so answers to another draw must not be marked by it."""
    described = [
        (task.kind, task.answer, sorted(plan.settings.non_defaults().items()), plan.incidents)
        for tasks in sets
        for task in tasks
        for plan in (task.healthy, task.faulty)
    ]
    digest = hashlib.sha256(repr(described).encode()).hexdigest()[:12]
    assert (SET_VERSION, digest) == (1, "1933b1b8ee61")
