"""For each block of a trained run, how much the loss rises without it."""

import math
from typing import Any

from PySide6.QtCore import QRectF

from normlab.engine.wording.verdict_sentences import format_loss
from normlab.gui.look.canvas import Canvas
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.run_panels import RunPanels


class DropCostChart(RunPanels):
    title, panel_shape = "The cost of leaving out each block", 9.0
    question = "drop"

    def heading(self) -> str:
        return "Rise in validation loss when one block is left out, by block."

    def waiting(self) -> str:
        if self.data.status:
            return "Measured when training stops."
        return (
            "Measuring. A large model takes a while."
            if self.data.race.has_large_runs
            else "Measuring."
        )

    def paint_panel(self, canvas: Canvas, box: QRectF, run: ShownRun, parts: list[Any]) -> None:
        known = [cost for each in self.runs if each.answer for cost in each.answer.value or ()]
        top = max([0.1, *filter(math.isfinite, known)])
        bars = [(str(block), cost, format_loss(cost)) for block, cost in enumerate(parts, start=1)]

        def words(index: int) -> list[str]:
            way = "falls" if parts[index] < 0 else "rises"
            change = f"The validation loss {way} by {format_loss(abs(parts[index]))}."
            return [f"{run.tag} without block {index + 1}", change]

        self.paint_bars(canvas, box, run, bars, top, words)
