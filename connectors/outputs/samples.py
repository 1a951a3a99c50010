"""Snapshots as an output, from which a dashboard can show what the job saw."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nodewake.connectors.outputs.formats import NAME, SCHEMA_VERSION, TIME, as_names
from nodewake.models.stream.snapshots import Snapshots

SAMPLE_EVERY_S = 1
SNAPSHOT_SCHEMA = pa.schema(
    {"network": NAME, "sensor": NAME, "time": TIME, "channel": NAME}
    | {"value": pa.float32(), "fresh": pa.bool_(), "age_s": pa.float32()}
)


@dataclass(frozen=True)
class Samples:
    network: str
    snapshots: Snapshots

    def table(self) -> pa.Table:
        """A row for each value that there is."""
        snapshots, layout = self.snapshots, self.snapshots.layout
        known = ~np.isnan(snapshots.value)
        row, sensor, channel = np.nonzero(known)
        columns = [
            as_names(0 * row, (self.network,)),
            as_names(sensor, layout.sensors),
            snapshots.time_us[row],
            as_names(channel, layout.channels),
            *(values[known] for values in (snapshots.value, snapshots.fresh, snapshots.age_s.astype(np.float32))),
        ]
        about = {"schema_version": str(SCHEMA_VERSION), "tick_s": str(snapshots.tick_s)}
        return pa.table(columns, schema=SNAPSHOT_SCHEMA.with_metadata(about))


def thinned(snapshots: Snapshots) -> Snapshots | None:
    """One a second and each after a gap, or None if that leaves none. The choice depends on the readings alone."""
    kept = snapshots.restart | (snapshots.tick % math.ceil(SAMPLE_EVERY_S / snapshots.tick_s) == 0)
    return snapshots[kept] if kept.any() else None
