"""A forecaster's folder: a manifest, weights, graphs and what is normal for its sensors, with no pickles."""

from collections.abc import Mapping
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from nodewake.connectors.model_folder import FORECAST, Manifest, read_file, read_manifest, write_file, write_manifest
from nodewake.models.forecast.architecture import Architecture
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.course import with_weights
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.limits import Limits
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.recent import RecentDays
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.health.norms import HealthNorms
from nodewake.models.incidents.norms import IncidentNorms
from nodewake.models.stream.snapshots import Layout
from nodewake.models.watch import Watch

WEIGHTS = "weights.safetensors"
GRAPH = "graph.safetensors"
HEALTH = "health.safetensors"
INCIDENTS = "incidents.safetensors"

Arrays = Mapping[str, NDArray[Any]]


class ForecastManifest(Manifest):
    oldest_version = 2

    format_version: int = 2
    kind: str = FORECAST
    id: str
    tick_s: str  # an exact fraction
    timezone: str
    weekdays: tuple[int, ...]
    trained_until: int  # a tick
    horizon: int
    architecture: Architecture
    members: int
    no_better_than_last_value: tuple[str, ...]  # channels
    channels: tuple[str, ...]
    sensors: tuple[str, ...]
    switches: tuple[str, ...]


def save_watch(watch: Watch, folder: Path) -> None:
    """Writes into a folder that exists."""
    forecaster = watch.forecaster
    graphs = {name: graph for name, graph in asdict(forecaster.graphs).items() if graph}
    files: dict[str, Arrays] = {
        WEIGHTS: forecaster.arrays(),
        GRAPH: {f"{name}.{part}": array for name, graph in graphs.items() for part, array in graph.items()},
        HEALTH: watch.health.arrays(),
        INCIDENTS: asdict(watch.incidents),
    }
    manifest = ForecastManifest(
        id=forecaster.id,
        tick_s=str(forecaster.tick_s),
        timezone=forecaster.timezone,
        weekdays=forecaster.encoder.calendar.weekdays,
        trained_until=forecaster.trained_until,
        horizon=forecaster.horizon,
        architecture=forecaster.architecture,
        members=len(forecaster.members),
        no_better_than_last_value=watch.no_better,
        sha256={name: write_file(folder / name, _encode(arrays)) for name, arrays in files.items()},
        **asdict(forecaster.layout),
    )
    write_manifest(folder, manifest)


def load_watch(folder: Path, device: torch.device) -> Watch:
    manifest = read_manifest(folder, ForecastManifest)
    weights, edges, health, incidents = (
        safetensors.numpy.load(read_file(folder / name, manifest)) for name in (WEIGHTS, GRAPH, HEALTH, INCIDENTS)
    )
    layout = Layout(manifest.sensors, manifest.channels, manifest.switches)
    given = _under("given.", edges)
    graphs = Graphs(Graph(**given) if given else None, Graph(**_under("learned.", edges)))
    members = [
        with_weights(
            GcdeGru(manifest.architecture, graphs, *layout.shape, manifest.horizon),
            _under(f"members.{index}.", weights),
        ).to(device)
        for index in range(manifest.members)
    ]
    encoder = Encoder(
        Scaling(**_under("scaling.", weights)),
        Calendar(Fraction(manifest.tick_s), manifest.timezone, weights["profile"].shape[1], manifest.weekdays),
        Profile(torch.tensor(weights["profile"], device=device)),
        RecentDays(**_under("recent.", weights)),
        weights["pace"],
    )
    forecaster = Forecaster(
        layout, encoder, members, weights["stretch"], Limits(**_under("limits.", weights)), manifest.trained_until
    )
    return Watch(forecaster, HealthNorms.of(health), IncidentNorms(**incidents), manifest.no_better_than_last_value)


def _encode(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
