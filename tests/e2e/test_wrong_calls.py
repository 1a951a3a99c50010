import re

import pytest

SLOW = {"apache_beam", "kafka", "confluent_kafka", "numba", "numpy", "pandapower", "pyarrow", "torch"}
NETWORK = '[[network]]\nname = "n"\nreadings = "kafka://localhost:9092/t"\ntick_s = 300\ntimezone = "UTC"\n'
KAFKA = '[[kafka]]\nbrokers = "localhost:9092"\nsasl = "PLAIN"\nusername = "u"\n'
FILES = {
    "r.csv": "",
    "unknown-key.toml": NETWORK + 'modle = "m"',
    "no-model.toml": NETWORK + 'model = "m"',
    "no-grid.toml": NETWORK + 'grid = "none.dss"\nsensors = "r.csv"',
    "open.toml": 'http = "0.0.0.0:8470"\n' + NETWORK + 'grid = "case33bw"\nsensors = "r.csv"',
    "no-secret.toml": KAFKA + 'password = { env = "NO_SUCH_PASSWORD" }\n' + NETWORK + 'model = "m"',
    "no-secret-file.toml": KAFKA + 'password = { file = "none" }\n' + NETWORK + 'model = "m"',
    "bad-device.toml": 'device = "gpu"\n' + NETWORK + 'model = "m"',
}


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("train forecast --help", "Train a GCDE-GRU"),
        ("replya", "No such command"),
        ("replay none.csv --model m --out o", "none.csv' does not exist"),
        ("replay r.csv --model m --out o --tick-s 1/30 --timezone UTC", "m does not exist"),
        ("replay r.csv --model m --out o --timezone Europe/Berlim", "Did you mean Europe/Berlin"),
        ("replay r.csv --model m --out o --device gpu", "must be auto, cpu"),
        ("replay r.csv --grid none.json --sensors r.csv --out o", "none.json does not exist"),
        ("replay r.csv --grid case33bw --sensors r.csv --out r.csv/o", "r.csv is a file"),
        ("backtest r.csv --model .", "not a model folder"),
        ("train forecast r.csv --from m --out o", "m does not exist"),
        ("train locator --grid case33bw --sensors none.csv --out o", "none.csv does not exist"),
        ("train refine r.csv --model m --out o", "m does not exist"),
        ("sensors plan --grid case33 --count 1", "Did you mean case33bw"),
        ("sensors check --grid none.dss --sensors r.csv", "none.dss does not exist"),
        ("sample r.csv", "r.csv is a file"),
        ("feed r.csv --to localhost:9092", "is not an address"),
        ("demo --kafka localhost", "is not an address"),
        ("demo --http 8470", "HOST:PORT"),
        ("demo --http 0.0.0.0:8470", "needs a token"),
        ("dashboard .", "has no replay.json"),
        ("dashboard none", "none does not exist"),
        ("dashboard no-model.toml", "m does not exist"),
        ("run open.toml", "needs a token"),
        ("run none.toml", "none.toml does not exist"),
        ("run unknown-key.toml", "Did you mean model"),
        ("run no-model.toml", "m does not exist"),
        ("run no-grid.toml", "none.dss does not exist"),
        ("run no-secret.toml", "NO_SUCH_PASSWORD is not set"),
        ("feed r.csv --to kafka://localhost:9092/t --security no-secret-file.toml", "none does not exist"),
        ("demo --kafka localhost:1 --security no-secret.toml", "no [[kafka]] table lists"),
        ("demo --security no-secret.toml", "needs --kafka"),
        ("run bad-device.toml", "must be auto, cpu"),
    ],
)
def test_help_and_wrong_calls_import_no_slow_library(nodewake, tmp_path, monkeypatch, call, said):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = nodewake(*call.split(), status=0 if "--help" in call else 2, cwd=tmp_path)
    imported = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))
    assert said in done.stdout + done.stderr
    assert "typer" in imported
    assert not imported & SLOW
