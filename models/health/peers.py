"""What a sensor's peers imply that it should read. They are the sensors that follow it best, edge or no edge."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints

PEERS = 6
MIN_PEERS = 2
GROUP = 2048  # The search is quadratic, so a larger network is searched in groups of sensors.


@dataclass(frozen=True)
class Peers:
    sensor: Ints  # [peer, sensor, channel]
    slope: Floats  # [peer, sensor, channel], NaN where there is no such peer
    intercept: Floats  # [peer, sensor, channel]

    @staticmethod
    def fit(value: Floats) -> Peers:
        """From [time, sensor, channel], with NaN for missing."""
        _, sensors, channels = value.shape
        peer, slope = np.zeros((PEERS, sensors, channels), np.int64), np.full((PEERS, sensors, channels), np.nan)
        centre = quantile(value, 0.5)
        # Cut off, so that an absurd reading neither picks the peers nor tilts a line.
        change = np.nan_to_num(value.clip(quantile(value, 0.01), quantile(value, 0.99)) - centre)
        for channel in range(channels):
            for group in np.array_split(np.arange(sensors), -(-sensors // GROUP)):
                best, slopes = _best_lines(change[:, group, channel])
                peer[: len(best), group, channel], slope[: len(best), group, channel] = group[best], slopes
        return Peers(peer, slope, centre - slope * centre[peer, np.arange(channels)])

    def excess(self, value: Floats, trusted: Floats) -> Floats:
        """How far each of `value` [..., sensor, channel] lies outside the range that its peers in `trusted` imply.

        The most extreme peer on each side has no say, so a bad one neither accuses a sensor nor excuses it.
        """
        implied = self.intercept + self.slope * trusted[..., self.sensor, np.arange(value.shape[-1])]
        implied = np.sort(np.moveaxis(implied, -3, 0), axis=0)
        count = np.isfinite(implied).sum(axis=0, keepdims=True)
        outer = (count > 3).astype(int)
        low, high = (np.take_along_axis(implied, rank, axis=0)[0] for rank in (outer, count - 1 - outer))
        return np.where(count[0] >= MIN_PEERS, value - value.clip(low, high), np.nan)


def quantile(value: Floats, share: float) -> Floats:
    """Along the first axis, to the nearest rank and without the NaN. NumPy's own loops over the other axes."""
    rank = np.rint(share * (np.count_nonzero(~np.isnan(value), axis=0, keepdims=True) - 1)).astype(int)
    found: Floats = np.take_along_axis(np.sort(value, axis=0), rank, axis=0)[0]
    return found


def _best_lines(change: Floats) -> tuple[Ints, Floats]:
    """From [time, sensor], each sensor's peers and its slope against each: both [peer, sensor]."""
    size = np.linalg.norm(change, axis=0)
    size[size == 0] = np.nan
    unit = np.nan_to_num(change / size).astype(np.float32)
    correlation = unit.T @ unit
    np.fill_diagonal(correlation, 0)
    peers = min(PEERS, len(size))
    best = np.argpartition(-np.abs(correlation), peers - 1, axis=1)[:, :peers].T
    alike = correlation[np.arange(len(size)), best]
    return best, np.where(alike != 0, alike * size / size[best], np.nan)
