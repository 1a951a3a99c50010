import csv
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from nodewake.models.errors import InputError
from nodewake.pipelines.cli import app

TESTS = Path(__file__).parents[1]
HOURLY, LOCATOR = TESTS / "connectors/forecast/version-2", TESTS / "connectors/faults/version-1"
AWKWARD = ["007", "=1+1", "<script>$\\x$", "Straße"]
TIME = pd.date_range("2026-01-05", periods=120, freq="h", tz="Europe/Berlin", name="time")


def call(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout


def write(path, sensors, time=TIME):
    """Each sensor's load is a daily wave about a level of its own, with a fifth of the readings missing."""
    random = np.random.default_rng(0)
    level = np.array([10 * len(sensor) for sensor in sensors])
    load = level + 5 * np.sin(time.hour.to_numpy() / 24 * 2 * np.pi)[:, None] + random.random((len(time), len(level)))
    pd.DataFrame(load, time, sensors).mask(random.random(load.shape) < 0.2).reset_index().to_parquet(path)
    return path


def table(path):
    return pd.read_csv(path, dtype={"sensor": str})


@pytest.fixture(scope="module", autouse=True)
def _quiet():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nodewake.pipelines.console.show_log", lambda timed: None)
        yield


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    """Given no time, training leaves the last value. It has the same folder name as HOURLY, and a longer horizon."""
    folder = tmp_path_factory.mktemp("new")
    history = write(folder / "history.parquet", AWKWARD, TIME - pd.Timedelta(days=7))
    options = "--channel", "load", "--horizon", 6, "--minutes", 1e-6
    call("train", "forecast", history, "--out", folder / "version-2", *options)
    return folder / "version-2"


def test_two_models_are_judged_on_what_replay_gives_and_on_the_same_readings(untrained, tmp_path):
    readings = write(tmp_path / "live.parquet", [*AWKWARD, "stranger"])
    said = call("backtest", readings, "--model", HOURLY, "--model", untrained, "--channel", "load", "--out", tmp_path)
    assert "forecast/version-2 is judged on what the models share: 2 of its 3 sensors, 1 of its 2 channels." in said
    assert "2 of its 4 sensors, the first 4 h of its horizon." in said

    wide = pd.read_parquet(readings).set_index("time").tz_convert("UTC")[["007", "Straße"]].dropna(how="all")
    true = wide.melt(var_name="sensor", value_name="true", ignore_index=False).reset_index()
    last = wide.ffill().rename_axis("issued").melt(var_name="sensor", value_name="last", ignore_index=False)
    figures = table(tmp_path / "horizons.csv").set_index("forecaster")
    for model in (HOURLY, untrained):
        call("replay", readings, "--model", model, "--channel", "load", "--out", tmp_path / "replay")
        made = pd.read_parquet(tmp_path / "replay" / "forecasts.parquet").query("channel != 'closed'")
        judged = made.merge(true).merge(last.reset_index()).dropna()
        judged["error"], judged["naive"] = (judged.value - judged.true).abs(), (judged["last"] - judged.true).abs()
        judged["inside"] = 100 * judged.true.between(judged.low, judged.high)
        ahead = judged.groupby(judged.time - judged.issued)
        own = figures.loc[f"{model.parent.name}/version-2"]
        assert own.forecasts.tolist() == ahead.size().tolist()[:4]
        np.testing.assert_allclose(own.mae, ahead.error.mean()[:4], rtol=1e-5)
        np.testing.assert_allclose(own.coverage_percent, ahead.inside.mean()[:4], rtol=1e-5)
        np.testing.assert_allclose(figures.mae["last value"], ahead.naive.mean()[:4], rtol=1e-5)
    assert (figures.mae["daily profile"] > 0).all()


def test_one_model_gets_a_report_in_which_names_stay_text_and_warnings_are_loud(untrained, tmp_path):
    # One day alone: from the second on, the stream would correct the last value for the daily wave.
    overlapping = TIME[:24] - pd.Timedelta(days=2, hours=10)
    with chdir(tmp_path):
        said = call("backtest", write(tmp_path / "live.parquet", AWKWARD, overlapping), "--model", untrained)
    page = (tmp_path / "backtest" / "report.html").read_text(encoding="utf-8")
    for warning in (
        "version-2 is NO BETTER THAN THE LAST VALUE",
        "version-2 was trained on readings up to 2026-01-02 23:00, and 10 of",
    ):
        assert f"WARNING: {warning}" in said
        assert f'<p class="warning">{warning}' in page
    assert "<script" not in page
    assert "&lt;script&gt;$\\x$</text>" in page
    assert page.count("<svg") == 1

    with (tmp_path / "backtest" / "sensors.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert {row["sensor"] for row in rows} == {"007", " =1+1", "<script>$\\x$", "Straße"}
    usual, naive = (
        [row["mae"] for row in rows if row["forecaster"] == name] for name in ("daily profile", "last value")
    )
    assert max(usual) < 1 < min(naive)


@pytest.mark.parametrize(
    ("sensors", "time", "message"),
    [
        (["x", "y"], TIME, "has no reading of the sensors and channels of version-2.*has no sensor"),
        (AWKWARD, TIME[:3], "is too short: it spans 2 h, and the forecasts reach 6 h ahead"),
        (AWKWARD, TIME[::12], "has readings on two ticks within the horizon of 6 h"),
    ],
)
def test_readings_that_cannot_judge_a_model_are_refused(untrained, tmp_path, sensors, time, message):
    readings = write(tmp_path / "live.parquet", sensors, time)
    with pytest.raises(InputError, match=message):
        call("backtest", readings, "--model", untrained, "--out", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [readings]


def test_models_that_cannot_be_compared_are_refused(untrained, tmp_path):
    days = TIME[0] + 24 * (TIME - TIME[0])
    for name, sensors, time in (("daily", AWKWARD, days), ("elsewhere", ["x", "y"], TIME), ("unnamed", AWKWARD, TIME)):
        readings = write(tmp_path / "history.parquet", sensors, time)
        call("train", "forecast", readings, "--out", tmp_path / name, "--minutes", 1e-6)
    pd.DataFrame({"time": TIME, "sensor": "007", "load": 30.0, "volts": 230.0}).to_parquet(readings)
    refusals = {
        LOCATOR: "is a locator",
        untrained / ".." / "version-2": "is given twice",
        tmp_path / "daily": "different ticks cannot be compared: version-2 has 3600 s, daily has 86400 s",
        tmp_path / "elsewhere": "version-2 and elsewhere have no sensor in common",
        tmp_path / "unnamed": "unnamed cannot use all the readings that the other models can.*takes one channel",
    }
    for other, message in refusals.items():
        with pytest.raises(InputError, match=message):
            call("backtest", readings, "--model", untrained, "--model", other, "--out", tmp_path / "out")
