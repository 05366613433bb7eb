"""The loss curves of the sweep cells in training, over faint ones of those just finished."""

from itertools import islice

import numpy as np

from normlab.engine.studies.cell import curve_spacing
from normlab.gui.look.theme import Style
from normlab.gui.plots.axes_chart import AxesChart
from normlab.gui.plots.axis import Axis

_MOST_FINISHED = 16


class CellCurvesChart(AxesChart):
    title = "Loss curves of the cells in training"

    def plot(self) -> None:
        span, top = 1, 5.0
        if sweep := self.data.sweep:
            recent = islice(reversed(sweep.cells.items()), _MOST_FINISHED)
            curves = {cell: result.curve for cell, result in recent} | sweep.training
            styles = self.styles(sweep.experiment)
            top = max(
                [top, *(1.2 * curve[0] for curve in curves.values() if curve and curve[0] < 10)]
            )
            for cell, curve in curves.items():
                steps, style = sweep.layout.settings(cell).steps, styles[cell.run]
                if cell not in sweep.training:
                    style = Style(self.theme.faded(style.colour, 0.55), weight=0.3)
                self.curve(np.arange(len(curve)) * curve_spacing(steps), curve, style, False)
                span = max(span, steps)
        title = "step" if self.height() > 9 * self.em else ""
        self.left = 3 * self.em
        self.x_axis = Axis(title, 0, span if span > 1 else 200, whole=True)
        self.y_axis = Axis("loss", 0, top)
