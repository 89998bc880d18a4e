"""What the store relies on from its connection to Redis."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from redraft.errors import Unavailable
from redraft.store.connection import Connection
from tests.support.faults import frozen


@pytest.fixture
def connection(fleet):
    with closing(Connection(fleet.url, connections=1)) as made:
        yield made


def test_replies_are_as_redis_gave_them(connection):
    commands = [("HSET", "h", "a", 1), ("HGETALL", "h"), ("EXPIRE", "h", 60), ("PING",)]
    assert connection.call_all(commands) == [1, [b"a", b"1"], 1, b"PONG"]
    assert connection.call("HGETALL", "h") == [b"a", b"1"]
    assert connection.client.hgetall("h") == {b"a": b"1"}


def test_a_refusal_does_not_quote_the_command(connection):
    with pytest.raises(Unavailable, match="refused a command: WRONGTYPE") as caught:
        connection.call_all([("SET", "k", 1), ("LPUSH", "k", "confidential words")])
    assert "confidential" not in f"{caught.value} {caught.value.__context__}"


def test_a_subscription_leaves_room_for_commands(connection):
    with connection.client.pubsub() as pubsub:
        pubsub.subscribe("news")
        assert connection.call("PING") == b"PONG"


def test_a_busy_pool_means_waiting_however_long_unless_redis_falls_silent(fleet, monkeypatch):
    monkeypatch.setattr("redraft.store.connection.REPLY_SECONDS", 1)
    with closing(Connection(fleet.url, connections=1)) as connection:
        pool = connection.client.connection_pool
        pool.timeout = 0.02
        _, second = pool.get_connection(), pool.get_connection()
        threading.Timer(10 * pool.timeout, pool.release, [second]).start()
        assert connection.call("PING") == b"PONG"

        def in_vain():
            with pytest.raises(Unavailable):
                connection.call("PING")

        began = time.monotonic()
        with frozen(fleet.redis.process), ThreadPoolExecutor(60) as threads:
            for each in [threads.submit(in_vain) for _ in range(60)]:
                each.result()
        assert time.monotonic() - began < 30  # not a timeout each, in turn


@pytest.mark.parametrize(
    ("question_late", "reply_late"), [([0], [0.2]), ([0.2], [0]), ([0] * 3, [0.2] * 3)]
)
def test_the_clock_is_right_though_a_reading_was_slow(connection, question_late, reply_late):
    call, lags = connection.call, zip(question_late, reply_late, strict=True)

    def slowly(*command):
        before, after = next(lags, (0, 0))
        time.sleep(before)
        reply = call(*command)
        time.sleep(after)
        return reply

    call("PING")
    connection.call = slowly
    connection.now()
    before, now, after = time.time(), connection.now(), time.time()  # Redis is on this machine
    assert before - 0.001 <= now <= after + 0.1
