"""Finds the properties that would make OpenDSS load a shared library, and so run its code."""

from contextlib import suppress
from functools import cache
from typing import Any

import opendssdirect

VARIABLE = "$"  # in place of @, on which the parser crashes when it is used on its own
LOADING = {"usermodel", "shaftmodel", "dynadll"}
LOADING_CLASSES = ("Generator", "Storage", "PVSystem", "CapControl")
HARMLESS = {"", "none", "mi", "kft", "km", "m", "ft", "in", "cm", "mm"}  # no library, or a line's u[nits]


def parameters(engine: Any, line: str) -> list[tuple[str, str]]:
    """Names and values, by OpenDSS's own parser. A value that is given by its position has no name."""
    engine.Parser.CmdString(line.replace("@", VARIABLE))
    return list(iter(lambda: (engine.Parser.NextParam().lower(), engine.Parser.StrValue()), ("", "")))


def may_load_library(given: list[tuple[str, str]]) -> bool:
    """Whichever class the line edits. A name may be cut short, and a value without one goes to the next property."""
    # OpenDSS parses Class.Name.Property=Value a second time, after it has put in variables.
    if any(name.startswith(VARIABLE) or "." in name for name, _ in given) and any(
        "=" in name or ("=" in value and '"' in value) for name, value in given
    ):
        return True
    for properties in _properties():
        number = -1
        for name, value in given:
            start = name.rpartition(".")[2].strip()
            named = (number for number, it in enumerate(properties) if it.startswith(start))
            number = next(named, -1) if start else number + 1
            if 0 <= number < len(properties) and properties[number] in LOADING and value.lower() not in HARMLESS:
                return True
    return False


@cache
def _properties() -> list[list[str]]:
    engine, properties = opendssdirect.NewContext(), []
    engine.Text.Command("New Circuit.any")
    for name in LOADING_CLASSES:
        with suppress(opendssdirect.DSSException):  # a control wants its capacitor, but is made all the same
            engine.Text.Command(f"New {name}.any")
        properties.append([it.lower() for it in engine.Element.AllPropertyNames()])
    return properties
