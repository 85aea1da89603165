"""Run one agent on one task."""

from typing import Protocol

from msgspec import structs

from skill_tiers.agents.agent import Agent
from skill_tiers.agents.drivers.environment import TrialEnvironment
from skill_tiers.agents.drivers.external import ExternalAgent
from skill_tiers.agents.errors import TrialError, TrialFailure
from skill_tiers.agents.run_result import AgentRunResult
from skill_tiers.agents.task import Task
from skill_tiers.agents.traffic_analysis.commands import iter_shell_commands
from skill_tiers.agents.traffic_analysis.dropped_tools import find_dropped_tools
from skill_tiers.agents.traffic_analysis.listing import read_listing
from skill_tiers.agents.traffic_analysis.loads import SkillLoadDetector
from skill_tiers.agents.traffic_analysis.skill_text import find_skill_text_lines
from skill_tiers.core.errors import SkillTiersError
from skill_tiers.core.sandbox import SandboxProvider, Snapshot
from skill_tiers.core.transcript import find_incomplete_reply
lazy from skill_tiers.agents.drivers.builtin import BuiltinAgent
lazy from skill_tiers.gateway.session import GatewaySession

PACKAGES_WITHOUT_EXIT_CODES = ("opencode-ai",)
"""The agents whose shell tool returns only a command's output."""


class AgentDriver(Protocol):
    def run_conversation(self, turns: tuple[str, ...]) -> None: ...


def run_agent(
    agent: Agent, task: Task, provider: SandboxProvider, session: GatewaySession
) -> AgentRunResult:
    """Run `task` in a sandbox from `provider`. A failure is returned in the result, not raised."""
    detector = SkillLoadDetector(task, agent.definition)
    if task.stop_on_load or task.max_model_calls is not None:
        session.stop_condition = _StopCondition(task, detector)
    failure, snapshot = None, Snapshot({})
    environment = TrialEnvironment(agent, task, provider, session)
    try:
        with environment:
            failure, seconds = _run_conversations(agent, task, environment, session)
            snapshot = environment.take_snapshot()
    except SkillTiersError as error:
        failure, seconds = failure or TrialFailure("sandbox", error.message), 0.0
    if session.error_message:
        failure = TrialFailure("provider", session.error_message)
    elif session.was_stopped:
        failure = None  # The stop condition ended the agent.

    exchanges = list(session.exchanges)
    detector.read_exchanges(exchanges)
    transcript = session.build_transcript()
    if not (failure or session.was_stopped) and (
        error_message := find_incomplete_reply(transcript)
    ):
        failure = TrialFailure("agent", error_message)
    needs_tools = task.skills and not detector.skills
    if needs_tools and not session.error_message and (cause := find_dropped_tools(exchanges)):
        failure = TrialFailure("provider", cause)
    return AgentRunResult(
        transcript=structs.replace(
            transcript,
            seconds=seconds,
            commands=tuple(iter_shell_commands(transcript.tool_calls, agent.definition)),
            skills_loaded=tuple(detector.skills),
            skill_text_lines=find_skill_text_lines(transcript.tool_calls, task.skills),
            reports_exit_codes=agent.definition.package not in PACKAGES_WITHOUT_EXIT_CODES,
        ),
        snapshot=snapshot,
        produced=frozenset(
            path for path, file in snapshot.files.items() if environment.fixtures.get(path) != file
        ),
        listings=read_listing((each.request for each in exchanges), task.skills, agent.definition),
        built_ins_loaded=tuple(detector.built_ins),
        input_messages=tuple(detector.input_messages),
        failure=failure,
        log=environment.log,
    )


def _run_conversations(
    agent: Agent, task: Task, environment: TrialEnvironment, session: GatewaySession
) -> tuple[TrialFailure | None, float]:
    """Run the setup and all conversations. Return the failure, if any, and the agent's seconds."""
    failure, start_time = None, None
    try:
        environment.set_up()
        driver = _create_driver(agent, task, environment, session)
        start_time = environment.get_agent_time()
        for turns in task.conversations:
            driver.run_conversation(turns)
    except TrialError as error:
        failure = error.failure
    except SkillTiersError as error:
        failure = TrialFailure("sandbox", error.message)
    return failure, 0.0 if start_time is None else max(
        environment.get_agent_time() - start_time, 0.0
    )


def _create_driver(
    agent: Agent, task: Task, environment: TrialEnvironment, session: GatewaySession
) -> AgentDriver:
    if not agent.is_builtin:
        return ExternalAgent(agent, task, environment, session)
    return BuiltinAgent(task, environment, session)


class _StopCondition:
    """Stops the session at a request, which is then inspected but not sent or paid for."""

    def __init__(self, task: Task, detector: SkillLoadDetector) -> None:
        self._task = task
        self._detector = detector

    def __call__(self, session: GatewaySession) -> bool:
        self._detector.read_exchanges(session.exchanges)
        if self._task.stop_on_load and (self._detector.skills or self._detector.built_ins):
            return True
        call_count = sum(bool(exchange.request.tools) for exchange in session.exchanges)
        return self._task.max_model_calls is not None and call_count > self._task.max_model_calls
