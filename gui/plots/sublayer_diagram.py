"""One sublayer's diagram, whose four sockets can be clicked."""

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from normlab.engine.model.wiring import NormSpec
from normlab.engine.wording.parts import DrawnParts
from normlab.engine.wording.sublayers import Variant, effect, kind_of, norm_name
from normlab.gui.look.canvas import PLAIN_TYPE, Canvas, Type, text_width
from normlab.gui.look.theme import NORM_COLOUR, Medium, Style
from normlab.gui.plot_data import SocketClick, tags
from normlab.gui.plots.chart import Chart, Target
from normlab.gui.plots.hover import around
from normlab.gui.plots.wiring import BRIEF_NAMES, paint_inner_norm

# These are shares of the diagram's width.
_FORK, _BRANCH, _SUM = 0.06, 0.39, 0.73
_SOCKETS = {"in": 0.17, "branch": 0.61, "skip": 0.17, "out": 0.87}
_PLACES = {
    "in": "before the branch",
    "branch": "after the branch",
    "skip": "on the skip path",
    "out": "after the sum",
}


class SublayerDiagram:
    """The skip path runs along the top, with the branch below it."""

    def __init__(self, chart: Chart, canvas: Canvas, box: QRectF, run: int, variant: Variant):
        experiment, em = chart.data.experiment, canvas.em
        self._chart, self._canvas, self._box = chart, canvas, box
        self._run, self._variant, self._wiring = run, variant, variant.shape
        self._settings, self._style = experiment.plans[run].settings, chart.styles(experiment)[run]
        hidden = chart.data.hidden(experiment)
        beside = [plan.settings for i, plan in enumerate(experiment.plans) if i not in hidden]
        self._named = DrawnParts(self._settings, beside)
        self._tag = ", ".join(filter(None, [tags(experiment)[run], variant.where]))
        self._scale = max(1, min(1.4, box.height() / (7.4 * em), box.width() / (30 * em)))
        self._unit = min(1.6 * self._scale * em, 0.42 * box.height())  # the height of a part
        self._skip_y, self._branch_y = (box.top() + at * box.height() for at in (0.32, 0.76))
        if not self._wiring.skip:  # All that is left stands in one line.
            self._skip_y = self._branch_y = box.top() + 0.56 * box.height()
        self._wire = Style(canvas.theme.ink, weight=0.5)

    def _at(self, share: float) -> float:
        return self._box.left() + share * self._box.width()

    def paint(self) -> None:
        if self._wiring.skip:
            self._paint_loop()
        self._paint_stream()
        if self._wiring.skip:
            self._paint_sum()
        self._paint_branch()
        filled = {
            socket: self._paint_socket(socket)
            for socket in _SOCKETS
            if socket != "skip" or self._wiring.skip
        }
        self._write_on_stream()
        self._write_factors()
        for socket, place in filled.items():
            if (spec := self._wiring.norm_at(socket)) and not spec.gain:
                self._write_near("no gain", place.center().x(), place)

    def _paint_loop(self) -> None:
        fork, join, top, bottom = self._at(_FORK), self._at(_SUM), self._skip_y, self._branch_y
        self._canvas.line(self._wire, (fork, top), (fork, bottom), (join, bottom), (join, top))

    def _paint_stream(self) -> None:
        canvas, y, unit, colour = self._canvas, self._skip_y, self._unit, self._style.colour
        neck = self._at(0.97)
        canvas.line(Style(colour, weight=2.2 * self._scale), (self._at(0.01), y), (neck, y))
        canvas.fill(colour, (neck, y - 0.45 * unit), (self._at(1), y), (neck, y + 0.45 * unit))
        words = [f"{self._tag}, no skip path", "Each token must pass through the branch."]
        if self._wiring.skip:
            weight = self._variant.factor("skip").replace("× ", ", times ")
            words = [
                f"{self._tag}, the skip path",
                f"It carries each token past the branch{weight}.",
            ]
        strip = QRectF(self._box.left(), y - unit, self._box.width(), 1.5 * unit)
        self._chart.add_tooltip(strip, words)

    def _paint_sum(self) -> None:
        canvas, x, y, radius = self._canvas, self._at(_SUM), self._skip_y, 0.45 * self._unit
        canvas.paint_with(canvas.theme.panel, self._wire).drawEllipse(QPointF(x, y), radius, radius)
        canvas.write("+", x, y, (0.5, 0.5), kind=Type(self._scale))
        self._chart.add_tooltip(
            around(x, y, self._unit / 2),
            [f"{self._tag}, the sum", "The branch's result is added to the skip path."],
        )

    def _part(self, share: float, y: float, width: float) -> QRectF:
        return QRectF(self._at(share) - width / 2, y - self._unit / 2, width, self._unit)

    def _paint_branch(self) -> None:
        canvas, theme, plain = self._canvas, self._canvas.theme, self._chart.data.view.plain
        box = self._part(_BRANCH, self._branch_y, 0.26 * self._box.width())
        result = "what to add to each token" if self._wiring.skip else "each token anew"
        self._chart.add_tooltip(
            QRectF(self._at(_FORK), box.top(), self._at(_SUM) - self._at(_FORK), box.height()),
            [f"{self._tag}, the branch", f"Attention or an MLP works out {result}."],
        )
        canvas.rounded(box, theme.panel, self._wire)
        if self._named.has_qk_norm(self._variant):
            box.setRight(self._paint_qk_norm(box).left())
        name, own_parts = "branch" if plain else "F", self._named.in_branch(self._variant)
        kinds = {"attention": "attention", "the MLP": "MLP"}.get(self._variant.where)
        kinds = own_parts or kinds or "attention or MLP"
        fitting = [
            words
            for words in (f"{name}: {kinds}", own_parts, name)
            if words and text_width(theme, words) + 0.3 * canvas.em < box.width()
        ]
        written = fitting[0] if fitting else "F"
        canvas.write(written, *box.center().toTuple(), (0.5, 0.5))
        has_room = self._box.bottom() - box.bottom() > 0.85 * canvas.em
        if (plain or own_parts) and kinds not in written and has_room:
            canvas.place(kinds, [(self._at(_BRANCH), box.bottom() + 2, (0.5, 0))])

    def _paint_qk_norm(self, branch: QRectF) -> QRectF:
        roomy = text_width(self._canvas.theme, "QK-norm") < 0.4 * branch.width()
        place = paint_inner_norm(self._canvas, branch, "QK-norm" if roomy else "QK", self._wire)
        self._chart.add_tooltip(
            place, [f"{self._tag}, QK-norm", "Attention rescales its queries and keys."]
        )
        return place

    def _paint_socket(self, socket: str) -> QRectF:
        canvas, theme, where = self._canvas, self._canvas.theme, _PLACES[socket]
        y = self._skip_y if socket in ("skip", "out") else self._branch_y
        width = min(0.16 * self._box.width(), 5.8 * self._scale * canvas.em)
        spec = self._wiring.norm_at(socket)
        if spec and (spec.kind != "norm" or self._named.norm(spec) in BRIEF_NAMES):
            width = min(0.175 * self._box.width(), 6.2 * self._scale * canvas.em)
        place = self._part(_SOCKETS[socket], y, width)
        if socket == "out" and not self._wiring.skip:
            where = "at the end"
        self._chart.targets.append(
            Target(place, SocketClick(self._run, socket, self._variant.last))
        )
        words = [f"{self._tag}, no norm {where}", "Click to put one here."]
        if spec:
            what = "a norm" if spec.kind == "norm" else norm_name(spec, self._settings)
            gain = "" if spec.gain else ", and has no gain or bias"
            does = f"It {effect(kind_of(spec, self._settings))}{gain}. Click to take it out."
            words = [f"{self._tag}, {what} {where}", does]
            canvas.rounded(place, QColor(NORM_COLOUR), self._wire)
            name, kind = self._fitting_name(spec, width)
            canvas.write(name, place.center().x(), y, (0.5, 0.5), QColor("black"), kind)
        elif theme.medium is Medium.DESK:
            canvas.rounded(place, None, Style(theme.muted, (3, 3), 0.3))
        if self._variant.where:
            words.append("A click changes this socket in every sublayer.")
        self._chart.add_tooltip(place, words)
        return place

    def _fitting_name(self, spec: NormSpec, width: float) -> tuple[str, Type]:
        name = self._named.norm(spec)
        for kind in (Type(self._scale), PLAIN_TYPE, Type(0.85)):
            if text_width(self._canvas.theme, name, kind) < width - 4:
                return name, kind
        return BRIEF_NAMES.get(name, name), PLAIN_TYPE

    def _write_on_stream(self) -> None:
        canvas, where = self._canvas, self._variant.where
        words = f"skip path {self._variant.factor('skip')}".strip()
        y = self._skip_y - 0.35 * self._scale * canvas.em
        if not self._wiring.skip:
            words, y = "no skip path", self._skip_y - self._unit / 2 - 2
        colour = canvas.theme.label_colour(self._style)
        room = (_SUM - _SOCKETS["skip"] - 0.08) * self._box.width() - self._unit / 2
        if where and text_width(canvas.theme, f"{where}: {words}") < room:
            words = f"{where}: {words}"
        elif where:
            words = (
                where if words == "skip path" else f"{where}: {words.removeprefix('skip path ')}"
            )
        above = self._at(0.47 if where else _BRANCH), y, (0.5, 1.0)
        if not canvas.place(words, [above], colour) and words != "skip path":
            below = self._at(0.45), self._skip_y, (0.5, 0.5)
            canvas.place(words, [below], colour, backed=True)

    def _write_factors(self) -> None:
        """Each stands by the stretch of wire on which it acts."""
        line = self._part(_BRANCH, self._branch_y, self._box.width())
        gate = "× gate" if self._wiring.rezero else ""
        if on_input := self._variant.factor("scale"):
            self._write_near(f"input {on_input}", self._at(0.3), line)
        if on_result := f"{self._variant.factor('branch')} {gate}".strip():
            x, canvas = self._at(_SUM), self._canvas
            beside = x + 0.3 * canvas.em, self._branch_y + 0.1 * canvas.em, (0.0, 0.5)
            fits = beside[0] + text_width(canvas.theme, on_result) < self._box.right()
            if not (self._wiring.skip and fits and canvas.place(on_result, [beside])):
                self._write_near(on_result, x, line)

    def _write_near(self, text: str, x: float, part: QRectF) -> None:
        """Write below a part if there is room, or else above it."""
        places = [(x, part.bottom() + 1, (0.5, 0.0)), (x, part.top() - 1, (0.5, 1.0))]
        if part.bottom() + 0.8 * self._canvas.em > self._box.bottom():
            places = places[1:]
        self._canvas.place(text, places, backed=True)
