"""Stored runs keep the split of their text.

Releases without the `held_out` setting held out a text's end. So wherever NormLab records runs on a
user's text it states the setting, and a record that lacks it is read as `held_out = "end"`.
"""

from normlab.engine.formats.schema import Table
from normlab.engine.settings.table import Settings, is_path
from normlab.engine.text.records import JSON_SUFFIXES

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


def with_split_as_stored(table: Table) -> Table:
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
