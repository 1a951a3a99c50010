import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def _benchmarks_can_be_imported(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")


def table(speeds):
    time = pd.date_range("2026-01-05", periods=len(speeds), freq="5min", tz="America/Los_Angeles", name="time")
    return pd.DataFrame(speeds, time, [f"s{n}" for n in range(speeds.shape[1])])


def test_a_jam_cuts_its_sensors_from_its_onset_and_leaves_the_rest(chain):
    jams = import_module("jams")
    drawn = jams.draw_jams(30, 600, 20, chain, seed=0)
    share = jams.with_jams(np.ones((600, 20)), drawn)
    assert len(drawn) == 30
    for jam in drawn:
        assert jam.sensors == tuple(range(jam.sensors[0], jam.sensors[-1] - 1, -1))
        assert share[jam.row - 1, jam.sensors[0]] == 1 > share[jam.row, jam.sensors[0]]
        assert share[jam.row + jam.ramp_ticks - 1, jam.sensors[0]] == pytest.approx(1 - jam.cut)
    for jam in drawn:
        share[jam.row : jam.row + jam.ticks + jam.clearing_ticks, jam.sensors] = 1
    assert (share == 1).all()


def test_an_alert_counts_when_it_was_sent_and_only_for_the_sensors_that_it_names(tmp_path):
    benchmark, jams = import_module("incidents"), import_module("jams")
    alert = {"kind": "incident", "revision": 1, "time": "2026-01-05T09:00:00.000000Z"}
    lines = [
        alert | {"sensors": ["s0"], "raised_after_s": 600},
        alert | {"sensors": ["s0", "s2"], "raised_after_s": 600, "revision": 2},
        alert | {"sensors": ["s1"], "raised_after_s": 900},
        alert | {"kind": "sensor"},
    ]
    (tmp_path / "alerts.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    truth = np.full((40, 3), 60.0)
    alerts = benchmark.read_alerts(tmp_path / "alerts.jsonl", table(truth))
    figures = benchmark.score([([jams.Jam(12, (n,), (0,), 0.4, 1, 6, 1) for n in range(3)], alerts)], truth)
    assert (figures["found within two ticks (of 3)"], figures["found at all (of 3)"]) == ("33%", "67%")


def test_the_peer_is_held_to_our_rate_of_alerts(speeds, chain):
    benchmark, jams = import_module("incidents"), import_module("jams")
    history, live = table(speeds(days=8)), table(speeds(days=4, seed=1))
    four_alerts = [jams.Raised(0, frozenset())] * 4
    rate, found, *_ = benchmark.compare(lambda _: four_alerts, history, live, live.to_numpy(), chain, seeds=[0])
    assert rate["Nodewake"] == "5.00"
    assert 2 < float(rate["below the profile"]) <= 5
    assert found["Nodewake"] == "0%"
    assert int(found["below the profile"].rstrip("%")) > 80
