"""The parameter form, built from the engine's table of settings. It shows only those that apply."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QFormLayout,
    QLabel,
    QMenu,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import Choice, Switch, format_value
from normlab.engine.experiments.experiment import REPEATS, Experiment
from normlab.engine.formats.experiment_file import parse_typed
from normlab.engine.model.architectures import PLAIN
from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.optimizing.schedules import end_that_gives
from normlab.engine.settings.table import LIVE_KEYS, SETTINGS, SHAPE_KEYS, Setting
from normlab.engine.training import textbook
from normlab.engine.wording.names import plain_name, plain_value
from normlab.engine.wording.option_help import option_help
from normlab.gui.look.theme import Theme
from normlab.gui.panels.equations import RunEquation
from normlab.gui.panels.fields import Choices, Field, RateSlider
from normlab.gui.panels.pretrained_choice import PretrainedChoice, with_run_added, without_model
from normlab.gui.panels.rate_offer import RateOffer
from normlab.gui.panels.run_list import RunList
from normlab.gui.panels.values_in_use import (
    is_part_way,
    keys_of_the_grid,
    standing_plan,
    value_in_use,
)
from normlab.gui.panels.widgets import (
    Disclosure,
    button,
    hold_unseen,
    plain_label,
    quiet_label,
    row_of,
)
from normlab.gui.state import steering
from normlab.gui.state.workspace import Workspace

GROUPS = {
    "Model": ("pretrained", "architecture", "placement", "equation", "depth"),
    "Training": (
        "lr",
        "schedule",
        "lr_end",
        "schedule_steps",
        "warmup",
        "steps",
        "seed",
        "repeats",
    ),
    "Optimiser": ("optimizer", *(key for key in LIVE_KEYS if key not in ("lr", "gradient_factor"))),
    "Parts of the block": (*(key for key in PLAIN if key != "placement"), "init"),
    "Size": ("width", "parametrization", "heads", "hidden", "context", "batch"),
    "Precision": ("precision", "master_weights"),
    "Text and model": ("text", "encoding", "held_out", "text_field", "text_limit", "model"),
    "Experiment": ("gradient_factor",),
}
_OPEN = ("Model", "Training")
_REPEATS = Setting(REPEATS, "Repeats", "Race each run on this many seeds.", None)
_ROWS = {**SETTINGS, "repeats": _REPEATS}
_WHEN_EMPTY = {"gradient_factor": "off"}
_SHOWN_AS = {"textbook": textbook.LABEL, "": "standard"}
_FIXED = "A pretrained model's weights fix its block and its size."
_FIXED_IN_SOME = f"{_FIXED} Choose another run under Runs to change that run's."


def _tip(key: str) -> str:
    return f"<qt>{_ROWS[key].help}<br><i>{key}</i>: {_ROWS[key].kind.describe()}</qt>"


class SettingsForm(QWidget):
    text_wanted = Signal()

    def __init__(self, workspace: Workspace, runs: RunList) -> None:
        super().__init__()
        self._workspace, self._runs = workspace, runs
        self._shown: object = None
        runs.scope_changed.connect(self._scope_changed)
        self.editors: dict[str, Field | Choices | QCheckBox] = {}
        self.headings: dict[str, Disclosure] = {}
        self._groups: dict[str, QWidget] = {}
        self._rows: dict[str, tuple[QFormLayout, QLabel]] = {}
        self.scope = quiet_label(wrap=True)
        self.slider = RateSlider()
        self.slider.moved_to.connect(lambda lr: self._commit("lr", repr(lr)))
        self.placements = QPushButton()
        self.placements.setAccessibleName("Placements")
        self.placements.setToolTip("Tick the placements to race.")
        menu = QMenu(self.placements, toolTipsVisible=True)
        self.placements.setMenu(menu)
        for placement in PLACEMENTS:
            toggle = partial(self._toggle_placement, placement)
            action = menu.addAction(plain_value("placement", placement), toggle)
            action.setCheckable(True)
            action.setToolTip(option_help("placement", placement))
        self.fixed_note = plain_label(wrap=True)
        self.equation = RunEquation(workspace)
        self.rate_offer = RateOffer(workspace)
        hold_unseen(
            self, self.slider, self.placements, self.fixed_note, self.equation, self.rate_offer
        )
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(3)
        self._layout.addWidget(self.scope)
        for name in GROUPS:
            heading = self.headings[name] = Disclosure(name, "Show or hide these settings.")
            heading.toggled.connect(partial(self._unfold, name))
            self._layout.addWidget(heading)

    def _unfold(self, name: str, shown: bool) -> None:
        heading = self.headings[name]
        if name not in self._groups:  # It is built on first use, which keeps the launch quick.
            self._groups[name] = self._form(GROUPS[name])
            self._layout.insertWidget(self._layout.indexOf(heading) + 1, self._groups[name])
        self._groups[name].setVisible(shown)
        self._shown = None
        self.refresh()

    def _form(self, keys: tuple[str, ...]) -> QWidget:
        page = QWidget()
        form = QFormLayout(page)
        form.setContentsMargins(4, 0, 0, 0)
        form.setVerticalSpacing(3)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for key in keys:
            if key == "equation":
                form.addRow(self.equation)
                continue
            label = plain_label(_ROWS[key].label)
            self.editors[key] = self._editor(key)
            self._rows[key] = (form, label)
            widgets: list[QWidget] = [self.editors[key]]
            label.setMinimumWidth(self.fontMetrics().horizontalAdvance("Initial weights *"))
            beside: dict[str, list[QWidget]] = {"lr": [self.slider], "placement": [self.placements]}
            widgets += beside.get(key, [])
            stretch = dict.fromkeys(widgets, 1)
            if key == "text":
                widgets.append(button("…", "Choose a text file.", self.text_wanted.emit))
                widgets[-1].setAccessibleName("Choose a text file")
            for widget in widgets:
                widget.setMinimumWidth(24)
            if key == "lr":  # Its slider must not cut off the exponent.
                widgets[0].setMinimumWidth(self.fontMetrics().horizontalAdvance("  8.88e-8  "))
            if key == "precision":  # In a narrow panel it takes a line, to show "(emulated)" whole.
                longest = f"{plain_value(key, 'bfloat16')} ▾▾▾▾"
                widgets[0].setMinimumWidth(self.fontMetrics().horizontalAdvance(longest))
                form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
            form.addRow(label, row_of(*widgets, stretch=stretch))
            if key == "pretrained":
                form.addRow(self.fixed_note)
            elif key == "optimizer":
                form.addRow(self.rate_offer)
        return page

    def _options(self, key: str) -> tuple[str, ...]:
        kind = _ROWS[key].kind
        if not isinstance(kind, Choice):
            return ()
        return ("", *kind.options) if key == "architecture" else kind.options

    def _editor(self, key: str) -> Field | Choices | QCheckBox:
        setting = _ROWS[key]
        tip = _tip(key)
        if key == "pretrained":
            return PretrainedChoice(setting.label, tip, self._choose_model)
        if options := self._options(key):
            names = (_SHOWN_AS.get(each) or plain_value(key, each) for each in options)
            choices = Choices(setting.label, tip, names)
            choices.set_tips(option_help(key, each) for each in options)
            choices.activated.connect(lambda index: self._commit(key, options[index]))
            return choices
        if isinstance(setting.kind, Switch):
            box = QCheckBox()
            box.setAccessibleName(setting.label)
            box.setToolTip(tip)
            box.clicked.connect(lambda: self._commit(key, format_value(box.isChecked())))
            return box
        field = Field(setting.label, tip, partial(self._commit, key))
        field.setPlaceholderText(_WHEN_EMPTY.get(key, "automatic"))
        return field

    def _scope_changed(self) -> None:
        if self._groups:
            self.refresh()
        for editor in self.editors.values():
            if isinstance(editor, Field):
                editor.revert()

    # From the form to the document

    def _commit(self, key: str, typed: str) -> bool:
        """An empty entry goes back to the shared value, or to the default."""
        workspace = self._workspace
        self._shown = None
        if key == "repeats":
            return self._workspace.edit(
                lambda experiment: replace(experiment, repeats=REPEATS.parse(key, typed or 1)),
                "Change of Repeats",
            )
        try:
            value = parse_typed(key, typed)[key] if typed.strip() else None
        except InputError as error:
            workspace.notice.emit(str(error))
            return False
        if key == "lr_end" and value and (step := self._last_scheduled_step()):
            s = standing_plan(workspace, key, self._runs.run_id).settings
            value = end_that_gives(value, s.schedule, s.lr, s.warmup, s.schedule_length, step)
        live = key in LIVE_KEYS and is_part_way(workspace, self._runs.run_id)
        accepted = steering.set_setting(workspace, key, value, self._runs.run_id)
        experiment = self._workspace.experiment
        own = [
            plan.name
            for plan, run in zip(experiment.plans, experiment.runs, strict=True)
            if key in run.overrides
        ]
        if accepted and own and self._runs.run is None and not live:
            workspace.notice.emit(
                f"These runs keep their own {key}: {', '.join(own)}. Choose one under "
                "Runs to change it."
            )
        return accepted

    def _choose_model(self, source: str | None) -> None:
        workspace = self._workspace
        run = self._runs.run
        self._shown = None
        document, text = workspace.document, "Change of Pretrained Model"
        if not source:
            workspace.edit(lambda now: without_model(now, run, document.versions()), text)
        else:
            replaces_all = run is None and "pretrained" not in workspace.experiment.shared
            if replaces_all and not workspace.presenting:
                document.keep_aside()  # Undo does not outlast the window.
            if workspace.edit(lambda now: now.with_pretrained(source, run), text) and replaces_all:
                workspace.notice.emit(
                    "The model takes the place of these runs, with its own size, rate and steps. "
                    "Choosing none brings them back."
                )
        self.refresh()

    def _toggle_placement(self, placement: str) -> None:
        def toggled(experiment: Experiment) -> Experiment:
            present = [
                i for i, plan in enumerate(experiment.plans) if plan.settings.placement == placement
            ]
            if present:
                return experiment.without_runs(present)
            return with_run_added(experiment, "placement", placement)

        self._shown = None
        self._workspace.edit(toggled, "Change of Placements")

    # From the document to the form

    def refresh(self) -> None:
        if not self._groups:  # They are built on first use, which keeps the launch quick.
            for name in _OPEN:
                self.headings[name].setChecked(True)
        experiment = self._workspace.experiment
        swept = keys_of_the_grid(self._workspace)
        shown = (experiment, self._runs.run, swept)
        if shown != self._shown:
            self._shown = shown
            self._show_settings(*shown)
        self._show_live_values()
        self._show_equation(swept)
        if "optimizer" in self._rows:
            self._rows["optimizer"][0].setRowVisible(self.rate_offer, self.rate_offer.refresh())

    def _show_equation(self, swept: set[str]) -> None:
        """An equation is one run's, so it needs that run to be chosen, or to be the only one."""
        run = 0 if len(self._workspace.experiment.runs) == 1 else self._runs.run
        if run is None or swept & {"equation", "placement"}:
            self.equation.put_away()
        else:
            self.equation.refresh(run, Theme.of(QApplication.palette()))

    def _value(self, key: str) -> Any:
        experiment = self._workspace.experiment
        if key == "repeats":
            return experiment.repeats
        if key == "architecture" and self._runs.run is None:
            return experiment.shared.get(key)
        plan = standing_plan(self._workspace, key, self._runs.run_id)
        if key == "lr_end" and (step := self._last_scheduled_step()):
            return float(f"{plan.rate_at(step):.3g}")
        return getattr(plan.settings, key)

    def _last_scheduled_step(self) -> int | None:
        """Where a change cuts the schedule short, the form shows the rate that it reaches."""
        plan = standing_plan(self._workspace, "lr_end", self._runs.run_id)
        cut, settings = plan.schedule_cut_at, plan.settings
        moving = cut is not None and cut > settings.warmup + 1 and not settings.lacks("lr_end")
        return cut - 1 if cut and moving else None

    def _label(self, key: str) -> str:
        if key == "lr_end" and (step := self._last_scheduled_step()):
            return f"Rate at {step + 1:,}"
        if key == "lr" and is_part_way(self._workspace, self._runs.run_id):
            return "Rate now"
        return _ROWS[key].label

    def _show_settings(self, experiment: Experiment, run: int | None, swept: set[str]) -> None:
        whom = "all runs" if run is None else f"{plain_name(experiment.plans[run])} alone"
        self.scope.setText(f"For {whom}")
        scope = range(len(experiment.runs)) if run is None else [run]
        sources = [experiment.plans[index].settings.pretrained for index in scope]
        fixed = ""
        if any(sources):
            fixed = _FIXED if all(sources) else _FIXED_IN_SOME
        self.fixed_note.setText(fixed)
        self._rows["pretrained"][0].setRowVisible(self.fixed_note, bool(fixed))
        for key, editor in self.editors.items():
            form, label = self._rows[key]
            value = self._value(key)
            if key in SHAPE_KEYS:
                editor.setEnabled(not fixed)
                editor.setToolTip(fixed or _tip(key))
            if isinstance(editor, PretrainedChoice):
                editor.show_sources(sources)
            elif isinstance(editor, Choices):
                places = {option: place for place, option in enumerate(self._options(key))}
                editor.setCurrentIndex(places.get(value or "", -1))  # An equation is no placement.
            elif isinstance(editor, QCheckBox):
                editor.setChecked(value)
            elif key not in LIVE_KEYS:
                editor.show_value(format_value(value))
            if key == "repeats":
                applies = run is None
            else:
                applies = any(not experiment.plans[i].settings.lacks(key) for i in scope)
            form.setRowVisible(label, applies and key not in swept)
            overridden = key != "placement" and any(
                key in experiment.runs[i].overrides for i in scope
            )
            label.setText(self._label(key) + (" *" if overridden else ""))
            label.setToolTip(_ROWS[key].help + (" (* overridden in a run)" if overridden else ""))
        placements = list(dict.fromkeys(plan.settings.placement for plan in experiment.plans))
        only = plain_value("placement", placements[0])
        self.placements.setText(only if len(placements) == 1 else f"{len(placements)} kinds")
        for action, placement in zip(self.placements.menu().actions(), PLACEMENTS, strict=True):
            action.setChecked(placement in placements)
        self.placements.setVisible(run is None)
        self.editors["placement"].setVisible(run is not None)

    def _show_live_values(self) -> None:
        """Part-way through a run, these fields follow the values in use."""
        workspace, run_id = self._workspace, self._runs.run_id
        for key in LIVE_KEYS:
            field = self.editors.get(key)
            if isinstance(field, Field) and not (field.hasFocus() and workspace.playback.playing):
                field.show_value(format_value(value_in_use(workspace, key, run_id)))
        if "lr" in self._rows:
            label = self._rows["lr"][1]
            label.setText(self._label("lr") + (" *" if label.text().endswith("*") else ""))
            self.slider.show_rate(value_in_use(workspace, "lr", run_id))
