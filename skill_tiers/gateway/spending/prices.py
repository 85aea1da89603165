"""Computes the cost of a call from the list prices in genai-prices."""

from functools import cache, lru_cache

lazy import genai_prices

from skill_tiers.core.gateway import Tokens
from skill_tiers.core.transcript import Usage
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.providers.known import PROVIDERS, get_vendor

UNMEASURED = Usage(cost_usd=None, measured=False)


def is_priced(endpoint: Endpoint) -> bool:
    return _has_list_price(endpoint.provider, endpoint.model)


@lru_cache  # A price lookup takes as long as relaying a call, and repeats often.
def compute_usage(provider: str, model: str, tokens: Tokens) -> Usage:
    """Return the usage for `tokens`, with a cost of None if the price of `model` is unknown."""
    cost = _compute_cost(provider, model, tokens) if _has_list_price(provider, model) else None
    return Usage(tokens.prompt, tokens.completion, tokens.cached, cost)


@cache
def _has_list_price(provider: str, model: str) -> bool:
    """Return whether `model` costs money. One that a subscription covers is capped by tokens."""
    return bool(_compute_cost(provider, model, Tokens(1, 1)))


def _compute_cost(provider: str, model: str, tokens: Tokens) -> float | None:
    usage = genai_prices.Usage(
        input_tokens=tokens.prompt,
        output_tokens=tokens.completion,
        cache_read_tokens=tokens.cached or None,
        cache_write_tokens=tokens.cache_written or None,
        cache_write_1h_tokens=tokens.cache_written_for_an_hour or None,
        web_searches=tokens.web_searches or None,
    )
    price_list = PROVIDERS[provider].price_list or get_vendor(provider)
    try:
        price = genai_prices.calc_price(usage, model, provider_id=price_list)
    except LookupError, ValueError:  # No such model, or counts that contradict each other.
        return None
    return float(price.total_price)
