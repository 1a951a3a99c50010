"""The loop behind `Silence`: it counts rounds from snapshot to snapshot, and finds the gaps that are too long."""

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.compiled import compiled_exactly
from nodewake.models.stream.ticks import NEVER

MARGIN = 3
HALF_LIFE_REPORTS = 128
FADING = 0.5 ** (1 / HALF_LIFE_REPORTS)
REPORTS_TO_KNOW = 40
QUIET_TICKS = 6
DELAY_FADES_PER_SNAPSHOT = 1 / 8

Columns = tuple[Floats, Floats, Ints, Floats, Floats]  # of `Gaps`
Sensors = tuple[Ints, Floats, Bools, Bools]  # heard_tick, heard_round, overdue and silent, as in `Silence`
Feed = tuple[int, bool, float, float, float, int]  # feed_tick, quiet, round, returned_round, delay_ticks, awaited_tick


@compiled_exactly
def follow(
    tick: Ints, heard: Bools, gaps: Columns, feed_gaps: Columns, sensors: Sensors, feed: Feed, masked: Bools
) -> tuple[int, bool, Feed]:
    """Hears snapshots until there is news. Returns how many, and whether a sensor has fallen silent or come back."""
    heard_tick, heard_round, overdue, silent = sensors
    feed_tick, quiet, now, returned, delay_ticks, awaited_tick = feed
    row, changed, was_quiet = 0, False, quiet
    while row < len(tick) and not changed and quiet == was_quiet:
        if not quiet and is_long(feed_gaps, tick[row] - feed_tick):
            break
        count = present = 0
        for sensor in range(len(silent)):
            if heard[row, sensor]:
                count, changed = count + 1, changed or silent[sensor]
                overdue[sensor] = silent[sensor] = False
            present += not overdue[sensor]
        if count:
            now += count / present
            for sensor in range(len(silent)):
                if heard[row, sensor]:
                    _note(gaps, sensor, now - heard_round[sensor])
                    heard_tick[sensor], heard_round[sensor] = tick[row], now

            delay_ticks = max(delay_ticks - DELAY_FADES_PER_SNAPSHOT, float(max(awaited_tick - tick[row], 0)))
            awaited_tick = NEVER
            reached = _reached(heard_tick, silent, feed_tick, tick[row])
            if reached > feed_tick and not is_long(feed_gaps, tick[row] - reached):
                _note(feed_gaps, 0, float(tick[row] - feed_tick))
                feed_tick, quiet, returned = reached, False, now if quiet else returned

            # Those that went with the feed are part of its alert, and have their full time again once it is back.
            with_feed_tick = feed_tick + _limit(feed_gaps, 0)
            for sensor in range(len(silent)):
                limit = _limit(gaps, sensor)
                overdue[sensor] |= now - heard_round[sensor] > limit
                with_feed = quiet and heard_tick[sensor] <= with_feed_tick
                if overdue[sensor] and not (silent[sensor] or with_feed) and now - returned > limit:
                    silent[sensor] = changed = True
        for sensor in range(len(silent)):
            masked[row, sensor] = overdue[sensor]
        row += 1
    return row, changed, (feed_tick, quiet, now, returned, delay_ticks, awaited_tick)


@compiled_exactly
def is_long(feed_gaps: Columns, ticks: int) -> bool:
    return ticks > QUIET_TICKS and ticks > _limit(feed_gaps, 0)


@compiled_exactly
def _limit(gaps: Columns, reporter: int) -> float:
    """The longest gap that is not a silence."""
    _, second, reports, least, strangers = gaps
    lowest = strangers[reporter] if reports[reporter] < REPORTS_TO_KNOW else least[reporter]
    return float(max(MARGIN * second[reporter], lowest))


@compiled_exactly
def _note(gaps: Columns, reporter: int, gap: float) -> None:
    longest, second, reports, _, _ = gaps
    second[reporter] = max(second[reporter] * FADING, min(longest[reporter], gap))
    longest[reporter] = max(longest[reporter] * FADING, gap)
    reports[reporter] += 1


@compiled_exactly
def _reached(heard_tick: Ints, silent: Bools, low: int, high: int) -> int:
    """By bisection, the last tick since which at least half of those that are not silent have been heard."""
    while low < high:
        middle, lead = (low + high + 1) // 2, 0
        for sensor in range(len(silent)):
            if not silent[sensor]:
                lead += 1 if heard_tick[sensor] >= middle else -1
        low, high = (middle, high) if lead >= 0 else (low, middle - 1)
    return low
