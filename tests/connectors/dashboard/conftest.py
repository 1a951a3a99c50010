"""A small town whose names are all hostile, on a real web server."""

import json
import time
from contextlib import ExitStack
from fractions import Fraction

import httpx
import numpy as np
import pytest

from nodewake.connectors.alerts.desk import Desk
from nodewake.connectors.dashboard.board import Board
from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.dashboard.site import open_site
from nodewake.connectors.dashboard.subject import Feeder, Outlook, Subject
from nodewake.connectors.listener import Listener
from nodewake.connectors.readings.times import format_time
from nodewake.models.drawing.drawing import Drawing, Link
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.stream.snapshots import Layout, Snapshots

MARKUP = '=<img src=x onerror="window.hacked=1"><a href="x">&lt;#?%</a>'


class Town:
    """Roads on which the speed rises by 1 a tick, and is forecast 0.5 too high. And a feeder: 1 - 2 | 3 - 4."""

    markup, tick_s, horizon = MARKUP, Fraction(300), 4
    roads = Layout(("a", MARKUP.replace("/", ""), "__proto__"), ("speed",))
    feeder = Layout((MARKUP, "tie"), ("va_mag", "va_deg", "closed"), ("tie",))

    def __init__(self):
        roads = Drawing(self.roads.sensors, (0, 0.5, 1), (0, 0, 0), (Link(0, 1, kind="road"),), {}, (), True)
        links = Link(0, 1, "l12", 100), Link(1, 2, "tie", kind="switch", switch="tie"), Link(2, 3, "l34", 50)
        grid = Drawing(("1", "2", "3", MARKUP), (0, 0.4, 0.6, 1), (0, 0, 0, 0), links, {MARKUP: 3}, (0,), True)
        outlook = Outlook(self.roads, self.tick_s, self.horizon, ((0, 70),), roads)
        self.subjects = [
            Subject("roads", "America/Los_Angeles", self.roads, 0, outlook, None),
            Subject("<b>feeder & co", "Asia/Kolkata", self.feeder, 0, None, Feeder(grid, {MARKUP: {"va_mag": 2000}})),
        ]
        self.tick = int(time.time() / self.tick_s)

    def traffic(self, last_tick=None):
        tick = (last_tick or self.tick) - np.arange(10)[::-1]
        value = np.float32(10 * np.arange(3)[:, None] + np.arange(10)[:, None, None])
        ahead = value[..., None] + np.arange(1.5, self.horizon + 1, dtype=np.float32)
        snapshots = Snapshots(self.roads, self.tick_s, tick, tick < 0, value, value >= 0, 0 * value)
        return snapshots, Forecasts(self.roads, self.tick_s, tick, ahead, ahead - 2, ahead + 2)

    def frame(self, closed=0):
        tick, value = np.array([int(30 * time.time())]), np.float32([[[1900, 0, np.nan], [np.nan, np.nan, closed]]])
        return Snapshots(self.feeder, Fraction(1, 30), tick, tick < 0, value, value >= 0, 0 * value)

    def alert(self, kind="fault", age_s=0, **fields):
        network, onset = self.subjects[kind == "fault"].name, format_time(round((time.time() - age_s) * 1e6))
        trace = {"offset_s": [-0.03, 0], "probe": [0], "magnitude": [[2000, 1000]]}
        evidence = {"sensor": [MARKUP], "phasor": ["va"], "before": [2000], "measured": [1000], "explained": [1010]}
        fault = {"bus": MARKUP, "line": "l34", "distance_m": 9, "fault_type": "LG", "phases": "A", "ohm": 1}
        fault |= {"candidates": [{"bus": MARKUP, "probability": 0.8}, {"bus": "2", "probability": 0.2}]}
        trouble = {"sensor": self.roads.sensors[1], "condition": "stuck", "channels": ["speed"], "value": 3}
        own = fault | {"evidence": evidence | {"trace": trace}} if kind == "fault" else trouble
        common = {"id": f"{network}/{kind}/{onset}", "revision": 1, "kind": kind, "status": "firing", "time": onset}
        return common | {"network": network, "summary": f"{MARKUP} {kind}", "model": "m"} | own | fields


class Served:
    def __init__(self, stack, folder, town, token):
        self.problems, self.board = [], Board(town.subjects)
        self.desk = stack.enter_context(Desk(folder / "alerts.sqlite"))
        self.site = stack.enter_context(open_site(Listener("127.0.0.1", 0, token), lambda: self.problems))
        stack.enter_context(self.site.showing(Room(self.board, self.desk, lambda: self.problems)))
        self.client = stack.enter_context(httpx.Client(base_url=self.site.address, trust_env=False))
        self.stop = stack.close
        snapshots, forecasts = town.traffic()
        self.roads, self.feeder = self.board.panes.values()
        self.roads.add_snapshots(snapshots)
        self.roads.add_forecasts(forecasts)
        self.feeder.add_snapshots(town.frame())
        self.feeder.clock_s = lambda: self.feeder.arrived_s  # so that it stays fresh

    def raise_alert(self, alert):
        self.desk.receive(json.dumps(alert).encode())
        self.desk.flush()
        return alert["id"]

    def get(self, path, **params):
        return self.client.get(f"/api/{path}", params=params).raise_for_status().json()

    def act(self, id, action, **fields):
        return self.client.post("/api/actions", json={"ids": [id], "do": {"action": action, **fields}})


@pytest.fixture
def town():
    return Town()


@pytest.fixture
def serve(town, tmp_path):
    with ExitStack() as stack:
        yield lambda token=None: Served(stack, tmp_path, town, token)


@pytest.fixture
def served(serve):
    return serve()
