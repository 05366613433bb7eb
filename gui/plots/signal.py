"""Each run's stack from input to output, with fans that open as far as the tokens still differ."""

import math
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from PySide6.QtCore import QRectF

from normlab.engine.model.wiring import NORM_NAMES, has_final_norm
from normlab.engine.training import textbook
from normlab.engine.training.record import Flow
from normlab.engine.wording.plain_numbers import amount, percentage
from normlab.engine.wording.sublayers import (
    DIVIDING_TOKENS,
    effect,
    missing_skip_paths,
    stream_kinds,
    stream_norms,
    stream_norms_in_words,
)
from normlab.engine.wording.verdict_sentences import format_loss, stated_loss
from normlab.gui.look.canvas import BOLD, LINE, Canvas, Type, text_width
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.hover import Words
from normlab.gui.plots.signal_shapes import (
    paint_arrow,
    paint_fan,
    paint_norm,
    paint_signal_left,
    paint_wedge,
    signal_left_words,
)

# These are in ems.
_LEAST_PITCH = 4.2
_RESULT_WIDTH = 8.0
_HEADED_HEIGHT = 6.0  # a lower track has its name beside it


class Fan(NamedTuple):
    block: int  # 0 is the input
    x: float
    signal: float | None  # None before the first step


class FanTrack(NamedTuple):
    """A track is the strip in which one run is drawn. Its measures are in pixels."""

    run: ShownRun
    box: QRectF
    floor: float  # the skip path, on which the fans stand
    radius: float
    fans: list[Fan]
    push: float | None  # the mean over its branches


def blocks_shown(depth: int, most: int) -> list[int]:
    """List the input, then at most `most` evenly spaced blocks, ending with the last."""
    stride = math.ceil(depth / max(1, most))
    return [*range(0, depth, stride), depth]


def _paint_mark(canvas: Canvas, width: float, height: float) -> None:
    paint_norm(canvas, QRectF(-width / 2, -height / 2, width, height))


def _fan_words(track: FanTrack, fan: Fan) -> list[str]:
    where = f"after block {fan.block}" if fan.block else "at the input"
    return [
        f"{track.run.tag}, {where}",
        f"signal {percentage(fan.signal or 0)}",
        "A fan opens as far as the tokens still differ. The grey one is the input's.",
    ]


def _norm_words(track: FanTrack, flow: Flow | None, sublayers: list[int]) -> list[str]:
    settings = track.run.history.plan.settings
    wirings = [settings.wirings[index] for index in sublayers]
    kinds = stream_kinds(wirings, settings)
    lines, one = [f"{track.run.tag}, {stream_norms_in_words(wirings)}"], len(kinds) == 1
    if not (set(kinds) <= set(DIVIDING_TOKENS) and all(wiring.skip for wiring in wirings)):
        lines += [f"{NORM_NAMES[kind]} {effect(kind)}." for kind in dict.fromkeys(kinds)]
    elif flow:
        divisor = amount(math.prod(flow.divisor[sublayers].tolist()))
        lines.append(f"{'It divides' if one else 'Together they divide'} each token by {divisor}.")
    return lines


class SignalChart(Chart):
    title = "What still tells the tokens apart, along each stack"

    def prepare(self) -> None:
        runs, em, view = self.data.runs(), self.em, self.data.view
        self.run_styles = self.styles(self.data.race.experiment)
        height = (self.height() - 2 * LINE * em) / len(runs)
        self._headed = height >= _HEADED_HEIGHT * em
        self._numbered = height >= 2.7 * em
        names = max(text_width(self.theme, run.tag, BOLD) for run in runs)
        self._push_left = 0 if self._headed else names + 0.6 * em
        self._push_width = 0.2 * self.width() if view.metric == "push" else 0
        self._right = self.width() - _RESULT_WIDTH * em
        self.tracks = [
            self._track(run, QRectF(0, LINE * em + number * height, self.width(), height))
            for number, run in enumerate(runs)
        ]

    def _track(self, run: ShownRun, box: QRectF) -> FanTrack:
        em, cursor, history = self.em, self.data.view.cursor, run.history
        left = self._push_left + self._push_width
        width = max(em, self._right - left)
        blocks = blocks_shown(
            history.plan.settings.depth, min(12, int(width / (_LEAST_PITCH * em)) - 1)
        )
        pitch = width / len(blocks)
        heading = 1.9 * em if self._headed else 0.2 * em
        if self._headed:
            numbers = 1.7 * em
        elif self._numbered:
            numbers = 1.35 * em
        else:
            numbers = 0.2 * em
        room = box.height() - heading - numbers
        radius = max(1, min(room - 0.3 * em, 0.62 * pitch))
        spare = (room - radius) / 2
        signals, pushes = history.signals(cursor), history.profile("push", cursor)
        # The input's fan is the widest, so it is given its whole radius.
        first, last = left + radius + 0.3 * em, self._right - max(0.8 * radius, 3 * em)
        fans = [
            Fan(
                block,
                first + (last - first) * index / (len(blocks) - 1),
                None if signals is None else float(signals[block]),
            )
            for index, block in enumerate(blocks)
        ]
        push = None if pushes is None else float(pushes.mean())
        box = box.adjusted(0, max(0, spare - 0.5 * em), 0, -spare)
        return FanTrack(run, box, box.bottom() - numbers, radius, fans, push)

    def annotate(self, canvas: Canvas) -> None:
        for track in self.tracks:
            self._paint_name(canvas, track)
            if track.run.history.plan.settings.scripted:
                place = self._push_left, track.floor - track.radius / 2, (0, 0.5)
                canvas.place(f"The {textbook.LABEL} has no tokens.", [place], self.theme.muted)
                continue
            self._paint_path(canvas, track)
            self.paint_tokens(canvas, track)
            self._paint_norms(canvas, track)
            if self._push_width:
                self._paint_push(canvas, track)
        self._paint_margins(canvas)

    def _paint_name(self, canvas: Canvas, track: FanTrack) -> None:
        run, theme, view = track.run, self.theme, self.data.view
        colour, history = theme.label_colour(self.run_styles[run.number]), run.history
        if self._headed:
            y, kind = track.box.top() + 0.85 * self.em, Type(1.3, True)
        else:
            y, kind = track.box.center().y(), BOLD
        name = canvas.write(run.tag, 0, y, (0, 0.5), colour, kind)
        depth, drawn = history.plan.settings.depth, len(track.fans) - 1
        blocks = f"{depth} blocks" if drawn == depth else f"{depth} blocks, {drawn} drawn"
        facts = [] if self._same_depth() else [blocks]
        if len(history) and not view.plain:
            if track.push is not None and not self._push_width:
                facts.append(f"shared push {amount(track.push)}")
            facts.append(f"loss {format_loss(stated_loss(history, history.clamp(view.cursor)))}")
        if self._headed:
            canvas.place(" · ".join(facts), [(name.right() + self.em, y, (0, 0.5))], theme.muted)
        self.offer_run(name, history.plan.name, run.tag, *facts)

    def _same_depth(self) -> bool:
        return len({track.fans[-1].block for track in self.tracks}) == 1

    def _paint_path(self, canvas: Canvas, track: FanTrack) -> None:
        theme, colour, first = self.theme, self.run_styles[track.run.number].colour, track.fans[0]
        path = Style(theme.faded(colour, 0.45), weight=1 if self._headed else 0.5)
        paint_arrow(canvas, (first.x - track.radius, track.floor), (self._right, track.floor), path)
        words = [f"{track.run.tag}, the skip path", "It carries the tokens to the output."]
        if missing := missing_skip_paths(track.run.history.plan.settings.wirings):
            words = [
                f"{track.run.tag}, {missing}",
                "There the tokens must pass through the branch.",
            ]
        self.add_tooltip(track.box, words)

    def paint_tokens(self, canvas: Canvas, track: FanTrack) -> None:
        """Behind each fan lies the input's, in grey, to show what has been lost."""
        theme, colour, first = self.theme, self.run_styles[track.run.number].colour, track.fans[0]
        pitch = track.fans[1].x - first.x
        for fan in track.fans:
            if fan.signal is None or first.signal is None or math.isnan(fan.signal):
                canvas.dot(fan.x, track.floor, theme.faded(colour, 0.45))
                continue
            radius = min(track.radius, 0.49 * pitch)
            paint_wedge(canvas, (fan.x, track.floor), radius, first.signal, theme.panel)
            paint_fan(canvas, (fan.x, track.floor), radius, fan.signal, colour)
            box = QRectF(fan.x - pitch / 2, track.floor - radius, pitch, radius + 1.5 * self.em)
            self.add_tooltip(box, partial(_fan_words, track, fan))
        self._paint_numbers(canvas, track)

    def _paint_norms(self, canvas: Canvas, track: FanTrack) -> None:
        """Where blocks are left out, one mark stands for all the norms between two fans."""
        history, em = track.run.history, self.em
        rows, flow = history.plan.settings.wirings, history.flow(self.data.view.cursor)
        height = min(1.3 * em, 0.7 * track.radius)

        def mark(x: float, width: float, words: Words) -> None:
            box = QRectF(-width / 2, -height / 2, width, height)
            bounds = box.adjusted(-3, -3, 3, 3)
            canvas.stamp(_paint_mark, x, track.floor, bounds, width, height)
            self.add_tooltip(bounds.translated(x, track.floor), words)

        for before, after in pairwise(track.fans):
            between = range(2 * before.block, 2 * after.block)
            normed = [index for index in between if stream_norms(rows[index])]
            groups = [[index] for index in normed] if len(normed) <= 2 else [normed]
            for number, group in enumerate(groups):
                gap = min(0.9 * em, 0.14 * (after.x - before.x))
                x = (before.x + after.x) / 2 + (number - (len(groups) - 1) / 2) * gap
                mark(
                    x,
                    0.45 * em if len(group) == 1 else 0.9 * em,
                    partial(_norm_words, track, flow, group),
                )
        if has_final_norm(rows):
            x = self._right - 1.15 * em
            mark(x, 0.45 * em, ["the final norm", "It divides once, after the last block."])

    def result_box(self, track: FanTrack) -> QRectF:
        box = QRectF(self._right, track.box.top(), _RESULT_WIDTH * self.em, track.box.height())
        return box.adjusted(0, 1.2 * self.em if self._headed else 0, 0, 0)

    def _paint_numbers(self, canvas: Canvas, track: FanTrack) -> None:
        if (output := track.fans[-1].signal) is None:
            return
        box, style = self.result_box(track), self.run_styles[track.run.number]
        self.add_tooltip(box, signal_left_words(track.run.tag, output))
        paint_signal_left(canvas, box, output, self.theme.label_colour(style))
        self.write_under_fans(canvas, track, [percentage(fan.signal or 0) for fan in track.fans])

    def write_under_fans(self, canvas: Canvas, track: FanTrack, texts: list[str]) -> None:
        pitch = track.fans[1].x - track.fans[0].x
        y = track.floor + (0.5 if self._headed else 0.2) * self.em
        for fan, text in zip(track.fans, texts, strict=True) if self._numbered else ():
            if text_width(self.theme, text) > pitch - 0.5 * self.em:
                text = text.replace("under ", "<")
            canvas.place(text, [(fan.x, y, (0.5, 0))])

    def _paint_push(self, canvas: Canvas, track: FanTrack) -> None:
        """All the runs' arrows have one scale, on which a normed token has length 1."""
        if track.push is None or not math.isfinite(track.push):
            return
        em, y = self.em, track.floor - track.radius / 2
        known = [each.push for each in self.tracks if each.push and math.isfinite(each.push)]
        room = max(em, self._push_width - 4.5 * em)
        end = self._push_left + 0.3 * em + room * track.push / max([1, *known])
        style = Style(self.theme.muted, weight=min(2.4, track.box.height() / (1.2 * em)))
        paint_arrow(canvas, (self._push_left + 0.3 * em, y), (end, y), style)
        kind = Type(1.3, True) if self._numbered else BOLD
        canvas.place(amount(track.push), [(end + 0.4 * em, y, (0, 0.5))], None, kind)
        box = QRectF(self._push_left, y - em, self._push_width, 2 * em)
        lines = [
            f"{track.run.tag}, shared push {amount(track.push)}",
            "A normed token has length 1.",
        ]
        self.add_tooltip(box, lines)

    def _paint_margins(self, canvas: Canvas) -> None:
        theme, em, fans, bottom = self.theme, self.em, self.tracks[0].fans, canvas.height
        steps = [track.run.history.last_measured(self.data.view.cursor) for track in self.tracks]
        step = max((each for each in steps if each is not None), default=None)
        when = "not trained yet" if step is None else f"step {step:,}"
        canvas.write(when, canvas.width, 0, (1, 0), None, BOLD)
        if self._push_width:
            canvas.place("shared push", [(self._push_left, bottom, (0, 1))], theme.muted)
        canvas.place("input", [(fans[0].x, bottom, (0.5, 1))], theme.muted)
        output = self._right + _RESULT_WIDTH * em / 2
        canvas.place("output", [(output, bottom, (0.5, 1))], theme.muted)
        for fan in fans[1:] if self._same_depth() else ():
            roomy = fans[1].x - fans[0].x > 5 * em or fan is fans[1]
            name = f"block {fan.block}" if roomy else str(fan.block)
            canvas.place(name, [(fan.x, bottom, (0.5, 1))], theme.muted)
        thinned = any(len(track.fans) <= track.fans[-1].block for track in self.tracks)
        key = "norms" if thinned else "a norm"
        if box := canvas.place(key, [(self._right - 2 * em, 0, (1, 0))], theme.muted):
            paint_norm(canvas, QRectF(box.left() - 0.9 * em, 1, 0.45 * em, 1.1 * em))
