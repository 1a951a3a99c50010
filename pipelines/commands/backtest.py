"""nodewake backtest"""

from pathlib import Path
from typing import Annotated

from typer import Option

from nodewake.pipelines.commands.checks import check_paths
from nodewake.pipelines.commands.options import Channel, Device, Files, MaxGap, Name, Zone, start_log


def backtest(
    readings: Files,
    model: Annotated[list[Path], Option("--model", metavar="MODEL", help="A forecaster. Repeat it to compare.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets report.html and the figures as CSV.")] = Path("backtest"),
    zone: Zone = None,
    channel: Channel = None,
    network: Name = None,
    max_gap_s: MaxGap = None,
    device: Device = "auto",
) -> None:
    """Score forecasts on recorded readings, beside the naive forecasts."""
    check_paths(model, out=out)
    start_log()
    from nodewake.pipelines.jobs.entrants import Entrants

    entrants = Entrants(model, device)
    from nodewake.models.stream.timing import TimingSettings
    from nodewake.pipelines.console import results
    from nodewake.pipelines.jobs.backtest import REPORT, backtest
    from nodewake.pipelines.report import print_table, printable

    timing = TimingSettings(max_gap_s=max_gap_s)
    report = backtest(readings, entrants, out, timing, name=network, channel=channel, zone=zone)
    results.print(*map(printable, report.notes), sep="\n")
    for found in report.findings:
        results.print(f"\n{printable(found.title)}", style="bold")
        print_table(found.header, found.rows, numbers=len(found.header) - 1)
        results.print(*map(printable, found.sentences), sep="\n")
    results.print(f"\nThe plots are in {out / REPORT}, with every figure as CSV beside it.")
    for warning in report.all_warnings:
        results.print(f"WARNING: {printable(warning)}", style="bold red")
