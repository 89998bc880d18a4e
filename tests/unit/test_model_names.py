"""Names, keys and prices: everything about a model that needs no call."""

import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price

from redraft.errors import InvalidRequest
from redraft.models import prices
from redraft.models.names import parse, resolve
from redraft.models.replies import Tokens
from redraft.settings import Settings

ALIASES = {
    "fast": {"model": "gemini-3.5-flash-lite", "requests_per_minute": 600},
    "quick": {"model": "gemini-3.5-flash-lite", "thinking_level": "low"},
    "here": {"model": "openai:m", "base_url": "http://user:secret@127.0.0.1:1/v1"},
    "there": {"model": "openai:m", "base_url": "http://127.0.0.1:2/v1", "api_key_env": "THERE"},
    "broken": {"model": "gpt-4o"},
}


def cost(tokens, name, answered="", **alias):
    target = resolve(Settings(models={"it": {"model": name, **alias}}), "it")
    return prices.cost(target, tokens, answered)


def settings(**env):
    return Settings.model_validate({"models": ALIASES, "requests_per_minute": 60, "env": env})


@pytest.mark.parametrize(
    ("name", "provider", "model"),
    [
        (None, "gemini", "gemini-4-hydrogen"),
        ("fast", "gemini", "gemini-3.5-flash-lite"),
        ("openai:llama3:8b", "openai", "llama3:8b"),
        ("local", "local", ""),
        ("local:org/weights", "local", "org/weights"),
    ],
)
def test_a_name_resolves_to_its_provider_and_model(name, provider, model):
    target = resolve(settings(), name)
    assert (target.provider, target.model) == (provider, model)


@pytest.mark.parametrize("name", ["gpt-4o", "", "openai:", "local:", "gemini-x/../files?y"])
def test_an_unknown_name_is_refused_with_the_forms_and_aliases(name):
    assert parse(name) is None
    with pytest.raises(InvalidRequest, match=r"openai:NAME.*fast, here"):
        resolve(settings(), name)


def test_a_broken_alias_is_named():
    with pytest.raises(InvalidRequest, match=r"models\.broken\.model is 'gpt-4o'"):
        resolve(settings(), "broken")


def test_aliases_of_one_model_share_a_rate_limit_key_and_other_servers_do_not():
    keys = {name: resolve(settings(), name).key for name in ("fast", "quick", "here", "there")}
    assert keys["fast"] == keys["quick"] == resolve(settings(), "gemini-3.5-flash-lite").key
    assert keys["here"] != keys["there"]
    assert "secret" not in keys["here"]


@pytest.mark.parametrize(
    ("alias", "small", "grammar"),
    [
        ({"model": "gemini-helium"}, False, False),
        ({"model": "local"}, True, True),
        ({"model": "local:big.gguf", "profile": "standard"}, False, True),
        ({"model": "local", "grammar": False}, True, False),
        ({"model": "openai:smollm2", "profile": "small"}, True, False),
        ({"model": "openai:m", "grammar": True}, False, True),
    ],
)
def test_an_alias_adjusts_its_providers_profile(alias, small, grammar):
    target = resolve(Settings(models={"a": alias}), "a")
    assert (target.small, target.grammar) == (small, grammar)


def test_a_grammar_on_gemini_is_refused():
    with pytest.raises(InvalidRequest, match=r"models\.a\.grammar is true.*Remove"):
        resolve(Settings(models={"a": {"model": "gemini-helium", "grammar": True}}), "a")


@pytest.mark.parametrize(
    ("default", "concurrency", "slots"),
    [("gemini-helium", 100, 1), ("local", None, 1), ("mine", 4, 4), ("local", 100, 16)],
)
def test_concurrency_sizes_the_local_server_only_if_that_is_the_default(
    default, concurrency, slots
):
    given = Settings(model=default, concurrency=concurrency, models={"mine": {"model": "local"}})
    assert resolve(given, "local").calls_at_once == slots
    assert resolve(given, "gemini-helium").calls_at_once is None


def test_an_alias_rate_beats_the_general_one_under_every_name_of_its_model():
    names = "fast", "quick", "gemini-3.5-flash-lite", "here"
    assert [resolve(settings(), n).requests_per_minute for n in names] == [600, 600, 600, 60]


@pytest.mark.parametrize(
    ("name", "env", "variable"),
    [
        ("fast", {}, "GEMINI_API_KEY"),
        ("fast", {"GEMINI_API_KEY": "k…"}, "GEMINI_API_KEY"),
        ("fast", {"GOOGLE_API_KEY": "k"}, None),
        ("fast", {"GOOGLE_GENAI_USE_VERTEXAI": "True"}, None),
        ("openai:m", {}, "OPENAI_API_KEY"),
        ("openai:m", {"OPENAI_BASE_URL": "http://127.0.0.1:1"}, None),
        ("here", {}, None),
        ("there", {"OPENAI_API_KEY": "k"}, "THERE"),
        ("local", {}, None),
    ],
)
def test_a_missing_key_is_reported_by_its_variable(name, env, variable):
    problem = resolve(settings(**env), name).missing_credentials
    assert variable in problem if variable else problem is None


@pytest.mark.parametrize("name", ["gemini-4-hydrogen", "gemini-3.1-pro-preview", "openai:gpt-4o"])
@pytest.mark.parametrize("tokens", [Tokens(900, 410), Tokens(300_000, 5_000, cached=100_000)])
def test_cost_agrees_with_the_price_library(name, tokens):
    usage = Usage(
        input_tokens=tokens.input, output_tokens=tokens.output, cache_read_tokens=tokens.cached
    )
    expected = calc_price(usage, name.removeprefix("openai:")).total_price
    assert cost(tokens, name) == pytest.approx(float(expected))


def test_cached_tokens_that_a_server_counts_as_more_than_the_input_are_priced_as_all_of_it():
    name = "openai:gpt-6-luna"
    assert cost(Tokens(10, 5, 50, 50), name) == cost(Tokens(10, 5, 10), name)
    assert cost(Tokens(10, 5, 4, 50), name) == cost(Tokens(10, 5, 4, 6), name)


def test_cost_follows_the_override_then_the_model_that_answered_then_the_one_asked():
    million = Tokens(1_000_000, 0)
    assert (
        cost(million, "gemini-4-hydrogen", "gemini-4-neon", prices={"input": 9, "output": 0}) == 9
    )
    assert cost(million, "gemini-4-hydrogen", "gemini-4-neon") == 3
    assert cost(million, "gemini-4-hydrogen", "unheard-of") == 1.5
    assert cost(million, "gemini-helium") == 1.5


def test_a_running_worker_sees_a_dated_price_change(monkeypatch):
    seen = []
    for day in (datetime(2026, 12, 31, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC)):
        monkeypatch.setattr(prices, "datetime", SimpleNamespace(now=day.astimezone))
        seen.append(cost(Tokens(1_000_000, 0), "gemini-3.8-flash"))
    assert seen == [0.75, 1.5]


def test_an_unknown_model_has_a_price_only_if_given_one():
    given = Settings(models={"free": {"model": "openai:m", "prices": {"input": 0, "output": 0}}})
    names = "gemini-unheard-of", "openai:m", "free"
    assert [prices.has_price(resolve(given, name)) for name in names] == [False, False, True]
    assert cost(Tokens(5, 5), "local") == 0


def test_importing_the_pool_and_the_toolbox_loads_no_sdk():
    code = "import sys, redraft.models.pool, redraft.tools.toolbox; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"google.genai", "openai", "mcp", "genai_prices"} & set(loaded)


def test_resolving_a_name_and_looking_for_its_key_loads_no_sdk():
    code = (
        "import sys; from redraft.models.names import *; s = Settings()\n"
        "for n in (None, 'openai:m', 'local'): resolve(s, n).missing_credentials\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "redraft.models.providers.gemini" in loaded
    assert not {"google.genai", "google.auth", "openai", "httpx2", "xllamacpp"} & set(loaded)


@pytest.mark.parametrize("read", [1_000, 300_000])
def test_the_cost_is_the_price_tables_own_for_every_model(read):
    from genai_prices import Usage, calc_price, data

    usage = Usage(input_tokens=read, output_tokens=70, cache_read_tokens=300)
    makers = [each for each in data.providers if each.id in ("google", "openai", "anthropic")]
    compared = 0
    for name in [model.id for maker in makers for model in maker.models]:
        if (ours := cost(Tokens(read, 70, 300), f"openai:{name}")) is not None:
            assert ours == pytest.approx(float(calc_price(usage, name).total_price)), name
            compared += 1
    assert compared > 50
