"""What a grid's name stands for. It is told without pandapower and OpenDSS, which are slow to import."""

import re
from importlib.util import find_spec
from pathlib import Path

from nodewake.connectors.files.blame import check_file
from nodewake.models.errors import InputError, suggestion

# A function can be called without arguments if its first parameter, and so every later one, is optional.
_MAKER = re.compile(r"^def (?!_)(\w+)\(\s*(?:\)|\*\*|\w+[^,)=]*=)", re.MULTILINE)


def is_bundled(grid: str) -> bool:
    """Whether it is meant for a pandapower network's name, and not a file's."""
    return grid.isidentifier() and not Path(grid).is_file()


def check_grid(grid: str) -> None:
    if not is_bundled(grid):
        check_file(Path(grid))
    elif grid not in (known := bundled_names()):
        raise InputError(f"{grid} is neither a file nor a network that comes with pandapower.{suggestion(grid, known)}")


def bundled_names() -> list[str]:
    """The functions in `pandapower.networks` that make a network, read from their source."""
    package = find_spec("pandapower")
    assert package
    assert package.origin
    sources = sorted(Path(package.origin).with_name("networks").glob("*.py"))
    return [name for source in sources for name in _MAKER.findall(source.read_text(encoding="utf-8"))]
