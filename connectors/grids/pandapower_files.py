"""Opens pandapower networks, saved or bundled."""

import json
from pathlib import Path

import pandapower
import pandapower.networks

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.grids.pandapower_grid import convert
from nodewake.models.errors import InputError
from nodewake.models.faults.physics.grid import Grid


def read_json(path: Path) -> Grid:
    with blaming(path):
        text = path.read_text(encoding="utf-8-sig")
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not JSON. {error.msg}.") from None
    try:
        net = pandapower.from_json_string(text, convert=True)
    except Exception as error:  # pandapower has no error of its own for a file that it cannot use
        raise InputError(f"{path} is not a network saved by pandapower.to_json: {error}") from None
    if not isinstance(net, pandapower.pandapowerNet):
        raise InputError(f"{path} is not a network saved by pandapower.to_json.")
    return convert(net, str(path))


def read_bundled(name: str) -> Grid:
    return convert(getattr(pandapower.networks, name)(), name)
