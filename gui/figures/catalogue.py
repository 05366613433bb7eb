"""Every figure that the window shows or exports, by name. A view's own has the view's name."""

from normlab.engine.base.values import format_number
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.settings.table import TEXTBOOK_STEPS
from normlab.engine.training import textbook
from normlab.gui.figures.blocks_figure import BlocksFigure
from normlab.gui.figures.equation_key import KeyedRun
from normlab.gui.figures.figure import ChartPlace, Entry, Figure
from normlab.gui.figures.lab_figure import LabFigure
from normlab.gui.figures.race_figures import (
    DropFigure,
    FlowFigure,
    HeatMapFigure,
    InsideFigure,
    LossFigure,
    ProfileFigure,
    TokensFigure,
)
from normlab.gui.figures.signal_figures import SignalFigure, SublayerFigure
from normlab.gui.figures.study_figures import (
    CellCurvesFigure,
    DepthFigure,
    MapFigure,
    SensitivityFigure,
    WholeProbeFigure,
)
from normlab.gui.plots.textbook_scores import TextbookChart


class TextbookFigure(Figure):
    show_in, subject = "textbook", f"The {textbook.LABEL}"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(TextbookChart)]

    def source(self) -> Experiment:
        return self.data.experiment

    def entries(self) -> list[Entry]:
        return []

    def keyed_runs(self) -> list[KeyedRun]:
        """It draws none of the runs."""
        return []

    def note(self) -> str:
        return (
            f"The rule of the {textbook.LABEL}: the loss shrinks a little at each step, except "
            "that post-norm's is made to grow at any rate above "
            f"{format_number(textbook.THRESHOLD)}."
        )

    def caption(self) -> str:
        return f"{TEXTBOOK_STEPS} steps · seed 0 · nothing is trained"


FIGURES: dict[str, type[Figure]] = {
    "train": LossFigure,
    "lab": LabFigure,
    "signal": SignalFigure,
    "sublayer": SublayerFigure,
    "flow": FlowFigure,
    "tokens": TokensFigure,
    "inside": InsideFigure,
    "profile": ProfileFigure,
    "heat-map": HeatMapFigure,
    "drop": DropFigure,
    "blocks": BlocksFigure,
    "depth": DepthFigure,
    "probe-all": WholeProbeFigure,
    "sweep": SensitivityFigure,
    "map": MapFigure,
    "sweep-curves": CellCurvesFigure,
    "textbook": TextbookFigure,
}
