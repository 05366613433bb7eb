"""The widgets that the tab's pages share."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QButtonGroup,
    QFrame,
    QLabel,
    QRadioButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from normlab.gui.look.canvas import wrapped
from normlab.gui.look.theme import Theme
from normlab.gui.panels.widgets import as_button_text, button, plain_label

RIGHT, WRONG = "✓", "✗"


def page_style(theme: Theme) -> str:
    """What the tab adds to the window's style sheet."""
    paper, accent = theme.paper.name(), theme.accent.name()
    return f"""
    QToolButton#play:disabled {{ background: {theme.rule.name()}; color: {theme.muted.name()} }}
    QFrame#card QToolButton#tab {{ padding-left: 3px; padding-right: 3px }}
    QToolButton#tab:disabled {{ color: {theme.faded(theme.ink, 0.35).name()} }}
    QFrame#card {{ background: {paper}; border: 1px solid {theme.rule.name()}; border-radius: 8px }}
    QLabel#right {{ color: {"#6FD6A0" if theme.dark else "#0B7040"} }}
    QLabel#wrong {{ color: {theme.fault.name()} }}
    QRadioButton {{ padding: 2px 4px; border: 2px solid transparent; border-radius: 6px }}
    QRadioButton:focus {{ border-color: {accent}; outline: none }}
    QRadioButton::indicator {{ width: 12px; height: 12px; border-radius: 7px;
                               border: 1px solid gray; background: {paper} }}
    QRadioButton::indicator:checked {{ background: {accent}; border-color: {accent} }}
    """


def heading(text: str = "", scale: float = 1.0) -> QLabel:
    label = plain_label(text, wrap=True)
    label.setFont(Theme().font(scale, bold=True))
    return label


def main_button(text: str, tip: str, pressed: Callable[[], object]) -> QToolButton:
    widget = button(text, tip, pressed)
    widget.setObjectName("play")
    return widget


def column_of(*widgets: QWidget, spacing: int = 6) -> QWidget:
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for widget in widgets:
        layout.addWidget(widget)
    layout.addStretch(1)
    return column


def scrolling(widget: QWidget) -> QScrollArea:
    """For a window too small for its words."""
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(widget)
    return area


class Choices(QWidget):
    """One of several answers. Choosing commits to nothing."""

    changed = Signal()

    def __init__(self, text_width: int) -> None:
        super().__init__()
        self._text_width = text_width
        self.buttons: dict[str, QRadioButton] = {}
        self._group = QButtonGroup(self)
        self._group.buttonToggled.connect(lambda *_: self.changed.emit())
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)

    @property
    def chosen(self) -> str:
        return next((name for name, each in self.buttons.items() if each.isChecked()), "")

    def offer(self, choices: Mapping[str, str]) -> None:
        for each in self.buttons.values():
            self._group.removeButton(each)
            self._layout.removeWidget(each)
            each.hide()
            each.deleteLater()
        self.buttons = {}
        for name, words in choices.items():
            lines = wrapped(Theme(), words, self._text_width)
            self.buttons[name] = each = QRadioButton(as_button_text("\n".join(lines)))
            each.setAccessibleName(words)
            self._group.addButton(each)
            self._layout.addWidget(each)

    def move_choice(self, direction: int) -> None:
        names = list(self.buttons)
        first = 0 if direction > 0 else -1
        index = names.index(self.chosen) + direction if self.chosen else first
        chosen = self.buttons[names[index % len(names)]]
        chosen.setChecked(True)
        chosen.setFocus()
