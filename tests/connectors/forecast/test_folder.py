import json
from dataclasses import asdict
from fractions import Fraction
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch

from nodewake.connectors.forecast.folder import load_watch, save_watch
from nodewake.models.errors import InputError
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.settings import Settings
from nodewake.models.forecast.training import train
from nodewake.models.forecast.worker import Worker
from nodewake.models.health.norms import HealthNorms
from nodewake.models.incidents.norms import IncidentNorms
from nodewake.models.stream.snapshots import Layout, Snapshots
from nodewake.models.watch import Watch

CPU = torch.device("cpu")


def waves(hours):
    tick = 480_000 + np.arange(hours)
    value = 3 * np.sin(tick * np.pi / 12)[:, None, None] + np.sin(np.arange(hours * 6) ** 2).reshape(-1, 3, 2)
    layout = Layout(("007", "7", "Straße"), ("load", "closed"), switches=("7",))
    return Snapshots(layout, Fraction(3600), tick, tick == tick[0], value, np.isfinite(value), 0 * value)


def train_on_waves(looks=100, **settings):
    look, graph = count(), Graph(np.array([0, 1]), np.array([1, 2]), np.array([1.0, 0.5]))
    history, settings = waves(240), Settings("Europe/Berlin", horizon=4, **settings)
    forecaster, validation = train(history, graph, settings, spent=lambda: next(look) / looks, report=id)
    assert (validation.mae < validation.last_value_mae).all()
    encoder = forecaster.encoder
    incidents = IncidentNorms.fit(history, encoder.calendar, encoder.scaling, forecaster.graphs)
    return Watch(forecaster, HealthNorms.fit(history), incidents, no_better=("closed",))


@pytest.fixture(scope="module")
def watch():
    return train_on_waves()


@pytest.fixture
def folder(watch, tmp_path):
    save_watch(watch, tmp_path)
    return tmp_path


def test_a_loaded_model_gives_the_same_bits(watch, folder):
    loaded = load_watch(folder, CPU)
    for name in ("id", "layout", "tick_s", "timezone", "horizon", "trained_until"):
        assert getattr(loaded.forecaster, name) == getattr(watch.forecaster, name)
    found, expected = (Worker.of(each.forecaster).advance(None, waves(100))[1] for each in (loaded, watch))
    for name in ("value", "low", "high"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    for name in ("health", "incidents"):
        np.testing.assert_equal(asdict(getattr(loaded, name)), asdict(getattr(watch, name)))
    assert loaded.no_better == ("closed",)


def test_a_folder_of_version_2_still_gives_the_forecasts_it_gave_when_saved():
    # Users have folders like this one. If a change breaks it, make a new format version; do not save it anew.
    loaded = load_watch(Path(__file__).parent / "version-2", CPU).forecaster
    assert loaded.id == "69bf8833cdb0"
    forecasts = Worker.of(loaded).advance(None, waves(30)[np.arange(30) % 7 < 4])[1]
    found = [band[-1, 1, 0] for band in (forecasts.low, forecasts.value, forecasts.high)]
    saved = [[1.8665, 1.6174, 1.0973, 1.2679], [3.0992, 3.0129, 2.5189, 2.5209], [4.4467, 4.4644, 3.9874, 3.7617]]
    np.testing.assert_allclose(found, saved, atol=2e-4)


def test_the_manifest_may_be_reformatted(watch, folder):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()), sort_keys=True))
    assert load_watch(folder, CPU).forecaster.id == watch.forecaster.id


def test_a_folder_that_does_not_exist(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        load_watch(tmp_path / "nowhere", CPU)


@pytest.mark.parametrize(
    "name", ["manifest.json", *(f"{part}.safetensors" for part in ("weights", "graph", "health", "incidents"))]
)
def test_a_cut_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load_watch(folder, CPU)
    (folder / name).unlink()
    with pytest.raises(InputError, match=f"has no {name}|{name} does not exist"):
        load_watch(folder, CPU)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"format_version": 3}, "format version 3.*Upgrade"),
        ({"format_version": 1}, "format version 1.*Train the model again"),
        ({"format_version": None}, "no format_version"),
        ({"kind": "locator"}, "of the kind 'locator'"),
        ({"horizon": "far"}, "damaged at horizon"),
        ({"horizon": 5}, "changed after training"),
        ({"sensors": ["7", "007", "Straße"]}, "changed after training"),
        ({"architecture": {"hidden": 10**9}}, "changed after training"),
    ],
)
def test_an_edited_manifest_is_refused(folder, edit, message):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | edit))
    with pytest.raises(InputError, match=message):
        load_watch(folder, CPU)
