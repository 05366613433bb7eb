"""What the models predict, attend to and write after a prompt, and the text that they learn."""

from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF

from normlab.engine.base.errors import InputError
from normlab.engine.model.buffers import Array
from normlab.engine.training.questions import prompt_for, word_corpus
from normlab.engine.wording.plain_numbers import percentage
from normlab.gui.look.canvas import LINE, MONO, Canvas, Type, text_width, wrapped
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import ShownRun, tags
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.run_panels import RunPanels, symbol_name

_LONGEST_SHOWN = 60  # of a prompt


class PromptPanels(RunPanels):
    def symbols(self, run: ShownRun) -> list[str]:
        """Return the tokens of the prompt, as far back as the model reads."""
        if not run.corpus:
            return []
        typed = prompt_for(run.corpus, self.data.view.prompt, self.data.race.corpora)
        try:
            symbols = [run.corpus.alphabet[token] for token in run.corpus.read(typed)]
        except InputError:  # The run's panel says why.
            symbols = list(typed)
        return symbols[-run.history.plan.settings.context :]

    def prompt(self, run: ShownRun) -> str:
        """Return the prompt as it was typed, but only as far back as the model reads."""
        if not run.corpus:
            return ""
        typed = prompt_for(run.corpus, self.data.view.prompt, self.data.race.corpora)
        context = run.history.plan.settings.context
        try:
            tokens = run.corpus.read(typed)
        except InputError:
            return typed[-context:]
        return typed if len(tokens) <= context else run.corpus.spell(tokens[-context:])

    def quoted_prompt(self) -> str:
        return f"“{max(map(self.prompt, self.runs), key=len)[-_LONGEST_SHOWN:]}”"


class NextSymbolChart(PromptPanels):
    title, panel_shape = "Each run's probabilities for the next character", 6.0
    question = "next"

    def prepare(self) -> None:
        super().prepare()
        answers = [run.answer.value for run in self.runs if run.answer and run.answer.value]
        self._known = [np.nan_to_num(answer[0]) for answer in answers]
        self._highest = max((odds.max() for odds in self._known), default=0)

    def heading(self) -> str:
        return f"What follows {self.quoted_prompt()}? The lines mark the letter frequencies."

    def paint_panel(self, canvas: Canvas, box: QRectF, run: ShownRun, parts: list[Any]) -> None:
        assert run.corpus
        odds, frequencies = np.nan_to_num(parts[0]), np.exp(-run.corpus.surprise)
        known = self._known
        top = next(top for top in (0.25, 0.5, 1.01) if top >= self._highest)
        # With too many symbols, those that are common or that some run expects.
        weights = np.max([frequencies, *(each for each in known if len(each) == len(odds))], axis=0)
        symbols = np.sort(
            np.argsort(-weights)[: max(2, int(box.width() / (1.25 * self.em)))]
        ).tolist()
        labelled = [s for s in np.argsort(-odds)[:3].tolist() if odds[s] >= 0.05]
        bars = [
            (
                symbol_name(run.corpus.alphabet[s]),
                float(odds[s]),
                f"{odds[s]:.0%}" if s in labelled else "",
            )
            for s in symbols
        ]

        def words(index: int) -> list[str]:
            return [
                f"{run.tag}: “{bars[index][0]}” comes next",
                f"probability {percentage(parts[0][symbols[index]])}",
                f"The line is its share of the text: {percentage(frequencies[symbols[index]])}.",
            ]

        marks, shares = [], np.minimum(frequencies[symbols] / top, 1).tolist()
        for share, column in zip(
            shares, self.paint_bars(canvas, box, run, bars, top, words), strict=True
        ):
            y = column.bottom() - share * column.height()
            marks.append(QLineF(column.left(), y, column.right(), y))
        canvas.paint_with(None, Style(self.theme.ink, weight=0.5)).drawLines(marks)


class AttentionChart(PromptPanels):
    title, panel_shape = "Each run's attention for the prompt", 1.0
    question = "attention"

    def annotate(self, canvas: Canvas) -> None:
        self._squares: list[tuple[QRectF, ShownRun, list[str], Array]] = []
        super().annotate(canvas)

    def reading_at(self, pointer: QPointF) -> list[str]:
        for square, run, names, shares in self._squares:
            if square.contains(pointer) and len(names) == len(shares):
                offset = (pointer - square.topLeft()) * (len(names) / square.width())
                row, column = (min(int(at), len(names) - 1) for at in (offset.y(), offset.x()))
                looker, seen = (f"“{names[at]}” in place {at + 1}" for at in (row, column))
                if column > row:
                    return [f"{run.tag}: {looker}", f"cannot look ahead to {seen}"]
                share = percentage(shares[row, column])
                return [f"{run.tag}: {looker}", f"gives {share} of its attention to {seen}"]
        return []

    def heading(self) -> str:
        view = self.data.view
        unit = "token" if word_corpus(self.data.race.corpora) else "character"
        return f"Block {view.block}, head {view.head}: where each row's {unit} looks."

    def paint_panel(self, canvas: Canvas, box: QRectF, run: ShownRun, parts: list[Any]) -> None:
        shares, em, theme = np.nan_to_num(np.array(parts)), self.em, self.theme
        names = [symbol_name(symbol) for symbol in self.symbols(run)[: len(shares)]]
        widest = max(0.6 * em, *(text_width(theme, name, MONO) for name in names))
        margin = min(widest + 0.7 * em, box.width() / 2)
        side = min(box.width() - margin, box.height() - 1.3 * em)
        square, cell = QRectF(box.left() + margin, box.top(), side, side), side / len(shares)
        ends = theme.panel, self.run_styles[run.number].colour
        blank, full = (np.array([end.red(), end.green(), end.blue()]) for end in ends)
        colours = blank + np.sqrt(shares)[..., None] * (full - blank)
        colours[np.triu_indices(len(shares), 1)] = (
            theme.paper.red(),
            theme.paper.green(),
            theme.paper.blue(),
        )
        canvas.pixels(square, colours)
        self._squares.append((square, run, names, np.array(parts)))
        for index, name in reversed(list(enumerate(names))):
            middle = (index + 0.5) * cell
            canvas.place(
                name,
                [(square.left() - 0.3 * em, square.top() + middle, (1, 0.5))],
                kind=MONO,
            )
            canvas.place(
                name,
                [(square.left() + middle, square.bottom() + 0.1 * em, (0.5, 0))],
                kind=MONO,
            )


def paint_excerpt(canvas: Canvas, box: QRectF, text: str) -> None:
    """Paint as many whole lines as there is room for, in larger type if all of it fits."""
    for scale in (1.5, 1.25, 1.0):
        kind = Type(scale, mono=True)
        lines = wrapped(canvas.theme, text, box.width(), kind)
        room = int(box.height() / (LINE * canvas.theme.px(scale)))
        if len(lines) <= room:
            break
    canvas.write_lines(lines[:room], box.left(), box.top(), kind=kind)


class WritingChart(PromptPanels):
    title, panel_shape = "What each run writes", 8.0
    question = "writing"

    def heading(self) -> str:
        return f"Each model goes on from {self.quoted_prompt()}."

    def paint_panel(self, canvas: Canvas, box: QRectF, run: ShownRun, parts: list[Any]) -> None:
        start = self.prompt(run)[-_LONGEST_SHOWN:]
        assert run.corpus
        written = f"The prompt “{start}”, then {len(parts):,} {run.corpus.unit}s of its own."
        self.add_tooltip(box, [f"what {run.tag} writes", written])
        if word_corpus([run.corpus]):  # The tokenizer decides which word a space belongs to.
            start = start.rstrip(" ") + (" " if self.symbols(run)[-1].endswith(" ") else "")
        paint_excerpt(
            canvas, box, start + "".join(parts) if parts else "Its numbers have overflowed."
        )


class TrainingTextChart(Chart):
    title = "The training text"

    def annotate(self, canvas: Canvas) -> None:
        if not (corpus := next(filter(None, self.data.race.corpora), None)):
            self.paint_hint(canvas, "These runs read no text")
            return
        size = len(corpus.training) + len(corpus.validation)
        kinds = f"of {len(corpus.alphabet):,} kinds"
        if word_corpus([corpus]):
            reader = tags(self.data.race.experiment)[self.data.race.corpora.index(corpus)]
            kinds = f"as {reader} reads it, with a vocabulary of {len(corpus.alphabet):,}"
        heading = f"The training text: {size:,} {corpus.unit}s, {kinds}. It begins:"
        top = canvas.write_lines(wrapped(self.theme, heading, canvas.width), 0, 0, self.theme.muted)
        box = QRectF(self.rect()).adjusted(0, top + self.em, 0, 0)
        sizes = f"{len(corpus.training):,} {corpus.unit}s are for training"
        kept = f"{len(corpus.validation):,} are kept back for validation"
        self.add_tooltip(box, ["the start of the training text", f"{sizes}, and {kept}."])
        paint_excerpt(canvas, box, corpus.spell(corpus.tokens(700).tolist()).rsplit(" ", 1)[0])
