"""Beam state without pickles, so that opening a checkpoint runs no code."""

from apache_beam.coders import Coder
from apache_beam.transforms.userstate import ReadModifyWriteStateSpec

from nodewake.connectors.checkpoints import decode_state, encode_state


class StateCoder(Coder):
    def __init__(self, kind: type) -> None:
        self.kind = kind

    def encode(self, value: object) -> bytes:
        return encode_state(value)

    def decode(self, encoded: bytes) -> object:
        return decode_state(encoded, self.kind)


def state_spec(name: str, kind: type) -> ReadModifyWriteStateSpec:
    """Checkpoints know the state by `name` and hold the fields of `kind`: changing either changes their format."""
    return ReadModifyWriteStateSpec(name, StateCoder(kind))
