"""One channel of a contest, drawn by Matplotlib."""

from io import StringIO
from itertools import cycle
from typing import Any
from zoneinfo import ZoneInfo

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nodewake.models.arrays import Floats, Ints
from nodewake.models.backtest.contest import Contest
from nodewake.models.backtest.findings import UNITS_S, duration, worst_first
from nodewake.models.backtest.naive import DAILY_PROFILE, LAST_VALUE, YESTERDAY
from nodewake.models.backtest.scorecard import HOURS
from nodewake.models.forecast.forecasts import COVERAGE
from nodewake.models.stream.ticks import time_of

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")  # told apart with any kind of colour blindness
NAIVE_LINES = {LAST_VALUE: ("#222222", "--"), DAILY_PROFILE: ("#777777", "-."), YESTERDAY: ("#999999", ":")}
WORST_SENSORS, LABEL_CHARACTERS, MARKED_POINTS = 12, 28, 24
BREAK_STEPS = 12  # A line breaks at a gap of so many usual steps.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Names are the user's text.
    "svg.fonttype": "none",
    "svg.hashsalt": "nodewake",  # the same file for the same figures
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "figure.constrained_layout.h_pad": 0.1,
    "lines.markersize": 3.5,
}


def plot_channel(contest: Contest, channel: int) -> str:
    """As an SVG element."""
    with mpl.rc_context(STYLE):
        figure, text = Figure(figsize=(11, 17), layout="constrained"), StringIO()
        axes = figure.subplot_mosaic("ab;cd;ef;gg;hh", height_ratios=[1, 1, 1.1, 0.8, 0.8])
        plots = _Plots(contest, channel)
        plots.horizons(axes["a"], axes["b"], axes["d"])
        plots.hours(axes["c"])
        plots.sensors(axes["e"], axes["f"])
        plots.traces(axes["g"], axes["h"])
        keys = [Line2D([], [], **line) for line in plots.lines.values()]
        figure.legend(keys, map(_label, plots.lines), loc="outside upper center", ncols=5, frameon=False)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


class _Plots:
    def __init__(self, contest: Contest, channel: int) -> None:
        self.contest, self.truth, self.channel = contest, contest.truth, channel
        styles = {name: (colour, "-") for name, colour in zip(contest.models, cycle(COLOURS))} | NAIVE_LINES
        self.lines: dict[str, dict[str, Any]] = {
            name: {"color": styles[name][0], "linestyle": styles[name][1]} for name in contest.cards
        }
        self.by_sensor = {name: card.by_sensor.mae[:, channel] for name, card in contest.cards.items()}
        self.ranked = worst_first(next(iter(self.by_sensor.values())))

    def horizons(self, error: Axes, coverage: Axes, width: Axes) -> None:
        ahead_s = np.arange(1, self.contest.horizon + 1) * float(self.truth.tick_s)
        unit = next((unit for unit, size in UNITS_S.items() if ahead_s[-1] >= 3 * size), "s")
        for name, card in self.contest.cards.items():
            errors = card.by_horizon
            for axes, figures in ((error, errors.mae), (coverage, errors.coverage), (width, errors.width)):
                self._curve(axes, name, ahead_s / UNITS_S[unit], figures[:, self.channel])
        coverage.axhline(COVERAGE, color="#222222", linewidth=0.8)
        coverage.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
        coverage.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        bottom, across = min(0.8, coverage.get_ylim()[0]), f"ahead ({unit})"
        error.set(title="Error by horizon", xlabel=across, ylabel="mean absolute error", ylim=(0, None))
        coverage.set(title=f"Readings within the {COVERAGE:.0%} interval", xlabel=across, ylim=(bottom, 1.005))
        width.set(title="Width of the interval", xlabel=across, ylabel="mean width", ylim=(0, None))

    def hours(self, axes: Axes) -> None:
        for name, card in self.contest.cards.items():
            self._curve(axes, name, np.arange(HOURS) + 0.5, card.by_hour.mae[:, self.channel])
        axes.set(title="Error by hour of the day", ylabel="mean absolute error", ylim=(0, None))
        axes.set(xlabel=f"time forecast ({self.truth.calendar.timezone})", xticks=range(0, HOURS + 1, 3))

    def sensors(self, every: Axes, worst: Axes) -> None:
        naive, shown = self.by_sensor[LAST_VALUE], self.ranked[:WORST_SENSORS]
        for name in self.contest.models:
            many = len(naive) > 2000
            every.plot(naive, self.by_sensor[name], "o", color=self.lines[name]["color"], alpha=0.6, rasterized=many)
            worst.plot(self.by_sensor[name][shown], range(len(shown)), "o", color=self.lines[name]["color"], ms=6)
        every.axline((0, 0), slope=1, **self.lines[LAST_VALUE], linewidth=0.8)
        every.set(title="Each sensor: below the line beats the last value", xlim=(0, None), ylim=(0, None))
        every.set(xlabel="the last value's error", ylabel="the model's error")
        worst.plot(naive[shown], range(len(shown)), "|", color=self.lines[LAST_VALUE]["color"], markersize=10)
        worst.set_yticks(range(len(shown)), [_label(self.truth.layout.sensors[index]) for index in shown])
        worst.set(title="The worst sensors", xlabel="mean absolute error; a dash marks the last value's")
        worst.set(xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))

    def traces(self, typical: Axes, worst: Axes) -> None:
        horizon, zone = self.contest.horizon, ZoneInfo(self.truth.calendar.timezone)
        chosen = (typical, "A typical", self.ranked[len(self.ranked) // 2]), (worst, "The worst", self.ranked[0])
        for axes, which, sensor in chosen:
            for name, card in self.contest.models.items():
                colour = self.lines[name]["color"]
                for rows in _unbroken(card.traced):
                    value, low, high = card.trace[:, rows, sensor, self.channel]
                    time = self._times(card.traced[rows] + horizon)
                    axes.fill_between(time, low, high, color=colour, alpha=0.18, linewidth=0)
                    axes.plot(time, value, color=colour, linewidth=1)
            tick = self.truth.tick[np.searchsorted(self.truth.tick, card.traced[0] + horizon) :]
            readings = self.truth.readings(tick)[:, sensor, self.channel]
            axes.plot(self._times(tick), readings, ".", color="#222222", markersize=2.5)
            name, ahead = _label(self.truth.layout.sensors[sensor]), duration(horizon * self.truth.tick_s)
            axes.set_title(f"{which} sensor, {name}: its last readings, and their forecasts from {ahead} before")
            axes.xaxis.set_major_locator(locator := AutoDateLocator(zone))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))

    def _curve(self, axes: Axes, name: str, across: Floats, figures: Floats) -> None:
        known = ~np.isnan(figures)
        marked = known.sum() == 1 or (name in self.contest.models and known.sum() <= MARKED_POINTS)
        axes.plot(across[known], figures[known], marker="o" if marked else "", **self.lines[name])

    def _times(self, tick: Ints) -> Any:
        return time_of(tick, self.truth.tick_s).astype("datetime64[us]")


def _unbroken(tick: Ints) -> list[Ints]:
    steps = np.diff(tick, append=tick[-1] + 1)
    return np.split(np.arange(len(tick)), 1 + np.flatnonzero(steps > BREAK_STEPS * np.median(steps)))


def _label(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    half = LABEL_CHARACTERS // 2
    return name if len(name) <= LABEL_CHARACTERS else f"{name[: half - 1]}…{name[-half:]}"
