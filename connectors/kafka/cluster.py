"""Reads all the topics of a cluster together: a hundred of them cost one fetch, not a hundred."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from threading import Event, Lock, Thread

from nodewake.connectors.kafka.address import Cluster
from nodewake.connectors.kafka.fetcher import Fetcher
from nodewake.connectors.kafka.inbox import Inbox
from nodewake.connectors.kafka.survey import Surveyor
from nodewake.connectors.readings.sources import Delivery, Position

DELIVER_EVERY_S = 0.25
SURVEY_EVERY_S = 0.2
MAX_HELD_BYTES = 2**22  # shared among the inboxes
MIN_CAPACITY_BYTES = 2**19  # of each
_WAKE_S = 0.05


class ClusterReader:
    """One thread fetches and another surveys, while each topic's reader takes from its inbox."""

    def __init__(self, cluster: Cluster) -> None:
        self.inboxes: dict[str, Inbox] = {}  # by topic
        self._cluster = cluster
        self._guard = Lock()  # of the inboxes
        self._closed = Event()
        self._failure: Exception | None = None
        self._threads = [Thread(target=self._run, args=(it,), daemon=True) for it in (self._fetch, self._survey)]

    def add(self, inbox: Inbox) -> None:
        with self._guard:
            if self.inboxes.setdefault(inbox.address.topic, inbox) is not inbox:
                raise ValueError(f"{inbox.address} is being read already.")
        for thread in self._threads:
            if thread.ident is None:
                thread.start()

    def remove(self, inbox: Inbox) -> None:
        """With the last, the reader ends."""
        with self._guard:
            del self.inboxes[inbox.address.topic]
        if not self.inboxes:
            self._closed.set()
            for thread in self._threads:
                thread.join()

    def take(self, inbox: Inbox, allowance: int) -> tuple[Delivery, Position]:
        inbox.news.wait(DELIVER_EVERY_S)
        if self._failure:
            raise self._failure
        with self._guard:
            return inbox.take(allowance)

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._failure = error

    def _fetch(self) -> None:
        assigned: dict[str, Inbox] = {}
        with closing(Fetcher(self._cluster)) as fetcher:
            while not self._closed.is_set():
                fetched = fetcher.fetch(_WAKE_S)
                with self._guard:
                    fetcher.sort(fetched, assigned)
                    assigned = self._reassign(fetcher, assigned)

    def _reassign(self, fetcher: Fetcher, assigned: dict[str, Inbox]) -> dict[str, Inbox]:
        """A full inbox stops only its own topic, so that a backlog holds up no other."""
        for topic, inbox in assigned.items():
            if self.inboxes.get(topic) is not inbox:
                fetcher.assign(inbox, set())
        for inbox in self.inboxes.values():
            fetcher.assign(inbox, inbox.wanted(max(MAX_HELD_BYTES // len(self.inboxes), MIN_CAPACITY_BYTES)))
        return dict(self.inboxes)

    def _survey(self) -> None:
        surveyor = Surveyor(self._cluster)
        while not self._closed.is_set():
            with self._guard:
                inboxes = dict(self.inboxes)
            for topic, survey in surveyor.survey(inboxes).items():
                inboxes[topic].survey = survey
            self._closed.wait(SURVEY_EVERY_S)


_readers: dict[Cluster, ClusterReader] = {}
_readers_guard = Lock()


@contextmanager
def reading_into(inbox: Inbox) -> Iterator[ClusterReader]:
    """The reader that this process has for the inbox's cluster."""
    cluster = inbox.address.cluster
    with _readers_guard:
        reader = _readers[cluster] = _readers.get(cluster) or ClusterReader(cluster)
        reader.add(inbox)
    try:
        yield reader
    finally:
        with _readers_guard:
            reader.remove(inbox)
            if not reader.inboxes:
                del _readers[cluster]
