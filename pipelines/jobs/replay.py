"""Recorded readings through the streaming transforms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.files.staging import staged
from nodewake.connectors.job_file import check_name
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.outputs.sinks import Callback, JsonLinesSink, ParquetSink
from nodewake.connectors.readings.records import wide_channel
from nodewake.connectors.readings.rejects import RejectTally
from nodewake.models.alerts import Alert
from nodewake.models.errors import InputError
from nodewake.models.stream.snapshots import Snapshots
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Models, Network


@dataclass
class Totals:
    snapshots: int = 0
    forecasts: int = 0
    alerts: int = 0
    rejects: RejectTally = field(default_factory=RejectTally)

    def add_snapshots(self, element: tuple[str, Snapshots]) -> None:
        self.snapshots += len(element[1])

    def add_forecasts(self, output: NetworkForecasts) -> None:
        self.forecasts += output.forecasts.value.size

    def add_alert(self, alert: Alert) -> None:
        self.alerts += alert.revision == 1


def replay(
    paths: Sequence[Path],
    models: Models,
    out: Path,
    timing: TimingSettings,
    *,
    name: str | None = None,
    channel: str | None = None,
    zone: str | None = None,
) -> Totals:
    totals, channels = Totals(), models.layout.channels
    channel = channel or wide_channel(channels)
    with staged(out) as stage, open_recording(paths, channel, zone) as everything:
        recording = everything.of_one_network(name)
        network = Network.of(check_name(recording.network or models.name), recording, models, timing)
        sinks = Sinks(
            alerts=[JsonLinesSink(stage / "alerts.jsonl"), Callback(totals.add_alert)],
            forecasts=[ParquetSink(stage / "forecasts.parquet"), Callback(totals.add_forecasts)],
            rejects=[JsonLinesSink(stage / "rejects.jsonl"), Callback(totals.rejects.add)],
            snapshots=[Callback(totals.add_snapshots)],
        )
        monitor([network], sinks, EmbeddedRunner())
        if totals.snapshots == 0:
            raise InputError(f"No reading in {recording.name} can be used. {totals.rejects or 'All are empty.'}")
    return totals
