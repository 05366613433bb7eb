"""One dialog for every figure, with a live preview. Enter accepts it."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QGridLayout,
    QLabel,
    QLineEdit,
    QWidget,
)

from normlab.engine.base.errors import InputError, shown
from normlab.engine.base.files import unused_path
from normlab.engine.experiments.view import FORMATS, VIEWS, Export, Work, file_stem
from normlab.engine.formats.schema import EXPORT, VIEW
from normlab.gui.figures.catalogue import FIGURES
from normlab.gui.figures.rendering import as_image, laid_out
from normlab.gui.look.controls import style_sheet
from normlab.gui.look.theme import Theme
from normlab.gui.panels.fields import Choices
from normlab.gui.panels.widgets import as_button_text, button, plain_label, row_of
from normlab.gui.plot_data import PlotData, tags
from normlab.gui.state.preferences import Preferences

SIZES = {"Slide": (1920, 1080, 0), "Paper column": (1400, 1120, 44)}  # width, height, type
_PREVIEW = QSize(560, 380)
_SWITCHES = {"caption": "Caption", "hints": "Hints", "cursor": "Cursor"}


class ExportOrder(NamedTuple):
    name: str
    data: PlotData
    export: Export
    path: Path


def parse_size(typed: str) -> tuple[int, int]:
    parts = re.split(r"\s*[x×*,\s]\s*", typed.strip().lower())
    if len(parts) != 2:
        raise InputError(f"give a width and a height, such as 1920 × 1080, not {shown(typed)}")
    width = EXPORT["width"].parse("the width", parts[0])
    height = EXPORT["height"].parse("the height", parts[1])
    return width, height


def _check_box(text: str, checked: bool) -> QCheckBox:
    box = QCheckBox(as_button_text(text))
    box.setChecked(checked)
    return box


def _ahead_of_training(data: PlotData) -> bool:
    view = data.view
    return bool(view.steps) and view.work is Work.RACE and view.steps[0] >= max(data.step, 1)


class ExportDialog(QDialog):
    ordered = Signal(object)  # an ExportOrder

    def __init__(self, data: PlotData, preferences: Preferences, parent: QWidget) -> None:
        """`data` is frozen at the key press. An exported figure's own choices win over the last."""
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setStyleSheet(style_sheet(Theme.of(self.palette())))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._data = data
        self._folder = Path(preferences.folder or Path.home())
        export = data.experiment.export or preferences.export
        self._confirmed = Path()
        self._names = [
            name for name, figure in FIGURES.items() if VIEWS[figure.show_in].work is data.view.work
        ]
        self.figure = Choices(
            "Figure", "What to export.", (FIGURES[name].subject for name in self._names)
        )
        name = data.view.show
        self.figure.setCurrentIndex(self._names.index(name))
        self.form = Choices("Format", "A GIF is animated.", (each.upper() for each in FORMATS))
        self.form.setCurrentText(preferences.export_format.upper())
        self.file = QLineEdit(
            str(unused_path(self._folder / f"{file_stem(name)}.{self.form.currentText().lower()}"))
        )
        self.preset = Choices(
            "Size", "A paper column is 3.5 inches wide, with 8-point type.", [*SIZES, "Custom"]
        )
        size = export.width, export.height, export.type
        self.preset.setCurrentText(
            next((name for name, each in SIZES.items() if each == size), "Custom")
        )
        self.pixels = QLineEdit(f"{export.width} × {export.height}")
        self.pixels.setMinimumWidth(self.fontMetrics().horizontalAdvance("8888 × 8888") + 16)
        self.title = QLineEdit(
            export.title or "", placeholderText="The usual one; a space for none"
        )
        self.steps = QLineEdit(
            "" if _ahead_of_training(data) else " to ".join(map(str, data.view.steps)),
            placeholderText="All, or 100 to 300",
        )
        self.switches = {
            key: _check_box(label, getattr(export, key)) for key, label in _SWITCHES.items()
        }
        source = {Work.RACE: data.race, Work.PROBE: data.probe, Work.SWEEP: data.sweep}.get(
            data.view.work
        )
        experiment = source.experiment if source else data.experiment
        self.curves = {
            experiment.plans[run].name: _check_box(tag, run not in data.hidden(experiment))
            for run, tag in enumerate(tags(experiment))
        }
        self.preview = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.problem = plain_label(wrap=True)
        self.preview.setFixedSize(_PREVIEW.boundedTo(parent.size() * 0.5))
        self._lay_out()
        self._connect()
        self.file.setFocus()
        name_length = len(Path(self.file.text()).name)
        self.file.setSelection(len(self.file.text()) - name_length, name_length)
        self._show_preview()

    def _lay_out(self) -> None:
        curves = QGridLayout()
        for index, box in enumerate(self.curves.values()):
            curves.addWidget(box, *divmod(index, 2))
        form = QFormLayout()
        form.addRow("Figure", self.figure)
        form.addRow("Format", self.form)
        form.addRow("Size", row_of(self.preset, self.pixels, stretch={self.pixels: 1}))
        form.addRow("Title", self.title)
        form.addRow("Curves", curves)
        form.addRow("Steps", self.steps)
        form.setRowVisible(self.steps, self._data.view.work is Work.RACE)
        form.addRow("With", row_of(*self.switches.values()))
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Save | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QGridLayout(self)
        layout.addWidget(self.preview, 0, 0)
        layout.addLayout(form, 0, 1)
        browse = button("Browse…", "Choose where it goes.", self._browse)
        layout.addWidget(
            row_of(plain_label("File"), self.file, browse, stretch={self.file: 1}), 1, 0, 1, 2
        )
        layout.addWidget(self.problem, 2, 0)
        layout.addWidget(buttons, 2, 1)

    def _connect(self) -> None:
        self._timer = QTimer(self, singleShot=True, interval=60)
        self._timer.timeout.connect(self._show_preview)
        signals = [field.textChanged for field in (self.pixels, self.title, self.steps)]
        signals += [box.toggled for box in (*self.switches.values(), *self.curves.values())]
        for changed in (*signals, self.figure.activated, self.preset.activated):
            changed.connect(self._preview_soon)
        self.preset.textActivated.connect(self._use_preset)
        self.pixels.textEdited.connect(self._use_custom_size)
        self.form.textActivated.connect(self._use_format)
        self.file.textChanged.connect(self._follow_extension)

    def _preview_soon(self) -> None:
        self._timer.start()

    def _use_preset(self, name: str) -> None:
        if name in SIZES:
            self.pixels.setText("{} × {}".format(*SIZES[name]))

    def _use_custom_size(self) -> None:
        self.preset.setCurrentText("Custom")

    def _use_format(self, form: str) -> None:
        self.file.setText(
            re.sub(rf"\.({'|'.join(FORMATS)})$", "", self.file.text(), flags=re.I)
            + f".{form.lower()}"
        )

    def _follow_extension(self, typed: str) -> None:
        self.form.setCurrentText(typed.strip().strip('"').rpartition(".")[2].upper())

    def _browse(self) -> None:
        kinds = "Figures ({})".format(" ".join(f"*.{each}" for each in FORMATS))
        if name := QFileDialog.getSaveFileName(self, "Export", self.file.text(), kinds)[0]:
            self._confirmed = Path(name)  # That dialog has asked about replacing it.
            self.file.setText(name)

    def order(self) -> ExportOrder:
        width, height = parse_size(self.pixels.text())
        switches: dict[str, Any] = {key: box.isChecked() for key, box in self.switches.items()}
        title = EXPORT["title"].parse("the title", self.title.text()) if self.title.text() else None
        preset = SIZES.get(self.preset.currentText())
        type_size = preset[2] if preset else 0
        export = Export("", width, height, type_size, title, **switches)
        typed = re.sub(r"\s*(to|[–-]|\.\.)\s*", " ", self.steps.text().strip())
        hide = tuple(name for name, box in self.curves.items() if not box.isChecked())
        if len(hide) == len(self.curves):
            raise InputError("choose at least one curve")
        name = self._names[self.figure.currentIndex()]
        stem = file_stem(name)
        data = self._data.looking(
            show=FIGURES[name].show_in,
            hide=hide,
            steps=VIEW["steps"].parse("the steps", typed) if typed else (),
        )
        if _ahead_of_training(data):
            raise InputError(f"only {data.step:,} steps have been trained")
        path = self._folder / os.path.expanduser(self.file.text().strip().strip('"') or stem)
        if path.suffix[1:].lower() not in FORMATS:
            if re.fullmatch(r"\.(jpe?g|eps|tiff?|bmp|webp|mp4|csv)", path.suffix, re.I):
                raise InputError(
                    f"NormLab cannot write {path.suffix}; it writes {', '.join(FORMATS)}"
                )
            path = path / stem if path.is_dir() else path
            path = path.with_name(f"{path.name}.{self.form.currentText().lower()}")
        return ExportOrder(name, data, export, path)

    def _checked_order(self) -> ExportOrder | None:
        try:
            self.problem.clear()
            return self.order()
        except InputError as error:
            self.problem.setText(str(error))
            return None

    def _show_preview(self) -> None:
        if order := self._checked_order():
            with laid_out(order.name, replace(order.data, status=""), order.export) as figure:
                image = as_image(figure)
                ratio = self.devicePixelRatioF()
            small = image.scaled(
                self.preview.size() * ratio,
                Qt.AspectRatioMode.KeepAspectRatio,
                Qt.TransformationMode.SmoothTransformation,
            )
            small.setDevicePixelRatio(ratio)
            self.preview.setPixmap(QPixmap.fromImage(small))

    def accept(self) -> None:
        if not (order := self._checked_order()):
            return
        if not order.path.parent.is_dir():
            self.problem.setText(f"There is no folder {order.path.parent}.")
        elif os.path.exists(order.path) and order.path != self._confirmed:
            self._confirmed = order.path
            self.problem.setText(f"{order.path.name} exists. Save again to replace it.")
        else:
            super().accept()
            self.ordered.emit(order)
