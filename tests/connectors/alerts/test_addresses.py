import pickle

import pytest

from nodewake.connectors.job_file import read_job
from nodewake.models.errors import InputError

NETWORK = '[[network]]\nname = "a"\nmodel = "a"\nreadings = "kafka://localhost:9092/in"\n'


@pytest.fixture
def read(tmp_path):
    def read(output, top=""):
        (tmp_path / "job.toml").write_text(f"{top}\n{NETWORK}[output]\n{output}")
        return read_job(tmp_path / "job.toml")

    return read


def test_alerts_may_go_to_webhooks_and_alertmanager(read):
    job = read('alerts = ["https://u:secret@h/secret.jsonl", "alertmanager://[::1]:9093", "alertmanager+https://h/a"]')
    assert [(type(to).__name__, str(to), to.url) for to in job.output.alerts] == [
        ("WebhookAddress", "https://h", "https://u:secret@h/secret.jsonl"),
        ("AlertmanagerAddress", "alertmanager://[::1]:9093", "http://[::1]:9093"),
        ("AlertmanagerAddress", "alertmanager+https://h", "https://h/a"),
    ]
    assert "secret" not in repr(job)


def test_a_url_may_come_from_the_environment_or_a_file_and_stays_out_of_pickles(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", "https://h/T0KEN")
    (tmp_path / "pager").write_text("alertmanager://u:T0KEN@h:9093\n")
    job = read('alerts = [{ env = "HOOK" }, { file = "pager" }]')
    assert [to.url for to in job.output.alerts] == ["https://h/T0KEN", "http://u:T0KEN@h:9093"]
    assert b"T0KEN" not in pickle.dumps(job) + repr(job).encode()
    assert pickle.loads(pickle.dumps(job)) == job
    for wrong, message in (("h/T0KEN", "HOOK holds no address"), ("https:///T0KEN", "not of the form")):
        monkeypatch.setenv("HOOK", wrong)
        with pytest.raises(InputError, match=message) as error:
            read('alerts = { env = "HOOK" }')
        assert "T0KEN" not in str(error.value)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ('forecasts = "https://h/secret"', "forecasts 1: only alerts can go to https://h. "),
        ('rejects = "alertmanager://u:secret@h:1"', "only alerts can go to alertmanager://h:1"),
        ('alerts = "htps://h/secret"', "alerts 1: it is neither"),
        ('alerts = "h/secret"', "neither"),
        ('alerts = { env = "https://h/secret" }', "the name of an environment variable"),
        ('alerts = { env = "NO_SUCH_HOOK" }', "NO_SUCH_HOOK is not set"),
        ('alerts = "https"', "not of the form http"),
        ('alerts = "http:///secret"', "not of the form http"),
        ('alerts = "http://u:secret/1@h"', "not of the form http"),
        ('alerts = "http://h/secret 1"', "not of the form http"),
        ('alerts = "alertmanager://h:99999/secret"', "not of the form alertmanager"),
        ('alerts = "alertmanager://h:1/?key=secret"', "not of the form alertmanager"),
    ],
)
def test_a_wrong_address_is_refused_without_its_secret(read, output, message):
    with pytest.raises(InputError, match=message) as error:
        read(output)
    assert "secret" not in str(error.value).partition("job.toml")[2]


def test_history_days(read):
    assert (read("").history_days, read("", "history_days = 7").history_days) == (90, 7)
    for wrong in ("0", '"7"', "nan"):
        with pytest.raises(InputError, match="history_days"):
            read("", f"history_days = {wrong}")
