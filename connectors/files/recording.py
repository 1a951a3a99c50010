"""Files of readings as one source, merged by time on disk."""

import os
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from nodewake.connectors.files.merge import RECORDS_PER_BATCH, SortedRuns, interleaved
from nodewake.connectors.files.readers import ReadingsFile
from nodewake.connectors.readings.rejects import Reject
from nodewake.connectors.readings.sources import Delivery, Position, Source
from nodewake.models.errors import InputError, suggestion
from nodewake.models.stream.readings import Progress


@dataclass(frozen=True)
class Recording(Source):
    """Files that have been read once, so that any error in them has already been raised."""

    name: str
    folder: Path  # holds their records and their rejects
    runs: SortedRuns = field(compare=False)
    places: tuple[str, ...]
    networks: tuple[str, ...]  # that its records name
    zone: str | None  # as the first file that declares one does
    network: str | None = None

    @property
    def size(self) -> int:
        return self.runs.size

    def place(self, partition: int, offset: int) -> str:
        return f"{self.places[partition]} {offset}"

    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        ordered = Progress(time.time(), ordered=True)
        rejects = self.rejects()
        while some := list(islice(rejects, RECORDS_PER_BATCH)):
            yield Delivery(ordered, rejects=some), start
        for tables in self.batches():
            yield Delivery(ordered, records=tables), start
        yield Delivery(Progress(time.time(), ended=True)), start

    def batches(self) -> Iterator[list[pa.Table]]:
        """In order of time, without the records that name a network other than the chosen one."""
        for tables in self.runs.merged():
            if own := list(filter(len, map(self._own, tables))):
                yield own

    def tables(self) -> Iterator[pa.Table]:
        """Every record, in order of time."""
        for tables in self.batches():
            yield from interleaved(tables)

    def rejects(self) -> Iterator[Reject]:
        with (self.folder / "rejects").open("rb") as file:
            yield from map(msgspec.json.Decoder(Reject).decode, file)

    def of_one_network(self, chosen: str | None) -> Self:
        """The readings of the chosen network, or of the only one that its records name."""
        names = self.networks
        if chosen and names and chosen not in names:
            raise InputError(f"{self.name} has no readings of the network {chosen}.{suggestion(chosen, names)}")
        if not chosen and len(names) > 1:
            raise InputError(f"{self.name} holds several networks ({', '.join(names[:5])}). Choose with --network.")
        return replace(self, network=chosen or next(iter(names), None))

    def _own(self, records: pa.Table) -> pa.Table:
        if self.network and "network" in records.column_names:
            return records.filter(pc.equal(records["network"], self.network).fill_null(True))
        return records


@dataclass
class _Intake:
    """Reads files in turn, and notes what has to be known of them all."""

    rejects: BinaryIO
    files: list[ReadingsFile] = field(default_factory=list)
    networks: set[str] = field(default_factory=set)
    spelling: dict[str, str] = field(default_factory=dict)  # of each field, as the first file has it

    def read(self, path: Path, channel: str, zone: str | None) -> Iterator[pa.Table]:
        first: Reject | None = None

        def reject(found: Reject) -> None:
            nonlocal first
            first = first or found
            self.rejects.write(msgspec.json.encode(found) + b"\n")

        self.files.append(ReadingsFile(path, len(self.files), channel, zone, reject))
        usable = False
        for records in filter(len, self.files[-1].tables()):
            usable = True
            if "network" in records.column_names:
                self.networks.update(pc.unique(records["network"]).drop_null().to_pylist())
            yield self._respelled(records)
        if first and not usable:
            raise InputError(f"{path} has no usable reading. {first.source}: {first.reason}")

    def _respelled(self, records: pa.Table) -> pa.Table:
        columns: dict[str, pa.ChunkedArray] = {}
        for name in records.column_names:
            columns.setdefault(self.spelling.setdefault(name.lower(), name), records[name])
        return pa.table(columns)


@contextmanager
def open_recording(paths: Sequence[Path], channel: str, zone: str | None) -> Iterator[Recording]:
    """Reads the files into a temporary folder. `channel` names a wide file's values; `zone` is for bare stamps."""
    with TemporaryDirectory(prefix="nodewake-") as scratch:
        folder = Path(scratch)
        try:
            with (folder / "rejects").open("wb") as rejects:
                intake = _Intake(rejects)
                tables = (records for path in paths for records in intake.read(path, channel, zone))
                runs = SortedRuns.write(tables, folder / "records")
        except OSError as error:  # The readers have turned theirs into input errors.
            cause = os.strerror(error.errno) if error.errno else error
            raise OSError(f"Cannot write to {folder.parent}: {cause}. Set TMPDIR to a folder with room.") from None
        name = str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
        if runs.size == 0:
            raise InputError(f"There are no readings in {name}.")
        own_zone = next((file.own_zone for file in intake.files if file.own_zone), None)
        places = tuple(file.place for file in intake.files)
        yield Recording(name, folder, runs, places, tuple(sorted(intake.networks)), own_zone)
