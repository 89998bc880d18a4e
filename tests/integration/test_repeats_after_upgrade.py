"""What Redraft 0.1 began is found by the same command or request, and not paid for again."""

from pathlib import Path

import pytest

from redraft import Conflict
from redraft.client.options import table_file
from redraft.files.recipes.loader import load_recipe
from redraft.schemas.request import TableRequest
from redraft.service.admission.catalog import catalog_of
from redraft.service.tables.submitting import prepare
from redraft.settings import Settings
from redraft.store import Store
from tests.fixtures import record_repeats as then
from tests.fixtures import stored


@pytest.fixture
def fixture(fleet):
    fixture = stored.load(2, name="repeats")
    stored.restore(fleet.redis.client, fixture)
    Path("recipes").mkdir()
    for name, text in (then.FILES | fixture["outputs"]).items():
        Path(name).write_text(text)
    return fixture


@pytest.fixture
def batch(fleet, fixture):
    """The id of the stored batch that the command resumes, or None if it starts a new one."""
    store = Store(fleet.url, 1)

    def batch(command):
        file, *words = command.split()
        given = {n[2:].replace("-", "_"): v for n, v in zip(words[::2], words[1::2], strict=True)}
        given |= {n: table_file(v) for n, v in given.items() if v.endswith(".csv")}
        if given["recipe"] == "own.yaml":
            given["recipe"] = load_recipe(Path("own.yaml"))
        source = Path(given.pop("source")) if "source" in given else None
        catalog = catalog_of(Settings(model="gemini-3.5-flash-lite", recipes_dir="recipes"))
        asked = TableRequest(table=table_file(file), **given)
        work, _ = prepare(store, asked, catalog, source=source)
        return None if work.start(store) else work.batch_id

    yield batch
    store.close()


@pytest.mark.parametrize("out", then.COMMANDS)
def test_the_same_command_finds_its_batch(fleet, fixture, batch, out):
    runs = len(fleet.client.runs().runs)
    assert [batch(then.COMMANDS[out]) for _ in range(2)] == [fixture["batch_ids"][out]] * 2
    assert len(fleet.client.runs().runs) == runs
    if out.endswith("2.csv"):
        assert fleet.client.batch(fixture["batch_ids"][out]).summary().counts == {"success": 2}


def test_another_command_is_not_given_that_batch(batch):
    assert batch("facts.csv --recipe describe --source .") is None
    # The batches that redid these rows before would lack the texts that the file now has.
    assert batch("failed.csv --recipe own.yaml --previous failed-2.csv") is None
    assert batch("mixed.csv --recipe ours --previous mixed-2.csv") is None
    Path("recipes/ours.yaml").write_text("checks: [{type: mentions, min_share: 0.90}]")
    assert batch("mixed.csv --recipe ours") is None


def test_a_request_repeats_however_its_checks_were_spelt(fleet, fixture):
    client, rows = fleet.client, [{"task": "Write"}]
    for name, check in [*then.CHECKS.items()] * 2:
        assert not client.submit("Write", run_id=name, checks=[check]).created
        assert not client.submit_batch(rows, batch_id=name, recipe={"checks": [check]}).created
    for task, share in (("Write", "0.60"), ("Another", "0.50")):
        checks = [{"type": "mentions", "min_share": share}]
        with pytest.raises(Conflict):
            client.submit(task, run_id="text", checks=checks)
        with pytest.raises(Conflict):
            client.submit_batch([{"task": task}], batch_id="text", recipe={"checks": checks})
