"""Where edits meet the work that runs from them. It alone writes what the plots read.

Every control edits through `edit`, and the picture follows at once. At the desk the edit goes to
the document. While presenting it goes to a what-if, which leaves the document alone. The lab has
no script to go back to, so its edits are never what-ifs.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from normlab.engine.base.errors import InputError
from normlab.engine.base.machine import available_cores
from normlab.engine.base.pool import Pool
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.suited_rates import RateChoice
from normlab.engine.experiments.view import View, Work
from normlab.engine.formats.sources import LAB_FILE
from normlab.engine.training.questions import question_of
from normlab.gui.plot_data import Look, PlotData, RaceResult, Request, SocketClick
from normlab.gui.state import edits
from normlab.gui.state.document import Document, check_if_quick
from normlab.gui.state.downloads import FOR_RUNS, Downloads
from normlab.gui.state.playback import COSTLY_SECONDS, Playback
from normlab.gui.state.scenes import Scene, Shelf, same_work
from normlab.gui.state.studies import AnyStudy, ProbeStudy, SweepStudy

Edit = Callable[[Experiment], Experiment]

_GO_ON_MS = 700
_IDLE_HINTS = {Work.PROBE: "Press Space to measure", Work.SWEEP: "Press Space to sweep"}


class WhatIf(NamedTuple):
    """An edit made while presenting, with the scene as it was before that edit."""

    experiment: Experiment
    rehearsed: Scene


class Replay(NamedTuple):
    """One cell of a sweep, in training in place of the user's own runs."""

    cell: Experiment
    own: RaceResult


class Workspace(QObject):
    changed = Signal()
    advanced = Signal()
    edited = Signal()  # the document or the what-if
    notice = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.pool = Pool(available_cores())
        self.document = Document(self)
        self.presenting = False
        self.what_if: WhatIf | None = None
        self.replay_of_cell: Replay | None = None
        self.rate_choice: RateChoice | None = None  # from the last change of optimiser
        self.playback = Playback(self.pool, self)
        self.downloads = Downloads(self)
        self.probe = ProbeStudy(lambda: self.experiment, self.pool, self)
        self.sweep = SweepStudy(lambda: self.experiment, self.pool, self)
        self.data = PlotData(self.experiment, self.playback.race)
        self._followed = self.experiment  # The results on show belong to this experiment.
        self._before_edits = Shelf()  # Undo takes its pictures from here.
        self._undoing = False
        self._compared_at = -1  # The what-if's ghosts reach this step; -1 if it has none yet.
        self._going_on = QTimer(self, singleShot=True, interval=_GO_ON_MS)
        self._going_on.timeout.connect(self.play)
        self.changed.connect(self._publish)
        self.advanced.connect(self._publish_status)
        for part in (self.playback, self.probe, self.sweep):
            part.changed.connect(self.changed)
            part.advanced.connect(self.advanced)
        for source in (self.probe, self.sweep, self.document):
            source.notice.connect(self.notice)
        self.playback.advanced.connect(self._compare_with_rehearsed)
        self.playback.failed.connect(self._look_for_damage)
        self.downloads.arrived.connect(self._use_models)
        self.document.file_changed.connect(self.changed)
        self.document.opened.connect(self._opened)
        self.document.edited.connect(self._document_edited)

    @property
    def experiment(self) -> Experiment:
        """The experiment that the form shows: the what-if if there is one, else the document's."""
        return self.what_if.experiment if self.what_if else self.document.experiment

    @property
    def running(self) -> Experiment:
        """The experiment in training: a replayed cell if there is one, else the form's."""
        return self.replay_of_cell.cell if self.replay_of_cell else self.experiment

    @property
    def in_lab(self) -> bool:
        return self.document.path == LAB_FILE

    @property
    def study(self) -> AnyStudy | None:
        """The study that the view shows, if it shows one."""
        studies: dict[Work, AnyStudy] = {Work.PROBE: self.probe, Work.SWEEP: self.sweep}
        return studies.get(self.data.view.work)

    @property
    def work(self) -> Playback | AnyStudy:
        """Whatever Space starts and stops in this view."""
        return self.study or self.playback

    @property
    def steps_shown(self) -> int:
        """How far the curves go, or will go once they have been trained again."""
        race, last = self.playback.race, self.data.view.step
        trained = (
            race.experiment.steps if race.finished else max(race.step, self.playback.pending_until)
        )
        return trained if last is None else min(trained, last)

    def has_done(self, work: Work, step: int | None) -> bool:
        """Whether this kind of work is finished. Training need only have reached `step`."""
        if work is Work.RACE:
            return self.playback.has_reached(step)
        if work is Work.PROBE:
            return self.probe.finished
        if work is Work.SWEEP:
            return self.sweep.finished
        return True

    @contextmanager
    def refusals_told(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.notice.emit(str(error))

    # What the plots read

    def _publish(self) -> None:
        data, playback = self.data, self.playback
        before_results = data.view.step == 0  # A class may be voting on them.
        data.experiment, data.race = self.experiment, playback.race
        data.probe = None if before_results else self.probe.result
        data.sweep = None if before_results else self.sweep.result
        idle = not (self.work.playing or self.presenting or playback.problem)
        data.idle_hint = _IDLE_HINTS.get(data.view.work, "Press Space to start") if idle else ""
        data.rehearsed = self.what_if.rehearsed.experiment if self.what_if else None
        data.revision += 1
        playback.ask(question_of(data.view))
        self.downloads.follow_runs(self._releases)
        self._publish_status()

    def _publish_status(self) -> None:
        training = "Training" if self.playback.playing else ""
        self.data.status = self.study.status() if self.study else training

    def set_presenting(self, presenting: bool) -> None:
        self.presenting = presenting
        self.changed.emit()

    # Released models

    @property
    def _releases(self) -> list[str]:
        return self.running.releases_used(with_grid=self.study is self.sweep)

    @property
    def lacking(self) -> list[str]:
        """The models that the work on show waits for."""
        return self.downloads.lacking(self._releases)

    def _look_for_damage(self) -> None:
        if names := self._releases:
            self.downloads.verify(names, FOR_RUNS)

    def _use_models(self, names: Sequence[str]) -> None:
        """Go on with whatever was waiting for these models."""
        if self.lacking or not set(names) & set(self._releases):
            return
        if self.playback.problem:
            self.playback.try_again()
        if (study := self.study) and study.started and not (study.playing or study.result):
            study.start()

    # Scenes

    def scene(self) -> Scene:
        """Capture the picture of the user's own runs, even while a cell is being replayed."""
        race = self.replay_of_cell.own if self.replay_of_cell else self.playback.race
        return Scene(self._followed, self.data.view, race, self.probe.attempt, self.sweep.attempt)

    def restore(self, scene: Scene) -> None:
        """Bring back a scene's results, which must be of the present experiment."""
        self._going_on.stop()
        self._followed = self.experiment
        self.replay_of_cell = None
        self.probe.restore(scene.probe)
        self.sweep.restore(scene.sweep)
        self.playback.resume(scene.race, self.experiment)

    def resume(self, scene: Scene, what_if: WhatIf | None = None) -> None:
        """Show a scene again as it was, with its view and the what-if that it belonged to."""
        self.what_if = what_if
        self.restore(scene)
        self.set_view(scene.view)
        self.edited.emit()

    def _opened(self) -> None:
        self._going_on.stop()
        self.what_if = self.replay_of_cell = None
        self._followed = self.experiment
        self.data.view = replace(self.experiment.view, step=None, cursor=None)
        self.probe.restore(None)
        self.sweep.restore(None)
        self.playback.restart(self.experiment)

    # Editing

    def edit(self, change: Edit, text: str, merging: bool = False, of_cell: bool = False) -> bool:
        """Apply an edit, or say why it is not valid and return False.

        `text` follows "Undo" in the menu. With `merging`, a quick repeat joins the last edit. With
        `of_cell`, it acts on a replayed cell if there is one, and not on the user's own runs.
        """
        if of_cell and (replay := self.replay_of_cell):
            self.replay_of_cell = replay._replace(cell=change(replay.cell))
            self.playback.follow(self.running, self.steps_shown)
            self._show_effect()
            return True
        if self.in_lab or not (self.presenting or self.what_if):
            return self.document.edit(change, text, merging)
        try:
            after = change(self.experiment)
            check_if_quick(after)
        except InputError as error:
            self.notice.emit(str(error))
            return False
        if after != self.experiment:
            rehearsed = self.what_if.rehearsed if self.what_if else self.scene()
            self.what_if = WhatIf(after, rehearsed)
            self._follow()
        return True

    def _document_edited(self) -> None:
        document = self.document.experiment
        if self.what_if and same_work(document, self.what_if.rehearsed.experiment):
            self.what_if = self.what_if._replace(experiment=self._with_the_documents_words())
        else:
            self.what_if = None
        if self._undoing and not same_work(self._followed, document):
            self._recall()
        else:
            self._follow()

    def _follow(self) -> None:
        """Make the work follow an edit, and shelve the old picture for Undo."""
        if not (
            self.playback.pending_until
            or self.what_if
            or same_work(self._followed, self.experiment)
        ):
            self._before_edits.put(self.scene())
        self.leave_cell()
        self._followed = self.experiment
        self._compared_at = -1
        self.playback.follow(self.experiment, self.steps_shown)
        self._compare_with_rehearsed()
        self._show_effect()
        self.edited.emit()

    def _show_effect(self) -> None:
        """Redo the work that an edit has outdated in the picture on show, unless it is costly."""
        study, playback = self.study, self.playback
        waiting = (
            self.data.view.work is Work.RACE and playback.pending_until and not playback.playing
        )
        if study and study.outdated and self.data.view.step != 0:
            if study.seconds() <= COSTLY_SECONDS:
                study.start()
            else:
                study.pause()
        elif waiting and playback.seconds_pending <= COSTLY_SECONDS:
            playback.retrain()

    def undo(self) -> None:
        if self.what_if:
            self.drop_what_if()
        else:
            self._move_in_history(self.document.edits.undo)

    def redo(self) -> None:
        self.drop_what_if()
        self._move_in_history(self.document.edits.redo)

    def _move_in_history(self, move: Callable[[], None]) -> None:
        self._undoing = True
        try:
            move()
        finally:
            self._undoing = False

    def _recall(self) -> None:
        """Restore the last picture of this experiment, or train again if it is not shelved."""
        if not (scene := self._before_edits.take(self.experiment)):
            self._follow()
            return
        if not self.playback.pending_until:
            self._before_edits.put(self.scene())
        self.restore(scene)
        if replace(scene.view, step=None, cursor=None) == replace(self.data.view, cursor=None):
            self.set_view(scene.view)  # It stood there before a change made it go on.
        elif self.data.view.work is Work.RACE and self.data.view.step:
            self.playback.play(hurry=True, until=self.data.view.step)
        self._show_effect()
        self.edited.emit()

    # What-ifs

    def _with_the_documents_words(self) -> Experiment:
        """Return the form's experiment with the document's title, lesson and opening view."""
        words = self.document.experiment
        return replace(self.experiment, title=words.title, lesson=words.lesson, view=words.view)

    def _compare_with_rehearsed(self) -> None:
        """Show the rehearsed runs as ghosts, as far as the what-if has gone when it stops."""
        shown = self.steps_shown
        playback = self.playback
        resting = not playback.playing or self._compared_at < 0
        if self.what_if and not self.replay_of_cell and resting and shown != self._compared_at:
            self._compared_at = shown
            playback.compare_with(self.what_if.rehearsed.race, shown)

    def drop_what_if(self) -> None:
        if what_if := self.what_if:
            self.resume(what_if.rehearsed)

    def keep_what_if(self) -> None:
        if what_if := self.what_if:
            kept = self._with_the_documents_words()
            self.what_if = None
            self._before_edits.put(what_if.rehearsed)
            self.document.edit(lambda _: kept, "Keeping the What-if")
            self.changed.emit()

    # Looking

    def look(self, **values: Any) -> None:
        self.set_view(self.data.view_with(**values))

    def set_view(self, view: View) -> None:
        self._going_on.stop()
        self.data.view = view
        if view.work is not Work.RACE:
            self.leave_cell()
        self._show_effect()
        self.changed.emit()

    def request(self, request: Request) -> None:
        if isinstance(request, Look):
            self.look(**request.values)
        elif isinstance(request, SocketClick):
            run, socket, sublayer = request
            saved = self.document.saved or self.experiment
            self.edit(
                lambda experiment: edits.with_socket_toggled(
                    experiment, run, socket, saved, sublayer
                ),
                "Change of a Socket",
            )
        elif self.sweep.result:
            self.replay_of_cell = Replay(self.sweep.result.layout.alone(request), self.scene().race)
            self.playback.restart(self.running)
            self.look(show="train", step=None, cursor=None, steps=())
            self.playback.play()

    def leave_cell(self) -> None:
        if replay := self.replay_of_cell:
            self.replay_of_cell = None
            self.playback.resume(replay.own, self._followed)

    # Playing

    def restart(self) -> None:
        self.data.view = replace(self.data.view, cursor=None)
        self.playback.restart(self.running, self.playback.race.earlier)

    def play(self, hurry: bool = False) -> None:
        """Start the view's work. Training stops at the view's last step, if that is to come."""
        if study := self.study:
            self.look(step=None)
            if not study.playing:
                study.start()
            return
        if self.data.view.work is Work.NONE:  # People want to see the blocks on show train.
            self.playback.pause()
            self.look(show="train")
        if self.playback.finished or self.playback.problem:
            self.restart()
        until = None if self.playback.has_reached(self.data.view.step) else self.data.view.step
        self.look(cursor=None, step=until)
        self.playback.play(hurry, until)

    def play_soon(self) -> None:
        """Play after a moment, so that several presses of a key count as one change."""
        self._going_on.start()
