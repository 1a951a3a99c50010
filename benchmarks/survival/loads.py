"""Too much input, and a long time of half as much as the job can take."""

import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from survival.rig import ROAD_TICKS_PER_S, Rig

MEASURED_TICKS = 2000
HEADROOM_MIB = 200
SETTLING = 1 / 12  # five minutes of an hour


def overload(rig: Rig, sizes: Namespace) -> str:
    with _load(rig, 10):
        before_mib, sent, reached, memory_mib = rig.memory_mib(), rig.roads.sent, rig.reached("roads"), []
        for _ in range(sizes.overload_s):
            time.sleep(1)
            memory_mib.append(rig.memory_mib())
        factor = (rig.roads.sent - sent) / (rig.reached("roads") - reached)
    ended_s, sent = time.monotonic(), rig.roads.sent
    while rig.reached("roads") < sent:
        time.sleep(1)
        memory_mib.append(rig.memory_mib())
    memory = f"memory from {before_mib:.0f} to at most {max(memory_mib):.0f} MiB"
    rig.expect(max(memory_mib) < before_mib + HEADROOM_MIB, memory)
    caught_up = f"caught up {time.monotonic() - ended_s:.0f} s later"
    return f"{factor:.1f} times what it processed, for {sizes.overload_s} s; {memory}; {caught_up}"


def soak(rig: Rig, sizes: Namespace) -> str:
    """The delay is from sending a tick to seeing it in the job's metrics."""
    samples = []
    with _load(rig, 0.5):
        end_s = time.monotonic() + sizes.soak_s
        while (start_s := time.monotonic()) < end_s:
            rig.catch_up()
            samples.append((rig.memory_mib(), time.monotonic() - start_s))
            time.sleep(1)
    first, *_, last = (np.median(it, axis=0) for it in np.array_split(samples[int(SETTLING * len(samples)) :], 4))
    seen = f"memory {first[0]:.0f}, then {last[0]:.0f} MiB; delay {first[1]:.2f}, then {last[1]:.2f} s"
    rig.expect(last[0] < 1.05 * first[0] and last[1] < 2 * first[1] + 0.5, seen)
    return f"{sizes.soak_s} s; in the first and the last quarter, {seen}"


@contextmanager
def _load(rig: Rig, share: float) -> Iterator[None]:
    """Of the rate at which the job works off a backlog of the roads."""
    rig.roads.stop()
    rig.catch_up()
    start_s = time.monotonic()
    rig.roads.send(MEASURED_TICKS)
    rig.catch_up()
    rig.roads.ticks_per_s = share * MEASURED_TICKS / (time.monotonic() - start_s)
    rig.roads.start()
    yield
    rig.roads.stop()  # which drops what the feed itself is behind with
    rig.roads.ticks_per_s = ROAD_TICKS_PER_S
    rig.roads.start()
