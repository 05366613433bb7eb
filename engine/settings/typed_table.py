"""One table of settings as it was typed, which the rules of borrowed names read and rewrite."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import Kind, Several, squeeze
from normlab.engine.settings.spelling import setting_named
from normlab.engine.settings.table import SETTINGS, Settings

_BRINGING_DEFAULTS = ("pretrained", "architecture", "model")  # the first that is given


class TypedTable:
    """In a sweep, a value may be a list.

    `above` is the table whose settings apply unless this one has its own. `runs` lie between the
    two, as they do for a sweep. `below` are the runs that this table's settings are shared with.
    """

    def __init__(
        self,
        typed: Mapping[str, Any],
        above: "TypedTable | None" = None,
        runs: Sequence["TypedTable"] = (),
        below: Sequence["TypedTable"] = (),
    ) -> None:
        self.typed, self.above, self.runs, self.below = dict(typed), above, runs, below

    def find(self, *names: str) -> str | None:
        """The typed key that spells one of these names."""
        words = {squeeze(name) for name in names}
        return next((key for key in self._given() if squeeze(key) in words), None)

    def key_for(self, setting: str) -> str | None:
        return next((key for key in self._given() if setting_named(key) == setting), None)

    def _given(self) -> list[str]:
        return [key for key, raw in self.typed.items() if raw is not None]

    def deciding(self, setting: str = "", *names: str) -> "TypedTable":
        """This table if it gives the setting or one of the names, or else the one above."""
        return self if self.key_for(setting) or self.find(*names) else self.above or self

    def values(self, name: str, kind: Kind) -> tuple[Any, ...]:
        """The checked values of a key that is no setting, here or else above."""
        table = self.deciding("", name)
        key = table.find(name)
        return Several(kind, at_least_one=True).parse(key, table.typed[key]) if key else ()

    def given(self, setting: str) -> tuple[Any, ...]:
        """The values that a setting is given here, or else above. Bad ones are left out."""
        table = self.deciding(setting)
        if key := table.key_for(setting):
            with suppress(InputError):
                return Several(SETTINGS[setting].kind).parse(setting, table.typed[key])
        return ()

    def in_effect(self, setting: str) -> set[Any]:
        """All the values that a setting has under this table, counting defaults."""
        if self.runs and not self.key_for(setting):
            return set().union(*(run.in_effect(setting) for run in self.runs))
        if values := self.given(setting):
            return set(values)
        key = next(filter(self.given, _BRINGING_DEFAULTS), None)
        if not key:
            return {getattr(Settings, setting)}
        return {getattr(Settings.from_values({key: value}), setting) for value in self.given(key)}

    def words(self, key: str | None) -> set[str]:
        return set(map(squeeze, re.findall(r"[\w-]+", str(self.typed[key])))) if key else set()

    def put(self, setting: str, values: Collection[Any]) -> None:
        """Write a setting under the key that it has here. Several values are an axis."""
        key = self.key_for(setting) or setting
        is_axis = len(values) != 1 or isinstance(self.typed.get(key), list | tuple)
        self.typed[key] = list(values) if is_axis else next(iter(values))
