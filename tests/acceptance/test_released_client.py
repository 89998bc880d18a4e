"""The first release, installed from git history, beside today's code.

It shares this environment's dependencies, so they must include whatever it imports.
"""

import csv
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import pytest

from redraft.store.catalog import NEEDS_UPGRADE
from tests.conftest import ROOT
from tests.support import provider as says
from tests.support.caller import make_app
from tests.support.command import Commands
from tests.support.files import image, sent
from tests.support.keyspace import holders
from tests.support.stack import clean_env, until

pytestmark = pytest.mark.timeout(300)

RELEASE = "e3ad6ee"
NEW_STYLE = {"writer": {"params": {"temperature": 0.3}}, "critics": [{}]}


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The folder that it is installed in, for PYTHONPATH."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"{RELEASE} is not in this checkout's history. Run: git fetch --unshallow")
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    succeed("tar", "-x", "-C", source, input=archive.stdout)
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    succeed(sys.executable, "-m", "pip", "install", *options, source)
    imported = "import redraft.schemas.base as b; print(b.FORMAT_VERSION, b.__file__, end='')"
    said = succeed(sys.executable, "-P", "-c", imported, env=clean_env(PYTHONPATH=site))
    assert said.decode() == f"1 {site}/redraft/schemas/base.py"
    return site


def as_released(site, url, program):
    """Run a program that has the released `client`. Returns what it puts in `seen`."""
    opening = f"import json, redraft\nclient, seen = redraft.Client({url!r}), {{}}\n"
    whole = f"{opening}{dedent(program)}\nprint(json.dumps(seen))"
    return json.loads(succeed(sys.executable, "-c", whole, env=clean_env(PYTHONPATH=site)))


def agreeable(request):
    return says.verdict(9) if request.role == "critic" else "A kettle."


def test_its_client_submits_lists_and_reads_among_new_style_runs(released, fleet):
    Path("recipes").mkdir()
    Path("recipes/warm.yaml").write_text(json.dumps(NEW_STYLE))
    fleet.provider.script(agreeable)
    fleet.worker(REDRAFT_RECIPES_DIR=Path("recipes").resolve())
    today = fleet.client
    ended = today.submit("Ended", recipe="warm", run_id="ended", attachments=[sent("a", image())])
    assert ended.result(60).status == "success"
    waiting = today.submit("Open", recipe={**NEW_STYLE, "approval": {}}, run_id="open")
    assert waiting.wait(60).status == "waiting"

    seen = as_released(
        released,
        fleet.url,
        """
        named = client.submit("Describe a kettle", run_id="named")
        recipe = {"critics": [{}], "approval": {}}
        check = {"type": "contains", "terms": ["kettle"]}
        inline = client.submit("Describe it", recipe=recipe, checks=[check], run_id="inline")
        batch = client.submit_batch([{"task": "One"}, {"task": "Two"}], batch_id="rows")
        inline.wait(60)
        inline.approve("An edited kettle.")
        batch.wait(60)
        results = [named.result(60), inline.result(60), *batch.results()]
        seen["outputs"] = [result.output for result in results]
        seen["listed"] = sorted(run.run_id for run in client.runs().runs)
        seen["waiting"] = client.runs("waiting").runs
        seen["drafts"] = [draft.text for draft in client.get("ended").drafts]
        seen["last event"] = list(client.run("ended").events())[-1].type
        seen["fleet"] = [len(client.status().workers), sum(client.totals().endings.values())]
        for name, refused in {
            "open": lambda: client.get("open"),
            "warm": lambda: client.submit("Never paid for", recipe="warm"),
        }.items():
            try:
                refused()
            except redraft.RedraftError as error:
                seen[name] = str(error)
        """,
    )

    assert NEEDS_UPGRADE in seen.pop("warm")
    assert "Upgrade Redraft here" in seen.pop("open")
    assert seen == {
        "outputs": ["A kettle.", "An edited kettle.", "A kettle.", "A kettle."],
        "listed": ["ended", "inline", "named", "rows:1", "rows:2"],
        "waiting": [],
        "drafts": ["A kettle."],
        "last event": "run.ended",
        "fleet": [1, 5],
    }
    assert len(today.runs().runs) == 6
    assert waiting.approve().status == "success"
    assert today.status().dead_letter_count == 0


def test_its_worker_takes_ordinary_runs_and_leaves_new_style_ones_to_todays(released, fleet):
    today = fleet.client
    fleet.provider.script(agreeable)
    with says.Provider() as its_provider:
        its_provider.script(agreeable)
        fleet.worker(PYTHONPATH=released, **its_provider.env)
        new_style = today.submit("New style", recipe=NEW_STYLE)
        with_file = today.submit("New style", recipe={}, attachments=[sent("a", image())])
        until(lambda: today.status().dead_letter_count >= 2)
        assert all("stored in format 2" in each.cause for each in today.status().dead_letters)
        assert today.submit("Ordinary").result(60).status == "success"  # by its catalog
        assert new_style.get().status == "queued"

        fleet.worker()
        assert new_style.result(120).status == with_file.result(120).status == "success"
        fleet.workers[1].stop()
        assert today.submit("Ordinary").result(60).status == "success"  # by today's catalog

        assert ["Ordinary" in request.text for request in its_provider.requests] == [True] * 4
        assert ["New style" in request.text for request in fleet.provider.requests] == [True] * 3


def test_what_it_stored_can_be_searched_exported_run_again_and_deleted(released, fleet):
    today = fleet.client
    fleet.provider.script(agreeable)
    worker = fleet.worker(PYTHONPATH=released)
    as_released(
        released,
        fleet.url,
        """
        client.submit("A private note", recipe="tweet", run_id="one", metadata={"n": 1}).result(60)
        client.submit_batch([{"task": "A private row"}], metadata={"n": 1}).wait(60)
        """,
    )
    with make_app(fleet.url) as app:
        request = {"task": "A private task", "metadata": {"n": 1}}
        app.send_task("redraft.submit", [request], queue="redraft").get(60)
    worker.stop()

    assert [run.run_id for run in today.runs(search="private note").runs] == ["one"]
    assert [run.output for run in today.export(metadata={"n": 1})] == ["A kettle."] * 3
    assert today.run("one").calls() == []
    assert today.run("one").rerun().get().recipe == "tweet"
    assert today.delete_runs(metadata={"n": 1}) == 4
    assert holders(fleet, "private") == holders(fleet, "kettle") == set()


@pytest.mark.parametrize("recipe", [[], ["--recipe", "copy.yaml"]], ids=["write", "a file"])
def test_its_data_folder_opens_and_finishes_without_paying_again(released, tmp_path, recipe):
    tasks = [f"Describe item {n}." for n in range(6)]
    Path("in.csv").write_text("\n".join(["task", *tasks]))
    Path("copy.yaml").write_text("critics: [{}]\nchecks: [{type: length, unit: words, max: 5}]")
    Path("ask.yaml").write_text("approval: {}")
    batch = ["batch", "in.csv", "--out", "out.csv", *recipe]
    gate = says.Gate()

    def stalling(request):
        return says.text("A kettle.").held(gate) if tasks[3] in request.text else agreeable(request)

    with says.Provider() as provider, closing(Commands(tmp_path, **provider.env)) as redraft:
        provider.script(lambda r: stalling(r) if r.role == "writer" else agreeable(r))
        then = {"PYTHONPATH": released, "REDRAFT_CONCURRENCY": 1}
        asked = redraft("submit", "Ask first", "--recipe", "ask.yaml", **then).out.strip()
        running = redraft.start(*batch, **then)
        gate.wait()
        running.signal(signal.SIGINT).expect("Paused")
        gate.release()
        running.finish()
        until(lambda: not redraft.processes())
        assert 0 < len(provider.of("critic")) < len(tasks)

        assert redraft("show", asked, "--json").json["status"] == "waiting"
        resumed = redraft(*batch)
        assert resumed.code == 0 and "Resuming 6 rows" in resumed.err, resumed.err
        assert redraft("approve", asked, "--json").json["status"] == "success"

        paid = Counter(
            (r.role, task) for r in provider.requests for task in tasks if task in r.text
        )
        assert paid == {(role, task): 1 for role in ("writer", "critic") for task in tasks}
        assert len(provider.requests) == 2 * len(tasks) + 1
    with open("out.csv", newline="", encoding="utf-8") as file:
        assert [row["output"] for row in csv.DictReader(file)] == ["A kettle."] * len(tasks)
