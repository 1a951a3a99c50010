"""Nodewake's forecaster, through the installed command."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from harness import nodewake

from forecasters.readings import write_wide
from forecasters.scoring import Band, read_replay


def train(history: pd.DataFrame, folder: Path, minutes: float, seed: int, *options: object) -> Path:
    readings, model = write_wide(history, folder / "history.parquet"), folder / "model"
    nodewake("train", "forecast", readings, "--out", model, "--minutes", minutes, "--seed", seed, *options)
    return model


def replay(model: Path, live: pd.DataFrame, out: Path, aheads: Sequence[int]) -> dict[int, Band]:
    out.mkdir(exist_ok=True)
    nodewake("replay", write_wide(live, out / "readings.parquet"), "--model", model, "--out", out)
    return read_replay(out / "forecasts.parquet", live, aheads)
