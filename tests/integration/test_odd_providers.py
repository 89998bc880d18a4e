"""Servers that refuse what others take, each in the words that its own users have reported."""

import json
from contextlib import closing

import pytest

from redraft.errors import CallFailed
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.schemas.calls import (
    ModelCall,
    ModelTurn,
    ToolCall,
    ToolResult,
    ToolSpec,
    ToolTurn,
    UserTurn,
)
from redraft.settings import Settings
from redraft.writing.prompts.roles import VERDICT_SCHEMA
from tests.support import provider as say
from tests.support.faults import ONE_CALL

GEMINI, OPENAI = "gemini-4-hydrogen", "openai:m"
NO_SCHEMAS = say.http_error(400, "This response_format type is unavailable now")
NO_JSON_MODE = say.http_error(400, "JSON mode is not enabled for this model")
QUESTION = UserTurn(text="Judge it.")
LOOKUP = ToolSpec(name="lookup", parameters={"type": "object"})


def behind_a_gateway(status, raw):
    error = {"code": status, "message": "Provider returned error", "metadata": {"raw": raw}}
    return say.raw({"error": error}, status)


def healthy(request):
    return say.verdict(9) if request.role == "critic" else "A fine kettle."


@pytest.fixture
def server():
    with say.Provider() as made:
        yield made


@pytest.fixture
def ask(server):
    aliases = {way: {"model": OPENAI, "structured_output": way} for way in ("schema", "prompt")}
    aliases["plain"] = {"model": OPENAI, "tool_calls": "json"}
    env = {name: value for name, value in server.env.items() if value}
    settings = Settings.model_validate({"models": aliases, "env": env})
    with closing(Models(2)) as models:
        yield lambda model, **call: models.call(
            resolve(settings, model), ModelCall(**{"turns": [QUESTION], **call})
        )


def test_a_server_without_schemas_costs_one_refusal_and_no_attempt(client, provider):
    provider.script(lambda request: NO_SCHEMAS if request.schema else healthy(request))
    for _ in range(2):
        result = client.submit("Describe it", model="openai:no-schemas").result(60)
        assert (result.status, result.score, result.usage.model_calls) == ("success", 9, 2)
    assert [request.output for request in provider.of("critic")] == ["schema", "json", "json"]


def test_refused_keywords_are_dropped_and_the_schema_stays(client, provider):
    def anthropic(request):
        if "minimum" in json.dumps(request.schema):
            said = "output_format.schema: For 'integer' type, properties maximum, minimum are not"
            return behind_a_gateway(400, f"{said} supported")
        return healthy(request)

    provider.script(anthropic)
    for _ in range(2):
        assert client.submit("Describe it", model="openai:no-bounds").result(60).score == 9
    scores = [request.schema["properties"]["score"] for request in provider.of("critic")]
    assert scores[1:] == [{"type": "integer"}] * 2


@pytest.mark.parametrize("model", [GEMINI, OPENAI])
def test_a_server_without_json_mode_gets_the_schema_in_its_prompt(ask, server, model):
    server.script(lambda request: "{}" if request.output == "prompt" else NO_JSON_MODE)
    for _ in range(2):
        ask(model, response_schema=VERDICT_SCHEMA)
    assert [request.output for request in server.requests] == ["schema", "json", "prompt", "prompt"]
    assert json.dumps(VERDICT_SCHEMA) in server.requests[-1].system


def test_one_odd_schema_does_not_cost_the_others_theirs(ask, server):
    odd = {"type": "array", "maxItems": 2, "items": {"properties": {"maxItems": {"minimum": 1}}}}
    refusal = say.http_error(400, "Invalid schema for response_format 'reply': it is no object")
    server.script(lambda r: refusal if r.schema and r.schema["type"] == "array" else "[]")
    for schema in (odd, VERDICT_SCHEMA, odd):
        ask(OPENAI, response_schema=schema)
    bare = {"type": "array", "items": {"properties": {"maxItems": {}}}}
    assert [r.schema for r in server.requests] == [odd, bare, None, VERDICT_SCHEMA, None]
    assert server.requests[-1].output == "prompt"  # JSON mode cannot write a list


def test_what_crashes_ollama_is_not_sent_and_its_500_for_a_schema_is_no_outage(ask, server):
    plain = {"pattern": "^[A-Z]{2}$", "maxLength": 70}
    fields = {"a": {"pattern": r"^\d+$", "maxLength": 5_000}, "b": plain, "c": {"not": {}}}
    refusal = say.http_error(500, "invalid JSON schema in format")
    server.script(lambda request: refusal if request.schema["properties"]["c"] else "{}")
    ask(OPENAI, response_schema={"type": "object", "properties": fields})
    assert server.requests[0].schema["properties"] == {**fields, "a": {}}
    assert len(server.requests) == 2


def test_a_stated_structured_output_is_kept_to(ask, server):
    server.script(lambda request: NO_SCHEMAS if request.schema else "{}")
    with pytest.raises(CallFailed, match="unavailable now"):
        ask("schema", response_schema=VERDICT_SCHEMA)
    ask("prompt", response_schema=VERDICT_SCHEMA)
    assert [request.output for request in server.requests] == ["schema", "prompt"]


@pytest.mark.parametrize(
    ("said", "requests"),
    [("This model's maximum context length is 8192", 1), ("Bad response_format", 3)],
)
def test_a_refusal_that_nothing_mends_is_reported_and_teaches_nothing(ask, server, said, requests):
    server.script(lambda _: say.http_error(400, said))
    with pytest.raises(CallFailed, match=said):
        ask(OPENAI, response_schema=VERDICT_SCHEMA)
    assert len(server.requests) == requests
    server.script(lambda _: "{}")
    ask(OPENAI, response_schema=VERDICT_SCHEMA)
    assert server.requests[-1].schema == VERDICT_SCHEMA


def test_reasoning_is_turned_off_only_for_the_calls_that_cannot_have_it(ask, server):
    said = "Function tools with reasoning_effort are not supported in /v1/chat/completions."
    server.script(
        lambda r: say.http_error(400, said) if r.tools and "reasoning_effort" not in r.body else "A"
    )
    for tools in ([LOOKUP], [LOOKUP], []):
        ask(OPENAI, tools=tools)
    efforts = [request.body.get("reasoning_effort") for request in server.requests]
    assert efforts == [None, "none", "none", None]


def test_reasoning_with_only_its_closing_tag_is_not_the_answer(client, provider, ask, server):
    provider.script(writer=["They want a kettle.</think>\nA fine kettle."])
    assert client.submit("Go", recipe=ONE_CALL, model=OPENAI).result(60).output == "A fine kettle."
    server.script(writer=['I should look.</think>{"tool": "lookup", "arguments": {}}'])
    assert ask("plain", tools=[LOOKUP]).turn.calls[0].name == "lookup"


def test_gemini_keeps_the_tools_of_its_history_but_may_not_call_them(client, provider):
    provider.script(writer=[say.call("ask_person", question="Which?"), "The red one."])
    recipe = {"writer": {"instructions": "Write.", "can_ask": True}, "limits": {"max_steps": 2}}
    run = client.submit("Describe it", recipe=recipe)
    assert run.wait(60).status == "waiting"
    run.answer("Red")
    assert run.result(60).output == "The red one."
    first, last = (request.body for request in provider.requests)
    assert last["tools"] == first["tools"]
    assert last["toolConfig"] == {"functionCallingConfig": {"mode": "NONE"}}


def test_a_gemini_that_takes_no_schema_beside_tools_keeps_the_schema(ask, server):
    said = "Function calling with a response mime type: 'application/json' is unsupported"
    server.script(lambda request: say.http_error(400, said) if "tools" in request.body else "{}")
    made = ToolCall(name="lookup", arguments={})
    turns = [QUESTION, ModelTurn(calls=[made]), ToolTurn(answers=[(made, ToolResult(text="A"))])]
    ask(GEMINI, turns=turns, withheld=[LOOKUP], response_schema=VERDICT_SCHEMA)
    assert [request.schema for request in server.requests] == [VERDICT_SCHEMA] * 2


def gemini_429(limit, delay):
    violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}
    details = [
        {"violations": [violation | ({"quotaValue": str(limit)} if limit else {})]},
        {"retryDelay": f"{delay}s"},
    ]
    line = f"* Quota exceeded for metric: generate_content_free_tier_requests, limit: {limit}\n"
    return say.http_error(429, f"You exceeded your current quota.\n{line * 9}", details=details)


@pytest.mark.parametrize(
    ("reply", "ending", "words"),
    [
        (
            say.http_error(429, "Request too large for m (TPM): Limit 30000, Requested 45000."),
            ("failed", "model_error"),
            "shorten the input",
        ),
        (
            gemini_429(20, 18_200),
            ("blocked", "quota"),
            "free tier's daily quota of 20 is used up, and resets in 5 h 3 min",
        ),
        (gemini_429(20, 22), ("blocked", "quota"), "resets at midnight Pacific time"),
        (gemini_429(0, 10), ("blocked", "quota"), "turn billing on"),
        (behind_a_gateway(403, "Input is harassment"), ("denied", "policy"), "is harassment"),
        (say.http_error(403, "Key limit exceeded"), ("blocked", "credentials"), "Key limit"),
        (
            say.http_error(500, "image input is not supported - hint: provide the mmproj"),
            ("failed", "model_error"),
            "reads no images",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_ends_its_run_with_its_cause(client, provider, request, reply, ending, words):
    provider.script(writer=[reply])
    model = f"gemini-refusing-{request.node.callspec.indices['reply']}"
    recipe = {"writer": {"params": {"max_output_tokens": 99}}}  # the default would be dropped first
    result = client.submit("Go", recipe=recipe, model=model).result(60)
    assert ((result.status, result.reason), len(provider.requests)) == (ending, 1)
    assert words in result.error


def test_a_retirement_is_logged_once_and_shown_in_the_status(fleet):
    worker = fleet.worker()
    candidate = {"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}
    status = {"modelStage": "LEGACY", "retirementTime": "2027-02-09T00:00:00Z"}
    fleet.provider.script(writer=[say.raw({"candidates": [candidate], "modelStatus": status})])
    for _ in range(2):
        assert fleet.client.submit("Go", recipe=ONE_CALL).result(60).output == "Hi"
    [line] = worker.logs("model_retiring")
    assert (line["model"], line["outcome"]) == (GEMINI, "retires on 2027-02-09")
    assert f"retires {GEMINI} on 2027-02-09" in fleet.client.status().warnings[-1]
