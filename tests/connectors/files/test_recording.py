import gzip
import resource
import tempfile
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nodewake.connectors.files import csv_rows, merge, readers, survey
from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.files.survey import survey_layout, survey_tick
from nodewake.connectors.readings.columns import as_numbers
from nodewake.connectors.readings.records import OFFSET, fields_of
from nodewake.models.errors import InputError
from nodewake.models.stream.snapshots import Layout

START_US = 1_772_323_200_000_000
LONG = "sensor,time,speed\n7,2026-03-01T00:05:00Z,0\n007,2026-03-01T00:00:00Z,41.5\n7,2026-03-01T00:00:00Z,60\n"
EXPECTED = [(0, "007", 41.5), (0, "7", 60), (300, "7", 0)]


def read(*paths, zone=None):
    with open_recording(paths, "speed", zone) as recording:
        rows = [
            ((time_us - START_US) / 1e6, sensor, speed)
            for table in recording.tables()
            for time_us, sensor, speed in zip(
                table["time"].to_pylist(), table["sensor"].to_pylist(), as_numbers(table["speed"], "speed"), strict=True
            )
        ]
        assert np.all(np.diff([seconds for seconds, _, _ in rows]) >= 0)
        return sorted(rows), list(recording.rejects())


@pytest.fixture
def write(tmp_path):
    def write(content, name="readings.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        LONG,
        "\ufeff" + LONG.replace("\n", "\r\n"),
        "Speeds, March\n\n" + LONG.replace("\n007", "\n\n,,\n007"),
        LONG.replace(",", ";").replace("41.5", "41,5"),
        LONG.replace(",", "\t"),
        LONG.replace(",", ", ").replace("sensor", "Sensor ").replace("time", "TIME"),
        LONG.replace("\n007", "\nsensor,time,speed\n007"),
        "time,007,7\n2026-03-01T00:05:00Z,,0\n2026-03-01T00:00:00Z,41.5,60\n",
        ",time,007,7\n0,2026-03-01 01:05,NaN,0\n1,2026-03-01 01:00,41.5,60\n",
    ],
)
def test_a_csv_file_as_people_save_it(write, content):
    assert read(write(content), zone="Europe/Berlin") == (EXPECTED, [])


def test_gzip(write):
    assert read(write(gzip.compress(LONG.encode()), "readings.csv.gz")) == (EXPECTED, [])


def test_parquet_long_and_wide(tmp_path):
    times = pa.array([START_US + 300 * 10**6, START_US, START_US], pa.timestamp("us", "America/Los_Angeles"))
    pq.write_table(pa.table({"sensor": ["7", "007", "7"], "time": times, "speed": [0, 41.5, 60]}), tmp_path / "long")
    pq.write_table(pa.table({"time": times[:2], "007": [None, 41.5], "7": [0, 60]}), tmp_path / "wide")
    assert read(tmp_path / "long") == read(tmp_path / "wide") == (EXPECTED, [])


def test_files_of_different_shapes_are_merged_by_time(tmp_path, write):
    pq.write_table(pa.table({"time": [1772323500, 1772323200], "7": np.float32([0, 60])}), tmp_path / "7.parquet")
    assert read(tmp_path / "7.parquet", write("Speed,sensor,time\n41.5,007,1772323200000\n")) == (EXPECTED, [])


def test_a_file_gets_no_empty_columns_from_the_others(write):
    paths = write(LONG, "speed.csv"), write(LONG.replace("speed", "velocity"), "velocity.csv")
    with open_recording(paths, "value", None) as recording:
        in_order = [(fields_of(table.column_names), len(table)) for table in recording.tables()]
        delivery, _ = next(recording.read({}))
    assert in_order == [(["speed"], 2), (["velocity"], 2), (["speed"], 1), (["velocity"], 1)]
    assert [fields_of(table.column_names) for table in delivery.records] == [["speed"], ["velocity"]]


def test_bad_lines_are_rejected_by_number_across_blocks(write, monkeypatch):
    monkeypatch.setattr(csv_rows, "BLOCK_CHARACTERS", 256)
    monkeypatch.setattr(csv_rows, "CHARACTERS_PER_COLUMN", 1)
    lines = {number: f"s,{1772323200 + number},{number}" for number in range(3, 200)}
    bad = {number: "s,1,2,3" if number % 2 else "s,soon,1" for number in (3, 4, 50, 51, 53, 120, 199)}
    path = write("\n".join(["A title", "sensor,time,speed", *(lines | bad | {77: ""}).values()]))
    with open_recording([path], "value", None) as recording:
        table = pa.concat_tables(recording.tables())
        assert (
            table[OFFSET].to_pylist() == as_numbers(table["speed"], "speed").tolist() == sorted({*lines} - {*bad, 77})
        )
        assert {reject.source: reject.code for reject in recording.rejects()} == {
            f"{path}, line {number}": "malformed" if number % 2 else "bad_time" for number in bad
        }


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "r.csv", "It is empty"),
        ("sensor,time,speed\n", "r.csv", "no readings"),
        ("sensor,when,speed\n7,now,1\n", "r.csv", "needs a header that names time"),
        ("time,7,7\n1772323200,1,2\n", "r.csv", "2 columns named 7"),
        ("sensor,time,speed\n7,2026-03-01 00:00,1\n", "r.csv", "line 2: .* no zone. Give it with --timezone"),
        ("sensor,time,speed\n7,03/04/2026 00:00,1\n", "r.csv", "line 2: The time '03/04/2026 00:00' is not like"),
        (LONG.encode("utf-16"), "r.csv", "not UTF-8"),
        (LONG.encode() + b"7,1772323200,1\n" * 9000 + b"caf\xe9\n", "r.csv", "not UTF-8"),
        (LONG.replace("41.5", '"41.5'), "r.csv", "line 3: a quote opens"),
        (LONG.replace("007", '"007'), "r.csv", "line 3: a quote opens"),
        (b"PAR1 cut short", "r.parquet", "Cannot read"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_file_is_named_with_its_cause(write, content, name, message):
    with pytest.raises(InputError, match=message) as error:
        read(write(content, name))
    assert name in str(error.value)


@pytest.mark.parametrize("line", ['"007,1772323200,1', '007,1772323200,"1'])
def test_an_open_quote_is_found_at_the_end_of_a_block(write, monkeypatch, line):
    monkeypatch.setattr(csv_rows, "BLOCK_CHARACTERS", 1)
    monkeypatch.setattr(csv_rows, "CHARACTERS_PER_COLUMN", 0)
    with pytest.raises(InputError, match="line 5: a quote opens"):
        read(write(f"{LONG}{line}\n7,1772323260,1\n"))


def test_a_shuffled_wide_file_comes_out_by_time_and_sensor(write, monkeypatch):
    monkeypatch.setattr(readers, "CELLS_PER_BATCH", 7)
    monkeypatch.setattr(merge, "RECORDS_PER_RUN", 10)
    monkeypatch.setattr(merge, "RECORDS_PER_PIECE", 2)
    rows = [f"{1772323200 + second},3,1,2" for second in np.random.default_rng(0).permutation(40)]
    with open_recording([write("\n".join(["time,c,a,b", *rows]))], "speed", None) as recording:
        table = pa.concat_tables(recording.tables())
    assert (table["sensor"].to_pylist(), table["speed"].to_pylist()) == (list("abc") * 40, list("123") * 40)


def test_the_tick_comes_from_a_fair_sample_of_gaps_in_any_order(write, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLED_GAPS", 100)
    monkeypatch.setattr(survey, "infer_tick", sorted)
    monkeypatch.setattr(merge, "RECORDS_PER_BATCH", 50)
    seconds = np.cumsum([60] * 250 + [300] * 750)
    rows = [f"{1772323200 + second},{sensor},1" for second in seconds for sensor in "ab"]
    samples = []
    for some in (rows, np.random.default_rng(0).permutation(rows)):
        with open_recording([write("\n".join(["time,sensor,speed", *some]))], "value", None) as recording:
            samples.append(survey_tick(recording))
    assert samples[0] == samples[1]
    assert 60 < samples[0].count(300 * 10**6) == 100 - samples[0].count(60 * 10**6) < 90


def test_the_survey_finds_sensors_channels_and_tick_of_one_network(write):
    rows = [f"{1772323200 + 60 * i},{sensor},east,I-5,{i},NA" for i in (0, 1, 2, 4) for sensor in "ba"]
    path = write("\n".join(["time,sensor,network,road,speed,flow", *rows, "1772323200,c,west,I-5,1,1"]))
    with open_recording([path], "value", None) as recording:
        with pytest.raises(InputError, match=r"several networks \(east, west\)"):
            recording.of_one_network(None)
        east = recording.of_one_network("east")
        assert (survey_layout(east, None), survey_tick(east)) == (Layout(("a", "b"), ("speed",)), Fraction(60))


@pytest.mark.parametrize("content", [LONG, LONG + "7,never,1\n" * 1000], ids=["records", "rejects"])
def test_a_full_temporary_folder_is_named_and_left_empty(write, tmp_path, monkeypatch, content):
    path, limits = write(content), resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=f"Cannot write to {tmp_path}: File too large. Set TMPDIR"):
            read(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
