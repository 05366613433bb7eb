"""The labels, buttons and rows that the panels are built from."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QFont
from PySide6.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from normlab.gui.look.icons import icon
from normlab.gui.look.theme import Theme

POPS_UP = "pops up"  # the name of a button under which its command opens a menu


class ActionButton(QToolButton):
    """Follows an action by hand: PySide would delete a default action with its button."""

    def __init__(self, action: QAction, icon_name: str = "", text: str | None = None) -> None:
        super().__init__()
        self._action, self.icon_name = action, icon_name
        self.setText(action.iconText() if text is None else text)
        self.setAccessibleName(action.iconText())
        self.setToolTip(action.toolTip())
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAutoRaise(bool(icon_name))
        if icon_name and self.text():
            self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setCheckable(action.isCheckable())
        self.clicked.connect(action.trigger)
        action.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        self.setEnabled(self._action.isEnabled())
        self.setChecked(self._action.isChecked())

    def show_icon(self, theme: Theme, name: str = "") -> None:
        self.icon_name = name or self.icon_name
        if self.icon_name:
            drawn = icon(
                self.icon_name, "white" if self.objectName() == "play" else theme.ink.name()
            )
            if self.icon().cacheKey() != drawn.cacheKey():
                self.setIcon(drawn)


class Disclosure(QToolButton):
    """A heading that folds away what stands under it."""

    def __init__(self, text: str, tip: str) -> None:
        super().__init__(autoRaise=True)
        self.setObjectName("heading")
        self.setCheckable(True)
        self.setAccessibleName(text)
        self.setToolTip(tip)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.toggled.connect(self._show_arrow)
        self._show_arrow(False)

    def _show_arrow(self, unfolded: bool) -> None:
        self.setText(f"{'▾' if unfolded else '▸'} {self.accessibleName()}")


def plain_label(text: str = "", wrap: bool = False, bold: bool = False) -> QLabel:
    """Users' text stays text, and a label that wraps never widens its window."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    if wrap:
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        label.setSizePolicy(policy)
    if bold:
        font = QFont()
        font.setBold(True)
        label.setFont(font)
    return label


def quiet_label(text: str = "", wrap: bool = False) -> QLabel:
    label = plain_label(text, wrap)
    label.setObjectName("quiet")
    return label


def as_button_text(text: str) -> str:
    """On a button or in a menu, a lone ampersand would mark a key."""
    return text.replace("&", "&&")


def keep_room(widget: QWidget, kept: bool = True) -> None:
    """Keep a widget's room while it is hidden, so that its neighbours stay where they are."""
    policy = widget.sizePolicy()
    policy.setRetainSizeWhenHidden(kept)
    widget.setSizePolicy(policy)


def _in_reading_order(layout: QLayout) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))):
        widget = item.widget()
        if widget and widget.focusPolicy() != Qt.FocusPolicy.NoFocus:
            yield widget
            continue
        inner = widget.layout() if widget else item.layout()
        if inner:
            yield from _in_reading_order(inner)


def follow_in_tab_order(layout: QLayout) -> None:
    """Tab goes by the order in which widgets were built, which is wrong for those built late."""
    for earlier, later in pairwise(_in_reading_order(layout)):
        QWidget.setTabOrder(earlier, later)


def hold_unseen(owner: QWidget, *widgets: QWidget) -> None:
    """Own widgets that are in no layout yet. With no parent, they would outlive the window."""
    holder = QWidget(owner, visible=False)
    for widget in widgets:
        widget.setParent(holder)


def row_of(*widgets: QWidget, stretch: Mapping[QWidget, int] | None = None) -> QWidget:
    """Put widgets side by side. Without `stretch`, they keep to the left."""
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, (stretch or {}).get(widget, 0))
    if not stretch:
        layout.addStretch()
    return row


def button(text: str, tip: str, pressed: Callable[[], object] | None = None) -> QToolButton:
    widget = QToolButton()
    widget.setText(text)
    widget.setAccessibleName(text)
    widget.setToolTip(tip)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if pressed:
        widget.clicked.connect(lambda: pressed())
    return widget


def flat_button(text: str, tip: str, pressed: Callable[[], object] | None = None) -> QToolButton:
    widget = button(text, tip, pressed)
    widget.setAutoRaise(True)
    return widget


def link_button(action: QAction, text: str) -> ActionButton:
    widget = ActionButton(action, text=text)
    widget.setObjectName("link")
    widget.setAutoRaise(True)
    return widget


def what_if_button(action: QAction) -> ActionButton:
    widget = ActionButton(action, text="What if…  ▾")
    widget.setObjectName(POPS_UP)
    return widget


def menu_button(text: str, tip: str) -> QToolButton:
    widget = flat_button(text, tip)
    widget.setMenu(QMenu(widget, toolTipsVisible=True))
    widget.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return widget
