"""Plays records at the pace of their own stamps."""

import time
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from nodewake.models.stream.ticks import US


def paced(tables: Iterable[pa.Table], speed: float) -> Iterator[pa.Table]:
    """The same records, which are in order of time, each when it is due at `speed` times real time."""
    start: tuple[float, int] | None = None
    for records in tables:
        time_us = records["time"].to_numpy()
        start = start or (time.monotonic(), time_us[0])
        due_s = start[0] + (time_us - start[1]) / US / speed
        # Records due in the same millisecond go together.
        for first, stop in pairwise([*np.unique(due_s.round(3), return_index=True)[1], len(records)]):
            time.sleep(max(0, due_s[first] - time.monotonic()))
            yield records.slice(first, stop - first)
