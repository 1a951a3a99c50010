"""The peer of the incident alerts: a threshold on how far a speed is below its daily profile."""

import numpy as np
import pandas as pd
from jams import Raised

from nodewake.models.arrays import Floats
from nodewake.models.forecast.graph import Graph

SMOOTHING_SLOTS = 5
QUIET_TICKS = 12  # for a sensor and its neighbours, before they can alert again
LOWEST_QUANTILE = 0.98
STEPS = 200


def shortfall(history: pd.DataFrame, live: pd.DataFrame, in_deviations: bool) -> Floats:
    """[time, sensor], below the history's mean for the time of day. Both are indexed by local time."""

    def profile(readings: pd.DataFrame) -> Floats:
        by_slot = readings.groupby(history.index.time).mean()
        return by_slot.rolling(SMOOTHING_SLOTS, center=True, min_periods=1).mean().reindex(live.index.time).to_numpy()

    mean = profile(history)
    below = mean - live.to_numpy()
    if in_deviations:
        deviation = np.sqrt((profile(history**2) - mean**2).clip(0))
        below /= np.maximum(deviation, np.nanquantile(deviation, 0.25))
    return np.nan_to_num(below, nan=-np.inf)


def alerts_over(threshold: float, below: Floats, graph: Graph) -> list[Raised]:
    """One for each jam, as with ours."""
    near = np.eye(below.shape[1], dtype=bool)
    near[graph.source, graph.target] = near[graph.target, graph.source] = True
    last_over, alerts = np.full(len(near), -np.inf), []
    for row, sensor in np.argwhere(below > threshold).tolist():
        if last_over[near[sensor]].max() < row - QUIET_TICKS:
            alerts.append(Raised(row, frozenset(np.flatnonzero(near[sensor] & (below[row] > threshold)).tolist())))
        last_over[sensor] = row
    return alerts


def threshold_for(count: int, below: Floats, graph: Graph) -> float:
    """Lowered for as long as it gives at most `count` alerts on these very readings."""
    heard = below[np.isfinite(below)]
    steps = np.quantile(heard, 1 - np.geomspace(1 / len(heard), 1 - LOWEST_QUANTILE, STEPS))
    threshold = heard.max()
    for lower in steps:
        if len(alerts_over(lower, below, graph)) > count:
            break
        threshold = lower
    return float(threshold)
