"""A card for each run: its verdict, the sentence behind it, and a sample of its text."""

import html
import math
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from normlab.engine.experiments.view import Work
from normlab.engine.studies.layout import LR, RUN
from normlab.engine.wording.remarks import run_experiment_note
from normlab.engine.wording.verdict_sentences import explain, is_memorising, judged
from normlab.gui.look.canvas import (
    BOLD,
    LINE,
    MONO,
    PLAIN_TYPE,
    Canvas,
    Painted,
    text_width,
    wrapped,
)
from normlab.gui.look.theme import VERDICT_SIGNS, Theme
from normlab.gui.plot_data import PlotData
from normlab.gui.plots.sweep_slices import Slices

_NARROWEST = 19  # ems
_SENTENCE_LINES = 3
_WRITES = "writes: "


class Card(NamedTuple):
    heading: str
    colour: QColor
    sentence: str = ""
    sample: str = ""


def cards(data: PlotData, theme: Theme) -> list[Card]:
    if data.view.work is Work.SWEEP and (sweep := data.sweep):
        slices, styles = Slices(data, sweep, (LR,)), theme.styles(sweep.experiment.plans)
        return [
            Card(
                slices.name(number),
                styles[series[RUN]].colour,
                "Best rate {}; largest working rate {}.".format(
                    *sweep.summarise(slices.index(number, 0)).figures("unknown")
                ),
            )
            for number, series in enumerate(slices.series[:8])
        ]
    found, cursor, styles = [], data.view.cursor, theme.styles(data.race.experiment.plans)
    for run in data.runs() if data.view.work is Work.RACE else ():
        history, colour = run.history, styles[run.number].colour
        state = f"{VERDICT_SIGNS[history.verdict(cursor)]} {judged(run.repeats, cursor)}"
        if len(history) and run.baseline and is_memorising(history, run.baseline, cursor):
            state += ", memorising"
        # A crowded slide shows only the headings.
        tag = f"{run.tag} (experiment)" if run_experiment_note(history.plan) else run.tag
        if history.plan.settings.emulated and "emulated" not in tag:
            tag += " (emulated)"
        when = "" if cursor is None else f"At step {cursor}: "
        if len(run.repeats) > 1 and len(history):
            when += f"Seed {history.plan.settings.seed}: "
        sample = "".join(run.answer.value or ()) if run.answer and data.view.show == "train" else ""
        heading = f"{tag}: {state if len(history) else 'ready'}"
        found.append(Card(heading, colour, when + explain(history, run.baseline, cursor), sample))
    return found


class RunCards(Painted):
    """Where whole cards would crowd the plot it shows their headings, and the rest as a tip."""

    def __init__(self, data: PlotData, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(theme, parent)
        self._data, self.cards = data, list[Card]()
        self._columns, self._whole, self._heading_type = 1, True, BOLD

    def height_within(self, width: int, most: float) -> int:
        found = cards(self._data, self.theme)
        count, em = len(found), self.theme.font_px
        if found != self.cards:
            self.cards = found
            text = "\n".join(f"{card.heading}. {card.sentence}" for card in found)
            self.setAccessibleName(text)
            self.setToolTip(f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>")
            self.update()
        # Wide enough for the longest verdict, so that the cards hold still.
        seeds = " on 10 of 10" if self._data.race.experiment.repeats > 1 else ""
        names = (f"{card.heading.rpartition(': ')[0]}: ▼ collapsed{seeds}" for card in found)
        headings = [*names, *(card.heading for card in found)]
        # Plain type is narrower than bold, so it may leave room for another column.
        for whole, kind in ((True, BOLD), (False, BOLD), (False, PLAIN_TYPE)):
            self._whole, self._heading_type = whole, kind
            widest = max((text_width(self.theme, each, kind) for each in headings), default=0)
            narrowest = max(widest / em + 1.3, _NARROWEST if whole else 0)
            lines = _SENTENCE_LINES + 2 if whole else 1
            rows = math.ceil(count / max(1, int(width / (narrowest * em))))
            self._columns = math.ceil(count / max(rows, 1))
            if (height := rows * (lines * LINE + 0.6) * em) <= most:
                break
        return round(height)

    def paint(self, canvas: Canvas) -> None:
        theme, em, rows = self.theme, canvas.em, math.ceil(len(self.cards) / max(self._columns, 1))
        for index, card in enumerate(self.cards):
            width, height = (canvas.width + 0.3 * em) / self._columns, canvas.height / rows
            box = QRectF(
                index % self._columns * width,
                index // self._columns * height + 0.3 * em,
                width - 0.3 * em,
                height - 0.3 * em,
            )
            canvas.painter.fillRect(box, theme.panel)
            canvas.painter.fillRect(box.adjusted(0, 0, 0.25 * em - box.width(), 0), card.colour)
            x, room = box.left() + 0.6 * em, box.width() - 0.8 * em
            heading = wrapped(theme, card.heading, room, self._heading_type)[:1]
            y = canvas.write_lines(
                heading, x, box.top() + 0.15 * em, theme.legible(card.colour), self._heading_type
            )
            if self._whole:
                sentence = card.sentence
                lines = wrapped(theme, sentence, room)
                while len(lines) > _SENTENCE_LINES + 1 and ". " in sentence:
                    sentence = sentence.rsplit(". ", 1)[0] + "."
                    lines = wrapped(theme, sentence, room)
                canvas.write_lines(lines[: _SENTENCE_LINES + 1], x, y)
                if card.sample and len(lines) <= _SENTENCE_LINES:
                    left = room - text_width(theme, _WRITES, MONO)
                    sample = [_WRITES + wrapped(theme, card.sample.lstrip() or " ", left, MONO)[0]]
                    canvas.write_lines(
                        sample, x, y + _SENTENCE_LINES * LINE * em, theme.muted, MONO
                    )
