"""Keeps a spreadsheet from taking text for a formula."""

import re

# Where the list separator is a semicolon, Excel starts a cell after one, and a row after a line break, quoted or not.
# Apostrophes that were there already get one more, so that `unguard` gives back exactly what was written.
_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"""(?=['" ]*[=+\-@\uff1d\uff0b\uff0d\uff20])"""
_UNGUARDED, _GUARDED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")


def guard(text: str) -> str:
    return _UNGUARDED.sub(r"\1'", text)


def unguard(text: str) -> str:
    return _GUARDED.sub(r"\1", text)
