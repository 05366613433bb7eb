"""The keys of an experiment file, and what each accepts."""

from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from normlab.engine.base.errors import InputError, located, shown
from normlab.engine.base.values import Choice, Kind, Number, Several, Span, Switch, Text, squeeze
from normlab.engine.experiments.experiment import MAX_GHOSTS, MAX_RUNS, REPEATS
from normlab.engine.experiments.grid import AXES, FIXABLE
from normlab.engine.experiments.incident import KIND, MAX_INCIDENTS, STEPS
from normlab.engine.experiments.view import CURVES, METRICS, PANELS, PIECES, PROBED, VIEWS
from normlab.engine.settings.spelling import match_keys
from normlab.engine.settings.stops import SLIDER_KEYS
from normlab.engine.settings.table import LIVE_KEYS, MAX_STEPS, SETTINGS, check_one_wiring

FORMAT = 1
NAME = Text(80)
Table = dict[str, Any]
Schema = Mapping[str, "Kind | Schema"]

_STEP = Number(0, MAX_STEPS, whole=True)
_SETTINGS: dict[str, Kind] = {key: setting.kind for key, setting in SETTINGS.items()}
_CHANGE = {"step": _STEP, **{key: _SETTINGS[key] for key in LIVE_KEYS}}
_INCIDENT: dict[str, Kind] = {"step": _STEP, "kind": KIND, "steps": STEPS}
_LONGEST_STRING = 20_000  # One may hold a whole list.
PROSE = Text(2000, one_line=False)
_LINES = Several(Text(200), keeps_repeats=True)


@dataclass(frozen=True)
class _OneOrAxis:
    """One value replaces the runs' own, and a list is an axis."""

    axis: Several

    def parse(self, key: str, raw: object) -> Any:
        values = self.axis.parse(key, raw)
        return values if len(values) > 1 or isinstance(raw, list | tuple) else values[0]

    def describe(self) -> str:
        return self.axis.describe()


class _Curves(Several):
    def parse(self, key: str, raw: object) -> Any:
        if len(names := super().parse(key, raw)) > 2:
            raise InputError(f"{key} takes one or two measurements, not {len(names)}")
        return names


GRID: dict[str, Kind] = {
    **AXES,
    **{key: _OneOrAxis(AXES[key]) for key in FIXABLE},
    "edge": Switch(),
}
VIEW: dict[str, Kind] = {
    "show": Choice(tuple(VIEWS)),
    "metric": Choice(tuple(METRICS)),
    "log": Switch(),
    "plot": Choice(("score", "loss", "validation", "edge")),
    "textbook": Switch(),
    "step": _STEP,
    "cursor": _STEP,
    "steps": Span(_STEP),
    "losses": Span(Number()),
    "highlight": Several(NAME),
    "hide": Several(NAME),
    "seeds": Switch(),
    "validation": Switch(),
    "by_tokens": Switch(),
    "over_time": Switch(),
    "probed": Choice(tuple(PROBED)),
    "x": Choice(tuple(AXES)),
    "y": Choice(tuple(AXES)),
    "prompt": Text(1000, exact=True),
    "panel": Choice(PANELS),
    "block": Number(1, 128, whole=True),
    "head": Number(1, 1024, whole=True),
    "plain": Switch(),
    "parts": Switch(),
    "piece": Choice(PIECES),
    "second_prompt": Text(1000, exact=True),
    "curves": _Curves(Choice(tuple(CURVES))),
    "formula": Text(200),
}
LESSON: dict[str, Kind] = {
    "question": Text(1000, one_line=False),
    "choices": _LINES,
    "answer": Choice(tuple(ascii_uppercase)),
    "notes": PROSE,
    "sliders": Several(Choice(SLIDER_KEYS)),
}
BEAT: dict[str, Kind] = {
    "says": PROSE,
    "detail": Text(300),
    "points": _LINES,
    "cover": Switch(),
    "paragraph": PROSE,
    "notes": Text(_LONGEST_STRING, one_line=False),
    "check": Text(_LONGEST_STRING),
    "ask": Switch(),
    "answer": Switch(),
    "evidence": Switch(),
}
EXPORT: dict[str, Kind] = {
    "figure": Text(80),
    "width": Number(640, 4096, whole=True),
    "height": Number(360, 4096, whole=True),
    "type": Number(0, 200, whole=True),
    "title": Text(200),
    "caption": Switch(),
    "hints": Switch(),
    "cursor": Switch(),
}
TITLE = Text(200)
RUN: dict[str, Kind] = {"name": NAME, **_SETTINGS}
GHOST: Schema = {
    "name": NAME,
    "start": _STEP,
    "stop": _STEP,
    **_SETTINGS,
    "change": _CHANGE,
    "incident": _INCIDENT,
}
SCHEMA: Schema = {
    "format": Number(1, 1e9, whole=True),
    "made_with": Text(80),
    "title": TITLE,
    **_SETTINGS,
    "repeats": REPEATS,
    "run": RUN,
    "change": {**_CHANGE, "run": NAME},
    "incident": {**_INCIDENT, "run": NAME},
    "sweep": GRID,
    "view": VIEW,
    "export": EXPORT,
    "lesson": LESSON,
    "beat": {**BEAT, **VIEW},
    "ghost": GHOST,
}
LISTED = ("run", "change", "incident", "beat", "claim", "ghost")  # written [[like this]]
MAX_BEATS = 500
_MOST_ENTRIES = {
    "beat": MAX_BEATS,
    "claim": MAX_BEATS,
    "ghost": MAX_GHOSTS,
    "incident": MAX_RUNS * MAX_INCIDENTS,
}
_MOST_KEYS = 500
MAX_CHECK_CHARACTERS = 100_000  # in a whole lesson


def check_counts(table: object, key: str = "") -> None:
    """Comes before the entries are read, which takes far longer than counting them."""
    if isinstance(table, Mapping):
        if len(table) > _MOST_KEYS:
            raise InputError(f"a table has at most {_MOST_KEYS} keys, not {len(table):,}")
        for inner, value in table.items():
            check_counts(value, str(inner))
    elif isinstance(table, str) and len(table) > _LONGEST_STRING:
        raise InputError(
            f"{shown(key)} is too long: a string has at most {_LONGEST_STRING:,} characters"
        )
    elif isinstance(table, list | tuple):
        key, count = squeeze(key), len(table)
        if key == "run" and count > MAX_RUNS:
            raise InputError(f"an experiment has 1 to {MAX_RUNS} runs, not {count:,}")
        if count > (most := _MOST_ENTRIES.get(key, count)):
            raise InputError(f"an experiment has at most {most} {key}s, not {count:,}")
        for entry in table if key in LISTED else ():
            check_counts(entry)


def check_format(table: Mapping[str, Any]) -> None:
    """Comes before all other checks: a newer file may hold keys unknown here."""
    for key, raw in table.items():
        if squeeze(key) == "format" and (number := Number(1, 1e9, True).parse(key, raw)) > FORMAT:
            raise InputError(
                f"this is format {number}, from a newer NormLab; this one reads format {FORMAT}. "
                "Please upgrade NormLab"
            )


def clean_table(table: object, schema: Schema) -> Table:
    """The table with proper keys and checked values, all the way down."""
    if not isinstance(table, Mapping):
        raise InputError("this must be a table of keys and values")
    if strays := [key for key in table if key in SCHEMA and key not in schema]:
        raise InputError(f"{strays[0]} does not belong here; write it above the first [table]")
    clean: Table = {}
    for key, raw in match_keys(table, schema).items():
        kind = schema[key]
        if raw is None and key == "gradient_factor" and "step" in schema:
            raw = "off"  # in a change, from Python
        if raw is None:
            continue
        if type(kind) is type(_SETTINGS.get(key)) and isinstance(raw, list) and kind is not STEPS:
            raise InputError(f"{key} must be one value here; a list belongs under [sweep]")
        if not isinstance(kind, Mapping):
            clean[key] = kind.parse(key, raw)
        elif key in LISTED:
            clean[key] = []
            for number, entry in enumerate(raw if isinstance(raw, list | tuple) else [raw], 1):
                with located(f"[[{key}]] {number}"):
                    clean[key].append(clean_table(entry, kind))
        else:
            with located(f"[{key}]"):
                clean[key] = clean_table(raw, kind)
    check_one_wiring(clean)
    return clean
