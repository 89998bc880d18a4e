"""Which provider a model's name belongs to. Its module is imported when it is first named."""

import pkgutil
import re
from functools import cache

from redraft.models.provider import Provider

# Its class in `providers`, its names as users are told them, and their pattern. The pattern's
# group is what the provider calls the model. Gemini's is strict, since it becomes part of a URL.
_PROVIDERS = {
    "gemini": ("gemini:Gemini", "gemini-…", r"(gemini-[A-Za-z0-9._@-]+)"),
    "openai": ("openai:OpenAIChat", "openai:NAME", r"openai:(\s*\S.*)"),
    "local": ("local:Local", "local or local:WEIGHTS", r"local(?::(\s*\S.*))?"),
}

FORMS = ", ".join(forms for _, forms, _ in _PROVIDERS.values())


def parse(name: str) -> tuple[str, str] | None:
    """The provider and the model in a raw name, or None if it has none of the forms."""
    for provider, (_, _, pattern) in _PROVIDERS.items():
        if match := re.fullmatch(pattern, name):
            return provider, match[1] or ""
    return None


@cache
def load(provider: str) -> type[Provider]:
    path = f"redraft.models.providers.{_PROVIDERS[provider][0]}"
    loaded: type[Provider] = pkgutil.resolve_name(path)
    return loaded
