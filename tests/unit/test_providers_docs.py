"""Replies as the providers' own docs, and their users' reports, give them."""

import socket
import time
from contextlib import ExitStack, closing
from email.utils import formatdate

import pytest

from redraft.checks.schema_keywords import is_strict
from redraft.errors import CallFailed
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.models.prices import cost, has_price
from redraft.models.replies import Tokens, seconds_in
from redraft.schemas.attachments import Attachment
from redraft.schemas.calls import (
    ModelCall,
    ModelTurn,
    Params,
    ToolResult,
    ToolSpec,
    ToolTurn,
    UserTurn,
)
from redraft.settings import Settings
from redraft.writing.prompts.roles import VERDICT_SCHEMA
from tests.support import provider as say

GEMINI, OPENAI = "gemini-4-hydrogen", "openai:m"
QUESTION = UserTurn(text="Describe it.")
LOOKUP = ToolSpec(name="lookup", parameters={"type": "object"})
IMAGE = Attachment(name="a.png", media_type="image/png", data=b"pixels")
PDF = Attachment(name="a.pdf", media_type="application/pdf", data=b"pages")


@pytest.fixture
def server():
    with say.Provider() as made:
        yield made


@pytest.fixture
def model(server):
    """Makes a function that calls an alias with these fields."""

    def connect(name, env=(), **alias):
        given = {key: value for key, value in (server.env | dict(env)).items() if value}
        aliases = {"it": {"model": name, **alias}}
        settings = Settings.model_validate({"models": aliases, "env": given})
        models, target = stack.enter_context(closing(Models(1))), resolve(settings, "it")
        return lambda **call: models.call(target, ModelCall(**{"turns": [QUESTION], **call}))

    with ExitStack() as stack:
        yield connect


def failure_of(ask, **call):
    with pytest.raises(CallFailed) as raised:
        ask(**call)
    return raised.value.failure


def error(http_status, message, **fields):
    return say.raw({"error": {"message": message, **fields}}, http_status)


def test_a_model_that_must_think_but_not_beside_tools_is_asked_for_them_in_json(server, model):
    def astra(request):
        if request.body.get("reasoning_effort") == "none":
            return error(400, "Unsupported value: 'none'.", param="reasoning_effort")
        if request.tools:
            return error(400, "Function tools with reasoning_effort are not supported.")
        return say.data({"tool": "lookup", "arguments": {}})

    server.script(astra)
    ask = model("openai:gpt-6-astra")
    assert [ask(tools=[LOOKUP]).turn.calls[0].name for _ in range(2)] == ["lookup"] * 2
    assert len(server.requests) == 4


def test_a_silent_connection_is_kept_alive(server, model, monkeypatch):
    opened, connect = [], socket.create_connection

    def noting(*arguments, **options):
        opened.append(connect(*arguments, **options))
        return opened[-1]

    monkeypatch.setattr(socket, "create_connection", noting)
    server.script(writer=["Hi"])
    model(GEMINI)()
    assert opened[0].getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    idle = getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE
    assert opened[0].getsockopt(socket.IPPROTO_TCP, idle) < 350


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        (OPENAI, error(429, "There is no capacity now.", code="flex_unavailable")),
        (GEMINI, error(429, "Resource exhausted.", status="RESOURCE_EXHAUSTED")),
    ],
)
def test_any_429_that_would_pass_is_flex_being_shed(server, model, name, reply):
    server.script(writer=[reply, say.daily_quota()])
    ask = model(name, service_tier="flex")
    shed = failure_of(ask)
    assert (shed.kind, shed.declared, failure_of(ask).kind) == ("throttled", True, "quota")


@pytest.mark.parametrize("call", [{"default_limit": 99}, {"params": Params(max_output_tokens=99)}])
def test_the_limit_takes_its_newer_name_behind_any_host(server, model, call):
    said = "Unsupported parameter: 'max_tokens' is not supported with this model."
    refusal = error(400, said, code="unsupported_parameter", param="max_tokens")
    server.script(lambda request: refusal if "max_tokens" in request.body else "Hi")
    model("openai:gpt-6-luna")(**call)
    assert server.requests[-1].body["max_completion_tokens"] == 99


ACCOUNT_REFUSED = [
    (OPENAI, error(400, "Your credit balance is too low to access the API."), "quota"),
    (GEMINI, say.finish("PUP_LIMITED_DISABLED"), "credentials"),
    (
        GEMINI,
        error(400, "User location is not supported.", status="FAILED_PRECONDITION"),
        "credentials",
    ),
]


@pytest.mark.parametrize(("name", "reply", "kind"), ACCOUNT_REFUSED)
def test_a_refused_account_is_not_the_requests_fault(server, model, name, reply, kind):
    server.script(writer=[reply])
    assert failure_of(model(name)).kind == kind


@pytest.mark.parametrize("said", ["Bad field billing_address", "Bad field account_disabled"])
def test_a_users_words_in_a_refusal_say_nothing_of_the_account(server, model, said):
    server.script(writer=[error(400, said)])
    assert failure_of(model(OPENAI)).kind == "fatal"


def test_a_limit_that_is_only_too_high_keeps_its_name(server, model):
    server.script(
        lambda r: (
            error(400, "max_tokens above 50 is not allowed") if "max_tokens" in r.body else "Hi"
        )
    )
    assert failure_of(model(OPENAI), params=Params(max_output_tokens=99)).kind == "fatal"


def test_an_example_is_no_part_of_what_makes_a_schema_strict():
    closed = {"type": "object", "additionalProperties": False}
    assert is_strict(closed | {"examples": [{"type": "object"}]})
    assert not is_strict(closed | {"$defs": {"examples": {"type": "object"}}})


def test_a_loose_schema_costs_the_strict_ones_nothing(server, model):
    def claude(request):
        given = request.body.get("response_format")
        if given and not given.get("json_schema", {}).get("strict"):
            return error(400, "response_format.json_schema.strict: Input should be True")
        return "{}"

    server.script(claude)
    ask = model(OPENAI)
    ask(response_schema={"type": "object"})
    ask(response_schema=VERDICT_SCHEMA)
    assert [each.output for each in server.requests] == ["schema", "json", "prompt", "schema"]


def test_cache_writes_are_priced(server, model):
    from genai_prices import Usage, calc_price

    usage = {"prompt_tokens": 9_000, "prompt_tokens_details": {"cache_write_tokens": 8_000}}
    server.script(writer=[say.raw({"choices": [{"message": {"content": "Hi"}}], "usage": usage})])
    listed = calc_price(Usage(input_tokens=9_000, cache_write_tokens=8_000), "gpt-6-luna")
    spent = model("openai:gpt-6-luna")().spend.cost_usd
    assert cost(resolve(Settings(), "openai:gpt-6-luna"), Tokens(9_000, 0)) < spent
    assert spent == pytest.approx(float(listed.total_price))


def test_a_gateways_names_are_priced_by_its_own_list():
    def priced(name, **env):
        return has_price(resolve(Settings(env=env), name))

    name = "openai:mistralai/mistral-nemo"
    assert priced(name, OPENAI_BASE_URL="https://openrouter.ai/api/v1") and priced(name)
    assert not priced("openai:someone/their-model", OPENAI_BASE_URL="http://127.0.0.1:1/v1")


def test_thoughts_called_reasoning_are_kept_between_tool_calls(server, model):
    made = {"id": "a", "function": {"name": "lookup", "arguments": "{}"}}
    message = {"reasoning": "Look first.", "tool_calls": [made]}
    server.script(writer=[say.raw({"choices": [{"message": message}]}), "Done"])
    ask = model(OPENAI)
    turn = ask(tools=[LOOKUP]).turn
    ask(turns=[QUESTION, turn, ToolTurn(answers=[(turn.calls[0], ToolResult(text="A"))])])
    assert server.requests[1].body["messages"][1]["reasoning"] == "Look first."


def reading(*types):
    """A server that leaves a short placeholder for any other file."""

    def reply(request):
        files = sum(300 if media_type in types else 5 for media_type, _ in request.files)
        return say.text("A kettle.", usage=(20 + files, 5))

    return reply


@pytest.mark.parametrize(
    ("script", "files", "noun"),
    [
        (reading(), [IMAGE], "images"),  # Ollama, with a model that has no vision
        (reading("image/png"), [IMAGE, PDF], "PDFs"),  # Anthropic's compatible endpoint
        (lambda _: say.text("A kettle.", usage=None), [IMAGE], "images"),
    ],
)
def test_a_file_that_was_silently_dropped_yields_no_reply(server, model, script, files, noun):
    server.script(script)
    failure = failure_of(model(OPENAI), attachments=files)
    assert (failure.kind, bool(failure.spend)) == ("fatal", True)
    assert f"saw the attached {noun}" in failure.cause


def test_sight_is_proven_once_and_paid_for_unless_the_alias_states_it(server, model):
    server.script(reading("image/png"))
    ask, stated = model(OPENAI), model(OPENAI, attachments=["image"])
    read = [each(attachments=[IMAGE]).spend.input_tokens for each in (ask, ask, stated)]
    assert (read, len(server.requests)) == ([340, 320, 320], 4)


def test_an_answer_is_paid_for_even_if_the_test_of_sight_fails(server, model):
    server.script(writer=[reading("image/png"), say.throttled()])
    failure = failure_of(model(OPENAI), attachments=[IMAGE])
    assert (failure.kind, failure.spend.input_tokens) == ("transient", 320)


def ollama(kept, fingerprint="fp_ollama"):
    """A word is a token. Of a context of 2,048, it keeps that many when it has to cut."""

    def reply(request):
        sizes = [len(turn.split()) for turn in request.turns]
        while sum(sizes) > 2_048 and sizes[1:]:
            del sizes[0]
        usage = {"prompt_tokens": kept if sum(sizes) > 2_048 else sum(sizes)}
        choices = [{"message": {"content": "All true."}}]
        return say.raw({"choices": choices, "usage": usage, "system_fingerprint": fingerprint})

    return reply


def exchange(*sizes):
    kinds = UserTurn, ModelTurn
    return [kinds[n % 2](text="word " * size) for n, size in enumerate(sizes)]


@pytest.mark.parametrize("kept", [2_048, 1_026])
@pytest.mark.parametrize("sizes", [[2_049], [9_000], [2_000, 50, 50], [50, 50, 9_000]])
def test_a_prompt_that_ollama_cut_yields_no_reply(server, model, kept, sizes):
    server.script(ollama(kept))
    failure = failure_of(model(OPENAI), turns=exchange(*sizes))
    assert (failure.kind, bool(failure.spend)) == ("fatal", True)
    assert "OLLAMA_CONTEXT_LENGTH" in failure.cause


@pytest.mark.parametrize(
    ("script", "sizes", "requests"),
    [
        (ollama(1_026), [900], 1),
        (ollama(1_026), [1_026], 2),
        (ollama(1_026), [2_047], 2),  # only the comparison is cut
        (ollama(2_048), [500, 50, 50], 2),
        (ollama(2_048, "fp_other"), [2_000], 1),
    ],
)
def test_a_whole_prompt_is_tested_only_if_it_could_have_been_cut(
    server, model, script, sizes, requests
):
    server.script(script)
    assert model(OPENAI)(turns=exchange(*sizes)).turn.text == "All true."
    assert len(server.requests) == requests


def test_vertex_flex_is_not_sent_more_than_it_takes(server, model):
    env = {"GOOGLE_GENAI_USE_ENTERPRISE": "true", "GOOGLE_VERTEX_BASE_URL": server.url}
    large = PDF.model_copy(update={"data": bytes(15_500_000)})
    failure = failure_of(model(GEMINI, env, service_tier="flex"), attachments=[large])
    assert "15,500,000 bytes" in failure.cause and not server.requests


def test_retry_after_is_seconds_or_a_date():
    assert seconds_in(formatdate(time.time() + 900, usegmt=True)) == pytest.approx(900, abs=60)
    assert list(map(seconds_in, ["47s", "3", "-1", "nan", "", None])) == [47, 3, *[None] * 4]
