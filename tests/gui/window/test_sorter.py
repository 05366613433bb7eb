import shutil
import tomllib
from dataclasses import replace

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest

from normlab.engine import load_experiment
from normlab.engine.experiments.view import VIEWS
from normlab.engine.formats.decks import DeckPage
from normlab.engine.formats.sources import BUILT_IN_LECTURE, built_in_by_id, lesson_title
from normlab.gui.panels.sorter_tiles import OWN_TILES
from normlab.gui.state.lecture_drafts import draft_file
from tests.decks import page_colour, write_deck
from tests.gui.driver import spin
from tests.helpers import TINY_TOML, tiny

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


@pytest.fixture
def deck(tmp_path):
    (tmp_path / "talk").mkdir()
    return write_deck(tmp_path / "talk" / "deck.pdf", 5)


@pytest.fixture
def week(deck):
    (path := deck.with_name("week.toml")).write_text('# Tuesday\nlessons = ["deck.pdf"]\n')
    return path


def sorter_of(app):
    app.press("Ctrl+4")
    return app.window.sorting.sorter


def select(sorter, *rows):
    for row in rows:
        keys = PLAIN if row == rows[0] else Qt.KeyboardModifier.ControlModifier
        QTest.mouseClick(sorter.grid.viewport(), LEFT, keys, box(sorter, row).center())


def box(sorter, row):
    return sorter.grid.visualItemRect(sorter.grid.item(row))


def drop_before(sorter, row, *paths):
    """With no paths, the selection is dropped."""
    mime = QMimeData()
    if paths:
        mime.setUrls([QUrl.fromLocalFile(path) for path in paths])
    else:
        mime.setData(OWN_TILES, b"")
    place = QPointF(box(sorter, row).topLeft() + QPoint(9, 40))
    sorter.grid.dropEvent(QDropEvent(place, Qt.DropAction.CopyAction, mime, LEFT, PLAIN))
    spin()


def taught(app):
    items = app.lecture.playlist.items
    return [item.number if isinstance(item, DeckPage) else item.stem for item in items]


def listed(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))["lessons"]


@pytest.mark.rehearsal
def test_two_lessons_go_into_a_deck_which_is_saved_as_one_file(launch, answer, deck):
    before = deck.read_bytes()
    app = launch(deck)
    app.click(app.window.toolbar.sorter)
    sorter = app.window.sorting.sorter
    for row, name in ((1, "warm-up"), (4, "if-no-skip")):
        select(sorter, row)
        title = lesson_title(built_in_by_id()[name])
        item = sorter.library.findItems(title, Qt.MatchFlag.MatchExactly)[0]
        sorter.library.setCurrentItem(item)
        app.click(sorter.add)
    assert app.lecture.playlist.items[2] == built_in_by_id()["warm-up"]
    assert sorter.unsaved.isVisible()
    saved = answer(deck.with_suffix(".toml"))
    app.activate()  # Under Wine, a window loses the focus when it first paints a list.
    app.press("Ctrl+S")
    assert listed(saved) == ["deck.pdf#1-2", "warm-up", "deck.pdf#3-4", "if-no-skip", "deck.pdf#5-"]
    assert not sorter.unsaved.isVisible()
    assert (deck.read_bytes(), app.lecture.playlist.source) == (before, saved)
    app.opener.open(deck)
    assert taught(app) == [1, 2, 3, 4, 5]


def test_tiles_are_dragged_moved_by_key_deleted_and_brought_back(launch, week):
    app = launch(week)
    sorter = sorter_of(app)
    select(sorter, 1, 3)
    drop_before(sorter, 0)
    assert taught(app) == [2, 4, 1, 3, 5]
    app.press("Ctrl+Right")
    assert taught(app) == [1, 2, 4, 3, 5]
    corner = box(sorter, 2).topLeft() + QPoint(30, 20)
    picture = sorter.grid.viewport().grab
    app.until(lambda: picture().toImage().pixelColor(corner).getRgb()[:3] == page_colour(4), 10)
    app.press("Delete")
    assert taught(app) == [1, 3, 5]
    app.press("Ctrl+Z", "Ctrl+Z")
    assert taught(app) == [2, 4, 1, 3, 5]
    app.press("Ctrl+Y", "Ctrl+A", "Delete")
    assert taught(app) == [1, 2, 4, 3, 5]
    assert "at least one" in sorter.message.text
    select(sorter, 2)
    QTest.mouseDClick(sorter.grid.viewport(), LEFT, pos=box(sorter, 2).center())
    assert (sorter.isVisible(), app.lecture.playlist.page.number) == (False, 4)
    app.press("Ctrl+S")
    assert listed(week) == ["deck.pdf#1-2", "deck.pdf#4", "deck.pdf#3", "deck.pdf#5-"]
    assert "# Tuesday" in week.read_text()


@pytest.mark.rehearsal
def test_dropped_files_go_in_unless_they_cannot_be_taught(launch, week, tmp_path):
    (lesson := tmp_path / "mine.toml").write_text(TINY_TOML)
    (broken := tmp_path / "broken.pdf").write_text("no")
    app = launch(week)
    sorter = sorter_of(app)
    for bad in (broken, tmp_path / "slides.pptx"):
        drop_before(sorter, 1, lesson, bad)
        assert bad.name in sorter.message.text
    drop_before(sorter, 1, lesson, write_deck(week.with_name("more.pdf"), 1))
    assert taught(app) == [1, "mine", 1, 2, 3, 4, 5]
    app.press("Ctrl+S")
    assert f"outside its folder: {lesson}" in sorter.message.text


def test_a_missing_decks_entries_outlast_editing_and_saving(launch, week):
    week.write_text('lessons = ["deck.pdf#1-2", "gone.pdf#2-3", "deck.pdf#4-9"]')
    app = launch(week)
    sorter = sorter_of(app)
    names = [sorter.grid.item(row).data(Qt.ItemDataRole.AccessibleTextRole) for row in (2, 5)]
    assert names == ["gone.pdf, pages 2–3", "deck.pdf, pages 6–9"]
    select(sorter, 0)
    app.press("Delete", "Ctrl+S")
    assert listed(week) == ["deck.pdf#2", "gone.pdf#2-3", "deck.pdf#4-9"]
    select(sorter, 3)
    app.press("Return")
    assert app.lecture.playlist.page.number == 5


@pytest.mark.rehearsal
def test_an_added_view_trains_live_and_travels_with_its_text(launch, week, tmp_path):
    (text := tmp_path / "mine.txt").write_text("the quick brown fox jumps over a dog. " * 99)
    app = launch(week)
    sorter = sorter_of(app)
    select(sorter, 1)
    app.click(sorter.add_view)
    assert app.workspace.in_lab
    app.document.edit(lambda _: tiny(text=text), "")
    app.step_to(3)
    app.window.refresh()
    app.press("K", "6")
    losses, ghosts = app.losses, app.workspace.experiment.ghosts
    app.click(app.window.toolbar.add_view)
    assert (sorter.isVisible(), taught(app)[3:]) == (True, [3, 4, 5])
    app.close()

    app = launch()  # Nothing has been saved yet.
    sorter = sorter_of(app)
    name = f"week-{app.lecture.playlist.items[2].name}"
    (unrelated := week.with_name(name)).write_text("mine")
    app.press("Ctrl+S")
    assert unrelated.read_text() == "mine"
    text.unlink()
    app.close()
    carried = shutil.move(week.parent, tmp_path / "far")

    app = launch(carried / week.name)
    app.press("PgDown")
    app.advance()
    assert (app.data.view.show, app.data.step, app.losses) == ("flow", 3, losses)
    assert [each.stop for each in app.workspace.experiment.ghosts] == [3] * len(ghosts) != []
    app.press("PgDown")
    assert app.lecture.playlist.page.number == 3


@pytest.mark.rehearsal
def test_edits_to_an_added_view_are_saved_with_the_lecture(app, answer, tmp_path):
    app.press("Ctrl+Shift+A", "Return")
    app.document.edit(lambda experiment: replace(experiment, title="Renamed"), "")
    saved = answer(tmp_path / "week.toml")
    app.press("Ctrl+S")
    assert (app.document.path.parent, app.document.modified) == (tmp_path, False)
    assert load_experiment(tmp_path / listed(saved)[-1]).title == "Renamed"
    assert app.lecture.playlist.in_lecture
    sorter_of(app)
    app.press("Ctrl+Z", "Ctrl+Y")
    assert not app.window.sorting.arrangement.modified


def test_an_unsaved_order_is_kept_until_it_is_put_back(launch, week):
    app = launch(week)
    sorter_of(app)
    app.press("Ctrl+Right")
    assert taught(launch(week, beside=True)) == [2, 1, 3, 4, 5]  # as after a crash
    app = launch(week)
    app.opener.open(BUILT_IN_LECTURE)
    app.window.refresh()
    assert "not saved" not in app.window.toolbar.sorter.text()
    app.opener.open(week)
    app.window.refresh()
    assert "not saved" in app.window.toolbar.sorter.text()
    app.click(sorter_of(app).put_back)
    assert (taught(app), draft_file(week).exists()) == ([1, 2, 3, 4, 5], False)
    app.press("Ctrl+Z")
    assert taught(app) == [2, 1, 3, 4, 5]


def test_no_other_version_or_file_is_overwritten_unasked(launch, answer, week):
    sorter_of(app := launch(week))
    app.press("Delete")
    app.close()
    week.write_text('lessons = ["summary"]')
    sorter = sorter_of(app := launch(week))
    app.press("Ctrl+S")
    assert (listed(week), "changed on disk" in sorter.message.text) == (["summary"], True)
    app.click(sorter.message.buttons[0])
    assert listed(week) == ["deck.pdf#2-"]
    answer(lesson := week.with_name("lesson.toml")).write_text(TINY_TOML)
    app.press("Ctrl+Shift+S")
    assert (lesson.read_text(), "not a lecture" in sorter.message.text) == (TINY_TOML, True)


@pytest.mark.rehearsal
def test_presenting_puts_the_sorter_away(launch, week):
    sorter = sorter_of(app := launch(week))
    app.press("F5")
    assert (app.window.presenter.active, sorter.isVisible()) == (True, False)


@pytest.mark.rehearsal
def test_every_view_can_be_added(app):
    for view in VIEWS:
        app.show(view)
        app.window.commands["add_view"].trigger()
        (row,) = app.window.sorting.arrangement.selection
        (beat,) = load_experiment(app.lecture.playlist.items[row]).lesson.beats
        assert (beat.view.show, app.message) == (view, "")
        app.press("Esc")


@pytest.mark.rehearsal
def test_opening_tells_of_an_unsaved_order_that_hides_a_newer_file_or_is_damaged(launch, week):
    sorter_of(app := launch(week))
    app.press("Delete")
    assert launch(week).message == ""
    week.write_text('lessons = ["deck.pdf#5"]')
    app = launch(week)
    assert "week.toml has changed" in app.message
    app.close()
    draft_file(week).write_text("{")
    assert "unsaved order is damaged" in launch(week).message


@pytest.mark.rehearsal
def test_two_windows_lose_no_unsaved_order_unseen(launch, week):
    first, second = launch(week), launch(week, beside=True)
    for app, key in ((first, "Delete"), (second, "Ctrl+Right")):
        app.activate()
        sorter = sorter_of(app)
        app.press(key)
    assert "another unsaved order" in sorter.message.text
    assert not first.window.close()
    second.press("Ctrl+Z")
    assert taught(second) == [2, 3, 4, 5]
    second.click(sorter.put_back)
    assert taught(launch(week)) == [2, 3, 4, 5]  # The first window kept its own on closing.


@pytest.mark.rehearsal
def test_an_unsaved_order_of_lost_pages_does_not_lock_its_lecture(launch, deck):
    sorter = sorter_of(app := launch(BUILT_IN_LECTURE))
    lessons = taught(app)
    app.window.sorting.arrangement.insert([deck], len(lessons))
    app.window.sorting.arrangement.selection = list(range(len(lessons)))
    app.click(sorter.delete)
    app.close()
    deck.unlink()
    assert launch(built_in_by_id()["warm-up"]).lecture.place
    app = launch(BUILT_IN_LECTURE)
    assert "deck.pdf is missing" in app.message
    app.click(sorter_of(app).put_back)
    assert taught(app) == lessons


@pytest.mark.rehearsal
@pytest.mark.parametrize("name", ["talk.PPTX", "talk.key"])
def test_dropped_slides_that_are_no_pdf_are_to_be_exported_as_one(app, tmp_path, name):
    (slides := tmp_path / name).write_bytes(b"PK\x03\x04" + bytes(99))
    app.drop(slides)
    assert "as a PDF" in app.message


@pytest.mark.rehearsal
def test_saving_a_lecture_names_the_lessons_whose_edits_it_lacks(launch, week):
    week.with_name("mine.toml").write_text(TINY_TOML)
    week.write_text('lessons = ["mine.toml", "deck.pdf"]')
    app = launch(week)
    app.document.edit(lambda experiment: replace(experiment, title="Renamed"), "")
    app.press("Ctrl+PgDown", "Ctrl+S")
    assert "unsaved edits of mine.toml" in app.message
    app = launch()
    app.press("Ctrl+S")
    assert "unsaved edits of mine.toml" in app.message
    app.press("PgUp", "Ctrl+S", "Ctrl+PgDown", "Ctrl+S")
    assert app.message == ""
