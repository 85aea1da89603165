"""The rules of the scan tier, one family per module. Importing this package registers them."""

from skill_tiers.scan.rules import (
    credentials,
    declarations,
    execution,
    hiding,
    instructions,
    review,
    system,
    unreviewable,
)

__all__ = [
    "credentials",
    "declarations",
    "execution",
    "hiding",
    "instructions",
    "review",
    "system",
    "unreviewable",
]
