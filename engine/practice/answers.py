"""A student's answers, and the one file that keeps their progress and is handed in."""

import json
import unicodedata
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from normlab.engine.base.errors import InputError, located
from normlab.engine.base.files import MEGABYTE, decode, read_bytes, stem_for, write_atomically
from normlab.engine.base.values import Number, Text
from normlab.engine.practice.tasks import SET_VERSION, Task, student_key, tasks_for

FORMAT = 1
MAX_SHEET_BYTES = MEGABYTE
MAX_NAME = 200
_KIND = "NormLab practice answers"
_WHOLE, _ID = Number(0, 1e9, True), Text(100)
_SET_NUMBER = Number(1, 1e9, True)
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


@dataclass(frozen=True)
class Answer:
    task: int
    choice: str  # empty while treatments have been tried, but nothing is committed
    observed: str = ""  # the choice that the student's own run of a prediction gave
    treatments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sheet:
    student: str  # as typed
    set_number: int
    answers: tuple[Answer, ...] = ()


class OtherTasks(InputError):
    """A sheet from a release that draws other tasks, so its answers mean nothing here."""

    def __init__(self, student: str, version: int) -> None:
        age = "a newer" if version > SET_VERSION else "an older"
        super().__init__(
            f"it answers the tasks of {age} NormLab (version {version} of the tasks, where this "
            f"one has {SET_VERSION}), and only that NormLab can mark it"
        )
        self.student = student


def is_right(task: Task, answer: Answer) -> bool:
    """A prediction is also right if the student's own run bore it out."""
    borne_out = task.kind == "predict" and answer.choice == answer.observed
    return answer.choice in task.right_choices or (borne_out and answer.choice in task.choices)


def committed_to(task: Task, *sheets: Sheet) -> list[Answer]:
    answers = (answer for sheet in sheets for answer in sheet.answers)
    return [answer for answer in answers if answer.task == task.number and answer.choice]


def earns_mark(task: Task, answers: list[Answer]) -> bool:
    """Every answer to the task must be right, so a second try gains nothing."""
    return bool(answers) and all(is_right(task, answer) for answer in answers)


def score(sheet: Sheet) -> int:
    tasks = tasks_for(sheet.student, sheet.set_number)
    return sum(earns_mark(task, committed_to(task, sheet)) for task in tasks)


def sheet_file_name(sheet: Sheet) -> str:
    """The first word keeps a student called Con or Aux clear of Windows's reserved names."""
    which = f"set-{sheet.set_number}" if sheet.set_number > 1 else ""
    return "-".join(filter(None, ["normlab", stem_for(sheet.student) or "answers", which])) + ".txt"


def write_sheet(sheet: Sheet, path: Path) -> None:
    """JSON, so that a file cut short shows. It is ASCII, so that no editor can change the name."""
    content = {"kind": _KIND, "format": FORMAT, "set_version": SET_VERSION} | asdict(sheet)
    write_atomically(path, (json.dumps(content, indent=1) + "\n").encode())


def read_sheet(path: Path) -> Sheet:
    data = read_bytes(path, MAX_SHEET_BYTES)
    with located(path.name):
        return parse_sheet(data)


def parse_sheet(data: bytes) -> Sheet:
    content = _content_of(data)
    if (number := _WHOLE.parse("format", content.get("format"))) > FORMAT:
        raise InputError(f"it is format {number}, from a newer NormLab. Please upgrade NormLab")
    student = Text(MAX_NAME, exact=True).parse("student", content.get("student"))
    if any(unicodedata.category(character) == "Cs" for character in student):
        raise InputError("the student's name is damaged")
    student_key(student)  # refuses an empty name
    if (version := _WHOLE.parse("set_version", content.get("set_version"))) != SET_VERSION:
        raise OtherTasks(student, version)
    set_number = _SET_NUMBER.parse("set_number", content.get("set_number"))
    return Sheet(student, set_number, tuple(map(_answer, _list_in(content, "answers"))))


def _content_of(data: bytes) -> dict[str, Any]:
    if not data:
        raise InputError("it is empty")
    if _KIND.encode() not in data.replace(b"\0", b""):  # UTF-16 has zeros between the letters.
        raise InputError("it is not a file of NormLab's practice answers")
    try:
        content = json.loads(decode(data, "it", among=_ENCODINGS).text)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InputError(
            "it was cut short, edited, or saved as another kind of document. "
            "The file must be handed in as NormLab saved it"
        )
    return content


def _list_in(table: dict[str, Any], key: str) -> list[object]:
    if not isinstance(items := table.get(key), list):
        raise InputError(f"{key} must be a list")
    return items


def _answer(entry: object) -> Answer:
    if not isinstance(entry, dict):
        raise InputError("each answer must have a task and a choice")
    return Answer(
        _WHOLE.parse("task", entry.get("task")),
        _ID.parse("choice", entry.get("choice")),
        _ID.parse("observed", entry.get("observed")),
        tuple(_ID.parse("treatments", each) for each in _list_in(entry, "treatments")),
    )
