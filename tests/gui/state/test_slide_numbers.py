from dataclasses import replace

import pypdf
from PySide6.QtCore import QSize

from normlab.engine.wording.script import Page, Script
from normlab.gui.figures.slide import Slide
from normlab.gui.look.theme import Theme
from normlab.gui.plot_data import PlotData
from tests.decks import write_deck
from tests.gui.driver import layout_faults, texts_of
from tests.helpers import TINY_TOML, tiny


def write_lecture(folder, *entries):
    write_deck(folder / "deck.pdf", pages=3)
    for name, says in {"a": ["One", "Long. " * 36], "b": ["Three", "Four"]}.items():
        beats = "".join(f'[[beat]]\nsays = "{each}"\ncover = true\n' for each in says)
        (folder / f"{name}.toml").write_text(TINY_TOML + beats)
    (folder / "broken.toml").write_text("depth = = 2")
    (lecture := folder / "week.toml").write_text(f"lessons = {list(entries)}")
    return lecture


def number(app):
    app.until(lambda: not app.lecture.numbers.counting)
    return app.slide.script.number


def test_the_desk_and_the_pdf_count_beats_and_pages_alike(launch, tmp_path, answer):
    app = launch(write_lecture(tmp_path, "a.toml", "deck.pdf", "b.toml", "a.toml"))
    seen = []
    for _ in range(11):
        seen.append(None if app.lecture.playlist.page else number(app))
        app.press("PgDown")
    assert seen == [1, 2, 2, None, None, None, 6, 7, 8, 9, 9]
    assert app.slide.script.title == ""
    answer(tmp_path / "out.pdf")
    app.window.exporter.lecture_pdf()
    app.exported()
    last_words = [
        page.extract_text().split()[-1] for page in pypdf.PdfReader(tmp_path / "out.pdf").pages
    ]
    assert last_words == ["1", "2", "2", "1", "2", "3", "6", "7", "8", "9", "9"]


def test_numbers_follow_unsaved_edits_and_step_past_a_lesson_that_will_not_open(launch, tmp_path):
    app = launch(lecture := write_lecture(tmp_path, "a.toml", "broken.toml", "b.toml"))
    lesson = app.document.experiment.lesson
    longer = replace(lesson, beats=lesson.beats * 2)
    app.document.edit(lambda each: replace(each, lesson=longer), "More Beats")
    app.lecture.playlist.go_to(2)
    assert number(app) == 5
    app = launch()  # The edit is now a draft on disk.
    assert (app.lecture.playlist.source, number(app)) == (lecture, 5)
    app.open(tiny(beat=[{"says": "Alone"}]))
    assert number(app) == 0


def test_the_number_has_its_corner_to_itself(qapp):
    slide = Slide(PlotData.of(tiny()), Theme.for_slide(QSize(1280, 720)))
    slide.resize(1280, 720)
    for title in ("", "i " * 200):
        slide.show_script(Script(title, Page("i " * 100), teaching=True, number=888))
        assert "888" in [each.text for each in texts_of(slide)] and not layout_faults(slide)
