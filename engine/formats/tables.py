"""Experiments to and from the nested tables of an experiment file."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from normlab.engine.base.errors import InputError, located, shown, unknown
from normlab.engine.base.values import Choice, squeeze
from normlab.engine.experiments.experiment import Experiment, RunSpec, implied_runs
from normlab.engine.experiments.grid import FIXABLE, Grid
from normlab.engine.experiments.incident import KIND, USUAL_STEPS, Incident
from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.plan import Change, Ghost, RunPlan
from normlab.engine.experiments.view import Export, View
from normlab.engine.formats.custom_migration import idle_notes
from normlab.engine.formats.migrations import (
    STORED_SCHEMA,
    migrated,
    with_explanation_as_beat,
    with_split_stated,
)
from normlab.engine.formats.schema import (
    BEAT,
    FORMAT,
    LESSON,
    LISTED,
    MAX_CHECK_CHARACTERS,
    VIEW,
    Table,
    check_counts,
    check_format,
    clean_table,
)
from normlab.engine.settings.borrowed import translate
from normlab.engine.settings.spelling import ignored_keys, parse_settings
from normlab.engine.settings.table import (
    BUILT_IN_TEXT,
    LIVE_KEYS,
    PATH_KEYS,
    SETTINGS,
    Settings,
    is_path,
)
from normlab.engine.settings.typed_table import TypedTable


def _required(table: Table, section: str, key: str) -> Any:
    if key not in table:
        raise InputError(f"each [[{section}]] needs {key}")
    return table[key]


def full_path(key: str, name: str, find: Callable[[str], Path]) -> str:
    """The value of a text or a model, with `find` turning a file's name into its full path."""
    value: str = parse_settings({key: name})[key]
    if not is_path(key, value):
        return value
    path = find(value)
    if key == "pretrained" and PurePath(value).name == value and not path.exists():
        known = ", ".join(PATH_KEYS[key])
        raise InputError(f"pretrained must be {known} or a model's folder, not {shown(value)}")
    return str(path)


def _translated(source: Mapping[str, Any]) -> tuple[Table, list[str]]:
    """The file with the borrowed names of each table of settings translated, and their notes."""
    sections = {squeeze(key): key for key in source}
    listed = source.get(sections.get("run", ""), [])
    entries = listed if isinstance(listed, list | tuple) else [listed]
    runs = [TypedTable(entry) for entry in entries if isinstance(entry, Mapping)]
    top, notes = translate(TypedTable(source, below=runs))
    # The tables below need the top as it was typed, and the defaults that `init_from` brings.
    above = TypedTable({**source, "pretrained": top.get("pretrained")}, below=runs)
    runs = [TypedTable(run.typed, above) for run in runs]

    def translated(entry: object, section: str) -> object:
        if isinstance(entry, list | tuple):
            return [translated(each, section) for each in entry]
        if not isinstance(entry, Mapping):
            return entry  # It is refused later, by name.
        between = runs if section == "sweep" else ()
        translation = translate(TypedTable(entry, None if section == "ghost" else above, between))
        notes.extend(translation.notes)
        return translation.table

    for section in ("run", "sweep", "ghost"):
        if key := sections.get(section):
            with located(f"[[{section}]]" if section in LISTED else f"[{section}]"):
                top[key] = translated(top[key], section)
    return top, notes


def from_table(source: Mapping[str, Any], find: Callable[[str], Path]) -> Experiment:
    """`find` turns the name of a text or of a model's folder into its full path."""
    check_format(source)
    check_counts(source)
    source, notes = _translated(source)
    stored = clean_table(source, STORED_SCHEMA)
    table = migrated(stored)

    def settings_in(entry: Table) -> Table:
        return {
            key: full_path(key, value, find) if key in PATH_KEYS else value
            for key, value in entry.items()
            if key in SETTINGS
        }

    shared = settings_in(table)
    runs = tuple(RunSpec(run.get("name", ""), settings_in(run)) for run in table.get("run", []))
    ghosts = []
    for entry in table.get("ghost", []):
        settings = Settings.from_values(settings_in(entry))
        name, own = entry.get("name", settings.block_name), _changes(entry.get("change", []))
        plan = RunPlan(name, settings, own, _incidents(entry.get("incident", [])))
        ghosts.append(Ghost(plan, entry.get("start", 0), entry.get("stop", settings.steps)))
    experiment = Experiment(
        shared,
        runs or implied_runs(shared),
        table.get("title", ""),
        _grid(table["sweep"], find) if "sweep" in table else None,
        tuple(ghosts),
        View(**table.get("view", {})),
        _lesson(table),
        table.get("repeats", 1),
        Export(**table["export"]) if "export" in table else None,
        tuple(dict.fromkeys([*notes, *idle_notes(stored), *ignored_keys(source)])),
    )
    names = [plan.name for plan in experiment.plans]
    experiment = experiment.with_changes(map(_changes, _by_run(table, "change", names)))
    return experiment.with_incidents(map(_incidents, _by_run(table, "incident", names)))


def _by_run(table: Table, section: str, names: list[str]) -> list[list[Table]]:
    """For each run, the entries that name it or name no run."""
    owned = [(_owner(entry, section, names), entry) for entry in table.get(section, [])]
    return [[entry for owner, entry in owned if owner in (None, name)] for name in names]


def _grid(table: Table, find: Callable[[str], Path]) -> Grid:
    axes = {key: values for key, values in table.items() if isinstance(values, tuple)}
    fixed = {key: table[key] for key in FIXABLE if key in table and key not in axes}
    grid = Grid(axes, fixed, table.get("edge", False))
    for key in PATH_KEYS:
        grid = grid.with_axis(key, [full_path(key, name, find) for name in axes.get(key, ())])
    return grid


def _changes(entries: list[Table]) -> tuple[Change, ...]:
    values: dict[tuple[int, str], float] = {}
    for entry in entries:
        if not entry.keys() & LIVE_KEYS:
            raise InputError(
                f"each [[change]] needs {', '.join(LIVE_KEYS[:-1])} or {LIVE_KEYS[-1]}"
            )
        step = _required(entry, "change", "step")
        values |= {(step, key): entry[key] for key in LIVE_KEYS if key in entry}
    return tuple(Change(step, key, value) for (step, key), value in sorted(values.items()))


def _incidents(entries: list[Table]) -> tuple[Incident, ...]:
    incidents = set()
    for entry in entries:
        if "kind" not in entry:
            raise InputError(f"each [[incident]] needs kind, {KIND.describe()}")
        step = _required(entry, "incident", "step")
        incident = Incident(step, entry["kind"], entry.get("steps", USUAL_STEPS))
        if not incident.spoils_batches:
            if entry.get("steps", 1) != 1:
                raise InputError(
                    f"the {incident.kind} incident at step {step:,} happens once; "
                    "leave out its steps"
                )
            incident = Incident(step, incident.kind)
        incidents.add(incident)
    return tuple(sorted(incidents))


def _owner(entry: Table, section: str, names: list[str]) -> str | None:
    typed: str | None = entry.get("run")
    if typed is None or typed in names:
        return typed
    placements = SETTINGS["placement"].kind
    aliases = placements.aliases if isinstance(placements, Choice) else {}
    alike = [
        name for name in names if squeeze(name) in (squeeze(typed), aliases.get(squeeze(typed)))
    ]
    if len(alike) != 1:
        raise unknown(f"run in [[{section}]]", typed, names)
    return alike[0]


def _lesson(table: Table) -> Lesson | None:
    """Checks are not read here, so that a lesson with a bad one still opens."""
    if not (table.get("beat") or table.get("claim") or "lesson" in table):
        return None
    beats = []
    for entry in table.get("beat", []):
        view = View(**{key: entry[key] for key in entry if key in VIEW})
        beats.append(Beat(view=view, **{key: entry[key] for key in entry if key in BEAT}))
    checked = [*table.get("beat", []), *table.get("claim", [])]
    if sum(len(entry.get("check", "")) for entry in checked) > MAX_CHECK_CHARACTERS:
        raise InputError(
            f"a lesson's checks have at most {MAX_CHECK_CHARACTERS:,} characters in all"
        )
    words = {key: value for key, value in table.get("lesson", {}).items() if key in LESSON}
    lesson = Lesson(**words, beats=tuple(beats))
    return with_explanation_as_beat(lesson, View(**table.get("view", {})), table)


def to_table(experiment: Experiment, name_path: Callable[[Path], str]) -> Table:
    """`name_path` turns the full path of a text or a model into what the file should call it."""

    def written(key: str, value: Any) -> Any:
        if not is_path(key, value):
            return _plain(value)
        name = name_path(Path(value))
        # A bare word would be taken for the built-in text, or for a released model.
        bare = name.casefold() == BUILT_IN_TEXT if key == "text" else "/" not in name
        return f"{os.curdir}/{name}" if bare else name

    def settings_out(values: Mapping[str, Any]) -> Table:
        return {key: written(key, value) for key, value in values.items()}

    runs = [_given(name=run.name) | settings_out(run.overrides) for run in experiment.runs]
    implied = [dict(run.overrides) for run in implied_runs(experiment.shared)]
    ghosts = [
        {"name": ghost.plan.name, "start": ghost.start, "stop": ghost.stop}
        | settings_out(ghost.plan.settings.wiring_setting | ghost.plan.settings.non_defaults())
        | _given(change=_change_entries([ghost.plan]), incident=_incident_entries([ghost.plan]))
        for ghost in experiment.ghosts
    ]
    table = {"format": FORMAT} | _given(title=experiment.title) | settings_out(experiment.shared)
    table |= _given(repeats=experiment.repeats > 1 and experiment.repeats)
    table |= _given(run=runs if runs != implied else None, change=_change_entries(experiment.plans))
    table |= _given(incident=_incident_entries(experiment.plans))
    if grid := experiment.grid:
        axes = {key: [written(key, value) for value in axis] for key, axis in grid.axes.items()}
        table["sweep"] = _given(**axes, **grid.fixed, edge=grid.edge)
    table |= _given(view=_unusual(experiment.view))
    if experiment.export:
        table["export"] = _unusual(experiment.export)
    if lesson := experiment.lesson:
        table["lesson"] = _unusual(lesson, "beats")
        beats = [_unusual(beat, "view") | _unusual(beat.view) for beat in lesson.beats]
        table |= _given(beat=beats)
    return with_split_stated(table | _given(ghost=ghosts))


def _plain(value: Any) -> Any:
    return [*map(_plain, value)] if isinstance(value, tuple) else value


def _given(**values: Any) -> Table:
    return {key: _plain(value) for key, value in values.items() if value}


def _unusual(record: object, *without: str) -> Table:
    """A dataclass's values that are not its defaults."""
    return {
        key: _plain(value)
        for key, value in vars(record).items()
        if key not in without and value != getattr(type(record), key)
    }


def _change_entries(plans: Sequence[RunPlan]) -> list[Table]:
    common = set(plans[0].changes).intersection(*(plan.changes for plan in plans))
    entries: dict[tuple[int, str], Table] = defaultdict(dict)
    for plan in plans:
        for change in plan.changes:
            entries[change.step, "" if change in common else plan.name][change.key] = change.value
    return [
        {"step": step, **entries[step, run], **_given(run=run)} for step, run in sorted(entries)
    ]


def _incident_entries(plans: Sequence[RunPlan]) -> list[Table]:
    common = set.intersection(*(set(plan.incidents) for plan in plans))
    owned = {
        (incident, "" if incident in common else plan.name)
        for plan in plans
        for incident in plan.incidents
    }
    return [incident.as_entry() | _given(run=run) for incident, run in sorted(owned)]
