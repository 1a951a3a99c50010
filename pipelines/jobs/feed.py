"""Recorded readings into a topic."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.feed import feed
from nodewake.connectors.readings.pacing import paced
from nodewake.connectors.readings.records import UNNAMED_CHANNEL
from nodewake.connectors.readings.rejects import RejectTally
from nodewake.pipelines.console import progress_bar


def feed_files(
    paths: Sequence[Path], to: KafkaAddress, speed: float | None, channel: str | None, zone: str | None
) -> tuple[int, RejectTally]:
    """How many readings were sent, and the rows that could not be made into one."""
    with open_recording(paths, channel or UNNAMED_CHANNEL, zone) as recording:
        unsent = RejectTally()
        unsent.add(recording.rejects())
        with progress_bar() as bar:
            sent = partial(bar.advance, bar.add_task(str(to), total=recording.size))
            feed(paced(recording.tables(), speed) if speed else recording.tables(), to, sent)
        return recording.size, unsent
