"""Scores a network on the held-out end of the history, and calibrates its intervals there."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.forecast.encoding import DARK, SITUATIONS, STRANGE_DAY
from nodewake.models.forecast.forecasts import COVERAGE
from nodewake.models.forecast.head import Prediction
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.windows import Window, Windows

# The stretches that calibration chooses from: 2% apart, from 1/400 to 400.
STRETCH_STEP = 0.02
STRETCHES = np.exp(STRETCH_STEP * np.arange(-300, 301))
FEW_READINGS = 200  # A situation with fewer is calibrated like all of them together.
STRANGE_DAY_STRETCH = 1.25  # until the stream has seen one
WARM_UP_WINDOWS = 3
LEAST_GAIN = 0.01  # The held-out end also chose the weights, so a smaller one is luck.


@dataclass(frozen=True)
class Validation:
    """Errors are in each channel's own unit. A figure is NaN where no reading came to check it against."""

    channels: tuple[str, ...]
    ahead: Ints  # [knot], in ticks
    snapshots: int  # how many were scored
    mae: Floats  # [channel, knot]
    last_value_mae: Floats  # [channel, knot]
    coverage: Floats  # [channel, knot], from 0 to 1; each half of the snapshots under the other's calibration

    @property
    def no_better(self) -> tuple[str, ...]:
        """The channels on which the model does not beat the last value, over all horizons together."""
        error, naive = np.nansum(self.mae, 1), np.nansum(self.last_value_mae, 1)
        # Nothing beats the last value of a channel that never changed, and nothing needs to.
        beaten: Bools = (error < (1 - LEAST_GAIN) * naive) | ((naive == 0) & (naive.any()))
        return tuple(channel for channel, good in zip(self.channels, beaten, strict=True) if not good)


@dataclass(frozen=True)
class Tally:
    """Sums over one window, each [channel, knot]."""

    snapshots: int
    error: Floats
    last_value_error: Floats
    needed: Ints  # [situation, channel, knot, stretch], how many readings each of STRETCHES is the first to cover


@torch.no_grad()
def score(network: GcdeGru, windows: Windows, first_row: int, length: int, lanes: int) -> Iterator[Tally]:
    """Streams through the snapshots from `first_row` on, cut into lanes. The caller may stop at any window."""
    count = (len(windows.history) - first_row) // (lanes * length)
    rows = len(windows.history) - count * length * np.arange(1, lanes + 1) + np.arange(length)[:, None]
    scale = torch.as_tensor(windows.encoder.scaling.scale).to(windows.level)
    memory, wiring = network.blank(lanes), network.wiring()
    for index in range(-min(WARM_UP_WINDOWS, rows.min() // length), count):
        window = windows.at(rows + index * length)
        memory, prediction = network(memory, window.inputs, wiring)
        if index >= 0:
            yield _tally(window, prediction, scale, windows.encoder.knots - 1)


def _tally(window: Window, prediction: Prediction, scale: Tensor, knots: Ints) -> Tally:
    came, true, change, below, above = (part[..., knots, :] for part in (window.came, window.change, *prediction))
    times, lanes, channels, *_ = came.shape
    miss = (true - change) * came
    stretch = torch.maximum(miss / above, -miss / below).nan_to_num(math.inf)
    step = (stretch.clamp(STRETCHES[0], STRETCHES[-1]) / STRETCHES[0]).log() / STRETCH_STEP
    cell = torch.arange(channels * len(knots), device=miss.device).view(channels, -1, 1)
    bins = (window.inputs.situation[..., None, :] * cell.numel() + cell) * len(STRETCHES)
    bins += step.ceil().long().clamp(max=len(STRETCHES) - 1)
    needed = bins[came > 0].bincount(minlength=len(SITUATIONS) * cell.numel() * len(STRETCHES)).int()

    def in_units(error: Tensor) -> Floats:
        return (error.abs().sum((0, 1)).double() * scale.T[:, None]).sum(-1).cpu().numpy()

    return Tally(
        times * lanes,
        in_units(miss),
        in_units(true),
        needed.view(-1, channels, len(knots), len(STRETCHES)).cpu().numpy(),
    )


def error_ratio(tallies: Sequence[Tally]) -> float:
    """The error over the last value's, in the mean over the channels that ever changed."""
    error, naive = np.sum([(tally.error, tally.last_value_error) for tally in tallies], axis=(0, 3))
    return float(np.mean(error[naive > 0] / naive[naive > 0])) if naive.any() else 1.0 + float(error.sum())


def calibrate(tallies: Sequence[Tally], darkened: Sequence[Tally]) -> Floats:
    """The least stretch that covers 90% of the readings (split conformal), [situation, channel, knot]."""
    covered = _covered(tallies)
    overall = STRETCHES[_least_stretch(covered.sum(0))] * np.ones((len(SITUATIONS), 1, 1))
    covered[DARK] = _covered(darkened)[DARK]
    stretch: Floats = np.where(covered[..., -1] >= FEW_READINGS, STRETCHES[_least_stretch(covered)], overall)
    stretch[STRANGE_DAY] = STRANGE_DAY_STRETCH * np.maximum(stretch[STRANGE_DAY], overall[STRANGE_DAY])
    return stretch


def summarise(tallies: Sequence[Tally], channels: tuple[str, ...], ahead: Ints) -> Validation:
    # Where they were calibrated, the intervals would cover 90% by construction.
    early, late = (_covered(half).sum(0) for half in (tallies[: len(tallies) // 2], tallies[len(tallies) // 2 :]))
    covered = sum(
        np.take_along_axis(half, _least_stretch(other)[..., None], axis=-1)[..., 0]
        for half, other in ((early, late), (late, early))
    )
    count = (early + late)[..., -1]
    count = np.where(count > 0, count, np.nan)
    return Validation(
        channels=channels,
        ahead=ahead,
        snapshots=sum(tally.snapshots for tally in tallies),
        mae=sum(tally.error for tally in tallies) / count,
        last_value_mae=sum(tally.last_value_error for tally in tallies) / count,
        coverage=covered / count,
    )


def _covered(tallies: Sequence[Tally]) -> Ints:
    """How many readings each stretch covers, [situation, channel, knot, stretch]."""
    return np.cumsum(sum(tally.needed for tally in tallies), axis=-1)


def _least_stretch(covered: Ints) -> Ints:
    count = covered[..., -1:]
    enough = covered >= np.minimum(COVERAGE * (count + 1), count)
    return np.where(count[..., 0] > 0, enough.argmax(-1), len(STRETCHES) // 2)
