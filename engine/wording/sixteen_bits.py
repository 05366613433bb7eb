"""Words for runs in sixteen bits: that these are emulated, and where float16 overflowed."""

from collections.abc import Sequence

from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.model.overflows import Site
from normlab.engine.model.precisions import EMULATED

_PRODUCTS = {
    "attn.qkv": "query, key and value matrices",
    "attn.scores": "attention scores",
    "attn.mix": "attention-weighted values",
    "attn.o": "attention output matrix",
    "mlp.up": "first MLP matrix",
    "mlp.down": "last MLP matrix",
}


def site_in_words(site: Site) -> str:
    """Name a product, such as "block 3’s attention scores"."""
    return f"block {site.block}’s {_PRODUCTS[site.product]}" if site.block else "the output head"


def overflow_labels(site: Site) -> list[str]:
    """Say where it overflowed, from the fullest wording to the briefest."""
    place = f"block {site.block}" if site.block else "the head"
    return [f"overflow in {site_in_words(site)}", f"overflow in {place}"]


def emulation_note(plans: Sequence[RunPlan], grid: Grid | None = None) -> str:
    """Label these runs, or this sweep of them, if any is in sixteen bits."""
    used = {plan.settings.precision for plan in plans if not plan.settings.scripted}
    if grid and "precision" in {*grid.axes, *grid.fixed}:
        used = set(grid.axes.get("precision") or [grid.fixed["precision"]])
    if used.isdisjoint(EMULATED):
        return ""
    return f"Emulated {used.pop()}." if len(used) == 1 else "Sixteen bits are emulated."
