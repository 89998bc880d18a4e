"""Finding and exporting stored runs. No worker is needed: a queued run is stored too."""

import asyncio
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from redraft import AsyncClient, InvalidRequest
from redraft.store import keys, search
from tests.conftest import Fleet
from tests.support.command import Commands
from tests.support.web import Server

RUNS = {
    "kettle": {"task": "Describe our Kettles, model 120", "metadata": {"shop": "a b", "n": 5}},
    "cafe": {"task": "CAFÉ Straße", "inputs": {"specs": {"notes": ["Чайник\nsteel"], "watts": 12}}},
    "tokyo": {"task": "新しいiPhoneケースを説明して 🫖", "metadata": {"shop": "a", "gift": True}},
    "hindi": {"task": "केतली का वर्णन\u2028\x1b[2J", "metadata": {"shop": "A"}},
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("search"))) as made:
        for run_id, request in RUNS.items():
            made.client.submit(run_id=run_id, **request)
        made.client.run("tokyo").cancel()
        yield made


def found(client, words=None, **filters):
    return [run.run_id for run in client.runs(search=words, **filters).runs]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("KETTLE describe", ["kettle"]),
        ("kettle steel", []),
        ("ettle", []),
        ("12", ["cafe"]),
        ("cafe strasse", ["cafe"]),
        ("чайник, steel!", ["cafe"]),
        ("ケース iphone", ["tokyo"]),
        ("🫖", ["tokyo"]),
        ("केतली", ["hindi"]),
        ("specs", []),
        (".*", []),
        ("k%a+ [", []),
        ("  ", list(reversed(RUNS))),
    ],
)
def test_a_search_finds_the_words_of_the_task_and_inputs(stored, words, expected):
    assert found(stored.client, words) == expected


def test_metadata_is_matched_by_equality_and_filters_combine(stored):
    client = stored.client
    assert found(client, metadata={"shop": "a"}) == ["tokyo"]
    assert found(client, metadata={"n": "5"}) == found(client, metadata={"n": 5}) == ["kettle"]
    assert found(client, metadata={"gift": "true"}, status="cancelled") == ["tokyo"]
    assert found(client, metadata={"gift": True}, status="queued") == []
    assert found(client, "kettle", metadata={"shop": "a"}) == []
    for wrong in ({"search": "x" * 501}, {"search": 5}, {"metadata": "shop=a"}):
        with pytest.raises(InvalidRequest, match=next(iter(wrong))):
            client.runs(**wrong)


def test_paging_misses_nothing_however_the_scan_is_cut(fleet, monkeypatch):
    monkeypatch.setattr(search, "RUNS_AT_ONCE", 7)
    monkeypatch.setattr(search, "BYTES_AT_ONCE", 30)
    rows = [{"task": "a kettle" if n % 3 == 0 else "a pot"} for n in range(60)]
    fleet.client.submit_batch(rows, batch_id="b")
    fleet.redis.client.delete(keys.run("b:58"))  # expired, and not yet swept
    ids, cursor = [], ""
    while cursor is not None:
        page = fleet.client.runs(None, cursor, 3, search="kettle")
        ids, cursor = ids + [run.run_id for run in page.runs], page.cursor
    assert ids == [f"b:{row}" for row in range(55, 0, -3)]
    assert fleet.redis.client.hget(keys.run("b:3"), keys.TERMS_FIELD) == b" a pot "
    assert not fleet.redis.client.exists(keys.run("b:58"))


def test_export_gives_full_runs_by_status_metadata_and_time(stored):
    client = stored.client
    assert [run.run_id for run in client.export()] == list(reversed(RUNS))
    assert list(client.export("cancelled")) == [client.get("tokyo")]
    since = client.get("tokyo").created_at - timedelta(microseconds=2)
    assert [run.run_id for run in client.export(since=since)] == ["hindi", "tokyo"]
    assert not list(client.export(since=datetime.now(UTC).date() + timedelta(days=2)))

    async def awaited():
        async with AsyncClient(stored.url) as other:
            return [run async for run in other.export(metadata={"n": 5})]

    assert asyncio.run(awaited()) == [client.get("kettle")]


def test_http_searches_by_q_and_metadata(stored):
    with Server(stored.url, stored.folder) as server:
        page = server.http.get("/v1/runs", params={"q": "kettle", "metadata.shop": "a b"}).json()
        assert [run["run_id"] for run in page["runs"]] == ["kettle"]
        assert server.http.get("/v1/runs?metadata.shop=b").json()["runs"] == []
        for query in ("metadata=a", "metadata.shop=a&metadata.shop=b"):
            assert "metadata.KEY=VALUE" in server.http.get(f"/v1/runs?{query}").json()["detail"]


def test_the_commands_list_and_export(stored, tmp_path):
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=stored.url)) as redraft:
        listed = redraft("list", "--search", "kettle", "--metadata", "n=5", "--json").json
        assert [run["run_id"] for run in listed] == ["kettle"]
        done = redraft("export", "--status", "queued", "--since", "2001-01-01", "--calls")
        runs = [json.loads(line) for line in done.out.splitlines()]
        assert [run.pop("calls") for run in runs] == [[], [], []]
        assert runs[0]["task"] == RUNS["hindi"]["task"]
        assert runs[0].keys() == stored.client.get("hindi").model_dump().keys()
        refused = redraft("export", "--since", "yesterday")
        assert refused.code == 2 and "2026-03-01" in refused.err
