"""Take trials from any stored state to a stored result, paying only for what is missing."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.running.resume import (
    ResumePlan,
    ReusableTrial,
    is_conclusive,
    load_usable_execution,
)
from skill_tiers.behavioral.trial import AgentTrial, GradedTrial, Trial
from skill_tiers.behavioral.worker import Executor, open_local_worker
from skill_tiers.checks import needs_judge
from skill_tiers.core.errors import SkillTiersError, Unmeasured, UsageError
from skill_tiers.core.formatting import format_count
from skill_tiers.core.results.trials import WITH_SKILL
from skill_tiers.core.text import print_progress
from skill_tiers.store import Store, StoredIteration, TrialDirectory
from skill_tiers.store.iterations import IterationWriter
from skill_tiers.store.manifests import Manifest
from skill_tiers.store.records import TrialArtifacts
lazy from skill_tiers.behavioral.cluster import open_cluster_executor

MAX_CONSECUTIVE_SANDBOX_ERRORS = 5

_RESUME_HELP = "Completed trials are saved. {}, then rerun with --resume."


@dataclass(frozen=True)
class TrialJob:
    trial: Trial
    directory: TrialDirectory
    """Where the trial is stored."""
    source: ReusableTrial | None = None
    """A copy in another iteration, which is used instead of running the agent."""
    on_stored: Callable[[], None] = lambda: None
    """Called in the thread of `run_rounds` once the trial is stored, even if it is errored."""


type Rounds = Iterator[Sequence[TrialJob]]
"""Batches of jobs. The next is requested only when all of the last are stored, so a generator can
read their results to choose it. It is not requested if a cap or an error kept one from running."""


@dataclass
class TrialRunner:
    """Runs trials under the caps of one run. `open_runner` creates it."""

    executor: Executor
    writer: IterationWriter
    max_trials: int | None
    _started_count: int = 0
    _consecutive_sandbox_errors: int = 0
    _stop_error: SkillTiersError | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def stop_error(self) -> SkillTiersError | None:
        """Why no further trial starts, or None."""
        return self.executor.stop_error or self._stop_error

    def open_iteration[M: Manifest, T: Trial](self, plan: ResumePlan[M, T]) -> StoredIteration[M]:
        """Lock and return the iteration that `plan` resumes, or a new one."""
        return self.writer.open_iteration(plan.manifest, plan.resumed)

    def run_rounds(self, sequences: Iterable[Rounds]) -> None:
        """Run each of `sequences` to its end. They run concurrently, and none waits for another."""
        finished: SimpleQueue[tuple[Rounds, TrialJob, Future[bool]]] = SimpleQueue()
        in_flight_counts, abandoned = Counter[Rounds](), set[Rounds]()
        with open_thread_pool(self.executor) as pool:

            def start_round(rounds: Rounds) -> None:
                for job in next(filter(None, rounds), ()):
                    in_flight_counts[rounds] += 1
                    future = pool.submit(self._complete_job, job)
                    future.add_done_callback(partial(report_finished, rounds, job))

            def report_finished(rounds: Rounds, job: TrialJob, future: Future[bool]) -> None:
                finished.put((rounds, job, future))

            for rounds in sequences:
                start_round(rounds)
            while in_flight_counts:
                rounds, job, future = finished.get()
                if future.result():
                    job.on_stored()
                else:
                    abandoned.add(rounds)
                in_flight_counts[rounds] -= 1
                if not in_flight_counts[rounds]:
                    del in_flight_counts[rounds]
                    if rounds not in abandoned:
                        start_round(rounds)

    def _complete_job(self, job: TrialJob) -> bool:
        """Execute and grade the trial where needed, and return whether an execution is stored."""
        trial, directory = job.trial, job.directory
        try:
            directory.quarantine_corrupt_records()
            artifacts, execution = None, load_usable_execution(directory, trial)
            if execution is None:
                artifacts = _copy_reusable_trial(job) or self._execute_trial(job)
                execution = artifacts.execution if artifacts else None
            if (
                execution
                and not execution.error
                and isinstance(trial, GradedTrial)
                and not is_conclusive(directory.load_grading(trial.rubric.hash))
            ):
                # The artifacts in memory have the secrets that the stored ones lack.
                artifacts = artifacts or directory.load_artifacts(execution)
                grading = self.executor.grade_trial(trial.rubric, artifacts, trial.name)
                directory.save_grading(grading, execution.transcript)
        except Unmeasured as error:
            self.executor.abort_trials(error)
        except OSError as error:
            message = f"{directory.path} could not be written: {error.strerror}"
            raise Unmeasured(message, _RESUME_HELP.format("Free some disk space")) from error
        return directory.execution_path.exists()

    def _execute_trial(self, job: TrialJob) -> TrialArtifacts | None:
        """Run the trial and store the result, or return None if the run has stopped."""
        if not self._reserve_trial():
            return None
        artifacts = self.executor.execute_trial(job.trial)
        job.directory.save_artifacts(artifacts)  # Before grading, which can fail.
        execution = artifacts.execution
        with self._lock:
            error_count = (
                self._consecutive_sandbox_errors + 1 if execution.stage == "sandbox" else 0
            )
            self._consecutive_sandbox_errors = error_count
            if error_count >= MAX_CONSECUTIVE_SANDBOX_ERRORS:
                self._stop_error = Unmeasured(
                    f"aborted after {error_count} consecutive sandbox errors; "
                    f"last error: {execution.error}",
                    _RESUME_HELP.format("Fix the sandbox error"),
                )
        return artifacts

    def _reserve_trial(self) -> bool:
        """Count one trial against `max_trials`, or return False if the run has stopped."""
        with self._lock:
            if self._started_count == self.max_trials:
                self._stop_error = Unmeasured(
                    f"the cap of {format_count(self._started_count, 'trial')} was reached",
                    _RESUME_HELP.format("Raise --max-trials"),
                )
            may_start = not self.stop_error
            self._started_count += may_start
            return may_start


@contextmanager
def open_runner(
    config: RunConfig, store: Store, pending_trials: Sequence[Trial]
) -> Iterator[TrialRunner]:
    """Start the executor, run the preflight checks for `pending_trials`, and yield a runner."""
    with ExitStack() as stack:
        executor: Executor
        if address := config.behavioral.scheduler:
            executor = stack.enter_context(open_cluster_executor(address, config))
        else:
            executor = stack.enter_context(open_local_worker(config))
        _check_agents(executor, [each for each in pending_trials if isinstance(each, AgentTrial)])
        judged_cases = (
            trial.rubric.case
            for trial in pending_trials
            if isinstance(trial, GradedTrial) and needs_judge(trial.rubric.case)
        )
        if case := next(judged_cases, None):
            executor.check_judge(case)
        writer = stack.enter_context(store.open_writer())
        try:
            yield TrialRunner(executor, writer, config.behavioral.max_trials)
        except KeyboardInterrupt:
            print_progress("Completed trials are saved. Rerun with --resume to continue.")
            raise


@contextmanager
def open_thread_pool(executor: Executor) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool with a thread for each job. An exception aborts the trials that are running."""
    with ThreadPoolExecutor(executor.job_count, thread_name_prefix="trial") as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            executor.abort_trials(Unmeasured("the run was interrupted"))
            raise


def _check_agents(executor: Executor, trials: Sequence[AgentTrial]) -> None:
    """Run the preflight check of each agent of `trials`, with the skills that it must list.

    A trigger trial requires no listing, because a skill that is not listed is its result.
    """
    for label, agent in {trial.agent.label: trial.agent for trial in trials}.items():
        own_trials = [trial for trial in trials if trial.agent.label == label]
        offered = {
            trial.under_test.name: trial.under_test
            for trial in own_trials
            if isinstance(trial, GradedTrial)
            and trial.arm.name == WITH_SKILL
            and not trial.task.forced
        }
        forced = any(trial.task.forced for trial in own_trials)
        executor.check_agent(agent, list(offered.values()), forced=forced)


def _copy_reusable_trial(job: TrialJob) -> TrialArtifacts | None:
    """Copy the job's source into its directory, or return None if it has none or it is corrupt."""
    if source := job.source:
        with suppress(UsageError):
            return source.directory.copy_to(
                job.directory, reused=True, with_grading=source.with_grading
            )
    return None
