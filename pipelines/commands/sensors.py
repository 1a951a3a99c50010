"""nodewake sensors"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from nodewake.pipelines.commands.checks import check_paths
from nodewake.pipelines.commands.options import (
    GRID,
    SENSORS,
    start_log,
)

app = typer.Typer(help="Choose where a grid's sensors go.", no_args_is_help=True)


@app.command()
def plan(
    grid: Annotated[str, GRID],
    count: Annotated[int, Option(min=1, metavar="N", help="How many to add. Those of --sensors do not count.")],
    kept: Annotated[Path | None, Option("--sensors", metavar="SENSORS.csv", help="Sensors to keep.")] = None,
    out: Annotated[
        Path | None, Option(dir_okay=False, metavar="SENSORS.csv", help="Gets the kept sensors and the new ones.")
    ] = None,
) -> None:
    """Propose where to put voltage sensors, so that the most places can be told apart."""
    check_paths(grid=grid, sensors=kept, out=out and out.parent)
    start_log()
    from nodewake.pipelines.jobs.plan_sensors import run_plan

    run_plan(grid, count, kept, out)


@app.command()
def check(
    grid: Annotated[str, GRID],
    given: Annotated[Path, SENSORS],
    everything: Annotated[bool, Option("--all", help="List every group and place, and not only the worst.")] = False,
) -> None:
    """Show which places the sensors cannot tell apart, and which they do not see."""
    check_paths(grid=grid, sensors=given)
    start_log()
    from nodewake.pipelines.jobs.check_sensors import run_check

    run_check(grid, given, everything)
