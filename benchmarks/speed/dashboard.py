"""The dashboard in headless Chromium: how smooth it is on large networks, and how soon it shows an alert.

The large networks are replays: a simulated feeder of 8,500 buses, and 20,000 road sensors. A delay runs from just
before a fault's deciding frame is sent to Kafka until its row is in the page, as in `speed.alert_delay`.
"""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import parse_qs
from urllib.request import urlopen

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from harness import NODEWAKE, nodewake, parser, print_table
from playwright.sync_api import Browser, Page, sync_playwright

from nodewake.connectors.readings.times import format_time
from nodewake.models.forecast.roads import simulate_roads
from speed.alert_delay import lone, many, send
from speed.broker import Bench, free_port, local_kafka, started, wait_until
from speed.feeders import RATE, Feeder, Frames
from speed.roads import write_case

BUSES, SENSORS, TOWNS, TICKS = 8500, 20_000, 556, 40
PAINTED = "() => document.querySelector('network-map canvas')?.width > 300"
PICTURE = "() => document.querySelector('network-map canvas').toDataURL()"
ROUND = [f"Arrow{way}" for way in ("Left", "Up", "Right", "Down") for _ in range(4)]
# A key on each frame, so that each draws the map anew.
ROAM = """async keys => {
  const map = document.querySelector("network-map"), times = [];
  for (const key of keys) {
    map.dispatchEvent(new KeyboardEvent("keydown", { key }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times;
}"""
WATCH = """() => {
  window.shown = {};
  const note = () => document.querySelectorAll("a.summary").forEach(link => shown[link.hash] ??= Date.now());
  new MutationObserver(note).observe(document.body, { subtree: true, childList: true });
}"""


@contextmanager
def dashboard(what: Path) -> Iterator[str]:
    http = f"127.0.0.1:{free_port()}"
    with started(NODEWAKE, "dashboard", what, "--http", http) as process:
        wait_until(lambda: urlopen(f"http://{http}/readyz").close() or True, process)
        yield http


def new_page(browser: Browser) -> Page:
    return browser.new_page(viewport={"width": 1920, "height": 1080})


def replay_grid(folder: Path) -> Path:
    (home := folder / "large").mkdir()
    feeder = Feeder(None, home, BUSES)
    frames = feeder.simulate(np.arange(20 * RATE), [2 * RATE], dropped=0)
    pq.write_table(pa.ipc.open_stream(frames.messages(20 * RATE)[0]).read_all(), home / "phasors.parquet")
    nodewake(
        "replay", home / "phasors.parquet", "--grid", feeder.grid, "--sensors", feeder.sensors, "--out", home / "out"
    )
    return home / "out"


def replay_roads(folder: Path) -> Path:
    (model, readings), roads = write_case(folder, SENSORS, TICKS), simulate_roads(0, towns=TOWNS)
    x, y = roads.position[:SENSORS].T
    pyarrow.csv.write_csv(pa.table({"sensor": roads.sensors[:SENSORS], "x": x, "y": y}), folder / "xy.csv")
    nodewake("replay", readings, "--model", model, "--coordinates", folder / "xy.csv", "--out", folder / "roads")
    return folder / "roads"


def smoothness(browser: Browser, replay: Path, view: str) -> dict[str, object]:
    with dashboard(replay) as http, new_page(browser) as page:
        start_s = time.monotonic()
        page.goto(f"http://{http}/#/{view}")
        page.wait_for_function(PAINTED)
        opened_s = time.monotonic() - start_s
        page.wait_for_timeout(5000)
        frames_ms, steps_s = (
            np.diff(page.evaluate(ROAM, [*ROUND, *"++", *ROUND, *"++++", *ROUND, *"------", *ROUND])),
            [],
        )
        whole = page.evaluate(PICTURE)
        page.evaluate(ROAM, ["+", "+"])
        if page.evaluate(PICTURE) == whole:
            raise SystemExit("Wrong: the keys do not move the map.")
        for _ in range(5):
            before, start_s = page.locator(".heading .muted").inner_text(), time.monotonic()
            page.keyboard.press(",")
            page.wait_for_function(
                "before => document.querySelector('.heading .muted').innerText != before", arg=before
            )
            steps_s.append(time.monotonic() - start_s)
            page.wait_for_timeout(2000)
    return {
        "map drawn": f"{opened_s:.1f} s",
        "frame, median": f"{np.median(frames_ms):.0f} ms",
        "p95": f"{np.percentile(frames_ms, 95):.0f} ms",
        "step of the slider": f"{np.median(steps_s):.2f} s",
    }


def delay(
    browser: Browser, bench: Bench, name: str, feeder: Feeder, streams: list[Frames], apart: bool
) -> dict[str, object]:
    networks = {f"feeder-{number}": frames for number, frames in enumerate(streams)}
    decided = {
        f"{network}/fault/{format_time(onset_us)}": frame
        for network, frames in networks.items()
        for onset_us, (frame, _) in feeder.decide(frames).items()
    }
    bodies = [frames.messages(1, network) for network, frames in networks.items()]
    bench.create(name, f"{name}-alerts")
    sections = (
        {"name": it, "grid": feeder.grid, "sensors": feeder.sensors, "readings": bench.topic(name)} for it in networks
    )
    with ExitStack() as stack:
        outputs = {"snapshots": bench.topic(f"{name}-snapshots")} if apart else {}
        http = stack.enter_context(bench.job(name, *sections, **outputs)).http
        if apart:  # with a history of its own, so that it has the alerts from the topic alone
            text = (bench.folder / f"{name}.toml").read_text().replace('state = "', 'state = "apart-')
            (bench.folder / "apart.toml").write_text(text)
            http = stack.enter_context(dashboard(bench.folder / "apart.toml"))
        page = stack.enter_context(new_page(browser))
        page.goto(f"http://{http}/#/alerts?kind=fault")
        page.evaluate(WATCH)
        sending = stack.enter_context(ThreadPoolExecutor()).submit(send, bench, name, bodies)
        while not sending.done():
            page.wait_for_timeout(1000)
        page.wait_for_timeout(3000)
        shown = {parse_qs(link.partition("?")[2])["id"][0]: ms / 1000 for link, ms in page.evaluate("shown").items()}
    if shown.keys() != decided.keys():
        raise SystemExit(f"Wrong: {len(shown)} alerts were shown for {len(decided)} faults.")
    sent_s = np.array(sending.result()) + time.time() - time.monotonic()
    delays_s = [shown[id] - sent_s[frame] for id, frame in decided.items()]
    return {"alerts": len(delays_s), "median": f"{np.median(delays_s):.2f} s", "longest": f"{max(delays_s):.2f} s"}


def main() -> None:
    arguments = parser(__doc__, required=False).parse_args()
    with sync_playwright() as playwright, local_kafka() as bench:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        views = {
            f"{BUSES:,} buses": (replay_grid, "grid?network=feeder"),
            f"{SENSORS:,} sensors": (replay_roads, f"sensors?network=roads-{SENSORS}"),
        }
        print_table(
            [{"network": name, **smoothness(browser, make(bench.folder), view)} for name, (make, view) in views.items()]
        )
        feeder = Feeder(arguments.data, bench.folder)
        cases = [("run", lone(feeder, 45, 0)), ("dashboard", lone(feeder, 45, 0)), ("run", many(feeder, 50, 30))]
        print_table(
            [
                {
                    "served by": by,
                    "feeders": len(streams),
                    **delay(browser, bench, f"case-{number}", feeder, streams, by != "run"),
                }
                for number, (by, streams) in enumerate(cases)
            ]
        )


if __name__ == "__main__":
    main()
