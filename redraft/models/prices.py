"""What a call costs. Prices come from the table bundled with genai-prices, never the network."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import product
from typing import Any

from redraft.models.replies import Tokens
from redraft.models.target import Target

# Released after the table was made, at their predecessor's price.
_PRICED_AS = {"gemini-helium": "gemini-4-hydrogen"}
_FLEX_SHARE = 0.5
"""Of the standard price, where the table lists no flex price."""


def has_price(target: Target) -> bool:
    return cost(target, Tokens()) is not None


def cost(target: Target, tokens: Tokens, answered: str = "", tier: str = "") -> float | None:
    """USD by the alias's prices, else by the model that answered, else by the one asked for."""
    share = _FLEX_SHARE if tier == "flex" else 1
    if prices := target.config.prices:
        return share * (tokens.input * prices.input + tokens.output * prices.output) / 1e6
    if target.on_this_machine:
        return 0.0
    minute = datetime.now(UTC).replace(second=0, microsecond=0)  # Prices change with time.
    for model in filter(None, (answered, target.model)):
        if found := _listed(model, target.price_list, target.base_url, tier, minute):
            from genai_prices import Usage

            price, has_tier = found
            # The library refuses parts that come to more than the input, as a server's counts may.
            cached = 0 if price.cache_read_mtok is None else min(tokens.cached, tokens.input)
            written = min(tokens.cache_written, tokens.input - cached)
            cache = {"cache_read_tokens": cached, "cache_write_tokens": written}
            usage = Usage(input_tokens=tokens.input, output_tokens=tokens.output, **cache)
            return float(price.calc_price(usage)["total_price"]) * (1 if has_tier else share)
    return None


@lru_cache(256)
def _listed(
    model: str, price_list: str | None, url: str | None, tier: str, at: datetime
) -> tuple[Any, bool] | None:
    """The model's prices, and whether they are this tier's own."""
    from genai_prices import Usage, calc_price

    stand_ins = [old for new, old in _PRICED_AS.items() if f"{model}-".startswith(f"{new}-")]
    # The host's own price if it has a list, or else the maker's. With no host known, a name such as
    # vendor/model is OpenRouter's.
    lists: list[Any] = [{"provider_api_url": url}] if url and not price_list else []
    gateway = "openrouter" if "/" in model and not url else None
    lists.append({"provider_id": price_list or gateway})
    context = {"service_tier": tier} if tier else None
    for name, where in product((model, *stand_ins), lists):
        with suppress(LookupError):
            found = calc_price(
                Usage(), name, price_context=context, genai_request_timestamp=at, **where
            )
            if None not in (found.model_price.input_mtok, found.model_price.output_mtok):
                tiers = [each.when.get("service_tier") for each in found.model.price_variants or ()]
                return found.model_price, tier in tiers
    return None
