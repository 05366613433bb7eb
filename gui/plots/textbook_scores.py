"""The textbook model (scripted) alone: its stability scores at its own six rates."""

import math

import numpy as np
from PySide6.QtCore import QPointF

from normlab.engine.experiments.grid import DEFAULT_RATES
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording.plain_numbers import decimal
from normlab.gui.look.canvas import Canvas
from normlab.gui.look.theme import Style
from normlab.gui.plots.axes_chart import AxesChart, EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.sensitivity import textbook_scores

_NAMES = "pre-norm", "post-norm"


class TextbookChart(AxesChart):
    title = "The scripted textbook model's scores"

    def plot(self) -> None:
        ticks = [(math.log10(rate), decimal(rate, 3)) for rate in DEFAULT_RATES]
        self.x_axis = Axis(
            "learning rate", ticks[0][0] - 0.25, ticks[-1][0] + 0.2, True, ticks=ticks
        )
        self.y_axis = Axis("stability score, 1/(1 + loss)", -0.04, 0.75)
        self.make_room_for(["scripted post"])
        self._places = np.log10(DEFAULT_RATES)
        self._scores = [
            (textbook_scores(placement, DEFAULT_RATES), Style(self.theme.colour(placement), dashes))
            for placement, dashes in (("pre", ()), ("post", (3, 2)))
        ]
        for scores, style in self._scores:
            self.curve(DEFAULT_RATES, scores, style)

    def annotate(self, canvas: Canvas) -> None:
        ends = [
            EndLabel(self.frame.right(), self.up(scores[-1]), f"scripted {placement}", style)
            for placement, (scores, style) in zip(("pre", "post"), self._scores, strict=True)
        ]
        self.label_ends(canvas, ends)
        for scores, style in self._scores:
            for x, y, score in zip(self.across(self._places), self.up(scores), scores, strict=True):
                canvas.verdict(x, y, Verdict.LEARNING if score else Verdict.DIVERGED, style.colour)
                canvas.place(f"{score:.2f}", [(x, y - 0.6 * self.em, (0.5, 1))], backed=True)

    def reading_at(self, pointer: QPointF) -> list[str]:
        nearest = int(abs(self._places - self.x_at(pointer)).argmin())
        return [
            f"scripted stability score at learning rate {decimal(DEFAULT_RATES[nearest], 3)}",
            *(
                f"{name}: {scores[nearest]:.2f}"
                for name, (scores, _) in zip(_NAMES, self._scores, strict=True)
            ),
        ]
