"""Pictures with a panel for each run, that show what its model answered to a question."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QRectF

from normlab.engine.training.questions import question_of
from normlab.engine.wording.verdict_sentences import format_loss, stated_loss
from normlab.gui.look.canvas import BOLD, LINE, Canvas, printable, text_width, wrapped
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.chart import Chart


def symbol_name(symbol: str) -> str:
    """A word goes without the space that its tokenizer joins to it."""
    return printable(symbol.strip(" ")) or "␣"


class RunPanels(Chart):
    """Subclasses fill `paint_panel`."""

    panel_shape = 5.0  # width over height, at its best
    question = ""  # the kind whose answers it shows
    name_type = BOLD  # of each run
    gives_loss = True  # beside each name

    def heading(self) -> str:
        return ""

    def paint_panel(self, canvas: Canvas, box: QRectF, run: ShownRun, parts: list[Any]) -> None:
        raise NotImplementedError

    def prepare(self) -> None:
        self.runs, self.run_styles = self.data.runs(), self.styles(self.data.race.experiment)
        asked = question_of(self.data.view)
        if not asked or asked.kind != self.question:  # Qt may repaint it as the view moves on
            self.runs = [run._replace(answer=None) for run in self.runs]

    def boxes(self, top: float) -> list[QRectF]:
        count, gap = len(self.runs), self.em

        def size(columns: int) -> tuple[float, float]:
            rows = math.ceil(count / columns)
            return (self.width() + gap) / columns, (self.height() - top) / rows

        columns = max(
            range(1, count + 1), key=lambda n: min(size(n)[0], size(n)[1] * self.panel_shape)
        )
        width, height = size(columns)
        return [
            QRectF(
                index % columns * width,
                top + index // columns * height,
                width - gap,
                height - 0.3 * gap,
            )
            for index in range(count)
        ]

    def annotate(self, canvas: Canvas) -> None:
        theme, em = self.theme, self.em
        top = canvas.write_lines(wrapped(theme, self.heading(), canvas.width), 0, 0) + 0.3 * em
        for run, box in zip(self.runs, self.boxes(top), strict=True):
            history, colour = run.repeats[0], theme.label_colour(self.run_styles[run.number])
            name = canvas.write(run.tag, box.left(), box.top(), (0, 0), colour, self.name_type)
            self.offer_run(name, history.plan.name, run.tag)
            if len(history) and self.gives_loss:
                step = history.clamp(self.data.view.cursor)
                seed = f"seed {history.plan.settings.seed}: " if len(run.repeats) > 1 else ""
                state = (
                    f"{seed}{history.verdict(step)}, loss {format_loss(stated_loss(history, step))}"
                )
                if name.right() + text_width(theme, state) + 0.6 * em < box.right():
                    at = name.right() + 0.6 * em, name.bottom()
                    words = [f"{run.tag} at step {step:,}", state]
                    self.add_tooltip(canvas.write(state, *at, (0, 1), theme.muted), words)
            box = box.adjusted(0, 1.35 * em * self.name_type.scale, 0, 0)
            if run.answer and not run.answer.problem and box.height() > em:
                self.paint_panel(canvas, box, run, run.answer.value)
            else:
                problem = run.answer.problem if run.answer else self.waiting()
                lines = wrapped(theme, problem[:1].upper() + problem[1:], box.width())
                canvas.write_lines(
                    lines[: int(box.height() / (LINE * em))], box.left(), box.top(), theme.muted
                )

    def waiting(self) -> str:
        return self.data.waiting_words

    def paint_bars(
        self,
        canvas: Canvas,
        box: QRectF,
        run: ShownRun,
        bars: Sequence[tuple[str, float, str]],
        top: float,
        words: Callable[[int], list[str]],
    ) -> list[QRectF]:
        """Paint bars of (name, value, label) on a scale up to `top`. Return their columns."""
        em, pitch = self.em, box.width() / len(bars)
        floor = box.bottom() - LINE * em
        text_lines = 2 if box.height() > 4 * em else 1
        height = max(1, box.height() - LINE * em * text_lines)
        canvas.line(Style(self.theme.muted, weight=0.25), (box.left(), floor), (box.right(), floor))
        left, top_edge, width = box.left(), box.top(), 0.76 * pitch
        columns, filled, labels = [], [], []
        for index, (name, value, label) in enumerate(bars):
            x = left + (index + 0.5) * pitch
            length = height * min(value / top, 1) if value > 0 else 0
            columns.append(QRectF(x - width / 2, floor - height, width, height))
            filled.append(QRectF(x - width / 2, floor - length, width, length))
            strip = QRectF(x - pitch / 2, top_edge, pitch, floor + LINE * em - top_edge)
            self.add_tooltip(strip, partial(words, index))
            below = x, floor + 0.05 * em, (0.5, 0.0)
            if text_width(self.theme, name) < 0.9 * pitch:
                canvas.write(name, *below)
            else:
                canvas.place(name, [below])
            if label:
                labels.append((value, label, (x, floor - length - 0.05 * em, (0.5, 1.0))))
        canvas.paint_with(self.run_styles[run.number].colour).drawRects(filled)
        for _, label, place in sorted(labels, key=lambda each: -each[0]):
            canvas.place(label, [place], backed=True)
        return columns
