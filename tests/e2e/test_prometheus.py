"""A running job under a real Prometheus and Alertmanager, set up from the files in deploy/."""

import json
import math
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "deploy" / "prometheus"

pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="This test runs a real Prometheus.")


def example(name, changes):
    text = (EXAMPLES / name).read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


class Prometheus:
    def __init__(self, folder, job, alertmanager):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.folder, self.host = folder, f"127.0.0.1:{listener.getsockname()[1]}"
        changes = {"127.0.0.1:8470": f"127.0.0.1:{job.port}", "127.0.0.1:9093": alertmanager.host, "15s": "1s"}
        (folder / "prometheus.yml").write_text(example("prometheus.yml", changes))
        shutil.copy(EXAMPLES / "rules.yml", folder)

    @contextmanager
    def running(self):
        options = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={self.host}"
        process = subprocess.Popen(["prometheus", *options], cwd=self.folder)
        try:
            yield
        finally:
            process.kill()
            process.wait()

    def is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{self.host}/-/ready", trust_env=False).is_success

    def ask(self, path, **parameters):
        response = httpx.get(f"http://{self.host}/api/v1/{path}", params=parameters, trust_env=False)
        assert response.is_success, (parameters, response.text)
        return response.json()["data"]

    def values(self, query):
        found = (float(series["value"][1]) for series in self.ask("query", query=query)["result"])
        return [value for value in found if math.isfinite(value)]


@pytest.fixture
def operators(alertmanager):
    """Alertmanager, with the example's routes."""
    alertmanager.stop()
    changes = {"http://127.0.0.1:5001/hook": alertmanager.webhook.url}
    (alertmanager.folder / "config.yml").write_text(example("alertmanager.yml", changes))
    alertmanager.start()
    return alertmanager


def test_a_fault_pages_through_alertmanager_and_the_rules_and_every_panel_have_data(
    nodewake, broker, job, roads, feeder, sample, operators, eventually, tmp_path
):
    speeds, phasors = broker.topic(), broker.topic()
    job = job(roads(speeds), feeder(phasors), receivers=[operators.url])
    prometheus = Prometheus(tmp_path, job, operators)
    grafana = json.loads((ROOT / "deploy" / "grafana" / "nodewake.json").read_text())

    def feed(readings, topic):
        readings.to_parquet(tmp_path / "readings.parquet")
        nodewake("feed", tmp_path / "readings.parquet", "--to", f"{topic}?format=arrow")

    def queries(panel, network=".*"):
        for target in panel.get("targets", ()):
            yield target["expr"].replace("$network", network).replace("$__rate_interval", "1m")

    with prometheus.running(), job.running():
        eventually(prometheus.is_ready)
        eventually(lambda: prometheus.values("nodewake_alerts_total"))
        # The roads keep their old stamps, and so are stale. Only a fault of the last hour pages.
        feed(pd.read_parquet(sample / "live.parquet").head(36 * 40), speeds)
        frames = pd.read_parquet(sample / "phasors.parquet")
        feed(frames.assign(time=frames.time + (pd.Timestamp.now("UTC") - frames.time.max()).floor("s")), phasors)

        fault = "Phase B to ground near bus 13"
        paged, *_ = eventually(lambda: [it for it in operators.notified if fault in it["annotations"]["summary"]])
        assert paged["status"] == "firing"
        assert paged["labels"].items() >= {"alertname": "NodewakeFault", "network": "feeder"}.items()

        wanted = [query for panel in grafana["panels"] for query in queries(panel)]
        assert len(wanted) > 20
        with suppress(AssertionError):  # for one that names the queries
            eventually(lambda: all(map(prometheus.values, wanted)))
        assert [query for query in wanted if not prometheus.values(query)] == []
        networks = re.fullmatch(r"label_values\((\w+), (\w+)\)", grafana["templating"]["list"][1]["query"])
        assert prometheus.ask(f"label/{networks[2]}/values", **{"match[]": networks[1]}) == ["feeder", "roads"]
        tiles = {panel["title"]: panel for panel in grafana["panels"] if panel["type"] == "stat"}
        assert prometheus.values(*queries(tiles["Jobs not ready"])) == [0]
        assert prometheus.values(*queries(tiles["Stale networks"], "feeder")) == [0]
        assert prometheus.values(*queries(tiles["Stale networks"], "roads")) == [1]
        assert prometheus.values('increase(nodewake_alerts_total{kind="fault"}[5m]) > 0')

        eventually(lambda: prometheus.values('ALERTS{alertname="NodewakeDataStale", network="roads"}'))
        assert not prometheus.values('ALERTS{alertname="NodewakeDataStale", network="feeder"}')
        assert {rule["health"] for group in prometheus.ask("rules")["groups"] for rule in group["rules"]} == {"ok"}
        assert prometheus.ask("alertmanagers")["activeAlertmanagers"] == [
            {"url": f"http://{operators.host}/api/v2/alerts"}
        ]
        page = job.wait_for("/metrics", 200)

    linted = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stderr
    exported = set(re.findall(r"^# TYPE nodewake_(\w+)", page, re.MULTILINE))
    # A rule on a metric that does not exist evaluates without error, and never fires.
    assert set(re.findall(r"(?<!:)nodewake_(\w+?)(?:_bucket)?\b", (EXAMPLES / "rules.yml").read_text())) <= exported
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    assert {name for name in exported if f"`{name}`" not in manual} == set()
