"""Loading a grid runs nothing that its file names."""

import json
import sys

import pandapower
import pandapower.networks
import pytest
from pandapower.control import ConstControl

from nodewake.connectors.grids.opendss_script import run_script
from nodewake.connectors.grids.pandapower_files import read_json
from nodewake.models.errors import InputError


@pytest.fixture(scope="module")
def saved():
    net = pandapower.networks.case33bw()
    ConstControl(net, "load", "p_mw", [0])
    return pandapower.to_json(net)


@pytest.mark.parametrize("place", ["net", "cell", "net in a string"])
def test_pandapower_imports_no_module_that_a_file_names(saved, tmp_path, monkeypatch, place):
    (tmp_path / "named_by_a_grid.py").write_text("def anything(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    named, net = {"_module": "named_by_a_grid", "_class": "function", "_object": "anything"}, json.loads(saved)
    if place == "cell":
        table = json.loads(net["_object"]["bus"]["_object"])
        table["data"][0][table["columns"].index("zone")] = named
        net["_object"]["bus"]["_object"] = json.dumps(table)
    else:
        net["_object"]["extra"] = named
    if place == "net in a string":
        net["_object"] = json.dumps(net["_object"])
    (tmp_path / "grid.json").write_text(json.dumps(net))
    assert len(read_json(tmp_path / "grid.json").buses) == 33
    assert sys.modules.pop("named_by_a_grid", None) is None


def test_a_pandapower_table_cannot_be_another_file(saved, tmp_path):
    net = json.loads(saved)
    (tmp_path / "bus.json").write_text(net["_object"]["bus"]["_object"])
    net["_object"]["bus"]["_object"] = str(tmp_path / "bus.json")
    (tmp_path / "grid.json").write_text(json.dumps(net))
    with pytest.raises(InputError, match="not a network"):
        read_json(tmp_path / "grid.json")


@pytest.fixture
def run(tmp_path):
    def run(lines):
        (tmp_path / "master.dss").write_text(f"New Circuit.c\nNew Generator.g bus1=a\n{lines}")
        return run_script(tmp_path / "master.dss").engine

    return run


@pytest.mark.parametrize(
    "lines",
    [
        "~ UserModel=none.so",
        "~ u = none.so",
        '~ "shaftm"=(none.so)',
        "~ h=1 2 none.so",
        "Generator.g.usermodel=none.so",
        'Generator.g.kw=(1" usermodel="none.so)',
        "BatchEdit Generator..* usermodel=none.so",
        "var @library=none.so\n~ usermodel=@library",
        "New Storage.s bus1=a dyna=none.so",
        "New PVSystem.p bus1=a usermodel=none.so",
        "New CapControl.c eventlog=no none.so",
    ],
)
def test_opendss_loads_no_library(run, lines):
    with pytest.raises(InputError, match="user-written model is a program"):
        run(lines)


@pytest.mark.parametrize(
    "lines",
    [
        "~ deb=yes",
        "Generator.g.debugtrace=yes",
        "New Loadshape.s npts=1 mult=(1) a=d",
        "Set rec=yes",
        "Set dem=yes",
        '"redirect"none.dss x=1',
        "~ usermodel=none\nNew Line.l bus1=a bus2=b u=km",
    ],
)
def test_opendss_writes_nothing_for_abbreviated_options_and_runs_no_quoted_command(run, tmp_path, lines):
    assert run(lines).Generators.AllNames() == ["g"]
    assert [path.name for path in tmp_path.iterdir()] == ["master.dss"]
