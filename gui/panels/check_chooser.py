"""A beat's check, chosen from sentences that are true of its picture, or typed."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from normlab.engine.claims.beat_checks import Results
from normlab.engine.claims.faults import check_fault
from normlab.engine.claims.suggestions import true_of
from normlab.engine.claims.writing import has_condition
from normlab.engine.experiments.lesson import Beat, Claim
from normlab.gui.look.canvas import printable
from normlab.gui.panels.fields import Field
from normlab.gui.panels.widgets import plain_label, quiet_label
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.workspace import Workspace

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_ARROWS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Home, Qt.Key.Key_End)


class KeyedList(QListWidget):
    """A list that takes the arrows and Enter while it has the focus. Space still plays."""

    def __init__(self, name: str, lines: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedHeight(lines * (self.fontMetrics().lineSpacing() + 2) + 8)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and not self.window().property("presenting"):
            if event.type() == QEvent.Type.ShortcutOverride and event.key() in _ARROWS + _ENTER:
                event.accept()
                return True
            if event.type() == QEvent.Type.KeyPress and event.key() in _ENTER:
                if item := self.currentItem():
                    self.itemDoubleClicked.emit(item)
                return True
        return super().event(event)


class CheckChooser(QWidget):
    def __init__(
        self,
        workspace: Workspace,
        lecture: Lecture,
        type_check: Callable[[str], bool],
        choose: Callable[[str, bool], None],
    ) -> None:
        super().__init__()
        self._workspace, self._lecture, self._choose = workspace, lecture, choose
        self._beat: Beat | None = None
        self._picture: object = None  # The suggestions are true of this picture.
        self.suggestions: list[Claim] = []
        self.hint = quiet_label(wrap=True)
        self.sentences = KeyedList("What is true of this picture", 7)
        self.sentences.setWordWrap(True)
        self.sentences.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.sentences.setToolTip("Click a box, or press Enter, to add or remove that check.")
        self.sentences.itemChanged.connect(self._ticked)
        self.sentences.itemDoubleClicked.connect(self._toggle)
        self.typed = Field("Check", "The ticked sentences as code, which you can edit.", type_check)
        self.typed.setPlaceholderText("Or type a check")
        self.fault = plain_label(wrap=True, bold=True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for widget in (self.hint, self.sentences, self.typed, self.fault):
            layout.addWidget(widget)
        for news in (lecture.changed, workspace.changed, workspace.advanced):
            news.connect(self.refresh)

    def show_beat(self, beat: Beat | None) -> None:
        self._beat = beat
        self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _toggle(self, item: QListWidgetItem) -> None:
        ticked = item.checkState() is Qt.CheckState.Checked
        item.setCheckState(Qt.CheckState.Unchecked if ticked else Qt.CheckState.Checked)

    def _ticked(self, item: QListWidgetItem) -> None:
        claim = self.suggestions[self.sentences.row(item)]
        self._choose(claim.check, item.checkState() is Qt.CheckState.Checked)
        self.refresh()

    def _obstacle(self, beat: Beat) -> str:
        """Say why nothing can be offered for the beat's picture now, if that is so."""
        workspace = self._workspace
        if beat.stop == 0 or beat.view.show == "blocks":
            return "This slide shows no result, so there is nothing to choose from."
        shown = self._lecture.beat  # It hears of an edit first, so its words may differ.
        same_picture = shown and (shown.view, shown.stop) == (beat.view, beat.stop)
        if not (same_picture and self._lecture.on_script) or workspace.what_if:
            return "Click the beat in the list, to see its picture and what is true of it."
        if not workspace.has_done(beat.view.work, beat.stop):
            return "Play to the end of this beat, to see what is true of it."
        return workspace.data.waiting_words if workspace.data.awaits_answers else ""

    def _true_of(self, beat: Beat) -> list[Claim]:
        data = self._workspace.data
        answers = {
            run.history.plan.name: run.answer.value
            for run in data.runs()
            if run.answer and not run.answer.problem
        }
        results = Results(data.race.histories, data.probe.rows if data.probe else (), data.sweep)
        picture = (
            beat.view,
            beat.stop,
            data.race.experiment.trial_plans,
            data.revision,
            set(answers),
        )
        if picture == self._picture and self.suggestions:
            return self.suggestions
        self._picture = picture
        return true_of(data.race.experiment, beat, results, answers)

    def refresh(self) -> None:
        beat = self._beat
        if not (beat and self.isVisible()):
            return
        obstacle = self._obstacle(beat)
        suggestions = [] if obstacle else self._true_of(beat)
        usual = "The headline is shown only if all that you tick holds."
        self.hint.setText(
            obstacle or (usual if suggestions else "Nothing stands out in this picture.")
        )
        with QSignalBlocker(self.sentences):
            if suggestions != self.suggestions:
                self.suggestions = suggestions
                self.sentences.clear()
                self.sentences.addItems([printable(claim.says) for claim in suggestions])
            for row, claim in enumerate(suggestions):
                ticked = has_condition(beat.check, claim.check)
                state = Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked
                self.sentences.item(row).setCheckState(state)
        self.sentences.setVisible(bool(suggestions))
        experiment = self._workspace.document.experiment
        self.fault.setText(check_fault(beat.check, beat, experiment) if beat.check else "")
        self.fault.setVisible(bool(self.fault.text()))
