"""The names by which a savepoint knows whose state is whose."""

from collections import Counter
from typing import Any

from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2

from nodewake.pipelines.flink.source import PULSES_FOR


def name_after_state(pipeline: Any) -> None:
    """Beam names a stage after its input, whose own name changes with the labels and order of the steps before it.

    It numbers the stages that share an input, in an order that changes from run to run. On a restore, Flink would
    then hand one's state to another, which drops it without a word.
    """
    steps = [step for step in pipeline.components.transforms.values() if not step.subtransforms]
    readers = Counter(collection for step in steps for collection in step.inputs.values())
    for step in steps:
        if step.spec.urn != common_urns.primitives.PAR_DO.urn:
            continue
        if states := sorted(beam_runner_api_pb2.ParDoPayload.FromString(step.spec.payload).state_specs):
            [own] = step.inputs.values()
            if readers[own] > 1:
                raise NotImplementedError(f"{step.unique_name} has state, so on Flink it needs an input of its own.")
            collection = pipeline.components.pcollections[own]
            source = collection.unique_name.partition(PULSES_FOR)[2]
            collection.unique_name = "+".join(states) + source
