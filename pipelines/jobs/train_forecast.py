"""From a recorded history to a model folder."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from zoneinfo import available_timezones

from rich import box
from rich.table import Table
from rich.text import Text

from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.files.survey import survey_layout, survey_tick
from nodewake.connectors.forecast.device import choose_device, describe_device
from nodewake.connectors.forecast.edges import read_edges
from nodewake.connectors.forecast.folder import save_forecaster
from nodewake.connectors.model_folder import FORECAST, staged_model
from nodewake.connectors.readings.records import UNNAMED_CHANNEL
from nodewake.models.forecast.training import Progress, train
from nodewake.models.forecast.validation import Validation
from nodewake.models.health.norms import Norms
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.console import progress_bar
from nodewake.pipelines.jobs.recorded import snapshots_of

log = logging.getLogger(__name__)

CLOSING_S = 1.5  # to save the model and for the process to end


@dataclass(frozen=True)
class Training:
    deadline_s: float  # on the monotonic clock
    graph: Path | None = None
    zone: str | None = None
    channel: str | None = None
    network: str | None = None
    tick_s: Fraction | None = None
    horizon: int = 12
    seed: int = 0
    device: str = "auto"


def train_forecast(paths: Sequence[Path], out: Path, training: Training) -> Table:
    """Writes the model, and returns its errors on the end of the history beside the last value's."""
    device = choose_device(training.device)
    with staged_model(out, FORECAST) as stage:
        with open_recording(paths, training.channel or UNNAMED_CHANNEL, training.zone) as everything:
            recording = everything.of_one_network(training.network)
            layout = survey_layout(recording, training.channel)
            graph = read_edges(training.graph, layout) if training.graph else None
            history = Snapshots.join(list(snapshots_of(recording, layout, training.tick_s or survey_tick(recording))))
        zone = training.zone or (recording.zone if recording.zone in available_timezones() else None)
        log.info("Daily patterns follow %s.", zone or "UTC; give --timezone if the network's clocks change in summer")
        log.info("Training on %s.", describe_device(device))
        norms = Norms.fit(history)

        start_s = time.monotonic()
        budget_s = max(training.deadline_s - CLOSING_S - start_s, 1e-3)
        with progress_bar() as bar:
            task = bar.add_task("", total=1)

            def report(progress: Progress) -> None:
                state = f"epoch {progress.epochs:.1f}, error {progress.error_ratio:.0%} of the last value's"
                bar.update(task, completed=progress.done, description=state)

            forecaster, validation = train(
                history,
                graph,
                timezone=zone or "UTC",
                horizon=training.horizon,
                seed=training.seed,
                device=device,
                spent=lambda: (time.monotonic() - start_s) / budget_s,
                report=report,
            )
        save_forecaster(forecaster, stage, norms)
    return _table(validation, history.tick_s)


def _table(validation: Validation, tick_s: Fraction) -> Table:
    title = f"Mean absolute error on {validation.snapshots:,} held-out snapshots"
    table = Table("channel", title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for heading in ("ahead", "model", "last value", "gain", "within 90% interval"):
        table.add_column(heading, justify="right")
    horizon = validation.mae.shape[1]
    for index, channel in enumerate(validation.channels):
        for ahead in sorted({1, horizon // 4, horizon // 2, horizon} - {0}):
            error, naive, covered = (
                figures[index, ahead - 1]
                for figures in (validation.mae, validation.last_value_mae, validation.coverage)
            )
            seconds = ahead * tick_s
            span = f"{seconds // 60} min" if seconds % 60 == 0 else f"{float(seconds):.3g} s"
            gain = f"{1 - error / naive:.0%}" if naive > 0 else ""
            table.add_row(Text(channel), span, f"{error:#.4g}", f"{naive:#.4g}", gain, f"{covered:.0%}")
    return table
