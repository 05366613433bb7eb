"""Sublayers in words: what their norms do, and which of them are wired alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from normlab.engine.model.wiring import NORM_NAMES, NormSpec, Wiring
from normlab.engine.settings.table import Settings

DIVIDING_TOKENS = ("layernorm", "rmsnorm")  # the kinds that divide each token by its own size
_EFFECTS = {
    "dyt": "squashes each number",
    "batchnorm": "rescales each feature over the batch",
    "center": "subtracts the batch's mean token",
}
_MOST_FACTORS_APART = 3  # Sublayers with more sets of factors than this are drawn as one.
_MOST_RANGES = 3


def kind_of(spec: NormSpec, settings: Settings) -> str:
    return settings.norm if spec.kind == "norm" else spec.kind


def norm_name(spec: NormSpec, settings: Settings) -> str:
    """Name a norm as its equation does. DyT is no norm, so it always goes by its own name."""
    return NORM_NAMES["dyt" if kind_of(spec, settings) == "dyt" else spec.kind]


def effect(kind: str) -> str:
    return _EFFECTS.get(kind, "rescales each token to length 1")


def stream_norms(wiring: Wiring) -> list[NormSpec]:
    """List the norms that the stream itself passes through, as opposed to the branch."""
    sockets = ("skip", "out") if wiring.skip else ("out",)
    return [spec for socket, spec in wiring.norms if socket in sockets]


def stream_kinds(wirings: Sequence[Wiring], settings: Settings) -> list[str]:
    return [kind_of(spec, settings) for wiring in wirings for spec in stream_norms(wiring)]


def stream_norms_in_words(wirings: Sequence[Wiring]) -> str:
    """Say, for example, "2 norms on the skip path"."""
    specs = [spec for wiring in wirings for spec in stream_norms(wiring)]
    what = "a norm" if len(specs) == 1 else f"{len(specs)} norms"
    if all(spec.kind == "center" for spec in specs):
        what = "Center" if len(specs) == 1 else f"Center {len(specs)} times"
    on_skip = all(wiring.skip for wiring in wirings if stream_norms(wiring))
    return f"{what} {'on the skip path' if on_skip else 'on the way'}"


def missing_skip_paths(wirings: Sequence[Wiring]) -> str:
    """Say so if any sublayer has no skip path."""
    missing = [index for index, wiring in enumerate(wirings) if not wiring.skip]
    if len(missing) == len(wirings):
        return "no skip path"
    return f"no skip path in {sublayers_named(missing, len(wirings))}" if missing else ""


def _blocks_named(blocks: Sequence[int]) -> str:
    runs = groupby(enumerate(blocks), key=lambda pair: pair[1] - pair[0])
    ranges = [[block for _, block in run] for _, run in runs]
    if len(ranges) > _MOST_RANGES:
        return f"{len(blocks)} blocks"
    listed = ", ".join(f"{each[0]}–{each[-1]}" if each[1:] else str(each[0]) for each in ranges)
    return f"block {listed}" if len(blocks) == 1 else f"blocks {listed}"


def sublayers_named(indices: Sequence[int], count: int) -> str:
    """Name some of a stack's `count` sublayers, such as "blocks 1–2" or "attention"."""
    attention, mlp = ([i // 2 + 1 for i in indices if i % 2 == side] for side in (0, 1))
    both = [block for block in attention if block in mlp]
    parts = [_blocks_named(both)] if both else []
    for name, blocks in (("attention", attention), ("the MLP", mlp)):
        if alone := [block for block in blocks if block not in both]:
            everywhere = len(blocks) == count // 2
            parts.append(name if everywhere else f"{name} of {_blocks_named(alone)}")
    return " and ".join(parts)


class Variant(NamedTuple):
    """Sublayers that one diagram can stand for."""

    where: str  # empty if these are all the sublayers
    wirings: tuple[Wiring, ...]
    last: int  # the place of its last sublayer, counted back from -1
    has_attention: bool
    has_mlp: bool

    @property
    def shape(self) -> Wiring:
        return self.wirings[-1]

    def factor(self, name: str) -> str:
        """Write `skip`, `branch` or `scale` as "× 2" or "× 1 to 0.41". It is empty for 1."""
        values = [getattr(wiring, name) for wiring in self.wirings]
        if set(values) == {1}:
            return ""
        ends = sorted({min(values), max(values)}, key=values.index)
        return "× " + " to ".join(f"{end:.3g}" for end in ends).replace("-", "−")


def variants(wirings: Sequence[Wiring]) -> list[Variant]:
    """Group a stack's sublayers. The group of the last sublayer comes last."""
    few = len(set(wirings)) <= _MOST_FACTORS_APART
    groups: dict[Wiring, list[int]] = defaultdict(list)
    for index, wiring in enumerate(wirings):
        shape = replace(wiring, skip=bool(wiring.skip), branch=1, scale=1)
        groups[wiring if few else shape].append(index)
    return [
        Variant(
            sublayers_named(indices, len(wirings)) if len(groups) > 1 else "",
            tuple(wirings[index] for index in indices),
            indices[-1] - len(wirings),
            has_attention=any(index % 2 == 0 for index in indices),
            has_mlp=any(index % 2 == 1 for index in indices),
        )
        for indices in sorted(groups.values(), key=max)
    ]
