"""The slide that comes next, with the results that there are so far."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject

from normlab.engine.base.errors import InputError
from normlab.engine.claims.walk import Place
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import VIEWS, Work
from normlab.engine.formats.decks import DeckPage
from normlab.engine.formats.lectures import Item
from normlab.engine.formats.sources import lesson_title
from normlab.engine.pretrained.releases import labels
from normlab.engine.text.corpus import slow_to_load
from normlab.engine.training.questions import question_of
from normlab.engine.wording.script import Script
from normlab.gui.plot_data import PlotData, RaceResult
from normlab.gui.state.drafts import as_edited
from normlab.gui.state.lecture import Lecture


class Preview(NamedTuple):
    script: Script
    data: PlotData


def opening_of(experiment: Experiment) -> Preview:
    """A lesson's first slide before any training, with the words that it has if its checks hold."""
    place, race = Place.start_of(experiment), RaceResult.empty(experiment, with_texts=False)
    if not any(each.pretrained or slow_to_load(each) for each in experiment.all_settings):
        with suppress(InputError):  # Opening it will say what is wrong.
            race = RaceResult.empty(experiment)
    script = place.script(findings=()) if experiment.lesson else Script(experiment.title)
    return Preview(script, PlotData(experiment, race, place.view))


class UpNext(QObject):
    """Tells where the clicker leads. Other lessons' files are read once for each lesson on show."""

    def __init__(self, lecture: Lecture, parent: QObject) -> None:
        super().__init__(parent)
        self._lecture, self._workspace = lecture, lecture.workspace
        self._openings: dict[Path, Preview | None] = {}
        self._title_of = cache(lesson_title)
        self._asked: object = None
        self._workspace.document.opened.connect(self._forget_files)

    def _forget_files(self) -> None:
        self._openings.clear()
        self._title_of.cache_clear()

    def _in_lesson(self) -> Place | None:
        place = self._lecture.place
        if place and (self._workspace.what_if or self._workspace.replay_of_cell):
            return place.at(place.index)
        return self._lecture.following()

    def _preview_of(self, place: Place) -> Preview:
        """A beat that is still to come has the words that it will have if its checks hold."""
        lecture, what_if = self._lecture, self._workspace.what_if
        scene = what_if.rehearsed if what_if else self._workspace.scene()
        data = PlotData(scene.experiment, scene.race, place.view)
        if place.beat.stop != 0:  # Otherwise the class has yet to see any result.
            data.probe = scene.probe.result if scene.probe else None
            data.sweep = scene.sweep.result if scene.sweep else None
        findings = lecture.findings() if place.index == lecture.index else None
        script = place.script(findings or (), scene.race.histories)
        return Preview(script._replace(number=lecture.numbers.number(place.index)), data)

    def _opening_at(self, position: int, path: Path) -> Preview | None:
        if path not in self._openings:
            self._openings[path] = None
            with suppress(InputError):  # Opening it will say what is wrong.
                self._openings[path] = opening_of(as_edited(self._workspace.document, path))
        if not (opening := self._openings[path]):
            return None
        number = self._lecture.numbers.number(0, position)
        return opening._replace(script=opening.script._replace(number=number))

    def slide(self) -> Preview | DeckPage | None:
        playlist = self._lecture.playlist
        if place := self._in_lesson():
            return self._preview_of(place)
        position, _ = playlist.teachable(playlist.position + 1, 1)
        if not playlist.in_lecture or position >= len(playlist.items):
            return None
        item = playlist.items[position]
        return item if isinstance(item, DeckPage) else self._opening_at(position, item)

    def ask_ahead(self) -> None:
        """Get the models' answers for the next beat, if they have been trained as far as that."""
        workspace, place = self._workspace, self._in_lesson()
        if not place or workspace.what_if or workspace.replay_of_cell:
            return
        playback, question = workspace.playback, question_of(place.view)
        trained = workspace.has_done(Work.RACE, place.beat.stop)
        if question and trained and place.view.draws_answers:
            unanswered = not all(run.answer for run in self._preview_of(place).data.runs())
            if unanswered and self._asked != (question, playback.generation):
                self._asked = question, playback.generation
                playback.ask_ahead(question)

    def _name_of(self, item: Item) -> str:
        if isinstance(item, DeckPage):
            return f"Page {item.number} of {item.deck.name}"
        return f"Lesson: {self._title_of(item)}"

    def in_words(self) -> str:
        playlist, workspace = self._lecture.playlist, self._workspace
        if workspace.what_if:
            return "Back to the beat as rehearsed."
        if place := self._in_lesson():
            beat, script = place.beat, place.script(findings=())
            if script.asking:
                return "The question"
            if not script.pictured:
                return "Words alone"
            ready = beat.stop == 0 or workspace.has_done(beat.view.work, beat.stop)
            return VIEWS[beat.view.show].label + ("" if ready else ", still to run")
        if not playlist.in_lecture:
            return "Back to where you were." if playlist.on_detour else "The end."
        position, lacking = playlist.teachable(playlist.position + 1, 1)
        items = playlist.items
        following = self._name_of(items[position]) if position < len(items) else "The end."
        if not lacking:
            return following
        skipped = items[playlist.position + 1 : position]
        left_out = ", ".join(self._title_of(item) for item in skipped if isinstance(item, Path))
        return f"{following} (Left out for want of {labels(lacking)}: {left_out}.)"
