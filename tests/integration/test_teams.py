"""Two teams and the operator on one fleet, through a real server."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from redraft.store import Store
from tests.conftest import Fleet
from tests.support.command import Commands
from tests.support.files import image, sent
from tests.support.keyspace import holders
from tests.support.provider import call
from tests.support.stack import until
from tests.support.web import Server

CONFIG = "[teams.red]\n[teams.blue]\n"
SIGNED = {"name": "secretive", "approval": {"max_wrong": 0.05}}
OPEN_TO_ALL = {"/healthz"}
OPERATORS = {"/metrics"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("teams"))) as fleet:
        fleet.worker(config=CONFIG)
        fleet.provider.script(
            lambda r: (
                call("ask_person", question="Which?")
                if r.tools and "Ask" in r.text and "Green" not in r.text
                else "A secret text."
            )
        )
        with (
            Server(fleet.url, fleet.folder, REDRAFT_API_TOKEN="operator") as fleet.server,
            closing(Store(fleet.url)) as fleet.store,
        ):
            names = ((team, role) for team in ("red", "blue") for role in ("service", "editor"))
            fleet.tokens = {
                f"{t}-{r}": fleet.store.tokens.create(f"{t}-{r}", t, r) for t, r in names
            }
            yield fleet
        fleet.assert_no_internal_errors()


@pytest.fixture
def ask(site):
    def ask(who, method, path, body=None):
        headers = {"Authorization": f"Bearer {site.tokens.get(who, who)}"}
        return site.server.http.request(method, path, json=body, headers=headers)

    return ask


def at_rest(ask, who, request):
    answer = ask(who, "POST", "/v1/runs", request)
    assert answer.status_code == 202, answer.text
    return ask(who, "GET", f"{answer.headers['location']}?wait=60").json()


def routes(site):
    for path, operations in site.server.http.get("/openapi.json").json()["paths"].items():
        yield from ((method.upper(), path) for method in operations if path not in OPEN_TO_ALL)


def test_no_route_shows_or_changes_what_is_another_teams(site, ask):
    work = {"recipe": SIGNED, "attachments": [sent("secret.png", image())]}
    # The red team's, the operator's, and by each name that they go by.
    run = at_rest(ask, "red-service", {"task": "secret", "run_id": "secret", **work})
    batch = {"rows": [{"task": "secret"}], "batch_id": "secret", **work}
    at_rest(ask, "operator", {"task": "secret", "run_id": "secret", **work})
    for who in ("red-service", "operator"):
        assert ask(who, "POST", "/v1/batches", batch).status_code == 202
    until(lambda: len(site.client.waiting().runs) == 4)
    before = site.client.runs().runs
    reply = {"wait_id": run["waiting"]["wait_id"], "action": "approve"}

    for who in ("blue-service", "blue-editor"):
        for method, path in routes(site):
            for name in ("secret", "red~~secret", "blue~~red~~secret") if "{" in path else [""]:
                place = re.sub(r"\{\w+_id\}", name, path).replace("{index}", "0")
                query = "?batch_id=red~~secret&q=secret" * (path == "/v1/waiting")
                answer = ask(who, method, place + query, reply if method == "POST" else None)
                if "{" in path:
                    assert answer.status_code == 404, (who, method, place, answer.text)
                else:
                    assert answer.status_code in (200, 403, 422), (who, method, place)
                    assert not re.search(r"secret|\bred\b", answer.text), (who, place, answer.text)
        assert not any(ask(who, "GET", "/v1/status").json().get("runs", {}).values())
    assert site.client.runs().runs == before


def test_each_role_has_its_own_routes_and_no_token_has_none(site, ask):
    run = at_rest(ask, "red-service", {"task": "Roles", "recipe": SIGNED})
    made = ask("red-service", "POST", "/v1/batches", {"rows": [{"task": "Roles"}], "recipe": {}})
    ids = {"run_id": run["run_id"], "batch_id": made.json()["batch_id"], "index": 0}
    for method, path in routes(site):
        place = path.format(**ids)
        assert ask("redraft_guessed", method, place).status_code == 401
        if not path.endswith("/events"):  # it would stay open
            may = (method == "GET" and path not in OPERATORS) or path.endswith("/reply")
            assert (ask("red-editor", method, place).status_code != 403) == may, (method, path)
    for method, path in sorted(routes(site), key=lambda route: route[0] == "DELETE"):
        if not path.endswith("/events"):
            refused = ask("red-service", method, path.format(**ids)).status_code == 403
            assert refused == (method == "GET" and path in OPERATORS), (method, path)


def test_only_an_editor_signs_off_and_in_the_tokens_name(ask):
    run = at_rest(ask, "red-service", {"task": "Sign", "recipe": SIGNED})
    place = f"/v1/runs/{run['run_id']}"
    reply = {"wait_id": run["waiting"]["wait_id"], "text": "Mine", "by": "The boss"}
    for action, status in (("approve", 403), ("revise", 403), ("reject", 403), ("answer", 422)):
        assert (
            ask("red-service", "POST", f"{place}/reply", reply | {"action": action}).status_code
            == status
        )
    assert ask("red-editor", "POST", f"{place}/reply", reply | {"action": "approve"}).is_success
    done = ask("operator", "GET", place).json()
    assert (done["team"], done["approved_by"], done["replies"][0]["by"]) == (
        "red",
        "person",
        "red-editor",
    )

    run = at_rest(ask, "red-service", {"task": "Ask", "recipe": {"writer": {"can_ask": True}}})
    reply = {"wait_id": run["waiting"]["wait_id"], "action": "answer", "text": "Green"}
    assert ask("red-service", "POST", f"/v1/runs/{run['run_id']}/reply", reply).is_success


def test_a_team_lists_counts_and_trusts_its_own_until_they_are_deleted(site, ask):
    def seen(who):
        lists = ("runs", "runs?q=listed", "runs?status=waiting", "waiting")
        runs = [ask(who, "GET", f"/v1/{each}").json()["runs"] for each in lists]
        batches = ask(who, "GET", "/v1/batches").json()["batches"]
        ids = [[r["run_id"] for r in each if r["task"] == "Listed"] for each in runs]
        return ids, [each["batch_id"] for each in batches if each["batch_id"] == "listed"]

    batch = {"rows": [{"task": "Listed"}], "batch_id": "listed", "recipe": SIGNED | {"name": "own"}}
    for team in ("red", "blue"):
        ask(f"{team}-service", "POST", "/v1/batches", batch)
        site.client.run(f"{team}~~listed:1").wait(60)
    assert seen("red-editor") == ([["listed:1"]] * 4, ["listed"])
    site.client.run("red~~listed:1").approve()
    for who, reviewed in (("red-editor", [1]), ("blue-editor", [0]), ("operator", [0, 1])):
        versions = ask(who, "GET", "/v1/trust?recipe=own").json()["versions"]
        assert sorted(each["reviewed"] for each in versions) == reviewed
    waiting = ask("blue-editor", "GET", "/v1/status").json()["runs"]["waiting"]
    ask("blue-service", "DELETE", "/v1/batches/listed")
    assert seen("blue-editor") == ([[]] * 4, [])
    assert ask("blue-editor", "GET", "/v1/status").json()["runs"]["waiting"] == waiting - 1


def test_ids_are_each_teams_own(site, ask):
    for who in ("red-service", "blue-service", "operator"):
        request = {"task": who, "recipe": {}, "run_id": "same", "metadata": {"run_id": "red~~x"}}
        run = at_rest(ask, who, request)
        assert (run["run_id"], run["task"], run["metadata"]) == ("same", who, request["metadata"])
        assert ask(who, "POST", "/v1/runs", request).status_code == 200
        assert '"run_id":"same"' in ask(who, "GET", "/v1/runs/same/events").text
    assert site.client.get("red~~same").task == "red-service"
    assert site.client.submit("Mine", recipe={}, team="blue").result(60).team == "blue"
    for theirs in ({"team": "red"}, {"run_id": "red~~same"}):
        assert ask("blue-service", "POST", "/v1/runs", {"task": "x", **theirs}).status_code == 422


def test_a_team_is_never_shown_the_prefix_of_an_id_that_it_chose(site, ask):
    batch = {"rows": [{"task": "Mine"}], "batch_id": "own", "recipe": {}}
    ask("red-service", "POST", "/v1/batches", batch)
    site.client.batch("red~~own").wait(60)
    refusals = [
        ask("red-service", "GET", "/v1/runs/own:2"),
        ask("red-service", "GET", "/v1/runs/own:1/attachments/0"),
        ask("red-service", "POST", "/v1/runs", {"task": "Another", "run_id": "own:1"}),
        ask("red-service", "POST", "/v1/batches", batch | {"rows": [{"task": "x" * 60_000}]}),
    ]
    assert [each.status_code for each in refusals] == [404, 404, 409, 409]
    assert all("own" in each.text and "~" not in each.text for each in refusals)
    download = ask("red-editor", "GET", "/v1/batches/own/table?format=jsonl")
    assert download.headers["Content-Disposition"] == 'attachment; filename="own.jsonl"'


def test_the_tokens_of_a_team_that_the_workers_no_longer_have_are_refused(site, ask):
    token = site.store.tokens.create("Left behind", "disbanded", "editor")
    answer = ask(token, "GET", "/v1/runs")
    assert answer.status_code == 401 and "its team is gone" in answer.text


def test_previous_reaches_no_other_teams_batch_by_its_id_or_by_its_file(site, ask):
    def table(data, name="t.csv"):
        return {"name": name, "data": base64.b64encode(data).decode()}

    request = {"table": table(b"task\nPrivate\n"), "recipe": {}}
    theirs = ask("red-service", "POST", "/v1/tables", request).json()["batch_id"]
    site.client.batch(theirs).wait(60)
    output = ask("red-editor", "GET", f"/v1/batches/{theirs}/table?format=jsonl").json()
    again = ask("red-service", "POST", "/v1/tables", request | {"previous": theirs})
    assert (again.json()["batch_id"], again.json()["reused"]) == (theirs, 1)

    named = ask("blue-service", "POST", "/v1/tables", request | {"previous": theirs})
    assert named.status_code == 422 and "no batch" in named.text
    # With the text taken out, only the stored batch could give it.
    header = {name: value for name, value in output.items() if name != "task"} | {"task": "Private"}
    [run] = site.client.batch(theirs).results()
    for row in (header, {"task": "Private", "status": "waiting", "run_id": run.run_id}):
        file = table(json.dumps(row | {"output": "Mine"}).encode(), "p.jsonl")
        own = ask("blue-service", "POST", "/v1/tables", request | {"previous": file}).json()
        assert own["batch_id"].startswith("blue~")
        site.client.batch(own["batch_id"]).wait(60)
        assert (
            "secret" not in ask("blue-editor", "GET", f"/v1/batches/{own['batch_id']}/table").text
        )


def test_a_token_is_shown_once_and_revoking_it_closes_what_it_has_open(site, ask, tmp_path):
    run = at_rest(ask, "red-service", {"task": "Watch", "recipe": SIGNED})
    place = f"/v1/runs/{run['run_id']}"
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=site.url)) as redraft:
        create = "token", "create", "Ann Lee", "--role", "editor", "--team"
        secret = redraft(*create, "red").out.removesuffix("\n")
        assert [redraft(*create, team).code for team in ("red", "green")] == [2, 2]
        assert holders(site, secret) == set()
        assert ask(secret, "GET", "/v1/token").json() in redraft("token", "list", "--json").json
        with ThreadPoolExecutor() as threads:
            stream = threads.submit(ask, secret, "GET", f"{place}/events")
            assert redraft("token", "revoke", "Ann Lee").code == 0
            assert "run.waiting" in stream.result(30).text
    assert ask(secret, "GET", place).status_code == 401
    assert secret not in site.server.output()
