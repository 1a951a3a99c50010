import pytest

from nodewake.connectors.files.tables import read_rows
from nodewake.models.errors import InputError


@pytest.mark.parametrize(
    "content", ["from,to,weight\n007,b,0.5\n", "\ufeffEdges\r\n\r\nFrom ; To;Weight;\r\n;;\r\n007; b;0,5;\r\n"]
)
def test_a_table_as_people_save_it(tmp_path, content):
    (tmp_path / "edges.csv").write_bytes(content.encode())
    (row,) = read_rows(tmp_path / "edges.csv", ["from", "to"])
    assert (row.cells["from"], row.cells["to"], row.number("weight")) == ("007", "b", 0.5)


@pytest.mark.parametrize(
    ("line", "message"),
    [("a,,1", "line 3: the column to is empty"), ("a,b,0,5", "line 3 has 4 cells"), ("a,b,far", "line 3: .*'far'")],
)
def test_a_wrong_row_is_named(tmp_path, line, message):
    (tmp_path / "edges.csv").write_text(f"from,to,weight\na,b,1\n{line}\n")
    with pytest.raises(InputError, match=message):
        [row.number("weight") for row in read_rows(tmp_path / "edges.csv", ["from", "to"])]
