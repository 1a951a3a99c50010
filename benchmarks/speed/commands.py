"""How long help, a wrong call and each command take. With --data, also the grid commands on IEEE 8500."""

import json
import subprocess
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
from harness import NODEWAKE, grid_files, nodewake, parser, print_table

from speed.broker import local_kafka

RUNS = 5
COMMANDS = (
    *("demo", "sample", "replay", "backtest", "feed", "run"),
    *("train", "train forecast", "train locator", "train refine", "sensors", "sensors plan", "sensors check"),
)
NETWORK = '[[network]]\nname = "n"\nreadings = "kafka://localhost:9092/t"\ntick_s = 300\ntimezone = "Europe/Berlin"\n'
FILES = {"r.csv": "", "misspelt.toml": NETWORK + 'modle = "m"', "job.toml": NETWORK + 'model = "none"'}
WRONG_CALLS = {
    "an unknown command": ("replya", "No such command"),
    "an unknown option": ("replay r.csv --modle m", "No such option"),
    "a bad value": ("replay r.csv --model m --out o --tick-s soon", "not a number of seconds"),
    "an unknown time zone": ("replay r.csv --model m --out o --timezone Mars", "not a time zone"),
    "an unknown device": ("replay r.csv --model m --out o --device gpu", "The device must be"),
    "a missing file of readings": ("replay none.csv --model m --out o", "does not exist"),
    "a missing model": ("replay r.csv --model none --out o", "none does not exist"),
    "a missing grid file": ("sensors plan --grid none.dss --count 1", "none.dss does not exist"),
    "an unknown pandapower network": ("sensors plan --grid case33 --count 1", "Did you mean case33bw"),
    "a bad Kafka address": ("feed r.csv --to localhost:9092", "is not an address"),
    "a missing job file": ("run none.toml", "none.toml does not exist"),
    "an unknown key in a job file": ("run misspelt.toml", "Did you mean model"),
    "a missing model in a job file": ("run job.toml", "none does not exist"),
}
SAMPLE_GRID = "--grid", "feeder.json", "--sensors", "sensors.csv"

Row = dict[str, object]


def answer_s(call: str, status: int, says: str) -> float:
    seconds = []
    for _ in range(RUNS):
        start_s = time.monotonic()
        done = subprocess.run([NODEWAKE, *call.split()], capture_output=True, text=True)
        seconds.append(time.monotonic() - start_s)
        if done.returncode != status or says not in done.stdout + done.stderr:
            raise SystemExit(f"nodewake {call} ended with {done.returncode}: {done.stderr}")
    return median(seconds)


def answers() -> list[Row]:
    for name, content in FILES.items():
        Path(name).write_text(content)
    seconds = {
        "`--help`": answer_s("--help", 0, "Usage"),
        "the slowest command's `--help`": max(answer_s(f"{command} --help", 0, "Usage") for command in COMMANDS),
        **{name: answer_s(call, 2, says) for name, (call, says) in WRONG_CALLS.items()},
    }
    return [{"Call": name, f"Seconds, median of {RUNS}": f"{took:.2f}"} for name, took in seconds.items()]


def timed(name: str, *arguments: object) -> Row:
    """`name` is the command, and `arguments` the rest of the call."""
    cost = nodewake(*name.split(), *arguments)
    return {"Command": f"`{name}`", "Seconds": f"{cost.seconds:.1f}", "Peak GiB": f"{cost.peak_gib:.2f}"}


def faults_in(out: Path) -> set[str]:
    """The IDs of a replay's faults, provided that it rejected nothing."""
    if rejects := (out / "rejects.jsonl").read_text():
        raise SystemExit(f"The replay rejected {rejects[:1000]}")
    alerts = map(json.loads, (out / "alerts.jsonl").read_text().splitlines())
    return {alert["id"] for alert in alerts if alert["kind"] == "fault"}


def grid_commands(readings: Path, grid: Path, sensors: Path, minutes: float) -> list[Row]:
    both, count = ("--grid", grid, "--sensors", sensors), len(sensors.read_text().splitlines()) - 1
    rows = [
        timed("replay", readings, *both, "--out", "faults"),
        timed("sensors check", *both),
        timed(f"sensors plan --count {count}", "--grid", grid),
        timed(f"train locator --minutes {minutes}", *both, "--out", "locator"),
        timed("train refine", readings, "--model", "locator", "--out", "refined"),
    ]
    if not faults_in(Path("faults")):
        raise SystemExit(f"The replay found no fault in {readings}.")
    return rows


def road_commands() -> list[Row]:
    rows = [
        timed("train forecast --minutes 0.3", "history.parquet", "--graph", "edges.csv", "--out", "roads"),
        timed("replay", "live.parquet", "--model", "roads", "--out", "forecasts"),
        timed("backtest", "live.parquet", "--model", "roads"),
    ]
    if not pq.read_metadata("forecasts/forecasts.parquet").num_rows:
        raise SystemExit("The replay forecast nothing.")
    with local_kafka() as bench:
        bench.create("speeds")
        rows.append(timed("feed", "live.parquet", "--to", bench.topic("speeds")))
        start_s = time.monotonic()
        with bench.job("job", {"name": "roads", "model": Path("roads").resolve(), "readings": bench.topic("speeds")}):
            rows.append(
                {"Command": "`run`, until ready", "Seconds": f"{time.monotonic() - start_s:.1f}", "Peak GiB": ""}
            )
    return rows


def main() -> None:
    data = parser(__doc__, required=False).parse_args().data
    with TemporaryDirectory() as scratch, chdir(scratch):
        print_table(answers())
        # On a new installation these compile the inner loops, which is not timed.
        nodewake("sample", ".")
        nodewake("replay", "phasors.parquet", *SAMPLE_GRID, "--out", "faults")
        nodewake("sensors", "check", *SAMPLE_GRID)

        sample = Path("phasors.parquet"), Path("feeder.json"), Path("sensors.csv")
        inputs = {
            "none": [timed("sample", "."), timed("demo --seconds 1")],
            "the sample's roads": road_commands(),
            "the sample's feeder": grid_commands(*sample, minutes=0.2),
        }
        if data:
            readings = data / "faults" / "ieee8500-field" / "readings.parquet"
            inputs["IEEE 8500"] = grid_commands(readings, *grid_files(data, "ieee8500"), minutes=0.5)
    print()
    print_table([{"Input": name} | row for name, rows in inputs.items() for row in rows])


if __name__ == "__main__":
    main()
