"""Silences a few sensors in the training inputs, since the stream will even if the history never did."""

from dataclasses import replace

import numpy as np

from nodewake.models.stream.snapshots import Snapshots

LONGEST_SNAPSHOTS = 100
MEAN_SNAPSHOTS = 21  # of lengths that are even in their logarithm
MAX_OUTAGES = 5000
UNHEARD_SHARE = 0.25


def with_outages(history: Snapshots, share: float, seed: int) -> Snapshots:
    """A copy without about that share of the readings. Silent sensors hold their last value, or have none."""
    random = np.random.default_rng(seed)
    value, fresh, age_s = history.value.copy(), history.fresh.copy(), history.age_s.copy()
    times, sensors, _ = value.shape
    for _ in range(min(MAX_OUTAGES, int(share * times * sensors / MEAN_SNAPSHOTS))):
        last, sensor = random.integers(times), random.integers(sensors)
        silent = slice(last + 1, last + 1 + int(LONGEST_SNAPSHOTS ** random.random()))
        fresh[silent, sensor] = False
        if random.random() < UNHEARD_SHARE:
            value[silent, sensor], age_s[silent, sensor] = np.nan, np.inf
        else:
            elapsed_s = (history.tick[silent] - history.tick[last]) * float(history.tick_s)
            value[silent, sensor] = value[last, sensor]
            age_s[silent, sensor] = age_s[last, sensor] + elapsed_s[:, None]
    return replace(history, value=value, fresh=fresh, age_s=age_s)
