"""The Practice tab, on the real tasks with their models shrunk."""

import errno
import re
from dataclasses import replace
from functools import cache

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from normlab.engine.base import files
from normlab.engine.experiments.view import METRICS
from normlab.engine.practice.answers import is_right, read_sheet
from normlab.engine.practice.cases import with_values
from normlab.engine.practice.faults import FAULTS, TREATMENTS
from normlab.engine.practice.outcomes import outcome_of
from normlab.engine.practice.tasks import in_words, tasks_for
from normlab.gui.help.glossary import glossary, uses_in
from normlab.gui.practice import session as sessions
from normlab.gui.practice.measurements import MEASUREMENTS, measurement_in
from normlab.gui.practice.progress import Progress
from tests.gui.driver import texts_of

SMALL = {"steps": 30, "width": 8, "heads": 1, "context": 4, "batch": 2}


def shrunk(task):
    def small(plan):
        incidents = tuple(each._replace(step=15) for each in plan.incidents)
        depth = {"depth": max(1, plan.settings.depth // 3)}
        return replace(with_values(plan, SMALL | depth), incidents=incidents)

    return replace(
        task, case=replace(task.case, healthy=small(task.healthy), faulty=small(task.faulty))
    )


@cache
def short_set(student, set_number):
    """One task of each kind."""
    tasks = tasks_for(student, set_number)
    diagnosis = next(task for task in tasks if task.kind == "diagnose")
    return shrunk(tasks[0]), shrunk(replace(diagnosis, number=2))


@pytest.fixture(autouse=True)
def short_sets(monkeypatch):
    monkeypatch.setattr(sessions, "tasks_for", short_set)
    monkeypatch.setattr("normlab.gui.practice.runs._PACE", "Flat out")


class Student:
    def __init__(self, app, name=None):
        self.app = app
        app.press("Ctrl+3")
        self.session, self.page = app.window.practising.session, app.window.practising.page
        self.task = self.page.task
        if name:
            self.sign_in(name)

    def sign_in(self, name):
        QTest.keyClicks(self.page.welcome.name, name)
        self.app.press("Return")

    def watch(self):
        self.app.until(lambda: not self.session.runs.playback.playing)
        self.app.window.refresh()

    def answer(self):
        self.app.press("Down", "Return")
        self.watch()

    def try_treatment(self, index):
        self.task.treat.menu().actions()[index].trigger()

    @property
    def stored(self):
        return Progress(self.session.sheet.student, pytest.fail).read(1).answers

    @property
    def runs(self):
        return [run.tag.removesuffix(" run") for run in self.session.runs.data.runs()]


def test_a_whole_set_by_keyboard_gives_a_file_that_a_second_set_leaves_alone(app, answer, tmp_path):
    ada = Student(app, "Ada")
    app.press("Return", "PgDown")
    app.press("Down")
    assert (ada.page.place.text(), ada.runs, ada.stored) == (
        "Task 1 of 2 · Predict",
        ["healthy"],
        (),
    )
    app.press("Return")
    ada.watch()
    assert ada.runs == ["healthy", "changed"]
    app.press("Return")
    for index in range(4):
        ada.try_treatment(index)
    assert len(ada.stored[1].treatments) == 3
    assert ada.runs == ["healthy", "sick", "treated"]
    ada.answer()
    assert ada.runs == ["sick", "cured"]
    assert ada.task.viewer.measurement is measurement_in(ada.session.task.fault.view)
    app.press("Return")
    right = sum(map(is_right, short_set("Ada", 1), ada.stored))
    assert ada.page.score.score.text() == f"You got {right} of 2 right"
    app.click(ada.page.score.another)
    assert ada.page.place.text().startswith("Set 2")
    ada.answer()
    path = answer(tmp_path / "mine.txt")
    app.press("Ctrl+S")
    assert (read_sheet(path).set_number, read_sheet(path).answers) == (1, ada.stored)


@pytest.mark.rehearsal
def test_an_answer_outlives_the_window_and_its_run_is_judged_afterwards(launch, answer, tmp_path):
    ada = Student(app := launch(), "Ada Byron")
    ada.task.choices.move_choice(1)
    ada.task.commit.click()
    ada.session.runs.playback.pause()
    path = answer(tmp_path / "early.txt")
    app.window.practising.save()
    assert "has not ended" in ada.page.message.text
    assert not path.exists()
    app.window.close()
    (committed,) = ada.stored
    assert committed.choice
    assert not committed.observed

    app = launch()
    assert app.window.practising.shown
    (ada := Student(app)).watch()
    histories = ada.session.runs.data.race.histories
    assert ada.stored == (replace(committed, observed=outcome_of(ada.session.task, *histories)),)
    app.click(ada.page.sign_out)
    ada.sign_in(" ada  BYRON")
    assert ada.session.task.number == 2
    app.press("PgUp", "Ctrl+Z", "Down", "Down")
    assert ada.task.verdict.isVisible()
    assert not ada.task.commit.isVisible()
    app.click(ada.page.sign_out)
    ada.sign_in("Bob")
    assert ada.session.sheet.answers == ()


def test_the_first_of_two_windows_to_commit_has_the_answer(app):
    ada = Student(app, "Ada")
    other = sessions.Session(ada.session.runs, app.window)
    other.sign_in("ADA")
    other.commit(last := list(other.task.choices)[-1])
    ada.answer()
    assert ada.stored[0].choice == last
    assert "another window" in ada.page.message.text


@pytest.mark.rehearsal
def test_a_full_disk_reveals_nothing_and_a_damaged_file_loses_nothing(app, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    ada = Student(app, "Ada")
    with monkeypatch.context() as disk:
        disk.setattr(files.os, "fsync", full)
        ada.answer()
    assert "No space left" in ada.page.message.text
    assert ada.runs == ["healthy"]
    app.press("Return")
    ada.watch()
    before, folder = ada.stored, Progress("Ada", pytest.fail).folder
    assert before[0].observed
    assert not ada.page.message.text
    (folder / "set-1.json").write_bytes(b'{"stud')
    app.press("Ctrl+1", "Ctrl+3")
    assert "restored" in ada.page.message.text
    assert ada.session.sheet.answers == ada.stored == before
    assert (folder / "set-1.damaged").read_bytes() == b'{"stud'


@pytest.mark.rehearsal
def test_answers_in_a_read_only_folder_can_still_be_handed_in(app, answer, monkeypatch, tmp_path):
    (ada := Student(app, "Ada")).answer()
    before, folder = ada.stored, Progress("Ada", pytest.fail).folder
    monkeypatch.setattr(files.os, "access", lambda path, _: folder not in (path, *path.parents))
    path = answer(tmp_path / "mine.txt")
    app.press("Return", "Down", "Return")
    assert "read-only" in ada.page.message.text
    app.press("Ctrl+S")
    assert read_sheet(path).answers == before


def test_a_drive_that_fails_for_a_moment_does_not_start_the_set_again(app, monkeypatch):
    def failing(*_):
        raise OSError(errno.EIO, "Input/output error")

    (ada := Student(app, "Ada")).answer()
    before = ada.stored
    with monkeypatch.context() as drive:
        drive.setattr(files.Path, "open", failing)
        ada.session.reload()
    assert "Input/output error" in ada.page.message.text
    assert ada.session.sheet.answers == ada.stored == before


def test_the_work_behind_practice_is_paused_and_no_key_reaches_it(app):
    app.playback.set_pace("Slow motion")
    app.press("N")
    app.playback.play()
    before = app.document.experiment, app.data.view
    Student(app, "Ada")
    app.press(*"SRN+K4L", "Space", "Ctrl+Z", "F5", "PgDown", "Ctrl+4", "Right")
    assert app.window.practising.shown
    assert app.window.windowTitle().startswith("Practice")
    assert not (app.playback.playing or app.window.presenter.active)
    app.press("Ctrl+Shift+T")
    assert not app.window.practising.shown
    assert (app.document.experiment, app.data.view) == before


def test_an_exercise_opens_as_a_lesson(app):
    menu = Student(app).page.exercises.menu()
    menu.aboutToShow.emit()
    (chosen := menu.actions()[1]).trigger()
    assert not app.window.practising.shown
    assert app.document.experiment.title == chosen.text()
    assert app.lecture.slides


def test_the_pictures_of_a_sick_run_suggest_nothing_false(app):
    ada = Student(app, "Ada")
    ada.answer()
    app.press("Return")
    assert "so is the healthy run's learning rate" in ada.task.situation.text()
    ada.try_treatment(list(TREATMENTS).index("clean-batches"))
    ada.watch()
    ada.task.viewer.look_at(measurement_in(FAULTS["16-bit"].view))
    app.window.refresh()
    unmoved, rate = ada.task.viewer.figure.charts
    assert unmoved.y_axis.low <= 0 and unmoved.y_axis.high >= 1
    readings = rate.reading_at(rate.frame.center())[1:]
    assert [line.split(":")[0] for line in readings] == ["sick run", "treated run"]
    ada.answer()
    assert "hidden" not in ada.task.situation.text()


def test_the_terms_of_the_tasks_are_explained_on_the_page(app):
    terms = Student(app, "Ada").page.terms
    assert terms.isVisible()
    card = terms.menu().actions()[0].defaultWidget()
    explained = {anchor for anchor, term in glossary().items() if f"<b>{term.name}." in card.text()}
    settings = " ".join(in_words(fault.recipe.case(0).faulty) for fault in FAULTS.values())
    used = {anchor for anchor, *_ in uses_in(settings)}
    assert {"post-norm"} <= used - {"step", "batch", "weight"} <= explained


def test_every_giveaway_is_a_measurement_on_offer():
    assert {measurement_in(fault.view) for fault in FAULTS.values()} <= {*MEASUREMENTS}


@pytest.mark.rehearsal
def test_no_picture_of_a_sick_run_tells_of_its_settings(app, monkeypatch):
    telling = re.compile(
        r"junk|restart|optimi[sz]er|post|pre-|norm\(|emulated|float|\bbits?\b|no skip|warm", re.I
    )
    drawn = (task for student in range(40) for task in tasks_for(str(student)))
    by_fault = {task.fault.name: task for task in drawn if task.kind == "diagnose"}
    assert by_fault.keys() == FAULTS.keys()
    ada, colours = Student(app), set()
    for name, task in by_fault.items():
        monkeypatch.setattr(
            sessions, "tasks_for", lambda *_, t=task: (shrunk(replace(t, number=1)),)
        )
        ada.session.sign_in(name)
        ada.watch()
        for measurement in MEASUREMENTS:
            ada.task.viewer.look_at(measurement)
            app.window.refresh()
            figure = ada.task.viewer.figure
            words = [each.text for each in texts_of(figure)]
            assert "sick" in " ".join(words)
            words.append(figure.accessibleDescription())
            for chart in figure.charts:
                for x in range(0, chart.width(), 20):
                    words += chart.hover_lines(QPointF(x, chart.height() / 2))
            own_words = {*words} - {metric.hint for metric in METRICS.values()}
            assert not [*filter(telling.search, own_words)], (name, measurement.label)
        if name == "no-skip":  # Its gain of 0 must not be drawn on the healthy run's 1.
            assert figure.charts[0].y_axis.low < -1
        styles = figure.charts[0].styles(figure.source())
        colours.add(tuple(style.colour.name() for style in styles))
    assert len(colours) == 1
