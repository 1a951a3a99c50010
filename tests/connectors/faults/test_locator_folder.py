import json
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from nodewake.connectors.faults.folder import StoredLocator, load_locator, save_locator
from nodewake.connectors.faults.history import load_history, save_history
from nodewake.connectors.grids.load import load_grid
from nodewake.connectors.model_folder import FORECAST, LOCATOR, staged_model
from nodewake.models.errors import InputError
from nodewake.models.faults.learning.ranker import LearnedRanker
from nodewake.models.faults.locator import Locator
from nodewake.models.faults.physics.probes import Sensor
from nodewake.pipelines.networks import ForecastModel, LocatorModel, Models

VERSION_1 = Path(__file__).parent / "version-1"
FORECASTER = Path(__file__).parents[1] / "forecast" / "version-2"


@pytest.fixture(scope="module")
def stored():
    grid = replace(load_grid("create_cigre_network_mv"), assumptions=("Straße",))
    weights = {"turned": np.arange(6, dtype=np.float32).reshape(2, 3).T, "scalar": np.array(0.1), "ids": np.arange(2)}
    sensors = (Sensor("007", 3, "Line 3-4"), Sensor("7", 11))
    return StoredLocator(grid, sensors, weights, {"events": 3, "minutes": 2.0, "seed": "7"})


@pytest.fixture
def folder(stored, tmp_path):
    save_locator(stored, tmp_path)
    return tmp_path


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if is_dataclass(value):
        return type(value), [plain(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return tuple(map(plain, value)) if isinstance(value, tuple) else (type(value), value)


def test_a_loaded_locator_has_the_same_bits(stored, folder):
    assert plain(load_locator(folder)) == plain(stored)


def test_coordinates_are_kept_with_the_locator_and_its_history(stored, folder):
    save_history(replace(load_history(VERSION_1), grid=stored.grid), folder)
    assert len(stored.grid.coordinates) == 15
    assert load_locator(folder).grid.coordinates == load_history(folder).grid.coordinates == stored.grid.coordinates


def test_it_runs_without_the_libraries_that_made_it():
    script = (
        "import sys, pathlib; from nodewake.pipelines.networks import Models;"
        "print(Models.of([pathlib.Path(sys.argv[1])], None, None).layout.sensors[:2],"
        "{'pandapower', 'opendssdirect'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, VERSION_1], capture_output=True, text=True, check=True)
    assert done.stdout == "('pmu-1', 'pmu-3') set()\n"


@pytest.mark.parametrize("name", ["manifest.json", "weights.safetensors", "grid.json", "grid.safetensors"])
def test_a_cut_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load_locator(folder)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"sensors": [{"name": "7", "bus": 4}]}, "changed after training"),
        ({"kind": "surrogate"}, "neither forecasts nor locates"),
    ],
)
def test_an_edited_manifest_is_refused(folder, edit, message):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | edit))
    with pytest.raises(InputError, match=message):
        Models.of([folder], None, None).grid.load()


def test_a_network_takes_one_model_of_each_kind(folder):
    for folders in ([folder, FORECASTER], [FORECASTER, folder]):
        assert Models.of(folders, None, None) == Models(ForecastModel(FORECASTER), LocatorModel(folder))
    for twice, kind in ((folder, "locator"), (FORECASTER, "forecast")):
        with pytest.raises(InputError, match=f"both {kind} models"):
            Models.of([twice, twice], None, None)
    with pytest.raises(InputError, match="its own grid and sensors"):
        Models.of([folder], "case33bw", folder / "sensors.csv")


@pytest.mark.parametrize(("held", "kind"), [(FORECASTER, LOCATOR), (VERSION_1, FORECAST)])
def test_training_replaces_no_model_of_another_kind(held, kind):
    with pytest.raises(InputError, match="would destroy"):
        staged_model(held, kind)


def test_a_folder_of_format_1_opens_whole_and_still_locates():
    """version-1/ was trained on the sample feeder, and refined. It must open in every later release."""
    stored, history = load_locator(VERSION_1), load_history(VERSION_1)
    ranker = LearnedRanker.of(stored.weights)
    locator = Locator(stored.grid, stored.sensors, ranker)
    assert ranker.has_learned
    assert len(history.cases) > 3
    for case in history.cases:
        assert locator.explain(case.change, 0).bus == stored.grid.buses[case.confirmed.bus]
