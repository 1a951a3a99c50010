"""From snapshots to forecasts."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors import monitoring
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.models.forecast.forecasts import ForecastState
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.snapshots import NetworkSnapshots

_STATE = beam.DoFn.StateParam(state_spec("forecasts", ForecastState))


class ForecastSensors(beam.PTransform[PCollection[NetworkSnapshots], PCollection[NetworkForecasts]]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, snapshots: PCollection[NetworkSnapshots]) -> PCollection[NetworkForecasts]:
        return snapshots | beam.ParDo(_Forecast(self.networks))


class _Forecast(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.models = {network.name: network.models.forecast for network in networks if network.models.forecast}

    def process(self, element: NetworkSnapshots, stored: Any = _STATE) -> Iterator[NetworkForecasts]:
        network, snapshots = element
        if network not in self.models:
            return
        forecaster = self.models[network].load()
        state, forecasts = forecaster.advance(stored.read(), snapshots.select(forecaster.layout))
        stored.write(state)
        monitoring.FORECASTS.labels(network).inc(len(snapshots))
        yield NetworkForecasts(network, forecaster.id, forecasts)
