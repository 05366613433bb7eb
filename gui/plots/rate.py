"""The learning-rate strip: the plan dotted, the part already trained solid, and ghosts grey."""

from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.model.buffers import Array
from normlab.engine.training.history import History
from normlab.engine.wording.labels import ghost_label
from normlab.engine.wording.plain_numbers import decimal
from normlab.gui.look.canvas import Canvas, text_width
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import ShownRun
from normlab.gui.plots.axes_chart import EndLabel
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.items import ChartRule
from normlab.gui.plots.scales import log10
from normlab.gui.plots.time_chart import TimeChart

_RATE = "The learning rate sets how far each step moves the weights."


@lru_cache(maxsize=32)
def _planned(plan: RunPlan, start: int, stop: int) -> tuple[Array, Array]:
    """Return steps and rates, with both sides of every change."""
    last = min(stop, plan.settings.steps - 1)
    corners = [plan.settings.warmup, *(change.step for change in plan.changes)]
    early = np.geomspace(1, max(last, 1), 20)
    wanted = np.concatenate([np.linspace(start, last, 60), corners, np.subtract(corners, 1), early])
    within = np.clip(wanted.astype(int), min(start, last), last)
    steps = np.array(sorted(set(within.tolist())))  # `np.unique` would import numpy.ma at launch.
    rates = [plan.rate_at(step) for step in steps.tolist()]
    return steps, np.maximum(rates, 1e-308)  # 0 has no logarithm


def rate_varies(experiment: Experiment) -> bool:
    return any(
        plan.settings.warmup
        or plan.settings.schedule != "constant"
        or any(change.key == "lr" for change in plan.changes)
        for plan in (*experiment.plans, *(ghost.plan for ghost in experiment.ghosts))
    )


class RateChart(TimeChart):
    title = "Learning-rate plot"
    counts_tokens = True
    _above: TimeChart | None = None

    def _link(self) -> None:
        """Share the time axis of a chart right above, so that a step is at one place in both."""
        column = (
            chart
            for chart in self.parentWidget().findChildren(TimeChart)
            if not chart.isHidden() and (chart.x(), chart.width()) == (self.x(), self.width())
        )
        above = next((chart for chart in column if chart.y() < self.y()), None)
        if above is not self._above:
            if self._above:
                self._above.linked_margin = 0
            self._above = above
            self.view_box.setXLink(above and above.view_box)
        if above:
            self.right = above.right

    def set_ranges(self) -> None:
        if self._above:
            self._above.set_ranges()
            self.view_box.linkedXChanged()
            self.view_box.setYRange(*self.y_axis.ends, padding=0)
        else:
            super().set_ranges()

    def left_margin(self) -> float:
        margin = super().left_margin()
        if above := self._above:
            if above.linked_margin != margin:
                above.linked_margin = margin
                above.refresh()
            margin = above.frame.left()
        return margin

    def rated_runs(self) -> list[ShownRun]:
        """List the runs whose rates are drawn."""
        return self.data.runs()

    def _rates(self, plan: RunPlan, until: int | None = None) -> tuple[Array, Array]:
        """Return places on the time axis, and rates."""
        start, stop = self.steps_on_show(plan)
        steps, rates = _planned(plan, start, stop if until is None else min(until, stop))
        return steps * self.time.stretch(plan), rates

    def plot(self) -> None:
        self.set_time_axis()
        self._link()
        data, theme = self.data, self.theme
        runs, styles = self.rated_runs(), self.styles(data.race.experiment)
        planned = [self._rates(run.history.plan) for run in runs]
        ghosts = [self._rates(ghost.plan, ghost.stop) for ghost in data.race.ghosts]
        rates = log10(np.concatenate([rates for _, rates in (*planned, *ghosts)]))
        self._floor = rates[rates > -300].min(initial=rates.max())  # a rate of 0 is drawn here
        margin = max(0.25, 0.1 * (rates.max() - self._floor))
        ticks = [(end, decimal(10**end)) for end in (rates.max(), self._floor) if abs(end) < 300]
        title = "learning rate" if data.view.plain else "rate"
        self.y_axis = Axis(
            title, self._floor - margin, rates.max() + margin, True, ticks=ticks, about=_RATE
        )
        for steps, rates in {np.array(line).tobytes(): line for line in ghosts}.values():
            self.curve(steps, rates, Style(theme.faded(theme.ink, 0.4), weight=0.5))
        lines: dict[bytes, tuple[History, tuple[Array, Array], Style]] = {}
        for run, line in zip(runs, planned, strict=True):
            key, history, style = np.array(line).tobytes(), run.history, styles[run.number]
            if key in lines:  # runs with the same rates share a line, in no run's colour
                history, style = max(history, lines[key][0], key=len), Style(theme.ink)
            lines[key] = history, line, style
        self._heads: list[tuple[float, float, str, Style]] = []
        for history, (steps, rates), style in lines.values():
            self.curve(steps, rates, Style(theme.faded(style.colour, 0.6), (2, 3), 0.3), False)
            # The next step's rate, so that a new one shows at once, unless the view ends here.
            ended = history.finished or len(history) == data.view.step
            start, stop = self.steps_on_show(history.plan)
            newest = len(history) - 1 if ended else len(history)
            head = min(max(newest, 0), stop)
            time = head * self.time.stretch(history.plan)
            rate, done = history.plan.rate_at(head), steps < time
            height = max(float(log10(rate)), self._floor)
            self.curve(
                [*steps[done], time],
                [*rates[done], 10**height],
                style._replace(weight=0.7),
                not data.status,
            )
            if head >= start:
                self._heads.append((min(time, self.x_axis.high), height, decimal(rate), style))

    def rules(self) -> list[ChartRule]:
        return [*self.change_rules(), *self.cursor_rules()]

    def annotate(self, canvas: Canvas) -> None:
        by_rate: dict[str, EndLabel] = {}
        for step, height, text, style in self._heads:
            style = Style(self.theme.ink) if text in by_rate else style
            by_rate[text] = EndLabel(self.across(step), self.up(height), text, style, about=_RATE)
        self.label_ends(canvas, list(by_rate.values()))
        if text_width(self.theme, title := self.y_axis.title) > canvas.height:  # too tall to stand
            place = self.frame.right(), self.frame.center().y(), (1.0, 0.5)
            canvas.place(title, [place], self.theme.muted, backed=True)

    def reading_at(self, pointer: QPointF) -> list[str]:
        if not self.frame.contains(pointer):
            return []
        experiment = self.data.race.experiment
        plans = {run.tag: run.history.plan for run in self.rated_runs()}
        for ghost in experiment.ghosts:
            if ghost.start <= self.step_at(pointer, ghost.plan) < ghost.stop:
                plans[ghost_label(ghost, experiment.plans)] = ghost.plan
        rates = {
            name: decimal(plan.rate_at(step), 3)
            for name, plan in plans.items()
            if (step := self.step_at(pointer, plan)) < plan.settings.steps
        }
        lines = [f"{name}: {rate}" for name, rate in rates.items()]
        distinct = set(rates.values())
        all_rated = len(self.rated_runs()) == len(self.data.runs())
        if all_rated and len(lines) == len(plans) > 1 and len(distinct) == 1:
            lines = [f"{distinct.pop()} for every run"]
        marks = self.marks_at(pointer)
        return [f"learning rate {self.moment_at(pointer)}", *lines, *marks] if lines else marks
