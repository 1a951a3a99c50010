"""All that a dashboard shows, and the answers that join its board to its alerts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any
from uuid import uuid4

import numpy as np

from nodewake.connectors.alerts.desk import Desk
from nodewake.connectors.alerts.history import Filter
from nodewake.connectors.dashboard.board import Board
from nodewake.models.arrays import Bools
from nodewake.models.forecast.track import Score
from nodewake.models.health.trouble import WHOLE_FEED
from nodewake.models.stream.ticks import span_us

KINDS = ("fault", "incident", "sensor")  # the gravest first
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
        wanted = (Filter(kind=kind, state=state, at_us=at_us) for state in ("unacknowledged", "open") for kind in KINDS)
        return {"networks": networks, "lead": next(chain.from_iterable(history.find(it, 1) for it in wanted), None)}

    def _find_marks(self, network: str, at_us: int | None, _version: int) -> Json:
        found: Json = {"incident": {}, "sensor": {}}
        for kind, own in found.items():
            for alert in self.desk.history.each(Filter(network, kind, state="open", at_us=at_us)):
                own.update(dict.fromkeys(alert.get("sensors", [alert["sensor"]]), alert.get("condition", kind)))
        return found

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
        then = Filter(network, "sensor", state="open", at_us=since_us)
        alerts = chain(*map(self.desk.history.each, [then, Filter(network, "sensor", since_us=since_us, at_us=at_us)]))
        index, sound = outlook.layout.sensor_index, np.ones(len(outlook.layout.sensors), bool)
        sound[[index[it["sensor"]] for it in alerts if it["condition"] != "silent" and it["sensor"] in index]] = False
        return sound
