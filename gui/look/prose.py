"""A lesson's prose, laid out to be painted."""

import html
from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QPalette,
    QTextBlockFormat,
    QTextCursor,
    QTextDocument,
)

from normlab.gui.look.canvas import Canvas, Type, Written
from normlab.gui.look.markup import prose_html
from normlab.gui.look.theme import MONO_FAMILIES, Theme

_LINE = 1.17  # in ems. A font's own spacing would shrink a headline on one system and not another.
_STYLE = f"code {{ font-family: {', '.join(map(repr, MONO_FAMILIES))} }}"


class Prose:
    def __init__(
        self, text: str, theme: Theme, width: float, kind: Type, plain: bool = False
    ) -> None:
        self._document, self._pixels = QTextDocument(), theme.px(kind.scale)
        self._document.setDefaultFont(theme.font(*kind))
        self._document.setDocumentMargin(0)
        self._document.setDefaultStyleSheet(_STYLE)
        self._document.setHtml(f"<span>{html.escape(text) if plain else self.html_of(text)}</span>")
        self._space_lines(_LINE * self._pixels)
        self._document.setTextWidth(width)
        self.width = self._document.idealWidth()
        self.height = self._document.size().height() if text else 0.0

    def html_of(self, text: str) -> str:
        return prose_html(text)

    def _space_lines(self, pixels: float) -> None:
        spacing = QTextBlockFormat()
        spacing.setLineHeight(pixels, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
        QTextCursor(self._document).mergeBlockFormat(spacing)

    def paint(self, canvas: Canvas, x: float, y: float, colour: QColor) -> None:
        context = QAbstractTextDocumentLayout.PaintContext()
        (palette := QPalette()).setColor(QPalette.ColorRole.Text, colour)
        context.palette = palette
        canvas.painter.save()
        canvas.painter.translate(x, y)
        self._document.documentLayout().draw(canvas.painter, context)
        canvas.painter.restore()
        if self.height:
            box = QRectF(x, y, self.width, self.height)
            canvas.written.append(Written(self._document.toPlainText(), box, self._pixels))


def fitted(text: str, theme: Theme, width: float, height: float, kinds: Sequence[Type]) -> Prose:
    """In the first of these types that fits, or else the last."""
    for kind in kinds:
        if (prose := Prose(text, theme, width, kind)).height <= height:
            break
    return prose
