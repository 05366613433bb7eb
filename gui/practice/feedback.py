"""What a student reads before an answer, and after it."""

from typing import NamedTuple

from normlab.engine.practice.answers import Answer, is_right
from normlab.engine.practice.faults import FAULTS, TREATMENTS, Fault
from normlab.engine.practice.tasks import Task, in_words
from normlab.gui.practice.parts import RIGHT, WRONG


class Section(NamedTuple):
    heading: str
    words: str


def situation(task: Task, committed: bool) -> tuple[str, str]:
    """A task's headline, and the line under it."""
    if task.kind == "predict":
        return f"One change: {task.change}", f"The healthy run: {in_words(task.healthy)}"
    if committed:
        return task.question, "The cured run is the sick run with its one fault put right."
    return (
        task.question,
        "The sick run has one fault. Compare it with the healthy run in each measurement. "
        "The settings are hidden, and so is the healthy run's learning rate.",
    )


def verdict(task: Task, answer: Answer) -> str:
    return f"{RIGHT} Right" if is_right(task, answer) else f"{WRONG} Not this time"


def _chosen(task: Task, choice: str) -> str:
    return f"{task.choices.get(choice, choice)}."


def _what_it_would_show(fault: Fault) -> Section:
    return Section("You said", f"{fault.label}. That would look different. {fault.giveaway}")


def sections(task: Task, answer: Answer) -> list[Section]:
    if task.kind == "diagnose":
        cure = TREATMENTS[task.fault.cure].label
        mistaken = None if is_right(task, answer) else FAULTS.get(answer.choice)
        return [
            Section("The cause", f"{task.fault.label}. {task.fault.harm}"),
            Section("The hidden settings", task.settings_in_words),
            Section("The cure", f"{cure}."),
            Section("What gave it away", task.fault.giveaway),
            *([_what_it_would_show(mistaken)] if mistaken else []),
        ]
    said = Section("You said", _chosen(task, answer.choice))
    if not answer.observed:
        return [said]
    happened = Section("What happened", _chosen(task, answer.observed))
    if answer.observed == task.answer:
        fair = answer.choice in task.case.also_fair
        both = " Your prediction describes this curve too, so it counts as right." if fair else ""
        return [said, happened, Section("Why", task.explanation + both)]
    usual = f"{_chosen(task, task.answer)} {task.explanation} Either prediction counts as right."
    return [said, happened, Section("On most computers", usual)]
