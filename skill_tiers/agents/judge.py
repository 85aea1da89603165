"""Ask a model a question through an agent CLI, so that the CLI's subscription can pay for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import structs
lazy from pydantic_ai.messages import UserContent

from skill_tiers.agents.agent import Agent
from skill_tiers.agents.drivers.launch import substitute_placeholders
from skill_tiers.agents.run import run_agent
from skill_tiers.agents.task import Task
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import SandboxProvider
from skill_tiers.gateway.structured import ReplyTool, StructuredReply
lazy from skill_tiers.gateway.models import RequestRejectedError
lazy from skill_tiers.gateway.session import GatewaySession


@dataclass(frozen=True)
class AgentCliModel:
    """A `StructuredModel` whose every request runs `agent` in an empty sandbox, with no tools."""

    agent: Agent
    sandbox: SandboxProvider
    session: GatewaySession
    timeout: float

    def request_reply(
        self,
        instructions: str,
        content: str | Sequence[UserContent],
        tool: ReplyTool,
        params: Mapping[str, Any],
    ) -> StructuredReply:
        """Return the text of the replies. A CLI takes no `tool` and no `params`."""
        if not isinstance(content, str):
            raise RequestRejectedError(f"{self.agent.title} is given text only")
        definition = self.agent.definition
        judge_args = substitute_placeholders(definition.judge_args, {"instructions": instructions})
        if not any("{instructions}" in argument for argument in definition.judge_args):
            content = f"{instructions}\n\n{content}"
        definition = structs.replace(definition, args=(*definition.args, *judge_args))
        agent = structs.replace(self.agent, definition=definition)
        self.session.allows_tools = False
        start_index = len(self.session.exchanges)
        task = Task(((content,),), timeout=self.timeout)
        if failure := run_agent(agent, task, self.sandbox, self.session).failure:
            raise Unmeasured(failure.message)
        replies = (exchange.reply for exchange in self.session.exchanges[start_index:])
        return StructuredReply([reply.text for reply in replies if reply], is_tool_call=False)
