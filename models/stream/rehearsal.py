"""Made-up snapshots for a job to run through before it is ready, so that no alert waits for code to compile or load."""

from fractions import Fraction
from functools import lru_cache

import numpy as np

from nodewake.models.stream.builder import SnapshotBuilder
from nodewake.models.stream.readings import Progress, Readings
from nodewake.models.stream.snapshots import LAYOUTS, Layout, Snapshots
from nodewake.models.stream.timing import TimingSettings


@lru_cache(LAYOUTS)
def rehearse(layout: Layout) -> Snapshots:
    """One snapshot, built as a live one is, and so of the same types."""
    builder, (sensors, channels) = SnapshotBuilder(layout, TimingSettings(Fraction(1))), layout.shape
    state, zeros = builder.start(), np.zeros(sensors, np.int64)
    state.closed_tick = -1
    readings = Readings(zeros, np.arange(sensors), np.ones((sensors, channels), np.float32), zeros, zeros)
    made = [*builder.add(state, readings, Progress(0.0)), *builder.add(state, readings[:0], Progress(0.0, ended=True))]
    return Snapshots.join([part for part in made if isinstance(part, Snapshots)])
