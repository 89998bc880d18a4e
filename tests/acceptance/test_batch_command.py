"""`redraft batch` as a user runs it."""

import csv
import json
import os
import pty
import re
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

from tests.conftest import ROOT
from tests.support import provider as says
from tests.support.stack import clean_env, until

COMMAND = [str(Path(sys.executable).with_name("redraft")), "batch"]
USUAL = ["in.csv", "--recipe", "copy.yaml", "--out", "out.csv"]
RECIPE = """
writer: {prompt: "Describe <{{ name }}>"}
checks: [{type: length, unit: words, max: 3}]
limits: {max_iterations: 2}
"""


def name_in(request):
    return re.search("<(item.*?)>", request.text)[1]


def describe(request):
    return says.text(f"About {name_in(request)}", usage=(1000, 1000))


def called(provider):
    return sorted(map(name_in, provider.requests))


def write_rows(count):
    names = [f"item{n:02}" for n in range(count)]
    Path("in.csv").write_text("sku,name\n" + "".join(f"{n[4:]},{n}\n" for n in names))
    return names


def output(name="out.csv"):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Command:
    def __init__(self, env):
        self.env, self.started = clean_env(**env), []
        # Each test has a recipe, and so a batch, of its own.
        Path("copy.yaml").write_text(f"{RECIPE}description: {uuid.uuid4()}\n")

    def start(self, *options, arguments=USUAL, stderr=subprocess.PIPE):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        process = subprocess.Popen(
            [*COMMAND, *arguments, *options], env=self.env, text=True, **pipes
        )
        self.started.append(process)
        return process

    def __call__(self, *options, arguments=USUAL):
        process = self.start(*options, arguments=arguments)
        out, err = process.communicate(timeout=100)
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(options, process.returncode, out, err)


@pytest.fixture
def batch(shared):
    command = Command({"REDRAFT_REDIS_URL": shared.url})
    yield command
    for process in command.started:
        process.kill()
        process.communicate()


def test_a_table_comes_back_in_order_with_its_columns_and_a_summary(batch, provider):
    scripts = {
        "item-slow": iter(["far too many words here", "Short"]),
        "item-long": iter(["far too many words here", "still far too many words"]),
        "item-formula": iter(["=1+1"]),
        "item-bad": iter([says.fatal("No such thing.")]),
    }
    provider.script(lambda r: next(scripts[name_in(r)]) if name_in(r) in scripts else describe(r))
    names = ["itemé", "itemé", *scripts]
    saved = "Spring range;\r\nSKU; Name \r\n" + "".join(f"007;{name}\r\n" for name in names)
    Path("in.csv").write_bytes(saved.encode("cp1252"))
    done = batch("--json")
    rows = output()
    assert done.returncode == 1 and "Windows-1252" in done.stderr
    assert ",".join(rows[0]) == (
        "SKU,Name,output,status,reason,score,iterations,cost_usd,run_id,redraft_unmet,redraft_error"
        ",redraft_approved_by,redraft_recipe_version,redraft_record"
    )
    assert [(r["SKU"], r["Name"]) for r in rows] == [("007", name) for name in names]
    assert [(r["output"], r["status"], r["iterations"]) for r in rows] == [
        *[("About itemé", "success", "1")] * 2,
        ("Short", "success", "2"),
        ("still far too many words", "budget_exceeded", "2"),
        ("'=1+1", "success", "1"),
        ("", "failed", "0"),
    ]
    assert [r["redraft_approved_by"] for r in rows] == [*["judges"] * 3, "", "judges", ""]
    assert len({r["redraft_recipe_version"] for r in rows} - {""}) == 1
    summary = json.loads(done.stdout)
    assert (summary["passed_first_draft"], summary["passed"], summary["tried"]) == (3, 4, 6)
    assert summary["unmet"] == {"length": 1}
    cost = sum(float(row["cost_usd"]) for row in rows)
    assert summary["cost_per_approved_usd"] == pytest.approx(cost / 4)
    assert "50% (3 of 6)" in done.stderr and "No such thing." in done.stderr

    provider.reset()
    provider.script(describe)
    assert (batch().returncode, provider.requests) == (1, [])
    assert batch("--retry-failed").returncode == 0
    assert called(provider) == ["item-bad", "item-long"]
    assert [row["output"] for row in output()][2:4] == ["Short", "About item-long"]


def test_the_example_runs_into_a_workbook_under_a_progress_bar(batch, provider):
    def write(request):
        name, price = re.search(r"Name: (.*)\nPrice: (.*)", request.text).groups()
        return f"The {name} costs {price}."

    provider.script(write)
    examples = ROOT / "examples"
    arguments = [examples / "products.csv", "--recipe", examples / "product-copy.yaml"]
    screen, terminal = pty.openpty()
    batch.env |= {"TERM": "xterm", "COLUMNS": "100"}
    process = batch.start("--out", "out.xlsx", arguments=arguments, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            shown += chunk
    assert (process.wait(60), process.stdout.read()) == (0, "")
    assert re.search(r"━.*5/5 \| 5 success \| \$", shown.decode())
    _, first, *rest = openpyxl.load_workbook("out.xlsx").active.values
    assert first[0] == "007" and len(rest) == 4
    assert first[4:9] == ("The Brook Kettle costs 39 EUR.", "success", "approved", None, 1)


def test_a_task_column_is_the_task_and_taken_names_get_a_prefix(batch, provider):
    provider.script(writer=["Done"], critic=[says.verdict(9)])
    row = {"Task": f"Say {uuid.uuid4()}", "status": "new", "n": 3}
    Path("in.jsonl").write_text(json.dumps(row))
    assert batch(arguments=["in.jsonl", "--out", "out.jsonl"]).returncode == 0
    written = json.loads(Path("out.jsonl").read_text())
    assert written.items() >= {**row, "redraft_status": "success", "redraft_score": 9}.items()
    assert row["Task"] in provider.of("writer")[0].text


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        ("n,Name\n1,item\n\n2,\n3, \n", [], r"row 4: column 'Name' is empty.*\n.*row 5: column"),
        (f"name\nitem\n{'x' * 1_000_001}\n", [], r"in\.csv, row 3: .*1 MB"),
        ("name\nitem\n", ["--out", "./in.csv"], "is the input file"),
        ("name\nitem\n", ["--retry-failed"], "nothing to retry"),
        ("name\nitem\n", ["--max-cost-usd", "nan"], "above 0"),
    ],
    ids=["empty cells", "huge row", "over the input", "changed since", "bad limit"],
)
def test_bad_input_is_refused_before_any_spend(batch, provider, content, options, said):
    Path("in.csv").write_text(content)
    Path("out.csv").write_text("earlier")
    done = batch(*options)
    assert done.returncode == 2 and re.search(said, done.stderr), done.stderr
    assert (Path("in.csv").read_text(), Path("out.csv").read_text()) == (content, "earlier")
    assert not provider.requests


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_the_same_command_resumes_and_pays_for_no_row_twice(batch, client, provider, stop):
    gate, names = says.Gate(), write_rows(60)
    provider.script(lambda r: describe(r) if name_in(r) < "item05" else describe(r).held(gate))
    process = batch.start()
    gate.wait(5)
    process.send_signal(stop)
    _, said = process.communicate(timeout=60)
    gate.release()
    assert process.returncode != 0 and not Path("out.csv").exists()
    if stop == signal.SIGINT:
        handle = client.batch(client.batches().batches[0].batch_id)
        until(lambda: "running" not in handle.status().counts)
        assert "resume" in said and handle.status().counts["queued"] >= 30
    done = batch()
    assert done.returncode == 0 and "Resuming" in done.stderr
    assert called(provider) == names
    assert [row["output"] for row in output()] == [f"About {name}" for name in names]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_it_resumes_on_the_embedded_stack_too(tmp_path, stop):
    with says.Provider() as provider:
        settings = {"REDRAFT_CONCURRENCY": 2, "REDRAFT_LEASE_SECONDS": 2}
        batch = Command({**provider.env, **settings, "REDRAFT_DATA_DIR": tmp_path / "data"})
        gate, names = says.Gate(), write_rows(12)
        provider.script(lambda r: describe(r) if name_in(r) < "item06" else describe(r).held(gate))
        process = batch.start()
        try:
            gate.wait(2)
            process.send_signal(stop)
            if stop == signal.SIGINT:
                next(line for line in process.stderr if "Paused" in line)
                gate.release()  # not after kill -9: the worker could start a row in its last moment
            process.communicate(timeout=60)
        finally:
            process.kill()
        provider.script(describe)
        assert batch().returncode == 0
        assert [row["output"] for row in output()] == [f"About {name}" for name in names]
        # Only a call that was in flight when its worker was killed may be made again.
        in_flight = {"item06", "item07"} if stop == signal.SIGKILL else set()
        assert {name for name in names if called(provider).count(name) != 1} <= in_flight


def test_the_cost_limit_bounds_the_whole_batch_across_commands(batch, provider):
    provider.script(describe)
    names = write_rows(30)
    assert batch("--max-cost-usd", "0.000001").returncode == 1
    price = sum(float(row["cost_usd"]) for row in output())
    done = batch("--max-cost-usd", str(price * 7.5))
    assert done.returncode == 1 and "--max-cost-usd" in done.stderr
    assert sorted(row["reason"] for row in output()) == ["approved"] * 8 + ["cost"] * 22
    assert batch().returncode == 0
    assert called(provider) == names


@pytest.mark.parametrize(
    ("reply", "reason"), [(says.bad_key(), "credentials"), (says.daily_quota(), "quota")]
)
def test_a_bad_key_or_spent_quota_stops_it_and_the_same_command_resumes(
    batch, provider, reply, reason
):
    provider.script(lambda request: reply)
    names = write_rows(80)
    done = batch()
    assert done.returncode == 1 and "same command to resume" in done.stderr
    assert {(row["status"], row["reason"]) for row in output()} == {("blocked", reason)}
    assert len(provider.requests) <= 25
    provider.reset()
    provider.script(describe)
    assert (batch().returncode, called(provider)) == (0, names)


def test_rows_that_wait_for_a_person_are_collected_by_a_later_command(batch, client, provider):
    with Path("copy.yaml").open("a") as recipe:
        recipe.write("approval: {}\n")
    provider.script(describe)
    write_rows(2)
    done = batch()
    assert done.returncode == 1 and "Waiting for a person: 2 rows" in done.stderr
    first, second = output()
    assert (first["status"], first["output"]) == ("waiting", "About item00")
    client.run(first["run_id"]).approve("My own words")
    client.run(second["run_id"]).approve()
    assert (batch().returncode, len(provider.requests)) == (0, 2)
    assert [row["output"] for row in output()] == ["My own words", "About item01"]
