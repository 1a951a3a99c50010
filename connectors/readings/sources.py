"""What every source of readings provides."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa

from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.rejects import Reject
from nodewake.models.stream.readings import Progress

# The next offset to read in each partition. Under TOPIC_ID, a source may note what they are offsets in.
Position = dict[int, int]
TOPIC_ID = -1


@dataclass(frozen=True)
class Delivery:
    """One batch from a source. An empty one still tells the time."""

    progress: Progress
    messages: Sequence[Message] = ()
    records: Sequence[pa.Table] = ()
    rejects: Sequence[Reject] = ()


class Source(ABC):
    """A description of where readings are. It holds no connection, so it can be sent to a worker."""

    name: str
    is_live: ClassVar[bool] = False  # Its job outlives a model's failure. A recording's output is whole, or none.

    def identify(self) -> str:
        """What its positions are positions in, however its address is spelled."""
        return self.name

    @abstractmethod
    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        """Deliveries, each with the position after it. The reader can stop only between two, so none takes long."""

    @abstractmethod
    def place(self, partition: int, offset: int) -> str:
        """Where a person would look for a reading."""
