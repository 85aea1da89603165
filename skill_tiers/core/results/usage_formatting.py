"""Format token counts and costs. An unknown value is never shown as 0."""

from skill_tiers.core.formatting import format_count
from skill_tiers.core.transcript import Usage


def format_usage(usage: Usage) -> str:
    """Return text such as `1,200 tokens, $0.0031`."""
    return f"{format_tokens(usage)}, {format_cost(usage)}"


def format_tokens(usage: Usage) -> str:
    """Return the token count, as a lower bound if some replies did not report theirs."""
    if usage.measured:
        return format_count(usage.tokens, "token")
    return f"over {format_count(usage.tokens, 'token')}" if usage.tokens else "tokens unknown"


def format_cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "cost unknown"
    if usage == Usage():  # No call completed, so the model may or may not have a price.
        return "no cost"
    return f"${usage.cost_usd:,.2f}" if usage.cost_usd >= 0.1 else f"${usage.cost_usd:.4f}"
