import asyncio
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from skill_tiers.core.transcript import Usage
from tests.project import require

pytestmark = pytest.mark.integration

CALL_USAGE = Usage(cost_usd=0.6)


@pytest.fixture
def scheduler():
    return SimpleNamespace(handlers={}, workers={"a", "b"})


@pytest.fixture
def run_state(scheduler):
    require(find_spec("distributed"), "Dask")
    from skill_tiers.behavioral.cluster.run_state import RunStatePlugin

    run_state = RunStatePlugin("run", "client", max_cost=0.5, max_tokens=10**6)
    run_state.start(scheduler)
    return run_state


def test_finish_job_ignores_result_of_dropped_worker(run_state, scheduler):
    async def run_scenario():
        scheduler.workers.remove("a")
        error = await run_state.reserve_budget("call", "a", "model", CALL_USAGE)
        assert error
        await run_state.finish_job("job", "a", b"errored by that error", error)
        assert not await run_state.is_job_finished("job")
        await run_state.finish_job("job", "b", b"passed", None)
        assert await run_state.poll_job("job") == (b"passed", None, 1)

    asyncio.run(run_scenario())


def test_remove_worker_counts_reservations_against_cap(run_state, scheduler):
    async def run_scenario():
        assert await run_state.reserve_budget("first", "a", "model", CALL_USAGE) is None
        await run_state.remove_worker(scheduler, "a")
        assert "cap of $0.5" in str(
            await run_state.reserve_budget("second", "b", "model", CALL_USAGE)
        )

    asyncio.run(run_scenario())
