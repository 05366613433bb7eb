"""The findings of beats' claims. Training is repeatable, so a finding never goes out of date."""

from collections.abc import Hashable

from PySide6.QtCore import QObject, Signal

from normlab.engine.claims.beat_checks import Findings, Results, check_beat, needs_race
from normlab.engine.experiments.lesson import Beat
from normlab.engine.training.race import finish
from normlab.gui.state.messages import CheckClaims, Checked
from normlab.gui.state.workspace import Workspace

_MOST_KEPT = 512


class Checks(QObject):
    done = Signal()

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._findings: dict[Hashable, Findings] = {}
        self._awaited: object = None  # A new generation cancels the check under way.
        workspace.playback.checked.connect(self._keep)

    def _key(self, beat: Beat) -> Hashable:
        experiment = self._workspace.playback.race.experiment
        return beat, experiment.trial_plans, repr(experiment.grid), experiment.view.work

    def findings(self, beat: Beat) -> Findings | None:
        return self._findings.get(self._key(beat)) if beat.check else ()

    def request(self, beat: Beat) -> None:
        """Check a beat whose work is done. Checks that ask a model go to the training thread."""
        workspace = self._workspace
        playback = self._workspace.playback
        key = self._key(beat)
        if not beat.check or key in self._findings or self._awaited == (key, playback.generation):
            return
        probe, histories = workspace.probe.result, playback.race.histories
        results = Results(histories, probe.rows if probe else (), workspace.sweep.result)
        if needs_race(beat, histories):
            self._awaited = key, playback.generation
            copies = results._replace(histories=[history.copy() for history in histories])
            playback.worker.send(CheckClaims(key, beat, copies))
        else:
            self._keep(Checked(key, finish(check_beat(beat, results))))

    def _keep(self, news: Checked) -> None:
        self._findings[news.key] = news.findings
        if len(self._findings) > _MOST_KEPT:
            del self._findings[next(iter(self._findings))]
        self.done.emit()
