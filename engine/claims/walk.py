"""Stepping through a lesson, page by page. The window, its preview and the PDF all step with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from normlab.engine.claims.beat_checks import Findings, all_hold, slides_of
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.view import View
from normlab.engine.training.history import History
from normlab.engine.wording.script import Page, Script, asking, telling, unchecked


@dataclass(frozen=True)
class Place:
    """One page of one beat of a lesson."""

    title: str
    lesson: Lesson
    slides: Sequence[Beat]
    index: int = 0
    page: int = 0

    @classmethod
    def start_of(cls, experiment: Experiment) -> "Place":
        """An experiment that is no lesson has one slide, of its opening view."""
        slides = slides_of(experiment) or [Beat(view=experiment.view)]
        return cls(experiment.title, experiment.lesson or Lesson(), slides)

    @property
    def beat(self) -> Beat:
        return self.slides[self.index]

    @property
    def view(self) -> View:
        return replace(self.beat.view, step=self.beat.stop)

    def at(self, index: int, page: int = 0) -> "Place":
        return replace(self, index=index, page=page)

    def _pages(self, findings: Findings, histories: Sequence[History]) -> tuple[list[Page], str]:
        if isinstance(findings, str):
            return unchecked(findings)
        return telling(self.lesson, self.beat, not all_hold(findings), histories)

    def script(self, findings: Findings, histories: Sequence[History] = ()) -> Script:
        """Return what this page says, once its beat's claims have been checked."""
        pages, overline = self._pages(findings, histories)
        last = self.page >= len(pages) - 1
        page = pages[-1 if last else self.page]
        script = Script(self.title, page, overline, self.beat.evidence, teaching=True)
        paragraph = self.beat.paragraph if last and all_hold(findings) else ""
        return script.of_beat(self.beat)._replace(paragraph=paragraph)

    def following(self, findings: Findings, histories: Sequence[History] = ()) -> "Place | None":
        """Return the next page, or else the next beat. The lesson's last page has none."""
        pages, _ = self._pages(findings, histories)
        if self.page + 1 < len(pages):
            return self.at(self.index, self.page + 1)
        return self.next_beat()

    def next_beat(self) -> "Place | None":
        return self.at(self.index + 1) if self.index + 1 < len(self.slides) else None

    def open_question(self, told: bool) -> Page:
        """A question stays up until the lesson has said something since.

        `told` is whether this beat has had its say.
        """
        before = self.slides[: self.index + told]
        spoken = [beat for beat in before if beat.ask or beat.says or beat.answer]
        return asking(self.lesson)[-1] if spoken and spoken[-1].ask else Page()
