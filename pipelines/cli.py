"""The command line. Each command imports its job only when called, so that help and wrong calls are quick."""

import signal
import sqlite3
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from nodewake.connectors.listener import Listener
from nodewake.models.errors import InputError
from nodewake.pipelines.commands import backtest, dashboard, sensors, train
from nodewake.pipelines.commands.checks import check_paths, checked_job, checked_topic
from nodewake.pipelines.commands.options import (
    GRID,
    SENSORS,
    Channel,
    Device,
    Files,
    Http,
    MaxGap,
    Name,
    SecurityFile,
    Tick,
    Zone,
    positive,
    start_log,
)
from nodewake.pipelines.interpreter import little_housekeeping

app = typer.Typer(
    help="A streaming monitor for power grids and road networks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(train.app, name="train")
app.add_typer(sensors.app, name="sensors")
app.command()(backtest.backtest)
app.command()(dashboard.dashboard)


@app.command()
def demo(
    kafka: Annotated[str | None, Option(metavar="ADDRESS", help="Go through the broker at kafka://HOST:PORT.")] = None,
    security: SecurityFile = None,
    seconds: Annotated[
        float | None, Option(callback=positive, help="How long to watch: an hour in a terminal, or else 20 seconds.")
    ] = None,
    http: Http = None,
) -> None:
    """Watch a simulated grid and a simulated road network on the dashboard."""
    servers, _, prefix = (kafka or "").removeprefix("kafka://").partition("/")
    if security and not kafka:
        raise InputError("--security needs --kafka.")
    address = checked_topic(f"kafka://{servers}/{prefix or 'nodewake-demo'}", security) if kafka else None
    listener, attended = Listener.beside(http), sys.stdin.isatty() and sys.stdout.isatty()
    start_log()
    from nodewake.pipelines.jobs.demo import run_demo

    run_demo(address, seconds or (3600 if attended else 20), listener, browse=attended)


@app.command()
def sample(folder: Annotated[Path, Argument(help="Where to write them.")]) -> None:
    """Write the demo's simulated networks as files, to try the other commands on."""
    check_paths(out=folder)
    start_log()
    from nodewake.connectors.files.staging import staged
    from nodewake.connectors.simulated import Sample

    with staged(folder) as stage:
        Sample(stage).write()
        names = ", ".join(sorted(file.name for file in stage.iterdir()))
    print(f"Wrote simulated data to {folder}: {names}.")


@app.command()
def replay(
    readings: Files,
    out: Annotated[Path, Option(metavar="DIR", help="Gets the alerts, forecasts, rejects and snapshots.")],
    model: Annotated[
        list[Path] | None, Option("--model", metavar="MODEL", help="A forecaster or a locator. Repeat it for both.")
    ] = None,
    grid: Annotated[str | None, GRID] = None,
    sensors: Annotated[Path | None, SENSORS] = None,
    coordinates: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, metavar="FILE.csv", help="Where the dashboard draws each sensor or bus."),
    ] = None,
    zone: Zone = None,
    channel: Channel = None,
    network: Name = None,
    tick_s: Tick = None,
    max_gap_s: MaxGap = None,
    device: Device = "auto",
) -> None:
    """Send recorded readings through the streaming transforms."""
    if (grid is None) != (sensors is None) or not (model or grid):
        raise InputError("replay needs --model, or --grid with --sensors, or all three.")
    check_paths(model or (), grid, sensors, out)
    start_log()
    from nodewake.pipelines.networks import Models

    models = Models.of(model, grid, sensors, device)
    from nodewake.models.stream.timing import TimingSettings
    from nodewake.pipelines.console import results
    from nodewake.pipelines.jobs.replay import replay

    timing = TimingSettings(tick_s, max_gap_s=max_gap_s)
    totals = replay(readings, models, out, timing, name=network, channel=channel, zone=zone, coordinates=coordinates)
    made = f"{totals.forecasts:,} forecasts, {totals.alerts:,} alerts and {len(totals.rejects):,} rejects"
    results.print(f"{totals.snapshots:,} snapshots gave {made}, in {out}. {totals.rejects}".rstrip())


@app.command()
def feed(
    readings: Files,
    to: Annotated[str, Option(metavar="kafka://HOST:PORT/TOPIC", help="End it with ?format=arrow to send batches.")],
    security: SecurityFile = None,
    speed: Annotated[
        float | None, Option(callback=positive, metavar="X", help="X times real time; else as fast as it can.")
    ] = None,
    zone: Zone = None,
    channel: Channel = None,
) -> None:
    """Send recorded readings to a Kafka topic."""
    address = checked_topic(to, security)
    start_log()
    from nodewake.pipelines.console import results
    from nodewake.pipelines.jobs.feed import feed_files

    sent, unsent = feed_files(readings, address, speed, channel, zone)
    results.print(f"Sent {sent:,} readings." + (f" Not sent: {unsent}" if unsent else ""))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    job: Annotated[Path, Argument(metavar="JOB.toml", help="The job file.")],
    runner: Annotated[str, Option(help="Or FlinkRunner, which takes Beam's options.")] = "EmbeddedRunner",
    metrics: Annotated[
        str | None, Option(metavar="HOST:PORT", help="On Flink, where to serve /metrics, /healthz and /readyz.")
    ] = None,
) -> None:
    """Run the streaming job until it is stopped."""
    if runner == "FlinkRunner":
        from nodewake.pipelines.flink.settings import flink_settings

        settings = flink_settings(job_file := checked_job(job), context.args)
        probed = Listener.beside(metrics, token_file=job_file.token_file) if metrics else None
        start_log(timed=True)
        from nodewake.pipelines.jobs.run_flink import run_on_flink

        run_on_flink(job_file, settings, probed)
        return
    if runner != "EmbeddedRunner":
        raise InputError(f"Jobs run on EmbeddedRunner or FlinkRunner, not on {runner}.")
    if given := ["--metrics"] if metrics else context.args:
        raise InputError(f"The embedded engine takes no options, and was given {given[0]}.")
    job_file = checked_job(job)
    listener = Listener.at(*job_file.http, job_file.token_file)
    start_log(timed=True)
    from nodewake.pipelines.jobs.run import run

    run(job_file, listener)


def main() -> None:
    # Like Ctrl-C, so that unfinished output is cleared away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with little_housekeeping():
        try:
            app()
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2 if isinstance(error, InputError) else 1)
        except sqlite3.Error as error:
            print(f"Error: Cannot use the alerts' history: {error}.", file=sys.stderr)
            sys.exit(1)
