"""State for each key. It lives as objects, and is encoded only for a checkpoint."""

from dataclasses import dataclass
from typing import Any

from apache_beam.coders import Coder
from apache_beam.transforms.userstate import ReadModifyWriteRuntimeState, StateSpec, UserStateContext

Encoded = dict[str, dict[str, bytes]]  # by state, then key


@dataclass
class _Cell(ReadModifyWriteRuntimeState):
    coder: Coder
    value: Any

    def read(self) -> Any:
        return self.value

    def write(self, value: Any) -> None:
        self.value = value

    def clear(self) -> None:
        self.value = None


class KeyedState(UserStateContext):
    """A state is known by its name alone, so a checkpoint outlives changes to the steps around it."""

    def __init__(self, saved: Encoded) -> None:
        self._saved = saved
        self._cells: dict[tuple[str, str], _Cell] = {}

    def get_state(self, state_spec: StateSpec, key: str, window: object) -> _Cell:
        if (cell := self._cells.get((state_spec.name, key))) is None:
            saved = self._saved.get(state_spec.name, {}).get(key)
            value = None if saved is None else state_spec.coder.decode(saved)
            cell = self._cells[state_spec.name, key] = _Cell(state_spec.coder, value)
        return cell

    def encode(self) -> Encoded:
        """All state, including that of keys that have not been seen since the start."""
        for (name, key), cell in self._cells.items():
            if cell.value is None:
                self._saved.get(name, {}).pop(key, None)
            else:
                self._saved.setdefault(name, {})[key] = cell.coder.encode(cell.value)
        return self._saved
