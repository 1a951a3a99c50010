"""Receivers that fail."""

import json
import logging
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from base64 import b64decode
from contextlib import suppress
from email.utils import formatdate

import pytest

from nodewake.connectors.alerts import http_client, streams
from nodewake.connectors.alerts.actions import Resolve
from nodewake.connectors.alerts.addresses import WebhookAddress
from nodewake.connectors.alerts.desk import Route
from nodewake.connectors.kafka import clients
from nodewake.connectors.kafka.address import KafkaAddress


@pytest.fixture
def problem(eventually):
    return lambda desk: eventually(lambda: desk.receivers()[0].problem)


def test_messages_wait_across_a_restart_and_faults_go_first(open_desk, webhook, make, eventually, problem, caplog):
    caplog.set_level(logging.INFO)
    webhook.stop()
    a, b, fault = make.sensor("a"), make.sensor("b"), make.fault()
    with open_desk(webhook.address) as desk:
        desk.take(a, a2 := make.resolved(a), b, fault)
        assert "Cannot connect" in problem(desk)
    caplog.clear()
    with open_desk(webhook.address) as desk:
        eventually(lambda: desk.receivers()[0].failures >= 4)
        assert desk.receivers()[0].waiting == 4
        assert desk.receivers()[0].oldest_s > 0
        webhook.start()
        assert webhook.wait_for(4) == [fault, a, a2, b]
        eventually(desk.is_drained)
    assert (desk.receivers()[0].problem, desk.receivers()[0].oldest_s) == (None, 0)
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]


@pytest.mark.parametrize("kind", ["fault", "sensor"])
@pytest.mark.parametrize("status", [400, 500, 503])
def test_a_message_that_is_never_accepted_holds_up_only_its_alert(open_desk, webhook, make, eventually, status, kind):
    bad, others = getattr(make, kind)(), [make.sensor(str(number)) for number in range(5)]
    webhook.answer = lambda message: status if message == bad else 200
    with open_desk(webhook.address) as desk:
        desk.take(bad, end := make.resolved(bad), *others)
        assert webhook.wait_for(5) == others
        eventually(lambda: desk.receivers()[0].waiting == 2)
        assert str(status) in desk.receivers()[0].problem
        webhook.answer = lambda message: 204
        assert webhook.wait_for(7)[5:] == [bad, end]
        eventually(lambda: not desk.receivers()[0].problem)


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_heeded(open_desk, webhook, make, header):
    webhook.answer = lambda message: 200 if webhook.requests else (429, {"Retry-After": header()})
    with open_desk(webhook.address) as desk:
        desk.take(make.sensor("a"), make.sensor("b"))
        webhook.wait_for(2)
    assert webhook.requests[1].time_s - webhook.requests[0].time_s > 0.9


def test_a_redirect_is_not_followed(open_desk, new_webhook, make, problem):
    moved, elsewhere = new_webhook(), new_webhook()
    moved.answer = lambda message: (307, {"Location": elsewhere.url})
    with open_desk(moved.address) as desk:
        desk.take(make.fault())
        assert problem(desk) == "It answered 307 Temporary Redirect."
    assert elsewhere.requests == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="The certificate is made by openssl.")
def test_a_certificate_is_verified(open_desk, webhook, make, problem, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    webhook.stop()
    webhook.start(tls)
    address = WebhookAddress.parse(webhook.url.replace("http", "https"))
    with open_desk(address) as desk:
        desk.take(fault := make.fault())
        assert "certificate verify failed" in problem(desk)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with open_desk(address):
        assert webhook.wait_for(1) == [fault]


def test_a_receiver_that_hangs_delays_neither_others_nor_leaving(open_desk, new_webhook, make):
    hanging, well, reached, released = new_webhook(), new_webhook(), threading.Event(), threading.Event()
    hanging.answer = lambda message: reached.set() or (released.wait(30) and 200)
    with open_desk(hanging.address, well.address) as desk:
        desk.take(first := make.fault(2))
        assert reached.wait(30)
        desk.take(second := make.fault(1))
        assert well.wait_for(2) == [first, second]
    assert [(receiver.waiting, receiver.failures) for receiver in desk.receivers()] == [(2, 0), (0, 0)]
    released.set()
    with open_desk(hanging.address):
        assert hanging.wait_for(2) == [first, second]


def test_no_answer_in_time_is_a_failure(open_desk, webhook, make, problem, monkeypatch):
    monkeypatch.setattr(http_client, "TIMEOUT_S", 0.1)
    webhook.answer = lambda message: time.sleep(0.5) or 200
    with open_desk(webhook.address) as desk:
        desk.take(make.fault())
        assert problem(desk) == "No answer within 0.1 s."


@pytest.mark.parametrize(("start", "is_taken"), [(b"X-Slow: ", False), (b"Content-Length: 9999\r\n\r\n", True)])
def test_an_answer_that_trickles_is_cut_off(open_desk, make, problem, eventually, monkeypatch, start, is_taken):
    monkeypatch.setattr(http_client, "TIMEOUT_S", 0.3)

    def trickle():
        with server.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\n" + start)
            while connection.send(b"."):
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        with open_desk(WebhookAddress.parse(f"http://127.0.0.1:{server.getsockname()[1]}")) as desk:
            desk.take(make.fault())
            assert eventually(desk.is_drained) if is_taken else problem(desk) == "No answer within 0.3 s."


def test_a_proxy_is_used_except_for_loopback(open_desk, new_webhook, make, monkeypatch):
    proxy, near = new_webhook(), new_webhook()
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", "")
    with open_desk(near.address, WebhookAddress.parse("http://far.invalid/hook")) as desk:
        desk.take(fault := make.fault())
        assert near.wait_for(1) == proxy.wait_for(1) == [fault]
    assert [request.path for request in proxy.requests] == ["http://far.invalid/hook"]


def test_a_fault_that_failed_once_does_not_wait_behind_a_storm(open_desk, webhook, make):
    webhook.answer = lambda message: 200 if webhook.requests else 503
    with open_desk(webhook.address) as desk:
        desk.take(fault := make.fault(), *(make.sensor(str(number)) for number in range(20)))
        assert webhook.wait_for(21)[0] == fault


def test_secrets_are_sent_and_go_nowhere_else(open_desk, webhook, make, problem, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    address = WebhookAddress.parse(f"http://me:secret%401@127.0.0.1:{webhook.port}/secret2?key=secret3")
    webhook.answer = lambda message: 401
    with open_desk(address) as desk:
        desk.take(make.fault())
        problem(desk)
        shown = f"{desk.receivers()} {Route(address)} {address}"
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("alerts.db*") if path.is_file())
    assert webhook.requests[0].path == "/secret2?key=secret3"
    assert b64decode(webhook.requests[0].headers["Authorization"].split()[1]) == b"me:secret@1"
    assert f"http://127.0.0.1:{webhook.port}" in caplog.text
    assert "secret" not in shown + caplog.text + stored.decode("latin-1")


def test_receivers_on_one_host_keep_their_own_messages(open_desk, webhook, make, eventually):
    a, b, new_b = (WebhookAddress.parse(webhook.url + path) for path in ("/a", "/b", "/new"))
    webhook.stop()
    with open_desk(a) as desk:
        desk.take(first := make.fault(2))
    with open_desk(b, a, a) as desk:
        desk.take(second := make.fault(1))
        assert [(receiver.name, receiver.waiting) for receiver in desk.receivers()] == [(f"{a} #2", 1), (str(a), 2)]
    webhook.start()
    with open_desk(new_b, a) as desk:
        eventually(desk.is_drained)
    sent = {(request.path, request.message["id"]) for request in webhook.requests}
    assert sent == {("/hook/a", first["id"]), ("/hook/a", second["id"]), ("/hook/new", second["id"])}


@pytest.mark.parametrize("url", ["http://127.0.0.1:{port}/{name}@example.org", "http://{name}:pw@127.0.0.1:{port}/"])
def test_receivers_that_differ_only_before_an_at_sign_may_change_places(open_desk, webhook, make, url):
    a, b = (WebhookAddress.parse(url.format(port=webhook.port, name=name)) for name in "ab")
    webhook.stop()
    with open_desk(a) as desk:
        desk.take(make.fault())
    assert [receiver.waiting for receiver in open_desk(b, a).receivers()] == [0, 1]


def test_a_file_that_cannot_be_written_is_tried_again(open_desk, make, problem, eventually, tmp_path):
    (path := tmp_path / "alerts.jsonl").mkdir()
    with open_desk(path) as desk:
        desk.receive(json.dumps(fault := make.fault(), indent=2).encode())
        assert "Is a directory" in problem(desk)
        path.rmdir()
        eventually(desk.is_drained)
    assert [*map(json.loads, path.read_text().splitlines())] == [fault]


def test_a_broker_that_is_down_delays_only_its_route(open_desk, webhook, make, problem, free_port, monkeypatch):
    monkeypatch.setattr(clients, "CONNECT_TIMEOUT_S", 0.2)
    with open_desk(KafkaAddress(f"127.0.0.1:{free_port}", "alerts"), webhook.address) as desk:
        desk.take(fault := make.fault())
        assert webhook.wait_for(1) == [fault]
        assert "No Kafka broker answers" in problem(desk)


def test_a_broker_that_stops_answering_is_soon_a_problem(open_desk, broker, make, problem, eventually, monkeypatch):
    monkeypatch.setattr(streams, "TIMEOUT_S", 1)
    with open_desk(topic := broker.topic()) as desk:
        desk.take(make.fault(2))
        eventually(desk.is_drained)
        broker.process.send_signal(signal.SIGSTOP)
        try:
            desk.take(make.fault(1))
            assert "timed out" in problem(desk)
        finally:
            broker.process.send_signal(signal.SIGCONT)
        eventually(desk.is_drained)
    assert len({record.key for record in broker.read(topic, 2)}) == 2


def test_topics_get_keyed_messages_and_one_too_large_blocks_no_other(open_desk, broker, make, eventually):
    everything, ours = broker.topic(**{"max.message.bytes": "5000"}), broker.topic()
    large, fault = make.fault(9000, evidence={"text": "x" * 9000}), make.fault(8000)
    with open_desk(everything, Route(ours, operators_only=True)) as desk:
        desk.take(large, fault)
        desk.act([fault["id"]], Resolve())
        eventually(lambda: [receiver.waiting for receiver in desk.receivers()] == [1, 0])
        assert "too large" in desk.receivers()[0].problem
    [resolution] = broker.read(ours, 1)
    assert (resolution.key.decode(), json.loads(resolution.value)["resolved_by"]) == (fault["id"], "operator")
    assert {json.loads(record.value)["revision"] for record in broker.read(everything, 2)} == {1, 1_000_000}
