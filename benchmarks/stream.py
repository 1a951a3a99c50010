"""Runs the job on a real broker, on recorded roads and a recorded feeder, and compares its output with the replay's."""

import json
import time
from pathlib import Path

import pandas as pd
from harness import grid_files, nodewake, parser, print_table
from speed.broker import Bench, local_kafka


def backlog(bench: Bench, data: Path, model: Path) -> dict[str, object]:
    speeds, phasors = data / "traffic/pemsd7m/live.parquet", data / "faults/ieee123-field/readings.parquet"
    grid, sensors = grid_files(data, "ieee123")
    nodewake("replay", speeds, "--model", model, "--network", "roads", "--out", bench.folder / "roads")
    nodewake(
        "replay", phasors, "--grid", grid, "--sensors", sensors, "--network", "feeder", "--out", bench.folder / "feeder"
    )
    forecasts = pd.read_parquet(bench.folder / "roads/forecasts.parquet")
    alerts = [
        json.loads(line) for name in ("feeder", "roads") for line in (bench.folder / name / "alerts.jsonl").open()
    ]

    feeds = {"speeds": speeds, "pmu": phasors}
    feed_s = sum(nodewake("feed", file, "--to", bench.topic(topic)).seconds for topic, file in feeds.items())
    readings = pd.read_parquet(speeds).set_index("time").count().sum() + len(pd.read_parquet(phasors))
    roads = {"name": "roads", "model": model, "readings": bench.topic("speeds")}
    with bench.job(
        "backlog", roads, {"name": "feeder", "grid": grid, "sensors": sensors, "readings": bench.topic("pmu")}
    ):
        start_s = time.time()
        bench.wait_for("backlog-forecasts", len(forecasts) // 12)
        bench.wait_for("backlog-alerts", len(alerts))
        run_s = time.time() - start_s

    sent = pd.DataFrame(bench.read("backlog-forecasts")).explode(["time", "value", "low", "high"], ignore_index=True)
    # A file just ends, but a topic goes quiet.
    replayed = {alert["id"] for alert in alerts}
    raised = [it for it in bench.read("backlog-alerts") if it.get("sensor") != "*" or it["id"] in replayed]
    same_forecasts = sent[list(forecasts)].astype(forecasts.dtypes).equals(forecasts)
    same_alerts = sorted(raised, key=str) == sorted(alerts, key=str)
    return {
        "readings": f"{readings:,}",
        "feed": f"{readings / feed_s:,.0f}/s",
        "run": f"{readings / run_s:,.0f}/s ({run_s:.0f} s)",
        "forecasts equal the replay's": f"{same_forecasts} ({len(sent):,})",
        "alerts equal the replay's": f"{same_alerts} ({len(raised):,} messages)",
        "rejects": len(bench.read("backlog-rejects")),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", type=lambda text: Path(text).resolve(), required=True, help="trained on pemsd7m")
    arguments = options.parse_args()
    with local_kafka() as bench:
        print_table([backlog(bench, arguments.data, arguments.model)])


if __name__ == "__main__":
    main()
