import csv
import json

import pandas as pd
import pytest


def test_training_names_its_device_and_compares_with_the_last_value(training):
    assert "Training on" in training.stderr
    assert "last value" in training.stdout
    assert "1 h" in training.stdout


def test_forecasts_beat_the_last_value_and_their_intervals_hold(sample, replayed):
    forecasts = pd.read_parquet(replayed / "roads" / "forecasts.parquet")
    assert list(forecasts) == ["network", "sensor", "issued", "time", "channel", "value", "low", "high"]
    assert len(forecasts) == 288 * 36 * 12
    live = pd.read_parquet(sample / "live.parquet")
    scored = forecasts.merge(live, on=["sensor", "time"]).merge(
        live.rename(columns={"time": "issued", "speed": "last"}), on=["sensor", "issued"]
    )
    assert (scored.value - scored.speed).abs().mean() < 0.9 * (scored["last"] - scored.speed).abs().mean()
    assert 0.85 < scored.speed.between(scored.low, scored.high).mean() < 0.95


def test_every_fault_and_no_harmless_event_raises_one_alert(sample, replayed):
    alerts = {alert["id"]: alert for alert in map(json.loads, (replayed / "feeder" / "alerts.jsonl").open())}
    events = list(csv.DictReader((sample / "events.csv").open()))
    faults = {f"feeder/fault/{event['onset']}": event for event in events if event["kind"] == "fault"}
    assert 0 < len(faults) < len(events)
    assert alerts.keys() == faults.keys()
    for key, alert in alerts.items():
        assert (alert["fault_type"], alert["phases"]) == (faults[key]["fault_type"], faults[key]["phases"])
        assert faults[key]["bus"] in [candidate["bus"] for candidate in alert["candidates"]]


def test_shuffled_csv_files_with_bad_lines_give_the_same_forecasts(nodewake, sample, model, replayed, tmp_path):
    live = pd.read_parquet(sample / "live.parquet").sample(frac=1, random_state=0)
    east = live.sensor.str.startswith("east")
    live[east].pivot(index="time", columns="sensor", values="speed")[::-1].to_csv(tmp_path / "wide.csv")
    bad = f"never,west-01,50\n{live.time.min()},north-01,50\n"
    (tmp_path / "long.csv").write_text(live[~east].to_csv(index=False) + bad)

    nodewake("replay", tmp_path / "wide.csv", tmp_path / "long.csv", "--model", model, "--out", tmp_path / "out")
    made, expected = (pd.read_parquet(out / "forecasts.parquet") for out in (tmp_path / "out", replayed / "roads"))
    pd.testing.assert_frame_equal(made, expected, check_exact=True)
    rejects = [json.loads(line) for line in (tmp_path / "out" / "rejects.jsonl").open()]
    assert [(reject["network"], reject["code"], reject["source"]) for reject in rejects] == [
        ("roads", code, f"{tmp_path / 'long.csv'}, line {(~east).sum() + line}")
        for line, code in ((2, "bad_time"), (3, "unknown_sensor"))
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("replay {sample}/live.parquet", "needs --model"),
        ("replay {sample}/absent.csv --model {model}", "absent.csv"),
        ("replay {sample}/edges.csv --model {model}", "needs a header that names time"),
        ("replay {sample}/live.parquet --model {sample}", "manifest.json"),
        ("replay {sample}/phasors.parquet --model {model}", "no sensor pmu-1"),
        ("replay {sample}/live.parquet --model {model} --tick-s 60", "its model's is 300 s"),
        ("replay {sample}/phasors.parquet --grid {sample}/feeder.json --sensors {sample}/edges.csv", "edges.csv"),
        ("train forecast {sample}/history.parquet --minutes 0", "above zero"),
        ("train forecast {sample}/history.parquet --timezone Mars", "not a time zone"),
        ("train forecast {sample}/history.parquet --channel sped", "Did you mean speed?"),
    ],
)
def test_a_wrong_call_gives_its_cause_and_no_output(nodewake, sample, model, tmp_path, arguments, message):
    words = [word.format(sample=sample, model=model) for word in arguments.split()]
    done = nodewake(*words, "--out", tmp_path / "new" / "out", status=2)
    assert message in done.stderr.splitlines()[-1]
    assert list(tmp_path.iterdir()) == []
