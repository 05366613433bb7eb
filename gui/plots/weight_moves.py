"""A square for each weight of one matrix, coloured by its move, and each row's sum beside it."""

import math
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from normlab.engine.training.moves import Moves
from normlab.engine.wording.plain_numbers import amount, decimal
from normlab.gui.look.canvas import BOLD, LINE, Canvas, Type, text_width
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.run_panels import RunPanels

_UP, _DOWN = QColor("#8E44AD"), QColor("#7FCB7A")  # They differ in lightness as well as in hue.
_GRID_SHARE = 0.76  # of a panel's width


def _is_finite(moves: Moves) -> bool:
    return math.isfinite(moves.typical) and math.isfinite(moves.push)


class MovesChart(RunPanels):
    title = "How each weight of one matrix has moved"
    question, name_type, gives_loss = "moves", Type(1.3, True), False
    panel_shape = 4.0

    def prepare(self) -> None:
        """The runs share their scales, so that smaller moves look paler."""
        super().prepare()
        answers = [run.answer for run in self.runs if run.answer and not run.answer.problem]
        known: list[Moves] = [each.value[0] for each in answers if _is_finite(each.value[0])]
        self._steps = max((each.step for each in answers), default=0)
        self._full_move = max((each.typical for each in known), default=0) or 1
        self._longest = max((float(np.abs(each.row_pushes).max()) for each in known), default=0)

    def heading(self) -> str:
        steps = f"{self._steps:,} step{'' if self._steps == 1 else 's'}"
        return (
            f"Each square is a weight of block {self.data.view.block}'s last matrix, after "
            f"{steps}. Purple went up, and green down."
        )

    def paint_panel(self, canvas: Canvas, box: QRectF, run: ShownRun, parts: list[Any]) -> None:
        moves: Moves = parts[0]
        if not (_is_finite(moves) and moves.typical):
            words = "Nothing has moved." if _is_finite(moves) else "Its numbers have overflowed."
            canvas.place(words, [(box.left(), box.top(), (0, 0))], self.theme.muted)
            return
        em, (rows, columns) = self.em, moves.corner.shape
        height = max(1, min(box.height() - (LINE + 0.4) * em, 0.4 * box.width()))
        grid = QRectF(box.left(), box.top(), _GRID_SHARE * box.width(), height)
        self._paint_grid(canvas, grid, moves)
        sums = QRectF(grid.right() + em, grid.top(), box.width() - grid.width() - em, height)
        self._paint_sums(canvas, sums, moves)
        moved = f"a weight moved by {decimal(moves.typical)}"
        agreed = f"{moves.agreement:.0%} of a row went the same way"
        self._caption(canvas, grid, f"{moved}, and {agreed}", moved)
        push = f"push {amount(moves.push)}"
        self._caption(canvas, sums, f"added up: {push}", push)
        shown = f"{rows} × {columns} of {moves.shape[0]} × {moves.shape[1]} weights are drawn."
        self.add_tooltip(grid, [run.tag, moved, agreed, shown])
        self.add_tooltip(sums, [run.tag, push, "A bar is what its row adds to the mean token."])

    def _caption(self, canvas: Canvas, above: QRectF, words: str, fewer: str) -> None:
        text = words if text_width(self.theme, words, BOLD) <= above.width() else fewer
        at = above.center().x(), above.bottom() + 0.25 * self.em, (0.5, 0)
        canvas.place(text, [at], None, BOLD)

    def _paint_grid(self, canvas: Canvas, grid: QRectF, moves: Moves) -> None:
        paper, up, down = (np.array(each.getRgb())[:3] for each in (self.theme.paper, _UP, _DOWN))
        shares = np.clip(moves.corner / self._full_move, -1, 1)[..., None]
        canvas.pixels(grid, paper + np.abs(shares) * (np.where(shares > 0, up, down) - paper))
        canvas.paint_with(None, Style(self.theme.rule, weight=0.25)).drawRect(grid)

    def _paint_sums(self, canvas: Canvas, box: QRectF, moves: Moves) -> None:
        pitch, middle = box.height() / len(moves.row_pushes), box.center().x()
        for row, push in enumerate(moves.row_pushes.tolist()):
            width = push / (self._longest or 1) * box.width() / 2
            bar = QRectF(middle, box.top() + (row + 0.1) * pitch, width, 0.8 * pitch)
            canvas.painter.fillRect(bar.normalized(), _UP if push > 0 else _DOWN)
        axis = Style(self.theme.muted, weight=0.25)
        canvas.line(axis, (middle, box.top()), (middle, box.bottom()))
