"""What earlier releases stored, turned into today's terms as it is read.

Nothing behind the reader knows these forms. `tests/fixtures` has files from every release.
"""

from collections.abc import Sequence
from dataclasses import replace

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import Choice, Several, Text
from normlab.engine.claims.writing import conditions
from normlab.engine.experiments.grid import AXES
from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.view import PIECES, View
from normlab.engine.formats.custom_migration import with_equations
from normlab.engine.formats.schema import (
    BEAT,
    GHOST,
    GRID,
    LESSON,
    PROSE,
    RUN,
    SCHEMA,
    VIEW,
    Schema,
    Table,
)
from normlab.engine.settings import custom_placement
from normlab.engine.settings.stops import SLIDER_KEYS
from normlab.engine.settings.table import Settings, is_path
from normlab.engine.text.records import JSON_SUFFIXES

_STORED_AXIS = Choice(tuple(AXES), {key: key for key in custom_placement.DEFAULTS})
_STORED_VIEW = VIEW | {
    "piece": Choice(PIECES, {"norm": "all"}),
    "x": _STORED_AXIS,
    "y": _STORED_AXIS,
}
_CUSTOM = custom_placement.KINDS
STORED_SCHEMA: Schema = {
    **SCHEMA,
    **_CUSTOM,
    "run": RUN | _CUSTOM,
    "ghost": {**GHOST, **_CUSTOM},
    "sweep": GRID | {key: Several(kind, at_least_one=True) for key, kind in _CUSTOM.items()},
    "view": _STORED_VIEW,
    "beat": BEAT | _STORED_VIEW,
    "lesson": LESSON
    | {"explanation": PROSE, "sliders": Several(Choice(SLIDER_KEYS, {"skip": "skip"}))},
    "claim": {"says": Text(300), "check": Text(500)},
}
_RENAMED_FIGURES = {"loss": "train", "probe": "depth"}


def migrated(table: Table) -> Table:
    """A table that has been checked against `STORED_SCHEMA`, with today's names and meanings."""
    table = with_equations(_with_split_as_stored(table))
    if (figure := table.get("export", {}).get("figure")) in _RENAMED_FIGURES:
        table["export"] = table["export"] | {"figure": _RENAMED_FIGURES[figure]}
    return table


# Built-in lessons had numbers, by which a lecture file could list them.

_NUMBERED = """
breaking-point ten-times one-kick inside depth warm-up keeping-post-norm pre-norm-breaks
sensitivity stability-map gpt1-to-gemma3 llama-apart muon no-norm cost-of-pre-norm enough-warm-up
why-care lost-input cause-or-symptom on-the-edge summary six-blocks second-summary real-models
wider wider-post-norm
"""
IDS_BY_NUMBER = {
    spelling: name
    for number, name in enumerate(_NUMBERED.split(), start=1)
    for spelling in (str(number), f"{number:02}-{name}")
}


# A lesson could end in an `explanation`, which was shown if every `[[claim]]` held.

_CLAIMS_PER_BEAT = 30  # The longest claims then still fit in a beat's check and notes.


def with_explanation_as_beat(lesson: Lesson, view: View, table: Table) -> Lesson:
    """Add a last beat that says the explanation and checks the claims. Their words are notes."""
    explanation, claims = table.get("lesson", {}).get("explanation", ""), table.get("claim", [])
    if not (explanation or claims):
        return lesson
    if not all("check" in claim for claim in claims):
        raise InputError("each [[claim]] needs check")
    asking, running = replace(lesson, beats=()).slides(view)
    beats = list(lesson.beats or (asking, running))
    pictured = [beat.view for beat in lesson.beats if not (beat.cover or beat.points)]
    shown = running.view
    if pictured and pictured[-1].work is shown.work:
        shown = replace(pictured[-1], step=None)
    for start in range(0, len(claims) or 1, _CLAIMS_PER_BEAT):
        some = claims[start : start + _CLAIMS_PER_BEAT]
        sentences = [f"Checked: {claim['says']}" for claim in some if claim.get("says")]
        notes = "\n".join([lesson.notes, *sentences]).strip()
        check = _all_of([claim["check"] for claim in some])
        beats.append(Beat(explanation, shown, notes, check, answer=True))
    return replace(lesson, beats=tuple(beats))


def _all_of(checks: Sequence[str]) -> str:
    parts = []
    for check in checks:
        try:
            parts += conditions(check)
        except InputError:  # It is kept, and its beat will name the fault.
            parts.append(f"({check})" if len(checks) > 1 else check)
    return " and ".join(parts)


# Releases without the `held_out` setting held out a text's end. So wherever NormLab records runs on
# a user's text it states the setting, and a record that lacks it is read as `held_out = "end"`.

_USUAL, _EARLIER = {"held_out": Settings.held_out}, {"held_out": "end"}
# Saved weights list every setting, even these, which nobody would write together.
_LISTED_WITH_WEIGHTS = {"model", "skip", "momentum", "qk_norm_over", "precision"}


def _has_hash(entry: Table) -> bool:
    return bool(entry.get("text_sha256"))


def _has_own_text(entry: Table) -> bool:
    return is_path("text", entry.get("text"))


def _sweeps_own_texts(table: Table) -> bool:
    """The texts on an axis have no hashes."""
    return any(is_path("text", text) for text in table.get("sweep", {}).get("text", ()))


def _records_runs(table: Table) -> bool:
    return any(map(_has_hash, (table, *table.get("run", ())))) or _sweeps_own_texts(table)


def with_split_stated(table: Table) -> Table:
    """A table to be written."""
    stated = dict(table)
    if _records_runs(table):
        stated.setdefault("held_out", Settings.held_out)
    if "ghost" in table:
        stated["ghost"] = [
            ghost | _USUAL if _has_own_text(ghost) and "held_out" not in ghost else ghost
            for ghost in table["ghost"]
        ]
    return stated


def _with_split_as_stored(table: Table) -> Table:
    """A checked table that has been read. One that was written by hand keeps the default."""
    read, exported = dict(table), "made_with" in table
    if "ghost" in table:
        read["ghost"] = [
            _EARLIER | ghost if _has_own_text(ghost) and (exported or _has_hash(ghost)) else ghost
            for ghost in table["ghost"]
        ]
    if "held_out" in table:
        if table["held_out"] == Settings.held_out and _records_runs(table):
            del read["held_out"]  # Writing states it again.
    elif exported or "format" in table or table.keys() >= _LISTED_WITH_WEIGHTS:
        if _has_hash(table) or (exported and _sweeps_own_texts(table)):
            read |= _EARLIER
        elif "run" in table:
            read["run"] = [_EARLIER | run if _has_hash(run) else run for run in table["run"]]
        axis = table.get("sweep", {}).get("text", ())
        if exported and any(text.lower().endswith(JSON_SUFFIXES) for text in axis):
            read["text_field"] = False  # They were learned whole, and no hash is there to tell.
    return read
