"""For each run and setting: its best rate, largest working rate, edge and LR sensitivity."""

import math
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QTableView

from normlab.engine.studies.layout import LR, SEED, Index
from normlab.engine.studies.result import SweepResult, at
from normlab.gui.look.guarded import Guarded
from normlab.gui.plot_data import PlotData

_COLUMNS = {
    "run": "The run, and its value on each axis but the rate.",
    "outcomes": "How the seeds ended.",
    "best rate": "The rate with the lowest validation loss.",
    "largest working rate": "Of the sweep's own rates, the largest at which most seeds learn.",
    "edge": "Where learning ends, found by bisection for each seed: the range over the seeds.",
    "LR sensitivity": "How much worse than the best rate the average one is (Wortsman et al.).",
}
_MISSING = "–"
_ROWS_READ = 50  # to fit the columns
ModelIndex = QModelIndex | QPersistentModelIndex


class _Summaries(Guarded, QAbstractTableModel):
    """A row is worked out only when it is looked at."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.sweep: SweepResult | None = None
        self._shape: Index = (0,)
        self._rows: dict[int, tuple[str, ...]] = {}

    def show(self, sweep: SweepResult | None) -> None:
        self._rows = {}
        if sweep is not self.sweep:
            self.beginResetModel()
            self.sweep = sweep
            self._shape = at(at(sweep.layout.shape, LR, 1), SEED, 1) if sweep else (0,)
            self.endResetModel()

    def rowCount(self, _parent: ModelIndex | None = None) -> int:
        return math.prod(self._shape)

    def columnCount(self, _parent: ModelIndex | None = None) -> int:
        return len(_COLUMNS)

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole or not self.sweep:
            return None
        return self.row(index.row())[index.column()]

    def row(self, number: int) -> tuple[str, ...]:
        if self.sweep and number not in self._rows:
            series = tuple(map(int, np.unravel_index(number, self._shape)))
            summary = self.sweep.summarise(series)
            best, largest, sensitivity = summary.figures(_MISSING)
            tally = self.sweep.tally(series) or _MISSING
            edge = summary.edge or _MISSING
            self._rows[number] = summary.label, tally, best, largest, edge, sensitivity
        return self._rows[number]

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        name = list(_COLUMNS)[section]
        if role == Qt.ItemDataRole.DisplayRole:
            return name
        return _COLUMNS[name] if role == Qt.ItemDataRole.ToolTipRole else None


class SweepTable(QTableView):
    def __init__(self, data: PlotData) -> None:
        super().__init__()
        self._data = data
        self._shown = 0
        self._summaries = _Summaries(self)
        self.setModel(self._summaries)
        self.setAccessibleName("Sweep summary")
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)

    def refresh(self) -> None:
        sweep = self._data.sweep
        shown = len(sweep.cells) + len(sweep.edge_cells) if sweep else 0
        if (sweep, shown) != (self._summaries.sweep, self._shown):
            self._shown = shown
            self._summaries.show(sweep)
            if sweep:
                self._fit_columns(sweep)
            self.viewport().update()

    def _fit_columns(self, sweep: SweepResult) -> None:
        """Make each column as wide as its texts, and hide it if it has nothing to say."""
        count = self._summaries.rowCount()
        one_rate = sweep.layout.shape[LR] == 1
        rows = [*map(self._summaries.row, range(min(count, _ROWS_READ)))]
        narrowing = sweep.layout.grid.edge and count <= _ROWS_READ and sweep.next_edge_cells()
        settled = sweep.complete and count <= _ROWS_READ and not narrowing
        applies = {"run": True, "outcomes": one_rate, "edge": sweep.layout.grid.edge}
        for column, (name, texts) in enumerate(zip(_COLUMNS, zip(*rows, strict=True), strict=True)):
            # A column that is still to be filled keeps its place, so that the table holds still.
            empty = settled and set(texts) == {_MISSING}
            self.setColumnHidden(column, empty or not applies.get(name, not one_rate))
            widest = max(map(self.fontMetrics().horizontalAdvance, {name, *texts}))
            self.setColumnWidth(column, widest + 2 * self.fontMetrics().height())
