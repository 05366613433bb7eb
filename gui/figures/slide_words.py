"""Where a slide's words stand, and how large they are."""

from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QColor

from normlab.engine.wording.script import ANSWER, Script, split_choice
from normlab.gui.look.canvas import PLAIN_TYPE, Canvas, Type
from normlab.gui.look.prose import Prose
from normlab.gui.look.theme import WARNING_COLOUR, Style, Theme

SLIDE_MARGIN = 0.8  # in ems
_TOP_MARGIN = 0.35  # in ems
_PICTURE_TOP = 8.6  # in ems. It is kept, so that the picture stays put when a sentence arrives.
_ANSWER_COLOUR = "#17633A"


class _Sizes(NamedTuple):
    headline: Type
    detail: float
    plates: float  # the scale of the badge and the choices


# The first that fits is used.
_SIZES = [
    _Sizes(Type(1.8, True), 1.3, 1.15),
    _Sizes(Type(1.7, True), 1.25, 1.1),
    _Sizes(Type(1.6, True), 1.2, 1),
    _Sizes(Type(1.55, True), 1.15, 1),
    _Sizes(Type(1.45, True), 1.1, 1),
    _Sizes(Type(1.3, True), 1, 1),
    _Sizes(Type(1.25), 1, 1),
    _Sizes(Type(1.1), 1, 1),
]
_POINT_SCALES = (1.5, 1.35, 1.2, 1.1, 1)
_COVER_SCALES = (3, 2.6, 2.2, 1.8, 1.3)
_WRAPPING_COVER = 2.2  # A larger title must fit on one line.


class SlideWords:
    def __init__(self, script: Script, theme: Theme, size: QSize, pills: bool) -> None:
        """With `pills`, the choices stand among the words."""
        self._script, self._theme, self._em = script, theme, theme.font_px
        self._left, self._height = theme.px(SLIDE_MARGIN), size.height()
        self._width = size.width() - 2 * self._left
        self._prose: list[tuple[Prose, float, float, QColor]] = []
        self._plates: list[tuple[QRectF, QColor, Style | None]] = []
        self.pills: dict[str, QRectF] = {}  # by letter
        kept = _PICTURE_TOP * self._em if script.teaching else 0
        self._number = Prose(str(script.number or ""), theme, self._width, PLAIN_TYPE, plain=True)
        if script.cover:
            self.bottom = self._place_cover()
            return
        for sizes in _SIZES:
            bottom = self._place_top(sizes, pills)
            if bottom <= _PICTURE_TOP * self._em:
                break
        self.bottom = max(bottom, kept)
        if script.points:
            self._place_points(bottom + 0.5 * self._em)

    def _add(self, text: str, indent: float, y: float, kind: Type, colour: QColor) -> float:
        """Add a paragraph, and return its bottom."""
        prose = Prose(text, self._theme, self._width - indent, kind)
        self._prose.append((prose, self._left + indent, y, colour))
        return y + prose.height

    def _plate(self, prose: Prose, x: float, y: float, fill: QColor, ink: QColor) -> QRectF:
        em = self._em
        box = QRectF(self._left + x, y, prose.width + 1.2 * em, prose.height + 0.4 * em)
        self._plates.append((box, fill, None))
        self._prose.append((prose, box.left() + 0.6 * em, y + 0.2 * em, ink))
        return box

    def _place_title(self) -> float:
        """It shares its line with the slide's number. Return the bottom of both."""
        theme, script, y = self._theme, self._script, _TOP_MARGIN * self._em
        kind, colour = PLAIN_TYPE, theme.faded(theme.ink, 0.6)
        if script.teaching and not (script.page.text or script.detail or script.overline):
            kind, colour = Type(1.3, True), theme.muted
        width = self._width - (self._number.width + self._em if script.number else 0)
        title = Prose(script.title, theme, width, kind, plain=True)
        self._prose.append((title, self._left, y, colour))
        return y + max(title.height, self._number.height)

    def _place_top(self, sizes: _Sizes, pills: bool) -> float:
        theme, script, em = self._theme, self._script, self._em
        self._prose, self._plates, self.pills = [], [], {}
        strong, inner = Type(sizes.plates, True), self._width - 1.2 * em
        y = self._place_title() + 0.15 * em
        answered = script.overline.startswith(ANSWER)
        if script.overline and not answered:
            warning = Prose(script.overline, theme, inner, Type(sizes.plates + 0.15, True))
            y = self._plate(warning, 0, y, QColor(WARNING_COLOUR), QColor("black")).bottom()
            y += 0.2 * em
        y = self._add(script.page.text, 0, y, sizes.headline, theme.ink) + 0.25 * em
        indent, bottom = 0.0, y
        if answered:
            answer = Prose(script.overline, theme, inner, strong)
            badge = self._plate(answer, 0, y, QColor(_ANSWER_COLOUR), QColor("white"))
            bottom = badge.bottom()
            if badge.width() < self._width / 2:
                indent, y = badge.width() + 0.7 * em, y + 0.2 * em
            else:
                y = bottom + 0.1 * em
        y = max(bottom, self._add(script.detail, indent, y, Type(sizes.detail), theme.ink))
        if pills and script.page.choices:
            y = self._place_pills(y + 0.15 * em, sizes.plates)
        return y + 0.2 * em

    def _place_pills(self, y: float, scale: float) -> float:
        theme, em, x, bottom = self._theme, self._em, 0.0, y
        for choice in self._script.page.choices:
            prose = Prose(choice, theme, self._width - 1.2 * em, Type(scale, True))
            if x and x + prose.width + 1.2 * em > self._width:
                x, y = 0, bottom + 0.2 * em
            box = self._plate(prose, x, y, theme.panel, theme.ink)
            self._plates.append((box, theme.panel, Style(theme.muted, weight=0.35)))
            self.pills[split_choice(choice)[0]] = box
            x, bottom = x + box.width() + 0.6 * em, max(bottom, box.bottom())
        return bottom

    def _place_points(self, top: float) -> None:
        theme, em, indent = self._theme, self._em, 3.4 * self._em
        room, width = self._height - top - em, self._width - indent - em
        for scale in _POINT_SCALES:
            points = [Prose(point, theme, width, Type(scale)) for point in self._script.points]
            gap = (room - sum(point.height for point in points)) / len(points)
            if gap >= 0.8 * em:
                break
        gap = max(0, min(gap, 2.2 * em))
        y = top + gap / 2
        for number, point in enumerate(points, start=1):
            numeral = Prose(str(number), theme, indent, Type(scale, True))
            self._plate(numeral, 0.3 * em, y - 0.2 * em, theme.panel, theme.muted)
            self._prose.append((point, self._left + indent, y, theme.ink))
            y += point.height + gap

    def _place_cover(self) -> float:
        theme, script, em, indent = self._theme, self._script, self._em, 2.5 * self._em
        width = self._width - 2 * indent
        for scale in _COVER_SCALES:
            title = Prose(script.page.text, theme, width, Type(scale, True))
            detail = Prose(script.detail, theme, width, Type(max(1, scale / 2)))
            height, one_line = title.height + 2 * em + detail.height, title.height < 2 * scale * em
            if height < 0.7 * self._height and (one_line or scale <= _WRAPPING_COVER):
                break
        x, y = self._left + indent, 0.46 * (self._height - height)
        rule = QRectF(x, y + title.height + 0.8 * em, 5 * em, 0.3 * em)
        self._plates.append((rule, theme.muted, None))
        self._prose += [
            (title, x, y, theme.ink),
            (detail, x, y + title.height + 2 * em, theme.ink),
        ]
        return _PICTURE_TOP * em

    def paint(self, canvas: Canvas) -> None:
        for box, fill, outline in self._plates:
            canvas.rounded(box, fill, outline)
        for prose, x, y, colour in self._prose:
            prose.paint(canvas, x, y, colour)
        x = self._left + self._width - self._number.width
        self._number.paint(canvas, x, _TOP_MARGIN * self._em, self._theme.muted)
