"""Receivers of alerts on loopback: a webhook that records what it is sent, and a real Alertmanager."""

import json
import shutil
import socket
import subprocess
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from nodewake.connectors.alerts.addresses import AlertmanagerAddress, WebhookAddress

Request = namedtuple("Request", "path headers message status time_s")


def wait_until(condition, timeout_s=30):
    """The condition's first true value."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "It did not happen in time."
        time.sleep(0.02)
    return value


class Webhook:
    """`answer` is given each message, and returns a status, or a status and headers. It keeps its port when stopped."""

    def __init__(self):
        self.requests, self.port, self.answer = [], 0, lambda message: 200
        self.start()
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.address = WebhookAddress.parse(self.url)

    @property
    def messages(self):
        """Those that it accepted."""
        return [request.message for request in self.requests if request.status < 300]

    def wait_for(self, count):
        wait_until(lambda: len(self.messages) >= count)
        return self.messages

    def start(self, tls=None):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                answer = hook.answer(message)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                hook.requests.append(Request(self.path, self.headers, message, status, time.monotonic()))
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self.server.server_port
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


class Alertmanager:
    """It notifies its own `webhook` of each alert on its own, at once, and of its end."""

    def __init__(self, program, folder):
        self.program, self.folder, self.webhook = program, folder, Webhook()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.host = f"127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"alertmanager://{self.host}"
        self.address = AlertmanagerAddress.parse(self.url)
        self.client = httpx.Client(base_url=f"http://{self.host}", trust_env=False)
        route = {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "200ms"}
        receiver = {"name": "hook", "webhook_configs": [{"url": self.webhook.url, "send_resolved": True}]}
        (folder / "config.yml").write_text(json.dumps({"route": route, "receivers": [receiver]}))
        self.start()

    def start(self):
        options = [f"--config.file={self.folder}/config.yml", f"--storage.path={self.folder}/data"]
        options += [f"--web.listen-address={self.host}", "--cluster.listen-address="]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([self.program, *options], stdout=log, stderr=log)
        wait_until(self._is_ready)

    def stop(self):
        """As a crash does, so that it forgets its silences too."""
        self.process.kill()
        self.process.wait()

    def alerts(self):
        """Those that fire, silenced or not."""
        return self.client.get("/api/v2/alerts").json()

    def silences(self):
        return [
            silence for silence in self.client.get("/api/v2/silences").json() if silence["status"]["state"] == "active"
        ]

    @property
    def notified(self):
        """The alerts that it has told its webhook of, each with `status`, `labels` and `annotations`."""
        return [alert for notification in self.webhook.messages for alert in notification["alerts"]]

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.client.get("/-/ready").is_success
        except httpx.TransportError:
            return False


@pytest.fixture(scope="session")
def eventually():
    return wait_until


@pytest.fixture
def new_webhook():
    hooks = []

    def start():
        hooks.append(Webhook())
        return hooks[-1]

    yield start
    for hook in hooks:
        hook.stop()


@pytest.fixture
def webhook(new_webhook):
    return new_webhook()


@pytest.fixture
def alertmanager(tmp_path_factory):
    if not (program := shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")):
        pytest.skip("This test runs a real Alertmanager, which Debian packages as prometheus-alertmanager.")
    manager = Alertmanager(program, tmp_path_factory.mktemp("alertmanager"))
    yield manager
    manager.stop()
    manager.client.close()
    manager.webhook.stop()
