"""What a release stored opens, whole, in every later release."""

import json
from pathlib import Path

import pytest
from celery import Celery

from redraft.errors import InvalidRequest, UnknownFormat
from redraft.schemas.base import FORMAT_VERSION
from redraft.schemas.recipe import Recipe
from redraft.schemas.state import Step
from redraft.service.sheets import write_batch
from redraft.store import formats, keys
from redraft.store.catalog import NEEDS_UPGRADE, dump_catalog, parse_catalog
from tests.fixtures import stored
from tests.support.stack import until

TUNED = {"writer": {"params": {"temperature": 0.3}}}


def as_then(now, then):
    """What is read now, cut down to the fields that there were then. Times have been moved."""
    if isinstance(then, dict):
        moved = ("at", "created_at", "ended_at")
        return {k: then[k] if k in moved else as_then(now[k], then[k]) for k in then}
    if isinstance(then, list):
        return [as_then(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_runs_and_queued_messages_open_and_finish(fleet, version):
    fixture = json.loads((stored.FOLDER / f"format-{version}.json").read_text())
    stored.restore(fleet.redis.client, fixture)
    client = fleet.client

    runs = [client.get(run.run_id).model_dump(mode="json") for run in client.runs().runs]
    assert as_then(runs, fixture["runs"]) == fixture["runs"]
    events = [event.model_dump(mode="json") for event in client.run("ended").events()]
    assert as_then(events, fixture["events"]) == fixture["events"]
    requests = dict(stored.REQUESTS)
    if version == 1:
        del requests["tuned"]
    for run_id, request in requests.items():
        assert not client.submit(run_id, run_id=run_id, **request).created
    write_batch(client._core.store, "batch", Path("out.csv"))  # it was stored with no table
    assert Path("out.csv").read_text().splitlines()[2].startswith("row 2,")
    assert not client.submit_batch([{"task": "row 1"}, {"task": "row 2"}], batch_id="batch").created

    fleet.provider.script(stored.answer)
    stored.start_worker(fleet, REDRAFT_LEASE_SECONDS=2)
    client.run("approval").approve("An edited kettle.")
    for run_id in {"caller", "tuned"} & {run["run_id"] for run in runs}:
        client.run(run_id).approve()
    client.run("question").answer("Teal")
    for run in fixture["runs"]:
        assert client.run(run["run_id"]).result(60).status == "success"
    assert client.batch("batch").status().counts == {"success": 2}
    with Celery(backend=fleet.url, set_as_current=False) as caller:
        for task_id in ("caller", "unread"):
            assert caller.AsyncResult(task_id).get(60)["output"] == "A better kettle, café."
    assert client.status().dead_letter_count == 0


def state_of(fleet, run_id):
    return json.loads(fleet.redis.client.hget(keys.run(run_id), "state"))


def rewrite(fleet, run_id, state):
    fleet.redis.client.hset(keys.run(run_id), "state", json.dumps(state))


@pytest.mark.parametrize(
    ("recipe", "plugins", "needed"),
    [
        ({"critics": [{}], "checks": [{"type": "json"}, {"type": "rhymes"}]}, ["rhymes"], 1),
        ({"clean": True, "writer": {"params": None}}, [], 1),
        ({"clean": False}, [], 2),
        ({"approval": {"revisions": 0}}, [], 1),
        ({"approval": {"revisions": 1}}, [], 2),
        ({"critics": [{}, {"name": "second", "params": {"seed": 0}}]}, [], 2),
        ({"compose": {"checks": [{"type": "grounded"}]}}, [], 2),
        ({"compose": {"checks": [{"type": "grounded"}]}}, ["grounded"], 1),
    ],
)
def test_a_recipe_needs_format_2_only_if_it_uses_something_new(recipe, plugins, needed):
    assert formats.recipe_format(Recipe.model_validate(recipe), plugins) == needed


def test_a_run_is_in_format_2_only_while_it_has_a_new_kind_of_step(fleet):
    run = formats.parse_run(json.dumps(state_of(fleet, fleet.client.submit("Write").id)).encode())
    run.steps.append(Step.model_construct(id=2, kind="verify", iteration=1, lane=0))
    formats.stamp(run)
    assert run.format == 2
    run.steps.pop()
    formats.stamp(run)
    assert run.format == 1


def test_runs_of_both_formats_are_listed_counted_and_expired_as_one(fleet):
    client, redis = fleet.client, fleet.redis.client
    ids = [client.submit("Write", recipe=TUNED if n % 3 else {}).id for n in range(7)]
    assert [state_of(fleet, run_id)["format"] for run_id in ids] == [1, 2, 2, 1, 2, 2, 1]
    for status in (None, "queued"):
        pages = [client.runs(status, limit=2)]
        while pages[-1].cursor:
            pages.append(client.runs(status, pages[-1].cursor, limit=2))
        assert [run.run_id for page in pages for run in page.runs] == ids[::-1]
    assert client.status().runs["queued"] == 7

    for run_id in ids:
        rewrite(fleet, run_id, state_of(fleet, run_id) | {"retention_seconds": 0.1})
    fleet.provider.script(writer=["Done"])
    fleet.worker()
    until(lambda: not redis.keys("redraft:run*"))
    assert client.totals().endings == {"answered": 7}


def test_a_run_of_a_later_format_is_left_out_of_lists(fleet):
    known, later = (fleet.client.submit("Write").id for _ in range(2))
    rewrite(fleet, later, {"format": FORMAT_VERSION + 1})
    assert [run.run_id for run in fleet.client.runs().runs] == [known]
    with pytest.raises(UnknownFormat, match="Upgrade"):
        fleet.client.get(later)


def test_a_recipe_that_a_later_release_stored_is_left_for_its_workers(fleet):
    run = fleet.client.submit("Write")
    key = keys.recipe(state_of(fleet, run.id)["recipe_hash"])
    fleet.redis.client.hset(key, "body", json.dumps({"from_the_future": True}))
    fleet.worker()
    [letter, *_] = until(lambda: fleet.client.status().dead_letters)
    assert "Upgrade" in letter.cause
    assert (run.get().status, fleet.provider.requests) == ("queued", [])


def test_the_catalog_is_whole_for_today_and_plain_for_the_first_release(fleet):
    recipes = {"inferring": {"infer_checks": True}, "tuned": TUNED}
    catalog = fleet.client.catalog().model_copy(
        update={
            "recipes": {name: Recipe(name=name, **fields) for name, fields in recipes.items()},
            "check_types": ["length", "grounded", "language"],
            "plugins": ["language"],
        }
    )
    assert parse_catalog(dump_catalog(catalog)) == catalog
    plain = json.loads(dump_catalog(catalog))
    assert plain["check_types"] == ["length", "language"]
    assert plain["recipes"]["inferring"] == Recipe(name="inferring").model_dump(mode="json")
    assert plain["recipes"]["tuned"]["checks"] == [{"type": NEEDS_UPGRADE}]

    del plain["current"], plain["plugins"]  # as the first release publishes it
    assert parse_catalog(json.dumps(plain).encode()).plugins == ["language"]


def test_a_later_releases_catalog_spoils_only_the_recipe_that_needs_it(fleet):
    later = json.loads(dump_catalog(fleet.client.catalog())) | {"from_the_future": 1}
    later["ceilings"] |= {"max_iterations": 4, "from_the_future": 1}
    later["current"]["recipes"]["tweet"] = {"from_the_future": 1}
    fleet.redis.client.set(keys.CATALOG, json.dumps(later))
    assert fleet.client.catalog().ceilings.max_iterations == 4
    assert fleet.client.submit("Write").created
    with pytest.raises(InvalidRequest, match=NEEDS_UPGRADE):
        fleet.client.submit("Write", recipe="tweet")
