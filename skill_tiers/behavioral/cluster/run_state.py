"""Keep a run's shared state on the scheduler, where it survives the death of a worker."""

import asyncio
import pickle
import uuid
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from distributed import SchedulerPlugin

from skill_tiers.core.errors import SkillTiersError, Unmeasured
from skill_tiers.core.transcript import Usage
from skill_tiers.gateway.spending.admission import BudgetLimiter
from skill_tiers.gateway.spending.budget import Budget

type RunStateMethod = Callable[..., Coroutine[Any, Any, Any]]

_call_usages: ContextVar[list[Usage]] = ContextVar("call_usages")


class JobStatus(NamedTuple):
    result: bytes | None
    stop_error: SkillTiersError | None
    worker_count: int


class _Reservation(NamedTuple):
    """The budget that is held for one model call."""

    worker: str
    model: str
    usage: Usage
    stack: AsyncExitStack


class RunStatePlugin(SchedulerPlugin):  # type: ignore[misc]
    """`name` is also the scheduler operation through which `call_run_state` reaches it."""

    def __init__(self, name: str, client_id: str, max_cost: float, max_tokens: int) -> None:
        self.name = name
        self._client_id = client_id
        self._caps = (max_cost, max_tokens)

    def start(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._limiter = BudgetLimiter(Budget(*self._caps))
        self._stop_error: SkillTiersError | None = None
        self._reservations: dict[str, _Reservation] = {}
        self._results: dict[str, bytes] = {}
        self._finished_jobs: set[str] = set()
        scheduler.handlers[self.name] = self._handle_request

    async def reserve_budget(
        self, call_id: str, worker: str, model: str, estimate: Usage
    ) -> SkillTiersError | None:
        """Wait until the caps allow a model call, or return the error if they never will."""
        stack = AsyncExitStack()
        try:
            usage = await stack.enter_async_context(self._limiter.admit(model, estimate))
        except SkillTiersError as error:
            self._stop_error = self._stop_error or error
            return error
        if self._stop_error or worker not in self._scheduler.workers:
            await stack.aclose()
            return self._stop_error or Unmeasured(f"the scheduler lost the worker {worker}")
        self._reservations[call_id] = _Reservation(worker, model, usage, stack)
        return None

    async def release_budget(self, call_id: str, usages: Sequence[Usage]) -> None:
        """End the reservation of `call_id`, and count its actual `usages` against the caps."""
        if reservation := self._reservations.pop(call_id, None):
            for usage in usages:
                self._limiter.spend(reservation.model, usage)
            await reservation.stack.aclose()

    async def is_job_finished(self, job_id: str) -> bool:
        return job_id in self._finished_jobs

    async def finish_job(
        self, job_id: str, worker: str, result: bytes, stop_error: SkillTiersError | None
    ) -> None:
        """Keep `result`, unless `worker` was dropped: its calls failed and its jobs have moved."""
        if worker in self._scheduler.workers and job_id not in self._finished_jobs:
            self._stop_error = self._stop_error or stop_error
            self._results[job_id] = result
            self._finished_jobs.add(job_id)

    async def poll_job(self, job_id: str) -> JobStatus:
        """Return the status of `job_id`. Its result is returned once and then discarded."""
        result = self._results.pop(job_id, None)
        return JobStatus(result, self._stop_error, len(self._scheduler.workers))

    async def end_run(self) -> None:
        """Refuse further calls, and unregister this plugin and the workers'."""
        if self._scheduler.handlers.pop(self.name, None):
            self._stop_error = Unmeasured("the run has ended")
            self._scheduler.remove_plugin(self.name)
            for call_id in list(self._reservations):
                await self.release_budget(call_id, [])
            if self.name in self._scheduler.worker_plugins:
                await self._scheduler.unregister_worker_plugin(None, self.name)

    async def remove_worker(self, scheduler: Any, worker: str, **details: object) -> None:
        """Count the calls of a dead `worker` at their estimates, since they will be billed."""
        for call_id, reservation in list(self._reservations.items()):
            if reservation.worker == worker:
                await self.release_budget(call_id, [reservation.usage])

    def remove_client(self, scheduler: Any, client: str) -> None:
        """End the run if its coordinator has gone, since no result could be stored."""
        if client == self._client_id:
            self._end_task = asyncio.ensure_future(self.end_run())

    async def _handle_request(self, request: bytes) -> bytes:
        method, *arguments = pickle.loads(request)
        return pickle.dumps(await method(self, *arguments))


class SchedulerBudgetLimiter(BudgetLimiter):
    """Reserves each model call on the scheduler, so that the caps hold for the whole cluster."""

    def __init__(self, dask_worker: Any, run_name: str) -> None:
        self._dask_worker = dask_worker
        self._run_name = run_name

    @asynccontextmanager
    async def admit(self, model: str, estimate: Usage) -> AsyncIterator[Usage]:
        call_id, usages = uuid.uuid4().hex, list[Usage]()
        _call_usages.set(usages)
        address = self._dask_worker.address
        reserved = self._call_method(
            RunStatePlugin.reserve_budget, call_id, address, model, estimate
        )
        try:
            if error := await asyncio.shield(asyncio.wrap_future(reserved)):
                raise error
            yield estimate
        finally:  # A call that is cancelled while it waits still gets its reservation.
            reserved.add_done_callback(
                lambda _: self._call_method(RunStatePlugin.release_budget, call_id, usages)
            )

    def spend(self, model: str, usage: Usage) -> None:
        _call_usages.get().append(usage)

    def _call_method(self, method: RunStateMethod, *arguments: object) -> Future[Any]:
        return call_run_state(self._dask_worker, self._run_name, method, *arguments)


def call_run_state(
    peer: Any, run_name: str, method: RunStateMethod, *arguments: object
) -> Future[Any]:
    """Call a `RunStatePlugin` `method` through `peer`, a Dask client or worker, from any thread."""

    async def send_request() -> Any:
        request = pickle.dumps((method, *arguments))
        try:
            response = await getattr(peer.scheduler, run_name)(request=request)
        except (OSError, RuntimeError, AttributeError) as error:
            raise Unmeasured("the Dask scheduler went away") from error
        if response is None:
            raise Unmeasured("the Dask scheduler no longer knows this run")
        return pickle.loads(response)

    return asyncio.run_coroutine_threadsafe(send_request(), peer.loop.asyncio_loop)
