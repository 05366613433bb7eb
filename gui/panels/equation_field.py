"""The box in which an equation is typed. It wraps, and underlines a mistake where it stands."""

import math
from collections.abc import Callable

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFocusEvent,
    QKeyEvent,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QSizePolicy, QTextEdit

from normlab.engine.base.errors import InputError
from normlab.engine.model.equation import EquationError
from normlab.gui.look.guarded import Guarded
from normlab.gui.look.theme import Theme

_LINES_AT_REST, _LINES_IN_USE = 3, 8  # A longer equation scrolls.
_ENTER = Qt.Key.Key_Return, Qt.Key.Key_Enter
_PASSING = Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason


def _position(text: str, index: int) -> int:
    """Qt counts a character such as 𝑥 as two."""
    return len(text[:index].encode("utf-16-le", "surrogatepass")) // 2


class EquationField(Guarded, QTextEdit):
    """`take` gets the typed text, and whether Enter was pressed. It may raise InputError."""

    judged = Signal(str)  # what is wrong, or nothing
    code_wanted = Signal()

    def __init__(self, take: Callable[[str, bool], bool]) -> None:
        super().__init__(acceptRichText=False, tabChangesFocus=True)
        self._take = take
        self._value = ""
        self._theme = Theme()
        self.refused = False
        self.setAcceptDrops(False)  # Dropped files are the window's.
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)
        self.apply_theme(self._theme)

    def apply_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.setFont(theme.font(mono=True))
        self._draw_border()

    def _draw_border(self) -> None:
        theme = self._theme
        line, lit = (theme.fault, theme.fault) if self.refused else (theme.rule, theme.accent)
        ground = "transparent" if self.isReadOnly() else theme.paper.name()
        self.setStyleSheet(
            f"QTextEdit {{ border: 1px solid {line.name()}; border-radius: 6px; "
            f"background: {ground} }} QTextEdit:focus {{ border-color: {lit.name()} }}"
        )

    def set_editable(self, editable: bool) -> None:
        if editable == self.isReadOnly():
            self.setReadOnly(not editable)
            self.setFocusPolicy(Qt.FocusPolicy.StrongFocus if editable else Qt.FocusPolicy.NoFocus)
            self._draw_border()

    def sizeHint(self) -> QSize:
        document, line = self.document(), self.fontMetrics().lineSpacing()
        margins = 2 * document.documentMargin()
        most = _LINES_IN_USE if self.hasFocus() or self.refused else _LINES_AT_REST
        height = min(max(document.size().height() - margins, line), most * (line + 1))
        return QSize(6 * line, math.ceil(height + margins) + 2 * self.frameWidth())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    # What is typed

    @property
    def typed(self) -> str:
        return self.toPlainText()

    def show_value(self, text: str) -> None:
        if text != self._value:
            self._value = text
            self.revert()

    def revert(self) -> None:
        self.setPlainText(self._value)
        self._mark(refused=False)

    def commit(self, entered: bool = False) -> bool:
        """Take in what is being typed, or a refused text again. Return False if it is refused."""
        if self.typed == self._value:
            self._mark(refused=False)
            return True
        try:
            accepted = self._take(self.typed, entered)
        except InputError as error:
            self._mark(refused=True, error=error)
            return False
        if accepted:
            self._value = self.typed  # until the window shows it as the run has it
        self._mark(refused=not accepted)
        return accepted

    def _mark(self, refused: bool, error: InputError | None = None) -> None:
        if refused != self.refused:
            self.refused = refused
            self._draw_border()
        self.setExtraSelections(
            [self._underline(error)] if isinstance(error, EquationError) else []
        )
        self.judged.emit(str(error or ""))

    def _underline(self, error: EquationError) -> QTextEdit.ExtraSelection:
        text = self.typed
        start = max(0, min(error.start, len(text) - 1))  # What is missing at the end has no place.
        stop = min(max(error.stop, start + 1), len(text))
        cursor = QTextCursor(self.document())
        cursor.setPosition(_position(text, start))
        cursor.setPosition(_position(text, stop), QTextCursor.MoveMode.KeepAnchor)
        look = QTextCharFormat()
        look.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        look.setUnderlineColor(self._theme.fault)
        look.setBackground(self._theme.faded(self._theme.fault, 0.2))
        selection = QTextEdit.ExtraSelection()
        selection.cursor, selection.format = cursor, look
        return selection

    # Events

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.revert()
        elif event.key() in _ENTER:
            self.commit(entered=True)
        else:
            super().keyPressEvent(event)
            return
        if not self.refused:
            self.window().setFocus()  # Hand the keys back, so that Space plays.

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.updateGeometry()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in _PASSING:
            self.commit()
        self.updateGeometry()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = self.createStandardContextMenu()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addSeparator()
        menu.addAction("Show as Code…", self.code_wanted.emit)
        menu.popup(event.globalPos())
