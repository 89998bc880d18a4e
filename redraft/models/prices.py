"""What a call costs. Prices come from the table bundled with genai-prices, never the network."""

from datetime import UTC, datetime

from redraft.models.answers import Tokens
from redraft.models.registry import load, parse
from redraft.settings import Prices

# Released after the table was made, at their predecessor's price.
_PRICED_AS = {"gemini-helium": "gemini-4-hydrogen"}
_FLEX_SHARE = 0.5
"""Of the standard price, where the table lists no flex price."""


def has_price(name: str, prices: Prices | None = None) -> bool:
    """Whether a call to the raw model name has a known cost. `prices` is its alias's override."""
    return cost(Tokens(0, 0), name, prices=prices) is not None


def cost(
    tokens: Tokens, asked: str, answered: str = "", prices: Prices | None = None, tier: str = ""
) -> float | None:
    """USD by the override, else by the model that answered, else by the raw name asked for."""
    share = _FLEX_SHARE if tier == "flex" else 1
    if prices:
        return share * (tokens.input * prices.input + tokens.output * prices.output) / 1e6
    if not (parsed := parse(asked)):
        return None
    provider = load(parsed[0])
    if provider.on_this_machine:
        return 0.0
    from genai_prices import Usage, calc_price

    cached = min(tokens.cached, tokens.input)
    usage = Usage(input_tokens=tokens.input, output_tokens=tokens.output, cache_read_tokens=cached)
    for model in filter(None, (answered, parsed[1])):
        stand_ins = [old for new, old in _PRICED_AS.items() if f"{model}-".startswith(f"{new}-")]
        for name in (model, *stand_ins):
            try:
                found = calc_price(
                    usage,
                    name,
                    provider_id=provider.price_list,
                    genai_request_timestamp=datetime.now(UTC),
                    price_context={"service_tier": tier} if tier else None,
                )
            except LookupError:
                continue
            if None not in (found.model_price.input_mtok, found.model_price.output_mtok):
                tiers = [each.when.get("service_tier") for each in found.model.price_variants or ()]
                return float(found.total_price) * (1 if tier in tiers else share)
    return None
