import inspect

import pandapower
import pandapower.networks
import pytest

from nodewake.connectors.grids.load import load_fault_finder, load_grid
from nodewake.connectors.grids.names import bundled_names
from nodewake.models.errors import InputError


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("p,laterl,", "line 2: sensor p is on bus laterl, .* Did you mean lateral"),
        ("p,a,\np,b,", "line 3: sensor p is listed twice"),
        ("p,a,l11", "line l11, .* Did you mean l1"),
        ("p,a,l3", "line l3 does not end at bus a"),
        ("", "lists no sensor"),
    ],
)
def test_wrong_sensors(master, sensors, rows, message):
    sensors.write_text("sensor,bus,line\n" + rows)
    with pytest.raises(InputError, match=message):
        load_fault_finder(str(master), sensors)


def test_sensors_without_voltage(master, sensors):
    master.write_text(master.read_text() + "Open Line.sw 1")
    sensors.write_text("sensor,bus\np,c")
    with pytest.raises(InputError, match="has voltage"):
        load_fault_finder(str(master), sensors)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("none.dss", None, "does not exist"),
        ("none.json", None, "does not exist"),
        ("grid.dss", b"", "defines no circuit"),
        ("grid.dss", b"sensor,bus\n", "line 1: 'sensor' is not an OpenDSS command"),
        ("grid.dss", bytes(range(128, 256)), "not an OpenDSS command"),
        ("grid.dss", b"Redirect grid.dss", "includes itself"),
        ("grid.dss", b"\nRedirect lines.dss", "line 2: .*lines.dss does not exist"),
        ("grid.dss", b"New Circuit.c\nNew Line.l bus1=a bus2=b linecode=unknown", "line 2: .*unknown"),
        ("grid.json", b"{", "not JSON"),
        ("grid.json", b'{"a": 1}', "not a network"),
        ("grid.json", b"[1]", "not a network"),
    ],
)
def test_wrong_grid_files(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_grid(str(tmp_path / name))


def test_the_bundled_names_are_the_functions_that_need_no_argument():
    assert sorted(bundled_names()) == [
        name
        for name, maker in inspect.getmembers(pandapower.networks, inspect.isfunction)
        if maker.__module__.startswith("pandapower.networks.")
        and all(
            p.default is not p.empty or p.kind is p.VAR_KEYWORD for p in inspect.signature(maker).parameters.values()
        )
    ]


def test_a_misspelt_network():
    with pytest.raises(InputError, match="Did you mean case33bw"):
        load_grid("case33")


def test_grids_that_do_not_converge(master, tmp_path):
    net = pandapower.networks.case33bw()
    net.load.scaling = 50
    pandapower.to_json(net, str(tmp_path / "grid.json"))
    master.write_text(
        master.read_text() + "New Load.huge bus1=c kv=12.47 kw=9e4 vminpu=0 vlowpu=0\nSet ControlMode=Off"
    )
    for grid in (tmp_path / "grid.json", master):
        with pytest.raises(InputError, match="does not converge"):
            load_grid(str(grid))


def test_currents_are_accepted_where_a_sensor_names_a_line(master, sensors):
    voltages = ("va_mag", "va_deg", "vb_mag", "vb_deg", "vc_mag", "vc_deg")
    assert load_fault_finder(str(master), sensors).layout.channels == (*voltages, "closed")
    sensors.write_text("sensor,bus,line\n007,a,L1\n7,c,\n")
    layout = load_fault_finder(str(master), sensors).layout
    assert layout.sensors == ("007", "7", "sw")
    assert layout.channels == (*voltages, "ia_mag", "ia_deg", "ib_mag", "ib_deg", "ic_mag", "ic_deg", "closed")


def test_a_sensor_may_have_the_name_of_a_switch_in_any_case(master, sensors):
    assert load_fault_finder(str(master), sensors).layout.switches == ("sw",)
    sensors.write_text("sensor,bus,line\nSW,b,sw\npmu,c,\n")
    layout = load_fault_finder(str(master), sensors).layout
    assert (layout.sensors, layout.switches, layout.channels[-1]) == (("SW", "pmu"), (), "closed")
