"""`service_tier = "flex"`: half the price, for calls that may be slow or turned away."""

from contextlib import closing
from dataclasses import replace

import pytest

from redraft.errors import InvalidRequest
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.schemas.calls import ModelCall, UserTurn
from redraft.settings import Settings
from tests.conftest import Fleet
from tests.support import provider as says
from tests.support.faults import ONE_CALL
from tests.support.stack import until

CONFIG = """
[models]
flex = {model = "gemini-4-hydrogen", service_tier = "flex"}
paused = {model = "gemini-paused", service_tier = "flex"}
thrifty = {model = "gemini-thrifty", service_tier = "flex", fallback = ["full"]}
full = {model = "gemini-thrifty"}
"""
CALL = ModelCall(turns=[UserTurn(text="Write")])


def tier_of(request):
    return request.body.get("serviceTier") or request.body.get("service_tier")


def shed(reply=None, seconds=1):
    return replace(reply or says.http_error(503), headers={"Retry-After": str(seconds)})


@pytest.fixture
def server():
    with says.Provider() as made:
        yield made


def costs(server, alias, replies, **env):
    env = {name: value for name, value in (server.env | env).items() if value}
    aliases = {"it": alias | {"service_tier": "flex"}}
    settings = Settings.model_validate({"models": aliases, "env": env})
    server.script(writer=replies)
    with closing(Models(1)) as models:
        return [models.call(resolve(settings, "it"), CALL).spend.cost_usd for _ in replies]


@pytest.mark.parametrize(
    "alias",
    [
        {"model": "gemini-4-hydrogen"},
        {"model": "gemini-3.5-flash-lite"},  # the table has no flex price for it
        {"model": "openai:gpt-5"},
        {"model": "openai:m", "prices": {"input": 2, "output": 8}},
    ],
    ids=lambda alias: alias["model"],
)
def test_a_call_is_priced_by_the_tier_that_the_provider_reports(server, alias):
    replies = [says.text("Hi", tier=tier) for tier in ("flex", "standard", None)]
    flex, standard, unsaid = costs(server, alias, replies)
    assert 0 < flex == pytest.approx(standard / 2) and unsaid == standard
    assert list(map(tier_of, server.requests)) == ["flex"] * 3


def test_vertex_is_asked_in_a_header_and_answers_with_a_traffic_type(server):
    def served_as(kind):
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "trafficType": kind}
        answer = {"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}
        return says.raw({"candidates": [answer], "usageMetadata": usage})

    replies = [served_as("ON_DEMAND_FLEX"), served_as("ON_DEMAND")]
    env = {"GOOGLE_GENAI_USE_ENTERPRISE": "true", "GOOGLE_VERTEX_BASE_URL": server.url}
    flex, standard = costs(server, {"model": "gemini-4-hydrogen"}, replies, **env)
    assert 0 < flex == pytest.approx(standard / 2)
    request = server.requests[0]
    assert request.headers["x-vertex-ai-llm-shared-request-type"] == "flex"
    assert (tier_of(request), request.headers["x-goog-api-key"]) == (None, says.KEY)


def test_the_local_model_has_no_tiers():
    settings = Settings.model_validate(
        {"models": {"a": {"model": "local", "service_tier": "flex"}}}
    )
    with pytest.raises(InvalidRequest, match=r"models\.a\.service_tier is flex, but local"):
        resolve(settings, "a")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    made = Fleet(tmp_path_factory.mktemp("flex"))
    made.worker(config=CONFIG)
    yield made
    made.close()
    made.assert_no_internal_errors()


@pytest.fixture
def one(started):
    started.provider.reset()
    return started


def test_a_long_call_outlasts_the_usual_timeout_and_keeps_its_lease(fleet):
    worker = fleet.worker(config=CONFIG, REDRAFT_CALL_TIMEOUT_SECONDS=0.1, REDRAFT_LEASE_SECONDS=3)
    fleet.provider.script(writer=[says.text("At last").after(8)])
    result = fleet.client.submit("Write", recipe=ONE_CALL, model="flex").result(120)
    assert (result.output, result.usage.model_calls) == ("At last", 1)
    assert not worker.logs("lease_expired")
    assert fleet.provider.requests[0].headers["x-server-timeout"] == "1200"


def test_a_shed_call_waits_its_turn_again_and_uses_no_attempt(one):
    unavailable = says.http_error(429, "Resource unavailable.", code="resource_unavailable")
    one.provider.script(writer=[shed(), shed(unavailable), "Done"])
    run = one.client.submit("Write", recipe=ONE_CALL, model="flex", limits={"max_attempts": 1})
    result = run.result(60)
    assert (result.output, result.usage.model_calls) == ("Done", 1)
    first, _, last = one.provider.requests
    assert last.at - first.at >= 2


def test_shedding_holds_up_no_standard_call_to_the_same_model(one):
    one.provider.script(lambda request: shed(seconds=600) if tier_of(request) else "Done")
    run = one.client.submit("Write", recipe=ONE_CALL, model="paused")
    until(lambda: "gemini-paused (flex)" in str(run.wait(0).delayed))
    standard = one.client.submit("Write", recipe=ONE_CALL, model="gemini-paused")
    assert standard.result(60).output == "Done"


def test_the_standard_tier_can_be_its_fallback(one):
    one.provider.script(lambda request: shed() if tier_of(request) else "At full price")
    result = one.client.submit("Write", recipe=ONE_CALL, model="thrifty").result(60)
    assert (result.output, result.usage.model_calls) == ("At full price", 1)
