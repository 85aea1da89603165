"""Submit trials to a cluster's workers, and wait for their results."""

import logging
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, cast

import dask
from distributed import Client
from msgspec import structs

from skill_tiers.agents import Agent, InstalledSkill
from skill_tiers.behavioral.cluster.run_state import (
    JobStatus,
    RunStateMethod,
    RunStatePlugin,
    call_run_state,
)
from skill_tiers.behavioral.cluster.worker_plugin import TrialWorkerPlugin, run_dask_task
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.trial import Rubric, Trial
from skill_tiers.behavioral.worker import Worker, open_local_worker
from skill_tiers.core.case import Case
from skill_tiers.core.errors import SkillTiersError, Unmeasured, UsageError
from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.text import print_progress
from skill_tiers.store.records import Grading, TrialArtifacts

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 120
"""How long a run waits for its first worker, or for another after all have gone."""

_SCHEDULER_RESPONSE_TIMEOUT_SECONDS = 120
_RESUME_HELP = "Completed trials are saved. Rerun with --resume to continue."


class ClusterExecutor:
    """The `Executor` for a Dask cluster."""

    def __init__(self, client: Any, run_name: str, job_count: int, local_worker: Worker) -> None:
        self.job_count = job_count
        self.stop_error: SkillTiersError | None = None
        self._client = client
        self._run_name = run_name
        self._local_worker = local_worker
        self._is_aborted = False

    def abort_trials(self, error: SkillTiersError) -> None:
        self.stop_error = self.stop_error or error
        self._is_aborted = True

    def check_agent(self, agent: Agent, offered: Sequence[InstalledSkill], *, forced: bool) -> None:
        request = partial(Worker.check_agent, agent=agent, offered=offered, forced=forced)
        self._run_on_each_worker(request)

    def check_judge(self, case: Case) -> None:
        self._run_on_each_worker(partial(Worker.check_judge, case=case))

    def _run_on_each_worker(self, request: Callable[[Worker], None]) -> None:
        tasks = [
            self._submit_job(request, workers=[address], allow_other_workers=True)
            for address in self._client.nthreads()
        ]
        for task in tasks:
            self._wait_for_result(task)

    def execute_trial(self, trial: Trial) -> TrialArtifacts:
        return self._run_job(partial(Worker.execute_trial, trial=trial))

    def grade_trial(self, rubric: Rubric, artifacts: TrialArtifacts, trial_name: str) -> Grading:
        """Grade on a worker, except `python` checks, which need the project's code and files."""
        checks = rubric.case.checks

        def select_checks(*, is_python: bool) -> Rubric:
            selected = tuple(check for check in checks if (check.kind == "python") == is_python)
            return structs.replace(rubric, case=structs.replace(rubric.case, checks=selected))

        grade = partial(Worker.grade_trial, artifacts=artifacts, trial_name=trial_name)
        grading = self._run_job(partial(grade, rubric=select_checks(is_python=False)))
        remote = iter(grading.verdicts)
        local = iter(grade(self._local_worker, select_checks(is_python=True)).verdicts)
        verdicts = tuple(next(local if check.kind == "python" else remote) for check in checks)
        return structs.replace(grading, verdicts=verdicts)

    def _run_job[T](self, request: Callable[[Worker], T]) -> T:
        return cast(T, self._wait_for_result(self._submit_job(request)))

    def _submit_job(self, request: Callable[[Worker], object], **placement: object) -> Any:
        job_id = f"skill-tiers-{uuid.uuid4().hex}"
        with self._abort_on_error():
            arguments = self._run_name, job_id, pickle.dumps(request)
            return self._client.submit(run_dask_task, *arguments, key=job_id, **placement)

    def _wait_for_result(self, task: Any) -> Any:
        """Return the result of the Dask `task`, or raise the error that it returned.

        It waits for the task to end too, or Dask would queue the next trial behind it.
        """
        ended, last_worker_time = threading.Event(), time.monotonic()
        task.add_done_callback(lambda _: ended.set())
        with self._abort_on_error():
            while True:
                has_ended = ended.wait(0.5)
                status: JobStatus = _call_scheduler(
                    self._client, self._run_name, RunStatePlugin.poll_job, task.key
                )
                self.stop_error = self.stop_error or status.stop_error
                if status.result is not None:
                    break
                if has_ended:
                    task.result()  # Raises the exception that ended it.
                    raise Unmeasured("a Dask task ended with no result")
                if self._is_aborted and self.stop_error:
                    raise self.stop_error
                if status.worker_count:
                    last_worker_time = time.monotonic()
                elif time.monotonic() - last_worker_time > WORKER_TIMEOUT_SECONDS:
                    raise Unmeasured("every Dask worker has gone", _RESUME_HELP)
        if isinstance(result := pickle.loads(status.result), SkillTiersError):
            raise result
        return result

    @contextmanager
    def _abort_on_error(self) -> Iterator[None]:
        try:
            with _translate_errors(_RESUME_HELP):
                yield
        except SkillTiersError as error:
            self.abort_trials(error)
            raise


@contextmanager
def connect_to_cluster(address: str, config: RunConfig) -> Iterator[ClusterExecutor]:
    """Register this run's plugins with the scheduler at `address`, and yield its executor."""
    run_name, settings = f"skill_tiers_{uuid.uuid4().hex}", config.behavioral
    for logger in ("distributed", "distributed.client"):  # They log tracebacks of what we report.
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        # A task holds a skill's files, and Dask warns about large tasks.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        client = _create_client(address)
        stack.callback(_close_client, client, run_name)
        with _translate_errors("The scheduler and its workers need skill-tiers[dask] installed."):
            thread_counts = _wait_for_workers(client)
            client.register_plugin(
                RunStatePlugin(run_name, client.id, settings.max_cost, settings.max_tokens)
            )
            client.register_plugin(TrialWorkerPlugin(run_name, config))
        print_progress(
            f"{format_count(len(thread_counts), 'worker')} with "
            f"{format_count(sum(thread_counts), 'thread')} at {address}"
        )
        local_config = structs.replace(
            config, agents=(), judges=(), endpoints={}, sandbox_identity=""
        )
        local_worker = stack.enter_context(open_local_worker(local_config))
        job_count = config.settings.jobs or sum(thread_counts)
        yield ClusterExecutor(client, run_name, job_count, local_worker)


def _create_client(address: str) -> Any:
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except ValueError as error:
        message = f"--scheduler {address} is no address of a Dask scheduler: {error}"
        raise UsageError(message, "Write it like tcp://HOST:8786.") from None
    except (OSError, RuntimeError, TypeError) as error:
        message = f"no Dask scheduler answers at {address}: {truncate_line(str(error), 200)}"
        raise Unmeasured(message, "Start one with `dask scheduler`.") from None


def _wait_for_workers(client: Any) -> list[int]:
    """Wait for at least one worker, and return each worker's thread count."""
    if not client.nthreads():
        print_progress("Waiting for a Dask worker")
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise Unmeasured("the scheduler has no worker", "Start one: `dask worker`.") from None
    return list(client.nthreads().values())


def _call_scheduler(client: Any, run_name: str, method: RunStateMethod, *arguments: object) -> Any:
    """Return the result of `method`, or raise `Unmeasured` as soon as `client` is disconnected.

    It does not wait for Dask to reconnect, because a restarted scheduler has lost the run.
    """
    response = None
    for _ in range(_SCHEDULER_RESPONSE_TIMEOUT_SECONDS):
        if client.status != "running":
            break
        response = response or call_run_state(client, run_name, method, *arguments)
        with suppress(TimeoutError):
            return response.result(timeout=1)
    raise Unmeasured("the Dask scheduler went away")


def _close_client(client: Any, run_name: str) -> None:
    with suppress(SkillTiersError):
        _call_scheduler(client, run_name, RunStatePlugin.end_run)
    with suppress(TimeoutError):
        client.close(timeout=2)


@contextmanager
def _translate_errors(help_text: str) -> Iterator[None]:
    """Convert any exception to a `SkillTiersError`. Dask re-raises those of other machines."""
    try:
        yield
    except SkillTiersError as error:
        error.help = error.help or help_text
        raise
    except Exception as error:
        cause = truncate_line(f"{type(error).__name__}: {error}", 300)
        raise Unmeasured(f"the Dask cluster failed ({cause})", help_text) from error
