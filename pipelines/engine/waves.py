"""Reads each source on a thread of its own, and hands over together all the deliveries that are ready."""

import time
from collections.abc import Generator, Mapping
from contextlib import closing
from queue import Empty, SimpleQueue
from threading import Event, Semaphore, Thread

from nodewake.connectors.readings.sources import Delivery, Position, Source

WAKE_S = 0.1
CLOSING_S = 3.0  # A source may be waiting for a broker that is gone.

Arrival = tuple[str, Delivery, Position]


def waves(sources: Mapping[str, Source], start: Mapping[str, Position], stop: Event) -> Generator[list[Arrival]]:
    """A wave has at most one delivery of each source, and no source reads more than one beyond it."""
    queue: SimpleQueue[Arrival | Exception | None] = SimpleQueue()
    taken, done = {identity: Semaphore(0) for identity in sources}, Event()

    def pump(identity: str, position: Position) -> None:
        try:
            with closing(sources[identity].read(position)) as deliveries:
                for delivery, after in deliveries:
                    queue.put((identity, delivery, after))
                    taken[identity].acquire()
                    if done.is_set():
                        return
            queue.put(None)
        except Exception as error:
            queue.put(error)

    threads = [Thread(target=pump, args=(identity, start.get(identity, {})), daemon=True) for identity in sources]
    for thread in threads:
        thread.start()
    try:
        reading = len(threads)
        while reading and not stop.is_set():
            try:
                ready = [queue.get(timeout=WAKE_S), *(queue.get() for _ in range(queue.qsize()))]
            except Empty:
                continue
            wave = []
            for item in ready:
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    reading -= 1
                else:
                    wave.append(item)
                    taken[item[0]].release()
            if wave:
                yield wave
    finally:
        done.set()
        for semaphore in taken.values():
            semaphore.release()
        deadline_s = time.monotonic() + CLOSING_S
        for thread in threads:
            thread.join(max(0, deadline_s - time.monotonic()))
