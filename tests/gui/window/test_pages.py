"""A lecturer's own PDF between live lessons."""

import json
import threading
from contextlib import suppress

import pytest
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication

from normlab.engine.formats.decks import DeckPage, page_count
from normlab.engine.formats.lectures import Outline, lesson_paths
from normlab.engine.formats.sources import built_in_lectures, lesson_id, resolve_source, what_ifs
from normlab.gui.state import page_images, threads
from normlab.gui.state.preferences import settings_path
from tests.decks import FOUR_BY_THREE, WIDE, page_colour, write_deck
from tests.gui.driver import spin
from tests.helpers import TINY_TOML, tiny

slow = pytest.mark.rehearsal
LESSON = """[[beat]]
says = "Start."
step = 0
[[beat]]
says = "Ten."
step = 10
[[beat]]
says = "All."
"""


@pytest.fixture
def deck(tmp_path):
    return write_deck(tmp_path / "deck.pdf", pages=4)


@pytest.fixture
def mixed(launch, deck):
    """Pages 1 and 2, a lesson, and the rest of the deck."""
    (deck.parent / "live.toml").write_text(TINY_TOML + LESSON)
    (path := deck.parent / "talk.toml").write_text(
        'lessons = ["deck.pdf#1-2", "live.toml", "deck.pdf#3-"]'
    )
    (app := launch(path)).playback.set_pace("Flat out")
    return app


def place(app):
    page = app.lecture.playlist.page
    return page.number if page else app.slide.script.page.text


def sees_page(app, number):
    app.until(lambda: app.page_colour() == page_colour(number), 10)


def problem(app):
    app.window.refresh()
    return app.window.stage.deck_problem.text


def test_the_clicker_goes_through_pages_and_finds_a_lesson_as_it_was_left(mixed):
    sees_page(mixed, 1)
    mixed.press("Right", "PgDown")
    assert place(mixed) == "Start." and not mixed.window.stage.page_view.isVisible()
    assert mixed.window.dock.isVisible()
    mixed.advance()
    losses = mixed.losses
    mixed.press("Ctrl+PgDown")
    sees_page(mixed, 3)
    stage = mixed.window.stage
    hidden = stage.slide, stage.tabs, stage.timeline, stage.under, mixed.window.dock
    assert not any(part.isVisible() for part in hidden)
    before = mixed.data.view, mixed.workspace.experiment
    mixed.press("S", "R", "N", "+", "2", "Return", "Ctrl+E")
    assert (mixed.data.view, mixed.workspace.experiment) == before
    assert not (mixed.playback.started or QApplication.activeModalWidget())
    mixed.press("Space", "PgDown")
    assert (place(mixed), mixed.message) == (4, "That was the last page.")
    mixed.press("PgUp", "PgUp")
    assert (place(mixed), mixed.losses) == ("Ten.", losses)
    mixed.press("PgUp", "PgUp")
    assert place(mixed) == 2


def test_a_relaunch_finds_the_same_page_or_the_same_beat(mixed, launch):
    mixed.press("PgDown", "PgDown")
    mixed.advance()
    app = launch()
    app.rest()
    assert (place(app), app.data.step) == ("Ten.", 10)
    app.press("Ctrl+PgDown")
    app = launch()
    sees_page(app, 3)
    assert app.lecture.playlist.position == 3


@slow
def test_runs_stop_when_a_page_comes_up(mixed):
    mixed.playback.set_pace("Slow motion")
    mixed.press("PgDown", "PgDown", "PgDown")
    assert mixed.playback.playing
    mixed.press("Ctrl+PgDown")
    assert not mixed.playback.playing


@slow
def test_a_what_if_and_the_lab_lead_back_to_the_page(mixed, launch):
    mixed.press("PgDown")
    for leave in (lambda: mixed.window.detour.go_to(what_ifs()[0]), lambda: mixed.press("Ctrl+1")):
        leave()
        assert mixed.slide.isVisible() and not mixed.window.stage.page_view.isVisible()
        mixed.press("Backspace")
        sees_page(mixed, 2)
    mixed.window.detour.go_to(what_ifs()[0])
    app = launch()
    assert place(app) == 2
    app.press("Ctrl+1")
    app = launch()
    assert app.workspace.in_lab
    app.press("Ctrl+2")
    assert place(app) == 2


@slow
def test_a_page_is_whole_and_sharp_on_the_projector_and_the_console(app, tmp_path):
    app.drop(write_deck(tmp_path / "odd.PDF", 2, (FOUR_BY_THREE, WIDE), rotations=(0, 90)))
    app.menu("Lecture", "Present in a Window")
    app.activate(projector := app.window.presenter.projector)
    for number, shape in ((1, 4 / 3), (2, 9 / 16)):
        sees_page(app, number)
        for view in (projector.page_view, app.window.stage.page_view):
            app.until(lambda view=view: view.image.height() == view.pixels.height(), 10)
            assert view.image.width() == pytest.approx(view.pixels.height() * shape, abs=1)
        assert not app.window.stage.sliders.isVisible()
        app.press("B", "PgDown")
        assert place(app) == number
        app.press("PgDown")
    assert app.window.preferences.recent[0].endswith("odd.PDF")


@slow
def test_neighbours_are_ready_and_a_slow_page_shows_no_other(mixed, monkeypatch, request):
    images, view = mixed.lecture.playlist.images, mixed.window.stage.page_view
    sees_page(mixed, 1)
    second = mixed.lecture.playlist.items[1]
    mixed.until(lambda: (ahead := images.largest(second)) and ahead.size() == view.image.size(), 10)
    go_on, render = threading.Event(), page_images.render_page
    request.addfinalizer(go_on.set)
    monkeypatch.setattr(page_images, "render_page", lambda *order: go_on.wait(9) and render(*order))
    mixed.press("PgDown")
    assert mixed.page_colour() == page_colour(2)
    mixed.lecture.playlist.go_to(4)
    assert mixed.page_colour() not in map(page_colour, range(1, 5))
    go_on.set()
    sees_page(mixed, 4)


def deleted(deck):
    """Windows refuses for the moment in which a page is being read."""
    with suppress(PermissionError):
        deck.unlink(missing_ok=True)
    return not deck.exists()


@slow
def test_a_new_export_keeps_the_place_and_open_ranges_grow(mixed, deck):
    playlist = mixed.lecture.playlist
    playlist.go_to(4)
    sees_page(mixed, 4)
    whole = write_deck(deck.with_name("new.pdf"), 6, (FOUR_BY_THREE,)).read_bytes()
    deck.write_bytes(whole[:500])
    mixed.until(lambda: "deck.pdf is damaged" in problem(mixed), 10)
    assert mixed.page_colour() == page_colour(4)
    mixed.until(lambda: deleted(deck), 10)
    deck.with_name("new.pdf").rename(deck)
    view = mixed.window.stage.page_view
    mixed.until(lambda: view.image.width() / view.image.height() < 1.4, 10)
    assert (place(mixed), playlist.position, len(playlist.items), problem(mixed)) == (4, 4, 7, "")
    write_deck(deck, 3)
    sees_page(mixed, 3)


@slow
def test_the_lecture_runs_without_its_deck_and_only_the_lecturer_is_told(mixed, deck, launch):
    mixed.lecture.playlist.go_to(3)
    mixed.close()
    deck.unlink()
    app = launch()
    app.menu("Lecture", "Present in a Window")
    app.activate(projector := app.window.presenter.projector)
    assert "deck.pdf is missing" in problem(app) and not projector.message.text
    app.press("PgUp")
    app.rest()
    assert (place(app), app.lecture.playlist.position) == ("All.", 0)
    write_deck(deck, 4)
    app.until(lambda: not problem(app), 10)
    assert app.lecture.playlist.position == 2
    app.press("Ctrl+PgDown")
    sees_page(app, 3)


@slow
def test_a_lecture_with_nothing_left_waits_for_its_deck(launch, deck):
    app = launch(deck)
    app.press("PgDown")
    write_deck(deck, password="secret")
    app.until(lambda: "deck.pdf is locked" in problem(app), 10)
    app = launch()
    app.press("PgDown", "PgUp", "Ctrl+PgDown", "Ctrl+1", "Ctrl+2", "F5")
    app.window.refresh()
    assert "deck.pdf is locked" in app.window.presenter.projector.message.text
    write_deck(deck)
    sees_page(app, 2)
    app.lecture.playlist.rearrange(Outline("", ()))
    app.press("PgDown", "PgUp", "Ctrl+2")
    assert app.slide.isVisible()


@slow
def test_a_pdf_that_cannot_be_read_is_refused_and_the_work_stays(app, tmp_path):
    before = app.document.current, app.lecture.playlist.source
    app.drop(write_deck(tmp_path / "exam.pdf", password="secret"))
    assert "exam.pdf is locked" in app.message
    assert (app.document.current, app.lecture.playlist.source) == before


@slow
def test_a_long_deck_is_listed_in_ranges(launch, tmp_path):
    app = launch(write_deck(tmp_path / "long.pdf", 300))
    (menu := app.window.toolbar.lessons.menu()).aboutToShow.emit()
    rows = [action for action in menu.actions() if "long.pdf" in action.text()]
    assert len(rows) == 15 and rows[-1].text() == "long.pdf, pages 281–300"
    rows[-1].trigger()
    sees_page(app, 281)


def test_images_take_bounded_memory(qtbot, deck, monkeypatch):
    monkeypatch.setattr(page_images, "MOST_BYTES", 100_000)
    images, size = page_images.PageImages(None), QSize(160, 90)
    try:
        for number in range(1, 5):
            with qtbot.waitSignal(images.ready):
                assert not images.image(DeckPage(deck, number), size)
        kept = [number for number in range(1, 5) if images.largest(DeckPage(deck, number))]
        assert kept == [3, 4]
    finally:
        assert threads.stop_all(5)
        spin()


@slow
def test_a_lesson_of_two_lectures_stays_in_the_one_being_given(launch):
    short, full = built_in_lectures()[:2]
    app = launch()
    app.press("Ctrl+2")
    playlist = app.lecture.playlist
    assert (lesson_id(playlist.source), playlist.position) == ("fifteen-minutes", 0)
    shared = next(path for path in lesson_paths(short) if path in lesson_paths(full))
    for lecture in (full, short):
        app.opener.start_lecture(lecture)
        app.lecture.playlist.go_to(lesson_paths(lecture).index(shared))
        app = launch()
        assert (app.lecture.playlist.source, app.document.path) == (lecture, shared)


@slow
def test_the_settings_of_an_earlier_release_lead_to_the_lessons_own_lecture(launch):
    lesson = resolve_source("why-care")
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(json.dumps({"format": 2, "lecture": "", "lesson": lesson.name}))
    app = launch()
    assert (lesson_id(app.lecture.playlist.source), app.document.path) == (
        "post-to-pre-norm",
        lesson,
    )


@slow
def test_the_console_has_no_equations_on_a_title_slide(app):
    app.open(tiny(beat=[{"says": "Title", "cover": True}, {"says": "Look.", "show": "blocks"}]))
    app.menu("Lecture", "Present in a Window")
    app.activate(app.window.presenter.projector)
    for shown in (False, True):
        app.window.refresh()
        assert app.window.stage.equations.isVisible() == shown
        app.press("PgDown")


@slow
def test_the_sorter_exports_and_presents_the_lecture_though_the_lab_is_behind_it(
    launch, deck, answer
):
    app = launch(deck)
    app.press("PgDown", "Ctrl+1", "Ctrl+4")
    out = answer(deck.with_name("out.pdf"))
    app.menu("File", "Export the Lecture")
    app.exported()
    assert page_count(out) == 4
    app.press("F5")
    assert app.window.presenter.active and app.lecture.playlist.page == DeckPage(deck, 2)


@slow
def test_the_toolbar_counts_lessons_and_leaves_other_numbers_to_the_slides(mixed):
    chooser = mixed.window.toolbar.lessons
    mixed.window.refresh()
    assert chooser.accessibleDescription() == "deck.pdf, page 1"
    mixed.press("PgDown", "PgDown")
    mixed.window.refresh()
    assert chooser.accessibleDescription().startswith("Lesson 1 of 1 · ")
    chooser.menu().aboutToShow.emit()
    assert chooser.menu().actions()[1].text().startswith("1   ")


@slow
def test_the_clicker_waits_for_a_deck_that_is_being_written(mixed, deck):
    whole, playlist = deck.read_bytes(), mixed.lecture.playlist
    deck.write_bytes(whole[:500])
    mixed.until(lambda: playlist.problems, 10)
    mixed.press("PgDown")
    assert place(mixed) == 1 and "half written" in problem(mixed)
    deck.write_bytes(whole)
    mixed.until(lambda: not playlist.problems, 10)
    mixed.press("PgDown")
    assert place(mixed) == 2


@slow
def test_a_lesson_stays_after_its_page_when_pages_are_added_before_it(mixed, deck, launch):
    def lesson_follows(app):
        return app.lecture.playlist.outline.entries[0].last

    mixed.close()
    write_deck(deck, 4, words=list("abcd"))
    app = launch()
    write_deck(deck, 5, words=list("axbcd"))
    app.until(lambda: lesson_follows(app) == 3, 10)
    app.close()
    write_deck(deck, 6, words=list("axybcd"))
    app = launch()
    assert lesson_follows(app) == 4
    app.until(lambda: "lessons have moved" in app.message, 10)
    app.press("Ctrl+4", "Ctrl+Z")
    assert lesson_follows(launch()) == 3


@slow
def test_an_export_of_a_few_pages_does_not_lose_a_lesson_its_page(mixed, deck, launch):
    mixed.close()
    for pages in ("abcde", "de", "xabcde"):
        write_deck(deck, len(pages), words=list(pages))
        (app := launch()).close()
    assert app.lecture.playlist.outline.entries[0].last == 3
