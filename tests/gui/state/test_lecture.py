from dataclasses import replace

import pytest
import shiboken6
from PySide6.QtCore import QSize
from PySide6.QtTest import QTest

from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import VIEWS, View, Work
from normlab.engine.formats.lectures import lesson_paths
from normlab.engine.formats.sources import (
    BUILT_IN_LECTURE,
    built_in_lectures,
    lesson_id,
    load_experiment,
    resolve_source,
)
from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.wording.script import Page
from normlab.gui.figures.slide import Slide
from normlab.gui.look.theme import Theme
from normlab.gui.state import narration
from normlab.gui.state.downloads import releases_of_lesson
from tests.gui.driver import layout_faults, texts_of, words_of
from tests.helpers import TINY_TOML, tiny

SIZES = [(1024, 768), (1280, 720), (1920, 1080)]  # the last is 4K at 200%
TEACHING = """[lesson]
question = "Well?"
choices = ["yes", "no"]
answer = "A"
explanation = "It collapses."
[[claim]]
check = 'verdict("post") == "collapsed"'
"""


def slide_faults(app, width, height):
    slide = Slide(app.data, Theme.for_slide(QSize(width, height)))
    slide.resize(width, height)
    slide.show_script(narration.script(app.lecture))
    share = sum(chart.width() * chart.height() for chart in slide.figure.charts) / (width * height)
    pictured = not (slide.script.cover or slide.script.points) and slide.ballot.isHidden()
    small = [f"small: {text.text}" for text in texts_of(slide) if text.pixels < height / 36]
    faults = [*layout_faults(slide), *small]
    if pictured and share < 0.5:
        faults.append(f"the picture has {share:.0%}")
    shiboken6.delete(slide)
    return faults


def teach(app, paths):
    """With PageDown alone. A beat's sentence is up only if its claims held."""
    app.playback.set_pace("Flat out")
    app.press("F5")
    for path in paths:
        lesson = load_experiment(path).lesson
        for beat in lesson.beats:
            app.advance("PgDown" if app.lecture.findings() is None else "F12")
            script = app.slide.script
            assert script.page.text == (beat.says or lesson.question), narration.notes(app.lecture)
            assert script.overline.startswith(f"Answer: {lesson.answer})") == beat.answer
            assert [slide_faults(app, *size) for size in SIZES] == [[]] * 3, (path.name, beat.says)
            app.press("PgDown")
            app.until(lambda: not app.workspace.work.playing, 200)


@pytest.mark.rehearsal
def test_the_opening_lesson_says_its_sentences_and_fits(launch):
    teach(app := launch(BUILT_IN_LECTURE), lesson_paths()[:1])
    assert app.document.path == lesson_paths()[1]


@pytest.mark.rehearsal
@pytest.mark.parametrize("lecture", built_in_lectures(), ids=lesson_id)
def test_a_whole_lecture_says_its_sentences_and_fits(launch, lecture):
    needing_no_download = [path for path in lesson_paths(lecture) if not releases_of_lesson(path)]
    teach(app := launch(lecture), needing_no_download)
    assert app.message == "That was the last lesson."


@pytest.mark.released_models
def test_the_lesson_on_the_real_models_says_its_sentences_and_fits(launch):
    [path] = filter(releases_of_lesson, lesson_paths())
    teach(launch(path), [path])


def test_the_lectures_open_on_the_title_slide_and_space_leads_to_a_race(launch):
    app = launch()
    app.press("Ctrl+2")
    assert (app.lecture.beat.cover, app.playback.started) == (True, False)
    while not app.playback.playing:
        app.press("Space")
    app.until(lambda: app.data.step > 2)
    assert (app.data.view.show, app.lecture.beat.cover) == ("train", False)


def test_a_built_in_lesson_opens_in_its_own_lecture(launch):
    app = launch(resolve_source("one-kick"))
    assert (app.slide.script.title, app.up_next.slide().script.page.text) == (
        "One kick",
        app.document.experiment.lesson.question,
    )


def test_a_short_beat_is_slowed_down_to_be_watched(app, monkeypatch):
    app.open(tiny(beat=[{"step": 0}, {"step": 30}]), pace="Lecture pace")
    monkeypatch.setattr(app.playback.worker, "send", (sent := []).append)
    app.press("PgDown")
    monkeypatch.undo()
    assert (sent[-1].pace, app.data.status) == (10, "Training")


def test_a_check_written_under_a_finished_picture_is_made_at_once(app):
    app.open(tiny(beat=[{"says": "So.", "step": 5}]))
    app.advance()
    checked = tiny(beat=[{"says": "So.", "step": 5, "check": 'loss("pre") < 0'}]).lesson
    app.document.edit(lambda experiment: replace(experiment, lesson=checked), "Writing")
    assert [finding.holds for finding in app.lecture.findings()] == [False]


def test_a_second_press_hurries_a_run(app):
    app.open(tiny(steps=100_000, beat=[{"says": "All."}]), pace="Slow motion")
    app.press("PgDown")
    assert (app.playback.playing, app.playback.hurrying) == (True, False)
    app.press("PgDown")
    assert app.playback.hurrying


def test_a_released_lesson_reports_what_happened_and_a_broken_one_is_stepped_over(app, tmp_path):
    (tmp_path / "1.toml").write_text(f'title = "First"\nlr = 1e-6\n{TINY_TOML}{TEACHING}')
    (tmp_path / "2.toml").write_text("lr = oops")
    (tmp_path / "3.toml").write_text(f'title = "Third"\n{TINY_TOML}')
    app.drop(tmp_path)
    assert (app.slide.script.page, app.playback.started) == (
        Page("Well?", ("A)\xa0yes", "B)\xa0no")),
        False,
    )
    app.advance()
    app.advance()
    script = app.slide.script
    assert (script.overline, "collapses" in script.page.text) == (
        "This time it went another way",
        False,
    )
    assert ("post-norm: slow" in script.page.text, "Not seen" in narration.notes(app.lecture)) == (
        True,
        True,
    )
    app.press("PgUp")
    assert app.slide.script.page.text == "Well?"
    app.press("PgDown", "PgDown")
    assert "2.toml: syntax error on line 1" in app.message
    app.press("PgDown")
    assert app.slide.script.title == "Third"
    app.press("PgUp", "PgUp")
    assert app.slide.script.title == "First"


def test_a_sentence_is_shown_only_with_its_own_picture(app):
    app.open(tiny(beat=[{"says": "Ten steps.", "step": 10, "check": 'loss("pre") > 0'}]))
    assert app.slide.script.page.text == ""
    app.advance()
    assert (app.slide.script.page.text, app.data.race.step) == ("Ten steps.", 10)
    for key, text in (("7", ""), ("1", "Ten steps.")):
        app.press(key)
        assert (app.slide.script.page.text, app.data.view.step) == (text, 10)


@pytest.mark.parametrize("show", ["tokens", "sublayer", "drop"])
def test_a_sentence_waits_for_the_models_answers(app, show):
    app.open(tiny(beat=[{"says": "So.", "show": show, "step": 2}]))
    app.advance()
    assert narration.script(app.lecture).page.text == "So."
    app.data.race.answers.clear()
    assert narration.script(app.lecture).page.text == ""


def test_resetting_ones_own_lesson_keeps_its_words_and_can_be_undone(app):
    app.press("Ctrl+Shift+L")
    app.window.editor.reveal(box := app.window.editor.lesson.boxes["question"])
    box.setFocus()
    QTest.keyClicks(box, "Well?")
    app.press("Esc", "+")
    app.menu("Lecture", "Reset")
    assert app.document.experiment == tiny(lesson={"question": "Well?"})
    app.press("Ctrl+Z")
    assert app.document.experiment == tiny(lr=1.5e-3, lesson={"question": "Well?"})


def test_a_check_that_cannot_be_made_says_why(app):
    app.open(tiny(beat=[{"says": "Lower.", "check": 'loss("pre") < loss("pots")'}]))
    app.advance()
    assert 'did you mean "post"' in words_of(app.slide)


def test_yesterdays_edit_to_a_lesson_is_marked_until_it_is_reset(launch):
    written = (app := launch(lesson_paths()[0])).document.experiment
    app.press("Up")
    app = launch()
    assert app.slide.script.title.endswith("(edited)")
    app.menu("Lecture", "Reset")
    assert (app.slide.script.title, app.document.experiment) == (
        written.title,
        written,
    )


@pytest.mark.rehearsal
def test_long_text_goes_on_to_the_next_press_and_is_never_cut(app):
    text = " ".join(
        f"This is sentence number {number} of a long explanation." for number in range(30)
    )
    choices = [f"{letter} " * 90 for letter in "abc"]
    app.open(
        tiny(
            title="A long title " * 10,
            lesson={"question": text[:990], "choices": choices},
            beat=[{"says": text, "step": 0}],
        )
    )
    seen = []
    while not seen or seen[-1] != app.slide.script.page:
        seen.append(app.slide.script.page)
        assert slide_faults(app, *SIZES[0]) == []
        app.press("PgDown")
    assert " ".join(page.text for page in seen).endswith(text)


@pytest.mark.rehearsal
@pytest.mark.parametrize("names", ["", "a very long name for a run, number {}"])
def test_eight_deep_runs_fit_every_view(app, names):
    runs = [{"placement": p, "name": names.format(i)} for i, p in enumerate(list(PLACEMENTS)[:8])]
    app.open(tiny(lr=0.3, steps=8, depth=48, run=runs, sweep={"lr": [1e-3, 1], "depth": [1, 2]}))
    for name, view in VIEWS.items():
        app.show(name)
        if view.work is not Work.NONE and not app.workspace.work.finished:
            app.run()
        if view.label == "Tokens":
            app.answered()
        assert [slide_faults(app, *size) for size in SIZES[:2]] == [[], []], view.label


def test_a_lesson_is_written_in_the_window_and_added_to_the_lecture(app):
    app.press("Ctrl+Shift+L")
    editor = app.window.editor
    for key, text in {
        "title": "My <b> lesson",
        "question": "Is x^2^ *big*?",
        "choices": "yes\nno",
    }.items():
        editor.lesson.boxes[key].setFocus()
        for line in text.split("\n"):
            QTest.keyClicks(editor.lesson.boxes[key], line)
            app.press("Return")
    app.choose(editor.lesson.answer, "B")
    assert words_of(app.slide).startswith("My <b> lesson Is x2 big? A) yes")
    app.window.setFocus()
    app.step_to(7)
    app.press("6")
    app.click(editor.beat.add_beat)
    assert app.window.focusWidget() is editor.beat.boxes["says"]
    QTest.keyClicks(editor.beat.boxes["says"], "Look at the gates.")
    app.click(editor.add_to_lecture)
    app.press("Return")
    lesson = load_experiment(app.lecture.playlist.items[-1]).lesson
    assert (lesson.choices, lesson.answer) == (("yes", "no"), "B")
    assert lesson.beats == (Beat("Look at the gates.", View("flow", step=7)),)
    assert app.lecture.playlist.in_lecture
    assert app.slide.script.title == "My <b> lesson"
