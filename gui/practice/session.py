"""One student's way through a set. Nothing is revealed until the step that earns it is on disk."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.practice.answers import Answer, Sheet, write_sheet
from normlab.engine.practice.marks import MARKED_SET
from normlab.engine.practice.outcomes import outcome_of
from normlab.engine.practice.tasks import Task, tasks_for
from normlab.gui.practice.progress import Progress, answer_to
from normlab.gui.practice.runs import CHANGED, CURED, HEALTHY, SICK, TREATED, Runs

MOST_TRIES = 3


def is_done(task: Task, answer: Answer) -> bool:
    """A prediction is done only once its run has ended."""
    return bool(answer.choice and (answer.observed or task.kind != "predict"))


class Session(QObject):
    changed = Signal()
    notice = Signal(str)  # An empty one takes the last away.

    def __init__(self, runs: Runs, parent: QObject) -> None:
        super().__init__(parent)
        self.runs = runs
        self.sheet = Sheet("", MARKED_SET, ())
        self.tasks: tuple[Task, ...] = ()  # There are none until a student has given a name.
        self.task: Task | None = None  # on show; with none, the score is
        self.treatment = ""  # on show
        self.outcome_unsaved = False
        self._active = False
        runs.advanced.connect(self._note_outcome)

    @property
    def _progress(self) -> Progress:
        return Progress(self.sheet.student, self.notice.emit)

    def answer(self, task: Task) -> Answer:
        return answer_to(self.sheet, task.number)

    @property
    def next_task(self) -> Task | None:
        """The first that is not done. Later ones cannot be seen."""
        return next((task for task in self.tasks if not is_done(task, self.answer(task))), None)

    def may_see(self, task: Task | None) -> bool:
        """None stands for the score."""
        due = self.next_task
        return due is None or (task is not None and task.number <= due.number)

    # Coming and going

    def set_active(self, active: bool) -> None:
        """The runs train only while the tab is on show."""
        self._active = active
        self._show()

    def sign_in(self, student: str) -> None:
        """Go to where this student left off. A refusal is raised."""
        progress = Progress(student, self.notice.emit)
        self.sheet = progress.read(progress.latest_set())
        self.tasks = tasks_for(student, self.sheet.set_number)
        self.go_to(self.next_task)

    def sign_out(self) -> None:
        self.notice.emit("")
        self.sheet, self.tasks = Sheet("", MARKED_SET, ()), ()
        self.go_to(None)

    def begin_another_set(self) -> None:
        self.notice.emit("")
        try:
            self._progress.begin(self.sheet.set_number + 1)
            self.sign_in(self.sheet.student)
        except InputError as error:
            self.notice.emit(f"Another set cannot begin: {error}")

    def reload(self) -> None:
        """Take up what another window has answered."""
        if self.tasks:
            try:
                self.sheet = self._progress.read(self.sheet.set_number)
            except InputError as error:
                self.notice.emit(f"Your answers cannot be read: {error}")
            self._show()

    def go_to(self, task: Task | None) -> None:
        if self.may_see(task):
            self.task, self.treatment = task, ""
            self._show()

    def go_on(self) -> None:
        if self.task:
            self.go_to(next(iter(self.tasks[self.task.number :]), None))

    # Answering

    def commit(self, choice: str) -> None:
        def committed(answer: Answer) -> Answer:
            if answer.choice:
                self.notice.emit("This task was answered in another window. That answer stands.")
                return answer
            return replace(answer, choice=choice)

        self.notice.emit("")
        if self._store(committed, "Your answer is not committed yet"):
            self.treatment = ""
        self._show()

    def treat(self, treatment: str) -> None:
        """Try a treatment, or show again one that was tried."""

        def tried(answer: Answer) -> Answer:
            spent = answer.choice or len(answer.treatments) >= MOST_TRIES
            if spent or treatment in answer.treatments:
                return answer
            return replace(answer, treatments=(*answer.treatments, treatment))

        self.notice.emit("")
        stored = self._store(tried, "The treatment was not tried")
        if stored and self.task and treatment in self.answer(self.task).treatments:
            self.treatment = treatment
        self._show()

    def _store(self, change: Callable[[Answer], Answer], otherwise: str) -> bool:
        assert self.task
        try:
            self.sheet = self._progress.update(self.sheet.set_number, self.task.number, change)
        except InputError as error:
            self.notice.emit(
                f"{otherwise}, because your progress cannot be saved: {error}. "
                "Your earlier answers are safe. Put that right, and try again."
            )
            return False
        return True

    def _note_outcome(self) -> None:
        """Store what the student's own run did, which the mark respects."""
        task = self.task if self._active else None
        if not task or not self.answer(task).choice or is_done(task, self.answer(task)):
            return
        healthy, changed = map(self.runs.history, (HEALTHY, CHANGED))
        if healthy.finished and changed.finished and not self.outcome_unsaved:
            observed = outcome_of(task, healthy, changed)
            self.outcome_unsaved = not self._store(
                lambda answer: replace(answer, observed=answer.observed or observed),
                "This task is not finished yet",
            )
            self.changed.emit()

    def try_again(self) -> None:
        """Go on after the training, or the storing of its outcome, has failed."""
        self.notice.emit("")
        self._show()

    # Handing in

    def sheet_to_hand_in(self) -> Sheet:
        sheet = self._progress.read(MARKED_SET)
        for task in tasks_for(sheet.student, MARKED_SET):
            answer = answer_to(sheet, task.number)
            if answer.choice and not is_done(task, answer):
                raise InputError(
                    f"the run of task {task.number} has not ended, and your mark depends on it. "
                    "Watch it to its end, and save again"
                )
        return sheet

    def hand_in(self, path: Path) -> Sheet:
        write_sheet(sheet := self.sheet_to_hand_in(), path)
        return sheet

    # The picture

    def _plans(self, task: Task) -> dict[str, RunPlan]:
        committed = self.answer(task).choice
        if task.kind == "predict":
            return {HEALTHY: task.healthy} | ({CHANGED: task.faulty} if committed else {})
        if committed:
            return {SICK: task.faulty, CURED: task.cured}
        plans = {HEALTHY: task.healthy, SICK: task.faulty}
        return plans | ({TREATED: task.treated(self.treatment)} if self.treatment else {})

    def _show(self) -> None:
        self.outcome_unsaved = False
        if self.task and self._active:
            self.runs.show(self._plans(self.task), bool(self.answer(self.task).choice))
        else:
            self.runs.show({}, False)
        self._note_outcome()
        self.changed.emit()
