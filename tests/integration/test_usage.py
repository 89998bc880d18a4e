"""Teams' budgets and turns on two workers, and usage that outlives the runs."""

from collections import Counter
from contextlib import closing

import pytest

from redraft import BudgetSpent, InvalidRequest
from redraft.store import keys
from tests.conftest import Fleet
from tests.support import provider as says
from tests.support.command import Commands
from tests.support.faults import ONE_CALL
from tests.support.keyspace import holders
from tests.support.stack import until
from tests.support.web import Server

CALL_USD, SLOTS = 0.25, 4
CONFIG = """
[models.dear]
model = "gemini-dear"
prices = {{input = 0, output = 50_000}}
[teams]
tight = {{monthly_budget_usd = {}}}
signing = {{monthly_budget_usd = 0.25}}
open = {{}}
big = {{}}
"""
DEAR = {"recipe": ONE_CALL, "model": "dear"}


def start(fleet, budget):
    return fleet.worker(config=CONFIG.format(budget), concurrency=SLOTS // 2)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("usage"))) as fleet:
        start(fleet, 2), start(fleet, 2)
        with Server(fleet.url, fleet.folder, REDRAFT_API_TOKEN="operator") as fleet.server:
            yield fleet
        fleet.assert_no_internal_errors()


def of_team(site, team, by="team"):
    return [row for row in site.client.usage(by=by).rows if row["team"] == team]


def test_usage_is_the_sum_over_the_runs_and_outlives_them(site, tmp_path):
    client, gate = site.client, says.Gate()
    replies = [says.reset(), "Private", "Private", says.fatal(), says.text("Late").held(gate)]
    site.provider.script(writer=replies, critic=[says.verdict(9)])
    judged = {"name": "judged", "writer": {"model": "dear"}, "critics": [{}]}
    results = [
        client.submit("Private", team="open", **options).result(60)
        for options in (DEAR, {"recipe": judged}, DEAR)
    ]
    [row] = of_team(site, "open")
    total = sum((Counter(dict(result.usage)) for result in results), Counter())
    assert row == pytest.approx({"team": "open", "runs": 3, **total})
    rows = of_team(site, "open", "team,recipe,model")
    assert [(r["recipe"], r["model"], r["runs"], r["model_calls"]) for r in rows] == [
        ("judged", "gemini-4-hydrogen", 0, 1),
        ("judged", "gemini-dear", 1, 1),
        ("plain", None, 1, 2),
        ("plain", "gemini-dear", 1, 1),
    ]
    for result in results:
        client.run(result.run_id).delete()
    assert of_team(site, "open") == [row] and holders(site, "Private") == set()
    assert site.redis.client.ttl(keys.usage(client.usage().month, "open")) > 25 * 30 * 86_400

    in_mid_call = client.submit("Gone", team="open", **DEAR)
    gate.wait()
    in_mid_call.delete()
    gate.release()
    until(lambda: of_team(site, "open")[0]["cost_usd"] == pytest.approx(row["cost_usd"] + CALL_USD))
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=site.url)) as redraft:
        listed = redraft("usage", "--by", "day,team", "--json").json
    assert listed == site.server.http.get("/v1/usage?by=day,team").json()
    assert client.usage("2020-01").rows == []
    for query in ("month=2026-13", "by=task"):
        assert site.server.http.get(f"/v1/usage?{query}").status_code == 422


def test_a_spent_budget_refuses_new_work_but_loses_no_text_that_waits(site):
    site.provider.script(writer=["A kettle."])
    request = {"task": "Sign", "run_id": "one", "team": "signing", "approval": {}, **DEAR}
    run = site.client.submit(**request)
    assert run.wait(60).status == "waiting"
    answer = site.server.http.post("/v1/runs", json=request | {"run_id": "two"})
    assert (answer.status_code, answer.json()["code"]) == (402, "budget_spent")
    table = {"table": {"name": "t.csv", "data": "dGFzawpPbmUK"}, "team": "signing", **DEAR}
    assert site.server.http.post("/v1/tables", json=table).status_code == 402
    assert not site.client.submit(**request).created
    with pytest.raises(InvalidRequest, match="budget is spent"):
        run.revise("Shorter.")
    assert run.approve().status == "success"
    with pytest.raises(InvalidRequest, match=r"teams\.tight\.monthly_budget_usd: the price"):
        site.client.submit("Write", team="tight", model="gemini-unpriced")

    metrics = site.server.http.get("/metrics").text
    assert 'redraft_cost_usd_total{team="signing"} 0.25\n' in metrics
    assert 'redraft_budget_spent_usd{team="signing"} 0.25\n' in metrics
    assert "redraft_cost_usd_total 0.0\n" in metrics


def test_splitting_its_work_into_many_batches_gains_a_team_few_turns(site):
    gate, client = says.Gate(), site.client
    site.provider.script(writer=[says.text("Done").held(gate)])
    seen = len(site.provider.requests)
    rows = [{"task": "Big"}] * 40
    big = [client.submit_batch(rows, recipe=ONE_CALL, team="big") for _ in range(10)]
    small = client.submit_batch([{"task": "Small"}] * 40, recipe=ONE_CALL)
    gate.release()
    small.wait(60)
    for batch in big:
        batch.delete()
    order = ["Small" in request.text for request in site.provider.requests[seen:]]
    # With a turn for each batch, the small one would end among the very last of 440 rows.
    assert len(order) - order[::-1].index(True) < 200


def test_a_budget_holds_across_workers_and_its_batch_resumes_when_it_is_raised(site):
    site.provider.script(writer=["Done"])
    batch = site.client.submit_batch([{"task": "Row"}] * 20, team="tight", **DEAR)
    status = batch.wait(60)
    assert status.stopped == "budget" and 2 <= status.cost_usd < 2 + SLOTS * CALL_USD
    assert {r.error for r in batch.results()} == {None, "its team's monthly budget is spent"}
    with pytest.raises(BudgetSpent, match="monthly budget of \\$2"):
        batch.resume()

    for worker in site.workers:
        worker.stop()
    start(site, 5)
    batch.resume()
    assert batch.wait(60).counts == {"success": 20}
    [row] = of_team(site, "tight")
    assert (row["model_calls"], row["cost_usd"]) == (20, 5)
    again = site.client.submit_batch(
        [{"task": "Row"}] * 20, team="tight", batch_id=batch.id, **DEAR
    )
    assert not again.created
