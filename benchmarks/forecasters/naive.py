"""The last value and the daily average."""

from collections.abc import Sequence

import pandas as pd

from forecasters.scoring import Band

SMOOTHING = pd.Timedelta(minutes=25)


def last_value(live: pd.DataFrame, aheads: Sequence[int]) -> dict[int, Band]:
    """The last among the readings that the models are given."""
    return dict.fromkeys(aheads, Band(live.ffill().to_numpy()))


def daily_average(history: pd.DataFrame, live: pd.DataFrame, aheads: Sequence[int]) -> dict[int, Band]:
    """The history's mean around that time of day: on days of the same kind, or else on any."""
    smooth = history.rolling(SMOOTHING, center=True).mean()
    by_kind, by_time = (smooth.groupby(keys).mean() for keys in (_keys(history.index), history.index.time))

    def usual(time: pd.DatetimeIndex) -> pd.DataFrame:
        alike = by_kind.reindex(pd.MultiIndex.from_arrays(_keys(time))).set_axis(time)
        return alike.fillna(by_time.reindex(time.time).set_axis(time)).fillna(history.mean())

    return {ahead: Band(usual(live.index + ahead * live.index.freq)[live.columns].to_numpy()) for ahead in aheads}


def _keys(time: pd.DatetimeIndex) -> list:
    return [time.dayofweek >= 5, time.time]
