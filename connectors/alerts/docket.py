"""How messages and operators change an alert, and who is told of it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import UnionType

import msgspec

from nodewake.connectors.alerts import actions
from nodewake.connectors.alerts.addresses import Address, AlertmanagerAddress, HttpAddress
from nodewake.connectors.alerts.case import OPERATOR_REVISION, STILL_OPEN, Case, Message, encode
from nodewake.connectors.alerts.database import Connection, batches, marks, wall_clock_us
from nodewake.connectors.alerts.outbox import Letter, Route
from nodewake.connectors.alerts.retention import were_pruned
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.readings.times import format_time
from nodewake.models.errors import InputError
from nodewake.models.stream.ticks import US

RECENT_US = 3600 * US


class Docket:
    """The changes of one transaction."""

    def __init__(self, db: Connection, routes: Mapping[str, Route]) -> None:
        self._db, self._routes, self._now_us = db, routes, wall_clock_us()
        self._changed: dict[str, Case] = {}
        self._letters: list[Letter] = []

    def receive(self, messages: Sequence[Message]) -> None:
        cases = self._load([message.id for message in messages])
        pruned = were_pruned(self._db, [message.id for message in messages if message.id not in cases])
        logs = [name for name in self._to(KafkaAddress | Path) if not self._routes[name].operators_only]
        for message in messages:
            self._post(logs, message, message.body)
            if message.id in pruned:
                continue
            case = cases[message.id] = cases.get(message.id) or Case.of(message)
            if message.resolved_by:
                self._adopt_resolution(case, message)
            elif message.revision > case.revision:
                self._revise(case, message)

    def act(self, ids: Sequence[str], action: actions.Action) -> None:
        known = self._load(ids)
        cases = [known[id] for id in dict.fromkeys(ids)]
        entry = {"time": format_time(self._now_us), **msgspec.to_builtins(action)}
        for case in _concerned(cases, action):
            self._apply(self._touch(case), action)
            case.add_to_log(entry)

    def select(self, source: str, *values: object) -> list[Case]:
        return self._db.select(Case, source, *values)

    def end_silence(self, case: Case) -> None:
        self._touch(case).silenced_until_us = None
        self._consider(case)

    def expire(self, fault: Case) -> None:
        """Sends the very message that the job would at its next snapshot, which is then only a repeat."""
        message = Message.parse(fault.resolution(fault.revision + 1).encode())
        self._post(self._to(KafkaAddress | Path), message, message.body)
        self._revise(fault, message)

    def page(self, case: Case) -> None:
        case.paged, case.held_since_us = True, None
        self._changed[case.id] = case
        # Alertmanager is given the silence too, and must go on hearing that the alert fires.
        self._post(self._to(AlertmanagerAddress if case.silenced_until_us else HttpAddress), case, case.message)

    def save(self) -> None:
        self._db.put("alerts", list(self._changed.values()))
        self._db.put("outbox", self._letters)
        if self._changed:
            self._db.mark_changed()

    def _revise(self, case: Case, message: Message) -> None:
        self._touch(case).describe(message)
        case.revision, case.received_us = message.revision, self._now_us
        if case.by_operator:
            return
        if message.status == "firing":
            case.ended_us = STILL_OPEN
        else:
            case.end(message.ended_us)
        self._consider(case)

    def _consider(self, case: Case) -> None:
        """Pages it, holds it until it is known to be live, or lets it be."""
        if case.paged or (case.onset_us > self._now_us - RECENT_US and not case.silenced_until_us):
            self.page(case)
        elif case.is_open and case.kind != "fault" and not case.silenced_until_us:
            case.held_since_us = case.held_since_us or self._now_us

    def _adopt_resolution(self, case: Case, message: Message) -> None:
        """An operator's resolution that comes from the topic. It does not say when it was made."""
        if not case.by_operator:
            self._touch(case).end(self._now_us)
            case.by_operator = True
            self._post(self._to(HttpAddress) if case.paged else [], case, message.body)

    def _apply(self, case: Case, action: actions.Action) -> None:
        match action:
            case actions.Acknowledge():
                case.acknowledged_us = case.acknowledged_us or self._now_us
            case actions.Unacknowledge():
                case.acknowledged_us = None
            case actions.Silence(minutes=minutes):
                case.silenced_until_us, case.held_since_us = self._now_us + round(minutes * 60 * US), None
                self._consider(case)
            case actions.Unsilence() if case.silenced_until_us:
                self.end_silence(case)
            case actions.Resolve():
                case.end(self._now_us)
                case.by_operator = True
                self._post(self._to(Address), case, case.resolution(OPERATOR_REVISION, resolved_by="operator"))
            case actions.Confirm(bus=bus, line=line, distance_m=distance_m):
                case.confirmed = encode({"bus": bus, "line": line, "distance_m": distance_m}) if bus else None

    def _touch(self, case: Case) -> Case:
        case.changed_us = self._now_us
        self._changed[case.id] = case
        return case

    def _to(self, kind: type | UnionType) -> list[str]:
        return [name for name, route in self._routes.items() if isinstance(route.address, kind)]

    def _post(self, receivers: Iterable[str], about: Case | Message, body: str) -> None:
        priority = int(about.kind == "fault")  # it must not wait behind a storm of silent sensors
        self._letters += (Letter(None, name, about.id, 0, priority, self._now_us, body) for name in receivers)

    def _load(self, ids: Sequence[str]) -> dict[str, Case]:
        found = (self.select(f"alerts WHERE id IN {marks(batch)}", *batch) for batch in batches(ids))
        return {case.id: case for cases in found for case in cases}


def _concerned(cases: list[Case], action: actions.Action) -> list[Case]:
    """Of several alerts, some may have resolved while the operator was choosing them. Those are passed over."""
    try:
        msgspec.convert(msgspec.to_builtins(action), actions.Action)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}.") from None
    match action:
        case _ if not cases:
            raise InputError("No alert is chosen.")
        case actions.Silence() | actions.Resolve():
            if not (still_open := [case for case in cases if case.is_open]):
                raise InputError(f"{cases[0].id} is already resolved.")
            return still_open
        case actions.Note() if not action.note.strip():
            raise InputError("The note is empty.")
        case actions.Confirm() if any(case.kind != "fault" for case in cases):
            raise InputError("Only a fault has a place to confirm.")
        case actions.Confirm(bus=None, line=str()):
            raise InputError("A line needs the nearest bus.")
        case actions.Confirm(line=None) if action.distance_m is not None:
            raise InputError("A distance needs the line along which it runs.")
    return cases
