import logging

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from nodewake.connectors.forecast.folder import load_watch
from nodewake.connectors.forecast.progress import ProgressFile
from nodewake.models.forecast import training
from nodewake.pipelines.cli import app
from nodewake.pipelines.jobs import train_forecast


@pytest.fixture(autouse=True)
def _brief(monkeypatch, caplog):
    monkeypatch.setattr("nodewake.pipelines.console.show_log", lambda timed: None)
    monkeypatch.setattr(training, "MIN_STEPS", 20)
    monkeypatch.setattr(train_forecast, "SAVE_EVERY_S", 0)
    caplog.set_level(logging.INFO, "nodewake")


def write(path, sensors="ab", day=1):
    time = pd.date_range(f"2026-01-{day:02}", periods=100, freq="h", tz="UTC", name="time")
    load = 10 + np.sin(np.arange(100)[:, None] / 2 + np.arange(len(sensors)))
    pd.DataFrame(load, time, list(sensors)).reset_index().to_parquet(path)
    return path


def train(readings, out, *options):
    # The budget counts from the start of the process, which is the whole test run.
    arguments = ["train", "forecast", readings, "--out", out, "--members", 1, "--minutes", 1000, *options]
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(("seed", "said"), [(0, "Resuming from"), (1, "other readings or settings")])
def test_the_same_command_resumes_and_leaves_only_the_model(tmp_path, monkeypatch, caplog, seed, said):
    readings, save = write(tmp_path / "history.parquet"), ProgressFile.save

    def save_and_stop(file, course, spent_s):
        if save(file, course, spent_s) and course.steps == 10:
            raise KeyboardInterrupt
        return True

    with monkeypatch.context() as patch:
        patch.setattr(ProgressFile, "save", save_and_stop)
        assert train(readings, tmp_path / "model").exit_code != 0
    assert not (tmp_path / "model").exists()
    assert "NO BETTER" not in train(readings, tmp_path / "model", "--seed", seed).stdout
    assert said in caplog.text
    assert {path.name for path in tmp_path.iterdir()} == {"history.parquet", "model"}


def test_training_goes_on_when_its_progress_cannot_be_saved(tmp_path, caplog):
    (tmp_path / ".model.nodewake-progress.draft").mkdir()
    assert train(write(tmp_path / "history.parquet"), tmp_path / "model").exit_code == 0
    assert caplog.text.count("an interruption would lose") == 1


def test_a_model_is_replaced_by_its_heir_with_other_sensors(tmp_path, caplog):
    model = tmp_path / "model"
    train(write(tmp_path / "old.parquet", "abc"), model, "--horizon", 3, "--channel", "load")
    train(write(tmp_path / "new.parquet", "bcde", day=10), model, "--from", model, "--range", "load=2:")
    heir = load_watch(model, torch.device("cpu")).forecaster
    assert "2 sensors kept, 2 added, 1 removed" in caplog.text
    assert (heir.layout.sensors, heir.layout.channels, heir.horizon) == (tuple("bcde"), ("load",), 3)
    assert [*heir.limits.least, *heir.limits.most] == [2, np.inf]


def test_a_model_that_is_no_better_says_so_loudly(tmp_path):
    said = train(write(tmp_path / "history.parquet"), tmp_path / "model", "--minutes", 1e-6).stdout
    assert "NO BETTER THAN THE LAST VALUE" in said
    assert load_watch(tmp_path / "model", torch.device("cpu")).no_better == ("value",)


@pytest.mark.parametrize("text", ["load", "load=9:1", "=0:1", "load=0:1:2", "load=low:high", "load=nan:"])
def test_a_wrong_range_is_refused(tmp_path, text):
    done = train(write(tmp_path / "history.parquet"), tmp_path / "model", "--range", text)
    assert (done.exit_code, "--range" in done.stderr) == (2, True)
