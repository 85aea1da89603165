"""The built-in agent: a tool loop that works with any provider."""

from html import escape
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    SystemPromptPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters

from skill_tiers.agents.drivers.builtin_tools import BuiltinTools
from skill_tiers.agents.drivers.environment import TrialEnvironment
from skill_tiers.agents.errors import TrialError
from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.agents.placement import prepend_skill_content
from skill_tiers.agents.task import Task
from skill_tiers.core.formatting import format_list
from skill_tiers.core.transcript import TRUNCATED_REPLY_MESSAGE
from skill_tiers.gateway.models import RequestRejectedError
from skill_tiers.gateway.session import GatewaySession

MAX_STEPS = 50
"""The maximum number of model calls in one user turn."""
MAX_REPEATED_STEPS = 5
"""This many consecutive steps with only calls and results that the turn already has are a loop."""

INSTRUCTIONS = (
    "You are an agent that carries out the user's task in a workspace folder on a Linux machine. "
    "Relative paths start there. Nobody can answer a question until you have given your answer, "
    "so do the work with your tools, and then answer."
)
SKILL_INSTRUCTIONS = (
    "Skills are instructions for particular tasks. When the task matches a skill's description, "
    "call load_skill with its name before you do anything else, and follow it."
)
LOADED_SKILL_INSTRUCTIONS = (
    "The skill {name} is already loaded, at the start of the user's message: follow it, and do not "
    "load it again. Call load_skill only for another skill whose description matches the task."
)


class BuiltinAgent:
    def __init__(self, task: Task, environment: TrialEnvironment, session: GatewaySession) -> None:
        self._task = task
        self._session = session
        self._model = session.get_model()
        self._tools = BuiltinTools(task, environment, session)
        self._request_parameters = ModelRequestParameters(function_tools=self._tools.definitions)

    def run_conversation(self, turns: tuple[str, ...]) -> None:
        first_prompt, *later_prompts = turns
        self._tools.loaded_skill_names.clear()
        if skill := self._task.forced_skill:
            first_prompt = prepend_skill_content(
                first_prompt, skill, self._tools.get_directory(skill)
            )
            self._tools.loaded_skill_names.add(skill.full_name)
        history: list[ModelMessage] = []
        instructions = SystemPromptPart(build_system_prompt(self._task.skills, self._task.forced))
        try:
            self._run_turn(history, [instructions, UserPromptPart(first_prompt)])
            for prompt in later_prompts:
                self._run_turn(history, [UserPromptPart(prompt)])
        except RequestRejectedError as rejection:
            self._session.end(rejection.message)
            raise

    def _run_turn(self, history: list[ModelMessage], parts: list[ModelRequestPart]) -> None:
        params = self._task.params
        seen_calls: set[tuple[str, str, str]] = set()
        repeated_step_count = 0
        for _ in range(MAX_STEPS):
            history.append(ModelRequest(parts))
            reply = self._model.send_messages(history, self._request_parameters, params)
            history.append(reply)
            if (raw_reply := self._session.exchanges[-1].reply) and raw_reply.truncated:
                raise TrialError("agent", TRUNCATED_REPLY_MESSAGE)  # Its tool call is incomplete.
            if not reply.tool_calls:
                return
            results = [(call, self._tools.run_call(call)) for call in reply.tool_calls]
            calls = {(call.tool_name, call.args_as_json_str(), text) for call, text in results}
            repeated_step_count = repeated_step_count + 1 if calls <= seen_calls else 0
            if repeated_step_count == MAX_REPEATED_STEPS:
                names = format_list(sorted({name for name, _, _ in calls}))
                raise TrialError(
                    "agent",
                    f"the model is in a loop: {MAX_REPEATED_STEPS} consecutive steps repeated an "
                    f"earlier call with the same result ({names})",
                )
            seen_calls |= calls
            parts = [ToolReturnPart(c.tool_name, text, c.tool_call_id) for c, text in results]
            params = _relax_tool_choice(params)
        raise TrialError("agent", f"the model was still calling tools after {MAX_STEPS} steps")


def build_system_prompt(skills: tuple[InstalledSkill, ...], forced: str | None = None) -> str:
    """Return the instructions and the listing of `skills`. The skill `forced` is already loaded."""
    entries = "".join(
        f"  <skill>\n    <name>{escape(skill.full_name, quote=False)}</name>\n"
        f"    <description>{escape(skill.description, quote=False)}</description>\n  </skill>\n"
        for skill in skills
        if skill.model_invocable
    )
    usage = LOADED_SKILL_INSTRUCTIONS.format(name=forced) if forced else SKILL_INSTRUCTIONS
    listing = f"\n\n{usage}\n\n<available_skills>\n{entries}</available_skills>"
    return INSTRUCTIONS + listing if entries else INSTRUCTIONS


def _relax_tool_choice(params: dict[str, Any]) -> dict[str, Any]:
    """Return `params` with a forced `tool_choice` set to `auto`, so that the model can answer."""
    is_forced = params.get("tool_choice") not in (None, "auto", "none")
    return params | {"tool_choice": "auto"} if is_forced else params
