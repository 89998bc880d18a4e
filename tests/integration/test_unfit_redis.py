"""A Redis that can never work is refused at the start, with the reason."""

from contextlib import closing

import pytest
import redis

from redraft import Client
from redraft.errors import SettingsError, Unavailable
from redraft.store import Store
from tests.support.stack import RedisServer, free_port, until

WITHOUT_INFO = ("--rename-command", "INFO", "")


def cluster():
    return "--cluster-enabled", "yes", "--cluster-port", str(free_port())


@pytest.mark.parametrize(
    ("options", "database", "said"),
    [
        (cluster, 0, "is a Cluster"),
        (lambda: (*cluster(), *WITHOUT_INFO), 0, "is a Cluster"),
        (lambda: ("--rename-command", "LMOVE", ""), 0, "needs Redis 6.2"),
        (lambda: ("--databases", "1"), 3, "no database of that number"),
    ],
)
def test_a_server_of_the_wrong_kind(tmp_path, options, database, said):
    with (
        closing(RedisServer(tmp_path, *options())) as server,
        Client(f"{server.url[:-1]}{database}") as client,
        pytest.raises(SettingsError, match=said),
    ):
        client.submit("Write")


@pytest.mark.parametrize(
    ("rule", "said"), [("resetchannels", "use channels"), ("-@scripting", "run Lua scripts")]
)
def test_a_user_who_lacks_a_right(fleet, rule, said):
    fleet.redis.client.execute_command("ACL", "SETUSER", "default", rule)
    with pytest.raises(SettingsError, match=said):
        fleet.client.submit("Write")
    assert fleet.redis.client.dbsize() == 0


def test_a_user_who_is_kept_from_celerys_keys_can_be_a_client_but_no_worker(fleet):
    fleet.redis.client.execute_command("ACL", "SETUSER", "default", "resetkeys", "~redraft*")
    with closing(Store(fleet.url)) as store, pytest.raises(SettingsError, match="Celery's keys"):
        store.requirements.check(worker=True)
    with closing(Store(fleet.url)) as store:
        store.requirements.check()


def test_a_proxy_that_lets_only_plain_commands_span_slots_is_a_cluster(fleet, monkeypatch):
    send = redis.Redis.execute_command

    def behind_a_proxy(client, *command, **options):
        if command[0] == "EVAL" and "redis.call" in command[1]:
            raise redis.ResponseError("Lua script attempted to access a non local key")
        return send(client, *command, **options)

    monkeypatch.setattr(redis.Redis, "execute_command", behind_a_proxy)
    with pytest.raises(SettingsError, match="is a Cluster"):
        fleet.client.submit("Write")


def test_hidden_info_and_a_full_memory_are_no_reason_to_refuse(tmp_path):
    with (
        closing(RedisServer(tmp_path, *WITHOUT_INFO, "--maxmemory", "1")) as server,
        Client(server.url) as client,
    ):
        assert "write" in client.catalog().recipes


def test_a_right_lost_later_is_named_in_full(fleet):
    fleet.redis.client.execute_command("ACL", "SETUSER", "default", "resetchannels")
    with closing(Store(fleet.url)) as store, pytest.raises(Unavailable, match="channel"):
        store.connection.atomic(("PUBLISH", "news", ""))


def test_a_worker_exits_whether_that_redis_is_there_first_or_comes_later(fleet):
    fleet.redis.kill()
    early = fleet.worker(wait=False)
    until(lambda: early.logs("redis_away"))
    fleet.redis.options = cluster()
    fleet.redis.start()
    for worker in (early, fleet.worker(wait=False)):
        assert worker.process.wait(100) == 2
        assert f"redraft: Redis at {fleet.url} is a Cluster" in worker.output()
        assert "Traceback" not in worker.output()
