"""The loss of every run, with the baseline, the ghosts, and where each failure began."""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QWheelEvent

from normlab.engine.experiments.plan import Ghost
from normlab.engine.model.buffers import Array
from normlab.engine.training import textbook
from normlab.engine.training.history import History
from normlab.engine.training.verdicts import MEAN_STEPS, Verdict
from normlab.engine.wording.labels import ghost_label
from normlab.engine.wording.sixteen_bits import overflow_labels
from normlab.engine.wording.verdict_sentences import (
    format_loss,
    frequencies,
    judged,
    never_learned,
    stated_loss,
)
from normlab.gui.look.canvas import BOLD, LINE, Canvas, text_width
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import Look, ShownRun
from normlab.gui.plots.axes_chart import EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.hover import around
from normlab.gui.plots.items import ChartRule
from normlab.gui.plots.loss_range import close_range, log_range, steady_range
from normlab.gui.plots.scales import log10
from normlab.gui.plots.time_chart import TimeChart

_MOST_TAGS = 3
_BAND_POINTS = 400
_BIN = 3  # pixels of the screen, where a curve is downsampled; a file has a bin in each pixel
_UNSEEN = 0.25  # ems: about a thick curve's width
_MOST_LABELS = 6  # beyond it ghosts are left to the legend
_LOSS = "How surprised a model is by what comes next in the text. Lower is better."
_MEAN = f"Its recent loss: the mean of {MEAN_STEPS} steps."
_GHOST = "An earlier run, kept for comparison."


class Line(NamedTuple):
    """This is a run's thick curve. With repeats, it shows their median and their range."""

    run: ShownRun
    style: Style
    times: Array  # places on the time axis
    losses: Array
    seeds: Array  # (repeats, times)
    held_out: bool = False  # these are validation losses


def _baseline_names(runs: list[ShownRun], alone: bool) -> list[str]:
    """List the names for these runs' baseline, from the longest name to the shortest."""
    name = "baselines" if len({run.baseline for run in runs}) > 1 else "baseline"
    owned = name if alone else f"{name} of {', '.join(run.tag for run in runs)}"
    kinds = " or ".join(dict.fromkeys(frequencies(run.history) for run in runs))
    return [f"{owned}: guessing from {kinds}", owned, name]


def _baseline_lines(runs: list[ShownRun]) -> list[str]:
    lines = (
        f"baseline {format_loss(run.baseline)}: guessing from {frequencies(run.history)}"
        for run in runs
        if run.baseline
    )
    return list(dict.fromkeys(lines))


def _has_diverged(run: ShownRun) -> bool:
    return all(history.verdict() is Verdict.DIVERGED for history in run.repeats)


def _loss_at(run: ShownRun, step: int) -> str:
    losses = [history.loss[step] for history in run.repeats if step < len(history)]
    if len(losses) < 2:
        return f"{run.tag}: {format_loss(losses[0])}" if losses else ""
    ordered = np.sort(np.nan_to_num(losses, nan=np.inf, posinf=np.inf))
    middle, lowest, highest = map(format_loss, (np.median(ordered), ordered[0], ordered[-1]))
    return f"{run.tag}: {middle} ({lowest} to {highest} over {len(losses)} seeds)"


def _validation_near(run: ShownRun, step: int) -> str:
    """Describe the nearest validation of a run that has trained this step."""
    steps = {each.step for history in run.repeats for each in history.validations}
    if not steps or step >= max(map(len, run.repeats)):
        return ""
    nearest = min(steps, key=lambda each: abs(each - step))
    losses = [dict(history.validations).get(nearest, np.inf) for history in run.repeats]
    loss = np.median(np.nan_to_num(losses, nan=np.inf, posinf=np.inf))
    return f"{run.tag}: validation {format_loss(loss)} at step {nearest:,}"


class LossChart(TimeChart):
    title = "Loss plot"
    detailed = counts_tokens = True
    thin_strength = 0.4  # of the colour, in the curve of every step
    closes_in = True  # on the curves, once they have ended
    headlined = False  # under a headline that tells of failures and how to start, it says less

    def _heights(self, losses: Any) -> Any:
        return log10(losses) if self.data.view.log else losses

    def _on_show(self, history: History, losses: Array, first: int = 0) -> tuple[Array, Array]:
        """Return places on the time axis, and those of a history's losses that are there."""
        start, stop = self.steps_on_show(history.plan)
        start = max(start, first)
        losses = losses[start : stop + 1]
        return np.arange(start, start + len(losses)) * self.time.stretch(history.plan), losses

    def _training(self, history: History, first: int = 0) -> tuple[Array, Array]:
        """The thick curve is the loss that the cards state, up to its last finite value."""
        times, losses = self._on_show(history, history.mean_loss, first)
        finite = np.isfinite(losses)
        return times[finite], losses[finite]

    def _validation(self, history: History) -> tuple[Array, Array]:
        steps, losses = np.array(history.validations).reshape(-1, 2).T
        times = steps * self.time.stretch(history.plan)
        kept = np.isfinite(losses) & (times >= self.x_axis.low) & (times <= self.x_axis.high)
        return times[kept], losses[kept]

    def _line(self, run: ShownRun, style: Style, curves: list[tuple[Array, Array]]) -> Line:
        times, losses = max(curves, key=lambda curve: curve[0].max(initial=-1))
        if len(curves) == 1 or not len(times):
            return Line(run, style, times, losses, np.empty((0, 0)))
        seeds = np.full((len(curves), len(times)), 1e30)  # A diverged seed is off the scale.
        for seed, (x, y) in zip(seeds, curves, strict=True):
            if np.array_equal(x, times[: len(x)]):
                seed[: len(y)] = y
            else:
                seed[:] = np.interp(times, x, y, right=1e30)
        # Of two middle seeds the cards take one, not their mean.
        return Line(run, style, times, np.sort(seeds, axis=0)[(len(seeds) - 1) // 2], seeds)

    def _set_lines(self) -> None:
        """A validation curve takes its run's place, and the training curve goes behind it."""
        styles = self.styles(self.data.race.experiment)
        self.lines: list[Line] = []
        self._behind: list[Line] = []
        for run in self.data.runs():
            style = styles[run.number]
            line = self._line(run, style, [self._training(each) for each in run.repeats])
            if self.detailed and self.data.view.validation:
                held_out = self._line(run, style, [*map(self._validation, run.repeats)])
                self._behind.append(line)
                losses = np.median(held_out.seeds, 0) if len(held_out.seeds) else held_out.losses
                line = held_out._replace(losses=losses, held_out=True)
            self.lines.append(line)
        self.lines.sort(key=lambda line: line.style.weight)  # highlighted runs on top

    def _loss_range(self, others: list[Array]) -> tuple[float, float]:
        """It holds still while the runs train, and may close in once they have finished."""
        data, view = self.data, self.data.view
        self._closed_in = False
        if view.losses:
            return view.losses[0], view.losses[1]
        usual = max(line.run.baseline or textbook.START for line in self.lines)
        curves = [line.losses for line in self.lines]
        everything = [*curves, *(line.seeds for line in self.lines), *others]
        seen = np.concatenate([np.ravel(curve) for curve in everything])
        seen = seen[np.isfinite(seen)]
        if not len(seen):
            seen = np.array([usual, 1.2 * usual])
        if view.log:
            return log_range(seen, usual)
        # A pretrained run starts low, so the fall that it is there to show needs more room.
        pretrained = any(line.run.history.plan.settings.pretrained for line in self.lines)
        steady = steady_range(seen, usual, bool(view.steps), pretrained)
        if not (view.steps or pretrained):
            steady = self.trimmed(steady, usual)
        ended = self.closes_in and data.race.finished and data.step == data.race.step
        # A lesson's words rely on the picture that it was written for.
        if not (ended and self.detailed) or view.steps or data.experiment.lesson:
            return steady
        ghosts = [losses for _, losses in self.ghosts.values()]
        close = close_range([*curves, *ghosts], seen.min(), usual, steady)
        self._closed_in |= close != steady
        return close

    def trimmed(self, steady: tuple[float, float], usual: float) -> tuple[float, float]:
        """A subclass may leave out the first fall. `usual` is the baseline."""
        return steady

    def plot(self) -> None:
        data, theme = self.data, self.theme
        self.set_time_axis()
        self._set_lines()
        self.ghosts = {
            ghost: self._training(history, ghost.start)
            for ghost, history in data.race.ghosts.items()
            if ghost.plan.name not in data.view.hide
        }
        ahead = {
            Ghost(history.plan, 0, len(history)): self._training(history.until(data.view.step))
            for history in (() if theme.exporting else data.race.ahead)
            if len(history) > data.race.step and history.plan.name not in data.view.hide
        }
        others = [losses for _, losses in (ahead | self.ghosts).values()]
        low, high = self._loss_range([*others, *(line.losses for line in self._behind)])
        if data.view.log:
            low, high = map(math.log10, (max(low, high / 1e9), high))
        title = "loss (lower is better)" if data.view.plain or self.headlined else "loss, in nats"
        self.y_axis = Axis(title, low, high, data.view.log, about=_LOSS)
        self.peaks = []  # off the scale
        for line in self._behind:
            pale = Style(theme.faded(line.style.colour, 0.45), line.style.dashes, 0.5)
            self._step_curve(line.times, line.losses, pale)
        for line in self.lines:
            faint = Style(
                theme.faded(line.style.colour, self.thin_strength),
                weight=0.25 if theme.exporting else 0,
            )
            if data.view.seeds:
                thin_line = faint._replace(colour=line.style.colour)
                for losses in line.seeds:
                    self._step_curve(line.times, losses, thin_line)
            if len(line.run.repeats) == 1 and self.detailed:
                steps, losses = self._on_show(line.run.history, line.run.history.loss)
                if not line.held_out:
                    self._step_curve(steps, losses, faint, averaged=False)
                above = losses > (10**high if data.view.log else high)
                if self._closed_in:  # The first fall was left out on purpose, and is no spike.
                    opening = line.times[line.losses < high][:1]
                    above &= steps > opening.max(initial=0) + 0.05 * self.x_axis.high
                if above.any():
                    self.peaks.append((steps[above], losses[above].max(), line.style))
        for ghost, (steps, losses) in (ahead | self.ghosts).items():
            self._step_curve(steps, losses, self._ghost_style(ghost))
        still = not data.status and len(self.lines) <= 6  # then it can afford antialiasing
        for line in self.lines:
            self._step_curve(line.times, line.losses, line.style, still, not line.held_out)

    def _step_curve(
        self, times: Array, losses: Array, style: Style, still: bool = False, averaged: bool = True
    ) -> None:
        bins = max(
            50, (self.width() - self.left - self.right) / (1 if self.theme.exporting else _BIN)
        )
        spacing = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else math.inf
        stride = int((self.x_axis.high - self.x_axis.low) / bins / spacing)
        self.curve(times, losses, style, still, stride, averaged)

    def _ghost_style(self, ghost: Ghost) -> Style:
        return self.theme.ghost_style(ghost, self.data.race.experiment.plans)

    def _inside(self, losses: Any) -> Any:
        """Return the losses' heights in pixels, held to the frame."""
        heights = np.fmin(self._heights(losses), self.y_axis.high)  # NaN goes to the top.
        return self.up(np.maximum(heights, self.y_axis.low))

    def underlay(self, canvas: Canvas) -> None:
        super().underlay(canvas)
        for line in self.lines:
            if len(line.seeds) and not self.data.view.seeds:
                starts = np.arange(0, len(line.times), math.ceil(len(line.times) / _BAND_POINTS))
                lows = np.minimum.reduceat(line.seeds.min(axis=0), starts)
                highs = np.maximum.reduceat(line.seeds.max(axis=0), starts)
                x, y = self.across(line.times[starts]), self._inside(np.append(lows, highs[::-1]))
                band = QColor(line.style.colour)
                band.setAlpha(45)
                canvas.paint_with(band).drawPath(pg.arrayToQPath(np.append(x, x[::-1]), y))

    def rules(self) -> list[ChartRule]:
        dashed = Style(self.theme.muted, (4, 3), 0.35)
        baselines = [
            ChartRule(float(self._heights(runs[0].baseline)), dashed, upright=False)
            for runs in self._baselines().values()
        ]
        failures = [
            ChartRule(time, Style(line.style.colour, (3, 2), 0.4))
            for line, _, time in (self._failures() if self.detailed else ())
            if not never_learned(line.run.history)
        ]
        return [*self.cursor_rules(), *failures, *self.change_rules(), *baselines]

    def annotate(self, canvas: Canvas) -> None:
        data, frame = self.data, self.frame
        canvas.level_lines = list(self._baselines())
        if self.detailed:
            self._paint_validations(canvas)
            self._mark_failures(canvas)
            self._mark_peaks(canvas)
            self.label_ends(canvas, self._end_labels())
        if any(line.run.history.plan.settings.scripted for line in self.lines):
            places = [
                (frame.left() + 4, frame.bottom() - 2, (0.0, 1.0)),
                (frame.left() + 4, frame.top(), (0.0, 0.0)),
            ]
            canvas.place(textbook.LABEL, places, None, BOLD, True)
        if self.detailed:
            self._name_incidents(canvas)
            if not self.headlined:
                self._name_failures(canvas)
            self._name_peak(canvas)
            self.name_changes(canvas)
        if not self.detailed and data.step:
            step = data.steps_to_cursor - 1
            canvas.place(
                f"step {step:,}", [(frame.right() + 0.8 * self.em, frame.center().y(), (0, 0.5))]
            )
        if self.detailed and not (data.step or self.headlined):
            self.paint_hint(canvas, data.idle_hint)
        self._name_baselines(canvas)  # last, so that it can keep clear of every label

    def _paint_validations(self, canvas: Canvas) -> None:
        for line in self.lines:
            if not line.held_out:
                continue
            for time, loss in zip(line.times, line.losses, strict=True):
                if self.y_axis.low <= self._heights(loss) <= self.y_axis.high:
                    centre, radius = QPointF(self.across(time), self._inside(loss)), 0.24 * self.em
                    canvas.paint_with(line.style.colour).drawEllipse(centre, radius, radius)

    def _stated(self, line: Line) -> tuple[float, float]:
        """Return the place on the time axis that a curve's label speaks of, and the loss there."""
        history, cursor = line.run.history, self.data.view.cursor
        if line.held_out:
            return line.times[-1], line.losses[-1]
        stretch, (_, step) = self.time.stretch(history.plan), self.steps_on_show(history.plan)
        if cursor is not None and self.theme.cursor and self.in_range(cursor * stretch):
            step = cursor
        if not len(history):  # Only other seeds have begun.
            return line.times[-1], line.losses[-1]
        return min(step * stretch, line.times[-1]), stated_loss(history, history.clamp(step))

    def _end_labels(self) -> list[EndLabel]:
        ranked = []
        diverged = [line.run.number for line in self.lines if _has_diverged(line.run)]
        for line in self.lines:
            run, name = line.run, self.end_names[line.run.number]
            if len(line.times):
                time, loss = self._stated(line)
                x = min(self.across(time), self.frame.right())
                in_margin = bool(self.time.tokens or time < line.times[-1])
                text = self.end_text(name, format_loss(loss))
                about = "Its last validation loss." if line.held_out else _MEAN
            else:
                loss, x, text = 1.2 * (run.baseline or 3), self.frame.left(), name
                about = "No validation loss yet." if line.held_out else "Not trained yet."
                in_margin = False
            if run.number in diverged and len(diverged) > 1:  # Their marks crowd where they end.
                x = self.frame.right()
            label = EndLabel(x, self._inside(loss), text, line.style, run.history.plan.name, about)
            label = label._replace(in_margin=in_margin)
            ranked.append((math.inf if math.isnan(loss) else loss, label))
        # Labels that are off the scale share a height, and keep this order.
        ends = [label for _, label in sorted(ranked, key=lambda pair: -pair[0])]
        for ghost, (steps, losses) in self.ghosts.items():
            if len(steps) and len(self.lines) + len(self.ghosts) <= _MOST_LABELS:
                at = self.across(steps[-1]), self._inside(losses[-1])
                ends.append(EndLabel(*at, "earlier", self._ghost_style(ghost), about=_GHOST))
        return ends + self.hidden_labels(self.data.race.experiment)

    def _name_baselines(self, canvas: Canvas) -> None:
        baselines = self._baselines()
        for y, runs in baselines.items() if self.detailed else ():
            names = _baseline_names(runs, alone=len(baselines) == 1)
            if self.headlined and len(baselines) == 1:
                names = ["only guessing", "guessing"]
            if box := self._name_baseline(canvas, y, names):
                self.add_tooltip(
                    box, [*_baseline_lines(runs), "A run must get below it to do better."]
                )

    def _baselines(self) -> dict[float, list[ShownRun]]:
        """Group the runs by their baseline's height. Lines too close to tell apart are one."""
        low, high = self.y_axis.ends
        found: dict[float, list[ShownRun]] = {}
        for run in sorted((line.run for line in self.lines), key=lambda run: run.number):
            if run.baseline and low < self._heights(run.baseline) < high:
                y = float(self._inside(run.baseline))
                y = next((near for near in found if abs(near - y) < _UNSEEN * self.em), y)
                found.setdefault(y, []).append(run)
        return found

    def _name_baseline(self, canvas: Canvas, y: float, names: list[str]) -> QRectF | None:
        """Write the longest name that covers no curve, or failing that, no thick curve."""
        frame, gap = self.frame, 0.35 * self.em
        places = [
            (
                frame.left() + gap + share * (frame.width() - 2 * gap),
                y + side * distance,
                (share, 0.5 - side / 2),
            )
            for distance in (gap, 3 * gap)
            for side in (-1, 1)
            for share in (0.2, 1, 0.6, 0, 0.4, 0.8)
        ]
        for curves in (self.curves, self.curves[-len(self.lines) :]):
            segments = self.segment_boxes(curves)
            for text in names:
                for place in places:
                    if self.is_clear(canvas, canvas.box(text, *place), segments):
                        return canvas.write(text, *place, self.theme.muted, backed=True)
        return None

    def _name_incidents(self, canvas: Canvas) -> None:
        """Name each beside its band: clear of the curves if it can be, and the latest first."""
        if not (bands := self.incident_bands()):
            return
        frame, gap = self.frame, 0.3 * self.em
        thick, nothing = self.segment_boxes(self.curves[-len(self.lines) :]), np.empty((4, 0))
        obstacles = self.segment_boxes(self.curves), thick, nothing
        rows = np.arange(frame.bottom() - gap, frame.top() + self.em, -LINE * self.em).tolist()
        for mark, band in bands[: -_MOST_LABELS - 1 : -1]:
            sides = (
                (f"{mark.text} →", band.left() - gap, (1.0, 1.0)),
                (f"← {mark.text}", band.right() + gap, (0.0, 1.0)),
            )
            beside = [(text, (x, y, anchor)) for y in rows for text, x, anchor in sides]
            across = [(mark.text, (frame.center().x(), y, (0.5, 1.0))) for y in rows]
            tries = *product(obstacles, beside), *product(obstacles, across)
            for segments, (text, (x, y, anchor)) in tries:
                if self.is_clear(canvas, canvas.box(text, x, y, anchor), segments):
                    colour = self.theme.label_colour(self.incident_style(mark))
                    canvas.write(text, x, y, anchor, colour, backed=True)
                    break

    def _failures(self) -> list[tuple[Line, int, float]]:
        """List the failures on show, each with its step and its place on the axis."""
        failures = []
        for line in self.lines:
            step = line.run.history.failed_at()
            if step is not None:
                time = step * self.time.stretch(line.run.history.plan)
                if self.in_range(time):
                    failures.append((line, step, time))
        return failures

    def _mark_failures(self, canvas: Canvas) -> None:
        """A mark at the frame's top that would cover another goes below it."""
        em, top = self.em, self.frame.top()
        self._marks: list[QRectF] = []
        for (run, style, *_), step, time in self._failures():
            if never_learned(run.history):  # There is no moment to point at.
                continue
            box = around(self.across(time), self._inside(run.history.loss[step]), 0.45 * em)
            off_the_scale = box.center().y() <= top + 1
            while off_the_scale and any(map(box.intersects, self._marks)):
                box.translate(0, em)
            self._marks.append(box)
            x, y, verdict = box.center().x(), box.center().y(), run.history.verdict()
            canvas.verdict(x, y, verdict, style.colour)
            words = f"{run.tag} {verdict} at step {step:,}"
            if site := run.history.overflow():
                words += f": {overflow_labels(site)[0]}"
            self.add_tooltip(
                around(x, y, 0.6 * em), [words, f"loss {format_loss(run.history.loss[step])}"]
            )

    def _name_failures(self, canvas: Canvas) -> None:
        frame, em, failures = self.frame, self.em, self._failures()
        if len(failures) > _MOST_TAGS or frame.height() <= 8 * em:
            return
        for (run, style, *_), step, time in failures:
            name = self.end_names[run.number]
            if len(run.repeats) > 1:
                text = f"{name} {judged(run.repeats)}"
            elif never_learned(run.history):
                text = f"{name} never learned"
            else:
                text = f"{name} {run.history.verdict()} at step {step:,}"
                if text_width(self.theme, text, BOLD) > frame.width() - 2 * em:
                    text = f"{name} {run.history.verdict()}"
            x = self.across(time)
            side = float(x + text_width(self.theme, text, BOLD) > frame.right())
            places = [
                (x + away * em * (1 - 2 * side), frame.top() + LINE * em * row, (side, 0.0))
                for row in range(5)
                for away in (0.5, 1, 1.5, 2.5)
            ]
            clear = [
                place
                for place in places
                if not any(map(canvas.box(text, *place, BOLD).intersects, self._marks))
            ]
            colour = self.theme.label_colour(style)
            label = canvas.place(text, clear, colour, BOLD, True)
            if label and len(run.repeats) == 1 and (site := run.history.overflow()):
                below = label.right() if side else label.left(), label.bottom() + 1, (side, 0.0)
                for words in overflow_labels(site):
                    if frame.contains(canvas.box(words, *below)):
                        canvas.place(words, [below], colour, backed=True)
                        break

    def _mark_peaks(self, canvas: Canvas) -> None:
        frame = self.frame
        for steps, highest, style in self.peaks:
            words = [
                "a spike, off the scale",
                f"This run's loss reaches {format_loss(highest)}.",
            ]
            for x in np.unique(np.round(self.across(steps) / self.em)).tolist():
                box = around(x * self.em, frame.top(), 0.5 * self.em)
                if not any(map(box.intersects, self._marks)):
                    canvas.triangle(x * self.em, frame.top(), -0.35 * self.em, style.colour)
                    self.add_tooltip(box, words)

    def _name_peak(self, canvas: Canvas) -> None:
        frame = self.frame
        peak = max((highest for _, highest, _ in self.peaks), default=0)
        if peak and (self.theme.hints or self._heights(peak / 2) > self.y_axis.high):
            corners = [
                (frame.right(), frame.top() + 0.4 * self.em, (1.0, 0.0)),
                (frame.right(), frame.bottom() - 2, (1.0, 1.0)),
            ]
            canvas.place(
                f"▲ off the scale, up to {format_loss(peak)}",
                corners,
                self.theme.muted,
                backed=True,
            )

    def zoom(self, event: QWheelEvent, factor: float) -> Look:
        if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return super().zoom(event, factor)
        self.view_box.scaleBy(y=factor, center=self.view_box.mapSceneToView(event.position()))
        ends = self.view_box.viewRange()[1]
        losses = 10 ** np.clip(ends, -9, 30) if self.data.view.log else np.clip(ends, 0, 1e30)
        low, high = losses.tolist()
        return Look({"losses": (low, max(high, low * 1.001 + 1e-3))})

    def reading_at(self, pointer: QPointF) -> list[str]:
        if not self.frame.contains(pointer):
            return []
        race, lines = self.data.race, []
        for line in sorted(self.lines, key=lambda line: line.run.number):
            step = self.step_at(pointer, line.run.history.plan)
            if words := _loss_at(line.run, step):
                lines.append(f"{words}, at step {step:,}" if self.time.tokens else words)
            if line.held_out and (words := _validation_near(line.run, step)):
                lines.append(words)
        for ghost, history in race.ghosts.items():
            step = self.step_at(pointer, ghost.plan)
            if ghost in self.ghosts and ghost.start <= step < len(history):
                label = ghost_label(ghost, race.experiment.plans)
                lines.append(f"{label}: {format_loss(history.loss[step])}")
        marks = self.marks_at(pointer)
        for y, sharing in self._baselines().items():
            if abs(y - pointer.y()) < 0.4 * self.em:
                marks += _baseline_lines(sharing)
        return [f"loss {self.moment_at(pointer)}", *lines, *marks] if lines else marks


class LossStrip(LossChart):
    """The loss in small, under a picture of one step."""

    detailed = counts_tokens = False

    def set_time_axis(self) -> None:
        super().set_time_axis()
        self.x_axis = self.x_axis._replace(title="")
        self.make_room_for([f"step {self.data.race.time_span:,}"])
