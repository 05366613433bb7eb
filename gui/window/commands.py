"""Commands as data. One table of them feeds the menus, the shortcuts and the list of keys."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QToolButton

from normlab.gui.panels.widgets import POPS_UP
from normlab.gui.window.dialogs import dialog_parent, key_names
from normlab.gui.window.digit_keys import DigitKeys

_ROLES = {"quit": QAction.MenuRole.QuitRole, "about": QAction.MenuRole.AboutRole}


class Command(NamedTuple):
    name: str
    text: str
    keys: str  # alternatives separated by spaces
    run: Callable[[], object]
    checked: Callable[[], bool] | None = None
    enabled: Callable[[], bool] | None = None
    presenting_keys: str | None = None  # in place of `keys`
    repeats: bool = False  # while its key is held
    tip: str = ""  # in place of its text and key


class Submenu(NamedTuple):
    """A menu that is filled each time it opens."""

    text: str
    commands: Callable[[], list[Command]]


MenuEntry = Command | Submenu | None  # None is a separator


class Actions(dict[str, QAction]):
    def __init__(self) -> None:
        super().__init__()
        self._commands: dict[QAction, Command] = {}
        self._presenting = False

    def build(
        self, window: QMainWindow, menus: Mapping[str, list[MenuEntry]], after: Callable[[], None]
    ) -> None:
        DigitKeys(window)
        for title, entries in menus.items():
            menu = window.menuBar().addMenu(title)
            for entry in entries:
                if entry is None:
                    menu.addSeparator()
                elif isinstance(entry, Submenu):
                    submenu = menu.addMenu(entry.text)
                    submenu.menuAction().setMenuRole(QAction.MenuRole.NoRole)
                    submenu.aboutToShow.connect(partial(_fill, submenu, entry.commands))
                else:
                    action = self[entry.name] = _add(menu, entry)
                    self._commands[action] = entry
                    action.triggered.connect(after)
                    window.addAction(action)

    def refresh(self, presenting: bool) -> None:
        switched = presenting != self._presenting
        self._presenting = presenting
        for action, command in self._commands.items():
            if command.checked:
                action.setChecked(command.checked())
            if command.enabled:
                action.setEnabled(command.enabled())
            if switched and command.presenting_keys is not None:
                _set_keys(action, command.presenting_keys if presenting else command.keys)


def _set_keys(action: QAction, keys: str) -> None:
    action.setShortcuts([QKeySequence(each) for each in keys.split()])
    action.setToolTip(f"{action.iconText()} ({key_names(action, 1)})" if keys else "")


def _add(menu: QMenu, command: Command) -> QAction:
    action = menu.addAction(command.text)
    action.setObjectName(command.name)
    _set_keys(action, command.keys)
    if command.tip:
        action.setToolTip(command.tip)
    action.setMenuRole(_ROLES.get(command.name, QAction.MenuRole.NoRole))  # Or a Mac would guess.
    action.setAutoRepeat(command.repeats)
    if command.checked:
        action.setCheckable(True)
        action.setChecked(command.checked())
    action.triggered.connect(lambda: command.run())
    return action


def pop_up(window: QMainWindow, commands: list[Command]) -> None:
    """Open a menu on the laptop: under the button that asks for it, or else mid-window."""
    parent = dialog_parent(window)
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    _fill(menu, lambda: commands)
    place = parent.mapToGlobal(parent.rect().center()) - QRect(QPoint(), menu.sizeHint()).center()
    for each in parent.findChildren(QToolButton, POPS_UP):
        if each.isVisible():
            place = each.mapToGlobal(each.rect().bottomLeft())
    menu.popup(place)


def _fill(menu: QMenu, commands: Callable[[], list[Command]]) -> None:
    menu.clear()
    for command in commands():
        _add(menu, command._replace(text=command.text.replace("&", "&&")))
    if menu.isEmpty():
        menu.addAction("None").setEnabled(False)
