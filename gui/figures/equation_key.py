"""A key above a figure's charts, with each run's name and equation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF

from normlab.gui.look.canvas import BOLD, Canvas, text_width
from normlab.gui.look.mathematics import Formula
from normlab.gui.look.theme import Style, Theme
from normlab.gui.plots.equations import RunEquation, fitted_column

_STROKE, _GAP = 2.0, 1.0  # ems: the room for a run's line, and between columns


class KeyedRun(NamedTuple):
    name: str  # empty if the equation is all its name
    style: Style
    equation: RunEquation


class EquationKey:
    """It takes as many columns as leave every equation on one line, and stays within `room`."""

    def __init__(self, runs: Sequence[KeyedRun], theme: Theme, room: QRectF) -> None:
        self._theme, em = theme, theme.font_px
        self._rows: list[tuple[KeyedRun, Formula, float, float, float]] = []
        self.bottom, left = room.top(), room.left()
        for column in self._columns(runs, room.width()):
            indent, top = self._indent(column), room.top()
            equations = [run.equation for run in column]
            formulas = fitted_column(equations, theme, room.right() - left - indent, room.height())
            for run, formula in zip(column, formulas, strict=True):
                self._rows.append((run, formula, left, left + indent, top))
                top += max(formula.height, 1.15 * em)
            left += indent + max(formula.width for formula in formulas) + _GAP * em
            self.bottom = max(self.bottom, top + 0.2 * em)

    def _indent(self, column: Sequence[KeyedRun]) -> float:
        names = max(text_width(self._theme, run.name, BOLD) for run in column)
        return names + (_STROKE + (0.6 if names else 0)) * self._theme.font_px

    def _width(self, column: Sequence[KeyedRun]) -> float:
        widest = max(run.equation.set_in(self._theme, math.inf).width for run in column)
        return self._indent(column) + widest + _GAP * self._theme.font_px

    def _columns(self, runs: Sequence[KeyedRun], width: float) -> list[Sequence[KeyedRun]]:
        for rows in range(1, len(runs)):
            columns = [runs[first : first + rows] for first in range(0, len(runs), rows)]
            if sum(map(self._width, columns)) <= width:
                return columns
        return [runs] if runs else []

    def paint(self, canvas: Canvas) -> None:
        for run, formula, left, formula_left, top in self._rows:
            colour, middle = self._theme.label_colour(run.style), top + 0.65 * formula.pixels
            canvas.line(run.style, (left + 2, middle), (left + 0.75 * _STROKE * canvas.em, middle))
            canvas.write(run.name, left + _STROKE * canvas.em, middle, (0, 0.5), colour, BOLD)
            formula.paint(canvas, formula_left, top, colour)
