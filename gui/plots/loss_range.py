"""The ends of the loss axis."""

import math
from collections.abc import Sequence

import numpy as np

from normlab.engine.model.buffers import Array
from normlab.gui.plots.scales import log10

_HEADROOM = 1.75  # × the baseline: above any ordinary first loss
_LEAST_HEADROOM = 1.15  # × the baseline: room for its name
_CROWDED = 0.04  # of the axis, between two endings
_OPENING = 0.2  # of a curve: its first fall, which a close look leaves out


def _round_up(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def log_range(seen: Array, usual: float) -> tuple[float, float]:
    """The ends are whole quarters of a decade. `usual` is the baseline."""
    ends = log10(np.clip([seen.min(), seen.max()], usual / 1e4, max(usual, seen.min()) * 1e4))
    return 10 ** (math.floor(4 * ends[0]) / 4), 10 ** (math.floor(4 * ends[1] + 1) / 4)


def steady_range(seen: Array, usual: float, zoomed: bool, roomy: bool) -> tuple[float, float]:
    """It moves only in rare steps as the curves grow, and never follows a spike."""
    headroom = 2 * _HEADROOM if zoomed or roomy else _HEADROOM
    high = min(
        max(1.1 * seen.max(), 1.35 * usual),
        max(headroom * usual, 1.5 * seen.min()),
    )
    unit = _round_up(high / 11)
    lows = range(20) if zoomed else (0, 1, 4)
    low = max((n * unit for n in lows if n * unit < 0.93 * min(seen.min(), usual)), default=0)
    return low, math.ceil(high / unit) * unit


def range_near_baseline(
    curves: Sequence[Array], usual: float, steady: tuple[float, float]
) -> tuple[float, float]:
    """End a little above the baseline, or as high as these curves go within the steady range."""
    low, high = steady
    seen = np.concatenate([[_LEAST_HEADROOM * usual], *curves])
    top = 1.02 * seen[seen < high].max(initial=0)
    unit = _round_up(top / 11) if top > low else high
    return low, min(high, math.ceil(top / unit) * unit)


def close_range(
    curves: Sequence[Array], lowest: float, usual: float, steady: tuple[float, float]
) -> tuple[float, float]:
    """If finished curves end close together, fit the baseline and all but their first fall."""
    low, high = steady
    curves = [curve for curve in curves if len(curve) and curve[-1] < high]
    gaps = np.diff(np.sort([curve[-1] for curve in curves]))
    if not (gaps < _CROWDED * (high - low)).any():
        return steady
    top = max(usual, *(curve[int(_OPENING * len(curve)) :].max() for curve in curves))
    bottom = min(lowest, usual)
    room = max(0.08 * (top - bottom), 0.02 * usual)
    return max(low, bottom - room), min(high, top + room)
