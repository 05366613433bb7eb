"""The runs of the task on show. Each trains once, and goes by the name of its part."""

from collections.abc import Mapping
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from normlab.engine.base.pool import Pool
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.experiments.view import View
from normlab.engine.practice.tasks import experiment_of
from normlab.engine.training.history import History
from normlab.gui.plot_data import PlotData, RaceResult
from normlab.gui.state.playback import Playback

HEALTHY, CHANGED = "healthy run", "changed run"
SICK, TREATED, CURED = "sick run", "treated run", "cured run"
_PACE = "Brisk"
_MOST_KEPT = 60  # curves: a set's worth


class Runs(QObject):
    advanced = Signal()

    def __init__(self, pool: Pool, parent: QObject) -> None:
        super().__init__(parent)
        self.playback = Playback(pool, self)
        self.playback.pace = _PACE
        self.data = PlotData(self.playback.race.experiment, self.playback.race)
        self._shown: list[RunPlan] = []  # each named after its part
        self._training: list[RunPlan] = []
        self._curves: dict[RunPlan, History] = {}  # the longest of each plan
        self.playback.advanced.connect(self._take_steps)
        self.playback.failed.connect(self._take_steps)
        self.playback.start_worker()

    def history(self, part: str) -> History:
        """The curve of a run on show."""
        return self._curve(next(plan for plan in self._shown if plan.name == part))

    def _curve(self, plan: RunPlan) -> History:
        return self._curves.get(plan) or History(plan)

    def show(self, plans: Mapping[str, RunPlan], marks_incidents: bool) -> None:
        """Show these plans, each under the name of its part, and train those that need it."""
        if (shown := [replace(plan, name=part) for part, plan in plans.items()]) != self._shown:
            self._shown = shown
            if shown:
                seen = experiment_of(shown)
                self.data.experiment, self.data.race = seen, RaceResult.empty(seen)
        for stale in [plan for plan in self._curves if plan not in shown][:-_MOST_KEPT]:
            del self._curves[stale]
        self.data.tells_incidents = marks_incidents
        self._train()
        self._publish()
        self.data.revision += 1

    def look(self, view: View) -> None:
        self.data.view = view
        self.data.revision += 1

    def _train(self) -> None:
        playback = self.playback
        wanted = [plan for plan in self._shown if not self._curve(plan).finished]
        if not wanted:
            playback.pause()
            return
        if playback.problem or not set(wanted) <= set(self._training):
            self._training = wanted
            playback.restart(experiment_of(wanted))
        if not playback.playing:
            playback.play()

    def _take_steps(self) -> None:
        for plan, history in zip(self._training, self.playback.race.histories, strict=False):
            if len(history) > len(self._curves.get(plan, ())):
                self._curves[plan] = history
        self._publish()
        self.advanced.emit()

    def _publish(self) -> None:
        if self._shown:
            self.data.race.histories = [*map(self._curve, self._shown)]
        self.data.status = "Training" if self.playback.playing else ""
