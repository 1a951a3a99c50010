import msgspec
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from nodewake.models.drawing.drawing import Drawing
from nodewake.models.drawing.roads import draw_roads
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.roads import simulate_roads

NO_EDGES = Graph(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


def names(count):
    return [f"{sensor:03}" for sensor in range(count)]


def spots(drawing):
    return np.column_stack([drawing.x, drawing.y])


def pairs(drawing):
    return sorted(tuple(sorted((link.start, link.end))) for link in drawing.links)


def ring_road(count, reach):
    """Each sensor has an edge to all within reach, both ways, and to itself."""
    source, ahead = np.repeat(np.arange(count), 2 * reach + 1), np.tile(np.arange(-reach, reach + 1), count)
    return Graph.from_distances(source, (source + ahead) % count, np.abs(ahead).astype(float))


@pytest.mark.parametrize("surveyed", [False, True])
def test_simulated_towns_keep_their_roads_and_stand_apart(surveyed):
    roads = simulate_roads(0, towns=5)
    coordinates = dict(zip(roads.sensors, roads.position.tolist(), strict=True)) if surveyed else None
    drawing = draw_roads(roads.sensors, Graphs(roads.graph, NO_EDGES), coordinates)
    assert (drawing.places, drawing.surveyed) == (roads.sensors, surveyed)
    assert {(link.start, link.end) for link in drawing.links} == set(
        zip(roads.graph.source, roads.graph.target, strict=True)
    )
    length = np.linalg.norm(np.diff(spots(drawing)[pairs(drawing)], axis=1), axis=2)
    assert length.max() < 2 * pdist(spots(drawing)).min()
    again = draw_roads(roads.sensors, Graphs(roads.graph, NO_EDGES), coordinates)
    assert msgspec.json.decode(msgspec.json.encode(again), type=Drawing) == drawing


@pytest.mark.parametrize("weighted", [True, False])
def test_a_dense_ring_road_is_drawn_as_a_ring(weighted):
    graph = ring_road(60, 5)
    graph = graph if weighted else Graph(graph.source, graph.target, np.ones(len(graph.weight)))
    drawing = draw_roads(names(60), Graphs(graph, NO_EDGES))
    assert pairs(drawing) == sorted([(0, 59), *((sensor, sensor + 1) for sensor in range(59))])
    assert np.linalg.norm(spots(drawing) - 0.5, axis=1) == pytest.approx(0.5, abs=0.05)


def test_a_dense_graph_of_hubs_stays_connected_by_few_links():
    random = np.random.default_rng(0)
    graph = Graph(np.repeat(np.arange(600), 8), random.integers(0, 20, 4800), random.uniform(1, 50, 4800))
    ends = np.array(pairs(draw_roads(names(600), Graphs(graph, NO_EDGES))))
    assert len(ends) < 620
    assert connected_components(coo_array((np.ones(len(ends)), ends.T), (600, 600)))[0] == 1


def test_without_a_given_graph_the_strongest_learned_edges_make_the_roads():
    drawing = draw_roads(names(40), Graphs(None, ring_road(40, 4)))
    assert len(drawing.links) == 39
    assert {end - start for start, end in pairs(drawing)} <= {1, 39}


def test_a_learned_edge_across_the_map_is_no_road():
    coordinates = {name: (sensor + 1000 * (sensor >= 20), 1) for sensor, name in enumerate(names(40))}
    graph = Graph(np.arange(39), np.arange(1, 40), np.ones(39))
    drawn = pairs(draw_roads(names(40), Graphs(None, graph), coordinates))
    assert drawn == [(sensor, sensor + 1) for sensor in range(39) if sensor != 19]


def test_sensors_at_one_position_do_not_hide_each_other():
    coordinates = {name: (1 + sensor // 4, 1) for sensor, name in enumerate(names(40))}
    drawn = spots(draw_roads(names(40), Graphs(None, NO_EDGES), coordinates))
    assert pdist(drawn).min() > 0.003
    assert drawn[:, 0] == pytest.approx(np.arange(40) // 4 / 9, abs=0.03)


def test_a_bushy_tree_leaves_each_sensor_room():
    graph = Graph(np.arange(1, 1000), np.arange(999) // 3, np.ones(999))
    drawn = spots(draw_roads(names(1000), Graphs(graph, NO_EDGES)))
    assert KDTree(drawn).query(drawn, [2])[0].min() > 0.001


@pytest.mark.parametrize("count", [1, 2, 160])
def test_sensors_without_edges_fill_the_panel(count):
    drawing = draw_roads(names(count), Graphs(None, NO_EDGES))
    assert len(set(zip(drawing.x, drawing.y, strict=True))) == count
    assert max(drawing.y) == pytest.approx(0.6 if count > 2 else 0, abs=0.1)
