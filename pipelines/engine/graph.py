"""Wires a Beam pipeline into direct calls, and refuses what the engine cannot run faithfully."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from inspect import isgeneratorfunction
from typing import Any

import apache_beam as beam
from apache_beam.pipeline import AppliedPTransform, PipelineVisitor
from apache_beam.pvalue import PValue
from apache_beam.runners.common import DoFnRunner, DoFnSignature, Receiver
from apache_beam.transforms.userstate import (
    ReadModifyWriteStateSpec,
    UserStateContext,
    get_dofn_specs,
    is_stateful_dofn,
)
from apache_beam.utils.windowed_value import WindowedValue

from nodewake.connectors.readings.sources import Source
from nodewake.models.errors import InputError
from nodewake.pipelines.transforms.sources import ReadSource


class Collection(Receiver):
    """Passes each element straight on to the steps that consume it."""

    def __init__(self) -> None:
        self.consumers: list[Callable[[WindowedValue], object]] = []

    def receive(self, element: WindowedValue) -> None:
        for consume in self.consumers:
            consume(element)


class Graph(PipelineVisitor):
    def __init__(self, pipeline: beam.Pipeline, state: UserStateContext) -> None:
        self.sources: dict[str, Source] = {}  # by identity
        self.deliveries: dict[str, Collection] = {}  # of each source
        self.steps: list[DoFnRunner] = []  # each after those that feed it
        self.gatherers: list[DoFnRunner] = []  # those that hold elements back until their bundle ends
        self._state = state
        self._state_names: set[str] = set()
        self._collections: defaultdict[PValue, Collection] = defaultdict(Collection)
        self._reading = False
        pipeline.visit(self)

    def enter_composite_transform(self, node: AppliedPTransform) -> None:
        # The engine drives a source itself, so that it can save its position.
        if isinstance(node.transform, ReadSource):
            source = node.transform.source
            identity = source.identify()
            if other := self.sources.get(identity):
                raise InputError(f"{other.name} and {source.name} are the same source. Write them the same way.")
            self.sources[identity], self.deliveries[identity] = source, self._collections[node.outputs[None]]
            self._reading = True

    def leave_composite_transform(self, node: AppliedPTransform) -> None:
        if isinstance(node.transform, ReadSource):
            self._reading = False

    def visit_transform(self, node: AppliedPTransform) -> None:
        if self._reading:
            return
        consume: Callable[[WindowedValue], object]
        if isinstance(node.transform, beam.Flatten):
            consume = self._collections[node.outputs[None]].receive
        elif isinstance(node.transform, beam.ParDo) and self._is_supported(node.transform):
            self.steps.append(self._step(node, node.transform))
            consume = self.steps[-1].process
            # A sink also finishes its bundles, but yields nothing, and is left to do so at a checkpoint.
            if isgeneratorfunction(node.transform.fn.finish_bundle):
                self.gatherers.append(self.steps[-1])
        else:
            raise NotImplementedError(
                f"The embedded engine cannot run {node.full_label}. It runs ReadSource, Flatten, and ParDo in the "
                "global window, with uniquely named ReadModifyWrite state and no timers or side inputs."
            )
        for collection in node.inputs:
            self._collections[collection].consumers.append(consume)

    def _is_supported(self, transform: beam.ParDo) -> bool:
        states, timers = get_dofn_specs(transform.fn)
        names = {state.name for state in states}
        plain_state = all(isinstance(state, ReadModifyWriteStateSpec) for state in states)
        unique = self._state_names.isdisjoint(names)
        self._state_names |= names
        special = isinstance(transform, beam.WindowInto) or DoFnSignature(transform.fn).is_splittable_dofn()
        return plain_state and unique and not (timers or transform.side_inputs or special)

    def _step(self, node: AppliedPTransform, transform: beam.ParDo) -> DoFnRunner:
        outputs: defaultdict[Any, Collection] = defaultdict(Collection)  # an output that nothing consumes is dropped
        outputs.update({tag: self._collections[output] for tag, output in node.outputs.items()})
        windowing = node.inputs[0].windowing
        state = self._state if is_stateful_dofn(transform.fn) else None  # given one, Beam wants a key on each element
        return DoFnRunner(
            transform.fn, transform.args, transform.kwargs, [], windowing, outputs, user_state_context=state
        )
