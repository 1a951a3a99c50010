"""From snapshots to as many of them as a dashboard needs."""

from collections.abc import Iterator, Sequence

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors.outputs.samples import Samples, thinned
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.snapshots import NetworkSnapshots


class SampleSnapshots(beam.PTransform[PCollection[NetworkSnapshots], PCollection[Samples]]):
    """All of a network that is forecast, since its forecasts are judged by them."""

    def __init__(self, networks: Sequence[Network]) -> None:
        self.forecast = {network.name for network in networks if network.models.forecast}

    def expand(self, snapshots: PCollection[NetworkSnapshots]) -> PCollection[Samples]:
        return snapshots | beam.FlatMap(self._sample)

    def _sample(self, element: NetworkSnapshots) -> Iterator[Samples]:
        network, snapshots = element
        if kept := snapshots if network in self.forecast else thinned(snapshots):
            yield Samples(network, kept)
