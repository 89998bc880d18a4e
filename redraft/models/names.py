"""What a model's name means, and whether its key is there. Imports no SDK."""

import hashlib

from redraft.errors import InvalidRequest
from redraft.models.provider import Provider
from redraft.models.registry import FORMS, load, parse
from redraft.models.target import Target
from redraft.schemas.calls import Params
from redraft.settings import ModelConfig, Settings


def resolve(settings: Settings, name: str | None) -> Target:
    name = settings.model if name is None else name
    config = settings.models.get(name) or ModelConfig(model=name)
    parsed = parse(config.model)
    if parsed is None and name in settings.models:
        raise InvalidRequest(f"models.{name}.model is {config.model!r}, but must be {FORMS}.")
    if parsed is None:
        aliases = ", ".join(sorted(settings.models)) or "none is defined"
        raise InvalidRequest(
            f"Unknown model {name!r}. Use {FORMS}, or an alias from redraft.toml ({aliases})."
        )
    provider = load(parsed[0])
    if config.grammar and not provider.takes_grammars:
        raise InvalidRequest(
            f"models.{name}.grammar is true, but {config.model} takes no grammars: only servers "
            "built on llama.cpp do. Remove that line."
        )
    flex = config.service_tier == "flex"
    if flex and provider.on_this_machine:
        raise InvalidRequest(
            f"models.{name}.service_tier is flex, but {config.model} runs on this machine and has "
            "no tiers. Remove that line."
        )
    profile = provider.profile(
        settings, config, default_provider(settings) is provider
    ).adjusted_by(config)
    key, usual = config.model, (provider.default_url(settings) or "").strip()
    if config.base_url and (url := config.base_url.rstrip("/")) != usual.rstrip("/"):
        # Hashed, since the key is shown and a URL may hold a password.
        key += "@" + hashlib.sha256(url.encode()).hexdigest()[:8]
    stated = config.attachments
    return Target(
        *parsed,
        config=config,
        base_url=config.base_url or usual or None,
        key=key,
        profile=profile,
        params=config.all_params.over(Params(max_output_tokens=profile.max_output_tokens)),
        requests_per_minute=config.requests_per_minute or settings.requests_per_minute,
        tokens_per_minute=config.tokens_per_minute or settings.tokens_per_minute,
        timeout_seconds=settings.flex_timeout_seconds if flex else settings.call_timeout_seconds,
        on_this_machine=provider.on_this_machine,
        reads=provider.reads.intersection(provider.reads if stated is None else stated),
        key_variable=config.api_key_env or provider.key_variable(settings, key == config.model),
    )


def default_provider(settings: Settings) -> type[Provider] | None:
    """The provider of the default model, or None if its name is wrong."""
    alias = settings.models.get(settings.model)
    parsed = parse(alias.model if alias else settings.model)
    return load(parsed[0]) if parsed else None


def missing_credentials(settings: Settings, target: Target) -> str | None:
    """Why the target cannot be called, naming the variable to set; None if it can."""
    variable, key = target.key_variable, target.api_key(settings)
    if target.on_this_machine or (key and key.isascii() and key.isprintable()):
        return None
    if key:
        return f"{variable} holds a character that no key has. Copy the key into it again."
    if target.config.api_key_env or load(target.provider).needs_key(settings, target):
        return f"The model {target.config.model} needs a key, but {variable} is not set. Set it."
    return None
