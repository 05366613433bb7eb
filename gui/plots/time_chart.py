"""Charts over training steps. They share their margins, their time axis and one cursor."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QWheelEvent

from normlab.engine.experiments.plan import Change, RunPlan
from normlab.engine.experiments.time_scale import TimeScale
from normlab.engine.wording.names import changed_value, difference, named_keys, plain_phrase
from normlab.gui.look.canvas import BOLD, LINE, Canvas, text_width
from normlab.gui.look.theme import Style
from normlab.gui.plot_data import Look, tags
from normlab.gui.plots.axes_chart import AxesChart
from normlab.gui.plots.axis import Axis, Ticks
from normlab.gui.plots.incident_marks import IncidentMark, incident_marks
from normlab.gui.plots.items import ChartRule

_WHEEL_ZOOM = 0.8  # for one notch
_STEP = "A step is one update of the weights. Drag to look back, and scroll to zoom."
_TOKENS = "Each step reads batch × context tokens. Drag to look back, and scroll to zoom."
_WIDEST_NAMES = 0.3  # of the chart
_LEAST_BAND = 0.3  # ems, so that a single step shows


class TimeChart(AxesChart):
    """Dragging moves the cursor, dragging with the right button pans, and the wheel zooms."""

    _grabbed: float | None = None  # the step under the pointer as a drag began

    clips_to_view = True
    counts_tokens = False  # if the view asks for it
    time = TimeScale()
    least_left = 5.4  # ems of margin, so that the plot holds still as its ticks change
    linked_margin = 0.0  # the left margin that a linked chart needs

    def left_margin(self) -> float:
        return max(super().left_margin(), self.linked_margin)

    def set_time_axis(self) -> None:
        data, experiment = self.data, self.data.race.experiment
        by_tokens = self.counts_tokens and data.view.by_tokens
        self.time = TimeScale.in_tokens(experiment) if by_tokens else TimeScale()
        (start, stop), self.left = data.time_range, self.least_left * self.em
        self._described = any(map(named_keys, experiment.plans))
        self.end_names = self._end_names()
        self.make_room_for(self.end_text(name, "8.88") for name in [*self.end_names, "pre"])
        title, about = "step", _STEP
        if self.time.tokens:
            title, about = "tokens seen", _TOKENS
            if not data.view.steps:  # A run with large batches may be ahead of the steps' axis.
                ahead = (len(h) * self.time.stretch(h.plan) for h in data.race.histories)
                stop = max(stop, *map(math.floor, ahead))
        title = title if self.lowest and self.height() > 6 * self.em else ""
        ticks: Ticks | None = None if self.lowest else []
        self.x_axis = Axis(title, start, stop, False, True, ticks, about, self.time.tokens)

    def _end_names(self) -> list[str]:
        """Return the runs' tags. A narrow chart leaves out a kind that they all share."""
        experiment = self.data.race.experiment
        names, plans = tags(experiment), experiment.plans
        widest = max(text_width(self.theme, f"{name} 8.88", BOLD) for name in names)
        one_kind = len({plan.name.split(" ")[0] for plan in plans}) == 1
        if widest > _WIDEST_NAMES * self.width() and one_kind:
            return [
                difference(plan) if named_keys(plan) else name
                for plan, name in zip(plans, names, strict=True)
            ]
        return names

    def end_text(self, name: str, number: str) -> str:
        """A colon parts the number from one in a description, as in "rate 0.01: 2.36"."""
        return f"{name}: {number}" if self._described else f"{name} {number}"

    def steps_on_show(self, plan: RunPlan) -> tuple[int, int]:
        stretch = self.time.stretch(plan)
        return math.floor(self.x_axis.low / stretch), math.ceil(self.x_axis.high / stretch)

    def step_at(self, pointer: QPointF, plan: RunPlan | None = None) -> int:
        stretch = self.time.stretch(plan) if plan else self.time.lead
        return max(0, round(self.x_at(pointer) / stretch))

    def moment_at(self, pointer: QPointF) -> str:
        if self.time.tokens:
            tokens = self.step_at(pointer) * self.time.lead * self.time.tokens
            return f"after about {tokens:,.0f} tokens"
        return f"at step {self.step_at(pointer):,}"

    def in_range(self, time: float) -> bool:
        return self.x_axis.low <= time <= self.x_axis.high

    def _changes(self) -> list[tuple[float, Change]]:
        """List the changes in order, each with its place on the axis."""
        plans = self.data.race.experiment.plans
        return sorted({(c.step * self.time.stretch(p), c) for p in plans for c in p.changes})

    def _cursors(self) -> list[float]:
        """The cursor is at one step, which by tokens has a place for each size of batch."""
        if (cursor := self.data.view.cursor) is None:
            return []
        if not self.time.tokens:
            return [cursor]
        plans = (run.history.plan for run in self.data.runs())
        return sorted({cursor * self.time.stretch(p) for p in plans if cursor <= p.settings.steps})

    def marks_at(self, pointer: QPointF) -> list[str]:
        """Describe the upright lines under the pointer."""

        def near(time: float) -> bool:
            return bool(abs(self.across(time) - pointer.x()) < 0.4 * self.em)

        changes = dict.fromkeys(change for time, change in self._changes() if near(time))
        lines = [
            f"changed at step {step:,}: {plain_phrase(key, value)}" for step, key, value in changes
        ]
        lines += [
            f"at step {mark.step:,}: {mark.text}"
            for mark, band in self.incident_bands()
            if near(mark.start) or band.left() <= pointer.x() <= band.right()
        ]
        if any(map(near, self._cursors())):
            lines.append(f"the cursor, at step {self.data.view.cursor:,}")
        return lines

    def incident_bands(self) -> list[tuple[IncidentMark, QRectF]]:
        """List the incidents on show, each with the strip of the frame that it covers."""
        frame, bands = self.frame, []
        for mark in incident_marks(self.data, self.time):
            if mark.start <= self.x_axis.high and mark.stop > self.x_axis.low:
                left = self.across(mark.start)
                width = max(self.across(mark.stop) - left, _LEAST_BAND * self.em)
                bands.append((mark, QRectF(left, frame.top(), width, frame.height()) & frame))
        return bands

    def incident_style(self, mark: IncidentMark) -> Style:
        if mark.sole_run is None:
            return Style(self.theme.ink)
        return self.styles(self.data.race.experiment)[mark.sole_run]

    def underlay(self, canvas: Canvas) -> None:
        for mark, band in self.incident_bands():
            shade = QColor(self.incident_style(mark).colour)
            shade.setAlpha(45)
            canvas.paint_with(shade).drawRect(band)

    def change_rules(self) -> list[ChartRule]:
        times = (time for time, _ in self._changes() if self.in_range(time))
        apart = {round(self.across(time) / 6): time for time in times}
        return [ChartRule(time, Style(self.theme.muted, (1, 3), 0.35)) for time in apart.values()]

    def cursor_rules(self, style: Style | None = None) -> list[ChartRule]:
        style = style or Style(self.theme.ink, weight=0.5)
        return [
            ChartRule(at, style)
            for at in self._cursors()
            if self.theme.cursor and self.in_range(at)
        ]

    def name_changes(self, canvas: Canvas) -> None:
        for time, (_, key, value) in self._changes()[:12]:
            if key != "lr" and self.in_range(time):  # the rate has a strip of its own
                x, y = self.across(time) + 0.3 * self.em, self.frame.bottom()
                places = [(x, y - (0.2 + row * LINE) * self.em, (0.0, 1.0)) for row in range(3)]
                name = "experiment: gradient factor" if key == "gradient_factor" else key
                canvas.place(
                    f"{name} {changed_value(key, value)}", places, self.theme.muted, backed=True
                )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        self._grabbed = None if self.target_at(event.position()) else self.x_at(event.position())
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if self._grabbed is None or not event.buttons():
            return
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.requested.emit(Look({"cursor": self.step_at(event.position())}))
        else:
            self.view_box.translateBy(x=self._grabbed - self.x_at(event.position()))
            self._ask_for(self.steps_in_view())

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._ask_for(self.zoom(event, _WHEEL_ZOOM ** (event.angleDelta().y() / 120)))

    def zoom(self, event: QWheelEvent, factor: float) -> Look:
        self.view_box.scaleBy(x=factor, center=self.view_box.mapSceneToView(event.position()))
        if sideways := event.angleDelta().x():
            self.view_box.translateBy(x=-sideways / 1200 * self.view_box.viewRect().width())
        return self.steps_in_view()

    def steps_in_view(self) -> Look:
        return Look({"steps": tuple(self.view_box.viewRange()[0])})

    def _ask_for(self, look: Look) -> None:
        """The workspace has the last word on the range, and every chart then shows that."""
        self.set_ranges()
        self.requested.emit(look)
