"""The terms that the tasks use, explained beside them. A student may have seen no lesson."""

import html

from PySide6.QtWidgets import QLabel, QToolButton, QWidgetAction

from normlab.gui.help.glossary import glossary
from normlab.gui.look.theme import Theme
from normlab.gui.panels.widgets import menu_button

# Anchors of the glossary, in the order in which they build on each other.
_TERMS = (
    "token",
    "block",
    "branch",
    "skip-path",
    "norm",
    "pre-norm",
    "post-norm",
    "learning-rate",
    "warm-up",
    "incident",
)
_WIDTH_EMS = 52


def terms_button() -> QToolButton:
    button = menu_button("What the words mean  ▾", "Blocks, pre-norm, warm-up and the like.")
    card = QLabel(wordWrap=True, margin=12)
    card.setText(
        "".join(
            f"<p style='margin: 5px'><b>{html.escape(term.name)}.</b> {html.escape(term.means)}</p>"
            for term in (glossary()[anchor] for anchor in _TERMS)
        )
    )
    width = Theme().px(_WIDTH_EMS)
    card.setFixedSize(width, card.heightForWidth(width))
    action = QWidgetAction(button)
    action.setDefaultWidget(card)
    button.menu().addAction(action)
    return button
