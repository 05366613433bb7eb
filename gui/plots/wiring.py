"""A small drawing of one sublayer, with no symbol that needs explaining."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from normlab.engine.wording.parts import DrawnParts
from normlab.engine.wording.sublayers import Variant, variants
from normlab.gui.look.canvas import LINE, Canvas, text_width
from normlab.gui.look.theme import NORM_COLOUR, Style

BRIEF_NAMES = {"LayerNorm": "LN", "RMSNorm": "RMS", "BatchNorm": "BN"}
_LOWEST = 2.5  # ems, for one drawing
_INSET = 0.25  # ems between a box and the norm inside it


class _Part(NamedTuple):
    word: str
    fill: QColor | None  # None for a factor, which has no box
    inner: str = ""  # a norm that stands inside its box


def paint_wirings(canvas: Canvas, box: QRectF, named: DrawnParts, style: Style) -> None:
    """Draw each kind of sublayer under its name, or the last kind alone if there is no room."""
    drawn, em = variants(named.settings.wirings), canvas.em
    if len(drawn) * (_LOWEST + LINE) * em > box.height():
        drawn = drawn[-1:]
    height = box.height() / len(drawn)
    for row, variant in enumerate(drawn):
        own = QRectF(box.left(), box.top() + row * height, box.width(), height)
        if variant.where and text_width(canvas.theme, variant.where) < own.width():
            canvas.write(variant.where, own.center().x(), own.top(), (0.5, 0), canvas.theme.muted)
            own.setTop(own.top() + LINE * em)
        _paint_wiring(canvas, own, variant, named, style)


def paint_inner_norm(canvas: Canvas, branch: QRectF, name: str, wire: Style) -> QRectF:
    """Paint a norm inside a branch's box, at its right end, and return where it stands."""
    inset = _INSET * canvas.em
    rim = max(0, min(inset, (branch.height() - 1.1 * canvas.em) / 2))
    place = branch.adjusted(0, rim, -inset, -rim)
    place.setLeft(place.right() - text_width(canvas.theme, name) - 0.4 * canvas.em)
    canvas.rounded(place, QColor(NORM_COLOUR), wire._replace(weight=0.25))
    canvas.write(name, *place.center().toTuple(), (0.5, 0.5), QColor("black"))
    return place


def _width(canvas: Canvas, *parts: _Part) -> float:
    words = [word for part in parts for word in (part.word, *filter(None, [part.inner]))]
    em = canvas.em
    inset = _INSET * em * (len(words) - len(parts))
    return inset + sum(max(text_width(canvas.theme, word), 0.3 * em) + 0.4 * em for word in words)


def _parts(canvas: Canvas, variant: Variant, named: DrawnParts, brevity: int) -> list[list[_Part]]:
    """List what stands on the skip path, on the branch, and after the sum.

    A brevity of 1 shortens the norms' names, and at 2 a yellow bar alone stands for a norm.
    """
    wiring = variant.shape

    def norm(socket: str) -> list[_Part]:
        if not (spec := wiring.norm_at(socket)):
            return []
        name = named.norm(spec)
        brief = BRIEF_NAMES.get(name, name)
        gain = "" if spec.gain else ", no gain"
        return [_Part((name + gain, brief, "")[brevity], QColor(NORM_COLOUR))]

    def factor(words: str) -> list[_Part]:
        return [_Part(words, None)] if words else []

    own_parts = named.in_branch(variant) if brevity < 2 else ""
    inner = ("QK-norm", "QK", "QK")[brevity] if named.has_qk_norm(variant) else ""
    function = _Part(own_parts or "branch", canvas.theme.panel, inner)
    result = factor(variant.factor("branch")) + factor("× gate" if wiring.rezero else "")
    return [
        [*norm("skip"), *factor(variant.factor("skip"))] if wiring.skip else [],
        [*norm("in"), *factor(variant.factor("scale")), function, *norm("branch"), *result],
        norm("out"),
    ]


def _paint_wiring(
    canvas: Canvas, box: QRectF, variant: Variant, named: DrawnParts, style: Style
) -> None:
    theme, em = canvas.theme, canvas.em
    wire, unit = Style(theme.ink, weight=0.45), min(1.7 * em, max(1.15 * em, 0.38 * box.height()))
    skip_y, branch_y = box.top() + 0.28 * box.height(), box.top() + 0.74 * box.height()
    for brevity in range(3):
        on_skip, on_branch, after = _parts(canvas, variant, named, brevity)
        longest = max(_width(canvas, *path) + 0.3 * em * len(path) for path in (on_skip, on_branch))
        if longest + _width(canvas, *after) + 2.5 * em <= box.width():
            break
    else:  # The factors give way to the parts.
        on_branch = [part for part in on_branch if part.fill]

    def spread(parts: list[_Part], left: float, right: float, y: float) -> None:
        gap = (right - left - _width(canvas, *parts)) / (len(parts) + 1)
        for part in parts:
            place = QRectF(left + gap, y - unit / 2, _width(canvas, part), unit)
            left, rim = place.right(), _INSET * em if part.inner else 0
            outline = place.adjusted(0, -rim / 2, 0, rim / 2)
            canvas.rounded(outline, part.fill or theme.paper, wire if part.fill else None)
            if part.inner:
                place.setRight(paint_inner_norm(canvas, outline, part.inner, wire).left())
            ink = QColor("black") if part.fill == QColor(NORM_COLOUR) else theme.ink
            canvas.write(part.word, place.center().x(), y, (0.5, 0.5), ink)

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
