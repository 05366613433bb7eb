"""A small drawing of one sublayer, with no symbol that needs explaining."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from normlab.engine.settings.table import Settings
from normlab.engine.wording.sublayers import Variant, norm_name, variants
from normlab.gui.look.canvas import LINE, Canvas, text_width
from normlab.gui.look.theme import NORM_COLOUR, Style

BRIEF_NAMES = {"LayerNorm": "LN", "RMSNorm": "RMS", "BatchNorm": "BN"}
_LOWEST = 2.5  # ems, for one drawing


class _Part(NamedTuple):
    word: str
    fill: QColor | None  # None for a factor, which has no box


def paint_wirings(canvas: Canvas, box: QRectF, settings: Settings, style: Style) -> None:
    """Draw each kind of sublayer under its name, or the last kind alone if there is no room."""
    drawn, em = variants(settings.wirings), canvas.em
    if len(drawn) * (_LOWEST + LINE) * em > box.height():
        drawn = drawn[-1:]
    height = box.height() / len(drawn)
    for row, variant in enumerate(drawn):
        own = QRectF(box.left(), box.top() + row * height, box.width(), height)
        if variant.where and text_width(canvas.theme, variant.where) < own.width():
            canvas.write(variant.where, own.center().x(), own.top(), (0.5, 0), canvas.theme.muted)
            own.setTop(own.top() + LINE * em)
        _paint_wiring(canvas, own, variant, settings, style)


def _width(canvas: Canvas, *parts: _Part) -> float:
    return sum(
        max(text_width(canvas.theme, word), 0.3 * canvas.em) + 0.4 * canvas.em for word, _ in parts
    )


def _parts(canvas: Canvas, variant: Variant, settings: Settings, brevity: int) -> list[list[_Part]]:
    """List what stands on the skip path, on the branch, and after the sum.

    A brevity of 1 shortens the norms' names, and at 2 a yellow bar alone stands for a norm.
    """
    wiring = variant.shape

    def norm(socket: str) -> list[_Part]:
        if not (spec := wiring.norm_at(socket)):
            return []
        name = norm_name(spec, settings)
        brief = BRIEF_NAMES.get(name, name)
        gain = "" if spec.gain else ", no gain"
        return [_Part((name + gain, brief, "")[brevity], QColor(NORM_COLOUR))]

    def factor(words: str) -> list[_Part]:
        return [_Part(words, None)] if words else []

    function = _Part("branch", canvas.theme.panel)
    result = factor(variant.factor("branch")) + factor("× gate" if wiring.rezero else "")
    return [
        [*norm("skip"), *factor(variant.factor("skip"))] if wiring.skip else [],
        [*norm("in"), *factor(variant.factor("scale")), function, *norm("branch"), *result],
        norm("out"),
    ]


def _paint_wiring(
    canvas: Canvas, box: QRectF, variant: Variant, settings: Settings, style: Style
) -> None:
    theme, em = canvas.theme, canvas.em
    wire, unit = Style(theme.ink, weight=0.45), min(1.7 * em, max(1.15 * em, 0.38 * box.height()))
    skip_y, branch_y = box.top() + 0.28 * box.height(), box.top() + 0.74 * box.height()
    for brevity in range(3):
        on_skip, on_branch, after = _parts(canvas, variant, settings, brevity)
        longest = max(_width(canvas, *path) + 0.3 * em * len(path) for path in (on_skip, on_branch))
        if longest + _width(canvas, *after) + 2.5 * em <= box.width():
            break
    else:  # The factors give way to the parts.
        on_branch = [part for part in on_branch if part.fill]

    def spread(parts: list[_Part], left: float, right: float, y: float) -> None:
        gap = (right - left - _width(canvas, *parts)) / (len(parts) + 1)
        for part in parts:
            place = QRectF(left + gap, y - unit / 2, _width(canvas, part), unit)
            canvas.rounded(place, part.fill or theme.paper, wire if part.fill else None)
            ink = QColor("black") if part.fill == QColor(NORM_COLOUR) else theme.ink
            canvas.write(part.word, place.center().x(), y, (0.5, 0.5), ink)
            left = place.right()

    fork, tip = box.left() + 0.4 * em, box.right() - 0.7 * em
    join = tip - 0.9 * em - (_width(canvas, *after) + 0.2 * em if after else 0)
    if variant.shape.skip:
        canvas.line(wire, (fork, skip_y), (fork, branch_y), (join, branch_y), (join, skip_y))
    else:
        skip_y = box.center().y()
    canvas.line(Style(style.colour, weight=1.6), (box.left(), skip_y), (tip, skip_y))
    canvas.fill(style.colour, (tip, skip_y - em / 2), (box.right(), skip_y), (tip, skip_y + em / 2))
    if not variant.shape.skip:
        spread([*on_branch, *after], fork, tip, skip_y)
        return
    canvas.paint_with(theme.panel, wire).drawEllipse(QPointF(join, skip_y), 0.6 * em, 0.6 * em)
    canvas.write("+", join, skip_y, (0.5, 0.5))
    spread(on_skip, fork, join - 0.6 * em, skip_y)
    spread(on_branch, fork, join, branch_y)
    spread(after, join + 0.7 * em, tip, skip_y)
