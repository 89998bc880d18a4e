"""The limit on output tokens that is sent where no role or alias sets one."""

import pytest

from redraft.schemas.checks import LengthCheck
from redraft.writing.output_limit import frugal
from tests.support import provider as says
from tests.support.faults import ONE_CALL

LITE = "gemini-3.5-flash-lite"
ONCE = {"limits": {"max_iterations": 1}}


def limit_of(request):
    config = request.body.get("generationConfig", {})
    return request.body.get("max_tokens") or config.get("maxOutputTokens")


@pytest.mark.parametrize("model", ["gemini-3.5-flash-lite", "openai:looping"])
def test_a_model_that_loops_is_stopped_early(client, provider, model):
    def looping(request):
        return says.cut_off("la " * 50, usage=(10, limit_of(request) or 64_000))

    provider.script(writer=[looping, "A kettle."], critic=[says.verdict(9)])
    result = client.submit("Describe a kettle", model=model).result(60)
    assert (result.status, result.usage.output_tokens) == ("success", 16_384 + 5 + 5)
    assert list(map(limit_of, provider.requests)) == [16_384] * 3


def thinking_of(request):
    return request.body["generationConfig"].get("thinkingConfig", {}).get("thinking_level")


def test_a_model_that_thinks_hard_unasked_has_room_for_it_and_judges_with_less(client, provider):
    provider.script(writer=[says.thinking_only(), "A kettle."], critic=[says.verdict(9)])
    assert client.submit("Describe a kettle").result(60).status == "success"
    sent = [(limit_of(each), thinking_of(each)) for each in provider.requests]
    assert sent == [(32_768, None), (65_536, "LOW"), (16_384, "MEDIUM")]
    assert "shorter" not in provider.requests[1].text


def test_a_thinking_level_that_nobody_stated_is_dropped_if_refused(client, provider):
    refusal = says.http_error(400, "Thinking level is not supported for this model.")
    provider.script(
        writer=["Hi."], critic=[lambda r: refusal if thinking_of(r) else says.verdict(9)]
    )
    assert client.submit("Greet", model="gemini-unthinking").result(60).status == "success"


def words(**bounds):
    return {"checks": [{"type": "length", "unit": "words", **bounds}]}


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        (words(max=200), 16_384),
        (words(min=10_000), 45_056),
        (words(max="{{ most }}") | {"inputs": {"most": 10_000}}, 45_056),
        (words(min=50_000), None),
        ({"inputs": {"to translate": "word " * 8_000}}, 32_768),
        ({"recipe": {"writer": {"params": {"thinking_level": "high"}}}}, 32_768),
        ({"recipe": {"writer": {"params": {"max_output_tokens": 99}}}} | words(min=10_000), 99),
    ],
)
def test_it_leaves_room_for_what_is_asked_and_a_stated_limit_wins(client, provider, options, limit):
    provider.script(writer=["Short."])
    client.submit("Write", model=LITE, **{"recipe": ONE_CALL, **ONCE, **options}).result(60)
    assert limit_of(provider.requests[0]) == limit


def test_the_local_model_gets_more_only_for_a_length_that_is_demanded():
    lengths = [[LengthCheck(unit="words", **{bound: 1_000})] for bound in ("max", "min")]
    assert [frugal(768, checks) for checks in (None, *lengths)] == [768, 768, 3_000]


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "max_tokens is too large: 16384. This model supports at most 4096 completion tokens"),
        (400, "This model's maximum context length is 8192 tokens. However, you requested 16500"),
        (402, "This request requires more credits, or fewer max_tokens."),
        (413, "Request too large for model `m` on tokens per minute: Limit 8000, Requested 16500"),
        (429, "Request too large for it on tokens per minute (TPM): Limit 6000, Requested 16500"),
    ],
)
def test_a_server_that_refuses_it_is_asked_without_it_from_then_on(client, provider, status, said):
    provider.script(lambda r: says.http_error(status, said) if limit_of(r) else "A kettle.")
    model = f"openai:modest-{status}-{len(said)}"
    for _ in range(2):
        result = client.submit("Write", recipe=ONE_CALL, model=model).result(60)
        assert (result.status, result.usage.model_calls) == ("success", 1)
    assert list(map(limit_of, provider.requests)) == [16_384, None, None]

    stated = {"writer": {"params": {"max_output_tokens": 9_000}}}
    assert said in client.submit("Write", recipe=stated, model=model).result(60).error
    assert len(provider.requests) == 4
