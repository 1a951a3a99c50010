import numpy as np
import pytest

from nodewake.connectors.forecast.edges import read_edges
from nodewake.models.errors import InputError
from nodewake.models.stream.snapshots import Layout


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "edges.csv"
        path.write_text(text)
        return read_edges(path, Layout(("7", "007", "north-1"), ("speed",)))

    return read


def edges(graph):
    return list(zip(graph.source, graph.target, graph.weight, strict=True))


def test_edges_are_joined_by_id(read, caplog):
    assert edges(read("To,From\n7,007\n007,north-1\n")) == [(1, 0, 1), (2, 1, 1)]
    assert not caplog.records


def test_loops_and_zero_weights_are_left_out(read):
    assert edges(read("from,to,weight\n7,7,1\n7,007,0\n007,7,0.5\n")) == [(1, 0, 0.5)]


def test_nearer_weighs_more_in_any_unit(read):
    metres, kilometres = (
        read(f"from,to,distance\n7,007,0\n007,7,{unit}\n7,north-1,{3 * unit}\n") for unit in (1000, 1)
    )
    assert 1 == metres.weight[0] > metres.weight[1] > metres.weight[2] > 0
    np.testing.assert_allclose(metres.weight, kilometres.weight)
    assert edges(read("from,to,distance\n7,007,0\n")) == [(0, 1, 1)]


def test_sensors_without_readings_are_skipped_with_one_warning(read, caplog):
    assert edges(read("from,to\n7,007\n7,x\ny,x\n")) == [(0, 1, 1)]
    [warning] = caplog.messages
    assert "Skipped 2 of the 3 edges" in warning
    assert warning.endswith("x, y")


def test_a_misspelt_column_is_pointed_out(read, caplog):
    assert edges(read("from,to,distanse\n7,007,5\n")) == [(0, 1, 1)]
    assert "Did you mean distance?" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target\n7,007\n", "names from and to"),
        ("from,to\n", "has no edges"),
        ("from,to\n7,north1\n", "north1 has none. Did you mean north-1"),
        ("from,to\n7,7\n", "is a loop"),
        ("from,to,distance\n7,007,-1\n", "line 2: the distance -1 is negative"),
        ("from,to,weight\n7,007,1\n007,7,heavy\n", "line 3: the weight 'heavy' is not a number"),
        ("from,to,weight,distance\n7,007,1,1\n", "Keep one"),
    ],
)
def test_a_bad_file_names_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
