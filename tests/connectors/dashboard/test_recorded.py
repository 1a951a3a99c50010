import os

import numpy as np
import pyarrow.parquet as pq

from nodewake.connectors.dashboard.recorded import REPLACED, RecordedBoard
from nodewake.connectors.dashboard.subject import FORMAT_VERSION, Replayed
from nodewake.connectors.files.staging import staged
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.outputs.samples import Samples


def record(folder, town, last_tick):
    """In row groups that split each tick."""
    snapshots, forecasts = town.traffic(last_tick)
    first_us, last_us = snapshots.time_us[[0, -1]].tolist()
    with staged(folder) as stage:
        outputs = {"snapshots": Samples("roads", snapshots), "forecasts": NetworkForecasts("roads", "m", forecasts)}
        for name, output in outputs.items():
            pq.write_table(output.table(), stage / f"{name}.parquet", row_group_size=2, store_schema=False)
        Replayed(FORMAT_VERSION, town.subjects[0], town.tick_s, first_us, last_us).save(stage)
    return snapshots, forecasts


def test_a_moment_has_what_came_before_it_and_nothing_later(town, tmp_path):
    snapshots, forecasts = record(tmp_path, town, town.tick)
    board, time_us = RecordedBoard(tmp_path), snapshots.time_us.tolist()
    assert board.pane("roads", time_us[0] - 1000).feed == "waiting"
    for at_us in (time_us[6] - 999, time_us[7] - 1000):
        pane = board.pane("roads", at_us)
        assert pane.track.ticks.tolist() == snapshots.tick[:7].tolist()
        assert pane.age_s >= 0
        np.testing.assert_array_equal(pane.latest.value[-1], snapshots.value[6])
        np.testing.assert_array_equal(pane.track.latest[0], forecasts.value[6])


def test_another_replay_into_the_folder_is_announced_and_not_mixed_in(town, tmp_path):
    snapshots, _ = record(tmp_path, town, town.tick)
    os.utime(tmp_path / "replay.json", (0, 0))  # Two writes may fall within one step of the file system's clock.
    board = RecordedBoard(tmp_path)
    assert board.problems() == []
    record(tmp_path, town, town.tick + 1000)
    assert board.problems() == [REPLACED]
    assert board.pane("roads").track.ticks.tolist() == snapshots.tick.tolist()
