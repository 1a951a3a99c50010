"""Makes sensors fall silent, stick and drift in real recordings, and counts the alerts with and without that."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
from forecasters.readings import read_nyiso
from harness import parser, print_table

from nodewake.models.health.examiner import Examiner
from nodewake.models.health.norms import HealthNorms
from nodewake.models.health.trouble import WHOLE_FEED, Trouble
from nodewake.models.stream.snapshots import Layout, Snapshots

TICK_S, HOUR, DAY = 300, 12, 288
HOURS = {"silent": 6, "stuck": 6, "drifting": 36}
DRIFT, DRIFT_HOURS = 0.3, 12  # the gain's error, either way, and how long it takes to grow
SPOILED_SHARE = 0.05
CASES = 100  # at least, for each condition


def snapshots_of(readings: pd.DataFrame) -> Snapshots:
    """Only fresh readings matter here, so none is carried forward."""
    value, tick = readings.to_numpy(np.float32)[..., None], readings.index.as_unit("s").asi8 // TICK_S
    layout = Layout(tuple(readings.columns), ("value",))
    return Snapshots(layout, Fraction(TICK_S), tick, tick == tick[0], value, ~np.isnan(value), 0 * value)


def examine(norms: HealthNorms, readings: pd.DataFrame) -> tuple[list[tuple[int, Trouble]], float]:
    """Each firing message with the row that sent it, and the share of the readings that were masked."""
    snapshots = snapshots_of(readings)
    examiner, sent, kept = Examiner(snapshots.layout, norms), [], 0
    state = examiner.start(snapshots)
    for row in range(len(snapshots)):
        passed, troubles = examiner.advance(state, snapshots[row : row + 1])
        sent += [(row, trouble) for trouble in troubles if trouble.status == "firing"]
        kept += passed.fresh.sum()
    return sent, 1 - kept / snapshots.fresh.sum()


def spoil(series: np.ndarray, condition: str, random: np.random.Generator) -> np.ndarray:
    if condition == "silent":
        return series * np.nan
    if condition == "stuck":
        return 0 * series + series[~np.isnan(series)][0]
    return series * (1 + random.choice([-DRIFT, DRIFT]) * np.minimum(np.arange(len(series)) / HOUR / DRIFT_HOURS, 1))


def trial(norms: HealthNorms, live: pd.DataFrame, condition: str, blamed: set[str]) -> str:
    """`blamed` have an alert even in the untouched readings, so they are neither spoiled nor counted as accused."""
    random, rows, delays_h, accused = np.random.default_rng(0), HOURS[condition] * HOUR, [], 0
    sound = [sensor for sensor in live if sensor not in blamed]
    while len(delays_h) < CASES:
        first = random.integers(max(1, len(live) - rows - 4 * DAY))
        spoiled = live.iloc[: first + rows + 4 * DAY].copy()
        chosen = random.choice(sound, max(1, round(SPOILED_SHARE * len(sound))), replace=False)
        starts = dict(zip(chosen, random.integers(first, len(spoiled) - rows, len(chosen)), strict=True))
        for sensor, start in starts.items():
            place = slice(start, start + rows), live.columns.get_loc(sensor)
            spoiled.iloc[place] = spoil(spoiled.iloc[place].to_numpy(), condition, random).astype(np.float32)
        sent, _ = examine(norms, spoiled.iloc[: max(starts.values()) + rows])
        for sensor, start in starts.items():
            found = [row - start for row, it in sent if (it.sensor, it.condition) == (sensor, condition)]
            delays_h.append(next((delay / HOUR for delay in found if 0 <= delay < rows), np.nan))
        accused += len({it.sensor for _, it in sent} - blamed - starts.keys())
    delays = pd.Series(delays_h)
    return f"{delays.notna().mean():.0%} after {delays.median():.1f} h" + f", {accused} others accused" * (accused > 0)


def score(name: str, history: pd.DataFrame, live: pd.DataFrame) -> dict[str, object]:
    norms = HealthNorms.fit(snapshots_of(history))
    sent, masked = examine(norms, live)
    false = Counter(it.condition for _, it in sent if it.revision == 1 and it.sensor != WHOLE_FEED)
    rate = false.total() / (len(live) / DAY) / (live.shape[1] / 100)
    return {
        "set": name,
        **{condition: trial(norms, live, condition, {it.sensor for _, it in sent}) for condition in HOURS},
        "untouched: alerts a day per 100 sensors": f"{rate:.2f}",
        "which were": ", ".join(f"{count} {condition}" for condition, count in false.items()),
        "readings masked": f"{masked:.2%}",
    }


def recordings(data: Path, live: bool) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    for name, variant in (("pemsd7m", ""), ("pemsd7m", "-sparse"), ("los-loop", "")):
        folder = data / "traffic" / name
        history = pd.read_parquet(folder / f"history{variant}.parquet").set_index("time")
        if live:
            yield name + variant, history, pd.read_parquet(folder / f"live{variant}.parquet").set_index("time")
        else:
            cut = round(0.65 * len(history) / DAY) * DAY
            yield name + variant, history[:cut], history[cut:]
    load_mw, month = read_nyiso(data / "load" / "nyiso").dropna(how="all"), 11 if live else 10
    yield "nyiso", load_mw[load_mw.index.month < month], load_mw[load_mw.index.month == month]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--live", action="store_true", help="score on the live days, not on the end of the history")
    arguments = options.parse_args()
    print_table([score(*recording) for recording in recordings(arguments.data, arguments.live)])


if __name__ == "__main__":
    main()
