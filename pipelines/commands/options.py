"""What several commands share."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from nodewake.connectors.forecast.device_name import check_device


def start_log(timed: bool = False) -> None:
    from nodewake.pipelines.console import show_log

    show_log(timed)


def positive(number: float | None) -> float | None:
    if number is not None and not 0 < number < math.inf:
        raise BadParameter("it must be a number above zero.")
    return number


def parse_range(text: str) -> tuple[str, tuple[float, float]]:
    """Such as `speed=0:90`, or `load=0:` for one that is open above."""
    channel, _, ends = text.rpartition("=")
    try:
        least, most = (float(end or unbounded) for end, unbounded in zip(ends.split(":"), ("-inf", "inf"), strict=True))
    except ValueError:
        least = most = math.nan
    if not (channel and least < most):
        raise BadParameter(f"{text!r} is not like speed=0:90, with the least first.", param_hint="--range")
    return channel.strip(), (least, most)


def _zone(name: str | None) -> str | None:
    from nodewake.connectors.readings.times import check_zone

    return name and check_zone(name)


def _channel(name: str | None) -> str | None:
    if name is not None and name.strip().lower() in ("", "sensor", "time", "network"):
        raise BadParameter(f"{name!r} cannot name a channel.")
    return name and name.strip()


def _tick(text: str) -> Fraction:
    from nodewake.models.stream.periods import parse_tick

    try:
        return parse_tick(text)
    except ValueError as error:
        raise BadParameter(f"{error}.") from None


Files = Annotated[list[Path], Argument(exists=True, dir_okay=False, help="CSV or Parquet files, long or wide.")]
Zone = Annotated[
    str | None,
    Option("--timezone", callback=_zone, metavar="ZONE", help="The network's zone, and that of stamps without one."),
]
Channel = Annotated[str | None, Option(callback=_channel, metavar="NAME", help="What a wide file's values are.")]
Name = Annotated[str | None, Option(metavar="NAME", help="The network's name; it picks one from a file of several.")]
Device = Annotated[
    str, Option(callback=check_device, help="auto, cpu, cuda or cuda:N. auto takes a GPU when there is one.")
]
Tick = Annotated[
    Fraction | None, Option("--tick-s", parser=_tick, metavar="SECONDS", help="Such as 300 or 1/30; else inferred.")
]
Http = Annotated[str | None, Option(metavar="HOST:PORT", help="Where to serve the dashboard.")]
SecurityFile = Annotated[
    Path | None, Option(metavar="FILE.toml", help="A file, such as a job's, whose [[kafka]] table sets TLS and SASL.")
]
MaxGap = Annotated[float | None, Option(callback=positive, help="The silence that starts afresh.")]
GRID = Option("--grid", metavar="GRID", help="An OpenDSS master, a pandapower JSON file or its name.")
SENSORS = Option("--sensors", metavar="SENSORS.csv", help="Where the grid's sensors are.")
