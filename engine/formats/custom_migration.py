"""The migration of `placement = "custom"`, `norms` and `skip` to `equation`, in a whole file."""

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.claims.expressions import parse_check
from normlab.engine.experiments.experiment import free_name, implied_runs
from normlab.engine.formats.schema import Table
from normlab.engine.settings.custom_placement import CUSTOM, DEFAULTS, KINDS, as_equation, idle_note
from normlab.engine.settings.equation_kinds import OWN, joined
from normlab.engine.settings.table import layered
from normlab.engine.studies.layout import CELL_KEYS

_MOST_POINTS = 2000


def with_equations(table: Table) -> Table:
    """A checked table, with the same runs, under the same names, and the same sweep."""
    new = _converted(table, table)
    if "ghost" in table:
        new["ghost"] = [_converted(_named(ghost, CUSTOM), ghost) for ghost in table["ghost"]]
    if table.get("run") or _is_custom(table):
        new["run"] = _runs(table)
        if _is_custom(table) and all("equation" in run for run in new["run"]):
            del new["equation"]  # It would earn a note that it has no effect.
    if "skip" in (sliders := table.get("lesson", {}).get("sliders", ())):
        sliders = dict.fromkeys("placement" if key == "skip" else key for key in sliders)
        new["lesson"] = table["lesson"] | {"sliders": tuple(sliders)}
    axes = CustomAxes(table)
    if axes.keys:
        new["sweep"] = axes.sweep()
    if "view" in table:
        new["view"] = axes.in_slide(table["view"])
    for section in table.keys() & {"beat", "claim"}:
        new[section] = [axes.in_slide(entry) for entry in table[section]]
    return new


def idle_notes(table: Table) -> list[str]:
    """A note for `norms` or `skip` where there is no custom placement to take them."""
    sweep = table.get("sweep", {})
    if CUSTOM in sweep.get("placement", ()) or any(map(_is_custom, _runs_in_effect(table))):
        return []
    entries = (table, sweep, *table.get("run", ()))
    return [
        idle_note(key)
        for key, usual in DEFAULTS.items()
        if any(entry.get(key, usual) != usual for entry in entries)
    ]


def _is_custom(values: Mapping[str, Any]) -> bool:
    return values.get("placement") == CUSTOM


def _named(entry: Table, name: str) -> Table:
    return {"name": name} | entry if _is_custom(entry) else entry


def _runs_in_effect(table: Table) -> list[Table]:
    runs = table.get("run") or [dict(run.overrides) for run in implied_runs(table)]
    return [layered(table, run) for run in runs]


def _converted(entry: Table, in_effect: Table) -> Table:
    new = {key: value for key, value in entry.items() if key not in DEFAULTS}
    if _is_custom(in_effect) and entry.keys() & KINDS.keys():
        if "equation" in entry:
            raise InputError('equation stands in place of placement = "custom"; leave that out')
        new.pop("placement", None)
        new["equation"] = as_equation(in_effect)
    return new


def _runs(table: Table) -> list[Table]:
    """Checks, changes and ghosts know an unnamed run as "custom", so that becomes its name."""
    runs = table.get("run") or [{}]
    taken, converted = [run["name"] for run in runs if run.get("name")], []
    for run in runs:
        in_effect = layered(table, run)
        new = _converted(run, in_effect)
        if not run.get("name"):
            kinds = (
                each.get(key) for each in (run, table) for key in ("architecture", "placement")
            )
            taken.append(free_name(next(filter(None, kinds), ""), taken))
            if _is_custom(in_effect) and "architecture" not in run:
                new["name"] = taken[-1]
        converted.append(new)
    return converted


class CustomAxes:
    """A sweep's axes of `norms`, `skip` and `placement`, which become one axis of equations."""

    def __init__(self, table: Table) -> None:
        self._sweep: Table = table.get("sweep", {})
        self._runs = _runs_in_effect(table)
        placements = self._sweep.get("placement")
        self._matter = CUSTOM in placements if placements else any(map(_is_custom, self._runs))
        merged = KINDS if self._matter else DEFAULTS
        self.keys = [key for key in self._sweep if key in merged]
        # Each as a sweep lays it out.
        self._axes = {
            key: sorted(self._sweep[key]) if key == "skip" else self._sweep[key]
            for key in self.keys
        }
        points = list(zip(range(_MOST_POINTS + 1), product(*self._axes.values()), strict=False))
        if len(points) > _MOST_POINTS:
            raise InputError(f"{', '.join(self.keys)} make more than {_MOST_POINTS:,} equations")
        self._equations = {point: self._equation_at(point) for _, point in points}
        distinct = dict.fromkeys(self._equations.values())
        self._places = {equation: place for place, equation in enumerate(distinct)}

    def _equation_at(self, point: Sequence[Any]) -> str:
        values = dict(zip(self.keys, point, strict=True))
        runs = [run | values for run in self._runs]
        own = values.get("placement", OWN)
        return joined([as_equation(run) if _is_custom(run) else own for run in runs])

    def sweep(self) -> Table:
        new: Table = {}
        for key, axis in self._sweep.items():
            if key not in self.keys:
                new[key] = axis
            elif self._matter:
                new["equation"] = tuple(self._places)
        return new

    def places(self, stored: Sequence[int]) -> tuple[int, ...]:
        """A stored cell's places on the axes that follow depth, rate and seed."""

        def others(sweep: Table) -> list[str]:
            return [
                k for k, axis in sweep.items() if isinstance(axis, tuple) and k not in CELL_KEYS
            ]

        at = dict(zip(others(self._sweep), stored, strict=True))
        point = tuple(axis[at[key]] for key, axis in self._axes.items())
        at["equation"] = self._places[self._equations[point]]
        return tuple(at[key] for key in others(self.sweep()))

    def in_slide(self, entry: Table) -> Table:
        """A view, a beat or a claim, with these axes renamed in its map and in its check."""
        new = dict(entry)
        for side in ("x", "y"):
            if entry.get(side) in (*self.keys, *DEFAULTS):
                del new[side]
                if self._matter and entry[side] in self.keys and new.get("x") != "equation":
                    new[side] = "equation"
        if self.keys and "check" in entry:
            with suppress(InputError, ValueError, KeyError):  # Its beat will name the fault.
                new["check"] = self._in_check(entry["check"])
        return new

    def _in_check(self, check: str) -> str:
        tree, changed = parse_check(check), False
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            given = {each.arg: each for each in call.keywords if each.arg in self.keys}
            if not given or ast.unparse(call.func) == "textbook_score":
                continue
            point = tuple(
                KINDS[key].parse(key, ast.literal_eval(given[key].value))
                if key in given
                else axis[0]
                for key, axis in self._axes.items()
            )
            call.keywords = [each for each in call.keywords if each.arg not in given]
            if self._matter:
                call.keywords.append(ast.keyword("equation", ast.Constant(self._equations[point])))
            changed = True
        return ast.unparse(tree) if changed else check
