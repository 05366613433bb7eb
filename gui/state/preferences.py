"""What comes back at the next launch. A damaged value falls back alone, and never blocks it."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import make_folder, read_bytes, write_atomically
from normlab.engine.base.values import Choice, Kind, Number, Several, Switch, Text
from normlab.engine.experiments.view import VIEWS, Export
from normlab.engine.formats.limits import MAX_EXPERIMENT_BYTES
from normlab.engine.formats.schema import EXPORT
from normlab.gui.desktop.folders import config_folder
from normlab.gui.state.document import digest_of
from normlab.gui.state.drafts import Draft, write_draft
from normlab.gui.state.playback import DEFAULT_PACE, PACES

MOST_RECENT = 10
ZOOM = Number(0.6, 1.5)
SCHEMES = ("system", "light", "dark")
_PATH = Text(4096)
_EXPORT_CHOICES = ("width", "height", "type", "caption", "hints", "cursor")
_KINDS: Mapping[str, Kind] = {
    "scheme": Choice(SCHEMES),
    "zoom": ZOOM,
    "all_settings": Switch(),
    "pace": Choice(tuple(PACES)),
    "view": Choice(tuple(VIEWS)),
    "recent": Several(_PATH),
    "on_page": Switch(),
    "in_practice": Switch(),
    **dict.fromkeys(("item_page", "item_repeat", "beat", "beat_page"), Number(whole=True)),
    **{f"export_{key}": EXPORT[key] for key in _EXPORT_CHOICES},
}


def settings_path() -> Path:
    return config_folder() / "settings.json"


@dataclass
class Preferences:
    scheme: str = "system"
    zoom: float = 1.0  # of slides
    screen: str = ""  # for slides
    pace: str = DEFAULT_PACE
    all_settings: bool = False  # whether the whole form is open in lessons
    export_format: str = "png"
    export_width: int = 1920
    export_height: int = 1080
    export_type: int = 0
    export_caption: bool = True
    export_hints: bool = False
    export_cursor: bool = False
    recent: tuple[str, ...] = ()
    folder: str = ""  # where file dialogs start
    geometry: str = ""
    layout: str = ""
    lecture: str = ""  # its file or folder; empty for a built-in one
    built_in_lecture: str = ""  # its id
    item_path: str = ""  # the lesson or deck that the lecture was left at
    item_lesson: str = ""  # its file name, if that is a built-in lesson
    item_page: int = 0  # of that deck; 0 for a lesson
    item_repeat: int = 0  # how often the lecture lists it before that place
    beat: int = 0  # of that lesson
    beat_page: int = 0
    on_page: bool = False  # whether the page was on show, in place of an experiment
    path: str = ""  # the last experiment's file, if it has one
    lesson: str = ""  # its file name, if that is a built-in lesson
    draft: str = ""  # the name of its unsaved work
    view: str = ""
    in_practice: bool = False  # whether that tab was on show
    student: str = ""  # who was practising

    @classmethod
    def load(cls) -> "Preferences":
        preferences = cls()
        with suppress(InputError, ValueError, RecursionError, AttributeError):
            stored = json.loads(read_bytes(settings_path(), 2 * MAX_EXPERIMENT_BYTES))
            for entry in fields(cls):
                with suppress(InputError, LookupError, TypeError):
                    kind = _KINDS.get(entry.name, _PATH)
                    setattr(preferences, entry.name, kind.parse(entry.name, stored[entry.name]))
            preferences._upgrade(stored)
        return preferences

    def _upgrade(self, stored: dict[str, Any]) -> None:
        """Format 1 had a dark switch, and held the last experiment, which becomes a draft."""
        if stored.get("dark") is True:
            self.scheme = "dark"
        text = stored.get("experiment")
        if isinstance(text, str) and text:
            self.draft = hashlib.sha256(text.encode()).hexdigest()[:16]
            draft = Draft(self.draft, text, self.path, self.lesson, self._digest_as_left())
            write_draft(draft._replace(time=time.time(), attached=True))

    def _digest_as_left(self) -> str:
        """Format 1 kept no digest, but a file older than the settings has not changed since."""
        with suppress(OSError):
            if self.path and os.path.getmtime(self.path) <= os.path.getmtime(settings_path()):
                return digest_of(Path(self.path))
        return "unknown"

    def save(self) -> None:
        with suppress(InputError):  # A read-only home is no reason to interrupt a lecture.
            make_folder(settings_path().parent)
            write_atomically(
                settings_path(), json.dumps({"format": 2, **vars(self)}, indent=1).encode()
            )

    def remember(self, path: Path) -> None:
        name = os.path.abspath(path)
        self.recent = (name, *(other for other in self.recent if other != name))[:MOST_RECENT]
        self.folder = os.path.dirname(name)

    @property
    def export(self) -> Export:
        return Export(**{key: getattr(self, f"export_{key}") for key in _EXPORT_CHOICES})

    def remember_export(self, export: Export, path: Path) -> None:
        vars(self).update({f"export_{key}": getattr(export, key) for key in _EXPORT_CHOICES})
        self.export_format = path.suffix[1:].lower()
        self.folder = str(path.parent)
