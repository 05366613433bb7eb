import math

import pytest

from normlab.engine import InputError
from normlab.engine.experiments.grid import Grid, check_size, parse_axis
from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.view import METRICS, VIEWS, View, file_stem


@pytest.mark.parametrize(
    ("key", "typed", "axis"),
    [
        ("depth", "2 to 5", (2, 3, 4, 5)),
        ("depth", "3 to 3", (3,)),
        ("depth", "9..2 x 4", (2, 4, 7, 9)),
        ("depth", "6, 2", (6, 2)),
        ("depth", " ", ()),
        ("lr", "1e-6 TO 1", (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1)),
        ("lr", "1e-3 to 1e-2 × 3", (1e-3, 3.16e-3, 1e-2)),
        ("lr", "1 to 2 x 2", (1, 2)),
        ("clip", "1 to 2 x 4", (1, 1.33333, 1.66667, 2)),
        ("placement", "pre, post", ("pre", "post")),
        ("text", "a, b.txt; c.txt;", ("a, b.txt", "c.txt")),
    ],
)
def test_a_typed_axis(key, typed, axis):
    assert parse_axis(key, typed) == axis


@pytest.mark.parametrize(
    ("key", "typed", "message"),
    [
        ("lr", "1 to 2 x 1", "the number of values"),
        ("seed", "0 to 100000", "100,001 cells"),
        ("placement", "1 to 2", "must be one of"),
        ("depth", ",", "empty list"),
    ],
)
def test_a_bad_axis_is_refused(key, typed, message):
    with pytest.raises(InputError, match=message):
        parse_axis(key, typed)


def test_a_grid_may_have_100000_cells():
    assert check_size(2, range(500), (), range(100)) == 100_000


def test_an_axis_replaces_the_single_value_of_its_name():
    grid = Grid({"lr": (1, 2)}, {"steps": 5, "schedule": "linear"})
    assert grid.with_axis("steps", [7]).with_axis("lr", []) == Grid(
        {"steps": (7,)}, {"schedule": "linear"}
    )


def test_a_question_is_asked_before_anything_has_run():
    beats = Beat(ask=True), Beat(view=View(step=5), ask=True), Beat(view=View(step=5)), Beat()
    assert [beat.stop for beat in beats] == [0, 5, 5, None]


def test_the_answer_is_one_of_the_choices():
    assert Lesson(choices=("x", "y"), answer="B").lettered_choices == {"A": "x", "B": "y"}
    with pytest.raises(InputError, match="answer is C, but it has no such choice"):
        Lesson(choices=("x", "y"), answer="C")


def test_a_lesson_with_no_beats_asks_and_runs():
    lesson = Lesson("Why?", notes="Pause.")
    assert lesson.slides(View("blocks", step=3, cursor=1)) == [
        Beat("", View("blocks"), "Pause.", ask=True),
        Beat("Why?", View("train"), "Pause."),
    ]
    assert [beat.ask for beat in Lesson().slides(View())] == [True, False]


def test_a_lesson_with_beats_gains_only_those_that_it_lacks():
    told, asked = Beat("See.", View("flow", step=4), check="1 < 2"), Beat(ask=True)
    assert Lesson(beats=(told,)).slides(View()) == [told]
    assert Lesson("Why?", beats=(asked, told)).slides(View()) == [asked, told]
    assert Lesson("Why?", beats=(told,)).slides(View()) == [asked, told]


@pytest.mark.tables
def test_each_view_has_a_key_and_a_file_of_its_own():
    assert "".join(view.key for view in VIEWS.values()) == "1234567890"
    assert len({*map(file_stem, VIEWS)}) == len(VIEWS)


def test_the_top_of_a_scale_is_the_most_that_its_metric_can_be():
    uniform = (math.log(1) + math.log(2) + math.log(3)) / 3
    assert METRICS["attention_entropy"].top(3) == pytest.approx(uniform)
    assert (METRICS["attention_entropy"].top(1) > 0, METRICS["similarity"].top(3)) == (True, 1)
