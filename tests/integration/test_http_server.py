"""The server with no token, its start and stop, and Redis going away."""

import asyncio
import contextlib
import importlib
import json
import socket
import sys

import httpx2
import psutil
import pytest
from fastapi import Request
from hypothesis import given
from hypothesis import strategies as st

import redraft.web
from redraft.errors import SettingsError
from redraft.service.admission.parsing import Nesting
from redraft.settings import load_settings
from redraft.web.batches import _is_light
from tests.support.provider import Provider
from tests.support.stack import until
from tests.support.web import Server, begin


@pytest.fixture
def ask(shared):
    """One request to create_app's application, under a server of the test's own."""

    def asking(path, headers=None, peer="127.0.0.1"):
        app = redraft.web.create_app(load_settings({"REDRAFT_REDIS_URL": shared.url}))
        transport = httpx2.ASGITransport(app, client=(peer, 50_000))

        async def once():
            async with (
                app.router.lifespan_context(app),
                httpx2.AsyncClient(transport=transport) as http,
            ):
                return await http.get(f"http://localhost:8000{path}", headers=headers)

        return asyncio.run(once())

    return asking


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "127.0.0.1:9"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "http://localhost:8000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
    ids=str,
)
def test_with_no_token_a_foreign_host_or_origin_is_refused(ask, headers, status):
    assert ask("/v1/runs", headers).status_code == status


def test_with_no_token_another_machine_is_refused_whatever_serves_the_application(ask):
    assert ask("/v1/runs", peer="192.0.2.7").status_code == 403


def test_a_fault_is_a_500_of_the_usual_shape_and_its_message_is_not_logged(
    ask, monkeypatch, caplog
):
    async def broken(*_, **__):
        raise KeyError("PRIVATE")

    monkeypatch.setattr("redraft.client.AsyncClient.runs", broken)
    answer = ask("/v1/runs")
    assert (answer.status_code, answer.json()["code"]) == (500, "internal_error")
    assert "KeyError" in caplog.text
    assert "PRIVATE" not in caplog.text + answer.text


def test_with_no_teams_a_scrape_does_not_read_the_months_usage(ask, monkeypatch):
    monkeypatch.delattr("redraft.client.Client.usage")
    assert ask("/metrics").status_code == 200


@pytest.mark.parametrize(
    ("headers", "light"),
    [
        ([(b"content-length", b"100")], True),
        ([(b"content-length", b"60000")], False),
        ([(b"transfer-encoding", b"chunked")], False),
        ([], False),  # as HTTP/2 streams a body
    ],
)
def test_only_a_body_known_to_be_small_is_read_in_the_servers_own_process(headers, light):
    assert _is_light(Request({"type": "http", "headers": headers})) is light


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_listening_beyond_loopback_needs_a_token(host, monkeypatch):
    monkeypatch.setattr("redraft.web.app._listen", lambda *_: pytest.fail("it listened"))
    with pytest.raises(SettingsError, match="REDRAFT_API_TOKEN"):
        redraft.web.serve(load_settings({}), host)


def test_a_port_in_use_is_one_clear_message():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(SettingsError, match="in use"),
    ):
        redraft.web.serve(load_settings({}), port=taken.getsockname()[1])


def test_a_missing_extra_names_its_install_command(monkeypatch):
    for name in ("redraft.web", "redraft.web.app"):
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(SettingsError, match=r"\[server\]"):
        importlib.import_module("redraft.web")


def test_waits_outlast_a_redis_restart_and_sigterm_ends_them_cleanly(fleet):
    with Server(fleet.url, fleet.folder) as server:
        first, second = (
            server.http.post("/v1/runs", json={"task": "A"}).headers["Location"] for _ in range(2)
        )
        stream = begin(server, "GET", f"{first}/events").getresponse()
        assert stream.readline() == b"id: 1\n"
        fleet.redis.kill()
        for answer in (
            server.http.post("/v1/runs", json={"task": "A"}),
            server.http.get("/healthz"),
        ):
            assert (answer.status_code, answer.json()["code"]) == (503, "unavailable")
        assert str(fleet.redis.port) not in answer.text
        fleet.redis.start()
        server.http.post(f"{first}/cancel").raise_for_status()
        assert b"event: run.ended" in stream.read()

        poll = begin(server, "GET", f"{second}?wait=3600")
        stream = begin(server, "GET", f"{second}/events").getresponse()
        assert stream.readline() == b"id: 1\n"
        assert server.stop() == 0
        # Had the grace period run out, both would have been cut off instead.
        assert json.load(poll.getresponse())["status"] == "queued"
        assert b"run.created" in stream.read()


def test_with_no_redis_url_the_server_brings_the_embedded_stack_and_takes_it_away(tmp_path):
    rows = [{"task": letter * 40_000} for letter in "ab"]  # enough for a process of its own
    with (
        Provider() as provider,
        Server(None, tmp_path, REDRAFT_DATA_DIR=tmp_path, **provider.env) as server,
    ):
        provider.script(writer=["one"])
        server.http.post("/v1/batches", json={"batch_id": "b", "recipe": {}, "rows": rows})
        assert server.http.get("/v1/runs/b:2?wait=60").json()["output"] == "one"
        started = psutil.Process(server.process.pid).children(recursive=True)
        assert server.stop() == 0
    assert started
    until(lambda: not any(map(is_alive, started)))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def depth_of(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


tricky = st.text('\\"[]{}é', max_size=6)
values = st.recursive(
    tricky, lambda inner: st.lists(inner) | st.dictionaries(tricky, inner), max_leaves=8
)


@given(values, st.integers(1, 7))
def test_depth_is_measured_rightly_wherever_the_body_is_cut(value, size):
    body, nesting = json.dumps(value).encode(), Nesting()
    deepest = max(nesting.deepest(body[at : at + size]) for at in range(0, len(body), size))
    assert deepest == depth_of(value)
