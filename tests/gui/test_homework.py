import pytest

from normlab.engine.formats.lectures import (
    find_lessons,
)
from normlab.engine.formats.sources import exercises, lesson_id, load_experiment, resolve_source
from normlab.gui.state.drafts import path_to_store, stored_path
from tests.helpers import ROOT


@pytest.mark.parametrize("path", exercises(), ids=lesson_id)
@pytest.mark.tables
def test_an_exercise_opens_by_name_says_what_to_hand_in_and_has_an_answer(path):
    experiment = load_experiment(lesson_id(path))
    [hand_in] = [beat for beat in experiment.lesson.beats if beat.says == "Hand in"]
    assert hand_in.points and hand_in.paragraph and not experiment.lesson.answer
    assert stored_path(*path_to_store(path)) == path
    assert f"`{lesson_id(path)}`" in (ROOT / "docs/practice.md").read_text(encoding="utf-8")
    assert f". {experiment.title}\n" in (ROOT / "docs/answers.md").read_text(encoding="utf-8")


def test_the_homework_is_found_by_name_but_is_not_among_the_taught_lessons():
    assert find_lessons(["homework"]) == exercises()
    assert not set(exercises()) & set(find_lessons([]))


def test_no_menu_offers_the_exercises_but_one_opens_among_the_others_and_is_remembered(launch):
    app = launch(resolve_source("harmful-socket"))
    assert "homework" not in app.window.commands
    assert (app.lecture.playlist.items, app.lecture.playlist.position) == (exercises(), 2)
    app.close()
    app = launch()
    assert (app.lecture.playlist.items, app.lecture.playlist.position) == (exercises(), 2)
