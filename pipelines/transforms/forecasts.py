"""From snapshots to forecasts."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput

from nodewake.connectors import monitoring
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.state import ForecastState
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.snapshots import NetworkSnapshots
from nodewake.pipelines.transforms.sources import KEYED

ForecastSnapshots = tuple[str, tuple[Snapshots, Forecasts]]
FORECASTS = "forecasts"
_STATE = beam.DoFn.StateParam(state_spec("forecasts", ForecastState))


class Forecasted(NamedTuple):
    forecasts: PCollection[NetworkForecasts]
    with_snapshots: PCollection[ForecastSnapshots]


class ForecastSensors(beam.PTransform[PCollection[NetworkSnapshots], Forecasted]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, snapshots: PCollection[NetworkSnapshots]) -> Forecasted:
        forecast = beam.ParDo(_Forecast(self.networks)).with_output_types(KEYED)
        outputs = snapshots | forecast.with_outputs(FORECASTS, main="with_snapshots")
        return Forecasted(outputs[FORECASTS], outputs.with_snapshots)


class _Forecast(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.models = {network.name: network.models.forecast for network in networks if network.models.forecast}

    def process(self, element: NetworkSnapshots, stored: Any = _STATE) -> Iterator[Any]:
        network, snapshots = element
        if network not in self.models:
            return
        forecaster = self.models[network].load()
        snapshots = snapshots.select(forecaster.layout)
        state, forecasts = forecaster.advance(stored.read(), snapshots)
        stored.write(state)
        monitoring.FORECASTS.labels(network).inc(len(snapshots))
        yield network, (snapshots, forecasts)
        yield TaggedOutput(FORECASTS, NetworkForecasts(network, forecaster.id, forecasts))
