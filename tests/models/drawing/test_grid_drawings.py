from dataclasses import replace
from itertools import combinations, pairwise

import msgspec
import numpy as np
import pytest

from nodewake.models.drawing.drawing import Drawing
from nodewake.models.drawing.grids import draw_grid
from nodewake.models.faults.physics.grid import Branch, Grid, Kind, Loads
from nodewake.models.faults.physics.probes import Sensor

SERIES = np.kron([[1, -1], [-1, 1]], np.eye(3, dtype=complex))
NO_LOADS = Loads(np.zeros((0, 2), int), np.zeros(0, complex), np.zeros(0), np.zeros(0), np.zeros((0, 2)))


def nodes(*buses):
    return np.array([3 * bus + phase for bus in buses for phase in range(3)])


def grid_of(lines, ties=(), count=None, coordinates=()):
    count = count or np.max(lines) + 1
    branches = [Branch("source", Kind.SOURCE, nodes(0), SERIES[:3, :3])]
    branches += [Branch(f"l{end}", Kind.LINE, nodes(start, end), SERIES, length_m=100.0) for start, end in lines]
    branches += [Branch(f"t{a}", Kind.SWITCH, nodes(a, b), SERIES, open=True, switch=f"t{a}") for a, b in ties]
    grid = Grid(tuple(map(str, range(count))), *np.divmod(np.arange(3 * count), 3), tuple(branches), NO_LOADS)
    return replace(grid, coordinates=dict(coordinates))


def chain(*buses):
    return list(pairwise(buses))


def points(drawing):
    return np.array(drawing.x) + 1j * np.array(drawing.y)


def clashes(drawing):
    """Links that cross each other, and places that lie on a link that does not end there."""
    point, ends = points(drawing), np.array([(link.start, link.end) for link in drawing.links])
    seen = (point - point[ends[:, :1]]) / np.diff(point[ends])  # [link, place], with the link from 0 to 1
    touched = np.abs(seen - seen.real.clip(0, 1)) < 1e-3
    astride = seen.imag[:, ends].prod(axis=2) < -1e-6
    return (astride & astride.T).sum() // 2 + touched.sum() - ends.size


@pytest.mark.parametrize("seed", range(30))
def test_no_two_links_of_a_tree_cross(seed):
    random = np.random.default_rng(seed)
    reach, hubs = random.choice([2, 5, 100]), random.choice([1, 7])
    parents = [random.integers(max(0, bus - reach), bus) // hubs * hubs for bus in range(1, random.integers(2, 120))]
    drawing = draw_grid(grid_of([(parent, bus) for bus, parent in enumerate(parents, 1)]), [])
    assert clashes(drawing) == 0
    assert drawing.x[0] == 0
    assert min(drawing.y) == 0
    assert max(drawing.x + drawing.y) == 1


def test_ties_are_kept_clear_of_the_rest():
    lines = chain(*range(18)) + chain(1, 18, 19, 20, 21) + chain(2, 22, 23, 24) + chain(5, *range(25, 33))
    grid = grid_of(lines, ties=[(20, 7), (8, 14), (11, 21), (17, 32), (24, 28)])
    drawing = draw_grid(grid, [Sensor("007", 5)])
    assert clashes(drawing) == 0
    assert max(drawing.y) < max(drawing.x)
    assert (drawing.sensors, drawing.supplies, drawing.surveyed) == ({"007": 5}, (0,), False)
    assert msgspec.json.decode(msgspec.json.encode(draw_grid(grid, [Sensor("007", 5)])), type=Drawing) == drawing


def test_a_mesh_is_drawn_as_one():
    bus = np.arange(48).reshape(6, 8)
    assert clashes(draw_grid(grid_of([link for row in (*bus, *bus.T) for link in chain(*row)]), [])) == 0


def test_a_feeder_deeper_than_the_stack_is_drawn():
    assert np.all(np.diff(draw_grid(grid_of(chain(*range(3000))), []).x) > 0)


@pytest.mark.parametrize("coordinates", [{}, {"0": (5, 5), "1": (6, 5), "2": (7, 6)}])
def test_islands_and_lone_buses_stand_apart(coordinates):
    drawing = draw_grid(grid_of(chain(0, 1, 2) + chain(3, 4, 5) + chain(6, 7), count=10, coordinates=coordinates), [])
    assert drawing.surveyed == bool(coordinates)
    assert clashes(drawing) == 0
    assert min(abs(a - b) for a, b in combinations(points(drawing), 2)) > 0.03


def test_coordinates_keep_their_shape():
    grid = replace(grid_of(chain(0, 1, 2)), coordinates={"0": (0, 0), "1": (4, 0), "2": (4, 2)})
    assert points(draw_grid(grid, [])).tolist() == [0, 1, 1 + 0.5j]


@pytest.mark.parametrize("placeholders", [[], ["4"], ["1", "4", "5", "6"]])
def test_buses_without_coordinates_go_beside_their_neighbours(placeholders):
    known = {"0": (5e5, 4e6), "2": (5e5 + 200, 4e6), "3": (5e5 + 200, 4e6 + 100)} | dict.fromkeys(placeholders, (0, 0))
    drawing = draw_grid(grid_of([*chain(0, 1, 2, 3, 4, 5), (3, 6)], coordinates=known), [])
    point = points(drawing)
    assert point[1] == pytest.approx((point[0] + point[2]) / 2, abs=1e-4)
    assert point[3] - point[2] == pytest.approx(0.5j * (point[2] - point[0]), abs=1e-4)
    assert np.abs(point[4:] - point[3]).max() < 0.25
    assert clashes(drawing) == 0


@pytest.mark.parametrize("coordinates", [{"1": (1, 1), "2": (2, 2)}, {str(bus): (3, 3) for bus in range(20)}])
def test_too_few_coordinates_count_as_none(coordinates):
    grid = grid_of(chain(*range(20)))
    assert draw_grid(replace(grid, coordinates=coordinates), []) == draw_grid(grid, [])


@pytest.mark.filterwarnings("error")
def test_any_tangle_of_lines_can_be_drawn():
    random = np.random.default_rng(0)
    for count in random.choice([1, 2, 3, 5, 12, 30], 120).tolist():
        lines, ties = (random.integers(count, size=(random.integers(most), 2)) for most in (2 * count, 4))
        known = {str(bus): tuple(random.integers(3, size=2)) for bus in range(random.integers(count + 1))}
        drawing = draw_grid(grid_of(lines, ties, count, known), [])
        assert all(0 <= along <= 1 for along in drawing.x + drawing.y)
