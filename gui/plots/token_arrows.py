"""Two tokens as arrows, in the places where the Signal view has its fans."""

import math

from PySide6.QtCore import QRectF

from normlab.engine.training.close_up import Pair
from normlab.engine.wording.plain_numbers import degrees
from normlab.gui.look.canvas import BOLD, Canvas
from normlab.gui.look.theme import Style
from normlab.gui.plots.run_panels import symbol_name
from normlab.gui.plots.signal import FanTrack, SignalChart
from normlab.gui.plots.signal_shapes import paint_arrow, paint_result, tip
from normlab.gui.plots.sublayer_rows import close_up_runs, problem_of


class TokenArrowsChart(SignalChart):
    title = "The angle between two tokens, along each stack"

    def prepare(self) -> None:
        super().prepare()
        answered = zip(self.tracks, close_up_runs(self.data), strict=True)
        self.tracks = [track._replace(run=run) for track, run in answered]

    def paint_tokens(self, canvas: Canvas, track: FanTrack) -> None:
        if (problem := problem_of(track.run, self.data.waiting_words)) or not track.run.answer:
            place = track.fans[0].x, track.floor - 0.8 * self.em, (0, 1)
            canvas.place(problem, [place], self.theme.muted)
            return
        pair: Pair = track.run.answer.value[0].pair
        names = [f"“{symbol_name(symbol)}”" for symbol in pair.symbols]
        for fan in track.fans:
            self._paint_pair(canvas, track, fan.x, names, pair.angles[fan.block])
        colour = self.theme.label_colour(self.run_styles[track.run.number])
        paint_result(canvas, self.result_box(track), degrees(pair.angles[-1]), "apart", colour)
        self.write_under_fans(canvas, track, [degrees(pair.angles[f.block]) for f in track.fans])

    def _paint_pair(
        self, canvas: Canvas, track: FanTrack, x: float, names: list[str], angle: float
    ) -> None:
        """The arrows have one length, since only the angle between them is measured."""
        em, theme, base = self.em, self.theme, (x, track.floor)
        pitch = track.fans[1].x - track.fans[0].x
        radius, own = min(track.radius, 0.55 * pitch), self.run_styles[track.run.number]
        named = radius > 2 * em
        for name, side, colour in zip(names, (-1, 1), (theme.ink, own.colour), strict=True):
            end = tip(base, radius, side * angle / 2)
            paint_arrow(canvas, base, end, Style(colour, weight=1 if named else 0.5))
            if named and x in (track.fans[0].x, track.fans[-1].x):
                at = end[0] + side * 0.3 * em, end[1], ((1 - side) / 2, 0.5)
                canvas.place(name, [at], theme.ink if side < 0 else theme.label_colour(own), BOLD)
        words = f"{' and '.join(names)} are {degrees(angle)} apart"
        if math.isfinite(angle):
            box = QRectF(x - pitch / 2, track.floor - radius, pitch, radius + 1.5 * em)
            self.add_tooltip(box, [track.run.tag, words])
