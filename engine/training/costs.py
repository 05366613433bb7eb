"""Estimates of time and memory, so that too large a job is refused before anything is allocated."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import MEGABYTE
from normlab.engine.base.machine import total_memory
from normlab.engine.base.pool import WORKER_BYTES
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.model.buffers import CountedBuffers
from normlab.engine.model.design import Design
from normlab.engine.model.mlp import ACTIVATIONS
from normlab.engine.model.transformer import Transformer
from normlab.engine.model.weights import Weights
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import load_corpus

GIGABYTE = 10**9
_WANTED_BYTES = 4 * GIGABYTE  # A small computer gives more than its share, to get near this.
_PROGRAM_BYTES = 500 * MEGABYTE  # Python, Qt and the window
_MEMORY_SHARE = 2 / 3  # of the computer's; the system and the window need the rest
LARGE_BYTES = 100 * MEGABYTE  # of weights. Above it they are never copied
_RUN_CHECKPOINTS, _ALL_CHECKPOINTS = 32 * MEGABYTE, 128 * MEGABYTE


def memory_limit() -> int:
    total = total_memory()
    return max(int(_MEMORY_SHARE * total), min(_WANTED_BYTES, total - _PROGRAM_BYTES))


class Footprint(NamedTuple):
    weight_bytes: int
    buffer_bytes: int
    matrix_shapes: dict[tuple[str, ...], tuple[int, ...]]


@lru_cache(maxsize=256)
def footprint(design: Design, batch: int) -> Footprint:
    """What a model would take, found by building one that allocates nothing."""
    buffers = CountedBuffers(batch, design.context, design.dtype)
    weights = Transformer(design, Weights(), buffers).weights
    weight_bytes = weights.state_size * buffers.dtype.itemsize
    return Footprint(weight_bytes, buffers.bytes, weights.matrix_shapes)


def _footprint_of(settings: Settings) -> Footprint:
    if settings.scripted:
        return Footprint(0, 0, {})
    return footprint(settings.design(len(load_corpus(settings).alphabet)), settings.batch)


def is_large(settings: Settings) -> bool:
    return _footprint_of(settings).weight_bytes > LARGE_BYTES


def state_bytes(settings: Settings) -> int:
    """The size of one checkpoint: weights and two moments."""
    return 3 * _footprint_of(settings).weight_bytes


def run_bytes(settings: Settings) -> int:
    """What one run holds: its buffers, weights, gradients and moments, and a reader's copies."""
    weights, buffers, _ = _footprint_of(settings)
    copies = 4 if is_large(settings) else 8
    reader = buffers // settings.batch
    if settings.emulated:  # Its room for rounded matrices does not shrink with the batch.
        reader = _footprint_of(replace(settings, batch=1)).buffer_bytes
    return buffers + reader + copies * weights


def checkpoint_budget(runs: Sequence[Settings]) -> int:
    """Bytes for each run, out of what the runs themselves leave free."""
    free = memory_limit() - sum(map(run_bytes, runs))
    each = min(_ALL_CHECKPOINTS, free // 2) // max(len(runs), 1)
    return max(0, min(_RUN_CHECKPOINTS, each))


def spare_workers(runs: Sequence[Settings]) -> int:
    """How many processes fit beside these runs and their checkpoints. Each reads the texts."""
    texts = {s.text: load_corpus(s).training.nbytes for s in runs if not s.scripted}
    free = memory_limit() - sum(map(run_bytes, runs)) - _ALL_CHECKPOINTS
    return max(0, free // (WORKER_BYTES + 5 * sum(texts.values())))


def check_memory(size: int, what: str, advice: str) -> None:
    if size > (limit := memory_limit()):
        raise InputError(
            f"{what} would need about {size / GIGABYTE:,.1f} GB of memory, and the limit on this "
            f"computer is {limit / GIGABYTE:,.1f} GB; {advice}"
        )


def check_runs(runs: Iterable[Settings]) -> None:
    """Raise an InputError unless these runs' texts load and they fit in memory together."""
    runs = list(runs)
    if any(settings.pretrained for settings in runs):
        advice = "train fewer runs or repeats at once, or lower context or batch"
    else:
        advice = "lower depth, width, context, batch or repeats"
    check_memory(sum(map(run_bytes, runs)), "this", advice)


def largest_ghost(experiment: Experiment) -> list[Settings]:
    """Ghosts train one at a time. A large one waits to be asked, and is checked only then."""
    ghosts = [ghost.plan.settings for ghost in experiment.ghosts]
    unasked = [settings for settings in ghosts if not is_large(settings)]
    return [max(unasked, key=run_bytes)] if unasked else []


def check_experiment(experiment: Experiment) -> None:
    """Raise an InputError unless its runs fit in memory, with a ghost training beside them."""
    runs = [plan.settings for plan in experiment.trial_plans]
    check_runs(runs)
    together = sum(map(run_bytes, [*runs, *largest_ghost(experiment)]))
    check_memory(
        together, "these runs and their ghosts", "remove the ghosts, or make the runs smaller"
    )


def step_cost(s: Settings) -> float:
    """A step's rough cost, in units of one block at the default size."""
    if s.scripted:
        return 0.02
    tokens = s.batch * s.context
    mlp_matrices = 3 if ACTIVATIONS[s.activation].gated else 2
    weights_per_feature = 4 * s.width + mlp_matrices * s.mlp_size

    # These three are each 1 at the default size.
    products = tokens * s.width * (weights_per_feature + 2 * s.context) / (256 * 32 * 416)
    entries = tokens * (s.width + s.heads * s.context / 4) / (256 * 40)
    cubed_width = (s.width / 32) ** 3

    wirings = s.wirings
    slow_layers = sum(len(each.norms) for each in wirings) / len(wirings) + (
        1.4 if s.qk_norm else 0
    )
    if s.activation != "relu":
        slow_layers += 1
    passes = 0.17 + 0.13 * slow_layers
    update = s.width * weights_per_feature / 307_200  # The batch's size makes no difference to it.
    muon = 0.7 * cubed_width if s.optimizer == "muon" else 0
    precision_factor = 1 if s.precision == "float32" else 1.8  # twice the bytes, or the rounding
    head = 5 if s.pretrained else 0.4  # in blocks; a large vocabulary makes it dear
    arithmetic = 0.5 * products + passes * entries + update + muon
    return (s.depth + head) * (0.16 + precision_factor * arithmetic)
