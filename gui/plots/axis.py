"""What an axis shows, and pyqtgraph's axis in a theme's pens and with NormLab's numbers."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from normlab.engine.base.values import format_number
from normlab.engine.model.buffers import Array
from normlab.gui.look.canvas import Canvas
from normlab.gui.look.theme import Style, Theme
from normlab.gui.plots.items import draws_vectors

Ticks = list[tuple[float, str]]
Item = TypeVar("Item")
_FIRST_DIGITS = ((1, 2, 3, 5, 7), (1, 2, 5), (1, 3))  # of a logarithmic axis's ticks
_NEARLY_LINEAR, _DECADES_ALONE = 0.8, 3.5  # spans, in decades


class Axis(NamedTuple):
    title: str
    low: float  # on a logarithmic axis, both ends and the ticks are log10 values
    high: float
    log: bool = False
    whole: bool = False
    ticks: Ticks | None = None  # in place of round numbers
    about: str = ""  # for the pointer
    tokens: float = 0  # in one unit, if the ticks count tokens
    ticks_from: float = -math.inf

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def scale_note(self) -> str:
        """A logarithmic axis says so, unless it marks one value and so has no scale to read."""
        one_value = self.ticks is not None and len(set(self.ticks)) == 1
        return "log scale" if self.log and not one_value else ""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.title, self.scale_note]))

    def values_at(self, places: Array) -> Array:
        return 10.0**places if self.log else places

    def words(self) -> list[str]:
        scale = "The scale is logarithmic: equal distances are equal factors." if self.log else ""
        return [line for line in (self.title, self.about, scale) if line]


def every_nth(ticks: list[Item], most: int) -> list[Item]:
    return ticks[:: math.ceil(len(ticks) / max(most, 1)) or 1]


def _label(axis: Axis, place: float) -> str:
    if axis.log:
        return format_number(10.0 ** min(place, 308))
    if axis.tokens and place:
        size, letter = (1e6, "M") if axis.high * axis.tokens >= 2e6 else (1e3, "k")
        return f"{place * axis.tokens / size:,.10g}{letter}"
    return f"{round(place, 12):z,.10g}"


class ThemedAxis(pg.AxisItem):
    """Its numbers go onto the chart's canvas, as plain text that other words keep clear of."""

    def __init__(self, side: str, theme: Theme) -> None:
        super().__init__(side, maxTickLength=theme.px(0.25))
        pen = theme.pen(Style(theme.muted, weight=0.25))
        self.setPen(pen)
        self.setTickPen(pen)
        self.enableAutoSIPrefix(False)
        self.setStyle(
            tickFont=theme.font(),
            tickTextOffset=theme.px(0.2),
            tickAlpha=255,
            maxTickLevel=0,
            hideOverlappingLabels=100 * theme.font_px,  # so that labels may pass its ends
        )
        self.ticks: Ticks = []
        self._pitch = (3.8 if side == "bottom" else 1.7) * theme.font_px  # the least between ticks
        self._shown: tuple[Axis, float] | None = None
        self._labels: list[tuple[str, QPointF]] = []

    def show_axis(self, axis: Axis, length: float) -> None:
        if self._shown != (axis, length):
            self._shown, self.ticks = (axis, length), self.ticks_for(axis, length)
            self.setTicks([self.ticks])

    def ticks_for(self, axis: Axis, length: float) -> Ticks:
        """Return as many of pyqtgraph's ticks as there is room to read."""
        most = max(2, int(length / self._pitch))
        if axis.ticks is not None:
            return every_nth(axis.ticks, 2 * most)
        low, high = max(axis.low, axis.ticks_from), axis.high
        if axis.log:
            places = self._logarithmic_places(low, high, most)
        elif axis.tokens:
            places = self._round_places(low * axis.tokens, high * axis.tokens, most) / axis.tokens
        else:
            places = self._round_places(low, high, most)
            places = places[places % 1 == 0] if axis.whole else places
        places = np.clip(places, low, high)
        return [(place, _label(axis, place)) for place in every_nth(places.tolist(), most + 1)]

    def _round_places(self, low: float, high: float, most: int, log: bool = False) -> Array:
        self.logMode = log
        # At a density of 1 and 300 pixels, pyqtgraph makes at most 5.6 intervals.
        self.setTickDensity(most / 5.6)
        slack = 1e-9 * (high - low)  # for a tick at either end
        levels = self.tickValues(low - slack, high + slack, 300)
        # `np.unique` would import numpy.ma, which delays the first frame.
        return np.array(sorted({place for _, level in levels for place in level}))

    def _logarithmic_places(self, low: float, high: float, most: int) -> Array:
        if high - low < _NEARLY_LINEAR:
            return np.log10(self._round_places(10**low, 10**high, min(most, 8)))
        places = self._round_places(low, high, most, log=True)
        first_digits = np.round(10 ** (places % 1))
        for digits in _FIRST_DIGITS if high - low < _DECADES_ALONE else ():
            if len(fewer := places[np.isin(first_digits, digits)]) <= most:
                return np.array(fewer)
        return np.array(places[first_digits == 1])

    def paint(self, painter: QPainter, *rest: Any) -> None:
        if not draws_vectors(painter):
            super().paint(painter, *rest)
        elif specs := self.generateDrawSpecs(painter):  # Its cached picture has the screen's dpi.
            self.drawPicture(painter, *specs)

    def drawPicture(self, painter: QPainter, line: Any, ticks: Any, labels: Any) -> None:
        super().drawPicture(painter, line, ticks, [])
        self._labels = [(text, box.center()) for box, _, text in labels]

    def write_labels(self, canvas: Canvas) -> None:
        """A tall font lifts a label clear of the title under it, which would hide it otherwise."""
        lifts = (0, 0.1, 0.2) if self.orientation == "bottom" else (0,)
        em = canvas.theme.font_px
        for text, centre in self._labels:
            at = self.mapToScene(centre)
            canvas.place(text, [(at.x(), at.y() - lift * em, (0.5, 0.5)) for lift in lifts])
