"""Simulates untidy faults, replays them, and scores the alerts. Then finds the highest resistance that is detected."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from harness import grid_files, nodewake, parser, print_table

from nodewake.connectors.faults.folder import load_locator
from nodewake.connectors.grids.load import load_grid
from nodewake.connectors.grids.sensors import read_sensors
from nodewake.models.arrays import Floats
from nodewake.models.faults.physics.sites import SHAPES
from nodewake.models.faults.synthetic.episode import Episode, Feeder, Placed
from nodewake.models.faults.synthetic.sequences import SCENARIOS, SWITCHING_SCENARIOS, resistive
from nodewake.models.faults.synthetic.world import FIELD
from nodewake.models.stream.snapshots import Layout

RATE_HZ, START_S, APART_S = 30, 1_772_323_200, 600
OHMS = (10, 15, 20, 30, 50, 100, 150, 200, 300, 1000)
RESISTANCES = {f"{ohm} Ω": partial(resistive, ohm=ohm) for ohm in OHMS}
Story = tuple[str, list[Placed]]


def write(feeder: Feeder, plays: Mapping[str, Callable[[Episode], None]], count: int, path: Path) -> Iterator[Story]:
    """Episodes ten minutes apart. Halfway between two, the switches that have reported are back to normal."""
    layout, grid = feeder.layout, feeder.grid
    normal = np.full((1, *layout.shape), np.nan, np.float32)
    normal[0, layout.is_switch, -1] = grid.closed
    with pq.ParquetWriter(path, table(layout, 0, normal).schema) as writer:
        for number, name in enumerate(np.repeat(list(plays), count).tolist()):
            episode = Episode(feeder, FIELD)
            plays[name](episode)
            writer.write_table(table(layout, number * APART_S, episode.record()))
            if episode.reports:
                writer.write_table(table(layout, number * APART_S + APART_S // 2, normal))
            yield name, episode.faults


def table(layout: Layout, start_s: int, values: Floats) -> pa.Table:
    frame, sensor = np.nonzero(np.isfinite(values).any(axis=2))
    time = pa.array((START_S + start_s) * 10**6 + frame * 10**6 // RATE_HZ, pa.timestamp("us", "UTC"))
    channels = dict(zip(layout.channels, values[frame, sensor].T, strict=True))
    return pa.table({"sensor": np.take(layout.sensors, sensor), "time": time, **channels})


def score(faults: Sequence[Placed], alerts: list[dict[str, Any]]) -> Iterator[dict[str, float]]:
    """A row for each fault, and then one for the episode. An alert is a fault's if their onsets are within a second."""
    for fault in faults:
        alert = next((alert for alert in alerts if abs(alert["frame"] - fault.frame) <= RATE_HZ), None)
        alerts = [other for other in alerts if other is not alert]
        yield {"faults": 1, **(marks(fault, alert) if alert else {})}
    withdrawn = sum(alert["withdrawn"] for alert in alerts)
    yield {"extra alerts": len(alerts) - withdrawn, "withdrawn": withdrawn}


def marks(fault: Placed, alert: dict[str, Any]) -> dict[str, float]:
    grid, shape = fault.grid, SHAPES[fault.truth.shape]
    place = grid.bus_place[fault.truth.bus]
    joined = (grid.bus_place[grid.buses_of(branch)] for branch in grid.branches if not branch.open)
    near = {grid.buses[other] for places in joined if place in places for other in places}
    return {
        "detected": not alert["withdrawn"],
        "exact": alert["bus"] == grid.buses[place],
        "one hop": alert["bus"] in near,
        "listed": any(candidate["bus"] == grid.buses[place] for candidate in alert["candidates"]),
        "claimed": alert["candidates"][0]["probability"] if alert["candidates"] else 0,
        "type": (alert["fault_type"], alert["phases"]) == (shape.fault_type, shape.phases),
        "messages": alert["revision"],
    }


def run(feeder: Feeder, model: Sequence[object], count: int) -> pd.DataFrame:
    """Sums by scenario."""
    plays = RESISTANCES | SCENARIOS | (SWITCHING_SCENARIOS if len(feeder.grid.switches) > 1 else {})
    with TemporaryDirectory() as folder:
        readings, out = Path(folder) / "readings.parquet", Path(folder) / "out"
        stories = list(write(feeder, plays, count, readings))
        nodewake("replay", readings, *model, "--out", out)
        sent = pd.read_json(out / "alerts.jsonl", lines=True, dtype=False)
    sent = sent.query("kind == 'fault'").astype({"withdrawn": bool}).query("status == 'firing' or withdrawn")
    alerts = sent.drop_duplicates("id", keep="last")
    seconds = (pd.to_datetime(alerts.time) - pd.Timestamp(START_S, unit="s", tz="UTC")).dt.total_seconds()
    alerts = alerts.assign(episode=seconds // APART_S, frame=seconds % APART_S * RATE_HZ)
    rows = [
        {"scenario": name, **row}
        for number, (name, faults) in enumerate(stories)
        for row in score(faults, alerts[alerts.episode == number].to_dict("records"))
    ]
    return pd.DataFrame(rows).set_index("scenario").astype(float).groupby(level=0, sort=False).sum()


def summary(name: str, sums: pd.Series) -> dict[str, object]:
    """Shares are of all true faults, so a missed one counts as wrong."""
    shares = ("detected", "exact", "one hop", "listed", "claimed", "type")
    return {
        "scenario": name,
        "faults": int(sums.faults),
        **{share: f"{sums[share] / sums.faults:.0%}" if sums.faults else "" for share in shares},
        "messages": f"{sums.messages / sums.detected:.1f}" if sums.detected else "",
        **{count: int(sums[count]) for count in ("extra alerts", "withdrawn")},
    }


def feeders(data: Path, folders: Sequence[Path], seed: int) -> Iterator[tuple[str, Feeder, list[object]]]:
    """Each with the arguments that give `replay` its model."""
    for folder in folders:
        stored = load_locator(folder)
        yield folder.name, Feeder(stored.grid, stored.sensors, np.random.default_rng(seed)), ["--model", folder]
    for name in () if folders else ("ieee123", "ieee34"):
        master, sensors = grid_files(data, name)
        master = master.with_name("IEEE123Switches.dss") if name == "ieee123" else master
        grid = load_grid(str(master))
        feeder = Feeder(grid, read_sensors(sensors, grid, name), np.random.default_rng(seed))
        yield name, feeder, ["--grid", master, "--sensors", sensors]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", type=Path, action="append", default=[], help="a trained locator, on its own grid")
    options.add_argument("--episodes", type=int, default=40, help="of each scenario")
    options.add_argument("--seed", type=int, default=0)
    given, detection = options.parse_args(), []
    for name, feeder, model in feeders(given.data, given.model, given.seed):
        sums = run(feeder, model, given.episodes)
        print(f"\n{name}\n")
        print_table([summary(*row) for row in sums.drop(list(RESISTANCES)).iterrows()])
        share = (sums.detected / sums.faults)[list(RESISTANCES)]
        detection.append({"phase to ground": name, **share.map("{:.0%}".format)})
    print()
    print_table(detection)


if __name__ == "__main__":
    main()
