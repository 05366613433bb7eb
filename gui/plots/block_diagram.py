"""Each run's sublayers, drawn from their wirings, under its equation."""

import math

from PySide6.QtCore import QRectF

from normlab.engine.model.architectures import PLAIN
from normlab.engine.model.wiring import has_final_norm
from normlab.engine.settings.table import Settings
from normlab.engine.training import textbook
from normlab.engine.wording.names import setting_in_words
from normlab.engine.wording.sublayers import Variant, variants
from normlab.gui.look.canvas import LINE, Canvas, Type, wrapped
from normlab.gui.plot_data import is_its_equation, tags
from normlab.gui.plots.chart import Target
from normlab.gui.plots.equations import RunEquation, equations_of, fitted_column
from normlab.gui.plots.parts_table import offer_switch
from normlab.gui.plots.run_panels import RunPanels
from normlab.gui.plots.sublayer_diagram import SublayerDiagram

# These are in ems.
_NARROWEST, _LOWEST, _TALLEST = 19, 3.2, 9  # of one diagram
_LOWEST_OF_SEVERAL = 4.6


def describe_wiring(settings: Settings, drawn: list[Variant]) -> str:
    """Say what the drawings leave out."""
    rows, notes = settings.wirings, []
    if settings.scripted:
        notes.append(f"Not trained: {textbook.LABEL}.")
    for variant in variants(rows):
        if variant not in drawn:
            where = variant.where[0].upper() + variant.where[1:]
            notes.append(f"{where}: {variant.shape.equation()}.")
    if rows[-1].init_scale != 1:
        notes.append(f"F starts with weights × {rows[-1].init_scale:.2f}.")
    parts = [key for key in PLAIN if key not in ("placement", "equation", "qk_norm_over")]
    if unusual := [
        setting_in_words(settings, key) for key in parts if getattr(settings, key) != PLAIN[key]
    ]:
        notes.append(f"With {', '.join(unusual)}.")
    if has_final_norm(rows):
        notes.append("A final norm follows the stack.")
    return " ".join(notes)


class BlockDiagrams(RunPanels):
    title = "Block diagrams"

    def prepare(self) -> None:
        self._hidden = self.data.hidden(self.data.experiment)

    def annotate(self, canvas: Canvas) -> None:
        experiment, em = self.data.experiment, self.em
        runs = [run for run in range(len(experiment.plans)) if run not in self._hidden]
        equations = equations_of([experiment.plans[run].settings for run in runs])
        self._with_equations = not self.data.view.plain or self.data.has_typed_equations(experiment)
        room = offer_switch(self, canvas)
        switches, self.targets = self.targets, []
        widest = max(1, min(3, int(canvas.width / (_NARROWEST * em))))
        columns = min(widest, math.ceil(len(runs) / max(1, int(room / (8 * em)))))
        width = (canvas.width + em) / columns
        height = room / math.ceil(len(runs) / columns)
        for place, (run, equation) in enumerate(zip(runs, equations, strict=True)):
            box = QRectF(
                place % columns * width, place // columns * height, width - em, height - 0.4 * em
            )
            self._paint_run(canvas, box, run, equation)
        self.targets += switches  # The arrow keys reach the sockets first.

    def _paint_heading(
        self, canvas: Canvas, box: QRectF, run: int, equation: RunEquation, scale: float
    ) -> float:
        """Write the name, with the equation beside it or else below. Return their bottom."""
        theme, em, experiment = self.theme, self.em, self.data.experiment
        colour = theme.label_colour(self.styles(experiment)[run])
        tag, corner = tags(experiment)[run], (box.left(), box.top())
        if self._with_equations and is_its_equation(tag, experiment.plans[run]):
            tag = ""
        name = canvas.write(tag, *corner, (0, 0), colour, Type(scale, True))
        if not self._with_equations:
            return name.bottom()
        left = name.right() + (0.8 * em if tag else 0)
        for size in (scale, 1):
            formula = equation.set_in(theme, math.inf, size)
            if left + formula.width <= box.right():
                top = max(box.top(), name.center().y() - formula.height / 2)
                formula.paint(canvas, left, top, colour)
                return max(name.bottom(), top + formula.height)
        top = box.top()
        if tag and not tag.startswith("#"):  # Only a number leaves room on its own line.
            left, top = box.left(), name.bottom()
        room = box.bottom() - top - _LOWEST * em
        too_tall = equation.set_in(theme, box.right() - left).height > room
        if too_tall and not self.data.has_typed_equations(experiment):
            return name.bottom()  # A published block is known by its name and its diagram.
        (formula,) = fitted_column([equation], theme, box.right() - left, room)
        formula.paint(canvas, left, top, colour)
        return top + formula.height

    def _paint_run(self, canvas: Canvas, box: QRectF, run: int, equation: RunEquation) -> None:
        theme, em, experiment = self.theme, self.em, self.data.experiment
        settings, tag = experiment.plans[run].settings, tags(experiment)[run]
        scale = max(1, min(1.4, box.height() / (9 * em), box.width() / (30 * em)))
        top = self._paint_heading(canvas, box, run, equation, scale)
        height, drawn = box.bottom() - top, variants(settings.wirings)
        columns = min(len(drawn), max(1, int(box.width() / (_NARROWEST * em))))
        if math.ceil(len(drawn) / columns) * _LOWEST_OF_SEVERAL * em > height:
            drawn, columns = drawn[-1:], 1
        rows, description = math.ceil(len(drawn) / columns), describe_wiring(settings, drawn)
        notes = wrapped(theme, "" if self.data.view.plain else description, box.width())
        notes = notes if height > (5.3 * rows + LINE * len(notes)) * em else ()
        each_height = min((height - LINE * em * len(notes)) / rows, _TALLEST * em)
        each_width = (box.width() + em) / columns
        canvas.write_lines(notes, box.left(), top + rows * each_height, theme.muted)
        self.add_tooltip(box, [tag, "".join(piece.text for piece in equation.pieces), description])
        for place, variant in enumerate(drawn):
            corner = box.left() + place % columns * each_width, top + place // columns * each_height
            frame = QRectF(*corner, each_width - em, each_height)
            SublayerDiagram(self, canvas, frame, run, variant).paint()

    def choice(self, number: int) -> Target | None:
        return self.targets[number % len(self.targets)] if self.targets else None
