"""A figure: charts with what words they need and, in a file, a title and a caption."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, NamedTuple

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QColor, QRegion
from PySide6.QtWidgets import QWidget

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import VIEWS, Export, Work
from normlab.engine.settings.table import Settings
from normlab.engine.training import textbook
from normlab.engine.training.verdicts import Verdict
from normlab.engine.wording import labels
from normlab.engine.wording.equations import LATER_TOKENS
from normlab.engine.wording.names import plain_block, plain_name
from normlab.gui.figures.equation_key import EquationKey, KeyedRun
from normlab.gui.look.canvas import LINE, PLAIN_TYPE, Canvas, Painted, Type, text_width, wrapped
from normlab.gui.look.mathematics import FormulaLine, formula_line
from normlab.gui.look.theme import Medium, Style, Theme, ink_on
from normlab.gui.plot_data import PlotData, is_its_equation, tags
from normlab.gui.plots.chart import Chart
from normlab.gui.plots.equations import equations_of

_TITLE = Type(1.25, bold=True)
_HEADLINES = [Type(scale, bold=True) for scale in (1.6, 1.45, 1.3, 1.15, 1)]  # the first that fits
_HEADLINE_EMS = 2 * LINE  # This height is kept, so that the charts stay put as the words change.
_KEY_SHARE = 0.4  # of the height: the most that the equations take


class Entry(NamedTuple):
    """A legend is a list of these entries."""

    text: str
    line: Style | None = None
    verdict: Verdict | None = None
    tile: QColor | None = None
    mark: Callable[[Canvas, float, float, QColor], None] | None = None

    @property
    def key_ems(self) -> float:
        """This much room is kept before the text, for its line or its mark."""
        if self.line:
            return 2.2
        return 1.3 if self.verdict or self.tile or self.mark else 0


def _without_equation(label: str, name: str, settings: Settings) -> str:
    """Take from a run's label what its equation shows."""
    rest = label.removeprefix(name).removeprefix(" · ")
    for shown in (plain_block(settings), LATER_TOKENS):
        rest = rest.removeprefix(shown).removeprefix(", ")
    return f"{name} · {rest}" if rest else name


class ChartPlace(NamedTuple):
    chart: type[Chart]
    ems: float = 0  # its height; the others share what is left


class Figure(Painted):
    """Subclasses name their charts in `places`, and say what the figure shows."""

    requested = Signal(object)
    show_in: ClassVar[str]  # the view that an exported figure opens in
    subject: ClassVar[str]
    varied: ClassVar[tuple[str, ...]] = ()  # settings that its legend leaves out
    columns = 1
    overlaid = False  # its runs' curves share one pair of axes
    under_headline = False  # a slide's, so it needs none of its own
    _labelled: tuple[Experiment, tuple[str, ...], list[str]] | None = None

    def __init__(
        self,
        data: PlotData,
        theme: Theme,
        parent: QWidget | None = None,
        export: Export | None = None,
    ) -> None:
        super().__init__(theme, parent)
        self.data, self.export = data, export
        self.charts: list[Chart] = []
        self._built: dict[type[Chart], Chart] = {}
        self._described: object = None  # all that the layout depends on, but for these words
        self._said = "", ""  # the headline and the note
        self._room = QRectF()  # for the charts
        self._words: list[tuple[Entry, float, float, Type]] = []
        self._key: EquationKey | None = None
        self._formula: tuple[FormulaLine, QRectF] | None = None  # with the panel behind it

    def places(self) -> list[ChartPlace]:
        raise NotImplementedError

    def source(self) -> Experiment:
        """Return the experiment whose results are drawn."""
        raise NotImplementedError

    def has_pretrained_runs(self) -> bool:
        return any(plan.settings.pretrained for plan in self.source().plans)

    def _run_labels(self, experiment: Experiment) -> list[str]:
        """They are kept, as a sweep asks at every frame and each compares all the settings."""
        varied = tuple(self.varied)
        if not (self._labelled and self._labelled[0] is experiment and self._labelled[1] == varied):
            self._labelled = experiment, varied, self.label_runs(experiment)
        return self._labelled[2]

    def label_runs(self, experiment: Experiment) -> list[str]:
        runs = range(len(experiment.plans))
        return [labels.plain_run_label(experiment, run, self.varied) for run in runs]

    def named(self) -> Experiment:
        """Return the experiment whose runs have the names that the charts show."""
        return self.source()

    def entries(self) -> list[Entry]:
        """Curves are labelled directly, so the legend lists only runs whose tags say too little."""
        experiment, named, entries = self.source(), self.named(), []
        styles = self.theme.styles(experiment.plans, self.data.view.highlight)
        run_labels = self._run_labels(experiment)
        keyed = self.shows_equations()
        for run, (tag, label) in enumerate(zip(tags(named), run_labels, strict=True)):
            name, numbered = plain_name(named.plans[run]), tag == f"#{run + 1}"
            named_by_hand = experiment.runs[run].name and self.theme.medium is Medium.SLIDE
            # Shades of one colour are told apart by their dashes, which only a legend shows.
            one_of_many = self.overlaid and experiment.plans[run].known_by and len(styles) > 2
            if keyed:
                label = _without_equation(label, name, experiment.plans[run].settings)
                if label == name and (not numbered or is_its_equation(name, named.plans[run])):
                    continue
            if run not in self.data.hidden(experiment) and (
                numbered or one_of_many or (label != name and not named_by_hand)
            ):
                entries.append(Entry(f"{tag} {label}" if numbered else label, styles[run]))
        return entries

    def shows_equations(self) -> bool:
        """Whether each run's equation is in the picture, so that no legend need give it."""
        swept = {"equation", "placement"} & {*self.varied}
        return self.data.has_typed_equations(self.source()) and not swept

    def keyed_runs(self) -> list[KeyedRun]:
        """List the runs whose equations stand above the charts."""
        experiment = self.source()
        if not self.shows_equations():
            return []
        runs = [
            run for run in range(len(experiment.plans)) if run not in self.data.hidden(experiment)
        ]
        equations = equations_of([experiment.plans[run].settings for run in runs])
        names = tags(self.named())
        styles = self.theme.styles(experiment.plans, self.data.view.highlight)
        return [
            KeyedRun(
                "" if is_its_equation(names[run], experiment.plans[run]) else names[run],
                styles[run],
                equation,
            )
            for run, equation in zip(runs, equations, strict=True)
        ]

    def headline(self) -> str:
        """Say what the picture shows now. It stands on top, on screen and in files."""
        return ""

    def note(self) -> str:
        return ""

    def hint(self) -> str:
        return ""

    def caption(self) -> str:
        return labels.caption(self.source(), self.varied)

    def topic(self) -> str:
        """A figure whose subject depends on the view overrides this."""
        return self.subject

    def usual_title(self) -> str:
        scripted = any(plan.settings.scripted for plan in self.source().plans)
        subject = f"{self.topic()}, {textbook.LABEL}" if scripted else self.topic()
        return " · ".join(filter(None, [self.source().title, subject]))

    def recipe(self) -> Experiment:
        """Return the experiment that an export carries, to repeat this figure."""
        step = self.data.step if VIEWS[self.show_in].work is Work.RACE else 0
        view = replace(self.data.view, show=self.show_in, step=step)
        return replace(self.source(), view=view, export=self.export)

    def refresh(self) -> None:
        self.lay_out()
        for chart in self.charts:
            chart.refresh()

    def lay_out(self) -> None:
        """Bring the words up to date, and give the charts the room that is left."""
        data, places, said = self.data, self.places(), (self.headline(), self.note())
        view = replace(data.view, cursor=None, step=None, steps=())
        described = self.source(), view, places, self.size(), data.sweep, self.shows_equations()
        if (described, said) == (self._described, self._said):
            return
        self.setAccessibleDescription(" ".join(said).strip())
        room = self._place_words(*said)
        if (described, room) == (self._described, self._room):
            # A sweep's count changes at every frame, and is no reason to paint the charts twice.
            self.update(QRegion(self.rect()).subtracted(QRegion(room.toRect())))
        else:
            self._place_charts(places, room)
            self.update()
        self._described, self._said, self._room = described, said, room

    def _place_words(self, headline: str, note: str) -> QRectF:
        theme, export, em = self.theme, self.export, self.theme.font_px
        margin = 0.7 * em if theme.exporting else 0
        width, y, self._words = self.width() - 2 * margin, margin, []

        def add(text: str, top: float, kind: Type = PLAIN_TYPE) -> float:
            for line in wrapped(theme, text, width, kind):
                self._words.append((Entry(line), margin, top, kind))
                top += LINE * theme.px(kind.scale)
            return top

        if export:
            y = add(self.usual_title() if export.title is None else export.title, y, _TITLE)
        if headline:
            fitting = (kind for kind in _HEADLINES if text_width(theme, headline, kind) < width)
            y = max(add(headline, y, next(fitting, _HEADLINES[-1])), y + _HEADLINE_EMS * em)
        y = self._place_formula(QRectF(margin, y, width, 0))
        key_room = QRectF(margin, y, width, _KEY_SHARE * self.height())
        self._key = EquationKey(self.keyed_runs(), theme, key_room)
        x, y = 0.0, self._key.bottom
        for entry in self.entries():
            key = entry.key_ems * em
            for line in wrapped(theme, entry.text, width - key):
                if x and x + key + text_width(theme, line) > width:
                    x, y = 0, y + LINE * em
                self._words.append((entry._replace(text=line), margin + x + key, y, PLAIN_TYPE))
                x, entry = x + key + text_width(theme, line) + 1.1 * em, Entry("")
        if x:
            y += LINE * em
        y = add(f"{note} {self.hint() if theme.hints else ''}".strip(), y)
        caption = self.caption() if export and export.caption else ""
        bottom = self.height() - margin - LINE * em * len(wrapped(theme, caption, width))
        add(caption, bottom)
        if caption:
            bottom -= 0.3 * em
        return QRectF(margin, y + 0.2 * em, width, max(1, bottom - y - 0.2 * em))

    def _place_formula(self, room: QRectF) -> float:
        """Centre the view's formula at the top of `room`, and return where the rest begins."""
        em, self._formula = self.theme.font_px, None
        if not self.data.view.formula:
            return room.top()
        line = formula_line(self.data.view.formula, self.theme, room.width() - 1.6 * em)
        panel = QRectF(0, room.top() + 0.1 * em, line.width + 1.6 * em, line.height + 0.6 * em)
        panel.moveLeft(room.center().x() - panel.width() / 2)
        self._formula = line, panel
        return panel.bottom() + 0.2 * em

    def _place_charts(self, places: list[ChartPlace], room: QRectF) -> None:
        for chart, _ in places:
            if chart not in self._built:
                self._built[chart] = chart(self.data, self.theme, self)
                self._built[chart].requested.connect(self.requested)
        self.charts = [self._built[chart] for chart, _ in places]
        for each in self._built.values():
            each.setVisible(each in self.charts)
        boxes = self.chart_boxes(places, room)
        for each, box in zip(self.charts, boxes, strict=True):
            each.lowest = not any(
                other.top() > box.top() and other.left() == box.left() for other in boxes
            )
            each.setGeometry(box.toRect())
            each.refresh()

    def chart_boxes(self, places: list[ChartPlace], room: QRectF) -> list[QRectF]:
        """Share the room out in rows of `columns` charts."""
        fixed = [min(ems * self.theme.font_px, 0.3 * room.height()) for _, ems in places]
        share = (room.height() - sum(fixed)) / math.ceil(fixed.count(0) / self.columns)
        top, width, boxes = room.top(), room.width() / self.columns, []
        for index, height in enumerate(fixed):
            left = room.left() + index % self.columns * width
            boxes.append(QRectF(left, top, width, height or share))
            if index % self.columns == self.columns - 1:
                top += height or share
        return boxes

    def paint(self, canvas: Canvas) -> None:
        em, theme = canvas.em, self.theme
        if self._formula:
            line, panel = self._formula
            canvas.rounded(panel, theme.panel)
            line.paint(canvas, panel.left() + 0.8 * em, panel.top() + 0.25 * em, theme.ink)
        if self._key:
            self._key.paint(canvas)
        for entry, x, y, kind in self._words:
            colour = None if kind.bold else theme.muted
            middle = canvas.write(entry.text, x, y, (0, 0), colour, kind).center().y()
            if entry.line:
                canvas.line(entry.line, (x - 2 * em, middle), (x - 0.5 * em, middle))
            if entry.mark:
                entry.mark(canvas, x - 0.75 * em, middle, theme.ink)
            if entry.tile:
                canvas.rounded(QRectF(x - 1.3 * em, y, 1.1 * em, 1.1 * em), entry.tile)
            if entry.verdict:
                ink = theme.ink
                if entry.tile:
                    ink = ink_on(entry.tile)
                canvas.verdict(x - 0.75 * em, middle, entry.verdict, ink)
