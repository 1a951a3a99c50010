"""What has been fetched from one topic and not yet delivered, and how much is left on the broker."""

import logging
import time
from dataclasses import dataclass, field
from itertools import accumulate
from threading import Event

from confluent_kafka import KafkaError

from nodewake.connectors import monitoring
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.clients import BrokerError
from nodewake.connectors.kafka.survey import ASK_TIMEOUT_S, Survey
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import TOPIC_ID, Delivery, Position
from nodewake.models.stream.readings import Missed, Progress

log = logging.getLogger(__name__)

FRESH_S = 0.5  # for how long word of a partition's end is believed
MAX_LEAD_MS = 1000
MESSAGE_OVERHEAD_BYTES = 100
# No tick may close while there may be readings that cannot be seen.
_UNKNOWN = -1


@dataclass
class Inbox:
    address: KafkaAddress
    position: Position  # after the messages
    news: Event = field(default_factory=Event)
    messages: list[Message] = field(default_factory=list)
    size: int = 0  # of the messages, in bytes
    full: bool = False
    taken_size: int = 0  # of the last delivery
    survey: Survey | None = None
    answered_s: float = field(default_factory=time.monotonic)  # when a survey was last seen to work
    partitions: set[int] = field(default_factory=set)  # all that a survey has found
    assigned: set[int] = field(default_factory=set)  # those being fetched
    confirmed: set[int] = field(default_factory=set)  # those whose position the broker has accepted
    written_ms: dict[int, int] = field(default_factory=dict)  # when the last message from each was written
    high_water: dict[int, int] = field(default_factory=dict)  # newer than the survey, but past open transactions
    fetched_s: float = 0.0  # when that was learned, on the monotonic clock
    unread: frozenset[int] = frozenset()  # as last delivered
    gone_s: dict[int, float] = field(default_factory=dict)  # when the broker refused each position that it did
    missed: list[Missed] = field(default_factory=list)
    heeded: Survey | None = None  # the last survey that was acted on

    def take(self, allowance: int) -> tuple[Delivery, Position]:
        """The first messages, until they have that many bytes."""
        messages = self._pop(allowance)
        held = {it.partition: it.offset for it in reversed(self.messages)}
        position = self.position | held
        lag = self._lag(position, self.confirmed - held.keys())
        self.unread = frozenset(number for number, behind in lag.items() if behind > 0)
        monitoring.LAG.labels(str(self.address)).set(sum(lag[number] for number in self.unread))
        if not held:
            self.news.clear()
        missed, self.missed = tuple(self.missed), []
        return Delivery(Progress(time.time(), tuple(lag), self.unread, missed=missed), messages), position

    def wanted(self, capacity: int) -> set[int]:
        """The partitions to fetch now. To stop throws away what is on its way, so a full inbox gets half empty."""
        if not (survey := self.survey):
            return set()
        if survey is not self.heeded:  # here, since nothing is taken while the job waits for its output
            self.heeded = survey
            self._report_health(survey)
        if self._is_remade(survey):
            if self.messages or self.assigned:  # What came from the old topic goes first.
                return set()
            self._start_anew()
        if survey.topic_id is not None:
            self.position[TOPIC_ID] = survey.topic_id
            self.partitions.update(survey.ends)
        self.full = self.size > (capacity // 2 if self.full else capacity)
        # An offset that is gone may be one of an earlier topic, which only a later look at the topic's ID can tell.
        doubted = {it for it, gone_s in self.gone_s.items() if survey.error or survey.described_s < gone_s}
        return set() if self.full else self.partitions - self._leaders() - doubted

    def confirm(self, number: int, offset: int) -> None:
        """The broker has answered for a partition, from that offset on."""
        self.confirmed.add(number)
        if self.gone_s.pop(number, None) is not None and offset != (saved := self.position[number]):
            log.warning(
                "%s no longer has offset %d in partition %d. Going on from %d.", self.address, saved, number, offset
            )
            self.missed.append(Missed("deleted" if offset > saved else "truncated", number, saved, offset))
            self.news.set()

    def _is_remade(self, survey: Survey) -> bool:
        return survey.topic_id is not None and self.position.get(TOPIC_ID, survey.topic_id) != survey.topic_id

    def _start_anew(self) -> None:
        log.warning("%s has been made anew. Going on from its oldest message.", self.address)
        offsets = sorted(it for it in self.position.items() if it[0] != TOPIC_ID)
        self.missed += [Missed("remade", number, offset) for number, offset in offsets]
        for known in (self.position, self.partitions, self.confirmed, self.written_ms, self.high_water, self.gone_s):
            known.clear()
        self.news.set()

    def _pop(self, allowance: int) -> list[Message]:
        count, size = len(self.messages), self.size
        if size > allowance:
            sizes = accumulate(len(it.body or b"") + MESSAGE_OVERHEAD_BYTES for it in self.messages)
            count, size = next((count, size) for count, size in enumerate(sizes, 1) if size >= allowance)
        first, self.messages = self.messages[:count], self.messages[count:]
        self.size, self.taken_size = self.size - size, size
        return first

    def _leaders(self) -> set[int]:
        """In a backlog, a thin partition races ahead, and its readings would pile up waiting for the others."""
        ends = self.survey.ends if self.survey else {}
        behind = [number for number in self.partitions if self.position.get(number, 0) < ends.get(number, 0)]
        slowest_ms = min((self.written_ms.get(number, 0) for number in behind), default=0)
        return {number for number in behind if self.written_ms.get(number, 0) > slowest_ms + MAX_LEAD_MS}

    def _lag(self, position: Position, settled: set[int]) -> dict[int, int]:
        """How many messages each partition has left: at least one, unless it is known to have none."""
        survey, now_s = self.survey, time.monotonic()
        if survey is None or survey.error or self._is_remade(survey):
            return {_UNKNOWN: 1}
        high_water = self.high_water if now_s - self.fetched_s < FRESH_S else {}
        known = settled if now_s - survey.asked_s < FRESH_S else ()
        return {
            number: max(max(end, high_water.get(number, 0)) - position.get(number, 0), int(number not in known))
            for number, end in survey.ends.items()
        }

    def _report_health(self, survey: Survey) -> None:
        source, error = str(self.address), survey.error
        if error is None or error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            self.answered_s = time.monotonic()
            monitoring.health.report_source(source, None, "waiting for the topic to be created" if error else None)
        elif error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION):
            raise BrokerError(f"Cannot read {source}: {error.str()}.")
        elif time.monotonic() - self.answered_s > ASK_TIMEOUT_S:  # a new or moved partition is leaderless for a moment
            monitoring.health.report_source(source, "the broker does not answer")
