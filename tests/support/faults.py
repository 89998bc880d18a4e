"""What the tests and benchmarks of a fleet share: bad messages, and checks on what is left."""

import base64
import json
import signal
import socket
import threading
import uuid
from contextlib import contextmanager, suppress
from functools import partial

from redraft.schemas.state import INTERACTIVE, LANES
from redraft.store import keys, migration
from tests.support.provider import Gate, text
from tests.support.stack import until

ONE_CALL = {"name": "plain", "writer": {"instructions": "Write."}}
"""A recipe whose run is one step."""

LASTING = {keys.CATALOG, keys.WORKERS, keys.TOTALS, keys.SWEEP, keys.DEAD_LETTERS}
LASTING |= {keys.OFFERS, keys.OFFERS_SEEN, keys.FORMAT, keys.LEDGERS, migration.OLD_CATALOG}
"""The keys that belong to no run, and are bounded."""


PLUGIN = """
import os, signal, time
from redraft.checks import CheckType
from pydantic import model_validator

class Kills(CheckType):
    def describe(self):
        return "Anything."
    def run(self, text):
        os.kill(os.getpid(), signal.SIGKILL)

class Slow(Kills):
    @model_validator(mode="after")
    def _read(self):
        time.sleep(float(os.environ.pop("SLOW_ONCE", 0)))
        return self
    def run(self, text):
        return None

class KillsAtOnce(Kills):
    @model_validator(mode="after")
    def _read(self):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def with_plugin(folder):
    """For a worker: the check `kills` ends its process when run, and `at_once` when read."""
    info = folder / "site" / "fatal-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: fatal\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[redraft.checks]\nkills=fatal:Kills\nat_once=fatal:KillsAtOnce\nslow=fatal:Slow"
    )
    (info.parent / "fatal.py").write_text(PLUGIN)
    return {"PYTHONPATH": info.parent}


def message(task="redraft.submit", args=(), kwargs=None, *, body=None, **headers):
    """A Celery message as a producer in any language would put it on Redis."""
    if not isinstance(body, bytes):
        body = json.dumps([args, kwargs or {}, {}] if body is None else body).encode()
    return {
        "body": base64.b64encode(body).decode(),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {"task": task, "id": uuid.uuid4().hex, **headers},
        "properties": {
            "body_encoding": "base64",
            "delivery_tag": uuid.uuid4().hex,
            "delivery_info": {"exchange": "", "routing_key": "redraft"},
        },
    }


def changed(original, path, *value):
    """A copy with the field at a dotted path set to the value, or without it."""
    copy = holder = json.loads(json.dumps(original))
    *parents, name = path.split(".")
    for parent in parents:
        holder = holder[parent]
    if value:
        holder[name] = value[0]
    else:
        del holder[name]
    return copy


def junk(secret="junk"):
    """By name, messages that each belong in the dead-letter list."""

    def submit(**options):
        return message(args=[{"task": secret}], **options)

    step = {"run_id": "nobody", "iteration": 1, "step": 1, "ticket": 0, "format": 1}
    return {
        "not JSON": secret.encode(),
        "not UTF-8": b"\xff\xfe" + secret.encode(),
        "empty": b"",
        "nested too deep": b"[" * 5_000,
        "an array": [secret],
        "null": None,
        "a bare request": {"task": secret},
        "no headers": changed(submit(), "headers"),
        "no id": changed(submit(), "headers.id"),
        "an id that is a list": submit(id=[secret]),
        "a task that is a list": message([secret]),
        "no body": changed(submit(), "body"),
        "no properties": changed(submit(), "properties"),
        "no delivery tag": changed(submit(), "properties.delivery_tag"),
        "a numeric delivery tag": changed(submit(), "properties.delivery_tag", 7),
        "no delivery info": changed(submit(), "properties.delivery_info"),
        "bad base64": changed(submit(), "body", "a"),
        "pickle": changed(submit(), "content-type", "application/x-python-serialize"),
        "a body that is not JSON": message(body=secret.encode()),
        "a body that is an object": message(body={"task": secret}),
        "a body of two parts": message(body=[[secret], {}]),
        "arguments that are text": message(body=[secret, {}, {}]),
        "options that are text": message(body=[[], {}, secret]),
        "a bad ETA": submit(eta=secret),
        "a bad time limit": submit(timelimit=secret),
        "an unknown task": message("redraft.sbumit", [{"task": secret}]),
        "a step with no arguments": message("redraft.draft"),
        "a step with wrong types": message("redraft.draft", kwargs={**step, "step": secret}),
        "an unknown format": message("redraft.draft", kwargs={**step, "format": 99}),
    }


def push(client, *messages):
    bodies = [each if isinstance(each, bytes) else json.dumps(each) for each in messages]
    client.lpush(keys.lane(0), *bodies)


def queued(client):
    return sum(client.llen(key(lane)) for lane in LANES for key in (keys.lane, keys.offered))


def leftovers(client):
    """Keys that nothing will ever remove."""
    names = {name.decode() for name in client.scan_iter()} - LASTING
    return sorted(n for n in names if not n.startswith("_kombu.") and client.ttl(n) == -1)


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class Relay:
    """A way to a Redis on loopback whose connections can stop forwarding without being closed, as
    when a firewall forgets them. Give a worker `relay.url`. Later connections work."""

    def __init__(self, port):
        self._port, self._sockets, self._silent = port, [], set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        self.swallow = None
        """Bytes. The next reply that holds them is lost, and silences every connection."""
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        self._silent.update(self._sockets)

    def close(self):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    far = socket.create_connection(("127.0.0.1", self._port))
                except OSError:
                    near.close()
                    continue
                self._sockets += near, far
                for way in ((near, far, False), (far, near, True)):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._forward, args=way, daemon=True).start()

    def _forward(self, source, sink, replies):
        with suppress(OSError):
            while data := source.recv(65536):
                if replies and (wanted := self.swallow) and wanted in data:
                    self.swallow = None
                    self.silence()
                if source not in self._silent:
                    sink.sendall(data)
        if source not in self._silent:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)


def hold_calls(fleet, count, **options):
    """Start runs of one step, and return them with the gate at which their calls are held."""
    gate = Gate()
    fleet.provider.script(writer=[text("held").held(gate)])
    runs = [fleet.client.submit("Wait", recipe=ONE_CALL, **options) for _ in range(count)]
    gate.wait(count)
    fleet.provider.script(writer=["prompt"])
    return runs, gate


def assert_slots(fleet, count):
    """The fleet makes this many calls at once, and takes no more work than that."""
    runs, gate = hold_calls(fleet, count)
    try:
        runs.append(extra := fleet.client.submit("One too many", recipe=ONE_CALL))
        assert extra.wait(0.2).status == "queued"
        # Not the queue's length: an earlier run's last step may be waiting there too.
        waiting = partial(fleet.redis.client.lrange, keys.lane(INTERACTIVE), 0, -1)
        until(lambda: sum(extra.id.encode() in each for each in waiting()) == 1, 10)
    finally:
        gate.release()
    assert {run.result(60).status for run in runs} == {"success"}
    until(lambda: not queued(fleet.redis.client))
