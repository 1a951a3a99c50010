"""Time stamps, in and out."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from nodewake.connectors.readings.rejects import Unusable
from nodewake.models.errors import InputError, suggestion

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FIRST_YEAR, LAST_YEAR = 1900, 9998
# From 1990 to 2100, a count since the epoch has a different size in each unit.
_EPOCH_RANGE_S = (631_152_000, 4_102_444_800)
_MICROSECOND = timedelta(microseconds=1)


class MissingZone(Unusable):
    pass


def check_zone(name: str) -> str:
    known = available_timezones()
    if name not in known:
        raise InputError(f"{name} is not a time zone, such as Europe/Berlin.{suggestion(name, sorted(known))}")
    return name


def parse_time(stamp: object, zone: str | None) -> int:
    """Microseconds since the epoch, from ISO 8601 or from seconds, milli-, micro- or nanoseconds since the epoch."""
    text = "" if stamp is None else str(stamp).strip()
    if not text:
        raise Unusable("bad_time", "It has no time.")
    try:
        moment = _from_epoch(text) or datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    except ValueError:
        raise Unusable("bad_time", f"The time {text!r} is not like 2026-03-01T08:05:00Z.") from None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise Unusable("bad_time", f"The time {text!r} is out of range.")
    return ((moment if moment.tzinfo else _localise(moment, zone)) - EPOCH) // _MICROSECOND


def format_time(time_us: int) -> str:
    return (EPOCH + time_us * _MICROSECOND).isoformat(timespec="microseconds").replace("+00:00", "Z")


def _from_epoch(text: str) -> datetime | None:
    if ":" in text:  # spares most stamps an exception, which costs as much as parsing them
        return None
    try:
        count = float(text)
    except ValueError:
        return None
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH_RANGE_S[0] <= count / per_second < _EPOCH_RANGE_S[1]:
            return EPOCH + round(count * (1e6 / per_second)) * _MICROSECOND
    return None


def _localise(moment: datetime, zone: str | None) -> datetime:
    if zone is None:
        raise MissingZone("bad_time", f"The time {moment} has no zone.")
    first, second = (moment.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1))
    if first.utcoffset() != second.utcoffset():
        happens = "twice" if first.timestamp() < second.timestamp() else "never"
        raise Unusable("bad_time", f"The time {moment} comes {happens} in {zone}, as the clocks change. Add an offset.")
    return first
