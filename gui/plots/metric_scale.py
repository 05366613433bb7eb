"""One scale for a diagnostic, shared by all runs and steps, so that it holds still."""

import math

import numpy as np

from normlab.engine.experiments.view import METRICS
from normlab.engine.model.buffers import Array
from normlab.gui.plot_data import PlotData
from normlab.gui.plots.axis import Axis
from normlab.gui.plots.scales import log10

_MOST_DECADES = 10
_ZERO_DECADES = 3  # A zero sits on the floor, which then lies this far below all else.


def metric_axis(data: PlotData, newest_only: bool = False) -> Axis:
    return _fitted(data, newest_only)._replace(about=METRICS[data.view.metric].hint)


def _fitted(data: PlotData, newest_only: bool) -> Axis:
    metric, runs = METRICS[data.view.metric], data.runs()
    if metric.top:
        context = max(run.history.plan.settings.context for run in runs)
        return Axis(metric.label.lower(), 0, metric.top(context))
    steps = slice(-1, None) if newest_only else slice(None)
    values = np.concatenate([run.history.metric(data.view.metric)[steps].ravel() for run in runs])
    has_zeros = bool((values == 0).any())
    values = values[np.isfinite(values) & (values > 0)]
    if not len(values):
        return Axis(metric.label.lower(), -1, 1, log=True)
    # Stay near where the runs began, so that one overflow cannot flatten everything else.
    start = math.log10(np.median(values) if newest_only else values[0])
    low = math.floor(max(math.log10(values.min()), start - _MOST_DECADES))
    high = math.ceil(min(math.log10(values.max()), start + _MOST_DECADES))
    high = max(high, low + 1)
    return Axis(metric.label.lower(), low - _ZERO_DECADES * has_zeros, high, log=True)


def placed(axis: Axis, values: Array) -> Array:
    """Return positions on the scale. Values beyond it sit at its ends, and NaN stays NaN."""
    return np.clip(log10(values) if axis.log else values, axis.low, axis.high)
