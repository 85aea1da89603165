"""The driver for an agent CLI that runs in the sandbox."""

import re

from skill_tiers.agents.agent import Agent
from skill_tiers.agents.drivers.environment import TrialEnvironment
from skill_tiers.agents.drivers.launch import build_invocation, substitute_placeholders
from skill_tiers.agents.errors import TrialError, format_output_tail
from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.agents.placement import (
    PLUGINS_DIRECTORY,
    get_listed_name,
    get_skill_directory,
    is_listed_on_demand,
    prepend_skill_content,
)
from skill_tiers.agents.task import Task
from skill_tiers.core.gateway import MCP_PATH, MCP_SERVER, Request
from skill_tiers.core.sandbox import Completed
from skill_tiers.gateway.providers.endpoints import DUMMY_KEY
from skill_tiers.settings.agents import Launch
lazy from skill_tiers.gateway.session import GatewaySession


class ExternalAgent:
    def __init__(
        self, agent: Agent, task: Task, environment: TrialEnvironment, session: GatewaySession
    ) -> None:
        self._agent = agent
        self._definition = agent.definition
        self._task = task
        self._environment = environment
        self._session = session
        sandbox = environment.sandbox
        self._values = {
            "gateway": sandbox.gateway_url,
            "home": sandbox.home,
            "workspace": sandbox.workspace,
            "key": DUMMY_KEY,
            "model": agent.model_name,
            "mcp_name": MCP_SERVER,
            "mcp_url": sandbox.gateway_url + MCP_PATH,
        }
        self._layers = self._select_layers()
        for path, content in build_invocation(self._layers, self._values).files.items():
            if (result := environment.write_file(f"{sandbox.home}/{path}", content)).exit_code:
                raise TrialError(
                    "launch", f"~/{path} could not be written{format_output_tail(result)}"
                )

    def run_conversation(self, turns: tuple[str, ...]) -> None:
        first_prompt, *later_prompts = turns
        skill = self._task.forced_skill
        self._run_turn(self._build_forced_prompt(skill, first_prompt) if skill else first_prompt)
        for prompt in later_prompts:
            self._run_turn(prompt, self._definition.resume)

    def _select_layers(self) -> list[Launch]:
        definition = self._definition
        layers = [
            Launch(args=definition.command),
            definition,
            definition.wires[self._agent.wire],
            (definition.oauth if self._session.endpoint.oauth else None) or definition.api_key,
            definition.named_model if self._agent.model_name else None,
            definition.cloud if self._session.endpoint.definition.platform else None,
            definition.mock_tools if self._task.tools else None,
        ]
        for namespace in dict.fromkeys(skill.namespace for skill in self._task.skills):
            if namespace and definition.plugin:
                values = {
                    "plugin_folder": f"{self._environment.home}/{PLUGINS_DIRECTORY}/{namespace}"
                }
                layers.append(
                    Launch(
                        args=substitute_placeholders(definition.plugin.args, values),
                        env=definition.plugin.env,
                    )
                )
        return [layer for layer in layers if layer]

    def _build_forced_prompt(self, skill: InstalledSkill, prompt: str) -> str:
        """Return `prompt` with the agent's command to load `skill`, or else with its body."""
        name = get_listed_name(skill, self._definition)
        is_callable = skill.user_invocable and re.fullmatch(r"[\w:-]+", name, re.ASCII)
        if (
            self._definition.forced_prompt
            and is_callable
            and not is_listed_on_demand(skill, self._definition)
            and name not in self._definition.built_in_skills
        ):
            return str(
                substitute_placeholders(
                    self._definition.forced_prompt, {"skill": name, "prompt": prompt}
                )
            )
        return prepend_skill_content(
            prompt,
            skill,
            f"{self._environment.home}/{get_skill_directory(skill, self._definition)}",
        )

    def _run_turn(self, prompt: str, resume: Launch | None = None) -> None:
        layers = [*self._layers, resume] if resume else self._layers
        invocation = build_invocation(layers, self._values | {"prompt": prompt})
        is_prompt_argument = any("{prompt}" in word for layer in layers for word in layer.args)
        stdin = b"" if is_prompt_argument else prompt.encode(errors="replace")
        start_index = len(self._session.exchanges)
        result = self._environment.run_command(invocation.args, env=invocation.env, stdin=stdin)
        self._require_answer(result, start_index)

    def _require_answer(self, result: Completed, start_index: int) -> None:
        """Raise `TrialError` unless the turn ended with an answer.

        The exit code is not enough: some agents exit with 0 after an error.
        """
        exchanges = self._session.exchanges[start_index:]
        exit_message = f"{self._agent.title} exited with {result.exit_code}"
        if not exchanges:
            raise TrialError(
                "launch", f"{exit_message} before it called the model{format_output_tail(result)}"
            )
        if result.exit_code:
            raise TrialError("agent", f"{exit_message}{format_output_tail(result)}")
        replies = [exchange.reply for exchange in exchanges if exchange.reply]
        if all(reply.tool_calls for reply in replies):
            raise TrialError(
                "agent", f"{exit_message} before the model had answered{format_output_tail(result)}"
            )
        if self._task.tools and not any(self._offers_mocks(each.request) for each in exchanges):
            raise TrialError(
                "launch", f"{self._agent.title} did not offer the mock tools to the model"
            )

    def _offers_mocks(self, request: Request) -> bool:
        """Return whether `request` offers the mock tools. Agents ignore an unreachable server."""
        names = [MCP_SERVER, *(tool.name for tool in self._task.tools)]
        has_code_tool = self._definition.code_tool in request.tools
        return has_code_tool or any(name in tool for tool in request.tools for name in names)
