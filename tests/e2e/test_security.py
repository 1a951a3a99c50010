"""The commands over SASL and TLS."""

import json
from dataclasses import replace

import pytest


@pytest.fixture
def table(broker, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", (broker.secrets / "password").read_text().strip())
    return (
        f'[[kafka]]\nbrokers = "{broker.sasl_tls}"\nca_file = "{broker.secrets / "ca.pem"}"\n'
        'sasl = "SCRAM-SHA-512"\nusername = "nodewake"\npassword = { env = "KAFKA_PASSWORD" }\n'
    )


def test_a_secured_job_alerts_and_shows_no_secret(
    nodewake, broker, job, feeder, sample, table, webhook, tmp_path, monkeypatch, capfd
):
    phasors, elsewhere = replace(broker.topic(), servers=broker.sasl_tls), broker.topic()
    job = job(feeder(phasors))
    text = job.path.read_text().replace(broker.servers, broker.sasl_tls)
    # Alerts for another cluster go through the outbox.
    text = text.replace(
        "alerts = [", f'alerts = [{{ file = "hook" }}, "kafka://{broker.mutual_tls}/{elsewhere.topic}", '
    )
    files = {"ca_file": "ca.pem", "certificate_file": "client.pem", "key_file": "client.key"}
    mutual = "".join(f'{key} = "{broker.secrets / name}"\n' for key, name in files.items())
    job.path.write_text(f'{text}\n{table}[[kafka]]\nbrokers = "{broker.mutual_tls}"\n{mutual}')
    (tmp_path / "hook").write_text(f"{webhook.url}/T0KEN-OF-THE-HOOK\n")

    with job.running() as process:
        fed = nodewake("feed", sample / "phasors.parquet", "--to", f"{phasors}?format=arrow", "--security", job.path)
        for topic in (job.alerts, elsewhere):
            assert json.loads(broker.read(topic, 1)[0].value)["kind"] == "fault"
        shown = [job.wait_for(path, 200) for path in ("/metrics", "/api/overview", "/readyz")]
        process.terminate()
        assert process.wait(30) == 0
    log = "".join(capfd.readouterr())
    assert f"Alerts go to http://127.0.0.1:{webhook.port}" in log
    assert (tmp_path / "state" / "checkpoint.msgpack").exists()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file())
    everything = "".join([log, fed.stdout, fed.stderr, *shown]).encode() + stored
    password, key = ((broker.secrets / name).read_bytes().splitlines() for name in ("password", "client.key"))
    for secret in (password[0], key[1], b"T0KEN-OF-THE-HOOK"):
        assert secret not in everything


def test_a_wrong_password_is_one_message(nodewake, broker, table, tmp_path, monkeypatch):
    (tmp_path / "kafka.toml").write_text(table)
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    done = nodewake("demo", "--kafka", f"kafka://{broker.sasl_tls}", "--security", tmp_path / "kafka.toml", status=1)
    cause = "does not accept the password of nodewake, or has no such SCRAM-SHA-512 user"
    assert done.stderr == f"Error: {broker.sasl_tls} {cause}.\n"
