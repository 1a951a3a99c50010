import json
from dataclasses import asdict
from fractions import Fraction
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch

from nodewake.connectors.forecast.folder import load_forecaster, load_norms, save_forecaster
from nodewake.models.errors import InputError
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.training import train
from nodewake.models.health.norms import Norms
from nodewake.models.stream.snapshots import Layout, Snapshots

CPU = torch.device("cpu")


def waves(hours):
    tick = 480_000 + np.arange(hours)
    value = 3 * np.sin(tick * np.pi / 12)[:, None, None] + np.sin(np.arange(hours * 6) ** 2).reshape(-1, 3, 2)
    layout = Layout(("007", "7", "Straße"), ("load", "closed"), switches=("7",))
    return Snapshots(layout, Fraction(3600), tick, tick == tick[0], value, np.isfinite(value), 0 * value)


@pytest.fixture(scope="module")
def forecaster():
    look, graph = count(), Graph(np.array([0, 1]), np.array([1, 2]), np.array([1.0, 0.5]))
    settings = {"timezone": "Europe/Berlin", "horizon": 4, "seed": 0, "device": CPU, "report": id}
    forecaster, validation = train(waves(240), graph, spent=lambda: next(look) / 30, **settings)
    assert (validation.mae < validation.last_value_mae).all()
    return forecaster


@pytest.fixture
def folder(forecaster, tmp_path):
    save_forecaster(forecaster, tmp_path)
    return tmp_path


def test_a_loaded_model_gives_the_same_bits(forecaster, folder):
    loaded = load_forecaster(folder, CPU)
    for name in ("id", "layout", "tick_s", "timezone", "horizon"):
        assert getattr(loaded, name) == getattr(forecaster, name)
    found, expected = (model.advance(None, waves(100))[1] for model in (loaded, forecaster))
    for name in ("value", "low", "high"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def test_a_folder_of_version_1_still_gives_the_forecasts_it_gave_when_saved():
    # Users have folders like this one. If a change breaks it, make a new format version; do not save it anew.
    loaded = load_forecaster(Path(__file__).parent / "version-1", CPU)
    assert loaded.id == "15e52a1d1656"
    forecasts = loaded.advance(None, waves(30)[np.arange(30) % 7 < 4])[1]
    found = [band[-1, 1, 0] for band in (forecasts.low, forecasts.value, forecasts.high)]
    saved = [[1.9615, 1.4123, 1.006, 0.8211], [3.201, 2.598, 2.2512, 2.0623], [4.4273, 3.8065, 3.6082, 3.3303]]
    np.testing.assert_allclose(found, saved, atol=2e-4)


def test_the_sensors_norms_are_kept_and_vouched_for_and_version_1_has_none(forecaster, tmp_path):
    norms = Norms.fit(waves(240))
    save_forecaster(forecaster, tmp_path, norms)
    np.testing.assert_equal(asdict(load_norms(tmp_path)), asdict(norms))
    (tmp_path / "health.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=r"health\.safetensors is damaged"):
        load_norms(tmp_path)
    assert load_norms(Path(__file__).parent / "version-1") is None


def test_the_manifest_may_be_reformatted(forecaster, folder):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()), sort_keys=True))
    assert load_forecaster(folder, CPU).id == forecaster.id


def test_a_folder_that_does_not_exist(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        load_forecaster(tmp_path / "nowhere", CPU)


@pytest.mark.parametrize("name", ["manifest.json", "weights.safetensors", "graph.safetensors"])
def test_a_cut_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load_forecaster(folder, CPU)
    (folder / name).unlink()
    with pytest.raises(InputError, match=f"has no {name}|{name} does not exist"):
        load_forecaster(folder, CPU)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"format_version": 2}, "format version 2.*Upgrade"),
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
        load_forecaster(folder, CPU)
