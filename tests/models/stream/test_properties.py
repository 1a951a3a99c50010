"""Output depends on the readings alone. The reference is the rules of time, written as plain loops."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

TICK_S, LATENESS_S, MAX_GAP_S, SENSORS = 10, 25, 400, 4


@st.composite
def histories(draw):
    """(seconds, sensor, value) in order of time, with dropped readings, stamps off the tick, and gaps."""
    records, seconds = [], 0
    for _ in range(draw(st.integers(1, 25))):
        seconds += draw(st.sampled_from([10, 10, 10, 10, 20, 3, 7, 500]))
        for sensor in draw(st.one_of(st.just(range(SENSORS)), st.sets(st.integers(0, SENSORS - 1), min_size=1))):
            records.append((seconds, sensor, draw(st.integers(0, 9))))
    return records


def reference(records):
    rows, latest, previous = [], {}, -math.inf
    for tick in sorted({math.ceil(seconds / TICK_S) * TICK_S for seconds, _, _ in records}):
        if tick - previous >= MAX_GAP_S:
            latest = {}
        # The least of conflicting values comes last, and so wins.
        new = sorted((record for record in records if previous < record[0] <= tick), key=lambda r: (r[0], -r[2]))
        latest |= {sensor: (seconds, value) for seconds, sensor, value in new}
        held = [latest.get(sensor, (-math.inf, math.nan)) for sensor in range(SENSORS)]
        fresh = [seconds > previous for seconds, _ in held]
        rows.append((tick, tick - previous >= MAX_GAP_S, [v for _, v in held], fresh, [tick - s for s, _ in held]))
        previous = tick
    return list(zip(*rows, strict=True))


def check(running, records):
    snapshots = running.send(ended=True).snapshots
    assert running.late == []
    made = (
        running.closed,
        snapshots.restart,
        *(cells[..., 0] for cells in (snapshots.value, snapshots.fresh, snapshots.age_s)),
    )
    for actual, expected in zip(made, reference(records), strict=True):
        assert_array_equal(actual, expected)


def start(stream):
    return stream(sensors=SENSORS, tick_s=TICK_S, lateness_s=LATENESS_S, max_gap_s=MAX_GAP_S)


def delayed(records, random):
    """Each record once or twice, each copy delayed by up to the lateness."""
    copies = [record for record in records for _ in range(random.choice([1, 1, 2]))]
    return sorted(copies, key=lambda record: record[0] + random.uniform(0, LATENESS_S))


@settings(max_examples=200)
@given(histories(), st.randoms(use_true_random=False), st.integers(1, 20))
def test_order_duplicates_batch_size_and_restarts_change_nothing(stream, records, random, batch):
    running, arrivals = start(stream), delayed(records, random)
    for first in range(0, len(arrivals), batch):
        running.send(*arrivals[first : first + batch], wait_s=0.01)
        if random.random() < 0.2:
            running.restart()
    check(running, records)
    assert running.conflicts == []


@settings(max_examples=200)
@given(histories(), st.randoms(use_true_random=False), st.integers(1, 5), st.booleans())
def test_partitions_read_at_any_pace_change_nothing_even_with_conflicts(stream, records, random, count, keyed):
    rivals = [(seconds, sensor, value + 0.5) for seconds, sensor, value in records if random.random() < 0.1]
    partitions = {number: [] for number in range(count)}
    for record in delayed(records + rivals, random):
        partitions[record[1] % count if keyed else random.randrange(count)].append(record)

    running = start(stream)
    while unread := [number for number, left in partitions.items() if left]:
        number, batch = random.choice(unread), random.randint(1, 30)
        taken, partitions[number] = partitions[number][:batch], partitions[number][batch:]
        behind = frozenset(number for number, left in partitions.items() if left)
        running.send(*taken, partition=number, wait_s=5, partitions=tuple(partitions), unread=behind)
    check(running, records + rivals)
    assert sorted(running.conflicts) == sorted(rivals)


@given(histories(), st.integers(1, 20))
def test_no_reading_from_a_sorted_file_is_late(stream, records, batch):
    running = stream(sensors=SENSORS, tick_s=TICK_S, lateness_s=0, max_gap_s=MAX_GAP_S)
    for first in range(0, len(records), batch):
        running.send(*records[first : first + batch], ordered=True)
    check(running, records)
    assert np.all(running.snapshots.age_s >= 0)
