"""The figures of the forward pass: the signal along each stack, and one sublayer up close."""

from normlab.gui.figures.figure import ChartPlace
from normlab.gui.figures.race_figures import RaceFigure
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.signal import SignalChart
from normlab.gui.plots.sublayer import SublayerChart
from normlab.gui.plots.sublayer_stack import StackChart
from normlab.gui.plots.token_arrows import TokenArrowsChart
from normlab.gui.plots.weight_moves import MovesChart

_PIECES: dict[str, type[Chart]] = {"stack": StackChart, "moves": MovesChart}


class SignalFigure(RaceFigure):
    show_in, subject = "signal", "What still tells the tokens apart"

    def places(self) -> list[ChartPlace]:
        if self.data.view.piece == "arrows":
            return [ChartPlace(TokenArrowsChart)]
        if self.data.view.plain:
            return [ChartPlace(SignalChart)]
        return [ChartPlace(SignalChart), *self.loss_strip()]

    def hint(self) -> str:
        if self.data.view.piece == "arrows":
            return "Two tokens of held-out text, and the angle between them."
        return "A fan opens as far as the tokens still differ."


class SublayerFigure(RaceFigure):
    show_in, subject = "sublayer", "Up close"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(_PIECES.get(self.data.view.piece, SublayerChart))]
