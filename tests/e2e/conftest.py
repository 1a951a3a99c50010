import json
import subprocess
import time
from contextlib import contextmanager
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families


@pytest.fixture(scope="session")
def grid_options(sample):
    return "--grid", sample / "feeder.json", "--sensors", sample / "sensors.csv"


@pytest.fixture(scope="session")
def replayed(nodewake, sample, model, grid_options, tmp_path_factory):
    """The output of replaying both sample networks, each in a folder of its name."""
    out = tmp_path_factory.mktemp("replayed")
    nodewake("replay", sample / "live.parquet", "--model", model, "--out", out / "roads")
    nodewake("replay", sample / "phasors.parquet", *grid_options, "--out", out / "feeder")
    return out


class Job:
    """`nodewake run` on topics of its own. Alerts also go to the `receivers`."""

    def __init__(self, command, broker, folder, port, networks, receivers):
        self.command, self.path, self.port = command, folder / "job.toml", port
        self.alerts, self.forecasts, self.batches, self.rejects = (broker.topic() for _ in range(4))
        output = f'alerts = {json.dumps([str(self.alerts), *receivers])}\nrejects = "{self.rejects}"\n'
        output += f'forecasts = ["{self.forecasts}", "{self.batches}?format=arrow"]'
        self.path.write_text(f'http = "127.0.0.1:{port}"\n{"".join(networks)}\n[output]\n{output}')

    @contextmanager
    def running(self, *options):
        self.process = process = subprocess.Popen([self.command, "run", self.path, *options])
        try:
            self.wait_for("/readyz", 200)
            yield process
        finally:
            process.kill()
            process.wait()

    def wait_for(self, path, status):
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                response = urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30)
            except HTTPError as error:
                response = error
            except URLError:
                response = None
            if response and response.status == status:
                return response.read().decode()
            time.sleep(0.1)
        raise AssertionError(f"{path} never answered {status}.")

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.wait_for("/metrics", 200))
        return next(s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels))


@pytest.fixture
def job(command, broker, tmp_path, free_port):
    return lambda *networks, receivers=(): Job(command, broker, tmp_path, free_port, networks, receivers)


@pytest.fixture
def roads(model):
    # The sample's last tick lacks a sensor; a short lateness lets silence close it soon.
    return lambda topic: f'[[network]]\nname = "roads"\nmodel = "{model}"\nreadings = "{topic}"\nlateness_s = 1\n'


@pytest.fixture
def feeder(sample):
    grid = f'grid = "{sample / "feeder.json"}"\nsensors = "{sample / "sensors.csv"}"'
    return lambda topic: f'[[network]]\nname = "feeder"\n{grid}\nreadings = "{topic}"\n'
