"""Separate random streams, so that looking at a run never changes it."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    WEIGHTS = 0
    BATCHES = 1
    VALIDATION = 2
    SAMPLES = 3
    PROBE = 4
    INCIDENTS = 5

    def generator(self, seed: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([int(self), seed, index])
