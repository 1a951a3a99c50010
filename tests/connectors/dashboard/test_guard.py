import socket

import httpx
import pytest

from nodewake.connectors.dashboard.site import open_site
from nodewake.connectors.listener import Listener
from nodewake.models.errors import InputError

TOKEN = "0123456789abcdef:x"
PATHS = ["/", "/app.js", "/plotly.js", "/metrics", "/api/overview", "/api/alerts.csv", "/api/alert.schema.json"]


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("NODEWAKE_TOKEN", raising=False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "example.org", "localhost.example.org"])
def test_any_address_but_loopback_needs_a_token(host, monkeypatch):
    with pytest.raises(InputError, match="needs a token"):
        Listener.at(host, 1)
    monkeypatch.setenv("NODEWAKE_TOKEN", TOKEN)
    assert Listener.at(host, 1).token == TOKEN
    assert TOKEN not in repr(Listener.at(host, 1))


def test_a_token_file_is_read_as_editors_save_it_and_a_weak_one_is_refused(tmp_path):
    (path := tmp_path / "token").write_text(f"{TOKEN}\r\n", encoding="utf-8-sig")
    assert Listener.at("::1", 1, path).token == TOKEN
    for weak in ("", "secret", f"{TOKEN}\n{TOKEN}"):
        path.write_text(weak)
        with pytest.raises(InputError, match="16 or more"):
            Listener.at("::1", 1, path)


def test_with_a_token_only_the_health_checks_are_open(serve, town):
    served = serve(TOKEN)
    client, id = served.client, served.raise_alert(town.alert())
    served.problems.append("kafka://inside:9092/t: the broker does not answer")
    for wrong in ("", "Bearer", "Bearer wrong", f"Digest {TOKEN}", "Basic !", "Basic Og==", b"Bearer \xff"):
        assert {client.get(path, headers={"Authorization": wrong}).status_code for path in PATHS} == {401}
    assert served.act(id, "resolve").status_code == 401
    assert (client.get("/healthz").status_code, client.get("/readyz").json()) == (200, {"ready": False})
    for path in PATHS:
        assert client.get(path, headers={"Authorization": f"Bearer {TOKEN}", "Host": "room.example.org"}).is_success
    assert "nodewake_ready 0.0" in client.get("/metrics", auth=("", TOKEN)).text
    assert client.get("/readyz", auth=("anyone", TOKEN)).json()["problems"] == served.problems


@pytest.mark.parametrize("host", ["example.org", "127.0.0.1.example.org:8470", "example.org:80", "[::1", ""])
def test_without_a_token_no_other_name_reaches_it(served, host):
    assert {served.client.get(path, headers={"Host": host}).status_code for path in [*PATHS, "/readyz"]} == {403}


@pytest.mark.parametrize("host", ["localhost:9000", "LOCALHOST", "[::1]:8470", "127.0.0.2"])
def test_a_tunnel_to_loopback_reaches_it(served, host):
    assert served.client.get("/api/overview", headers={"Host": host, "Origin": f"http://{host}"}).is_success


@pytest.mark.parametrize("origin", ["https://example.org", "null", "http://127.0.0.1:1", "http://127.0.0.1"])
def test_another_origin_can_neither_read_nor_change(served, town, origin):
    id = served.raise_alert(town.alert())
    served.client.headers["Origin"] = origin
    assert (served.client.get("/api/alerts").status_code, served.act(id, "resolve").status_code) == (403, 403)
    assert served.desk.history.get(id)["status"] == "firing"


def test_an_action_must_be_small_json(served):
    post = served.client.post
    assert post("/api/actions", content="{}", headers={"Content-Type": "text/plain"}).status_code == 415
    assert post("/api/actions", json={"ids": ["x" * 2**20]}).status_code == 413
    for body in (b"\xff", b'{"do": {"x": ' + b"[" * 100_000):
        assert post("/api/actions", content=body, headers={"Content-Type": "application/json"}).status_code == 400
    assert served.act("nothing", "acknowledge").status_code == 404


def test_it_answers_while_it_starts_and_steps_aside_from_a_taken_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        usual = taken.getsockname()
        with (
            pytest.raises(InputError, match="Cannot listen"),
            open_site(Listener.beside(f"127.0.0.1:{usual[1]}"), list),
        ):
            pass
        with open_site(Listener.beside(None, usual), list) as site:
            answers = [httpx.get(site.address + path, trust_env=False) for path in ("/", "/readyz", "/api/overview")]
    assert [answer.status_code for answer in answers] == [200, 503, 503]
