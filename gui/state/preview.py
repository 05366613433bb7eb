"""What can be known of the next slide before anything has run."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject

from normlab.engine.base.errors import InputError
from normlab.engine.claims.walk import Place
from normlab.engine.experiments.view import VIEWS, Work
from normlab.engine.formats.sources import lesson_title
from normlab.engine.pretrained.releases import labels
from normlab.engine.wording.script import Script
from normlab.gui.state.drafts import as_edited
from normlab.gui.state.lecture import Lecture


class Preview(NamedTuple):
    script: Script
    picture: str  # the name of its view
    voting: bool  # whether the choices are cards in place of the picture


def preview_of(place: Place) -> Preview:
    """Preview a page, with the words that it will have if its checks hold."""
    beat, script = place.beat, place.script(findings=())._replace(evidence=False)
    empty = beat.stop == 0 and beat.view.work is not Work.NONE and beat.view.show != "tokens"
    voting = beat.ask and empty and script.pictured and bool(script.page.choices)
    return Preview(script, VIEWS[beat.view.show].label, voting)


class UpNext(QObject):
    """Tells where the clicker leads. Other lessons' files are read once for each lesson on show."""

    def __init__(self, lecture: Lecture, parent: QObject) -> None:
        super().__init__(parent)
        self._lecture, self._workspace = lecture, lecture.workspace
        self._openings: dict[Path, Preview | None] = {}
        self._title_of = cache(lesson_title)
        self._workspace.document.opened.connect(self._forget_files)

    def _forget_files(self) -> None:
        self._openings.clear()
        self._title_of.cache_clear()

    def _in_lesson(self) -> Preview | None:
        place = self._lecture.place
        if place and (self._workspace.what_if or self._workspace.replay_of_cell):
            return preview_of(place.at(place.index))
        following = self._lecture.following()
        return preview_of(following) if following else None

    def _opening_of(self, path: Path) -> Preview | None:
        if path not in self._openings:
            self._openings[path] = None
            with suppress(InputError):  # Opening it will say what is wrong.
                experiment = as_edited(self._workspace.document, path)
                if experiment.lesson:
                    self._openings[path] = preview_of(Place.start_of(experiment))
        return self._openings[path]

    def slide(self) -> Preview | None:
        playlist = self._lecture.playlist
        if (preview := self._in_lesson()) or not playlist.in_lecture:
            return preview
        position, _ = playlist.teachable(playlist.position + 1, 1)
        item = playlist.items[position] if playlist.items[position:] else None
        return self._opening_of(item) if isinstance(item, Path) else None

    def in_words(self) -> str:
        playlist = self._lecture.playlist
        if self._workspace.what_if:
            return "Back to the beat as rehearsed."
        if preview := self._in_lesson():
            if preview.script.asking:
                return "The question"
            return preview.picture if preview.script.pictured else "Words alone"
        if not playlist.in_lecture:
            return "Back to where you were." if playlist.on_detour else "The end."
        position, lacking = playlist.teachable(playlist.position + 1, 1)
        following = "The end."
        if position < len(playlist.items):
            item = playlist.items[position]
            is_lesson = isinstance(item, Path)
            following = f"Lesson: {self._title_of(item)}" if is_lesson else "A page"
        if not lacking:
            return following
        left_out = ", ".join(map(self._title_of, playlist.items[playlist.position + 1 : position]))
        return f"{following} (Left out for want of {labels(lacking)}: {left_out}.)"
