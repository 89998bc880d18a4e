"""What a model's name means. A provider's module is imported when it is first named."""

import pkgutil
import re
from functools import lru_cache

from redraft.errors import InvalidRequest
from redraft.models.target import Target
from redraft.settings import Settings

# Its class in `providers`, its names as users are told them, and their pattern. The pattern's
# group is what the provider calls the model. Gemini's is strict, since it becomes part of a URL.
_PROVIDERS = [
    ("gemini:Gemini", "gemini-…", r"(gemini-[A-Za-z0-9._@-]+)"),
    ("openai:OpenAIChat", "openai:NAME", r"openai:(\s*\S.*)"),
    ("local:Local", "local or local:WEIGHTS", r"local(?::(\s*\S.*))?"),
]
FORMS = ", ".join(forms for _, forms, _ in _PROVIDERS)


@lru_cache(256)
def parse(name: str) -> tuple[type[Target], str] | None:
    """The provider and the model in a raw name, or None if it has none of the forms."""
    for path, _, pattern in _PROVIDERS:
        if match := re.fullmatch(pattern, name):
            return pkgutil.resolve_name(f"redraft.models.providers.{path}"), match[1] or ""
    return None


def resolve(settings: Settings, name: str | None) -> Target:
    name = settings.model if name is None else name
    config = settings.config_of(name)
    parsed = parse(config.model)
    if parsed is None and name in settings.models:
        raise InvalidRequest(f"models.{name}.model is {config.model!r}, but must be {FORMS}.")
    if parsed is None:
        aliases = ", ".join(sorted(settings.models)) or "none is defined"
        raise InvalidRequest(
            f"Unknown model {name!r}. Use {FORMS}, or an alias from redraft.toml ({aliases})."
        )
    target = parsed[0](settings, config, parsed[1])
    if target.grammar and not target.takes_grammars:
        raise InvalidRequest(
            f"models.{name}.grammar is true, but {config.model} takes no grammars: only servers "
            "built on llama.cpp do. Remove that line."
        )
    if target.flex and target.on_this_machine:
        raise InvalidRequest(
            f"models.{name}.service_tier is flex, but {config.model} runs on this machine and has "
            "no tiers. Remove that line."
        )
    return target
