"""Runs the commands of an OpenDSS script that define its circuit, and none that report, plot, save or run programs."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import opendssdirect

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.grids.opendss_libraries import may_load_library, parameters
from nodewake.models.errors import InputError

DEFINING = {
    *("new", "edit", "more", "m", "~", "select", "batchedit", "remove", "clear", "set", "var"),
    *("enable", "disable", "open", "close", "calcvoltagebases", "setkvbase", "makebuslist", "setloadandgenkv"),
}
INCLUDING = {"redirect", "compile"}
LOCATING = {"buscoords", "latlongcoords"}
# Options and properties that make OpenDSS write files, or move to another folder, and their abbreviations.
WRITING = re.compile(
    r"""\b(?:(?:(?:deb|trace|dat|recor|dem|que|div)\w*|de|da|reco?)\s*=\s*(?:"[^"]*"|'[^']*'|\([^)]*\)|\S+)"""
    r"""|a(?:c|ct|cti|ctio|ction)?\s*=\s*["'(\[]?[ds]\S*)""",
    re.IGNORECASE,
)
UNITS = re.compile(r"""^[^!/]*\bunits\s*=\s*["'(]?(\w+)""", re.IGNORECASE)
FIRST_TWO_WORDS = re.compile(r"""(~|[^\s,]+)[\s,]*(?:file\s*=\s*)?(?:["'(\[{](.*?)["')\]}](?!\S)|([^\s!]*))""")
VALUES = re.compile(r"""(?:(\w+)\s*=\s*)?["']?([^\s,"'=!]+)""")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Script:
    engine: Any  # a new one, which holds the circuit, unsolved
    # By element. OpenDSS itself forgets a line's unit of length if its impedance comes after it.
    units: dict[str, str] = field(default_factory=dict)
    # By bus. OpenDSS itself drops those of a bus that it has not listed yet, or that only a disabled line reaches.
    coordinates: dict[str, tuple[float, float]] = field(default_factory=dict)


def run_script(master: Path) -> Script:
    opendssdirect.Basic.AllowChangeDir(False)
    engine = opendssdirect.NewContext()
    commands = [engine.Executive.Command(number).lower() for number in range(1, engine.Executive.NumCommands() + 1)]
    result = Script(engine)
    _run(result, commands, master, ())
    if not engine.Basic.NumCircuits():
        raise InputError(f"{master} defines no circuit. Name the master file, which has the line New Circuit.")
    return result


def _run(result: Script, commands: list[str], script: Path, callers: tuple[Path, ...]) -> None:
    engine, folder = result.engine, script.absolute().parent
    lines = list(_lines(script))
    engine.Basic.DataPath(str(folder))
    for number, line in lines:
        words = FIRST_TWO_WORDS.match(line)
        word = words[1].lower() if words else ""
        # OpenDSS takes the first command that a word abbreviates.
        command = word if word in commands else next((name for name in commands if name.startswith(word)), None)
        if words and command in INCLUDING:
            included = _find(folder, words[2] or words[3] or "")
            if not included.is_file():
                raise InputError(f"{script}, line {number}: {included} does not exist.")
            if included.resolve() in callers:
                raise InputError(f"{script}, line {number}: {included} includes itself.")
            _run(result, commands, included, (*callers, included.resolve()))
            folder = included.parent if command == "compile" else folder
            engine.Basic.DataPath(str(folder))
        elif words and command in LOCATING:
            try:
                for _, entry in _lines(_find(folder, words[2] or words[3] or "")):
                    result.coordinates.update(_located(entry, "x" if command == "buscoords" else "y"))
            except InputError as error:
                log.warning("%s, line %d: skipped the coordinates. %s", script, number, error)
        elif command == "setbusxy":
            result.coordinates.update(_located(line[len(word) :], "x"))
        elif command in DEFINING or (command is None and "=" in line and "." in word):
            line = WRITING.sub("", line)
            given = parameters(engine, line)
            # Unless it has a name, as in Line.a.length=2, the first parameter is a command, even in quotes.
            if command is None and not (given and given[0][0]):
                continue
            if may_load_library(given):
                raise InputError(f"{script}, line {number}: a user-written model is a program, so it is not loaded.")
            try:
                engine.Text.Command(line)
            except opendssdirect.DSSException as error:
                raise InputError(f"{script}, line {number}: {' '.join(str(error.args[-1]).split())}") from None
            if (unit := UNITS.search(line)) and engine.Basic.NumCircuits():
                result.units[engine.Element.Name().lower()] = unit[1].lower()
        elif command is None:
            raise InputError(f"{script}, line {number}: {word[:40]!r} is not an OpenDSS command.")


def _located(entry: str, first_axis: str) -> dict[str, tuple[float, float]]:
    """A bus and two numbers, named or in order. Anything else, such as a header, places nothing."""
    order = ("bus", "x", "y") if first_axis == "x" else ("bus", "y", "x")
    values = {name or usual: value for usual, (name, value) in zip(order, VALUES.findall(entry.lower()), strict=False)}
    with suppress(KeyError, ValueError):
        return {values["bus"]: (float(values["x"]), float(values["y"]))}
    return {}


def _lines(script: Path) -> Iterator[tuple[int, str]]:
    """Without comments. Scripts written on Windows may have any bytes in those."""
    with blaming(script):
        text = script.read_text(encoding="utf-8-sig", errors="replace")
    in_comment = False
    for number, line in enumerate((line.strip(" \t\x1a") for line in text.split("\n")), 1):
        if in_comment or line.startswith("/*"):
            in_comment = "*/" not in line
        elif line and not line.startswith(("!", "//")):
            yield number, line


def _find(folder: Path, name: str) -> Path:
    """As Windows finds it, where most scripts are written: with either slash, and in any case."""
    for part in Path(name.replace("\\", "/")).parts:
        if not (folder / part).exists() and folder.is_dir():
            part = next((entry.name for entry in sorted(folder.iterdir()) if entry.name.lower() == part.lower()), part)
        folder /= part
    return folder
