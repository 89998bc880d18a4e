"""The deadline, the connections, certificates and proxies."""

import gzip
import ipaddress
import json
import os
import select
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from redraft.errors import CallFailed
from redraft.models import network
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.schemas.calls import ModelCall, UserTurn
from redraft.settings import Settings
from tests.support import provider as say
from tests.support.stack import until

UNTIL_CLOSE = {"Content-Length": None, "Connection": "close"}


@pytest.fixture
def server():
    with say.Provider() as provider:
        yield provider


@contextmanager
def asking(server, seconds=60, model=None, **env):
    env = {name: value for name, value in (server.env | env).items() if value}
    settings = Settings(env=env, call_timeout_seconds=seconds)
    # A worker puts its settings' variables in its environment too.
    with patch.dict(os.environ, env, clear=True), closing(Models(300)) as models:
        target = resolve(settings, model)
        yield (
            lambda text="Hi": models.call(target, ModelCall(turns=[UserTurn(text=text)])).turn.text
        )


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1)
    builder = builder.not_valid_before(now - timedelta(1)).not_valid_after(now + timedelta(1))
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "test.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(signed.public_bytes(pem) + private)
    return str(path)


@pytest.mark.parametrize("model", [None, "openai:m"])
@pytest.mark.parametrize(
    "slow",
    [
        say.text("late").after(600),
        say.text("late" * 9_999).dripped(0.02),
        say.text("late" * 9_999, headers=UNTIL_CLOSE).dripped(0.02),
        say.text("late", headers={"Padding": "x" * 9_999}).dripped(0.02, headers=True),
    ],
    ids=["silence", "body", "body of no length", "headers"],
)
def test_a_slow_reply_ends_at_the_deadline(server, model, slow):
    server.script(writer=[slow])
    with (
        asking(server, 0.2, model) as ask,
        pytest.raises(CallFailed, match=r"timed out after 0\.2"),
    ):
        ask()


def test_a_slow_lookup_ends_at_the_deadline_and_its_request_is_never_sent(server, monkeypatch):
    look_up, answered, threads = socket.getaddrinfo, threading.Event(), []

    def slowly(*arguments):
        threads.append(threading.current_thread())
        answered.wait(60)
        return look_up(*arguments)

    monkeypatch.setattr(socket, "getaddrinfo", slowly)
    with asking(server, 0.2) as ask:
        with pytest.raises(CallFailed, match="timed out"):
            ask()
        until(lambda: threads)
    answered.set()
    threads[0].join(60)
    assert not threads[0].is_alive() and not server.requests


def test_a_timeout_harms_no_later_call(server):
    server.script(writer=[say.text("late").after(600), "next"])
    with asking(server, 2) as ask:
        with pytest.raises(CallFailed, match="timed out"):
            ask()
        assert ask() == "next"


def test_300_calls_at_once_each_get_their_own_reply_and_connections_are_reused(server):
    gate = say.Gate()
    server.script(lambda request: say.text(request.turns[0]).held(gate))
    texts = [str(number) for number in range(600)]
    with asking(server) as ask, ThreadPoolExecutor(300) as threads:
        replies = threads.map(ask, texts)
        gate.wait(300)
        gate.release()
        assert list(replies) == texts
    assert len({request.connection for request in server.requests}) == 300


def test_a_connection_that_the_server_closed_is_not_used_again(server):
    server.script(writer=[say.text("one", headers=UNTIL_CLOSE), "two"])
    with asking(server) as ask:
        assert [ask(), ask()] == ["one", "two"]


@pytest.mark.parametrize("headers", [{}, UNTIL_CLOSE])
def test_an_enormous_reply_is_refused(server, monkeypatch, headers):
    monkeypatch.setattr(network, "MAX_REPLY_BYTES", 1_000)
    server.script(writer=[say.text("x" * 2_000, headers=headers)])
    with asking(server) as ask, pytest.raises(CallFailed, match="the reply is over"):
        ask()


def test_a_body_shorter_than_promised_is_a_failed_connection(server):
    server.script(writer=[say.text("Hi", headers={"Content-Length": 9_999, "Connection": "close"})])
    with asking(server) as ask, pytest.raises(CallFailed, match="connection"):
        ask()


def test_a_compressed_chunked_reply_is_read(server):
    body = gzip.compress(json.dumps({"choices": [{"message": {"content": "Hi"}}]}).encode())
    headers = {"Content-Length": None, "Transfer-Encoding": "chunked", "Content-Encoding": "gzip"}
    server.script(writer=[say.raw(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body), headers=headers)])
    with asking(server, model="openai:m") as ask:
        assert [ask(), ask()] == ["Hi", "Hi"]
    assert server.requests[0].connection == server.requests[1].connection


def test_https_checks_the_certificate_and_keeps_the_deadline(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with say.Provider(context) as server:
        server.script(writer=["one", "two", say.text("late" * 9_999).dripped(0.02)])
        with asking(server) as ask, pytest.raises(CallFailed, match="SSL_CERT_FILE"):
            ask()
        with asking(server, SSL_CERT_FILE=certificate) as ask:
            assert [ask(), ask()] == ["one", "two"]
        assert server.requests[0].connection == server.requests[1].connection
        with (
            asking(server, 0.3, SSL_CERT_FILE=certificate) as ask,
            pytest.raises(CallFailed, match="timed out"),
        ):
            ask()


def test_a_proxy_is_used_unless_bypassed_and_keeps_the_deadline(server):
    with say.Provider() as proxy:
        server.script(writer=["direct"])
        proxy.script(writer=["proxied", replace(say.text("late" * 9_999), drip=0.02)])
        env = {"HTTP_PROXY": proxy.url.replace("//", "//user:pass@")}
        with asking(server, **env) as ask:
            assert ask() == "direct"
        with asking(server, no_proxy="", **env) as ask:
            assert ask() == "proxied"
        assert proxy.requests[0].path.startswith(server.url)
        assert proxy.requests[0].headers["proxy-authorization"] == "Basic dXNlcjpwYXNz"
        with (
            asking(server, 0.3, no_proxy="", **env) as ask,
            pytest.raises(CallFailed, match="timed"),
        ):
            ask()


def test_https_goes_through_a_proxys_tunnel_and_keeps_the_deadline(certificate):
    def tunnel(listener, port):
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
            asked = near.recv(9_999)
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with suppress(OSError):
                while data := (side := select.select([near, far], [], [])[0][0]).recv(9_999):
                    (far if side is near else near).sendall(data)
            return asked

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with (
        say.Provider(context) as server,
        socket.create_server(("127.0.0.1", 0)) as listener,
        ThreadPoolExecutor(1) as thread,
    ):
        listener.settimeout(60)
        server.script(writer=["one", say.text("late" * 9_999).dripped(0.02)])
        asked = thread.submit(tunnel, listener, int(server.url.rpartition(":")[2]))
        proxy = f"127.0.0.1:{listener.getsockname()[1]}"
        with asking(server, 2, no_proxy="", https_proxy=proxy, SSL_CERT_FILE=certificate) as ask:
            assert ask() == "one"
            with pytest.raises(CallFailed, match="timed out"):
                ask()
        assert asked.result().startswith(b"CONNECT 127.0.0.1:")


def test_a_base_url_with_no_scheme_is_fatal(server):
    with (
        asking(server, GOOGLE_GEMINI_BASE_URL=server.url.removeprefix("http://")) as ask,
        pytest.raises(CallFailed, match="http://") as raised,
    ):
        ask()
    assert raised.value.failure.kind == "fatal"


@pytest.mark.parametrize("model", [None, "openai:m"])
def test_closing_ends_the_calls_in_flight(server, model):
    gate = say.Gate()
    server.script(writer=[say.text("late").held(gate)])
    with ThreadPoolExecutor(1) as thread:
        with asking(server, 600, model) as ask:
            held = thread.submit(ask)
            gate.wait()
        assert held.exception(60).failure.kind == "transient"


def test_a_process_that_never_closes_its_models_still_exits():
    code = "from redraft.models.pool import *; models = Models(1)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=40)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_socks_proxy_is_used(server):
    def relay(listener):
        with listener.accept()[0] as near:
            near.recv(3)  # the greeting
            near.sendall(b"\5\0")
            asked = near.recv(10)
            place = socket.inet_ntoa(asked[4:8]), int.from_bytes(asked[8:])
            with socket.create_connection(place) as far:
                near.sendall(b"\5\0\0\1" + bytes(6))
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if ready is near else near).sendall(data)
        return place

    server.script(writer=["Hi"])
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        listener.settimeout(60)
        relayed = threads.submit(relay, listener)
        proxy = f"socks5://127.0.0.1:{listener.getsockname()[1]}"
        with asking(server, no_proxy="", ALL_PROXY=proxy) as ask:
            assert ask() == "Hi"
        assert server.url == "http://{}:{}".format(*relayed.result())


@pytest.mark.parametrize("model", [None, "openai:m"])
def test_a_base_urls_query_stays_after_the_path(server, model):
    server.script(writer=["Hi"])
    url = f"{server.url}/openai/deployments/d?api-version=2024-10-21"
    with asking(server, model=model, OPENAI_BASE_URL=url, GOOGLE_GEMINI_BASE_URL=url) as ask:
        assert ask() == "Hi"
    [request] = server.requests
    path, _, query = request.path.partition("?")
    assert path.startswith("/openai/deployments/d/") and query == "api-version=2024-10-21"
    assert request.headers.get("api-key") == (model and say.KEY)


def test_an_unusable_proxy_is_fatal(server):
    with (
        asking(server, HTTP_PROXY="gopher://127.0.0.1:1") as ask,
        pytest.raises(CallFailed, match="proxy or certificate") as raised,
    ):
        ask()
    assert raised.value.failure.kind == "fatal"
