"""A seeded monkey at the keyboard. For a long run: python -m tests.gui.monkey MINUTES [SEED]"""

import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from unittest.mock import patch

import psutil
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from normlab.engine.formats.experiment_file import parse_experiment
from normlab.engine.formats.sources import LAB_FILE, load_experiment
from normlab.engine.training.race import Race
from normlab.gui.desktop.folders import config_folder
from normlab.gui.desktop.memory import manage_memory
from normlab.gui.desktop.system import start_qt
from normlab.gui.panels.fields import Field
from normlab.gui.plot_data import SocketClick
from normlab.gui.state import narration, threads
from tests.gui.driver import Driver, spin
from tests.helpers import TINY_TOML, kill_workers, tiny

LOOKING = [
    *["Space"] * 8,
    *"[[[]]111122345667788990VVSRFFLMMTYEHIZAB",
    *["Shift+F", "Shift+Z", "Shift+Left", "F5", "Esc", "Esc", "Ctrl+=", "Ctrl+-", "Ctrl+D", "F9"],
]
EDITING = [*"++--WWNK", "Shift+K", "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z", "Right", "Return"]
EDITING += ["J", "Shift+J", "O", "Shift+W"]
MOVING = ["PgDown", "PgDown", "PgUp", "Ctrl+PgDown", "Ctrl+Shift+T", "Backspace", "Ctrl+K"]
ENTRIES = {
    "lr": ["1e-3", "0,02", "3", "1e30", "1e-300", "x"],
    "depth": ["1", "3", "0"],
    "steps": ["1", "30", "300", "5000"],
    "warmup": ["0", "50", ""],
    "seed": ["0", "7", "-1"],
    "repeats": ["1", "1", "3"],
    "clip": ["0", "0.5"],
}
LESSON = """[[beat]]
says = "Ten steps."
step = 10
check = 'loss("pre") > 0'
[[beat]]
says = "The end."
show = "flow"
"""


class Monkey:
    def __init__(self, launch, folder, seed):
        self.launch, self.folder, self.random = launch, folder, random.Random(seed)
        self.app, self.checks = launch(), Counter()
        (lessons := folder / "lecture").mkdir(exist_ok=True)
        for number in range(3):
            (lessons / f"{number}.toml").write_text(TINY_TOML + LESSON)
        self.open_experiment()

    def act(self):
        moves = {
            self.look: 40,
            self.press: 18,
            self.edit: 8,
            self.type_without_enter: 3,
            self.write_lesson: 3,
            self.open_lecture: 2,
            self.move_and_return: 3,
            self.what_if: 3,
            self.edit_runs: 4,
            self.click: 6,
            self.replay_cell: 3,
            self.save: 3,
            self.open_experiment: 3,
            self.export: 1,
            self.reopen: 2,
            self.relaunch: 0.5,
            self.practise: 1,
            self.kill: 1,
            self.check_curves: 8,
        }
        window = self.app.window.presenter.projector or self.app.window
        if not window.isActiveWindow():
            self.app.activate(window)
        window.setFocus()
        move = self.random.choices(list(moves), list(moves.values()))[0]
        copy = self.app.document.current
        move()
        spin(self.random.choice([0, 0, 5, 20, 60]))
        if copy.modified and self.app.document.current is not copy:
            self.check_kept(copy.experiment)
        assert "went wrong" not in self.app.message + self.app.playback.problem

    @contextmanager
    def unedited(self):
        before = self.app.document.experiment
        yield
        assert self.app.document.experiment == before

    def look(self):
        with self.unedited():
            self.app.press(self.random.choice(LOOKING))

    def press(self):
        self.app.press(self.random.choice(EDITING * 2 + MOVING))

    def edit(self):
        key = self.random.choice(list(ENTRIES))
        if self.app.window.isActiveWindow() and self.app.field(key).isVisible():
            self.app.type(key, self.random.choice(ENTRIES[key]))

    def type_without_enter(self):
        """Saving, or moving on to another file, takes in what is half typed."""
        app, seed = self.app, self.random.randrange(100, 10**6)
        if app.workspace.presenting or app.workspace.what_if or not app.field("seed").isVisible():
            return
        app.sidebar.runs.select(None)
        for field in app.window.findChildren(Field):
            field.revert()
        app.field("seed").setFocus()
        app.field("seed").selectAll()
        QTest.keyClicks(app.field("seed"), str(seed))
        if self.random.random() < 0.5:
            self.save()
            assert app.document.experiment.shared["seed"] == seed
        else:
            work = app.document.experiment.with_settings({"seed": seed})
            app.press("Ctrl+N")
            self.check_kept(work)
        self.checks["typed"] += 1

    def write_lesson(self):
        app, words = self.app, f"Words {self.random.random()}"
        app.window.commands["write"].trigger()
        editor = app.window.editor
        editor.lesson.boxes[key := self.random.choice(["question", "notes"])].setPlainText(words)
        assert getattr(app.document.experiment.lesson, key) == words
        if self.random.random() < 0.3:
            editor.beat.add_beat.click()
        app.window.dock.raise_()

    def open_lecture(self):
        self.app.playback.set_pace("Flat out")
        self.app.drop(self.folder / "lecture")

    def in_own_lecture(self):
        return (
            self.app.lecture.playlist.in_lecture
            and self.app.lecture.playlist.source == self.folder / "lecture"
        )

    def settled_slide(self):
        """None if the beat's work is too long to wait for, or the picture is not the beat's."""
        app = self.app
        if not self.in_own_lecture():
            self.open_lecture()
        if not self.in_own_lecture():  # A refused entry holds the file on show once.
            return None
        app.window.presenter.blank(False)
        if app.document.experiment.steps * app.document.experiment.repeats > 300:
            return None
        app.playback.set_pace("Flat out")
        app.window.setFocus()
        app.press("Backspace")
        app.rest()
        if not app.lecture.on_script or app.lecture.findings() is None or app.playback.problem:
            return None
        return self.slide()

    def slide(self):
        view = self.app.data.view
        curves = [
            history.until(view.step).loss.tobytes() for history in self.app.data.race.histories
        ]
        script = narration.script(self.app.lecture)._replace(number=0)  # It may be on its way.
        return {**script._asdict(), **vars(view), "curves": curves}

    def check_slide(self, left):
        now = self.slide()
        changes = {key: (left[key], now[key]) for key in left if left[key] != now[key]}
        assert not changes, f"the slide was and is: {changes}"

    def move_and_return(self):
        app = self.app
        if (left := self.settled_slide()) and app.lecture.playlist.position + 1 < len(
            app.lecture.playlist.items
        ):
            work, path = app.document.experiment, app.document.path
            app.press("Ctrl+PgDown")
            if app.document.path != path:  # a refused entry holds the lesson once
                app.press("PgUp")
                assert app.document.experiment == work
                self.check_slide(left)
                self.checks["returns"] += 1

    def what_if(self):
        app = self.app
        app.press("F5")
        if rehearsed := self.settled_slide():
            with self.unedited():
                for _ in range(self.random.randint(1, 3)):
                    app.press(self.random.choice("N+-"))
                    spin(self.random.choice([0, 30]))
                if app.workspace.what_if:
                    assert narration.script(app.lecture).overline.startswith("What if: ")
                    app.press(self.random.choice(["Backspace", "PgDown", "PgUp"]))
                    self.check_slide(rehearsed)
                    self.checks["what-ifs"] += 1
        if self.random.random() < 0.7:
            app.window.presenter.leave()

    def check_kept(self, work):
        """Work that has left the window is in a draft on disk, or in the document again."""
        drafts = (json.loads(path.read_bytes()) for path in config_folder().glob("drafts/*.json"))
        kept = (parse_experiment(draft["experiment"]) for draft in drafts)
        assert work == self.app.document.experiment or work in kept
        self.checks["drafts"] += 1

    def edit_runs(self):
        app, choice = self.app, self.random.choice
        run = self.random.randrange(len(app.workspace.experiment.runs))
        choice(
            [
                lambda: choice(app.sidebar.runs.add.menu().actions()).trigger(),
                lambda: app.workspace.edit(
                    lambda experiment: experiment.without_runs([run]), "Removing"
                ),
                lambda: app.workspace.request(SocketClick(run, choice(("in", "branch", "out")))),
                lambda: app.sidebar.runs.select(choice([None, run])),
            ]
        )()

    def click(self):
        chart = self.random.choice(self.app.slide.figure.charts)
        self.app.click(
            chart,
            QPointF(self.random.random() * chart.width(), self.random.random() * chart.height()),
        )

    def replay_cell(self):
        if not self.app.data.sweep and self.app.document.experiment.shared.get("width"):
            self.app.workspace.sweep.start()
        if (result := self.app.data.sweep) and result.cells:
            with self.unedited():
                self.app.workspace.request(self.random.choice(list(result.cells)))
                self.app.press("+", "K")
            self.checks["cells"] += 1

    def save(self):
        with patch.object(
            QFileDialog, "getSaveFileName", return_value=(str(self.folder / "saved.toml"), "")
        ):
            self.app.window.commands["save"].trigger()
        document = self.app.document
        if not (document.conflict or "was not accepted" in self.app.message):
            assert (load_experiment(document.path), document.modified) == (
                document.experiment,
                False,
            )
            self.checks["saves"] += 1

    def open_experiment(self):
        model = self.random.choice(["transformer"] * 4 + ["textbook"])
        grid = {"lr": [1e-3, 0.1, 1e9], "depth": [1, 2]}
        self.app.open(
            tiny(model=model, steps=self.random.choice([150, 500]), sweep=grid), pace="Brisk"
        )

    def export(self):
        if not self.app.window.presenter.active:
            (self.folder / "figure.png").unlink(missing_ok=True)
            self.app.export(self.folder / "figure.png")

    def reopen(self):
        self.app.drop(self.folder / self.random.choice(["figure.png", "saved.toml"]))

    def relaunch(self):
        """Only an experiment with no file and no edit gives way to the Lab."""
        self.app.close()
        left, self.app = self.app.document.current, self.launch()
        if left.path or left.modified:
            assert self.app.document.experiment == left.experiment
            self.checks["relaunches"] += 1
        else:
            assert self.app.document.path == LAB_FILE

    def practise(self):
        """No key in Practice changes the work behind it, or an answer that was committed."""
        app, practising = self.app, self.app.window.practising
        app.press("Ctrl+3")
        if not practising.shown:  # It is off while presenting, and a refused entry holds it once.
            return
        session, view = practising.session, app.data.view
        if not session.tasks:
            QTest.keyClicks(practising.page.welcome.name, "monkey")
            app.press("Return")
        committed = {each.task: each.choice for each in session.sheet.answers if each.choice}
        with self.unedited():
            for _ in range(12):
                app.press(self.random.choice([*LOOKING, *EDITING, *["Down", "Return", "PgUp"] * 9]))
                spin(self.random.choice([0, 20]))
        assert committed.items() <= {(each.task, each.choice) for each in session.sheet.answers}
        assert (app.data.view, app.playback.playing) == (view, False)
        assert "went wrong" not in practising.page.message.text + session.runs.playback.problem
        app.press("Ctrl+Shift+T")
        assert not practising.shown
        self.checks["practice"] += 1

    def kill(self):
        self.checks["kills"] += len(multiprocessing.active_children())
        kill_workers()

    def check_curves(self):
        """A curve on screen is the one that its own plan gives: no step of a stale run is in it."""
        race = self.app.data.race
        assert [history.plan for history in race.histories] == list(race.experiment.trial_plans)
        history = self.random.choice([*race.histories, *race.ghosts.values()])
        steps = min(len(history), 40 if history.plan.settings.width > 8 else 300)
        if not steps:  # Its model may not even be on this computer.
            return
        with Race([history.plan]) as fresh:
            assert repr([record.loss for record in islice(fresh, steps)]) == repr(
                history.loss[:steps].tolist()
            )
        self.checks["curves"] += 1


def main(minutes, seed=0):
    faults, drivers = [], []
    sys.excepthook = lambda *fault: (faults.append(fault), sys.__excepthook__(*fault))
    manage_memory(start_qt(window=True))

    def launch():
        if drivers:
            drivers.pop().close()
            assert threads.stop_all(5)
            assert not multiprocessing.active_children()
        drivers.append(Driver())
        return drivers[-1]

    with tempfile.TemporaryDirectory() as folder, ExitStack() as leaving:
        leaving.callback(threads.stop_all, 5)  # Otherwise Qt aborts after a failed check.
        os.environ["NORMLAB_HOME"] = folder
        monkey, actions, process = Monkey(launch, Path(folder), seed), 0, psutil.Process()
        for minute in range(1, minutes + 1):
            end, sizes = time.monotonic() + 60, []
            while time.monotonic() < end:
                monkey.act()
                actions += 1
                sizes.append(process.memory_info().rss / 1e6)
                assert not faults
            print(
                f"minute {minute}: {actions} actions, {dict(monkey.checks)}, "
                f"{median(sizes):.0f} MB (least {min(sizes):.0f}), {process.num_threads()} "
                "threads, "
                f"{process.num_fds()} files, {len(QApplication.allWidgets())} widgets",
                flush=True,
            )
        drivers.pop().close()
        assert threads.stop_all(5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
