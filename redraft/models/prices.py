"""What a call costs. Prices come from the table bundled with genai-prices, never the network."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from redraft.models.names import provider_of
from redraft.settings import Prices

# Released after the table was made, at their predecessor's price.
_PRICED_AS = {"gemini-helium": "gemini-4-hydrogen"}
_PERIOD = 900  # Prices change by date and by time of day, so a look-up is kept this many seconds.

_Rate = tuple[tuple[int, float], ...]
"""USD per million tokens, for a prompt of more than so many tokens; the largest first."""


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int
    output: int
    """Includes thinking."""
    cached: int = 0
    """The part of `input` that was read from the provider's cache."""


def has_price(name: str, prices: Prices | None = None) -> bool:
    """Whether a call to the raw model name has a known cost. `prices` is its alias's override."""
    return cost(Tokens(0, 0), name, prices=prices) is not None


def cost(
    tokens: Tokens, asked: str, answered: str = "", prices: Prices | None = None
) -> float | None:
    """USD by the override, else by the model that answered, else by the raw name asked for."""
    if prices:
        return (tokens.input * prices.input + tokens.output * prices.output) / 1e6
    provider = provider_of(asked)
    if provider == "local":
        return 0.0
    period = int(time.time() // _PERIOD)
    rates = (answered and _rates(provider, answered, period)) or _rates(
        provider, asked.removeprefix("openai:"), period
    )
    if not rates:
        return None
    fresh, cached, output = (
        next(price for above, price in rate if tokens.input > above) for rate in rates
    )
    reused = min(tokens.cached, tokens.input)
    return ((tokens.input - reused) * fresh + reused * cached + tokens.output * output) / 1e6


@lru_cache(maxsize=256)
def _rates(provider: str | None, model: str, period: int) -> tuple[_Rate, _Rate, _Rate] | None:
    """For fresh input, cached input and output."""
    from genai_prices import Usage, calc_price

    stand_ins = [old for new, old in _PRICED_AS.items() if f"{model}-".startswith(f"{new}-")]
    for name in (model, *stand_ins):
        try:
            price = calc_price(
                Usage(),
                name,
                provider_id="google" if provider == "gemini" else None,
                genai_request_timestamp=datetime.fromtimestamp(period * _PERIOD, UTC),
            ).model_price
        except LookupError:
            continue
        if price.input_mtok is None or price.output_mtok is None:
            continue
        cached = price.input_mtok if price.cache_read_mtok is None else price.cache_read_mtok
        return _rate(price.input_mtok), _rate(cached), _rate(price.output_mtok)
    return None


def _rate(price: Any) -> _Rate:
    tiers = [(tier.start, float(tier.price)) for tier in reversed(getattr(price, "tiers", []))]
    return (*tiers, (-1, float(getattr(price, "base", price))))
