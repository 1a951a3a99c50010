"""Opens pandapower networks, saved or bundled."""

import json
import re
from pathlib import Path
from typing import Any

import pandapower
import pandapower.networks

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.grids.pandapower_grid import convert
from nodewake.models.errors import InputError
from nodewake.models.faults.physics.grid import Grid

# As `_module:_class`. The first hold JSON in a string.
TABLES = re.compile(r"pandas(\.core\.(frame|series))?:(DataFrame|Series)|pandapower\.auxiliary:pandapowerNet")
VALUES = re.compile(
    r"numpy:(array|bool_?|(u?int|float|complex)\d*)|builtins:(complex|tuple|set|frozenset)"
    r"|geopandas\.geodataframe:GeoDataFrame|shapely:(Point|LineString|Polygon)"
)


def read_json(path: Path) -> Grid:
    with blaming(path):
        text = path.read_text(encoding="utf-8-sig")
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not JSON. {error.msg}.") from None
    try:
        net = pandapower.from_json_string(_only_data(text), convert=True)
    except Exception as error:  # pandapower has no error of its own for a file that it cannot use
        raise InputError(f"{path} is not a network saved by pandapower.to_json: {error}") from None
    if not isinstance(net, pandapower.pandapowerNet):
        raise InputError(f"{path} is not a network saved by pandapower.to_json.")
    return convert(net, str(path))


def read_bundled(name: str) -> Grid:
    return convert(getattr(pandapower.networks, name)(), name)


def _only_data(text: str) -> str:
    """pandapower imports any module that a file names. A grid needs none of those objects, such as controllers."""
    return json.dumps(json.loads(text, object_hook=_data_or_none))


def _data_or_none(saved: dict[str, Any]) -> dict[str, Any] | None:
    if not {"_module", "_class"} <= saved.keys():
        return saved
    kind = f"{saved['_module']}:{saved['_class']}"
    if TABLES.fullmatch(kind):
        inner = saved.get("_object")
        return saved | {"_object": _only_data(inner)} if isinstance(inner, str) else saved
    return saved if VALUES.fullmatch(kind) else None
