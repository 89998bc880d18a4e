"""The HTTP routes, through a real server, Redis and worker."""

import csv
import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import jsonschema
import openpyxl
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from redraft.schemas.result import ENDINGS
from tests.conftest import ROOT
from tests.support.provider import Gate, text, verdict
from tests.support.stack import clean_env
from tests.support.web import Server, begin

PLAIN = {"name": "plain"}
APPROVAL = {"approval": {}, "checks": [{"type": "length", "unit": "words", "max": 3}]}


@pytest.fixture(scope="module")
def server(shared_fleet):
    with Server(shared_fleet.url, shared_fleet.folder, REDRAFT_API_TOKEN="s3cret-token") as made:
        yield made


@pytest.fixture
def http(server, shared):
    return server.http


def start(http, **request):
    answer = http.post("/v1/runs", json={"task": "Announce our kettle", **request})
    assert answer.status_code == 202, answer.text
    return answer.headers["Location"]


def settled(http, path):
    return http.get(path, params={"wait": 60}).json()


def events(body):
    return [json.loads(line[5:]) for line in body.split("\n") if line.startswith("data:")]


def refusal(answer):
    assert set(answer.json()) == {"code", "detail"}
    return answer.status_code, answer.json()["code"]


def test_a_run_is_accepted_and_a_long_poll_returns_it_whole(http, provider):
    provider.script(writer=["one", "two"], critic=[verdict(5, "Flat."), verdict(9)])
    run = settled(http, start(http, recipe="tweet", metadata={"sku": "K1"}))
    assert (run["status"], run["output"], run["metadata"]) == ("success", "two", {"sku": "K1"})
    assert [draft["reviews"][-1]["score"] for draft in run["drafts"]] == [5, 9]


def test_a_repeat_is_200_and_another_request_under_its_id_is_409(http, provider):
    provider.script(writer=["one"])
    request = {"task": "A", "recipe": PLAIN, "run_id": f"a:b@c+d={uuid4()}"}
    settled(http, start(http, **request))
    again = http.post("/v1/runs", json=request)
    assert (again.status_code, again.json()["output"], len(provider.requests)) == (200, "one", 1)
    assert refusal(http.post("/v1/runs", json={**request, "task": "B"})) == (409, "conflict")


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"task": "A", "recipie": "tweet"}', "recipie"),
        (b'{"task": "A", "recipe": "sonnet"}', "sonnet"),
        (b'{"task": "A", "limits": {"max_iterations": 101}}', "100"),
        (b'{"task": "A", "webhook_url": "https://elsewhere.invalid/"}', "webhook_url"),
        (b'{"task": "A", "metadata": {"n": NaN}}', "JSON values"),
        (b'{"task": "A", "bar": ' + b"9" * 5000 + b"}", "too long"),
        (b'{"task": "\\ud800"}', "surrogate"),
        (b'{"task": "caf\xe9"}', "UTF-8"),
        (b'{"task": ', "not valid JSON"),
        (b"[]", "object"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_422_and_names_its_fault(http, body, named):
    answer = http.post("/v1/runs", content=body)
    assert refusal(answer) == (422, "invalid_request")
    assert named in answer.json()["detail"]


@pytest.mark.parametrize("query", ["status=done", "cursor=x", "limit=0", "limit=501"])
def test_a_bad_parameter_is_422_and_named(http, query):
    answer = http.get(f"/v1/runs?{query}")
    assert refusal(answer) == (422, "invalid_request")
    assert answer.json()["detail"].startswith(query.split("=")[0])


@pytest.mark.parametrize(
    "path",
    ["runs/no", "runs/no?wait=60", "runs/no/events", "batches/no", "batches/no/table", "nothing"],
)
def test_what_does_not_exist_is_404(http, path):
    assert refusal(http.get(f"/v1/{path}")) == (404, "not_found")


def test_a_wrong_method_is_told_the_right_ones(http):
    answer = http.delete("/v1/runs")
    assert refusal(answer) == (405, "method_not_allowed")
    assert answer.headers["Allow"] == "POST, GET"


def test_a_long_poll_that_runs_out_returns_the_run_so_far(http, provider):
    provider.script(writer=[text("late").held(gate := Gate())])
    path = start(http, recipe=PLAIN)
    gate.wait()
    assert http.get(path, params={"wait": 0.1}).json()["status"] == "running"
    assert http.post(f"{path}/cancel").json()["status"] == "cancelled"


def test_waiting_callers_hold_no_thread(http, server, provider):
    provider.script(writer=[text("late").held(gate := Gate())])
    path = start(http, recipe=PLAIN)
    polls = [begin(server, "GET", f"{path}?wait=60") for _ in range(100)]
    streams = [begin(server, "GET", f"{path}/events").getresponse() for _ in range(100)]
    assert http.get("/healthz").json() == {"status": "ok"}
    assert psutil.Process(server.process.pid).num_threads() < 40
    gate.release()
    assert {json.load(poll.getresponse())["output"] for poll in polls} == {"late"}
    assert {events(each.read().decode())[-1]["type"] for each in streams} == {"run.ended"}


def test_events_arrive_live_with_keep_alives_and_close_at_the_ending(http, provider):
    provider.script(writer=[text("a\u2028b\n\ndata: c").held(gate := Gate())])
    lines = []
    with http.stream("GET", start(http, recipe=PLAIN) + "/events") as stream:
        assert stream.headers["Content-Type"].startswith("text/event-stream")
        for line in stream.iter_lines():
            lines.append(line)
            if line == ": keep-alive" and "event: step.started" in lines:
                gate.release()
    seen = events("\n".join(lines))
    assert [(event["id"], event["type"]) for event in seen] == list(
        enumerate(["run.created", "step.started", "draft.made", "run.ended"], 1)
    )
    assert seen[2]["data"]["text"] == "a\u2028b\n\ndata: c"


def test_events_resume_after_the_last_id_and_204_stops_a_reconnection(http, provider):
    provider.script(writer=["one"])
    path = start(http, recipe=PLAIN) + "/events"
    whole = events(http.get(path, headers={"Last-Event-ID": ""}).text)
    assert events(http.get(path, headers={"Last-Event-ID": "2"}).text) == whole[2:]
    assert http.get(path, headers={"Last-Event-ID": str(whole[-1]["id"])}).status_code == 204
    for bad in ("x", "-1"):
        assert http.get(path, headers={"Last-Event-ID": bad}).status_code == 422


def test_a_reply_counts_once_and_an_edit_must_pass_the_checks(http, provider):
    provider.script(writer=["one"])
    path = start(http, recipe=APPROVAL)
    reply = {"wait_id": settled(http, path)["waiting"]["wait_id"], "action": "approve", "by": "me"}
    too_long = http.post(f"{path}/reply", json={**reply, "text": "one two three four"})
    assert refusal(too_long) == (422, "invalid_request")
    assert http.post(f"{path}/reply", json={**reply, "text": "two"}).json()["output"] == "two"
    assert refusal(http.post(f"{path}/reply", json=reply)) == (409, "conflict")


def test_paging_gives_each_run_once_newest_first(http, provider):
    provider.script(writer=["one"])
    made = [settled(http, start(http, recipe=APPROVAL))["run_id"] for _ in range(5)]
    seen, cursor = [], ""
    while cursor is not None:
        page = http.get(f"/v1/runs?status=waiting&limit=2&cursor={cursor}").json()
        seen, cursor = seen + [run["run_id"] for run in page["runs"]], page["cursor"]
    assert seen == made[::-1]
    assert http.get("/v1/runs?status=&cursor=").json()["runs"][0]["run_id"] == made[-1]


def test_a_batch_gives_counts_results_in_order_and_a_table(http, client, provider):
    provider.script(lambda request: "=1+1" if "first" in request.text else "two")
    rows = [{"task": "first", "sku": "007"}, {"task": "second", "status": "new"}]
    request = {"batch_id": f"b:{uuid4()}", "recipe": PLAIN, "rows": rows}
    answer = http.post("/v1/batches", json=request)
    path = answer.headers["Location"]
    assert (answer.status_code, answer.json()["total"]) == (202, 2)
    client.batch(request["batch_id"]).wait(60)
    assert http.post("/v1/batches", json=request).status_code == 200
    assert http.post("/v1/batches", json={**request, "rows": rows[:1]}).status_code == 409
    assert http.get(path).json()["counts"] == {"success": 2}
    assert http.get("/v1/batches").json()["batches"][0] == http.get(path).json()

    first = http.get(f"{path}/results?limit=1").json()
    second = http.get(f"{path}/results", params={"cursor": first["cursor"]}).json()
    assert [r["output"] for r in first["results"] + second["results"]] == ["=1+1", "two"]
    assert second["cursor"] is None

    table = list(csv.DictReader(io.StringIO(http.get(f"{path}/table").text)))
    assert [(r["task"], r["sku"], r["status"], r["redraft_output"]) for r in table] == [
        ("first", "007", "", "'=1+1"),
        ("second", "", "new", "two"),
    ]
    sheet = openpyxl.load_workbook(io.BytesIO(http.get(f"{path}/table?format=xlsx").content)).active
    assert (sheet["D2"].value, sheet["D2"].data_type) == ("=1+1", "s")


def test_a_table_keeps_its_rows_keys_and_a_deleted_row_leaves_it(http, client, provider):
    provider.script(writer=["A text."])
    rows = [{"sku": 7, "task": "Mend it", "old": "Mine."}, {"sku": 8, "task": "Go", "old": "Hers."}]
    batch = client.submit_batch(rows, recipe=PLAIN, draft_column="old")
    batch.wait(60)
    client.run(f"{batch.id}:2").delete()
    table = http.get(f"/v1/batches/{batch.id}/table?format=jsonl").text
    first, second = map(json.loads, table.splitlines())
    assert list(first.items())[:4] == [*rows[0].items(), ("output", "Mine.")]
    assert (second["status"], "Hers." in table) == ("cancelled", False)
    cancelled = http.get(f"/v1/batches/{batch.id}/results?status=cancelled").json()
    assert cancelled["rows"] == [{"row": 2, "name": ""}]


def test_a_batch_may_be_over_a_megabyte_and_its_bad_rows_are_named(http, client, provider):
    provider.script(writer=["one"])
    rows = [{"task": letter * 600_000} for letter in "ab"]
    with ThreadPoolExecutor() as pool:
        good, bad = pool.map(
            lambda rows: http.post("/v1/batches", json={"recipe": PLAIN, "rows": rows}),
            [rows, [*rows, {"task": " "}]],
        )
    assert good.status_code == 202
    assert client.batch(good.json()["batch_id"]).wait(60).counts == {"success": 2}
    assert refusal(bad) == (422, "invalid_request")
    assert bad.json()["detail"].startswith("row 3:")


def test_recipes_and_endings_are_served(http):
    recipes = {each["name"]: each for each in http.get("/v1/recipes").json()["recipes"]}
    assert recipes["tweet"]["recipe"]["checks"][0]["max"] == 280
    endings = http.get("/v1/endings").json()["endings"]
    assert {name: (each["status"], each["meaning"]) for name, each in endings.items()} == ENDINGS


def test_metrics_count_runs_that_came_in_by_any_way(http, client, provider):
    def read():
        families = text_string_to_metric_families(http.get("/metrics").text)
        return {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}

    provider.script(writer=["one", "two"], critic=[verdict(5), verdict(9)])
    before = read()
    usage = client.submit("Announce our kettle").result(60).usage
    after = read()
    rise = {name: value - before.get(name, 0) for name, value in after.items()}
    assert rise["redraft_runs_ended_total", "approved", "success"] == 1
    assert rise["redraft_run_iterations_sum",] == 2
    assert rise["redraft_step_seconds_count", "critique"] == 2
    assert rise["redraft_tokens_total", "input"] == usage.input_tokens
    assert rise["redraft_cost_usd_total",] == pytest.approx(usage.cost_usd)
    assert after["redraft_workers",] == 1
    assert ("redraft_queue_depth", "interactive") in after
    assert ("redraft_oldest_step_seconds",) in after


def test_the_documented_request_schema_agrees_with_the_server(http, provider):
    provider.script(writer=["one"])
    document = http.get("/openapi.json").json()
    schema = jsonschema.Draft202012Validator({**document, "$ref": "#/components/schemas/Request"})
    for check, valid in [
        ({"type": "ends_with", "text": "e"}, True),
        ({"type": "length", "unit": "words", "max": 5}, True),
        ({"type": "length", "unit": "miles", "max": 5}, False),
        ({"unit": "words", "max": 5}, False),
    ]:
        request = {"task": "A", "recipe": PLAIN, "checks": [check]}
        assert schema.is_valid(request) is valid
        assert http.post("/v1/runs", json=request).is_success is valid


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(server, shared, tmp_path):
    shared.provider.script(writer=["one"], critic=[verdict(9)])
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {server.token}", "--phases", "examples,fuzzing"]
    command += ["--checks", f"{checks},response_schema_conformance", "--seed", "1"]
    command += ["--max-examples", "5", "--suppress-health-check", "all"]
    command += ["--generation-database", "none"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_example_client_prints_the_text(server, provider):
    provider.script(writer=["It boils."], critic=[verdict(9)])
    done = subprocess.run(
        [sys.executable, "-S", ROOT / "examples/http_client.py", "Announce our kettle"],
        env=clean_env(REDRAFT_URL=server.url, REDRAFT_API_TOKEN=server.token),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout) == (0, "It boils.\n"), done.stderr
    assert "run.ended" in done.stderr


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer s3cret-toke", "Bearer s3cret-token2", "Basic s3cret-token"]
)
def test_every_route_with_data_needs_the_token(http, header):
    paths = http.get("/openapi.json").json()["paths"]
    for path, methods in {**paths, "/openapi.json": ["get"]}.items():
        for method in methods:
            answer = http.request(method, path, headers={"Authorization": header})
            assert answer.status_code == (200 if path == "/healthz" else 401), path


def test_with_a_token_any_host_name_is_served(http):
    assert http.get("/v1/runs", headers={"Host": "redraft.example.com"}).status_code == 200


@pytest.mark.parametrize(
    ("path", "size"), [("/v1/runs", 3 * 10**7), ("/v1/runs/a/reply", 10**6), ("/v1/batches", 10**8)]
)
def test_a_body_declared_too_large_is_refused_before_it_is_sent(server, path, size):
    answer = begin(server, "POST", path, {"Content-Length": size + 1}).getresponse()
    assert answer.status == 413
    assert f"{size:,}" in json.load(answer)["detail"]


def test_a_chunked_body_is_refused_as_it_passes_the_limit(server):
    link = begin(server, "POST", "/v1/runs", {"Transfer-Encoding": "chunked"})
    link.send((b"186a0\r\n" + b" " * 100_000 + b"\r\n") * 11)  # and never finished
    assert link.getresponse().status == 413


@pytest.mark.parametrize(("path", "padding"), [("/v1/runs", 0), ("/v1/batches", 300_000)])
def test_a_deep_body_is_refused_before_it_is_finished(server, path, padding):
    link = begin(server, "POST", path, {"Content-Length": 900_000})
    link.send(b" " * padding + b'{"a":' + b"[" * 70)
    answer = link.getresponse()
    assert (answer.status, "64 deep" in json.load(answer)["detail"]) == (422, True)


def test_a_client_that_sends_a_large_body_whole_still_reads_the_413(server):
    link = begin(server, "POST", "/v1/runs", {"Content-Length": 20_000_000})
    link.send(b" " * 20_000_000)
    assert link.getresponse().status == 413


def test_the_log_holds_no_text_token_path_or_query(http, server, provider):
    provider.script(writer=["PRIVATE draft"])
    settled(http, start(http, task="PRIVATE task", recipe=PLAIN))
    http.post("/v1/runs?token=PRIVATE", json={"PRIVATE": 1})
    http.get("/PRIVATE")
    http.get("/v1/runs/PRIVATE", headers={"Authorization": "Bearer PRIVATE"})
    http.get("/healthz")  # so that the line before has been written
    assert '"route": "/v1/runs", "status": 422' in server.output()
    assert "PRIVATE" not in server.output()
    assert server.token not in server.output()
