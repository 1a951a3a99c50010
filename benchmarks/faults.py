"""Replays recorded faults by physics alone, and scores the alerts against the truth."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import grid_files, nodewake, parser, print_table


def score(truth_path: Path, alerts_path: Path) -> dict[str, object]:
    """Shares are of all true faults, so a missed one counts as wrong. An alert's last revision counts."""
    truth = pd.read_csv(truth_path, dtype=str, keep_default_na=False)
    faults = truth[truth.kind == "fault"].assign(onset=pd.to_datetime(truth.onset, format="ISO8601"))
    alerts = pd.read_json(alerts_path, lines=True, dtype=False).drop_duplicates("id", keep="last")
    alerts = alerts.assign(onset=pd.to_datetime(alerts.time)).sort_values("onset")
    near = {"direction": "nearest", "tolerance": pd.Timedelta(seconds=1)}
    found = pd.merge_asof(faults, alerts, on="onset", suffixes=("_true", ""), **near).dropna(subset="id")
    rows = list(found.itertuples())
    counts = {
        "detected": len(rows),
        "right place": sum(row.bus in row.same_place.split() for row in rows),
        "within one hop": sum(row.bus in f"{row.same_place} {row.one_hop}".split() for row in rows),
        "among candidates": sum(any(c["bus"] in row.same_place.split() for c in row.candidates) for row in rows),
        "right type": sum((row.fault_type, row.phases) == (row.fault_type_true, row.phases_true) for row in rows),
    }
    shares = {name: f"{count / len(faults):.1%}" for name, count in counts.items()}
    return {
        "faults": len(faults),
        **shares,
        "harmless": len(truth) - len(faults),
        "false alarms": len(alerts) - len(rows),
    }


def main() -> None:
    data, rows = parser(__doc__).parse_args().data, []
    for folder in sorted((data / "faults").iterdir()):
        grid, sensors = grid_files(data, folder.name)
        with TemporaryDirectory() as out:
            seconds = nodewake(
                "replay", folder / "readings.parquet", "--grid", grid, "--sensors", sensors, "--out", out
            )
            figures = score(folder / "truth.csv", Path(out) / "alerts.jsonl")
        rows.append({"set": folder.name, **figures, "replay": f"{seconds:.0f} s"})
    print_table(rows)


if __name__ == "__main__":
    main()
