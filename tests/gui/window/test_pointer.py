"""The console's picture of the slide, and the pointer that the class sees."""

import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest

from normlab.gui.figures.rendering import as_image
from normlab.gui.window import pointer as pointer_module
from tests.decks import write_deck
from tests.gui.driver import spin
from tests.gui.window.test_console import share
from tests.helpers import tiny


def move_to(widget, place):
    window = widget.window()
    for nudge in (1, 0):
        QTest.mouseMove(window.windowHandle(), widget.mapTo(window, place + QPoint(nudge, 0)))
    spin(50)


def on_console(app, chart, place):
    """Where a place on one of the projector's charts is in the console's picture."""
    scale = app.window.stage.mirror.width() / app.slide.width()
    return (chart.mapTo(app.slide, QPointF(place)) * scale).toPoint()


@pytest.mark.parametrize("on_page", [False, True])
def test_the_class_sees_the_spot_until_it_is_blanked_or_still(app, on_page, tmp_path, monkeypatch):
    if on_page:
        write_deck(tmp_path / "deck.pdf")
        app.drop(tmp_path / "deck.pdf")
    share(app)
    projector, mirror = app.window.presenter.projector, app.window.stage.mirror
    pointer, spot = projector.pointer, QPoint(mirror.width() // 4, 3 * mirror.height() // 4)
    plain, exported = projector.grab().toImage(), as_image(app.slide)
    move_to(mirror, spot)
    app.until(pointer.isVisible, 5)
    expected = projector.width() / 4, 3 * projector.height() / 4
    assert pointer.spot.toTuple() == pytest.approx(expected, abs=4)
    assert projector.grab().toImage() != plain and as_image(app.slide) == exported
    app.press("B")
    move_to(mirror, spot)
    assert not pointer.isVisible()
    app.press("B")
    monkeypatch.setattr(pointer_module, "_STILL_MS", 100)
    move_to(projector, QPoint(70, 50))
    app.until(lambda: pointer.spot == QPoint(70, 50) and pointer.isVisible(), 5)
    app.until(pointer.isHidden, 5)


def test_the_consoles_picture_takes_clicks_and_keeps_its_tooltips_from_the_class(app):
    app.run()
    share(app)
    chart, mirror = app.chart, app.window.stage.mirror
    label = on_console(app, chart, chart.targets[0].box.center())
    move_to(mirror, label)
    app.until(lambda: "highlight" in " ".join(each.text for each in mirror.hovering), 5)
    app.click(mirror, QPointF(label))
    assert app.data.view.highlight
    middle = QPointF(chart.across(20), chart.frame.center().y())
    app.click(mirror, QPointF(on_console(app, chart, middle)))
    app.slide.grab()
    assert app.data.view.cursor == pytest.approx(20, abs=1) and not chart.hovering


def test_a_title_slide_has_no_sliders(app):
    app.open(tiny(beat=[{"says": "Title", "cover": True}, {"says": "Look.", "show": "blocks"}]))
    for sliders in (app.sidebar.sliders, app.window.stage.sliders):
        app.window.refresh()
        assert not any(row.isVisible() for row in sliders.rows.values())
        app.advance()
        assert sliders.rows["lr"].isVisible()
        app.press("PgUp")
        share(app)
