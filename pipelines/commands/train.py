"""nodewake train"""

import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from nodewake.models.forecast.architecture import MEMBERS, Part
from nodewake.pipelines.commands.checks import check_paths
from nodewake.pipelines.commands.options import (
    GRID,
    SENSORS,
    Channel,
    Device,
    Files,
    Name,
    Tick,
    Zone,
    parse_range,
    positive,
    start_log,
)

STARTED_S = time.monotonic()

app = typer.Typer(help="Train a model.", no_args_is_help=True)


@app.command()
def forecast(
    readings: Files,
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write.")],
    graph: Annotated[
        Path | None, Option(exists=True, dir_okay=False, metavar="EDGES.csv", help="Without it, the graph is learned.")
    ] = None,
    minutes: Annotated[float, Option(callback=positive, help="The budget for the whole command.")] = 5,
    zone: Zone = None,
    channel: Channel = None,
    network: Name = None,
    tick_s: Tick = None,
    horizon: Annotated[int | None, Option(min=1, help="How many ticks ahead to forecast.", show_default="12")] = None,
    earlier: Annotated[Path | None, Option("--from", metavar="MODEL", help="An earlier model to start from.")] = None,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="CHANNEL=LEAST:MOST", help="What a channel can read; else inferred."),
    ] = None,
    members: Annotated[
        int, Option(min=1, help="The most networks to average. Each adds its time to a forecast.")
    ] = MEMBERS,
    without: Annotated[list[Part] | None, Option(help="A part of the model to leave out, to see its worth.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32)] = 0,
    device: Device = "auto",
) -> None:
    """Train a GCDE-GRU to forecast every sensor. If it is interrupted, the same command goes on from there."""
    given_ranges = dict(map(parse_range, ranges or ()))
    check_paths([earlier], out=out)
    start_log()
    from nodewake.pipelines.console import results
    from nodewake.pipelines.jobs.train_forecast import Training, train_forecast

    training = Training(
        STARTED_S + 60 * minutes,
        graph=graph,
        earlier=earlier,
        zone=zone,
        channel=channel,
        network=network,
        tick_s=tick_s,
        horizon=horizon,
        ranges=given_ranges,
        members=members,
        without=without or (),
        seed=seed,
        device=device,
    )
    results.print(train_forecast(readings, out, training))
    results.print(f"The model is in {out}.")


@app.command()
def locator(
    grid: Annotated[str, GRID],
    sensors: Annotated[Path, SENSORS],
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write.")],
    minutes: Annotated[float, Option(callback=positive, help="The budget for the whole command.")] = 5,
    seed: Annotated[int, Option(min=0, max=2**32)] = 0,
) -> None:
    """Train a graph network to locate faults, from the grid model alone."""
    check_paths(grid=grid, sensors=sensors, out=out)
    start_log()
    from nodewake.pipelines.console import results
    from nodewake.pipelines.jobs.train_locator import train_locator

    if scores := train_locator(grid, sensors, out, STARTED_S + 60 * minutes, seed):
        results.print(scores)
    results.print(f"The model is in {out}.")


@app.command()
def refine(
    readings: Files,
    model: Annotated[Path, Option("--model", metavar="MODEL", help="The locator to refine.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write.")],
    confirmed: Annotated[
        Path | None, Option(exists=True, dir_okay=False, metavar="EVENTS.csv", help="When and where faults were found.")
    ] = None,
    zone: Zone = None,
    network: Name = None,
    tick_s: Tick = None,
) -> None:
    """Correct a locator's grid model by recorded faults, of which a few or none are confirmed."""
    check_paths([model], out=out)
    start_log()
    from nodewake.pipelines.console import results
    from nodewake.pipelines.jobs.refine import refine_locator

    results.print(refine_locator(readings, model, confirmed, out, zone=zone, network=network, tick_s=tick_s))
    results.print(f"The model is in {out}.")
