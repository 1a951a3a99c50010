"""Runs a pipeline in this process until its sources end or it is stopped."""

from contextlib import ExitStack, closing
from threading import Event
from time import perf_counter

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineResult, PipelineRunner, PipelineState
from apache_beam.transforms.window import GlobalWindows

from nodewake.connectors.checkpoints import Checkpoint, StateFolder
from nodewake.connectors.stopwatch import STOPWATCHES
from nodewake.pipelines.engine.checkpointer import Checkpointer
from nodewake.pipelines.engine.graph import Graph
from nodewake.pipelines.engine.state import KeyedState
from nodewake.pipelines.engine.waves import waves


class EmbeddedRunner(PipelineRunner):
    def __init__(self, folder: StateFolder | None = None, stop: Event | None = None) -> None:
        self.folder, self.stop = folder, stop or Event()

    def run_pipeline(self, pipeline: beam.Pipeline, options: PipelineOptions) -> PipelineResult:
        saved = self.folder.load() if self.folder else Checkpoint()
        positions, state = saved.positions, KeyedState(saved.states)
        graph = Graph(pipeline, state)
        with ExitStack() as cleanup:
            checkpointer = cleanup.enter_context(closing(Checkpointer(self.folder))) if self.folder else None

            def checkpoint() -> None:
                # 1. End the bundle, which flushes the sinks. If one fails, nothing is saved.
                for step in graph.steps:
                    step.finish()
                # 2. Save state and positions as one. A crash before this repeats output, and loses none.
                if checkpointer:
                    checkpointer.save(state, positions)

            for step in graph.steps:
                step.setup()
                cleanup.callback(step.teardown)
                step.start()
            for wave in cleanup.enter_context(closing(waves(graph.sources, positions, self.stop))):
                for identity, delivery, position in wave:
                    graph.deliveries[identity].receive(GlobalWindows.windowed_value(delivery))
                    positions[identity] = position
                for step in graph.gatherers:
                    step.finish()
                    step.start()
                if checkpointer and checkpointer.is_due(positions):
                    paused_s = perf_counter()
                    checkpoint()
                    STOPWATCHES["checkpoint"].observe(perf_counter() - paused_s)
                    for step in graph.steps:
                        step.start()
            checkpoint()
        return PipelineResult(PipelineState.DONE)
