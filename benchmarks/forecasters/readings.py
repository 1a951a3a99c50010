"""Wide tables of readings, and the ways in which the benchmarks thin them out."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

NYISO_OFFSETS = {"EDT": "-0400", "EST": "-0500"}
DARK_SHARE, DARK_HOURS = 0.1, (2, 8)


def read_wide(path: Path) -> pd.DataFrame:
    """With an empty row for each tick that the file skips, so that rows count ticks."""
    readings = pd.read_parquet(path).set_index("time")
    return readings.asfreq(readings.index.diff().min())


def write_wide(readings: pd.DataFrame, path: Path) -> Path:
    readings.dropna(how="all").rename_axis("time").reset_index().to_parquet(path)
    return path


def read_nyiso(folder: Path) -> pd.DataFrame:
    """Load in MW from the operator's zipped daily files, without the extra stamps between the 5-minute ticks."""
    days = []
    for path in sorted(folder.glob("*.zip")):
        with ZipFile(path) as month:
            days += [pd.read_csv(month.open(name)) for name in month.namelist()]
    records = pd.concat(days, ignore_index=True)
    # Only the zone column tells the two halves of the repeated hour apart.
    stamps = records["Time Stamp"] + records["Time Zone"].map(NYISO_OFFSETS)
    records["time"] = pd.to_datetime(stamps, format="%m/%d/%Y %H:%M:%S%z", utc=True)
    load_mw = records.pivot(index="time", columns="Name", values="Load").rename_axis(columns=None)
    ticks = pd.date_range(load_mw.index[0].ceil("5min"), load_mw.index[-1], freq="5min", name="time")
    return load_mw.reindex(ticks).tz_convert("America/New_York").astype(np.float32)


def drop_at_random(readings: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    return readings.mask(np.random.default_rng(seed).random(readings.shape) < share)


def darkness(readings: pd.DataFrame, seed: int = 0) -> np.ndarray:
    """[time, sensor], true while silenced: on each day a tenth of the sensors go dark, for two to eight hours each."""
    random, dark = np.random.default_rng(seed), np.zeros(readings.shape, bool)
    per_hour, sensors = pd.Timedelta(hours=1) // readings.index.freq, readings.shape[1]
    for day in range(0, len(readings), 24 * per_hour):
        for sensor in random.choice(sensors, max(1, round(DARK_SHARE * sensors)), replace=False):
            start = day + random.integers(24 * per_hour)
            dark[start : start + round(random.uniform(*DARK_HOURS) * per_hour), sensor] = True
    return dark
