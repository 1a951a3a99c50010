"""Alerts as CSV, for a spreadsheet and for `train refine`."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from nodewake.connectors.alerts.formulas import guard
from nodewake.connectors.alerts.stored import Record

PLACE = ("bus", "line", "distance_m")
COLUMNS = (
    *("time", "network", "kind", "status", "summary"),
    *("ended", "acknowledged", "silenced_until", "resolved_by", "notes"),
    *(*PLACE, "fault_type", "phases", "ohm", "candidates", "withdrawn", *(f"confirmed_{name}" for name in PLACE)),
    *("sensor", "condition", "channels", "channel", "value", "expected", "sensors", "duration_s", "outcome", "ending"),
    *("id", "revision", "model", "part", "error", "missed"),
)
ROWS_PER_CHUNK = 500


def alerts_csv(records: Iterable[Record]) -> Iterator[str]:
    return _csv(COLUMNS, map(_flat, records))


def labels_csv(records: Iterable[Record]) -> Iterator[str]:
    """The confirmed faults among them."""
    labels = (record | record["confirmed"] for record in records if record["confirmed"])
    return _csv(("time", *PLACE), labels)


def readable(value: object) -> str:
    """A message's field as a person would write it."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case list():
            return ", ".join(map(readable, value))
        case {"bus": bus, "probability": int(probability) | float(probability)}:
            return f"{bus} ({probability:.0%})"
        case {"cause": cause, "partition": partition, "offset": offset, "resumed_at": resumed_at}:
            return f"partition {partition} from offset {offset} ({cause}; resumed at {resumed_at})"
    return str(value)


def _flat(record: Record) -> Record:
    notes = "\n".join(f"{entry['time']} {entry['note']}" for entry in record.get("log", ()) if entry["note"])
    return record | {"notes": notes} | {f"confirmed_{name}": at for name, at in (record["confirmed"] or {}).items()}


def _csv(columns: Sequence[str], records: Iterable[Record]) -> Iterator[str]:
    rows = chain([columns], ([_cell(record.get(name)) for name in columns] for record in records))
    text = io.StringIO()
    text.write("\ufeff")  # without which Excel reads UTF-8 as the local code page
    while chunk := list(islice(rows, ROWS_PER_CHUNK)):
        csv.writer(text).writerows(chunk)
        yield text.getvalue()
        text = io.StringIO()


def _cell(value: object) -> str:
    if value is None:
        return ""
    return str(value) if type(value) in (int, float) else guard(readable(value))
