from dataclasses import asdict, replace

import numpy as np
import pytest
import safetensors.numpy

from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.roads import simulate_roads
from nodewake.models.incidents.incident import Incident
from nodewake.models.incidents.neighbours import Neighbours
from nodewake.models.incidents.norms import IncidentNorms
from nodewake.models.incidents.rehearsal import ALERTS_PER_SENSOR_DAY


def test_a_restless_network_gets_the_intended_rate_of_alerts_on_new_days(watch):
    steps = np.random.default_rng(0).standard_t(3, (10 * 288, 300))
    level = np.zeros_like(steps)
    for row in range(1, len(steps)):
        level[row] = 0.97 * level[row - 1] + steps[row]
    history, live = np.split(100 + level, 2)
    intended = ALERTS_PER_SENSOR_DAY * 300 * 5
    # The threshold and the count each rest on two dozen chance events.
    assert intended / 2 < len(watch(history, horizon=1).alerts(live)) < 2 * intended


def test_a_network_with_many_crashes_hears_of_them_beyond_that_rate(watch):
    roads = simulate_roads(days=14)
    history, live = np.split(roads.speed_mph, [10 * 288])
    alerts = watch(history, roads.graph).alerts(live)
    assert len(alerts) > 3 * ALERTS_PER_SENSOR_DAY * len(roads.sensors) * 4
    assert max(alert.value for alert in alerts) < 30


def test_the_unit_of_the_readings_does_not_matter(watch, speeds, road, chain):
    norms = watch(1000 * speeds(days=8), chain).finder.norms
    np.testing.assert_allclose(norms.threshold, road.finder.norms.threshold, rtol=1e-3)
    np.testing.assert_allclose(norms.swing, 1000 * road.finder.norms.swing, rtol=1e-3)


@pytest.mark.filterwarnings("error")
def test_a_tiny_history_with_a_still_sensor_and_an_unheard_channel_gives_norms_that_can_be_saved(watch):
    history = np.full((21, 2, 2), np.nan)
    history[:, 0, 0] = 0
    still = watch(history)
    saved = IncidentNorms(**safetensors.numpy.load(safetensors.numpy.save(asdict(still.finder.norms))))
    for name, array in asdict(saved).items():
        assert not np.isnan(array).any()
        np.testing.assert_array_equal(array, getattr(still.finder.norms, name))
    assert still.messages(history) == []


def test_neighbours_are_all_given_edges_and_the_strong_learned_ones():
    given = Graph(np.array([0]), np.array([1]), np.array([1e-6]))
    learned = Graph(np.array([2, 3]), np.array([0, 0]), np.array([0.6, 0.1]))
    neighbours = Neighbours.of(Graphs(given, learned), sensors=4)
    assert [neighbours.of_sensor(sensor).tolist() for sensor in range(4)] == [[0, 1, 2], [0, 1], [0, 2], [3]]


def test_the_summary_has_the_digits_that_tell_the_reading_from_its_forecast():
    jam = Incident(0, "007", 1, "firing", "speed", 21.04, 64.28, ("007",), 600, 600)
    assert jam.summary == "speed at 007 fell to 21 where 64.3 was forecast"
    swell = replace(jam, channel="value", value=2401.2, expected=2398.9, sensors=("007", "8"), ending="silent")
    assert swell.summary == (
        "Readings at 007 rose to 2,401 where 2,399 was forecast, and it reached 1 more sensor. "
        "Its sensors have gone silent or stuck"
    )
