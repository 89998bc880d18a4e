"""What a release stored opens, whole, in every later release."""

import json
from pathlib import Path

import pytest
from celery import Celery

from redraft.schemas.base import FORMAT_VERSION
from redraft.service.tables.sheets import write_batch
from tests.fixtures import stored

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
