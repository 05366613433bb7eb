"""Each run's whole stack, with the gradient as a ribbon that runs from the loss to the input."""

import math
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPainterPath

from normlab.engine.base.values import format_number
from normlab.engine.model.buffers import Array
from normlab.engine.training import textbook
from normlab.engine.wording.plain_numbers import brief_amount
from normlab.engine.wording.sublayers import missing_skip_paths
from normlab.engine.wording.verdict_sentences import format_loss, stated_loss
from normlab.gui.look.canvas import BOLD, LINE, Canvas, Type, text_width
from normlab.gui.look.theme import NORM_COLOUR, Style
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.equations import equations_of
from normlab.gui.plots.flow_segments import Segment, arrival, group_size, segments
from normlab.gui.plots.flow_words import arch_words, gate_words, remark, ribbon_words
from normlab.gui.plots.signal_shapes import paint_norm

_DECADES = 6  # the ribbon is down to a hair at a millionth
_MOST_SMOOTH = 48  # segments; more cost too much to antialias at every frame
_GATE_AT, _WEIGHT_AT = 0.86, 0.38  # along a segment


class RibbonTrack(NamedTuple):
    """A track is the strip in which one run is drawn. Its measures are in pixels."""

    left: float
    pitch: float  # of its segments
    middle: float
    half: float  # the ribbon's half thickness where the gradient is whole
    arch: float  # the height of the branches above that
    rows: int  # of numbers below

    def along(self, segment: int, share: float = 0) -> float:
        return self.left + (segment + share) * self.pitch

    def reach(self, gradients: Array) -> Array:
        """Where a gradient is NaN, the ribbon is a hair."""
        shares = 1 + np.log10(np.fmax(gradients, 1e-300)) / _DECADES
        return np.maximum(0.6, np.minimum(shares, 1.25) * self.half)


class Arch(NamedTuple):
    """An arch is a branch, measured in pixels from the point where it leaves the skip path."""

    span: float
    top: float
    weight: float
    rgb: int
    sockets: tuple[str, ...]
    socket_y: float
    boxed: bool  # for a letter


def _paint_arch(canvas: Canvas, arch: Arch) -> None:
    em, theme, end, top = canvas.em, canvas.theme, arch.span, arch.top
    path = QPainterPath(QPointF())
    path.cubicTo(0, top, 0, top, end / 2, top)
    path.cubicTo(end, top, end, top, end, 0)
    colour = theme.faded(QColor.fromRgb(arch.rgb), 0.55)
    canvas.paint_with(None, Style(colour, weight=arch.weight)).drawPath(path)
    for socket, x in (("in", 0.1 * em), ("branch", end - 0.1 * em)):
        if socket in arch.sockets:
            paint_norm(canvas, QRectF(x - 0.5 * em, arch.socket_y, em, 0.4 * em))
    if arch.boxed:
        box = QRectF(end / 2 - 0.7 * em, top - 0.7 * em, 1.4 * em, 1.4 * em)
        canvas.rounded(box, theme.paper, Style(theme.ink, weight=0.25))


def _paint_gate(canvas: Canvas, reach: float) -> None:
    paint_norm(canvas, QRectF(-0.22 * canvas.em, -reach, 0.44 * canvas.em, 2 * reach))


class FlowChart(Chart):
    title = "The gradient's path through each stack"

    def prepare(self) -> None:
        self._runs, self._styles = self.data.runs(), self.styles(self.data.race.experiment)
        self.segments: dict[int, list[Segment]] = {}  # by run
        equations = equations_of([run.history.plan.settings for run in self._runs])
        self._equations = dict(zip((run.number for run in self._runs), equations, strict=True))
        self._tracks: list[tuple[ShownRun, RibbonTrack]] = []
        em, self._plain = self.em, self.data.view.plain
        key_width = (42 if self._plain else 50) * em
        self._footer = (1.5 if self.width() > key_width else 2.7) * em
        self._height = (self.height() - self._footer) / len(self._runs)
        self._headed = self._height >= 5.2 * em
        names = max(text_width(self.theme, run.tag, BOLD) for run in self._runs)
        left = 5.4 * em if self._headed else names + 5 * em
        if self._plain:  # room for the longest amount
            left = 10.5 * em if self._headed else names + 13 * em
        self._right = (0.5 if self._plain else 3.9) * em
        width = max(em, self.width() - left - self._right)
        self._top = 0.0
        if not self._headed:  # one row of headings serves all
            self._top, self._height = LINE * em, self._height - LINE * em / len(self._runs)
        for number, run in enumerate(self._runs):
            rows = run.history.plan.settings.wirings
            flow = run.history.flow(self.data.view.cursor)
            own = self.segments[run.number] = segments(
                rows, flow, group_size(len(rows), width / em)
            )
            room = min(self._height - (1.7 * em if self._headed else 0), 18 * em)
            weighted = any(segment.skip_weight != 1 for segment in own)
            numbers = 1 if room >= 2.6 * em else 0
            if weighted and room >= 5.5 * em and not self._plain:
                numbers = 2
            room -= (numbers * LINE + 0.2) * em
            arch = min(0.4 * room, 3.4 * em) if room > 1.5 * em and not self._plain else 0
            half = (room - arch) / 2.6
            heading = 1.5 * em if self._headed else 0
            middle = self._top + number * self._height + heading + arch + 1.3 * half
            self._tracks.append(
                (run, RibbonTrack(left, width / len(own), middle, half, arch, numbers))
            )

    def annotate(self, canvas: Canvas) -> None:
        self._lettered = False  # until a branch has room for its letter
        if canvas.hurried and sum(map(len, self.segments.values())) > _MOST_SMOOTH:
            canvas.painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for number, (run, track) in enumerate(self._tracks):
            own, style = self.segments[run.number], self._styles[run.number]
            self._paint_heading(canvas, run, track, self._top + number * self._height)
            if run.history.plan.settings.scripted:
                canvas.place(
                    f"The {textbook.LABEL} has no gradient.", [(track.left, track.middle, (0, 0.5))]
                )
                continue
            if track.arch:
                self._paint_branches(canvas, track, own, style.colour)
            self._paint_ribbons(canvas, track, own, style.colour)
            self._paint_gates(canvas, run, track, own)
            if self._plain:
                self._paint_arrival(canvas, run, track, own[0])
            else:
                self._paint_ends(canvas, run, track, own[0])
        self._paint_key(canvas)

    def _paint_heading(self, canvas: Canvas, run: ShownRun, track: RibbonTrack, top: float) -> None:
        theme, em, own = self.theme, self.em, self.segments[run.number]
        colour = theme.label_colour(self._styles[run.number])
        y, kind = (top + 0.75 * em, Type(1.25, True)) if self._headed else (track.middle, BOLD)
        name = canvas.write(run.tag, 0, y, (0, 0.5), colour, kind)
        self.offer_run(name, run.history.plan.name, run.tag)
        if self._plain or not self._headed:
            return
        whole = all(segment.has_skip_path for segment in own)
        if whole and not math.isnan(own[0].skip_gain):
            carried = f"skip paths carry ×{brief_amount(own[0].skip_gain)}"
            branch = f"branch/skip {format_number(fmean(segment.branch for segment in own), 2)}"
            at = [(canvas.width, y, (1.0, 0.5))]
            if not canvas.place(f"{carried} · {branch}", at):
                canvas.place(carried, at)
        if not self.data.has_typed_equations(self.data.race.experiment):  # or the figure has a key
            formula = self._equations[run.number].set_in(theme, math.inf)
            box = QRectF(name.right() + em, y - formula.height / 2, formula.width, formula.height)
            if canvas.is_free(box):
                formula.paint(canvas, box.left(), box.top(), theme.muted)

    def _paint_branches(
        self, canvas: Canvas, track: RibbonTrack, own: list[Segment], colour: QColor
    ) -> None:
        """An arch is thicker the more its branch adds beside the skip path."""
        em, rgb, roomy = self.em, colour.rgb(), track.arch > 2.2 * self.em
        top = -1.3 * track.half - track.arch + (0.8 if roomy else 0.2) * em
        socket_y = top + (1.05 * em if roomy else 0.45 * track.arch)
        bounds = QRectF(QPointF(-em, top - em), QPointF(0.66 * track.pitch + em, 0.5 * em))
        for index, segment in enumerate(own):
            if not segment.has_skip_path:
                continue
            start, span = (0.1, 0.58) if segment.normed else (0.17, 0.66)
            x, span = track.along(index, start), span * track.pitch
            weight = min(1.1 * math.sqrt(segment.branch), 2.6) if segment.branch >= 0 else 0.4
            lettered = roomy and len(segment.wirings) == 1
            sockets = segment.wirings[-1].sockets
            arch = Arch(span, top, round(weight, 1), rgb, sockets, socket_y, lettered)
            canvas.stamp(_paint_arch, x, track.middle, bounds, arch)
            if lettered:
                canvas.write("AM"[segment.first % 2], x + span / 2, track.middle + top, (0.5, 0.5))
                self._lettered = True

    def _paint_ribbons(
        self, canvas: Canvas, track: RibbonTrack, own: list[Segment], colour: QColor
    ) -> None:
        if math.isnan(own[-1].stream):
            canvas.line(
                Style(colour), (track.left, track.middle), (track.along(len(own)), track.middle)
            )
            return
        streams, skip_gains = [s.stream for s in own], [s.skip_gain for s in own]
        ribbons = [(streams, 0.75)] if self._plain else [(streams, 0.4), (skip_gains, 1.0)]
        if not own[-1].has_skip_path:  # The skip paths carry nothing.
            ribbons = ribbons[:1]
        for gradients, strength in ribbons:
            edge: list[tuple[float, float]] = []  # (segments along, gradient), from the input on
            for index, (segment, (here, after)) in enumerate(
                zip(own, pairwise([*gradients, 1]), strict=True)
            ):
                edge.append((index, here))
                if not (here or segment.has_skip_path):
                    edge.append((index + 1, 0))
                if segment.normed:  # the gate narrows it, and a skip weight widens it again
                    narrow = here / (segment.skip_weight or 1)
                    edge += [
                        (index + _WEIGHT_AT - 0.14, here),
                        (index + _WEIGHT_AT + 0.14, narrow),
                        (index + _GATE_AT, narrow),
                        (index + _GATE_AT, after),
                    ]
            along, carried = np.array([*edge, (len(own), 1)]).T
            x, reach = track.left + along * track.pitch, track.reach(carried)
            outline = pg.functions.arrayToQPolygonF(
                np.concatenate([x, x[::-1]]), track.middle + np.concatenate([-reach, reach[::-1]])
            )
            canvas.paint_with(self.theme.faded(colour, strength)).drawPolygon(outline)

    def _paint_gates(
        self, canvas: Canvas, run: ShownRun, track: RibbonTrack, own: list[Segment]
    ) -> None:
        em, theme = self.em, self.theme
        below, reach = track.middle + 1.3 * track.half + 0.1 * em, 1.2 * track.half
        bounds = QRectF(-0.5 * em, -abs(reach) - 2, em, 2 * abs(reach) + 4)
        colour = theme.label_colour(self._styles[run.number])
        words = remark(run.history.plan.settings)
        for text in (words, f"{words.partition(', so')[0]}.") if words and track.rows else ():
            if track.left + text_width(theme, text) <= canvas.width:
                canvas.place(text, [(track.left, below, (0, 0))], theme.muted)
                break
        if not track.rows and (missing := missing_skip_paths(run.history.plan.settings.wirings)):
            canvas.place(missing, [(track.left + em, track.middle, (0, 0.5))], backed=True)
        for index, segment in enumerate(own):
            x = track.along(index, _GATE_AT)
            if segment.normed:
                canvas.stamp(_paint_gate, x, track.middle, bounds, reach)
                if track.rows and not self._plain and not math.isnan(segment.divisor):
                    canvas.place(f"÷{brief_amount(segment.divisor)}", [(x, below, (0.5, 0))])
            if track.rows > 1 and segment.skip_weight != 1:
                canvas.place(
                    f"×{brief_amount(segment.skip_weight)}",
                    [(x, below + LINE * em, (0.5, 0))],
                    colour,
                )
        if track.rows > 1 and not words:
            canvas.place("skip", [(track.left - 0.5 * em, below + LINE * em, (1, 0))], theme.muted)

    def _paint_arrival(
        self, canvas: Canvas, run: ShownRun, track: RibbonTrack, first: Segment
    ) -> None:
        if run.history.flow(self.data.view.cursor) is None:
            return
        colour, x = self.theme.label_colour(self._styles[run.number]), track.left - 0.5 * self.em
        amount = arrival(first.stream)
        if self._headed:
            box = canvas.write(amount, x, track.middle, (1, 0.8), colour, Type(1.25, True))
            canvas.write("arrives", x, box.bottom(), (1, 0), colour)
        else:
            canvas.write(f"{amount} arrives", x, track.middle, (1, 0.5), colour, BOLD)

    def _paint_ends(
        self, canvas: Canvas, run: ShownRun, track: RibbonTrack, first: Segment
    ) -> None:
        if not len(history := run.history):
            return
        em, colour = self.em, self.theme.label_colour(self._styles[run.number])
        loss = stated_loss(history, history.clamp(self.data.view.cursor))
        loss_text = format_loss(loss) if loss < 100 else format_number(loss, 1)
        right = track.along(len(self.segments[run.number]))
        if self._headed:
            kind, y = Type(1.25, True), track.middle + 0.5 * em
            heading_y = y - 1.95 * em
        else:
            kind, y, heading_y = BOLD, track.middle, 0
        for heading, text, x, side in (
            ("arrives", f"×{brief_amount(first.stream)}", track.left - 0.5 * em, 1),
            ("loss", loss_text, right + 0.6 * em, 0),
        ):
            canvas.write(text, x, y, (side, 0.5), colour, kind)
            canvas.place(heading, [(x, heading_y, (side, 0))], self.theme.muted)

    def _paint_key(self, canvas: Canvas) -> None:
        em, theme, y = self.em, self.theme, canvas.height - self._footer + 0.8 * self.em
        track = self._tracks[0][1]
        start = track.left
        if self._footer < 2 * em or self._plain:  # The key or a large type needs the room.
            start = min(start, (0.22 if self._plain else 0.1) * canvas.width)
        left = canvas.write("input", start, y, (0, 0.5), theme.muted).right()
        right = canvas.write("output", canvas.width - self._right, y, (1, 0.5), theme.muted).left()
        sizes = {len(own[0].wirings) for own in self.segments.values()}
        gates = "norms"
        if len(sizes) == 1:
            gates = "norm" if sizes == {1} else f"{max(sizes)} norms"
        keys: list[tuple[QColor | None, str]] = [
            (theme.faded(theme.ink, 0.3), "← gradient, log scale"),
            (theme.faded(theme.ink, 0.75), "by skip paths"),
            (QColor(NORM_COLOUR), gates),
        ]
        if self._plain:
            keys = [(theme.faded(theme.ink, 0.75), "← gradient, log scale"), keys[-1]]
        elif self._lettered:
            keys.append((None, "A: attention, M: MLP"))
        if self._footer > 2 * em:
            left, right, y = 0, canvas.width, y + LINE * em
        widths = [text_width(theme, text) + (2.2 if colour else 1) * em for colour, text in keys]
        x = max(left, (left + right - sum(widths) + em) / 2)
        for colour, text in keys:
            start = x + 1.2 * em if colour else x
            if box := canvas.place(text, [(start, y, (0, 0.5))], theme.muted):
                if colour:
                    canvas.rounded(QRectF(x, y - 0.4 * em, 0.8 * em, 0.8 * em), colour)
                x = box.right() + em

    def reading_at(self, pointer: QPointF) -> list[str]:
        number = int((pointer.y() - self._top) // max(1, self._height))
        if not 0 <= number < len(self._tracks):
            return ["The gradient starts at the output, and runs back to the input."]
        run, track = self._tracks[number]
        own, history = self.segments[run.number], run.history
        if history.plan.settings.scripted:
            return []
        index, share = divmod((pointer.x() - track.left) / track.pitch, 1)
        if index < 0:
            return [f"{run.tag}, at the input", *ribbon_words(own[0])]
        if index >= len(own):
            lines = [f"{run.tag}, at the output", "The gradient starts here, from the loss."]
            if len(history):
                loss = stated_loss(history, history.clamp(self.data.view.cursor))
                lines.append(f"loss {format_loss(loss)}")
            return lines
        segment, words = own[int(index)], ribbon_words
        if track.arch and pointer.y() < track.middle - 1.3 * track.half:
            words = arch_words
        elif segment.normed and abs(share - _GATE_AT) * track.pitch < 0.5 * self.em:
            words = gate_words
        return [f"{run.tag}, {segment.name}", *words(segment)]
