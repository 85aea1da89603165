"""The spending limits of a run."""

from collections.abc import Sequence

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.transcript import Usage

_RESUME_HELP = "Completed trials are saved. Raise {flag}, then rerun with --resume."


class Budget:
    """Limits dollars for models with a known price, and tokens for the others."""

    def __init__(self, max_cost: float, max_tokens: int) -> None:
        self.max_cost = max_cost
        self.max_tokens = max_tokens
        self.spent = Usage()
        self._cost_usd = 0.0
        self._unpriced_token_count = 0

    def charge(self, usage: Usage) -> None:
        self.spent += usage
        self._cost_usd += _sum_cost([usage])
        self._unpriced_token_count += _sum_unpriced_tokens([usage])

    def can_afford(self, calls: Sequence[Usage]) -> bool:
        return (
            self._cost_usd + _sum_cost(calls) <= self.max_cost
            and self._unpriced_token_count + _sum_unpriced_tokens(calls) <= self.max_tokens
        )

    def find_limit_error(self, call: Usage) -> Unmeasured | None:
        """Return the error that forbids another call like `call`, or None below the limits."""
        if call.cost_usd is not None and self._cost_usd >= self.max_cost:
            return Unmeasured(
                f"the spending cap of ${self.max_cost:g} was reached (${self._cost_usd:.4g} spent)",
                _RESUME_HELP.format(flag="--max-cost"),
            )
        if self._unpriced_token_count and self._unpriced_token_count >= self.max_tokens:
            return Unmeasured(
                f"the cap of {self.max_tokens:,} tokens for models with no known price was reached "
                f"({self._unpriced_token_count:,} used)",
                _RESUME_HELP.format(flag="--max-tokens"),
            )
        return None


def _sum_cost(calls: Sequence[Usage]) -> float:
    return sum(call.cost_usd or 0.0 for call in calls)


def _sum_unpriced_tokens(calls: Sequence[Usage]) -> int:
    return sum(call.tokens for call in calls if call.cost_usd is None)
