"""Runs a pipeline in this process until its sources end or it is stopped."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from threading import Event

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineResult, PipelineRunner, PipelineState
from apache_beam.transforms.window import GlobalWindows

from nodewake.connectors import monitoring
from nodewake.connectors.checkpoints import Checkpoint, StateFolder
from nodewake.connectors.readings.sources import Position
from nodewake.pipelines.engine.graph import Graph
from nodewake.pipelines.engine.state import KeyedState
from nodewake.pipelines.engine.waves import waves

CHECKPOINT_EVERY_S = 5.0
IDLE_CHECKPOINT_EVERY_S = 60.0  # while no position moves
CHEAP_CHECKPOINT_S = 0.25  # of processor time; a state that takes longer is saved less often in proportion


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
            schedule = _Schedule()
            for wave in cleanup.enter_context(closing(waves(graph.sources, positions, self.stop))):
                for identity, delivery, position in wave:
                    graph.deliveries[identity].receive(GlobalWindows.windowed_value(delivery))
                    positions[identity] = position
                for step in graph.gatherers:
                    step.finish()
                    step.start()
                if self.folder and schedule.is_due(positions):
                    with schedule.saving(positions):
                        self._checkpoint(graph, state, positions)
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


class _Schedule:
    def __init__(self) -> None:
        self.positions: dict[str, Position] | None = None
        self.saved_s, self.cost_s = time.monotonic(), 0.0

    def is_due(self, positions: dict[str, Position]) -> bool:
        since_s = time.monotonic() - self.saved_s
        if since_s < CHECKPOINT_EVERY_S * max(1, self.cost_s / CHEAP_CHECKPOINT_S):
            return False
        return positions != self.positions or since_s >= IDLE_CHECKPOINT_EVERY_S

    @contextmanager
    def saving(self, positions: dict[str, Position]) -> Iterator[None]:
        start_s = time.thread_time()
        yield
        self.positions, self.saved_s, self.cost_s = dict(positions), time.monotonic(), time.thread_time() - start_s
