"""The console's picture of the next slide is held to what the class then sees."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from normlab.gui.figures.rendering import as_image
from normlab.gui.panels import next_slide
from tests.decks import page_colour, write_deck
from tests.gui.window.test_console import share
from tests.helpers import TINY_TOML, tiny


def previewed(app):
    app.window.refresh()
    preview = app.window.stage.notes.next_slide
    app.until(lambda: not (preview.busy or app.lecture.numbers.counting))
    return preview.picture


def pixels(image):
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint8).astype(int)


def is_on_show(app, picture):
    how = Qt.AspectRatioMode.IgnoreAspectRatio, Qt.TransformationMode.SmoothTransformation
    return np.array_equal(pixels(as_image(app.slide).scaled(picture.size(), *how)), pixels(picture))


@pytest.mark.parametrize("show", ["tokens", pytest.param("signal", marks=pytest.mark.rehearsal)])
def test_a_beat_that_needs_no_more_training_is_previewed_finished(app, show):
    app.open(tiny(beat=[{"says": "A.", "step": 5}, {"says": "B.", "step": 5, "show": show}]))
    console = share(app)
    assert console.next.text().endswith("still to run")
    untrained = previewed(app)
    assert not app.playback.started
    app.advance()
    if show == "tokens":
        app.until(lambda: all(run.answer for run in app.up_next.slide().data.runs()))
    picture = previewed(app)
    assert not is_on_show(app, picture)
    app.advance()
    assert is_on_show(app, picture) and not is_on_show(app, untrained)
    assert (console.next_slide.isHidden(), console.next.text()) == (True, "Next · The end.")


@pytest.mark.rehearsal
def test_a_what_if_previews_the_beat_as_rehearsed(app):
    app.open(tiny(beat=[{"says": "A.", "step": 5}]))
    share(app)
    app.advance()
    app.press("N")
    app.rest()
    picture = previewed(app)
    assert app.workspace.what_if and not is_on_show(app, picture)
    app.advance()
    assert is_on_show(app, picture)


@pytest.mark.rehearsal
def test_it_is_not_drawn_again_while_the_runs_train(app, monkeypatch):
    drawn, draw = [], next_slide.draw_thumbnail
    monkeypatch.setattr(next_slide, "draw_thumbnail", lambda *all: drawn.append(1) or draw(*all))
    app.open(tiny(steps=9999, beat=[{"says": "A."}, {"says": "B.", "show": "signal"}]), "Brisk")
    share(app)
    app.press("PgDown")
    previewed(app)
    drawn.clear()
    for _ in range(3):
        app.until(lambda step=app.data.step: app.data.step > step)
        previewed(app)
    assert app.playback.playing and not drawn


def test_it_leads_through_further_pages_a_deck_and_the_next_lesson(launch, tmp_path):
    write_deck(tmp_path / "deck.pdf", pages=1)
    long = "Long. " * 35 + "And the rest."
    (tmp_path / "a.toml").write_text(f'{TINY_TOML}[[beat]]\nsays = "{long}"\nshow = "blocks"')
    (tmp_path / "b.toml").write_text(f'{TINY_TOML}[lesson]\nquestion = "Q?"\nchoices = ["x", "y"]')
    (tmp_path / "week.toml").write_text('lessons = ["a.toml", "deck.pdf", "b.toml"]')
    console = share(app := launch(tmp_path / "week.toml"))
    picture = previewed(app)
    app.advance()
    assert "And the rest." in app.slide.script.page.text and is_on_show(app, picture)
    assert console.next.text() == "Next · Page 1 of deck.pdf"
    app.until(lambda: not previewed(app).isNull())
    assert previewed(app).pixelColor(9, 9).getRgb()[:3] == pytest.approx(page_colour(1), abs=1)
    app.press("PgDown")
    picture = previewed(app)
    app.advance()
    assert app.slide.ballot.isVisible() and is_on_show(app, picture)
