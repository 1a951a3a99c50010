import math

import pytest

from nodewake.connectors.files.coordinates import read_coordinates
from nodewake.models.errors import InputError

NAMES = ["007", "7", "sourcebus"]


@pytest.fixture
def read(tmp_path):
    def read(text, of_grid=False, encoding="utf-8"):
        (tmp_path / "places.csv").write_text(text, encoding)
        return read_coordinates(tmp_path / "places.csv", NAMES, of_grid)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "sensor,x,y\n7,1.5,2\n007,3,4\n007,3,4\nsourcebus,,\n",
        "Survey of May\n\nY;Bus;X\n4;007;3\n2;7;1,5\n",
        "sensor,bus,x,y\npmu-a,007,3,4\npmu-b,7,1.5,2\n",
    ],
)
def test_rows_are_joined_by_id(read, text):
    assert read(text) == {"007": (3, 4), "7": (1.5, 2)}


@pytest.mark.parametrize("header", ["lon,lat", "Longitude,Latitude", "lng,lat"])
@pytest.mark.parametrize(("west", "east"), [(10, 10.02), (179.99, -179.99)])
def test_degrees_become_kilometres(read, header, west, east):
    found = read(f"bus,{header}\n007,{west},60\n7,{east},60\nSourceBus,{west},60.01\n")
    assert math.dist(found["007"], found["7"]) == pytest.approx(1.112, abs=0.001)
    assert found["7"][0] > found["007"][0]
    assert found["sourcebus"][1] - found["007"][1] == pytest.approx(1.112, abs=0.001)


def test_no_sensor_stands_at_zero_degrees(read):
    assert list(read("sensor,lon,lat\n007,0,0\n7,8,48\n")) == ["7"]


def test_unknown_names_are_skipped_with_one_warning(read, caplog):
    assert list(read("sensor,x,y\n7,1,2\n8,3,4\n9,5,6\n")) == ["7"]
    assert [message.split("places.csv")[1] for message in caplog.messages] == [": the network has no 8, 9"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sensor,x,y\n0007,1,2\n", "No sensor .* Did you mean 007"),
        ("sensor,lat,lon\n7,-118.2,34.1\n", "line 2: the lat -118.2 is beyond 90°"),
        ("bus,x,y\n7,1,2\n7,1,3\n", "line 3: bus 7 is listed twice"),
        ("sensor,x,y\n7,1,\n", "line 2: the y '' is not a number"),
        ("sensor,x,y\n7,1,inf\n", "not a number"),
        ("sensor,x,y\n7,,\n", "no coordinates"),
        ("sensor,x,y\n", "no coordinates"),
        ("sensor,x,lat\n7,1,2\n", "needs the columns x and y, or lon and lat"),
        ("7,1,2\n", "needs a header that names sensor or bus"),
    ],
)
def test_a_wrong_file_is_explained(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "7     1.5     2\r\nSourceBus\t-3\t4e1\r\n\x1a",
        "// Busname, x, y in °\n\n7, 9, 9\n/* 007, 1, 1\n*/\n7, 1.5, 2 ! moved\nSOURCEBUS,-3,40,\n",
        "bus,y,x\n7,2,1.5\nsourcebus,40,-3\n",
    ],
)
def test_a_grid_takes_the_files_of_opendss(read, text):
    assert read(text, of_grid=True, encoding="cp1252") == {"7": (1.5, 2), "sourcebus": (-3, 40)}


@pytest.mark.parametrize(
    ("text", "message"),
    [("name,lat,lon\n7,48,8\n", "needs a header"), ("/*\n*/\n7,1,2\n007,3\n", "line 4: '007,3' is not a bus")],
)
def test_what_opendss_would_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, of_grid=True)
