"""From snapshots and their forecasts to alerts about incidents."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors.stopwatch import timed
from nodewake.models.alerts import Alert, FindingAlert
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.incidents.finder import IncidentFinder, IncidentState
from nodewake.models.stream.rehearsal import rehearse
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.forecasts import ForecastSnapshots

_STATE = beam.DoFn.StateParam(state_spec("incidents", IncidentState))


class FindIncidents(beam.PTransform[PCollection[ForecastSnapshots], PCollection[Alert]]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, forecasted: PCollection[ForecastSnapshots]) -> PCollection[Alert]:
        return forecasted | beam.ParDo(_Find(self.networks))


class _Find(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.models = {network.name: network.models.forecast for network in networks if network.models.forecast}

    def setup(self) -> None:
        self.finders: dict[str, tuple[str, IncidentFinder]] = {}
        for network, model in self.models.items():
            forecaster = model.load()
            finder = IncidentFinder(model.watch().incidents, forecaster.encoder.calendar)
            snapshots = rehearse(forecaster.layout)
            level = snapshots.value[..., None]
            finder.advance(None, snapshots, Forecasts(snapshots.layout, snapshots.tick_s, snapshots.tick, *[level] * 3))
            self.finders[network] = forecaster.id, finder

    @timed("incidents")
    def process(self, element: ForecastSnapshots, stored: Any = _STATE) -> Iterator[Alert]:
        network, (snapshots, forecasts) = element
        model, finder = self.finders[network]
        state, incidents = finder.advance(stored.read(), snapshots, forecasts)
        stored.write(state)
        yield from (FindingAlert(network, model, incident) for incident in incidents)
