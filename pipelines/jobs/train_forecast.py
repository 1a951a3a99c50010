"""From a recorded history to a model folder."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from zoneinfo import available_timezones

from rich.console import Group

from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.files.survey import survey_layout, survey_tick
from nodewake.connectors.forecast.device import choose_device, describe_device
from nodewake.connectors.forecast.edges import read_edges
from nodewake.connectors.forecast.folder import load_watch, save_watch
from nodewake.connectors.forecast.progress import ProgressFile
from nodewake.connectors.model_folder import FORECAST, staged_model
from nodewake.connectors.readings.records import UNNAMED_CHANNEL
from nodewake.models.forecast.architecture import MEMBERS, Architecture, Part
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.limits import Ranges
from nodewake.models.forecast.settings import Settings
from nodewake.models.forecast.training import Progress, train
from nodewake.models.forecast.validation import Validation
from nodewake.models.health.norms import HealthNorms
from nodewake.models.incidents.norms import IncidentNorms
from nodewake.models.stream.snapshots import Snapshots
from nodewake.models.watch import Watch
from nodewake.pipelines.console import progress_bar
from nodewake.pipelines.jobs.recorded import snapshots_of
from nodewake.pipelines.jobs.validation_report import validation_report
from nodewake.pipelines.report import counted

log = logging.getLogger(__name__)

CLOSING_S = 1.5  # to save the model and for the process to end
INCIDENT_NORMS_COST = 4  # times that of the sensors' norms
SAVE_EVERY_S = 5


@dataclass(frozen=True)
class Training:
    deadline_s: float  # on the monotonic clock
    graph: Path | None = None
    earlier: Path | None = None
    zone: str | None = None
    channel: str | None = None
    network: str | None = None
    tick_s: Fraction | None = None
    horizon: int | None = None
    ranges: Ranges = field(default_factory=dict)
    members: int = MEMBERS
    without: Sequence[Part] = ()
    seed: int = 0
    device: str = "auto"


def train_forecast(paths: Sequence[Path], out: Path, training: Training) -> Group:
    """Writes the model, and returns its errors on the end of the history beside the last value's."""
    device = choose_device(training.device)
    earlier = load_watch(training.earlier, device).forecaster if training.earlier else None
    training = _like(earlier, training) if earlier else training
    with staged_model(out, FORECAST) as stage:
        history, graph, zone = _read(paths, training)
        log.info("Daily patterns follow %s.", zone or "UTC; give --timezone if the network's clocks change in summer")
        log.info("Training on %s.", describe_device(device))
        if earlier:
            _tell_changes(earlier, history)
        architecture = replace(
            earlier.architecture if earlier else Architecture(), without=tuple(sorted({*training.without}))
        )
        horizon = training.horizon or Settings.horizon
        settings = Settings(
            zone or "UTC", horizon, training.seed, training.members, training.ranges, architecture, str(device)
        )
        progress = ProgressFile.of(out, history, graph, earlier and earlier.id, replace(settings, device=""))

        started_s = time.monotonic()
        health = HealthNorms.fit(history)
        deadline_s = training.deadline_s - CLOSING_S - INCIDENT_NORMS_COST * (time.monotonic() - started_s)
        forecaster, validation = _train(history, graph, settings, earlier, progress, deadline_s)
        incidents = IncidentNorms.fit(
            history, forecaster.encoder.calendar, forecaster.encoder.scaling, forecaster.graphs
        )
        save_watch(Watch(forecaster, health, incidents, validation.no_better), stage)
    progress.remove()
    return validation_report(validation, forecaster)


def _like(earlier: Forecaster, training: Training) -> Training:
    """What the user leaves unsaid is as it was."""
    channels = earlier.layout.channels
    return replace(
        training,
        zone=training.zone or earlier.timezone,
        channel=training.channel or (channels[0] if len(channels) == 1 and channels[0] != UNNAMED_CHANNEL else None),
        tick_s=training.tick_s or earlier.tick_s,
        horizon=training.horizon or earlier.horizon,
        without=training.without or earlier.architecture.without,
    )


def _read(paths: Sequence[Path], training: Training) -> tuple[Snapshots, Graph | None, str | None]:
    with open_recording(paths, training.channel or UNNAMED_CHANNEL, training.zone) as everything:
        recording = everything.of_one_network(training.network)
        layout = survey_layout(recording, training.channel)
        graph = read_edges(training.graph, layout) if training.graph else None
        history = Snapshots.join(list(snapshots_of(recording, layout, training.tick_s or survey_tick(recording))))
    return history, graph, training.zone or (recording.zone if recording.zone in available_timezones() else None)


def _tell_changes(earlier: Forecaster, history: Snapshots) -> None:
    old, new = set(earlier.layout.sensors), set(history.layout.sensors)
    changes = f"{counted(len(old & new), 'sensor')} kept, {len(new - old):,} added, {len(old - new):,} removed"
    log.info("Starting from model %s: %s.", earlier.id, changes)
    if history.tick[-len(history) // 10] <= earlier.trained_until:
        log.warning("That model has seen the end of this history, so the errors below will look smaller than they are.")


def _train(
    history: Snapshots,
    graph: Graph | None,
    settings: Settings,
    earlier: Forecaster | None,
    file: ProgressFile,
    deadline_s: float,
) -> tuple[Forecaster, Validation]:
    """An interrupted run and its resumption share one budget."""
    saved, saved_s = file.load(), time.monotonic()
    if saved:
        log.info("Resuming from %s, after %.0f s of training.", file.path, saved.spent_s)
    start_s, budget_s = saved_s - (saved.spent_s if saved else 0), max(deadline_s - saved_s, 1e-3)

    def spent() -> float:
        return (time.monotonic() - start_s) / budget_s

    with progress_bar() as bar:
        task = bar.add_task("", total=1)

        def report(progress: Progress) -> None:
            nonlocal saved_s
            state = f"member {progress.member}, error {progress.error_ratio:.0%} of the last value's"
            done = max(spent(), (progress.member - 1 + progress.done) / settings.members)
            bar.update(task, completed=done, description=state)
            if (now_s := time.monotonic()) > saved_s + SAVE_EVERY_S:
                saved_s = now_s if file.save(progress.course(), now_s - start_s) else math.inf

        resume = saved.course if saved else None
        trained = train(history, graph, settings, spent=spent, report=report, earlier=earlier, resume=resume)
        bar.update(task, completed=1)
    return trained
