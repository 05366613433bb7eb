"""Beside the choice of optimiser: what became of the rate, and one click to have it otherwise."""

from PySide6.QtWidgets import QVBoxLayout, QWidget

from normlab.engine.wording.names import plain_value
from normlab.gui.panels.widgets import button, plain_label, row_of
from normlab.gui.state import steering
from normlab.gui.state.workspace import Workspace


class RateOffer(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.words = plain_label(wrap=True)
        self.button = button("", "Train again with these rates.", self._accept)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 4)
        layout.setSpacing(2)
        layout.addWidget(self.words)
        layout.addWidget(row_of(self.button))

    def _accept(self) -> None:
        self.window().setFocus()
        steering.take_other_rates(self._workspace)

    def refresh(self) -> bool:
        """Return whether there is anything to offer."""
        if not (choice := steering.open_rate_choice(self._workspace)):
            return False
        old, new = choice.old, choice.new
        was, now = (plain_value("optimizer", each.optimizer) for each in (old, new))
        factor = choice.factor
        share = f"{factor:.3g} times" if factor > 1 else f"1/{1 / factor:.3g} of"
        if self._workspace.experiment == choice.suited:
            words = f"To suit {now}, every rate is now {share} {was}’s."
            offer = f"Keep {was}’s rate"
        else:
            words = f"{now} needs about {share} {was}’s rate."
            offer = f"Use a rate that suits {now}"
        self.words.setText(words)
        self.button.setText(offer)
        self.button.setAccessibleName(offer)
        return True
