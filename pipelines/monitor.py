"""The one graph of transforms behind `run`, `replay` and `demo`."""

from collections.abc import Sequence
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineRunner

from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.outputs.samples import Samples
from nodewake.connectors.outputs.sinks import Sink
from nodewake.connectors.readings.rejects import Reject
from nodewake.models.alerts import Alert
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.counts import CountAlerts, CountRejects
from nodewake.pipelines.transforms.faults import LocateFaults
from nodewake.pipelines.transforms.forecasts import ForecastSensors
from nodewake.pipelines.transforms.health import ExamineSensors
from nodewake.pipelines.transforms.incidents import FindIncidents
from nodewake.pipelines.transforms.samples import SampleSnapshots
from nodewake.pipelines.transforms.sinks import WriteTo
from nodewake.pipelines.transforms.snapshots import BuildSnapshots
from nodewake.pipelines.transforms.sources import KEYED, ReadReadings


@dataclass(frozen=True)
class Sinks:
    alerts: Sequence[Sink[Alert]] = ()
    forecasts: Sequence[Sink[NetworkForecasts]] = ()
    rejects: Sequence[Sink[list[Reject]]] = ()
    snapshots: Sequence[Sink[tuple[str, Snapshots]]] = ()
    samples: Sequence[Sink[Samples]] = ()


def monitor(networks: Sequence[Network], sinks: Sinks, runner: PipelineRunner) -> None:
    # An empty list of flags keeps Beam from reading the command line.
    pipeline = beam.Pipeline(runner, PipelineOptions([]))

    decoded = pipeline | ReadReadings(networks)
    built = decoded.readings | BuildSnapshots(networks)
    # On Flink, a step with state needs an input of its own.
    faults = built.snapshots | "For faults" >> beam.Map(lambda it: it).with_output_types(KEYED) | LocateFaults(networks)
    examined = built.news | ExamineSensors(networks)
    forecasted = examined.snapshots | ForecastSensors(networks)
    incidents = forecasted.with_snapshots | FindIncidents(networks)
    found = built.alerts, faults, examined.alerts, forecasted.alerts, incidents
    alerts = found | "All alerts" >> beam.Flatten() | CountAlerts(networks)
    rejects = (decoded.rejects, built.rejects) | beam.Flatten() | CountRejects(networks)

    alerts | "Write alerts" >> WriteTo(sinks.alerts)
    forecasted.forecasts | "Write forecasts" >> WriteTo(sinks.forecasts)
    rejects | "Write rejects" >> WriteTo(sinks.rejects)
    built.snapshots | "Write snapshots" >> WriteTo(sinks.snapshots)
    if sinks.samples:
        built.snapshots | SampleSnapshots(networks) | "Write samples" >> WriteTo(sinks.samples)
    pipeline.run(test_runner_api=False)
