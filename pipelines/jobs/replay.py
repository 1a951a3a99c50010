"""Recorded readings through the streaming transforms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nodewake.connectors.dashboard.subject import FORMAT_VERSION, Replayed
from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.files.staging import staged
from nodewake.connectors.job_file import check_name
from nodewake.connectors.outputs.formats import FORECAST_SCHEMA, NetworkForecasts
from nodewake.connectors.outputs.samples import SNAPSHOT_SCHEMA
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
from nodewake.pipelines.subjects import subject_of


@dataclass
class Totals:
    snapshots: int = 0
    forecasts: int = 0
    alerts: int = 0
    rejects: RejectTally = field(default_factory=RejectTally)
    first_us: int = 0
    latest: Snapshots | None = None

    def add_snapshots(self, element: tuple[str, Snapshots]) -> None:
        self.first_us = self.first_us if self.latest else int(element[1].time_us[0])
        self.latest = element[1]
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
    coordinates: Path | None = None,
) -> Totals:
    totals, channels = Totals(), models.layout.channels
    channel = channel or wide_channel(channels)
    with staged(out) as stage, open_recording(paths, channel, zone) as everything:
        recording = everything.of_one_network(name)
        network = Network.of(check_name(recording.network or models.name), recording, models, timing)
        subject = subject_of(network, coordinates, zone)
        sinks = Sinks(
            alerts=[JsonLinesSink(stage / "alerts.jsonl"), Callback(totals.add_alert)],
            forecasts=[ParquetSink(stage / "forecasts.parquet", FORECAST_SCHEMA), Callback(totals.add_forecasts)],
            rejects=[JsonLinesSink(stage / "rejects.jsonl"), Callback(totals.rejects.add)],
            snapshots=[Callback(totals.add_snapshots)],
            samples=[ParquetSink(stage / "snapshots.parquet", SNAPSHOT_SCHEMA)],
        )
        monitor([network], sinks, EmbeddedRunner())
        if not (latest := totals.latest):
            raise InputError(f"No reading in {recording.name} can be used. {totals.rejects or 'All are empty.'}")
        Replayed(FORMAT_VERSION, subject, latest.tick_s, totals.first_us, int(latest.time_us[-1])).save(stage)
    return totals
