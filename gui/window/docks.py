"""The forms beside the slide step aside for the console and for a page, and then come back."""

from PySide6.QtWidgets import QDockWidget


class DocksAside:
    def __init__(self) -> None:
        self._was_shown: dict[QDockWidget, bool] = {}

    def __bool__(self) -> bool:
        return bool(self._was_shown)

    def set_aside(self, dock: QDockWidget, aside: bool) -> None:
        if aside and dock not in self._was_shown:
            self._was_shown[dock] = not dock.isHidden()
            dock.hide()
        elif not aside and dock in self._was_shown:
            dock.setVisible(self._was_shown.pop(dock))
