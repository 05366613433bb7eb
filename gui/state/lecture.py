"""A lecture from two keys: through each lesson's beats, and on to the next lesson."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from normlab.engine.claims.beat_checks import Findings, needs
from normlab.engine.claims.walk import Place
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.view import View, Work
from normlab.gui.state import playing
from normlab.gui.state.checks import Checks
from normlab.gui.state.playlist import Playlist
from normlab.gui.state.scenes import Scene, same_work
from normlab.gui.state.slide_numbers import SlideNumbers
from normlab.gui.state.workspace import Workspace

# A user may change these fields of the view, and the beat's sentence still fits the picture.
_FREE_FIELDS = ("steps", "losses", "highlight", "log", "seeds", "validation", "by_tokens")
_SHORTEST_RUN = 3  # seconds, so that a beat of ten steps can be watched


@dataclass
class Visit:
    """Remembers how a lesson was left, so that going back finds it unchanged."""

    index: int | None = None
    page: int = 0  # of that beat
    slides: dict[Beat, tuple[View, int]] = field(default_factory=dict)  # each one's view and page
    scene: Scene | None = None


class Standing(NamedTuple):
    """How the lesson on show stands, for coming back to it from a detour."""

    place: Place | None
    guess: str
    visit: Visit


class Lecture(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self.workspace, self._document = workspace, workspace.document
        self.playlist = Playlist(workspace, self)
        self.numbers = SlideNumbers(self.playlist, workspace, self)
        self.numbers.counted.connect(self.changed)
        self.start: Place | None = None  # of the lesson on show
        self.place: Place | None = None  # on show
        self.guess = ""  # the letter that a student chose
        self._visit = Visit()
        self._visits: dict[Path, Visit] = {}
        self._checks = Checks(workspace, self)
        self._checks.done.connect(self.changed)
        self.playlist.changed.connect(self.changed)
        self._document.closing.connect(self._leave_lesson)
        self._document.opened.connect(self._opened)
        self._document.edited.connect(self._read_lesson)
        for news in (workspace.changed, workspace.advanced):
            news.connect(self._check_claims)

    # Entering and leaving a lesson

    def _leave_lesson(self) -> None:
        self.workspace.drop_what_if()
        self._leave_slide()
        if (path := self._document.path) and self.playlist.in_lecture:
            self._visit.index, self._visit.page = self.left_at(path)
            self._visit.scene = self.workspace.scene()
            self._visits[path] = self._visit

    def _opened(self) -> None:
        path = self._document.path
        clicked = self.playlist.awaited
        back = clicked and self.playlist.going_back
        self.playlist.follow_document()
        self.place = None
        self.guess = ""
        self._visit = self._visits.pop(path, Visit()) if path and back else Visit()
        scene = self._visit.scene
        if scene and same_work(scene.experiment, self._document.experiment):
            self.workspace.resume(scene)
        self._read_lesson()
        if self.start and back:
            last = len(self.slides) - 1
            index = last if self._visit.index is None else min(self._visit.index, last)
            as_scripted = self.start.at(index).view, self._visit.page
            self._visit.slides.setdefault(self.slides[index], as_scripted)
            self._return_to(index)
        elif self.start:
            self.show(0, run=clicked or self.start.beat.stop == 1)

    def left_at(self, lesson: Path) -> tuple[int | None, int]:
        """Return the beat at which going back would find a lesson, and that beat's page."""
        if lesson == self._document.path and self.playlist.in_lecture:
            return self.index, self.place.page if self.place else 0
        visit = self._visits.get(lesson, Visit())
        return visit.index, visit.page

    def leave_at(self, lesson: Path, index: int, page: int) -> None:
        """Have going back find a lesson at this beat, and at this page of it."""
        self._visits[lesson] = Visit(index, page)

    def standing(self) -> Standing:
        return Standing(self.place, self.guess, self._visit)

    def resume(self, standing: Standing) -> None:
        self.place, self.guess, self._visit = standing
        if self.place:
            self._read_lesson()  # Its words may have changed meanwhile.
        self.changed.emit()

    def _read_lesson(self) -> None:
        experiment = self._document.experiment
        index, page = (self.place.index, self.place.page) if self.place else (0, 0)
        self.start = Place.start_of(experiment) if experiment.lesson else None
        self.place = self.start and self.start.at(min(index, len(self.slides) - 1), page)
        self._check_claims()
        self.changed.emit()

    @property
    def edited(self) -> bool:
        """Whether the runs differ from those that the lesson or the lab came with."""
        saved, now = self._document.saved, self._document.experiment
        if not (saved and (self.start or self.workspace.in_lab)):
            return False
        return not same_work(replace(saved, ghosts=now.ghosts), now)

    @property
    def _reworded(self) -> bool:
        """Whether a built-in lesson has the user's words, or those of an older release."""
        saved, now = self._document.saved, self._document.experiment
        if not (saved and self._document.path) or self._document.own_file:
            return False
        return (now.title, now.lesson, now.view) != (saved.title, saved.lesson, saved.view)

    @property
    def may_reset(self) -> bool:
        return self.edited or self._reworded

    def reset(self) -> None:
        """Put back a built-in lesson whole, or the runs of the user's own. It can be undone."""
        self.workspace.drop_what_if()
        document, reworded = self._document, self._reworded
        if not (saved := document.saved):
            return
        if reworded:
            document.keep_aside()
        else:
            saved = replace(
                saved, title=document.experiment.title, lesson=document.experiment.lesson
            )
        document.edit(lambda _: saved, "Resetting the Lesson")
        if reworded:
            if self.start:
                self.show(0, run=False)
            self.workspace.notice.emit(
                "The lesson has its own words again. The version that was here is under "
                "File → Recover Unsaved Work."
            )

    # The beat on show

    @property
    def slides(self) -> Sequence[Beat]:
        return self.start.slides if self.start else []

    @property
    def index(self) -> int | None:
        return self.place.index if self.place else None

    @property
    def beat(self) -> Beat | None:
        return self.place.beat if self.place else None

    @property
    def on_script(self) -> bool:
        """Whether the picture is the one that the beat's sentence is about."""
        view = self.workspace.data.view
        if not self.place or self.workspace.replay_of_cell:
            return False
        return view == replace(self.place.view, **{key: getattr(view, key) for key in _FREE_FIELDS})

    @property
    def running(self) -> bool:
        """Whether the beat's sentence waits for work that is under way."""
        return self.on_script and self.workspace.work.playing and self.findings() is None

    @property
    def astray(self) -> bool:
        """Whether the picture has left the beat's, and Backspace would bring that back."""
        return self.place is not None and not self.on_script

    def leave_script(self) -> None:
        self.place = None

    def vote(self, letter: str) -> None:
        self.guess = letter
        self.changed.emit()

    def _leave_slide(self) -> None:
        if self.place and self.on_script:
            self._visit.slides[self.place.beat] = self.workspace.data.view, self.place.page

    def show(self, index: int, run: bool = True) -> None:
        assert self.start
        workspace = self.workspace
        workspace.drop_what_if()
        self._leave_slide()
        self.place = place = self.start.at(index)
        workspace.leave_cell()
        workspace.playback.pause()
        workspace.set_view(place.view)
        if run:
            self._run(place.beat)
        self.changed.emit()

    def _return_to(self, index: int) -> None:
        """Show a slide as it was left. If it was skipped, hurry through its work."""
        left = self._visit.slides.get(self.slides[index])
        self.show(index, run=False)
        if left and self.place:
            view, page = left
            self.place = self.place.at(index, page)
            self.workspace.set_view(view)
        self._run(self.slides[index], hurry=True)

    # Its work and its checks

    def _missing(self, beat: Beat) -> list[Work]:
        """List the work that a slide needs and that is not done yet."""
        return [work for work in needs(beat) if not self.workspace.has_done(work, beat.stop)]

    def _run(self, beat: Beat, hurry: bool = False) -> None:
        workspace = self.workspace
        for work in self._missing(beat):
            study = workspace.probe if work is Work.PROBE else workspace.sweep
            if work is Work.RACE:
                if workspace.playback.problem:
                    workspace.restart()
                workspace.playback.play(
                    hurry or beat.view.work is not work, beat.stop, _SHORTEST_RUN
                )
            elif not study.playing:
                study.start()

    def _finished_slide(self) -> Beat | None:
        """Return the slide on show, once the lesson's own runs have done its work."""
        if not self.place or self.workspace.what_if or self.workspace.replay_of_cell:
            return None
        return None if self._missing(self.place.beat) else self.place.beat

    def _check_claims(self) -> None:
        if slide := self._finished_slide():
            self._checks.request(slide)

    def findings(self) -> Findings | None:
        """Return the findings of the beat's claims, or None until its picture is complete."""
        workspace = self.workspace
        slide = self._finished_slide()
        if not slide:
            return None
        if self.on_script and workspace.data.awaits_answers and not workspace.playback.problem:
            return None
        return self._checks.findings(slide)

    # The clicker

    def following(self) -> Place | None:
        """Return where Next leads within this lesson, once the beat has had its say."""
        if not self.place:
            return self.start
        findings = self.findings()
        if findings is None or not self.on_script:
            return self.place.next_beat()
        return self.place.following(findings, self.workspace.data.race.histories)

    @property
    def _has_nothing_to_show(self) -> bool:
        """Whether the lesson on show lacks its models, or has no beats and has run."""
        if self.playlist.in_lecture and self.workspace.lacking:
            return True
        return not self.start and self.workspace.work.finished

    def forward(self) -> None:
        """Do what the clicker's Next does. A press during a run hurries it, and never skips it."""
        workspace, place = self.workspace, self.place
        if workspace.what_if:
            self.back_to_the_beat()
        elif self.playlist.awaited or self.playlist.page or self._has_nothing_to_show:
            self.playlist.skip()
        elif not self.start:
            workspace.play(hurry=workspace.work.playing)
        elif not place:
            self.show(0)
        elif self._missing(place.beat):
            was_playing = workspace.playback.playing
            if not self.on_script:
                self.show(place.index, run=False)
            self._run(place.beat, hurry=was_playing)
        elif workspace.replay_of_cell:
            self.back_to_the_beat()
        elif self.findings() is not None:  # Otherwise its sentence is about to appear.
            self._go_to(self.following())

    def _go_to(self, place: Place | None) -> None:
        if place and place.index == self.index:
            self.place = place
            self.changed.emit()
        elif place:
            self.show(place.index)
        elif self.playlist.in_lecture:
            self.playlist.skip()

    def back(self) -> None:
        playlist, place = self.playlist, self.place
        if self.workspace.what_if or self.workspace.replay_of_cell:
            self.back_to_the_beat()
        elif playlist.awaited:
            playlist.step_back()
        elif place and place.page:
            self._go_to(place.at(place.index, place.page - 1))
        elif self.start and self.index != 0:
            self._return_to(self.index - 1 if self.index else 0)
        elif playlist.in_lecture:
            playlist.step_back()
        elif playlist.lost:
            playlist.come_back()
        else:  # From the user's own file, this leads to the lesson that was interrupted.
            playlist.go_on(playlist.position, back=True)

    def back_to_the_beat(self) -> None:
        """Leave a what-if, a replayed cell or another view, and show the beat again."""
        self.workspace.drop_what_if()
        if not self.place:
            if self.workspace.replay_of_cell:
                self.workspace.look(show="sweep")
        elif self.on_script:
            self._run(self.place.beat)  # The what-if may have interrupted its run.
        else:
            self._return_to(self.place.index)

    @property
    def has_more_to_run(self) -> bool:
        """Whether Play goes on with the lesson, and not with the runs alone."""
        workspace = self.workspace
        if not self.on_script or workspace.what_if or workspace.work.playing:
            return False
        return any(map(self._missing, self.slides[self.index :]))

    def toggle_play(self) -> None:
        """Where the beat has nothing left to run, this goes on to the next one."""
        if self.playlist.page:
            self.playlist.skip()
        elif not (self.place and self.has_more_to_run):
            playing.toggle_play(self.workspace)
        elif self._missing(self.place.beat):
            self._run(self.place.beat)
        else:
            self.show(self.place.index + 1)
