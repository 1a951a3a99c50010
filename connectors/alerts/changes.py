"""How messages and operators change an alert, and who is told of it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import UnionType

import msgspec

from nodewake.connectors.alerts import actions
from nodewake.connectors.alerts.addresses import Address, AlertmanagerAddress, HttpAddress
from nodewake.connectors.alerts.database import Connection, batches, marks, wall_clock_us
from nodewake.connectors.alerts.outbox import Letter, Route
from nodewake.connectors.alerts.retention import were_pruned
from nodewake.connectors.alerts.stored import OPERATOR_REVISION, STILL_OPEN, Message, StoredAlert, encode
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.readings.times import format_time
from nodewake.models.errors import InputError
from nodewake.models.stream.ticks import US

RECENT_US = 3600 * US


class Changes:
    """The changes of one transaction."""

    def __init__(self, db: Connection, routes: Mapping[str, Route]) -> None:
        self._db, self._routes, self._now_us = db, routes, wall_clock_us()
        self._changed: dict[str, StoredAlert] = {}
        self._letters: list[Letter] = []

    def receive(self, messages: Sequence[Message]) -> None:
        alerts = self._load([message.id for message in messages])
        pruned = were_pruned(self._db, [message.id for message in messages if message.id not in alerts])
        streams = [name for name in self._to(KafkaAddress | Path) if not self._routes[name].operators_only]
        for message in messages:
            self._post(streams, message, message.body)
            if message.id in pruned:
                continue
            alert = alerts[message.id] = alerts.get(message.id) or StoredAlert.of(message)
            if message.resolved_by:
                self._adopt_resolution(alert, message)
            elif message.revision > alert.revision:
                self._revise(alert, message)

    def act(self, ids: Sequence[str], action: actions.Action) -> None:
        known = self._load(ids)
        alerts = [known[id] for id in dict.fromkeys(ids)]
        entry = {"time": format_time(self._now_us), **msgspec.to_builtins(action)}
        for alert in _concerned(alerts, action):
            self._apply(self._touch(alert), action)
            alert.add_to_log(entry)

    def select(self, source: str, *values: object) -> list[StoredAlert]:
        return self._db.select(StoredAlert, source, *values)

    def end_silence(self, alert: StoredAlert) -> None:
        self._touch(alert).silenced_until_us = None
        self._page_or_hold(alert)

    def expire(self, fault: StoredAlert) -> None:
        """Sends the very message that the job would at its next snapshot, which is then only a repeat."""
        message = Message.parse(fault.resolution(fault.revision + 1).encode())
        self._post(self._to(KafkaAddress | Path), message, message.body)
        self._revise(fault, message)

    def page(self, alert: StoredAlert) -> None:
        alert.paged, alert.held_since_us = True, None
        self._changed[alert.id] = alert
        # Alertmanager is given the silence too, and must go on hearing that the alert fires.
        self._post(self._to(AlertmanagerAddress if alert.silenced_until_us else HttpAddress), alert, alert.message)

    def save(self) -> None:
        self._db.put("alerts", list(self._changed.values()))
        self._db.put("outbox", self._letters)
        if self._changed:
            self._db.mark_changed()

    def _revise(self, alert: StoredAlert, message: Message) -> None:
        self._touch(alert).describe(message)
        alert.revision, alert.received_us = message.revision, self._now_us
        if alert.by_operator:
            return
        if message.status == "firing":
            alert.ended_us = STILL_OPEN
        else:
            alert.end(message.ended_us)
        self._page_or_hold(alert)

    def _page_or_hold(self, alert: StoredAlert) -> None:
        """An old alert is held until it is known to be live. An old fault is let be."""
        if alert.paged or (alert.onset_us > self._now_us - RECENT_US and not alert.silenced_until_us):
            self.page(alert)
        elif alert.is_open and alert.kind != "fault" and not alert.silenced_until_us:
            alert.held_since_us = alert.held_since_us or self._now_us

    def _adopt_resolution(self, alert: StoredAlert, message: Message) -> None:
        """An operator's resolution that comes from the topic. It does not say when it was made."""
        if not alert.by_operator:
            self._touch(alert).end(self._now_us)
            alert.by_operator = True
            self._post(self._to(HttpAddress) if alert.paged else [], alert, message.body)

    def _apply(self, alert: StoredAlert, action: actions.Action) -> None:
        match action:
            case actions.Acknowledge():
                alert.acknowledged_us = alert.acknowledged_us or self._now_us
            case actions.Unacknowledge():
                alert.acknowledged_us = None
            case actions.Silence(minutes=minutes):
                alert.silenced_until_us, alert.held_since_us = self._now_us + round(minutes * 60 * US), None
                self._page_or_hold(alert)
            case actions.Unsilence() if alert.silenced_until_us:
                self.end_silence(alert)
            case actions.Resolve():
                alert.end(self._now_us)
                alert.by_operator = True
                self._post(self._to(Address), alert, alert.resolution(OPERATOR_REVISION, resolved_by="operator"))
            case actions.Confirm(bus=bus, line=line, distance_m=distance_m):
                alert.confirmed = encode({"bus": bus, "line": line, "distance_m": distance_m}) if bus else None

    def _touch(self, alert: StoredAlert) -> StoredAlert:
        alert.changed_us = self._now_us
        self._changed[alert.id] = alert
        return alert

    def _to(self, kind: type | UnionType) -> list[str]:
        return [name for name, route in self._routes.items() if isinstance(route.address, kind)]

    def _post(self, receivers: Iterable[str], about: StoredAlert | Message, body: str) -> None:
        priority = int(about.kind == "fault")  # it must not wait behind a storm of silent sensors
        self._letters += (Letter(None, name, about.id, 0, priority, self._now_us, body) for name in receivers)

    def _load(self, ids: Sequence[str]) -> dict[str, StoredAlert]:
        found = (self.select(f"alerts WHERE id IN {marks(batch)}", *batch) for batch in batches(ids))
        return {alert.id: alert for alerts in found for alert in alerts}


def _concerned(alerts: list[StoredAlert], action: actions.Action) -> list[StoredAlert]:
    """Of several alerts, some may have resolved while the operator was choosing them. Those are passed over."""
    try:
        msgspec.convert(msgspec.to_builtins(action), actions.Action)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}.") from None
    match action:
        case _ if not alerts:
            raise InputError("No alert is chosen.")
        case actions.Silence() | actions.Resolve():
            if not (still_open := [alert for alert in alerts if alert.is_open]):
                raise InputError(f"{alerts[0].id} is already resolved.")
            return still_open
        case actions.Note() if not action.note.strip():
            raise InputError("The note is empty.")
        case actions.Confirm() if any(alert.kind != "fault" for alert in alerts):
            raise InputError("Only a fault has a place to confirm.")
        case actions.Confirm(bus=None, line=str()):
            raise InputError("A line needs the nearest bus.")
        case actions.Confirm(line=None) if action.distance_m is not None:
            raise InputError("A distance needs the line along which it runs.")
    return alerts
