"""Colours and sizes. Everything is measured in `font_px`, so one number scales a whole view."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QFont, QPalette, QPen

from normlab.engine.experiments.plan import Ghost, RunPlan
from normlab.engine.training.verdicts import Verdict
from normlab.gui.look.colour_vision import look_alike

# From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol.
MONO_FAMILIES = ["DejaVu Sans Mono", "Menlo", "Consolas", "Courier New", "monospace"]
PLACEMENT_COLOURS = {
    "pre": "#0072B2",
    "post": "#D55E00",
    "deepnorm": "#009E73",
    "admin": "#CC79A7",
    "sandwich": "#E69F00",
    "olmo2": "#882255",
    "mixln": "#999933",
    "lnscale": "#56B4E9",
    "rezero": "#AA4499",
    "keel": "#7B52C7",
    "none": "#777777",
}
# An equation that matches no placement takes the colour of its run's place in the list, which
# editing it does not move. Every reader can tell these from pre-norm's and post-norm's.
_EQUATION_COLOURS = (
    "#8400CD",
    "#9F0162",
    "#00C2A0",
    "#222222",
    "#B66DFF",
    "#661100",
    "#332288",
    "#555555",
)
# A run that swaps a part of an earlier run's block takes that part's colour.
_PART_COLOURS = {
    "qk_norm": "#8400CD",
    "norm": "#9F0162",
    "position": "#00C2A0",
    "activation": "#222222",
}
# These apply in a race of architectures. The others have their placements' colours.
_ARCHITECTURE_COLOURS = {"llama": "#44AA99", "qwen3": "#332288"}
# Further runs of one colour go this share of the way to white, or if it is negative to black.
_SHADES = (0, 0.4, -0.45, 0.58, -0.7, 0.2, -0.25, 0.68)
NORM_COLOUR, WARNING_COLOUR = "#F2C80F", "#FFE2A8"
VERDICT_SIGNS = {
    Verdict.LEARNING: "●",
    Verdict.SLOW: "○",
    Verdict.DAMAGED: "■",
    Verdict.COLLAPSED: "▼",
    Verdict.DIVERGED: "×",
}
# Dashes, in line widths, part runs that share a placement or whose colours some readers confuse.
_DASHES = ((), (3, 1.2), (1, 1), (5, 1, 1, 1), (7, 2), (3, 1, 1, 1, 1, 1), (1, 2), (2, 3))
_LARGEST_AT_THE_DESK = 20  # pixels
LINES_A_SLIDE = 36  # its smallest text is one of these high


class Medium(Enum):
    DESK = auto()
    SLIDE = auto()
    FILE = auto()


class Style(NamedTuple):
    colour: QColor
    dashes: tuple[float, ...] = ()
    weight: float = 1.0


@lru_cache(maxsize=256)
def font_of(pixels: int, bold: bool = False, mono: bool = False, italic: bool = False) -> QFont:
    font = QFont()
    if mono:
        font.setFamilies(MONO_FAMILIES)
    font.setPixelSize(pixels)
    font.setBold(bold)
    font.setItalic(italic)
    return font


def _colours_of_swapped_parts(plans: Sequence[RunPlan], colours: dict[int, str]) -> dict[int, str]:
    """Shades of a colour are for one block, trained in several ways. Another gets its own."""
    firsts: dict[str, RunPlan] = {}
    by_block: dict[tuple[object, ...], str] = {}
    own = {}
    for run, colour in colours.items():
        settings, first = plans[run].settings, firsts.setdefault(colour, plans[run]).settings
        swapped = [key for key in _PART_COLOURS if getattr(settings, key) != getattr(first, key)]
        if swapped:
            taken = {*colours.values(), *by_block.values()}
            wanted = [*(_PART_COLOURS[key] for key in swapped), *_EQUATION_COLOURS]
            block = colour, *(getattr(settings, key) for key in _PART_COLOURS)
            own[run] = by_block.setdefault(block, next(c for c in wanted if c not in taken))
    return own


def _base_colours(plans: Sequence[RunPlan]) -> list[str]:
    architectures_differ = len({plan.settings.architecture for plan in plans}) > 1
    colours = {}
    for run, settings in enumerate(plan.settings for plan in plans):
        if colour := PLACEMENT_COLOURS.get(settings.placement):
            if architectures_differ and settings.placement == "pre":
                colour = _ARCHITECTURE_COLOURS.get(settings.architecture or "", colour)
            colours[run] = colour
    colours |= _colours_of_swapped_parts(plans, colours)
    published = list(colours.values())
    clear = [c for c in _EQUATION_COLOURS if not any(look_alike(c, each) for each in published)]
    unpublished = [run for run in range(len(plans)) if run not in colours]
    colours |= {run: _EQUATION_COLOURS[run] for run in unpublished}
    for run in unpublished:
        spare = [colour for colour in clear if colour not in colours.values()]
        if colours[run] not in clear and spare:
            colours[run] = spare[-1]
    return [colours[run] for run in range(len(plans))]


def _shaded(colour: QColor, share: float) -> QColor:
    """Lighten or darken a colour, since colour-blind readers can still tell lightness apart."""
    if not share:
        return colour
    lightness = colour.lightness()
    lightness += round(share * (255 - lightness if share > 0 else lightness))
    return QColor.fromHsl(colour.hslHue(), colour.hslSaturation(), lightness).toRgb()


def _dashes(bases: Sequence[str], colours: Sequence[QColor]) -> list[tuple[float, ...]]:
    """Each run takes the plainest pattern that no run like it has. Pre and post choose first."""
    first = PLACEMENT_COLOURS["pre"], PLACEMENT_COLOURS["post"]
    leading = [bases.index(base) for base in first if base in bases]
    chosen: dict[int, tuple[float, ...]] = {}
    for run in dict.fromkeys([*leading, *range(len(bases))]):
        taken = [
            dashes
            for other, dashes in chosen.items()
            if bases[other] == bases[run] or look_alike(colours[other].name(), colours[run].name())
        ]
        chosen[run] = next(dashes for dashes in _DASHES if dashes not in taken)
    return [chosen[run] for run in range(len(bases))]


def ink_on(ground: QColor) -> QColor:
    """Choose black or white, for a sign on a tile. Green carries most of a colour's brightness."""
    return QColor("white" if ground.green() < 128 else "black")


@dataclass(frozen=True)
class Theme:
    dark: bool = False
    font_px: int = 14  # no text is smaller
    medium: Medium = Medium.DESK
    hints: bool = True  # how to read a figure
    cursor: bool = True
    pixel_ratio: float = 1.0  # the display's scaling, which cosmetic pens do not follow

    @classmethod
    def of(cls, palette: QPalette) -> "Theme":
        """The desk's theme, for a window that has only the palette to go by."""
        return cls(dark=palette.window().color().lightness() < 128)

    @classmethod
    def for_slide(cls, size: QSize, zoom: float = 1.0) -> "Theme":
        """Make a light theme with type for the back row: 20 pixels at 1280×720."""
        height = min(size.height(), size.width() * 0.8)  # An upright screen gets no larger type.
        font_px = math.ceil(zoom * height / LINES_A_SLIDE)
        return cls(False, max(6, font_px), Medium.SLIDE, hints=False)

    def enlarged_for(self, room: QSize) -> "Theme":
        """On a large screen the desk's slide gets larger type."""
        fitting = min(room.height() // 48, room.width() // 76, _LARGEST_AT_THE_DESK)
        return replace(self, font_px=max(self.font_px, fitting))

    @property
    def exporting(self) -> bool:
        return self.medium is Medium.FILE

    @cached_property
    def paper(self) -> QColor:
        return QColor("#1B1D21" if self.dark else "#FFFFFF")

    @cached_property
    def ink(self) -> QColor:
        return QColor("#ECECEC" if self.dark else "#111111")

    @cached_property
    def muted(self) -> QColor:
        return self.faded(self.ink, 0.72)

    @cached_property
    def panel(self) -> QColor:
        return self.faded(self.ink, 0.06)

    @cached_property
    def rule(self) -> QColor:
        return self.faded(self.ink, 0.2)

    @cached_property
    def accent(self) -> QColor:
        """The colour of what can be pressed or is chosen. No run has it."""
        return QColor("#96A3FF" if self.dark else "#3F4FD0")

    @cached_property
    def accent_fill(self) -> QColor:
        """The accent as a ground for white text."""
        return QColor("#5564E2") if self.dark else self.accent

    @cached_property
    def fault(self) -> QColor:
        """The colour of a mistake in what was typed."""
        return QColor("#FF8A75" if self.dark else "#B3260A")

    def faded(self, colour: QColor, strength: float) -> QColor:
        """Mix a colour with the paper. It stays opaque, as opaque pens draw many times faster."""
        paper = self.paper
        return QColor(
            round(paper.red() + strength * (colour.red() - paper.red())),
            round(paper.green() + strength * (colour.green() - paper.green())),
            round(paper.blue() + strength * (colour.blue() - paper.blue())),
        )

    def legible(self, colour: QColor) -> QColor:
        """Give the same hue enough contrast for text."""
        hue = colour.hslHue()
        saturation = colour.hslSaturation()
        lightness = colour.lightness()
        if self.dark:
            return QColor.fromHsl(hue, saturation, max(lightness, 155))
        darker = QColor.fromHsl(hue, saturation, min(lightness, 105))
        return darker.darker(145) if darker.green() > 175 else darker  # Green is the brightest.

    def styles(self, plans: Sequence[RunPlan], highlight: Collection[str] = ()) -> list[Style]:
        """Give each run its style. If some runs are highlighted, the others fade."""
        bases = _base_colours(plans)
        colours = []
        for index, name in enumerate(bases):
            colour = self.legible(QColor(name)) if self.dark else QColor(name)
            colours.append(_shaded(colour, _SHADES[bases[:index].count(name)]))
        any_highlighted = any(plan.name in highlight for plan in plans)
        styles = []
        for plan, colour, dashes in zip(plans, colours, _dashes(bases, colours), strict=True):
            style = Style(colour, dashes)
            if any_highlighted and plan.name not in highlight:
                style = Style(self.faded(colour, 0.35), style.dashes, 0.6)
            styles.append(style)
        return styles

    def colour(self, placement: str) -> QColor:
        colour = QColor(PLACEMENT_COLOURS[placement])
        return self.legible(colour) if self.dark else colour

    def label_colour(self, style: Style) -> QColor:
        return self.legible(style.colour) if style.weight >= 1 else self.faded(self.ink, 0.6)

    def ghost_style(self, ghost: Ghost, plans: Sequence[RunPlan]) -> Style:
        """A ghost is a pale copy of its run's curve. It is dashed if a rewind abandoned it."""
        placement = ghost.plan.settings.placement
        style = Style(self.colour(placement) if placement in PLACEMENT_COLOURS else self.muted)
        for plan, own in zip(plans, self.styles(plans), strict=True):
            if (plan.name, plan.settings.placement) == (ghost.plan.name, placement):
                style = own
        return Style(self.faded(style.colour, 0.5), (4, 1.5) if ghost.start else style.dashes, 0.6)

    def px(self, ems: float) -> int:
        return max(1, round(ems * self.font_px))

    def font(self, scale: float = 1.0, bold: bool = False, mono: bool = False) -> QFont:
        return font_of(self.px(scale), bold, mono)

    def pen(self, style: Style, cosmetic: bool = False) -> QPen:
        width = self.px(0.21 * style.weight)
        pen = QPen(style.colour, round(self.pixel_ratio * width) if cosmetic else width)
        pen.setCosmetic(cosmetic)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        if style.dashes:
            pen.setDashPattern(list(style.dashes))
            pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        return pen

    def palette(self) -> QPalette:
        role = QPalette.ColorRole
        palette = QPalette(self.faded(self.ink, 0.08), self.faded(self.ink, 0.045))
        for roles, colour in (
            ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), self.ink),
            ((role.Base, role.ToolTipBase), self.paper),
            ((role.PlaceholderText,), self.faded(self.ink, 0.6)),
            ((role.Highlight, role.Accent), self.accent_fill),
            ((role.Link, role.LinkVisited), self.accent),
            ((role.HighlightedText,), QColor("white")),
        ):
            for each in roles:
                palette.setColor(each, colour)
        for each in (role.WindowText, role.Text, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, each, self.faded(self.ink, 0.45))
        return palette
