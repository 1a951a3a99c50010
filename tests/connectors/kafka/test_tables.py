import pickle

import pytest

from nodewake.connectors.job_file import read_job
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.security import PLAIN_TEXT
from nodewake.connectors.kafka.tables import secured_by_file
from nodewake.connectors.secret import Secret
from nodewake.models.errors import InputError

NETWORK = '[[network]]\nname = "a"\nmodel = "a"\nreadings = "kafka://a:1/in"\n'
TABLE = '[[kafka]]\nbrokers = "a:1"\n'
USER = 'sasl = "PLAIN"\nusername = "u"\n'
SASL = f'{TABLE}{USER}password = {{ env = "PASSWORD" }}\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2")

    def read(text):
        (tmp_path / "job.toml").write_text(NETWORK + text)
        return read_job(tmp_path / "job.toml")

    return read


def test_each_address_gets_its_clusters_settings_and_no_secret(read, tmp_path):
    outputs = "".join(f'{it} = ["kafka://A:1/{it}", "kafka://c:1,b:1/{it}"]\n' for it in ("alerts", "snapshots"))
    job = read(f'{SASL}[[kafka]]\nbrokers = "b:1,c:1,d:1"\ntls = false\n[output]\n{outputs}rejects = "r.jsonl"')
    readings = job.network[0].readings
    settings = readings.security.settings()
    assert (settings["security.protocol"], settings["sasl.password"]) == ("sasl_ssl", "hunter2")
    for addresses in (job.output.alerts, job.output.snapshots):
        assert [it.security for it in addresses] == [readings.security, PLAIN_TEXT]
    assert b"hunter2" not in pickle.dumps(job) + repr(job).encode()
    assert {pickle.loads(pickle.dumps(readings))} == {readings}
    assert secured_by_file(KafkaAddress("a:1", "in"), tmp_path / "job.toml") == readings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{TABLE}{USER}password = "hunter2"', "kafka 1 password: a secret does not stand in this file"),
        (f'{TABLE}{USER}password = {{ env = "hunter2!" }}', "the name of an environment variable"),
        (f'{TABLE}{USER}password = {{ env = "A", file = "hunter2" }}', "Say where it is"),
        (f'{TABLE}{USER}password = {{ file = "." }}', "Cannot read"),
        (f'{TABLE}{USER}password = {{ file = "job.toml" }} # hunter2', "must be one line"),
        (f"{TABLE}{USER}", "sasl, username and password go together"),
        (SASL.replace("PLAIN", "GSSAPI"), "SCRAM-SHA-256"),
        (f"{SASL}tls = false", "would send the password unencrypted"),
        (f'{TABLE}tls = "no"', "kafka 1 tls"),
        (f"{TABLE}verify = false", "verify is not a known key"),
        (f'{TABLE}tls = false\nca_file = "a"', "of no use with tls = false"),
        (f'{TABLE}ca_file = "none.pem"', "none.pem does not exist"),
        (f'{TABLE}ca_file = "job.toml"', "holds no certificate"),
        (f'{TABLE}key_file = "k"', "certificate_file and key_file go together"),
        (f'{TABLE}key_password = {{ env = "PASSWORD" }}', "needs a key_file"),
        (TABLE.replace("a:1", "u:hunter2@a:1"), "HOST:PORT"),
        (TABLE * 2, "tables list a:1"),
        (TABLE + TABLE.replace("a:1", "b:1"), "no address uses .* b:1"),
        (f'{TABLE}[output]\nrejects = "kafka://a:2/out"', "lists the brokers of kafka://a:2/out"),
        (f'{TABLE}[output]\nforecasts = "kafka://a:1,b:1/out"', "lists the brokers of kafka://a:1,b:1/out"),
    ],
)
def test_wrong_settings_are_refused_without_their_secret(read, text, message):
    with pytest.raises(InputError, match=f"job.toml.*{message}") as error:
        read(text)
    assert "hunter2" not in str(error.value).rpartition("job.toml")[2]


def test_a_secret_keeps_its_spaces_and_is_one_short_line(tmp_path):
    secret = Secret(tmp_path / "password")
    secret.place.write_bytes("\ufeff pass wörd \r\n".encode())
    assert secret.read() == " pass wörd "
    for wrong in (b"", b"\n", b"a\0b", b"\xff", b"a" * 2**20):
        secret.place.write_bytes(wrong)
        with pytest.raises(InputError, match="password"):
            secret.read()
