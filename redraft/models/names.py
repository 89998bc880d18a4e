"""What a model's name means, and whether its key is there. Imports no SDK."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from redraft.errors import InvalidRequest
from redraft.models.local.server import MAX_OUTPUT_TOKENS, MOST_SLOTS, SLOTS
from redraft.models.profile import Profile
from redraft.schemas.calls import ModelCall, Params
from redraft.settings import ModelConfig, Settings

Provider = Literal["gemini", "openai", "local"]

FORMS = "gemini-…, openai:NAME, local or local:WEIGHTS"

# A Gemini name becomes part of a URL's path.
_GEMINI = re.compile(r"gemini-[A-Za-z0-9._@-]+")


@dataclass(frozen=True, slots=True)
class Target:
    provider: Provider
    model: str
    """As its provider knows it: with no `openai:` or `local:`. Empty for the default weights."""
    config: ModelConfig
    """`config.model` is the raw name."""
    key: str
    """The model's identity across the fleet. Two aliases of one model share it."""
    profile: Profile
    params: Params
    """The alias's. A call's own win over them."""
    requests_per_minute: float | None
    tokens_per_minute: float | None

    def params_for(self, call: ModelCall) -> Params:
        return call.params.over(self.params) if call.params else self.params


def provider_of(name: str) -> Provider | None:
    """The provider of a raw name, or None if it has none of the forms."""
    if _GEMINI.fullmatch(name):
        return "gemini"
    prefix, _, rest = name.partition(":")
    if name == "local" or (prefix == "local" and rest.strip()):
        return "local"
    return "openai" if prefix == "openai" and rest.strip() else None


def resolve(settings: Settings, name: str | None) -> Target:
    name = settings.model if name is None else name
    config = settings.models.get(name) or ModelConfig(model=name)
    provider = provider_of(config.model)
    if provider is None and name in settings.models:
        raise InvalidRequest(f"models.{name}.model is {config.model!r}, but must be {FORMS}.")
    if provider is None:
        aliases = ", ".join(sorted(settings.models)) or "none is defined"
        raise InvalidRequest(
            f"Unknown model {name!r}. Use {FORMS}, or an alias from redraft.toml ({aliases})."
        )
    if config.grammar and provider == "gemini":
        raise InvalidRequest(
            f"models.{name}.grammar is true, but {config.model} takes no grammars: only servers "
            "built on llama.cpp do. Remove that line."
        )
    profile = (_local_profile(settings) if provider == "local" else Profile()).adjusted_by(config)
    key = config.model
    if config.base_url and not _same(config.base_url, _default_base_url(settings, provider)):
        # Hashed, since the key is shown and a URL may hold a password.
        key += "@" + hashlib.sha256(config.base_url.rstrip("/").encode()).hexdigest()[:8]
    return Target(
        provider=provider,
        model=config.model if provider == "gemini" else config.model.partition(":")[2],
        config=config,
        key=key,
        profile=profile,
        params=config.all_params.over(Params(max_output_tokens=profile.max_output_tokens)),
        requests_per_minute=config.requests_per_minute or settings.requests_per_minute,
        tokens_per_minute=config.tokens_per_minute or settings.tokens_per_minute,
    )


def _local_profile(settings: Settings) -> Profile:
    default = settings.models.get(settings.model) or ModelConfig(model=settings.model)
    wanted = settings.concurrency if provider_of(default.model) == "local" else None
    return Profile(
        small=True,
        grammar=True,
        calls_at_once=min(wanted or SLOTS, MOST_SLOTS),
        json_tools=True,
        result_chars=12_000,
        max_output_tokens=MAX_OUTPUT_TOKENS,
    )


def uses_vertex(settings: Settings) -> bool:
    env = settings.env
    value = env.get("GOOGLE_GENAI_USE_ENTERPRISE") or env.get("GOOGLE_GENAI_USE_VERTEXAI", "")
    return value.strip().lower() in ("true", "1")


def base_url(settings: Settings, target: Target) -> str | None:
    """None stands for the provider's own host."""
    return target.config.base_url or _default_base_url(settings, target.provider)


def key_variable(settings: Settings, target: Target) -> str | None:
    """The variable that holds the target's key, set or not."""
    config = target.config
    if config.api_key_env:
        return config.api_key_env
    if target.provider == "gemini":
        return "GOOGLE_API_KEY" if "GOOGLE_API_KEY" in settings.env else "GEMINI_API_KEY"
    # OPENAI_API_KEY belongs to OPENAI_BASE_URL's server; an alias's other server never gets it.
    if target.provider == "openai" and target.key == config.model:
        return "OPENAI_API_KEY"
    return None


def api_key(settings: Settings, target: Target) -> str | None:
    return settings.env.get(key_variable(settings, target) or "", "").strip() or None


def missing_credentials(settings: Settings, target: Target) -> str | None:
    """Why the target cannot be called, naming the variable to set; None if it can."""
    if target.provider == "local":
        return None
    variable, key = key_variable(settings, target), api_key(settings, target)
    if key:
        if key.isascii() and key.isprintable():
            return None
        return f"{variable} holds a character that no key has. Copy the key into it again."
    if not target.config.api_key_env:
        if target.provider == "gemini" and uses_vertex(settings):
            return None
        if target.provider == "openai" and base_url(settings, target):
            return None
    return f"The model {target.config.model} needs a key, but {variable} is not set. Set it."


def _default_base_url(settings: Settings, provider: Provider) -> str | None:
    if provider == "gemini":
        variable = "GOOGLE_VERTEX_BASE_URL" if uses_vertex(settings) else "GOOGLE_GEMINI_BASE_URL"
    else:
        variable = "OPENAI_BASE_URL"
    return settings.env.get(variable, "").strip() or None


def _same(url: str, other: str | None) -> bool:
    return other is not None and url.rstrip("/") == other.rstrip("/")
