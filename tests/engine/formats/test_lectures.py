import pytest

from normlab.engine.base.errors import InputError
from normlab.engine.formats import sources
from normlab.engine.formats.lectures import (
    find_lessons,
    lecture_title,
    lesson_paths,
    lessons_as_taught,
)
from normlab.engine.formats.migrations import IDS_BY_NUMBER
from normlab.engine.formats.sources import lesson_id, load_experiment, resolve_source

RELEASED = """breaking-point ten-times one-kick inside depth warm-up keeping-post-norm
pre-norm-breaks sensitivity stability-map gpt1-to-gemma3 llama-apart muon no-norm cost-of-pre-norm
enough-warm-up"""


def ids(paths):
    return [lesson_id(path) for path in paths]


def test_a_typed_number_is_refused_with_the_id_to_use():
    for number, name in enumerate(RELEASED.split(), start=1):
        with pytest.raises(InputError, match=f'not its number: write "{name}"'):
            resolve_source(str(number))


def test_every_number_that_a_lecture_file_may_hold_names_a_lesson():
    assert {*IDS_BY_NUMBER.values()} <= sources.built_in_by_id().keys()


def test_a_built_in_lecture_opens_by_its_id():
    assert "muon" in ids(find_lessons(["after-pre-norm"]))


@pytest.mark.tables
def test_every_lesson_is_taught_and_a_lecture_has_a_title_slide_and_a_summary():
    assert sorted(lessons_as_taught()) == sorted(sources.built_in_lessons())
    for lecture in sources.built_in_lectures()[:-1]:
        first, *_, last = (load_experiment(path).lesson for path in lesson_paths(lecture))
        assert (first.beats[0].cover, bool(last.beats[0].points)) == (True, True)


@pytest.mark.tables
def test_the_short_lecture_is_listed_first_and_needs_no_download():
    assert ids(sources.built_in_lectures())[0] == "fifteen-minutes"
    experiments = [*map(load_experiment, find_lessons(["fifteen-minutes"]))]
    assert not any(experiment.releases_used() for experiment in experiments)
    assert sum(len(each.lesson.slides(each.view)) for each in experiments) <= 15


@pytest.mark.tables
def test_the_first_lecture_has_under_fifty_slides_and_no_letter_is_mostly_right():
    experiments = [*map(load_experiment, find_lessons(["post-to-pre-norm"]))]
    assert sum(len(each.lesson.slides(each.view)) for each in experiments) < 50
    answers = [each.lesson.answer for each in experiments if each.lesson.answer]
    assert max(map(answers.count, answers)) <= len(answers) / 2


@pytest.mark.tables
def test_each_what_if_is_a_question_with_one_short_checked_slide():
    assert sources.what_ifs() == find_lessons(["what-if"])[: len(sources.what_ifs())] != []
    for path in sources.what_ifs():
        experiment = load_experiment(lesson_id(path))
        (slide,) = experiment.lesson.slides(experiment.view)
        assert (experiment.title[:8], experiment.title[-1]) == ("What if ", "?")
        assert (sources.is_built_in(path), bool(slide.check), slide.stop) == (True, True, None)
        assert len(slide.says.split()) <= 14, slide.says
        assert (experiment.steps <= 300, len(experiment.trial_plans) <= 4) == (True, True)


def test_a_list_names_files_beside_it_and_built_in_lessons(tmp_path):
    (tmp_path / "mine.toml").touch()
    (week := tmp_path / "week.toml").write_text('Lessons = ["muon", "mine.toml", "4"]')
    assert ids(find_lessons([str(week)])) == ["muon", "mine", "inside"]
    assert (ids(lesson_paths(tmp_path)), lecture_title(week)) == (["mine"], "week")
    with pytest.raises(InputError, match="is a lecture"):
        load_experiment(week)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('lessons = ["mouon"]', 'week.toml: unknown file or lesson "mouon"; did you mean "muon"'),
        ("lessons = []", "empty list"),
        ('lessons = ["muon"]\nlr = 1', 'unknown key "lr"'),
    ],
)
def test_a_bad_list_names_its_fault(tmp_path, text, cause):
    (week := tmp_path / "week.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        lesson_paths(week)
