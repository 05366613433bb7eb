"""A lesson: a question, and the beats that answer it."""

from dataclasses import dataclass, replace
from string import ascii_uppercase

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.view import View


@dataclass(frozen=True)
class Claim:
    says: str
    check: str


@dataclass(frozen=True)
class Beat:
    """One slide. A sentence with a check is shown only once the check holds."""

    says: str = ""
    view: View = View()
    notes: str = ""
    check: str = ""
    ask: bool = False  # put the lesson's question, before anything has run
    answer: bool = False  # name the right choice
    evidence: bool = False  # add the runs' cards or the sweep's table
    detail: str = ""  # a smaller line under the headline, such as how to read the picture
    points: tuple[str, ...] = ()  # a list in place of the picture
    cover: bool = False  # a title slide, with no picture
    paragraph: str = ""  # for a student at the desk, under the slide

    @property
    def stop(self) -> int | None:
        """The steps trained on this slide; None is all of them."""
        if (self.cover or self.points) and not self.check:
            return 0
        return 0 if self.ask and self.view.step is None else self.view.step

    @property
    def claims(self) -> tuple[Claim, ...]:
        """Its sentence with its check, if it has one."""
        return (Claim(self.says, self.check),) if self.check else ()


@dataclass(frozen=True)
class Lesson:
    question: str = ""
    choices: tuple[str, ...] = ()
    answer: str = ""  # the right choice's letter
    notes: str = ""
    beats: tuple[Beat, ...] = ()
    sliders: tuple[str, ...] = ()  # the settings worth trying

    def __post_init__(self) -> None:
        if self.answer and self.answer not in self.lettered_choices:
            raise InputError(f"the lesson's answer is {self.answer}, but it has no such choice")

    @property
    def lettered_choices(self) -> dict[str, str]:
        return dict(zip(ascii_uppercase, self.choices, strict=False))

    def slides(self, view: View) -> list[Beat]:
        """The beats. A question that none asks gets one, as does a lesson that has none."""
        view = replace(view, step=None, cursor=None)
        running = replace(view, show="train") if view.show == "blocks" else view
        slides = list(self.beats)
        if not any(beat.ask for beat in self.beats) and (self.question or not self.beats):
            slides.insert(0, Beat(view=view, notes=self.notes, ask=True))
        if not self.beats:
            slides.append(Beat(self.question, running, self.notes))
        return slides
