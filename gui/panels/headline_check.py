"""One tick box makes a headline depend on how the runs end. A typed check is shown as it is."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from normlab.engine.base.errors import InputError
from normlab.engine.claims.beat_checks import Results, all_hold, needs
from normlab.engine.claims.endings import (
    Ending,
    check_of,
    endings_in,
    present_endings,
    shows_endings,
)
from normlab.engine.claims.faults import check_fault
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.lesson import Beat
from normlab.gui.look.canvas import printable
from normlab.gui.panels.widgets import button, plain_label, quiet_label, row_of
from normlab.gui.state.checks import Checks
from normlab.gui.state.workspace import Workspace

_LABEL = "Show this headline only if\nthe runs end as they do now"
_MOST_LISTED = 8
_LONGEST_SHOWN = 600  # characters of a typed check


class HeadlineCheck(QWidget):
    def __init__(self, workspace: Workspace, write: Callable[[str, str], None]) -> None:
        """`write` takes the beat's new check, and the edit's name."""
        super().__init__()
        self._workspace, self._write = workspace, write
        self._checks = Checks(workspace, self)
        self._beat = Beat()
        self._faults: dict[Beat, str] = {}  # They are asked for at every step of training.
        self._faults_of: Experiment | None = None
        self.box = QCheckBox(_LABEL)
        self.box.setAccessibleName(_LABEL.replace("\n", " "))
        self.box.setToolTip("A slider or another seed can change how the runs end.")
        self.box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.box.clicked.connect(lambda ticked: self._hold() if ticked else self._remove())
        self.words = quiet_label(wrap=True)
        self.warning = plain_label(wrap=True, bold=True)
        self.renew = button("Renew", "Hold to how the runs end now.", self._hold)
        self.remove = button("Remove the check", "Always show this headline.", self._remove)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for widget in (self.box, self.words, self.warning, row_of(self.renew, self.remove)):
            layout.addWidget(widget)

    def is_stale(self, beat: Beat) -> bool:
        """Whether the beat's box is ticked, and the runs are known to end otherwise."""
        if not endings_in(beat.check):
            return False
        if self._fault(beat):
            return True
        if not self._has_results(beat):
            return False
        self._checks.request(beat)
        return not all_hold(self._checks.findings(beat))

    def _fault(self, beat: Beat) -> str:
        experiment = self._workspace.document.experiment
        if experiment is not self._faults_of:
            self._faults, self._faults_of = {}, experiment
        if beat not in self._faults:
            self._faults[beat] = check_fault(beat.check, beat, experiment)
        return self._faults[beat]

    def _has_results(self, beat: Beat) -> bool:
        workspace = self._workspace
        if workspace.what_if or workspace.replay_of_cell:
            return False
        return all(workspace.has_done(work, beat.stop) for work in needs(beat))

    def _present(self) -> tuple[list[Ending], str]:
        """Return how the runs end now, or else why there is nothing to hold."""
        beat, workspace = self._beat, self._workspace
        if not shows_endings(beat):
            return [], "This slide shows no trained runs."
        if workspace.what_if or workspace.replay_of_cell:
            return [], "Click the beat in the list, to return to its own runs."
        if not workspace.has_done(beat.view.work, beat.stop):
            return [], "Play to the end of this beat, to see how the runs end."
        race = workspace.playback.race
        results = Results(race.histories, sweep=workspace.sweep.result)
        try:
            return present_endings(race.experiment, beat, results), ""
        except InputError as error:
            return [], f"There is nothing to hold: {error}."

    def _hold(self) -> None:
        if endings := self._present()[0]:
            self._write(check_of(endings), "Checking a Headline")
        self.show_beat(self._beat)

    def _remove(self) -> None:
        self._write("", "Removing a Check")
        self.show_beat(self._beat)

    def _listed(self, heading: str, endings: list[Ending]) -> str:
        experiment = self._workspace.document.experiment
        lines = [f"• {printable(each.in_words(experiment))}" for each in endings[:_MOST_LISTED]]
        if more := len(endings[_MOST_LISTED:]):
            lines.append(f"and {more} more")
        return "\n".join([heading, *lines])

    def show_beat(self, beat: Beat) -> None:
        self._beat = beat
        held, (present, obstacle) = endings_in(beat.check), self._present()
        typed, stale, warning = bool(beat.check and not held), self.is_stale(beat), ""
        if typed:
            cut = "…" if beat.check[_LONGEST_SHOWN:] else ""
            words = f"It has a typed check instead:\n{printable(beat.check[:_LONGEST_SHOWN])}{cut}"
            warning = self._fault(beat)
        elif held:
            words = self._listed("It is shown only if:", held)
        else:
            words = obstacle or self._listed("Now:", present)
        if stale:
            news = [each for each in present if each not in held] or present
            now = obstacle or self._listed("Now:", news)
            warning = f"⚠ That is not so, and the headline is hidden.\n{now}"
        self.box.setChecked(bool(held))
        self.box.setEnabled(bool(held or present) and not typed)
        self.words.setText(words)
        self.warning.setText(warning)
        self.warning.setVisible(bool(warning))
        self.renew.setVisible(stale)
        self.renew.setEnabled(bool(present))
        self.remove.setVisible(typed)
