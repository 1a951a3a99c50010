import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from nodewake.connectors.alerts.actions import Acknowledge, Confirm, Note
from nodewake.connectors.alerts.export import alerts_csv, labels_csv
from nodewake.connectors.alerts.formulas import guard, unguard
from nodewake.connectors.alerts.history import Filter
from nodewake.connectors.faults.confirmed import read_confirmed
from nodewake.connectors.grids.load import load_grid
from nodewake.connectors.readings.times import parse_time
from nodewake.models.faults.refinement.history import Confirmation

FEEDER = """
new circuit.short basekv=12.47
new line.trunk bus1=sourcebus bus2=-hub length=1 units=km
new line.+spur bus1=-hub bus2=mill length=0.4 units=km
new load.one bus1=mill kv=12.47 kw=100
"""


def test_a_spreadsheet_gets_text_as_text_and_numbers_as_numbers(desk, make):
    desk.take(fault := make.fault(1), sensor := make.sensor("=1+1", value=-3.5, channels=["@a", "b"]))
    desk.act([fault["id"]], Acknowledge(note='seen, "twice"'))
    desk.act([fault["id"]], Confirm("68", "l68", 0))
    desk.act([sensor["id"]], Note(note="a;=1+1\n-2"))
    content = "".join(alerts_csv(desk.history.each(Filter()))).encode()
    assert content.startswith(b"\xef\xbb\xbftime,")
    first, second = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    assert (first["summary"], first["candidates"]) == (fault["summary"], "67 (94%), 68 (6%)")
    assert (first["bus"], first["confirmed_bus"], first["confirmed_distance_m"]) == ("67", "68", "0")
    assert first["notes"] == f'{first["acknowledged"]} seen, "twice"'
    assert (second["sensor"], second["value"], second["channels"], second["bus"]) == ("'=1+1", "-3.5", "'@a, b", "")
    assert second["notes"].endswith(" a;'=1+1\n'-2")


@given(st.text("=+-@'\"; \t\r\na"))
def test_no_part_of_a_cell_begins_as_a_formula_and_the_guard_comes_off(text):
    assert not any(part.lstrip('" ').startswith(tuple("=+-@")) for part in re.split("[;\t\r\n]", guard(text)))
    assert unguard(guard(text)) == text


def test_an_export_of_nothing_has_its_header():
    assert list(labels_csv([])) == ["\ufefftime,bus,line,distance_m\r\n"]


def test_labels_are_what_refining_reads(desk, make, tmp_path):
    (tmp_path / "short.dss").write_text(FEEDER)
    grid = load_grid(str(tmp_path / "short.dss"))
    desk.take(on_line := make.fault(1), at_bus := make.fault(2), make.fault(3), make.sensor())
    desk.act([on_line["id"]], Confirm("-hub", "+spur", 100))
    desk.act([at_bus["id"]], Confirm("mill"))
    (tmp_path / "labels.csv").write_bytes("".join(labels_csv(desk.history.each(Filter()))).encode())
    assert ",'-hub,'+spur,100" in (tmp_path / "labels.csv").read_text()
    spur = [branch.name for branch in grid.branches].index("+spur")
    assert [(entry.time_us, entry.confirmation) for entry in read_confirmed(tmp_path / "labels.csv", grid, None)] == [
        (parse_time(on_line["time"], None), Confirmation(grid.buses.index("-hub"), spur, 0.25)),
        (parse_time(at_bus["time"], None), Confirmation(grid.buses.index("mill"))),
    ]
