"""The words on a slide."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from normlab.engine.experiments.lesson import Beat, Lesson
from normlab.engine.experiments.view import Work
from normlab.engine.training.history import History, typical
from normlab.engine.wording.names import plain_name
from normlab.engine.wording.verdict_sentences import format_loss, judged

ANSWER = "Answer: "
LITERAL = "\u2060"  # The invisible word joiner makes the mark after it plain text.
_PAGE, _PAGE_WITH_CHOICES = 210, 250  # characters: four lines on the narrowest projector


class Page(NamedTuple):
    text: str = ""  # prose
    choices: tuple[str, ...] = ()


class Script(NamedTuple):
    title: str = ""
    page: Page = Page()
    overline: str = ""  # a line above the headline: the right answer, or a warning
    evidence: bool = False
    teaching: bool = False  # whether there is a lesson
    detail: str = ""  # a smaller line under the headline
    points: tuple[str, ...] = ()  # in place of the picture
    cover: bool = False
    asking: bool = False  # whether the class is choosing now
    paragraph: str = ""  # what a handout prints under the slide
    number: int = 0  # its place in the whole lecture, from 1; 0 outside a lecture

    @property
    def pictured(self) -> bool:
        return not (self.cover or self.points)

    def of_beat(self, beat: Beat) -> "Script":
        """Add all that goes with the beat's own sentence, unless a warning has replaced that."""
        if self.overline and not self.overline.startswith(ANSWER):
            return self
        return self._replace(
            detail=beat.detail, points=beat.points, cover=beat.cover, asking=beat.ask
        )


def _length(text: str) -> int:
    """Measure a text in narrow characters. A line break wastes what is left of its line."""
    wide = sum(unicodedata.east_asian_width(c) == "W" or c.isupper() for c in text)
    return len(text) + wide + 40 * text.count("\n")


def _packed(pieces: Iterable[str], room: int) -> list[list[str]]:
    groups: list[list[str]] = []
    for piece in pieces:
        if groups and _length("".join([*groups[-1], piece])) <= room:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return groups


@lru_cache(maxsize=64)
def pages(text: str, choices: tuple[str, ...] = ()) -> list[Page]:
    """Cut a text and its choices into pages, at the end of a sentence where possible."""
    word = rf"\S{{1,40}}(?<!{LITERAL})\s*|\S\s*"
    pieces = [
        piece
        for sentence in re.split(r"(?<=[.?!] )|(?<=[\n。])", text)
        for piece in ([sentence] if _length(sentence) <= _PAGE else re.findall(word, sentence))
    ]
    room = _PAGE + 100 if "\n" in text else _PAGE  # `_length` counts line breaks dearly.
    texts = ["".join(group).strip() for group in _packed(pieces, room)] or [""]
    groups = [tuple(group) for group in _packed(choices, _PAGE_WITH_CHOICES - 80)]
    last_choices: tuple[str, ...] = ()
    if groups and _length(texts[-1] + "".join(groups[0])) <= _PAGE_WITH_CHOICES:
        last_choices = groups.pop(0)
    return [
        *map(Page, texts[:-1]),
        Page(texts[-1], last_choices),
        *(Page("", group) for group in groups),
    ]


def as_plain_prose(text: str) -> str:
    """Make prose that shows as exactly this text. A backslash cannot escape: paths have them."""
    return re.sub(r"(?=[*`^~])", LITERAL, text)


def lettered(lesson: Lesson) -> dict[str, str]:
    return {letter: f"{letter})\xa0{text}" for letter, text in lesson.lettered_choices.items()}


def split_choice(choice: str) -> tuple[str, str]:
    """Split a lettered choice into its letter and its text."""
    letter, _, text = choice.partition(")\xa0")
    return letter, text


def asking(lesson: Lesson, beat: Beat | None = None) -> list[Page]:
    return pages((beat and beat.says) or lesson.question, tuple(lettered(lesson).values()))


def unchecked(reason: str) -> tuple[list[Page], str]:
    """Return the pages and the overline that stand in for a beat whose check cannot be made."""
    return pages(as_plain_prose(reason)), "This slide cannot be checked"


def _outcome(repeats: Sequence[History]) -> str:
    loss = format_loss(typical(repeats).mean_loss[-1])
    return f"{plain_name(repeats[0].plan)}: {judged(repeats)}, loss {loss}."


def telling(
    lesson: Lesson, beat: Beat, failed: bool, histories: Sequence[History]
) -> tuple[list[Page], str]:
    """Return a beat's pages and overline. If its claims failed, they tell what happened."""
    if failed:
        repeats: dict[str, list[History]] = defaultdict(list)
        for history in histories if beat.view.work is Work.RACE else ():
            if history.plan.name not in beat.view.hide and len(history):
                repeats[history.plan.name].append(history.until(beat.stop))
        facts = " ".join(map(_outcome, repeats.values()))
        text = as_plain_prose(facts) or "The picture shows what was measured."
        return pages(text), "This time it went another way"
    if beat.ask:
        return asking(lesson, beat), ""
    if beat.answer and lesson.answer:
        return pages(beat.says), f"{ANSWER}{lettered(lesson)[lesson.answer]}"
    return pages(beat.says), ""
