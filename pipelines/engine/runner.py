"""Runs a pipeline in this process until its sources end or it is stopped."""

import time
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing, suppress
from queue import Empty, Full, Queue
from threading import Event, Thread

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineResult, PipelineRunner, PipelineState
from apache_beam.transforms.window import GlobalWindows

from nodewake.connectors import monitoring
from nodewake.connectors.checkpoints import Checkpoint, StateFolder
from nodewake.connectors.readings.sources import Delivery, Position, Source
from nodewake.pipelines.engine.graph import Graph
from nodewake.pipelines.engine.state import KeyedState

CHECKPOINT_EVERY_S = 5.0
_WAKE_S = 0.1


class EmbeddedRunner(PipelineRunner):
    def __init__(self, folder: StateFolder | None = None, stop: Event | None = None) -> None:
        self.folder, self.stop = folder, stop or Event()

    def run_pipeline(self, pipeline: beam.Pipeline, options: PipelineOptions) -> PipelineResult:
        saved = self.folder.load() if self.folder else Checkpoint()
        positions, state = saved.positions, KeyedState(saved.states)
        graph = Graph(pipeline, state)
        with ExitStack() as cleanup:
            for step in graph.steps:
                step.setup()
                cleanup.callback(step.teardown)
                step.start()
            deliveries = _interleave(graph.sources, positions, self.stop)
            due_s = time.monotonic() + CHECKPOINT_EVERY_S
            for identity, delivery, position in cleanup.enter_context(closing(deliveries)):
                graph.deliveries[identity].receive(GlobalWindows.windowed_value(delivery))
                positions[identity] = position
                if self.folder and time.monotonic() >= due_s:
                    self._checkpoint(graph, state, positions)
                    due_s = time.monotonic() + CHECKPOINT_EVERY_S
                    for step in graph.steps:
                        step.start()
            self._checkpoint(graph, state, positions)
        return PipelineResult(PipelineState.DONE)

    def _checkpoint(self, graph: Graph, state: KeyedState, positions: dict[str, Position]) -> None:
        # 1. End the bundle, which flushes the sinks. If one fails, nothing is saved.
        for step in graph.steps:
            step.finish()
        # 2. Save state and positions as one. A crash before this repeats output, and loses none.
        if self.folder:
            self.folder.save(Checkpoint(positions=positions, states=state.encode()))
            monitoring.CHECKPOINT_TIME.set_to_current_time()


def _interleave(
    sources: Mapping[str, Source], positions: dict[str, Position], stop: Event
) -> Generator[tuple[str, Delivery, Position]]:
    """Reads each source on a thread of its own, at most two deliveries ahead."""
    queue: Queue[tuple[str, Delivery, Position] | Exception | None] = Queue(maxsize=1)
    done = Event()

    def put(item: tuple[str, Delivery, Position] | Exception | None) -> None:
        while not done.is_set():
            with suppress(Full):
                return queue.put(item, timeout=_WAKE_S)
        return None

    def pump(identity: str, start: Position) -> None:
        try:
            with closing(sources[identity].read(start)) as deliveries:
                for delivery, position in deliveries:
                    put((identity, delivery, position))
                    if done.is_set():
                        return
            put(None)
        except Exception as error:
            put(error)

    threads = [Thread(target=pump, args=(name, positions.get(name, {})), daemon=True) for name in sources]
    for thread in threads:
        thread.start()
    try:
        reading = len(threads)
        while reading and not stop.is_set():
            try:
                item = queue.get(timeout=_WAKE_S)
            except Empty:
                continue
            if isinstance(item, Exception):
                raise item
            if item is None:
                reading -= 1
            else:
                yield item
    finally:
        done.set()
        for thread in threads:
            thread.join(timeout=3)  # one may be waiting for a broker that is gone
