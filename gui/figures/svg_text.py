"""What Qt leaves out of an SVG's text: its direction, and font families that CSS knows."""

import html
import math
import re
from collections import defaultdict
from collections.abc import Callable

from PySide6.QtCore import QPointF
from PySide6.QtGui import QFont, QFontInfo, QPaintDevice, QPaintEngine, QPainter, QTextItem
from PySide6.QtSvg import QSvgGenerator

from normlab.gui.look.theme import MONO_FAMILIES

_RIGHT_TO_LEFT_MARK = "\u200f"
_MAY_RUN_LEFTWARDS = re.compile(
    "[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc"
    "\U00010800-\U00010fff\U0001e800-\U0001efff]"
)
_TEXT = re.compile(r'(<text [^>]* x="([^"]*)" y="([^"]*)"[^>]*>)([^<]*)(?=</text>)')
_GENERIC = ("sans serif", "sans-serif", "sans", "monospace")


class _Listener(QPaintEngine):
    """This engine draws nothing, and notes each piece of text that Qt sets from right to left."""

    def __init__(self) -> None:
        super().__init__(QPaintEngine.PaintEngineFeature.AllFeatures)
        self.leftwards: dict[str, list[tuple[float, float]]] = defaultdict(list)  # places, by text

    def drawTextItem(self, place: QPointF, item: QTextItem) -> None:  # type: ignore[override]
        if item.renderFlags() & QTextItem.RenderFlag.RightToLeft:
            self.leftwards[item.text()].append((place.x(), place.y()))

    def type(self) -> QPaintEngine.Type:
        return QPaintEngine.Type.User

    def _ignore(self, *arguments: object) -> bool:
        return True

    begin = end = _ignore
    updateState = drawPath = drawPolygon = drawPixmap = drawImage = _ignore  # type: ignore[assignment]
    drawLines = drawRects = drawEllipse = drawPoints = _ignore  # type: ignore[assignment]


class _ListeningDevice(QPaintDevice):
    """This device has the measures of an SVG, so that text is laid out just as it was there."""

    def __init__(self, generator: QSvgGenerator) -> None:
        super().__init__()
        self._generator, self.listener = generator, _Listener()

    def paintEngine(self) -> QPaintEngine:
        return self.listener

    def metric(self, metric: QPaintDevice.PaintDeviceMetric) -> int:
        return self._generator.metric(metric)


def with_directions(svg: str, generator: QSvgGenerator, paint: Callable[[QPainter], None]) -> str:
    """Qt places each piece of a line rightly, but a reader takes every piece for left-to-right.

    A piece with no letters, such as ")", does not tell its direction, and a wrong guess mirrors it.
    Qt tells only a paint engine, so `paint` is run again on one that takes notes.
    """
    if not _MAY_RUN_LEFTWARDS.search(svg):
        return svg
    device = _ListeningDevice(generator)
    with QPainter(device) as painter:
        paint(painter)

    def marked(element: re.Match[str]) -> str:
        tag, x, y, text = element.groups()
        places = device.listener.leftwards[html.unescape(text)]
        if any(math.dist(place, (float(x), float(y))) < 0.1 for place in places):  # Qt rounds.
            return f"{tag}{_RIGHT_TO_LEFT_MARK}{text}{_RIGHT_TO_LEFT_MARK}"
        return element[0]

    return _TEXT.sub(marked, svg)


def _css_families(asked: str) -> str:
    """List the font that Qt used for this family, then common ones, then a generic one."""
    used = QFontInfo(QFont(asked))
    if asked in MONO_FAMILIES or used.fixedPitch():
        names, generic = [asked if used.exactMatch() else "", *MONO_FAMILIES], "monospace"
    else:
        names, generic = [used.family(), "Helvetica Neue", "Arial"], "sans-serif"
    real = [  # macOS hides its own fonts behind names that start with a dot.
        f"'{html.escape(name)}'"
        for name in dict.fromkeys(names)
        if name and not name.startswith(".") and name.lower() not in _GENERIC
    ]
    return ", ".join([*real, generic])


def with_css_families(svg: str) -> str:
    for asked in set(re.findall(r'font-family="([^"]*)"', svg)):
        svg = svg.replace(f'font-family="{asked}"', f'font-family="{_css_families(asked)}"')
    return svg
