"""An experiment: shared settings, the runs that override them, and how to show the result.

Everything here is immutable. Edits give a new experiment, and raise InputError if it is not valid.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

from normlab.engine.base.errors import InputError, located, shown
from normlab.engine.base.values import Number
from normlab.engine.experiments.distinguishing import distinguishing_keys
from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.lesson import Lesson
from normlab.engine.experiments.plan import Change, Ghost, RunPlan, moved_seed
from normlab.engine.experiments.view import Export, View
from normlab.engine.model.architectures import PLAIN
from normlab.engine.pretrained.releases import RELEASES
from normlab.engine.settings import custom_placement
from normlab.engine.settings.borrowed import translate
from normlab.engine.settings.borrowed_training import ACCUMULATION
from normlab.engine.settings.equation_kinds import OWN, part_for
from normlab.engine.settings.spelling import ignored_keys, parse_settings
from normlab.engine.settings.table import (
    BUILT_IN_TEXT,
    PRETRAINED_DEFAULTS,
    SETTINGS,
    SHAPE_KEYS,
    WIRING_KEYS,
    Settings,
    check_settings,
    display_value,
    layered,
)
from normlab.engine.settings.typed_table import TypedTable
from normlab.engine.text.corpus import load_corpus

MAX_RUNS = 8
MAX_GHOSTS = 16
MAX_REPEATS = 10


@dataclass(frozen=True)
class RunSpec:
    name: str = ""  # empty: named after its architecture, placement or equation
    overrides: Mapping[str, Any] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    incidents: tuple[Incident, ...] = ()  # in order of step
    # The id stays the same through renaming, editing and removing runs. It is never stored.
    id: int = field(default_factory=count(1).__next__, compare=False, repr=False)


def implied_runs(shared: Mapping[str, Any]) -> tuple[RunSpec, ...]:
    """Return the runs of a file that lists none."""
    if shared.keys() & {*WIRING_KEYS, "architecture", "pretrained"}:
        return (RunSpec(),)
    return RunSpec(overrides={"placement": "pre"}), RunSpec(overrides={"placement": "post"})


@dataclass(frozen=True)
class Experiment:
    shared: Mapping[str, Any] = field(default_factory=dict)
    runs: tuple[RunSpec, ...] = implied_runs({})
    title: str = ""
    grid: Grid | None = None
    ghosts: tuple[Ghost, ...] = ()
    view: View = View()
    lesson: Lesson | None = None
    repeats: int = 1
    export: Export | None = None
    remarks: tuple[str, ...] = field(default=(), compare=False)  # from reading its file

    def __post_init__(self) -> None:
        if not 1 <= len(self.runs) <= MAX_RUNS:
            raise InputError(f"an experiment has 1 to {MAX_RUNS} runs, not {len(self.runs):,}")
        if len(self.ghosts) > MAX_GHOSTS:
            raise InputError(f"an experiment has at most {MAX_GHOSTS} ghosts")
        _ = self.plans  # Building them checks them.

    @cached_property
    def plans(self) -> tuple[RunPlan, ...]:
        taken = [run.name for run in self.runs if run.name]
        if repeated := [name for name in taken if taken.count(name) > 1]:
            raise InputError(f"two runs have the name {shown(repeated[0])}")
        plans = []
        unnamed: dict[str, list[int]] = defaultdict(list)  # by kind
        for number, run in enumerate(self.runs, start=1):
            own = run.overrides
            with located(f"run {number}") if own.keys() - {"placement"} else nullcontext():
                settings = self.settings_of(number - 1)
            kind = own.get("architecture")
            if not kind and not own.keys() & WIRING_KEYS:
                kind = settings.architecture
            if settings.pretrained:
                kind = display_value("pretrained", settings.pretrained)[:76]
            kind = kind or settings.block_name
            name = run.name or free_name(kind, taken)
            taken.append(name)
            plans.append(RunPlan(name, settings, run.changes, run.incidents))
            if not run.name:
                unnamed[kind].append(number - 1)
        swept = self.grid.axes if self.grid else {}
        for alike in unnamed.values():
            owned = [self.runs[index].overrides.keys() - swept.keys() for index in alike]
            distinguishing = distinguishing_keys([plans[index].settings for index in alike], owned)
            for index, keys in zip(alike, distinguishing, strict=True):
                plans[index] = replace(plans[index], known_by=keys)
        return tuple(plans)

    @cached_property
    def trial_plans(self) -> tuple[RunPlan, ...]:
        """The plans that are trained: each run's repeats, side by side."""
        return tuple(plan.reseeded(k) for plan in self.plans for k in range(self.repeats))

    @property
    def steps(self) -> int:
        return max(plan.settings.steps for plan in self.plans)

    @property
    def all_settings(self) -> list[Settings]:
        """The settings of the runs and of the ghosts."""
        return [plan.settings for plan in (*self.plans, *(ghost.plan for ghost in self.ghosts))]

    @property
    def validates_rarely(self) -> bool:
        """A lesson spends no time on a validation curve that it does not show."""
        return self.lesson is not None and not self.view.validation

    def pretrained_used(self, with_grid: bool = True) -> set[str]:
        """The released models and the folders that it starts from."""
        used = {settings.pretrained for settings in self.all_settings if settings.pretrained}
        if with_grid and self.grid:
            used.update(self.grid.axes.get("pretrained", ()))
        return used

    def releases_used(self, with_grid: bool = True) -> list[str]:
        used = self.pretrained_used(with_grid)
        return [name for name in RELEASES if name in used]

    def index_of(self, run_id: int | None) -> int | None:
        return next((index for index, run in enumerate(self.runs) if run.id == run_id), None)

    def settings_of(self, run: int, overriding: Mapping[str, Any] | None = None) -> Settings:
        """Return a run's settings, as they would be once overridden with these checked values."""
        values = overriding or {}
        return Settings.from_values(layered(self._shared_at(values), self._own_at(run, values)))

    def _shared_at(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return _updated(self.shared, _for_all_runs(values))

    def _own_at(self, run: int, values: Mapping[str, Any]) -> dict[str, Any]:
        common = _for_all_runs(values)
        own = _without_conflicts(self.runs[run].overrides, common)
        if len(common) == len(values):
            return own
        equation = part_for(values["equation"], run, len(self.runs))
        return own if equation == OWN else _updated(own, {"equation": equation})

    def at_point(self, values: Mapping[str, Any]) -> "Experiment":
        """Return the runs as a sweep trains them at these checked values: incidents, no changes."""
        runs = tuple(
            replace(run, overrides=self._own_at(index, values), changes=())
            for index, run in enumerate(self.runs)
        )
        return Experiment(self._shared_at(values), runs)

    def with_settings(self, values: Mapping[str, object], run: int | None = None) -> "Experiment":
        """Change the shared settings, or one run's own. A value of None removes a setting."""
        own = {} if run is None else self.runs[run].overrides
        clean = dict.fromkeys(values) | check_settings(values)
        if run is None:
            return replace(self, shared=_updated(self.shared, clean))
        return self.with_run(run, overrides=_updated(own, clean))

    def overridden(self, values: Mapping[str, object]) -> "Experiment":
        """Set these for every run, whatever the runs or the grid say. Borrowed names will do."""
        keys = {typed: custom_placement.custom_key(typed, raw) for typed, raw in values.items()}
        if custom := {key: values[typed] for typed, key in keys.items() if key}:
            others = {typed: raw for typed, raw in values.items() if not keys[typed]}
            return self.overridden(others)._with_custom_placement(custom)
        shared = TypedTable(self.shared)
        typed = TypedTable(values, shared, [TypedTable(run.overrides, shared) for run in self.runs])
        table, notes = translate(typed)
        repeats = REPEATS.parse("repeats", table.pop("repeats", self.repeats))
        clean = parse_settings(table)
        if (key := typed.find(ACCUMULATION)) and not typed.key_for("batch"):
            notes.append(f"{key} multiplies the experiment's whole batch, to {clean['batch']}.")
        remarks = (*self.remarks, *notes, *ignored_keys(table))
        return replace(self._for_every_run(clean), repeats=repeats, remarks=remarks)

    def _with_custom_placement(self, given: Mapping[str, object]) -> "Experiment":
        kinds = custom_placement.KINDS
        values = {key: kinds[key].parse(key, raw) for key, raw in given.items() if raw is not None}
        experiment = self
        for index, plan in enumerate(self.plans):
            if equation := custom_placement.overriding_equation(plan.settings, values):
                experiment = experiment.with_settings({"equation": equation}, index)
                run = self.runs[index]
                if "placement" in values and not (run.name or "architecture" in run.overrides):
                    name = free_name(
                        custom_placement.CUSTOM, [each.name for each in experiment.runs]
                    )
                    experiment = experiment.with_run(index, name=name)
        if experiment is self:
            return replace(self, remarks=(*self.remarks, *map(custom_placement.idle_note, values)))
        return replace(experiment, grid=_without_axes(self.grid, WIRING_KEYS))

    def _for_every_run(self, clean: dict[str, Any]) -> "Experiment":
        around = dict(self.shared)
        for run in self.runs:
            around |= run.overrides
        if clean.get("schedule") == "ramp" and around.get("lr_end") == 0:
            clean.setdefault("lr_end", None)  # That was the end of a decay, and no ramp's.
        runs = tuple(
            replace(run, overrides=_without_conflicts(run.overrides, clean)) for run in self.runs
        )
        if clean.keys() & {"pretrained", "equation"} and self.runs == implied_runs({}):
            runs = implied_runs(clean)
        grid = _without_axes(self.grid, _replaced_by(clean))
        return replace(self, shared=_updated(self.shared, clean), runs=runs, grid=grid)

    def with_pretrained(self, source: str, run: int | None = None) -> "Experiment":
        """Choose a pretrained model, and remove the settings that it brings itself.

        Chosen for all runs, it leaves one run. Chosen for one, the others keep the settings that
        they shared with it.
        """
        brought = (*SHAPE_KEYS, *PRETRAINED_DEFAULTS, "model")
        shared = _updated(self.shared, dict.fromkeys(brought))
        chosen = dict.fromkeys(brought) | check_settings({"pretrained": source})
        if run is None:
            return replace(self, shared=_updated(shared, chosen), runs=(RunSpec(),))
        given_up = {key: value for key, value in self.shared.items() if key not in shared}
        runs = [replace(each, overrides=layered(given_up, each.overrides)) for each in self.runs]
        runs[run] = replace(runs[run], overrides=_updated(runs[run].overrides, chosen))
        return replace(self, shared=shared, runs=tuple(runs))

    def with_run(self, index: int, **changed: Any) -> "Experiment":
        runs = list(self.runs)
        runs[index] = replace(runs[index], **changed)
        return replace(self, runs=tuple(runs))

    def with_new_run(self, **overrides: str) -> "Experiment":
        """Add a run, which takes the mid-run changes and incidents that all the others have."""
        changes = set.intersection(*(set(run.changes) for run in self.runs))
        incidents = set.intersection(*(set(run.incidents) for run in self.runs))
        new = RunSpec("", overrides, tuple(sorted(changes)), tuple(sorted(incidents)))
        return replace(self, runs=(*self.runs, new))

    def with_copy_of(self, index: int) -> "Experiment":
        run = self.runs[index]
        name = run.name and free_name(run.name[:76], [plan.name for plan in self.plans])
        copy = RunSpec(name, run.overrides, run.changes, run.incidents)
        return replace(self, runs=(*self.runs, copy))

    def without_runs(self, indices: Collection[int]) -> "Experiment":
        return replace(self, runs=tuple(run for i, run in enumerate(self.runs) if i not in indices))

    def with_changes(self, changes: Iterable[tuple[Change, ...]]) -> "Experiment":
        """Replace the mid-run changes, given one tuple for each run."""
        runs = (replace(run, changes=own) for run, own in zip(self.runs, changes, strict=True))
        return replace(self, runs=tuple(runs))

    def with_incidents(self, incidents: Iterable[Iterable[Incident]]) -> "Experiment":
        """Replace the incidents, given those of each run, in any order."""
        pairs = zip(self.runs, incidents, strict=True)
        runs = (replace(run, incidents=tuple(sorted(set(own)))) for run, own in pairs)
        return replace(self, runs=tuple(runs))

    def reseeded(self, shift: int) -> "Experiment":
        """Move every seed on by `shift` whole sets of repeats, or of a grid's seeds."""
        by = shift * self.repeats
        experiment = self.with_settings({"seed": moved_seed(self.shared.get("seed", 0), by)})
        for index, run in enumerate(self.runs):
            if "seed" in run.overrides:
                experiment = experiment.with_settings(
                    {"seed": moved_seed(run.overrides["seed"], by)}, index
                )
        if grid := self.grid:
            seeds = [moved_seed(seed, shift * len(grid.seed)) for seed in grid.seed]
            experiment = replace(experiment, grid=grid.with_axis("seed", seeds))
        return experiment

    def pinned(self) -> "Experiment":
        """Record the hash of each text file, so that a changed text is noticed later."""
        experiment = self
        for index, plan in enumerate(self.plans):
            if plan.settings.text != BUILT_IN_TEXT and not plan.settings.scripted:
                digest = {"text_sha256": load_corpus(plan.settings).sha256}
                own = self.runs[index].overrides.keys() & {"text", "encoding"}
                experiment = experiment.with_settings(digest, index if own else None)
        return experiment


REPEATS = Number(1, MAX_REPEATS, whole=True)


def _updated(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge changes into settings, in the table's order. A value of None removes a setting."""
    merged = dict(values)
    if changes.keys() & {"text", "encoding"}:
        merged["text_sha256"] = None  # The hash was of the old text.
    if values.get("text_sha256") and "text" in changes:
        old, new = (display_value("text", each.get("text")) for each in (values, changes))
        if old != new:  # A stored run's split follows its text to another folder, and no further.
            merged["held_out"] = None
    if any(map(changes.get, WIRING_KEYS)):
        merged |= dict.fromkeys(WIRING_KEYS)
    merged.update(changes)
    return {key: merged[key] for key in SETTINGS if merged.get(key) is not None}


def _without_conflicts(own: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Remove from a run's own settings whatever would win over these shared values."""
    keeps_architecture = "architecture" in own and "architecture" not in values
    parts = (*PLAIN, "equation")
    beside = {key: values[key] for key in parts if key in values and keeps_architecture}
    return _updated(own, dict.fromkeys(_replaced_by(values)) | beside)


def _replaced_by(values: Mapping[str, Any]) -> list[str]:
    return [*values, *(WIRING_KEYS if values.keys() & WIRING_KEYS else ())]


def _for_all_runs(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """A sweep's values, without an equation that is given run by run."""
    if "|" not in values.get("equation", ""):
        return values
    return {key: value for key, value in values.items() if key != "equation"}


def _without_axes(grid: Grid | None, keys: Iterable[str]) -> Grid | None:
    for key in keys:
        grid = grid and grid.with_axis(key, ())
    return grid


def free_name(name: str, taken: list[str]) -> str:
    numbered = (f"{name} {number}" for number in range(2, len(taken) + 2))
    return next(candidate for candidate in (name, *numbered) if candidate not in taken)
