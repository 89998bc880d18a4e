"""TCP, TLS and socket URLs, with passwords, for the client and both ways of starting a worker."""

import json
import shutil
import subprocess
import sys
import tempfile
from urllib.parse import quote

import kombu
import pytest
from celery import Celery

from redraft import Client, SettingsError, Unavailable
from redraft.settings import load_settings
from redraft.store.address import parse_address
from redraft.workers.application import _configuration
from tests.support.faults import ONE_CALL, message, push
from tests.support.provider import Provider
from tests.support.stack import RedisServer, Worker, free_port, server_binary, until

TELLTALE = "hunter2"
PASSWORD = f"{TELLTALE} @/?#%:+é"
ESCAPED = quote(PASSWORD, safe="")
COMMANDS = {
    "python": [sys.executable, "-m", "redraft.workers"],
    "celery": [sys.executable, "-m", "celery", "-A", "redraft.workers", "worker"],
}


@pytest.fixture(scope="module")
def server():
    # Not pytest's folder: a socket's path may have only about 100 bytes.
    with tempfile.TemporaryDirectory() as folder:
        made = RedisServer(folder, "--unixsocket", f"{folder}/redis socket")
        made.client.execute_command(
            "ACL", "SETUSER", "app", "on", f">{PASSWORD}", "~*", "&*", "+@all"
        )
        made.client.config_set("requirepass", PASSWORD)
        yield made
        made.close()


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    for name in ("server", "stranger"):
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem"
        names = ["-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    options = ["--tls-port", str(port), "--tls-auth-clients", "no", "--requirepass", PASSWORD]
    options += ["--tls-cert-file", "server.pem", "--tls-key-file", "server.key"]
    for binary in filter(None, (server_binary(), shutil.which("redis-server"))):
        try:
            made = RedisServer(folder, *options, binary=binary)
        except AssertionError:  # built without TLS
            continue
        made.tls_url = f"rediss://:{ESCAPED}@127.0.0.1:{port}/3?ssl_ca_certs={folder}/server.pem"
        yield made
        made.close()
        return
    pytest.skip("needs a Redis server that was built with TLS")


@pytest.fixture
def url(request):
    if request.param == "tls":
        return request.getfixturevalue("tls").tls_url
    server = request.getfixturevalue("server")
    return {
        "tcp": f"redis://app:{ESCAPED}@127.0.0.1:{server.port}/1",
        "query": f"redis://127.0.0.1:{server.port}?db=4&password={ESCAPED}",
        "socket": f"unix://:{ESCAPED}@{quote(str(server.folder))}/redis%20socket?db=2",
    }[request.param]


@pytest.mark.parametrize(
    ("url", "command"),
    [
        ("tcp", "python"),
        ("query", "celery"),
        ("tls", "python"),
        ("tls", "celery"),
        ("socket", "python"),
        ("socket", "celery"),
    ],
    indirect=["url"],
)
def test_each_kind_of_url_works_and_its_password_is_never_shown(url, command, tmp_path):
    with Provider() as provider, Client(url) as client:
        provider.script(writer=["Done"])
        worker = Worker(url, tmp_path, provider.env, command=COMMANDS[command])
        try:
            assert client.submit("Write", recipe=ONE_CALL).result(60).output == "Done"
            redis = client._store.connection.client
            push(redis, message(args=[{"task": "Write", "recipe": ONE_CALL}], id=command))
            answer = until(lambda: redis.get(f"celery-task-meta-{command}"))
            assert json.loads(answer)["result"]["output"] == "Done"
            with Celery(broker=parse_address(url).celery, set_as_current=False) as app:
                asked = app.control.inspect(timeout=30, limit=1)
                shown = [asked.stats(), asked.conf(), asked.report()]  # as Flower does
            assert all(shown) and TELLTALE not in str(shown)
            assert TELLTALE not in client.status().model_dump_json()
            assert worker.stop() == 0
        finally:
            worker.kill()
    assert TELLTALE not in worker.output()


@pytest.mark.parametrize(
    ("old", "new"),
    [("server.pem", "stranger.pem"), ("127.0.0.1", "localhost"), ("?ssl_ca_certs=", None)],
    ids=["another authority", "another name", "no authority given"],
)
def test_a_certificate_that_does_not_verify_is_refused_by_every_connection(tls, old, new):
    url = tls.tls_url.replace(old, new) if new else tls.tls_url.partition(old)[0]
    with Client(url) as client, pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        client.status()
    with Celery(set_as_current=False) as app:
        app.conf.update(_configuration(load_settings({}), parse_address(url).celery))
        with pytest.raises(kombu.exceptions.OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
            app.connection_for_read().ensure_connection(max_retries=0)
        with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
            app.backend.client.ping()


def test_a_wrong_password_stops_a_worker_with_one_clear_line(server, tmp_path):
    url = f"redis://:{TELLTALE}@127.0.0.1:{server.port}/0"
    with Client(url) as client, pytest.raises(Unavailable, match="refused the user name") as error:
        client.submit("Write")
    assert TELLTALE not in str(error.value)
    with Provider() as provider:
        worker = Worker(url, tmp_path, provider.env, wait=False)
        try:
            assert worker.process.wait(100) == 2
        finally:
            worker.kill()
    assert worker.output().splitlines()[-1] == f"redraft: {error.value}"
    assert "Traceback" not in worker.output()


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2#x@127.0.0.1:1/0",
        "redis://:hunter2/x@127.0.0.1:1/0",
        "redis://:12/hunter2@127.0.0.1:1/0",
        "redis://:hunter2?x@127.0.0.1:1/0",
        "redis://:hunter2[x@127.0.0.1:1/0",
        "redis://:hunter2@127.0.0.1:1/one",
        "redis://127.0.0.1:1/0?hunter2=1",
        "redis://:hunter2@127.0.0.1:1/0?ssl_cert_reqs=required",
        "rediss://:hunter2@127.0.0.1:1/0?ssl_cert_reqs=maybe",
        "unix://:x/hunter2@/absent/socket",
        "unix://:hunter2@absent/socket",
        "amqp://:hunter2@127.0.0.1:1",
        "hunter2@127.0.0.1:1",
    ],
)
def test_a_url_that_cannot_work_is_refused_without_being_quoted(url):
    with pytest.raises(SettingsError, match="REDRAFT_REDIS_URL") as error:
        Client(url)
    assert TELLTALE not in str(error.value)
