"""The one error that is the caller's to fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """The input or the call is wrong. The message names the cause, and is all that the user sees."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about `name`, or nothing when no known name is near."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
