"""Scores a network on the held-out end of the history, and calibrates its intervals there."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.forecasts import COVERAGE
from nodewake.models.forecast.network import GcdeGru, Prediction
from nodewake.models.forecast.windows import Window, Windows

# The stretches that calibration chooses from: 2% apart, from 1/400 to 400.
STRETCH_STEP = 0.02
STRETCHES = np.exp(STRETCH_STEP * np.arange(-300, 301))


@dataclass(frozen=True)
class Validation:
    """Errors are in each channel's own unit. A figure is NaN where no reading came to check it against."""

    channels: tuple[str, ...]
    snapshots: int  # how many were scored
    mae: Floats  # [channel, horizon]
    last_value_mae: Floats  # [channel, horizon]
    coverage: Floats  # [channel, horizon], from 0 to 1; each half of the snapshots under the other's calibration


@dataclass(frozen=True)
class Tally:
    """Sums over one window."""

    snapshots: int
    level_error: float
    error: Floats  # [channel, horizon]
    last_value_error: Floats  # [channel, horizon]
    needed: Ints  # [channel, horizon, stretch], how many readings the interval first covers at each of STRETCHES


@torch.no_grad()
def score(network: GcdeGru, windows: Windows, first_row: int, length: int, lanes: int) -> Iterator[Tally]:
    """Streams through the snapshots from `first_row` on, cut into lanes. The caller may stop at any window."""
    count = (len(windows.history) - first_row) // (lanes * length)
    rows = len(windows.history) - count * length * np.arange(1, lanes + 1) + np.arange(length)[:, None]
    scale = torch.as_tensor(windows.encoder.scaling.scale).to(windows.level)
    operators = network.operators()
    hidden, _ = network(network.blank(lanes), windows.at(rows - length).inputs, operators)
    for index in range(count):
        window = windows.at(rows + index * length)
        hidden, prediction = network(hidden, window.inputs, operators)
        yield _tally(window, prediction, scale)


def _tally(window: Window, prediction: Prediction, scale: Tensor) -> Tally:
    times, _, lanes, channels, horizon = window.change.shape
    miss = (window.change - prediction.change) * window.came
    stretch = torch.maximum(miss / prediction.above, -miss / prediction.below).nan_to_num(math.inf)
    step = (stretch.clamp(STRETCHES[0], STRETCHES[-1]) / STRETCHES[0]).log() / STRETCH_STEP
    cell = torch.arange(channels * horizon, device=miss.device).view(channels, horizon)
    bins = cell * len(STRETCHES) + step.ceil().long().clamp(max=len(STRETCHES) - 1)
    needed = bins[window.came > 0].bincount(minlength=cell.numel() * len(STRETCHES))

    def in_units(error: Tensor) -> Floats:
        return (error.abs().sum((0, 2)).double() * scale[..., None]).sum(0).cpu().numpy()

    return Tally(
        snapshots=times * lanes,
        level_error=float(miss.abs().sum()),
        error=in_units(miss),
        last_value_error=in_units(window.change),
        needed=needed.view(channels, horizon, -1).cpu().numpy(),
    )


def calibrate(tallies: Sequence[Tally]) -> Floats:
    """The least stretch of the intervals that covers 90% of the readings (split conformal), [channel, horizon]."""
    stretch: Floats = STRETCHES[_least_stretch(_covered(tallies))]
    return stretch


def summarise(tallies: Sequence[Tally], channels: tuple[str, ...]) -> Validation:
    # Where they were calibrated, the intervals would cover 90% by construction.
    early, late = _covered(tallies[: len(tallies) // 2]), _covered(tallies[len(tallies) // 2 :])
    covered = sum(
        np.take_along_axis(half, _least_stretch(other)[..., None], axis=-1)[..., 0]
        for half, other in ((early, late), (late, early))
    )
    count = (early + late)[..., -1]
    count = np.where(count > 0, count, np.nan)
    return Validation(
        channels=channels,
        snapshots=sum(tally.snapshots for tally in tallies),
        mae=sum(tally.error for tally in tallies) / count,
        last_value_mae=sum(tally.last_value_error for tally in tallies) / count,
        coverage=covered / count,
    )


def _covered(tallies: Sequence[Tally]) -> Ints:
    """How many readings each stretch covers, [channel, horizon, stretch]."""
    return np.cumsum(sum(tally.needed for tally in tallies), axis=-1)


def _least_stretch(covered: Ints) -> Ints:
    count = covered[..., -1:]
    enough = covered >= np.minimum(COVERAGE * (count + 1), count)
    return np.where(count[..., 0] > 0, enough.argmax(-1), len(STRETCHES) // 2)
