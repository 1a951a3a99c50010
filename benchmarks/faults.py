"""Trains a locator for each feeder, replays recorded faults with it and by physics alone, and scores the alerts."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import grid_files, nodewake, parser, print_table


def score(truth_path: Path, alerts_path: Path) -> dict[str, object]:
    """Shares are of all true faults, so a missed one counts as wrong. An alert's last revision counts."""
    truth = pd.read_csv(truth_path, dtype=str, keep_default_na=False)
    faults = truth[truth.kind == "fault"].assign(onset=pd.to_datetime(truth.onset, format="ISO8601"))
    alerts = (
        pd.read_json(alerts_path, lines=True, dtype=False).query("kind == 'fault'").drop_duplicates("id", keep="last")
    )
    alerts = alerts.assign(onset=pd.to_datetime(alerts.time)).sort_values("onset")
    near = {"direction": "nearest", "tolerance": pd.Timedelta(seconds=1)}
    found = pd.merge_asof(faults, alerts, on="onset", suffixes=("_true", ""), **near).dropna(subset="id")
    rows = list(found.itertuples())
    counts = {
        "detected": len(rows),
        "exact": sum(row.bus in row.same_place.split() for row in rows),
        "claimed": sum(row.candidates[0]["probability"] for row in rows if row.candidates),
        "one hop": sum(row.bus in f"{row.same_place} {row.one_hop}".split() for row in rows),
        "listed": sum(any(c["bus"] in row.same_place.split() for c in row.candidates) for row in rows),
        "type": sum((row.fault_type, row.phases) == (row.fault_type_true, row.phases_true) for row in rows),
    }
    figures = {name: f"{count / len(faults):.1%}" for name, count in counts.items()}
    figures["candidates"], figures["line"] = f"{np.mean([len(row.candidates) for row in rows]):.1f}", ""
    if "line" in truth:
        off_m = [abs(row.distance_m - float(row.distance_m_true)) for row in rows if row.line == row.line_true]
        figures["line"] = f"{len(off_m) / len(faults):.1%}, {np.median(off_m):.1f} m off"
    return {
        "faults": len(faults),
        **figures,
        "false alarms": f"{len(alerts) - len(rows)} in {len(truth) - len(faults)}",
    }


def replay(folder: Path, scratch: Path, *model: object) -> dict[str, object]:
    """An event's time is what the whole replay takes beyond one of its first event alone."""
    readings = pd.read_parquet(folder / "readings.parquet")
    readings[readings.time < readings.time.min() + pd.Timedelta(minutes=1)].to_parquet(scratch / "first.parquet")
    start_s = min(nodewake("replay", scratch / "first.parquet", *model, "--out", scratch).seconds for _ in range(2))
    whole = nodewake("replay", folder / "readings.parquet", *model, "--out", scratch)
    event_ms = 1000 * (whole.seconds - start_s) / (len(pd.read_csv(folder / "truth.csv")) - 1)
    cost = {"start": f"{start_s:.0f} s", "each event": f"{event_ms:.0f} ms", "memory": f"{whole.peak_gib:.1f} GiB"}
    return score(folder / "truth.csv", scratch / "alerts.jsonl") | cost


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="a folder for the models; those already in it are used")
    arguments.add_argument("--minutes", type=float, default=5, help="of training for each feeder")
    options, trainings, rows = arguments.parse_args(), [], []
    for folder in sorted((options.data / "faults").iterdir()):
        feeder, (grid, sensors) = folder.name.partition("-")[0], grid_files(options.data, folder.name)
        physics = "--grid", grid, "--sensors", sensors
        with TemporaryDirectory() as scratch:
            model = (options.keep or Path(scratch)) / feeder
            if not model.exists():
                took = nodewake("train", "locator", *physics, "--out", model, "--minutes", options.minutes)
                trainings.append(
                    {"feeder": feeder, "training": f"{took.seconds:.0f} s", "memory": f"{took.peak_gib:.1f} GiB"}
                )
            for name, chosen in (("trained", ("--model", model)), ("physics", physics)):
                rows.append({"set": folder.name, "by": name, **replay(folder, Path(scratch), *chosen)})
    for table in filter(None, (rows, trainings)):
        print_table(table)
        print()


if __name__ == "__main__":
    main()
