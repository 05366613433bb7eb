"""What a class is choosing between, for a question whose picture would be empty."""

import math
import re
from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QWidget

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import Work
from normlab.engine.studies.layout import as_swept, grid_of
from normlab.engine.studies.trained import trained_points
from normlab.engine.wording import labels
from normlab.engine.wording.equations import LATER_TOKENS
from normlab.engine.wording.names import plain_block, plain_value, slider_label
from normlab.engine.wording.parts import DrawnParts
from normlab.engine.wording.script import split_choice
from normlab.gui.look.canvas import LINE, Canvas, Painted, Type, text_width, wrapped
from normlab.gui.look.prose import Prose, fitted
from normlab.gui.look.theme import Style, Theme
from normlab.gui.plot_data import PlotData, is_its_equation, tags
from normlab.gui.plots.equations import equations_of, fitted_column
from normlab.gui.plots.wiring import paint_wirings

_CHOICE_TYPES = [Type(1.4, True), Type(1.2, True), Type(1, True), Type()]
_NAME_TYPES = [Type(1.3, True), Type(1.1, True), Type(1, True)]
_VALUE_TYPE, _ROW = Type(1.15), 2.1  # a swept value's type, and its row's height in ems
_LONG_CHOICE = 60  # characters; such choices stand one under another


def tiles(room: QRectF, count: int, most_columns: int, gap: float) -> list[QRectF]:
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    width, height = (room.width() + gap) / columns, (room.height() + gap) / rows
    return [
        QRectF(
            room.left() + index % columns * width,
            room.top() + index // columns * height,
            width - gap,
            height - gap,
        )
        for index in range(count)
    ]


class Ballot(Painted):
    def __init__(self, data: PlotData, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._data = data
        self.choices: tuple[str, ...] = ()  # lettered
        self.cards: dict[str, QRectF] = {}  # by letter, as last painted

    def _shown_runs(self) -> list[int]:
        experiment = self._data.experiment
        return [
            run for run in range(len(experiment.plans)) if run not in self._data.hidden(experiment)
        ]

    def run_named_by(self, choice: str) -> int | None:
        """The choices "pre-norm", "only pre-norm" and "pre-norm's" all name that run."""
        experiment = self._data.experiment
        name = re.sub(r"^only |['’]s$", "", split_choice(choice)[1].casefold())
        for run in self._shown_runs():
            if name in (tags(experiment)[run].casefold(), experiment.plans[run].name.casefold()):
                return run
        return None

    def paint(self, canvas: Canvas) -> None:
        em, runs, self.cards = canvas.em, self._shown_runs(), {}
        room, gap = QRectF(self.rect()).adjusted(2, 0.3 * em, -2, -0.4 * em), 0.7 * em
        grid = self._swept_values(room)
        plan = labels.plan_in_words(self._data.experiment, self._data.view.work, runs)
        if not grid and (lines := wrapped(self.theme, plan, room.width())[:3]):
            room.setBottom(room.bottom() - (LINE * len(lines) + 0.5) * em)
            canvas.write_lines(lines, room.left(), room.bottom() + 0.6 * em, self.theme.muted)
        self._paint_swept_values(canvas, room, grid)
        count, named = len(self.choices), [*map(self.run_named_by, self.choices)]
        long = any(len(choice) > _LONG_CHOICE for choice in self.choices)
        if set(named) >= set(runs) and count <= 4 and not long:
            spare = max(0, room.height() - 17 * em)
            room.adjust(0, spare / 3, 0, -2 * spare / 3)
            for choice, run, box in zip(
                self.choices, named, tiles(room, count, 4, gap), strict=True
            ):
                self._paint_card(canvas, box, choice, run)
                inside = box.adjusted(gap, 4.2 * em, -gap, -2 * gap)
                if run is not None:
                    self._paint_run(canvas, inside, run, runs)
            return
        if count:
            columns = 1 if long else 4
            height = min(0.6 * room.height(), 4.8 * em * math.ceil(count / columns))
            strip = QRectF(room.left(), room.bottom() - height, room.width(), height)
            boxes = tiles(strip, count, columns, gap / 2 if count > 8 else gap)
            for choice, run, box in zip(self.choices, named, boxes, strict=True):
                self._paint_card(canvas, box, choice, run)
            room.setBottom(strip.top() - gap)
        columns = 3 if len(runs) in (5, 6) else 4
        for run, box in zip(runs, tiles(room, len(runs), columns, gap), strict=True):
            self._paint_contender(canvas, box, run, runs)

    def _swept_values(self, room: QRectF) -> dict[str, list[str]]:
        """Give the values that a sweep will try, by their setting, if they all fit in the room."""
        if self._data.view.work is not Work.SWEEP:
            return {}
        rows = {
            slider_label(key): [plain_value(key, value) for value in values]
            for key, values in grid_of(as_swept(self._data.experiment)).axes.items()
            if len(values) > 1 and key != "seed"
        }
        em = self.theme.font_px
        widths = (self._row_width(values) + self._row_width([*rows]) for values in rows.values())
        fit = len(rows) * _ROW * em < room.height() / 4 and max(widths, default=0) < room.width()
        return rows if fit else {}

    def _row_width(self, words: Sequence[str]) -> float:
        return sum(
            text_width(self.theme, word, _VALUE_TYPE) + 1.5 * self.theme.font_px for word in words
        )

    def _paint_swept_values(self, canvas: Canvas, room: QRectF, rows: dict[str, list[str]]) -> None:
        """Paint a row for each setting at the top of `room`, and take that from it."""
        theme, em = self.theme, canvas.em
        indent = max((self._row_width([name]) for name in rows), default=0)
        widest = max(map(self._row_width, rows.values()), default=0)
        for name, values in rows.items():
            x, y = room.center().x() + (indent - widest) / 2, room.top() + _ROW * em / 2
            canvas.write(name, x - 0.7 * em, y, (1, 0.5), theme.ink, _VALUE_TYPE)
            for value in values:
                box = QRectF(x, y - 0.85 * em, self._row_width([value]) - 0.4 * em, 1.7 * em)
                canvas.rounded(box, theme.panel)
                canvas.write(value, box.center().x(), y, (0.5, 0.5), theme.ink, _VALUE_TYPE)
                x = box.right() + 0.4 * em
            room.setTop(room.top() + _ROW * em)

    def _style(self, run: int) -> Style:
        return self.theme.styles(self._data.experiment.plans)[run]

    def _paint_card(self, canvas: Canvas, box: QRectF, choice: str, run: int | None) -> None:
        theme, em, (letter, text) = self.theme, canvas.em, split_choice(choice)
        colour = theme.muted if run is None else theme.label_colour(self._style(run))
        self.cards[letter] = box
        canvas.rounded(box, theme.faded(colour, 0.05), Style(theme.faded(colour, 0.7), weight=0.5))
        height = box.height() if run is None else min(box.height(), 4.8 * em)
        middle, radius = box.top() + height / 2, min(0.9 * em, 0.45 * height)
        x = box.left() + 0.5 * em + radius
        canvas.paint_with(colour).drawEllipse(
            QRectF(x - radius, middle - radius, 2 * radius, 2 * radius)
        )
        canvas.write(letter, x, middle, (0.5, 0.5), theme.paper, Type(1.1, True))
        left = x + radius + 0.5 * em
        width = box.right() - left - 0.3 * em
        longest = max(text.replace("-", "- ").split() or [""], key=len)
        kinds = [kind for kind in _CHOICE_TYPES if text_width(theme, longest, kind) <= width]
        prose = fitted(text, theme, width, height - 0.3 * em, kinds or _CHOICE_TYPES[-1:])
        prose.paint(canvas, left, middle - prose.height / 2, theme.ink if run is None else colour)

    def _paint_contender(self, canvas: Canvas, box: QRectF, run: int, runs: Sequence[int]) -> None:
        theme, em, style = self.theme, canvas.em, self._style(run)
        name, colour = tags(self._as_trained())[run], theme.label_colour(style)
        spare = max(0, box.height() - 12 * em)
        box = box.adjusted(0.3 * em, spare / 2, -0.3 * em, -spare / 2)
        fitting = [kind for kind in _NAME_TYPES if text_width(theme, name, kind) <= box.width()]
        if is_its_equation(name, self._as_trained().plans[run]):
            name = ""
        heading = Prose(name, theme, box.width(), (fitting or _NAME_TYPES[-1:])[0], plain=True)
        heading.paint(canvas, box.center().x() - heading.width / 2, box.top(), colour)
        self._paint_run(
            canvas,
            box.adjusted(0, heading.height or 1.17 * theme.px(_NAME_TYPES[0].scale), 0, 0),
            run,
            runs,
        )

    def _as_trained(self) -> Experiment:
        """A sweep replaces some of the runs' own settings."""
        experiment = self._data.experiment
        if self._data.view.work is not Work.SWEEP:
            return experiment
        return trained_points(experiment, grid_of(as_swept(experiment)))[0]

    def _paint_equation(self, canvas: Canvas, box: QRectF, run: int, runs: Sequence[int]) -> float:
        """Write a typed equation at the top of the box, and return its height."""
        experiment = self._as_trained()
        if not self._data.has_typed_equations(experiment):
            return 0
        equations = equations_of([experiment.plans[each].settings for each in runs])
        room = box.height() - canvas.em
        formulas = [fitted_column([each], self.theme, box.width(), room)[0] for each in equations]
        own, colour = formulas[runs.index(run)], self.theme.label_colour(self._style(run))
        if own.height > room:
            return 0
        own.paint(canvas, box.center().x() - own.width / 2, box.top() + 0.2 * canvas.em, colour)
        return max(each.height for each in formulas if each.height <= room) + 0.2 * canvas.em

    def _contrast(self, run: int, runs: Sequence[int]) -> list[str]:
        """List what sets a run apart, but for what its equation shows."""
        experiment = self._as_trained()
        parts = labels.contrast(experiment, run, runs)
        if not self._data.has_typed_equations(experiment):
            return parts
        shown = plain_block(experiment.plans[run].settings), LATER_TOKENS
        return [part for part in parts if part not in shown]

    def _paint_run(self, canvas: Canvas, box: QRectF, run: int, runs: Sequence[int]) -> None:
        """Paint the run's block above what sets it apart. With no room, a stroke stands for it."""
        theme, em, style = self.theme, canvas.em, self._style(run)
        experiment = self._as_trained()
        box = box.adjusted(0, self._paint_equation(canvas, box, run, runs), 0, 0)
        words = [self._contrast(each, runs) for each in runs]
        texts = [wrapped(theme, ", ".join(parts), box.width()) for parts in words]
        if box.height() > 8 * em:  # There is room to start each part on its own line.
            texts = [
                tuple(line for part in parts for line in wrapped(theme, part, box.width()))
                for parts in words
            ]
        most_lines = min(max(map(len, texts)), max(0, int((box.height() / em - 1) / LINE)))
        free, middle = box.height() - LINE * em * most_lines, box.center().x()
        if free >= 3.2 * em and box.width() >= 8.5 * em:
            width, height = min(box.width(), 20 * em), min(free, 7.5 * em)
            top = box.top() + (free - height) / 2
            beside = [experiment.plans[each].settings for each in runs]
            named = DrawnParts(experiment.plans[run].settings, beside)
            paint_wirings(canvas, QRectF(middle - width / 2, top, width, height), named, style)
        else:
            top, height, reach = box.top(), min(free, 2 * em), min(0.35 * box.width(), 4 * em)
            y = top + height / 2
            canvas.line(style._replace(weight=1.6), (middle - reach, y), (middle + reach, y))
        lines = texts[runs.index(run)]
        for row, line in enumerate(lines if len(lines) <= most_lines else ()):
            canvas.write(line, middle, top + height + LINE * em * row, (0.5, 0), theme.ink)
