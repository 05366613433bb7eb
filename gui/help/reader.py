"""The Help window. It stands beside the main one, so that one can read and try by turns."""

import posixpath
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, Qt, QUrl
from PySide6.QtGui import QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from normlab.gui.help.manual import CONTENTS, GLOSSARY
from normlab.gui.help.page import heading_at, set_page
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme


class HelpWindow(Guarded, QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.page = ""
        self._trail: list[tuple[str, int]] = []  # earlier pages, and how far each was scrolled
        self.text = QTextBrowser(openLinks=False)
        self.text.setAccessibleName("Page")
        self.text.document().setUndoRedoEnabled(False)
        self.text.anchorClicked.connect(self._follow)
        self.search = QLineEdit(placeholderText="Find on this page")
        self.search.setAccessibleName("Find on this page")
        self.search.returnPressed.connect(self._find_next)

        row = QHBoxLayout()
        self.back = self._add_button(row, "&Back", self._go_back)
        self._add_button(row, "&Manual", partial(self.go_to, CONTENTS))
        self._add_button(row, "&Glossary", partial(self.go_to, GLOSSARY))
        row.addStretch()
        row.addWidget(self.search)
        layout = QVBoxLayout(self)
        layout.addLayout(row)
        layout.addWidget(self.text)
        QShortcut(QKeySequence.StandardKey.Back, self).activated.connect(self._go_back)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search.setFocus)
        self.setWindowTitle("NormLab Help")
        self.resize(min(Theme().px(62), parent.width()), round(0.85 * parent.height()))

    def _add_button(self, row: QHBoxLayout, text: str, run: Callable[[], None]) -> QPushButton:
        row.addWidget(button := QPushButton(text, autoDefault=False))
        button.clicked.connect(lambda: run())
        return button

    def go_to(self, page: str, anchor: str = "") -> None:
        if self.page:
            self._trail.append((self.page, self.text.verticalScrollBar().value()))
        self._load(page, 0)
        if heading := heading_at(self.text.document(), anchor):
            cursor = QTextCursor(heading)
            cursor.movePosition(cursor.MoveOperation.EndOfBlock, cursor.MoveMode.KeepAnchor)
            self.text.setTextCursor(cursor)  # The last headings cannot scroll to the top.
            top = self.text.document().documentLayout().blockBoundingRect(heading).top()
            self.text.verticalScrollBar().setValue(round(top) - Theme().px(0.5))
        self.text.setFocus()

    def _load(self, page: str, scrolled: int) -> None:
        self.page, document = page, self.text.document()
        dark = Theme.of(QApplication.palette()).dark
        set_page(document, page, Theme(dark, pixel_ratio=self.devicePixelRatioF()))
        self.text.moveCursor(QTextCursor.MoveOperation.Start)
        document.documentLayout().documentSize()  # A long page is laid out only when asked.
        self.text.verticalScrollBar().setValue(scrolled)
        self.back.setEnabled(bool(self._trail))

    def _go_back(self) -> None:
        if self._trail:
            self._load(*self._trail.pop())
            self.text.setFocus()

    def _follow(self, link: QUrl) -> None:
        if link.isRelative():
            beside = posixpath.join(posixpath.dirname(self.page), link.path())
            self.go_to(posixpath.normpath(beside) if link.path() else self.page, link.fragment())

    def _find_next(self) -> None:
        if not self.text.find(self.search.text()):  # Go round to the top.
            found = self.text.document().find(self.search.text())
            QApplication.beep() if found.isNull() else self.text.setTextCursor(found)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self.page:
            self._load(self.page, self.text.verticalScrollBar().value())


def show_help(window: QWidget, page: str, anchor: str = "") -> None:
    """A window has one reader, which is built on first use."""
    reader = window.findChild(HelpWindow) or HelpWindow(window)
    reader.setWindowState(reader.windowState() & ~Qt.WindowState.WindowMinimized)
    reader.show()
    reader.go_to(page, anchor)
    reader.raise_()
    reader.activateWindow()
