"""A forecaster's folder: a manifest, weights, graphs and its sensors' norms, with no pickles."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch

from nodewake.connectors.model_folder import FORECAST, Manifest, read_file, read_manifest, write_file, write_manifest
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.network import Architecture, GcdeGru
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.health.norms import Norms
from nodewake.models.stream.snapshots import Layout

WEIGHTS = "weights.safetensors"
GRAPH = "graph.safetensors"
HEALTH = "health.safetensors"
GRAPH_PARTS = ("source", "target", "weight")


class ForecastManifest(Manifest):
    format_version: int = 1
    kind: str = FORECAST
    id: str
    tick_s: str  # an exact fraction
    timezone: str
    horizon: int
    architecture: Architecture
    graphs: int
    channels: tuple[str, ...]
    sensors: tuple[str, ...]
    switches: tuple[str, ...]


def save_forecaster(forecaster: Forecaster, folder: Path, norms: Norms | None = None) -> None:
    """Writes into a folder that exists."""
    graphs = forecaster.network.graphs
    edges = {
        f"{index}.{part}": torch.tensor(getattr(graph, part))
        for index, graph in enumerate(graphs)
        for part in GRAPH_PARTS
    }
    files = {WEIGHTS: forecaster.tensors(), GRAPH: edges}
    sha256 = {name: write_file(folder / name, safetensors.torch.save(tensors)) for name, tensors in files.items()}
    if norms:
        arrays = {name: np.ascontiguousarray(array) for name, array in norms.arrays().items()}
        sha256[HEALTH] = write_file(folder / HEALTH, safetensors.numpy.save(arrays))
    manifest = ForecastManifest(
        id=forecaster.id,
        tick_s=str(forecaster.tick_s),
        timezone=forecaster.timezone,
        horizon=forecaster.horizon,
        architecture=forecaster.network.architecture,
        graphs=len(graphs),
        sha256=sha256,
        channels=forecaster.layout.channels,
        sensors=forecaster.layout.sensors,
        switches=forecaster.layout.switches,
    )
    write_manifest(folder, manifest)


def load_forecaster(folder: Path, device: torch.device) -> Forecaster:
    manifest = read_manifest(folder, ForecastManifest)
    weights, edges = (safetensors.torch.load(read_file(folder / name, manifest)) for name in (WEIGHTS, GRAPH))

    layout = Layout(manifest.sensors, manifest.channels, manifest.switches)
    graphs = [Graph(*(edges[f"{index}.{part}"].numpy() for part in GRAPH_PARTS)) for index in range(manifest.graphs)]
    network = GcdeGru(manifest.architecture, graphs, *layout.shape, manifest.horizon)
    network.load_state_dict({name: weights[f"network.{name}"] for name in network.state_dict()})
    kinds, slots = weights["profile"].shape[:2]
    encoder = Encoder(
        Scaling(*(weights[name].numpy() for name in ("centre", "scale", "extremes"))),
        Calendar(Fraction(manifest.tick_s), manifest.timezone, slots, kinds),
        Profile(weights["profile"].to(device)),
        manifest.horizon,
    )
    return Forecaster(layout, encoder, network.to(device), weights["stretch"].numpy())


def load_norms(folder: Path) -> Norms | None:
    """None from a folder that was saved without them."""
    manifest = read_manifest(folder, ForecastManifest)
    if HEALTH not in manifest.sha256:
        return None
    return Norms.of(safetensors.numpy.load(read_file(folder / HEALTH, manifest)))
