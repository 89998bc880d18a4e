"""The real SDKs against the scripted provider."""

import base64
import json
from contextlib import closing

import jsonschema
import pytest
from google.genai import types

from redraft.errors import CallFailed, SettingsError
from redraft.models import json_tools
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.schemas.calls import (
    ModelCall,
    ModelTurn,
    Params,
    ToolCall,
    ToolResult,
    ToolSpec,
    ToolTurn,
    UserTurn,
)
from redraft.settings import Settings
from tests.support import provider as say
from tests.support.provider_wire import SIGNATURE

GEMINI, OPENAI = "gemini-4-hydrogen", "openai:gpt-4o"
BOTH = pytest.mark.parametrize("model", [GEMINI, OPENAI])
QUESTION = UserTurn(text='Say {name} and {"a": 1} — 你好')
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
LOOKUP = ToolSpec(
    name="lookup",
    description="Finds it.",
    parameters={
        "type": "object",
        "properties": {"id": {"$ref": "#/$defs/Id"}},
        "$defs": {"Id": {"type": "string"}},
    },
)


def settings_for(server, **env):
    aliases = {
        "tuned": {"model": GEMINI, "thinking_level": "low", "max_output_tokens": 99},
        "llama": {"model": "openai:m", "grammar": True},
        **{
            f"warm {name}": {"model": name, "max_output_tokens": 9, "thinking_level": "low"}
            | {"params": {"temperature": 1, "top_p": 0.5, "max_output_tokens": 50}}
            for name in (GEMINI, OPENAI)
        },
        "plain": {"model": "openai:m", "tool_calls": "json"},
        "elsewhere": {"model": "openai:m", "base_url": f"{server.url}/other"},
    }
    env = {name: value for name, value in (server.env | env).items() if value}
    return Settings.model_validate({"models": aliases, "env": env})


@pytest.fixture(scope="module")
def shared():
    with say.Provider() as server, closing(Models(4)) as models:
        yield server, models


@pytest.fixture
def server(shared):
    shared[0].reset()
    return shared[0]


@pytest.fixture
def ask(shared, server):
    def ask(model, reply, **call):
        server.script(lambda _: reply)
        target = resolve(settings_for(server), model)
        return shared[1].call(target, ModelCall(**{"turns": [QUESTION], **call}))

    return ask


def failure_of(ask, *arguments, **call):
    with pytest.raises(CallFailed) as raised:
        ask(*arguments, **call)
    return raised.value.failure


@BOTH
def test_the_call_reaches_the_model_unchanged_and_its_text_comes_back(ask, server, model):
    reply = ask(model, "Hello.", system="Be brief.", response_schema=SCHEMA)
    (request,) = server.requests
    assert (request.system, request.turns, request.schema) == ("Be brief.", [QUESTION.text], SCHEMA)
    assert reply.turn == ModelTurn(text="Hello.")


def test_thinking_and_cached_tokens_are_counted_and_priced_by_the_model_that_answered(ask):
    reply = say.text("Hi", usage=(1_000, 100), thinking=400, cached=600, model="gemini-4-neon")
    spend = ask(GEMINI, reply).spend
    assert (spend.input_tokens, spend.output_tokens, spend.model) == (1_000, 500, "gemini-4-neon")
    assert spend.cost_usd == pytest.approx((400 * 3 + 600 * 0.15 + 500 * 15) / 1e6)


@BOTH
def test_a_reply_with_no_usage_still_costs_something(ask, model):
    spend = ask(model, say.text("word " * 400, usage=None)).spend
    assert spend.output_tokens >= 400
    assert spend.input_tokens > 0
    assert spend.cost_usd > 0


def test_an_unpriced_model_costs_null(ask):
    assert ask("openai:m", "Hi").spend.cost_usd is None


def test_thoughts_are_not_part_of_the_answer(ask):
    parts = [{"text": "Hmm.", "thought": True}, {"text": "A"}, {"text": "B"}]
    body = {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}
    assert ask(GEMINI, say.raw(body)).turn.text == "AB"
    assert ask(OPENAI, "<think>Hmm.</think>AB").turn.text == "AB"


def test_an_alias_sets_thinking_and_the_token_limit_and_nothing_deprecated(ask, server):
    ask("tuned", "Hi")
    expected = {"maxOutputTokens": 99, "thinkingConfig": {"thinking_level": "LOW"}}
    assert server.requests[0].body["generationConfig"] == expected


def test_a_roles_params_win_over_the_aliases_and_nothing_unset_is_sent(ask, server):
    for model in (GEMINI, OPENAI):
        ask(f"warm {model}", "Hi", params=Params(temperature=0, seed=0))
        ask(model, "Hi")
    gemini, bare_gemini, openai, bare_openai = (request.body for request in server.requests)
    assert gemini["generationConfig"] == {
        "temperature": 0, "topP": 0.5, "seed": 0, "maxOutputTokens": 50,
        "thinkingConfig": {"thinking_level": "LOW"},
    }  # fmt: skip
    assert openai == bare_openai | {
        "temperature": 0, "top_p": 0.5, "seed": 0, "max_tokens": 50, "reasoning_effort": "low",
    }  # fmt: skip
    assert not bare_gemini.get("generationConfig")
    assert bare_openai.keys() == {"model", "messages"}


def test_params_survive_the_json_form_of_tools(ask, server):
    ask("plain", say.data({"answer": "Hi"}), tools=[LOOKUP], params=Params(seed=7))
    assert server.requests[0].body["seed"] == 7


@pytest.mark.parametrize(("model", "grammar"), [("llama", 'root ::= "a"'), (OPENAI, None)])
def test_a_grammar_takes_the_schemas_place_only_where_it_is_understood(ask, server, model, grammar):
    ask(model, "a", grammar='root ::= "a"', response_schema=SCHEMA)
    (request,) = server.requests
    assert (request.body.get("grammar"), request.schema) == (grammar, None if grammar else SCHEMA)


@BOTH
def test_half_a_surrogate_pair_is_made_safe(ask, model):
    turn = ask(model, say.calls(("lookup", {"id": "\udc00"}), text="a\ud83d 😀")).turn
    assert (turn.text, turn.calls[0].arguments) == ("a\ufffd 😀", {"id": "\ufffd"})
    assert ModelTurn.model_validate_json(turn.model_dump_json()) == turn


@BOTH
@pytest.mark.parametrize(
    ("reply", "kind", "words", "billed"),
    [
        (say.text(" \n"), "unusable", "empty", True),
        (say.no_candidates(), "unusable", "had no", True),
        (say.cut_off(), "cut_off", "cut off", True),
        (say.thinking_only(), "overthought", "thinking used all", True),
        (say.finish("SOMETHING_NEW", "Hi"), "unusable", "SOMETHING_NEW", True),
        (say.finish("SAFETY", "Hi"), "policy", "blocked", True),
        (say.blocked(), "policy", "blocked", True),
        (say.html(), "transient", "HTML", False),
        (say.raw(""), "transient", "empty body", False),
        (say.raw("[1]"), "transient", "malformed", False),
        (say.raw({"candidates": [7], "choices": [7]}), "transient", "unexpected", False),
        (say.raw({"error": {"code": 402, "message": "Pay."}}), "quota", "Pay.", False),
        (say.html(502), "transient", "HTTP 502", False),
        (say.http_error(503), "transient", "overloaded", False),
        (say.reset(), "transient", "connection", False),
        (say.http_error(429), "throttled", "rate limit", False),
        (say.daily_quota(), "quota", "quota", False),
        (say.no_credit(), "quota", "credit", False),
        (say.bad_key(), "credentials", "_API_KEY", False),
        (say.http_error(401), "credentials", "_API_KEY", False),
        (say.http_error(404), "fatal", "not found", False),
        (say.raw("", 307, headers={"Location": "/elsewhere"}), "fatal", "base URL", False),
        (say.http_error(400, "Too long. " * 999), "fatal", "Too long.", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_one_request_with_a_named_cause(
    ask, server, model, reply, kind, words, billed
):
    failure = failure_of(ask, model, reply)
    assert (failure.kind, failure.spend is not None, len(server.requests)) == (kind, billed, 1)
    assert words in failure.cause
    assert say.KEY not in failure.cause
    assert len(failure.cause) <= 500


@pytest.mark.parametrize(
    ("model", "reply", "estimated"),
    [
        (GEMINI, say.blocked(), False),
        (GEMINI, say.raw({"candidates": []}), False),
        (OPENAI, say.raw({"choices": []}), False),
        (GEMINI, say.raw({"candidates": [{"finishReason": "MAX_TOKENS"}]}), True),
        (OPENAI, say.raw({"choices": [{"finish_reason": "length"}]}), True),
    ],
)
def test_uncounted_tokens_are_estimated_only_if_the_model_began(ask, model, reply, estimated):
    spend = failure_of(ask, model, reply).spend
    assert (spend.input_tokens > 0, spend.cost_usd > 0) == (estimated, estimated)


@pytest.mark.parametrize("reason", [r.value for r in types.FinishReason if r.value != "STOP"])
def test_no_finish_reason_but_stop_gives_a_reply_or_a_second_request(ask, server, reason):
    candidate = {"content": {"parts": [{"text": "Hi"}]}, "finishReason": reason}
    reply = say.raw({"candidates": [candidate | {"continuationToken": "AAAA"}]})
    assert reason in failure_of(ask, GEMINI, reply).cause
    assert len(server.requests) == 1


@BOTH
def test_a_per_minute_429_carries_its_delay(ask, model):
    failure = failure_of(ask, model, say.throttled(12.5))
    assert (failure.kind, failure.retry_after) == ("throttled", 12.5)


def continued(turn):
    stored = ModelTurn.model_validate_json(turn.model_dump_json())
    results = [ToolResult(text="found"), ToolResult(text="gone", is_error=True)]
    answers = list(zip(stored.calls, results, strict=False))
    return [QUESTION, stored, ToolTurn(answers=answers, note="1 step is left.")]


def test_parallel_calls_and_their_signature_survive_json_and_are_answered_in_one_turn(ask, server):
    reply = say.calls(("lookup", {"id": "a", "someKey": None}), ("lookup", {"id": "b"}))
    turn = ask(GEMINI, reply, tools=[LOOKUP], response_schema=SCHEMA).turn
    ask(GEMINI, "Done", turns=continued(turn), response_schema=SCHEMA)
    first, second = server.requests
    assert (first.tools, first.schema, second.tools, second.schema) == (
        ["lookup"],
        None,
        [],
        SCHEMA,
    )
    _, called, answered = (content["parts"] for content in second.body["contents"])
    assert base64.urlsafe_b64decode(called[0]["thoughtSignature"]) == base64.b64decode(SIGNATURE)
    assert [p["functionCall"]["args"] for p in called] == [pair[1] for pair in reply.calls]
    assert [part["functionResponse"] for part in answered] == [
        {"id": "c0", "name": "lookup", "response": {"output": "found"}},
        {"id": "c1", "name": "lookup", "response": {"error": "gone", "note": "1 step is left."}},
    ]


def test_a_field_that_the_sdk_does_not_know_yet_does_not_break_the_next_call(ask):
    part = {"functionCall": {"name": "lookup", "novel": 1}, "novel": 1}
    turn = ask(GEMINI, say.raw({"candidates": [{"content": {"parts": [part]}}]})).turn
    assert ask(GEMINI, "Done", turns=continued(turn)).turn.text == "Done"


def test_openai_arguments_that_are_not_json_arrive_as_a_string_and_are_not_replayed(ask, server):
    turn = ask(
        OPENAI, say.calls(("lookup", {"id": "a"}), ("lookup", '{"id": ')), tools=[LOOKUP]
    ).turn
    assert [call.arguments for call in turn.calls] == [{"id": "a"}, '{"id": ']
    ask(OPENAI, "Done", turns=continued(turn))
    _, called, *answers = server.requests[1].body["messages"]
    assert [json.loads(c["function"]["arguments"]) for c in called["tool_calls"]] == [
        {"id": "a"},
        {},
    ]
    assert [answer["tool_call_id"] for answer in answers] == ["c0", "c1"]


def test_a_model_with_no_native_tools_chooses_between_a_call_and_the_answer_in_json(ask, server):
    wanted = {"tool": "lookup", "arguments": {"id": "a"}}
    turn = ask("plain", say.data(wanted), tools=[LOOKUP], response_schema=SCHEMA).turn
    assert [(call.name, call.arguments) for call in turn.calls] == [("lookup", {"id": "a"})]
    fits = jsonschema.Draft202012Validator(server.requests[0].schema).is_valid
    assert fits(wanted)
    assert fits({"answer": {"n": 1}})
    assert not fits({"answer": "text"})
    assert not fits({"tool": "lookup", "arguments": {"id": 7}})

    fenced = '```json\n{"answer": {"n": 1}}\n```'
    reply = ask("plain", fenced, turns=continued(turn), tools=[LOOKUP], response_schema=SCHEMA)
    assert json.loads(reply.turn.text) == {"n": 1}
    assert not server.requests[1].tools
    assert "found" in server.requests[1].turns[-1]


def test_prose_from_a_json_tools_model_is_a_billed_unusable_attempt(ask):
    failure = failure_of(ask, "plain", "I would look it up.", tools=[LOOKUP])
    assert (failure.kind, failure.spend.output_tokens) == ("unusable", 5)


def test_the_openai_key_is_not_sent_to_another_server(ask, server):
    ask(OPENAI, "Hi")
    ask("elsewhere", "Hi")
    assert [say.KEY in request.headers["authorization"] for request in server.requests] == [
        True,
        False,
    ]


def test_with_no_key_nothing_is_sent(server):
    settings = settings_for(server, GEMINI_API_KEY="")
    with closing(Models(1)) as models:
        target = resolve(settings, GEMINI)
        assert failure_of(models.call, target, ModelCall(turns=[QUESTION])).kind == "credentials"
        with pytest.raises(SettingsError, match="GEMINI_API_KEY"):
            models.prepare(target)
    assert not server.requests


@pytest.mark.parametrize(
    ("env", "path"),
    [
        ({"GOOGLE_GENAI_API_VERSION": "v1beta"}, "/v1beta/models/"),
        ({"GOOGLE_GENAI_USE_ENTERPRISE": "true"}, "/v1beta1/publishers/google/models/"),
    ],
)
def test_googles_own_variables_are_honoured(server, env, path, monkeypatch):
    for name, value in env.items():  # as a worker does with its settings' variables
        monkeypatch.setenv(name, value)
    settings = settings_for(server, GOOGLE_VERTEX_BASE_URL=server.url, **env)
    server.script(writer=["Hi"])
    with closing(Models(1)) as models:
        models.call(resolve(settings, GEMINI), ModelCall(turns=[QUESTION]))
    assert server.requests[0].path == f"{path}{GEMINI}:generateContent"


def choices_in(call, room=None):
    schema = json_tools.to_plain(call, room).response_schema
    return [choice["required"][0] for choice in schema["anyOf"]]


def after(*texts, **options):
    turns = [QUESTION]
    for text in texts:
        made = ToolCall(name="lookup", arguments={})
        turns += [ModelTurn(calls=[made]), ToolTurn(answers=[(made, ToolResult(text=text))])]
    return ModelCall(**{"turns": turns, "tools": [LOOKUP], **options})


def test_the_json_form_leaves_out_the_choice_that_cannot_be_right():
    assert choices_in(after()) == choices_in(after("packed", "shipped")) == ["tool", "answer"]
    assert choices_in(after(needs_tool=True)) == ["tool"]
    assert choices_in(after("packed", "packed")) == ["answer"]
    assert choices_in(after("packed", tools=[])) == ["answer"]


def test_results_that_would_overflow_a_small_context_are_cut_and_end_the_searching():
    call = after("§" * 9_000, "¶" * 3_000)
    assert choices_in(call, room=4_000) == ["answer"]
    sent = "".join(turn.text for turn in json_tools.to_plain(call, 4_000).turns)
    assert (sent.count("§"), sent.count("¶")) == (3_000, 1_000)


def test_with_no_tool_left_the_answer_is_taken_wrapped_or_bare(ask):
    turns = after("packed").turns
    assert ask("plain", say.data({"answer": "Soon."}), turns=turns).turn.text == "Soon."
    assert ask("plain", "Soon.", turns=turns).turn.text == "Soon."
