"""The glossary's links, and the Help window."""

import pytest
from PySide6.QtCore import QEvent, Qt, QUrl
from PySide6.QtGui import QHelpEvent, QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from normlab.engine.formats.sources import resolve_source
from normlab.gui.help import manual
from normlab.gui.help.glossary import glossary, uses_in
from normlab.gui.help.page import blocks_of
from normlab.gui.help.reader import HelpWindow, show_help
from normlab.gui.look.theme import Theme
from normlab.gui.panels.paragraph import Paragraph
from tests.helpers import ROOT


def links_in(browser):
    """Each link's words and target, and a cursor inside it."""
    links = []
    for block in blocks_of(browser.document()):
        for span in block.textFormats():
            if span.format.isAnchor():
                cursor = QTextCursor(block)
                cursor.setPosition(start := block.position() + span.start)
                cursor.setPosition(start + span.length, QTextCursor.MoveMode.KeepAnchor)
                words = cursor.selectedText()
                cursor.setPosition(start + 1)
                links.append((words, span.format.anchorHref(), cursor))
    return links


def heading_on_show(reader):
    assert reader.text.viewport().rect().contains(reader.text.cursorRect())
    return reader.text.textCursor().selectedText()


@pytest.fixture
def student(launch):
    app = launch(resolve_source("early-signal"))
    app.paragraph = app.window.findChild(Paragraph)
    app.until(lambda: app.paragraph.isVisible() and links_in(app.paragraph))
    return app


def test_each_term_is_found_by_its_name_and_anchored_at_it():
    for anchor, term in glossary().items():
        assert manual.anchor_of(term.name) == anchor
        assert list(uses_in(term.name)) == [(anchor, 0, len(term.name))]


def test_first_uses_are_linked_and_the_text_stays_as_typed(student):
    typed = '😀 <a href="x">Branches</a> & QK-norm, ſeed, `loss`, a branch, post-norm\'s\n*losses*'
    student.paragraph.say("", typed, Theme())
    assert student.paragraph.toPlainText().strip() == typed.replace("`", "").replace("*", "")
    assert [link[:2] for link in links_in(student.paragraph)] == [
        ("Branches", "#branch"),
        ("post-norm", "#post-norm"),
        ("losses", "#loss"),
    ]


def test_a_term_explains_itself_on_hover_and_a_click_leaves_the_keys_working(student):
    viewport = student.paragraph.viewport()
    at = student.paragraph.cursorRect(links_in(student.paragraph)[0][2]).center()
    QApplication.sendEvent(viewport, QHelpEvent(QEvent.Type.ToolTip, at, viewport.mapToGlobal(at)))
    assert glossary()["loss"].means in QToolTip.text()
    QToolTip.hideText()
    QTest.mouseClick(viewport, Qt.MouseButton.LeftButton, pos=at)
    student.activate(reader := student.window.findChild(HelpWindow))
    assert heading_on_show(reader) == "Loss"
    student.press("Esc")
    student.activate()
    student.press("Space")
    assert (reader.isVisible(), student.lecture.index) == (False, 1)


def test_tab_and_enter_open_a_term(student):
    student.paragraph.setFocus()
    student.press("Tab", "Tab", "Return")
    assert heading_on_show(student.window.findChild(HelpWindow)) == "Step"


def test_the_keys_work_while_the_paragraph_has_the_focus(student):
    student.paragraph.setFocus()
    student.press("Space")
    assert student.lecture.index == 1
    student.paragraph.setFocus()
    student.press("PgUp")
    assert student.lecture.index == 0


@pytest.mark.rehearsal
def test_links_reach_every_page_and_heading_but_not_the_answers(student):
    assert student.window.findChild(HelpWindow) is None
    student.window.commands["manual"].trigger()
    reader = student.window.findChild(HelpWindow)
    pages = [reader.page]
    for page in pages:
        reader.go_to(page)
        for target in {target for _, target, _ in links_in(reader.text)}:
            reader.page = page
            reader.text.anchorClicked.emit(link := QUrl(target))
            assert link.isRelative()
            assert manual.anchor_of(heading_on_show(reader)) == link.fragment()
            if reader.page not in pages:
                pages.append(reader.page)
    docs = {f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md")}
    assert set(pages) == {"README.md", "CHANGELOG.md", *docs} - {"docs/answers.md"}


def test_back_and_a_change_of_colours_keep_the_place(student):
    show_help(student.window, "docs/model.md", "verdicts")
    reader = student.window.findChild(HelpWindow)
    place = reader.text.verticalScrollBar().value()
    student.window.commands["glossary"].trigger()
    assert reader.text.toPlainText().startswith("Glossary")
    student.click(reader.back)
    dark = student.window.theme.dark
    student.window.commands["dark"].trigger()
    student.until(lambda: student.window.theme.dark != dark)
    assert (reader.page, reader.text.verticalScrollBar().value()) == ("docs/model.md", place)
    assert place > 0
    assert links_in(reader.text)[0][2].charFormat().foreground().color() == Theme(not dark).accent


def test_find_goes_round_the_page(student):
    show_help(student.window, manual.GLOSSARY, "weight")
    student.activate(reader := student.window.findChild(HelpWindow))
    student.press("Ctrl+F")
    QTest.keyClicks(QApplication.focusWidget(), "usual rule")
    student.press("Return")
    assert heading_on_show(reader) == "usual rule"


def test_a_missing_page_says_so():
    assert "`docs/gone.md`: No such file" in manual.page_markdown("docs/gone.md")
