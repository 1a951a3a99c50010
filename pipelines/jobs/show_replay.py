"""The dashboard on a replay's folder. It has no receivers, so it pages nobody."""

import hashlib
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from nodewake.connectors.alerts.desk import Desk
from nodewake.connectors.dashboard.recorded import RecordedBoard
from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.dashboard.site import open_site
from nodewake.connectors.files.blame import blaming
from nodewake.connectors.listener import Listener
from nodewake.pipelines.console import results
from nodewake.pipelines.jobs.signals import stop_on_signal

UNSAVED = "This folder cannot be written, so new notes and labels last only until the dashboard stops."


def show_replay(folder: Path, listener: Listener) -> None:
    """Runs until SIGINT or SIGTERM."""
    board, writable = RecordedBoard(folder), os.access(folder, os.W_OK)
    with blaming(folder / "alerts.jsonl"):
        alerts = (folder / "alerts.jsonl").read_bytes()
    with ExitStack() as stack:
        site = stack.enter_context(open_site(listener, list))
        # Named after the alerts, so that another replay into this folder neither shows these nor loses their labels.
        history = folder / f"alerts-{hashlib.sha256(alerts).hexdigest()[:8]}.sqlite"
        if not writable:
            history = _copied(history, Path(stack.enter_context(TemporaryDirectory(prefix="nodewake-"))))
        desk = stack.enter_context(Desk(history))
        for message in filter(None, alerts.splitlines()):
            desk.receive(message)
        desk.flush()
        stack.enter_context(site.showing(Room(board, desk, board.problems, [] if writable else [UNSAVED])))
        with stop_on_signal() as stop:
            results.print(f"The dashboard is at {site.address}. Ctrl-C stops it.")
            stop.wait()


def _copied(history: Path, scratch: Path) -> Path:
    """With its write-ahead log, if a crash left one."""
    for file in (history, history.with_name(f"{history.name}-wal")):
        if file.exists():
            shutil.copyfile(file, scratch / file.name)
    return scratch / history.name
