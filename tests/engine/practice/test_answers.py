import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normlab.engine.base.errors import InputError
from normlab.engine.practice.answers import (
    Answer,
    Sheet,
    is_right,
    parse_sheet,
    read_sheet,
    sheet_file_name,
    write_sheet,
)
from normlab.engine.practice.faults import FAULTS
from normlab.engine.practice.tasks import Task, tasks_for

SHEET = Sheet(" Łucja 李 🙂", 2, (Answer(1, "a", "b"), Answer(2, "", "", ("clip", "warm-up"))))
QUICK = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    write_sheet(SHEET, path := tmp_path_factory.mktemp("sheet") / "sheet.txt")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1251"])
def test_a_sheet_comes_back_whole_however_notepad_saves_it(saved, encoding):
    assert read_sheet(saved) == SHEET
    assert parse_sheet(saved.read_text().replace("\n", "\r\n").encode(encoding)) == SHEET


def test_a_sheet_cut_short_is_refused(saved):
    data = saved.read_bytes().rstrip()
    for length in range(0, len(data), 9):
        with pytest.raises(InputError, match=r"empty|not a file of|cut short"):
            parse_sheet(data[:length])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"format": 2}, "upgrade"),
        ({"set_version": 999}, "tasks of a newer"),
        ({"student": " "}, "name or number"),
        ({"student": "\ud800"}, "damaged"),
        ({"set_number": 0}, "set_number"),
        ({"answers": [1]}, "each answer"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_cause(saved, edit, cause):
    with pytest.raises(InputError, match=cause):
        parse_sheet(json.dumps(json.loads(saved.read_bytes()) | edit).encode())


@QUICK
@given(
    st.sampled_from(
        ["format", "set_version", "student", "set_number", "answers", "task", "choice"]
    ),
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text("1.,e -\0é"), st.lists, max_leaves=2
    ),
)
def test_any_value_gives_a_sheet_or_a_message(saved, key, value):
    content = json.loads(saved.read_bytes())
    (content if key in content else content["answers"][0])[key] = value
    try:
        assert len(parse_sheet(json.dumps(content).encode()).answers) in (0, 2)
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize("name", ["CON", "../a\\b:c*?", "...", "李 雷", "x" * 200, 'a"<|>\n.'])
def test_the_file_name_is_safe_on_windows(name):
    assert re.fullmatch(r"normlab-[\w-]{1,40}\.txt", sheet_file_name(Sheet(name, 1, ())))


def test_a_run_that_creeps_down_to_guessing_may_be_called_slow_or_stuck():
    fault = FAULTS["16-bit"]
    task = Task(1, "predict", fault, fault.recipe.case(0), "")
    right = [choice for choice in task.choices if is_right(task, Answer(1, choice, "slow"))]
    assert right == ["slow", "fails"]
    assert not is_right(replace(task, kind="diagnose"), Answer(1, "fails"))


def test_only_a_prediction_is_right_by_the_students_own_run():
    for task in tasks_for("Ann"):
        other = next(choice for choice in task.choices if choice not in task.right_choices)
        assert is_right(task, Answer(task.number, task.answer, other))
        assert not is_right(task, Answer(task.number, other, task.answer))
        assert is_right(task, Answer(task.number, other, other)) == (task.kind == "predict")
        assert not is_right(task, Answer(task.number, "", ""))
        assert not is_right(task, Answer(task.number, "made up", "made up"))
