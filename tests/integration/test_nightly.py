"""The nightly job, by the command, Python and HTTP."""

import base64
import json
import os
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from tests.integration.test_tables_again import RECIPE, load, name_in, save
from tests.support import provider as says
from tests.support.command import Commands
from tests.support.files import image
from tests.support.receiver import SECRET, Receiver
from tests.support.stack import until
from tests.support.web import Server

ROWS = int(os.environ.get("NIGHTLY_ROWS", "60"))


def describe(request):
    return says.text(f"About {name_in(request)}", usage=(1000, 1000))


def sent(name):
    return {"name": name, "data": base64.b64encode(Path(name).read_bytes()).decode()}


def test_fifteen_changed_rows_are_all_that_is_paid_for_by_every_way_in(shared, tmp_path):
    client, provider = shared.client, shared.provider
    recipe = RECIPE | {"description": uuid4().hex}
    rows = [{"sku": f"s{n}", "name": f"item{n}", "stock": "0"} for n in range(ROWS)]
    Path("copy.json").write_text(json.dumps(recipe))
    provider.script(describe)
    batch = client.submit_batch(rows, recipe=recipe, key="sku")
    assert batch.wait(600).counts == {"success": ROWS}

    def by_python():
        return client.submit_batch(rows, recipe=recipe, key="sku", previous=batch.id).id

    def by_command():
        options = ("--recipe", "copy.json", "--previous", "out.csv", "--out", "new.csv")
        done = redraft("batch", "in.csv", *options, "--name", "Tonight", "--json")
        assert (done.code, done.json["name"]) == (0, "Tonight"), done.err
        return done.json["batch_id"]

    def by_http():
        body = {"table": sent("in.csv"), "previous": sent("out.csv"), "recipe": recipe}
        return server.http.post("/v1/tables", json=body, timeout=120).json()["batch_id"]

    with (
        closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as redraft,
        Server(shared.url, tmp_path) as server,
    ):
        for night, submit in enumerate([by_python, by_command, by_http], 1):
            batch.write("out.csv")
            rows.reverse()
            for index, row in enumerate(rows):
                row |= {"stock": str(night), "name": row["name"] + "b" * (index < 15)}
            save("in.csv", rows)
            provider.reset()
            provider.script(describe)
            ids = {submit(), submit()}
            [batch] = map(client.batch, ids)
            batch.wait(60)
            assert sorted(map(name_in, provider.requests)) == sorted(r["name"] for r in rows[:15])
            summary = server.http.get(f"/v1/batches/{batch.id}/summary", timeout=120).json()
            assert (summary["reused"], summary["changed"], summary["tried"]) == (ROWS - 15, 15, 15)
            first = 1 if submit is by_python else 2
            assert [
                (r.row.batch_id, r.row.number, r.row.key, r.output) for r in batch.results()
            ] == [
                (batch.id, number, row["sku"], f"About {row['name']}")
                for number, row in enumerate(rows, first)
            ]


def test_a_service_is_told_each_time_that_its_batch_comes_to_rest(fleet, tmp_path):
    client, provider = fleet.client, fleet.provider
    with closing(Receiver()) as receiver, Server(fleet.url, tmp_path) as server:
        url = receiver.url("/batch")
        fleet.worker(REDRAFT_WEBHOOK_HOSTS=url.split("/")[2], REDRAFT_WEBHOOK_SECRET=SECRET)
        provider.script(lambda r: says.fatal() if name_in(r) == "item1" else describe(r))
        rows = [{"sku": f"s{n}", "name": f"item{n}"} for n in range(2)]
        options = {"recipe": RECIPE | {"approval": {}}, "key": "sku", "batch_webhook_url": url}

        def told(count):
            post = receiver.at("/batch", count)[count - 1].verified
            assert post["type"] == "batch.ended"
            return post["data"]

        batch = client.submit_batch(rows, **options)
        assert told(1) == batch.summary().model_dump(mode="json")
        assert told(1)["counts"] == {"waiting": 1, "failed": 1}
        assert not client.submit_batch(rows, **options).created

        provider.script(describe)
        resumed = server.http.post(f"/v1/batches/{batch.id}/resume", json={"retry_failed": True})
        assert resumed.status_code == 200 and told(2)["counts"] == {"waiting": 2}
        for result in batch.results():
            client.run(result.run_id).approve()
        assert told(3)["counts"] == {"success": 2}

        client.submit_batch(rows, previous=batch.id, **options)
        assert (told(4)["reused"], len(receiver.at("/batch"))) == (2, 4)
        assert len(client.runs().runs) == 3
        until(lambda: not fleet.redis.client.exists("redraft:restless"))


def test_a_batch_is_paused_over_http_and_resumed_by_the_command(fleet, tmp_path):
    Path("a.png").write_bytes(image())
    save("in.csv", [{"Name": f" item{n} ", "photo": "a.png"} for n in range(2)])
    fleet.worker().stop()
    batch = fleet.client.submit_table("in.csv", recipe=RECIPE, attach_column="photo")
    with Server(fleet.url, tmp_path) as server:
        assert server.http.post(f"/v1/batches/{batch.id}/pause").json()["stopped"] == "paused"
    fleet.client.run(f"{batch.id}:2").cancel()
    fleet.provider.script(describe)
    fleet.worker()
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=fleet.url)) as redraft:
        done = redraft("resume", batch.id, "--retry-failed", "--out", "out.csv")
    assert done.code == 0, done.err
    assert [row["output"] for row in load()] == ["About item0", "About item1"]
    retried = fleet.client.get(load()[1]["run_id"])
    assert (retried.inputs["name"], retried.attachments[0].name) == ("item1", "a.png")
    assert retried.row.number == 3
