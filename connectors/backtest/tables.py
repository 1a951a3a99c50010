"""A contest's figures as CSV files, with a row for each channel, forecaster and horizon, sensor or hour."""

import csv
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from nodewake.connectors.grids.new_sensors import FORMULA_STARTS
from nodewake.models.backtest.contest import Contest
from nodewake.models.backtest.scorecard import HOURS, Errors, Scorecard

FIGURES = ("forecasts", "mae", "rmse", "mape_percent", "bias", "coverage_percent", "width")


def write_tables(contest: Contest, folder: Path) -> None:
    def write(name: str, key: str, keys: Sequence[object], errors_of: Callable[[Scorecard], Errors]) -> None:
        rows = [("channel", "forecaster", key, *FIGURES), *_rows(contest, keys, errors_of)]
        # Spreadsheets take a file for UTF-8 only if it starts with a mark.
        is_ascii = all(str(cell).isascii() for row in rows for cell in row[:3])
        with (folder / name).open("w", newline="", encoding="ascii" if is_ascii else "utf-8-sig") as file:
            csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(rows)

    ahead_s = [ahead * contest.truth.tick_s for ahead in range(1, contest.horizon + 1)]
    seconds = [int(span) if span.denominator == 1 else round(float(span), 6) for span in ahead_s]
    write("horizons.csv", "ahead_s", seconds, lambda card: card.by_horizon)
    write("sensors.csv", "sensor", contest.truth.layout.sensors, lambda card: card.by_sensor)
    write("hours.csv", "hour", range(HOURS), lambda card: card.by_hour)


def _rows(
    contest: Contest, keys: Sequence[object], errors_of: Callable[[Scorecard], Errors]
) -> Iterator[tuple[object, ...]]:
    for channel, channel_name in contest.channels.items():
        for name, card in contest.cards.items():
            errors = errors_of(card)
            figures = errors.mae, errors.rmse, 100 * errors.mape, errors.bias, 100 * errors.coverage, errors.width
            for index in np.flatnonzero(errors.count[:, channel]).tolist():
                names = map(_inert, (channel_name, name, keys[index]))
                yield *names, int(errors.count[index, channel]), *(_rounded(each[index, channel]) for each in figures)


def _inert(cell: object) -> object:
    """A space keeps a spreadsheet from running a name as a formula."""
    return f" {cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell


def _rounded(number: float) -> float | None:
    return None if math.isnan(number) else float(f"{number:.6g}")
