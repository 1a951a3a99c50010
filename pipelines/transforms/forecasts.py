"""From snapshots to forecasts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp

from nodewake.connectors import monitoring
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.stopwatch import timed
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.state import ForecastState
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.networks import ForecastModel, Network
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


class _Due(NamedTuple):
    stored: Any
    snapshots: Snapshots
    read: Timestamp  # which a bundle's end does not pass on by itself


class _Forecast(beam.DoFn):
    """Networks that share a model wait for each other until its lanes are full or the bundle ends."""

    def __init__(self, networks: Sequence[Network]) -> None:
        self.models = {network.name: network.models.forecast for network in networks if network.models.forecast}

    def setup(self) -> None:
        self.workers = {model: model.worker(count) for model, count in Counter(self.models.values()).items()}
        self.waiting: dict[ForecastModel, dict[str, _Due]] = {model: {} for model in self.workers}
        self.counters = {network: monitoring.FORECASTS.labels(network) for network in self.models}

    def process(
        self, element: NetworkSnapshots, stored: Any = _STATE, read: Any = beam.DoFn.TimestampParam
    ) -> Iterator[Any]:
        network, snapshots = element
        if network not in self.models:
            return
        model = self.models[network]
        if network in self.waiting[model]:
            yield from self._forecast(model)
        self.waiting[model][network] = _Due(stored, snapshots.select(self.workers[model].forecaster.layout), read)
        if len(self.waiting[model]) == self.workers[model].ensemble.lanes:
            yield from self._forecast(model)

    def finish_bundle(self) -> Iterator[Any]:
        # A runner commits state only after this.
        for model, waiting in self.waiting.items():
            if waiting:
                yield from self._forecast(model)

    @timed("forecast")
    def _forecast(self, model: ForecastModel) -> Iterator[Any]:
        worker, waiting, self.waiting[model] = self.workers[model], self.waiting[model], {}
        due = [(worker.resume(stored.read()), snapshots) for stored, snapshots, _ in waiting.values()]
        for network, (state, snapshots), forecasts in zip(waiting, due, worker.advance_together(due), strict=True):
            stored, _, read = waiting[network]
            stored.write(state)
            self.counters[network].inc(len(snapshots))
            yield GlobalWindows.windowed_value((network, (snapshots, forecasts)), read)
            yield TaggedOutput(
                FORECASTS, GlobalWindows.windowed_value(NetworkForecasts(network, state.model, forecasts), read)
            )
