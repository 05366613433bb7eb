"""The Lab's fans: a row for each run, which opens as far as the tokens still differ."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF

from normlab.engine.training import textbook
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording.headline import Standing, standing
from normlab.engine.wording.plain_numbers import percentage
from normlab.gui.look.canvas import BOLD, LINE, Canvas, Type, text_width, wrapped
from normlab.gui.look.mathematics import Formula
from normlab.gui.look.theme import Medium, Style, Theme
from normlab.gui.plot_data import FEW_RUNS, PlotData, ShownRun
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.equations import equations_of, fitted_column
from normlab.gui.plots.signal_shapes import paint_arrow, paint_plain_fan, signal_left_words

_HEADING, _RESULT = Type(1.15, True), Type(1.5, True)
_MEANING = "A fan opens as far as the tokens still differ."
# These are in ems.
_LEAST_PITCH = 2.8
_LARGEST_RADIUS = 4.5
_TALL_ROW = 5.0  # A lower row has its number beside its fans, not under them.
_LOWEST_ROW = 1.3
_FREE_FOOT = 3.0  # The window lays a button over the corner.


class FanRow(NamedTuple):
    """Its measures are in pixels."""

    run: ShownRun
    style: Style
    box: QRectF
    floor: float  # the line on which the fans stand
    right: float  # where that line ends
    radius: float
    places: dict[int, float]  # of the fans, by block
    formula: Formula | None  # its equation, which stands above the fans


def evenly_spaced_blocks(depth: int, most: int) -> list[int]:
    """List at most `most` blocks, from the first to the last. With room for one, it is the last."""
    count = min(depth, most)
    if count <= 1:
        return [depth]
    return [1 + round(index * (depth - 1) / (count - 1)) for index in range(count)]


def has_equations(data: PlotData, theme: Theme) -> bool:
    """At the desk the Lab's sidebar has them, so only a lesson needs them here."""
    return theme.medium is not Medium.DESK or data.experiment.lesson is not None


class SignalRowsChart(Chart):
    title = "What still tells the tokens apart"

    def prepare(self) -> None:
        em, theme = self.em, self.theme
        runs = sorted(self.data.runs(), key=self._rank)
        crowded = has_equations(self.data, theme) and len(runs) > FEW_RUNS
        self._heading_type = BOLD if crowded else _HEADING
        self._heading = wrapped(theme, self.title, self.width(), self._heading_type)
        top = LINE * theme.px(self._heading_type.scale) * len(self._heading) + 0.4 * em
        lesson = self.data.experiment.lesson
        self._bottom = self.height() - ((0 if lesson else _FREE_FOOT) + LINE + 0.3) * em
        formulas: dict[int, Formula] = {}
        if has_equations(self.data, theme):
            formulas = self._formulas(self._bottom - top - _LOWEST_ROW * em * len(runs))
        room = self._bottom - top - sum(formula.height for formula in formulas.values())
        meaning = wrapped(theme, _MEANING, self.width())
        least = _TALL_ROW if formulas else 2.5
        self._meaning = meaning if room - LINE * em * len(meaning) >= least * em * len(runs) else ()
        top += LINE * em * len(self._meaning)
        height = max(1, room - LINE * em * len(self._meaning)) / len(runs)
        self._tall = height >= _TALL_ROW * em
        styles, self.rows = self.styles(self.data.race.experiment), []
        for run in runs:
            formula = formulas.get(run.number)
            box = QRectF(0, top + (formula.height if formula else 0), self.width(), height)
            self.rows.append(self._row(run, styles[run.number], box, formula))
            top = box.bottom()

    def _formulas(self, height: float) -> dict[int, Formula]:
        """Set each run's equation, by the run's number."""
        runs = self.data.runs()
        equations = equations_of([run.history.plan.settings for run in runs])
        alike = len(runs) > 1 and len(set(equations)) == 1  # Only their names tell them apart.
        equations = [
            equation.headed(run.tag) if alike or run.tag == f"#{run.number + 1}" else equation
            for run, equation in zip(runs, equations, strict=True)
        ]
        width = self.width()
        crowded = sum(equation.set_in(self.theme, width).height for equation in equations) > height
        if crowded and not self.data.has_typed_equations(self.data.race.experiment):
            return {}  # Published blocks are known by their names, and the fans come first.
        largest = 1.25 if len(runs) <= FEW_RUNS else 1
        formulas = fitted_column(equations, self.theme, width, height, largest)
        return {run.number: formula for run, formula in zip(runs, formulas, strict=True)}

    def _rank(self, run: ShownRun) -> tuple[int, float, int]:
        """The rows stand as the curves do, with the worst on top.

        Losses cross often, so they count only once the runs have ended.
        """
        history, data = run.history, self.data
        ended = data.race.finished and data.step == data.race.step
        loss = float(np.nan_to_num(history.mean_loss[-1])) if ended else 0
        return list(Standing).index(standing(history, data.view.cursor)), -loss, -run.number

    def _row(self, run: ShownRun, style: Style, box: QRectF, formula: Formula | None) -> FanRow:
        em = self.em
        beside = 0 if self._tall else text_width(self.theme, "<0.001% left", BOLD) + 0.5 * em
        width, under = max(em, box.width() - beside), 2.3 * em if self._tall else 0.2 * em
        most = min(8, int(width / (_LEAST_PITCH * em)))
        blocks = evenly_spaced_blocks(run.history.plan.settings.depth, most)
        pitch = width / len(blocks)
        radius = max(1, min(0.52 * pitch, box.height() - under - 0.5 * em, _LARGEST_RADIUS * em))
        floor = box.center().y() + (radius - under) / 2 + 0.1 * em
        places = {block: (index + 0.5) * pitch for index, block in enumerate(blocks)}
        return FanRow(run, style, box, floor, width, radius, places, formula)

    def annotate(self, canvas: Canvas) -> None:
        y = canvas.write_lines(self._heading, 0, 0.3 * self.em, None, self._heading_type)
        canvas.write_lines(self._meaning, 0, y + 0.1 * self.em, self.theme.muted)
        for row in self.rows:
            if row.formula:
                bottom = max(row.box.top(), row.floor - row.radius - 0.5 * self.em)
                colour = self.theme.label_colour(row.style)
                row.formula.paint(canvas, 0, bottom - row.formula.height, colour)
            if row.run.history.plan.settings.scripted:
                words = f"The {textbook.LABEL} has no tokens."
                canvas.place(words, [(0, row.box.center().y(), (0, 0.5))], self.theme.muted)
            else:
                self._paint_row(canvas, row)
        self._paint_direction(canvas)

    def _paint_row(self, canvas: Canvas, row: FanRow) -> None:
        """The fans stand on a line like the run's curve, so its dashes tell the run too."""
        history, cursor, tag = row.run.history, self.data.view.cursor, row.run.tag
        line = row.style._replace(weight=0.7 * row.style.weight)
        canvas.line(line, (0.2 * self.em, row.floor), (row.right - 0.2 * self.em, row.floor))
        self.add_tooltip(row.box, [tag, _MEANING])
        diverged = history.verdict(cursor) is Verdict.DIVERGED
        # What was last measured of a diverged run is from before it diverged.
        signals = None if diverged else history.signals(cursor)
        for block, x in row.places.items():
            if signals is None or math.isnan(signals[block]):
                canvas.dot(x, row.floor, row.style.colour)
                continue
            signal = float(signals[block])
            paint_plain_fan(canvas, (x, row.floor), row.radius, signal, row.style.colour)
            self.add_tooltip(
                QRectF(x - row.radius, row.floor - row.radius, 2 * row.radius, row.radius),
                [f"{tag}, after block {block}", f"signal {percentage(signal)}", _MEANING],
            )
        if diverged:
            self._write_result(canvas, row, "diverged")
        elif signals is not None:
            left = float(signals[-1])
            words = percentage(left) if math.isnan(left) else f"{percentage(left)} left"
            self.add_tooltip(self._write_result(canvas, row, words), signal_left_words(tag, left))

    def _write_result(self, canvas: Canvas, row: FanRow, words: str) -> QRectF:
        colour = self.theme.label_colour(row.style)
        if self._tall:
            y = row.floor + 0.45 * self.em
            return canvas.write(words, canvas.width, y, (1, 0), colour, _RESULT)
        y = row.box.center().y()
        return canvas.write(words.replace("under ", "<"), canvas.width, y, (1, 0.5), colour, BOLD)

    def _paint_direction(self, canvas: Canvas) -> None:
        em, muted, right = self.em, self.theme.muted, self.rows[0].right
        y = self._bottom + (0.3 + LINE / 2) * em
        depths = {row.run.history.plan.settings.depth for row in self.rows}
        if depths == {1}:
            canvas.place("block 1", [(right / 2, y, (0.5, 0.5))], muted)
            return
        last_name = f"block {depths.pop()}" if len(depths) == 1 else "last block"
        last = canvas.write(last_name, right, y, (1, 0.5), muted)
        if first := canvas.place("block 1", [(0, y, (0, 0.5))], muted):
            ends = (first.right() + 0.6 * em, y), (last.left() - 0.6 * em, y)
            if ends[0][0] < ends[1][0]:
                paint_arrow(canvas, *ends, Style(muted, weight=0.35))
