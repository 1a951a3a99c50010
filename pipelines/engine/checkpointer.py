"""When and how the engine saves its state."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from nodewake.connectors import monitoring
from nodewake.connectors.checkpoints import Checkpoint, StateFolder
from nodewake.connectors.readings.sources import Position
from nodewake.pipelines.engine.state import KeyedState

EVERY_S = 5.0
IDLE_EVERY_S = 60.0  # while no position moves
CHEAP_S = 0.25  # A state that takes longer to save is saved less often in proportion.


class Checkpointer:
    """Writes on a thread of its own, so that no alert waits for the disk."""

    def __init__(self, folder: StateFolder) -> None:
        self._folder, self._writer = folder, ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._positions: dict[str, Position] | None = None
        self._saved_s, self._cost_s = time.monotonic(), 0.0
        self._durable_s = self._saved_s
        monitoring.CHECKPOINT_AGE.set_function(lambda: time.monotonic() - self._durable_s)

    def is_due(self, positions: dict[str, Position]) -> bool:
        if self._writing and self._writing.done():
            self._wait()
        since_s = time.monotonic() - self._saved_s
        if since_s < EVERY_S * max(1, self._cost_s / CHEAP_S):
            return False
        return positions != self._positions or since_s >= IDLE_EVERY_S

    def save(self, state: KeyedState, positions: dict[str, Position]) -> None:
        self._wait()
        self._saved_s, self._positions = time.monotonic(), dict(positions)
        self._writing = self._writer.submit(self._write, Checkpoint(positions=self._positions, states=state.encode()))

    def close(self) -> None:
        with self._writer:
            self._wait()

    def _write(self, checkpoint: Checkpoint) -> None:
        self._folder.save(checkpoint)
        self._durable_s = time.monotonic()
        self._cost_s = self._durable_s - self._saved_s
        monitoring.CHECKPOINT_TIME.set_to_current_time()

    def _wait(self) -> None:
        """Raises what the last write did."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()
