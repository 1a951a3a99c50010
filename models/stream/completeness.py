"""Which ticks have every live reading, and so need not wait for the watermark."""

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.compiled import compiled_exactly
from nodewake.models.stream.held import Held
from nodewake.models.stream.readings import Readings
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.ticks import NEVER, span_us, time_of, tolerance_us
from nodewake.models.stream.timing import Timing
from nodewake.models.stream.watermark import Votes


def complete_ticks(
    first: int, count: int, pending: Readings, tick: Ints, held: Held, votes: Votes, layout: Layout, timing: Timing
) -> int:
    """How many of `count` ticks in a row are complete. One that skips a tick must wait for that one."""
    since_us = max(span_us(first - timing.max_gap_ticks, timing.tick_s), NEVER)
    restarting = held.restart_us > since_us or first - held.measured_tick >= timing.max_gap_ticks
    stamp_us, live = held.stamp_us[-1].copy(), np.empty(layout.shape, bool)
    present = np.zeros((count, *layout.shape), bool)
    from_us = time_of(np.arange(first, first + count), timing.tick_s) - tolerance_us(timing.tick_s)
    _note_pending(pending.time_us, pending.sensor, pending.value, tick - first, from_us, stamp_us, present)
    _find_live(stamp_us, layout.is_state, votes.stamp_us, votes.turn, since_us, restarting, live)
    return _count_complete(present, live)


@compiled_exactly
def _note_pending(
    time_us: Ints,
    sensor: Ints,
    value: Floats,
    row_of: Ints,
    from_us: Ints,  # [tick], the earliest stamp that is on it
    stamp_us: Ints,  # [sensor, channel], raised to the latest
    present: Bools,  # [tick, sensor, channel], set where a reading is on the tick
) -> None:
    for reading in range(len(sensor)):
        row, own = row_of[reading], sensor[reading]
        on_tick = 0 <= row < len(present) and time_us[reading] >= from_us[row]
        for channel in range(value.shape[1]):
            if not np.isnan(value[reading, channel]):
                stamp_us[own, channel] = max(stamp_us[own, channel], time_us[reading])
                if on_tick:
                    present[row, own, channel] = True


@compiled_exactly
def _find_live(
    stamp_us: Ints, is_state: Bools, vote_us: Ints, turn: Ints, since_us: int, restarting: bool, live: Bools
) -> None:
    """A sensor is awaited on the channels it has used, or on all until it uses one, up to a silence of max_gap_s."""
    sensors, channels = stamp_us.shape
    for sensor in range(sensors):
        latest_us = NEVER
        for channel in range(channels):
            if not is_state[sensor, channel]:
                latest_us = max(latest_us, stamp_us[sensor, channel])
        # One that is new, or back from a silence, may have sent only late readings: unless awaited, it always would.
        returning = latest_us <= since_us and turn[sensor] > 0 and vote_us[sensor] > since_us
        for channel in range(channels):
            awaited = not is_state[sensor, channel] and (stamp_us[sensor, channel] > NEVER or latest_us == NEVER)
            live[sensor, channel] = awaited and (stamp_us[sensor, channel] > since_us or restarting or returning)


@compiled_exactly
def _count_complete(present: Bools, live: Bools) -> int:
    for row in range(len(present)):
        awaited = missing = 0
        for sensor in range(live.shape[0]):
            for channel in range(live.shape[1]):
                awaited += live[sensor, channel]
                missing += live[sensor, channel] and not present[row, sensor, channel]
        if missing or not awaited:
            return row
    return len(present)
