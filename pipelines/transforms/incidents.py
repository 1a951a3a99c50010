"""From snapshots and their forecasts to alerts about incidents."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors.stopwatch import timed
from nodewake.models.alerts import Alert
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.incidents.finder import IncidentFinder, IncidentState
from nodewake.models.stream.rehearsal import rehearse
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.forecasts import ForecastSnapshots, issued_at
from nodewake.pipelines.transforms.guard import ALERTS, Guard, breakdown_state, tagged_alert

_STATE = beam.DoFn.StateParam(state_spec("incidents", IncidentState))
_BREAKDOWN = breakdown_state("incidents")


class FindIncidents(beam.PTransform[PCollection[ForecastSnapshots], PCollection[Alert]]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, forecasted: PCollection[ForecastSnapshots]) -> PCollection[Alert]:
        return (forecasted | beam.ParDo(_Find(self.networks)).with_outputs(ALERTS))[ALERTS]


class _Find(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = {network.name: network for network in networks}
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
    def process(self, element: ForecastSnapshots, stored: Any = _STATE, broken: Any = _BREAKDOWN) -> Iterator[Any]:
        network, (snapshots, forecasts) = element
        model, finder = self.finders[network]

        def advance(some: Snapshots) -> list[Any]:
            state, incidents = finder.advance(stored.read(), some, issued_at(some, forecasts))
            stored.write(state)
            return [tagged_alert(network, model, incident) for incident in incidents]

        def forget(now_us: int) -> list[Any]:
            episodes = state.open if (state := stored.read()) else []
            stored.clear()
            return [tagged_alert(network, model, it.tell(it.told_tick, now_us, "restart")) for it in episodes]

        yield from Guard(self.networks[network], "incidents", model, broken, advance, forget).run(snapshots)
