"""The figure of how the runs' blocks are built."""

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.wording.labels import fairness
from normlab.gui.figures.equation_key import KeyedRun
from normlab.gui.figures.figure import ChartPlace, Entry, Figure
from normlab.gui.plots.block_diagram import BlockDiagrams
from normlab.gui.plots.parts_table import PartsTable


class BlocksFigure(Figure):
    show_in, subject = "blocks", "One sublayer"

    def places(self) -> list[ChartPlace]:
        return [ChartPlace(PartsTable if self.data.view.parts else BlockDiagrams)]

    def source(self) -> Experiment:
        return self.data.experiment

    def entries(self) -> list[Entry]:
        entries = [entry for entry in super().entries() if entry.text.startswith("#")]
        if self.data.view.parts and self.has_pretrained_runs():
            entries.append(Entry(fairness(self.source())))  # or only their parts seem to differ
        return entries

    def keyed_runs(self) -> list[KeyedRun]:
        """Each diagram has its equation."""
        return super().keyed_runs() if self.data.view.parts else []

    def recipe(self) -> Experiment:
        return super().recipe().pinned()

    def hint(self) -> str:
        if self.data.view.parts:
            return "Bold marks what changed."
        if self.has_pretrained_runs():
            return "A pretrained model's weights fix where its norms stand."
        return "" if self.theme.exporting else "Click a socket to put a norm in or take it out."
