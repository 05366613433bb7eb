"""What a run trains on while an incident spoils its batches."""

import numpy as np

from normlab.engine.base.streams import Stream
from normlab.engine.experiments.incident import REPEATED
from normlab.engine.model.buffers import Array
from normlab.engine.settings.table import Settings


def bad_batch(kind: str, step: int, settings: Settings, alphabet_size: int) -> Array:  # (B, T + 1)
    """It depends on the seed and the step alone, so a rewind has no random state to restore."""
    random = Stream.INCIDENTS.generator(settings.seed, step)
    length = settings.context + 1
    if kind == REPEATED:
        tokens = random.integers(alphabet_size, size=(settings.batch, 1)).repeat(length, axis=1)
    else:
        tokens = random.integers(alphabet_size, size=(settings.batch, length))
    return tokens.astype(np.intp)
