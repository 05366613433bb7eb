"""One row of marks for each student, worked out from the answers in all of their files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from normlab.engine.formats.outputs import write_csv
from normlab.engine.practice.answers import Sheet, committed_to, earns_mark
from normlab.engine.practice.handed_in import Found, HandedIn, Unread
from normlab.engine.practice.tasks import Task, student_key, tasks_for

MARKED_SET = 1  # If any set counted, a student could hand in the best of many.
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|"
    "oct(ober)?|(nov|dec)(ember)?)"
)
_READ_AS_A_VALUE = re.compile(
    rf"({_MONTH}[ ./-]?)?\d[\d\s.,:/%e+-]*({_MONTH}[\d ./-]*)?|true|false", re.IGNORECASE
)
# A pasted number may bring these with it.
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_NUMBER_THAT_EXCEL_KEEPS = re.compile(r"[1-9]\d{0,10}")


class Mark(NamedTuple):
    """A row of marks.csv. The numbers are missing if none of the student's files counts."""

    student: str
    score: int | None = None
    out_of: int | None = None
    answered: int | None = None
    predict: int | None = None
    diagnose: int | None = None
    by_own_run: int | None = None  # right only by what the file says that the run did
    notes: str = ""
    files: str = ""


def mark_students(found: Iterable[Found]) -> list[Mark]:
    by_student: dict[str, list[Found]] = defaultdict(list)
    for each in found:
        if student := _student_of(each):
            by_student[student_key(student)].append(each)
    return [_mark(by_student[key]) for key in sorted(by_student)]


def _student_of(found: Found) -> str:
    return found.sheet.student if isinstance(found, HandedIn) else found.student


def _mark(found: Sequence[Found]) -> Mark:
    student = " ".join(_INVISIBLE.sub("", _student_of(found[0])).split())
    sheets = [each.sheet for each in found if isinstance(each, HandedIn)]
    counted = [sheet for sheet in sheets if sheet.set_number == MARKED_SET]
    mark = Mark(student, files=" | ".join(each.file for each in found))
    notes: list[str] = []
    if counted:
        tasks = tasks_for(student, MARKED_SET)
        answers = [(task, committed_to(task, *counted)) for task in tasks]
        right = [(task, given) for task, given in answers if earns_mark(task, given)]
        mark = mark._replace(
            score=len(right),
            out_of=len(tasks),
            answered=sum(bool(given) for _, given in answers),
            predict=sum(task.kind == "predict" for task, _ in right),
            diagnose=sum(task.kind == "diagnose" for task, _ in right),
            by_own_run=sum(
                any(a.choice not in task.right_choices for a in given) for task, given in right
            ),
        )
        notes += _oddities(tasks, counted)
    if practice := sorted({sheet.set_number for sheet in sheets} - {MARKED_SET}):
        notes.append(f"Only set {MARKED_SET} is marked, not set {_listed(practice)}.")
    if any(isinstance(each, Unread) for each in found):
        notes.append("A file from another version of NormLab is not marked.")
    return mark._replace(notes=" ".join(notes))


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:10])) + (", …" if numbers[10:] else "")


def _oddities(tasks: Sequence[Task], sheets: Sequence[Sheet]) -> Iterator[str]:
    """What the lecturer should know about one student's sheets for the marked set."""
    if (versions := len({frozenset(sheet.answers) for sheet in sheets})) > 1:
        yield f"{versions} files differ: a task counts only if every answer to it is right."
    choices = {task.number: [a.choice for a in committed_to(task, *sheets)] for task in tasks}
    numbers = {answer.task for sheet in sheets for answer in sheet.answers}
    repeated = [t.number for t in tasks if any(committed_to(t, sheet)[1:] for sheet in sheets)]
    unoffered = [t.number for t in tasks if set(choices[t.number]) - t.choices.keys()]
    tasks_by_note = {
        "Unfinished: no answer to task {}.": [number for number in choices if not choices[number]],
        "Task {} is answered twice in one file, and counts only if both are right.": repeated,
        "The answer to task {} is not one of its choices.": unoffered,
        "There is no task {}, so that answer is ignored.": sorted(numbers - choices.keys()),
    }
    yield from (note.format(_listed(which)) for note, which in tasks_by_note.items() if which)


def _as_text(student: str) -> str:
    """A spreadsheet would read 007 as 7 and mar2145 as a date, and round a long number."""
    if _READ_AS_A_VALUE.fullmatch(student) and not _NUMBER_THAT_EXCEL_KEEPS.fullmatch(student):
        return f"'{student}"
    return student


def write_marks(folder: Path, marks: Iterable[Mark], unread: Iterable[Unread]) -> None:
    rows = (mark._replace(student=_as_text(mark.student)) for mark in marks)
    write_csv(folder / "marks.csv", Mark._fields, rows)
    write_csv(folder / "unread.csv", ("file", "cause"), ((u.file, u.cause) for u in unread))
