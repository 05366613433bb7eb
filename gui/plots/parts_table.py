"""A table of the parts in which the runs' blocks differ."""

from PySide6.QtCore import QRectF

from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.wording.names import YEARS
from normlab.engine.wording.parts import are_variants, differing_parts
from normlab.gui.look.canvas import LINE, Canvas, Type, text_width, wrapped
from normlab.gui.look.theme import Medium, Style
from normlab.gui.plot_data import Look, tags
from normlab.gui.plots.chart import Chart, Target

_SCALES = (1.3, 1.15, 1)
_GAP = 1.0  # ems between columns
_MEANINGS = {
    "Year": "When this design was published.",
    "Where the norm stands": "A norm after the sum stands on the skip path.",
    "Skip path": "The weight on what goes past the branch.",
    "Branch": "The factors on the branch's input and on its result.",
    "Kind of norm": "How the numbers are brought to a standard length.",
    "Positions": "How the model is told the order of the tokens.",
    "MLP": "The nonlinear function in each block's second branch.",
    "QK-norm": "Whether attention's queries and keys have norms of their own.",
}


def offer_switch(chart: Chart, canvas: Canvas) -> float:
    """At the desk, paint a link between the diagrams and the table. Return the height left."""
    if chart.theme.medium is not Medium.DESK:
        return canvas.height
    parts = chart.data.view.parts
    text = "Show the diagrams" if parts else "Compare the parts in a table"
    box = canvas.write(text, canvas.width - 0.5 * chart.em, canvas.height - 0.3 * chart.em, (1, 1))
    box = box.adjusted(-0.4 * chart.em, -0.15 * chart.em, 0.4 * chart.em, 0.15 * chart.em)
    canvas.rounded(box, None, Style(chart.theme.muted, weight=0.3))
    chart.targets.append(Target(box, Look({"parts": not parts})))
    return box.top()


class PartsTable(Chart):
    title = "The runs' parts"

    def prepare(self) -> None:
        experiment = self.data.experiment
        self._runs = [
            run for run in range(len(experiment.plans)) if run not in self.data.hidden(experiment)
        ]
        settings = [experiment.plans[run].settings for run in self._runs]
        self.columns = {"": [tags(experiment)[run] for run in self._runs]}
        models = [each.pretrained or each.architecture or "" for each in settings]
        if len(set(models) & ARCHITECTURES.keys()) > 1:  # A user's folder has no year.
            self.columns["Year"] = [str(YEARS.get(model, "")) for model in models]
        self.columns |= differing_parts(settings)
        self._variants = are_variants(settings)

    def _widths(self, room: float) -> tuple[float, list[float]]:
        """Return the largest type that fits, and the columns' widths. Cells may have to wrap."""
        theme, gap = self.theme, _GAP * self.em
        for scale in _SCALES:
            widths = [
                gap
                + max(
                    text_width(theme, heading),
                    *(text_width(theme, cell, Type(scale, True)) for cell in cells),
                )
                for heading, cells in self.columns.items()
            ]
            if sum(widths) <= room:
                spare = min((room - sum(widths)) / len(widths), 3 * self.em)
                return scale, [width + spare for width in widths]
        widest = max(widths)
        while sum(min(width, widest) for width in widths) > room and widest > 2 * gap:
            widest -= gap / 4
        return 1, [min(width, widest) for width in widths]

    def annotate(self, canvas: Canvas) -> None:
        theme, em, styles = self.theme, self.em, self.styles(self.data.experiment)
        height, (scale, widths) = offer_switch(self, canvas), self._widths(canvas.width)
        left, inset = (canvas.width - sum(widths)) / 2, _GAP * em / 2
        headings = [
            wrapped(theme, heading, width - inset)
            for heading, width in zip(self.columns, widths, strict=True)
        ]
        top = (LINE * max(map(len, headings)) + 0.5) * em
        pitch = min((height - top) / len(self._runs), 4 * em)
        for row in range(len(self._runs)):
            y, rule = top + row * pitch, Style(theme.faded(theme.ink, 0.2), weight=0.25)
            canvas.line(rule, (left, y), (left + sum(widths), y))
        for (heading, cells), lines, width in zip(
            self.columns.items(), headings, widths, strict=True
        ):
            canvas.write_lines(lines, left + inset, 0.1 * em, theme.muted)
            meaning = _MEANINGS.get(heading, "")
            if heading:
                self.add_tooltip(QRectF(left, 0, width, top), [heading, meaning])
            for row, (run, cell) in enumerate(zip(self._runs, cells, strict=True)):
                before = cells[0 if self._variants else max(0, row - 1)]
                changed = heading not in ("", "Year") and cell != before
                names = self.columns[""]
                said = [names[row], f"{heading}: {cell}", meaning] if heading else [cell]
                if changed:
                    other = names[0 if self._variants else row - 1]
                    said.append(f"It differs from {other}, which has: {before}.")
                self.add_tooltip(QRectF(left, top + row * pitch, width, pitch), said)
                kind, colour = Type(scale, changed or not heading), theme.muted
                if changed:
                    plate = QRectF(left, top + row * pitch, width, pitch).adjusted(2, 3, -2, -3)
                    canvas.rounded(plate, theme.faded(styles[run].colour, 0.16))
                    colour = theme.ink
                elif not heading:
                    colour = theme.label_colour(styles[run])
                words = wrapped(theme, cell, width - 1.9 * inset, kind)
                if heading and len(words) > max(2, pitch / (LINE * theme.px(scale))):
                    words = ("several",)  # The tooltip lists them.
                y = top + (row + 0.5) * pitch - LINE * theme.px(scale) * len(words) / 2
                canvas.write_lines(words, left + inset, y, colour, kind)
            left += width

    def choice(self, number: int) -> Target | None:
        return self.targets[0] if self.targets else None
