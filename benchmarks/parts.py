"""What each part of the forecaster is worth: trains it without one part at a time."""

import numpy as np
import pandas as pd
from forecasters import ours
from forecasters.readings import read_wide
from forecasters.runs import Figures, Run, compare
from forecasters.scoring import score_all
from forecasts import AHEAD_TICKS, DROPPED, given_readings

from nodewake.models.forecast.architecture import Part

SNAPSHOTS_DROPPED = "pemsd7m-snapshots"
SETS = ("pemsd7m", "pemsd7m-sparse", SNAPSHOTS_DROPPED)
MODELS = ("whole", "no-edges", *(f"no-{part}" for part in Part))
COLUMNS = {"MAE": ("mae", "{:.3f}"), "NRMSE, %": ("nrmse", "{:.2f}"), "MAPE, %": ("mape", "{:.2f}")}


def drop_snapshots(readings: pd.DataFrame, seed: int) -> pd.DataFrame:
    kept = np.random.default_rng(seed).random(len(readings)) >= DROPPED
    return readings[kept].reindex_like(readings)


def measure(run: Run) -> Figures:
    folder = run.data / "traffic" / "pemsd7m"
    history, live = given_readings(folder, sparse=run.set.endswith("-sparse"))
    if run.set == SNAPSHOTS_DROPPED:
        history, live = drop_snapshots(history, seed=0), drop_snapshots(live, seed=1)
    graph, part = ("--graph", folder / "edges.csv"), run.model.removeprefix("no-")
    options = {"whole": graph, "edges": ()}.get(part, (*graph, "--without", part))
    model = ours.train(history, run.folder, run.minutes, run.seed, "--members", 1, *options)
    truth = read_wide(folder / "live.parquet")
    figures = score_all(truth, ours.replay(model, live.reindex_like(truth), run.folder / "replay", AHEAD_TICKS))
    return figures | {"nrmse": [100 * rmse / truth.to_numpy(float).mean() for rmse in figures["rmse"]]}


if __name__ == "__main__":
    compare(__doc__, measure, SETS, MODELS, COLUMNS)
