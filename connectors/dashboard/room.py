"""All that a dashboard shows, and the answers that join its board to its alerts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from operator import itemgetter
from typing import Any, get_args
from uuid import uuid4

import numpy as np

from nodewake.connectors.alerts.desk import Desk
from nodewake.connectors.alerts.history import Filter, State
from nodewake.connectors.dashboard.board import Board
from nodewake.models.alerts import Kind
from nodewake.models.arrays import Bools
from nodewake.models.forecast.track import Score
from nodewake.models.health.trouble import WHOLE_FEED
from nodewake.models.stream.ticks import span_us

KINDS = get_args(Kind)
STATES: tuple[State, ...] = ("unacknowledged", "open")
NAMED_SENSORS = 6
Json = dict[str, Any]


@dataclass(eq=False)
class Room:
    """Pages ask several times a second, so an answer is kept until the version of what it rests on changes."""

    board: Board
    desk: Desk
    problems: Callable[[], list[str]] = list  # that may keep news from arriving
    notices: Sequence[str] = ()  # about this dashboard, which stand as long as it does
    run: str = field(default_factory=lambda: uuid4().hex)  # by which a page knows that the networks may have changed

    def __post_init__(self) -> None:
        self._standing = lru_cache(4)(self._find_standing)
        self._marks = lru_cache(16)(self._find_marks)
        self._scores = lru_cache(4096)(self._find_score)
        self._sound = lru_cache(1024)(self._find_sound)

    def standing(self, at_us: int | None = None) -> Json:
        """The open alerts of each network, counted, and the one that most needs attention."""
        return self._standing(at_us, self.desk.history.version)

    def marks(self, network: str, at_us: int | None = None) -> Json:
        """The sensors that open alerts are about."""
        return self._marks(network, at_us, self.desk.history.version)

    def score(self, network: str, ahead: int, channel: int, at_us: int | None = None) -> Score | None:
        versions = self.board.pane(network, at_us, brief=True).version, self.desk.history.version
        return self._scores(network, ahead, channel, at_us, versions)

    def _find_standing(self, at_us: int | None, _version: int) -> Json:
        history = self.desk.history
        networks: Json = {
            name: {"open": dict.fromkeys(KINDS, 0), "unacknowledged": dict.fromkeys(KINDS, 0), "dead": 0, "named": []}
            for name in self.board.panes
        }
        for tally in history.tally(at_us):
            if own := networks.get(tally.network):
                own["open"][tally.kind], own["unacknowledged"][tally.kind] = tally.open, tally.unacknowledged
        for name, own in networks.items():
            if own["open"]["sensor"]:
                quiet = history.count(Filter(name, "sensor", WHOLE_FEED, "open", at_us=at_us))
                alerts = history.find(Filter(name, "sensor", state="open", at_us=at_us), NAMED_SENSORS + quiet)
                named = [{key: it[key] for key in ("id", "sensor", "condition")} for it in alerts]
                own["named"] = [it for it in named if it["sensor"] != WHOLE_FEED][:NAMED_SENSORS]
                own["dead"] = own["open"]["sensor"] - quiet
        return {"networks": networks, "lead": self._lead(networks, at_us)}

    def _lead(self, networks: Json, at_us: int | None) -> Json | None:
        """Among those that are counted: the history may also have a network that the job no longer has."""
        for state, kind in product(STATES, KINDS):
            filters = (Filter(name, kind, state=state, at_us=at_us) for name, it in networks.items() if it[state][kind])
            if newest := [alert for filter in filters for alert in self.desk.history.find(filter, 1)]:
                return max(newest, key=itemgetter("time"))
        return None

    def _find_marks(self, network: str, at_us: int | None, _version: int) -> Json:
        history, still_open = self.desk.history, Filter(network, state="open", at_us=at_us)
        reached = (sensor for it in history.each(replace(still_open, kind="incident")) for sensor in it["sensors"])
        return {"incident": dict.fromkeys(reached, "incident"), "sensor": dict(history.conditions(still_open))}

    def _find_score(
        self, network: str, ahead: int, channel: int, at_us: int | None, versions: tuple[int, int]
    ) -> Score | None:
        pane = self.board.pane(network, at_us)
        if not (pane.track and pane.subject.outlook):
            return None
        with pane.lock:  # for which the stream waits
            ticks, outcomes = pane.track.ticks, pane.track.outcomes(ahead, channel)
        if not len(ticks):
            return None
        since_us = span_us(int(ticks[0]), pane.subject.outlook.tick_s)
        return outcomes.score(self._sound(network, since_us, at_us, versions[1]))

    def _find_sound(self, network: str, since_us: int, at_us: int | None, _version: int) -> Bools:
        """[sensor], those that have not stuck or drifted since then: the last value of a stuck one is never wrong."""
        outlook = self.board.panes[network].subject.outlook
        assert outlook
        then, since = Filter(network, state="open", at_us=since_us), Filter(network, since_us=since_us, at_us=at_us)
        troubles = self.desk.history.conditions(then) + self.desk.history.conditions(since)
        index, sound = outlook.layout.sensor_index, np.ones(len(outlook.layout.sensors), bool)
        sound[[index[sensor] for sensor, condition in troubles if condition != "silent" and sensor in index]] = False
        return sound
