"""An equation set as mathematics: italic variables, raised powers, and lines that break well."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QFont, QFontMetricsF

from normlab.engine.wording.equations import Piece
from normlab.gui.look.canvas import Canvas, Type, Written
from normlab.gui.look.prose import Prose
from normlab.gui.look.theme import WARNING_COLOUR, Theme, font_of

_TOKEN = re.compile(r"[A-Za-z]+|[\d.]+(?:e[-−+]?\d+)?|.")
_VARIABLES = ("x", "F", "N")
_LONE_VARIABLE = re.compile(rf"(?<![^\W\d]|#)[{''.join(_VARIABLES)}](?![^\W\d])")  # not in &#x27;
_CLAUSE_STARTS = ("if", "in", "otherwise")
# These are in ems of the equation's own type.
_LINE, _INDENT = 1.3, 1.0
_POWER_SIZE, _POWER_RISE = 0.72, 0.36
_NOTE_MARGIN = 0.3


class Span(NamedTuple):
    text: str
    marked: bool = False
    italic: bool = False
    raised: bool = False
    note: bool = False

    def font(self, pixels: int) -> QFont:
        size = round(_POWER_SIZE * pixels) if self.raised else pixels
        return font_of(size, self.marked, italic=self.italic)


@lru_cache(maxsize=2048)
def _width(span: Span, pixels: int) -> float:
    margins = 2 * _NOTE_MARGIN * pixels if span.note else 0
    return QFontMetricsF(span.font(pixels)).horizontalAdvance(span.text) + margins


def _power_length(tokens: Sequence[Span]) -> int:
    """Count the tokens of the exponent with which these begin."""
    depth = 0
    for count, (text, following) in enumerate(_with_next(tokens), start=1):
        depth += (text == "(") - (text == ")")
        if depth <= 0 and text not in ("−", "√", "^", "log") and following != "^":
            return count
    return len(tokens)


def _with_next(tokens: Sequence[Span]) -> Iterator[tuple[str, str]]:
    texts = [token.text for token in tokens]
    return zip(texts, [*texts[1:], ""], strict=False)


def _tokens(pieces: Sequence[Piece]) -> list[Span]:
    """An exponent loses its ^ and its brackets. One within another keeps them."""
    waiting = [
        Span(text, piece.differs, italic=text in _VARIABLES)
        for piece in pieces
        for text in _TOKEN.findall(piece.text)
    ]
    tokens = []
    while waiting:
        if (token := waiting.pop(0)).text != "^" or not waiting:
            tokens.append(token)
            continue
        length = _power_length(waiting)
        power, waiting = waiting[:length], waiting[length:]
        if power[0].text == "(" and not any(each.text == "^" for each in power):
            power = power[1:-1]
        tokens += [each._replace(raised=True) for each in power]
    return tokens


def _split_before(tokens: Sequence[Span], starts: Sequence[bool]) -> list[list[Span]]:
    parts: list[list[Span]] = []
    for token, start in zip(tokens, starts, strict=True):
        if start or not parts:
            parts.append([])
        parts[-1].append(token)
    return parts


def _clauses(tokens: Sequence[Span]) -> list[list[Span]]:
    return _split_before(tokens, [each.text in _CLAUSE_STARTS or each.note for each in tokens])


def _words(tokens: Sequence[Span]) -> list[list[Span]]:
    return _split_before(tokens, [False, *(each.text == " " for each in tokens[:-1])])


def _single_tokens(tokens: Sequence[Span]) -> list[list[Span]]:
    return [[token] for token in tokens]


def _trimmed(tokens: list[Span]) -> list[Span]:
    while tokens and tokens[-1].text == " ":
        tokens = tokens[:-1]
    return tokens


def _joined(tokens: Sequence[Span]) -> tuple[Span, ...]:
    """Join neighbours that are set alike, so that few pieces are painted."""
    return tuple(
        look._replace(text="".join(token.text for token in alike))
        for look, alike in groupby(tokens, key=lambda token: token._replace(text=""))
    )


class Formula(NamedTuple):
    """An equation that has been broken into lines."""

    lines: tuple[tuple[Span, ...], ...]
    pixels: int
    width: float

    @property
    def height(self) -> float:
        return _LINE * self.pixels * len(self.lines)

    def paint(self, canvas: Canvas, left: float, top: float, colour: QColor) -> None:
        for row, line in enumerate(self.lines):
            indent = _INDENT * self.pixels if row else 0
            self._paint_line(canvas, line, left + indent, top + row * _LINE * self.pixels, colour)

    def _paint_line(
        self, canvas: Canvas, line: Sequence[Span], left: float, top: float, colour: QColor
    ) -> None:
        em, painter, boxes = self.pixels, canvas.painter, list[QRectF]()
        for span in line:
            x = boxes[-1].right() if boxes else left
            boxes.append(QRectF(x, top + 0.03 * em, _width(span, em), (_LINE - 0.06) * em))
        for span, box in zip(line, boxes, strict=True):
            if span.note:
                canvas.rounded(box, QColor(WARNING_COLOUR))
            elif span.marked:
                painter.fillRect(box.toAlignedRect(), canvas.theme.faded(colour, 0.16))
        for span, box in zip(line, boxes, strict=True):
            painter.setFont(span.font(em))
            painter.setPen(QColor("black") if span.note else colour)
            x = box.left() + (_NOTE_MARGIN * em if span.note else 0)
            baseline = top + (0.98 - (_POWER_RISE if span.raised else 0)) * em
            painter.drawText(QPointF(x, baseline), span.text)
        text = "".join(span.text for span in line)
        canvas.written.append(Written(text, boxes[0].united(boxes[-1]), em))


@lru_cache(maxsize=256)
def typeset(pieces: tuple[Piece, ...], note: str, pixels: int, width: float) -> Formula:
    """Break a line before a condition if that will do, or else at a space, or else anywhere."""
    lines: list[list[Span]] = [[]]

    def length(row: int, tokens: list[Span]) -> float:
        indent = _INDENT * pixels if row else 0
        return indent + sum(_width(span, pixels) for span in _joined(_trimmed(tokens)))

    def add(tokens: list[Span], level: int = 0) -> None:
        if length(len(lines) - 1, lines[-1] + tokens) <= width:
            lines[-1] += tokens
        elif lines[-1] and (length(1, tokens) <= width or len(tokens) == 1):
            lines.append(tokens)
        elif len(tokens) == 1:
            lines[-1] += tokens
        else:
            for part in (_clauses, _words, _single_tokens)[level](tokens):
                add(part, level + 1)

    add(_tokens(pieces) + ([Span(" "), Span(" "), Span(note, note=True)] if note else []))
    lines = [line for line in map(_trimmed, lines) if line]
    widest = max((length(row, line) for row, line in enumerate(lines)), default=0)
    return Formula(tuple(map(_joined, lines)), pixels, widest)


class FormulaLine(Prose):
    """A view's `formula`: a lesson's markup, with the equations' variables in italics."""

    def html_of(self, text: str) -> str:
        return _LONE_VARIABLE.sub(r"<i>\g<0></i>", super().html_of(text))


def formula_line(text: str, theme: Theme, width: float) -> FormulaLine:
    """Set it in the largest type that keeps it on one line. In the smallest it may wrap."""
    for scale in (1.4, 1.25, 1.1, 1):
        line = FormulaLine(text, theme, width, Type(scale))
        if line.height < 2 * theme.px(scale):
            break
    return line
