"""Carries one hidden state through a year of simulated traffic, and compares its error with a freshly warmed one's."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from forecasters import ours
from harness import parser, print_table

from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.forecast.folder import load_watch
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.roads import TICKS_PER_DAY, simulate_roads
from nodewake.models.forecast.state import ForecastState
from nodewake.models.forecast.worker import Worker
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.jobs.recorded import snapshots_of

ZONE, FIRST_MONDAY = "America/New_York", "2025-01-06"
HISTORY_TICKS, WARM_UP_TICKS, SCORED_TICKS = 21 * TICKS_PER_DAY, 24, 2 * TICKS_PER_DAY
CLOCK_CHANGES = {"clocks go forward": "2025-03-09 12:00", "clocks go back": "2025-11-02 12:00"}


def traffic(ticks: int) -> pd.DataFrame:
    """Its rush hours follow the local clock."""
    roads = simulate_roads(ticks / TICKS_PER_DAY + 1)
    time = pd.date_range(FIRST_MONDAY, periods=ticks, freq="5min", tz=ZONE)
    row = (time.tz_localize(None) - time[0].tz_localize(None)) // pd.Timedelta(minutes=5)
    return pd.DataFrame(roads.speed_mph[row], time.rename("time"), roads.sensors)


def error(forecaster: Forecaster, state: ForecastState | None, snapshots: Snapshots) -> float:
    """Over all horizons, after the warm-up."""
    value = Worker.of(forecaster).advance(deepcopy(state), snapshots)[1].value[WARM_UP_TICKS : -forecaster.horizon]
    came = np.where(snapshots.fresh, snapshots.value, np.nan)[WARM_UP_TICKS + 1 :]
    return float(np.nanmean(np.abs(value - np.lib.stride_tricks.sliding_window_view(came, forecaster.horizon, 0))))


def main() -> None:
    options = parser(__doc__, data=False)
    options.add_argument("--ticks", type=int, default=100_000)
    ticks = options.parse_args().ticks
    speeds = traffic(HISTORY_TICKS + ticks + WARM_UP_TICKS + SCORED_TICKS)
    with TemporaryDirectory() as scratch:
        model = ours.train(speeds[:HISTORY_TICKS], Path(scratch), 0.5, 0, "--members", 1)
        forecaster = load_watch(model, torch.device("cpu")).forecaster
        speeds[HISTORY_TICKS:].reset_index().to_parquet(live := Path(scratch, "live.parquet"))
        with open_recording([live], "value", None) as recording:
            snapshots = Snapshots.join(list(snapshots_of(recording, forecaster.layout, forecaster.tick_s)))

    # Each is scored from the day before the change, so that the carried state and the new one both cross it.
    starts = {
        name: speeds[HISTORY_TICKS:].index.searchsorted(pd.Timestamp(at, tz=ZONE)) - TICKS_PER_DAY
        for name, at in CLOCK_CHANGES.items()
    }
    rows, state, reached = [], None, 0
    for name, start in {**{name: start for name, start in starts.items() if start < ticks}, "the end": ticks}.items():
        state, reached = Worker.of(forecaster).advance(state, snapshots[reached:start])[0], start
        scored, fresh = (
            snapshots[start : start + WARM_UP_TICKS + SCORED_TICKS],
            replace(state, hidden=0 * np.asarray(state.hidden)),
        )
        old, new = error(forecaster, state, scored), error(forecaster, fresh, scored)
        rows.append(
            {
                "": name,
                "ticks carried": f"{start:,}",
                "MAE": f"{old:.4f}",
                "freshly warmed": f"{new:.4f}",
                "difference": f"{old / new - 1:+.2%}",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
