"""One sublayer up close: three tokens, then the branch's push, then the norm."""

import math
from typing import NamedTuple

from PySide6.QtCore import QRectF

from normlab.engine.model.wiring import NORM_NAMES, OVER_THE_BATCH, NormSpec, Wiring
from normlab.engine.settings.table import Settings
from normlab.engine.training.close_up import Arrow, CloseUp
from normlab.engine.wording.plain_numbers import amount
from normlab.engine.wording.sublayers import DIVIDING_TOKENS, effect, kind_of, norm_name
from normlab.gui.look.canvas import BOLD, LINE, PLAIN_TYPE, Canvas, Point, Type, wrapped
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.hover import around
from normlab.gui.plots.run_panels import symbol_name
from normlab.gui.plots.signal_shapes import paint_arrow, paint_chip, tip
from normlab.gui.plots.sublayer_rows import CloseUpRows

_SIDES = (-1, 1, -1)  # to which the wide, the typical and the narrow token lean
_HEADINGS = {  # of the kinds that do not divide each token by its length
    "dyt": "DyT squashes each number",
    "batchnorm": "BatchNorm rescales features",
    "center": "Center subtracts the mean",
}


class Panel(NamedTuple):
    """A row has three panels: before the push, after it, and after the norm."""

    box: QRectF
    base: Point  # where its arrows start
    unit: float  # the pixels of length 1

    def end(self, arrow: Arrow, side: int) -> Point:
        return tip(self.base, self.unit * arrow.size, side * arrow.angle)


def closeness(closer: float) -> str:
    if closer >= 1.05:
        return f"{amount(closer)} times closer together"
    if 0 < closer < 0.95:
        return f"{amount(1 / closer)} times further apart"
    return "as far apart as before"


def _chip(norm: NormSpec, settings: Settings, divisor: str) -> str:
    kind = kind_of(norm, settings)
    if kind in DIVIDING_TOKENS:
        return f"÷ {divisor}"
    return "squash" if kind == "dyt" else norm_name(norm, settings)


def _push_heading(wiring: Wiring) -> str:
    if not wiring.skip:
        return "no skip path: the branch alone"
    if norm := wiring.norm_at("skip"):
        return f"{NORM_NAMES[norm.kind]}, plus a push"
    if wiring.skip == 1:
        return "the branch adds a push"
    return f"× {'−' if wiring.skip < 0 else ''}{amount(abs(wiring.skip))}, plus a push"


def _sameness(share: float) -> str:
    if math.isnan(share):
        return "the branch adds nothing"
    return f"{'over 99%' if share >= 0.995 else f'{share:.0%}'} the same for every token"


class SublayerChart(CloseUpRows):
    title = "Three tokens on their way through one sublayer"

    def subject(self) -> str:
        return f"block {self.data.view.block}, "

    def paint_row(self, canvas: Canvas, box: QRectF, run: ShownRun, seen: CloseUp) -> None:
        piece, wiring = self.data.view.piece, self._wiring(run)
        entering, summed, leaving = self._panels(box, seen)
        self._paint_tokens(canvas, entering, run, seen, [token.entering for token in seen.tokens])
        self._caption(canvas, entering, "three tokens", "each is an arrow" if self.roomy else "")
        if piece == "length":
            self._paint_rescaling(canvas, summed, leaving, run, seen)
        elif piece != "tokens":
            self._paint_push(canvas, summed, run, seen, wiring)
        if piece in ("tokens", "length", "push"):
            return
        self._paint_tokens(canvas, leaving, run, seen, [token.leaving for token in seen.tokens])
        if not (norm := wiring.norm_at("out")):
            what = "the sum" if wiring.skip else "the branch's result"
            self._caption(canvas, leaving, "no division", f"{what} just goes on")
            return
        settings, divisor = run.history.plan.settings, amount(seen.divisor)
        kind = kind_of(norm, settings)
        self._paint_division(canvas, leaving, _chip(norm, settings, divisor))
        heading = _HEADINGS.get(kind, f"the norm divides by {divisor}")
        self._caption(canvas, leaving, heading, closeness(seen.closer), f"It {effect(kind)}.")

    def _wiring(self, run: ShownRun) -> Wiring:
        """Return that of the MLP sublayer on show."""
        return run.history.plan.settings.wirings[2 * self.data.view.block - 1]

    def _panels(self, box: QRectF, seen: CloseUp) -> list[Panel]:
        """The scale suits the finished picture, so that no piece moves when the next one comes."""
        em, width = self.em, box.width() / 3
        arrows = [Arrow(1, 0), Arrow(1, math.pi / 2)]
        for token in seen.tokens:
            arrows += [token.entering, token.skipped, token.summed, token.leaving]
        heights = [arrow.size * math.cos(arrow.angle) for arrow in arrows]
        above, below = max(heights), max(0, -min(heights))
        reach = max(arrow.size * math.sin(arrow.angle) for arrow in arrows)
        if self.roomy:
            words = (2.9 if width > 16 * em else 4.1) * em
            room, half = box.height() - words - 1.4 * em, width / 2 - 2.4 * em
        else:
            words, room, half = 0.1 * em, box.height() - 0.3 * em, 0.15 * width
        unit = max(1e-300, min(room / (above + below), half / reach))
        spare = max(0, room - unit * (above + below)) / 2
        floor = box.bottom() - words - spare - unit * below
        boxes = [
            QRectF(box.left() + column * width, box.top(), width, box.height() - spare)
            for column in range(3)
        ]
        across = 0.5 if self.roomy else 0.16
        self._words_height = words
        return [Panel(each, (each.left() + across * width, floor), unit) for each in boxes]

    def _caption(self, canvas: Canvas, panel: Panel, heading: str, detail: str, *more: str) -> None:
        box, theme, em = panel.box, self.theme, self.em
        self.add_tooltip(box, [heading, detail, *more])
        if self.roomy:
            x, y, side = box.center().x(), box.bottom() - self._words_height + 0.4 * em, 0.5
            lines = [(heading, BOLD)]
            lines += [(line, PLAIN_TYPE) for line in wrapped(theme, detail, box.width() - em / 2)]
        else:
            texts = wrapped(theme, detail or heading, 0.66 * box.width())
            if len(texts) * LINE * em > box.height():
                return
            lines = [(line, PLAIN_TYPE) for line in texts]
            x, y = box.left() + 0.33 * box.width(), box.center().y() - len(lines) * LINE * em / 2
            side = 0
        for number, (text, kind) in enumerate(lines):
            canvas.place(text, [(x, y + number * LINE * em, (side, 0))], None, kind)

    def _paint_circle(self, canvas: Canvas, panel: Panel) -> None:
        points = [tip(panel.base, panel.unit, math.pi * step / 40) for step in range(-20, 21)]
        canvas.line(Style(self.theme.faded(self.theme.ink, 0.4), (2, 2), 0.4), *points)

    def _style(self, run: ShownRun) -> Style:
        return Style(self.run_styles[run.number].colour, weight=1 if self.roomy else 0.4)

    def _paint_tokens(
        self, canvas: Canvas, panel: Panel, run: ShownRun, seen: CloseUp, arrows: list[Arrow]
    ) -> None:
        self._paint_circle(canvas, panel)
        for token, arrow, side in zip(seen.tokens, arrows, _SIDES, strict=True):
            paint_arrow(canvas, panel.base, panel.end(arrow, side), self._style(run))
            self._name_token(canvas, panel, run, token.symbol, arrow, side)
        if self.roomy and panel.box.left() == 0:
            place = panel.base[0] + panel.unit + 0.3 * self.em, panel.base[1], (0, 1)
            canvas.place("length 1", [place], self.theme.muted)

    def _name_token(
        self, canvas: Canvas, panel: Panel, run: ShownRun, symbol: str, arrow: Arrow, side: int
    ) -> None:
        em, name, (x, y) = self.em, f"“{symbol_name(symbol)}”", panel.end(arrow, side)
        angle = f"{math.degrees(arrow.angle):.2g}° from the shared direction"
        lines = [f"{run.tag}: the token {name}, length {amount(arrow.size)}", angle]
        self.add_tooltip(around(x, y, em), lines)
        if self.roomy:
            x, y = tip((x, y), 1.0 * em, side * arrow.angle)
            shifts = (0, 0.5, -0.5, 1, -1, 1.5, -1.5, 2, -2, 2.5, -2.5)
            places = [(x + side * shift * em, y, (0.5, 0.5)) for shift in shifts]
            canvas.place(name, places, self.theme.label_colour(self.run_styles[run.number]), BOLD)

    def _paint_push(
        self, canvas: Canvas, panel: Panel, run: ShownRun, seen: CloseUp, wiring: Wiring
    ) -> None:
        style, theme = self._style(run), self.theme
        self._paint_circle(canvas, panel)
        for token, side in zip(seen.tokens, _SIDES, strict=True):
            start = panel.end(token.skipped, side)
            end = panel.end(token.summed, side)
            canvas.line(Style(theme.faded(style.colour, 0.6), (3, 2), 0.4), panel.base, end)
            paint_arrow(canvas, panel.base, start, style)
            paint_arrow(canvas, start, end, style._replace(colour=theme.muted))
            self._name_token(canvas, panel, run, token.symbol, token.summed, side)
        shared = _sameness(seen.shared_share), f"shared push {amount(seen.push)}"
        self._caption(canvas, panel, _push_heading(wiring), *shared)

    def _paint_division(self, canvas: Canvas, after: Panel, text: str) -> None:
        if self.roomy:
            x, y = after.box.left(), after.base[1] - max(after.unit / 2, 1.5 * self.em)
            kind = Type(1.3, True)
            while y > after.box.top() and not canvas.is_free(
                canvas.box(text, x, y, (0.5, 0.5), kind)
            ):
                y -= self.em  # above the tokens' names
            paint_chip(canvas, text, (x, y), kind)

    def _paint_rescaling(
        self, canvas: Canvas, before: Panel, after: Panel, run: ShownRun, seen: CloseUp
    ) -> None:
        wiring, settings = self._wiring(run), run.history.plan.settings
        norms = [*filter(None, map(wiring.norm_at, ("out", "skip", "in")))]
        if not (change := seen.rescaling):
            words = "no norm", "nothing rescales the tokens here"
            if norms:
                words = norm_name(norms[0], settings), f"it {effect(kind_of(norms[0], settings))}"
            elif wiring.sockets:
                words = "no norm on the tokens", "only the branch's result has one"
            self._caption(canvas, before, *words)
            return
        kinds = [kind_of(norm, settings) for norm in norms if norm.kind not in OVER_THE_BATCH]
        squashes = kinds[:1] == ["dyt"]
        size = amount(change.before.size)
        self._paint_division(canvas, after, "squash" if squashes else f"÷ {size}")
        result = (
            f"length {amount(change.after.size)}" if squashes else "length 1, the same direction"
        )
        for panel, arrow, numbers, heading in (
            (before, change.before, change.numbers_before, f"into the norm: length {size}"),
            (after, change.after, change.numbers_after, result),
        ):
            self._paint_circle(canvas, panel)
            paint_arrow(canvas, panel.base, panel.end(arrow, 1), self._style(run))
            self._name_token(canvas, panel, run, seen.tokens[1].symbol, arrow, 1)
            listed = ",  ".join(f"{number:.2f}".replace("-", "−") for number in numbers)
            self._caption(canvas, panel, heading, f"{listed}, etc.")
