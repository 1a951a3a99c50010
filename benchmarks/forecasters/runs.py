"""Runs of several models and seeds: side by side, kept for next time, and averaged into a table."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import parser, print_table

Figures = dict[str, list[float]]  # each at each horizon
NAIVE = ("last-value", "daily-average")


@dataclass(frozen=True)
class Run:
    data: Path
    set: str
    model: str
    seed: int
    minutes: float
    folder: Path


def compare(
    description: str | None,
    measure: Callable[[Run], Figures],
    sets: Sequence[str],
    models: Sequence[str],
    columns: dict[str, tuple[str, str]],
) -> None:
    """A whole benchmark. Under its title, each column has a figure's name and its format."""
    options = parser(description)
    options.add_argument("--sets", nargs="+", choices=sets, default=sets)
    add_options(options, models)
    arguments = options.parse_args()
    print_table(
        [
            {"set": name, "model": model} | {title: mean_of(seeds, *column) for title, column in columns.items()}
            for (name, model), seeds in run_all(measure, arguments.sets, arguments).items()
        ]
    )


def add_options(options: ArgumentParser, models: Sequence[str]) -> None:
    options.add_argument("--minutes", type=float, default=5, help="of training for each model")
    options.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="figures are their mean")
    options.add_argument("--models", nargs="+", choices=models, default=models)
    options.add_argument("--keep", type=Path, help="a folder for the runs; one that is already there is not repeated")
    options.add_argument("--jobs", type=int, default=1, help="runs at a time; with several, each has one thread")


def run_all(
    measure: Callable[[Run], Figures], sets: Sequence[str], given: Namespace
) -> dict[tuple[str, str], list[Figures]]:
    """By set and model, the figures of each seed."""
    if given.jobs > 1:
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    budget = f"{given.minutes:g}-minutes-{os.environ.get('OMP_NUM_THREADS', os.cpu_count())}-threads"
    with TemporaryDirectory() as scratch:
        root = given.keep or Path(scratch)
        runs = [
            Run(given.data, name, model, seed, given.minutes, root / budget / name / f"{model}-{seed}")
            for seed in dict.fromkeys(given.seeds)
            for name in sets
            for model in given.models
            if model not in NAIVE or seed == given.seeds[0]
        ]
        results: dict[tuple[str, str], list[Figures]] = {}
        with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
            for run, figures in zip(runs, pool.map(_kept, [measure] * len(runs), runs), strict=True):
                results.setdefault((run.set, run.model), []).append(figures)
    return results


def mean_of(seeds: Sequence[Figures], name: str, form: str) -> str:
    """A table's cell, which is empty for a figure that the model does not have."""
    if name not in seeds[0]:
        return ""
    return " / ".join(map(form.format, np.mean([figures[name] for figures in seeds], axis=0)))


def _kept(measure: Callable[[Run], Figures], run: Run) -> Figures:
    path = run.folder / "figures.json"
    if not path.exists():
        run.folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(run)))
    figures = json.loads(path.read_text())
    print(f"{run.set}, {run.model}, seed {run.seed}: MAE {mean_of([figures], 'mae', '{:.3f}')}", file=sys.stderr)
    return figures
