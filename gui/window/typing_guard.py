"""What is still being typed: it is taken in before the work is saved or left."""

from PySide6.QtCore import QObject

from normlab.gui.panels.fields import Entry, refused_entries
from normlab.gui.state.workspace import Workspace


class TypingGuard(QObject):
    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._warned_of: dict[Entry, str] = {}  # refused entries that held up leaving
        workspace.document.edited.connect(self._warned_of.clear)

    def commit(self) -> bool:
        """Take in what is being typed in any window.

        If some is refused, say so and return False.
        """
        return not self.refused_texts()

    def refused_texts(self) -> list[str]:
        """Take in what is being typed, and list what is refused."""
        return [box.typed for box in self._refused("Correct it first.")]

    def _refused(self, advice: str) -> list[Entry]:
        causes: list[str] = []
        listening = self._workspace.notice.connect(lambda cause: causes.append(cause))
        refused = refused_entries()
        QObject.disconnect(listening)
        if refused:
            box = refused[-1]
            cause = f": {causes[-1].rstrip('.')}" if causes else ""
            self._workspace.notice.emit(
                f'What is typed in "{box.accessibleName()}" was not accepted{cause}. {advice}'
            )
            if box.isVisible():
                box.setFocus()
        return refused

    def may_leave(self) -> bool:
        """Whether the document may be left. A refused entry holds it once, and is then given up."""
        refused = self._refused("Correct it, or ask again to leave without it.")
        if any(self._warned_of.get(box) != box.typed for box in refused):
            self._warned_of.update({box: box.typed for box in refused})
            return False
        for box in refused:
            box.revert()
        self._warned_of.clear()
        return True

    def may_save(self) -> bool:
        return not self._refused("Nothing was saved; correct it first.")
