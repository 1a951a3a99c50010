"""Does faults, one after another, to one `nodewake run` while readings flow, and compares its output with a replay."""

from contextlib import ExitStack
from pathlib import Path
from signal import SIGTERM, default_int_handler, signal
from tempfile import TemporaryDirectory

from harness import nodewake, parser

from survival import faults, loads
from survival.rig import Rig
from survival.verdict import compare, require

FAULTS = {
    fault.__name__.replace("_", "-"): fault
    for fault in (
        *(faults.new_topic, faults.retention, faults.nan_model, faults.kill, faults.damage),
        *(faults.broker_down, faults.network_cut, faults.partitions, faults.full_disk, faults.refusing_sink),
        *(loads.overload, loads.soak),
    )
}


def main() -> None:
    options = parser(__doc__, data=False)
    options.add_argument(
        "--only", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="FAULT", help=" ".join(FAULTS)
    )
    options.add_argument("--sample", type=Path, help="a folder from `nodewake sample`, with its forecaster in roads/")
    for name, default in {"kills": 50, "outage-s": 60, "overload-s": 300, "soak-s": 3600, "seed": 0}.items():
        options.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    sizes = options.parse_args()
    signal(SIGTERM, default_int_handler)  # so that the broker and the job end too
    with TemporaryDirectory() as scratch, ExitStack() as cleanup:
        sample = (sizes.sample or Path(scratch, "sample")).resolve()
        if not sizes.sample:
            nodewake("sample", sample)
            history = sample / "history.parquet", "--graph", sample / "edges.csv"
            nodewake("train", "forecast", *history, "--out", sample / "roads", "--minutes", 0.4)
        rig = Rig(Path(scratch), sample, cleanup)
        print("| Fault | Outcome |\n| --- | --- |")
        for name in sizes.only:
            print(f"| {name} | {FAULTS[name](rig, sizes)} |", flush=True)
        rig.stop_feeds()
        rig.catch_up()
        require(rig.end_job(SIGTERM) == 0, "the job did not stop cleanly")
        print(f"| afterwards | {compare(rig)} |")
        require(not rig.shortfalls, "; ".join(rig.shortfalls))


if __name__ == "__main__":
    main()
