"""Run jobs on one Dask worker, with its own sandbox, gateway and API keys."""

import asyncio
import pickle
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from typing import Any

from distributed import Reschedule, Status, WorkerPlugin, get_worker
from msgspec import structs

from skill_tiers.behavioral.cluster.run_state import (
    RunStateMethod,
    RunStatePlugin,
    SchedulerBudgetLimiter,
    call_run_state,
)
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.worker import Worker, open_local_worker
from skill_tiers.core.errors import SkillTiersError, Unmeasured, UsageError
from skill_tiers.gateway.providers.endpoints import assign_key_variables


class TrialWorkerPlugin(WorkerPlugin):  # type: ignore[misc]
    def __init__(self, name: str, config: RunConfig) -> None:
        self.name = name
        self._config = config
        self._coordinator_version = version("skill-tiers")

    def setup(self, worker: Any) -> None:
        self._dask_worker = worker
        self._stack = ExitStack()
        self._worker: Worker | None = None
        self._condition = threading.Condition()
        self._running_job_count = 0
        self._has_ended = False

    async def teardown(self, worker: Any) -> None:
        await asyncio.to_thread(self._close_worker)

    def run_job(self, job_id: str, request: bytes) -> None:
        """Call the pickled `request` with the local `Worker`, and send the scheduler its result.

        A finished job is skipped: when a worker dies, Dask reruns even the tasks that it finished.
        """
        if self._call_run_state(RunStatePlugin.is_job_finished, job_id):
            return
        address = self._dask_worker.address
        stop_error: SkillTiersError | None
        try:
            with self._acquire_worker() as worker:
                result, stop_error = pickle.loads(request)(worker), worker.stop_error
        except SkillTiersError as error:
            result = stop_error = type(error)(f"on {address}: {error.message}", error.help)
        data = pickle.dumps(result)
        self._call_run_state(RunStatePlugin.finish_job, job_id, address, data, stop_error)

    def _call_run_state(self, method: RunStateMethod, *arguments: object) -> Any:
        """Return the result of `method`, or have Dask reschedule the job if this worker closes."""
        if not self._is_closing():
            response = call_run_state(self._dask_worker, self.name, method, *arguments)
            while not self._is_closing():
                with suppress(TimeoutError):
                    return response.result(timeout=1)
        raise Reschedule

    def _is_closing(self) -> bool:
        return self._has_ended or self._dask_worker.status is Status.closing

    @contextmanager
    def _acquire_worker(self) -> Iterator[Worker]:
        """Yield the worker, which is started on first use and is not closed during the block."""
        with self._condition:
            if self._has_ended:
                raise Unmeasured("the run has ended")
            self._worker = self._worker or self._start_worker()
            self._running_job_count += 1
        try:
            yield self._worker
        finally:
            with self._condition:
                self._running_job_count -= 1
                self._condition.notify_all()

    def _start_worker(self) -> Worker:
        if (local_version := version("skill-tiers")) != self._coordinator_version:
            raise UsageError(
                f"skill-tiers is {local_version}, "
                f"and the coordinator's is {self._coordinator_version}",
                "Install the same version on both.",
            )
        limiter = SchedulerBudgetLimiter(self._dask_worker, self.name)
        with ExitStack() as stack:
            config = _resolve_local_keys(_pin_sandbox_kind(self._config))
            worker = stack.enter_context(open_local_worker(config, limiter))
            for agent in config.sandboxed_agents:  # A late worker had no preflight check.
                assert worker.sandbox
                worker.sandbox.prepare(agent.package)
            self._stack = stack.pop_all()
        return worker

    def _close_worker(self) -> None:
        self._has_ended = True
        with self._condition:
            if self._worker:
                self._worker.abort_trials(Unmeasured("the run has ended"))
            self._condition.wait_for(lambda: not self._running_job_count)
            self._stack.close()


def run_dask_task(run_name: str, job_id: str, request: bytes) -> None:
    """Run one job in this Dask worker's plugin for `run_name`."""
    get_worker().plugins[run_name].run_job(job_id, request)


def _pin_sandbox_kind(config: RunConfig) -> RunConfig:
    """Return `config` with the planned sandbox kind set, so both arms of a pair get the same."""
    if not config.sandbox_identity:
        return config
    sandbox = structs.replace(config.settings.sandbox, kind=config.sandbox_name)
    return structs.replace(config, settings=structs.replace(config.settings, sandbox=sandbox))


def _resolve_local_keys(config: RunConfig) -> RunConfig:
    """Return `config` with the planned URLs and the key variables that this machine has set."""
    endpoints = assign_key_variables(config.endpoints, config.behavioral.api_key_env)
    for endpoint in endpoints.values():
        if endpoint.key_missing and config.model_source == "live":
            raise UsageError(
                f"there is no key: set {endpoint.key_variable}",
                "Keys are never sent to workers. Set it in each worker's environment.",
            )
    return structs.replace(config, endpoints=endpoints)
