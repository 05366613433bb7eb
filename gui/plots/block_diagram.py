"""Each run's sublayer, drawn from its placement's own row. Its three sockets can be clicked."""

import math

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from normlab.engine.model.architectures import PLAIN
from normlab.engine.model.wiring import has_final_norm
from normlab.engine.settings.table import Settings
from normlab.engine.training import textbook
from normlab.engine.wording.names import setting_in_words
from normlab.gui.look.canvas import LINE, Canvas, Type, text_width, wrapped
from normlab.gui.look.theme import NORM_COLOUR, Medium, Style
from normlab.gui.plot_data import SocketClick, tags
from normlab.gui.plots.chart import Target
from normlab.gui.plots.hover import around
from normlab.gui.plots.parts_table import offer_switch
from normlab.gui.plots.run_panels import RunPanels

_FORK, _SUM = 0.06, 0.73  # shares of a diagram's width
_SOCKETS = {"in": 0.17, "branch": 0.61, "out": 0.87}
_SOCKET_PLACES = {"in": "before the branch", "branch": "after the branch", "out": "after the sum"}
_NARROWEST = 19  # ems


def describe_wiring(settings: Settings) -> str:
    """Say what the drawing of the last sublayer leaves out."""
    rows, notes = settings.wirings, []
    if settings.scripted:
        notes.append(f"Not trained: {textbook.LABEL}.")
    if others := sum(row.sockets != rows[-1].sockets for row in rows):
        blocks = "Block 1" if others == 2 else f"Blocks 1–{others // 2}"
        notes.append(f"{'The first sublayer' if others == 1 else blocks}: {rows[0].equation()}.")
    elif rows[0].scale != rows[-1].scale:
        notes.append("The scale is 1/√ℓ in block ℓ.")
    if rows[-1].init_scale != 1:
        notes.append(f"F starts with weights × {rows[-1].init_scale:.2f}.")
    parts = [key for key in PLAIN if key not in ("placement", "qk_norm_over")]
    if unusual := [
        setting_in_words(settings, key) for key in parts if getattr(settings, key) != PLAIN[key]
    ]:
        notes.append(f"With {', '.join(unusual)}.")
    if has_final_norm(rows):
        notes.append("A final norm follows the stack.")
    return " ".join(notes)


class BlockDiagrams(RunPanels):
    title = "Block diagrams"

    def prepare(self) -> None:
        self._hidden = self.data.hidden(self.data.experiment)

    def annotate(self, canvas: Canvas) -> None:
        experiment, em = self.data.experiment, self.em
        runs = [run for run in range(len(experiment.plans)) if run not in self._hidden]
        room = offer_switch(self, canvas)
        switches, self.targets = self.targets, []
        widest = max(1, min(3, int(canvas.width / (_NARROWEST * em))))
        columns = min(widest, math.ceil(len(runs) / max(1, int(room / (8 * em)))))
        width = (canvas.width + em) / columns
        height = room / math.ceil(len(runs) / columns)
        for place, run in enumerate(runs):
            box = QRectF(
                place % columns * width, place // columns * height, width - em, height - 0.4 * em
            )
            self._paint_diagram(canvas, box, run)
        self.targets += switches  # The arrow keys reach the sockets first.

    def _paint_diagram(self, canvas: Canvas, box: QRectF, run: int) -> None:
        theme, em, experiment = self.theme, self.em, self.data.experiment
        settings, style = experiment.plans[run].settings, self.styles(experiment)[run]
        row, norm = settings.wirings[-1], "DyT" if settings.norm == "dyt" else "Norm"
        scale = max(1, min(1.4, box.height() / (9 * em), box.width() / (30 * em)))
        name = canvas.write(
            tags(experiment)[run],
            box.left(),
            box.top(),
            (0, 0),
            theme.label_colour(style),
            Type(scale, True),
        )
        plain = self.data.view.plain
        equation = "" if plain else row.equation(norm)
        if name.right() + em + text_width(theme, equation, Type(scale)) <= box.right():
            canvas.write(equation, name.right() + em, box.top(), (0, 0), None, Type(scale))
        notes = wrapped(theme, "" if plain else describe_wiring(settings), box.width())
        notes = notes if box.height() > (6.5 + LINE * len(notes)) * em else ()
        room = min(box.height() - name.height() - LINE * em * len(notes), 9 * em)
        skip_y, branch_y = name.bottom() + 0.32 * room, name.bottom() + 0.76 * room
        canvas.write_lines(notes, box.left(), name.bottom() + room, theme.muted)

        def at(share: float) -> float:
            return box.left() + share * box.width()

        wire, unit = Style(theme.ink, weight=0.5), min(1.6 * scale * em, 0.42 * room)
        tag, weight = tags(experiment)[run], "" if row.skip == 1 else f", times {row.skip:.3g}"
        self.add_tooltip(box, [tag, row.equation(norm), describe_wiring(settings)])
        self.add_tooltip(
            QRectF(box.left(), skip_y - unit, box.width(), 1.5 * unit),
            [f"{tag}, the skip path", f"It carries each token past the branch{weight}."],
        )
        self.add_tooltip(
            QRectF(at(_FORK), branch_y - unit / 2, at(_SUM) - at(_FORK), unit),
            [f"{tag}, the branch", "Attention or an MLP works out what to add to each token."],
        )
        self.add_tooltip(
            around(at(_SUM), skip_y, unit / 2),
            [f"{tag}, the sum", "The branch's result is added to the skip path."],
        )
        canvas.line(
            wire,
            (at(_FORK), skip_y),
            (at(_FORK), branch_y),
            (at(_SUM), branch_y),
            (at(_SUM), skip_y),
        )
        canvas.line(Style(style.colour, weight=2.2 * scale), (at(0.01), skip_y), (at(0.97), skip_y))
        canvas.fill(
            style.colour,
            (at(0.97), skip_y - 0.45 * unit),
            (at(1), skip_y),
            (at(0.97), skip_y + 0.45 * unit),
        )
        canvas.paint_with(theme.panel, wire).drawEllipse(
            QPointF(at(_SUM), skip_y), 0.45 * unit, 0.45 * unit
        )
        canvas.write("+", at(_SUM), skip_y, (0.5, 0.5), kind=Type(scale))
        branch = QRectF(at(0.26), branch_y - unit / 2, 0.26 * box.width(), unit)
        canvas.rounded(branch, theme.panel, wire)
        words = ("branch: attention or MLP", "branch") if plain else ("F: attention or MLP", "F")
        fits = text_width(theme, words[0]) + 0.3 * em < branch.width()
        canvas.write(words[0] if fits else words[1], at(0.39), branch_y, (0.5, 0.5))
        if plain and not fits and box.bottom() - branch.bottom() > 1.2 * em:
            canvas.place("attention or MLP", [(at(0.39), branch.bottom() + 2, (0.5, 0))])
        for socket, share in _SOCKETS.items():
            width = min(0.16 * box.width(), 5 * scale * em)
            y = skip_y if socket == "out" else branch_y
            place = QRectF(at(share) - width / 2, y - unit / 2, width, unit)
            self.targets.append(Target(place, SocketClick(run, socket)))
            where = _SOCKET_PLACES[socket]
            self.add_tooltip(place, [f"{tag}, no norm {where}", "Click to put one here."])
            if socket in row.sockets:
                does = "squashes each number" if norm == "DyT" else "rescales each token to size 1"
                self.add_tooltip(
                    place, [f"{tag}, a norm {where}", f"It {does}. Click to take it out."]
                )
                canvas.rounded(place, QColor(NORM_COLOUR), wire)
                canvas.write(norm, at(share), y, (0.5, 0.5), QColor("black"), Type(scale))
            elif theme.medium is Medium.DESK:
                canvas.rounded(place, None, Style(theme.muted, (3, 3), 0.3))
        skip = "skip path" if row.skip == 1 else f"skip path × {row.skip:.3g}"
        canvas.place(
            skip, [(at(0.39), skip_y - 0.35 * scale * em, (0.5, 1))], theme.label_colour(style)
        )

    def choice(self, number: int) -> Target | None:
        return self.targets[number % len(self.targets)] if self.targets else None
