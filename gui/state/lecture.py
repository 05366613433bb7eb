"""A lecture from two keys: through each lesson's beats, and on to the next lesson."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.claims.evidence import Findings, all_hold, needs, slides_of
from normlab.engine.experiments.lesson import Beat, BeatWithClaims
from normlab.engine.experiments.released import releases_used
from normlab.engine.experiments.view import View, Work
from normlab.engine.formats.sources import (
    BUILT_IN_LECTURE,
    is_built_in,
    lectures_on_offer,
    lesson_paths,
    lesson_title,
)
from normlab.engine.pretrained.releases import labels
from normlab.engine.wording.script import Page, Script, as_plain_prose, asking, telling, unchecked
from normlab.gui.state import playing
from normlab.gui.state.checks import Checks
from normlab.gui.state.downloads import FOR_LECTURE, releases_of_lesson
from normlab.gui.state.drafts import as_edited
from normlab.gui.state.preview import Preview, preview_of
from normlab.gui.state.scenes import Scene, same_work
from normlab.gui.state.what_if import what_if_script
from normlab.gui.state.workspace import Workspace

# A user may change these fields of the view, and the beat's sentence still fits the picture.
_FREE_FIELDS = ("steps", "losses", "highlight", "log", "seeds", "validation", "by_tokens")
_SHORTEST_RUN = 3  # seconds, so that a beat of ten steps can be watched


@dataclass
class Visit:
    """Remembers how a lesson was left, so that going back finds it unchanged."""

    index: int | None = None
    slides: dict[Beat, tuple[View, int]] = field(default_factory=dict)  # each one's view and page
    scene: Scene | None = None


class Lecture(QObject):
    changed = Signal()
    lesson_wanted = Signal(object)  # a Path, for whoever opens files

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self._document = workspace, workspace.document
        self.source, self.paths = BUILT_IN_LECTURE, lesson_paths()  # a folder, or a list
        self.position = -1  # of the lesson last asked for
        self.index: int | None = None  # of the beat on show
        self.page = 0
        self.guess = ""  # the letter that a student chose
        self.slides: list[BeatWithClaims] = []
        self._awaited = False  # The lesson last asked for has not opened yet.
        self._going_back = False
        self._visit = Visit()
        self._visits: dict[Path, Visit] = {}
        self._openings: dict[Path, Preview | None] = {}
        self._title_of = cache(lesson_title)
        self._checks = Checks(workspace, self)
        self._checks.done.connect(self.changed)
        self._document.closing.connect(self._leave_lesson)
        self._document.opened.connect(self._opened)
        self._document.edited.connect(self._read_lesson)
        for news in (workspace.changed, workspace.advanced):
            news.connect(self._check_claims)

    # The lessons

    def use(self, lecture: Path) -> None:
        self.paths = lesson_paths(lecture)
        self.source = lecture
        self.position = -1
        self.find_place()

    def find_place(self) -> None:
        if (path := self._document.path) and self.in_lecture:
            self.position = self.paths.index(path)

    @property
    def in_lecture(self) -> bool:
        return self._document.path in self.paths

    @property
    def edited(self) -> bool:
        """Whether the runs differ from the lesson's file."""
        saved, now = self._document.saved, self._document.experiment
        return bool(self.slides and saved and not same_work(replace(saved, ghosts=now.ghosts), now))

    def go_to(self, position: int, back: bool = False) -> None:
        """Open a lesson at its start, or with `back` where it was left."""
        if position >= len(self.paths):
            self._workspace.notice.emit("That was the last lesson.")
        elif position >= 0:
            # Noted first, so that the clicker can step over a lesson that will not open.
            self.position = position
            self._awaited = True
            self._going_back = back
            self.lesson_wanted.emit(self.paths[position])

    def _lacking(self, path: Path) -> list[str]:
        """List the models that a lesson needs, as it has been edited, and that are not here."""
        copy = self._document.copy_of(path)
        used = releases_used(copy.experiment) if copy else releases_of_lesson(path)
        return self._workspace.downloads.lacking(used)

    def _teachable(self, position: int, direction: int) -> tuple[int, list[str]]:
        """Find the next lesson that has its models, and list the models that skipped ones lack."""
        lacking: list[str] = []
        while 0 <= position < len(self.paths):
            names = self._lacking(self.paths[position])
            if not names:
                break
            lacking += names
            position += direction
        return position, lacking

    def go_on(self, position: int, back: bool = False) -> None:
        """Go to a lesson as the clicker does, which steps past it if it lacks its models."""
        position, lacking = self._teachable(position, -1 if back else 1)
        self.go_to(position, back)
        self._workspace.downloads.offer(lacking, FOR_LECTURE)

    @property
    def _has_nothing_to_show(self) -> bool:
        """Whether the lesson on show lacks its models, or has no beats and has run."""
        if self.in_lecture and self._workspace.lacking:
            return True
        return not self.slides and self._workspace.work.finished

    def stay(self) -> None:
        """Cancel a move to another lesson, so that the next press does not skip that lesson."""
        self._awaited = False
        self.find_place()

    def _leave_lesson(self) -> None:
        self._workspace.drop_what_if()
        self._leave_slide()
        if (path := self._document.path) and self.in_lecture:
            self._visit.index = self.index
            self._visit.scene = self._workspace.scene()
            self._visits[path] = self._visit

    def _opened(self) -> None:
        if (path := self._document.path) and is_built_in(path) and not self.in_lecture:
            self.use(next(each for each in lectures_on_offer() if path in lesson_paths(each)))
        self.find_place()
        self._openings.clear()
        self._title_of.cache_clear()
        clicked = self._awaited
        back = self._awaited and self._going_back
        self._awaited = False
        self.index = None
        self.guess = ""
        self._visit = self._visits.pop(path, Visit()) if path and back else Visit()
        scene = self._visit.scene
        if scene and same_work(scene.experiment, self._document.experiment):
            self._workspace.restore(scene)
            self._workspace.set_view(scene.view)
        self._read_lesson()
        if self.slides and back:
            last = len(self.slides) - 1
            self._return_to(last if self._visit.index is None else min(self._visit.index, last))
        elif self.slides:
            self.show(0, run=clicked or self.slides[0][0].stop == 1)

    def _read_lesson(self) -> None:
        self.slides = slides_of(self._document.experiment)
        self.index = min(self.index or 0, len(self.slides) - 1) if self.slides else None
        self._check_claims()
        self.changed.emit()

    def reset(self) -> None:
        """Put back the runs that the file has. It can be undone, and the user's own words stay."""
        self._workspace.drop_what_if()
        if saved := self._document.saved:
            self._document.edit(
                lambda now: replace(saved, title=now.title, lesson=now.lesson),
                "Resetting the Lesson",
            )

    # The beats

    @property
    def beat(self) -> Beat | None:
        return None if self.index is None else self.slides[self.index][0]

    @property
    def on_script(self) -> bool:
        """Whether the picture is the one that the beat's sentence is about."""
        workspace, beat = self._workspace, self.beat
        if not beat or workspace.replay_of_cell:
            return False
        free = {key: getattr(workspace.data.view, key) for key in _FREE_FIELDS}
        return workspace.data.view == replace(beat.view, step=beat.stop, **free)

    def leave_script(self) -> None:
        self.index = None

    def _leave_slide(self) -> None:
        if (beat := self.beat) and self.on_script:
            self._visit.slides[beat] = self._workspace.data.view, self.page

    def show(self, index: int, run: bool = True) -> None:
        workspace = self._workspace
        beat = self.slides[index][0]
        workspace.drop_what_if()
        self._leave_slide()
        self.index = index
        self.page = 0
        workspace.leave_cell()
        workspace.playback.pause()
        workspace.set_view(replace(beat.view, step=beat.stop))
        if run:
            self._run(self.slides[index])
        self.changed.emit()

    def _return_to(self, index: int) -> None:
        """Show a slide as it was left. If it was skipped, hurry through its work."""
        left = self._visit.slides.get(self.slides[index][0])
        self.show(index, run=False)
        if left:
            view, self.page = left
            self._workspace.set_view(view)
        self._run(self.slides[index], hurry=True)

    def _missing(self, slide: BeatWithClaims) -> list[Work]:
        """List the work that a slide needs and that is not done yet."""
        beat, claims = slide
        return [
            work for work in needs(beat, claims) if not self._workspace.has_done(work, beat.stop)
        ]

    def _run(self, slide: BeatWithClaims, hurry: bool = False) -> None:
        workspace = self._workspace
        beat = slide[0]
        for work in self._missing(slide):
            study = workspace.probe if work is Work.PROBE else workspace.sweep
            if work is Work.RACE:
                if workspace.playback.problem:
                    workspace.restart()
                workspace.playback.play(
                    hurry or beat.view.work is not work, beat.stop, _SHORTEST_RUN
                )
            elif not study.playing:
                study.start()

    def forward(self) -> None:
        """Do what the clicker's Next does. A press during a run hurries it, and never skips it."""
        workspace = self._workspace
        if workspace.what_if:
            self.back_to_the_beat()
        elif self._awaited or self._has_nothing_to_show:
            self.go_on(self.position + 1)
        elif not self.slides:
            workspace.play(hurry=workspace.work.playing)
        elif self.index is None:
            self.show(0)
        elif self._missing(self.slides[self.index]):
            playing = workspace.playback.playing
            if not self.on_script:
                self.show(self.index, run=False)
            self._run(self.slides[self.index], hurry=playing)
        elif workspace.replay_of_cell:
            self.back_to_the_beat()
        elif self.findings() is None:
            pass  # Its sentence is about to appear.
        elif self.on_script and self.page + 1 < len(self._pages()[0]):
            self.page += 1
            self.changed.emit()
        elif self.index + 1 < len(self.slides):
            self.show(self.index + 1)
        elif self.in_lecture:
            self.go_on(self.position + 1)

    def back(self) -> None:
        if self._workspace.what_if or self._workspace.replay_of_cell:
            self.back_to_the_beat()
        elif self._awaited:
            self.go_on(self.position - 1, back=True)
        elif self.page:
            self.page -= 1
            self.changed.emit()
        elif self.slides and self.index != 0:
            self._return_to(self.index - 1 if self.index else 0)
        else:  # From the user's own file, this leads to the lesson that was interrupted.
            self.go_on(self.position - 1 if self.in_lecture else self.position, back=True)

    def back_to_the_beat(self) -> None:
        """Leave a what-if, a replayed cell or another view, and show the beat again."""
        self._workspace.drop_what_if()
        if self.index is None:
            if self._workspace.replay_of_cell:
                self._workspace.look(show="sweep")
        elif self.on_script:
            self._run(self.slides[self.index])  # The what-if may have interrupted its run.
        else:
            self._return_to(self.index)

    @property
    def has_more_to_run(self) -> bool:
        """Whether Play goes on with the lesson, and not with the runs alone."""
        workspace = self._workspace
        if not self.on_script or workspace.what_if or workspace.work.playing:
            return False
        slides = self.slides[self.index or 0 :]
        return any(map(self._missing, slides))

    def toggle_play(self) -> None:
        """Where the beat has nothing left to run, this goes on to the next one."""
        if self.index is None or not self.has_more_to_run:
            playing.toggle_play(self._workspace)
        elif self._missing(self.slides[self.index]):
            self._run(self.slides[self.index])
        else:
            self.show(self.index + 1)

    # At the desk

    @property
    def may_vote(self) -> bool:
        """Whether the choices are on the slide, as they still are while the answer is trained."""
        return self.on_script and bool(self.script().page.choices)

    @property
    def running(self) -> bool:
        """Whether the beat's sentence waits for work that is under way."""
        return self.on_script and self._workspace.work.playing and self.findings() is None

    @property
    def astray(self) -> bool:
        """Whether the picture has left the beat's, and Backspace would bring that back."""
        return self.beat is not None and not self.on_script

    def vote(self, letter: str) -> None:
        self.guess = letter
        self.changed.emit()

    def _as_written(self) -> bool:
        """Whether the slide shows what the lesson's author saw."""
        return all_hold(self.findings()) and self.on_script and not self.edited

    def paragraph(self) -> str:
        return self.beat.paragraph if self.beat and self._as_written() else ""

    def guidance(self) -> str:
        """Tell a student how their own answer fared, or what to press."""
        lesson, beat, guess = self._document.experiment.lesson, self.beat, self.guess
        if beat and beat.ask and self.may_vote:
            if guess:
                return f"You chose {guess}. Press Next, or PageDown, to find out."
            return "Click your answer, or choose it with the Left and Right keys."
        if lesson and lesson.answer and beat and beat.answer and guess and self._as_written():
            if guess == lesson.answer:
                return f"You chose {guess}, which is right."
            return f"You chose {guess}, but it is {lesson.answer}."
        return ""

    # What is said

    def _finished_slide(self) -> BeatWithClaims | None:
        """Return the slide on show, once the lesson's own runs have done its work."""
        workspace = self._workspace
        if self.index is None or workspace.what_if or workspace.replay_of_cell:
            return None
        slide = self.slides[self.index]
        return None if self._missing(slide) else slide

    def _check_claims(self) -> None:
        if slide := self._finished_slide():
            self._checks.request(*slide)

    def findings(self) -> Findings | None:
        """Return the findings of the beat's claims, or None until its picture is complete."""
        workspace = self._workspace
        slide = self._finished_slide()
        if not slide:
            return None
        if self.on_script and workspace.data.awaits_answers and not workspace.playback.problem:
            return None
        return self._checks.findings(*slide)

    def _pages(self) -> tuple[list[Page], str]:
        """Return the pages of words that the slide may show now, and the line above them."""
        lesson, beat = self._document.experiment.lesson, self.beat
        if not (lesson and beat):
            return asking(lesson)[-1:] if lesson and not lesson.beats else [Page()], ""
        findings = self.findings()
        if self.on_script and isinstance(findings, str):
            return unchecked(findings)
        if self.on_script and isinstance(findings, tuple):
            failed = not all_hold(findings)
            return telling(lesson, beat, failed, self._workspace.data.race.histories)
        # A question stays up until the lesson has said something since.
        told = self.index or 0
        if findings is not None:
            told += 1
        before = [each for each, _ in self.slides[:told]]
        spoken = [each for each in before if each.ask or each.says or each.answer]
        return asking(lesson)[-1:] if spoken and spoken[-1].ask else [Page()], ""

    def script(self) -> Script:
        placed = self.in_lecture and not self._awaited
        place = f"{self.position + 1}/{len(self.paths)}" if placed else ""
        title = " · ".join(filter(None, [place, self._document.experiment.title]))
        if self.edited:
            title += " (edited)"
        evidence = bool(self.beat and self.beat.evidence and self.on_script)
        if self._workspace.what_if:
            page, overline = what_if_script(self._workspace)
            return Script(title, page, overline, evidence, teaching=True)
        texts, overline = self._pages()
        page = texts[min(self.page, len(texts) - 1)]
        script = Script(title, page, overline, evidence, teaching=bool(self.slides))
        if not (self.beat and self.on_script):
            return script
        if self.findings() is not None:
            return script.of_beat(self.beat)
        # A checked beat's detail may give its result away, so an open question goes without it.
        return script if self.beat.check and page.text else script._replace(detail=self.beat.detail)

    def notes(self) -> str:
        """Return the lecturer's notes, which tell whether the checks held, without their code."""
        lesson = self._document.experiment.lesson
        findings = self.findings() or ()
        if isinstance(findings, str):
            notes = [f"**Not checked:** {as_plain_prose(findings)}"]
        else:
            notes = [f"**Not seen:** {each.claim.says}" for each in findings if not each.holds]
        held = bool(findings) and not notes
        notes += [
            self.beat.notes if self.beat else "",
            lesson.notes if lesson and not self.index else "",
            "*Checked against these runs.*" if held else "",
        ]
        return "\n\n".join(filter(None, dict.fromkeys(map(str.strip, notes))))

    def _next_in_lesson(self) -> Preview | None:
        lesson, title = self._document.experiment.lesson, self._document.experiment.title
        if not (lesson and self.slides):
            return None
        if self.beat and (self._workspace.what_if or self._workspace.replay_of_cell):
            return preview_of(title, lesson, self.beat)
        if self.beat and self.on_script and self.page + 1 < len(self._pages()[0]):
            return preview_of(title, lesson, self.beat, self.page + 1)
        index = 0 if self.index is None else self.index + 1
        return preview_of(title, lesson, self.slides[index][0]) if self.slides[index:] else None

    def _opening_of(self, path: Path) -> Preview | None:
        """Preview another lesson's first slide.

        Its file is read once while this lesson is on show.
        """
        if path not in self._openings:
            self._openings[path] = None
            with suppress(InputError):  # Opening it will say what is wrong.
                experiment = as_edited(self._document, path)
                if experiment.lesson and (slides := slides_of(experiment)):
                    first = preview_of(experiment.title, experiment.lesson, slides[0][0])
                    self._openings[path] = first
        return self._openings[path]

    def next_slide(self) -> Preview | None:
        if (preview := self._next_in_lesson()) or not self.in_lecture:
            return preview
        position, _ = self._teachable(self.position + 1, 1)
        return self._opening_of(self.paths[position]) if position < len(self.paths) else None

    def next_up(self) -> str:
        """Say where the clicker leads, in a few plain words."""
        if self._workspace.what_if:
            return "Back to the beat as rehearsed."
        if preview := self._next_in_lesson():
            if preview.script.asking:
                return "The question"
            return preview.picture if preview.script.pictured else "Words alone"
        if not self.in_lecture:
            return "The end."
        position, lacking = self._teachable(self.position + 1, 1)
        following = "The end."
        if position < len(self.paths):
            following = f"Lesson: {self._title_of(self.paths[position])}"
        if not lacking:
            return following
        left_out = ", ".join(map(self._title_of, self.paths[self.position + 1 : position]))
        return f"{following} (Left out for want of {labels(lacking)}: {left_out}.)"
