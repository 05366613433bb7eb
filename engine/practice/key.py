"""One student's tasks with their answers, for the lecturer."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from normlab.engine.formats.experiment_file import save_experiment
from normlab.engine.formats.outputs import write_csv
from normlab.engine.practice.faults import TREATMENTS
from normlab.engine.practice.tasks import Task, experiment_of

_COLUMNS = (
    "task",
    "kind",
    "answer",
    "answer_in_words",
    "fault",
    "cure",
    "case",
    "change",
    "settings",
    "why",
)


def _case_file(task: Task) -> str:
    """A change that the run survives is no fault, and has no case."""
    return "" if task.near_miss else f"case-{task.number}.toml"


def _row(task: Task) -> tuple[object, ...]:
    return (
        task.number,
        task.kind,
        task.answer,
        ". Also right: ".join(task.choices[choice] for choice in task.right_choices),
        "" if task.near_miss else task.fault.name,
        "" if task.near_miss else TREATMENTS[task.fault.cure].label,
        _case_file(task),
        task.change,
        task.settings_in_words,
        task.explanation,
    )


def write_key(folder: Path, tasks: Sequence[Task]) -> None:
    write_csv(folder / "key.csv", _COLUMNS, map(_row, tasks))
    for task in tasks:
        if name := _case_file(task):
            runs = replace(task.faulty, name="faulty"), replace(task.cured, name="cured")
            title = f"Task {task.number}: {task.fault.label}"
            save_experiment(replace(experiment_of(runs), title=title), folder / name)
