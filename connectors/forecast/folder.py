"""A forecaster's folder: a manifest, weights and graphs, with no pickles."""

import hashlib
from fractions import Fraction
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from nodewake.connectors.files.header import blaming
from nodewake.connectors.forecast.manifest import Manifest, read_manifest, write_manifest
from nodewake.models.errors import InputError
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.stream.snapshots import Layout

MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
GRAPH = "graph.safetensors"
GRAPH_PARTS = ("source", "target", "weight")


def save_forecaster(forecaster: Forecaster, folder: Path) -> None:
    """Writes into a folder that exists."""
    graphs = forecaster.network.graphs
    edges = {
        f"{index}.{part}": torch.tensor(getattr(graph, part))
        for index, graph in enumerate(graphs)
        for part in GRAPH_PARTS
    }
    manifest = Manifest(
        id=forecaster.id,
        tick_s=str(forecaster.tick_s),
        timezone=forecaster.timezone,
        horizon=forecaster.horizon,
        architecture=forecaster.network.architecture,
        graphs=len(graphs),
        sha256={WEIGHTS: _write(forecaster.tensors(), folder / WEIGHTS), GRAPH: _write(edges, folder / GRAPH)},
        channels=forecaster.layout.channels,
        sensors=forecaster.layout.sensors,
        switches=forecaster.layout.switches,
    )
    write_manifest(manifest, folder / MANIFEST)


def load_forecaster(folder: Path, device: torch.device) -> Forecaster:
    with blaming(folder):
        if not (folder / MANIFEST).exists():
            cause = f"is not a model folder: it has no {MANIFEST}" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {cause}.")
    manifest = read_manifest(folder / MANIFEST)
    weights, edges = (_read(folder / name, manifest) for name in (WEIGHTS, GRAPH))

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


def _write(tensors: dict[str, Tensor], path: Path) -> str:
    """Returns the file's SHA-256."""
    content = safetensors.torch.save(tensors)
    path.write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def _read(path: Path, manifest: Manifest) -> dict[str, Tensor]:
    with blaming(path):
        content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != manifest.sha256.get(path.name):
        raise InputError(f"{path} is damaged, or belongs to another model: its SHA-256 is not the one in {MANIFEST}.")
    return safetensors.torch.load(content)
