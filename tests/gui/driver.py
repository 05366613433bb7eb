"""Uses a real window as a person would."""

import time
from itertools import combinations

import shiboken6
from PySide6.QtCore import (
    QCoreApplication,
    QEvent,
    QEventLoop,
    QMimeData,
    QPointF,
    QRectF,
    Qt,
    QTimer,
    QUrl,
)
from PySide6.QtGui import QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from normlab.engine.experiments.view import VIEWS
from normlab.engine.training.questions import question_of
from normlab.gui.figures.rendering import as_image, painted_parts
from normlab.gui.panels.export_dialog import ExportDialog
from normlab.gui.panels.settings_form import GROUPS
from normlab.gui.state.preview import UpNext
from normlab.gui.window.main_window import MainWindow


def spin(milliseconds=5):
    """A real event loop: QTest's own waits hold Python's lock, and starve the worker."""
    loop = QEventLoop()
    timer = QTimer(loop, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(loop.quit)
    timer.start(milliseconds)
    loop.exec()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def point_at(chart, place):
    """Through its window. Given a widget, QTest moves the real cursor, whose news comes late."""
    window = chart.window()
    QTest.mouseMove(window.windowHandle(), chart.viewport().mapTo(window, place))


def texts_of(widget):
    """Everything written on a slide or figure, with its box in that widget's pixels."""
    as_image(widget)
    return [
        each._replace(box=each.box.translated(QPointF(origin)))
        for part, origin in painted_parts(widget)
        for each in part.written
    ]


def words_of(widget):
    return " ".join(each.text for each in texts_of(widget))


def layout_faults(widget):
    texts, bounds = texts_of(widget), QRectF(widget.rect()).adjusted(-1, -1, 1, 1)
    faults = [f"cut: {t.text}" for t in texts if not bounds.contains(t.box) or "…" in t.text]
    for part, _ in painted_parts(widget):
        own = QRectF(part.rect()).adjusted(-1, -1, 1, 1)
        faults += [f"clipped: {t.text}" for t in part.written if not own.contains(t.box)]
    return faults + [
        f"overlap: {a.text} | {b.text}"
        for a, b in combinations(texts, 2)
        if a.box.adjusted(1, 1, -1, -1).intersects(b.box)
    ]


class Driver:
    def __init__(self, source=None):
        self.window = window = MainWindow()
        self.workspace, self.lecture = window.workspace, window.lecture
        self.opener, self.saver = window.opener, window.saver
        self.document, self.playback = self.workspace.document, self.workspace.playback
        self.data, self.sidebar, self.form = (
            self.workspace.data,
            window.sidebar,
            window.sidebar.form,
        )
        self.window.startup.open(source, {}) if source else self.window.startup.restore()
        window.showNormal()
        window.resize(1280, 720)
        self.activate()

    def activate(self, window=None):
        """Asking again and again, as a window manager may still be handing the focus elsewhere."""
        window = window or self.window
        self.until(lambda: window.isActiveWindow() or window.activateWindow())

    def close(self):
        if shiboken6.isValid(self.window):
            self.window.close() or self.window.close()
            self.window.deleteLater()
            spin()

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while spin() or not condition():
            assert time.monotonic() < deadline, (
                f"it never happened; the window says {self.message!r} and {self.state!r}"
            )
        spin()

    def press(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            target = QApplication.focusWidget() or QApplication.activeWindow() or self.window
            QTest.keyClick(target, combination.key(), combination.keyboardModifiers())
            spin(1)

    def show(self, view):
        """By its key, or from the menu if it has none."""
        self.press(VIEWS[view].key) if VIEWS[view].key else self.window.commands[view].trigger()

    def choose_run(self, name):
        self.window.refresh()
        self.click(next(each for each in self.sidebar.runs.entries if each.text() == name))

    def field(self, key):
        """Unfolding its group if need be."""
        group = next(name for name, keys in GROUPS.items() if key in keys)
        if not self.sidebar.all_settings.isChecked():
            self.sidebar.all_settings.click()
        self.form.headings[group].setChecked(True)
        return self.form.editors[key]

    def type(self, field, text):
        field = self.field(field) if isinstance(field, str) else field
        field.setFocus()
        field.selectAll()
        self.press("Backspace")
        field.insert(text)
        self.press("Return")

    def choose(self, combo, text):
        combo = self.field(combo) if isinstance(combo, str) else combo
        index = combo.findText(text, Qt.MatchFlag.MatchFixedString)
        assert index >= 0
        combo.setCurrentIndex(index)
        combo.activated.emit(index)
        combo.textActivated.emit(text)
        spin()

    def menu(self, *path):
        """Trigger the entry whose text holds each of these in turn."""
        menu = self.window.menuBar()
        for text in path:
            action = next(a for a in menu.actions() if text in a.text().replace("&", ""))
            if menu := QMenu.menuInAction(action):
                menu.aboutToShow.emit()
        action.trigger()
        spin()

    def click(self, widget, at=None, mouse=Qt.MouseButton.LeftButton):
        target = widget.viewport() if hasattr(widget, "viewport") else widget
        QTest.mouseClick(target, mouse, pos=at.toPoint() if at else target.rect().center())
        spin()

    def drop(self, path):
        mime = QMimeData()
        mime.setUrls([QUrl.fromLocalFile(str(path))])
        left, plain = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        self.window.dropEvent(
            QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, mime, left, plain)
        )
        self.until(lambda: not self.opener.reading)

    def open(self, experiment, pace="Flat out"):
        self.playback.set_pace(pace)
        self.opener.show(experiment, None)
        spin()

    def finish(self):
        self.until(lambda: self.workspace.work.finished and not self.workspace.work.playing)
        self.window.refresh()

    def rest(self):
        """Until whatever an edit has set off is done."""
        self.until(lambda: not self.workspace.work.playing)
        self.window.refresh()

    def run(self):
        self.press("Space")
        self.finish()

    def step_to(self, step):
        self.press(*["S"] * (step - self.data.race.step))
        self.until(lambda: self.data.race.step == step)

    def answered(self):
        """Until every run's model has answered for the step on show."""
        step = self.data.step if self.data.view.cursor is None else self.data.view.cursor + 1
        self.until(
            lambda: all(
                run.answer
                and (run.answer.problem or run.answer.step == min(step, len(run.repeats[0])))
                for run in self.data.runs()
            )
        )
        self.window.refresh()

    def advance(self, key="PgDown"):
        """To the next beat, and until its sentence is up."""
        self.press(key)
        self.until(
            lambda: not self.workspace.work.playing and self.lecture.findings() is not None, 120
        )
        if self.data.view.draws_answers and question_of(self.data.view):
            self.answered()
        self.window.refresh()

    def export(self, path, change=lambda dialog: None):
        self.press("Ctrl+E")
        self.activate(
            dialog := self.window.findChild(ExportDialog) or QApplication.activeModalWidget()
        )
        change(dialog)
        self.type(dialog.file, str(path))
        self.exported()
        self.activate()

    def exported(self):
        self.until(lambda: not self.window.exporter.busy)

    @property
    def up_next(self):
        return UpNext(self.lecture, self.window)

    @property
    def message(self):
        return self.window.stage.message.text

    @property
    def state(self):
        self.window.refresh()
        return self.window.stage.state.text

    @property
    def slide(self):
        self.window.refresh()
        projector = self.window.presenter.projector
        return projector.slide if projector else self.window.stage.slide

    def page_colour(self):
        """In the middle of the deck's page, as the class sees it. None if no page is on show."""
        self.window.refresh()
        view = (self.window.presenter.projector or self.window.stage).page_view
        image = view.grab().toImage()
        return image.pixelColor(image.rect().center()).getRgb()[:3] if view.isVisible() else None

    @property
    def chart(self):
        as_image(slide := self.slide)  # which also places what can be clicked
        return slide.figure.charts[0]

    @property
    def losses(self):
        return [history.loss.tobytes() for history in self.data.race.histories]
