"""Forecasts against the true readings. Those issued in the first and the last 12 ticks are left out."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

MARGIN_TICKS = 12


class Band(NamedTuple):
    """The forecasts for one horizon. Each part is [tick of issue, sensor] like the truth, and NaN for none."""

    value: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None


def read_replay(path: Path, truth: pd.DataFrame, aheads: Sequence[int]) -> dict[int, Band]:
    """From the forecasts.parquet of a model with one channel."""
    ticks = truth.index.tz_convert("UTC").as_unit("us")
    tables = {ahead: np.full((3, *truth.shape), np.nan) for ahead in aheads}
    for batch in pq.ParquetFile(path, read_dictionary=["sensor"]).iter_batches(2**20):
        made = batch.to_pandas()
        issued, target = (ticks.get_indexer(made[name]) for name in ("issued", "time"))
        sensor = truth.columns.get_indexer(made.sensor.cat.categories)[made.sensor.cat.codes]
        for ahead, table in tables.items():
            rows = (issued >= 0) & (target == issued + ahead) & (sensor >= 0)
            table[:, issued[rows], sensor[rows]] = made.loc[rows, list(Band._fields)].to_numpy().T
    return {ahead: Band(*table) for ahead, table in tables.items()}


def score(truth: pd.DataFrame, band: Band, ahead: int, among: np.ndarray | bool = True) -> dict[str, float]:
    """`among` is [tick of issue, sensor], and picks the forecasts that count. Shares are in percent."""
    came = truth.shift(-ahead).to_numpy(float)
    due = ~np.isnan(came) & among
    due[:MARGIN_TICKS] = due[-MARGIN_TICKS:] = False
    scored = due & ~np.isnan(band.value)
    came = came[scored]
    error = np.abs(band.value[scored] - came)
    figures = {
        "answered": 100 * scored.sum() / due.sum(),
        "mae": error.mean(),
        "rmse": np.sqrt(np.square(error).mean()),
        "mape": 100 * (error[came != 0] / np.abs(came[came != 0])).mean(),
    }
    if band.low is not None and band.high is not None:
        low, high = band.low[scored], band.high[scored]
        figures |= {"covered": 100 * ((low <= came) & (came <= high)).mean(), "width": (high - low).mean()}
    return {name: float(figure) for name, figure in figures.items()}


def score_all(truth: pd.DataFrame, bands: dict[int, Band], among: np.ndarray | bool = True) -> dict[str, list[float]]:
    """Each figure at each horizon."""
    return pd.DataFrame([score(truth, band, ahead, among) for ahead, band in bands.items()]).to_dict("list")
