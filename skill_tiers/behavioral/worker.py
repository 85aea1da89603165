"""Run and grade trials on this machine, with one gateway and one sandbox provider."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from msgspec import Struct, json, structs

from skill_tiers import checks, sandboxes
from skill_tiers.agents import (
    Agent,
    AgentRunResult,
    InstalledSkill,
    probe_listing,
    run_agent,
    run_preflight_check,
)
from skill_tiers.agents.judge import AgentCliModel
from skill_tiers.agents.placement import is_listed_on_demand
from skill_tiers.behavioral.judge_failures import JudgeCircuitBreaker
from skill_tiers.behavioral.judges import Judge
from skill_tiers.behavioral.model_calls.trial import ModelTrial, request_valid_reply
from skill_tiers.behavioral.rehearsal import ScriptedResponder
from skill_tiers.behavioral.run_config import DEFAULT_JOBS, RunConfig
from skill_tiers.behavioral.trial import AgentTrial, GradedTrial, Rubric, Trial
from skill_tiers.core.case import Case
from skill_tiers.core.errors import SkillTiersError, Unmeasured
from skill_tiers.core.results.trials import Stage, Versions
from skill_tiers.core.sandbox import FileData, Files, SandboxProvider
from skill_tiers.core.transcript import Usage
from skill_tiers.gateway.gateway import Gateway
from skill_tiers.gateway.providers.endpoints import Caller, Endpoint
from skill_tiers.gateway.replay.recording import Recorder, Replayer
from skill_tiers.gateway.session import GatewaySession
from skill_tiers.gateway.spending.admission import BudgetLimiter
from skill_tiers.gateway.spending.budget import Budget
from skill_tiers.gateway.structured import StructuredModel
from skill_tiers.store.records import Execution, Grading, TrialArtifacts
lazy from skill_tiers.checks.judge.preflight import check_judge_replies


class Executor(Protocol):
    """Runs trials, locally or on a cluster. Each method blocks, and is thread-safe."""

    @property
    def job_count(self) -> int:
        """How many trials can run at once."""

    @property
    def stop_error(self) -> SkillTiersError | None:
        """Why no further trial may start, or None."""

    def abort_trials(self, error: SkillTiersError) -> None:
        """End the trials that are running, and set `stop_error`."""

    def check_agent(self, agent: Agent, offered: Sequence[InstalledSkill], *, forced: bool) -> None:
        """Install `agent`, and raise `Unmeasured` unless it loads skills and lists `offered`.

        It uses the scripted model. With `forced`, it also checks that a skill can be force-loaded.
        """

    def check_judge(self, case: Case) -> None:
        """Install each judge, and raise `Unmeasured` unless it answers with `case`'s params."""

    def execute_trial(self, trial: Trial) -> TrialArtifacts:
        """Run `trial`. A failure of the trial is in the result's `execution.error`."""

    def grade_trial(self, rubric: Rubric, artifacts: TrialArtifacts, trial_name: str) -> Grading:
        """Return a verdict for each check of `rubric`."""


@dataclass
class Worker:
    """The `Executor` for this machine."""

    config: RunConfig
    gateway: Gateway
    endpoints: dict[Caller, Endpoint]
    """Those of `config`, or of the scripted model in a rehearsal."""
    sandbox: SandboxProvider | None
    """None if the run has no agent and this machine no sandbox. A verifier is then errored."""
    responder: ScriptedResponder
    _judge_breaker: JudgeCircuitBreaker = field(default_factory=JudgeCircuitBreaker)

    @property
    def job_count(self) -> int:
        return self.config.settings.jobs or DEFAULT_JOBS

    @property
    def stop_error(self) -> SkillTiersError | None:
        return self.gateway.stopped or self._judge_breaker.stop_error

    def abort_trials(self, error: SkillTiersError) -> None:
        self.gateway.stop(error)
        if self.sandbox:
            self.sandbox.close()

    def check_agent(self, agent: Agent, offered: Sequence[InstalledSkill], *, forced: bool) -> None:
        assert self.sandbox
        self.sandbox.prepare(agent.package)
        if agent.is_builtin:
            run_preflight_check(agent, self.sandbox)  # Loads the SDK before any trial is timed.
            return
        if self.config.model_source != "live" or not self.config.behavioral.probe:
            return
        if forced:
            run_preflight_check(agent, self.sandbox, forced=True)
        if offered or not forced:
            run_preflight_check(agent, self.sandbox)
        for skill in offered:
            if is_listed_on_demand(skill, agent.definition):
                continue
            entry = probe_listing(agent, [skill], self.sandbox)[skill.full_name]
            if not entry.listed:
                raise Unmeasured(
                    f"{agent.title} does not list {skill.name} ({entry.status})",
                    "Nothing was spent. Run `skill-tiers portability` for details, "
                    "or pass --no-probe to skip this check.",
                )

    def check_judge(self, case: Case) -> None:
        for judge in self.config.judges:
            self._check_one_judge(judge, case)

    def _check_one_judge(self, judge: Judge, case: Case) -> None:
        settings = self.config.behavioral
        if judge.agent and self.sandbox:
            self.sandbox.prepare(judge.agent.package)
        if self.config.model_source != "live" or not settings.probe:
            return
        with self.gateway.session(
            self.endpoints[judge.caller], timeout=self.config.timeout_seconds, is_recorded=False
        ) as session:
            try:
                model = self._get_judge_model(judge, session)
                check_judge_replies(model, case, settings.judge_params | case.judge_params)
            except Unmeasured as error:
                help_text = "Pass another --judge, or --no-probe to skip this check."
                raise Unmeasured(
                    f"the judge {judge.label} failed its preflight check: {error.message}",
                    f"No agent has run. {self.stop_error.help if self.stop_error else help_text}",
                ) from error

    def execute_trial(self, trial: Trial) -> TrialArtifacts:
        if isinstance(trial, ModelTrial):
            return TrialArtifacts(self._redact_keys(self._call_model(trial)), {})
        assert isinstance(trial, AgentTrial)
        agent = trial.agent
        result, is_replay_mismatch = self._run_agent(trial)
        arm = trial.arm if isinstance(trial, GradedTrial) else None
        stage, error = _get_trial_error(trial, result)
        model_name = result.transcript.model_name or agent.model_name
        skill_version = arm.version if arm else ""
        execution = Execution(
            id=trial.id,
            ended=time.time(),
            transcript=result.transcript,
            skill_loaded=bool(arm and arm.skill and result.is_loaded(arm.skill.full_name)),
            versions=Versions(agent=agent.version, model=model_name, skill=skill_version),
            model_url=self.config.urls[agent.model],
            error=error,
            stage=stage,
            is_replay_mismatch=is_replay_mismatch,
            log=result.log,
            built_ins_loaded=result.built_ins_loaded,
            incomplete_listings={
                name: entry.status
                for name, entry in result.listings.items()
                if entry.status != "whole"
            },
            produced=tuple(sorted(result.produced)),
            left_out=result.snapshot.left_out,
            empty_directories=result.snapshot.empty_folders,
        )
        return TrialArtifacts(self._redact_keys(execution), result.snapshot.files)

    def grade_trial(self, rubric: Rubric, artifacts: TrialArtifacts, trial_name: str) -> Grading:
        self.responder.accept_answer(rubric.case)
        work = checks.Work(
            case=rubric.case,
            transcript=artifacts.execution.transcript,
            snapshot=artifacts.snapshot,
            produced=frozenset(artifacts.execution.produced),
        )
        judges = self.config.judges if checks.needs_judge(rubric.case) else ()
        sessions: list[GatewaySession] = []
        get_models: dict[str, Callable[[], StructuredModel]] = {}
        with ExitStack() as stack:
            for number, judge in enumerate(judges, 1):
                name = f"{trial_name}/judge" + (f"-{number}" if number > 1 else "")
                endpoint, timeout = self.endpoints[judge.caller], self.config.timeout_seconds
                session = stack.enter_context(
                    self.gateway.session(endpoint, name=name, timeout=timeout)
                )
                if stop_error := self._judge_breaker.stop_error:
                    session.end(stop_error.message)
                sessions.append(session)
                get_models[judge.label] = partial(self._get_judge_model, judge, session)
            verdicts = checks.grade_work(
                work,
                judges=get_models,
                judge_params=self.config.behavioral.judge_params,
                sandbox=self.sandbox,
                verifier_files=lambda files: rubric.verifier_files[tuple(files)],
            )
        if judges and self.config.model_source == "live":
            self._judge_breaker.record_verdicts(verdicts)
        grading = Grading(
            rubric_hash=rubric.hash,
            verdicts=verdicts,
            check_hashes=rubric.check_hashes,
            usage=sum((session.usage for session in sessions), Usage()),
            judge_url=" ".join(self.config.urls[judge.model] for judge in judges),
            is_replay_mismatch=any(session.has_replay_mismatch for session in sessions),
        )
        return self._redact_keys(grading)

    def _get_judge_model(self, judge: Judge, session: GatewaySession) -> StructuredModel:
        if not judge.agent:
            return session.get_model()
        assert self.sandbox
        return AgentCliModel(judge.agent, self.sandbox, session, self.config.timeout_seconds)

    def _call_model(self, trial: ModelTrial[Any]) -> Execution:
        """Send the request of `trial`, with the run's API keys removed from its prompt."""
        self.responder.add_model_request(trial.request)
        prompt = self.gateway.key_redactor(trial.request.prompt)
        endpoint, timeout = self.endpoints[Caller(trial.model)], self.config.timeout_seconds
        answer, error_message, start_time = "", "", time.monotonic()
        with self.gateway.session(endpoint, name=trial.name, timeout=timeout) as session:
            try:
                answer = request_valid_reply(trial, prompt, session)
            except Unmeasured as error:
                error_message = error.message
        seconds = time.monotonic() - start_time
        transcript = structs.replace(session.build_transcript(), answer=answer, seconds=seconds)
        return Execution(
            id=trial.id,
            ended=time.time(),
            transcript=transcript,
            skill_loaded=False,
            versions=Versions(agent="", model=transcript.model_name or endpoint.model, skill=""),
            model_url=self.config.urls[trial.model],
            error=error_message,
            stage="provider" if error_message else "",
            is_replay_mismatch=session.has_replay_mismatch,
        )

    def _run_agent(self, trial: AgentTrial) -> tuple[AgentRunResult, bool]:
        """Return the result of `trial`, and whether a request differed from the recording.

        The run's API keys are removed from the input and output files. A key can be saved in a
        skill or a fixture, or be found by an agent in the `local` sandbox.
        """
        assert self.sandbox
        self.responder.add_script(trial.script)
        skills = tuple(
            structs.replace(skill, files=self._redact_keys_in_files(skill.files))
            for skill in trial.task.skills
        )
        workspace = self._redact_keys_in_files(trial.task.workspace)
        task = structs.replace(trial.task, skills=skills, workspace=workspace)
        with self.gateway.session(
            self.endpoints[trial.agent.caller],
            name=trial.name,
            timeout=task.timeout,
            tools=task.tools,
            hosts=task.hosts,
            hosted_tools=self.config.behavioral.hosted_tools,
        ) as session:
            result = run_agent(trial.agent, task, self.sandbox, session)
        files = self._redact_keys_in_files(result.snapshot.files)
        result = structs.replace(result, snapshot=structs.replace(result.snapshot, files=files))
        return result, session.has_replay_mismatch

    def _redact_keys[T: Struct](self, record: T) -> T:
        return json.decode(self.gateway.key_redactor(json.encode(record)), type=type(record))

    def _redact_keys_in_files(self, files: Files) -> Files:
        redact = self.gateway.key_redactor
        return {
            redact(path): FileData(redact(file.content), file.executable)
            for path, file in files.items()
        }


@contextmanager
def open_local_worker(config: RunConfig, limiter: BudgetLimiter | None = None) -> Iterator[Worker]:
    """Start a gateway and yield a worker. Workers of a cluster share their caps via `limiter`."""
    settings = config.behavioral
    needs_sandbox = config.sandboxed_agents or config.sandbox_identity
    sandbox = sandboxes.select_provider(config.settings) if needs_sandbox else None
    recorder = Recorder(settings.record) if settings.record else None
    replayer = Replayer(settings.replay) if settings.replay else None
    responder, endpoints = ScriptedResponder(), config.endpoints
    with ExitStack() as stack:
        if settings.rehearse:
            endpoints = stack.enter_context(responder.replace_endpoints(endpoints))
        budget = Budget(settings.max_cost, settings.max_tokens)
        gateway = stack.enter_context(Gateway(budget, recorder or replayer, limiter))
        for endpoint in endpoints.values():
            gateway.key_redactor.add_endpoint_key(endpoint)
        if sandbox:
            stack.callback(sandbox.close)
        yield Worker(config, gateway, endpoints, sandbox, responder)


def _get_trial_error(trial: AgentTrial, result: AgentRunResult) -> tuple[Stage, str]:
    if result.failure:
        return result.failure.stage, result.failure.message
    return trial.find_error(result) or ("", "")
