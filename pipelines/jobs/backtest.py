"""Replays a recording through each model, and scores the forecasts as they come, beside the naive ones."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from nodewake.connectors.backtest.report import Report, write_report
from nodewake.connectors.backtest.spool import Spool
from nodewake.connectors.backtest.tables import write_tables
from nodewake.connectors.files.recording import Recording, open_recording
from nodewake.connectors.files.staging import staged
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.outputs.sinks import Callback
from nodewake.connectors.readings.records import wide_channel
from nodewake.connectors.readings.rejects import RejectTally
from nodewake.models.backtest.contest import Contest
from nodewake.models.backtest.findings import duration, findings_of, notes_on
from nodewake.models.backtest.truth import Truth
from nodewake.models.errors import InputError
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.console import progress_bar
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.jobs.entrants import Entrants, local_time
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Models, Network
from nodewake.pipelines.transforms.sinks import WriteTo
from nodewake.pipelines.transforms.snapshots import BuildSnapshots
from nodewake.pipelines.transforms.sources import ReadReadings

REPORT = "report.html"


def backtest(
    paths: Sequence[Path],
    entrants: Entrants,
    out: Path,
    timing: TimingSettings,
    *,
    name: str | None = None,
    channel: str | None = None,
    zone: str | None = None,
) -> Report:
    channels, timing = entrants.overlap.shared.channels, replace(timing, tick_s=entrants.tick_s)
    channel = channel or wide_channel(channels)
    with staged(out) as stage, open_recording(paths, channel, zone) as everything:
        recording = everything.of_one_network(name)
        truth, rejects = _read_truth(recording, entrants, timing)
        contest = Contest(truth, entrants.overlap, entrants.horizon, entrants.profile)
        if not contest.channels:
            reach = duration(entrants.horizon * entrants.tick_s)
            raise InputError(f"No sensor in {recording.name} has readings on two ticks within the horizon of {reach}.")
        for model, models in entrants.models.items():
            _score(contest, model, Network.of(recording.network or model, recording, models, timing))

        period = " to ".join(local_time(tick, truth.calendar) for tick in truth.tick[[0, -1]])
        about = f"{recording.name}: {len(truth.tick):,} snapshots, {period} ({truth.calendar.timezone})."
        notes = [about, *entrants.notes(), *notes_on(contest), *([f"Left out: {rejects}"] if rejects else [])]
        report = Report(notes, findings_of(contest), entrants.seen_in_training(truth))
        write_tables(contest, stage)
        write_report(report, contest, stage / REPORT)
    return report


def _read_truth(recording: Recording, entrants: Entrants, timing: TimingSettings) -> tuple[Truth, RejectTally]:
    """A pass without a model. With the readings known beforehand, no forecast has to be kept until its time comes."""
    spool, rejects = Spool(Path(mkdtemp(dir=recording.folder)), entrants.overlap.shared), RejectTally()
    network = Network(recording.network or recording.name, recording, Models(), entrants.overlap.read, timing, None)
    pipeline = beam.Pipeline(EmbeddedRunner(), PipelineOptions([]))
    decoded = pipeline | ReadReadings([network])
    built = decoded.readings | BuildSnapshots([network])
    built.snapshots | "Keep snapshots" >> WriteTo([Callback(lambda element: spool.add(element[1]))])
    (decoded.rejects, built.rejects) | beam.Flatten() | "Count rejects" >> WriteTo([Callback(rejects.add)])
    pipeline.run(test_runner_api=False)

    if not spool.rows:
        whose = " and ".join(entrants.models)
        raise InputError(f"{recording.name} has no reading of the sensors and channels of {whose}. {rejects}".strip())
    truth = spool.truth(timing.resolve(entrants.tick_s), entrants.calendar)
    if (span := int(truth.tick[-1] - truth.tick[0])) < entrants.horizon:
        spans, reach = (duration(ticks * entrants.tick_s) for ticks in (span, entrants.horizon))
        raise InputError(f"{recording.name} is too short: it spans {spans}, and the forecasts reach {reach} ahead.")
    return truth, rejects


def _score(contest: Contest, model: str, network: Network) -> None:
    rejects = RejectTally()
    with progress_bar() as bar:
        task = bar.add_task(model, total=len(contest.truth.tick))

        def add(output: NetworkForecasts) -> None:
            contest.add(model, output.forecasts)
            bar.advance(task, int(contest.truth.find(output.forecasts.issued)[1].sum()))

        monitor([network], Sinks(forecasts=[Callback(add)], rejects=[Callback(rejects.add)]), EmbeddedRunner())
    if model not in contest.models or (contest.models[model].overall.count != contest.judged).any():
        raise InputError(f"{model} cannot use all the readings that the other models can. {rejects}".strip())
