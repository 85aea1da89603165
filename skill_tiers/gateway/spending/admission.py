"""Enforces the spending limits across concurrent calls."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.transcript import Usage
from skill_tiers.gateway.spending.budget import Budget

_FIRST_CALL_TIMEOUT_SECONDS = 2.0


class SpendingLimitError(Unmeasured):
    """A spending limit was reached. Running calls may finish, since they are already billed."""


class BudgetLimiter:
    """Reserves each call's estimated cost, since the actual cost is known only afterwards.

    Near a limit calls run one at a time, so a run overshoots by one call and not by one per job.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._reservations: list[Usage] = []
        self._max_call_usage: dict[str, Usage] = {}
        self._first_calls: dict[str, asyncio.Event] = {}
        self._call_ended = asyncio.Event()

    @asynccontextmanager
    async def admit(self, model: str, estimate: Usage) -> AsyncIterator[Usage]:
        """Wait until the budget covers `estimate`, and hold the yielded reservation until exit."""
        first_call = await self._wait_for_first_call(model)
        while True:
            reservation = max(
                estimate, self._max_call_usage.get(model, estimate), key=_get_sort_key
            )
            if error := self._budget.find_limit_error(reservation):
                raise SpendingLimitError(error.message, error.help)
            if not self._reservations or self._budget.can_afford(
                [*self._reservations, reservation]
            ):
                break
            await self._call_ended.wait()
        self._reservations.append(reservation)
        try:
            yield reservation
        finally:
            self._reservations.remove(reservation)
            first_call.set()
            self._call_ended.set()
            self._call_ended = asyncio.Event()

    def spend(self, model: str, usage: Usage) -> None:
        """Charge the actual `usage` of a call to `model`."""
        self._max_call_usage[model] = max(
            usage, self._max_call_usage.get(model, usage), key=_get_sort_key
        )
        self._budget.charge(usage)

    async def _wait_for_first_call(self, model: str) -> asyncio.Event:
        """Wait briefly for the first call to `model`, and return the event that marks its end.

        That call reveals an invalid key, or the cost of a call, before the others are sent.
        """
        ended = self._first_calls.get(model)
        if ended is None:
            ended = self._first_calls[model] = asyncio.Event()
            asyncio.get_running_loop().call_later(_FIRST_CALL_TIMEOUT_SECONDS, ended.set)
        else:
            await ended.wait()
        return ended


def _get_sort_key(usage: Usage) -> tuple[float, int]:
    return usage.cost_usd or 0.0, usage.tokens
