"""The form for a study's grid, with the time that it should take."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFormLayout, QVBoxLayout, QWidget

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import Choice, Switch, format_value
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.grid import AXES, DEFAULT_RATES, parse_axis
from normlab.engine.experiments.view import View
from normlab.engine.formats.experiment_file import parse_typed
from normlab.engine.settings.table import SETTINGS, Settings
from normlab.engine.studies.layout import LR, Layout, grid_of
from normlab.engine.studies.sweep import estimate_seconds
from normlab.engine.text.corpus import slow_to_load
from normlab.gui.look.theme import Theme
from normlab.gui.panels.fields import Choices, Field
from normlab.gui.panels.widgets import (
    ActionButton,
    hold_unseen,
    menu_button,
    plain_label,
    quiet_label,
    row_of,
)
from normlab.gui.plots.sweep_slices import axes_on_show, plotted_axes
from normlab.gui.state import steering
from normlab.gui.state.studies import AnyStudy, format_duration
from normlab.gui.state.workspace import Workspace

_TIP = (
    "A list (2, 6, 12), a range (2 to 8), or a range with its count (1e-5 to 0.1 x 9). Empty: "
    "each run's own."
)
_LADDERS = {  # what an axis begins with
    "lr": DEFAULT_RATES,
    "depth": (2, 6, 12),
    "seed": (0, 1, 2),
    "warmup": (0, 10, 30, 100),
    "width": (16, 32, 64),
    "heads": (1, 2, 4),
    "batch": (4, 16, 64),
    "context": (8, 16, 32),
    "beta1": (0.0, 0.9, 0.99),
    "beta2": (0.9, 0.99, 0.999),
    "eps": (1e-12, 1e-8, 1e-4),
    "clip": (0.0, 0.1, 1.0),
    "weight_decay": (0.0, 0.01, 0.1, 1.0),
}
_USUAL_AXES = ("depth", "warmup", "width", "batch")


def starting_values(key: str, settings: Settings) -> tuple[Any, ...]:
    kind = SETTINGS[key].kind
    if isinstance(kind, Choice):
        return kind.options
    if isinstance(kind, Switch):
        return False, True
    if key == "encoding":
        return (settings.encoding or "utf-8",)
    return _LADDERS.get(key, (settings.in_effect(key),))


class GridForm(QWidget):
    def __init__(
        self, workspace: Workspace, study: AnyStudy, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._study = study
        self._sweeping = study is workspace.sweep
        self._shown: object = None
        self.fields: dict[str, Field] = {}
        self._rows = QFormLayout(verticalSpacing=3)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._rows.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
        self.add = menu_button("+ Sweep also", "Add an axis for any setting.")
        self.add.setObjectName("link")
        self.add.setAccessibleName("Sweep also")
        for key in _USUAL_AXES:
            self.add.menu().addAction(SETTINGS[key].label, partial(self.add_axis, key))
        others = self.add.menu().addMenu("Another Setting")
        for key in sorted(AXES.keys() - _USUAL_AXES, key=lambda key: SETTINGS[key].label.lower()):
            others.addAction(SETTINGS[key].label, partial(self.add_axis, key))
        self.axes = {
            name: Choices(f"{title} axis", f"What goes {title.lower()} the plot.")
            for name, title in (("x", "Across"), ("y", "Up"))
        }
        for name, choices in self.axes.items():
            choices.activated.connect(partial(self._axis_chosen, name))
        self.estimate = quiet_label(wrap=True)
        self.estimate.setAccessibleName("Estimate")
        self._keys: list[str] = []
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(plain_label("Sweep over" if self._sweeping else "Measure at", bold=True))
        layout.addLayout(self._rows)
        if self._sweeping:
            layout.addWidget(row_of(self.add))
            layout.addWidget(row_of(*self.axes.values()))
            layout.addWidget(row_of(ActionButton(actions["edge"])))
            layout.addWidget(self.estimate)
        else:
            hold_unseen(self, self.add, *self.axes.values(), self.estimate)

    def add_axis(self, key: str) -> None:
        """Add an axis and focus its field, so that typed values are not taken for commands."""
        workspace = self._workspace
        grid = grid_of(self._study.experiment())
        if key not in grid.axes:
            if not steering.set_axis(
                workspace, key, starting_values(key, workspace.experiment.plans[0].settings)
            ):
                return
            workspace.look(y="" if key == "seed" else key)
        self.refresh()
        self.fields[key].setFocus()
        self.fields[key].selectAll()

    def _axis_chosen(self, name: str, index: int) -> None:
        key = self._keys[index]
        other = "y" if name == "x" else "x"
        chosen = {name: key}
        if getattr(self._workspace.data.view, other) == key:  # It cannot be on both axes.
            chosen[other] = ""
        self._workspace.look(**chosen)

    def _commit(self, key: str, typed: str) -> bool:
        try:
            values = parse_axis(key, typed)
            if key == "text":
                values = tuple(parse_typed(key, value)[key] for value in values)
        except InputError as error:
            self._workspace.notice.emit(str(error))
            return False
        return steering.set_axis(self._workspace, key, values)

    def refresh(self) -> None:
        view, workspace = self._workspace.data.view, self._workspace
        shown = (workspace.data.experiment, view.x, view.y, view.show, workspace.playback.reading)
        if shown == self._shown:
            return
        self._shown = shown
        experiment = self._study.experiment()
        grid = grid_of(experiment)
        values = {**{key: (value,) for key, value in grid.fixed.items()}, **grid.axes}
        keys = dict.fromkeys(
            ["lr", *grid.axes, "seed", "steps", *grid.fixed]
            if self._sweeping
            else ["depth", "seed"]
        )
        for key in keys:
            if key not in self.fields:
                self.fields[key] = Field(SETTINGS[key].label, _TIP, partial(self._commit, key))
                if key == "lr":  # Its list is long, so it takes a line of its own.
                    self.fields[key].setMinimumWidth(Theme().px(15))
                self.fields[key].setPlaceholderText("each run's own")
                self._rows.addRow(plain_label(SETTINGS[key].label), self.fields[key])
            separator = "; " if key in ("text", "equation") else ", "
            self.fields[key].show_value(separator.join(map(format_value, values.get(key, ()))))
        for key, field in self.fields.items():
            self._rows.setRowVisible(field, key in keys)
        if self._sweeping:
            self._show_tools(experiment, view)

    def _show_tools(self, experiment: Experiment, view: View) -> None:
        try:
            layout = Layout(experiment)
            self._keys = [key for key in layout.keys if key not in ("run", "seed")]
            places = plotted_axes(layout, view)
            if view.plot == "edge" and view.show == "sweep":  # The rate then goes up.
                places = axes_on_show(layout, view, "sweep")[0], LR
            for (name, choices), place in zip(self.axes.items(), places, strict=True):
                choices.set_options(
                    [f"{'→' if name == 'x' else '↑'} {SETTINGS[key].label}" for key in self._keys]
                )
                choices.setCurrentIndex(self._keys.index(layout.keys[place]))
                choices.setVisible(
                    len(layout.grid.axes.keys() - {"seed"}) > 1
                    and (name == "x" or view.show == "map")
                )
            slow = any(map(slow_to_load, layout.corners(["text"])))
            self.estimate.setText(
                f"{layout.size:,} cells"
                + ("" if slow else f", about {format_duration(estimate_seconds(layout))}")
            )
        except InputError as error:
            self.estimate.setText(f"It cannot run: {error}")
