import numpy as np

from nodewake.models.forecast.roads import TICKS_PER_DAY, simulate_roads


def test_more_days_extend_the_same_run(roads):
    np.testing.assert_array_equal(simulate_roads(1).speed_mph, roads.speed_mph[:TICKS_PER_DAY])
    assert not np.array_equal(simulate_roads(1, seed=1).speed_mph, roads.speed_mph[:TICKS_PER_DAY], equal_nan=True)


def test_jams_travel_upstream(roads):
    change = np.nan_to_num(roads.speed_mph[2:] - roads.speed_mph[:-2])
    upstream, downstream = change[:, roads.graph.source], change[:, roads.graph.target]
    assert (downstream[:-1] * upstream[1:]).mean() > 2 * (upstream[:-1] * downstream[1:]).mean() > 0
