"""What a contest comes to, in a small table and a few sentences for each channel."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.backtest.contest import Contest
from nodewake.models.backtest.naive import LAST_VALUE, YESTERDAY
from nodewake.models.backtest.scorecard import Errors
from nodewake.models.forecast.forecasts import COVERAGE

TIE = 0.005  # Errors that differ by less than this share are the same.
NAMED_SENSORS = 3
UNITS_S = {"h": 3600, "min": 60, "s": 1}


@dataclass(frozen=True)
class Findings:
    channel: int
    title: str
    header: list[str]
    rows: list[list[str]]
    sentences: list[str]
    warnings: list[str]


def findings_of(contest: Contest) -> list[Findings]:
    return [_findings(contest, channel, name) for channel, name in contest.channels.items()]


def notes_on(contest: Contest) -> list[str]:
    layout, count = contest.truth.layout, contest.naive[LAST_VALUE].by_sensor.count
    notes = []
    for kind, names, axis in (("sensors", layout.sensors, 1), ("channels", layout.channels, 0)):
        if unjudged := [names[index] for index in np.flatnonzero(count.sum(axis) == 0)]:
            notes.append(f"Too few readings to judge {len(unjudged):,} of {len(names):,} {kind}: {_some(unjudged)}.")
    if YESTERDAY in contest.naive and (lacking := 1 - contest.with_yesterday / count.sum()) >= TIE:
        notes.append(f"Yesterday has no reading for {lacking:.0%} of the forecasts; the {contest.stand_in} stands in.")
    return notes


def worst_first(mae: Floats) -> Ints:
    """The sensors that were judged."""
    return np.argsort(-mae, kind="stable")[: np.count_nonzero(~np.isnan(mae))]


def duration(seconds: Fraction) -> str:
    unit = next((unit for unit, size in UNITS_S.items() if seconds % size == 0), "s")
    return f"{float(seconds / UNITS_S[unit]):.6g} {unit}" if seconds >= 1 else f"{float(seconds):.3g} s"


def figure(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= number < 1e9 else f"{number:#.4g}"


def _findings(contest: Contest, channel: int, channel_name: str) -> Findings:
    naive, tick_s = contest.naive[LAST_VALUE], contest.truth.tick_s
    judged = np.flatnonzero(naive.by_horizon.count[:, channel])
    shown = judged[np.unique(np.maximum([0, len(judged) // 4 - 1, len(judged) // 2 - 1, len(judged) - 1], 0))]
    by_horizon = {name: card.by_horizon for name, card in contest.cards.items()}
    overall = {name: card.overall for name, card in contest.cards.items()}
    rows = [[duration((ahead + 1) * tick_s), *_row(contest, by_horizon, (ahead, channel))] for ahead in shown.tolist()]
    rows.append(["all", *_row(contest, overall, channel)])
    intervals = [f"within {COVERAGE:.0%}" + f": {name}" * (len(contest.models) > 1) for name in contest.models]

    sentences, warnings = [], []
    for name in contest.models:
        mae, naive_mae = overall[name].mae[channel], overall[LAST_VALUE].mae[channel]
        if not _beats(mae, naive_mae):
            errors = f"its error is {figure(mae)} against {figure(naive_mae)}"
            warnings.append(f"{name} is NO BETTER THAN THE LAST VALUE for {channel_name}: {errors}.")
        else:
            sentences.append(f"{name} has {1 - mae / naive_mae:.0%} less error than the last value.")
            lost = judged[~_beats(by_horizon[name].mae[judged, channel], by_horizon[LAST_VALUE].mae[judged, channel])]
            if spans := [duration((ahead + 1) * tick_s) for ahead in lost.tolist()]:
                warnings.append(f"{name} is no better than the last value for {channel_name} at {_some(spans)} ahead.")
        sentences += _about_sensors(contest, name, channel)
    title = f"{channel_name}: mean absolute error of {contest.judged[channel]:,.0f} forecasts"
    return Findings(channel, title, ["ahead", *overall, *intervals, "best"], rows, sentences, warnings)


def _row(contest: Contest, errors: dict[str, Errors], place: int | tuple[int, int]) -> list[str]:
    mae = {name: float(each.mae[place]) for name, each in errors.items()}
    best = [name for name, error in mae.items() if not _beats(min(mae.values()), error)]
    return [
        *map(figure, mae.values()),
        *(f"{errors[name].coverage[place]:.1%}" for name in contest.models),
        " = ".join(best),
    ]


def _about_sensors(contest: Contest, model: str, channel: int) -> list[str]:
    sensors = contest.truth.layout.sensors
    mae, naive = (contest.cards[name].by_sensor.mae[:, channel] for name in (model, LAST_VALUE))
    ranked = worst_first(mae)
    worst = ", ".join(f"{sensors[index]} ({figure(mae[index])})" for index in ranked[:NAMED_SENSORS])
    sentences = [f"The worst sensors of {model} are {worst}; the median is {figure(float(np.nanmedian(mae)))}."]
    if lost := [sensors[index] for index in worst_first(mae - naive) if _beats(naive[index], mae[index])]:
        sentences.append(f"The last value beats it at {len(lost):,} of {len(ranked):,} sensors: {_some(lost)}.")
    return sentences


def _beats(error: Floats | float, other: Floats | float) -> Bools:
    return np.asarray(error < (1 - TIE) * other)


def _some(names: list[str]) -> str:
    more = len(names) - NAMED_SENSORS
    return ", ".join(names[:NAMED_SENSORS]) + (f" and {more:,} more" if more > 0 else "")
