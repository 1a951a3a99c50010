"""From snapshots to forecasts."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import PCollection, TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp

from nodewake.connectors import monitoring
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.stopwatch import timed
from nodewake.models.alerts import Alert
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.state import ForecastState
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.networks import ForecastModel, Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.guard import ALERTS, Guard, breakdown_state
from nodewake.pipelines.transforms.snapshots import NetworkSnapshots
from nodewake.pipelines.transforms.sources import KEYED

log = logging.getLogger(__name__)

ForecastSnapshots = tuple[str, tuple[Snapshots, Forecasts]]
FORECASTS = "forecasts"
_STATE = beam.DoFn.StateParam(state_spec("forecasts", ForecastState))
_BREAKDOWN = breakdown_state("forecasts")
_NOT_FINITE = "it gave NaN or infinity"


class Forecasted(NamedTuple):
    forecasts: PCollection[NetworkForecasts]
    with_snapshots: PCollection[ForecastSnapshots]
    alerts: PCollection[Alert]


class ForecastSensors(beam.PTransform[PCollection[NetworkSnapshots], Forecasted]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, snapshots: PCollection[NetworkSnapshots]) -> Forecasted:
        forecast = beam.ParDo(_Forecast(self.networks)).with_output_types(KEYED)
        # To pass over a network costs less here than in a step with state.
        names = {network.name for network in self.networks if network.models.forecast}
        wanted = snapshots | beam.ParDo(_Only(names)).with_output_types(KEYED)
        outputs = wanted | forecast.with_outputs(FORECASTS, ALERTS, main="with_snapshots")
        return Forecasted(outputs[FORECASTS], outputs.with_snapshots, outputs[ALERTS])


class _Only(beam.DoFn):
    def __init__(self, networks: set[str]) -> None:
        self.networks = networks

    def process(self, element: tuple[str, Any]) -> list[Any] | None:
        return [element] if element[0] in self.networks else None


class _Due(NamedTuple):
    stored: Any
    guard: Guard
    snapshots: Snapshots
    read: Timestamp  # which a bundle's end does not pass on by itself


class _Forecast(beam.DoFn):
    """Networks that share a model wait for each other until its lanes are full or the bundle ends."""

    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = {network.name: network for network in networks}
        self.models = {network.name: network.models.forecast for network in networks if network.models.forecast}

    def setup(self) -> None:
        self.workers = {model: model.worker(count) for model, count in Counter(self.models.values()).items()}
        self.waiting: dict[ForecastModel, dict[str, _Due]] = {model: {} for model in self.workers}
        self.counters = {network: monitoring.FORECASTS.labels(network) for network in self.models}
        self.has_warned = False

    def process(
        self,
        element: NetworkSnapshots,
        stored: Any = _STATE,
        broken: Any = _BREAKDOWN,
        read: Any = beam.DoFn.TimestampParam,
    ) -> Iterator[Any]:
        network, snapshots = element
        model = self.models[network]
        if network in self.waiting[model]:
            yield from self._forecast(model)
        worker, alone = self.workers[model], partial(self._alone, network, stored)
        snapshots = snapshots.select(worker.forecaster.layout)
        guard = Guard(
            self.networks[network], "forecasts", worker.forecaster.id, broken, alone, partial(_forget, stored)
        )
        if broken.read():  # It takes no lane beside the others until it has proved itself.
            yield from guard.one_by_one(snapshots)
            return
        self.waiting[model][network] = _Due(stored, guard, snapshots, read)
        if len(self.waiting[model]) == worker.ensemble.lanes:
            yield from self._forecast(model)

    def finish_bundle(self) -> Iterator[Any]:
        # A runner commits state only after this.
        for model, waiting in self.waiting.items():
            if waiting:
                yield from self._forecast(model)

    @timed("forecast")
    def _forecast(self, model: ForecastModel) -> Iterator[Any]:
        worker, waiting, self.waiting[model] = self.workers[model], self.waiting[model], {}
        states = [worker.resume(due.stored.read()) for due in waiting.values()]
        lanes = list(waiting.values())
        before = [_way_back(state, due.snapshots) for state, due in zip(states, lanes, strict=True)]
        try:
            found = worker.advance_together([(state, due.snapshots) for state, due in zip(states, lanes, strict=True)])
        except Exception as error:
            if not self.has_warned:
                log.warning("A step of model %s has failed (%r). Each network takes it alone.", states[0].model, error)
            self.has_warned = True
            for due, state in zip(lanes, before, strict=True):  # Any of them may be the cause.
                due.stored.write(state)
                yield from _stamped(due.guard.one_by_one(due.snapshots), due.read)
            return
        for (network, (stored, guard, snapshots, read)), state, made in zip(
            waiting.items(), states, found, strict=True
        ):
            if (sound := _finite_rows(made)) == len(snapshots):
                outputs = self._issue(network, stored, state, snapshots, made)
            else:
                outputs = self._issue(network, stored, state, snapshots[:sound], made) if sound else []
                outputs += guard.fail(FloatingPointError(_NOT_FINITE), snapshots[sound:])
                outputs += guard.one_by_one(snapshots[sound:])  # of which it rests for the first
            yield from _stamped(outputs, read)

    def _alone(self, network: str, stored: Any, snapshots: Snapshots) -> list[Any]:
        state, forecasts = self.workers[self.models[network]].advance(stored.read(), snapshots)
        if _finite_rows(forecasts) < len(snapshots):
            raise FloatingPointError(_NOT_FINITE)
        return self._issue(network, stored, state, snapshots, forecasts)

    def _issue(
        self, network: str, stored: Any, state: ForecastState, snapshots: Snapshots, made: Forecasts
    ) -> list[Any]:
        stored.write(state)
        self.counters[network].inc(len(snapshots))
        made = issued_at(snapshots, made)
        return [(network, (snapshots, made)), TaggedOutput(FORECASTS, NetworkForecasts(network, state.model, made))]


def issued_at(snapshots: Snapshots, forecasts: Forecasts) -> Forecasts:
    if len(snapshots) == len(forecasts.issued):
        return forecasts
    rows = forecasts.issued.searchsorted(snapshots.tick)
    value, low, high = forecasts.value[rows], forecasts.low[rows], forecasts.high[rows]
    return replace(forecasts, issued=snapshots.tick, value=value, low=low, high=high)


def _way_back(state: ForecastState, snapshots: Snapshots) -> ForecastState:
    """A step replaces `hidden`, and changes the rest in place. One tick is not learned twice, so it needs no copy."""
    return copy(state) if len(snapshots) == 1 else deepcopy(state, {id(state.hidden): state.hidden})


def _finite_rows(forecasts: Forecasts) -> int:
    """How many there are before the first that holds NaN or infinity."""
    finite = np.isfinite(forecasts.value) & np.isfinite(forecasts.low) & np.isfinite(forecasts.high)
    return len(finite) if finite.all() else int(finite.all(axis=(1, 2, 3)).argmin())


def _forget(stored: Any, _now_us: int) -> list[Any]:
    stored.clear()
    return []


def _stamped(outputs: list[Any], read: Timestamp) -> Iterator[Any]:
    for output in outputs:
        if isinstance(output, TaggedOutput):
            yield TaggedOutput(output.tag, GlobalWindows.windowed_value(output.value, read))
        else:
            yield GlobalWindows.windowed_value(output, read)
