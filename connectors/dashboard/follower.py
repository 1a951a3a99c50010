"""Fills a board and a desk from a job's output topics."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from nodewake.connectors.alerts.desk import Desk
from nodewake.connectors.dashboard.board import Board, Pane
from nodewake.connectors.outputs.parsing import ForecastMessage, forecast_table, parse_forecasts, parse_snapshots
from nodewake.connectors.readings import ipc
from nodewake.connectors.readings.sources import Delivery

log = logging.getLogger(__name__)
_FORECAST = msgspec.json.Decoder(ForecastMessage)


class Follower:
    """Networks that the board lacks are another job's, and are passed over."""

    def __init__(self, board: Board) -> None:
        self._board, self._warned = board, set[str]()
        self._has_all_alerts = False

    def is_current(self, network: str) -> bool:
        """An old alert may yet prove to be resolved further on in the topic."""
        return self._has_all_alerts and self._board.is_current(network)

    def take_alerts(self, desk: Desk, delivery: Delivery) -> None:
        for message in delivery.messages:
            with self._skipping("alerts"):
                if msgspec.json.decode(message.body or b"", type=_Addressed).network in self._board.panes:
                    desk.receive(message.body or b"")
        if delivery.messages:
            desk.flush()
        self._has_all_alerts = not delivery.progress.unread

    def take_forecasts(self, delivery: Delivery) -> None:
        tables, messages = [], []
        for body in (message.body or b"" for message in delivery.messages):
            with self._skipping("forecasts"):
                if body.startswith(ipc.MAGIC):
                    tables.append(_table(body, "issued"))
                else:
                    messages.append(_FORECAST.decode(body))
        with self._skipping("forecasts"):
            for pane, table in self._by_network([*tables, *([forecast_table(messages)] if messages else [])]):
                if outlook := pane.subject.outlook:
                    pane.add_forecasts(parse_forecasts(table, outlook.layout, outlook.tick_s, outlook.horizon))

    def take_snapshots(self, delivery: Delivery) -> None:
        by_tick = defaultdict(list)
        for message in delivery.messages:
            with self._skipping("snapshots"):
                table = _table(message.body or b"", "fresh")
                by_tick[Fraction((table.schema.metadata or {})[b"tick_s"].decode())].append(table)
        for tick_s, tables in by_tick.items():
            with self._skipping("snapshots"):
                for pane, table in self._by_network([pa.concat_tables(tables)]):
                    outlook = pane.subject.outlook
                    if not outlook or outlook.tick_s == tick_s:
                        pane.add_snapshot_part(parse_snapshots(table, pane.subject.layout, tick_s))

    def _by_network(self, tables: Iterable[pa.Table]) -> Iterator[tuple[Pane, pa.Table]]:
        for table in map(pa.Table.combine_chunks, tables):
            names = pc.unique(table["network"]).to_pylist()
            for name in self._board.panes.keys() & names:
                yield self._board.panes[name], table.filter(pc.field("network") == name) if len(names) > 1 else table

    @contextmanager
    def _skipping(self, what: str) -> Iterator[None]:
        try:
            yield
        except (msgspec.DecodeError, pa.ArrowException, ValueError, KeyError) as error:
            if what not in self._warned:
                self._warned.add(what)
                log.warning("The topic of %s also holds something else, which is skipped: %s", what, error)


class _Addressed(msgspec.Struct):
    network: str
    id: str


def _table(body: bytes, telltale: str) -> pa.Table:
    table = pa.ipc.open_stream(body).read_all()
    table.schema.field(telltale)  # raises KeyError for another output's batch
    return table
