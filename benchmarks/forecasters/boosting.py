"""LightGBM on lags and the calendar: one model for all sensors, which forecasts the change over one horizon."""

import lightgbm
import numpy as np
import pandas as pd

from forecasters.scoring import Band

RECENT_TICKS = (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 72)
SMOOTHING_TICKS = (3, 6, 12)
PAST_DAYS, NAMED_DAYS = 14, (1, 2, 7, 14)
HELD_OUT = 0.1
MAX_TREES, PATIENCE_TREES = 3000, 100
SETTINGS = {
    "objective": "l1",
    "learning_rate": 0.05,
    "num_leaves": 63,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.5,
    "bagging_freq": 1,
    "verbosity": -1,
}


def boosted(history: pd.DataFrame, live: pd.DataFrame, ahead: int, seed: int) -> Band:
    """The end of the history sets the number of trees, and the model is then fitted again to all of the history."""
    size = history.mean().to_numpy()
    level = pd.concat([history, live]).asfreq(history.index.freq) / size
    latest = level.ffill()
    features = _features(latest, ahead)  # [time, sensor, feature]
    change = (level.shift(-ahead) - latest).to_numpy()

    def examples(start: int, stop: int) -> lightgbm.Dataset:
        """Those whose outcome is known before `stop`, weighted so that the loss is the error in the readings' unit."""
        time, sensor = np.nonzero(~np.isnan(change[start : stop - ahead]))
        cells = start + time, sensor
        return lightgbm.Dataset(features[cells], change[cells], weight=size[sensor], categorical_feature=[0])

    settings, split = SETTINGS | {"seed": seed}, round((1 - HELD_OUT) * len(history))
    stop = lightgbm.early_stopping(PATIENCE_TREES, verbose=False)
    trial = lightgbm.train(settings, examples(0, split), MAX_TREES, [examples(split, len(history))], callbacks=[stop])
    model = lightgbm.train(settings, examples(0, len(history)), trial.best_iteration)
    rows = level.index.get_indexer(live.index)
    forecast = model.predict(features[rows].reshape(-1, features.shape[-1])).reshape(live.shape)
    return Band((latest.to_numpy()[rows] + forecast) * size)


def _features(latest: pd.DataFrame, ahead: int) -> np.ndarray:
    time, smooth = latest.index, latest.rolling(SMOOTHING_TICKS[0]).mean()
    due = time + ahead * time.freq
    recent = [latest.diff(ticks) for ticks in RECENT_TICKS]
    noise = [latest - latest.rolling(ticks).mean() for ticks in SMOOTHING_TICKS]
    slopes = [smooth.diff(ticks) for ticks in SMOOTHING_TICKS]

    # Each is [days back, time, sensor].
    then, then_due, then_before = (
        np.stack([_days_before(smooth, moment, days) for days in range(1, PAST_DAYS + 1)])
        for moment in (time, due, time - SMOOTHING_TICKS[-1] * time.freq)
    )
    coming, excess, steeper = then_due - then, smooth.to_numpy() - then, slopes[-1].to_numpy() - (then - then_before)
    past = [part[days - 1] for part in (coming, excess, steeper) for days in NAMED_DAYS]
    same_kind = np.stack([_is_weekend(due - pd.Timedelta(days=days)) for days in range(1, PAST_DAYS + 1)])
    same_kind = (same_kind == _is_weekend(due))[..., None]
    for part in (coming, excess, steeper):
        known = np.ma.masked_invalid(part)
        alike = np.ma.masked_where(np.broadcast_to(~same_kind, part.shape), known)
        past += [days.mean(0).filled(np.nan) for days in (known[:7], alike[:7], alike)]

    network = [np.mean(np.asarray(part), axis=1, keepdims=True) for part in (*slopes, *past[-6:])]
    calendar = [np.asarray(part)[:, None] for part in (time.hour * 60 + time.minute, time.minute, due.dayofweek)]
    columns = np.arange(latest.shape[1]), latest, *recent, *noise, *slopes, *past, *network, *calendar
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def _days_before(readings: pd.DataFrame, moment: pd.DatetimeIndex, days: int) -> np.ndarray:
    """For each row, the reading so many days before its `moment` by the local clock, if that is not yet to come."""
    clock = readings.index.tz_localize(None)
    row_of = pd.Series(np.arange(len(clock)), clock)[~clock.duplicated()]
    rows = row_of.reindex(moment.tz_localize(None) - pd.Timedelta(days=days), fill_value=len(clock)).to_numpy()
    known = rows <= np.arange(len(clock))
    return np.where(known[:, None], readings.to_numpy()[rows * known], np.nan)


def _is_weekend(time: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray(time.dayofweek >= 5)
