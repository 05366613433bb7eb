import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from normlab.engine.claims.beat_checks import needs
from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.view import Work
from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.wording.script import Page, Script, lettered
from normlab.gui.figures.slide import Slide
from normlab.gui.look.theme import PLACEMENT_COLOURS, Theme
from normlab.gui.plot_data import PlotData, tags
from normlab.gui.state import narration
from tests.gui.driver import layout_faults, texts_of, words_of
from tests.helpers import tiny

QUESTION = {"question": "Who breaks?", "choices": ["pre-norm", "post-norm", "both"], "answer": "B"}
SIX = [{"architecture": name} for name in ARCHITECTURES]


@pytest.fixture
def slide_of(qtbot):
    def build(experiment, script, size=(1280, 720), **view):
        slide = Slide(PlotData.of(experiment).looking(**view), Theme.for_slide(QSize(*size)))
        qtbot.addWidget(slide)
        slide.resize(*size)
        slide.show_script(script._replace(title="Title", teaching=True))
        return slide

    return build


def test_the_headline_is_largest_and_the_picture_stays_put(slide_of):
    says = "Post-norm breaks first, at a rate ten times lower than pre-norm does."
    told = Script(page=Page(says), overline="Answer: B) post-norm", detail="Lower is better.")
    before, after = (slide_of(tiny(), script) for script in (Script(), told))
    sizes = {text.text: text.pixels for text in texts_of(after)}
    assert (sizes.pop(says), sizes.pop(told.detail)) == (36, 26) and max(sizes.values()) <= 24
    assert before.figure.geometry() == after.figure.geometry()


def test_covers_and_points_need_work_only_for_a_check():
    assert needs(Beat(cover=True)) == needs(Beat(points=("One.",))) == set()
    assert needs(Beat(points=("One.",), check="1 > 0")) == {Work.RACE}


def test_points_replace_the_picture_only_if_their_check_holds(app):
    beats = [
        {"says": "Welcome", "detail": "A lecture", "cover": True},
        {"says": "So", "points": ["It holds."], "check": 'loss("pre") > 0'},
        {"says": "So", "points": ["It does not."], "check": 'loss("pre") < 0'},
    ]
    app.open(tiny(beat=beats))
    assert [text.text for text in texts_of(app.slide)] == ["Welcome", "A lecture"]
    app.advance()
    assert ("It holds." in words_of(app.slide), app.slide.figure.isHidden()) == (True, True)
    app.advance()
    assert ("It does not." in words_of(app.slide), app.slide.figure.isHidden()) == (False, False)


@pytest.mark.parametrize("show", ["train", "depth", "map"])
def test_a_question_stands_over_cards_and_not_empty_axes(app, show):
    app.open(tiny(lesson=QUESTION, beat=[{"ask": True, "show": show}]))
    assert (app.slide.figure.isHidden(), layout_faults(app.slide)) == (True, [])
    assert list(app.slide.choice_boxes()) == ["A", "B", "C"]
    assert [*map(app.slide.ballot.run_named_by, app.slide.script.page.choices)] == [0, 1, None]


def test_contenders_say_what_sets_them_apart(slide_of):
    runs = [{"lr": 1e-2}, {"warmup": 200}]
    words = words_of(slide_of(tiny(run=runs), Script(asking=True)))
    assert ("pre-norm, rate 0.01" in words, "pre-norm, warm-up 200" in words) == (True, True)
    named = [{"name": "a", "lr": 1e-2}, {"name": "b", "warmup": 200}]
    words = words_of(slide_of(tiny(run=named), Script(asking=True)))
    assert ("learning rate 0.01" in words, "warm-up of 200 steps" in words) == (True, True)


def test_a_sentence_waits_for_the_models_answers(app):
    app.open(tiny(beat=[{"says": "Costly.", "show": "drop"}]))
    app.advance()
    assert narration.script(app.lecture).page.text == "Costly."
    app.data.race.answers.clear()
    assert narration.script(app.lecture).page.text == ""


def test_plain_names_leave_a_users_own_alone():
    runs = [{"placement": "post"}] * 2 + [{"architecture": "gemma3"}, {"name": "keel"}]
    assert tags(tiny(run=runs)) == ["post-norm", "post-norm 2", "Gemma 3", "keel"]


@pytest.mark.parametrize("size", [(1280, 720), (1024, 768)])
def test_the_table_tells_six_architectures_apart(slide_of, size):
    slide = slide_of(tiny(run=SIX), Script(), size, show="blocks", parts=True)
    columns = slide.figure.charts[0].columns
    parts = [cells for heading, cells in columns.items() if heading not in ("", "Year")]
    assert (len(set(zip(*parts, strict=True))), "Skip path" in columns) == (6, False)
    assert layout_faults(slide) == []


def test_a_plain_diagram_has_no_letters_to_explain(slide_of):
    words = words_of(slide_of(tiny(), Script(), show="blocks", plain=True))
    assert "branch: attention or MLP" in words
    assert ("F" in words, "x" in words) == (False, False)


def test_a_placement_keeps_its_hue_and_architectures_have_their_own():
    first, lighter, darker = (
        style.colour for style in Theme().styles(tiny(run=[{"placement": "post"}] * 3).plans)
    )
    assert max(abs(each.hue() - first.hue()) for each in (lighter, darker)) <= 2
    assert darker.lightness() + 40 < first.lightness() < lighter.lightness() - 40
    colours = [style.colour for style in Theme().styles(tiny(run=SIX).plans)]
    assert colours[:2] == [QColor(PLACEMENT_COLOURS[name]) for name in ("post", "pre")]
    assert len({colour.hue() // 10 for colour in colours}) == 6


@pytest.mark.parametrize("size", [(1280, 720), (1024, 768)])
@pytest.mark.parametrize("choices", [["yes", "no"], ["a long choice " * 5] * 2, ["few words"] * 9])
def test_eight_contenders_and_their_choices_fit(slide_of, size, choices):
    runs = [{"placement": name, "lr": 0.01 * n} for n, name in enumerate(PLACEMENT_COLOURS, 1)]
    page = Page("Which?", tuple(lettered(Lesson(choices=tuple(choices))).values()))
    slide = slide_of(tiny(run=runs[:8]), Script(page=page, asking=True), size)
    assert (layout_faults(slide), len(slide.choice_boxes())) == ([], len(choices))


def test_the_table_is_one_click_from_the_diagrams(app):
    app.press("3")
    for parts in (True, False):
        texts_of(app.slide)
        middle = app.chart.targets[-1].box.center().toPoint()
        QTest.mouseClick(app.chart.viewport(), Qt.MouseButton.LeftButton, pos=middle)
        app.window.refresh()
        assert ("Where the norm stands" in words_of(app.slide)) == parts


def test_the_editor_writes_a_detail_and_points(app):
    app.press("Ctrl+Shift+L")
    (editor := app.window.editor).beat.add_beat.click()
    editor.beat.boxes["detail"].setPlainText("Beneath.")
    editor.beat.boxes["points"].setPlainText("One, and more.\n\nTwo.")
    (beat,) = app.document.experiment.lesson.beats
    assert (beat.detail, beat.points) == ("Beneath.", ("One, and more.", "Two."))
