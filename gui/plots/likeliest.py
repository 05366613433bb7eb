"""The likeliest next tokens as a ranked list, after one prompt or after two side by side."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF

from normlab.engine.model.buffers import Array
from normlab.engine.text.corpus import Corpus, TokenizedCorpus
from normlab.engine.training.questions import prompt_for, word_corpus
from normlab.engine.wording.plain_numbers import percentage, whole_percentage
from normlab.gui.look.canvas import LINE, Canvas, Type, text_width, wrapped
from normlab.gui.look.theme import Medium
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.run_panels import symbol_name
from normlab.gui.plots.tokens import PromptPanels

_MOST_RANKED = 5
_LARGEST_TYPE = 1.7
_TALLEST = 17  # ems, of a list
_ROW = 1.25  # the least height of a row, in heights of its type
_SPOKEN = {
    " ": "space",
    "\n": "new line",
    "\t": "tab",
    ".": "full stop",
    ",": "comma",
}
_PART_OF_A_CHARACTER = re.compile(r" ?(\\x[0-9a-f]{2})+")


@lru_cache(maxsize=8)
def _marks_ends(corpus: Corpus) -> bool:
    """GPT-1's tokenizer marks where a word ends, and GPT-2's where one begins."""
    return any(symbol.endswith(" ") and symbol.strip() for symbol in corpus.alphabet)


def token_name(corpus: Corpus, token: int, prompt: str) -> str:
    """What is too small to see is named, and a hyphen marks a piece of a word."""
    symbol = corpus.alphabet[token]
    if spoken := _SPOKEN.get(symbol.strip(" ") or " "):
        return f"({spoken})"
    if _PART_OF_A_CHARACTER.fullmatch(symbol):
        codes = symbol.replace(" ", "20").replace("\\x", " ").upper().split()
        return f"({'bytes' if codes[1:] else 'byte'} {' '.join(codes)})"
    name = symbol_name(symbol)
    if not (isinstance(corpus, TokenizedCorpus) and symbol.isalpha()):
        return name
    if _marks_ends(corpus):
        return f"{name}-"
    return f"-{name}" if prompt.rstrip(" ")[-1:].isalnum() else name


def ranked(corpus: Corpus, odds: Array, prompt: str, count: int) -> list[tuple[str, float]]:
    count = min(count, len(odds))
    tokens = sorted(np.argpartition(-odds, count - 1)[:count].tolist(), key=lambda t: -odds[t])
    return [(token_name(corpus, token, prompt), float(odds[token])) for token in tokens]


class LikeliestChart(PromptPanels):
    title = "Each run's likeliest next tokens"
    question = "next"

    def prepare(self) -> None:
        super().prepare()
        self.panel_shape = 5.0 if self.data.view.second_prompt else 1.5
        roomy = self.height() > 9 * self.em * len(self.runs)
        self.name_type = Type(1.4 if roomy else 1, bold=True)
        known = [odds for run in self.runs if run.answer for odds in run.answer.value or ()]
        self._longest_bar = max([0.15, *(odds.max() for odds in known if np.isfinite(odds[0]))])

    def heading(self) -> str:
        units = {"words" if word_corpus([run.corpus]) else "characters" for run in self.runs}
        what = f"The likeliest next {' or '.join(sorted(units, reverse=True))}"
        if self.data.view.second_prompt:
            return "" if self.data.view.plain else f"{what} after each prompt."
        return f"{what} after {self.quoted_prompt()}."

    def paint_panel(self, canvas: Canvas, box: QRectF, run: ShownRun, parts: list[Any]) -> None:
        assert run.corpus and run.answer
        view, gap = self.data.view, 1.5 * self.em
        prompts = prompt_for(run.corpus, view.prompt, self.data.race.corpora), view.second_prompt
        width = (box.width() + gap) / len(parts)
        for index, (prompt, odds) in enumerate(zip(prompts, parts, strict=False)):
            room = QRectF(box.left() + index * width, box.top(), width - gap, box.height())
            if len(parts) > 1 and room.height() > 2.5 * self.em:
                room.setTop(self._paint_prompt(canvas, room, prompt))
            room.setHeight(min(room.height() - 0.3 * self.em, _TALLEST * self.em))
            if run.answer.before and self.theme.medium is Medium.DESK:
                words = ranked(run.corpus, run.answer.before[index], prompt, 3)
                room.setBottom(self._paint_before(canvas, room, words))
            if np.isfinite(odds).all():
                count = min(_MOST_RANKED, max(1, int(room.height() / (_ROW * self.em))))
                self._paint_list(canvas, room, run, ranked(run.corpus, odds, prompt, count))
            else:
                lines = wrapped(self.theme, "Its numbers have overflowed.", room.width())
                canvas.write_lines(lines[:1], room.left(), room.top(), self.theme.muted)

    def _paint_prompt(self, canvas: Canvas, room: QRectF, prompt: str) -> float:
        """Paint as much of the prompt's end as fits on a line, and return the line's bottom."""
        end, kind = prompt[-100:], Type(1.3, bold=True)
        if room.height() < 8 * self.em or text_width(self.theme, f"“{end}”", kind) > room.width():
            kind = Type(bold=True)
        while len(end) > 1 and text_width(self.theme, f"“{end}”", kind) > room.width():
            end = end.partition(" ")[2] or end[1:]
        return canvas.write_lines([f"“{end}”"], room.left(), room.top(), kind=kind)

    def _paint_before(self, canvas: Canvas, room: QRectF, words: list[tuple[str, float]]) -> float:
        """Paint the untrained model's words at the foot, if they fit, and return their top."""
        listed = ", ".join(f"{name}\xa0{whole_percentage(share)}" for name, share in words)
        lines = wrapped(self.theme, f"Before training: {listed}", room.width())
        top = room.bottom() - LINE * self.em * len(lines)
        if top - room.top() < 2 * _ROW * self.em:
            return room.bottom()
        canvas.write_lines(lines, room.left(), top, self.theme.muted)
        return top

    def _paint_list(
        self, canvas: Canvas, room: QRectF, run: ShownRun, words: list[tuple[str, float]]
    ) -> None:
        """Every list has the same columns and scale, so that equal lists look equal."""
        theme, em = self.theme, self.em
        pitch = room.height() / len(words)
        kind = Type(max(1, min(_LARGEST_TYPE, pitch / (_ROW * em), room.width() / (14 * em))))
        names = min(text_width(theme, "(full stop) mm", kind), 0.55 * room.width())
        longest = max(0, room.width() - names - text_width(theme, " 100%", kind))
        left, colour = room.left() + names, self.run_styles[run.number].colour
        for row, (name, share) in enumerate(words):
            y, length = room.top() + (row + 0.5) * pitch, longest * share / self._longest_bar
            self.add_tooltip(
                QRectF(room.left(), y - pitch / 2, room.width(), pitch),
                [f"{run.tag}: “{name}” comes next", f"probability {percentage(share)}"],
            )
            canvas.painter.fillRect(QRectF(left, y - 0.36 * pitch, length, 0.72 * pitch), colour)
            if text_width(theme, name, kind) < names - 0.4 * em:
                canvas.write(name, left - 0.4 * em, y, (1, 0.5), kind=kind)
                canvas.write(whole_percentage(share), left + length + 0.3 * em, y, kind=kind)
            else:  # A long word runs on over its bar.
                text = wrapped(theme, f"{name} {whole_percentage(share)}", room.width(), kind)[0]
                canvas.write(text, room.left(), y, kind=kind, backed=True)
