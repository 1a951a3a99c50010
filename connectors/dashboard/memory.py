"""Carries a board over a clean restart, so that a network of slow ticks is not blank until its next one."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.connectors.dashboard.board import Board
from nodewake.models.forecast.track import Track
from nodewake.models.stream.snapshots import Snapshots

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Kept:
    latest: Snapshots
    arrived_s: float
    track: Track | None


def put_away(board: Board, path: Path) -> None:
    kept = {name: _Kept(it.latest[-1:], it.arrived_s, it.track) for name, it in board.panes.items() if it.latest}
    try:
        path.write_bytes(encode_state(kept))
    except OSError as error:
        log.warning("The dashboard's charts will start empty: %s.", error)


def bring_back(board: Board, path: Path) -> None:
    """Once only: after a crash, the file would pass an old picture off as the last. New readings soon replace it."""
    with suppress(OSError, ValueError):
        content = path.read_bytes()
        path.unlink()
        for name, kept in decode_state(content, dict[str, _Kept]).items():
            pane = board.panes.get(name)
            if not pane or pane.subject.layout != kept.latest.layout:
                continue
            outlook, track = pane.subject.outlook, kept.track
            pane.latest, pane.arrived_s = kept.latest, kept.arrived_s
            if outlook and track and (outlook.layout, outlook.horizon) == (track.layout, track.horizon):
                pane.track = track if outlook.tick_s == kept.latest.tick_s else pane.track
