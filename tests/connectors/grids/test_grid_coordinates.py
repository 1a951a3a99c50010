import json
import math

import pandapower
import pandapower.networks
import pandas as pd
import pytest

from nodewake.connectors.grids.load import load_fault_finder, load_grid
from nodewake.connectors.grids.pandapower_grid import convert
from nodewake.models.drawing.grids import draw_grid


def ending(master, lines, places=""):
    (master.parent / "Places.csv").write_text(places)
    master.write_text(master.read_text() + lines)
    return load_grid(str(master))


def test_a_sketch_is_read_as_it_is_and_leaves_the_finders_id(master, sensors):
    before = load_fault_finder(str(master), sensors).id
    places = "// name, x, y\nBus,X,Y\nHead, 0, 1\n'a'\t2 1 ! pole\nb,3,nan\nelsewhere,5,5\nc,9,9\n"
    grid = ending(master, "BusCoords places.CSV\nSetBusXY bus=C y=4 x=3\n", places)
    assert grid.coordinates == {"head": (0, 1), "a": (2, 1), "c": (3, 4)}
    assert load_fault_finder(str(master), sensors).id == before


@pytest.mark.parametrize(
    ("command", "places"),
    [("LatLongCoords", "head,60,10\na,60,10.02\nb,0,0"), ("Buscoords", "head,10,60\na,10.02,60\nb,0,0")],
)
def test_degrees_are_told_by_the_lengths_of_lines(master, command, places):
    found = ending(master, f"{command} Places.csv\n", places).coordinates
    assert list(found) == ["head", "a"]
    assert found["a"] == pytest.approx((found["head"][0] + 1.112, found["head"][1]), abs=0.001)


def test_a_missing_file_of_coordinates_is_only_a_warning(master, caplog):
    assert ending(master, "Buscoords lost.csv\n").coordinates == {}
    assert "lost.csv" in caplog.text


def test_an_opendss_feeders_links(master):
    drawing = draw_grid(ending(master, "New Reactor.choke bus1=hv bus2=spare x=1\n"), [])
    found = {link.name: (drawing.places[link.start], link.kind, link.minor, link.switch) for link in drawing.links}
    assert found == {
        "sub": ("hv", "transformer", False, None),
        "choke": ("hv", "line", False, None),
        "l1": ("head", "line", False, None),
        "reg": ("a", "regulator", False, None),
        "l2": ("ar", "line", False, None),
        "sw": ("b", "switch", False, "sw"),
        "l3": ("b2", "line", False, None),
        "l4": ("b", "line", True, None),
        "lv": ("c", "transformer", True, None),
    }


def test_pandapowers_sketch_is_kept_and_each_switch_is_drawn_once():
    net = pandapower.networks.create_cigre_network_mv()
    net.bus.loc[[1, 2, 3], "geo"] = [None, "no JSON", '{"type": "LineString", "coordinates": [[1, 2], [3, 4]]}']
    grid = convert(net, "cigre")
    assert len(grid.coordinates) == 12
    assert list(grid.coordinates["Bus 5"]) == json.loads(net.bus.geo[5])["coordinates"]
    drawing = draw_grid(grid, [])
    assert drawing.places == tuple(net.bus.name)
    assert sorted(link.switch for link in drawing.links if link.switch) == sorted(grid.switches)
    assert {link.name for link in drawing.links if link.open} == {"Line 6-7", "Line 11-4", "Line 14-8"}


def test_an_older_pandapower_file_in_degrees(tmp_path):
    net = pandapower.create_empty_network()
    pandapower.create_buses(net, 2, 20)
    pandapower.create_ext_grid(net, 0)
    pandapower.create_line(net, 0, 1, 1.3, "NA2XS2Y 1x95 RM/25 12/20 kV")
    net.bus = net.bus.drop(columns="geo")
    net["bus_geodata"] = pd.DataFrame({"x": [10, 10.02], "y": [60.0, 60.0], "coords": None})
    net.version = net.format_version = "2.14.0"
    pandapower.to_json(net, str(tmp_path / "old.json"))
    assert math.dist(*load_grid(str(tmp_path / "old.json")).coordinates.values()) == pytest.approx(1.112, abs=0.001)
