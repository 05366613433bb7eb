"""A token's length along each stack: every push adds to it, and every norm divides it.

The solid part of each column is the input itself, which is divided but never added to.
"""

import math
from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from normlab.engine.model.wiring import Wiring
from normlab.engine.training.close_up import CloseUp, Stack
from normlab.engine.wording.plain_numbers import amount, percentage
from normlab.engine.wording.sublayers import missing_skip_paths, stream_norms
from normlab.gui.look.canvas import BOLD, LINE, PLAIN_TYPE, Canvas, text_width, wrapped
from normlab.gui.look.theme import NORM_COLOUR, Style
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.flow_segments import sublayer_name
from normlab.gui.plots.signal_shapes import (
    paint_arrow,
    paint_chip,
    paint_result,
)
from normlab.gui.plots.sublayer_rows import CloseUpRows, problem_of

_RESULT_WIDTH, _CHIP_WIDTH = 10.0, 3.3  # ems
_SHARE_WIDTH = 4.6  # ems
_WORDS_HEIGHT = 6.6  # ems of each row that its plot does not get
_LEAST_SHARE = 0.2  # of the tallest plot's height


def divisions(stack: Stack) -> list[float]:
    """List each sublayer's divisor, then the final norm's. NaN means that nothing divides."""
    return [*stack.divisors.tolist(), stack.final_divisor]


def all_divisions(stack: Stack) -> list[float]:
    """Like `divisions`, with what a norm in the Skip socket divides by as well."""
    pairs = zip([*stack.skip_divisors.tolist(), math.nan], divisions(stack), strict=True)
    known = ([each for each in pair if not math.isnan(each)] for pair in pairs)
    return [math.prod(each) if each else math.nan for each in known]


def largest_size(stack: Stack) -> float:
    return float(max(1, stack.summed.max(), stack.entering.max()))


def summary(stack: Stack, wirings: Sequence[Wiring]) -> str:
    if missing := missing_skip_paths(wirings):
        return f"{missing}: the branch replaces the token"
    count = sum(not math.isnan(divisor) for divisor in (*stack.skip_divisors, *divisions(stack)))
    total = f"÷ {amount(stack.total_divisor)}"
    if count == 0 and any(map(stream_norms, wirings)):
        return "Center takes away what the tokens share, and nothing divides"
    if count == 0:
        return "the pushes add up, and nothing divides"
    if count == 1 and not math.isnan(stack.final_divisor):
        return f"the pushes add up, then one division: {total}"
    return f"{count} divisions multiply: {total} in all" if count > 1 else f"one division: {total}"


def _division_words(run: ShownRun, sublayer: int | None, divisor: float) -> str:
    norm = None if sublayer is None else run.history.plan.settings.wirings[sublayer].norm_at("out")
    if norm and norm.kind == "batchnorm":
        return f"BatchNorm divides each feature by its spread, {amount(divisor)} on average."
    return f"The norm divides by {amount(divisor)}."


class StackChart(CloseUpRows):
    title = "What each stack divides by, from input to output"

    def row_heights(self, room: float) -> list[float]:
        """The runs share one scale, so that equal pushes look equal, unless one would vanish."""
        if not self.roomy:
            return super().row_heights(room)
        tops = [
            largest_size(run.answer.value[0].stack) if run.answer and not problem_of(run) else 1
            for run in self.runs
        ]
        shares = [max(top, _LEAST_SHARE * max(tops)) for top in tops]
        words = _WORDS_HEIGHT * self.em
        return [words + (room - words * len(shares)) * share / sum(shares) for share in shares]

    def paint_row(self, canvas: Canvas, box: QRectF, run: ShownRun, seen: CloseUp) -> None:
        em, theme, stack = self.em, self.theme, seen.stack
        result = QRectF(box)
        result.setLeft(box.right() - _RESULT_WIDTH * em)
        self._paint_result(canvas, result, run, stack)
        box = box.adjusted(0, 0, -result.width(), 0)
        wirings = run.history.plan.settings.wirings
        words = summary(stack, wirings)
        weight = math.prod(abs(wiring.skip) for wiring in wirings)
        if weight not in (0, 1):
            words += f", against skip weights of × {amount(weight)}"
        self.add_tooltip(box, [run.tag, words])
        if text_width(theme, words, BOLD) > box.width():
            words = f"÷ {amount(stack.total_divisor)} in all" if weight else "no skip path"
        if not self.roomy:
            canvas.place(words, [(box.left(), box.center().y(), (0, 0.5))])
            return
        canvas.place(words, [(box.center().x(), box.bottom(), (0.5, 1))], None, BOLD)
        plot = box.adjusted(5.2 * em, 0.2 * em, 0, -4.4 * em)
        self._paint_sizes(canvas, plot, run, stack)
        self._paint_divisors(canvas, plot, stack)
        self._write_shares(canvas, plot, run, stack)

    def _paint_result(self, canvas: Canvas, box: QRectF, run: ShownRun, stack: Stack) -> None:
        """The divisions explain the input's share. The signal also has what the branches add."""
        em, theme, share = self.em, self.theme, percentage(stack.own_share)
        # The Signal view's own number, so that the two pictures agree.
        signals = run.repeats[0].signals(self.data.view.cursor)
        signal = f"signal {percentage(stack.signal if signals is None else signals[-1])}"
        remark = "Branches add differences too:"
        self.add_tooltip(
            box, [f"{run.tag}, at the output", f"{share} is the input", remark, signal]
        )
        lines = [*wrapped(theme, remark, box.width() - em), signal]
        if len(self.runs) == 1 and (spare := box.height() - (5.1 + LINE * len(lines)) * em) >= 0:
            box = QRectF(box.left(), box.top() + spare / 2, box.width(), 4.7 * em)
            for row, line in enumerate(lines):
                at = box.center().x(), box.bottom() + (0.4 + row * LINE) * em, (0.5, 0)
                canvas.place(line, [at], theme.muted)
        colour = theme.label_colour(self.run_styles[run.number])
        paint_result(canvas, box, share, "is the input", colour)

    def _write_shares(self, canvas: Canvas, plot: QRectF, run: ShownRun, stack: Stack) -> None:
        """Under each column that has room, say how much of it is the solid part."""
        em, colour = self.em, self.theme.label_colour(self.run_styles[run.number])
        pitch, y = plot.width() / (len(stack.own) + 1), plot.bottom() + 2.45 * em
        key = canvas.write("input", plot.left() - 0.4 * em, y, (1, 0.5), colour, BOLD)
        swatch = QRectF(key.left() - 1.1 * em, y - 0.4 * em, 0.8 * em, 0.8 * em)
        canvas.painter.fillRect(swatch, self.run_styles[run.number].colour)
        for index in range(0, len(stack.own), 2 * math.ceil(_SHARE_WIDTH * em / (2 * pitch))):
            share = stack.own[index] / stack.entering[index] if stack.entering[index] else 0
            at = plot.left() + (index + 0.5) * pitch, y, (0.5, 0.5)
            places = [at, (plot.left() + index * pitch, y, (0, 0.5))]
            canvas.place(percentage(share).replace("under ", "<"), places, colour, BOLD)

    def _paint_sizes(self, canvas: Canvas, plot: QRectF, run: ShownRun, stack: Stack) -> None:
        em, theme, colour = self.em, self.theme, self.run_styles[run.number].colour
        divisors, top = divisions(stack), largest_size(stack)
        pitch = plot.width() / len(divisors)
        weight = min(1, pitch / (1.5 * em))

        def height(size: float) -> float:
            return plot.bottom() - plot.height() * min(size / top, 1)

        entering, summed = ([*sizes, stack.summed[-1]] for sizes in (stack.entering, stack.summed))
        for index, (before, after, divisor) in enumerate(
            zip(entering, summed, divisors, strict=True)
        ):
            left, final = plot.left() + index * pitch, index == len(divisors) - 1
            divides = not math.isnan(divisor)
            if final and not divides:
                continue
            bar = QRectF(left + 0.06 * pitch, 0, 0.88 * pitch, 0)
            bar.setTop(height(before))
            bar.setBottom(plot.bottom())
            canvas.painter.fillRect(bar, theme.faded(colour, 0.3))
            bar.setTop(height(stack.own[min(index, len(stack.own) - 1)]))
            canvas.painter.fillRect(bar, colour)
            x = left + (0.3 if divides else 0.5) * pitch
            push = Style(theme.muted, weight=weight)
            paint_arrow(canvas, (x, height(before)), (x, height(after)), push)
            lines = [
                f"{run.tag}, {sublayer_name(index)}",
                f"A token has length {amount(before)}, and {amount(after)} after the push.",
            ]
            if final:
                lines = [f"{run.tag}, the final norm"]
            if divides:
                x, drop = left + (0.5 if final else 0.7) * pitch, Style(QColor(NORM_COLOUR))
                end = x, height(after / (divisor or 1))
                paint_arrow(canvas, (x, height(after)), end, drop._replace(weight=1.3 * weight))
                lines.append(_division_words(run, None if final else index, divisor))
            self.add_tooltip(QRectF(left, plot.top(), pitch, plot.height() + 2 * em), lines)
        line = Style(theme.faded(theme.ink, 0.5), (2, 2), 0.4)
        canvas.line(line, (plot.left(), height(1)), (plot.right(), height(1)))
        canvas.place("length 1", [(plot.left() - 0.4 * em, height(1), (1, 0.5))], theme.muted)
        canvas.place(amount(top), [(plot.left() - 0.4 * em, plot.top(), (1, 0))], theme.muted)

    def _paint_divisors(self, canvas: Canvas, plot: QRectF, stack: Stack) -> None:
        """Where there is no room for each, a chip holds the product of several."""
        divisors = all_divisions(stack)
        pitch = plot.width() / len(divisors)
        size = math.ceil(_CHIP_WIDTH * self.em / pitch)
        for first in range(0, len(divisors), size):
            group = divisors[first : first + size]
            if known := [divisor for divisor in group if not math.isnan(divisor)]:
                middle = plot.left() + (first + len(group) / 2) * pitch, plot.bottom() + self.em
                paint_chip(canvas, f"÷{amount(math.prod(known))}", middle, PLAIN_TYPE)
