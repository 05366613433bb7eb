"""The built-in lessons and what-ifs, listed beside the sorter."""

from pathlib import Path

from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtGui import QDrag
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from normlab.engine.formats.lectures import lecture_title, lesson_paths
from normlab.engine.formats.sources import built_in_lectures, lesson_title
from normlab.gui.look.theme import Theme

_PATH = Qt.ItemDataRole.UserRole


class LessonLibrary(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Built-in lessons")
        self.setWordWrap(True)
        self.setStyleSheet("QListWidget::item { padding: 2px }")
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QListWidget.DragDropMode.DragOnly)
        for lecture in built_in_lectures():
            heading = QListWidgetItem(lecture_title(lecture), self)
            heading.setFlags(Qt.ItemFlag.ItemIsEnabled)
            heading.setFont(Theme().font(bold=True))
            for path in lesson_paths(lecture):
                QListWidgetItem(lesson_title(path), self).setData(_PATH, str(path))

    @property
    def chosen(self) -> list[Path]:
        return [Path(item.data(_PATH)) for item in sorted(self.selectedItems(), key=self.row)]

    def startDrag(self, _actions: Qt.DropAction) -> None:
        mime = QMimeData()
        mime.setUrls([QUrl.fromLocalFile(path) for path in self.chosen])
        drag = QDrag(self)
        drag.setMimeData(mime)
        drag.setPixmap(self.viewport().grab(self.visualItemRect(self.currentItem())))
        drag.exec(Qt.DropAction.CopyAction)
