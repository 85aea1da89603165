"""The input of one agent run, and whether an agent supports it."""

from typing import Any

from msgspec import Struct

from skill_tiers.agents.agent import Agent
from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.core.case import CommandMock, MockTool
from skill_tiers.core.formatting import format_list
from skill_tiers.core.sandbox import Files


class Task(Struct, frozen=True):
    conversations: tuple[tuple[str, ...], ...]
    """The user's turns. Each conversation has a new history and the same workspace."""
    skills: tuple[InstalledSkill, ...] = ()
    workspace: Files = {}
    setup: tuple[str, ...] = ()
    forced: str | None = None
    """The skill that each conversation starts with already loaded."""
    tools: tuple[MockTool, ...] = ()
    hosts: tuple[str, ...] = ()
    params: dict[str, Any] = {}
    timeout: float = 600.0
    stop_on_load: bool = False
    max_model_calls: int | None = None
    """Stopping at this limit, or at a load, is not a failure."""
    command_mocks: tuple[CommandMock, ...] = ()
    env: dict[str, str] = {}

    @property
    def prompts(self) -> list[str]:
        return [prompt for turns in self.conversations for prompt in turns]

    @property
    def forced_skill(self) -> InstalledSkill | None:
        matching = (skill for skill in self.skills if self.forced in (skill.name, skill.full_name))
        return next(matching, None)


def find_unsupported_features(agent: Agent, task: Task) -> list[str]:
    """Return a message for each feature that `task` needs and `agent` lacks."""
    definition = agent.definition
    limitations = []
    if any(skill.namespace for skill in task.skills) and not (
        definition.plugin or agent.is_builtin
    ):
        limitations.append("cannot install skills as a Claude Code plugin")
    if not agent.is_builtin:
        if task.tools and not definition.mock_tools:
            limitations.append(
                "cannot be given mock tools, since its definition has no `mock_tools`"
            )
        if any(len(turns) > 1 for turns in task.conversations) and not definition.resume:
            limitations.append("cannot run several turns, since its definition has no `resume`")
        if task.params:
            limitations.append(
                f"takes no model parameters ({format_list(task.params)}); only builtin does"
            )
    return [f"{agent.title} {limitation}" for limitation in limitations]
