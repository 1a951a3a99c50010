"""Replays live traffic with and without simulated incidents, and scores the alerts beside a simple threshold."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import nodewake, parser, print_table
from jams import Jam, Raised, delays, draw_jams, with_jams
from profile_alerts import alerts_over, shortfall, threshold_for

from nodewake.connectors.forecast.edges import read_edges
from nodewake.models.arrays import Floats
from nodewake.models.forecast.graph import Graph
from nodewake.models.stream.snapshots import Layout

JAMS_PER_SENSOR_DAY = 0.15
IN_TIME_TICKS = 2
FREE_FLOW_QUANTILE, CONGESTED_BELOW = 0.85, 0.75

Detector = Callable[[pd.DataFrame], list[Raised]]


def read_alerts(path: Path, speeds: pd.DataFrame) -> list[Raised]:
    """Only an alert's first message counts, at the tick when it was sent."""
    return [
        Raised(
            speeds.index.get_loc(pd.Timestamp(alert["time"]) + pd.Timedelta(seconds=alert["raised_after_s"])),
            frozenset(map(speeds.columns.get_loc, alert["sensors"])),
        )
        for alert in map(json.loads, path.read_text().splitlines())
        if alert["kind"] == "incident" and alert["revision"] == 1
    ]


def replayed(model: Path, speeds: pd.DataFrame) -> list[Raised]:
    with TemporaryDirectory() as scratch:
        readings, out = Path(scratch, "live.parquet"), Path(scratch, "out")
        speeds.reset_index().to_parquet(readings)
        nodewake("replay", readings, "--model", model, "--out", out)
        return read_alerts(out / "alerts.jsonl", speeds)


def peer(history: pd.DataFrame, live: pd.DataFrame, graph: Graph, alerts: int, in_deviations: bool) -> Detector:
    threshold = threshold_for(alerts, shortfall(history, live, in_deviations), graph)
    return lambda speeds: alerts_over(threshold, shortfall(history, speeds, in_deviations), graph)


def score(runs: Sequence[tuple[list[Jam], list[Raised]]], truth: Floats) -> dict[str, str]:
    """The shares found, by kind of jam. `truth` is the untouched speeds [time, sensor]."""
    jams = [jam for drawn, _ in runs for jam in drawn]
    found = [delays(jam, alerts) for drawn, alerts in runs for jam in drawn]
    in_time, count = np.array([(min(each, default=np.inf) <= IN_TIME_TICKS, len(each)) for each in found]).T
    slow = truth < CONGESTED_BELOW * np.nanquantile(truth, FREE_FLOW_QUANTILE, axis=0)
    congested = np.array([slow[jam.row - 1, jam.sensors[0]] for jam in jams])
    cut, abrupt = np.array([jam.cut for jam in jams]), np.array([jam.ramp_ticks == 1 for jam in jams])
    shares = {
        "found within two ticks": in_time,
        "of those that cut 30 to 50%": in_time[cut < 0.5],
        "of those that cut 50 to 70%": in_time[cut >= 0.5],
        "of abrupt ones in free flow": in_time[abrupt & ~congested],
        "of gradual ones in free flow": in_time[~abrupt & ~congested],
        "of those in congestion": in_time[congested],
        "found at all": count > 0,
        "alerted more than once": count > 1,
    }
    return {f"{name} (of {len(hits)})": f"{hits.mean():.0%}" for name, hits in shares.items() if len(hits)}


def compare(
    ours: Detector, history: pd.DataFrame, live: pd.DataFrame, truth: Floats, graph: Graph, seeds: Sequence[int]
) -> list[dict[str, object]]:
    sensor_days = live.size * (live.index[1] - live.index[0]) / pd.Timedelta(days=1)
    draws = [draw_jams(round(JAMS_PER_SENSOR_DAY * sensor_days), *live.shape, graph, seed) for seed in seeds]
    jammed = [pd.DataFrame(with_jams(live.to_numpy(), jams), live.index, live.columns) for jams in draws]

    def column(detector: Detector, untouched: list[Raised]) -> dict[str, str]:
        rate = {"alerts a day for 100 sensors, untouched": f"{100 * len(untouched) / sensor_days:.2f}"}
        return rate | score([(jams, detector(speeds)) for jams, speeds in zip(draws, jammed, strict=True)], truth)

    untouched = ours(live)
    columns = {"Nodewake": column(ours, untouched)}
    for name, in_deviations in ("below the profile", False), ("the same in standard deviations", True):
        detector = peer(history, live, graph, len(untouched), in_deviations)
        columns[name] = column(detector, detector(live))
    return [{"": row} | {name: figures[row] for name, figures in columns.items()} for row in columns["Nodewake"]]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", type=Path, required=True, help="trained on the set's history")
    options.add_argument("--set", default="pemsd7m", help="a folder under traffic/")
    options.add_argument("--sparse", action="store_true", help="use the files with 70%% of the readings dropped")
    options.add_argument("--runs", type=int, default=2, help="replays with simulated incidents")
    arguments = options.parse_args()
    folder, variant = arguments.data / "traffic" / arguments.set, "-sparse" * arguments.sparse
    history, live, truth = (
        pd.read_parquet(folder / f"{name}.parquet").set_index("time")
        for name in (f"history{variant}", f"live{variant}", "live")
    )
    graph = read_edges(folder / "edges.csv", Layout(tuple(live.columns), ("value",)))
    ours, seeds = partial(replayed, arguments.model), range(100, 100 + arguments.runs)
    print_table(compare(ours, history[live.columns], live, truth[live.columns].to_numpy(), graph, seeds))


if __name__ == "__main__":
    main()
