"""Trains each forecaster for the same time on each traffic history, and scores it on the days that follow."""

from pathlib import Path

import pandas as pd
from forecasters import naive, ours
from forecasters.readings import darkness, drop_at_random, read_wide
from forecasters.runs import NAIVE, Figures, Run, compare
from forecasters.scoring import score_all

SETS = ("pemsd7m", "pemsd7m-sparse", "los-loop", "los-loop-sparse")
OURS = {"gcgru": ("--without", "flow"), "nodewake": ()}  # with their options for training
MODELS = (*NAIVE, "gru", "stid", *OURS)
AHEAD_TICKS = (3, 6, 12)
DROPPED = 0.7
JAM_SHARE, FREE_FLOW_QUANTILE = 0.6, 0.85
COLUMNS = {
    "MAE": ("mae", "{:.2f}"),
    "RMSE": ("rmse", "{:.2f}"),
    "MAPE, %": ("mape", "{:.1f}"),
    "within 90% interval, %": ("covered", "{:.1f}"),
    "in a jam": ("jam_covered", "{:.1f}"),
    "when dark": ("dark_covered", "{:.1f}"),
}


def given_readings(folder: Path, sparse: bool) -> list[pd.DataFrame]:
    """The history and the live days. A set that has no sparse files is thinned here, the same way for every run."""
    parts = ("history", "live")
    if sparse and (folder / "live-sparse.parquet").exists():
        return [read_wide(folder / f"{part}-sparse.parquet") for part in parts]
    whole = [read_wide(folder / f"{part}.parquet") for part in parts]
    return [drop_at_random(readings, DROPPED * sparse, seed) for seed, readings in enumerate(whole)]


def measure(run: Run) -> Figures:
    folder = run.data / "traffic" / run.set.removesuffix("-sparse")
    history, live = given_readings(folder, sparse=run.set.endswith("-sparse"))
    truth = read_wide(folder / "live.parquet")
    live = live.reindex_like(truth)
    if run.model == "last-value":
        return score_all(truth, naive.last_value(live, AHEAD_TICKS))
    if run.model == "daily-average":
        return score_all(truth, naive.daily_average(history, live, AHEAD_TICKS))
    if run.model not in OURS:
        from forecasters.training import trained_peer

        return score_all(truth, trained_peer(run.model, history, live, AHEAD_TICKS, run.minutes, run.seed))

    model = ours.train(history, run.folder, run.minutes, run.seed, "--graph", folder / "edges.csv", *OURS[run.model])
    bands = ours.replay(model, live, run.folder / "replay", AHEAD_TICKS)
    jammed = live.ffill().to_numpy() < JAM_SHARE * history.quantile(FREE_FLOW_QUANTILE)[live.columns].to_numpy()
    dark = darkness(live)
    in_the_dark = ours.replay(model, live.mask(dark), run.folder / "dark", AHEAD_TICKS)
    cases = {"": (bands, True), "jam_": (bands, jammed), "dark_": (in_the_dark, dark)}
    return {prefix + name: figure for prefix, case in cases.items() for name, figure in score_all(truth, *case).items()}


if __name__ == "__main__":
    compare(__doc__, measure, SETS, MODELS, COLUMNS)
