"""The lecturer's side of Practice: marking what was handed in, and one student's key."""

from collections.abc import Sequence
from pathlib import Path

from normlab.engine.base.errors import InputError
from normlab.engine.base.values import counted
from normlab.engine.formats.out_folder import results_folder
from normlab.engine.practice.handed_in import Unread, find_sheets
from normlab.engine.practice.key import write_key
from normlab.engine.practice.marks import mark_students, write_marks
from normlab.engine.practice.tasks import tasks_for
from normlab.gui.terminal.progress import note

MOST_LISTED = 20  # unread files on the terminal


def mark(sources: Sequence[Path], out: Path) -> int:
    found = list(find_sheets(sources))
    unread = [each for each in found if isinstance(each, Unread)]
    for each in unread[:MOST_LISTED]:
        name = "".join(letter if letter.isprintable() else "?" for letter in each.file)
        note(f"cannot mark {name}: {each.cause}")
    if not (marks := mark_students(found)):
        raise InputError(f"found no student's answers among {counted(len(found), 'file')}")
    with results_folder(out, "mark", sources[0], None, note) as folder:
        write_marks(folder, marks, unread)
    print(f"Wrote {out / 'marks.csv'}, with {counted(len(marks), 'student')}.")
    if noted := sum(bool(each.notes) for each in marks):
        print(f"See the notes in {counted(noted, 'row')}.")
    if unread:
        print(
            f"{out / 'unread.csv'} lists {counted(len(unread), 'file')} that could not be marked."
        )
    return 0


def key(student: str, out: Path) -> int:
    tasks = tasks_for(student)
    with results_folder(out, "practice", out, None, note) as folder:
        write_key(folder, tasks)
    print(f"Wrote {out / 'key.csv'}, and beside it a case for each fault.")
    return 0
