"""The parts of a block, in words."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from normlab.engine.model.wiring import NORM_NAMES, NormSpec
from normlab.engine.settings.table import Settings
from normlab.engine.wording.names import plain_value
from normlab.engine.wording.sublayers import Variant, kind_of, norm_name, variants

_PLACES = {  # by the sockets that hold a norm, apart from Skip
    (): "nowhere",
    ("in",): "before the branch",
    ("branch",): "after the branch",
    ("out",): "after the sum",
    ("in", "branch"): "before and after",
    ("in", "out"): "before, and on the sum",
    ("branch", "out"): "after, and on the sum",
    ("in", "branch", "out"): "before, after, and on the sum",
}
_POSITIONS = {"rope": "RoPE"}
_QK_NORMS = {"head": "each head", "width": "all heads"}


def _place(variant: Variant) -> str:
    wiring = variant.shape
    others = tuple(socket for socket in wiring.sockets if socket != "skip")
    if not wiring.skip:
        return _PLACES[others].replace("after the sum", "at the end").replace("on the sum", "last")
    if not wiring.norm_at("skip"):
        return _PLACES[others]
    return f"on the skip path, and {_PLACES[others]}" if others else "on the skip path"


def _skip_path(variant: Variant) -> str:
    return (variant.factor("skip") or "× 1") if variant.shape.skip else "none"


def _branch(variant: Variant) -> str:
    on_input = variant.factor("scale") and f"input {variant.factor('scale')}"
    factors = on_input, variant.factor("branch"), "× gate" if variant.shape.rezero else ""
    return ", ".join(filter(None, factors)) or "× 1"


def _kinds(settings: Settings) -> str:
    specs = (spec for wiring in settings.wirings for _, spec in wiring.norms)
    names = (NORM_NAMES[kind_of(s, settings)] + ("" if s.gain else " with no gain") for s in specs)
    return ", ".join(dict.fromkeys(names)) or "none"


def parts_of(settings: Settings) -> dict[str, str]:
    groups = variants(settings.wirings)

    def by_sublayer(describe: Callable[[Variant], str]) -> str:
        if len(said := {describe(each) for each in groups}) == 1:
            return said.pop()
        return "; ".join(f"{each.where}: {describe(each)}" for each in groups)

    return {
        "Where the norm stands": by_sublayer(_place),
        "Skip path": by_sublayer(_skip_path),
        "Branch": by_sublayer(_branch),
        "Kind of norm": _kinds(settings),
        "Positions": _POSITIONS.get(settings.position, settings.position),
        "MLP": plain_value("activation", settings.activation),
        "QK-norm": _QK_NORMS[settings.qk_norm_over] if settings.qk_norm else "no",
    }


def differing_parts(runs: Sequence[Settings]) -> dict[str, list[str]]:
    """Give every run's value of each part that differs, or of all parts if none does."""
    rows = [parts_of(settings) for settings in runs]
    columns = {part: [row[part] for row in rows] for part in rows[0]}
    return {part: cells for part, cells in columns.items() if len(set(cells)) > 1} or columns


def are_variants(runs: Sequence[Settings]) -> bool:
    """Whether each run changes at most one part of the first, and so is compared with that."""
    first, *others = (parts_of(settings) for settings in runs)
    return all(len(other.items() - first.items()) <= 1 for other in others)


class DrawnParts(NamedTuple):
    """What a run's diagram names, so that it differs from those of the runs beside it."""

    settings: Settings
    beside: Sequence[Settings]  # all the runs on show

    def norm(self, spec: NormSpec) -> str:
        if len({each.norm for each in self.beside} - {"dyt"}) > 1:
            return NORM_NAMES[kind_of(spec, self.settings)]
        return norm_name(spec, self.settings)

    def in_branch(self, variant: Variant) -> str:
        """Name the branch's own parts, such as "RoPE, SwiGLU", if the runs differ in them."""
        settings, names = self.settings, []
        rotated = {each.position == "rope" for each in self.beside}
        if variant.has_attention and settings.position == "rope" and len(rotated) > 1:
            names.append(_POSITIONS["rope"])
        if variant.has_mlp and len({each.activation for each in self.beside}) > 1:
            names.append(plain_value("activation", settings.activation))
        return ", ".join(names)

    def has_qk_norm(self, variant: Variant) -> bool:
        return self.settings.qk_norm and variant.has_attention
