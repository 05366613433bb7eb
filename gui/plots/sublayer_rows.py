"""What the two close-up pictures share: a row for each run, with what its model answered."""

import math

from PySide6.QtCore import QRectF

from normlab.engine.training.close_up import CloseUp
from normlab.engine.training.questions import question_of
from normlab.gui.look.canvas import BOLD, LINE, Canvas, Type, text_width
from normlab.gui.plot_data import PlotData, ShownRun
from normlab.gui.plots.chart import Chart

_ROOMY = 8  # ems; a lower row has its name beside it, and fewer words


def close_up_runs(data: PlotData) -> list[ShownRun]:
    """Qt may repaint a chart as the view moves on, when the answers are to another question."""
    if (asked := question_of(data.view)) and asked.kind == "sublayer":
        return data.runs()
    return [run._replace(answer=None) for run in data.runs()]


class CloseUpRows(Chart):
    """Subclasses fill `paint_row`."""

    def paint_row(self, canvas: Canvas, box: QRectF, run: ShownRun, seen: CloseUp) -> None:
        raise NotImplementedError

    def subject(self) -> str:
        return ""

    def row_heights(self, room: float) -> list[float]:
        return [room / len(self.runs)] * len(self.runs)

    def prepare(self) -> None:
        self.runs, self.run_styles = (
            close_up_runs(self.data),
            self.styles(self.data.race.experiment),
        )
        self.roomy = self.height() / len(self.runs) >= _ROOMY * self.em

    def annotate(self, canvas: Canvas) -> None:
        theme, em = self.theme, self.em
        steps = [run.answer.step for run in self.runs if run.answer and not run.answer.problem]
        if steps:
            when = f"step {max(max(steps) - 1, 0):,}"  # It is the last on show, as in other views.
            canvas.write(f"{self.subject()}{when}", canvas.width, 0, (1, 0), theme.muted)
        top = 0 if self.roomy and canvas.width > 45 * em else LINE * em
        names = max(text_width(theme, run.tag, BOLD) for run in self.runs) + 0.6 * em
        for run, height in zip(self.runs, self.row_heights(canvas.height - top), strict=True):
            box = QRectF(0, top, canvas.width, height)
            top += height
            colour = theme.label_colour(self.run_styles[run.number])
            if self.roomy:
                name = canvas.write(run.tag, 0, box.top(), (0, 0), colour, Type(1.3, True))
                box.adjust(0, 1.6 * em, 0, -0.4 * em)
            else:
                name = canvas.write(run.tag, 0, box.center().y(), (0, 0.5), colour, BOLD)
                box.setLeft(names)
            self.offer_run(name, run.history.plan.name, run.tag)
            if problem := problem_of(run, self.data.waiting_words):
                canvas.place(problem, [(box.left(), box.center().y(), (0, 0.5))], theme.muted)
            elif run.answer:
                self.paint_row(canvas, box, run, run.answer.value[0])


def problem_of(run: ShownRun, waiting: str = "Asking the model.") -> str:
    if not run.answer:
        return waiting
    if problem := run.answer.problem:
        return f"{problem[:1].upper()}{problem[1:]}."
    seen: CloseUp = run.answer.value[0]
    numbers = [seen.stack.signal, *seen.stack.summed, *(t.leaving.angle for t in seen.tokens)]
    return "" if all(map(math.isfinite, numbers)) else "Its numbers have overflowed."
